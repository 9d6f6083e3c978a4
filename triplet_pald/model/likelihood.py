"""The likelihood of the votes given the items' coordinates, with its gradient and Fisher information.

    farness(a, b)      = slope · link(d(a, b))
    gap                = farness(anchor, second) − farness(anchor, first)
    P(first is chosen) = lapse/2 + (1 − lapse) · σ(gap)

Here d is Euclidean distance, σ is the logistic function, and `lapse` is the share of answers that are given
at random. `multiway` extends this to answers among more options.

One evaluation calls `measure_pairs`, `apply_link`, `score_questions` and `coordinate_gradient` in turn, each
of which fills part of a `Workspace`. All arithmetic is in float32.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import approximate_kernel
from triplet_pald.engine.simd import BLOCK, load_block, splat_block, store, total
from triplet_pald.model.evidence import QuestionVotes
from triplet_pald.model.fast_math import f32, log, logistic
from triplet_pald.model.multiway import Multiway, score_multiway

SOFTENING = 1e-3
"""Added to squared distances, which average 2, so that the gradient stays finite between close items."""

_DEVIATION_STEPS, _STEPS_PER_HESSIAN = 40, 4
_DEVIATION_MOMENTUM = 0.7
_DEVIATION_DAMPING = 0.5
"""The share of a Newton step that is taken, and also the longest step, in log-odds."""


class Link(IntEnum):
    """How farness grows with distance, and so what raters compare."""

    RATIO = 0
    """ln d: the ratio of the two distances."""
    ROOT = 1
    """2√d: the difference of their square roots."""
    DIFFERENCE = 2
    """d: their difference."""


class Workspace(NamedTuple):
    """The arrays that each evaluation of the likelihood overwrites.

    Attributes
    ----------
    squared, farness
        For each pair, d² + SOFTENING, and the farness.
    growth
        For each pair, (∂farness/∂d) / d. Times the difference of the two points, it is farness's gradient.
    farness_score
        For each pair, the derivative of the log-likelihood by its farness.
    gap
        For each question, scratch space for its gap, and then for the derivative by that.
    information
        For each question, the Fisher information on its gap.
    likelihood
        For each multiway answer, its probability.
    """

    squared: Floats
    farness: Floats
    growth: Floats
    farness_score: Floats
    gap: Floats
    information: Floats
    likelihood: Floats


def workspace(votes: QuestionVotes) -> Workspace:
    """Allocate a workspace that fits the votes."""
    squared, farness, growth, farness_score = (np.zeros(len(votes.option), f32) for _ in range(4))
    gap, information = (np.zeros(len(votes.first), f32) for _ in range(2))
    likelihood = np.zeros(0 if votes.multiway is None else len(votes.multiway.weight))
    return Workspace(squared, farness, growth, farness_score, gap, information, likelihood)


@approximate_kernel
def measure_pairs(votes: QuestionVotes, points: Floats, squared: Floats) -> None:
    """Fill `squared` with each pair's softened squared distance. Rows of `points` are padded to `BLOCK`s."""
    for anchor in range(len(points)):
        for pair in range(np.uint64(votes.starts[anchor]), np.uint64(votes.starts[anchor + 1])):
            squares = splat_block(f32(0))
            for axis in range(0, points.shape[1], BLOCK):
                apart = load_block(points, anchor, axis) - load_block(points, votes.option[pair], axis)
                squares = squares + apart * apart
            squared[pair] = total(squares) + f32(SOFTENING)


@approximate_kernel
def apply_link(squared: Floats, link: int, slope: float, farness: Floats, growth: Floats) -> None:
    """Fill `farness` and `growth` from the squared distances, as `Workspace` describes them."""
    scale = f32(slope)
    if link == Link.RATIO.value:
        for pair in range(len(squared)):
            farness[pair], growth[pair] = scale * f32(0.5) * log(squared[pair]), scale / squared[pair]
    elif link == Link.ROOT.value:
        for pair in range(len(squared)):
            root = scale * np.sqrt(np.sqrt(squared[pair]))
            farness[pair], growth[pair] = f32(2) * root, root / squared[pair]
    else:
        for pair in range(len(squared)):
            distance = np.sqrt(squared[pair])
            farness[pair], growth[pair] = scale * distance, scale / distance


