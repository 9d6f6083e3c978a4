"""Whether there is a gap between groups, or they are slices of one unimodal cloud.

Any method that seeks groups puts their borders where the items happen to be sparse. So the question is
whether a border is emptier than the emptiest one that chance offers. The least favourable null hypothesis
is that the items are scattered evenly along a line. There a border is a single point, and one wide spacing
clears it, so the p-value is multiplied by the number of places where the border could have been put. In a
thicker cloud a border is a surface, which many more items touch than the line's formulas expect. That margin
takes the place of the factor, which is therefore phased out. That step is not derived, but simulated.

Three statistics look at the border between two groups, and each uses only the items' orders:

- `_clean_gap` finds small groups that lie well apart;
- `_few_torn_items` finds round groups whose tails overlap, in any number of dimensions;
- `_few_border_items` finds groups of any shape, such as two interlocking moons.

A group is *distinct* if it has a gap to each of its nearest groups, so its p-value is the largest of theirs:
an intersection–union test. `benchmarks/claims.py` measures the level and the power.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.orders import NOISE
from triplet_pald.groups.affinity import Affinity, most_typical, typicality
from triplet_pald.groups.communities import components
from triplet_pald.groups.hierarchy import NeighboursAmong

LEVEL = 0.05
"""The level of every test that the package reports."""

FEWEST_TESTED = 5
"""Even the cleanest gap beside four items has a chance above `LEVEL` on a line."""

_RIVALS = 3
"""How many of its nearest groups a group is tested against. Farther ones are hardly ever the closest call."""
_CHANCES_ON_A_LINE = 3 * 2 * 2
"""Bonferroni's factor for the three statistics, and for a line's two end groups, which have only one border
each. The last 2 is a margin for estimated orders, whose errors bunch the items of a line a little."""
_THICK_AND_THIN = 0.2, 0.6
"""The products of the two groups' linearity and the whole set's at which that factor begins to apply, and
applies in full. They were chosen on simulated balls, discs and strips."""
_LEAST_FACTOR = 2
"""Allows for taking the best of three statistics, which are strongly correlated, in a cloud of any shape."""
_SAMPLE_OF_ALL = 200
_DISTANCES_PER_ITEM, _LEAST_DISTANCES = 64, 4_000_000
_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 500
"""Large groups are sampled, so that the test reads about as many distances as a search for neighbours."""

FarnessAmong = Callable[[Ints], Floats]
"""A function that gives a square array for some items. Sorting a row gives that item's order of them."""


class Distinctness(NamedTuple):
    """The tests of some groups.

    Attributes
    ----------
    p_values
        By group number, the p-value of the hypothesis that the group runs into another, adjusted for the
        number of groups. It is 1 for a group that is too small to test, or has no other beside it.
    is_continuum
        Whether all groups run into each other, directly or through others.
    """

    p_values: Floats
    is_continuum: bool

    @property
    def distinct(self) -> Bools:
        """By group number, whether the group has a gap around it."""
        return self.p_values <= LEVEL


def find_gaps(
    groups: Ints, affinity: Affinity, farness_among: FarnessAmong, neighbours_among: NeighboursAmong | None
) -> Distinctness:
    """Test every group against its nearest groups.

    Parameters
    ----------
    groups
        Each item's group, numbered from 1.
    affinity, neighbours_among
        They tell which groups are near each other.
    farness_among
        Gives the items' orders.
    """
    p_values = np.ones(groups.max() + 1)
    tested = np.flatnonzero(np.bincount(groups) >= FEWEST_TESTED)
    if len(tested) < 2:
        return Distinctness(p_values, is_continuum=True)
    parts = _absorb_small_groups(groups, tested, affinity)
    own, rival = _rivals(parts, affinity, neighbours_among)
    borders = np.unique(np.sort([own, rival], axis=0).T, axis=0)

    distances = max(_LEAST_DISTANCES, _DISTANCES_PER_ITEM * len(groups))
    sample_size = int(np.clip(math.sqrt(distances / len(borders)) / 2, _SMALLEST_SAMPLE, _LARGEST_SAMPLE))
    by_typicality = np.lexsort((typicality(affinity, groups), parts))
    members = np.split(by_typicality, np.searchsorted(parts[by_typicality], np.arange(len(tested))))[1:]
    samples = [_evenly_spread(of_group, sample_size) for of_group in members]
    linearity = _linearity(farness_among(_evenly_spread(by_typicality, _SAMPLE_OF_ALL)))

    def p_value_of(first: Ints, second: Ints) -> float:
        return border_p_value(farness_among(np.r_[first, second]), len(first), linearity)

    of_borders = np.array([p_value_of(samples[first], samples[second]) for first, second in borders])

    p_values[tested] = 0
    # A group that is another's rival answers for that border too.
    np.maximum.at(p_values, tested[borders], of_borders[:, None])
    p_values[tested] = _adjusted(p_values[tested])
    # Two continua may lie apart although no slice of either is distinct. Any border could part them.
    joined = components(len(tested), *borders[_adjusted(of_borders) > LEVEL].T)
    return Distinctness(p_values, is_continuum=bool(joined.max() == 1 and p_values.min() > LEVEL))


