"""A measuring source's answers, made fit for the model.

They compare only the neighbours in each anchor's order. Those are the closest calls there are, and a model
learns nothing from them one by one. So each is exchanged for another comparison that the order implies.
"""

from dataclasses import replace

import numpy as np

from triplet_pald.engine.implied import preferences
from triplet_pald.engine.tallies import tally_votes
from triplet_pald.triplets import Choice, Triplets


def with_steps_spread(triplets: Triplets) -> Triplets:
    """The same rows, anchors and sources, whatever the order of the rows and items."""
    counts = np.bincount(triplets.source[triplets.is_comparison], minlength=len(triplets.sources))
    for source, count in enumerate(counts.tolist()):
        n = round((count + 1) ** 0.5) + 1
        if triplets.sources[source].kind == "function" and n > 3 and count == n * (n - 2):
            triplets = _spread(
                triplets, np.flatnonzero(triplets.is_comparison & (triplets.source == source)), n
            )
    return triplets


def _spread(triplets: Triplets, rows: np.ndarray, n: int) -> Triplets:
    item = np.array(sorted(np.unique(triplets.anchor[rows]), key=triplets.items.__getitem__))
    steps = triplets.select(rows).on_items([triplets.items[k] for k in item])
    if len(item) != n or steps.rows != len(rows):
        return triplets
    known = preferences(tally_votes(steps))
    if known.contradicted.any() or not known.complete():
        return triplets
    by_anchor, random = np.argsort(steps.anchor, kind="stable"), np.random.default_rng(0)
    anchor, rows = steps.anchor[by_anchor], rows[by_anchor]
    # Every scale of rank is asked about equally often.
    first, second = (n ** random.random((2, len(rows)))).astype(int)
    second = np.where(first == second, second % (n - 1) + 1, second)
    left, right = np.argsort(known.place, axis=1, kind="stable")[anchor, [first, second]]
    gap = known.place[anchor, left] - known.place[anchor, right]
    columns = {name: getattr(triplets, name).copy() for name in ("left", "right", "choice")}
    columns["left"][rows], columns["right"][rows] = item[left], item[right]
    columns["choice"][rows] = np.where(gap == 0, Choice.TIE, gap > 0)
    return replace(triplets, **columns)
