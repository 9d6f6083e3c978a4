"""Questions with more than two options, which are chosen together.

Each candidate question has an anchor and a *pool* of possible options, from which the options are taken one
by one. Over the posterior draws, the pool's farness from the anchor is taken to be jointly normal. A ranking
then measures each option's farness, less an offset that all share, with some precision λ. So the next option
is the one with the greatest

    ln(1 + λ·v) · importance,

where v is the variance that the options before it leave in its farness. The first factor is twice the
information gained (a greedy D-optimal design), so an option whose place follows from the others' is passed
over. λ is greatest where the options are equally far, and falls to 0 where their order is certain.

The models differ only in their pools, their farness and what is important. As in `sampler`, questions are
arrays with a row of anchors, and then a row for each option.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.feature_prior import FeaturePrior
from triplet_pald.model.item_kinds import KindFit
from triplet_pald.sampling import graded_questions, item_kind_questions
from triplet_pald.sampling.uniform import options_around

_CANDIDATES_PER_QUESTION, _POOL_PER_OPTION = 3, 3
"""Time grows with the first, and with the square of the second."""
_REPEAT_DISCOUNT = 0.8
"""Within a batch, each further question on one anchor is worth this share of the one before."""
_LEAST_UNSEEN_SHARE = 0.01
"""Every item keeps this share of the doubt that the draws miss, and so some chance of being asked about."""
_OFFSET_VARIANCE = 100.0
"""A ranking says nothing about the offset that its options share. In squared log-odds, this is vast."""
_CELLS_PER_BLOCK = 2_000_000
"""Bounds the memory of the pools' covariances."""

_Beliefs = Callable[[Ints, Ints], tuple[Floats, Floats, Floats]]
"""Takes anchors as a column, and their pools. Gives each draw's farness of every option in log-odds, the
variance that the draws miss, and each option's importance."""


def ranked_graded_sets(
    evidence: Evidence,
    batch: int,
    options: int,
    random: np.random.Generator,
    anchors: Ints,
    features: FeaturePrior | None,
) -> Ints:
    """Return candidates for raters with graded views of distance, best first, on the evidence's items.

    A pool holds mostly near neighbours, and an option is important if it may or may not be a strong tie.
    """
    n, fit = evidence.n, graded_questions.quick_fit(evidence, features, random)
    geometry = fit.geometry.copy()
    np.fill_diagonal(geometry, np.inf)
    anchor = np.resize(random.permutation(anchors), _CANDIDATES_PER_QUESTION * batch)
    ranks = _near_ranks(n - 1, len(anchor), min(_POOL_PER_OPTION * options, n - 1), random)
    pools = np.argsort(geometry, axis=1)[anchor[:, None], ranks]
    importance = np.sqrt(graded_questions.strong_tie_uncertainty(fit))

    def beliefs(anchor: Ints, pools: Ints) -> tuple[Floats, Floats, Floats]:
        pairs = np.broadcast_to(anchor, pools.shape).ravel(), pools.ravel()
        farness = fit.farness_by_draw(*pairs).reshape(-1, *pools.shape)
        return farness, np.zeros(pools.shape), importance[anchor, pools]

    return _ranked_sets(anchor, pools, options, beliefs)


def _near_ranks(others: int, count: int, size: int, random: np.random.Generator) -> Ints:
    """Draw `count` rows of `size` different ranks below `others`, most of them low."""
    weights = (np.arange(others) + 2.0) ** graded_questions.RANK_EXPONENT
    ranks = np.sort(random.choice(others, (count, size), p=weights / weights.sum()), axis=1)
    # A rank that was drawn twice gives way to the next that is free.
    steps = np.arange(size)
    return np.asarray(np.minimum(np.maximum.accumulate(ranks - steps, axis=1), others - size) + steps)


