"""Which items may be an anchor's neighbours, and how far a search for them has come.

A neighbour's neighbour is likely to be a neighbour (NN-descent: Dong, Charikar and Li, 2011). So each item
*vouches* for the items on its list and for those that list it, and an anchor's candidates are the items with
the most vouches from its own such partners. A search is finished when every anchor has compared all its
candidates with its list. That depends on the lists alone, so it can be read from stored answers.
"""

from typing import NamedTuple

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.chains import OFF_CHAIN, Chains
from triplet_pald.engine.kernels import kernel
from triplet_pald.engine.neighbours import neighbour_count

_MOST_LISTED = 20
"""On sentence vectors and blobs 20 neighbours give groups as good as 32 do, for far fewer questions."""
_FEWEST_LISTED = 5
_CANDIDATES_PER_PLACE = 6
_PLACE_OFFSET = 0.1
"""A step to the place p of a list of length k weighs 1 / (p / k + this)."""
_DIRECT_PATHS = 4
"""A partner of the anchor counts as if that many paths led through it to the top of a list. This and the two
constants above were chosen for recall at a given cost, on sentence vectors and on blobs."""
_MOST_STEPS_TO_A_SCOUT = 4
_COMPARED_SHARE = 0.5
"""An anchor has a list of some length once it has compared this share of its candidates for it."""


def list_lengths(n: int) -> list[int]:
    """Return the lengths that the lists of `n` items have in turn. Each is about twice the one before.

    While lists are poor, most candidates enter them, and a short list takes fewer comparisons to enter.
    """
    lengths = [min(neighbour_count(n), _MOST_LISTED)]
    while lengths[0] // 2 >= _FEWEST_LISTED:
        lengths.insert(0, lengths[0] // 2)
    return lengths


class Vouching:
    """The candidates that follow from the anchors' lists.

    Parameters
    ----------
    lists
        A row for each anchor, nearest first, with `OFF_CHAIN` past its end. Later changes to a row count at
        once for what its anchor lists, but not for who lists an item.
    """

    def __init__(self, lists: Ints) -> None:
        n, length = lists.shape
        self._lists = lists
        self._listers, self._lister_places = _listers(lists)
        self._weights = 1 / (np.arange(length) / length + _PLACE_OFFSET)
        self._count = _CANDIDATES_PER_PLACE * length
        self._scores = np.zeros(n)

    def candidates(self, anchor: int, done: Ints) -> Ints:
        """Return an anchor's candidates, the likeliest first, without those that are `done`."""
        graph = self._lists, self._listers, self._lister_places
        return _candidates(anchor, *graph, self._weights, self._count, done, self._scores)


@kernel
def _listers(lists: Ints) -> tuple[Ints, Ints]:
    """Return the anchors that list each item, and the place at which they do.

    A hub may be on every list, so only as many are kept as a list has places: those that list it highest.
    """
    n, length = lists.shape
    listers, places = np.full((n, length), OFF_CHAIN, np.int32), np.zeros((n, length), np.int32)
    filled = np.zeros(n, np.int32)
    for place in range(length):
        for anchor in range(n):
            item = lists[anchor, place]
            if item != OFF_CHAIN and filled[item] < length:
                listers[item, filled[item]], places[item, filled[item]] = anchor, place
                filled[item] += 1
    return listers, places


@kernel
def _candidates(
    anchor: int,
    lists: Ints,
    listers: Ints,
    lister_places: Ints,
    weights: Floats,
    count: int,
    done: Ints,
    scores: Floats,
) -> Ints:
    """An item's score is the sum, over the paths of one or two steps from the anchor, of the product of the
    steps' weights. `scores` is scratch space, which is zero before and after."""
    length = lists.shape[1]
    found, size = np.empty(2 * length * (2 * length + 1), np.int32), 0
    for first in range(2 * length):
        slot = first // 2
        partner = listers[anchor, slot] if first % 2 else lists[anchor, slot]
        if partner == OFF_CHAIN:
            continue
        weight = weights[lister_places[anchor, slot] if first % 2 else slot]
        for second in range(2 * length):
            slot = second // 2
            item = listers[partner, slot] if second % 2 else lists[partner, slot]
            if item in (OFF_CHAIN, anchor):
                continue
            if scores[item] == 0:
                found[size] = item
                size += 1
            scores[item] += weight * weights[lister_places[partner, slot] if second % 2 else slot]
        if scores[partner] == 0:
            found[size] = partner
            size += 1
        scores[partner] += weight * weights[0] * _DIRECT_PATHS

    lowered = np.empty(size)
    for k in range(size):
        lowered[k] = -scores[found[k]]
    for item in done:
        scores[item] = 0
    chosen, kept = np.empty(count, np.int32), 0
    for k in np.argsort(lowered, kind="mergesort")[:count]:
        if scores[found[k]] > 0:
            chosen[kept] = found[k]
            kept += 1
    for k in range(size):
        scores[found[k]] = 0
    return chosen[:kept]


def scouts(lists: Ints, most: int) -> list[int]:
    """Return up to `most` items that are spread over the graph of the full `lists`, for a newcomer to try.

    Finished lists lead only to near items, so a newcomer that starts in the wrong group would stay there.
    Every item with a list lies within a few steps of a scout: as few as `most` scouts allow.
    """
    has_list = lists[:, -1] != OFF_CHAIN
    for steps in range(1, _MOST_STEPS_TO_A_SCOUT + 1):
        chosen, is_covered = [], ~has_list
        for item in np.flatnonzero(has_list).tolist():
            if not is_covered[item] and not is_covered[lists[item]].all():
                chosen.append(item)
                reached = np.array([item])
                for _ in range(steps):
                    reached = np.union1d(reached, lists[reached[has_list[reached]]])
                is_covered[reached] = True
        if len(chosen) <= most:
            break
    return chosen[:most]


class SearchProgress(NamedTuple):
    """How far each anchor's search has come.

    Attributes
    ----------
    listed
        The longest of `list_lengths` for which the anchor has compared most of its candidates, or else 0.
    is_finished
        Whether the list has its full length, and its open candidates could change at most a quarter of it.
    """

    listed: Ints
    is_finished: Bools


def search_progress(chains: Chains) -> SearchProgress:
    """Read from the anchors' chains how far their search has come, whatever plan asked the questions."""
    n, chain_lengths = len(chains.contradicted), chains.lengths
    listed, open_candidates = np.zeros((2, n), int)
    lengths = list_lengths(n)
    for length in lengths:
        lists, ranks = chains.nearest(length)
        vouching = Vouching(lists)
        is_beyond = chains.behind > ranks[chains.anchor, -1]
        is_done = (chains.rank != OFF_CHAIN) | is_beyond | chains.skipped
        for anchor in np.flatnonzero(chain_lengths >= length).tolist():
            entries = slice(chains.starts[anchor], chains.starts[anchor + 1])
            still_open = len(vouching.candidates(anchor, chains.item[entries][is_done[entries]]))
            # Those that are on the list prove nothing: they are candidates because they are on it.
            unlisted = len(vouching.candidates(anchor, lists[anchor]))
            if still_open <= (1 - _COMPARED_SHARE) * unlisted:
                listed[anchor], open_candidates[anchor] = length, still_open
    return SearchProgress(listed, (listed == lengths[-1]) & (4 * open_candidates <= listed))
