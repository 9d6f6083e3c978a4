"""The rows of one table, sorted into trials, bad rows, and those that are unwanted or ask nothing."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triplet_pald.answer_kinds import MOST_OPTIONS
from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.files.columns import (
    DURATIONS,
    ITEM_ROLES,
    LIKE_A_PHASE,
    LIKE_A_RATER,
    LISTS,
    PRACTICE_STEMS,
    Layout,
    families,
    is_practice,
    is_rater,
)
from triplet_pald.files.read_options import AmbiguousError, ReadOptions, as_list, flags
from triplet_pald.files.table import (
    Cells,
    Table,
    TextColumn,
    as_text,
    entries_in,
    is_missing,
    limit_rows,
    media_in,
    numbers,
    on_all_cores,
    simplified,
    trimmed,
)
from triplet_pald.files.tool_exports import JSPSYCH
from triplet_pald.wording import counted, listed

_VARIED = (*DURATIONS, "answered_at", "answer_id", "row_id", "elapsed")
"""The roles whose cells mostly differ from each other."""
_SHOWN = 5
_RUNS = ("sessionid", "runid")
"""These name the raters only where nothing else does."""

_NOT_TRIPLETS = ("instructions", "instruction", "consent", "fixation", "feedback", "debrief")
_PRACTICE_FLAG = re.compile(r"(is|in)?(prac(ti[cs]e)?|warmup)(trial|round|block|phase|flag)?s?")
_LIKE_ANOTHER_TRIAL = re.compile(
    "prac|training|catch|attention|attn|demo(?!g)|tutorial|example|filler|famil.ari|exclude|valid$|criterion"
)
"""These may mark trials that are no answers, but a training set is made of answers that all count."""
_LIKE_A_SIDE = re.compile(".*(side|pos|position|location|flip(ped)?|swap(ped)?)")
_PRACTICE_LOOP = re.compile(r".*prac.*thisn")
"""PsychoPy counts the turns of each loop in a column that is empty outside it."""
_KEY = re.compile(r"(?i)arrow ?(left|right|up|down)|(left|right|up|down) ?arrow|space|enter|yes|no|next|back")
_SENTENCE = re.compile(r"[?:]\Z|\s.*[.!]\Z")
_MEDIA_FILE = re.compile(r"\.(png|jpe?g|gif|webp|svg|bmp|mp[34]|wav|ogg|webm)\Z", re.IGNORECASE)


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
        self.unwanted = np.zeros(len(self.open), bool)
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

    def item_texts(self) -> set[str]:
        return {text for role in ITEM_ROLES for column in self.labels.get(role, ()) for text in column.values}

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


def keep_wanted(rows: TableRows) -> None:
    """Set aside the rows that `where` leaves out, and practice, unless `where` decides on that column."""
    table, header = rows.table, rows.layout.header
    for name, wanted in (rows.options.where or {}).items():
        is_wanted = rows.text([table.position(header, name)]).is_among(as_list(wanted))
        rows.unwanted |= rows.set_aside(~is_wanted, "filtered out")
    items = rows.item_texts()  # A word that is an item labels nothing.
    for column in _other_columns(rows, "reason", "condition"):
        key = simplified(header[column]) if header else ""
        is_label = LIKE_A_PHASE.fullmatch(key) or [column] == rows.layout.columns.get("reason")
        if _PRACTICE_FLAG.fullmatch(key):
            marked = rows.text([column]).is_among(["true", "t", "yes", "y", 1, "practice"])
        elif _PRACTICE_LOOP.fullmatch(key):
            marked = rows.text([column]).holds(bool)
        elif is_label or _mentions_practice(table.column(column, rows.layout.start)):
            marked = rows.text([column]).holds(lambda text: is_practice(text) and text not in items)
        else:
            continue
        if (marked := rows.set_aside(marked, "other trials")).any():
            rows.unwanted |= marked
            rows.titles["practice"] = header[column] if header else f"column {column + 1}"


def _mentions_practice(cells: Cells) -> bool:
    """Whether any cell may label practice. This spares listing the texts of every unused column."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return False
    return bool(pc.any(pc.match_substring_regex(as_text(cells), PRACTICE_STEMS, ignore_case=True)).as_py())


