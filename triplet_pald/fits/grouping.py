"""The level of groups that a result leads with, under the numbers that its readers see.

Numbers by size change whenever one group outgrows another. The order in which a study's items were added
never changes, so its groups are numbered by their earliest item, and a group of new items comes last. That
rule needs nothing stored. Where the numbers that were last shown are known, they take precedence.
"""

from functools import cached_property

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.orders import NOISE
from triplet_pald.fits.interface import MOST_ITEMS_FOR_QUICK_COMMUNITIES, PaldFit
from triplet_pald.groups.gaps import FEWEST_TESTED, Distinctness, find_gaps
from triplet_pald.groups.hierarchy import count_groups


class Grouping:
    """A result's main groups and levels, as arrays by item position, with 0 for an item that is not placed.

    Tables, sentences and pictures all read their groups here, so that they agree.

    Parameters
    ----------
    fit
        Where the groups come from.
    asked
        The number of groups that the user asked for. By default, the level that the data support best.
    earlier
        For a study, each item's earlier group number, or 0. Without it, groups are numbered by size.
    """

    def __init__(self, fit: PaldFit, asked: int | None = None, earlier: Ints | None = None) -> None:
        self.fit, self.asked, self.earlier = fit, asked, earlier

    @cached_property
    def numbers(self) -> Ints:
        """Each item's main group."""
        return self.best if self.asked is None else self.cut(self.asked)

    @cached_property
    def best(self) -> Ints:
        """The level that the data support best, whichever was asked for."""
        if self.earlier is None:
            return self.fit.main_groups
        return lasting_numbers(self.fit.main_groups, self.earlier)

    @property
    def has_been_read(self) -> bool:
        """Whether the best level has been computed, so that someone may have seen its numbers."""
        return "best" in vars(self)

    def cut(self, count: int) -> Ints:
        """The level with exactly `count` groups of two or more."""
        return self._numbered(self.fit.groups(count))

    @cached_property
    def levels(self) -> list[Ints]:
        """Nested levels from coarse to fine, with the main groups among them."""
        by_count = {count_placed(groups): self._numbered(groups) for groups in self.fit.levels}
        by_count[self.count] = self.numbers
        return [by_count[count] for count in sorted(by_count)]

    def _numbered(self, groups: Ints) -> Ints:
        if np.array_equal(groups, self.fit.main_groups):
            return self.best
        return groups if self.earlier is None else lasting_numbers(groups)

    @cached_property
    def sizes(self) -> Ints:
        """The number of items under each group number. Entry 0 is 0."""
        return np.bincount(self.numbers[self.numbers > 0], minlength=1)

    @property
    def shared(self) -> Ints:
        """The numbers of the groups of two or more, ascending."""
        return np.flatnonzero(self.sizes > 1)

    @property
    def count(self) -> int:
        """How many groups of two or more there are."""
        return len(self.shared)

    @property
    def alone(self) -> Ints:
        """The positions of the items that are a group by themselves."""
        return np.flatnonzero(self.sizes[self.numbers] == 1)

    @cached_property
    def are_communities(self) -> bool:
        """Whether the main groups are PaLD's communities, perhaps under other numbers."""
        if not self.goes_by_depth:
            return False
        return np.array_equal(lasting_numbers(self.numbers), lasting_numbers(self.fit.communities))

    @cached_property
    def typicality(self) -> Floats:
        """How much local cohesion each item receives from its own main group."""
        return self.fit.typicality(self.numbers)

    @property
    def goes_by_depth(self) -> bool:
        """Whether members are listed by depth. A large set without a model would wait for the cubic step."""
        if self.fit.quality is not None:
            return True
        return self.fit.method != "local" and self.fit.n <= MOST_ITEMS_FOR_QUICK_COMMUNITIES

    @property
    def centrality(self) -> Floats:
        """What a group's members are listed by, from the highest down."""
        return self.fit.depths if self.goes_by_depth else self.typicality

    @cached_property
    def firmness(self) -> Floats | None:
        """The share of refits that keep each item in its main group, or None where there are no refits."""
        return self.fit.firmness.get("group") if self.asked is None else self.fit.firmness_in(self.numbers)

    @cached_property
    def distinctness(self) -> Distinctness:
        """Each main group's test against the null hypothesis of one unimodal cloud."""
        return distinctness(self.fit, self.numbers)

    @property
    def tested(self) -> Ints:
        """The numbers of the groups that are large enough for that test, if there are two or more such."""
        large = np.flatnonzero(self.sizes >= FEWEST_TESTED)
        return large if len(large) > 1 else large[:0]

    @cached_property
    def is_continuum(self) -> bool:
        """Whether the items show no gap. Groups too small to test must at least look apart."""
        small = self.shared[self.sizes[self.shared] < FEWEST_TESTED]
        if len(self.tested) or not len(small):
            return self.distinctness.is_continuum
        if self.count == 1:
            return False
        return bool(
            np.average([self._looks_apart(number) for number in small], weights=self.sizes[small]) <= 0.5
        )

    def _looks_apart(self, number: int) -> bool:
        """Whether each member of a group is nearer to all the others than to any item outside it."""
        placed = self.fit.placed
        members = np.flatnonzero(self.numbers[placed] == number)
        near = np.setdiff1d(self.fit.hierarchy.affinity.shares[members].indices, members)
        farness = self.fit.farness_among(placed[np.r_[members, near]])[: len(members)]
        farthest_in = farness[:, : len(members)].max(axis=1)
        nearest_out = farness[:, len(members) :].min(axis=1, initial=np.inf)
        return bool((farthest_in + NOISE * abs(farthest_in) < nearest_out).all())


