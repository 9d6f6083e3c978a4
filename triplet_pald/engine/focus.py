"""The focus sets of complete orders, and what follows from counting their members.

The focus of a pair is U(x, y) = {z : d(z, x) ≤ d(y, x) or d(z, y) ≤ d(x, y)}. Its size gives the weights
with which cohesion is summed, and its members' support gives the local depths.

Kernels take two strips of `Orders`: `xs` holds the rows of the anchors x, and `ys` those of the anchors y.
An index such as x is a row of its strip, and `xs.start + x` is that item's column. Loops run over tiles of
rows and columns so that what they read stays in the processor's cache.
"""

from typing import Any

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints, aligned_rows
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.orders import Orders
from triplet_pald.engine.simd import LANES, add_mask, lanes_in, load, splat, total, weight_column

_SIZE_ROWS, _SIZE_COLUMNS = 32, 4096
"""The tile for focus sizes. Four rows of this width fit the first-level cache, and a lane's count a byte."""
_FEWEST_ITEMS_IN_BYTES = 1000
"""For fewer items, narrowing the ranks saves too little to be worth compiling the kernel a second time."""
_DEPTH_ROWS, _DEPTH_COLUMNS = 16, 2048
"""The tile for depths, which read two arrays for each anchor where sizes read one."""


def focus_members(orders: Orders, x: int, y: int) -> Bools:
    """Return whether each item is in U(x, y)."""
    ranks = orders.focus[:, : orders.n]
    members: Bools = (ranks[x] <= ranks[x, y]) | (ranks[y] <= ranks[y, x])
    return members


def focus_sizes(xs: Orders, ys: Orders) -> Ints:
    """Return |U(x, y)|, with a row for each x and a column for each y.

    It is n less the items outside the focus: those that x ranks after y, and y ranks after x.
    """
    # Pairs are counted two by two, so an odd strip needs a spare row or column.
    sizes = np.full((len(xs.focus) + 1, len(ys.focus) + 1), xs.n, xs.focus.dtype)
    if xs.n >= _FEWEST_ITEMS_IN_BYTES and _fits_bytes(xs) and _fits_bytes(ys):
        xs, ys = _in_bytes(xs), _in_bytes(ys)
    _subtract_outside(xs, ys, sizes)
    return sizes[:-1, :-1]


def _fits_bytes(orders: Orders) -> bool:
    """Return whether so many distances tie that the ranks fit a byte. A vector then holds twice as many."""
    most = np.iinfo(np.int8).max
    # Most orders fail in their first row.
    return bool(orders.focus[0].max() <= most and orders.focus.max() <= most)


def _in_bytes(orders: Orders) -> Orders:
    ranks = aligned_rows(len(orders.focus), orders.n, np.int8)
    ranks[:, : orders.n] = orders.focus[:, : orders.n]
    return Orders(ranks, ranks, ranks, orders.symmetric, orders.n, orders.start)


@kernel
def _subtract_outside(xs: Orders, ys: Orders, sizes: Ints) -> None:
    """Take the number of items outside U(x, y) off each sizes[x, y]."""
    rows, columns, n = len(xs.focus), len(ys.focus), xs.n
    # Within one strip the sizes are symmetric, so only the upper triangle is counted.
    same_strip = xs.start == ys.start
    for first_y in range(0, columns, _SIZE_ROWS):
        for z in range(0, n, _SIZE_COLUMNS):
            for x in range(0, rows, 2):
                y_start = max(first_y, x) if same_strip else first_y
                for y in range(y_start, min(first_y + _SIZE_ROWS, columns), 2):
                    outside = _count_outside(xs, ys, x, y, z, min(z + _SIZE_COLUMNS, n))
                    sizes[x, y] -= outside[0]
                    sizes[x, y + 1] -= outside[1]
                    sizes[x + 1, y] -= outside[2]
                    sizes[x + 1, y + 1] -= outside[3]
    if same_strip:
        for x in range(rows):
            for y in range(x):
                sizes[x, y] = sizes[y, x]


