"""The items' features, in the forms in which they serve as a prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.kernels import approximate_kernel
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import Neighbours, neighbours_of_points
from triplet_pald.engine.orders import PointRows, rank_rows, symmetric_orders
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.groups.affinity import affinity_of
from triplet_pald.groups.communities import components
from triplet_pald.groups.hierarchy import Hierarchy
from triplet_pald.model.evidence import Evidence

MOST_ITEMS_IN_FULL = 2000
"""Up to this size, n² arrays and the exact engine's cubic step take a fraction of a second."""

_FEWEST_ITEMS = 3
_MEAN_SQUARED_DISTANCE = 2.0
"""That of two independent points with a mean squared length of 1."""
_MOST_COMPONENTS, _COMPONENT_SAMPLE = 48, 2000
"""A step of the fit takes time in proportion to the components, and so many items find that many well."""
_FEWEST_AXES_FOR_DIRECTIONS, _STRESS = 64, 0.5
"""An axis's scores are multiplied by this power of its spread. Both were chosen on answers about shoes."""
_SOFTENING = 0.01
"""Added to squared distances before their logarithm is taken, so that duplicates are not infinitely near."""


def has_features(features: Floats) -> Bools:
    """Return whether each row is a vector. An item without one has a row of NaN."""
    return np.asarray(~np.isnan(features[:, 0]))


def item_features(features: Floats | None, items: Sequence[str]) -> "ItemFeatures | None":
    """Arrange the features of `items` in an order that follows from the vectors, and not from the ids.

    The result is None if fewer than three items have any, or if they are all the same.
    """
    if features is None or has_features(features).sum() < _FEWEST_ITEMS:
        return None
    if (np.nanmax(features, axis=0) == np.nanmin(features, axis=0)).all():
        return None
    # Along a random direction, only equal vectors and missing ones tie. Those are sorted by their ids.
    direction = np.random.default_rng(0).standard_normal(features.shape[1])
    along = np.einsum("ij,j->i", features, direction)
    by_name = np.array(sorted(range(len(items)), key=items.__getitem__))
    return ItemFeatures(features, by_name[np.argsort(along[by_name], kind="stable")])


def hierarchy_of_points(points: Floats) -> Hierarchy:
    """Return the groups of points at every level, as an analysis of those points finds them."""
    communities = None
    if len(points) <= MOST_ITEMS_IN_FULL:
        ranks = rank_rows(PointRows(points.astype(float), "euclidean"), len(points))
        a, b, _ = PaldOfOrders(symmetric_orders(ranks)).strong_ties
        communities = components(len(points), a, b)
    affinity = affinity_of(LocalPald(neighbours_of_points(points)))
    return Hierarchy(affinity, partial(_neighbours_among, points), communities)


def _neighbours_among(points: Floats, positions: Ints) -> Neighbours:
    return neighbours_of_points(points[positions])


