"""Posterior draws of a partition: the groups on which they agree, and how sure those are."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Floats, Ints
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.groups.communities import number_by_size
from triplet_pald.groups.louvain import graph_of, louvain, renumbered

_ROUNDS = 3
_TOGETHER = 0.45
"""Two groups are one where their pairs are together in this share of the draws. Binder's loss gives ½, and
the adjusted Rand index, which gains more from a true pair than it loses by a false one, a little less."""
_NEGLIGIBLE_SHARE = 0.03
_MOST_GROUPS_MERGED = 2000
"""Each two of them may share a draw's group, which makes up to four million edges."""
_DRAWS_FOR_AGREEMENT = 20


class Partitions:
    """Several partitions of the same items.

    Parameters
    ----------
    draws
        A row for each partition, with each item's group. The numbers of different rows are unrelated.
    """

    def __init__(self, draws: Ints) -> None:
        self.draws = draws
        count, n = draws.shape
        # A column for each group of each draw, with a 1 for each of its items.
        width = int(draws.max()) + 1
        columns = (draws + width * np.arange(count)[:, None]).T.ravel()
        entries = np.ones(count * n, np.float32), columns, np.arange(n + 1) * count
        self._membership = csr_array(entries, shape=(n, count * width))

    @cached_property
    def consensus(self) -> Ints:
        """The partition whose pairs the draws most often put together, numbered by size from 1.

        The search starts from the groups on which two draws agree. In turn, it merges groups, and moves each
        item to the group with whose members it is most often found.
        """
        first, last = self.draws[0].astype(np.int64), self.draws[-1]
        groups: Ints = np.unique(first * (last.max() + 1) + last, return_inverse=True)[1]
        for _ in range(_ROUNDS):
            groups = self._with_items_moved(self._with_groups_merged(groups))
        return number_by_size(groups)

    def _overlaps(self, groups: Ints) -> csr_array:
        """Return how many items each group of each draw shares with each of `groups`."""
        n = len(groups)
        return csr_array(self._membership.T @ csr_array((np.ones(n, np.float32), groups, np.arange(n + 1))))

    def _with_groups_merged(self, groups: Ints) -> Ints:
        overlaps, sizes = self._overlaps(groups), np.bincount(groups)
        # Single items and the smallest of many groups would make the graph dense. They are left to
        # `_with_items_moved`.
        least_size = max(2, np.sort(sizes)[-_MOST_GROUPS_MERGED:][0])
        of_entry = sizes[overlaps.indices]
        overlaps.data[(overlaps.data < _NEGLIGIBLE_SHARE * of_entry) | (of_entry < least_size)] = 0
        overlaps.eliminate_zeros()
        pairs = csr_array(overlaps.T) @ overlaps
        pairs.data /= len(self.draws)
        pairs.data[pairs.indices == np.repeat(np.arange(len(sizes)), np.diff(pairs.indptr))] = 0
        pairs.eliminate_zeros()
        return louvain(graph_of(pairs, sizes.astype(float)), _TOGETHER)[groups]

    def _with_items_moved(self, groups: Ints) -> Ints:
        return renumbered(_greatest_in_rows(self.shares(groups)))

    def shares(self, groups: Ints) -> csr_array:
        """Return the share of the draws in which each item is found with each of `groups`.

        A draw's group stands for those of `groups` of which it holds the greater part, in proportion to their
        sizes, or else for the one that it overlaps most. So an item gains nothing by being alone.
        """
        overlaps, sizes = self._overlaps(groups).tocoo(), np.bincount(groups)
        rows, shared = overlaps.row, overlaps.data
        largest = np.zeros(overlaps.shape[0], np.float32)
        np.maximum.at(largest, rows, shared)
        counts = (shared == largest[rows]) | (
            (2 * shared > sizes[overlaps.col]) & (4 * shared > largest[rows])
        )
        rows, columns = rows[counts], overlaps.col[counts]
        weights = 1 / np.bincount(rows)[rows] / len(self.draws)
        return csr_array(self._membership @ csr_array((weights, (rows, columns)), shape=overlaps.shape))

    def firmness(self, groups: Ints) -> Floats:
        """Return the share of the draws that keep each item in its group of the partition `groups`."""
        return np.asarray(self.shares(groups)[np.arange(len(groups)), groups])

    def of_groups(self, groups: Ints) -> Ints:
        """Return a row for each draw, with its group that holds most of each of `groups`, in order."""
        rows, ones = np.unique(groups, return_inverse=True)[1], np.ones(len(groups))
        return np.array([_greatest_in_rows(csr_array((ones, (rows, draw)))) for draw in self.draws])

    def chance_of_merging(self, groups: Ints) -> Floats:
        """Return, by group number, the chance that the greater part of a group is one with that of another.

        It is (k + 1) / (draws + 1) where k draws show that, since finitely many draws rule nothing out.
        """
        present, merged = np.unique(groups), np.ones(groups.max() + 1)
        for usual in self.of_groups(groups):
            merged[present] += np.bincount(usual)[usual] > 1
        chance = np.ones(len(merged))
        chance[present] = merged[present] / (len(self.draws) + 1)
        return chance

    def together(self, a: Ints, b: Ints) -> Floats:
        """Return the share of the draws in which each pair is in one group."""
        return np.asarray(
            sum((draw[a] == draw[b] for draw in self.draws), np.zeros(len(a))) / len(self.draws)
        )

    def agreement(self, groups: Ints) -> float:
        """Return the mean adjusted Rand index between `groups` and the draws."""
        draws = self.draws[:: 1 + len(self.draws) // _DRAWS_FOR_AGREEMENT]
        return float(np.clip(np.mean([adjusted_rand(groups, draw) for draw in draws]), 0, 1))


def _greatest_in_rows(matrix: csr_array) -> Ints:
    """Return the first column with each row's greatest entry. No row is empty.

    SciPy's `argmax` loops over the rows in Python.
    """
    starts = matrix.indptr[:-1]
    greatest = np.repeat(np.maximum.reduceat(matrix.data, starts), np.diff(matrix.indptr))
    return np.minimum.reduceat(np.where(matrix.data == greatest, matrix.indices, matrix.shape[1]), starts)
