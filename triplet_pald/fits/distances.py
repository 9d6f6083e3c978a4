"""The user's distances, as a matrix or as points with a metric, in the forms that the engines need."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.neighbours import (
    MOST_TREE_DIMENSIONS,
    Neighbours,
    neighbours_of_points,
    neighbours_of_rows,
)
from triplet_pald.engine.orders import (
    MatrixRows,
    Orders,
    PointRows,
    general_orders,
    is_symmetric,
    point_distances,
    rank_rows,
    symmetric_orders,
)
from triplet_pald.engine.pald import check_strong_ties
from triplet_pald.engine.parallel import ThreadRunner
from triplet_pald.errors import InputError
from triplet_pald.fits.checks import Numbers

Metric = str | Callable[[Any, Any], float]

MAX_UNSEARCHABLE_POINTS = 200_000
"""Under a metric that no index can search, every pair is measured, which at this size takes hours."""

_MINKOWSKI_POWERS = {"euclidean": 2, "sqeuclidean": 2, "cityblock": 1, "chebyshev": np.inf}


class Distances(ABC):
    """How far the items are from each other. Only the order within each row counts.

    Attributes
    ----------
    items
        The ids, by position.
    """

    def __init__(self, items: pd.Index) -> None:
        self.items, self.n = items, len(items)

    @property
    @abstractmethod
    def rows(self) -> MatrixRows:
        """The rows of the distance matrix, which are checked as they are read."""

    @abstractmethod
    def between(self, these: Ints, those: Ints) -> Numbers:
        """Return the distances from the items at some positions to those at others."""

    @abstractmethod
    def orders(self) -> Orders:
        """Rank the whole matrix, or refuse if an exact analysis cannot fit in memory."""

    def neighbours(self, runner: ThreadRunner | None = None) -> Neighbours:
        """Return every item's nearest items."""
        return neighbours_of_rows(self.rows, self.n, runner=runner)

    def neighbours_among(self, positions: Ints) -> Neighbours:
        """Return some items' neighbours among each other, numbered by their place in `positions`."""
        return neighbours_of_rows(lambda i, j: self.between(positions[i:j], positions), len(positions))

    def of_pairs(self, a: Ints, b: Ints) -> Floats:
        """Return the distance from a[k] to b[k], for each k."""
        distances, by_anchor = np.empty(len(a)), np.argsort(a, kind="stable")
        anchors, firsts = np.unique(a[by_anchor], return_index=True)
        for anchor, pairs in zip(anchors, np.split(by_anchor, firsts[1:]), strict=False):
            distances[pairs] = self.between(anchor[None], b[pairs])[0]
        return distances


class MatrixDistances(Distances):
    """A square matrix.

    Parameters
    ----------
    items, values
        The ids, and the matrix in their order.
    are_measured
        Whether the values are the user's distances. If not, only their order counts, whatever their sign.
    """

    def __init__(self, items: pd.Index, values: Numbers, *, are_measured: bool = True) -> None:
        super().__init__(items)
        self._values, self._are_measured = values, are_measured

    @property
    def rows(self) -> MatrixRows:
        return partial(self._rows_of, self._values)

    def between(self, these: Ints, those: Ints) -> Numbers:
        return np.asarray(self._values[np.ix_(these, those)])

    def orders(self) -> Orders:
        symmetric = is_symmetric(self._values)
        check_strong_ties(self.n, symmetric=symmetric, announce=False)
        by_row = rank_rows(self.rows, self.n)
        if symmetric:
            return symmetric_orders(by_row)
        return general_orders(by_row, rank_rows(partial(self._rows_of, self._values.T), self.n))

    def _rows_of(self, matrix: Numbers, start: int, stop: int) -> Numbers:
        """Return rows with no distance below zero or below the item's own."""
        if not self._are_measured:
            return matrix[start:stop]
        block, own = finite(matrix[start:stop], self.items, start, "distance"), matrix.diagonal()[start:stop]
        nearest = block.min(axis=1)
        if (nearest >= own).all() and nearest.min() >= 0:
            return block
        # Distances computed as 1 − cosine, or through dot products, miss zero by rounding.
        rounding = 8 * float(np.finfo(block.dtype).eps) * abs(block).max() if block.dtype.kind == "f" else 0
        _refuse_misplaced(block, own, rounding, self.items, start)
        return np.asarray(np.maximum(block, np.maximum(own[:, None], 0)))