@approximate_kernel
def farness_by_draw(
    points: Floats, link: int, slopes: Floats, anchors: Ints, options: Ints, fixed_squares: Floats
) -> Floats:
    """Return the farness of each option (a column) from its anchor in each draw (a row) of `points`.

    `fixed_squares` is added to every draw's squared distances.
    """
    farness = np.empty((len(points), len(anchors)), f32)
    squared, unused_growth = np.empty(len(anchors), f32), np.empty(len(anchors), f32)
    for draw in range(len(points)):
        for pair in range(len(anchors)):
            anchor, option = np.uint64(anchors[pair]), np.uint64(options[pair])
            summed = fixed_squares[pair] + f32(SOFTENING)
            for axis in range(points.shape[2]):
                summed += (points[draw, anchor, axis] - points[draw, option, axis]) ** 2
            squared[pair] = summed
        apply_link(squared, link, slopes[draw], farness[draw], unused_growth)
    return farness


@approximate_kernel
def mean_farness(axes: Floats, link: int, slopes: Floats, fixed_squares: Floats) -> Floats:
    """Return the n × n mean farness of some draws, where axes[draw, k] holds the n coordinates on axis k.

    `fixed_squares` is added to every draw's squared distances, unless it is empty.
    """
    draws, dimension, n = axes.shape
    mean, scratch = np.zeros((n, n), f32), np.empty((3, n), f32)
    for anchor in range(n):
        count, summed = anchor + 1, mean[anchor]
        squared, farness, unused_growth = scratch[0, :count], scratch[1, :count], scratch[2, :count]
        for draw in range(draws):
            squared[:] = SOFTENING
            if len(fixed_squares):
                for option in range(count):
                    squared[option] += fixed_squares[anchor, option]
            for k in range(dimension):
                axis, here = axes[draw, k], axes[draw, k, anchor]
                for option in range(count):
                    squared[option] += (axis[option] - here) ** 2
            apply_link(squared, link, slopes[draw] / draws, farness, unused_growth)
            for option in range(count):
                summed[option] += farness[option]
        for option in range(anchor):
            mean[option, anchor] = summed[option]
    return mean


@approximate_kernel
def score_questions(
    votes: QuestionVotes, lapse_rate: float, work: Workspace
) -> tuple[float, float, float, float]:
    """Fill `work.farness_score` and `work.information` from `work.farness`.

    A question's votes are binomial with chance p. So for any parameter θ, its score (the derivative of the
    log-likelihood) is (for_first − total·p)·p′/(p(1 − p)), and its Fisher information is
    total·p′²/(p(1 − p)), where p′ is the derivative of p by θ.

    Returns
    -------
    slope_score, slope_information, lapse_score, lapse_information
        Those sums for θ = ln(slope) and for θ = the lapse rate.
    """
    farness, gap, information, lapse = work.farness, work.gap, work.information, f32(lapse_rate)
    # Gathering and scattering have loops of their own, so that the arithmetic between them is vectorised.
    for q in range(len(gap)):
        gap[q] = farness[votes.second[q]] - farness[votes.first[q]]

    slope_score = slope_information = lapse_score = lapse_information = f32(0)
    for q in range(len(votes.total)):
        attentive = logistic(gap[q])
        chance = lapse * f32(0.5) + (f32(1) - lapse) * attentive
        by_gap = (f32(1) - lapse) * attentive * (f32(1) - attentive)
        by_lapse = f32(0.5) - attentive
        precision = f32(1) / (chance * (f32(1) - chance))
        residual = (votes.for_first[q] - votes.total[q] * chance) * precision
        information[q] = votes.total[q] * precision * by_gap * by_gap
        slope_score += residual * by_gap * gap[q]
        slope_information += information[q] * gap[q] * gap[q]
        lapse_score += residual * by_lapse
        lapse_information += votes.total[q] * precision * by_lapse * by_lapse
        gap[q] = residual * by_gap
    more = _score_multiway_rows(votes.multiway, lapse_rate, work, len(votes.total))

    work.farness_score[:] = 0
    for q in range(len(gap)):
        work.farness_score[votes.second[q]] += gap[q]
        work.farness_score[votes.first[q]] -= gap[q]
    return (
        float(slope_score) + more[0],
        float(slope_information) + more[1],
        float(lapse_score) + more[2],
        float(lapse_information) + more[3],
    )


@approximate_kernel
def _score_multiway_rows(
    answers: Multiway | None, lapse: float, work: Workspace, start: int
) -> tuple[float, float, float, float]:
    """Numba drops a branch that an argument of None rules out, so studies of pairs never compile the rest."""
    if answers is None:
        return 0.0, 0.0, 0.0, 0.0
    return score_multiway(answers, lapse, work.gap[start:], work.information[start:], work.likelihood)


def log_likelihood(votes: QuestionVotes, lapse: float, work: Workspace) -> float:
    """Return the log-likelihood of all votes, after `score_questions`."""
    pairs = slice(len(votes.total))
    gap = work.farness[votes.second[pairs]] - work.farness[votes.first[pairs]]
    chance = lapse / 2 + (1 - lapse) * expit(gap)
    summed = (votes.for_first * np.log(chance) + (votes.total - votes.for_first) * np.log1p(-chance)).sum()
    if votes.multiway is not None:
        summed += (votes.multiway.weight * np.log(work.likelihood)).sum()
    return float(summed)


