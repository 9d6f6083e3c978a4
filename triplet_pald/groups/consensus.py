"""Consensus clustering: the groups on which the strong ties of many refits agree.

A pair's *frequency* is the share of refits in which it is a strong tie. Connected components would be too
fragile here: one wrong strong tie merges two of them, and keeping only the frequent ones shatters them. So
the subcommunities come first, as the modularity partition of the frequencies. The communities are then
subcommunities joined where nearly all refits link them, or where most refits merge them and local cohesion
puts them into one main group too.

`benchmarks/answers.py` and `trust.py` measure the results on simulated raters.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.groups.communities import FEWEST_RESTARTS, components, modularity_partition, number_by_size

_JOINING_SHARE = 0.9
"""Two groups are one community where this share of the refits links them. By itself a half is too little:
every refit has wrong strong ties, and any one of them links. It was chosen on the benchmarks' tuning sets."""
_MOST_RESTARTS, _EDGE_VISITS = 100, 1e6
"""Louvain gets a restart for every three items, within these limits on restarts and on restarts × edges."""

_REPORTED_CHANGE = 0.25
"""The share of refits from which a merge or a split is reported."""
_TIES_PER_BATCH = 200_000


class CommunityChange(NamedTuple):
    """In `share` of the refits, `community` merges with `other`, or splits if `other` is None."""

    community: int
    other: int | None
    share: float


