"""The graph on which groups are found: each item's local cohesion with its neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Floats, Ints, highest_by_group, sums_by
from triplet_pald.engine.local import LocalPald
from triplet_pald.groups.communities import components
from triplet_pald.groups.louvain import LARGE_GRAPH, Graph, graph_of

_BALANCING_ROUNDS = 3
_RECIPROCITY_SAMPLE = 5000


class Affinity(NamedTuple):
    """What groups are found from.

    Attributes
    ----------
    shares
        Row x is how item x divides one unit among its neighbours (`LocalPald.affinity`), or the mean of that
        over refits.
    duplicates
        A number for each item, which it shares with the items at distance 0. They are never parted.
    reciprocity
        The share of all affinity that is returned in kind. It falls as the items' dimension rises.
    """

    shares: csr_array
    duplicates: Ints
    reciprocity: float = 0.0


def affinity_of(local: LocalPald) -> Affinity:
    """Return the affinity of one set of orders."""
    items, ranks = local.neighbours
    copies = np.flatnonzero(ranks[:, 0] == 0)
    anchors, places = np.nonzero(ranks[copies] == 0)
    duplicates = components(local.n, copies[anchors], items[copies[anchors], places])
    shares = local.affinity
    # The mean over a few thousand items is precise enough.
    sample = np.arange(0, local.n, 1 + local.n // _RECIPROCITY_SAMPLE)
    given = shares[sample].tocoo()
    returned = shares[given.col, sample[given.row]]
    return Affinity(shares, duplicates, float(np.minimum(given.data, returned).sum() / len(sample)))


def mean_affinity(refits: Sequence[Affinity]) -> Affinity:
    """Return the consensus of several refits of the same items."""
    total = sum((refit.shares for refit in refits[1:]), refits[0].shares)
    reciprocity = float(np.mean([refit.reciprocity for refit in refits]))
    return Affinity(csr_array(total / np.float32(len(refits))), np.arange(1, total.shape[0] + 1), reciprocity)


def firmness_of(groups: Ints, refits: Sequence[Affinity]) -> Floats:
    """Return the share of refits in which each item gives no group more affinity than its own."""
    items, stays = np.arange(len(groups)), np.zeros(len(groups))
    membership = csr_array((np.ones(len(groups)), (items, groups)))
    for refit in refits:
        to_group = refit.shares @ membership
        stays += to_group[items, groups] >= to_group.max(axis=1).toarray().ravel()
    return stays / len(refits)


def typicality(affinity: Affinity, groups: Ints) -> Floats:
    """Return how much affinity each item receives from its own group. The mean is at most 1."""
    pairs = affinity.shares.tocoo()
    return sums_by(pairs.col, pairs.data * (groups[pairs.row] == groups[pairs.col]), len(groups))


def most_typical(groups: Ints, typicality: Floats, count: int) -> Ints:
    """Return the positions of each group's `count` most typical items, by group, the most typical first.

    >>> most_typical(np.array([1, 1, 2, 1]), np.array([0.2, 0.9, 0.1, 0.5]), 2).tolist()
    [1, 3, 2]
    """
    # Rounding keeps the order in which the affinities were summed from deciding between equals.
    return highest_by_group(groups, typicality.round(6), count)


def node_numbers(affinity: Affinity) -> Ints:
    """Number the items from 0 as the nodes of a graph, with one number for each set of duplicates.

    They go by how much affinity they receive, which keeps the items' own order out of the result. In a large
    graph, items that lead uphill to the same hub come together, so that the processor's cache holds a node's
    neighbours.
    """
    shares, distinct = affinity.shares, affinity.duplicates - 1
    received = np.bincount(distinct, shares.sum(axis=0, dtype=float)).round(4)
    place = np.argsort(np.argsort(-received, kind="stable")).astype(np.int32)[distinct]
    if len(received) <= LARGE_GRAPH:
        return place
    uphill = np.arange(len(received), dtype=np.int32)
    uphill[place] = np.minimum(place, np.minimum.reduceat(place[shares.indices], shares.indptr[:-1]))
    while (uphill[uphill] != uphill).any():
        uphill = uphill[uphill]
    numbers: Ints = np.argsort(np.argsort(uphill, kind="stable")).astype(np.int32)[place]
    return numbers


def balanced(shares: csr_array) -> Graph:
    """Make the affinity symmetric, and scale it towards a strength of 1 for every item (Sinkhorn's method).

    In many dimensions a few *hubs* are the neighbours of very many items, and would pull groups together.
    """
    matrix = csr_array(shares + shares.T.tocsr())
    scale = np.ones(matrix.shape[0], np.float32)
    for _ in range(_BALANCING_ROUNDS):
        scale = np.sqrt(scale / (matrix @ scale))
    matrix.data *= np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
    return graph_of(matrix, np.ones(len(scale)))
