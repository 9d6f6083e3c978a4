"""Asks an oracle some questions whose answers sorting only implied.

A sort's own answers never contradict each other, so nothing else can expose an inconsistent oracle.
"""

from collections.abc import Sequence

import numpy as np

from triplet_pald.arrays import Ints
from triplet_pald.sampling.anchor_order import AnchorOrder
from triplet_pald.sampling.plan import Question, sorting_bound
from triplet_pald.triplets import Choice, Reason, Triplets, question_keys


def audit_size(n: int) -> int:
    """500 catch 99% of the oracles that err on 1% of questions. A small study pays 6% extra at most."""
    return int(np.clip(0.06 * sorting_bound(n), 10, 500))


def audited(answers: Triplets) -> int:
    """How many questions were asked in an audit, and had only been implied before."""
    keys, again = answers.question_keys(), answers.reason == Reason.REPEAT
    return len(np.setdiff1d(keys[again], keys[~again]))


def audit_questions(
    orders: Sequence[AnchorOrder], asked: Ints, count: int, random: np.random.Generator
) -> dict[Question, int]:
    """Up to `count` new questions with their implied choices. Half are close calls, where errors gather."""
    n = len(orders)
    placed = [
        (order.anchor, item, place)
        for order in orders
        for place, group in enumerate(order.groups)
        for item in group
    ]
    if count <= 0 or not placed:
        return {}
    anchor, item, place = np.array(placed).T
    sizes = np.bincount(anchor, minlength=n)
    first = random.integers(len(anchor), size=20 * count)
    start, size = (np.cumsum(sizes) - sizes)[anchor[first]], sizes[anchor[first]]
    gap = np.where(np.arange(len(first)) % 2, random.integers(2, 4, len(first)), random.integers(size))
    left, right = random.permuted([first, start + (first - start + gap) % size], axis=0)

    keys = question_keys(anchor[left], item[left], item[right], n)
    fresh = np.sort(np.unique(keys, return_index=True)[1])
    fresh = fresh[(left != right)[fresh] & ~np.isin(keys[fresh], asked)][:count]
    left, right = left[fresh], right[fresh]
    implied = np.where(place[left] == place[right], Choice.TIE, place[left] > place[right])
    rows = np.c_[anchor[left], item[left], item[right], implied].tolist()
    return {
        (a, first_shown, second_shown, int(Reason.REPEAT)): choice
        for a, first_shown, second_shown, choice in rows
    }
