"""From the rows of one table to triplets."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations

import numpy as np

from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.files.answers import choices, details, trials
from triplet_pald.files.answers.duplicates import duplicates
from triplet_pald.files.answers.expansions import counted_votes, deal_sides, implied_triplets
from triplet_pald.files.answers.listed_items import shown_by, split_lists
from triplet_pald.files.answers.rows import TableRows
from triplet_pald.files.own_kinds import KIND_COLUMNS, with_own_kinds
from triplet_pald.files.read_options import Reading, ReadOptions
from triplet_pald.files.roles.columns import Layout
from triplet_pald.files.roles.vocabulary import PLACES
from triplet_pald.files.tables.cells import MISSING, TextColumn, on_all_cores, simplified
from triplet_pald.files.tables.table import Table, cell_text, limit_rows
from triplet_pald.items import SimilarNames, SimilarNamesError, reconcile
from triplet_pald.matching.fingerprints import whole_number
from triplet_pald.matching.unlabelled_kinds import with_kinds_recognised
from triplet_pald.triplets import Choice, Reason, Triplets, in_order


def read_table(table: Table, layout: Layout, options: ReadOptions, known: Collection[str] = ()) -> Reading:
    """The answers in a table. Names are spelled as the known ones, where they are the same."""
    rows = TableRows(table, layout, options, trials.columns_to_watch(table, layout, options))
    trials.keep_wanted(rows)
    split_lists(rows)
    kind, shown, picks = _question(rows)
    if not layout.is_own:
        _clean(rows, shown, picks, known)
    if layout.tool.has_other_trials:
        trials.keep_triplet_trials(rows, shown)
    names, items = _items(rows, shown, picks, known)
    reason = details.reasons(rows)
    if (twice := _check_items(rows, kind, shown, items)) is not None:
        reason = np.where(twice, Reason.CHECK, reason)
    decided = choices.read_choices(rows, shown, picks, items)
    seconds, answered_at = details.seconds(rows), details.answer_times(rows)
    sources, source = details.sources(rows, rows.open | rows.unanswered)
    whole = Triplets.of(
        *(names, items[shown[0]], items[shown[1]], items[shown[2]], decided.choice),
        sources=sources,
        source=source,
        reason=reason,
        seconds=seconds,
        answered_at=answered_at,
        count=decided.repeats,
    )
    if decided.votes is None:
        rows.set_aside(duplicates(rows, whole), "duplicates")
    kept = rows.settle()
    trials.note_unused_columns(rows)

    triplets, row_ids = whole.select(kept), rows.ids
    limit_rows(table.place, triplets.count.sum(dtype=float), "votes")
    rows.counts.update(count_kinds(triplets))
    if row_ids is not None and not isinstance(kept, slice):
        row_ids = row_ids.take(kept)
    if decided.votes is not None:
        triplets, origin = counted_votes(table.place, triplets, decided.votes[:, kept])
        kept, row_ids = np.flatnonzero(rows.open)[origin], None
    elif "answer_id" in rows:
        own = details.parse_answer_ids(row_ids)
        triplets = replace(triplets, answer=details.answer_numbers(row_ids) if own is None else own)
        row_ids = row_ids if own is None else None
    if kind != "closer":
        matrix = np.column_stack([items[role][kept] for role in shown])
        offered = matrix[:, 1:] if kind == "nearest" else matrix
        ranks = choices.ranks_of(triplets, offered) if decided.ranks is None else decided.ranks[kept]
        triplets, origin = implied_triplets(table.place, triplets, kind, matrix, ranks)
        row_ids = row_ids if row_ids is None else row_ids.take(origin)
    if not rows.open.all():
        triplets = _with_used_items(triplets)
    if layout.is_own and set(KIND_COLUMNS) <= set(layout.header):
        cells = table.columns(layout.start, [layout.header.index(title) for title in KIND_COLUMNS])
        columns = [(codes[kept], values) for codes, values in map(TextColumn.of, cells)]
        triplets, _ = with_own_kinds(triplets, *columns)
    elif "answer_id" in rows and kind == "closer":
        triplets = with_kinds_recognised(triplets)
    has_sides = "left" in shown and decided.votes is None
    return Reading(triplets if has_sides else deal_sides(triplets), rows.account(), row_ids)


def _question(rows: TableRows) -> tuple[str, list[str], list[str]]:
    """What was asked, the roles of the items that were shown, and those that pick among them."""
    picks = [role for role in ("odd", "central", "choice", "winner", "pair1", "pair2") if role in rows]
    places = [role for role in PLACES if role in rows]
    if not places:
        return (
            ("closer", ["anchor", "left", "right"], picks)
            if "left" in rows
            else ("closer", ["anchor", "winner", "loser"], [])
        )
    if "anchor" in rows:
        return "nearest", ["anchor", *places], picks
    kind = "central" if "central" in rows else "odd"
    if kind == "central" and len(places) > 3:
        raise InputError(f"{rows.table.place}: the most central of {len(places)} items implies no triplets.")
    return (kind, places, picks) if len(places) > 2 else (kind, [*places, kind], [])


def _clean(rows: TableRows, shown: list[str], picks: list[str], known: Collection[str]) -> None:
    """Undo what other programs do to the items' names."""
    naming = [*shown, *picks]
    for role in naming:
        if rows.layout.tool.name or simplified(rows.title(role)).endswith(("html", "filename")):
            rows.rewrite(role, lambda text: text if text in known else shown_by(text))
        # NumPy's savetxt writes 12 as 1.200000000000000000e+01.
        if all(re.fullmatch(r"\d\.\d{18}e\+\d\d", text) for text in rows.labels[role].values):
            rows.rewrite(role, lambda text: cell_text(float(text)))
    # pandas writes a column of whole numbers as 1.0, 2.0, … if one is missing. Elsewhere 1.0 is a name.
    for role, other in permutations(naming, 2):
        pointed, plain = (set(rows.labels[r].values) - {"", rows.title(r)} for r in (role, other))
        is_pointed = len(pointed) > 1 and all(re.fullmatch(r"\d+\.0", text) for text in pointed)
        if is_pointed and all(map(str.isdigit, plain)) and plain & {text[:-2] for text in pointed}:
            rows.rewrite(role, lambda text: text.removesuffix(".0"))
    for nothing in set(rows.labels["loser"].values if "loser" in shown else ()):
        if nothing.lower() in MISSING:
            is_total = rows.holds("anchor", lambda text: simplified(text) in ("", "total", "sum"))
            both = rows.holds("winner", nothing.__eq__) & rows.holds("loser", nothing.__eq__)
            rows.set_aside(both & ~is_total, "unanswered")


