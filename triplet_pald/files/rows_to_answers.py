"""From the rows of one table to answers."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from triplet_pald.answer_kinds import Responses
from triplet_pald.arrays import Ints
from triplet_pald.errors import InputError
from triplet_pald.files import answer_details, choices
from triplet_pald.files.choices import NOTHING, SKIP, TIE, ItemsOf, QuestionColumns
from triplet_pald.files.columns import KIND_COLUMNS, Layout
from triplet_pald.files.read_options import Account, Reading, ReadOptions
from triplet_pald.files.rows import (
    TableRows,
    ask_about_a_fixed_anchor,
    identify_trials,
    keep_trials,
    keep_trials_about_items,
    keep_usual_length,
    keep_wanted,
    note_unused_columns,
    refuse_a_second_header,
)
from triplet_pald.files.table import (
    MAX_ROWS,
    Table,
    entries_in,
    is_missing,
    limit_rows,
    on_all_cores,
    shown_by,
    simplified,
)
from triplet_pald.files.tool_exports import JSPSYCH, TOOLS, only_answer_in
from triplet_pald.hashing import GOLDEN
from triplet_pald.items import SimilarNames, SimilarNamesError, reconcile
from triplet_pald.matching.fingerprints import whole_number
from triplet_pald.matching.unlabelled_kinds import with_kinds_recognised
from triplet_pald.triplets import Choice, Triplets, in_order
from triplet_pald.wording import counted, listed

_FLOAT = re.compile(r"\d{1,15}\.0|\d(\.\d+)?[eE]\+\d\d")
_ROW_BITS = 28
_VOTES_AS_ROWS = 100_000
"""So many rows take a few megabytes, and code that reads the arrays of `Triplets` need not weigh them."""


def read_table(table: Table, layout: Layout, options: ReadOptions, known: Collection[str] = ()) -> Reading:
    """The answers in a table. Names are spelled as the known ones, where they are the same."""
    rows = TableRows(table, layout, options)
    question = _question_of_trials(rows, known)
    names, items = _items(rows, question, known)
    shown, picks = _shown_and_picked(rows, question, items, len(names))
    votes = choices.read_votes(rows, question)
    sources, about = answer_details.read_details(rows)
    is_tally = votes is not None and not layout.is_own  # A counted row of our own keeps its sides and its id.
    if not is_tally:
        rows.set_aside(answer_details.duplicates(rows, shown, picks, about), "duplicates")
    kept = rows.settle()
    note_unused_columns(rows)

    picks, count = picks[kept], 1 if votes is None else votes[kept, 0]
    if is_tally and votes is not None:
        row, place, count = _each_vote(table.place, votes[kept])
        voted = np.where(place < len(question.options), place, TIE)[:, None]
        picks, kept = picks[row] if "count" in rows else voted, np.flatnonzero(rows.open)[row]
    about = {name: column[kept] for name, column in about.items()} | {"sources": sources, "count": count}
    triplets = _built(table.place, names, question, [column[kept] for column in shown], picks, about)
    row_ids = None
    if rows.ids is not None and not is_tally:
        triplets, row_ids = _identified(rows, triplets, kept)
    counts = rows.counts + count_answers(triplets, are_in_turn="answer_id" not in rows)
    if not rows.open.all():
        triplets = _with_used_items(triplets)
    if len(question.options) == 2 and (is_tally or not question.picks):
        triplets = _with_sides_dealt(triplets)
    used = {role: title for role, title in rows.titles.items() if role != "keys"}
    return Reading(triplets, Account(table.place, len(rows.open), counts, used, rows.notes), row_ids)


def count_answers(triplets: Triplets, *, are_in_turn: bool = False) -> Counter[str]:
    """How many answers are choices, ties, skips and checks. It is quicker if they are numbered in turn."""
    is_first = np.ones(triplets.rows, bool) if are_in_turn else triplets.is_first_of_answer
    if are_in_turn and not triplets.is_plain:
        is_first[1:] = triplets.answer[1:] != triplets.answer[:-1]
    choice, asked = triplets.choice, is_first & ~triplets.is_check
    outcomes = {
        "choices": asked & (choice <= Choice.RIGHT),
        "ties": asked & (choice == Choice.TIE),
        "skips": asked & (choice == Choice.SKIP),
        "checks": is_first & triplets.is_check,
    }
    total = triplets.count.dot if triplets.has_counts else np.count_nonzero
    return +Counter({name: int(total(rows)) for name, rows in outcomes.items()})


def _question_of_trials(rows: TableRows, known: Collection[str]) -> QuestionColumns:
    """What the rows ask, once those that ask nothing are set aside."""
    keep_wanted(rows)
    question, tool = choices.question_in(rows), rows.layout.tool
    if not rows.layout.is_own:
        _clean(rows, question, known)
    if "anchor" in rows and "choice" in rows and len(question.options) > 2:
        ask_about_a_fixed_anchor(rows, rows["anchor"], question.options)
    if tool.has_other_trials:
        keep_trials(rows, question.shown)
    is_listed = any(len(rows.labels.get(role, ())) == 1 for role in ("options", "shown"))
    if is_listed and "anchor" in rows and question.anchor:
        keep_trials_about_items(rows, question.anchor, question.options)
    if is_listed and tool.has_other_trials:
        least = 2 if question.anchor else 3
        question = question._replace(options=keep_usual_length(rows, question.options, least))
    refuse_a_second_header(rows, question.shown)
    if tool is JSPSYCH and "elapsed" in rows:
        identify_trials(rows, question.shown, 2 if question.anchor and "loser" not in rows else 1)
    return question


def _clean(rows: TableRows, question: QuestionColumns, known: Collection[str]) -> None:
    """Undo what other programs do to the items' names."""

    def unwrapped(text: str) -> str:
        """PsychoPy writes a key or a click as a list of one, or of none. A form's answer is an object."""
        if text.startswith(('{"', '[{"')):
            return only_answer_in(text)
        entries = entries_in(text) if text.startswith(("['", '["', "[]")) else None
        return text if entries is None or len(entries) > 1 else "".join(entries)

    for column in question.picks:
        column.rewrite(unwrapped)
    texts = {column: set(column.values) - {"", column.title} for column in question.shown + question.picks}
    plain = {text for found in texts.values() if all(map(str.isdigit, found)) for text in found}
    for column, found in texts.items():
        if rows.layout.tool in TOOLS.values() or simplified(column.title).endswith(("html", "filename")):
            column.rewrite(lambda text: text if text in known else shown_by(text))
        # NumPy's savetxt and spreadsheets can write 12 as 1.2e+01. pandas writes a column that has a gap as
        # 1.0, 2.0, …, beside others that it does not. Elsewhere 1.0 is a name.
        is_beside_plain = len(found) > 1 and not plain.isdisjoint(text[:-2] for text in found)
        if all(_FLOAT.fullmatch(text) and ("+" in text or is_beside_plain) for text in found):
            column.rewrite(lambda text: f"{float(text):.15g}" if _FLOAT.fullmatch(text) else text)
    for nothing in filter(is_missing, rows["loser"].values if "loser" in rows else ()):
        is_total = rows["anchor"].holds(lambda text: simplified(text) in ("", "total", "sum"))
        rows.set_aside(
            rows["winner"].holds(nothing.__eq__) & rows["loser"].holds(nothing.__eq__) & ~is_total,
            "unanswered",
        )


