"""Hashes of whole numbers, in bulk. Studies store some, so they must never change."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def scramble(keys: Keys) -> Keys:
    """SplitMix64's finaliser, in place.

    >>> hex(scramble(np.array([GOLDEN]))[0])
    '0xe220a8397b1dcdaf'
    """
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys
