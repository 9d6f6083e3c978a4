"""Nested groups at every level, from local cohesion.

The main level comes first, as the best of a sweep over resolutions. The other levels are then built outwards
from it, so that it is a level of the tree exactly as it was found: finer ones by dividing its groups, and
coarser ones by merging them. Only the items' orders are used.

A binary tree passes through the levels, so that there is a partition for every number of groups. Between two
levels, the groups of the finer one that share a parent merge in pairs, in the order of the mean weight
between them. The tree is kept as that list of merges, each given by one item of either side.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import Neighbours, neighbour_count
from triplet_pald.groups.affinity import Affinity, balanced, most_typical, node_numbers, typicality
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.groups.communities import components, number_by_size
from triplet_pald.groups.louvain import Graph, aggregated, graph_of, louvain, renumbered, within
from triplet_pald.groups.persistence import Sweep, slice_persistence


def count_groups(groups: Ints) -> int:
    """Return the number of groups of two items or more.

    >>> count_groups(np.array([1, 1, 2, 2, 3]))
    2
    """
    return int((np.bincount(groups) > 1).sum())


class Tree:
    """The merges that lead from single items through the levels to one group.

    Parameters
    ----------
    levels
        Nested partitions from fine to coarse, each numbered from 0.
    graphs
        For each, the graph between its groups.

    Attributes
    ----------
    most_groups : int
        The number of groups of two or more in the finest level.
    """

    def __init__(self, levels: Sequence[Ints], graphs: Sequence[Graph]) -> None:
        self._n = n = len(levels[0])
        first_members = [np.unique(groups, return_index=True)[1] for groups in levels]
        leaders = first_members[0][levels[0]]
        followers = np.flatnonzero(leaders != np.arange(n))
        merges = [np.column_stack([leaders[followers], followers])]
        for members, graph, coarser in zip(
            first_members, graphs, [*levels[1:], np.zeros(n, int)], strict=True
        ):
            merges.append(members[_merges_within(graph, coarser[members])])
        self._merges: Ints = np.vstack(merges)
        self._within_finest = len(followers)
        self.most_groups = count_groups(levels[0])

    @cached_property
    def linkage(self) -> Floats:
        """The tree as SciPy's linkage matrix.

        The heights are ordinal. They are 0 within the finest groups, and above those, a merge that leaves m
        of the M finest groups has the height log(M / m) / log(M), so that the root's is 1.
        """
        linkage = _linkage(self._merges, self._n)
        finest = self._n - self._within_finest
        if finest > 1:
            linkage[self._within_finest :, 2] = np.log(finest / np.arange(finest - 1, 0, -1)) / np.log(finest)
        return linkage

    def cut(self, count: int) -> Ints | None:
        """Return the finest partition with `count` groups of two or more, or None if there is none."""
        is_group = self.linkage[:, :2] >= self._n
        # A merge of two single items makes a group, and one of two groups unmakes one.
        counts = np.concatenate([[0], np.cumsum(1 - is_group.sum(axis=1))])
        matching = np.flatnonzero(counts[self._within_finest :] == count)
        if not len(matching):
            return None
        return components(self._n, *self._merges[: self._within_finest + matching[0]].T)


def _merges_within(graph: Graph, parents: Ints) -> Ints:
    """Return pairs of nodes whose merges, in that order, turn the nodes into their parents.

    They are the spanning forest of the highest mean weights. Nodes that no edge joins to the rest of their
    parent merge last, smallest first.
    """
    edges = graph.matrix().tocoo()
    are_siblings = (parents[edges.row] == parents[edges.col]) & (edges.row < edges.col)
    a, b = edges.row[are_siblings], edges.col[are_siblings]
    farness = graph.mass[a] * graph.mass[b] / edges.data[are_siblings]
    forest = minimum_spanning_tree(csr_array((farness, (a, b)), shape=edges.shape)).tocoo()
    linked = np.column_stack([forest.row, forest.col])[np.argsort(forest.data, kind="stable")]

    pieces = components(graph.size, forest.row, forest.col)
    leaders = np.unique(pieces, return_index=True)[1]
    piece_mass = np.bincount(pieces, graph.mass)[pieces]
    leaders = leaders[np.lexsort((piece_mass[leaders], parents[leaders]))]
    unlinked = np.column_stack([leaders[:-1], leaders[1:]])
    return np.vstack([linked, unlinked[parents[leaders[:-1]] == parents[leaders[1:]]]])


@kernel
def _linkage(merges: Ints, n: int) -> Floats:
    """Turn merges of items into rows of (cluster, cluster, 0, size), where merge k makes cluster n + k."""
    parent, size = np.arange(2 * n - 1), np.ones(2 * n - 1)
    linkage = np.zeros((n - 1, 4))
    for step in range(n - 1):
        first, second = _root(parent, merges[step, 0]), _root(parent, merges[step, 1])
        parent[first] = parent[second] = n + step
        size[n + step] = size[first] + size[second]
        linkage[step, 0], linkage[step, 1] = min(first, second), max(first, second)
        linkage[step, 3] = size[n + step]
    return linkage


@inlined
def _root(parent: Ints, cluster: int) -> int:
    """The *find* of a union–find structure, with path halving."""
    while parent[cluster] != cluster:
        parent[cluster] = parent[parent[cluster]]
        cluster = parent[cluster]
    return cluster


NeighboursAmong = Callable[[Ints], Neighbours]
"""A function that gives some items' neighbours among each other, numbered by their place in its argument."""