def _adjusted(p_values: Floats) -> Floats:
    """Adjust for the number of tests by Benjamini and Hochberg's method.

    In one cloud, the chance that any group is called distinct then stays at the level. Where most groups are
    distinct, it costs almost nothing.

    >>> _adjusted(np.array([0.04, 0.01, 0.9])).round(2).tolist()
    [0.06, 0.03, 0.9]
    """
    descending, adjusted = np.argsort(-p_values), np.empty(len(p_values))
    scaled = p_values[descending] * len(p_values) / np.arange(len(p_values), 0, -1)
    adjusted[descending] = np.minimum.accumulate(scaled)
    return adjusted


def _absorb_small_groups(groups: Ints, tested: Ints, affinity: Affinity) -> Ints:
    """Number the tested groups from 0, and give every other item the one that it is drawn to most, or −1.

    Left out, a few items between two groups would leave a gap where there is none.
    """
    part_of_group = np.full(groups.max() + 1, -1)
    part_of_group[tested] = np.arange(len(tested))
    parts = part_of_group[groups]
    while len(loose := np.flatnonzero(parts < 0)):
        pull = affinity.shares[loose] @ _membership(parts)
        is_drawn = pull.sum(axis=1) > 0
        if not is_drawn.any():
            break
        parts[loose[is_drawn]] = pull.argmax(axis=1)[is_drawn]
    return parts


def _membership(parts: Ints) -> csr_array:
    members = np.flatnonzero(parts >= 0)
    entries = np.ones(len(members), np.float32), (members, parts[members])
    return csr_array(entries, shape=(len(parts), parts.max() + 1))


def _rivals(parts: Ints, affinity: Affinity, neighbours_among: NeighboursAmong | None) -> tuple[Ints, Ints]:
    """Return pairs of a group and one of its nearest groups. Every group has at least one."""
    membership = _membership(parts)
    between = membership.T @ (affinity.shares @ membership)
    links = (between + between.T).tocoo()
    is_link = (links.row != links.col) & (links.data > 0)
    own, rival = links.row[is_link], links.col[is_link]
    strongest = most_typical(own, links.data[is_link], _RIVALS)

    count = membership.shape[1]
    apart = np.setdiff1d(np.arange(count), own)
    # Where only near items are known, all other groups are equally far from one that has no links.
    nearest: Ints = (np.arange(count) + 1) % count
    if len(apart) and neighbours_among is not None:
        typical = most_typical(parts, typicality(affinity, parts), 1)[-count:]
        nearest = neighbours_among(typical).items[:, 0]
    return np.r_[own[strongest], apart], np.r_[rival[strongest], nearest[apart]]


def _evenly_spread(items: Ints, size: int) -> Ints:
    """Return up to `size` of some sorted items. Unlike a random sample, it ignores how they are numbered."""
    if len(items) <= size:
        return items
    return np.asarray(items[((np.arange(size) + 0.5) * len(items) / size).astype(int)])


def border_p_value(farness: Floats, first_size: int, linearity_of_all: float = 1.0) -> float:
    """Return the p-value of the hypothesis that there is no gap between two groups.

    Parameters
    ----------
    farness
        A row for each item of both groups, whose order is that item's order of them all.
    first_size
        The first so many items are one group, and the rest the other.
    linearity_of_all
        How nearly the whole set of items forms a line, from 0 to 1.

    Examples
    --------
    >>> even, parted = np.arange(20.0), np.r_[0:10, 30:40]
    >>> [round(border_p_value(abs(line[:, None] - line), 10), 3) for line in (even, parted)]
    [1.0, 0.004]
    """
    first, second = slice(first_size), slice(first_size, None)
    sides = [
        _view_of_border(farness[own, own], farness[own, other])
        for own, other in ((first, second), (second, first))
    ]
    least_lead = min(int(side.lead.min()) for side in sides)
    nominal = min(_clean_gap(least_lead), _few_torn_items(sides), _few_border_items(sides))
    # A border with that lead on both sides could have been put at any of so many spacings.
    places = len(farness) - 2 * least_lead - 1
    thinness = np.interp(linearity_of_all * _linearity(farness, (first, second)), _THICK_AND_THIN, (0, 1))
    return min(1.0, float(nominal * max(_LEAST_FACTOR, (_CHANCES_ON_A_LINE * places) ** thinness)))


