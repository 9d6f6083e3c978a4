"""Local depths of complete orders, without the cohesion matrix."""

from typing import Any

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.focus import COLUMNS
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.lanes import LANES, load, splat, tally, total
from triplet_pald.engine.orders import Orders

_TILE = 16


@inlined
def _margins(
    xs: Orders, ys: Orders, x_seen: Ints, y_seen: Ints, v: int, y: int, start: int, stop: int
) -> Any:
    """Among columns start to stop, the members of U(x, y) that support x, less those that support y.

    For x = v and x = v + 1 at once, since the rows of y come from the slower second-level cache.
    """
    w = min(v + 1, len(x_seen) - 1)
    v_to_y, y_to_v = splat(xs.focus[v, ys.start + y]), splat(ys.focus[y, xs.start + v])
    w_to_y, y_to_w = splat(xs.focus[w, ys.start + y]), splat(ys.focus[y, xs.start + w])
    for_v = against_v = for_w = against_w = splat(np.int16(0))
    for z in range(start, stop, LANES):
        from_y, z_to_y = load(ys.focus, y, z), load(y_seen, y, z)
        member, z_to_x = (v_to_y >= load(xs.focus, v, z)) | (y_to_v >= from_y), load(x_seen, v, z)
        for_v, against_v = (
            tally(for_v, member & (z_to_y > z_to_x)),
            tally(against_v, member & (z_to_x > z_to_y)),
        )
        member, z_to_x = (w_to_y >= load(xs.focus, w, z)) | (y_to_w >= from_y), load(x_seen, w, z)
        for_w, against_w = (
            tally(for_w, member & (z_to_y > z_to_x)),
            tally(against_w, member & (z_to_x > z_to_y)),
        )
    return int(total(for_v)) - int(total(against_v)), int(total(for_w)) - int(total(against_w))


@kernel
def depth_margins(xs: Orders, ys: Orders, x_seen: Ints, y_seen: Ints, sizes: Ints) -> tuple[Floats, Floats]:
    """Σ of margin / |U(x, y)| over the pairs of two strips: for each x, and for each y.

    The depth of x is ½ + that sum over all y, divided by 2(n−1). Counts are exact, so depths keep float64
    precision at any size. x_seen[x, z] is x's rank in z's order, and `sizes` are those of the strip of x.
    """
    of_x, of_y, n = np.zeros(len(xs.focus)), np.zeros(len(ys.focus)), xs.n
    for first in range(0, len(of_y), _TILE):
        for z in range(0, n, COLUMNS // 2):
            for v in range(0, len(of_x), 2):
                for y in range(max(first, xs.start + v + 1 - ys.start), min(first + _TILE, len(of_y))):
                    margins = _margins(xs, ys, x_seen, y_seen, v, y, z, min(z + COLUMNS // 2, n))
                    for x in range(v, min(v + 2, len(of_x), ys.start + y - xs.start)):
                        share = margins[x - v] / sizes[x, ys.start + y]
                        of_x[x] += share
                        of_y[y] -= share
    return of_x, of_y
