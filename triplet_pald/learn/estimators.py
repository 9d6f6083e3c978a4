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
from sklearn.utils.validation import check_is_fitted, validate_data

from triplet_pald.api import analyze_distances, analyze_points
from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.fits.interface import MOST_ITEMS_FOR_QUICK_COMMUNITIES
from triplet_pald.learn.base import NeighbourVote, PaldEstimator


class PaldClustering(ClusterMixin, PaldEstimator):  # type: ignore[misc]
    """Finds clusters as the main groups of PaLD, with no number of clusters to choose.

    Above 2,000 points the main groups need neither cubic time nor n² memory.

    Parameters
    ----------
    metric : str or callable
        A metric of `scipy.spatial.distance`, a function of two rows, or "precomputed".
    level : {"auto", "communities", "subcommunities"}
        Which groups are the clusters. "auto" takes the main groups: the level that the data support best.
    n_clusters : int, optional
        Take the level with so many clusters of two points or more instead.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        The clusters, numbered from 0 by falling size. A point that is alone has −1.
    result_ : Result
        The analysis of the training points.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> PaldClustering().fit_predict(X).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(self, metric: Any = "euclidean", level: str = "auto", n_clusters: int | None = None) -> None:
        super().__init__(metric)
        self.level = level
        self.n_clusters = n_clusters

    def fit(self, X: Any, y: Any = None) -> Self:
        """Analyse the training points.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The points, or their square matrix of distances if the metric is "precomputed".
        y
            Ignored.

        Returns
        -------
        self
        """
        if self.level not in ("auto", "communities", "subcommunities"):
            raise InputError(f"level is 'auto', 'communities' or 'subcommunities', not {self.level!r}.")
        if self.level != "auto" and self.n_clusters is not None:
            raise InputError(f"n_clusters cannot be chosen for the {self.level}. Leave level at 'auto'.")
        points = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=3)
        by_neighbours = self.level == "auto" and len(points) > MOST_ITEMS_FOR_QUICK_COMMUNITIES
        if not by_neighbours:
            self._fit(X)
        elif self.metric == "precomputed":
            self.result_ = analyze_distances(points)
        else:
            self.result_ = analyze_points(points, self.metric)
        self.result_ = self.result_.with_groups(self.n_clusters)
        found = self.result_.main_groups if self.level == "auto" else getattr(self.result_, self.level)
        groups = found.to_numpy(np.int64)
        self.labels_ = np.where(np.bincount(groups)[groups] > 1, groups - 1, -1)
        self._vote = NeighbourVote(points, self.metric, self.labels_) if by_neighbours else None
        return self

    def predict(self, X: Any) -> Ints:
        """Give each point the cluster that most of its strong ties lead to.

        For the main groups of over 2,000 training points, its nearest ones vote instead.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries,)
            The clusters, with −1 for a point that has no strong tie, or lies far outside its voters.
        """
        check_is_fitted(self)
        if self._vote is not None:
            return self._vote.predict(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))
        ties = self._ties(self._query_distances(X))
        labels = np.asarray((ties.votes() @ _one_hot(self.labels_ + 1)).argmax(axis=1)).ravel() - 1
        labels[ties.strongest() < 1] = -1
        return np.where(ties.itself >= 0, self.labels_[ties.itself], labels)


class PaldClassifier(ClassifierMixin, PaldEstimator):  # type: ignore[misc]
    """Classifies by a vote among each point's strong ties, weighted by how far they exceed the threshold.

    Parameters
    ----------
    metric : str or callable
        A metric of `scipy.spatial.distance`, a function of two rows, or "precomputed".

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The classes, sorted.
    result_ : Result
        The analysis of the training points.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> PaldClassifier().fit(X, list("aaabbb")).predict([[1.5], [9]]).tolist()
    ['a', 'b']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Analyse the training points.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The points, or their square matrix of distances if the metric is "precomputed".
        y : array of shape (n_samples,)
            Their classes.

        Returns
        -------
        self
        """
        y = self._fit(X, y)
        check_classification_targets(y)
        self.classes_, self._codes = np.unique(y, return_inverse=True)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Give each class its share of the vote.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries, n_classes)
        """
        return np.asarray((self._ties(self._query_distances(X)).votes() @ _one_hot(self._codes)).toarray())

    def predict(self, X: Any) -> Any:
        """Give each point the class with the most votes.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class PaldRegressor(MultiOutputMixin, RegressorMixin, PaldEstimator):  # type: ignore[misc]
    """Predicts a weighted mean over each point's strong ties. On the training points it smooths.

    Parameters
    ----------
    metric : str or callable
        A metric of `scipy.spatial.distance`, a function of two rows, or "precomputed".

    Attributes
    ----------
    result_ : Result
        The analysis of the training points.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> PaldRegressor().fit(X, [1, 1, 1, 5, 5, 5]).predict([[1.5], [9]]).round(2).tolist()
    [1.0, 5.0]
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Analyse the training points.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The points, or their square matrix of distances if the metric is "precomputed".
        y : array of shape (n_samples,) or (n_samples, n_targets)
            Their targets.

        Returns
        -------
        self
        """
        self._targets = self._fit(X, y, multi_output=True, y_numeric=True)
        return self

    def predict(self, X: Any) -> Floats:
        """Average the targets over each point's strong ties.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries,) or (n_queries, n_targets)
        """
        return np.asarray(self._ties(self._query_distances(X)).votes() @ self._targets)


class PaldOutlierDetector(OutlierMixin, PaldEstimator):  # type: ignore[misc]
    """Takes a point for an outlier when it has no strong tie to any training point.

    Parameters
    ----------
    metric : str or callable
        A metric of `scipy.spatial.distance`, a function of two rows, or "precomputed".

    Attributes
    ----------
    offset_ : float
        The score below which a point is an outlier. It is 1.
    result_ : Result
        The analysis of the training points.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> PaldOutlierDetector().fit(X).predict([[1.5], [50]]).tolist()
    [1, -1]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Analyse the training points.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The points, or their square matrix of distances if the metric is "precomputed".
        y
            Ignored.

        Returns
        -------
        self
        """
        self._fit(X)
        self.offset_ = 1.0
        return self

    def score_samples(self, X: Any) -> Floats:
        """Score each point by its greatest mutual cohesion, over the threshold.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries,)
            The lower the score, the more of an outlier.
        """
        return self._ties(self._query_distances(X)).strongest()

    def decision_function(self, X: Any) -> Floats:
        """Shift `score_samples` so that outliers are negative.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """Say which points are outliers.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        array of shape (n_queries,)
            −1 for outliers, and 1 for the rest.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


class PaldGraph(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PaldEstimator):  # type: ignore[misc]
    """Turns points into a sparse graph of their strong ties with the training points.

    Parameters
    ----------
    metric : str or callable
        A metric of `scipy.spatial.distance`, a function of two rows, or "precomputed".
    mode : {"distance", "cohesion", "connectivity"}
        What the graph holds. "distance" suits estimators that take `metric="precomputed"`. As with
        `KNeighborsTransformer`, its rows are sorted and a training point is its own neighbour. "cohesion"
        (mutual cohesion over the threshold) and "connectivity" (ones) suit `affinity="precomputed"`.
    min_neighbors : int
        With "distance", shorter rows are filled up to this many with the nearest points.

    Attributes
    ----------
    result_ : Result
        The analysis of the training points.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> PaldGraph(mode="connectivity").fit_transform(X).toarray()[1].tolist()
    [1.0, 0.0, 1.0, 0.0, 0.0, 0.0]
    """

    def __init__(self, metric: Any = "euclidean", mode: str = "distance", min_neighbors: int = 5) -> None:
        super().__init__(metric)
        self.mode = mode
        self.min_neighbors = min_neighbors

    def fit(self, X: Any, y: Any = None) -> Self:
        """Analyse the training points.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The points, or their square matrix of distances if the metric is "precomputed".
        y
            Ignored.

        Returns
        -------
        self
        """
        if self.mode not in ("distance", "cohesion", "connectivity"):
            raise InputError(f"mode is 'distance', 'cohesion' or 'connectivity', not {self.mode!r}.")
        self._fit(X)
        self._n_features_out = len(self._distances)
        return self

    def transform(self, X: Any) -> csr_matrix:
        """Make the graph from these points to the training points.

        Parameters
        ----------
        X : array of shape (n_queries, n_features)
            The points, or their distances to the training points if the metric is "precomputed".

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_queries, n_samples)
        """
        distances = self._query_distances(X)
        strength = self._ties(distances).strength
        if self.mode != "distance":
            strength.data = np.where(strength.data >= 1, strength.data if self.mode == "cohesion" else 1.0, 0)
            strength.eliminate_zeros()
            return _narrow(strength.data, strength.indices, strength.indptr, strength.shape)
        kept = strength.toarray() >= 1
        count = min(self.min_neighbors, distances.shape[1] - 1)
        kept |= distances <= np.partition(distances, count, axis=1)[:, [count]]
        rows, columns = np.nonzero(kept)
        columns = columns[np.lexsort((distances[rows, columns], rows))]
        return _narrow(distances[rows, columns], columns, np.r_[0, np.cumsum(kept.sum(axis=1))], kept.shape)


def _narrow(values: Floats, columns: Ints, starts: Ints, shape: tuple[int, ...]) -> csr_matrix:
    """Make a sparse matrix with 32-bit indices, since several of scikit-learn's estimators take no others."""
    return csr_matrix((values, columns.astype(np.int32), starts.astype(np.int32)), shape=(shape[0], shape[1]))


def _one_hot(codes: Ints) -> csr_array:
    return csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