class ItemFeatures:
    """A vector for each item, centred and scaled to a mean squared length of 1, like the model's points.

    Parameters
    ----------
    features
        A row for each item, compared by Euclidean distance.
    order
        The rows' positions, in the order in which the items are numbered here and in the evidence.

    Attributes
    ----------
    known : ndarray
        Whether each item has features.
    vectors : ndarray
        The scaled features. An item without any is at the origin.
    """

    def __init__(self, features: Floats, order: Ints) -> None:
        self.order, features = order, features[order]
        self.known = has_features(features)
        mean = features.mean(axis=0, where=self.known[:, None], dtype=float)
        centred = features - mean.astype(np.result_type(features, np.float32))
        centred[~self.known] = 0
        scale = np.sqrt(np.einsum("ij,ij->", centred, centred, dtype=float) / self.known.sum())
        centred /= scale
        self._origin = (-mean / scale).astype(np.float32)
        self.vectors: Floats = np.ascontiguousarray(centred, np.float32)

    def squared_distances(self, a: Ints, b: Ints) -> Floats:
        """Return the squared distance of each pair. It is the mean one where an item has no features."""
        squared = _squared_distances(self.vectors, a.astype(np.int64), b.astype(np.int64))
        squared[~(self.known[a] & self.known[b])] = _MEAN_SQUARED_DISTANCE
        return squared

    @cached_property
    def all_squared_distances(self) -> Floats:
        """The n × n `squared_distances`."""
        n = len(self.known)
        return self.squared_distances(*np.divmod(np.arange(n * n), n)).reshape(n, n)

    def leads(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """Return by how much the features put each first option nearer: the log of the ratio of distances."""
        to_first, to_second = (self.squared_distances(anchors, option) for option in (firsts, seconds))
        lead = np.log((to_second + _SOFTENING) / (to_first + _SOFTENING)) / 2
        return np.where(self.known[anchors] & self.known[firsts] & self.known[seconds], lead, 0.0)

    def leads_of(self, evidence: Evidence) -> Floats:
        """Return `leads` for each row of the evidence."""
        return self.leads(evidence.anchor, evidence.first, evidence.second)[evidence.question]

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The groups that the features alone give, by position among the items that have any."""
        return hierarchy_of_points(self.vectors if self.known.all() else self.vectors[self.known])

    @cached_property
    def principal_components(self) -> Floats:
        """The items' scores on the leading principal axes, which a sample of the items finds.

        The leading axes are stressed, because raters attend to a few large differences. In many dimensions
        only a vector's direction counts, since an embedding's length says little about likeness.
        """
        points = self.vectors
        if points.shape[1] >= _FEWEST_AXES_FOR_DIRECTIONS:
            points = points - self._origin
            points /= np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-12)
            points -= points.mean(axis=0, where=self.known[:, None])
            points[~self.known] = 0
        known = np.flatnonzero(self.known)
        sample = points[known[:: 1 + len(known) // _COMPONENT_SAMPLE]]
        _, spreads, axes = np.linalg.svd(sample, full_matrices=False)
        return np.asarray(points @ (axes.T * spreads**_STRESS)[:, :_MOST_COMPONENTS])


@approximate_kernel
def _squared_distances(vectors: Floats, a: Ints, b: Ints) -> Floats:
    squared = np.empty(len(a), np.float32)
    for pair in range(len(a)):
        one, other, total = vectors[a[pair]], vectors[b[pair]], np.float32(0)
        for axis in range(len(one)):
            total += (one[axis] - other[axis]) ** 2
        squared[pair] = total
    return squared


class Precision(NamedTuple):
    """The inverse of a covariance between items, as diag(`diagonal`) − `factor`ᵀ·`factor`.

    With no rows in `factor`, it stands for no features at all.
    """

    diagonal: Floats
    factor: Floats


NO_PRECISION = Precision(np.empty(0, np.float32), np.empty((0, 0), np.float32))


@dataclass(frozen=True)
class FeaturePrior:
    """How the features enter the graded model.

    Attributes
    ----------
    features
        The items' features.
    explained
        Each axis of the items' points is a Gaussian process, whose kernel is this share of the inner
        products of the features' principal components. The rest of an item's variance is its own.
    kept
        The features are also further axes that do not move: this multiple of their squared distance is added
        to that of the points. They keep the detail that a few fitted axes cannot hold.
    """

    features: ItemFeatures
    explained: float
    kept: float

    @property
    def weight(self) -> float:
        """The share of the prior's squared distances that the features decide."""
        return (self.explained + self.kept) / (1 + self.kept)

    def squares(self, a: Ints, b: Ints) -> Floats:
        """Return what the kept features add to the squared distance of each pair."""
        return self.features.squared_distances(a, b) * np.float32(self.kept)

    @cached_property
    def precision(self) -> Precision:
        """The inverse of the kernel, by the Woodbury identity."""
        scores = self.features.principal_components.astype(float)
        scores *= np.sqrt(self.explained * self.features.known.sum() / ((scores**2).sum() or 1))
        own = np.where(self.features.known, 1 - self.explained, 1)
        scaled = scores / own[:, None]
        root = np.linalg.cholesky(np.eye(scores.shape[1]) + scores.T @ scaled)
        factor = np.linalg.solve(root, scaled.T)
        return Precision((1 / own).astype(np.float32), np.ascontiguousarray(factor, np.float32))