@approximate_kernel
def coordinate_gradient(votes: QuestionVotes, points: Floats, work: Workspace, gradient: Floats) -> None:
    """Fill `gradient` with the derivative of the log-likelihood by `points`, after `score_questions`."""
    gradient[:] = 0
    for axis in range(0, points.shape[1], BLOCK):
        for anchor in range(len(points)):
            here, on_anchor = load_block(points, anchor, axis), splat_block(f32(0))
            for pair in range(np.uint64(votes.starts[anchor]), np.uint64(votes.starts[anchor + 1])):
                option = votes.option[pair]
                apart = here - load_block(points, option, axis)
                term = apart * splat_block(work.farness_score[pair] * work.growth[pair])
                on_anchor = on_anchor + term
                store(gradient, option, axis, load_block(gradient, option, axis) - term)
            store(gradient, anchor, axis, load_block(gradient, anchor, axis) + on_anchor)


@approximate_kernel
def pair_information(votes: QuestionVotes, work: Workspace) -> Floats:
    """Return the Fisher information on each pair's farness, after `score_questions`."""
    summed = np.zeros(len(votes.option), f32)
    for q in range(len(votes.first)):
        summed[votes.first[q]] += work.information[q]
        summed[votes.second[q]] += work.information[q]
    return summed


@approximate_kernel
def item_information(votes: QuestionVotes, work: Workspace) -> Floats:
    """Return the Fisher information on each item's position, summed over axes, with pairs taken singly."""
    by_pair, by_item = pair_information(votes, work), np.zeros(len(votes.starts) - 1, f32)
    for anchor in range(len(by_item)):
        on_anchor = f32(0)
        for pair in range(np.uint64(votes.starts[anchor]), np.uint64(votes.starts[anchor + 1])):
            on_distance = by_pair[pair] * work.growth[pair] * work.growth[pair] * work.squared[pair]
            on_anchor += on_distance
            by_item[votes.option[pair]] += on_distance
        by_item[anchor] += on_anchor
    return by_item


def own_deviations(
    votes: QuestionVotes,
    farness: Floats,
    lapse: float,
    spread: float,
    random: np.random.Generator | None = None,
) -> Floats:
    """Estimate how each anchor's own answers depart from the geometry.

    Each pair's farness gets a random effect with the prior N(0, spread²). With few answers the prior holds
    it near 0. With many they overrule the geometry, so the orders need not come from any distance.

    Parameters
    ----------
    votes
        The answers.
    farness
        The geometry's farness, for each pair of the votes.
    lapse
        The lapse rate.
    spread
        The prior's standard deviation, in log-odds.
    random
        If given, the estimates' sampling error is added, as a refit needs.

    Returns
    -------
    ndarray
        The n × n posterior mode of the deviations. It is 0 for pairs without answers.
    """
    mode, precision = _deviation_mode(votes, workspace(votes), farness.astype(f32), lapse, spread)
    if random is not None:
        # A ridge estimate has the variance information / precision², where precision = information + ridge.
        information = np.maximum(precision - spread**-2, 0)
        mode += random.standard_normal(len(mode)) * np.sqrt(information) / precision
    deviations = np.zeros((len(votes.starts) - 1,) * 2, f32)
    deviations[votes.anchor(), votes.option] = mode
    return deviations


@approximate_kernel
def _deviation_mode(
    votes: QuestionVotes, work: Workspace, farness: Floats, lapse: float, spread: float
) -> tuple[Floats, Floats]:
    """Maximise log-likelihood − Σ deviation² / (2·spread²), by diagonal Newton steps with momentum.

    Returns each pair's deviation, and its posterior precision.
    """
    deviation, velocity, precision = np.zeros_like(farness), np.zeros_like(farness), np.zeros_like(farness)
    ridge, damping = f32(1 / spread**2), f32(_DEVIATION_DAMPING)
    for step in range(_DEVIATION_STEPS):
        for pair in range(len(farness)):
            work.farness[pair] = farness[pair] + deviation[pair]
        score_questions(votes, lapse, work)
        if step % _STEPS_PER_HESSIAN == 0:
            precision = pair_information(votes, work) + ridge
        for pair in range(len(farness)):
            newton = (work.farness_score[pair] - ridge * deviation[pair]) / precision[pair]
            clipped = min(damping, max(-damping, damping * newton))
            velocity[pair] = f32(_DEVIATION_MOMENTUM) * velocity[pair] + clipped
            deviation[pair] += velocity[pair]
    return deviation, precision
