"""Exact results from distances, similarities or points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.analysis.matrices import Numbers, point_table, square_matrix
from triplet_pald.engine.capacity import check_strong_ties
from triplet_pald.engine.distances import PointRows
from triplet_pald.engine.orders import (
    NOISE,
    Orders,
    Rows,
    general_orders,
    is_symmetric,
    rank_rows,
    symmetric_orders,
)
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.errors import InputError
from triplet_pald.result.basis import Basis
from triplet_pald.result.result import Result

Metric = str | Callable[[Any, Any], float]


def analyze_distances(matrix: Any, *, cluster: Any = None) -> Result:
    """The exact result of a square array or DataFrame of distances, SciPy's condensed form, or a file.

    Only the order of the distances counts. They need not be symmetric. `cluster` is a Dask client to work on.

    >>> line = np.array([0, 1, 2, 10, 11, 12])
    >>> analyze_distances(abs(line[:, None] - line)).communities.tolist()
    [1, 1, 1, 2, 2, 2]
    """
    items, values = square_matrix(matrix, "distances")
    values = values.view(np.uint8) if values.dtype == np.bool_ else values
    rows_of = partial(_matrix_rows, items)
    return _result(items, _orders(values, rows_of, cluster), partial(rows_of, values), "distances", cluster)


def _matrix_rows(items: pd.Index, matrix: Numbers, start: int, stop: int) -> Numbers:
    block, own = _finite(matrix[start:stop], items, start, "distance"), matrix.diagonal()[start:stop]
    nearest = block.min(axis=1)
    if (nearest >= own).all() and nearest.min() >= 0:
        return block
    # Distances computed as 1 − cosine, or through dot products, miss zero by rounding.
    rounding = 8 * float(np.finfo(block.dtype).eps) * abs(block).max() if block.dtype.kind == "f" else 0
    _refuse_misplaced(block, own, rounding, items, start)
    return np.asarray(np.maximum(block, np.maximum(own[:, None], 0)))


def analyze_similarities(matrix: Any, *, cluster: Any = None) -> Result:
    """Like `analyze_distances`, where larger means closer. Every item is taken as closest to itself."""
    items, values = square_matrix(matrix, "similarities")
    if values.dtype.kind != "f":
        # Dense codes keep integers exact, and can be negated whatever their type.
        values = np.unique(values, return_inverse=True)[1]
    distances = -values.astype(np.float64)
    own = distances.diagonal().copy()
    np.fill_diagonal(distances, distances[0, 1])
    closest = _finite(distances, items, 0, "similarity").min()
    # An item as similar to another as all are to themselves is its duplicate.
    has_duplicates = np.allclose(own, closest, rtol=NOISE, atol=0)
    np.fill_diagonal(distances, closest if has_duplicates else closest - abs(closest) - 1)
    return _result(
        items,
        _orders(distances, lambda matrix, i, j: matrix[i:j], cluster),
        None,
        "similarities",
        cluster,
    )


def analyze_points(
    points: Any, metric: Metric = "euclidean", *, cluster: Any = None, **metric_options: Any
) -> Result:
    """The exact result of points in an array, a DataFrame or a file, under any SciPy metric."""
    items, values = point_table(points)
    # A copy, since parts of the result are computed later, when the caller may have changed the points.
    rows = distance_rows(np.array(values, order="C"), items, metric, **metric_options)
    return _result(items, (rows, len(items)), rows, "points", cluster)


def analyze_measures(table: pd.DataFrame, kind: str, cluster: Any) -> Result:
    """`kind` is "distances", "similarities", or the metric of points."""
    if kind in ("distances", "similarities"):
        return (analyze_distances if kind == "distances" else analyze_similarities)(table, cluster=cluster)
    return analyze_points(table, kind, cluster=cluster)


def distance_rows(points: Numbers, items: pd.Index, metric: Any, **options: Any) -> Rows:
    """Rows of the points' distance matrix, computed when asked for."""
    from scipy.spatial.distance import cdist, pdist, squareform

    # These metrics are scaled by the data, which must be the same for every tile. A function is called
    # once for each pair.
    scaled = isinstance(metric, str) and metric.lower().startswith(("se", "mah"))
    try:
        if scaled or callable(metric):
            return partial(_matrix_rows, items, squareform(pdist(points, metric, **options)))
        cdist(points[:1], points[:1], metric, **options)
    except (ValueError, TypeError) as error:
        raise InputError(f"The metric {metric!r} cannot be used on these points: {error}") from error
    return partial(_point_rows, items, PointRows(points, metric, **options), f"{metric} distance")


def _point_rows(items: pd.Index, rows: Rows, quantity: str, start: int, stop: int) -> Numbers:
    return _finite(rows(start, stop), items, start, quantity)


def _orders(values: Numbers, rows_of: Callable[[Numbers, int, int], Numbers], cluster: Any) -> Orders:
    symmetric = is_symmetric(values)
    check_strong_ties(len(values), symmetric=symmetric, on_cluster=cluster is not None)
    by_row = rank_rows(partial(rows_of, values), len(values))
    return (
        symmetric_orders(by_row)
        if symmetric
        else general_orders(by_row, rank_rows(partial(rows_of, values.T), len(values)))
    )


def _result(
    items: pd.Index, orders: Orders | tuple[Rows, int], rows: Rows | None, kind: str, cluster: Any
) -> Result:
    why = f"The {kind} settle every question."
    return Result(items, Basis(PaldOfOrders(orders, cluster), True, why, kind, distance_rows=rows))


def _finite(block: Numbers, items: pd.Index, start: int, quantity: str) -> Numbers:
    if not np.isfinite(block).all():
        row, column = np.argwhere(~np.isfinite(block))[0]
        flaw = "missing (NaN)" if np.isnan(block[row, column]) else "infinite"
        raise InputError(f"The {quantity} between {items[start + row]} and {items[column]} is {flaw}.")
    return block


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
