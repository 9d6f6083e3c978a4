"""The prior on the items' kinds: a tree, made from the features' groups, in which every node may move.

The items are the lowest level of nodes. Above them come *cells* of a few similar items, and then ever larger
groups. A node has the kind of its parent, which it finds by one of three *routes*:

- its own group in the next level, as the features have it;
- a group of that level in which it has neighbours, in proportion to its affinity with them;
- a far one. An item then joins any cell. A higher node becomes a *root*, and draws its kind from a Chinese
  restaurant process, so that the number of kinds is open.

Each level's share of each route is learnt. Where nodes keep to their own groups, one answer speaks for many
items. Where the features mislead, they take the far route, and the features have no say. Items without
features always take it, and spare cells give them room.

Given the answers, the tree is sampled by Gibbs sweeps. A node moves with all the items below it. So one kind
of step corrects a single item, moves a cell, and merges or splits whole groups. A sweep takes time in
proportion to the answers and the nodes, times the levels.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.groups.communities import number_by_size
from triplet_pald.model.feature_prior import ItemFeatures

OWN, NEAR, FAR = range(3)
"""The routes."""

_ITEM_ROUTES, _INNER_ROUTES, _MAIN_ROUTES = (0.5, 0.42, 0.08), (0.75, 0.15, 0.1), (0.15, 0.1, 0.75)
"""The routes' expected shares before any answer: for items, below the features' main level, and from it up.
They make the features' main groups the likeliest kinds. They are first guesses, which answers revise."""
_LEVEL_RATIO = 2.5
"""Each level of the tree has at least this many times the nodes of the next. Closer levels would add time
to every sweep, and say much the same. The main groups' first parts are the one exception."""
_LARGEST_PART = 3 / 4
"""A group counts as divided once no part has more of its items. Smaller parts can leave cell by cell."""
_SPARE_CELLS_PER_ROOT, _FEWEST_SPARE_CELLS = 1.5, 3
"""Items without features get so many cells times the square root of their number, and these few more. That
is somewhat above the √n kinds that are commonly taken as the most worth seeking."""
_CELL_CONCENTRATION, _SPARE_CONCENTRATION = 2.0, 0.3
"""The Dirichlet prior on the cell that a far item joins. Spare cells fall empty unless they are needed."""


class KindPrior(NamedTuple):
    """The tree, as the kernels read it. Nodes are numbered level by level, from the items up.

    Attributes
    ----------
    level_starts
        The nodes of level k are those from level_starts[k] to level_starts[k + 1].
    own
        Each node's own group, or −1 if it has none.
    near_starts, near, nearness
        A sparse row for each node: the groups in which it has neighbours, and their shares.
    routes
        For each level, the expected share of each route.
    cell_concentration
        For each cell, its parameter in the Dirichlet prior on where far items go.
    main_level
        The level whose nodes start as the kinds.
    """

    level_starts: Ints
    own: Ints
    near_starts: Ints
    near: Ints
    nearness: Floats
    routes: Floats
    cell_concentration: Floats
    main_level: int

    @property
    def has_features(self) -> bool:
        """Whether the tree comes from features."""
        return len(self.near) > 0


def kind_prior(n: int, features: ItemFeatures | None) -> KindPrior:
    """Return the prior for `n` items. Without features, it is a mixture with more cells than are needed."""
    known = np.empty(0, int) if features is None else np.flatnonzero(features.known)
    levels, main_level = ([np.empty(0, int)], 1) if features is None else _spaced_levels(features)
    spare = _FEWEST_SPARE_CELLS + math.ceil(_SPARE_CELLS_PER_ROOT * math.sqrt(n - len(known)))
    cells = levels[0].max(initial=-1) + 1
    starts = np.cumsum([0, n, cells + spare, *(groups.max() + 1 for groups in levels[1:])])
    # For each level, the node in which each item with features lies.
    nodes = [known, *(start + groups for start, groups in zip(starts[1:], levels, strict=False))]

    own, near = np.full(starts[-1], -1), csr_array((starts[-1], starts[-1]))
    if features is not None:
        pairs = features.hierarchy.affinity.shares.tocoo()
        for children, parents in pairwise(nodes):
            own[children] = parents
            outward = children[pairs.row] != children[pairs.col]
            ends = children[pairs.row[outward]], parents[pairs.col[outward]]
            near = near + csr_array((pairs.data[outward], ends), shape=near.shape)
    nearness = near.data / np.repeat(near.sum(axis=1), np.diff(near.indptr))

    upper = [_INNER_ROUTES if level < main_level else _MAIN_ROUTES for level in range(1, len(nodes))]
    return KindPrior(
        level_starts=starts,
        own=own,
        near_starts=near.indptr.astype(np.int64),
        near=near.indices.astype(np.int64),
        nearness=nearness.astype(float),
        routes=np.array([_ITEM_ROUTES, *upper]),
        cell_concentration=np.repeat([_CELL_CONCENTRATION, _SPARE_CONCENTRATION], [cells, spare]),
        main_level=main_level,
    )