def _check_items(rows: TableRows, kind: str, shown: list[str], items: dict[str, Ints]) -> Bools | None:
    """Refuse questions that lack an item or have no right answer. Return those that show one twice."""
    for role in shown:
        if items[role].min(initial=0) < 0:
            rows.refuse(items[role] < 0, partial(_lacks, rows, role, shown))
    if "anchor" in shown:
        for one, other in combinations(shown[1:], 2):
            rows.refuse(items[one] == items[other], partial(_is_both, rows, one))
    if kind == "closer":
        return None
    alike = np.array([items[one] == items[other] for one, other in combinations(shown, 2)])
    rows.refuse(np.asarray(alike.all(axis=0)), partial(_is_both, rows, shown[0]))
    return np.asarray(alike.any(axis=0))


def _is_both(rows: TableRows, role: str, row: int) -> str:
    return f"{rows.text(role, row)!r} is both options"


def _items(
    rows: TableRows, shown: list[str], picks: list[str], known: Collection[str]
) -> tuple[list[str], dict[str, Ints]]:
    """The sorted ids, and each role's positions among them: −1 for an empty cell, or one that is no item."""
    spellings: dict[str, None] = {}
    for role in shown:
        spellings |= dict.fromkeys(filter(None, rows.used(role)))
    written = sorted(spellings, key=lambda name: "\xa0" in name)  # The first spelling is kept.
    similar = rows.options.similar_names
    try:
        spelled = reconcile(_as_known_numbers(written, known, similar), known, similar)
    except SimilarNamesError as error:
        found = np.logical_or.reduce([rows.holds(role, error.name.__eq__) for role in shown])
        raise InputError(f"{rows.where(int(found.argmax()))}: {error}") from None
    names = in_order(set(spelled))
    position = {name: number for number, name in enumerate(names)}
    position |= {spelling: position[name] for spelling, name in zip(written, spelled, strict=True)}
    for role in picks:
        # An answer is one of its row's options, however it is spelled.
        chosen = rows.labels[role].values
        same = zip(chosen, reconcile(chosen, list(position), "merge"), strict=True)
        position |= {text: position[name] for text, name in same if name in position}
    roles = [*shown, *picks]
    columns = on_all_cores(
        lambda role: rows.labels[role].map(lambda text: position.get(text, -1), np.int32), roles
    )
    return names, dict(zip(roles, columns, strict=True))


def _as_known_numbers(names: list[str], known: Collection[str], similar: SimilarNames) -> list[str]:
    """Saving a table again can turn 007 into 7 and 7 into 7.0, so a whole table of such twins is in doubt."""
    if not known:
        return names
    numbers = {whole_number(name): name for name in known}
    twins = [numbers.get(whole_number(name)) for name in names]
    if (
        similar == "keep"
        or None in twins
        or len(numbers) < len(known)
        or len(set(twins)) < len(twins)
        or twins == names
    ):
        return names
    if not similar:
        raise SimilarNamesError(
            *next((name, str(twin)) for name, twin in zip(names, twins, strict=True) if name != twin)
        )
    return [str(twin) for twin in twins]


def _lacks(rows: TableRows, role: str, shown: list[str], row: int) -> str:
    present = ", ".join(repr(rows.text(other, row)) for other in shown if rows.text(other, row))
    return f"{rows.title(role)} is empty" + (f", beside {present}" if present else "")


def _with_used_items(triplets: Triplets) -> Triplets:
    used = np.zeros(len(triplets.items), bool)
    for column in (triplets.anchor, triplets.left, triplets.right):
        if not used.all():
            used[column] = True
    return triplets if used.all() else triplets.on_items([triplets.items[n] for n in np.flatnonzero(used)])


def count_kinds(triplets: Triplets) -> dict[str, int]:
    compared = ~triplets.is_check
    ties, skips = (
        int(np.count_nonzero(compared & (triplets.choice == c))) for c in (Choice.TIE, Choice.SKIP)
    )
    total = int(np.count_nonzero(compared))
    return {"choices": total - ties - skips, "ties": ties, "skips": skips, "checks": triplets.rows - total}
