"""What tells one answer from another: its lasting number, and 64-bit hashes of its source and content.

Studies store some of these hashes, so the way in which they are computed must never change.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from triplet_pald.arrays import Bools, Ints
from triplet_pald.hashing import Keys, scramble, text_keys
from triplet_pald.triplets import DRAWN, MINUTE, UNNAMED, Choice, Triplets, is_pseudonym

# An answer's number says where it came from: its row's id, its table as a whole, or a random draw.
BY_ID, BY_TABLE = DRAWN // 4, DRAWN // 2

TELLING_ROWS = 20
"""So many answers do not agree by chance."""


class Fingerprints(NamedTuple):
    """What is compared when answers are matched, as arrays with a value for each row.

    Attributes
    ----------
    source
        A hash of the source's name.
    spelling
        A hash of the letters and digits of that name, in lower case.
    named, pseudonymous
        Whether the source has a name at all, and whether that is a pseudonym.
    triplet
        A hash of the three items and the choice, whichever side each option was shown on.
    content
        The same, but also of the other triplets that came from the same answer.
    number
        The answer's number.
    time, duration
        When the answer was given, in microseconds, and how long it took, in milliseconds. 0 is unknown.
    """

    source: Keys
    spelling: Keys
    named: Bools
    pseudonymous: Bools
    triplet: Keys
    content: Keys
    number: Ints
    time: Ints
    duration: Ints

    @classmethod
    def of(cls, triplets: Triplets, secret: bytes) -> "Fingerprints":
        """Take the fingerprints. The secret keeps anyone from testing an export's numbers against an id."""
        item = hashed(triplets.items)
        left, right, choice = item[triplets.left], item[triplets.right], triplets.choice
        winner = np.select(
            [choice == Choice.LEFT, choice == Choice.RIGHT], [left, right], choice.astype(np.uint64)
        )
        triplet = mix(item[triplets.anchor], left + right, winner)
        if triplets.has_counts:
            triplet = np.where(triplets.count > 1, mix(triplet, triplets.count), triplet)
        names = [source.name for source in triplets.sources]
        return cls(
            source=source_keys(names, secret)[triplets.source],
            spelling=spelling_keys(names, secret)[triplets.source],
            named=np.array([name != UNNAMED for name in names], bool)[triplets.source],
            pseudonymous=np.array([is_pseudonym(name) for name in names], bool)[triplets.source],
            triplet=triplet,
            # The triplets of one answer stand or fall together.
            content=mix(triplet, group_sums(mix(triplets.source, triplets.answer), triplet)),
            number=triplets.answer,
            time=np.where(np.isnat(triplets.answered_at), 0, triplets.answered_at.view(np.int64)),
            duration=np.nan_to_num(triplets.seconds * 1000).clip(0, 1e15).round().astype(np.int64),
        )

    def extended(self, other: "Fingerprints", rows: Bools) -> "Fingerprints":
        """These rows, followed by some rows of another table."""
        pairs: Any = zip(self, other, strict=True)
        return Fingerprints._make(np.concatenate([ours, theirs[rows]]) for ours, theirs in pairs)

    @property
    def has_id(self) -> Bools:
        """Whether a row's number is its own, rather than one that follows from its table as a whole."""
        return (self.number < BY_TABLE) | (self.number >= DRAWN)

    def identity(self) -> Keys:
        """A key for each answer's number. Small numbers are unique only within their source."""
        return mix(self.number, np.where(self.number >= BY_ID, np.uint64(0), self.source))

    def table_numbers(self, triplets: Triplets) -> Ints:
        """Numbers that are the same wherever the same table is read, in any order or container."""
        rows = mix(self.source, self.content, self.time // MINUTE)
        answers = group_sums(mix(triplets.source, triplets.answer), counted_off(rows))
        return _number_from(BY_TABLE, mix(answers, np.full(len(rows), rows.sum())))

    def id_numbers(self, row_ids: Any, otherwise: Ints) -> Ints:
        """Numbers that follow from the table's own ids. An id that stands for several answers is none."""
        text = pc.utf8_trim_whitespace(pc.fill_null(row_ids.cast("string"), ""))
        ids = mix(self.source, text_keys(text.cast("binary").to_pylist()))
        usable = np.asarray(pc.not_equal(text, "")) & (
            group_sums(ids) == group_sums(mix(self.source, self.number))
        )
        return np.where(usable, _number_from(BY_ID, ids), otherwise)


def _number_from(floor: int, keys: Keys) -> Ints:
    """Turn hashes into numbers from `floor`, a power of two, up to twice that."""
    return (keys & np.uint64(floor - 1)).astype(np.int64) | floor


def numbered(triplets: Triplets) -> Triplets:
    """The triplets with answer numbers that are unique among all tables."""
    by_table = Fingerprints.of(triplets, b"").table_numbers(triplets)
    return replace(triplets, answer=np.where(triplets.answer >= BY_ID, triplets.answer, by_table))


def source_keys(names: Iterable[str], secret: bytes) -> Keys:
    """A hash of each source's name, which stays the same if a spreadsheet turns "007" into 7."""
    return hashed(map(whole_number, names), secret)


def spelling_keys(names: Iterable[str], secret: bytes) -> Keys:
    """A hash of each source's name, which also stays the same if its case, spaces or punctuation change."""
    spellings = (re.sub(r"[\W_]+", "", whole_number(name).casefold()) for name in names)
    # Mixed once more, so that the spelling of "P1" is not taken for the very name "p1".
    return mix(source_keys(spellings, secret))


def whole_number(name: str) -> str:
    """A name as it stays whichever way a spreadsheet or pandas has saved it.

    >>> [whole_number(name) for name in ("007", "7.0", "7b")]
    ['7', '7', '7b']
    """
    return re.sub(r"\A0*(\d+)(\.0)?\Z", r"\1", name)


def hashed(names: Iterable[str], secret: bytes = b"") -> Keys:
    """A 64-bit hash of each name, keyed by the secret."""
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
    """Whether each key is one of the others."""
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
    """Pair each of our keys with an equal one of theirs, one for one, and give its position, or −1.

    >>> find(np.array([7, 7, 7], np.uint64), np.array([5, 7, 7], np.uint64)).tolist()
    [1, 2, -1]
    """
    candidates = np.flatnonzero(among(theirs, ours))
    if not len(candidates):
        return np.full(len(ours), -1)
    found = pd.Index(counted_off(theirs[candidates])).get_indexer(pd.Index(counted_off(ours)))
    return np.where(found >= 0, candidates[found], -1)


def mostly(sources: Keys, rows: Bools) -> Bools:
    """All rows of the sources that have more than half of theirs among these."""
    return 2 * group_sums(sources, rows) > group_sums(sources)
