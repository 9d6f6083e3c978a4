"""Communities judged across refits.

One wrong strong tie merges two components, and keeping only the sure ones shatters them. So the items are
first parted by the modularity of how often they are tied, and the parts are then joined where the strong
ties between them are convincing.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.communities import components, modularity_partition, number_by_size
from triplet_pald.engine.strong_ties import StrongTies

_JOINING = 0.3
"""Two parts are joined where the cubes of their pairs' shares add up to this: one pair tied in two thirds
of the refits, or three in half. Cubing discounts the many rare ties of an item that wanders."""
_ALWAYS_LINKED = 0.9
"""They are also joined where this share of the refits has some strong tie between them."""
_TIES_AT_ONCE = 200_000


class Change(NamedTuple):
    """In this share of the refits, the community merges with `other`, or, with none, splits."""

    community: int
    other: int | None
    share: float


class Consensus:
    """What the strong ties of many refits on n items agree on."""

    def __init__(self, n: int, refits: Sequence[StrongTies]) -> None:
        self._n, self._refits = n, refits
        self._pairs, counts = np.unique(
            np.concatenate([ties.a * n + ties.b for ties in refits]), return_counts=True
        )
        self._shares: Floats = counts / len(refits)

        a, b = np.divmod(self._pairs, n)
        tied = (
            np.mean([np.bincount(np.r_[ties.a, ties.b], minlength=n) > 0 for ties in refits], axis=0) >= 0.5
        )
        best = np.zeros(n)
        np.maximum.at(best, np.r_[a, b], np.tile(self._shares, 2))
        kept = tied[a] & tied[b]
        # An item that is mostly tied is not left alone, even if all its partners mostly are.
        stranded = tied & (np.bincount(np.r_[a[kept], b[kept]], minlength=n) == 0)
        kept |= (stranded[a] & (self._shares == best[a])) | (stranded[b] & (self._shares == best[b]))
        a, b, shares = a[kept], b[kept], self._shares[kept]

        # Squaring sharpens the parts where the typical strong tie is fairly sure. Where it is doubtful,
        # squaring would turn noise into borders.
        typical = (shares**2).sum() / shares.sum() if len(shares) else 1
        weights = shares ** np.clip(3 * typical, 1, 2)
        # On a continuum many partitions are nearly as good, and two seeds agree only if both find the best.
        restarts = int(np.clip(min(n / 3, 2e6 / (len(a) + 1)), 12, 100))
        self.subcommunities = parts = modularity_partition(n, a, b, weights, restarts)
        links, link = np.unique(_between(parts, a, b), return_inverse=True)
        linked = np.mean([np.isin(links, _between(parts, ties.a, ties.b)) for ties in refits], axis=0)
        joined = links[(np.bincount(link, shares**3) >= _JOINING) | (linked >= _ALWAYS_LINKED)]
        self.communities = number_by_size(components(n + 1, *np.divmod(joined, n + 1))[parts])

    def confidence(self, a: Ints, b: Ints) -> Floats:
        """The probability that each pair is a strong tie: its share of the refits, short of certainty."""
        pairs = np.minimum(a, b) * self._n + np.maximum(a, b)
        seen, shares = np.isin(pairs, self._pairs), np.zeros(len(pairs))
        shares[seen] = self._shares[np.searchsorted(self._pairs, pairs[seen])]
        # Rarely seen ties that the fit to all answers has are true a little more often than their share says.
        return 0.02 + 0.96 * (shares + 0.9 * shares * (1 - shares) ** 7)

    def likely_ties(self) -> tuple[Ints, Ints, Floats]:
        """The pairs within a community that any refit ties, weighted by the square of their share."""
        a, b = np.divmod(self._pairs, self._n)
        within = self.communities[a] == self.communities[b]
        return a[within], b[within], self._shares[within] ** 2

    def firmness(self, groups: Ints) -> Floats:
        """The share of refits in which an item's strong ties hold it to its own group more than to any other;
        for an item alone in its group, the share in which it has none."""
        alone, held = np.bincount(groups)[groups] == 1, np.zeros(self._n)
        for count, (a, b, mutual) in self._side_by_side():
            own_group, shape = np.tile(groups, count), (count * self._n, groups.max() + 1)
            pull = csr_array((np.tile(mutual, 2), (np.r_[a, b], own_group[np.r_[b, a]])), shape)
            own = pull[np.arange(shape[0]), own_group].reshape(count, -1)
            most = pull.max(axis=1).toarray().reshape(count, -1)
            held += np.where(alone, most == 0, (own == most) & (own > 0)).sum(axis=0)
        return held / len(self._refits)

    @cached_property
    def changes(self) -> list[Change]:
        """The merges and splits of communities seen in a quarter of the refits, likeliest first.

        Two communities merge where one component holds most of each. One splits where a second component
        holds a fifth of it, and two items at least.
        """
        sizes = np.bincount(self.communities)[1:]
        count = int((sizes > 1).sum())
        merged, split = np.zeros((count, count)), np.zeros(count)
        for found in self._components():
            part = np.unique(found, return_inverse=True)[1]
            overlap = np.zeros((count + 1, part.max() + 2))
            np.add.at(overlap, (np.minimum(self.communities - 1, count), part), 1)
            overlap = overlap[:count]
            home, ordered = overlap.argmax(axis=1), np.sort(overlap, axis=1)
            whole = ordered[:, -1] > sizes[:count] / 2
            merged += (home[:, None] == home) & whole[:, None] & whole
            split += ordered[:, -2] >= np.maximum(2, sizes[:count] / 5)
        np.fill_diagonal(merged, split)
        shares = np.triu(merged) / len(self._refits)
        changes = [
            Change(i + 1, None if i == j else j + 1, float(shares[i, j]))
            for i, j in np.argwhere(shares >= 0.25).tolist()
        ]
        return sorted(changes, key=lambda change: -change.share)

    def _components(self) -> Iterator[Ints]:
        for count, (a, b, _) in self._side_by_side():
            yield from components(count * self._n, a, b).reshape(count, -1)

    def _side_by_side(self) -> Iterator[tuple[int, StrongTies]]:
        """So many refits as one graph, since SciPy takes longer to set up a small one than to work on it."""
        step = _TIES_AT_ONCE // (len(self._refits[0].a) + self._n) + 1
        for start in range(0, len(self._refits), step):
            refits = enumerate(self._refits[start : start + step])
            moved = [(a + k * self._n, b + k * self._n, mutual) for k, (a, b, mutual) in refits]
            yield len(moved), StrongTies(*map(np.concatenate, zip(*moved, strict=True)))


def _between(parts: Ints, a: Ints, b: Ints) -> Ints:
    """A number for the two parts that each pair joins."""
    numbers: Ints = np.minimum(parts[a], parts[b]) * (len(parts) + 1) + np.maximum(parts[a], parts[b])
    return numbers


def borders_are_arbitrary(points: Floats, groups: Ints, ties: StrongTies) -> bool:
    """Whether the groups cut through a continuum: most items lie in groups that run into a neighbour with
    no gap between. Along the line through two groups' centres, the middle is then about as crowded as they
    are."""
    sizes = np.bincount(groups)
    neighbours = np.unique(np.sort(np.c_[groups[ties.a], groups[ties.b]]), axis=0)
    seamless = np.zeros(len(sizes), np.bool_)
    for first, second in neighbours[neighbours[:, 0] != neighbours[:, 1]]:
        if min(sizes[first], sizes[second]) < 3:
            continue
        start, end = (points[groups == group].mean(axis=0) for group in (first, second))
        along = (
            (points[np.isin(groups, (first, second))] - start) @ (end - start) / ((end - start) ** 2).sum()
        )
        crowding = np.exp(-0.5 * ((along[:, None] - [0, 0.5, 1]) / 0.2) ** 2).sum(axis=0)
        seamless[[first, second]] |= crowding[1] >= 0.6 * np.sqrt(crowding[0] * crowding[2])
    return bool(sizes[seamless].sum() > 0.6 * len(groups))
