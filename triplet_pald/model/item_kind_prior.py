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
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from triplet_pald.arrays import Floats, Ints
from triplet_pald.model.feature_prior import ItemFeatures

OWN, NEAR, FAR = range(3)
"""The routes."""

_ITEM_ROUTES, _INNER_ROUTES, _MAIN_ROUTES = (0.5, 0.42, 0.08), (0.75, 0.15, 0.1), (0.15, 0.1, 0.75)
"""The routes' expected shares before any answer: for items, below the features' main level, and from it up.
They make the features' main groups the likeliest kinds. They are first guesses, which answers revise."""
_LEVEL_RATIO = 2.5
"""Each level of the tree has at least this many times the nodes of the next. Closer levels would add time
to every sweep, and say much the same."""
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
    main_level = len(chosen)
    for groups in hierarchy.levels[::-1]:
        if 1 < groups.max() <= chosen[-1].max() / _LEVEL_RATIO:
            chosen.append(groups)
    return [groups - 1 for groups in chosen], main_level
