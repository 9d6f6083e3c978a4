"""Partitioned local depth of complete orders or of vote shares, behind one interface."""

from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Protocol

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine import capacity, cohesion, focus, shares, strong_ties
from triplet_pald.engine.depths import depth_margins
from triplet_pald.engine.orders import Orders, Rows, joined, rank_rows, symmetric_orders, symmetric_strip
from triplet_pald.engine.runners import Cluster, Threads, runner_for
from triplet_pald.engine.strong_ties import StrongTies, strong_ties_of_matrix


class Pald(Protocol):
    """What the engine finds, by item position. The costly parts are computed when first read."""

    threshold: float

    @property
    def cohesion(self) -> Floats: ...

    @property
    def depths(self) -> Floats: ...

    @property
    def strong_ties(self) -> StrongTies: ...

    def focus(self, x: int, y: int) -> Floats:
        """Each item's membership of U(x, y)."""

    def left_shares(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        """The share in which each anchor chooses left, a tie counting ½."""


class PaldOfOrders:
    """Exact PaLD of one complete order for each anchor.

    The orders are given, or ranked from the rows of n symmetric distances. Every step is a task on one strip
    of them or on two, and the same tasks run on threads or, with `cluster`, on Dask.
    """

    def __init__(self, orders: Orders | tuple[Rows, int], cluster: Any = None) -> None:
        self._given, self._cluster = orders, cluster
        self._n = orders.n if isinstance(orders, Orders) else orders[1]
        self._count_foci(runner_for(cluster))
        own = self._runner.run(focus.own_cohesion, list(zip(self._strips, self._sizes, strict=True)))
        self.threshold = float(np.concatenate(self._runner.gather(own, "Focus sets")).mean() / 2)

    @cached_property
    def orders(self) -> Orders:
        """All the ranks, on this machine."""
        if isinstance(self._given, Orders):
            return self._given
        capacity.check_strong_ties(self._n, symmetric=True)
        return symmetric_orders(rank_rows(*self._given))

    def _count_foci(self, runner: Threads) -> None:
        n, rows = self._n, runner.strip_rows(self._n)
        self._runner, self._bounds = runner, [(start, min(start + rows, n)) for start in range(0, n, rows)]
        self._pairs = list(combinations_with_replacement(range(len(self._bounds)), 2))
        if isinstance(runner, Cluster) and not isinstance(self._given, Orders):
            (shared,) = runner.share([self._given[0]])
            self._strips = runner.run(symmetric_strip, [(shared, n, *bounds) for bounds in self._bounds])
        else:
            self._strips = runner.share(self.orders.strips(rows))
        blocks = dict(
            zip(
                self._pairs,
                runner.run(focus.focus_sizes, self._of_pairs(self._strips), "Focus sets"),
                strict=True,
            )
        )
        strips = range(len(self._bounds))
        self._sizes = runner.run(
            _sizes_of_strip, [(i, [blocks[min(i, j), max(i, j)] for j in strips]) for i in strips]
        )

    def _ready(self, *, here: bool = False) -> Threads:
        """The runner with the strips, which are made again here if the cluster has gone or will not do."""
        if isinstance(self._runner, Cluster) and (here or not isinstance(runner_for(self._cluster), Cluster)):
            self._count_foci(Threads())
        return self._runner

    def _of_pairs(self, *by_strip: list[Any]) -> list[tuple[Any, ...]]:
        return [tuple(values[strip] for values in by_strip for strip in pair) for pair in self._pairs]

    @cached_property
    def strong_ties(self) -> StrongTies:
        runner = self._ready()
        weighted = runner.run(
            strong_ties.weighted,
            [(*each, self.threshold) for each in zip(self._strips, self._sizes, strict=True)],
        )
        calls = [(*pair, self.threshold) for pair in self._of_pairs(weighted)]
        return strong_ties.merged(
            runner.gather(runner.run(strong_ties.strong_ties_between, calls, "Strong ties"), "Strong ties")
        )

    @cached_property
    def depths(self) -> Floats:
        runner = self._ready()
        columns = [
            runner.run(_columns, [(strip, *bounds) for strip in self._strips]) for bounds in self._bounds
        ]
        seen = runner.run(joined, [(blocks,) for blocks in columns])
        calls = [call[:-1] for call in self._of_pairs(self._strips, seen, self._sizes)]
        margins, found = (
            np.zeros(self._n),
            runner.gather(runner.run(depth_margins, calls, "Depths"), "Depths"),
        )
        for pair, sums in zip(self._pairs, found, strict=True):
            for strip, summed in zip(pair, sums, strict=True):
                margins[slice(*self._bounds[strip])] += summed
        return 0.5 + margins / (2 * (self._n - 1))

    @cached_property
    def cohesion(self) -> Floats:
        capacity.check_cohesion(self._n)
        runner, matrix, dtype = (
            self._ready(here=True),
            np.empty((self._n, self._n)),
            cohesion.precision(self._n),
        )
        weights = runner.run(
            focus.focus_weights, [(*each, dtype) for each in zip(self._strips, self._sizes, strict=True)]
        )
        untied = runner.run(cohesion.untied_pairs, [(strip,) for strip in self._strips])
        calls = [(*call, matrix) for call in self._of_pairs(self._strips, weights, untied)]
        runner.run(cohesion.fill_cohesion, calls, "Cohesion")
        return matrix

    def focus_sizes(self) -> Ints:
        return np.vstack([strip[:, : self._n] for strip in self._ready().gather(self._sizes)])

    def focus(self, x: int, y: int) -> Floats:
        return focus.focus_members(self.orders, x, y).astype(float)

    def left_shares(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        ranks = self.orders.support
        chosen: Floats = (1 + np.sign(ranks[anchors, rights] - ranks[anchors, lefts])) / 2
        return chosen


def _sizes_of_strip(strip: int, blocks: list[Ints]) -> Ints:
    """Its block with an earlier strip was counted the other way round."""
    return joined([block.T if other < strip else block for other, block in enumerate(blocks)])


def _columns(orders: Orders, start: int, stop: int) -> Ints:
    return orders.support[:, start:stop].T


class PaldOfShares:
    """Generalized PaLD of vote shares."""

    def __init__(self, vote_shares: shares.Shares) -> None:
        self._shares = vote_shares
        self.cohesion, self.threshold = shares.cohesion_of_shares(vote_shares)
        self.depths: Floats = self.cohesion.sum(axis=1)
        self.strong_ties = strong_ties_of_matrix(self.cohesion, self.threshold)

    def focus(self, x: int, y: int) -> Floats:
        return shares.focus_membership(self._shares, x, y)

    def left_shares(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        return shares.left_shares(self._shares, anchors, lefts, rights)
