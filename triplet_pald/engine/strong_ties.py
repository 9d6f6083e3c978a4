"""Strong ties: the pairs whose mutual cohesion reaches the threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.cohesion import COLUMNS, pair_cohesion, precision
from triplet_pald.engine.focus import focus_weights, weigh_row
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.orders import Orders

ROUNDING = 1e-12
"""Mutual cohesion may equal the threshold exactly, and the order of a sum must not then decide."""
_FLOAT32_DOUBT = 1e-5
_TILE = 32


class StrongTies(NamedTuple):
    """Pairs with a < b, sorted."""

    a: Ints
    b: Ints
    mutual_cohesion: Floats


class Weighted(NamedTuple):
    """A strip with its focus sizes and weights. An anchor has no strong tie beyond the rank `reach`."""

    orders: Orders
    sizes: Ints
    weights: Floats
    reach: Ints


def strong_ties_of_matrix(cohesion: Floats, threshold: float) -> StrongTies:
    """The pairs with min(C[x, w], C[w, x]) ≥ threshold."""
    return _reaching(np.triu(np.minimum(cohesion, cohesion.T), 1), threshold, 0, 0)


def weighted(orders: Orders, sizes: Ints, threshold: float) -> Weighted:
    return Weighted(
        orders, sizes, focus_weights(orders, sizes, precision(orders.n)), _reach(orders, sizes, threshold)
    )


def strong_ties_between(xs: Weighted, ws: Weighted, threshold: float) -> StrongTies:
    """The same pairs between a strip and itself or a later one, without the cohesion matrix."""
    return _reaching(_mutual_block(xs, ws, threshold), threshold, xs.orders.start, ws.orders.start)


def merged(parts: Sequence[StrongTies]) -> StrongTies:
    a, b, mutual = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(a, kind="stable")
    return StrongTies(a[order], b[order], mutual[order])


def _reaching(mutual: Floats, threshold: float, first_row: int, first_column: int) -> StrongTies:
    a, b = np.divmod(np.flatnonzero(mutual >= threshold * (1 - ROUNDING)), mutual.shape[1])
    return StrongTies(a + first_row, b + first_column, mutual[a, b])


@kernel
def _reach(orders: Orders, sizes: Ints, threshold: float) -> Ints:
    """For each x, the last rank at which an item w can still have C[x, w] ≥ threshold.

    With symmetric distances, C[x, w] ≤ 1/(n−1) · Σ over y no closer to x than w of 1/|U(x, y)|. Other
    orders have no such bound.
    """
    n = orders.n
    reach, by_rank = np.full(len(sizes), n), np.empty(n)
    for x in range(len(sizes) * orders.symmetric):
        by_rank[:] = 0.0
        for y in range(n):
            by_rank[np.uint32(orders.focus[x, y])] += 1.0 / sizes[x, y]
        rank, bound = n, 0.0
        while rank > 0 and bound < (n - 1) * threshold * (1 - _FLOAT32_DOUBT):
            rank -= 1
            bound += by_rank[rank]
        reach[x] = rank
    return reach


@inlined
def _mutual(xs: Orders, ws: Orders, x: int, w: int, weights: tuple[Floats, int, Floats, int]) -> float:
    to_x = to_w = 0.0
    for y in range(0, xs.n, COLUMNS):
        for_x, for_w = pair_cohesion(xs, ws, x, w, weights, y, min(y + COLUMNS, xs.n))
        to_x += for_x
        to_w += for_w
    return min(to_x, to_w)


@kernel
def _mutual_block(of_x: Weighted, of_w: Weighted, threshold: float) -> Floats:
    """min(C[x, w], C[w, x]) for x before w, or 0 where the bound rules the pair out.

    A pair too near the threshold for float32 to call is summed again in float64.
    """
    xs, x_sizes, x_weights, x_reach = of_x
    ws, w_sizes, w_weights, w_reach = of_w
    mutual, precise = np.zeros((len(x_reach), len(w_reach))), np.zeros((2, x_weights.shape[1]))
    for first in range(0, len(x_reach), _TILE):
        for w in range(len(w_reach)):
            for x in range(first, min(first + _TILE, len(x_reach), ws.start + w - xs.start)):
                if ws.focus[w, xs.start + x] > w_reach[w] or xs.focus[x, ws.start + w] > x_reach[x]:
                    continue
                value = _mutual(xs, ws, x, w, (x_weights, x, w_weights, w))
                if abs(value - threshold) < threshold * _FLOAT32_DOUBT:
                    weigh_row(xs, x_sizes, x, precise, 0)
                    weigh_row(ws, w_sizes, w, precise, 1)
                    value = _mutual(xs, ws, x, w, (precise, 0, precise, 1))
                mutual[x, w] = value
    return mutual
