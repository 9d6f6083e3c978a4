"""Names for the array types that recur in signatures, and arrays that are aligned for vector loads."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

_CACHE_LINE_BYTES = 64
_WIDEST_VECTOR = 32
"""The most columns that a kernel loads at once: 32 ranks of 16 bits fill an AVX-512 register."""


def sums_by(groups: Ints, values: Floats, count: int = 0) -> Floats:
    """Return the sum of the values in each group, for at least `count` groups numbered from 0.

    >>> sums_by(np.array([0, 2, 0]), np.array([1.0, 5.0, 2.0])).tolist()
    [3.0, 0.0, 5.0]
    """
    return np.asarray(np.bincount(groups, values, count), float)


def highest_by_group(groups: Ints, values: Floats, count: int) -> Ints:
    """Return the positions of each group's `count` highest values, by group, the highest first.

    >>> highest_by_group(np.array([1, 1, 2, 1]), np.array([0.2, 0.9, 0.1, 0.5]), 2).tolist()
    [1, 3, 2]
    """
    ordered = np.lexsort((-values, groups))
    place_in_group = np.arange(len(groups)) - np.searchsorted(groups[ordered], groups[ordered])
    return ordered[place_in_group < count]


def aligned_rows(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return a matrix of zeros whose rows start on a cache line and are padded to whole vectors.

    >>> aligned_rows(3, 40, np.int16).shape
    (3, 96)
    """
    width = max(_WIDEST_VECTOR, _CACHE_LINE_BYTES // np.dtype(dtype).itemsize)
    vectors = math.ceil(columns / width)
    # With an even number, the rows would compete for the same few cache sets.
    if vectors % 2 == 0:
        vectors += 1
    return _aligned_zeros((rows, vectors * width), dtype)


def realigned(array: NDArray[Any]) -> NDArray[Any]:
    """Return the array if it is writable and starts on a cache line, and otherwise a copy that is."""
    if array.dtype.hasobject or (array.flags.writeable and array.ctypes.data % _CACHE_LINE_BYTES == 0):
        return array
    copy = _aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


def _aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    offset = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[offset : offset + size].view(dtype).reshape(shape)
