"""The cohesion of complete orders."""

from typing import Any

import numpy as np

from triplet_pald.arrays import Bools, Floats
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.lanes import LANES, add_products, load, minus_two_where, shares, splat, total
from triplet_pald.engine.orders import Orders

_TILE = 48
COLUMNS = 1024
"""Terms summed at once. They fit the first-level cache, and keep float32 sums within 1e-6."""


def precision(n: int) -> type[np.floating[Any]]:
    """The type that cohesion is summed in. Above 1,000 items float32 doubles the speed."""
    return np.float64 if n <= 1000 else np.float32


@inlined
def pair_cohesion(
    xs: Orders, ws: Orders, x: int, w: int, weights: tuple[Floats, int, Floats, int], start: int, stop: int
) -> tuple[float, float]:
    """The terms y = start to stop of C[x, w] and of C[w, x], for rows of two strips, whatever the orders.

    `weights` gives the array and the row of the focus weights of x, and then of w.
    """
    x_weights, x_row, w_weights, w_row = weights
    x_to_w, w_to_x = splat(xs.focus[x, ws.start + w]), splat(ws.focus[w, xs.start + x])
    to_x = to_w = splat(x_weights.dtype.type(0))
    if xs.symmetric:
        # If w is no farther from x than from y, it is in U(x, y) just when d(w, x) ≤ d(x, y).
        for y in range(start, stop, LANES):
            from_x, from_w = load(xs.focus, x, y), load(ws.focus, w, y)
            counted = (from_x >= x_to_w) & (from_w >= w_to_x)
            to_x = add_products(to_x, shares(counted, from_w > w_to_x), load(x_weights, x_row, y))
            to_w = add_products(to_w, shares(counted, from_x > x_to_w), load(w_weights, w_row, y))
    else:
        x_for_w, w_for_x = splat(xs.support[x, ws.start + w]), splat(ws.support[w, xs.start + x])
        for y in range(start, stop, LANES):
            y_to_x, y_to_w = load(xs.focus_transposed, x, y), load(ws.focus_transposed, w, y)
            x_for_y, w_for_y = load(xs.support, x, y), load(ws.support, w, y)
            w_counts = ((load(xs.focus, x, y) >= x_to_w) | (y_to_x >= y_to_w)) & (w_for_y >= w_for_x)
            x_counts = ((load(ws.focus, w, y) >= w_to_x) | (y_to_w >= y_to_x)) & (x_for_y >= x_for_w)
            to_x = add_products(to_x, shares(w_counts, w_for_y > w_for_x), load(x_weights, x_row, y))
            to_w = add_products(to_w, shares(x_counts, x_for_y > x_for_w), load(w_weights, w_row, y))
    return total(to_x), total(to_w)


@inlined
def _untied_cohesion(
    xs: Orders, ws: Orders, x: int, v: int, x_weights: Floats, w_weights: Floats, start: int, stop: int
) -> Any:
    """`pair_cohesion` of x with the rows v and w = v + 1 at once, for symmetric distances that tie with no
    other.

    Then C[x, w] = Σ over y ∉ U(x, w) of the weight of U(x, y), and both directions share one mask.
    """
    w = v + 1
    x_to_v, v_to_x = splat(xs.focus[x, ws.start + v]), splat(ws.focus[v, xs.start + x])
    x_to_w, w_to_x = splat(xs.focus[x, ws.start + w]), splat(ws.focus[w, xs.start + x])
    x_v = v_x = x_w = w_x = splat(x_weights.dtype.type(0))
    for y in range(start, stop, LANES):
        from_x, of_x = load(xs.focus, x, y), load(x_weights, x, y)
        outside_v = minus_two_where((from_x > x_to_v) & (load(ws.focus, v, y) > v_to_x))
        x_v = add_products(x_v, outside_v, of_x)
        v_x = add_products(v_x, outside_v, load(w_weights, v, y))
        outside_w = minus_two_where((from_x > x_to_w) & (load(ws.focus, w, y) > w_to_x))
        x_w = add_products(x_w, outside_w, of_x)
        w_x = add_products(w_x, outside_w, load(w_weights, w, y))
    return -0.5 * total(x_v), -0.5 * total(v_x), -0.5 * total(x_w), -0.5 * total(w_x)


@kernel
def untied_pairs(orders: Orders) -> Bools:
    """Whether `_untied_cohesion` may take each pair, as far as this strip's rows can tell."""
    untied = np.zeros((len(orders.focus), orders.n), np.bool_)
    counts = np.empty(orders.n, np.int32)
    for x in range(len(untied) * orders.symmetric):
        counts[:] = 0
        for w in range(orders.n):
            counts[np.uint32(orders.focus[x, w])] += 1
        for w in range(orders.n):
            untied[x, w] = counts[np.uint32(orders.focus[x, w])] == 1
        untied[x, orders.start + x] = False
    return untied


@kernel
def fill_cohesion(
    xs: Orders,
    ws: Orders,
    x_weights: Floats,
    w_weights: Floats,
    x_untied: Bools,
    w_untied: Bools,
    cohesion: Floats,
) -> None:
    """Fill in C[x, w] and C[w, x] for two strips.

    C[x, w] = 1/(n−1) · Σ over y ≠ x of [w ∈ U(x, y)] · support(w; x, y) / |U(x, y)|.
    """
    to_x, to_w = np.empty((_TILE, _TILE)), np.empty((_TILE, _TILE))
    untied = np.empty((_TILE + 1, _TILE), np.bool_)
    for w0 in range(0, len(w_weights), _TILE):
        for x0 in range(w0 * (xs.start == ws.start), len(x_weights), _TILE):
            w_count, x_count = min(_TILE, len(w_weights) - w0), min(_TILE, len(x_weights) - x0)
            to_x[:], to_w[:], untied[:] = 0.0, 0.0, False
            for i in range(w_count):
                for j in range(x_count):
                    untied[i, j] = x_untied[x0 + j, ws.start + w0 + i] & w_untied[w0 + i, xs.start + x0 + j]
            for y in range(0, xs.n, COLUMNS):
                stop = min(y + COLUMNS, xs.n)
                for i in range(0, w_count, 2):
                    for j in range(x_count):
                        if untied[i, j] and untied[i + 1, j]:
                            sums = _untied_cohesion(xs, ws, x0 + j, w0 + i, x_weights, w_weights, y, stop)
                            to_x[i, j] += sums[0]
                            to_w[i, j] += sums[1]
                            to_x[i + 1, j] += sums[2]
                            to_w[i + 1, j] += sums[3]
                            continue
                        for k in range(i, min(i + 2, w_count)):
                            weights = (x_weights, x0 + j, w_weights, w0 + k)
                            for_x, for_w = pair_cohesion(xs, ws, x0 + j, w0 + k, weights, y, stop)
                            to_x[k, j] += for_x
                            to_w[k, j] += for_w
            for i in range(w_count):
                for j in range(x_count):
                    cohesion[ws.start + w0 + i, xs.start + x0 + j] = to_w[i, j]
            for j in range(x_count):
                for i in range(w_count):
                    cohesion[xs.start + x0 + j, ws.start + w0 + i] = to_x[i, j]