def count_placed(groups: Ints) -> int:
    """The number of groups of two or more, where 0 marks an item that is not placed."""
    return count_groups(groups[groups > 0])


def distinctness(fit: PaldFit, groups: Ints) -> Distinctness:
    """Test each group against the null hypothesis that it is a slice of one unimodal cloud.

    Parameters
    ----------
    fit
        Gives the items' orders. The cubic step is not needed.
    groups
        Each item's group number, or 0 if it is not placed. The numbers may have gaps.
    """
    if not fit.structured:
        return Distinctness(np.ones(groups.max() + 1), is_continuum=False)
    # A model of kinds moves its kinds apart by construction, so gaps in its orders would prove nothing.
    if (chances := fit.chance_of_merging(groups)) is not None:
        return Distinctness(chances, is_continuum=False)
    placed = fit.placed
    return find_gaps(
        groups[placed],
        fit.hierarchy.affinity,
        lambda among: fit.farness_among(placed[among]),
        fit.neighbours_among,
    )


def lasting_numbers(groups: Ints, earlier: Ints | None = None) -> Ints:
    """Renumber the groups of items that stand in the order in which they were added.

    Parameters
    ----------
    groups
        Each item's group, or 0 if it has none.
    earlier
        Each item's earlier number, or 0. A number passes to the group that shares the most items with its
        earlier holder. The other groups get numbers above all earlier ones.

    Examples
    --------
    An item that is alone comes after the groups.

    >>> lasting_numbers(np.array([3, 2, 1, 1, 1, 2, 0])).tolist()
    [3, 1, 2, 2, 2, 1, 0]
    >>> lasting_numbers(np.array([1, 1, 1, 2, 2, 3, 3]), earlier=np.array([1, 2, 2, 1, 1, 0, 0])).tolist()
    [2, 2, 2, 1, 1, 3, 3]
    """
    labels, first, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    numbers = np.zeros(len(labels), int)
    if earlier is not None:
        in_both = (groups > 0) & (earlier > 0)
        pairs, shared = np.unique(np.c_[group, earlier][in_both], axis=0, return_counts=True)
        taken = set()
        for heir, number in pairs[np.argsort(-shared, kind="stable")].tolist():
            if not numbers[heir] and number not in taken and sizes[heir] > 1:
                numbers[heir] = number
                taken.add(number)
    in_order = np.lexsort((first, sizes == 1))
    new = in_order[(numbers[in_order] == 0) & (labels[in_order] > 0)]
    highest = 0 if earlier is None else earlier.max()
    numbers[new] = highest + 1 + np.arange(len(new))
    return numbers[group]