def _spaced_levels(features: ItemFeatures) -> tuple[list[Ints], int]:
    """Return some of the features' levels from fine to coarse, and the tree's level of the main one."""
    hierarchy = features.hierarchy
    main, finest = hierarchy.main, hierarchy.levels[-1]
    chosen = [main]
    for groups in hierarchy.levels:
        if _LEVEL_RATIO * chosen[0].max() <= groups.max() <= finest.max() / _LEVEL_RATIO:
            chosen.insert(0, groups)
    if finest.max() > main.max():
        chosen.insert(0, finest)
        between = [groups for groups in hierarchy.levels if main.max() < groups.max() < chosen[-2].max()]
        if (parts := _first_parts(main, between)).max() > main.max():
            chosen.insert(-1, parts)
    main_level = len(chosen)
    for groups in hierarchy.levels[::-1]:
        if 1 < groups.max() <= chosen[-1].max() / _LEVEL_RATIO:
            chosen.append(groups)
    return [groups - 1 for groups in chosen], main_level


def _first_parts(main: Ints, finer_levels: list[Ints]) -> Ints:
    """Divide each main group as the coarsest of the finer levels does that takes a fair share off it.

    A main group may hold two kinds. Unless each is a node, one could leave only cell by cell, which the prior
    makes so unlikely that dozens of answers would not part them.

    >>> finer = [np.array([1, 1, 2, 2, 3, 3]), np.array([1, 2, 3, 3, 4, 5])]
    >>> _first_parts(np.array([1, 1, 1, 1, 2, 2]), finer).tolist()
    [1, 1, 2, 2, 3, 4]
    """
    sizes, parts = np.bincount(main), main
    for groups in finer_levels[::-1]:
        largest_part = np.zeros_like(sizes)
        np.maximum.at(largest_part, main, np.bincount(groups)[groups])
        is_divided = largest_part <= _LARGEST_PART * sizes
        parts = np.where(is_divided[main], groups + parts.max(), parts)
    return number_by_size(parts)


_UNUSED_KIND = -1
_LEAST_LOG_ODDS = -600.0
"""Keeps every route possible: a float64's exponential underflows below about −708."""
_ROUNDING = 1e-9
"""A mass that subtractions have brought below this is 0."""


class AnswersByItem(NamedTuple):
    """The answers, by the items that they show.

    Attributes
    ----------
    starts, row, shown
        The entries from starts[i] to starts[i + 1] are the answers that show item i: their row in the
        evidence, and their anchor, first option and second option.
    log_likelihood
        For each row, its log-likelihood if only the second option has the anchor's kind, if both or neither
        have, and if only the first has.
    """

    starts: Ints
    row: Ints
    shown: Ints
    log_likelihood: Floats


class TreeState(NamedTuple):
    """One state of the tree, which `sweep` updates in place.

    Attributes
    ----------
    parent, route, kind
        For each node, its parent (−1 for a root), the route by which it came there, and its kind.
    is_asked
        For each node, whether any answer shows an item below it.
    route_shares
        For each level, the probability of each route.
    cell_shares
        For each cell, the probability that a far item joins it.
    """

    parent: Ints
    route: Ints
    kind: Ints
    is_asked: Ints
    route_shares: Floats
    cell_shares: Floats


class _Gains(NamedTuple):
    """The `odds` of each kind for one node, against a kind of its own. They are 1 but for the `touched`."""

    odds: Floats
    touched: Ints
    touched_by: Ints


