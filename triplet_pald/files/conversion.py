"""From the rows of one table to answers."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from triplet_pald.answers import Responses
from triplet_pald.arrays import Ints
from triplet_pald.errors import InputError
from triplet_pald.files import details, trials
from triplet_pald.files.cells import (
    TextColumn,
    cell_text,
    entries_in,
    is_missing,
    on_all_cores,
    shown_by,
    simplified,
)
from triplet_pald.files.choices import (
    NOTHING,
    SKIP,
    TIE,
    ItemsOf,
    Question,
    question_in,
    read_picks,
    read_votes,
)
from triplet_pald.files.columns import Layout
from triplet_pald.files.own_kinds import KIND_COLUMNS, with_own_kinds
from triplet_pald.files.read_options import Account, Reading, ReadOptions
from triplet_pald.files.rows import TableRows
from triplet_pald.files.table import Table, limit_rows
from triplet_pald.files.tools import JSPSYCH, TOOLS
from triplet_pald.hashing import GOLDEN
from triplet_pald.items import SimilarNames, SimilarNamesError, reconcile
from triplet_pald.matching.fingerprints import whole_number
from triplet_pald.matching.unlabelled_kinds import with_kinds_recognised
from triplet_pald.triplets import Choice, Triplets, in_order
from triplet_pald.wording import counted, listed

_ROW_BITS = 28
_VOTES_AS_ROWS = 100_000
"""So many rows take a few megabytes, and code that reads the arrays of `Triplets` need not weigh them."""


def read_table(table: Table, layout: Layout, options: ReadOptions, known: Collection[str] = ()) -> Reading:
    """The answers in a table. Names are spelled as the known ones, where they are the same."""
    rows = TableRows(table, layout, options)
    question = _question_of_trials(rows, known)
    names, items = _items(rows, question, known)
    _refuse_incomplete(rows, question, shown := [items[column] for column in question.shown])
    picks, votes = read_picks(rows, question, items), read_votes(rows)
    if len(question.options) > 2 or picks.shape[1] > 1:
        for fault, found in _responses(question, shown, picks).faults(len(names)).items():
            rows.fault(found, partial(_told, question, f"the answer {fault}"))
    sources, columns = details.read_details(rows)
    if votes is None or layout.is_own:
        rows.set_aside(details.duplicates(rows, shown, picks, columns), "duplicates")
    origin, row_ids = rows.settle(), rows.ids
    trials.note_unused_columns(rows)

    picks, count = picks[origin], np.int64(1)
    if votes is not None and layout.is_own:  # Such a row keeps its sides and its id.
        count = votes[origin, 0]
    elif votes is not None:
        cell, place, count = _each_vote(table.place, votes[origin])
        picks = (
            picks[cell] if "count" in rows else np.where(place < len(question.options), place, TIE)[:, None]
        )
        origin, row_ids = np.flatnonzero(rows.open)[cell], None
    row_ids = row_ids if row_ids is None or isinstance(origin, slice) else row_ids.take(origin)
    columns = {name: column[origin] for name, column in columns.items()} | {
        "sources": sources,
        "count": count,
    }
    triplets = _built(table.place, names, question, [column[origin] for column in shown], picks, columns)
    limit_rows(table.place, triplets.count.sum(dtype=float), "votes")
    if row_ids is not None:
        row_ids = row_ids if triplets.rows == len(picks) else row_ids.take(triplets.answer)
        if "answer_id" in rows:
            own = details.own_answer_numbers(row_ids)
            triplets = replace(triplets, answer=details.answer_numbers(row_ids) if own is None else own)
            triplets, row_ids = _with_kinds(rows, triplets, origin), row_ids if own is None else None
    has_sides = len(question.options) == 2 and question.picks and (votes is None or layout.is_own)
    triplets = triplets if rows.open.all() else _with_used_items(triplets)
    used = {role: title for role, title in rows.titles.items() if role != "keys"}
    account = Account(table.place, len(rows.open), rows.counts + count_answers(triplets), used, rows.notes)
    return Reading(triplets if has_sides else _with_sides_dealt(triplets), account, row_ids)


def count_answers(triplets: Triplets) -> Counter[str]:
    """How many answers are choices, ties, skips and checks. Each counts once, whatever it implies."""
    outcome = np.where(triplets.is_check, np.int8(len(Choice)), triplets.choice)
    left, right, ties, skips, checks = np.bincount(outcome, triplets.count * triplets.is_first_of_answer, 5)
    return Counter(choices=int(left + right), ties=int(ties), skips=int(skips), checks=int(checks))


def _question_of_trials(rows: TableRows, known: Collection[str]) -> Question:
    """What the rows ask, once those that ask nothing are set aside."""
    trials.keep_wanted(rows)
    question, tool = question_in(rows), rows.layout.tool
    if not rows.layout.is_own:
        _clean(rows, question, known)
    if tool.has_other_trials:
        trials.keep_trials(rows, question.shown)
    is_listed = any(len(rows.labels.get(role, ())) == 1 for role in ("options", "shown"))
    if is_listed and "anchor" in rows and question.anchor:
        trials.keep_trials_about_items(rows, question.anchor, question.options)
    if is_listed and tool.has_other_trials:
        question = question._replace(
            options=trials.keep_usual_length(rows, question.options, 3 - bool(question.anchor))
        )
    if tool is JSPSYCH and "elapsed" in rows:
        # Studies have stored names that follow from these items.
        trials.identify_trials(rows, question.shown[: 2 if question.anchor and "loser" not in rows else 1])
    return question


def _clean(rows: TableRows, question: Question, known: Collection[str]) -> None:
    """Undo what other programs do to the items' names."""
    for column in question.picks:  # PsychoPy writes a key or a click as a list of one.
        column.rewrite(
            lambda text: (
                found[0] if text[:2] in ("['", '["') and len(found := entries_in(text) or []) == 1 else text
            )
        )
    naming = question.shown + question.picks
    for column in naming:
        if rows.layout.tool in TOOLS.values() or simplified(column.title).endswith(("html", "filename")):
            column.rewrite(lambda text: text if text in known else shown_by(text))
        # NumPy's savetxt writes 12 as 1.200000000000000000e+01.
        if all(re.fullmatch(r"\d\.\d{18}e\+\d\d", text) for text in column.values):
            column.rewrite(lambda text: cell_text(float(text)))
    # pandas writes a column of whole numbers as 1.0, 2.0, … if one is missing. Elsewhere 1.0 is a name.
    for column, other in permutations(naming, 2):
        pointed, plain = (set(one.values) - {"", one.title} for one in (column, other))
        is_pointed = len(pointed) > 1 and all(re.fullmatch(r"\d+\.0", text) for text in pointed)
        if is_pointed and all(map(str.isdigit, plain)) and plain & {text[:-2] for text in pointed}:
            column.rewrite(lambda text: text.removesuffix(".0"))
    for nothing in filter(is_missing, rows["loser"].values if "loser" in rows else ()):
        is_total = rows["anchor"].holds(lambda text: simplified(text) in ("", "total", "sum"))
        rows.set_aside(
            rows["winner"].holds(nothing.__eq__) & rows["loser"].holds(nothing.__eq__) & ~is_total,
            "unanswered",
        )


