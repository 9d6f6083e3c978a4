"""Distances between points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from triplet_pald.arrays import Floats

_BY_PRODUCTS = ("euclidean", "sqeuclidean", "cosine")
_MANY_FEATURES = 32
_CANCELLING = 0.01
"""A squared distance below this share of the squared lengths has lost too many digits to cancellation."""


def point_distances(these: NDArray[Any], those: NDArray[Any], metric: Any, **options: Any) -> Floats:
    from scipy.spatial.distance import cdist

    block: Floats = cdist(these, those, metric, **options)
    if metric in ("cosine", "correlation"):
        block[block < 1e-14] = 0  # 1 − cosine of parallel vectors, less its rounding
    return block


class PointRows:
    """Rows of the points' distance matrix, computed when asked for.

    With many features a matrix product is several times quicker than SciPy. Its rounding stays far below what
    could part a tie, except between points that are close for their lengths, which SciPy measures again.
    """

    def __init__(self, points: NDArray[Any], metric: Any, **options: Any) -> None:
        self._points, self._metric, self._options = points, metric, options
        self._prepared: Floats | None = None
        if metric in _BY_PRODUCTS and not options and points.shape[1] >= _MANY_FEATURES:
            with np.errstate(all="ignore"):
                prepared = points.astype(float)
                if metric == "cosine":
                    prepared /= np.linalg.norm(prepared, axis=1, keepdims=True) * np.sqrt(2)
                prepared -= prepared.mean(axis=0)
                self._squares = np.einsum("ij,ij->i", prepared, prepared)
            self._prepared = prepared if np.isfinite(4 * self._squares).all() else None

    def __call__(self, start: int, stop: int) -> Floats:
        block = (
            self._measured(slice(start, stop), slice(None))
            if self._prepared is None
            else self._by_products(self._prepared, start, stop)
        )
        np.fill_diagonal(block[:, start:], 0)
        return block

    def _measured(self, rows: Any, columns: Any) -> Floats:
        return point_distances(self._points[rows], self._points[columns], self._metric, **self._options)

    def _by_products(self, prepared: Floats, start: int, stop: int) -> Floats:
        lengths = self._squares[start:stop, None] + self._squares
        block: Floats = lengths - 2 * (prepared[start:stop] @ prepared.T)
        doubtful = block <= _CANCELLING * lengths + 1e-12 * (self._metric == "cosine")
        if self._metric == "euclidean":
            np.sqrt(block, out=block, where=~doubtful)
        # Whole columns: what is close to one point of a tile is often close to others.
        columns = np.flatnonzero(doubtful.any(axis=0))
        block[:, columns] = self._measured(slice(start, stop), columns)
        return block
