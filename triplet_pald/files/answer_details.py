"""What a table says about its answers besides the picks: who, why, how fast, when, and of which kind."""

import binascii
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from triplet_pald.answer_kinds import MOST_OPTIONS, AnswerKind, Responses, padded, unpadded
from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.files.columns import DURATIONS
from triplet_pald.files.rows import TableRows
from triplet_pald.files.table import Cells, DayOrderError, as_text, simplified, times
from triplet_pald.matching.fingerprints import mix, whole_number
from triplet_pald.triplets import MINUTE, UNNAMED, Choice, Reason, Source, Triplets, in_order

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


Column = tuple[Ints, Sequence[str | None]]
"""Row i holds `values[codes[i]]`."""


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
    values: Floats = rows.numbers(role)
    if (values < 0).any():
        values = np.where(values < 0, np.nan, values)
    slow = role == "duration" and 2 * np.sum(values > _SLOWEST_MEDIAN_SECONDS) > np.sum(values >= 0)
    return values / 1000 if role == "milliseconds" or slow else values


def _answer_times(rows: TableRows) -> NDArray[np.datetime64] | None:
    """A stray cell that is no time makes a bad row. A column that cannot be read is left out, with a note."""
    cells, title = rows.cells["answered_at"], rows.titles["answered_at"]

    def fault(row: int) -> str:
        return f"{title} is '{cells[row]}', which is no clear time"

    try:
        values, unreadable = times(cells, rows.options.day_first)
    except DayOrderError as error:
        row, advice = error.row, " Pass --day-first or --month-first (day_first= in Python)."
    else:
        if 2 * np.count_nonzero(unreadable := unreadable & rows.open) <= np.count_nonzero(rows.open):
            rows.fault(unreadable, fault)
            return values
        row, advice = int(unreadable.argmax()), ""
    rows.notes.append(f"{rows.where(row)}: {fault(row)}, so the column was left out.{advice}")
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


def kind_columns(triplets: Triplets) -> dict[str, Column]:
    """Each row's kind, and JSON lists of the ids shown and picked. A plain triplet has no lists."""
    kinds = [kind.label for kind in AnswerKind]
    if triplets.is_plain:
        first = np.zeros(triplets.rows, np.int8)
        return {"kind": (first, kinds), "options": (first, [None]), "picks": (first, [None])}
    responses, position = triplets.used_responses()
    quoted = [json.dumps(name, ensure_ascii=False) for name in triplets.items]

    def as_lists(table: Ints) -> Column:
        return position + 1, [None, *(f"[{', '.join(quoted[k] for k in row)}]" for row in unpadded(table))]

    return {
        "kind": (np.append(responses.kind, AnswerKind.CLOSER)[position], kinds),
        "options": as_lists(responses.options),
        "picks": as_lists(responses.picked_items),
    }


def with_own_kinds(
    triplets: Triplets, kind: Column, options: Column, picks: Column
) -> tuple[Triplets, Bools]:
    """Read back what `kind_columns` wrote, given those columns with a cell for each of the triplets' rows.

    The triplets have the last word. Where a row was edited so that it no longer follows from its lists, or
    these are damaged, it stays a plain triplet. Those rows are marked in the mask that is also returned.
    """
    by_label = {each.label: each for each in AnswerKind}
    of_row = np.array([by_label.get(text or "closer", -1) for text in kind[1]], np.int8)[kind[0]]
    rows = np.flatnonzero(of_row != AnswerKind.CLOSER)
    disagrees = np.zeros(triplets.rows, bool)
    if not len(rows):
        return triplets, disagrees
    has_anchor = np.isin(of_row[rows], [AnswerKind.NEAREST, AnswerKind.RANKED])
    anchor = np.where(has_anchor, triplets.anchor[rows], -1)
    position, _ = pd.factorize(mix(of_row[rows], anchor, options[0][rows], picks[0][rows]))
    _, first = np.unique(position, return_index=True)

    names, entries = _Names(triplets.items), cache(_entries)
    shown, picked = (
        [entries(cells[code]) for code in codes[rows[first]].tolist()] for codes, cells in (options, picks)
    )
    places = [
        [ids.index(id_) if id_ in ids else len(ids) for id_ in some]
        for ids, some in zip(shown, picked, strict=True)
    ]
    positions = [[names.position(id_) for id_ in ids] for ids in shown]
    responses = Responses(of_row[rows[first]], anchor[first], padded(positions), padded(places))

    is_sound = ~np.logical_or.reduce(list(responses.faults(len(names.all)).values()))
    agrees = _follows(triplets.select(rows), responses, position, is_sound)
    disagrees[rows[~agrees]] = True
    response = np.full(triplets.rows, -1)
    response[rows[agrees]] = position[agrees]
    found = replace(triplets, items=tuple(names.all)).with_responses(responses, response)
    if len(names.all) == len(triplets.items):
        return found, disagrees
    # A check, or an answer that has only some of its rows here, can list items that no row has.
    listed = {names.all[k] for k in np.unique(responses.options[position[agrees]]) if k >= 0}
    return found.on_items(in_order(listed.union(triplets.items))), disagrees


class _Names:
    """Finds ids among the items, also where a spreadsheet has turned 007 into 7. Others are added."""

    def __init__(self, items: Sequence[str]) -> None:
        self.all = list(items)
        self._exact = {name: number for number, name in enumerate(items)}
        self._loose = {self._loosely(name): number for number, name in enumerate(items)}

    def position(self, name: str) -> int:
        if name not in self._exact:
            self._exact[name] = self._loose.get(self._loosely(name), len(self.all))
            if self._exact[name] == len(self.all):
                self.all.append(name)
        return self._exact[name]

    @staticmethod
    def _loosely(name: str) -> str:
        return whole_number(" ".join(name.casefold().split()))


def _entries(cell: str | None) -> list[str]:
    """The ids in a JSON list. A damaged or overlong list has none."""
    try:
        entries = json.loads(cell or "[]")
    except (ValueError, RecursionError):
        return []
    is_list = isinstance(entries, list) and len(entries) <= MOST_OPTIONS
    return entries if is_list and all(isinstance(entry, str) for entry in entries) else []


def _follows(rows: Triplets, responses: Responses, position: Ints, is_sound: Bools) -> Bools:
    """Whether each row is one that its response implies. Only the sound responses can have any."""
    sound = np.flatnonzero(is_sound)
    ranks = responses.take(sound).ranks
    response, place = np.nonzero(responses.options[sound] >= 0)
    keys = mix(sound[response], responses.options[sound[response], place])
    # A check shows an item twice, and has picked it if it picked either.
    rank = pd.Series(ranks[response, place], keys).groupby(level=0).min()
    anchor, left, right = (
        rank.reindex(mix(position, items)).to_numpy(float) for items in (rows.anchor, rows.left, rows.right)
    )
    is_shown = ~np.isnan(left + right) & (responses.has_anchor[position] | ~np.isnan(anchor))
    is_odd_one_out = responses.kind[position] == AnswerKind.ODD_ONE_OUT
    as_picked = np.where((rows.choice == Choice.LEFT) != is_odd_one_out, left < right, right < left)
    has_picks = (responses.picks[:, 0] >= 0)[position]
    return np.asarray(is_shown & np.where(rows.choice <= Choice.RIGHT, as_picked, ~has_picks))