def refuse_a_second_header(rows: TableRows, shown: list[TextColumn]) -> None:
    """A row of units or descriptions under the header names only items that no other row has.

    By chance that is so with the probability (1 − coverage)³, where the coverage is the share of the other
    cells whose item occurs again (Good and Turing). The row is bad if that is under one in a thousand.
    """
    if rows.layout.is_own or not rows.layout.header or not rows.open[:1].any():
        return
    names = {column.at(0) for column in shown} - {""}
    if not names or any(names.intersection(cells) for cells in rows.table.head[rows.layout.start + 1 :]):
        return
    uses: Counter[str] = Counter()
    for column in shown:
        for text, count in zip(column.values, np.bincount(column.codes[1:][rows.open[1:]]), strict=False):
            uses[text] += int(count)
    del uses[""]
    singles = sum(count == 1 for count in uses.values())
    if not any(uses[name] for name in names) and ((singles + 1) / (uses.total() + 1)) ** len(names) < 1e-3:
        rows.fault(
            np.arange(len(rows.open)) == 0,
            lambda _: (
                f"only this row has {listed(sorted(map(repr, names)))}, so it seems to be a second "
                "header. If it is an answer, move it down"
            ),
        )


def _other_columns(rows: TableRows, *also: str) -> list[int]:
    """The columns that `where` does not name, and that have no role but the given ones."""
    header, roles = rows.layout.header, rows.layout.columns
    used = {column for role in rows.titles if role not in also for column in roles.get(role, ())}
    used |= {rows.table.position(header, name) for name in rows.options.where or ()}
    return [column for column in range(len(header) or len(rows.table.columns)) if column not in used]


def note_unused_columns(rows: TableRows) -> None:
    """Tell of a column that was not used, though it seems to hold raters, phases or further items."""
    place, header = rows.table.place, rows.layout.header
    unused = _other_columns(rows) if header else []
    for column in unused:
        if labels := _phases_in(rows, column):
            rows.notes.append(
                f"{place}: the column {header[column]!r} holds {listed(labels, 6)}, and all were read. To "
                f"keep only some, pass {flags(where={header[column]: 'VALUE'})} (where= in Python)."
            )
        elif _may_name_raters(rows, column):
            rows.notes.append(
                f"{place}: the column {header[column]!r} was not used. If it names the raters, pass "
                f"{flags(columns={'source': header[column]})} (columns= in Python)."
            )
        elif _LIKE_A_SIDE.fullmatch(simplified(header[column])) and _takes_sides_on_trust(rows):
            rows.notes.append(
                f"{place}: the column {header[column]!r} was not used, and {rows['left'].title} was taken to "
                "be on the left in every row. If it was not, make columns of what was on each side."
            )
    items = {n for role in (*ITEM_ROLES, "odd", "central") for n in rows.layout.columns.get(role, ())}
    for family in families({simplified(title): column for column, title in enumerate(header)}):
        further = [header[column] for column in family.columns if column in unused]
        if further and len(items & set(family.columns)) > 1:
            rows.notes.append(f"{place}: {listed(further)} may hold further items, and played no part.")


def _takes_sides_on_trust(rows: TableRows) -> bool:
    """Whether the choices are sides, though the options' columns are not named for sides."""
    if "left" not in rows or "choice" not in rows or "left" in rows["left"].title.lower():
        return False
    return bool(rows.options.codes) or any("left" in text.lower() for text in rows["choice"].values)


def _phases_in(rows: TableRows, column: int) -> list[str]:
    """The labels of the answers in a column, if they differ and its name or first cells suggest phases."""
    key = simplified(rows.layout.header[column])
    words = {cells[column] for cells in rows.table.head[rows.layout.start :]} - rows.item_texts()
    words = {word for word in words if not is_practice(word)}  # Those rows are gone.
    is_plugin = rows.layout.tool is JSPSYCH and key == "trialtype"
    is_named = key == "condition" or LIKE_A_PHASE.fullmatch(key) or _LIKE_ANOTHER_TRIAL.search(key)
    if is_plugin or not (is_named or any(_LIKE_ANOTHER_TRIAL.match(word.lower()) for word in words)):
        return []
    labels = sorted(set(rows.text([column]).used(rows.open)))
    return [repr(label[:30]) for label in labels] if len(labels) > 1 else []


