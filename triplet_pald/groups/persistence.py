"""Partitions at every resolution, and the one among them that the data support best.

The resolution falls in steps, so that groups of a few items merge into ever larger ones. A slice of a
continuum changes at almost every step, whereas a group with a gap around it stays as it is from the
resolution at which it has formed until the one at which it merges. The length of that range is the group's
*persistence*. A level's *support* is how much longer its groups persist than slices would. The best level
is the finest of those whose support is comparable to the highest.

The form of the rule and its constants were chosen on some fifty labelled sets of texts, images,
measurements and synthetic shapes. `docs/groups.md` lists them.
"""

import math
from collections import Counter
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Bools, Floats, Ints, sums_by
from triplet_pald.engine.kernels import kernel
from triplet_pald.engine.parallel import map_threads
from triplet_pald.groups.louvain import LARGE_GRAPH, Graph, aggregated, louvain, moved, renumbered
from triplet_pald.progress import Progress

STEP = math.sqrt(2)
"""The factor between one resolution and the next."""

_LONGEST_PERSISTENCE = 8
"""In steps, so a factor of 16. A group that lasts so long is beyond doubt, and a wider gap adds nothing."""
_OVERLAP_POWER = 16
"""A group counts as present in another partition by this power of its best Jaccard overlap there: by a half
at 96%, and hardly at all below 85%."""
_COMPARABLE_SUPPORT = 0.65
"""The share of the highest support that a finer level needs, to be preferred."""
_SLICE_SUPPORT, _FIRM_PERSISTENCE = 0.1, 0.75
"""Parts with under this share of their whole's support are its slices, if the whole persists this long."""
_LEAST_INNER_SHARE = 1 / 3
"""A set of items that keeps less of its edges' weight to itself is no group, however long it persists."""
_NODES_PER_BLOCK = 32
"""In a large graph, groups become blocks once they have so many nodes. That saves five passes in six."""
_STEPS_SKIPPED = 4
"""A large graph skips the first steps, which are the slowest and give only groups of two to four."""


