"""The fit for sets too large for the definition: PaLD among each item's nearest items."""

from functools import cached_property
from typing import Any

import numpy as np

from triplet_pald.arrays import Floats, Ints, highest_by_group
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import BEYOND, Neighbours
from triplet_pald.engine.orders import NOISE
from triplet_pald.engine.pald import PaldOfOrders, free_memory
from triplet_pald.engine.parallel import runner_for
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.errors import InputError
from triplet_pald.fits.distances import Distances
from triplet_pald.fits.interface import Origin, PaldFit
from triplet_pald.groups.affinity import Affinity, affinity_of
from triplet_pald.groups.hierarchy import NeighboursAmong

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
