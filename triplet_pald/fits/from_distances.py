"""Chooses the fit for distances, similarities or points: exact, or local where they are too many."""

from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.engine.orders import NOISE
from triplet_pald.engine.pald import check_strong_ties
from triplet_pald.engine.parallel import runner_for
from triplet_pald.errors import InputError
from triplet_pald.fits.checks import point_table, square_matrix
from triplet_pald.fits.direct import ExactFit
from triplet_pald.fits.distances import Distances, MatrixDistances, Metric, PointDistances, finite
from triplet_pald.fits.interface import MOST_ITEMS_FOR_QUICK_COMMUNITIES, Origin, PaldFit, require_three
from triplet_pald.fits.local_fit import LocalFit, check_local

MOST_ITEMS_EXACT_BY_DEFAULT = 30_000
"""Here exact strong ties take about half an hour on two cores, and 7 GB."""


def fit_distances(matrix: Any, cluster: Any = None, method: str = "auto") -> PaldFit:
    """The fit behind `triplet_pald.analyze_distances`."""
    items, values = square_matrix(matrix, "distances")
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
    return _fit(MatrixDistances(items, values), "distances", method, cluster)


def fit_similarities(matrix: Any, cluster: Any = None, method: str = "auto") -> PaldFit:
    """The fit behind `triplet_pald.analyze_similarities`."""
    items, values = square_matrix(matrix, "similarities")
    if values.dtype.kind != "f":
        # Dense codes keep integers exact, and can be negated whatever their type.
        values = np.unique(values, return_inverse=True)[1]
    distances = -values.astype(np.float64)
    own = distances.diagonal().copy()
    # The diagonal may be missing or arbitrary, so it is left out of the check and of the minimum.
    np.fill_diagonal(distances, distances[0, 1])
    closest = finite(distances, items, 0, "similarity").min()
    # An item as similar to another as all are to themselves is its duplicate.
    has_duplicates = np.allclose(own, closest, rtol=NOISE, atol=0)
    np.fill_diagonal(distances, closest if has_duplicates else closest - abs(closest) - 1)
    return _fit(MatrixDistances(items, distances, are_measured=False), "similarities", method, cluster)


def fit_points(
    points: Any, metric: Metric, cluster: Any = None, method: str = "auto", **metric_options: Any
) -> PaldFit:
    """The fit behind `triplet_pald.analyze_points`."""
    items, values = point_table(points)
    require_three(len(items))
    is_local = _is_local(method, len(items))
    if is_local:
        check_local(len(items), values.shape[1] * values.itemsize)
    elif callable(metric):
        from scipy.spatial.distance import pdist, squareform

        # A function of the user's may be costly, so it is called only once for each pair.
        check_strong_ties(len(items), symmetric=True, announce=False)
        PointDistances(items, values, metric, **metric_options)  # refuses one that cannot be called
        matrix = squareform(pdist(values, metric, **metric_options))
        return _fit(MatrixDistances(items, matrix), "points", method, cluster, values.copy())
    # A copy, since parts of the result are computed later, when the caller may have changed the points.
    values = np.array(values, order="C")
    return _fit(PointDistances(items, values, metric, **metric_options), "points", method, cluster, values)


def fit_table(table: pd.DataFrame, kind: str, cluster: Any = None, method: str = "auto") -> PaldFit:
    """Fit a table of the given `kind`: "distances", "similarities", or the name of the points' metric."""
    if kind == "distances":
        return fit_distances(table, cluster, method)
    if kind == "similarities":
        return fit_similarities(table, cluster, method)
    return fit_points(table, kind, cluster, method)


def _is_local(method: str, n: int) -> bool:
    # "direct" is what the exact method is called where the input may also be answers.
    if method not in ("auto", "exact", "direct", "local"):
        raise InputError(f"For a matrix or points the method is 'auto', 'exact' or 'local', not {method!r}.")
    return method == "local" or (method == "auto" and n > MOST_ITEMS_EXACT_BY_DEFAULT)


def _fit(distances: Distances, kind: str, method: str, cluster: Any, points: Any = None) -> PaldFit:
    """Every distance that is used is read here, so that bad input is refused at once."""
    items, n = distances.items, distances.n
    if _is_local(method, n):
        why = f"It was chosen because there are over {MOST_ITEMS_EXACT_BY_DEFAULT:,} items."
        origin = Origin(items, kind, "It was asked for." if method == "local" else why, features=points)
        return LocalFit(origin, distances.neighbours(runner_for(cluster)), distances, cluster)

    origin = Origin(items, kind, f"The {kind} settle every question.", features=points)
    if isinstance(distances, MatrixDistances):
        return ExactFit(origin, distances.orders(), cluster, distances)
    if cluster is None and n <= MOST_ITEMS_FOR_QUICK_COMMUNITIES:
        return ExactFit(origin, distances.orders(), distances=distances)
    if method != "auto":
        check_strong_ties(n, symmetric=True, on_cluster=cluster is not None, announce=False)
    # The points are ranked only when the exact engine is needed, which it is not for the groups.
    return ExactFit(origin, None, cluster, distances)