def _items(rows: TableRows, question: Question, known: Collection[str]) -> tuple[list[str], ItemsOf]:
    """The sorted ids, and each column's positions among them."""
    spellings = dict.fromkeys(name for column in question.shown for name in column.used(rows.open) if name)
    written = sorted(spellings, key=lambda name: "\xa0" in name)  # The first spelling is kept.
    similar = rows.options.similar_names
    try:
        spelled = reconcile(_as_known_numbers(written, known, similar), known, similar)
    except SimilarNamesError as error:
        found = np.any([column.holds(error.name.__eq__) for column in question.shown], axis=0)
        raise InputError(f"{rows.where(int(found.argmax()))}: {error}") from None
    names = in_order(set(spelled))
    position = {name: number for number, name in enumerate(names)}
    position |= {spelling: position[name] for spelling, name in zip(written, spelled, strict=True)}
    # An answer is one of its row's options, however it is spelled.
    picked = list({text: None for column in question.picks for text in column.values})
    same = zip(picked, reconcile(picked, list(position), "merge"), strict=True)
    position |= {text: position[name] for text, name in same if name in position}
    columns = question.shown + question.picks
    found = on_all_cores(lambda column: column.map(lambda text: position.get(text, -1), np.int32), columns)
    return names, dict(zip(columns, found, strict=True))


def _as_known_numbers(names: list[str], known: Collection[str], similar: SimilarNames) -> list[str]:
    """Saving a table again can turn 007 into 7 and 7 into 7.0, so a whole table of such twins is in doubt."""
    numbers = {whole_number(name): name for name in known}
    twins = [numbers.get(whole_number(name), "") for name in names] if known else names
    if similar == "keep" or twins == names or len(numbers) < len(known) or len({"", *twins}) <= len(twins):
        return names
    if not similar:
        raise SimilarNamesError(*next(pair for pair in zip(names, twins, strict=True) if pair[0] != pair[1]))
    return twins


def _refuse_incomplete(rows: TableRows, question: Question, shown: list[Ints]) -> None:
    """Refuse the questions that lack an item. Beyond the third, a question may just have fewer options."""
    for place, column in enumerate(question.shown):
        if shown[place].min(initial=0) < 0:
            is_needed = place < 3 or np.max(shown[place:], axis=0) >= 0
            rows.fault((shown[place] < 0) & is_needed, partial(_told, question, f"{column.title} is empty"))
    if len(question.options) == 2:
        rows.fault(shown[1] == shown[2], lambda row: f"{question.options[0].at(row)!r} is both options")


