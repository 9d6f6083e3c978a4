"""What tells one answer from another: its lasting number, and hashes of its source and content."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from triplet_pald.arrays import Bools, Ints
from triplet_pald.formats.cells import Cells, as_text, whole_number
from triplet_pald.formats.details import MINUTE, UNNAMED
from triplet_pald.formats.keys import counted_off, group_sums, hashed, mix
from triplet_pald.hashing import Keys
from triplet_pald.triplets import DRAWN, Choice, Triplets, is_pseudonym

# An answer's number says where it came from: its row's id, its table as a whole, or a random draw.
BY_ID, BY_TABLE = DRAWN // 4, DRAWN // 2


class Marks(NamedTuple):
    """For each row. `time` is in microseconds and `duration` in milliseconds, and both are 0 if unknown."""

    source: Keys
    named: Bools
    pseudonymous: Bools
    content: Keys
    number: Ints
    time: Ints
    duration: Ints

    @classmethod
    def of(cls, triplets: Triplets, secret: bytes) -> "Marks":
        """The secret keeps anyone from testing the numbers in an export against a participant's id."""
        item, names = hashed(triplets.items), [source.name for source in triplets.sources]
        source = hashed(map(whole_number, names), secret)[triplets.source]
        left, right, choice = item[triplets.left], item[triplets.right], triplets.choice
        won = np.select(
            [choice == Choice.LEFT, choice == Choice.RIGHT], [left, right], choice.astype(np.uint64)
        )
        content = mix(item[triplets.anchor], left + right, won)
        # The triplets of one answer stand or fall together.
        content = mix(content, group_sums(mix(triplets.source, triplets.answer), content))
        time = np.where(np.isnat(triplets.answered_at), 0, triplets.answered_at.view(np.int64))
        duration = np.nan_to_num(triplets.seconds * 1000).clip(0, 1e15).round().astype(np.int64)
        named = np.array([name != UNNAMED for name in names], bool)[triplets.source]
        hidden = np.array([is_pseudonym(name) for name in names], bool)[triplets.source]
        return cls(source, named, hidden, content, triplets.answer, time, duration)

    def extended(self, other: "Marks", rows: Bools) -> "Marks":
        pairs: Any = zip(self, other, strict=True)
        columns: list[Any] = [np.concatenate([ours, theirs[rows]]) for ours, theirs in pairs]
        return Marks(*columns)

    @property
    def has_id(self) -> Bools:
        return (self.number < BY_TABLE) | (self.number >= DRAWN)

    def identity(self) -> Keys:
        """Small numbers are only unique within their source."""
        return mix(self.number, np.where(self.number >= BY_ID, np.uint64(0), self.source))

    def traces(self) -> list[tuple[Keys, Bools]]:
        """The keys by which an export may give away each row, with the rows for which each is telling."""
        return [
            (mix(self.identity(), self.content), np.ones_like(self.named)),
            (mix(self.source, self.content, self.time // MINUTE), self.time != 0),
            (
                mix(self.content, self.source, self.duration),
                self.named & ((self.duration != 0) | (self.time == 0)),
            ),
        ]

    def table_numbers(self, triplets: Triplets) -> Ints:
        """Numbers that are the same wherever the same table is read, in any order or container."""
        rows = mix(self.source, self.content, self.time // MINUTE)
        answers = group_sums(mix(triplets.source, triplets.answer), counted_off(rows))
        return _from(BY_TABLE, mix(answers, np.full(len(rows), rows.sum())))

    def id_numbers(self, row_ids: Cells, otherwise: Ints) -> Ints:
        """Numbers that follow from the table's own ids. An id that stands for several answers is none."""
        text = pc.utf8_trim_whitespace(as_text(row_ids))
        ids = mix(self.source, pd.util.hash_array(text.to_numpy(), categorize=False))
        usable = np.asarray(pc.not_equal(text, "")) & (
            group_sums(ids) == group_sums(mix(self.source, self.number))
        )
        return np.where(usable, _from(BY_ID, ids), otherwise)


def _from(floor: int, keys: Keys) -> Ints:
    return (keys & np.uint64(floor - 1)).astype(np.int64) | floor


def numbered(triplets: Triplets) -> Triplets:
    """The triplets with answer numbers that are unique among all tables."""
    by_table = Marks.of(triplets, b"").table_numbers(triplets)
    return replace(triplets, answer=np.where(triplets.answer >= BY_ID, triplets.answer, by_table))


def erasure_marks(triplets: Triplets, secret: bytes) -> list[int]:
    """Hashes by which a `Ledger` knows these answers again."""
    marks = np.concatenate([keys[telling] for keys, telling in Marks.of(triplets, secret).traces()])
    return sorted(set(marks.view(np.int64).tolist()))
