"""Finds a new item's neighbours with few questions, by asking which known item answers as it does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.triplets import Choice

_SHARPNESS = np.array([[0.7], [1.5], [3.0], [6.0]])
"""How closely the new item may follow its neighbour's order. A far one, or a noisy oracle, does less so."""
_LAPSE = 0.03
_OWN_RANK = 0.3
_CANDIDATES = 60
NEAREST = 3


class Located(NamedTuple):
    """`belief` is each item's probability of being the nearest, and `tied` holds those that the new item
    would be strongly tied to, nearest first."""

    belief: Floats
    nearest: Ints
    tied: Ints
    calls: int


def locate(
    ranks: Ints, strong_ties: tuple[Ints, Ints], ask: Callable[[int, int, int], int], budget: int
) -> Located:
    """Row a of `ranks` is anchor a's order of the n items, and the new item is number n."""
    checks, n = min(NEAREST, budget // 4), len(ranks)
    belief, calls = _belief(ranks, ask, budget - checks)
    nearest, tied = np.argsort(-belief, kind="stable")[:NEAREST], []
    for item in nearest[:checks].tolist():
        partners = np.concatenate([ends[others == item] for ends, others in (strong_ties, strong_ties[::-1])])
        if len(partners):
            # A strong tie is mutual: the neighbour must hold the new item as close as its farthest partner.
            farthest = int(partners[ranks[item, partners].argmax()])
            tied += [item] * (ask(item, n, farthest) in (Choice.LEFT, Choice.TIE))
            calls += 1
    return Located(belief, nearest, np.array(tied, int), calls)


def _belief(ranks: Ints, ask: Callable[[int, int, int], int], budget: int) -> tuple[Floats, int]:
    """Each question, with the new item as the anchor, is the one expected to tell the most."""
    n, random = len(ranks), np.random.default_rng(0)
    joint = np.full((len(_SHARPNESS), n), 1 / (n * len(_SHARPNESS)))
    asked: set[frozenset[int]] = set()
    while len(asked) < budget and (belief := joint.sum(axis=0)).max() < 0.99:
        # Tempered, so that rivals of the favourite keep being tried.
        drawn = random.choice(n, (_CANDIDATES, 2), p=np.sqrt(belief) / np.sqrt(belief).sum()).tolist()
        if not (pairs := [pair for pair in drawn if pair[0] != pair[1] and frozenset(pair) not in asked]):
            break
        left, right = np.log(_OWN_RANK + ranks[:, pairs].T)
        chances = _LAPSE + (1 - 2 * _LAPSE) * expit(_SHARPNESS * (right - left)[:, None])
        told = _entropy(np.tensordot(chances, joint)) - np.tensordot(_entropy(chances), joint)
        best = int(told.argmax())
        asked.add(frozenset(pairs[best]))
        if (choice := ask(n, *pairs[best])) <= Choice.RIGHT:
            joint *= chances[best] if choice == Choice.LEFT else 1 - chances[best]
            joint /= joint.sum()
    return joint.sum(axis=0), len(asked)


def _entropy(chance: Floats) -> Floats:
    return np.asarray(entr(chance) + entr(1 - chance))