_COMMUNITY_AGREEMENT = 0.5
"""The communities are the main groups where their adjusted Rand index with the best level is this high."""
_LEVEL_RATIO = 1.2
"""Levels are added until each has about this many times the groups of the one above it."""
_MIDDLE_TOLERANCE = 0.1
_RESOLUTION_PRECISION = 1.05
_REPRESENTATIVES = 4
_FAR_WEIGHT = 0.1
"""The weight that each item gives to the groups that its group's representatives have as neighbours."""


class Hierarchy:
    """The levels of groups of n items. Each is computed when first read, and numbered by size from 1.

    Parameters
    ----------
    affinity
        The items' local cohesion.
    neighbours_among
        Tells which groups are near each other where no item of one has a neighbour in the other. Without
        it, such groups merge last, smallest first.
    communities
        PaLD's own communities. They are the main groups unless the best level is beyond doubt, or clearly
        differs from them.
    main
        The main level, where something else than the affinity decides it.
    """

    def __init__(
        self,
        affinity: Affinity,
        neighbours_among: NeighboursAmong | None = None,
        communities: Ints | None = None,
        *,
        main: Ints | None = None,
    ) -> None:
        self.affinity, self._neighbours_among, self._communities = affinity, neighbours_among, communities
        self._given_main = main
        self.n = len(affinity.duplicates)
        self._node = node_numbers(affinity)
        self._graph = aggregated(balanced(affinity.shares), self._node)
        # At this resolution an item's few strongest edges are just worth a group.
        self._finest_resolution = 2 / max(neighbour_count(self.n), 4)

    @cached_property
    def _main_nodes(self) -> Ints:
        if self._given_main is not None:
            return renumbered(self._by_node(self._given_main))
        if self._communities is not None and self._communities.max() == self.n == self._graph.size:
            # Not one strong tie: the items are equally far apart, and their neighbours were drawn by lot.
            return np.arange(self.n)
        sweep = Sweep(self._graph, self._finest_resolution)
        best = _without_loners(self._graph, sweep.best(slice_persistence(self.affinity.reciprocity)))
        if self._communities is None or sweep.is_beyond_doubt(best):
            return best
        if self._may_stand(self._communities, best[self._node]):
            return renumbered(self._by_node(self._communities))
        return best

    def _may_stand(self, communities: Ints, best: Ints) -> bool:
        """Return whether PaLD's own communities can be the main groups in place of the best level.

        They must keep duplicates together, and must not fray: in many dimensions the rim of every cloud
        has no strong ties. A few isolated items are a finding, and are left out of the comparison.
        """
        is_tied = np.bincount(communities)[communities] > 1
        if (~is_tied).sum() > neighbour_count(self.n) / 2:
            return False
        if (self._by_node(communities)[self._node] != communities).any():
            return False
        return adjusted_rand(communities[is_tied], best[is_tied]) >= _COMMUNITY_AGREEMENT

    @cached_property
    def main(self) -> Ints:
        """The level that the data support best."""
        return self._by_item(self._main_nodes)

    @cached_property
    def levels(self) -> list[Ints]:
        """All levels from coarse to fine, the main one among them. Each divides the one before."""
        return [self._by_item(groups) for groups in self._partitions[::-1]]

    @cached_property
    def tree(self) -> Tree:
        """The binary tree that passes through all levels."""
        return self._tree(self._partitions)

    def cut(self, count: int) -> Ints | None:
        """Return the partition with `count` groups of two or more, or None if the tree has no such cut."""
        if count == count_groups(self.main):
            return self.main
        # Only one side of the tree is needed.
        is_coarser = count < count_groups(self.main)
        tree = self._tree([self._main_nodes, *self._coarser]) if is_coarser else self.tree
        return tree.cut(count)

    @property
    def _partitions(self) -> list[Ints]:
        return [*self._finer, self._main_nodes, *self._coarser]

    def _by_item(self, groups: Ints) -> Ints:
        return number_by_size(groups[self._node])

    def _by_node(self, groups: Ints) -> Ints:
        """Turn each item's group into each node's. A node is a set of duplicates, and so a finer group."""
        return _parents(self._node, groups)

    def _count(self, groups: Ints) -> int:
        return count_groups(groups[self._node])

    def _tree(self, partitions: list[Ints]) -> Tree:
        """`partitions` are of the nodes, from fine to coarse."""
        main = next(step for step, groups in enumerate(partitions) if groups is self._main_nodes)
        graphs = [aggregated(self._graph, groups) for groups in partitions[:main]]
        for groups in partitions[main:]:
            graphs.append(aggregated(self._graph_of_main, _parents(self._main_nodes, groups)))
        return Tree([groups[self._node] for groups in partitions], graphs)

    @cached_property
    def _finer(self) -> list[Ints]:
        """The levels below the main one, from fine to coarse."""
        inner = within(self._graph, self._main_nodes)
        finest = _without_loners(inner, louvain(inner, self._finest_resolution), self._main_nodes)
        if self._count(finest) <= self._count(self._main_nodes):
            return []
        between = _levels_between(aggregated(inner, finest), _parents(finest, self._main_nodes))
        return [finest, *(groups[finest] for groups in between)]

    @cached_property
    def _graph_of_main(self) -> Graph:
        """The graph between the main groups, with edges added until it is connected.

        Neighbourhoods are too small to say much about whole groups. So a few typical items stand for each
        group, and their local cohesion among each other adds edges. If that leaves several components, the
        same is done for those.
        """
        graph = aggregated(self._graph, self._main_nodes)
        main = self._main_nodes[self._node]
        parts: Ints = np.arange(graph.size)
        while self._neighbours_among is not None and parts.max() > 0:
            chosen = most_typical(parts[main], typicality(self.affinity, parts[main]), _REPRESENTATIVES)
            far = LocalPald(self._neighbours_among(chosen)).affinity.tocoo()
            sources, targets = main[chosen[far.row]], main[chosen[far.col]]
            crossing = parts[sources] != parts[targets]
            if not crossing.any():
                break
            # Each further round reaches much farther, and must not outweigh the nearer edges.
            weight = _FAR_WEIGHT / _REPRESENTATIVES * np.bincount(parts, graph.mass)[parts[sources]]
            entries = (far.data * weight)[crossing], (sources[crossing], targets[crossing])
            added = csr_array(entries, shape=(graph.size, graph.size))
            if parts.max() + 1 < graph.size:
                added = added * (graph.weights.min() / added.max() / 2)
            joined = csr_array(graph.matrix() + (added + added.T) / 2)
            graph = graph_of(joined.astype(np.float32), graph.mass)
            parts = components(graph.size, *joined.nonzero()) - 1
        return graph

    @cached_property
    def _coarser(self) -> list[Ints]:
        """The levels above the main one, from fine to coarse."""
        graph = self._graph_of_main
        # An isolated item joins a group first, so that it cannot pair up with another into a new group.
        joined = _without_loners(graph, np.arange(graph.size), np.zeros(graph.size, int))
        between = _levels_between(aggregated(graph, joined), np.zeros(joined.max() + 1, int))
        return [groups[joined[self._main_nodes]] for groups in between]


