"""How raters differ: in their reliability, and in the criteria that they judge by.

*Reliability.* A source at level r answers with r times the log-odds that the other answers predict. So 1 is
typical, 0 is random, and below 0 is contrary. The distribution of the sources over the levels is estimated
from all of them (empirical Bayes), so where all are alike, their chance differences change no weight.

*Criteria.* A source with another criterion would fit a geometry that is stretched in other directions. A
score test finds such sources without a fit for each, and proposes a split, which `camps` then tests.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, logit, logsumexp, softmax

from triplet_pald.arrays import Bools, Floats
from triplet_pald.groups.gaps import LEVEL
from triplet_pald.model.cross_validation import CrossFit
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.likelihood import SOFTENING

_POSITIVE_LEVELS = 2.0 ** (np.arange(-7, 5) / 3)
_LEVELS = np.r_[-1, -0.5, 0, _POSITIVE_LEVELS]
_ATTENTIVE = np.exp(-0.5 * (np.log(_POSITIVE_LEVELS) / 0.5) ** 2)
_PSEUDO_COUNTS = 2 * np.r_[0.015, 0.015, 0.2, 0.77 * _ATTENTIVE / _ATTENTIVE.sum()]
"""The Dirichlet prior on how many sources are at each level. It weighs as much as two sources, so a real
survey soon overrules it. It expects 3% to be contrary, 20% to be random, and the others' levels to be
log-normal around 1, with σ = ½."""
_EM_ROUNDS = 100
_GREATEST_WEIGHT = 1.5
"""A convention, so that a few lucky answers cannot make one source count for many."""
_TINY = 1e-9
"""Keeps a divisor from 0."""

_STRETCHED_AXES = 6
"""The metric has 21 entries then, about as many as one sitting's answers can inform."""
_ROWS_PER_BLOCK = 100_000
_LEAST_VARIANCE_SHARE = 1e-3
"""Directions with less than this share of the largest variance are dropped before whitening."""
_NULL_SIMULATIONS = 199
_LEAST_TURNED_SHARE = 0.2
"""An axis with less than this share of the first one's variance is mostly noise, and is not turned."""


class Reliability(NamedTuple):
    """For each source, the `weight` of its answers, and the probability that it is `uninformative`.

    A typical source has a weight of about 1. An uninformative one is at level 0 or below.
    """

    weight: Floats
    uninformative: Floats


def reliability(evidence: Evidence, chance: Floats) -> Reliability:
    """Estimate each source's reliability from `chance`, the out-of-fold prediction for each row."""
    answers = evidence.per_source()
    if np.count_nonzero(answers) < 2:
        return Reliability(np.ones(len(answers)), np.zeros(len(answers)))
    log_likelihoods = _log_likelihoods_by_level(evidence, chance)
    # Expectation–maximisation of how many sources are at each level.
    prevalence = _PSEUDO_COUNTS
    for _ in range(_EM_ROUNDS):
        posterior = softmax(log_likelihoods + np.log(prevalence), axis=1)
        # A source is left out of its own prior, or a lucky guesser would vouch for itself.
        counted = posterior * (answers > 0)[:, None]
        prevalence = counted.sum(axis=0) - counted + _PSEUDO_COUNTS
    level = posterior @ np.maximum(_LEVELS, 0)
    # With this scale the answers' weights sum to Kish's effective sample size, (Σ level)² / Σ level².
    typical = (answers * level**2).sum() / max((answers * level).sum(), _TINY)
    weight = np.minimum(level / max(typical, _TINY), _GREATEST_WEIGHT)
    return Reliability(weight, uninformative=posterior[:, _LEVELS <= 0].sum(axis=1))


def marginal_log_likelihoods(evidence: Evidence, chance: Floats) -> Floats:
    """Return each source's log-likelihood under the predictions, over the prior on its level."""
    joint = _log_likelihoods_by_level(evidence, chance) + np.log(_PSEUDO_COUNTS)
    marginal: Floats = logsumexp(joint, axis=1)
    return marginal


def calibrated_log_likelihoods(evidence: Evidence, chance: Floats) -> Floats:
    """Return each answer's log-likelihood, at the one level that suits all answers best."""
    level = _LEVELS[_log_likelihoods_by_level(evidence, chance).sum(axis=0).argmax()]
    return evidence.log_likelihoods_at(level * logit(chance))


def best_levels(evidence: Evidence, chance: Floats) -> Floats:
    """Return each source's posterior mean level, under the prior alone."""
    joint = _log_likelihoods_by_level(evidence, chance) + np.log(_PSEUDO_COUNTS)
    return np.asarray(softmax(joint, axis=1) @ _LEVELS)


def _log_likelihoods_by_level(evidence: Evidence, chance: Floats) -> Floats:
    """Return the log-likelihood of each source (a row) at each level (a column)."""
    log_odds = logit(chance)
    by_level = (evidence.log_likelihoods_at(level * log_odds) for level in _LEVELS)
    return np.column_stack([evidence.per_source(logs) for logs in by_level])