def _may_name_raters(rows: TableRows, column: int) -> bool:
    """Whether a column is named like the raters', and tells apart another number of them than were read."""
    key, has_source = simplified(title := rows.layout.header[column]), "source" in rows.titles
    is_bare_id = key in ("id", "sid", "uid", "vp", "name", "who")
    is_named = is_rater(title) and key not in _RUNS if has_source else is_bare_id or LIKE_A_RATER.search(key)
    if not is_named or rows.options.answered_by or "source" in (rows.options.columns or ()):
        return False
    count = len(set(rows.text([column]).used(rows.open)))
    is_of_rows = is_bare_id and 2 * count > np.count_nonzero(rows.open)
    return count not in (0, 1, has_source and len(set(rows["source"].used(rows.open)))) and not is_of_rows


def ask_about_a_fixed_anchor(rows: TableRows, anchor: TextColumn, options: list[TextColumn]) -> None:
    """Where varied sets of options have one anchor that is never an option, it may be a prompt."""
    asked = rows.open & options[2].holds(bool)
    if not asked.any() or "anchor" in (rows.options.columns or ()):
        return
    usual = anchor.values[int(np.bincount(anchor.codes[asked]).argmax())]
    same = asked & anchor.holds(usual.__eq__)
    is_fixed = np.count_nonzero(same) > max(5, np.count_nonzero(asked) / 2) and len(options[0].used(same)) > 2
    is_option = usual and any(usual in column.values for column in options)
    if (is_fixed and not is_option) or (not usual and (same == rows.open).all()):
        raise AmbiguousError.offering(
            f"{rows.table.place}: {anchor.title} is mostly {usual[:60]!r}. If that is the anchor, pass "
            f"{flags(columns={'anchor': anchor.title})}. If the odd one out was asked for",
            columns={"odd": rows["choice"].title},
        )


def keep_trials(rows: TableRows, shown: list[TextColumn]) -> None:
    """Among the rows of a tool that writes one for every page, set aside those that show no items."""
    absent = shown[0].holds(lambda text: text in ("", "null", "undefined"))
    rows.set_aside(
        absent | np.all([column.holds(is_missing) for column in shown[1:]], axis=0), "other trials"
    )
    if rows.layout.tool is JSPSYCH and "reason" in rows:
        rows.set_aside(rows["reason"].holds(lambda text: simplified(text) in _NOT_TRIPLETS), "other trials")
        if ((unlabelled := rows["reason"].holds(is_missing)) < rows.open).any():
            rows.set_aside(unlabelled, "other trials")


def keep_trials_about_items(rows: TableRows, anchor: TextColumn, options: list[TextColumn]) -> None:
    """Set aside the pages that list keys or buttons as their options. If all do, say what is missing."""
    offered = {name for column in options for name in column.used(rows.open)}
    in_folders = {PurePosixPath(name).name for name in filter(_MEDIA_FILE.search, anchor.used(rows.open))}
    if offered.isdisjoint(filter(None, anchor.used(rows.open))) and in_folders & offered:
        anchor.rewrite(lambda name: PurePosixPath(name).name)
    is_prompt = anchor.holds(_SENTENCE.search) & ~options[0].holds(_SENTENCE.search)
    is_prompt &= rows.layout.tool is JSPSYCH
    controls, place = rows.open & _show_controls(rows, anchor, options, is_prompt), rows.table.place
    fault = f"{place}: {options[0].title} holds keys or buttons, and no items."
    shows_three = rows.open & rows["anchor"].holds(lambda markup: len(media_in(markup)) == 3)
    shows_three &= ~options[0].holds(_MEDIA_FILE.search)
    # A page of instructions may show three pictures too, but there are fewer of those than of trials.
    if np.count_nonzero(shows_three) > np.count_nonzero(rows.open & ~controls & ~shows_three):
        condition = f"If {anchor.title} shows the anchor, the left option and the right one, in that order"
        raise AmbiguousError.offering(f"{fault} {condition}", columns={"shown": anchor.title})
    if (left := rows.open & ~controls).any() and not is_prompt[left].all():
        rows.set_aside(controls, "other trials")
    elif rows.open.any():
        if is_prompt[rows.open].all() or left.any():
            example = max(anchor.used(rows.open), key=len)[:60]
            fault = f"{place}: {anchor.title} holds prompts like {example!r}."
            if len(options) > 2 and "choice" in rows:
                odd = {"odd": rows["choice"].title}
                raise AmbiguousError.offering(f"{fault} If the odd one out was asked for", columns=odd)
        raise InputError(
            f"{fault} Name the items' columns, as in --columns anchor=NAME,left=NAME,right=NAME."
        )


