"""How raters differ: a permutation test of two sets, and each rater's weights on common axes.

The test fits one geometry to both sets. A rater's *score* for an item is the gradient of the rater's log-
likelihood by that item's coordinates: where the rater would move it. The fit knows nothing of the sets, so if
they do not differ, every way of dealing the raters into them is equally likely. The test is then exact,
however much individuals differ, and needs no further fit.

The weights are those of Carroll and Chang's INDSCAL:

    d²(a, b) for rater j = Σ over axes k of w[j, k] · (x[a, k] − x[b, k])²

The coordinates x are those of the fit to all raters, and stay fixed. The log-weights have a normal prior
whose variance is estimated from all raters (empirical Bayes), so one with few answers stays near the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.model.cross_validation import CrossFit
from triplet_pald.model.estimate import Estimate
from triplet_pald.model.likelihood import SOFTENING
from triplet_pald.model.raters import best_levels, criterion_scores

PERMUTATIONS = 1999
_PERMUTATIONS_AT_ONCE = 100


class Differences(NamedTuple):
    """The permutation test of two sets of raters.

    Attributes
    ----------
    p_value
        Of the hypothesis that they judge alike.
    item_z, item_p_values, group_z, group_p_values
        For each item and each group of items, the difference in standard deviations of the permutations, and
        its p-value. Those are adjusted for testing all items, or all groups (Westfall and Young's max-T).
    """

    p_value: float
    item_z: Floats
    item_p_values: Floats
    group_z: Floats
    group_p_values: Floats


def permutation_test(
    cross: CrossFit, points: Floats, in_first: Bools, groups: list[Ints], random: np.random.Generator
) -> Differences:
    """Test whether the sources `in_first` differ from the others.

    Parameters
    ----------
    cross, points
        The fit to all sources, and its coordinates.
    in_first
        For each source, whether it is in the first set.
    groups
        The items of each group.
    random
        Draws the permutations.
    """
    dealt = np.vstack([in_first, random.permuted(np.tile(in_first, (PERMUTATIONS, 1)), axis=1)])
    answers = cross.evidence.per_source()
    contrasts = dealt - (dealt @ answers / answers.sum())[:, None]
    scores = _scores(cross, points)
    squared_scores = scores.power(2)

    def differences(some: Floats) -> Floats:
        # Without each rater's product with itself, only what raters have in common is left.
        by_coordinate = (some @ scores) ** 2 - some**2 @ squared_scores
        return np.asarray(by_coordinate.reshape(len(some), *points.shape).sum(axis=2))

    batches = np.array_split(contrasts, len(contrasts) // _PERMUTATIONS_AT_ONCE)
    by_item = _standardised(np.vstack([differences(batch) for batch in batches]))
    sums = np.reshape([by_item[:, members].sum(axis=1) for members in groups], (len(groups), len(dealt)))
    by_group = _standardised(sums.T)
    # The sum finds small differences in many items, and the maximum a large one in a few.
    best = np.minimum(*(_share_reaching(each, each) for each in (by_item.sum(axis=1), by_item.max(axis=1))))
    return Differences(
        float(np.mean(best <= best[0])),
        by_item[0],
        _share_reaching(by_item[0], by_item.max(axis=1)),
        by_group[0],
        _share_reaching(by_group[0], by_group.max(axis=1, initial=-np.inf)),
    )


def _scores(cross: CrossFit, points: Floats) -> csr_array:
    """Return a row for each source, with a column for each coordinate of each item.

    Each source's predictions are scaled to its own reliability, so that being noisier is no difference.
    """
    evidence, (n, axes) = cross.evidence, points.shape
    levels = np.maximum(best_levels(evidence, cross.chance), 0)[evidence.source]
    residuals = (evidence.share - expit(levels * logit(cross.chance))) * evidence.effective_count
    anchor, first, second = evidence.shown()
    scores = csr_array((len(evidence.source_of), n * axes))
    for option, sign in ((first, -1), (second, 1)):
        apart = points[option] - points[anchor]
        push = sign * residuals[:, None] * apart / np.sqrt((apart**2).sum(axis=1, keepdims=True) + SOFTENING)
        for item, direction in ((option, 1), (anchor, -1)):
            columns = (item[:, None] * axes + np.arange(axes)).ravel()
            entries = direction * push.ravel(), (np.repeat(evidence.source, axes), columns)
            scores = scores + csr_array(entries, shape=scores.shape)
    return scores


def _standardised(statistics: Floats) -> Floats:
    """Scale each column. Rounding makes equal permutations tie, whatever the order of summation."""
    deviations = statistics - statistics.mean(axis=0)
    spread = deviations.std(axis=0)
    varies = spread > 1e-9 * abs(statistics).max(axis=0)
    return np.asarray(np.divide(deviations, spread, np.zeros_like(deviations), where=varies).round(6))


def _share_reaching(values: Floats, null: Floats) -> Floats:
    return np.asarray(1 - np.searchsorted(np.sort(null), values) / len(null))


def accuracy_contrast(cross: CrossFit, in_first: Bools, random: np.random.Generator) -> float:
    """Return how much better each set's held-out choices are predicted by its own fit than by the other's.

    It is the mean over the two sets, so the advantage of the set with more answers cancels.
    """
    evidence, settings = cross.evidence, cross.settings._replace(own_spread=0.0)
    sides = [evidence.select(members[evidence.source]) for members in (in_first, ~in_first)]
    fits = [CrossFit(side, settings, random) for side in sides]
    gains = []
    for own, other in (fits, fits[::-1]):
        # Single folds of the other fit have seen as large a share of their answers as those of the own fit.
        by_other = [own.evidence.hits(fold.chance_of_answers(own.evidence)) for fold in other.fits]
        gained = own.evidence.hits(own.chance) - np.mean(by_other, axis=0)
        gains.append(own.evidence.mean(gained, own.evidence.is_first))
    return float(np.mean(gains))


_ROUNDS = 20
_START_VARIANCE = _SCALE_VARIANCE = 0.5
"""The prior variances of the log-weights at first, and of the logarithm of a rater's overall scale."""
_LONGEST_STEP, _DIFFERENCE_STEP = 0.5, 1.05


class AxisWeights(NamedTuple):
    """The items' `points` on the axes, and for each source its `weights` and their `standard_errors`."""

    points: Floats
    weights: Floats
    standard_errors: Floats


def axis_weights(estimate: Estimate) -> AxisWeights:
    """Find the posterior mode of every source's weights by Fisher scoring.

    The parameters are a scale on the log-odds, which says how decisive the source is, and log-weights that
    sum to 0. The weights returned are their product, so a typical source has about 1 on every axis.
    """
    evidence, fit = estimate.evidence, estimate.fit
    points = criterion_scores(estimate.cross).contested_axes()
    sources, axes = len(evidence.source_of), points.shape[1]
    anchor, first, second = evidence.shown()
    squares = [(points[option] - points[anchor]) ** 2 for option in (first, second)]
    of_source = csr_array(
        (evidence.effective_count.astype(float), (evidence.source, np.arange(evidence.rows)))
    )
    farness, lapse = fit.draws[-1].farness, fit.lapse

    parameters, variance = np.zeros((sources, 1 + axes)), _START_VARIANCE
    for _ in range(_ROUNDS):
        factors = np.exp(parameters)[evidence.source]
        gap, by_weight = np.zeros(evidence.rows), np.zeros((evidence.rows, axes))
        for sign, by_axis in zip((-1, 1), squares, strict=True):
            weighted = by_axis * factors[:, 1:]
            squared = weighted.sum(axis=1) + np.finfo(np.float32).tiny
            growth = (farness(squared * _DIFFERENCE_STEP) - farness(squared)) / np.log(_DIFFERENCE_STEP)
            gap += sign * farness(squared)
            by_weight += sign * weighted * (growth / squared)[:, None]
        by_parameter = np.column_stack([gap, by_weight - by_weight.mean(axis=1, keepdims=True)])
        attentive = expit(factors[:, 0] * gap)
        chance = lapse / 2 + (1 - lapse) * attentive
        slopes = by_parameter * (factors[:, 0] * (1 - lapse) * attentive * (1 - attentive))[:, None]
        scaled = slopes / (chance * (1 - chance))[:, None]

        precision = 1 / np.r_[_SCALE_VARIANCE, np.full(axes, variance)]
        score = of_source @ (scaled * (evidence.share - chance)[:, None]) - precision * parameters
        information = np.stack([of_source @ (scaled * slope[:, None]) for slope in slopes.T], axis=1)
        covariance = np.linalg.inv(information + np.diag(precision))
        step = np.einsum("jkl,jl->jk", covariance, score)
        parameters += step * _LONGEST_STEP / np.maximum(abs(step).max(axis=1, keepdims=True), _LONGEST_STEP)
        variance = np.mean(parameters[:, 1:] ** 2 + np.einsum("jkk->jk", covariance)[:, 1:])

    # A weight's logarithm is the scale's plus its own, less their mean, on which the answers say nothing.
    to_logs = np.column_stack([np.ones(axes), np.eye(axes) - 1 / axes])
    weights = np.exp(parameters @ to_logs.T)
    weights /= np.median(weights.mean(axis=1))
    return AxisWeights(
        points, weights, weights * np.sqrt(np.einsum("ak,jkl,al->ja", to_logs, covariance, to_logs))
    )