def _levels_between(graph: Graph, parents: Ints) -> list[Ints]:
    """Return nested partitions, from fine to coarse, that lie between the single nodes and their `parents`.

    The middle one is found first, and then those on either side of it. Merging upwards step by step would
    carry every early mistake to the top, whereas this way each level is bound by few others.
    """
    middle = _middle_level(within(graph, parents), int(parents.max()) + 1)
    if middle is None:
        return []
    above = _levels_between(aggregated(graph, middle), _parents(middle, parents))
    return [*_levels_between(graph, middle), middle, *(groups[middle] for groups in above)]


def _middle_level(graph: Graph, fewest: int) -> Ints | None:
    """Bisect the resolution for a partition with about √(fewest · nodes) groups, if there is room for one."""
    if graph.size < fewest * _LEVEL_RATIO**2 or not len(graph.neighbours):
        return None
    pairs = np.repeat(graph.mass, np.diff(graph.starts)) * graph.mass[graph.neighbours]
    # Above the highest mean weight nothing merges, and below the lowest conceivable one everything does.
    low, high = graph.weights.min() / graph.mass.sum() ** 2, (graph.weights / pairs).max()
    wanted, found = math.sqrt(fewest * graph.size), []
    while high / low > _RESOLUTION_PRECISION:
        resolution = math.sqrt(low * high)
        groups = louvain(graph, resolution)
        count = groups.max() + 1
        if fewest < count < graph.size:
            miss = abs(math.log(count / wanted)) / math.log(graph.size / fewest)
            found.append((miss, groups))
            if miss < _MIDDLE_TOLERANCE:
                break
        low, high = (low, resolution) if count > wanted else (resolution, high)
    return min(found, key=lambda each: each[0])[1] if found else None


