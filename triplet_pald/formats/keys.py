"""Rows as 64-bit hashes, and matching them in bulk. Studies store these hashes, so they must never change."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from triplet_pald.arrays import Bools, Ints
from triplet_pald.hashing import Keys, scramble


def hashed(names: Iterable[str], secret: bytes = b"") -> Keys:
    digests = (hashlib.blake2b(name.encode(), digest_size=8, key=secret).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def mix(*columns: Ints | Bools) -> Keys:
    """One hash of several columns of whole numbers."""
    key = np.full(len(columns[0]), 1, np.uint64)
    for column in columns:
        key += column.astype(np.uint64, copy=False)
        scramble(key)
    return key


def among(keys: Keys, others: Keys) -> Bools:
    return pd.Series(keys).isin(others).to_numpy(copy=True)


def group_sums(groups: Keys, values: Keys | Bools | bool = True) -> Keys:
    """For each row, the sum of the values in its group, or else the size of its group."""
    codes, distinct = pd.factorize(groups)
    sums = np.zeros(len(distinct), np.uint64)
    np.add.at(sums, codes, np.asarray(values, np.uint64))
    return sums[codes]


def counted_off(keys: Keys) -> Keys:
    """Keys made unique by counting off equal ones."""
    return mix(keys, pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy())


def find(ours: Keys, theirs: Keys) -> Ints:
    """For each of our keys a position of its own with the same key among theirs, or −1.

    >>> find(np.array([7, 7, 7], np.uint64), np.array([5, 7, 7], np.uint64)).tolist()
    [1, 2, -1]
    """
    candidates = np.flatnonzero(among(theirs, ours))
    if not len(candidates):
        return np.full(len(ours), -1)
    found = pd.Index(counted_off(theirs[candidates])).get_indexer(pd.Index(counted_off(ours)))
    return np.where(found >= 0, candidates[found], -1)