class Sweep:
    """The constant Potts partitions of a graph, from fine to coarse, until no edge joins two groups.

    Parameters
    ----------
    graph
        Each node's mass is its number of items, and each item has a strength of about 1.
    resolution
        The first resolution.

    Attributes
    ----------
    resolutions, partitions : list
        Each partition starts from the one before, but they are not nested: single nodes move too.
    """

    def __init__(self, graph: Graph, resolution: float) -> None:
        self._graph = graph
        self._strength = graph.matrix().sum(axis=1)
        if graph.size > LARGE_GRAPH:
            resolution /= STEP**_STEPS_SKIPPED
        self.resolutions, self.partitions = [resolution], [moved(graph, resolution)]
        between = aggregated(graph, self.partitions[0])
        self._is_cohesive = [self._cohesive(self.partitions[0], between)]
        self._sizes = [between.mass]
        # What moves between groups is at first single nodes, and in a large graph later blocks of them.
        blocks: Ints = np.arange(graph.size)
        of_blocks = self.partitions[0]
        with Progress() as progress:
            while len(between.neighbours):
                progress.update("Groups", 1 - math.log(between.size) / math.log(len(blocks)))
                resolution /= STEP
                merge = moved if between.size > LARGE_GRAPH else louvain
                groups, merged = self.partitions[-1], merge(between, resolution)
                if graph.size > max(LARGE_GRAPH, _NODES_PER_BLOCK * between.size):
                    graph, blocks, of_blocks = between, groups, np.arange(between.size)
                if merged.max() + 1 < between.size:
                    of_blocks = moved(graph, resolution, merged[of_blocks])
                    groups, between = of_blocks[blocks], aggregated(graph, of_blocks)
                self.resolutions.append(resolution)
                self.partitions.append(groups)
                self._is_cohesive.append(self._cohesive(groups, between))
                self._sizes.append(between.mass)

    def _cohesive(self, groups: Ints, between: Graph) -> Bools:
        """Return whether each group has two items or more, and keeps enough of its weight to itself."""
        outer, total = between.matrix().sum(axis=1), np.bincount(groups, self._strength)
        return np.asarray((between.mass > 1) & (outer <= (1 - _LEAST_INNER_SHARE) * total))

    @cached_property
    def persistence(self) -> list[Floats]:
        """For each partition, the persistence of each group, as a share of the longest that counts."""
        return map_threads(self._persistence_at, range(len(self.partitions)), "Levels")

    def _persistence_at(self, step: int) -> Floats:
        window = range(max(0, step - _LONGEST_PERSISTENCE + 1), step + _LONGEST_PERSISTENCE)
        return self._persistence_of(self.partitions[step], self._is_cohesive[step], window)

    def is_beyond_doubt(self, groups: Ints) -> bool:
        """Return whether there are several groups, and every one persists as long as counts."""
        steps = range(len(self.partitions) + _LONGEST_PERSISTENCE)
        count = groups.max() + 1
        return bool(count > 1 and self._persistence_of(groups, np.ones(count, bool), steps).min() == 1)

    def _persistence_of(self, groups: Ints, is_counted: Bools, steps: range) -> Floats:
        """Return each group's persistence over some steps, or 0 for one that is not counted."""
        mass = self._graph.mass
        sizes = sums_by(groups, mass)
        members = np.flatnonzero(is_counted[groups])
        members = members[np.argsort(groups[members], kind="stable")]
        presence, of_members = np.zeros(len(sizes)), (members, groups[members], mass[members])
        # The last partition holds at every lower resolution.
        for step, times in Counter(min(step, len(self.partitions) - 1) for step in steps).items():
            other, other_sizes = self.partitions[step], self._sizes[step]
            overlaps = 1.0 if other is groups else _best_overlaps(*of_members, sizes, other, other_sizes)
            presence += times * overlaps**_OVERLAP_POWER
        return np.asarray(np.minimum(presence / _LONGEST_PERSISTENCE, 1) * is_counted)

    def best(self, of_slices: float) -> Ints:
        """Return the finest partition whose support is comparable to the highest.

        Parameters
        ----------
        of_slices
            The persistence that slices of a continuum would have in these data (`slice_persistence`).
        """
        support = np.array([self._support(step, of_slices) for step in range(len(self.partitions))])
        if support.max() <= 0:
            # Nothing here is better than slices. They are still of more use than one group of everything.
            support = np.array([self._support(step, 0) for step in range(len(self.partitions))])
        if support.max() <= 0:
            return self.partitions[-1]
        step = int(np.argmax(support >= _COMPARABLE_SUPPORT * support.max()))
        groups = self._with_fragments_merged(step, of_slices)
        # Merged groups belong to a lower resolution, at which single nodes get their last chance to move.
        return moved(self._graph, self.resolutions[step] / 2, groups)

    def _support(self, step: int, of_slices: float) -> float:
        """Return by how much the items' mean persistence in a partition exceeds that of slices.

        A partition that tells less than one bit about an item is marked down in proportion. Otherwise a few
        outliers, which stay apart for ever, would make one group of all the rest the best level.
        """
        shares = self._sizes[step] / self._sizes[step].sum()
        entropy = -(shares * np.log2(shares)).sum()
        return float(((shares * self.persistence[step]).sum() - of_slices) * min(entropy, 1))

    def _with_fragments_merged(self, step: int, of_slices: float) -> Ints:
        """Let the groups of a partition merge as they do in later steps, where they are only fragments.

        One resolution does not suit groups of all sizes. In the very next step, groups merge if the whole
        persists longer than its parts. In later ones, the whole must be firm and its parts mere slices.
        """
        groups, persistence = self.partitions[step], self.persistence[step]
        for later in range(step + 1, min(step + 1 + _LONGEST_PERSISTENCE, len(self.partitions))):
            if self.partitions[later].max() == 0:
                break
            overlap = csr_array((self._graph.mass, (groups, self.partitions[later])))
            whole, sizes = overlap.argmax(axis=1), sums_by(groups, self._graph.mass)
            of_parts = np.bincount(whole, sizes * persistence)[whole] / np.bincount(whole, sizes)[whole]
            of_whole = self.persistence[later][whole]
            if later == step + 1:
                merges = of_parts < of_whole
            else:
                are_slices = of_parts - of_slices < _SLICE_SUPPORT * (of_whole - of_slices)
                merges = are_slices & (of_whole > _FIRM_PERSISTENCE)
            merged = renumbered(np.where(merges, len(whole) + whole, np.arange(len(whole))))
            groups = merged[groups]
            persistence = np.bincount(merged, np.where(merges, of_whole, persistence)) / np.bincount(merged)
        return groups


def slice_persistence(reciprocity: float) -> float:
    """Return how long the groups in a cloud with no groups persist, by the `reciprocity` of its affinity.

    In few dimensions, chance gaps between points give slices some persistence. Reciprocity tells the
    dimension from orders alone. The curve follows simulated clouds: a line has a reciprocity of 0.93 and a
    persistence of 0.58, a square 0.89 and 0.45, and normal clouds in 3, 5 and 10 dimensions have 0.78 and
    0.32, 0.66 and 0.20, and 0.54 and 0.15.
    """
    return 0.7 * reciprocity**3


@kernel
def _best_overlaps(
    members: Ints, groups: Ints, masses: Floats, sizes: Floats, other: Ints, other_sizes: Floats
) -> Floats:
    """Return each group's highest Jaccard index with a group of the partition `other`.

    `members` lists nodes, sorted by group. `groups` and `masses` have a value for each of those.
    """
    overlaps, shared = np.zeros(len(sizes)), np.zeros(len(other_sizes))
    counted_for = np.full(len(other_sizes), -1, np.int32)
    for place, node in enumerate(members):
        group, match = groups[place], other[node]
        if counted_for[match] != group:
            counted_for[match], shared[match] = group, 0.0
        shared[match] += masses[place]
        jaccard = shared[match] / (sizes[group] + other_sizes[match] - shared[match])
        overlaps[group] = max(overlaps[group], jaccard)
    return overlaps
