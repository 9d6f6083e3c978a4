"""What a table says about its answers besides the picks: who, why, how fast, when, and under which id."""

import binascii
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.files.cells import DAY_AND_MONTH, Cells, as_text, simplified, times
from triplet_pald.files.column_names import DURATIONS
from triplet_pald.files.rows import TableRows
from triplet_pald.triplets import MINUTE, UNNAMED, Reason, Source

_REASONS = {
    Reason.RANDOM: "random randomsampling test roundrobin",
    Reason.ADAPTIVE: "adaptive active arr srr tste ste ckl crowdkernel gnmds soe uncertainty "
    "uncertaintysampling",
    Reason.REPEAT: "repeat validation validationsampling",
    Reason.CHECK: "check catch attention attentioncheck",
}
_REASON_OF = {word: reason for reason, words in _REASONS.items() for word in words.split()}
_SLOWEST_MEDIAN_SECONDS = 100
_ID_LENGTH = 17
_LONG_RUN = 10


def read_details(rows: TableRows) -> tuple[list[Source], dict[str, Any]]:
    """Those who were asked something, and the columns that the table has of `Triplets.of`'s details."""
    details: dict[str, Any] = {}
    if "reason" in rows:
        details["reason"] = rows["reason"].map(
            lambda text: _REASON_OF.get(simplified(text), Reason.UNKNOWN), np.int8
        )
    if role := next((role for role in DURATIONS if role in rows), None):
        details["seconds"] = _seconds(rows, role)
    if "answered_at" in rows and (answered_at := _answer_times(rows)) is not None:
        details["answered_at"] = answered_at
    sources, details["source"] = _sources(rows)
    return sources, details


def _seconds(rows: TableRows, role: str) -> Floats:
    """Headers are often wrong about the unit, so unless they name it outright the median tells it."""
    values = rows.numbers(role)
    values = np.where(values >= 0, values, np.nan)
    slow = role == "duration" and 2 * np.sum(values > _SLOWEST_MEDIAN_SECONDS) > np.sum(values >= 0)
    return values / 1000 if role == "milliseconds" or slow else values


def _answer_times(rows: TableRows) -> NDArray[np.datetime64] | None:
    """A stray cell that is no time makes a bad row. A column that cannot be read is left out, with a note."""
    cells, title = rows.cells["answered_at"], rows.titles["answered_at"]
    values, unreadable = times(cells, rows.options.day_first)

    def fault(row: int) -> str:
        return f"{title} is '{cells[row]}', which is no clear time"

    if 2 * np.count_nonzero(unreadable := unreadable & rows.open) <= np.count_nonzero(rows.open):
        rows.fault(unreadable, fault)
        return values
    row = int(unreadable.argmax())
    rows.notes.append(f"{rows.where(row)}: {fault(row)}, so the column was left out.")
    if rows.options.day_first is None and re.match(DAY_AND_MONTH, str(cells[row])):
        rows.notes[-1] += " Pass --day-first or --month-first (day_first= in Python)."
    del rows.titles["answered_at"]
    return None


def _sources(rows: TableRows) -> tuple[list[Source], Ints]:
    """The sources by name, and each row's position among them."""
    default = rows.options.answered_by or UNNAMED
    names, source = [default], np.zeros(len(rows.open), np.int32)
    if "source" in rows:
        names = sorted({name or default for name in rows["source"].used(rows.open | rows.unanswered)})
        position = {name: number for number, name in enumerate(names)}
        source = rows["source"].map(lambda name: position.get(name or default, 0), np.int32)

    def described(role: str, meaning: Callable[[str], Any]) -> dict[int, Any]:
        """What a column says of each source. A kind or an exclusion must be the same in all of its rows."""
        if role not in rows:
            return {}
        meanings = list(dict.fromkeys(map(meaning, rows[role].values)))
        said = rows[role].map(
            {text: meanings.index(meaning(text)) for text in rows[role].values}.get, np.int32
        )
        telling = rows.open & rows[role].holds(bool) if role == "condition" else rows.open
        first, backwards = np.full(len(names), -1), np.flatnonzero(telling)[::-1]
        first[source[backwards]] = said[backwards]
        differs = telling & (said != first[source])
        if role != "condition":
            rows.refuse(differs, rows[role], "unlike that of its source's first row")
        elif differs.any():  # It is the trial's condition, and gets the note on unused columns.
            first[source[differs]] = -1
            del rows.titles[role]
        return {number: meanings[code] for number, code in enumerate(first) if code >= 0}

    if "source_kind" in rows:
        rows.refuse(
            ~rows["source_kind"].is_among(["", "person", "function"]),
            rows["source_kind"],
            "not person or function",
        )
    kinds = described("source_kind", lambda text: text.lower() or "person")
    excluded = described("exclusion", lambda text: None if text.lower() in ("", "na", "false", "0") else text)
    conditions = described("condition", str)
    return [
        Source(name, kinds.get(n, "person"), excluded.get(n), conditions.get(n))
        for n, name in enumerate(names)
    ], source


