"""Fits that take the data as they are: exact PaLD of complete orders, and generalized PaLD of votes."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import neighbours_of_ranks
from triplet_pald.engine.orders import Orders, rank_matrix
from triplet_pald.engine.pald import Pald, PaldOfOrders, PaldOfShares, check_strong_ties
from triplet_pald.engine.parallel import runner_for
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.fits.distances import Distances
from triplet_pald.fits.interface import MOST_ITEMS_FOR_QUICK_COMMUNITIES, Origin, PaldFit
from triplet_pald.groups.affinity import Affinity, affinity_of
from triplet_pald.groups.hierarchy import NeighboursAmong

if TYPE_CHECKING:
    from triplet_pald.fits.modelled import ModelFit


class DirectFit(PaldFit):
    """What the two direct fits share: the engine's output is the finding.

    A model of the answers is fitted only if someone asks about the raters or for coordinates.
    """

    method = "direct"
    engine: Pald

    def __init__(self, origin: Origin, cluster: Any) -> None:
        super().__init__(origin)
        self._cluster = cluster

    @property
    def threshold(self) -> float:
        return self.engine.threshold

    @property
    def strong_ties(self) -> StrongTies:
        return self.engine.strong_ties

    @property
    def depths(self) -> Floats:
        return self.engine.depths

    @property
    def cohesion(self) -> Floats:
        return self.engine.cohesion

    def focus(self, x: int, y: int) -> Floats:
        return self.engine.focus(x, y)

    def predict(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        return self.engine.left_shares(anchors, lefts, rights)

    @property
    def raters(self) -> pd.DataFrame:
        return super().raters if self.triplets is None else self._model.raters

    @property
    def coordinates(self) -> Floats:
        return super().coordinates if self.triplets is None else self._model.coordinates

    @cached_property
    def _model(self) -> "ModelFit":
        from triplet_pald.fits.modelled import ModelFit

        return ModelFit(self.origin, self._cluster)


class ExactFit(DirectFit):
    """PaLD by its definition, from one complete order of the items for each anchor.

    Parameters
    ----------
    origin
        What the orders came from.
    orders
        The ranks. With None, the distances are ranked when the exact engine is first needed.
    cluster
        A Dask client for the cubic steps.
    distances
        What the orders came from, unless that was answers.
    """

    exact = True

    def __init__(
        self, origin: Origin, orders: Orders | None, cluster: Any = None, distances: Distances | None = None
    ) -> None:
        super().__init__(origin, cluster)
        self._given_orders, self._distances = orders, distances
        # Points are searched now, so that a metric that fails on them is refused now.
        self._searched = None
        if distances is not None and orders is None and self.n > MOST_ITEMS_FOR_QUICK_COMMUNITIES:
            self._searched = distances.neighbours(runner_for(cluster))
        if cluster is not None:
            # The caller may close the client before reading the result, so its work starts now.
            given = (distances.rows, self.n) if orders is None and distances is not None else self.orders
            self.engine = PaldOfOrders(given, cluster)

    @cached_property
    def engine(self) -> PaldOfOrders:  # type: ignore[override]
        """The exact engine. Making it counts every focus, which is the first cubic step."""
        check_strong_ties(self.n, symmetric=self._given_orders is None or self._given_orders.symmetric)
        return PaldOfOrders(self.orders)

    @cached_property
    def orders(self) -> Orders:
        """Every anchor's ranks of the items. They do not need the cubic step."""
        if self._given_orders is not None:
            return self._given_orders
        assert self._distances is not None
        return self._distances.orders()

    @property
    def affinity(self) -> Affinity:
        neighbours = self._searched or neighbours_of_ranks(self.orders.support)
        return affinity_of(LocalPald(neighbours, runner_for(self._cluster)))

    @property
    def neighbours_among(self) -> NeighboursAmong:
        if self._searched is not None and self._distances is not None:
            return self._distances.neighbours_among
        return partial(neighbours_of_ranks, self.orders.support)

    def farness_among(self, positions: Ints) -> Floats:
        if self._searched is not None and self._distances is not None:
            return self._distances.between(positions, positions).astype(float)
        return np.asarray(self.orders.support[np.ix_(positions, positions)], float)

    def complete_orders(self) -> tuple[Ints, PaldOfOrders]:
        return self.placed, self.engine

    @property
    def has_measured_distances(self) -> bool:
        return self.origin.kind in ("points", "distances")

    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        if self._distances is not None and self.has_measured_distances:
            return self._distances.of_pairs(a, b), "Distance"
        ranks = self.orders.support
        return (ranks[a, b] + ranks[b, a].astype(float)) / 2, "Mean rank in each other's order"


class VoteShareFit(DirectFit):
    """Generalized PaLD (Berenhaut, Foley and Lyu, 2023) of the share of votes on each question.

    Vote shares say nothing about their own error, so confidence comes from a model of the same answers.
    """

    exact = False

    def __init__(self, origin: Origin, engine: PaldOfShares, cluster: Any = None) -> None:
        super().__init__(origin, cluster)
        self.engine = engine

    @cached_property
    def _ranks(self) -> Ints:
        """Vote shares give no orders, so each item ranks the others by its cohesion with them."""
        farness = -self.cohesion
        np.fill_diagonal(farness, farness.min() - 1)
        return rank_matrix(farness)

    @property
    def affinity(self) -> Affinity:
        return affinity_of(LocalPald(neighbours_of_ranks(self._ranks)))

    @property
    def neighbours_among(self) -> NeighboursAmong:
        return partial(neighbours_of_ranks, self._ranks)

    def confidence(self, a: Ints, b: Ints) -> Floats:
        return self._model.confidence(a, b)

    @property
    def settled(self) -> float:
        return self._model.settled

    def farness_among(self, positions: Ints) -> Floats:
        return np.asarray(self._ranks[np.ix_(positions, positions)], float)

    def complete_orders(self) -> tuple[Ints, PaldOfOrders]:
        return self._model.complete_orders()

    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        sizes = [self.focus(x, y).sum() for x, y in zip(a.tolist(), b.tolist(), strict=True)]
        return np.array(sizes), "Items in the pair's focus"