@inlined
def _count_outside(xs: Orders, ys: Orders, x0: int, y0: int, start: int, stop: int) -> tuple[int, ...]:
    """Count the items z from `start` to `stop` outside U(x0, y0), U(x0, y1), U(x1, y0) and U(x1, y1).

    Here x1 = x0 + 1 and y1 = y0 + 1. Taking four pairs at once uses every loaded vector twice.
    """
    x_ranks, y_ranks = xs.focus, ys.focus
    x1, y1 = min(x0 + 1, len(x_ranks) - 1), min(y0 + 1, len(y_ranks) - 1)
    x0_to_y0, x0_to_y1 = splat(x_ranks[x0, ys.start + y0]), splat(x_ranks[x0, ys.start + y1])
    x1_to_y0, x1_to_y1 = splat(x_ranks[x1, ys.start + y0]), splat(x_ranks[x1, ys.start + y1])
    y0_to_x0, y0_to_x1 = splat(y_ranks[y0, xs.start + x0]), splat(y_ranks[y0, xs.start + x1])
    y1_to_x0, y1_to_x1 = splat(y_ranks[y1, xs.start + x0]), splat(y_ranks[y1, xs.start + x1])
    outside00 = outside01 = outside10 = outside11 = splat(x_ranks.dtype.type(0))
    for z in range(start, stop, lanes_in(x_ranks)):
        x0_to_z, x1_to_z = load(x_ranks, x0, z), load(x_ranks, x1, z)
        y0_to_z, y1_to_z = load(y_ranks, y0, z), load(y_ranks, y1, z)
        outside00 = add_mask(outside00, (x0_to_z > x0_to_y0) & (y0_to_z > y0_to_x0))
        outside01 = add_mask(outside01, (x0_to_z > x0_to_y1) & (y1_to_z > y1_to_x0))
        outside10 = add_mask(outside10, (x1_to_z > x1_to_y0) & (y0_to_z > y0_to_x1))
        outside11 = add_mask(outside11, (x1_to_z > x1_to_y1) & (y1_to_z > y1_to_x1))
    return total(outside00), total(outside01), total(outside10), total(outside11)


def focus_weights(orders: Orders, sizes: Ints, dtype: type[np.floating[Any]]) -> Floats:
    """Return the weights 1 / ((n−1)·|U(x, y)|) of a strip, given its focus sizes, and 0 for y = x.

    The weight of y is in column `weight_column(y)`, where the cohesion kernels read it.
    """
    weights = aligned_rows(len(sizes), orders.n, dtype)
    _fill_weights(orders, sizes, weights)
    return weights


@kernel
def _fill_weights(orders: Orders, sizes: Ints, weights: Floats) -> None:
    for x in range(len(sizes)):
        fill_weight_row(orders, sizes, x, weights, x)


@inlined
def fill_weight_row(orders: Orders, sizes: Ints, x: int, weights: Floats, row: int) -> None:
    """Write the focus weights of the strip's anchor x into `weights[row]`."""
    for y in range(orders.n):
        weights[row, weight_column(y)] = 1.0 / ((orders.n - 1.0) * sizes[x, y])
    weights[row, weight_column(orders.start + x)] = 0.0


@kernel
def self_cohesion(orders: Orders, sizes: Ints) -> Floats:
    """Return the diagonal of the cohesion matrix for a strip, given its focus sizes.

    C[x, x] = 1/(n−1) · Σ over y ≠ x of support / |U(x, y)|. An item's support for itself is 1, or ½ against
    a duplicate of it.
    """
    diagonal = np.zeros(len(sizes))
    for x in range(len(sizes)):
        itself, summed = orders.start + x, 0.0
        for y in range(orders.n):
            support = 1.0 if orders.support[x, y] > orders.support[x, itself] else 0.5
            summed += (support if y != itself else 0.0) / sizes[x, y]
        diagonal[x] = summed / (orders.n - 1)
    return diagonal


