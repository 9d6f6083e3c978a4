"""What to ask about a table whose header does not tell its roles. A guess is only ever proposed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from triplet_pald.errors import InputError
from triplet_pald.files.columns import (
    DETAILS,
    LIKE_A_PHASE,
    LIKE_A_RATER,
    TITLE_ROWS,
    Header,
    Roles,
    names_of,
)
from triplet_pald.files.read_options import AmbiguousError, Columns
from triplet_pald.files.table import Table, entries_in, is_missing, is_number
from triplet_pald.wording import listed

_MOST_SHOWN = 100
_LIKE_AN_ANSWER = re.compile(
    "resp|answer|choice|chose|pick|select|click|rank|pair|key|button|decision|side|similar"
)
_LIKE_THE_ODD_ONE = re.compile("odd|least|less|outlier|differ|dissim|loser|f[au]rthe")
_NO_ANSWER = re.compile(f"{LIKE_A_RATER.pattern}|^({LIKE_A_PHASE.pattern}|trial|session|run|age|sex)$")
_CODE = re.compile(r"(?i)-?.|-?\d\.0|true|false|yes|left|right")
_IN_ORDER = "each row is an anchor, the item that is closer to it and the item that is farther"

Guesses = Iterator[tuple[Roles, str]]
"""Roles, each with a sentence on what they take for granted."""


def header_of(table: Table, given: Columns = None) -> Header | None:
    """The row that names the columns: the first full one, unless it is data like the rows below."""
    if table.array is not None or not table.head:
        return None
    sizes = [sum(map(bool, cells)) for cells in table.head[:TITLE_ROWS]]
    usual = sorted(sizes)[len(sizes) // 2]
    row = 0 if table.has_header else next(n for n, size in enumerate(sizes) if size >= usual - (usual > 2))
    header = Header(table, row, given if isinstance(given, Mapping) else {})
    titles = [title for title in header.titles if title]
    repeated = sum(title in header.cells(column) for column, title in enumerate(header.titles[:_MOST_SHOWN]))
    is_joined = repeated == len(titles) and (header.families or header.find("anchor"))
    is_data = any(is_number(title) or "@" in title or title[0] in "[{" for title in titles)
    return header if table.has_header or not (is_data or (repeated and not is_joined)) else None


def unrecognised(tables: Sequence[Table], given: Columns = None) -> AmbiguousError:
    """The question to ask about a file in which `find_layout` found no answers."""
    guesses = [(table, *_likeliest(table, given)) for table in tables]
    table, columns, meaning = max(guesses, key=lambda guess: (bool(guess[1]), len(guess[0].head)))
    has = f"It has {len(table.columns)} columns, and no header."
    if header := header_of(table, given):
        has = f"It has: {listed([repr(title[:60]) for title in header.titles], _MOST_SHOWN)}."
        for role in (role for role, found in header.chosen.items() if not found):
            return AmbiguousError(f"{table.place} has no column {header.given[role]!r}. {has}")
    if len(tables) > 1:
        has += f" The file's sheets are {listed([other.sheet for other in tables])}."
    lacks = "does not name its columns' roles"
    if len(table.columns) == 3:
        lacks = "has three columns that do not say which item won"
        has += " Where the last is the odd one out, the roles are first,second,odd."
    if columns:
        sheet = {"sheet": table.sheet} if len(tables) > 1 else {}
        return AmbiguousError.offering(f"{table.place} {lacks}. {has} If {meaning}", columns=columns, **sheet)
    return AmbiguousError(
        f"{table.place} {lacks}. {has} A table of answers has anchor, left, right and choice, or anchor, "
        "winner and loser, or options and odd. Give the roles in turn, as in --columns anchor,winner,loser, "
        "or by name, as in --columns anchor=NAME,left=NAME (columns= in Python)."
    )


def _likeliest(table: Table, given: Columns) -> tuple[Any, str]:
    """The option `columns` that fits best, or None, and what it takes for granted."""
    if not (header := header_of(table, given)):
        return _in_turn(list(filter(any, table.head))) if not given else (None, "")
    for roles, meaning in _guesses(header):
        named = {role: _shortest_name(header, found) for role, found in roles.items()}
        return {**header.given, **named}, meaning.format_map(named)
    return None, ""


def _in_turn(rows: list[list[str]]) -> tuple[list[str] | None, str]:
    """As `_likeliest`, for three bare columns of items and perhaps a fourth that picks one."""
    if len(columns := [*zip(*rows, strict=True)]) in (3, 4) and _share_items(columns[:3]):
        if len(columns) == 3:
            return ["anchor", "winner", "loser"], _IN_ORDER
        places = {row.index(row[3]) for row in rows}  # 3 where the last cell is a code, and no item
        if places <= {1, 2} or (3 in places and len(set(columns[3])) == 2):
            return ["anchor", "left", "right", "choice"], "each row is an anchor, two options and the choice"
        if 3 not in places or len(set(columns[3])) == 3:
            return ["first", "second", "third", "odd"], "each row is three items and the odd one out"
    return None, ""


def _shortest_name(header: Header, columns: list[int]) -> str:
    pattern = re.sub(r"\d+", "*", header.titles[columns[0]])
    is_shorter = len(columns) > 2 and header.called(pattern) == columns
    return pattern if is_shorter else "+".join(header.titles[column] for column in columns)


def _guesses(header: Header) -> Guesses:
    """The roles that the columns may have, the likeliest first, each with what that means."""
    free = [column for key, column in header.free.items() if key][:_MOST_SHOWN]
    free = [column for column in free if not any(map(_is_measure, header.cells(column)))]
    yield from _in_lists_or_several_to_a_row(header, free)
    answers = [n for n in free if _may_choose(header, n) and not _LIKE_THE_ODD_ONE.search(header.keys[n])]
    if "choice" not in header.given and len(answers) == 1:
        yield {"choice": answers}, "{choice} says which option was chosen"
    details = {name for role in DETAILS for name in names_of(role)}
    unknown = [n for n in free if header.keys[n] not in details and not _NO_ANSWER.search(header.keys[n])]
    families = sorted(header.families, key=lambda family: (not family.names_items, -len(family.columns)))
    groups = [family.columns for family in families if len(family.columns) > 2]
    if any(_LIKE_AN_ANSWER.search(header.keys[n]) for n in free):  # An anchor and two options, as in A, B, X
        pairs = [family.columns for family in families if len(family.columns) == 2]
        groups += [[n, *pair] for pair in pairs for n in unknown if _is_anchor_of(header, n, pair)]
    groups += [unknown[:3]] if len(unknown) > 2 and (len(unknown) < 5 or header.find("left")) else []
    if not (items := next((one for one in groups if _share_items([header.cells(n) for n in one])), None)):
        return
    rest = [column for column in free if column not in items and header.cells(column)]
    is_a_place = any("center" in family.marks and family.columns == items for family in families)
    anchors = [] if is_a_place else [found[0] for found in header.find("anchor")]
    if set(anchors) - set(items):
        yield from _around_an_anchor(header, items, rest)
        return
    for roles, meaning in _among_items(header, items, rest, unknown):
        # A named anchor stays one, and what is least like it is not what was chosen.
        is_least = any(_LIKE_THE_ODD_ONE.search(header.keys[n]) for n in roles.get("choice", ()))
        if not is_least and (not anchors or roles.get("anchor") == anchors[:1]):
            yield roles, meaning


def _in_lists_or_several_to_a_row(header: Header, free: list[int]) -> Guesses:
    """Guesses for three items in one cell, and for a row that holds several trials."""
    for (choice, *_), column in product(header.find("choice")[:1], free):
        lists = (cells for cells in header.body if cells[column].startswith(("[", "<")))
        picks = {cells[choice] for cells in lists if len(entries_in(cells[column]) or ()) == 3} - {"", "null"}
        if len(picks) == 2 and header.keys[column] in names_of("anchor"):
            yield {"shown": [column]}, "{shown} has the anchor, the left option and the right one, in turn"
    numbered = [one for one in header.families if one.marks[0].isdigit() and set(one.columns) <= set(free)]
    answers = [one.columns for one in numbered if _LIKE_AN_ANSWER.search(header.keys[one.columns[0]])]
    shown = [one for one in numbered if one.columns not in answers]
    anchors = [one.columns for one in shown if one.stem in names_of("anchor")]
    others = [one.columns for one in shown if one.columns not in anchors]
    sizes = {len(one.columns) for one in numbered}
    if (len(anchors), len(others), len(answers), len(sizes)) == (1, 2, 1, 1):
        roles = dict(zip(("anchor", "left", "right", "choice"), anchors + others + answers, strict=True))
        yield roles, "a row holds a trial for each of {anchor}"


def _around_an_anchor(header: Header, items: list[int], rest: list[int]) -> Guesses:
    """Guesses for an anchor with three options or more."""
    picking = [column for column in rest if header.picks_among(column, items)]
    answers = [column for column in rest if _LIKE_AN_ANSWER.search(header.keys[column])]
    lists = [n for n in rest if any(len(entries_in(cell) or ()) > 1 for cell in header.cells(n))]
    lists = sorted(lists, key=lambda n: (n not in answers, not header.cells(n)[0].startswith("[")))
    numbered = [family.columns for family in header.families if set(family.columns) <= set(answers)]
    if len(picking) > 1 or lists or numbered:
        ranking = picking if len(picking) > 1 else lists[:1] or numbered[0]
        yield {"options": items, "ranking": ranking}, "{ranking} ranks the options, the nearest first"
    for column in (n for n in picking + answers if not _LIKE_THE_ODD_ONE.search(header.keys[n])):
        yield {"options": items, "choice": [column]}, "{choice} is the nearest option"


def _among_items(header: Header, items: list[int], rest: list[int], unknown: list[int]) -> Guesses:
    """Guesses for items of which the first may be an anchor."""
    three = {role: [column] for role, column in zip(("anchor", "left", "right"), items, strict=False)}
    picking = [column for column in rest if header.picks_among(column, items)]
    answers = [column for column in rest if _LIKE_AN_ANSWER.search(header.keys[column])]
    raters = [picking] if len(picking) > 1 else []
    for family in (family for family in header.families if not set(family.columns) & set(items)):
        size, name = len(family.columns), family.stem + family.tail
        cells = [cell for column in family.columns for cell in header.cells(column) if not is_missing(cell)]
        are_counts = all(is_number(cell) and not _is_measure(cell) for cell in cells)
        if size == len(items) and are_counts and re.search("vote|count|freq", name):
            yield {"options": items, "odd_votes": family.columns}, "{odd_votes} are votes for the odd one"
        if family.stem and family.names_raters:
            raters.insert(0, family.columns)
        elif (size, len(items)) == (2, 3) and _LIKE_AN_ANSWER.search(family.stem):
            yield {"options": items, "pair": family.columns}, "{pair} are the two that are most alike"
            raters.append(family.columns)
        elif (size, len(items)) == (2, 3) and are_counts:
            votes = {"left_votes": family.columns[:1], "right_votes": family.columns[1:]}
            yield three | votes, "{anchor} is the anchor, and the others got those votes"
    for column in (n for n in answers if {len(entries_in(cell) or ()) for cell in header.cells(n)} == {2}):
        yield {"options": items, "pair": [column]}, "{pair} has the two that are most alike"
    for column in (n for n in picking if _LIKE_THE_ODD_ONE.search(header.keys[n])):
        yield {"options": items, "odd": [column]}, "{odd} is the odd one out"
    for columns in raters:
        yield {"options": items, "odd": columns}, "each of {odd} is one rater's odd one out"
        yield three | {"choice": columns}, "each of {choice} is one rater's choice"
    coded = [n for n in rest if n in unknown and len(set(header.cells(n))) <= len(items)]
    coded = [n for n in coded if n in answers] or [n for n in coded if _CODE.fullmatch(header.cells(n)[0])]
    for column in picking or [found[0] for found in header.find("choice") if found[0] in rest] or coded:
        is_never_first = all(cells[column] != cells[items[0]] for cells in header.body)
        if len(items) == 3 and (is_never_first if picking else len(set(header.cells(column))) < 3):
            yield three | {"choice": [column]}, "{anchor} is the anchor"
        yield {"options": items, "odd": [column]}, "{odd} is the odd one out"
    is_alone = items == unknown or items in (family.columns for family in header.families)
    if len(items) == 3 and is_alone and not (picking or set(answers) & set(unknown) or header.find("left")):
        yield {"anchor": items[:1], "winner": items[1:2], "loser": items[2:]}, _IN_ORDER


def _is_anchor_of(header: Header, column: int, pair: list[int]) -> bool:
    return column not in pair and not set(header.cells(column)).isdisjoint(header.cells(pair[0]))


def _may_choose(header: Header, column: int) -> bool:
    """Whether a column may hold the choice between two options, if that is the only role that is missing."""
    with suppress(InputError):
        layout = Header(header.table, header.row, {**header.given, "choice": header.titles[column]}).layout()
        if layout and "left" in layout.columns and not LIKE_A_RATER.search(header.keys[column]):
            is_code = len(set(header.cells(column))) == 2 and _LIKE_AN_ANSWER.search(header.keys[column])
            return bool(is_code) or header.picks_among(
                column, layout.columns["left"] + layout.columns["right"]
            )
    return False


def _is_measure(cell: str) -> bool:
    """Whether a cell is a number with a fraction, and so neither an item nor a code."""
    return is_number(cell) and not re.fullmatch(r"-?\d+(\.0*|(\.\d+)?[eE]\+\d+)?|\d+(,\d+){2,}", cell)


def _share_items(columns: Sequence[Sequence[str]]) -> bool:
    """Whether columns draw on one set of names or whole numbers, as the items of questions do."""
    sets, rows = [set(cells) for cells in columns], list(zip(*columns, strict=False))
    if not all(sets) or any(_is_measure(cell) for cells in sets for cell in cells):
        return False
    are_distinct = 4 * sum(len(set(row)) == len(row) for row in rows) >= 3 * len(rows)
    return are_distinct and (len(rows) < 5 or any(sets[-1] & other for other in sets[:-1]))
