"""Clustering, classification, smoothing, outlier detection, and the neighbour graph."""

# ruff: noqa: N803 (scikit-learn calls the samples X)

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    MultiOutputMixin,
    OutlierMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets

from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.learn.base import PaldEstimator


class PaldClustering(ClusterMixin, PaldEstimator):  # type: ignore[misc]
    """Labels the communities from 0, and isolated points −1.

    `level` is "communities", "subcommunities", or "auto": the subcommunities where one community holds over
    four fifths of the points, as is common in high dimensions.
    """

    def __init__(self, metric: Any = "euclidean", level: str = "auto") -> None:
        super().__init__(metric)
        self.level = level

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.level not in ("auto", "communities", "subcommunities"):
            raise InputError(f"level is 'auto', 'communities' or 'subcommunities', not {self.level!r}.")
        self._fit(X)
        finer = (
            (self.result_.communities == 1).mean() > 0.8
            if self.level == "auto"
            else self.level != "communities"
        )
        groups = (self.result_.subcommunities if finer else self.result_.communities).to_numpy(np.int64)
        self.labels_ = np.where(np.bincount(groups)[groups] > 1, groups - 1, -1)
        return self

    def predict(self, X: Any) -> Ints:
        """The cluster that most of each point's strong ties lead to, or −1 where it has none."""
        neighbours = self._neighbours(self._query_distances(X))
        labels = np.asarray((neighbours.votes() @ _one_hot(self.labels_ + 1)).argmax(axis=1)).ravel() - 1
        labels[neighbours.strongest() < 1] = -1
        return np.where(neighbours.itself >= 0, self.labels_[neighbours.itself], labels)


class PaldClassifier(ClassifierMixin, PaldEstimator):  # type: ignore[misc]
    """A vote among each point's strong ties, weighted by how far they exceed the threshold."""

    def fit(self, X: Any, y: Any) -> Self:
        y = self._fit(X, y)
        check_classification_targets(y)
        self.classes_, self._codes = np.unique(y, return_inverse=True)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(
            (self._neighbours(self._query_distances(X)).votes() @ _one_hot(self._codes)).toarray()
        )

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class PaldRegressor(MultiOutputMixin, RegressorMixin, PaldEstimator):  # type: ignore[misc]
    """A weighted mean over each point's strong ties. On the training points it smooths the targets."""

    def fit(self, X: Any, y: Any) -> Self:
        self._targets = self._fit(X, y, multi_output=True, y_numeric=True)
        return self

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._neighbours(self._query_distances(X)).votes() @ self._targets)


class PaldOutlierDetector(OutlierMixin, PaldEstimator):  # type: ignore[misc]
    """Scores a point by its strongest mutual cohesion over the threshold. Below 1 it is an outlier."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        self.offset_ = 1.0
        return self

    def score_samples(self, X: Any) -> Floats:
        """The lower, the more of an outlier."""
        return self._neighbours(self._query_distances(X)).strongest()

    def decision_function(self, X: Any) -> Floats:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """−1 for outliers, and 1 for the rest."""
        return np.where(self.decision_function(X) < 0, -1, 1)


class PaldGraph(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PaldEstimator):  # type: ignore[misc]
    """Turns points into a sparse graph of their strong ties with the training points.

    With `mode="distance"` it suits estimators that take `metric="precomputed"`, as `KNeighborsTransformer`
    does: rows are sorted, a training point is its own neighbour, and `min_neighbors` fills short rows up with
    the nearest points. "cohesion" (mutual cohesion over the threshold) and "connectivity" suit
    `affinity="precomputed"`.
    """

    def __init__(self, metric: Any = "euclidean", mode: str = "distance", min_neighbors: int = 5) -> None:
        super().__init__(metric)
        self.mode = mode
        self.min_neighbors = min_neighbors

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.mode not in ("distance", "cohesion", "connectivity"):
            raise InputError(f"mode is 'distance', 'cohesion' or 'connectivity', not {self.mode!r}.")
        self._fit(X)
        self._n_features_out = len(self._distances)
        return self

    def transform(self, X: Any) -> csr_matrix:
        distances = self._query_distances(X)
        strength = self._neighbours(distances).strength
        if self.mode != "distance":
            strength.data = (strength.data >= 1) * (strength.data if self.mode == "cohesion" else 1.0)
            strength.eliminate_zeros()
            return _narrow(strength.data, strength.indices, strength.indptr, strength.shape)
        kept = strength.toarray() >= 1
        count = min(self.min_neighbors, distances.shape[1] - 1)
        kept |= distances <= np.partition(distances, count, axis=1)[:, [count]]
        rows, columns = np.nonzero(kept)
        columns = columns[np.lexsort((distances[rows, columns], rows))]
        return _narrow(distances[rows, columns], columns, np.r_[0, np.cumsum(kept.sum(axis=1))], kept.shape)


def _narrow(values: Floats, columns: Ints, starts: Ints, shape: tuple[int, ...]) -> csr_matrix:
    """Several of scikit-learn's estimators take only 32-bit indices."""
    return csr_matrix((values, columns.astype(np.int32), starts.astype(np.int32)), shape=(shape[0], shape[1]))


def _one_hot(codes: Ints) -> csr_array:
    return csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
