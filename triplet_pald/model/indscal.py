"""Each rater's weights on common axes, as in Carroll and Chang's INDSCAL.

    d²(a, b) for rater j = Σ over axes k of w[j, k] · (x[a, k] − x[b, k])²

The coordinates x are those of the fit to all raters, and stay fixed. The log-weights have a normal prior
whose variance is estimated from all raters (empirical Bayes), so one with few answers stays near the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from triplet_pald.arrays import Floats
from triplet_pald.model.estimate import Estimate
from triplet_pald.model.raters import criterion_scores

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