@kernel
def depth_margins(
    xs: Orders, ys: Orders, ranks_of_x: Ints, ranks_of_y: Ints, sizes: Ints
) -> tuple[Floats, Floats]:
    """Return what the pairs of two strips add to the local depths, without the cohesion matrix.

    Let margin(x, y) be the members of U(x, y) that support x, less those that support y. Then

        depth(x) = ½ + 1/(2(n−1)) · Σ over y ≠ x of margin(x, y) / |U(x, y)|.

    Margins are exact counts, so the depths keep float64 precision at any size.

    Parameters
    ----------
    xs, ys
        A strip, and the same strip or a later one.
    ranks_of_x, ranks_of_y
        The strips of the transposed support ranks: ranks_of_x[x, z] is the rank of x in the order of z.
    sizes
        The focus sizes of the strip `xs`.

    Returns
    -------
    x_sums, y_sums
        These pairs' part of the sum above, for each x and for each y.
    """
    x_sums, y_sums, n = np.zeros(len(xs.focus)), np.zeros(len(ys.focus)), xs.n
    for first_y in range(0, len(y_sums), _DEPTH_ROWS):
        y_stop = min(first_y + _DEPTH_ROWS, len(y_sums))
        for z in range(0, n, _DEPTH_COLUMNS):
            z_stop = min(z + _DEPTH_COLUMNS, n)
            for x0 in range(0, len(x_sums), 2):
                # Each pair is taken once, with item x before item y.
                for y in range(max(first_y, xs.start + x0 + 1 - ys.start), y_stop):
                    margins = _margins(xs, ys, ranks_of_x, ranks_of_y, x0, y, z, z_stop)
                    for x in range(x0, min(x0 + 2, len(x_sums), ys.start + y - xs.start)):
                        share = margins[x - x0] / sizes[x, ys.start + y]
                        x_sums[x] += share
                        y_sums[y] -= share
    return x_sums, y_sums


@inlined
def _margins(
    xs: Orders, ys: Orders, ranks_of_x: Ints, ranks_of_y: Ints, x0: int, y: int, start: int, stop: int
) -> Any:
    """Return margin(x0, y) and margin(x0 + 1, y) among the items z from `start` to `stop`.

    Two anchors share each load of the rows of y, which come from the slower second-level cache.
    """
    x1 = min(x0 + 1, len(ranks_of_x) - 1)
    x0_to_y, y_to_x0 = splat(xs.focus[x0, ys.start + y]), splat(ys.focus[y, xs.start + x0])
    x1_to_y, y_to_x1 = splat(xs.focus[x1, ys.start + y]), splat(ys.focus[y, xs.start + x1])
    for_x0 = against_x0 = for_x1 = against_x1 = splat(np.int16(0))
    for z in range(start, stop, LANES):
        y_to_z, z_to_y = load(ys.focus, y, z), load(ranks_of_y, y, z)

        in_focus = (x0_to_y >= load(xs.focus, x0, z)) | (y_to_x0 >= y_to_z)
        z_to_x = load(ranks_of_x, x0, z)
        for_x0 = add_mask(for_x0, in_focus & (z_to_y > z_to_x))
        against_x0 = add_mask(against_x0, in_focus & (z_to_x > z_to_y))

        in_focus = (x1_to_y >= load(xs.focus, x1, z)) | (y_to_x1 >= y_to_z)
        z_to_x = load(ranks_of_x, x1, z)
        for_x1 = add_mask(for_x1, in_focus & (z_to_y > z_to_x))
        against_x1 = add_mask(against_x1, in_focus & (z_to_x > z_to_y))
    return int(total(for_x0)) - int(total(against_x0)), int(total(for_x1)) - int(total(against_x1))