@kernel
def sweep(
    prior: KindPrior,
    answers: AnswersByItem,
    state: TreeState,
    concentration: float,
    all_items: bool,
    random: np.random.Generator,
) -> None:
    """Draw every node's parent from its conditional distribution, level by level from the items up.

    Nothing depends on an item that no answer shows. So unless `all_items` is set, its kind is left stale.
    """
    n, nodes = prior.level_starts[1], prior.level_starts[-1]
    parent, kind, slots = state.parent, state.kind, nodes - n + 1
    gains = _Gains(np.zeros(slots), np.empty(slots, np.int64), np.full(slots, -1))
    # The far route picks a kind by its mass: for an item that of its cells, and higher up that of its roots.
    by_cells, by_roots = np.zeros(slots), np.zeros(slots)
    for cell in range(len(state.cell_shares)):
        by_cells[kind[n + cell]] += state.cell_shares[cell]
    for node in range(n, nodes):
        by_roots[kind[node]] += parent[node] < 0
    roots, cumulative_cells, free_slot = by_roots.sum(), np.cumsum(state.cell_shares), 0

    # The items below each node of the present level, as a linked list.
    owner, first_item, next_item = np.arange(n), np.full(nodes, -1), np.empty(n, np.int64)
    if not all_items:
        owner[answers.starts[1:] == answers.starts[:-1]] = -1
    for level in range(len(prior.level_starts) - 1):
        for item in range(n):
            if level > 0 and owner[item] >= 0:
                owner[item] = parent[owner[item]]
            if owner[item] >= 0:
                next_item[item], first_item[owner[item]] = first_item[owner[item]], item

        for node in range(prior.level_starts[level], prior.level_starts[level + 1]):
            if level == 0 and owner[node] < 0:
                continue
            if parent[node] < 0:
                by_roots[kind[node]] -= 1
                roots -= 1
            count = _sum_gains(answers, kind, owner, node, first_item[node], next_item, gains)
            state.is_asked[node] = count > 0
            untouched = _exponentiate(gains, count)

            mass, whole = (by_cells, 1.0) if level == 0 else (by_roots, roots + concentration)
            untouched_mass, far = whole, 0.0
            for k in gains.touched[:count]:
                untouched_mass -= mass[k]
                far += mass[k] * gains.odds[k]
            untouched_mass = untouched_mass if untouched_mass > _ROUNDING else 0.0
            far += untouched_mass * untouched
            chosen, route = _draw_route(
                prior, state, gains, level, node, untouched, far / whole, random.random()
            )

            if route == FAR:
                new_kind = _draw_touched(gains, count, mass, random.random() * far)
                if level == 0:
                    chosen = n + _draw_cell(state, gains, node, new_kind, cumulative_cells, by_cells, random)
                else:
                    if new_kind == _UNUSED_KIND:
                        drawn = random.random() * untouched_mass - concentration
                        new_kind = _draw_untouched(gains, node, by_roots, drawn)
                    if new_kind == _UNUSED_KIND:
                        while by_roots[free_slot] > 0:
                            free_slot = (free_slot + 1) % slots
                        new_kind = free_slot
                    by_roots[new_kind] += 1
                    roots += 1
                    kind[node] = new_kind
            if chosen >= 0:
                kind[node] = kind[chosen]
            parent[node], state.route[node] = chosen, route
            item = first_item[node]
            while item >= 0:
                kind[item], item = kind[node], next_item[item]

    for node in range(nodes - 1, n - 1, -1):
        if parent[node] >= 0:
            kind[node] = kind[parent[node]]


@inlined
def _sum_gains(
    answers: AnswersByItem, kind: Ints, owner: Ints, node: int, item: int, next_item: Ints, gains: _Gains
) -> int:
    """Sum the log-odds of every kind that the answers about a node's items touch. Return their number."""
    count = 0
    while item >= 0:
        for entry in range(answers.starts[item], answers.starts[item + 1]):
            a, b, c = answers.shown[entry, 0], answers.shown[entry, 1], answers.shown[entry, 2]
            has_a, has_b, has_c = owner[a] == node, owner[b] == node, owner[c] == node
            # An answer that shows several of the node's items counts once, for the first of them.
            if item != (a if has_a else b if has_b else c):
                continue
            of_a = _UNUSED_KIND if has_a else kind[a]
            of_b = _UNUSED_KIND if has_b else kind[b]
            of_c = _UNUSED_KIND if has_c else kind[c]
            if of_b == of_c:
                continue
            row = answers.row[entry]
            apart = answers.log_likelihood[row, 1 + (of_a == of_b) - (of_a == of_c)]
            # Only taking the kind of an item across the question, anchor to option, changes anything.
            for k in (of_b, of_c) if has_a else (of_a, _UNUSED_KIND):
                if k == _UNUSED_KIND:
                    continue
                if gains.touched_by[k] != node:
                    gains.touched_by[k], gains.odds[k], gains.touched[count] = node, 0.0, k
                    count += 1
                lead = (of_b == k or has_b) - (of_c == k or has_c)
                gains.odds[k] += answers.log_likelihood[row, 1 + lead] - apart
        item = next_item[item]
    return count


