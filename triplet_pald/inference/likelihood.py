"""How likely the votes are, given coordinates.

An anchor picks the first option with chance lapse/2 + (1 − lapse)·σ(farness of second − farness of first),
where farness is slope · link(distance). All sums are in float32.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from triplet_pald.arrays import Floats
from triplet_pald.engine.kernels import approximate_kernel, inlined
from triplet_pald.engine.lanes import BLOCK, load_block, splat_block, store, total
from triplet_pald.inference.evidence import Votes

f32 = np.float32

SOFTENING = 1e-3
"""Added to squared distances, which average 2, so that the pull between close items stays finite."""


class Link(IntEnum):
    """What raters compare: the ratio of two distances, the difference of their roots, or their own."""

    RATIO = 0
    ROOT = 1
    DIFFERENCE = 2


class Workspace(NamedTuple):
    """Arrays by pair, then by question, that each evaluation overwrites."""

    squared: Floats
    farness: Floats
    growth: Floats
    pull: Floats
    gap: Floats
    information: Floats


def workspace(votes: Votes) -> Workspace:
    sizes = [len(votes.option)] * 4 + [len(votes.total)] * 2
    return Workspace(*(np.zeros(size, f32) for size in sizes))


# The C library's log and exp keep a loop from being vectorised. These are good to about 1e-4.


@inlined
def _log(x: Any) -> Any:
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> 23)
    mantissa = np.int32(bits - np.int32(exponent << 23)).view(f32)
    t = (mantissa - f32(1)) / (mantissa + f32(1))
    return f32(exponent) * f32(0.69314718) + t * (f32(2) + t * t * (f32(2 / 3) + t * t * f32(0.41)))


@inlined
def _logistic(x: Any) -> Any:
    powers = min(max(-x, f32(-30)), f32(30)) * f32(1.44269504)
    whole = np.floor(powers + f32(0.5))
    rest = (powers - whole) * f32(0.69314718)
    series = f32(1) + rest * (f32(1) + rest * (f32(0.5) + rest * (f32(1 / 6) + rest * f32(1 / 24))))
    return f32(1) / (f32(1) + np.int32(np.int32(np.int32(whole) + 127) << 23).view(f32) * series)


@approximate_kernel
def apply_link(squared: Floats, link: int, slope: float, farness: Floats, growth: Floats) -> None:
    """farness = slope · (ln d, 2√d or d), and growth = its derivative by d, over d."""
    scale = f32(slope)
    if link == Link.RATIO.value:
        for pair in range(len(squared)):
            farness[pair], growth[pair] = scale * f32(0.5) * _log(squared[pair]), scale / squared[pair]
    elif link == Link.ROOT.value:
        for pair in range(len(squared)):
            root = scale * np.sqrt(np.sqrt(squared[pair]))
            farness[pair], growth[pair] = f32(2) * root, root / squared[pair]
    else:
        for pair in range(len(squared)):
            distance = np.sqrt(squared[pair])
            farness[pair], growth[pair] = scale * distance, scale / distance


@approximate_kernel
def measure_pairs(votes: Votes, points: Floats, squared: Floats) -> None:
    """The softened squared distance of each pair."""
    for anchor in range(len(points)):
        for pair in range(np.uint64(votes.starts[anchor]), np.uint64(votes.starts[anchor + 1])):
            squares = splat_block(f32(0))
            for axis in range(0, points.shape[1], BLOCK):
                apart = load_block(points, anchor, axis) - load_block(points, votes.option[pair], axis)
                squares = squares + apart * apart
            squared[pair] = total(squares) + f32(SOFTENING)


@approximate_kernel
def score_questions(votes: Votes, lapse_rate: float, work: Workspace) -> tuple[float, float, float, float]:
    """From `work.farness`, fill `work.pull`, the log-likelihood's derivative by each pair's farness, and
    `work.information`, each question's Fisher information on its gap.

    Returns the derivative and the information for the logarithm of the slope, and then for the lapse rate.
    """
    farness, gap, information, lapse = work.farness, work.gap, work.information, f32(lapse_rate)
    for q in range(len(gap)):
        gap[q] = farness[votes.second[q]] - farness[votes.first[q]]
    slope_score = slope_information = lapse_score = lapse_information = f32(0)
    for q in range(len(gap)):
        attentive = _logistic(gap[q])
        chance = lapse * f32(0.5) + (f32(1) - lapse) * attentive
        by_gap, by_lapse = (f32(1) - lapse) * attentive * (f32(1) - attentive), f32(0.5) - attentive
        precision = f32(1) / (chance * (f32(1) - chance))
        surprise = (votes.for_first[q] - votes.total[q] * chance) * precision
        information[q] = votes.total[q] * precision * by_gap * by_gap
        slope_score += surprise * by_gap * gap[q]
        slope_information += information[q] * gap[q] * gap[q]
        lapse_score += surprise * by_lapse
        lapse_information += votes.total[q] * precision * by_lapse * by_lapse
        gap[q] = surprise * by_gap
    work.pull[:] = 0
    for q in range(len(gap)):
        work.pull[votes.second[q]] += gap[q]
        work.pull[votes.first[q]] -= gap[q]
    return float(slope_score), float(slope_information), float(lapse_score), float(lapse_information)


@approximate_kernel
def pair_information(votes: Votes, work: Workspace) -> Floats:
    """The information on each pair's farness."""
    summed = np.zeros(len(votes.option), f32)
    for q in range(len(votes.total)):
        summed[votes.first[q]] += work.information[q]
        summed[votes.second[q]] += work.information[q]
    return summed


@approximate_kernel
def item_stiffness(votes: Votes, work: Workspace) -> Floats:
    """The information on each item's place, summed over directions."""
    by_pair, stiffness = pair_information(votes, work), np.zeros(len(votes.starts) - 1, f32)
    for anchor in range(len(stiffness)):
        own = f32(0)
        for pair in range(np.uint64(votes.starts[anchor]), np.uint64(votes.starts[anchor + 1])):
            share = by_pair[pair] * work.growth[pair] * work.growth[pair] * work.squared[pair]
            own += share
            stiffness[votes.option[pair]] += share
        stiffness[anchor] += own
    return stiffness


@approximate_kernel
def gather_forces(votes: Votes, points: Floats, work: Workspace, forces: Floats) -> None:
    """The log-likelihood's gradient by the coordinates, from the pull on each pair."""
    forces[:] = 0
    for axis in range(0, points.shape[1], BLOCK):
        for anchor in range(len(points)):
            here, own = load_block(points, anchor, axis), splat_block(f32(0))
            for pair in range(np.uint64(votes.starts[anchor]), np.uint64(votes.starts[anchor + 1])):
                option = votes.option[pair]
                force = (here - load_block(points, option, axis)) * splat_block(
                    work.pull[pair] * work.growth[pair]
                )
                own = own + force
                store(forces, option, axis, load_block(forces, option, axis) - force)
            store(forces, anchor, axis, load_block(forces, anchor, axis) + own)