class _Side(NamedTuple):
    """How the members of one group see the border.

    Attributes
    ----------
    lead
        For each member, how many of its fellows it ranks strictly before the first outsider.
    loyalty
        For each member, the share of pairs of a fellow and an outsider in which it prefers the fellow, a tie
        counting ½: the Mann–Whitney statistic.
    """

    lead: Ints
    loyalty: Floats


def _view_of_border(to_fellows: Floats, to_outsiders: Floats) -> _Side:
    size = len(to_fellows)
    fellows = to_fellows[~np.eye(size, dtype=bool)].reshape(size, -1).astype(float)
    margin = NOISE * abs(fellows)
    outsiders = np.sort(to_outsiders, axis=1).astype(float)
    wins = _pairs_in_order(fellows + margin, outsiders)
    losses = _pairs_in_order(outsiders, fellows - margin)
    pairs = fellows.shape[1] * outsiders.shape[1]
    return _Side((fellows + margin < outsiders[:, :1]).sum(axis=1), 0.5 + (wins - losses) / (2 * pairs))


def _pairs_in_order(lower: Floats, upper: Floats) -> Ints:
    """Count, in each row, the pairs in which the entry of `lower` is strictly less than that of `upper`."""
    is_lower = np.argsort(np.hstack([upper, lower]), axis=1, kind="stable") >= upper.shape[1]
    return np.asarray((np.cumsum(is_lower, axis=1) * ~is_lower).sum(axis=1))


def _at_most(successes: float, trials: float, chance: float) -> float:
    """Return the binomial distribution function, continued to counts that are not whole."""
    return float(betainc(trials - successes, successes + 1, 1 - chance)) if successes < trials else 1.0


def _clean_gap(lead: int) -> float:
    """Return the chance that a given border on a line leaves every item a lead of k or more.

    The spacings are independent exponentials, and one exceeds the sum of the k on either side of it with the
    chance 2¹⁻ᵏ·P(Binomial(2k − 1, ⅔) < k).
    """
    return 2.0 ** (1 - lead) * _at_most(lead - 1, 2 * lead - 1, 2 / 3) if lead else 1.0


def _few_torn_items(sides: list[_Side]) -> float:
    """Return the chance of so few items with a loyalty under ⅞.

    For the slices [−1, 0] and [0, 1] of a line, the midpoint of a fellow and an outsider has a triangular
    distribution on [−½, ½], with ⅛ of it beyond ¼. So a quarter of the items are torn. Both groups count
    equally, since in the tail of a cloud the torn items all belong to the sparser one.
    """
    share = float(np.mean([np.mean(side.loyalty < 7 / 8) for side in sides]))
    trials = 4 / sum(1 / len(side.loyalty) for side in sides)
    return _at_most(share * trials, trials, 1 / 4)


def _few_border_items(sides: list[_Side]) -> float:
    """Return the chance of so few short leads, at the scale where they are fewest.

    In d dimensions the number of items with a lead under k grows as the d-th root of k. So of the leads under
    the median, at least a half are under half of it, a quarter under a quarter of it, and so on.
    """
    leads = np.concatenate([side.lead for side in sides])
    reach = int(min(np.median(side.lead) for side in sides))
    trials = int((leads < reach).sum())
    cuts = [reach >> halvings for halvings in range(1, reach.bit_length() - 1)]
    chances = [_at_most(int((leads < cut).sum()), trials, cut / reach) for cut in cuts]
    return len(chances) * min(chances) if chances else 1.0


def _linearity(farness: Floats, parts: Sequence[slice] = (slice(None),)) -> float:
    """Return how nearly some items lie along one line: about 0.9 on a line, and under 0.5 in a disc.

    The items are lined up in the order of the one at the far end. This is the share of the variance of the
    ranks within each of the `parts` that the distance along that line explains.
    """
    end = farness[farness.sum(axis=0).argmax()]
    correlations = []
    for part in parts:
        place = end[part].argsort().argsort()
        pairs = ~np.eye(len(place), dtype=bool)
        along = abs(place[:, None] - place).argsort(axis=1).argsort(axis=1)[pairs]
        ranks = farness[part, part].argsort(axis=1).argsort(axis=1)[pairs]
        correlations.append(np.corrcoef(along, ranks)[0, 1])
    return float(np.mean(correlations) ** 2)
