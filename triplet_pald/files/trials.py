"""Which rows are trials to keep: those that the user wants, and neither practice nor instructions."""

import hashlib
import re
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from triplet_pald.arrays import Bools
from triplet_pald.errors import InputError
from triplet_pald.files.cells import TextColumn, is_missing, media_in, numbers, simplified
from triplet_pald.files.column_names import ITEM_ROLES, LIKE_A_PHASE, LIKE_A_RATER, families, is_practice
from triplet_pald.files.read_options import AmbiguousError, as_list, flags
from triplet_pald.files.rows import TableRows
from triplet_pald.files.tool_exports import JSPSYCH
from triplet_pald.wording import listed

_NOT_TRIPLETS = ("instructions", "instruction", "consent", "fixation", "feedback", "debrief")
_PRACTICE_FLAG = re.compile(r"(is)?(prac(ti[cs]e)?|warmup)(trial)?")
_PRACTICE_LOOP = re.compile(r".*prac.*thisn")
"""PsychoPy counts the turns of each loop in a column that is empty outside it."""
_KEY = re.compile(r"(?i)arrow ?(left|right|up|down)|(left|right|up|down) ?arrow|space|enter|yes|no|next|back")
_SENTENCE = re.compile(r"[?:]\Z|\s.*[.!]\Z")
_MEDIA_FILE = re.compile(r"\.(png|jpe?g|gif|webp|svg|bmp|mp[34]|wav|ogg|webm)\Z", re.IGNORECASE)


def keep_wanted(rows: TableRows) -> None:
    """Set aside the rows that `where` leaves out, and practice, unless `where` decides on that column."""
    table, header = rows.table, rows.layout.header
    for name, wanted in (rows.options.where or {}).items():
        rows.set_aside(~rows.text([table.position(header, name)]).is_among(as_list(wanted)), "filtered out")
    # A word that is an item labels nothing.
    items = {text for role in ITEM_ROLES for column in rows.labels.get(role, ()) for text in column.values}
    for column in _other_columns(rows, "reason", "condition"):
        key = simplified(header[column]) if header else ""
        is_label = LIKE_A_PHASE.fullmatch(key) or [column] == rows.layout.columns.get("reason")
        if _PRACTICE_FLAG.fullmatch(key):
            marked = rows.text([column]).is_among(["true", "t", "yes", "y", 1])
        elif _PRACTICE_LOOP.fullmatch(key):
            marked = rows.text([column]).holds(bool)
        elif is_label or any(map(is_practice, {cells[column] for cells in table.head})):
            marked = rows.text([column]).holds(lambda text: is_practice(text) and text not in items)
        else:
            continue
        if rows.set_aside(marked, "other trials").any():
            rows.titles["practice"] = header[column] if header else f"column {column + 1}"


def _other_columns(rows: TableRows, *also: str) -> list[int]:
    """The columns that `where` does not name, and that have no role but the given ones."""
    header, roles = rows.layout.header, rows.layout.columns
    used = {column for role in rows.titles if role not in also for column in roles.get(role, ())}
    used |= {rows.table.position(header, name) for name in rows.options.where or ()}
    return [column for column in range(len(header) or len(rows.table.columns)) if column not in used]


def note_unused_columns(rows: TableRows) -> None:
    """Tell of a column that was not used, though it seems to hold raters, phases or further items."""
    place, header, options = rows.table.place, rows.layout.header, rows.options
    unused = _other_columns(rows) if header else []
    has_raters = "source" in rows or options.answered_by or "source" in (options.columns or ())
    for column in unused:
        title, key = header[column], simplified(header[column])
        is_plugin = rows.layout.tool is JSPSYCH and key == "trialtype"
        is_phase = key == "condition" or (LIKE_A_PHASE.fullmatch(key) and not is_plugin)
        if not is_phase and (has_raters or not LIKE_A_RATER.search(key)):
            continue
        if len(found := sorted(set(rows.text([column]).used(rows.open)))) > 1:
            rows.notes.append(
                f"{place}: the column {title!r} holds {listed([repr(text[:30]) for text in found], 6)}, "
                f"and all were read. To keep only some, pass {flags(where={title: 'VALUE'})} (where= in "
                "Python)."
                if is_phase
                else f"{place}: the column {title!r} was not used. If it names the raters, pass "
                f"{flags(columns={'source': title})} (columns= in Python)."
            )
    items = {n for role in (*ITEM_ROLES, "odd", "central") for n in rows.layout.columns.get(role, ())}
    for family in families({simplified(title): column for column, title in enumerate(header)}):
        further = [header[column] for column in family.columns if column in unused]
        if further and len(items & set(family.columns)) > 1:
            rows.notes.append(f"{place}: {listed(further)} may hold further items, and played no part.")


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
    if (controls & rows["anchor"].holds(lambda markup: len(media_in(markup)) == 3)).any():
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


def identify_trials(rows: TableRows, shown: list[TextColumn]) -> None:
    """jsPsych's clock tells a run's trials from another run's, and names a participant who has no id."""
    elapsed = np.nan_to_num(rows.numbers("elapsed")).astype(np.int64)
    index = np.nan_to_num(rows.numbers("row_id")).astype(np.int64) if "row_id" in rows else 0
    rows.cells["row_id"] = pa.chunked_array([elapsed * 100_000 + index])
    given = rows["source"].map(lambda name: name or None, object) if "source" in rows else None
    names = pd.Series(given, range(len(elapsed)), "str")
    if names[rows.open].notna().all():
        return
    clock = pd.Series(numbers(rows.cells["elapsed"], rows.table.place, decimal=".")[0]).ffill()
    run = (clock.diff() < 0).cumsum()
    names = names.fillna(names.groupby(run).transform("first"))  # An id from one page is the whole run's.
    made = {}
    firsts = run[rows.open & names.isna()].drop_duplicates()
    for row, number in zip(firsts.index, firsts, strict=True):
        mark = repr([int(elapsed[row]), *(column.at(row) for column in shown)])
        made[number] = f"run-{hashlib.blake2b(mark.encode(), digest_size=5).hexdigest()}"
    codes, values = pd.factorize(
        names.fillna(rows.options.answered_by or run.map(made).astype("str")).fillna("")
    )
    rows.labels["source"] = [TextColumn(codes, list(values))]
