"""The fit for sets too large for the definition: PaLD among each item's nearest items.

`LocalFit` takes those from distances, and `SearchedFit` from the answers that the local strategy collects.
"""

from functools import cached_property
from typing import Any

import numpy as np

from triplet_pald.arrays import Floats, Ints, highest_by_group
from triplet_pald.engine.chains import OFF_CHAIN, chains_of
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import BEYOND, Neighbours, ranked_neighbours
from triplet_pald.engine.orders import NOISE
from triplet_pald.engine.pald import PaldOfOrders, free_memory
from triplet_pald.engine.parallel import runner_for
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.errors import InputError
from triplet_pald.fits.distances import Distances
from triplet_pald.fits.interface import Origin, PaldFit
from triplet_pald.groups.affinity import Affinity, affinity_of
from triplet_pald.groups.communities import number_by_size
from triplet_pald.groups.hierarchy import NeighboursAmong
from triplet_pald.sampling.neighbour_candidates import SearchProgress, search_progress
from triplet_pald.triplets import Triplets

_BYTES_PER_ITEM = 3000
"""For an item's neighbours, its cohesion with them, and its edges in the graphs, at the peak."""
_COPIES_OF_POINTS = 3


class LocalFit(PaldFit):
    """Local cohesion, with the depths, strong ties and communities that follow from it.

    They are defined as in exact PaLD, but an item's opponents are only its neighbours. So depths say how
    central an item is among those, and strong ties link it to its nearest few.

    Parameters
    ----------
    origin
        What the neighbours came from.
    neighbours
        Each item's nearest items.
    distances
        The distances between all items, where they are known.
    cluster
        A Dask client to compute the cohesion on.
    """

    method = "local"
    exact = False

    def __init__(
        self, origin: Origin, neighbours: Neighbours, distances: Distances | None = None, cluster: Any = None
    ) -> None:
        super().__init__(origin)
        self.engine, self._distances = LocalPald(neighbours, runner_for(cluster)), distances

    @property
    def neighbours_per_item(self) -> int:
        return len(self.engine.neighbours.items[0])

    # Cohesion

    @property
    def threshold(self) -> float:
        return self.engine.threshold

    @property
    def strong_ties(self) -> StrongTies:
        return self.engine.strong_ties

    @cached_property
    def depths(self) -> Floats:
        return self.engine.depths

    @cached_property
    def cohesion(self) -> Floats:
        needed = 8 * self.n**2
        if needed > free_memory():
            raise InputError(
                f"The cohesion of {self.n:,} items takes {needed / 1e9:,.0f} GB as a matrix, which is "
                "more than is free. The groups, strong ties and depths do not need it."
            )
        matrix: Floats = self.engine.sparse_cohesion.toarray()
        np.fill_diagonal(matrix, self.engine.self_cohesion)
        return matrix

    def mutual_cohesion(self, a: Ints, b: Ints) -> Floats:
        return np.asarray(self.engine.mutual_cohesion[a, b]) if len(a) else np.empty(0)

    @cached_property
    def strongest_mutual_cohesion(self) -> Floats:
        return np.asarray(self.engine.mutual_cohesion.max(axis=1).toarray()).ravel()

    def weak_ties(self, per_item: int) -> tuple[Ints, Ints, Floats]:
        pairs = self.engine.mutual_cohesion.tocoo()
        is_weak = ~self.engine.is_strong(pairs.data)
        items, partners, mutual = pairs.row[is_weak], pairs.col[is_weak], pairs.data[is_weak]
        kept = highest_by_group(items, mutual, per_item)
        ends = np.sort([items[kept], partners[kept]], axis=0).astype(np.int64)
        keys, first = np.unique(ends[0] * self.n + ends[1], return_index=True)
        return keys // self.n, keys % self.n, mutual[kept[first]]

    # Orders

    def focus(self, x: int, y: int) -> Floats:
        members = np.zeros(self.n)
        items, ranks = self.engine.neighbours
        for anchor, other in ((x, y), (y, x)):
            reach = self._rank_in_lists(np.array([anchor]), np.array([other]))[0]
            members[items[anchor][ranks[anchor] <= reach]] = members[anchor] = 1
        return members

    def predict(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        measure = self._rank_in_lists if self._distances is None else self._distances.of_pairs
        to_left, to_right = measure(anchors, lefts), measure(anchors, rights)
        return np.where(np.isclose(to_left, to_right, rtol=NOISE, atol=0), 0.5, to_left < to_right)

    @property
    def has_measured_distances(self) -> bool:
        return self.origin.kind in ("points", "distances")

    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        if self._distances is not None and self.has_measured_distances:
            return self._distances.of_pairs(a, b), "Distance"
        ranks = np.minimum(
            [self._rank_in_lists(a, b), self._rank_in_lists(b, a)], self.neighbours_per_item + 1
        )
        return ranks.mean(axis=0), "Mean rank in each other's order"

    def farness_among(self, positions: Ints) -> Floats:
        if self._distances is not None:
            return self._distances.between(positions, positions).astype(float)
        return np.array([self._rank_in_lists(np.full_like(positions, x), positions) for x in positions])

    def complete_orders(self) -> tuple[Ints, PaldOfOrders]:
        raise InputError(
            "That needs every item's whole order, and a local result knows only the nearest items."
        )

    def _rank_in_lists(self, anchors: Ints, others: Ints) -> Floats:
        """Return each anchor's rank of the other item, which is `BEYOND` if that is not its neighbour."""
        items, ranks = self.engine.neighbours
        listed = np.where(items[anchors] == others[:, None], ranks[anchors], BEYOND).min(axis=1)
        return np.where(anchors == others, 0.0, listed)

    # Groups

    @property
    def affinity(self) -> Affinity:
        return affinity_of(self.engine)

    @property
    def neighbours_among(self) -> NeighboursAmong | None:
        return None if self._distances is None else self._distances.neighbours_among

    @property
    def communities_may_be_main(self) -> bool:
        # Strong ties among a few neighbours break a large group into many.
        return False


def check_local(n: int, bytes_per_point: int) -> None:
    """Refuse a local analysis of points that cannot fit in memory."""
    needed = n * (_BYTES_PER_ITEM + _COPIES_OF_POINTS * bytes_per_point)
    if needed > 1e9 and needed > (free := free_memory()):
        raise InputError(
            f"A local analysis of {n:,} points needs {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is free. Analyse a sample, or give them as float32 or in fewer dimensions."
        )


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
