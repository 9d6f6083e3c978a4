"""Which answers of a table are already known. Two people often answer alike, so content alone never tells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.hashing import Keys
from triplet_pald.matching.erased import erased_rows
from triplet_pald.matching.fingerprints import (
    BY_ID,
    TELLING_ROWS,
    Fingerprints,
    among,
    find,
    group_sums,
    mix,
    mostly,
)
from triplet_pald.triplets import DRAWN, MINUTE, Triplets

_TIME_UNITS = (MINUTE // 60, MINUTE, 24 * 60 * MINUTE)


class KnownAnswers:
    """The answers that are known so far, against which further tables are matched.

    `shared` says which of the answers that were known at the start a table has had too.
    """

    def __init__(self, known: Triplets, secret: bytes = b"", erased: Sequence[int] = ()) -> None:
        self._secret, self._erased = secret, np.array(erased, np.int64).view(np.uint64)
        self._known = Fingerprints.of(known, secret)
        self.shared = np.zeros(known.rows, bool)

    def admit(
        self, triplets: Triplets, row_ids: Any, place: str, overlap: str | None
    ) -> tuple[Triplets, Bools, Bools]:
        """The table's triplets under lasting numbers, which of them are new, and which were erased."""
        known = self._known
        table, exported = Fingerprints.of(triplets, self._secret), triplets.answer >= BY_ID
        by_table = table.table_numbers(triplets)
        numbers = by_table if row_ids is None else table.id_numbers(row_ids, by_table)
        table = table._replace(number=np.where(exported, triplets.answer, numbers))
        if not triplets.is_plain and len(known.number):
            table = _as_whole_answers(table, known, exported)
        clashes = _clashes(table, known, exported)
        edited = clashes & exported
        # Where one id stands for two answers, the ids count trials or rows, and tell nothing.
        doubted = among(table.source, table.source[clashes & ~exported])
        table = table._replace(number=np.where(doubted | edited, by_table, table.number))
        erased = erased_rows(table, known, self._erased, said_to_be_new=overlap == "new")
        new = ~erased
        if len(known.number) and triplets.rows:
            matching = _Matching(table, known, new)
            new, unsure = matching.outcome(exported)
            unsure |= edited & new
            if unsure.any() and not overlap:
                doubt = (
                    "have the id of a known answer that differs"
                    if edited.any()
                    else "look like known ones, and no participant with a time, nor an id, tells for sure"
                )
                raise InputError(
                    f"{place}: {triplets.count_answers(unsure):,} of its {triplets.count_answers():,} "
                    f"answers {doubt}. Pass --overlap new if they were given anew, or --overlap same to "
                    "leave them out (overlap= in Python)."
                )
            new &= ~(unsure & (overlap == "same"))
            partners = matching.partners(~new & ~erased)
            self.shared[partners[partners < len(self.shared)]] = True
        self._known = known.extended(table, new)
        return replace(triplets, answer=table.number), new, erased


def _as_whole_answers(table: Fingerprints, known: Fingerprints, exported: Bools) -> Fingerprints:
    """Take a part of a known answer for that answer. An exported ranking lacks the rows of a retired item."""
    twin = find(mix(table.identity(), table.triplet), mix(known.identity(), known.triplet))
    is_part = exported & (group_sums(table.identity(), twin < 0) == 0)
    return table._replace(content=np.where(is_part, known.content[twin], table.content))


def _clashes(table: Fingerprints, known: Fingerprints, exported: Bools) -> Bools:
    """Rows whose id is known, but for another answer."""
    has_id = table.has_id | exported
    if not len(known.number) or not has_id.any():
        return np.zeros(len(has_id), bool)
    ours, theirs = table.identity(), known.identity()
    twin = find(mix(ours, table.content), mix(theirs, known.content))
    later = (table.time != 0) & (known.time[twin] != 0) & (abs(table.time - known.time[twin]) >= MINUTE)
    return has_id & np.where(twin >= 0, later & ~exported, among(ours, theirs))