class CriterionScores(NamedTuple):
    """How strongly each source's answers favour each way of stretching the geometry.

    Attributes
    ----------
    scores
        A row for each source, and a column for each direction of stretching. The columns are whitened and
        centred, so if all sources are alike, an entry has the variance share·(1 − share).
    share
        Each source's share of all answers.
    points, stretches
        The items' coordinates, and for each column of `scores` its change of the metric on them.
    """

    scores: Floats
    share: Floats
    points: Floats
    stretches: Floats

    def design_effect(self) -> float:
        """Return the variance between sources, over what it would be if all answers were independent.

        It is 1 unless it is significantly more. The null distribution is a χ² with Satterthwaite's degrees
        of freedom, which allow for the sources' unequal shares.
        """
        variances = self.share * (1 - self.share)
        if not (expected := self.scores.shape[1] * variances.sum()):
            return 1.0
        effect = float((self.scores**2).sum() / expected)
        freedom = expected * variances.sum() / (variances**2).sum()
        return effect if chdtrc(freedom, freedom * effect) <= LEVEL else 1.0

    def _main_difference(self) -> Floats | None:
        """Return the scores' first principal component, unless simulated noise has as large a one."""
        if self.design_effect() == 1:
            return None
        _, singular_values, directions = np.linalg.svd(self.scores, full_matrices=False)
        random, deviation = np.random.default_rng(0), np.sqrt(self.share)[:, None]
        null_scores = (random.normal(size=self.scores.shape) * deviation for _ in range(_NULL_SIMULATIONS))
        as_large = sum(np.linalg.norm(scores, 2) >= singular_values[0] for scores in null_scores)
        return directions[0] if (1 + as_large) / (1 + _NULL_SIMULATIONS) <= LEVEL else None

    def contested_axes(self) -> Floats:
        """Return the points on axes that the sources' main difference stretches, the widest axis first.

        Principal axes of about equal variance are arbitrary, and may each mix two criteria.
        """
        if (direction := self._main_difference()) is None:
            return self.points
        stretch = np.zeros((self.points.shape[1],) * 2)
        stretch[np.triu_indices(len(stretch))] = self.stretches @ direction
        variances, turned = self.points.var(axis=0), self.points.copy()
        wide = slice(max(2, np.count_nonzero(variances >= _LEAST_TURNED_SHARE * variances[0])))
        turned[:, wide] = self.points[:, wide] @ np.linalg.eigh((stretch + stretch.T)[wide, wide])[1]
        return np.asarray(turned[:, np.argsort(-turned.var(axis=0))])

    def proposed_split(self) -> Bools | None:
        """Split the sources along their main difference, or return None if there is none."""
        if (direction := self._main_difference()) is None:
            return None
        # Sort the sources by their score per answer, and cut where the between-group variance is greatest.
        score = self.scores @ direction
        per_answer = score / np.maximum(self.share, 1e-12)
        order = np.argsort(per_answer)
        share_below, score_below = np.cumsum(self.share[order])[:-1], np.cumsum(score[order])[:-1]
        between = score_below**2 / np.maximum(share_below * (1 - share_below), _TINY)
        side: Bools = per_answer > per_answer[order[between.argmax()]]
        return side


def criterion_scores(cross: CrossFit) -> CriterionScores:
    """Compute each source's efficient score for a change of the metric.

    Let a source measure squared distances as vᵀ(I + M)v. Its score for an entry of M is the sum, over its
    answers, of the residual times the change in the question's gap. A source that is only noisier has scores
    too, so the part that a flatter slope or more lapses would explain is regressed out.
    """
    evidence, points = cross.evidence, cross.pooled().coordinates()[:, :_STRETCHED_AXES]
    rows, columns = np.triu_indices(points.shape[1])
    # The first two features are the nuisance parameters, and the entries of M follow.
    noise, metric, size = slice(0, 2), slice(2, None), 2 + len(rows)
    summed, covariance = np.zeros((len(evidence.source_of), size)), np.zeros((size, size))

    def stretch(apart: Floats) -> Floats:
        """Return the derivative of ln d by each entry of M, up to a factor."""
        squared = (apart**2).sum(axis=1, keepdims=True) + SOFTENING
        derivatives: Floats = apart[:, rows] * apart[:, columns] / squared
        return derivatives

    shown = evidence.shown()
    for start in range(0, evidence.rows, _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        anchor, first, second = (points[column[block]] for column in shown)
        chance, count = cross.chance[block], evidence.count[block, None]
        by_slope, by_lapse = logit(chance), (0.5 - chance) / (chance * (1 - chance))
        features = np.c_[by_slope, by_lapse, stretch(second - anchor) - stretch(first - anchor)]
        scores = features * (evidence.share[block] - chance)[:, None]
        np.add.at(summed, evidence.source[block], scores * count)
        # The triplets of one answer are not independent, so the variance is that of their sum.
        scores *= np.sqrt(count)
        if not (is_first := evidence.is_first[block]).all():
            scores = np.add.reduceat(scores, np.flatnonzero(np.r_[True, is_first[1:]]))
        covariance += scores.T @ scores

    regression = np.linalg.lstsq(covariance[noise, noise], covariance[noise, metric])[0]
    efficient = summed[:, metric] - summed[:, noise] @ regression
    variances, axes = np.linalg.eigh(covariance[metric, metric] - covariance[metric, noise] @ regression)
    kept = variances > max(_LEAST_VARIANCE_SHARE * variances.max(), _TINY)
    stretches = axes[:, kept] / np.sqrt(variances[kept])
    whitened = efficient @ stretches
    share = evidence.per_source() / evidence.answer_count
    return CriterionScores(whitened - np.outer(share, whitened.sum(axis=0)), share, points, stretches)
