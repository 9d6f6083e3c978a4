"""The rows of one table while they are sorted into answers, rows that are none, and bad rows."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triplet_pald.answer_kinds import MOST_OPTIONS
from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.files.cells import Cells, TextColumn, as_text, entries_in, numbers, on_all_cores, trimmed
from triplet_pald.files.column_names import DURATIONS, ITEM_ROLES, LISTS
from triplet_pald.files.columns import Layout
from triplet_pald.files.read_options import AmbiguousError, ReadOptions
from triplet_pald.files.table import Table, limit_rows
from triplet_pald.wording import counted

_VARIED = (*DURATIONS, "answered_at", "answer_id", "row_id", "elapsed")
"""The roles whose cells mostly differ from each other."""
_SHOWN = 5


class TableRows:
    """A table's columns by role: `cells` for the varied ones, and `labels` for those of few texts.

    Each row is `open` until it is set aside, and counted. Where a row holds several raters' answers or
    several trials, there is a copy of the table's rows for each.
    """

    def __init__(self, table: Table, layout: Layout, options: ReadOptions) -> None:
        self.table, self.layout, self.options = table, layout, options
        single = {role: found for role, found in layout.columns.items() if role not in (*LISTS, "keys")}
        widest = max(single.values(), key=len, default=[0])
        self._copies = len(widest)
        self._length = len(table.columns[0]) + table.has_header - layout.start
        limit_rows(table.place, self._length * self._copies)
        # A duration that is the whole row's is no one answer's.
        roles = [
            role for role in layout.columns if role not in DURATIONS or len(single[role]) == self._copies
        ]
        self.titles = {role: self._title(layout.columns[role]) for role in roles}
        self.cells = {role: self._stacked(single[role]) for role in roles if role in _VARIED}
        parts = [
            (role, found)
            for role in roles
            if role not in _VARIED
            for found in ([single[role]] if role in single else [[n] for n in layout.columns[role]])
        ]
        self.labels: dict[str, list[TextColumn]] = {}
        for (role, _), column in zip(
            parts, on_all_cores(lambda part: self.text(part[1]), parts), strict=True
        ):
            self.labels.setdefault(role, []).append(column)
        self.open = np.ones(self._length * self._copies, bool)
        self.unanswered = np.zeros(len(self.open), bool)
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self._faults: list[tuple[int, str]] = []
        self._screen()
        has_one_trial = all(len(single.get(role, ())) < 2 for role in ITEM_ROLES)
        if self._copies > 1 and has_one_trial and "source" not in self:
            raters = [layout.header[column] for column in widest]
            self.labels["source"] = [TextColumn(np.repeat(np.arange(self._copies), self._length), raters)]

    def __contains__(self, role: str) -> bool:
        return role in self.cells or role in self.labels

    def __getitem__(self, role: str) -> TextColumn:
        return self.labels[role][0]

    @property
    def ids(self) -> Cells | None:
        """The column of ids for answers, or else for rows."""
        return self.cells.get("answer_id", self.cells.get("row_id"))

    def text(self, columns: list[int]) -> TextColumn:
        """The texts in a column of the table, or in one for each copy."""
        # In the product's own table, a byte-order mark at the start of a name is a part of that name.
        tidy = str if self.layout.is_verbatim else str.strip if self.layout.is_own else trimmed
        return TextColumn.of(self._stacked(columns), self._title(columns), tidy)

    def entries(self, role: str) -> list[TextColumn]:
        """A column for each entry of a role in `LISTS`, empty where a row's list is shorter."""
        if len(self.labels[role]) > 1:
            return self.labels[role]
        column = self[role]
        found = {text: entries_in(text) for text in column.values}
        self.refuse(column.holds(lambda text: found[text] is None), column, "which is a damaged list")
        lists = [found[text] or [] for text in column.values]
        width = min(max([1, *map(len, lists)]), MOST_OPTIONS + 1)
        cells = ([entries[n] if n < len(entries) else "" for entries in lists] for n in range(width))
        return [TextColumn(column.codes, values, column.title) for values in cells]

    def numbers(self, role: str) -> Any:
        """A column's numbers, NaN where missing. A row with anything else there is bad."""
        cells, title = self.cells[role], self.titles[role]
        cells = cells if self.open.all() else pc.if_else(self.open, as_text(cells), "")
        place = f"{self.table.place}, column {title!r}"
        values, unreadable = numbers(cells, place, self.table.separator, self.options.decimal)
        self.fault(
            unreadable | np.isinf(values), lambda row: f"{title} is '{cells[row]}', which is not a number"
        )
        return values

    def where(self, row: int) -> str:
        return f"{self.table.place}, {self.table.where([self.layout.start + row % self._length])[0]}"

    def set_aside(self, rows: Bools, kind: str) -> Bools:
        """Count those of the rows that are still open as being of a kind, and return them."""
        if rows.any():
            rows = rows & self.open
            self.counts[kind] += int(np.count_nonzero(rows))
            self.open &= ~rows
            self.unanswered |= rows & (kind == "unanswered")
        return rows

    def fault(self, rows: Bools, fault: Callable[[int], str]) -> None:
        """Set rows aside as bad. `fault` says what is wrong with one."""
        self._faults += [(row, fault(row)) for row in np.flatnonzero(self.set_aside(rows, "bad"))[:_SHOWN]]

    def refuse(self, rows: Bools, column: TextColumn, why: str) -> None:
        """Set rows aside as bad for what they have in a column."""
        self.fault(rows, lambda row: f"{column.title} is {column.at(row)!r}, {why}")

    def settle(self) -> Ints | slice:
        """The rows that are still open. Bad rows are an error, unless they may be left out."""
        if bad := self.counts["bad"]:
            rows, faults = zip(*sorted(self._faults)[:_SHOWN], strict=True)
            places = self.table.where(self.layout.start + row % self._length for row in rows)
            listed = "".join(f"\n  {place}: {fault}" for place, fault in zip(places, faults, strict=True))
            listed = f"{counted(bad, 'bad row')}:{listed}"
            listed += f"\n  and {bad - len(rows):,} more" if bad > len(rows) else ""
            if bad > np.count_nonzero(self.open):
                raise InputError(
                    f"{self.table.place} has {listed}\nThat is most of its answers, so the rest would be no "
                    "fair sample. Correct the file, or check its roles with triplet-pald inspect."
                )
            if not self.options.skip_bad_rows:
                raise AmbiguousError(
                    f"{self.table.place} has {listed}\nCorrect the file, or pass --skip-bad-rows to leave "
                    "such rows out (skip_bad_rows=True in Python).",
                    skip_bad_rows=True,
                )
            self.notes.append(f"{self.table.place}: left out {listed}")
        return slice(None) if self.open.all() else np.flatnonzero(self.open)

    def _title(self, columns: list[int]) -> str:
        return "+".join(self.layout.header[n] if self.layout.header else f"column {n + 1}" for n in columns)

    def _stacked(self, columns: list[int]) -> Cells:
        parts = [self.table.column(n, self.layout.start) for n in columns] * (self._copies // len(columns))
        if len(parts) == 1:
            return parts[0]
        return pa.chunked_array([chunk for part in parts for chunk in as_text(part).chunks], pa.string())

    def _screen(self) -> None:
        """Set aside empty rows and repeated headers, and refuse rows of the wrong length."""
        start, header, lengths = self.layout.start, self.layout.header, self.table.lengths
        columns = [column for found in self.labels.values() for column in found]
        titles = {column.title for column in columns}
        if all("" in column.values for column in columns):
            kind = "other trials" if self.layout.tool.has_other_trials else "empty or header"
            self.set_aside(~np.any([column.holds(bool) for column in columns], axis=0), kind)
        if header and all(titles.intersection(map(trimmed, column.values)) for column in columns):
            is_titled = np.all(
                [column.holds(lambda text: trimmed(text) in titles) for column in columns], axis=0
            )
            for row in np.flatnonzero(is_titled).tolist():
                cells = [trimmed(column.at(row)) for column in columns]
                if set(cells) == titles and cells != [column.title for column in columns]:
                    raise InputError(
                        f"{self.where(row)} is a second header, with the columns in another order. Save the "
                        "two tables as two files."
                    )
                is_titled[row] = set(cells) == titles
            self.set_aside(is_titled, "empty or header")
        if lengths is not None and self._length:
            width, needed = len(header) or lengths[start], 1 + max(map(max, self.layout.columns.values()))
            self.fault(
                np.tile(self.table.misshapen(start, width, needed), self._copies),
                lambda row: f"it has {lengths[start + row % self._length]} cells where the table has {width}",
            )
