"""Focus sets of complete orders: their members, their sizes, and the weights that follow from them."""

from typing import Any

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.lanes import LANES, aligned_rows, load, splat, tally, total, weight_column
from triplet_pald.engine.orders import Orders

_TILE = 32
COLUMNS = 4096
"""Columns counted at once: four rows of them fit the first-level cache, and their count fits 16 bits."""


def focus_members(orders: Orders, x: int, y: int) -> Bools:
    """U(x, y) = {z : d(z, x) ≤ d(y, x) or d(z, y) ≤ d(x, y)}."""
    ranks = orders.focus[:, : orders.n]
    members: Bools = (ranks[x] <= ranks[x, y]) | (ranks[y] <= ranks[y, x])
    return members


def focus_weights(orders: Orders, sizes: Ints, dtype: type[np.floating[Any]]) -> Floats:
    """1 / ((n−1)·|U(x, y)|) for a strip, zero for y = x, in the layout that the cohesion kernels read."""
    weights = aligned_rows(len(sizes), orders.n, dtype)
    _weigh_rows(orders, sizes, weights)
    return weights


@inlined
def weigh_row(orders: Orders, sizes: Ints, x: int, weights: Floats, row: int) -> None:
    """weights[row] = the focus weights of the strip's row x."""
    for y in range(orders.n):
        weights[row, weight_column(y)] = 1.0 / ((orders.n - 1.0) * sizes[x, y])
    weights[row, weight_column(orders.start + x)] = 0.0


@kernel
def _weigh_rows(orders: Orders, sizes: Ints, weights: Floats) -> None:
    for x in range(len(sizes)):
        weigh_row(orders, sizes, x, weights, x)


@kernel
def own_cohesion(orders: Orders, sizes: Ints) -> Floats:
    """C[x, x] = 1/(n−1) · Σ over y ≠ x of (½ if y duplicates x, else 1) / |U(x, y)|, for a strip."""
    own = np.zeros(len(sizes))
    for x in range(len(sizes)):
        itself, summed = orders.start + x, 0.0
        for y in range(orders.n):
            summed += (
                (y != itself)
                * (1.0 if orders.support[x, y] > orders.support[x, itself] else 0.5)
                / sizes[x, y]
            )
        own[x] = summed / (orders.n - 1)
    return own


@inlined
def _count_outside(xs: Orders, ys: Orders, x0: int, y0: int, start: int, stop: int) -> tuple[int, ...]:
    """Among columns start to stop, the items outside the foci of rows x0 and x0 + 1 with y0 and y0 + 1."""
    of_x, of_y = xs.focus, ys.focus
    x1, y1 = min(x0 + 1, len(of_x) - 1), min(y0 + 1, len(of_y) - 1)
    x0_y0, x0_y1 = splat(of_x[x0, ys.start + y0]), splat(of_x[x0, ys.start + y1])
    x1_y0, x1_y1 = splat(of_x[x1, ys.start + y0]), splat(of_x[x1, ys.start + y1])
    y0_x0, y0_x1 = splat(of_y[y0, xs.start + x0]), splat(of_y[y0, xs.start + x1])
    y1_x0, y1_x1 = splat(of_y[y1, xs.start + x0]), splat(of_y[y1, xs.start + x1])
    out00 = out01 = out10 = out11 = splat(np.int16(0))
    for z in range(start, stop, LANES):
        from_x0, from_x1 = load(of_x, x0, z), load(of_x, x1, z)
        from_y0, from_y1 = load(of_y, y0, z), load(of_y, y1, z)
        out00 = tally(out00, (from_x0 > x0_y0) & (from_y0 > y0_x0))
        out01 = tally(out01, (from_x0 > x0_y1) & (from_y1 > y1_x0))
        out10 = tally(out10, (from_x1 > x1_y0) & (from_y0 > y0_x1))
        out11 = tally(out11, (from_x1 > x1_y1) & (from_y1 > y1_x1))
    return total(out00), total(out01), total(out10), total(out11)


@kernel
def focus_sizes(xs: Orders, ys: Orders) -> Ints:
    """|U(x, y)| = n − #{z : z ranks after y for x, and after x for y}, for the pairs of two strips."""
    rows, columns, n = len(xs.focus), len(ys.focus), xs.n
    sizes = np.empty((rows + 1, columns + 1), xs.focus.dtype)
    sizes[:] = n
    one_strip = xs.start == ys.start
    for first in range(0, columns, _TILE):
        for z in range(0, n, COLUMNS):
            for x in range(0, rows, 2):
                for y in range(max(first, x * one_strip), min(first + _TILE, columns), 2):
                    counts = _count_outside(xs, ys, x, y, z, min(z + COLUMNS, n))
                    sizes[x, y] -= counts[0]
                    sizes[x, y + 1] -= counts[1]
                    sizes[x + 1, y] -= counts[2]
                    sizes[x + 1, y + 1] -= counts[3]
    for x in range(rows * one_strip):
        for y in range(x):
            sizes[x, y] = sizes[y, x]
    return sizes[:rows, :columns]