class Consensus:
    """The groups of many refits, and how sure they are.

    Parameters
    ----------
    n
        The number of items.
    refits
        The strong ties of each refit.
    groups
        Each item's main group by local cohesion, which rests on many more pairs than a link does.

    Attributes
    ----------
    communities, subcommunities : ndarray
        Each item's group, numbered by size. An isolated item is a group of its own.
    changes : list
        The merges and splits of communities that a quarter of the refits show, the likeliest first.
    """

    def __init__(self, n: int, refits: Sequence[StrongTies], groups: Ints) -> None:
        self._n, self._refits = n, refits
        # The pair (a, b) has the key a·n + b.
        all_keys = np.concatenate([ties.a * n + ties.b for ties in refits])
        self._keys, counts = np.unique(all_keys, return_counts=True)
        self._frequency: Floats = counts / len(refits)

        a, b = np.divmod(self._keys, n)
        kept = self._between_unisolated(a, b)
        a, b, frequency = a[kept], b[kept], self._frequency[kept]
        self.subcommunities = _partition_frequencies(n, a, b, frequency)
        self.communities = self._join_subcommunities(a, b)
        self.changes = self._changes()
        if merges := self._usual_merges(groups):
            joined = components(self.communities.max() + 1, *np.array(merges).T)
            self.communities = number_by_size(joined[self.communities])
            self.changes = self._changes()

    def _usual_merges(self, groups: Ints) -> list[tuple[int, int]]:
        """Return the pairs of communities that merge in most refits, and lie mostly in the same group."""
        group = csr_array((np.ones(self._n), (self.communities, groups))).argmax(axis=1)
        return [
            (one, other)
            for one, other, share in self.changes
            if other is not None and share > 1 / 2 and group[one] == group[other]
        ]

    def _between_unisolated(self, a: Ints, b: Ints) -> Bools:
        """Select the pairs to partition. An item with no strong tie in most refits is isolated."""
        n = self._n
        has_tie = [np.bincount(np.r_[ties.a, ties.b], minlength=n) > 0 for ties in self._refits]
        usually_tied = np.mean(has_tie, axis=0) >= 0.5
        kept: Bools = usually_tied[a] & usually_tied[b]

        # An item that is usually tied, but only to items that are not, keeps its most frequent pair.
        stranded = usually_tied & (np.bincount(np.r_[a[kept], b[kept]], minlength=n) == 0)
        highest = np.zeros(n)
        np.maximum.at(highest, np.r_[a, b], np.tile(self._frequency, 2))
        for end in (a, b):
            kept |= stranded[end] & (self._frequency == highest[end])
        return kept

    def _join_subcommunities(self, a: Ints, b: Ints) -> Ints:
        parts, size = self.subcommunities, self._n + 1

        def link_keys(first: Ints, second: Ints) -> Ints:
            """Return a key for the two subcommunities that each pair links."""
            ends = parts[first], parts[second]
            keys: Ints = np.minimum(*ends) * size + np.maximum(*ends)
            return keys

        links = np.unique(link_keys(a, b))
        share_linked = np.mean([np.isin(links, link_keys(ties.a, ties.b)) for ties in self._refits], axis=0)
        joined = links[share_linked >= _JOINING_SHARE]
        community_of_part = components(size, *np.divmod(joined, size))
        return number_by_size(community_of_part[parts])

    def confidence(self, a: Ints, b: Ints) -> Floats:
        """Return the probability that each pair (a[k], b[k]) is a strong tie.

        It is the frequency under Laplace's rule of succession, since finitely many refits prove nothing.
        """
        keys = np.minimum(a, b) * self._n + np.maximum(a, b)
        seen = np.isin(keys, self._keys)
        frequency = np.zeros(len(keys))
        frequency[seen] = self._frequency[np.searchsorted(self._keys, keys[seen])]
        return (frequency * len(self._refits) + 1) / (len(self._refits) + 2)

    def likely_ties(self) -> tuple[Ints, Ints, Floats]:
        """Return the pairs (a, b) within a community that any refit ties, and their squared frequencies."""
        a, b = np.divmod(self._keys, self._n)
        within = self.communities[a] == self.communities[b]
        return a[within], b[within], self._frequency[within] ** 2

    def firmness(self, groups: Ints) -> Floats:
        """Return the share of refits in which each item stays in its group of the partition `groups`.

        An item stays if the mutual cohesion of its strong ties sums to no more in any other group than in
        its own. An item that is alone in its group stays if it has no strong tie.
        """
        is_alone = np.bincount(groups)[groups] == 1
        stays = np.zeros(self._n)
        for count, (a, b, mutual) in self._batches():
            group, nodes = np.tile(groups, count), count * self._n
            entries = (np.r_[a, b], group[np.r_[b, a]])
            to_group = csr_array((np.tile(mutual, 2), entries), (nodes, groups.max() + 1))
            to_own = to_group[np.arange(nodes), group].reshape(count, -1)
            highest = to_group.max(axis=1).toarray().reshape(count, -1)
            stays += np.where(is_alone, highest == 0, (to_own == highest) & (to_own > 0)).sum(axis=0)
        return stays / len(self._refits)

    def _changes(self) -> list[CommunityChange]:
        """Return the merges and splits of communities that a quarter of the refits show.

        Two communities merge in a refit where one connected component holds most of each. One splits where a
        second component holds a fifth of it, and at least two items.
        """
        sizes = np.bincount(self.communities)[1:]
        sizes = sizes[sizes > 1]
        count = len(sizes)
        # Isolated items have the highest numbers, and share a last row that is then dropped.
        row = np.minimum(self.communities - 1, count)
        merges, splits = np.zeros((count, count)), np.zeros(count)
        for found in self._components_of_refits():
            component = np.unique(found, return_inverse=True)[1]
            # The spare column gives every community a second largest overlap.
            overlap = np.zeros((count + 1, component.max() + 2))
            np.add.at(overlap, (row, component), 1)
            overlap = overlap[:count]
            main_component = overlap.argmax(axis=1)
            second_largest, largest = np.sort(overlap, axis=1)[:, -2:].T
            intact = largest > sizes / 2
            merges += (main_component[:, None] == main_component) & intact[:, None] & intact
            splits += second_largest >= np.maximum(2, sizes / 5)

        np.fill_diagonal(merges, splits)
        shares = np.triu(merges) / len(self._refits)
        changes = [
            CommunityChange(i + 1, None if i == j else j + 1, float(shares[i, j]))
            for i, j in np.argwhere(shares >= _REPORTED_CHANGE).tolist()
        ]
        return sorted(changes, key=lambda change: -change.share)

    def _components_of_refits(self) -> Iterator[Ints]:
        for count, (a, b, _) in self._batches():
            yield from components(count * self._n, a, b).reshape(count, -1)

    def _batches(self) -> Iterator[tuple[int, StrongTies]]:
        """Yield a number of refits and their disjoint union, in which item i of refit k is node k·n + i.

        SciPy takes longer to set up one small graph than to work on it.
        """
        n = self._n
        per_batch = _TIES_PER_BATCH // (len(self._refits[0].a) + n) + 1
        for start in range(0, len(self._refits), per_batch):
            batch = self._refits[start : start + per_batch]
            union = StrongTies(
                np.concatenate([ties.a + k * n for k, ties in enumerate(batch)]),
                np.concatenate([ties.b + k * n for k, ties in enumerate(batch)]),
                np.concatenate([ties.mutual_cohesion for ties in batch]),
            )
            yield len(batch), union


def _partition_frequencies(n: int, a: Ints, b: Ints, frequency: Floats) -> Ints:
    """Return the modularity partition of the pairs, weighted by a power of their frequency."""
    # Squaring sharpens the borders where the typical strong tie is fairly sure. Where it is doubtful,
    # squaring would turn noise into borders. So the power rises from 1 to 2 between frequencies of ⅓ and ⅔.
    typical = (frequency**2).sum() / frequency.sum() if len(frequency) else 1
    power = np.clip(3 * typical, 1, 2)
    # On a continuum many partitions are nearly as good, and two seeds agree only if both find the best.
    restarts = int(np.clip(min(n / 3, _EDGE_VISITS / (len(a) + 1)), FEWEST_RESTARTS, _MOST_RESTARTS))
    return modularity_partition(n, a, b, frequency**power, restarts)