def _items(rows: TableRows, question: QuestionColumns, known: Collection[str]) -> tuple[list[str], ItemsOf]:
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
    if picked := [text for column in question.picks for text in column.values if text not in position]:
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


def _shown_and_picked(
    rows: TableRows, question: QuestionColumns, items: ItemsOf, n: int
) -> tuple[list[Ints], Ints]:
    """The items in each column of the question, and each row's picks. Impossible answers are refused."""
    shown = [items[column] for column in question.shown]
    _refuse_incomplete(rows, question, shown)
    picks = choices.read_picks(rows, question, items)
    # One pick among three items is possible unless they are the same, so most tables need no such check.
    if len(shown) > 3 or picks.shape[1] > 1 or (not question.anchor and (shown[1] == shown[2]).any()):
        for fault, found in _responses(question, shown, picks).faults(n).items():
            rows.fault(found, partial(_told, question, f"the answer {fault}"))
    if "second" in rows and "third" not in rows:
        # The picked item's place is then its column's, which must not pass for a rater's liking for a place.
        by_id = np.sort(shown, axis=0)
        return list(by_id), np.argmax(by_id == shown[2], axis=0)[:, None]
    return shown, picks


def _refuse_incomplete(rows: TableRows, question: QuestionColumns, shown: list[Ints]) -> None:
    """Refuse the questions that lack an item. Beyond the third, a question may just have fewer options."""
    for place, column in enumerate(question.shown):
        if shown[place].min(initial=0) < 0:
            is_needed = place < 3 or np.max(shown[place:], axis=0) >= 0
            rows.fault((shown[place] < 0) & is_needed, partial(_told, question, f"{column.title} is empty"))
    if len(question.options) == 2:
        rows.fault(shown[1] == shown[2], lambda row: f"{question.options[0].at(row)!r} is both options")


def _told(question: QuestionColumns, fault: str, row: int) -> str:
    shown = [repr(column.at(row)) for column in question.shown if column.at(row)]
    return f"{fault}, in the question about {listed(shown)}" if shown else fault


