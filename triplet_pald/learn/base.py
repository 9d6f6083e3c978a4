"""What the estimators share: PaLD of the training points, and the strong ties of new points to them.

Where the training set is too large for exact cohesion, a vote of neighbours places new points instead.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from triplet_pald.api import analyze_distances
from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.neighbours import neighbour_count
from triplet_pald.engine.orders import point_distances
from triplet_pald.engine.pald import check_cohesion
from triplet_pald.engine.parallel import map_rows, map_threads
from triplet_pald.engine.strong_ties import ROUNDING, relative_mutual_cohesion
from triplet_pald.errors import InputError
from triplet_pald.fits.distances import scaling_options

_POINTS_PER_TASK = 16


class TrainingTies(NamedTuple):
    """How some points are tied to the training points.

    Attributes
    ----------
    strength
        A row for each point: its mutual cohesion, over the threshold, with the training points that it is
        strongly tied to. A point with no strong tie has its most cohesive training points instead.
    itself
        The position of the training point that each point coincides with, or −1.
    """

    strength: csr_array
    itself: Ints

    def strongest(self) -> Floats:
        """Each point's greatest strength. Below 1, it has no strong tie."""
        return np.asarray(self.strength.max(axis=1).toarray().ravel())

    def votes(self) -> csr_array:
        """The weight of each training point in each prediction. Every row sums to 1.

        A weight is (strength − 1)². It falls to nothing at the threshold, so that a prediction does not jump
        as a strong tie comes or goes. A training point gives itself the weight of its strongest tie.
        """
        weights = self.strength.copy()
        weights.data = np.maximum(weights.data - 1, 1e-6) ** 2
        known = np.flatnonzero(self.itself >= 0)
        own = weights.max(axis=1).toarray().ravel()[known]
        weights = weights + csr_array((own, (known, self.itself[known])), shape=weights.shape)
        return csr_array(weights / weights.sum(axis=1)[:, None])


class PaldEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators.

    A new point is placed in O(n²), exactly as if it alone had been added to the training points. One that
    coincides with a training point is taken for that point.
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
            self._scaling = scaling_options(points, self.metric)
        self._distances = self._distances_to(points)
        if self._points is not None:
            np.fill_diagonal(self._distances, 0)
        self.result_ = analyze_distances(self._distances)
        if not np.allclose(self._distances, self._distances.T):
            raise InputError("The estimators need symmetric distances. `analyze_distances` takes any.")
        self._distances = (self._distances + self._distances.T) / 2
        np.fill_diagonal(self._distances, 0)
        self._sizes = self.result_.fit.complete_orders()[1].focus_sizes()
        a, b, mutual = self.result_.fit.strong_ties
        strength = np.tile(np.maximum(mutual / self.result_.threshold, 1), 2)
        self._graph = csr_array((strength, (np.r_[a, b], np.r_[b, a])), shape=self._distances.shape)
        return y

    def _distances_to(self, points: Floats) -> Floats:
        """The distance from each point to each training point."""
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

    def _ties(self, distances: Floats) -> TrainingTies:
        """The ties of the points whose distances to the training points are given."""
        nearest = distances.argmin(axis=1)
        itself = np.where(distances[np.arange(len(distances)), nearest] == 0, nearest, -1)

        def of_rows(start: int) -> csr_array:
            rows = range(start, min(start + _POINTS_PER_TASK, len(distances)))
            return csr_array(np.array([self._strengths(distances[row], itself[row]) for row in rows]))

        blocks = map_threads(of_rows, range(0, len(distances), _POINTS_PER_TASK), "Placing")
        return TrainingTies(csr_array(vstack(blocks)), itself)

    def _strengths(self, distances: Floats, itself: int) -> Floats:
        """One point's row of `TrainingTies.strength`."""
        if itself >= 0:
            start, stop = self._graph.indptr[itself : itself + 2]
            if stop > start:
                row = np.zeros(len(distances))
                row[self._graph.indices[start:stop]] = self._graph.data[start:stop]
                return row
        strength = relative_mutual_cohesion(self._distances, self._sizes, distances, itself)
        if itself >= 0:
            strength[itself] = 0
        strength[abs(strength - 1) < ROUNDING] = 1
        if strength.max() == 0:
            # A far point may have no cohesion with any other. Its nearest points then get a token strength.
            to_others = distances if itself < 0 else np.delete(distances, itself)
            strength[distances == to_others.min()] = 1e-12
        return np.where(strength >= min(1, strength.max() * (1 - ROUNDING)), strength, 0)


class NeighbourVote:
    """A vote among each point's nearest training points, in which the one of rank r weighs 1/r.

    A point gets −1 if it is farther from its nearest training point than that one's neighbourhood is wide.

    Parameters
    ----------
    points
        The training points, or their distances if the metric is "precomputed".
    metric
        As for the estimators.
    labels
        The training points' clusters, from −1.
    """

    def __init__(self, points: Floats, metric: Any, labels: Ints) -> None:
        self._points, self._labels, self._is_precomputed = points, labels, metric == "precomputed"
        self._search = NearestNeighbors(
            n_neighbors=neighbour_count(len(points)),
            metric=metric,
            metric_params=scaling_options(points, metric) or None,
        )

    def predict(self, points: Floats) -> Ints:
        """Return each point's cluster. One that coincides with a training point is taken for that point."""
        # The search tree is built only now, as most who cluster never predict.
        if not hasattr(self._search, "n_samples_fit_"):
            self._search.fit(self._points)
        distances, neighbours = self._search.kneighbors(points)
        rows, places = np.indices(neighbours.shape).reshape(2, -1)
        votes = csr_array((1 / (places + 1), (rows, self._labels[neighbours].ravel() + 1)))
        labels = votes.argmax(axis=1) - 1

        nearest = neighbours[:, 0]
        distinct, which = np.unique(nearest, return_inverse=True)
        radius = self._search.kneighbors(self._points[distinct])[0][which, -1]
        labels[distances[:, 0] > 2 * radius] = -1
        # Distances from dot products miss zero by rounding, so points are compared themselves.
        coincides = (
            distances[:, 0] == 0 if self._is_precomputed else (points == self._points[nearest]).all(axis=1)
        )
        return np.where(coincides, self._labels[nearest], labels)