def _parents(finer: Ints, coarser: Ints) -> Ints:
    """Return the group of `coarser` in which each group of `finer` lies."""
    parents = np.empty(finer.max() + 1, np.int32)
    parents[finer] = coarser
    return parents


def _without_loners(graph: Graph, groups: Ints, parents: Ints | None = None) -> Ints:
    """Move every item that is alone to the group to which it has the most weight.

    One that has no edge joins the largest group within its own group of `parents`, if those are given.
    """
    is_alone = np.bincount(groups, graph.mass)[groups] == 1
    alone = np.flatnonzero(is_alone)
    if not len(alone):
        return renumbered(groups)
    edges, count = graph.matrix()[alone].tocoo(), groups.max() + 1
    pull = csr_array((edges.data, (edges.row, groups[edges.col])), shape=(len(alone), count))
    target = np.where(np.diff(pull.indptr) > 0, pull.argmax(axis=1), groups[alone])
    if parents is not None:
        largest, by_size = (
            np.empty(parents.max() + 1, int),
            np.argsort(np.bincount(groups, graph.mass)[groups]),
        )
        largest[parents[by_size]] = groups[by_size]
        target = np.where(target == groups[alone], largest[parents[alone]], target)
    return renumbered(components(count, groups[alone], target)[groups])