def ranked_kind_sets(
    fit: KindFit, evidence: Evidence, batch: int, options: int, random: np.random.Generator, anchors: Ints
) -> Ints:
    """Return candidates for raters who tell whether items are of the same kind, best first.

    A pool holds firm and doubtful members of the kinds that the anchor may have, and some random items. So a
    doubtful anchor can be tried against several kinds at once, and a firm one can sort many doubtful items.
    """
    n, firmness = evidence.n, fit.partitions.firmness(fit.partitions.consensus)
    # An option learns as much as an anchor here, and a pair shows three items for each time as an anchor.
    unseen = item_kind_questions.UNSEEN_DOUBT * np.maximum(
        0.5 ** (evidence.appearances() / 3), _LEAST_UNSEEN_SHARE
    )
    doubt = np.maximum(1 - firmness, 0) + unseen
    subject = random.choice(
        anchors, _CANDIDATES_PER_QUESTION * batch, p=doubt[anchors] / doubt[anchors].sum()
    )
    anchor = subject.copy()
    if len(anchors) == n:
        anchor[::2] = item_kind_questions.companions(fit.kinds, subject[::2], firmness, random)

    def companions(by: Floats, each: int) -> Ints:
        return item_kind_questions.companions(fit.kinds, anchor.repeat(each), by, random).reshape(-1, each)

    anywhere = options_around(anchor, n, options, random)
    pools = np.column_stack(
        [subject, companions(firmness, options), companions(doubt, 2 * options), anywhere]
    )

    def beliefs(anchor: Ints, pools: Ints) -> tuple[Floats, Floats, Floats]:
        farness = fit.sharpness * (fit.kinds[:, pools] != fit.kinds[:, anchor])
        return farness, fit.sharpness**2 * unseen[pools], np.ones(pools.shape)

    return _ranked_sets(anchor, pools, options, beliefs)


def _ranked_sets(anchor: Ints, pools: Ints, options: int, beliefs: _Beliefs) -> Ints:
    """Choose each anchor's options from its pool, and return these questions, best first."""
    step = max(1, _CELLS_PER_BLOCK // pools.shape[1] ** 2)
    blocks = [slice(start, start + step) for start in range(0, len(anchor), step)]
    filled = [_choose_options(anchor[block, None], pools[block], options, beliefs) for block in blocks]
    chosen, scores = (np.concatenate(parts) for parts in zip(*filled, strict=True))
    order = np.argsort(-scores * _REPEAT_DISCOUNT ** item_kind_questions.turns(anchor, scores))
    return np.vstack([anchor, chosen.T])[:, order]


def _choose_options(anchor: Ints, pools: Ints, options: int, beliefs: _Beliefs) -> tuple[Ints, Floats]:
    """Return the options that the module's docstring describes for each pool, and the sum of their scores."""
    farness, missed_variance, importance = beliefs(anchor, pools)
    question, place = np.arange(len(pools)), np.arange(pools.shape[1])
    mean = farness.mean(axis=0)
    centred = (farness - mean).transpose(1, 2, 0)
    covariance = centred @ centred.transpose(0, 2, 1) / len(farness)
    covariance[:, place, place] += missed_variance
    # The first option has no other to be compared with, so it is chosen for its own variance.
    scores = np.log1p(covariance[:, place, place]) * importance
    covariance += _OFFSET_VARIANCE

    # A pick among t equal options has the Fisher information 1 − 1/t, summed over all directions. A ranking
    # of k is a pick for each t from k down to 2, and informs on k − 1 directions.
    greatest_precision = np.mean(1 - 1 / np.arange(2, options + 1))
    precision = np.full(pools.shape, greatest_precision)
    closeness, total = np.zeros(pools.shape), np.zeros(len(pools))
    is_taken, chosen = pools == anchor, np.empty((len(pools), options), int)
    for turn in range(options):
        best = np.where(is_taken, -np.inf, scores).argmax(axis=1)
        chosen[:, turn] = pools[question, best]
        is_taken |= pools == chosen[:, turn, None]
        total += scores[question, best]

        # The Kalman filter's update, for one measurement of that option.
        with_best = covariance[question, best]
        gain = precision[question, best] / (1 + precision[question, best] * with_best[question, best])
        covariance -= (gain[:, None] * with_best)[:, :, None] * with_best[:, None, :]

        chance = expit(mean - mean[question, best, None])
        closeness += 4 * chance * (1 - chance)
        precision = greatest_precision * closeness / (turn + 1)
        scores = np.log1p(precision * np.maximum(covariance[:, place, place], 0)) * importance
    return chosen, total
