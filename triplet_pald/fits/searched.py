"""The local fit of answers that give each item's nearest items, as the local strategy collects them."""

from functools import cached_property
from typing import Any

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.chains import OFF_CHAIN, chains_of
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import BEYOND, Neighbours, ranked_neighbours
from triplet_pald.fits.interface import Origin
from triplet_pald.fits.local_fit import LocalFit
from triplet_pald.groups.affinity import Affinity, affinity_of
from triplet_pald.groups.communities import number_by_size
from triplet_pald.sampling.vouching import SearchProgress, search_progress
from triplet_pald.triplets import Triplets

FINISHED_SHARE = 0.9
"""A search counts as finished once it is for this share of the items. Skips may keep a few from it."""


class Search:
    """What some answers tell about each item's nearest items, whatever plan asked them.

    Attributes
    ----------
    contradicted : int
        How many anchors' answers hold a cycle.
    """

    def __init__(self, triplets: Triplets) -> None:
        self._chains, self._n = chains_of(triplets), len(triplets.items)
        self.contradicted = int(self._chains.contradicted.sum())

    @cached_property
    def _progress(self) -> SearchProgress:
        return search_progress(self._chains)

    @property
    def finished_share(self) -> float:
        """The share of the items that have compared nearly all their candidates."""
        return float(self._progress.is_finished.mean())

    @property
    def sorts_most_items(self) -> bool:
        """Whether most anchors have sorted most items, which a search has no need to do."""
        return bool(2 * np.count_nonzero(self._chains.rank == self._n // 2) > self._n)

    @cached_property
    def placed(self) -> Ints:
        """The positions of the items that have a list of neighbours, with another such item on it."""
        listed = self._progress.listed
        items, _ = self._chains.nearest(listed.max())
        is_on_list, is_placed = np.arange(listed.max()) < listed[:, None], listed > 0
        while (is_stranded := is_placed & ~(is_on_list & is_placed[items]).any(axis=1)).any():
            is_placed &= ~is_stranded
        return np.flatnonzero(is_placed)

    def neighbours(self) -> Neighbours:
        """Return the placed items' neighbours, numbered by their place in `placed`."""
        placed, listed = self.placed, self._progress.listed[self.placed]
        count = min(listed.max(), len(placed) - 1)
        # One more item tells whether the last neighbours tie with items outside the list.
        items, ranks = (table[placed] for table in self._chains.nearest(count + 1))
        among_placed = np.full(self._n, OFF_CHAIN)
        among_placed[placed] = np.arange(len(placed))
        items = np.where(items == OFF_CHAIN, OFF_CHAIN, among_placed[items])
        is_known = (items != OFF_CHAIN) & (np.arange(count + 1) <= listed[:, None])

        known_first = np.argsort(~is_known, axis=1, kind="stable")
        items = np.take_along_axis(np.where(is_known, items, OFF_CHAIN), known_first, axis=1)
        farness = np.take_along_axis(np.where(is_known, ranks + 1.0, BEYOND), known_first, axis=1)
        # A short list is filled with arbitrary items, which tie with all those outside it.
        for anchor in np.flatnonzero(items[:, count - 1] == OFF_CHAIN):
            row, following = items[anchor, :count], (anchor + 1 + np.arange(count)) % len(placed)
            row[row == OFF_CHAIN] = following[~np.isin(following, row)][: np.sum(row == OFF_CHAIN)]
        return ranked_neighbours(items, farness, np.zeros(len(placed)), count)


class SearchedFit(LocalFit):
    """A local fit in which an item may be left unplaced, such as one that the oracle always skips.

    Parameters
    ----------
    origin
        The answers.
    search
        The neighbours that they give.
    cluster
        A Dask client to compute the cohesion on.
    """

    def __init__(self, origin: Origin, search: Search, cluster: Any = None) -> None:
        self._placed, self._among_placed = search.placed, search.neighbours()
        self._finished_share = search.finished_share
        items, ranks = self._among_placed
        # An unplaced item is on nobody's list, so its own arbitrary list has no bearing on the others.
        shape = len(origin.items), items.shape[1]
        everyone = Neighbours(
            np.full(shape, self._placed[: shape[1]], np.int32), np.full(shape, BEYOND, np.int8)
        )
        everyone.items[self._placed], everyone.ranks[self._placed] = self._placed[items], ranks
        super().__init__(origin, everyone, cluster=cluster)
        self.engine.threshold = float(self.engine.self_cohesion[self._placed].mean() / 2)

    @property
    def placed(self) -> Ints:
        return self._placed

    @cached_property
    def depths(self) -> Floats:
        return self.by_item(self.engine.depths[self.placed])

    @cached_property
    def cohesion(self) -> Floats:
        matrix, unplaced = super().cohesion, np.setdiff1d(np.arange(self.n), self.placed)
        matrix[unplaced] = matrix[:, unplaced] = np.nan
        return matrix

    @cached_property
    def communities(self) -> Ints:
        return self.by_item(number_by_size(super().communities[self.placed]), missing=0)

    @cached_property
    def subcommunities(self) -> Ints:
        return self.by_item(number_by_size(super().subcommunities[self.placed]), missing=0)

    @property
    def affinity(self) -> Affinity:
        return affinity_of(self.engine if len(self.placed) == self.n else LocalPald(self._among_placed))

    # Nothing is estimated, so all that further answers can settle is the search itself.

    @property
    def settled(self) -> float:
        """The share of the items whose search is finished."""
        return self._finished_share

    @property
    def group_certainty(self) -> float:
        return self._finished_share

    def answers_needed_for_groups(self, level: float) -> int | str:
        return "Some items' nearest items are not yet found. Collect again with the strategy 'local'."
