"""The cohesion matrix of complete orders.

    C[x, w] = 1/(n−1) · Σ over y ≠ x of [w ∈ U(x, y)] · support(w; x, y) / |U(x, y)|,

where support(w; x, y) is 1 if w is closer to x than to y, ½ if it is equally close, and otherwise 0.

Strips and tiles are as in `focus`. C[x, w] and C[w, x] read the same rows, so they are summed together. A
name such as `x_to_w` is the rank of w in the order of x.
"""

from typing import Any

import numpy as np

from triplet_pald.arrays import Bools, Floats
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.orders import Orders
from triplet_pald.engine.simd import LANES, add_products, load, minus_two_where, splat, support_values, total

TILE_COLUMNS = 2048
"""The most terms that are summed at once, which keeps float32 sums within 1e-6."""
_TIED_TILE, _UNTIED_TILE = (16, TILE_COLUMNS), (48, TILE_COLUMNS // 2)
"""The rows and columns of a tile, which fits the second-level cache. Long rows spread the cost of starting
and ending a sum. The untied path reads three rows at once, which must fit the first-level cache."""
_MOST_ITEMS_IN_FLOAT64 = 1000


def precision(n: int) -> type[np.floating[Any]]:
    """Return the type in which the cohesion of `n` items is summed. float32 is twice as fast."""
    return np.float64 if n <= _MOST_ITEMS_IN_FLOAT64 else np.float32


@inlined
def pair_cohesion(
    xs: Orders, ws: Orders, x: int, w: int, weights: tuple[Floats, int, Floats, int], start: int, stop: int
) -> tuple[float, float]:
    """Return the terms y = `start` to `stop` of C[x, w] and of C[w, x]. This holds for any orders.

    `x` and `w` are rows of the strips `xs` and `ws`. `weights` gives the array and the row that hold the
    focus weights of x, and then those of w.
    """
    x_weights, x_row, w_weights, w_row = weights
    x_to_w, w_to_x = splat(xs.focus[x, ws.start + w]), splat(ws.focus[w, xs.start + x])
    c_xw = c_wx = splat(x_weights.dtype.type(0))
    if xs.symmetric:
        # Support needs d(w, x) ≤ d(w, y). Given that, w is in U(x, y) exactly when d(w, x) ≤ d(x, y). Those
        # two conditions are symmetric in x and w, so one mask serves both directions.
        for y in range(start, stop, LANES):
            x_to_y, w_to_y = load(xs.focus, x, y), load(ws.focus, w, y)
            counted = (x_to_y >= x_to_w) & (w_to_y >= w_to_x)
            c_xw = add_products(c_xw, support_values(counted, w_to_y > w_to_x), load(x_weights, x_row, y))
            c_wx = add_products(c_wx, support_values(counted, x_to_y > x_to_w), load(w_weights, w_row, y))
    else:
        # Membership reads the focus ranks ("to"), and support reads the support ranks ("for").
        x_for_w, w_for_x = splat(xs.support[x, ws.start + w]), splat(ws.support[w, xs.start + x])
        for y in range(start, stop, LANES):
            y_to_x, y_to_w = load(xs.focus_transposed, x, y), load(ws.focus_transposed, w, y)
            x_for_y, w_for_y = load(xs.support, x, y), load(ws.support, w, y)
            w_in_focus = (load(xs.focus, x, y) >= x_to_w) | (y_to_x >= y_to_w)
            x_in_focus = (load(ws.focus, w, y) >= w_to_x) | (y_to_w >= y_to_x)
            w_support = support_values(w_in_focus & (w_for_y >= w_for_x), w_for_y > w_for_x)
            x_support = support_values(x_in_focus & (x_for_y >= x_for_w), x_for_y > x_for_w)
            c_xw = add_products(c_xw, w_support, load(x_weights, x_row, y))
            c_wx = add_products(c_wx, x_support, load(w_weights, w_row, y))
    return total(c_xw), total(c_wx)


@inlined
def _untied_cohesion(
    xs: Orders, ws: Orders, x: int, v: int, x_weights: Floats, w_weights: Floats, start: int, stop: int
) -> Any:
    """Return the terms y = `start` to `stop` of C[x, v], C[v, x], C[x, w] and C[w, x], where w = v + 1.

    This is the fast path, for the pairs that `untied_pairs` allows. Support is then never ½, and C[x, w] is
    the sum of the weights of U(x, y) over the y outside U(x, w).
    """
    w = v + 1
    x_to_v, v_to_x = splat(xs.focus[x, ws.start + v]), splat(ws.focus[v, xs.start + x])
    x_to_w, w_to_x = splat(xs.focus[x, ws.start + w]), splat(ws.focus[w, xs.start + x])
    c_xv = c_vx = c_xw = c_wx = splat(x_weights.dtype.type(0))
    for y in range(start, stop, LANES):
        x_to_y, x_weight = load(xs.focus, x, y), load(x_weights, x, y)
        outside_v = minus_two_where((x_to_y > x_to_v) & (load(ws.focus, v, y) > v_to_x))
        c_xv = add_products(c_xv, outside_v, x_weight)
        c_vx = add_products(c_vx, outside_v, load(w_weights, v, y))
        outside_w = minus_two_where((x_to_y > x_to_w) & (load(ws.focus, w, y) > w_to_x))
        c_xw = add_products(c_xw, outside_w, x_weight)
        c_wx = add_products(c_wx, outside_w, load(w_weights, w, y))
    # The factor −½ undoes that of `minus_two_where`.
    return -0.5 * total(c_xv), -0.5 * total(c_vx), -0.5 * total(c_xw), -0.5 * total(c_wx)


@kernel
def untied_pairs(orders: Orders) -> Bools:
    """Return, for each anchor x of a strip and each item w, whether no other item shares w's rank.

    A pair can take the fast path if that holds in both directions and the distances are symmetric.
    """
    untied = np.zeros((len(orders.focus), orders.n), np.bool_)
    if not orders.symmetric:
        return untied
    items_at_rank = np.empty(orders.n, np.int32)
    for x in range(len(untied)):
        items_at_rank[:] = 0
        # An unsigned index spares Numba's check for a negative one.
        for w in range(orders.n):
            items_at_rank[np.uint32(orders.focus[x, w])] += 1
        for w in range(orders.n):
            untied[x, w] = items_at_rank[np.uint32(orders.focus[x, w])] == 1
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
    """Write C[x, w] and C[w, x] for all pairs of two strips.

    Parameters
    ----------
    xs, ws
        The strips, which may be the same one.
    x_weights, w_weights
        Their `focus_weights`.
    x_untied, w_untied
        Their `untied_pairs`.
    cohesion
        The whole n × n matrix, to write into.
    """
    rows, columns = _UNTIED_TILE if 2 * x_untied[0].sum() > xs.n else _TIED_TILE
    # A tile of rows x stays in the cache while all rows w pass by. Within it, j counts the rows x.
    w_count = len(w_weights)
    c_xw, c_wx = np.empty((w_count, rows)), np.empty((w_count, rows))
    untied = np.empty((w_count + 1, rows), np.bool_)
    for x0 in range(0, len(x_weights), rows):
        x_count = min(rows, len(x_weights) - x0)
        first_w = x0 if xs.start == ws.start else 0
        c_xw[:], c_wx[:], untied[:] = 0.0, 0.0, False
        for w in range(first_w, w_count):
            for j in range(x_count):
                untied[w, j] = x_untied[x0 + j, ws.start + w] & w_untied[w, xs.start + x0 + j]

        for y in range(0, xs.n, columns):
            stop = min(y + columns, xs.n)
            for v in range(first_w, w_count, 2):
                for j in range(x_count):
                    if untied[v, j] and untied[v + 1, j]:
                        sums = _untied_cohesion(xs, ws, x0 + j, v, x_weights, w_weights, y, stop)
                        c_xw[v, j] += sums[0]
                        c_wx[v, j] += sums[1]
                        c_xw[v + 1, j] += sums[2]
                        c_wx[v + 1, j] += sums[3]
                        continue
                    for w in range(v, min(v + 2, w_count)):
                        weights = (x_weights, x0 + j, w_weights, w)
                        xw_terms, wx_terms = pair_cohesion(xs, ws, x0 + j, w, weights, y, stop)
                        c_xw[w, j] += xw_terms
                        c_wx[w, j] += wx_terms

        # Two loops, so that each writes along the rows of the large matrix.
        for w in range(first_w, w_count):
            for j in range(x_count):
                cohesion[ws.start + w, xs.start + x0 + j] = c_wx[w, j]
        for j in range(x_count):
            for w in range(first_w, w_count):
                cohesion[xs.start + x0 + j, ws.start + w] = c_xw[w, j]