class _Matching:
    """Pairs a table's rows with known ones, one for one, from the surest evidence down."""

    def __init__(self, table: Fingerprints, known: Fingerprints, new: Bools) -> None:
        self.table, self.known = table, known
        self.new, self.free = new.copy(), np.ones(len(known.number), bool)
        self._not_erased = new.copy()
        self._partner = np.full(len(new), -1)

    def pair(self, ours: Keys, theirs: Keys, these: Bools | bool = True, those: Bools | bool = True) -> Bools:
        """Pair unpaired rows that have equal keys, among `these` of ours and `those` of theirs."""
        rows, others = np.flatnonzero(self.new & these), np.flatnonzero(self.free & those)
        found = find(ours[rows], theirs[others])
        paired = np.zeros(len(self.new), bool)
        paired[rows[found >= 0]] = True
        self.new &= ~paired
        self._partner[paired] = others[found[found >= 0]]
        self.free[self._partner[paired]] = False
        return paired

    def partners(self, rows: Bools) -> Ints:
        """The known rows that these stand for. Content serves for those that nothing else has paired."""
        self.pair(self.table.content, self.known.content, rows)
        return self._partner[rows & (self._partner >= 0)]

    def outcome(self, exported: Bools) -> tuple[Bools, Bools]:
        """The rows that are not known for certain, and those among them that may be known."""
        table, known = self.table, self.known
        by_number = self.pair(mix(table.identity(), table.content), mix(known.identity(), known.content))
        # If part of this very table was stored, the rest was found to be known at the time.
        seen_before = bool(by_number.any() and not (table.has_id | exported).any())

        ours, theirs = mix(table.source, table.content), mix(known.source, known.content)
        unit, known_unit = self._time_units()
        timed = (table.time != 0) & (unit <= MINUTE) & (table.named | (unit < MINUTE))
        for halves in (0, 1):  # A spreadsheet cuts or rounds times as it saves.
            time, known_time = table.time + halves * unit // 2, known.time + halves * known_unit // 2
            self.pair(mix(ours, time // unit), mix(theirs, known_time // known_unit), timed)
        untimed = (known.time == 0) | among(known.source, table.source[~timed])

        # Where times do not tell, response times do, provided that they vary.
        sample = table.duration[table.duration != 0][:200]
        measured = (table.duration != 0) & (2 * len(np.unique(sample)) > max(len(sample), 2))
        self.pair(mix(ours, table.duration), mix(theirs, known.duration), measured & table.named, untimed)

        untold = untimed & (
            (known.duration == 0) | among(known.source, table.source[~(measured & table.named)])
        )
        untold &= ~known.has_id | among(known.source, table.source[~table.has_id])
        alike = self.pair(ours, theirs, table.number < DRAWN, untold)
        # All of a participant's answers together are more than content alone.
        whole, known_whole = group_sums(table.source, table.content), group_sums(known.source, known.content)
        certain = table.named & among(mix(table.source, whole), mix(known.source, known_whole))
        unsure = (alike & ~certain) | self._disguised(measured, whole, known_whole)
        unsure &= not seen_before
        return self.new | unsure, unsure

    def _time_units(self) -> tuple[Ints, Ints]:
        """For each row, the coarser of the units in which the two sides have its source's times."""
        codes, sources = pd.factorize(np.concatenate([self.table.source, self.known.source]))
        sides = np.split(codes, [len(self.new)])
        units = np.full(len(sources), 1000)
        for unit in _TIME_UNITS:
            for source, time in zip(sides, (self.table.time, self.known.time), strict=True):
                has_times, finer = (
                    np.bincount(source[rows], minlength=len(units)) for rows in (time != 0, time % unit != 0)
                )
                units[(has_times > 0) & (finer == 0)] = unit
        return units[sides[0]], units[sides[1]]

    def _disguised(self, measured: Bools, whole: Keys, known_whole: Keys) -> Bools:
        """Rows that seem to be known under other names, or with their times moved to another zone."""
        table, known, free = self.table, self.known, self.free
        rows = self.new & (table.number < DRAWN)
        twins = measured & among(mix(table.content, table.duration), mix(known.content, known.duration)[free])
        twins |= (table.time != 0) & among(
            mix(table.content, table.time), mix(known.content, known.time)[free]
        )
        twins &= rows
        # An archive has its original's people under pseudonyms, so there fewer answers raise the doubt.
        across = (known.pseudonymous & free).any() or table.pseudonymous.any()
        twins &= (across & mostly(table.source, twins)) | (group_sums(table.source, twins) >= TELLING_ROWS)
        twins |= (
            rows
            & (group_sums(table.source) > 2)
            & among(mix(whole, table.pseudonymous), mix(known_whole, ~known.pseudonymous)[free])
        )
        # The same table with its column of participants dropped, or added.
        total = table.content[self._not_erased].sum()
        same = (
            total in known_whole[~known.named & free] if table.named.any() else total == known.content.sum()
        )
        # Or added to a table that has a few more rows now, as where bad ones were left out before, or fewer,
        # as where practice was not.
        unnamed = known.content[~known.named & free]
        if table.named.any() and len(unnamed) >= max(TELLING_ROWS, len(rows) / 2):
            fewer, more = sorted((unnamed, table.content), key=len)
            same |= 2 * len(fewer) >= len(more) and bool((find(fewer, more) >= 0).all())
        return twins | (rows & bool(same and len(rows) >= TELLING_ROWS))
