"""What the estimators share: PaLD of the training points, and the strong ties of new ones."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from triplet_pald.analysis.proximities import analyze_distances
from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.capacity import check_cohesion
from triplet_pald.engine.distances import point_distances
from triplet_pald.engine.kernels import map_rows, map_threads
from triplet_pald.engine.newcomer import relative_mutual_cohesion
from triplet_pald.engine.strong_ties import ROUNDING
from triplet_pald.errors import InputError

_AT_ONCE = 16


class Neighbours(NamedTuple):
    """For each point, its mutual cohesion over the threshold with the training points that it is strongly
    tied to, or else with its most cohesive ones. `itself` is the training point that it coincides with, or
    −1."""

    strength: csr_array
    itself: Ints

    def strongest(self) -> Floats:
        return np.asarray(self.strength.max(axis=1).toarray().ravel())

    def votes(self) -> csr_array:
        """Weights that sum to 1 for each point. They fall to nothing at the threshold, so that a prediction
        does not jump as a strong tie comes or goes. A training point weighs as much as its strongest tie."""
        weights = self.strength.copy()
        weights.data = np.maximum(weights.data - 1, 1e-6) ** 2
        known = np.flatnonzero(self.itself >= 0)
        own = weights.max(axis=1).toarray().ravel()[known]
        weights = weights + csr_array((own, (known, self.itself[known])), shape=weights.shape)
        return csr_array(weights / weights.sum(axis=1)[:, None])


class PaldEstimator(BaseEstimator):  # type: ignore[misc]
    """`metric` is one of `scipy.spatial.distance`, a function of two rows, or "precomputed".

    After `fit`, `result_` is the training points' `Result`. A new point is placed in O(n²), exactly as if it
    alone had been added to them. One that coincides with a training point is taken for that point.
    """

    def __init__(self, metric: Any = "euclidean") -> None:
        self.metric = metric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _fit(self, points: Any, y: Any = "no_validation", **y_checks: Any) -> Any:
        """Analyse the training points, and return the checked targets."""
        checked = validate_data(self, points, y, dtype=np.float64, ensure_min_samples=3, **y_checks)
        points, y = checked if isinstance(checked, tuple) else (checked, None)
        check_cohesion(len(points))
        self._points, self._scaling = None, {}
        if self.metric != "precomputed":
            self._points = points
            # SciPy would otherwise scale these metrics by each batch of new points.
            if self.metric == "seuclidean":
                self._scaling = {"V": points.var(axis=0, ddof=1)}
            elif self.metric == "mahalanobis":
                self._scaling = {"VI": np.linalg.pinv(np.cov(points.T).reshape(points.shape[1], -1))}
        self._distances = self._distances_to(points)
        if self._points is not None:
            np.fill_diagonal(self._distances, 0)
        self.result_ = analyze_distances(self._distances)
        if not np.allclose(self._distances, self._distances.T):
            raise InputError("The estimators need symmetric distances. `analyze_distances` takes any.")
        self._distances = (self._distances + self._distances.T) / 2
        np.fill_diagonal(self._distances, 0)
        self._sizes = self.result_.basis.ordered.focus_sizes()
        a, b, mutual = (
            self.result_.strong_ties[column].to_numpy() for column in ("a", "b", "mutual_cohesion")
        )
        strength = np.tile(np.maximum(mutual / self.result_.threshold, 1), 2)
        self._graph = csr_array((strength, (np.r_[a, b], np.r_[b, a])), shape=self._distances.shape)
        return y

    def _distances_to(self, points: Floats) -> Floats:
        if self._points is None:
            check_non_negative(points, type(self).__name__)
            return np.array(points, order="C")
        training = self._points
        distances = np.vstack(
            map_rows(
                lambda i, j: point_distances(points[i:j], training, self.metric, **self._scaling), len(points)
            )
        )
        if not np.isfinite(distances).all():
            raise InputError(
                f"The metric {self.metric!r} gives no distance for row "
                f"{np.argwhere(~np.isfinite(distances))[0, 0]}."
            )
        return distances

    def _query_distances(self, points: Any) -> Floats:
        check_is_fitted(self)
        return self._distances_to(validate_data(self, points, dtype=np.float64, reset=False))

    def _neighbours(self, distances: Floats) -> Neighbours:
        nearest = distances.argmin(axis=1)
        itself = np.where(distances[np.arange(len(distances)), nearest] == 0, nearest, -1)
        has_ties = np.diff(self._graph.indptr) > 0

        def of_rows(start: int) -> csr_array:
            rows = np.zeros_like(distances[start : start + _AT_ONCE])
            for row, to_new, known in zip(rows, distances[start:], itself[start:], strict=False):
                if known >= 0 and has_ties[known]:
                    ties = slice(*self._graph.indptr[known : known + 2])
                    row[self._graph.indices[ties]] = self._graph.data[ties]
                    continue
                strength = relative_mutual_cohesion(self._distances, self._sizes, to_new, known)
                if known >= 0:
                    strength[known] = 0
                strength[abs(strength - 1) < ROUNDING] = 1
                # A far point's cohesion can be nil with all, and then its nearest speak for it.
                strength += (
                    1e-12
                    * (strength.max() == 0)
                    * (to_new == np.delete(to_new, [known] * int(known >= 0)).min())
                )
                row[:] = np.where(strength >= min(1, strength.max() * (1 - ROUNDING)), strength, 0)
            return csr_array(rows)

        return Neighbours(
            csr_array(vstack(map_threads(of_rows, range(0, len(distances), _AT_ONCE), "Placing"))), itself
        )
