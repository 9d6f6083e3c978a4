"""Every anchor's order of the items, as ranks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import kernel, map_rows
from triplet_pald.engine.lanes import aligned_rows

NOISE = 1e-9
"""Distances that are neighbours in sorted order and this close, relative to their size, are tied."""

Rows = Callable[[int, int], NDArray[Any]]
"""Gives rows start to stop of a square matrix of finite numbers, smaller meaning closer."""


class Orders(NamedTuple):
    """The rows from `start` on of n anchors' dense ranks: from 0, equal where tied, and padded with −1.

    focus[x, z] ranks d(z, x) among all z, and support[z, x] ranks d(z, x) among all x. They are one array
    unless the distances are asymmetric. `symmetric` says that the ranks come from symmetric distances,
    which lets the kernels take shortcuts; other orders need `focus_transposed` too.
    """

    focus: Ints
    support: Ints
    focus_transposed: Ints
    symmetric: bool
    n: int
    start: int = 0

    def strips(self, rows: int) -> list["Orders"]:
        """Views of so many rows each. The cubic kernels work on two strips at a time, wherever those are."""
        strips = []
        for start in range(0, self.n, rows):
            # Arrays that are one stay one, so that a strip is sent to a worker only once.
            views = {id(ranks): ranks[start : start + rows] for ranks in self[:3]}
            focus, support, transposed = (views[id(ranks)] for ranks in self[:3])
            strips.append(Orders(focus, support, transposed, self.symmetric, self.n, start))
        return strips


def symmetric_orders(ranks: Ints) -> Orders:
    """Orders from the ranked rows of a symmetric matrix."""
    return Orders(ranks, ranks, ranks, True, len(ranks))


def symmetric_strip(rows: Rows, n: int, start: int, stop: int) -> Orders:
    """One strip of them, from the matrix's rows."""
    ranks = rank_rows(lambda first, last: rows(start + first, start + last), n, stop - start)
    return Orders(ranks, ranks, ranks, True, n, start)


def general_orders(support: Ints, focus: Ints | None = None) -> Orders:
    """Orders that need not come from symmetric distances. Without `focus`, both read the anchor's row."""
    focus = support if focus is None else focus
    return Orders(focus, support, joined([focus[:, : len(focus)].T]), False, len(focus))


def joined(blocks: list[NDArray[Any]]) -> NDArray[Any]:
    """The blocks side by side, in rows that the kernels can load."""
    strip = aligned_rows(len(blocks[0]), sum(block.shape[1] for block in blocks), blocks[0].dtype)
    np.concatenate(blocks, axis=1, out=strip[:, : sum(block.shape[1] for block in blocks)])
    return strip


def rank_rows(rows: Rows, n: int, count: int | None = None) -> Ints:
    """Rank each row, or the first `count`, of a matrix that is never held whole."""
    ranks = aligned_rows(count or n, n, np.int16 if n <= np.iinfo(np.int16).max else np.int32)
    column_mask = (1 << n.bit_length()) - 1

    def rank_tile(start: int, stop: int) -> None:
        keys = _sort_keys(_as_floats(rows(start, stop)), column_mask)
        keys.sort(axis=1)
        _assign_ranks(keys, column_mask, ranks[start:stop])

    map_rows(rank_tile, len(ranks), rows=32, label=None if count else "Ranking")
    return ranks


def rank_matrix(matrix: NDArray[Any]) -> Ints:
    """Rank each row.

    >>> rank_matrix(np.array([[0, 0.3 - 0.1, 0.5 - 0.3], [2, 0, 1], [1, 5, 0]]))[:, :3].tolist()
    [[0, 1, 1], [2, 0, 1], [1, 2, 0]]
    """
    return rank_rows(lambda start, stop: matrix[start:stop], len(matrix))


def _as_floats(block: NDArray[Any]) -> Floats:
    if block.dtype.kind in "iu" and max(int(block.max()), -int(block.min())) > 0.5 / NOISE:
        # Integers compare exactly, but neighbours this large would pass for noise.
        block = np.unique(block, return_inverse=True)[1]
    return np.ascontiguousarray(block, dtype=np.float64)


@kernel
def _sort_keys(block: Floats, column_mask: int) -> Ints:
    """Integers that sort as the values do, and carry the column in their lowest bits.

    NumPy sorts these several times faster than it argsorts. The bits given up lie far below `NOISE`.
    """
    keys = np.empty(block.shape, np.int64)
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            value = block[row, column]
            magnitude = np.float64(abs(value)).view(np.int64) & ~column_mask
            keys[row, column] = (-magnitude if value < 0 else magnitude) | column
    return keys


@kernel
def _assign_ranks(keys: Ints, column_mask: int, ranks: Ints) -> None:
    """Walk each sorted row, and move to the next rank at every gap that is more than noise."""
    for row in range(keys.shape[0]):
        rank, previous = 0, 0.0
        for place in range(keys.shape[1]):
            signed = keys[row, place] & ~column_mask
            magnitude = np.int64(abs(signed)).view(np.float64)
            value = -magnitude if signed < 0 else magnitude
            rank += int((place > 0) & (value - previous > NOISE * magnitude))
            ranks[row, keys[row, place] & column_mask] = rank
            previous = value
        ranks[row, keys.shape[1] :] = -1


def is_symmetric(matrix: NDArray[Any]) -> bool:
    """Whether d(x, y) = d(y, x) throughout, up to rounding that is far too small to change a rank."""
    matrix = matrix if matrix.flags.c_contiguous else np.ascontiguousarray(matrix.T)
    tolerance = NOISE / 1000 if matrix.dtype.kind == "f" else 0.0
    return all(map_rows(lambda start, stop: _mirrored(matrix, tolerance, start, stop), len(matrix), rows=16))


@kernel
def _mirrored(matrix: NDArray[Any], tolerance: float, start: int, stop: int) -> bool:
    for y in range(start, len(matrix)):
        for x in range(start, stop):
            there, back = matrix[x, y], matrix[y, x]
            if there != back and abs(float(there) - float(back)) >= tolerance * abs(there):
                return False
    return True