def _show_controls(rows: TableRows, anchor: TextColumn, options: list[TextColumn], is_prompt: Bools) -> Bools:
    """Which rows list keys or buttons. These are never anchors, and are not mixed into other lists.

    In a short run that is true of some items too, so the labels must also be common ones, or come with a
    prompt, or be the usual list, or stand among lists of media files.
    """
    lists = [frozenset(entries) - {""} for entries in zip(*(one.values for one in options), strict=True)]
    number, distinct = pd.factorize(pd.Series(lists))
    number, anchors = number[options[0].codes], set(anchor.used(rows.open))
    uses = Counter(name for one in np.unique(number[rows.open]) for name in distinct[one])
    files = set(filter(_MEDIA_FILE.search, uses))
    items = files or {name for name in uses if name in anchors or uses[name] > 1}
    are_apart = np.array([entries.isdisjoint(items) for entries in distinct], bool)[number]
    are_common = np.array([all(map(_KEY.fullmatch, one)) and not one & anchors for one in distinct], bool)[
        number
    ]
    alike = pd.Series(anchor.codes).where(rows.open).groupby(number)
    total, count = np.count_nonzero(rows.open), alike.transform("count").to_numpy()
    # One question may be asked again and again, but pages of one kind come between the trials.
    is_between = rows.layout.tool.has_other_trials & (count < total)
    are_usual = (count > max(2, total / 4)) & (is_between | (alike.transform("nunique").to_numpy() > 1))
    return np.asarray(are_common | (are_apart & (are_usual | is_prompt | bool(files))))


def keep_usual_length(rows: TableRows, options: list[TextColumn], least: int) -> list[TextColumn]:
    """The trials about items have the most varied lists. A rating scale's is the same each time."""
    lengths = np.sum([column.holds(bool) for column in options], axis=0)
    varied = pd.Series(options[0].codes[rows.open]).groupby(lengths[rows.open]).nunique().loc[least:]
    size = varied.index[int(varied.argmax())] if len(varied) else len(options)
    if (varied > 2).sum() > 1:
        rows.notes.append(f"{rows.table.place}: only the trials with {size} in {options[0].title} were read.")
    rows.set_aside(lengths != size, "other trials")
    return options[:size]


def identify_trials(rows: TableRows, shown: list[TextColumn], naming: int) -> None:
    """jsPsych's clock tells a run's trials from another run's, and names a participant who has no id.

    The name follows from the time and the first `naming` items of the run's first trial, also if that is not
    wanted, unless its `reason` is practice. Studies have stored such names, so this must never change.
    """
    elapsed = np.nan_to_num(rows.numbers("elapsed")).astype(np.int64)
    index = np.nan_to_num(rows.numbers("row_id")).astype(np.int64) if "row_id" in rows else 0
    rows.cells["row_id"] = pa.chunked_array([elapsed * 100_000 + index])
    given = rows["source"].map(lambda name: name or None, object) if "source" in rows else None
    names = pd.Series(given, range(len(elapsed)), "str")
    if names[rows.open].notna().all():
        return
    clock = pd.Series(numbers(rows.cells["elapsed"], rows.table.place, decimal=".")[0])
    run = (clock.ffill().diff() < 0).cumsum()
    unwanted = rows.unwanted & np.all([column.holds(bool) for column in shown], axis=0)
    if "reason" in rows:
        unwanted &= ~rows["reason"].is_among(["practice", ""])
    elapsed = np.where(unwanted, clock.fillna(0), elapsed)
    names = names.fillna(names.groupby(run).transform("first"))  # An id from one page is the whole run's.
    made = {}
    firsts = run[(rows.open | unwanted) & names.isna()].drop_duplicates()
    for row, number in zip(firsts.index, firsts, strict=True):
        mark = repr([int(elapsed[row]), *(column.at(row) for column in shown[:naming])])
        made[number] = f"run-{hashlib.blake2b(mark.encode(), digest_size=5).hexdigest()}"
    codes, values = pd.factorize(
        names.fillna(rows.options.answered_by or run.map(made).astype("str")).fillna("")
    )
    rows.labels["source"] = [TextColumn(codes, list(values))]