class PointDistances(Distances):
    """Points, under a metric and with options as for `scipy.spatial.distance.cdist`."""

    def __init__(self, items: pd.Index, points: Numbers, metric: Metric, **options: Any) -> None:
        super().__init__(items)
        self._points, self._metric = points, metric
        try:
            self._options = scaling_options(points, metric) | options
            point_distances(points[:1], points[:1], metric, **self._options)
        except (ValueError, TypeError) as error:
            raise InputError(f"The metric {metric!r} cannot be used on these points: {error}") from error

    @cached_property
    def rows(self) -> MatrixRows:
        rows = PointRows(self._points, self._metric, **self._options)
        return partial(_checked_rows, self.items, rows, f"{self._metric} distance")

    def between(self, these: Ints, those: Ints) -> Numbers:
        return point_distances(self._points[these], self._points[those], self._metric, **self._options)

    def orders(self) -> Orders:
        check_strong_ties(self.n, symmetric=True, announce=False)
        return symmetric_orders(rank_rows(self.rows, self.n))

    def neighbours(self, runner: ThreadRunner | None = None) -> Neighbours:
        if self._power is not None:
            return neighbours_of_points(self._searchable(slice(None)), self._power, runner)
        if self.n > MAX_UNSEARCHABLE_POINTS:
            raise InputError(
                f"Under the metric {self._metric!r} every pair must be measured, which is done for up to "
                f"{MAX_UNSEARCHABLE_POINTS:,} points, and there are {self.n:,}. The metrics 'euclidean', "
                "'cosine' and 'correlation' have no such limit."
            )
        return super().neighbours(runner)

    def neighbours_among(self, positions: Ints) -> Neighbours:
        if self._power is None:
            return super().neighbours_among(positions)
        return neighbours_of_points(self._searchable(positions), self._power)

    @property
    def _power(self) -> float | None:
        """The p of a Minkowski distance that can be searched and orders `_searchable` as the metric does."""
        if self._metric in ("cosine", "correlation") and not self._options:
            return 2
        if self._metric == "minkowski" and self._options.keys() <= {"p"}:
            power = float(self._options.get("p", 2))
        elif self._metric in _MINKOWSKI_POWERS and not self._options:
            power = _MINKOWSKI_POWERS[str(self._metric)]
        else:
            return None
        return power if power == 2 or (power >= 1 and self._points.shape[1] <= MOST_TREE_DIMENSIONS) else None

    def _searchable(self, positions: Ints | slice) -> Floats:
        """Return the points as floats, on the unit sphere if the metric measures angles."""
        points = self._points[positions]
        points = points if points.dtype.kind == "f" else points.astype(float)
        if self._metric not in ("cosine", "correlation"):
            return points
        if self._metric == "correlation":
            points = points - points.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=float))
        if not lengths.all():
            flaw = "are all zero" if self._metric == "cosine" else "are all the same"
            item = self.items[positions][lengths.argmin()]
            raise InputError(f"Item {item} has no {self._metric} distance to any other: its values {flaw}.")
        return np.asarray(points / lengths.astype(points.dtype)[:, None])


def scaling_options(points: Numbers, metric: Metric) -> dict[str, Floats]:
    """Return the options that scale a metric by all the points. SciPy would scale it by each batch."""
    name = metric.lower() if isinstance(metric, str) else ""
    if name.startswith("se"):
        return {"V": points.var(axis=0, ddof=1, dtype=float)}
    if name.startswith("mah"):
        return {"VI": np.linalg.pinv(np.atleast_2d(np.cov(points.T)))}
    return {}


def finite(block: Numbers, items: pd.Index, start: int, quantity: str) -> Numbers:
    """Return the rows from `start` on of a matrix of `quantity`, or name the first that is not a number."""
    if not np.isfinite(block).all():
        row, column = np.argwhere(~np.isfinite(block))[0]
        flaw = "missing (NaN)" if np.isnan(block[row, column]) else "infinite"
        raise InputError(f"The {quantity} between {items[start + row]} and {items[column]} is {flaw}.")
    return block


def _checked_rows(items: pd.Index, rows: MatrixRows, quantity: str, start: int, stop: int) -> Numbers:
    return finite(rows(start, stop), items, start, quantity)


def _refuse_misplaced(block: Numbers, own: Numbers, rounding: float, items: pd.Index, start: int) -> None:
    """Refuse a distance that is negative, or less than the item's own, by more than rounding."""
    for row, column in enumerate(block.argmin(axis=1)):
        item, value = items[start + row], block[row, column]
        if value + rounding < own[row]:
            flaw = f"Item {item} is farther from itself ({own[row]:g}) than from {items[column]} ({value:g})."
        elif value + rounding < 0:
            flaw = f"The distance between {item} and {items[column]} is negative ({value:g})."
        else:
            continue
        raise InputError(
            f"{flaw} If larger values mean closer, these are similarities: use analyze_similarities, or "
            "--as similarities."
        )