def own_answer_numbers(cells: Cells) -> Ints | None:
    """The numbers, if every id is as the product's own table has them."""
    text = as_text(cells)
    if not len(text) or not pc.all(pc.starts_with(text, "a")).as_py():
        return None
    try:
        digits = pc.binary_slice(text.cast(pa.binary(_ID_LENGTH)), 1).combine_chunks().buffers()[1]
        return np.frombuffer(binascii.unhexlify(digits), ">i8", len(text)).astype(np.int64)
    except (pa.ArrowInvalid, binascii.Error):
        return None


def answer_numbers(cells: Cells) -> Ints:
    """Small numbers that are equal where the ids are. A row with no id is an answer of its own."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    codes = np.asarray(pc.dictionary_encode(text).combine_chunks().indices)
    return np.where(np.asarray(pc.equal(text, "")), len(codes) + np.arange(len(codes)), codes)


def duplicates(rows: TableRows, shown: list[Ints], picks: Ints, details: dict[str, Any]) -> Bools:
    """The rows that are an earlier one over again, as where overlapping exports were pasted into one file.

    People do answer a question twice, so it takes two of: an exact time, an exact duration and an id. Or it
    takes a long run of rows that repeats an earlier run, since that does not take the same times again.
    """
    found, source = np.zeros(len(rows.open), bool), details["source"]
    if not details.keys() & {"answered_at", "seconds"}:
        return found
    at = details.get("answered_at", np.full(len(found), "NaT", "datetime64[us]"))
    if (at[1:] > at[:-1]).all():
        return found
    # A cheap key narrows the rows down to the few that need comparing.
    moment, duration = at.view(np.int64), details.get("seconds", np.full(len(found), np.nan))
    question = sum((items + np.int64(7)) ** 5 for items in shown[1:]) * 1_000_003 + shown[0]
    ordered = np.sort(key := moment + duration.view(np.int64) + (question << 20) + source)
    if not len(recurring := ordered[1:][ordered[1:] == ordered[:-1]]):
        return found
    evidence = (~np.isnat(at) & (moment % MINUTE != 0)).astype(np.int8) + (duration % 1 > 0)
    columns = [source, *shown, *picks.T, moment, duration]
    if rows.ids is not None:
        columns.append(number := answer_numbers(rows.ids))
        # An id that a source has for many questions is its session's. An answer has several rows, though.
        questions = pd.Series(question).groupby([source, number]).transform("nunique").to_numpy()
        evidence += rows.layout.is_own | (questions <= (3 if "answer_id" in rows else 1))
    alike = np.flatnonzero(pd.Series(key).isin(recurring).to_numpy() & rows.open)
    copies = pd.Series(alike).groupby([column[alike] for column in columns], dropna=False)
    first = copies.transform("first").to_numpy()
    later, first = alike[alike != first], first[alike != first]
    run = np.cumsum(np.diff(later - first, prepend=0) != 0)
    is_long_run = pd.Series(duration[later]).groupby(run).transform("nunique").to_numpy() >= _LONG_RUN
    found[later] = (evidence[later] >= 2) | is_long_run
    return found