def _told(question: Question, fault: str, row: int) -> str:
    shown = [repr(column.at(row)) for column in question.shown if column.at(row)]
    return f"{fault}, in the question about {listed(shown)}" if shown else fault


def _responses(question: Question, shown: list[Ints], picks: Ints) -> Responses:
    anchor = shown[0] if question.anchor else np.full(len(picks), -1)
    options = np.column_stack(shown[-len(question.options) :])
    return Responses(np.full(len(picks), question.kind), anchor, options, picks.clip(NOTHING))


def _each_vote(place: str, votes: Ints) -> tuple[Ints, Ints, Ints]:
    """The row, the column and the count of each answer in a table of votes.

    A small table gets an answer for each vote. A large one keeps its counts, each halved over two answers so
    that the winner can be put on both sides equally often.
    """
    limit_rows(place, total := votes.sum(dtype=float), "votes")
    row, column = np.nonzero(votes)
    if total <= _VOTES_AS_ROWS:
        cell, count = np.repeat(np.arange(len(row)), votes[row, column]), np.ones(int(total), np.int64)
    else:
        halves = (votes[row, column, None] + [1, 0]) // 2
        cell, count = np.nonzero(halves)[0], halves[halves > 0]
    return row[cell], column[cell], count


def _built(
    place: str, names: list[str], question: Question, shown: list[Ints], picks: Ints, columns: dict[str, Any]
) -> Triplets:
    """The triplets that the answers imply. Each has its answer's position as its number."""
    if len(question.options) == 2:
        choice = np.select(
            [picks[:, 0] == SKIP, picks[:, 0] == TIE], np.int8([Choice.SKIP, Choice.TIE]), picks[:, 0]
        )
        return Triplets.of(names, shown[0], shown[1], shown[2], choice, **columns)
    responses = _responses(question, shown, picks)
    limit_rows(place, responses.triplet_count(picks[:, 0] == TIE).sum(dtype=float), "triplets")
    return Triplets.from_answers(names, **vars(responses), is_tie=picks[:, 0] == TIE, **columns)


def _with_kinds(rows: TableRows, triplets: Triplets, kept: Ints | slice) -> Triplets:
    """A table with ids for its answers has a row for each triplet. Ours says what each answer was."""
    keys = [simplified(title) for title in rows.layout.header]
    if not set(KIND_COLUMNS) <= set(keys) or not triplets.is_plain:
        return with_kinds_recognised(triplets) if triplets.is_plain else triplets
    columns: list[TextColumn] = [rows.text([keys.index(title)]) for title in KIND_COLUMNS]
    triplets, edited = with_own_kinds(triplets, *((one.codes[kept], one.values) for one in columns))
    if edited.any():
        rows.notes.append(
            f"{rows.where(int(np.flatnonzero(rows.open)[edited.argmax()]))}: the row does not follow from its "
            f"options and picks. Read as plain triplets: {counted(int(edited.sum()), 'such row')}."
        )
    return triplets


def _with_used_items(triplets: Triplets) -> Triplets:
    """Without the items that only rows that were set aside had."""
    used = np.zeros(len(triplets.items) + 1, bool)
    for column in (triplets.anchor, triplets.left, triplets.right):
        used[column] = True
    if triplets.responses is not None:  # A check shows more items than its one triplet has.
        used[triplets.responses.options] = True
    return (
        triplets
        if used[:-1].all()
        else triplets.on_items([triplets.items[n] for n in np.flatnonzero(used[:-1])])
    )


def _with_sides_dealt(triplets: Triplets) -> Triplets:
    """Give sides to triplets that came with none, so that no source seems to favour one.

    Each source's rows are put in an order that follows from their content, and the winner goes left and
    right in turn. So the shares are even, also where rows repeat, whatever the order of the table.
    """
    winner, loser = triplets.left, triplets.right
    if (lost := triplets.choice == Choice.RIGHT).any():
        winner, loser = np.where(lost, loser, winner), np.where(lost, winner, loser)
    n, source_bits = len(triplets.items), (len(triplets.sources) - 1).bit_length()
    # One sort of whole numbers that hold source, scrambled content and row is far quicker than an argsort.
    packed = ((triplets.anchor.astype(np.int64) * n + winner) * n + loser).view(np.uint64) * GOLDEN
    packed = packed >> np.uint64(source_bits + _ROW_BITS) << np.uint64(_ROW_BITS)
    if source_bits:
        packed |= triplets.source.astype(np.uint64) << np.uint64(64 - source_bits)
    packed |= np.arange(triplets.rows, dtype=np.uint32)
    packed.sort()
    swap = np.zeros(triplets.rows, bool)
    swap[packed.view(np.int64)[1::2] & ((1 << _ROW_BITS) - 1)] = True
    shift = (loser - winner) * swap
    choice = np.where(triplets.choice <= Choice.RIGHT, swap.view(np.int8), triplets.choice)
    return replace(triplets, left=winner + shift, right=loser - shift, choice=choice)