def _responses(question: QuestionColumns, shown: list[Ints], picks: Ints) -> Responses:
    anchor = shown[0] if question.anchor else np.full(len(picks), -1)
    options = np.stack(shown[-len(question.options) :]).T  # NumPy is slow to sum short rows in C's order.
    return Responses(
        np.full(len(picks), question.kind), anchor, options, picks.clip(NOTHING).astype(np.int32)
    )


def _each_vote(place: str, votes: Ints) -> tuple[Ints, Ints, Ints]:
    """The row, the column and the count of each answer in a table of votes.

    A small table gets an answer for each vote. A large one keeps its counts, each halved over two answers so
    that the winner can be put on both sides equally often.
    """
    limit_rows(place, total := votes.sum(dtype=float), "votes")
    row, column = np.nonzero(votes)
    count: Ints
    if total <= _VOTES_AS_ROWS:
        cell, count = np.repeat(np.arange(len(row)), votes[row, column]), np.ones(int(total), int)
    else:
        halves = (votes[row, column, None] + np.array([1, 0])) // 2
        cell, count = np.nonzero(halves)[0], halves[halves > 0]
    return row[cell], column[cell], count


def _built(
    place: str, names: list[str], question: QuestionColumns, shown: list[Ints], picks: Ints, about: Any
) -> Triplets:
    """The triplets that the answers imply. Each has its answer's position as its number."""
    first = picks[:, 0]
    if len(question.options) == 2:
        choice = first.astype(np.int8)
        choice[first == SKIP], choice[first == TIE] = Choice.SKIP, Choice.TIE
        triplets = Triplets.of(names, shown[0], shown[1], shown[2], choice, **about)
    else:
        responses = _responses(question, shown, picks)
        if len(first) * len(shown) ** 2 > MAX_ROWS:
            limit_rows(place, responses.triplet_count(first == TIE).sum(dtype=float), "triplets")
        triplets = Triplets.from_answers(names, **vars(responses), is_tie=first == TIE, **about)
    if np.ndim(about["count"]):
        limit_rows(place, triplets.count.sum(dtype=float), "votes")
    return triplets


def _identified(rows: TableRows, triplets: Triplets, kept: Ints | slice) -> tuple[Triplets, Any]:
    """The triplets, joined into answers by any `answer_id`, and each one's id unless it is one of our own."""
    ids: Any = rows.ids
    if not (rows.open.all() and triplets.is_plain):
        ids = ids.take(np.flatnonzero(rows.open)[triplets.answer])
    if "answer_id" not in rows:
        return triplets, ids
    own = answer_details.own_answer_numbers(ids)
    triplets = replace(triplets, answer=answer_details.answer_numbers(ids) if own is None else own)
    keys = [simplified(title) for title in rows.layout.header]
    if triplets.is_plain and set(KIND_COLUMNS) <= set(keys):
        columns = [rows.text([keys.index(title)]) for title in KIND_COLUMNS]
        triplets, edited = answer_details.with_own_kinds(
            triplets, *((one.codes[kept], one.values) for one in columns)
        )
        for row in np.flatnonzero(rows.open)[edited][:1]:
            rows.notes.append(
                f"{rows.where(row)}: the row does not follow from its options and picks. Read as plain "
                f"triplets: {counted(int(edited.sum()), 'such row')}."
            )
    elif triplets.is_plain:
        triplets = with_kinds_recognised(triplets)
    return triplets, ids if own is None else None


def _with_used_items(triplets: Triplets) -> Triplets:
    """Without the items that only rows that were set aside had."""
    used = np.zeros(len(triplets.items) + 1, bool)
    for column in (triplets.anchor, triplets.left, triplets.right):
        used[column] = True
    if triplets.responses is not None:  # A check shows more items than its one triplet has.
        used[triplets.responses.options] = True
    names = [triplets.items[item] for item in np.flatnonzero(used[:-1])]
    return triplets if len(names) == len(triplets.items) else triplets.on_items(names)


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
    packed = ((triplets.anchor.astype(np.int64) * n + winner) * n + loser).view(np.uint64)
    packed *= GOLDEN
    packed >>= np.uint64(source_bits + _ROW_BITS)
    packed <<= np.uint64(_ROW_BITS)
    if source_bits:
        packed |= triplets.source.astype(np.uint64) << np.uint64(64 - source_bits)
    packed |= np.arange(triplets.rows, dtype=np.uint32)
    packed.sort()
    swap = np.zeros(triplets.rows, bool)
    swap[packed.view(np.int64)[1::2] & ((1 << _ROW_BITS) - 1)] = True
    shift = (loser - winner) * swap
    choice = np.where(triplets.choice <= Choice.RIGHT, swap.view(np.int8), triplets.choice)
    return replace(triplets, left=winner + shift, right=loser - shift, choice=choice)
