"""How well independent halves of the answers agree."""

from typing import NamedTuple

import numpy as np

from triplet_pald.arrays import Bools, Floats
from triplet_pald.engine.agreement import adjusted_rand, tie_f1
from triplet_pald.engine.communities import modularity_partition
from triplet_pald.engine.kernels import map_threads
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.inference.evidence import Evidence
from triplet_pald.inference.fit import Settings, fit_model
from triplet_pald.inference.placement import Placement
from triplet_pald.inference.refits import ENOUGH_PARTICIPANTS

_SETTLING = 250
"""Half of an adaptive study holds few answers about the overall layout, which is then slow to unfold."""


class Agreement(NamedTuple):
    """The F1 of two sets of strong ties, and the adjusted Rand index of their subcommunities."""

    strong_ties: float
    subcommunities: float


def half_agreement(
    evidence: Evidence, weights: Floats, settings: Settings, placement: Placement, random: np.random.Generator
) -> Agreement:
    """The mean over a few splits: of the participants where there are enough, otherwise of the answers."""
    n = len(placement.placed)

    def strong_ties(trial: tuple[Bools, np.random.Generator]) -> StrongTies:
        fit = fit_model(evidence.select(trial[0]), weights, settings, trial[1], draws=32, settling=_SETTLING)
        return placement.pald(fit.geometry, fit.deviations).strong_ties

    # A small study's figure varies most from split to split, and its fits cost least.
    splits = [_half(evidence, random) for _ in range(int(np.clip(30_000 // len(evidence), 2, 4)))]
    halves = [half for split in splits for half in (split, ~split)]
    found = map_threads(
        strong_ties, list(zip(halves, random.spawn(len(halves)), strict=True)), "Fitting halves"
    )
    scores = []
    for one, other in zip(found[::2], found[1::2], strict=True):
        shared = len(np.intersect1d(one.a * n + one.b, other.a * n + other.b))
        groups = adjusted_rand(modularity_partition(n, *one), modularity_partition(n, *other))
        scores.append((tie_f1(shared, len(one.a), len(other.a)), groups))
    return Agreement(*np.mean(scores, axis=0).tolist())


def _half(evidence: Evidence, random: np.random.Generator) -> Bools:
    counts = evidence.per_source()
    if np.count_nonzero(counts) < ENOUGH_PARTICIPANTS or counts.max() > len(evidence) / 3:
        return np.asarray(evidence.parts(2, random) == 0)
    order = random.permutation(len(counts))
    in_first = np.zeros(len(counts), np.bool_)
    in_first[order] = np.cumsum(counts[order]) - counts[order] / 2 < len(evidence) / 2
    return in_first[evidence.source]