@inlined
def _exponentiate(gains: _Gains, count: int) -> float:
    """Turn the log-odds into odds of at most 1, and return those of an untouched kind on that scale."""
    highest = 0.0
    for k in gains.touched[:count]:
        highest = max(highest, gains.odds[k])
    for k in gains.touched[:count]:
        gains.odds[k] = np.exp(max(gains.odds[k] - highest, _LEAST_LOG_ODDS))
    return float(np.exp(max(-highest, _LEAST_LOG_ODDS)))


@inlined
def _odds(gains: _Gains, node: int, kind: int, untouched: float) -> float:
    return float(gains.odds[kind]) if gains.touched_by[kind] == node else untouched


@inlined
def _draw_route(
    prior: KindPrior,
    state: TreeState,
    gains: _Gains,
    level: int,
    node: int,
    untouched: float,
    far_odds: float,
    uniform: float,
) -> tuple[int, int]:
    """Return the node's parent and route. On the far route the parent is left open, as −1."""
    if prior.own[node] < 0:
        return -1, FAR
    shares, entries = state.route_shares[level], range(prior.near_starts[node], prior.near_starts[node + 1])
    own, near = shares[OWN] * _odds(gains, node, state.kind[prior.own[node]], untouched), 0.0
    for entry in entries:
        near += prior.nearness[entry] * _odds(gains, node, state.kind[prior.near[entry]], untouched)
    drawn = uniform * (own + shares[NEAR] * near + shares[FAR] * far_odds) - own
    if drawn < 0:
        return prior.own[node], OWN
    for entry in entries:
        odds = _odds(gains, node, state.kind[prior.near[entry]], untouched)
        drawn -= shares[NEAR] * prior.nearness[entry] * odds
        if drawn < 0:
            return prior.near[entry], NEAR
    return -1, FAR


@inlined
def _draw_touched(gains: _Gains, count: int, mass: Floats, drawn: float) -> int:
    """Return the touched kind at which the sum of mass · odds passes `drawn`, if any does."""
    for k in gains.touched[:count]:
        drawn -= mass[k] * gains.odds[k]
        if drawn < 0:
            return int(k)
    return _UNUSED_KIND


@inlined
def _draw_untouched(gains: _Gains, node: int, mass: Floats, drawn: float) -> int:
    """Return the untouched kind at which the sum of the masses passes `drawn`, unless that is negative."""
    if drawn >= 0:
        for k in range(len(mass)):
            if gains.touched_by[k] != node:
                drawn -= mass[k]
                if drawn < 0:
                    return k
    return _UNUSED_KIND


@kernel
def _draw_cell(
    state: TreeState,
    gains: _Gains,
    item: int,
    kind: int,
    cumulative: Floats,
    by_cells: Floats,
    random: np.random.Generator,
) -> int:
    """Draw a cell by its share, among those of one kind or, if none is given, of the untouched kinds."""
    cells = len(cumulative)
    kinds = state.kind[len(state.kind) - len(by_cells) + 1 :]
    if kind == _UNUSED_KIND:
        # Most kinds are untouched, so that a cell drawn from all will usually do.
        cell = min(int(np.searchsorted(cumulative, random.random())), cells - 1)
        if gains.touched_by[kinds[cell]] != item:
            return cell
    # Weighted reservoir sampling takes one pass, and no total.
    chosen, summed, threshold = 0, 0.0, 0.0
    for cell in range(cells):
        if kinds[cell] == kind or (kind == _UNUSED_KIND and gains.touched_by[kinds[cell]] != item):
            summed += state.cell_shares[cell]
            if summed > threshold:
                chosen, threshold = cell, summed / (1 - random.random())
    return chosen
