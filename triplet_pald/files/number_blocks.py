"""The block of numbers in a file, with the names beside it and above it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triplet_pald.errors import InputError
from triplet_pald.files.columns import LIKE_A_PHASE, families, is_id, is_practice
from triplet_pald.files.read_options import ReadOptions, as_list
from triplet_pald.files.table import (
    MISSING,
    Table,
    TextColumn,
    as_text,
    counts_off,
    is_missing,
    is_number,
    numbers,
    simplified,
    unescape,
)

_LABEL_TITLES = ("", "item", "id", "itemid", "name", "names", "rownames", "index", "unnamed0")
_CLASS_TITLES = ("label", "class", "cluster", "group", "category", "species", "target")
_ENOUGH_ROWS = 8
_TOTALS = ("total", "totals", "grandtotal", "sum")
_SPOILT_NUMBER = re.compile(r"#|[(<>~$€£+−-]?\s*[\d.,]+(\s\D{1,4}|[%)-])\Z|[$€£]")
"""A spreadsheet's error, or a number with a unit. A column of these is refused, and not taken for names."""


class NoNumbersError(InputError):
    """A table is mostly text."""


class Block(NamedTuple):
    """Numbers as a masked or a sparse array, with their header and their columns of names, if they have any.

    `titles` are the headers of the columns of names, and `where` says what the user calls a row.
    """

    place: str
    values: Any
    header: list[str] | None = None
    names: tuple[list[str], ...] = ()
    titles: tuple[str, ...] = ()
    where: Callable[[int], str] = lambda row: f"row {row + 1}"


def read_block(tables: list[Table], options: ReadOptions) -> Block:
    """The one block of numbers among a file's tables, past any title above it."""
    numeric = [
        table
        for table in tables
        if table.array is not None or sum(is_number(cell) for row in table.head[:30] for cell in row[:30]) > 2
    ]
    if not numeric:
        raise NoNumbersError(f"{tables[0].place} holds no table of numbers for three items or more.")
    if len(numeric) > 1:
        places = "; ".join(table.place for table in numeric)
        raise InputError(
            f"There are numbers in several places ({places}). Pick one with --sheet (sheet= in Python)."
        )
    place, array = numeric[0].place, numeric[0].array
    if array is None or options.where:
        return _block_of_cells(numeric[0], options)
    is_sparse = not isinstance(array, np.ndarray)
    return Block(place, array if is_sparse else np.ma.masked_array(array, np.isnan(array)))


def _block_of_cells(table: Table, options: ReadOptions) -> Block:
    start, header = _find_header(table)
    width, header = len(table.columns), [unescape(title) for title in header]
    # All columns are put end to end, since a matrix may have thousands.
    chunks = [chunk for n in range(width) for chunk in table.column(n, start).cast(pa.string()).chunks]
    cells = pc.utf8_trim_whitespace(as_text(pa.chunked_array(chunks, pa.string())))
    filled = np.asarray(pc.not_equal(cells, "")).reshape(width, -1)
    is_row, is_column = filled.any(axis=0), filled.any(axis=1) | np.array(header or False, bool)
    for name, wanted in (options.where or {}).items():
        is_column[column := table.position(header, name)] = False
        is_row &= TextColumn.of(table.column(column, start)).is_among(as_list(wanted))
        if not is_row.any():
            raise InputError(f"{table.place} has no row where {name} is {wanted!r}.")
    named = _name_columns(np.flatnonzero(is_column).tolist(), header, list(filter(any, table.head[start:])))
    is_column[named] = False
    for column in (n for n in named if header and LIKE_A_PHASE.fullmatch(simplified(header[n]))):
        is_row &= ~TextColumn.of(table.column(column, start)).holds(is_practice)
    rows, columns = np.flatnonzero(is_row), np.flatnonzero(is_column)
    if not len(rows) or not len(columns):
        raise NoNumbersError(f"{table.place} has no rows of numbers.")

    def where(row: int) -> str:
        return table.where([start + rows[row]])[0]

    is_given = ~np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))).reshape(width, -1)
    is_given &= is_column[:, None] & is_row
    given = cells.filter(is_given.ravel())
    found, unreadable = numbers(given, table.place, table.separator, options.decimal)
    is_given = is_given[np.ix_(columns, rows)]
    if unreadable.any():
        column, row = np.argwhere(is_given)[position := int(unreadable.argmax())]
        title = repr(header[columns[column]]) if header else columns[column] + 1
        raise InputError(f"{table.place}, {where(row)}, column {title}: '{given[position]}' is not a number.")
    values = np.zeros(is_given.shape, found.dtype)
    values[is_given] = found
    names = tuple(TextColumn.of(table.column(n, start)).map(str, object)[rows].tolist() for n in named)
    if names and simplified(last := names[0][-1]) in _TOTALS and last not in header:
        raise InputError(f"{table.place}, {where(len(rows) - 1)}: {last!r} is a row of totals. Delete it.")
    block = np.ma.masked_array(values.T, ~is_given.T, copy=True, order="C")
    titles = tuple(header[n] if header else "" for n in named)
    return Block(table.place, block, [header[n] for n in columns] if header else None, names, titles, where)


def _name_columns(columns: list[int], header: list[str], body: list[list[str]]) -> list[int]:
    """The columns that hold names or ids, going by the first rows. That of the items' names comes first."""

    def sample(column: int) -> list[str]:
        return [cells[column] for cells in body[:30] if not is_missing(cells[column])]

    def is_text(cells: list[str]) -> bool:
        return 2 * sum(not is_number(cell) and not _SPOILT_NUMBER.match(cell) for cell in cells) > len(cells)

    named = [column for column in columns if is_text(sample(column))]
    if len(columns) < 2:
        return named
    # A first column that numbers the rows holds ids, unless it is the mirror of a matrix's first row.
    first, top = sample(columns[0]), [cells[n] for cells in body[:1] for n in columns]
    is_counter = len(first) >= _ENOUGH_ROWS and counts_off(first) and all(top[1:]) and len(top) > 2
    counter = columns[:1] if is_counter and top[:3] != first[:3] and len(columns) != len(body) else []
    if not header:
        return named + counter if any(re.search(r"[.,]\d*[1-9]", cell) for cell in top) else named
    keys = {n: simplified(header[n]) for n in columns}
    titled = [n for n in columns if keys[n] in _LABEL_TITLES and (keys[n] or n == columns[0])]
    titled = [n for n in titled if n in named or n in (columns[0], columns[-1])]
    if len(first) > 1 and first == [header[n] for n in columns[1:31]]:
        return list(dict.fromkeys([columns[0], *named]))  # A matrix, with the same names along both sides.
    if 2 < len(columns) == len(body) and not titled + named:
        return []  # The header of a square names its items, whatever they are called.
    by_key = {key: column for column, key in keys.items()}
    found = families(by_key)
    pairs = [one.columns for one in found if (one.stem or "left" in one.marks) and one.names_items]
    pairs += [[by_key["i"], by_key["j"]]] if {"i", "j"} <= by_key.keys() and len(columns) < 6 else []
    paired = {column for pair in pairs if len(pair) == 2 < len(columns) for column in pair}
    ids = [column for column in columns if column in paired or is_id(header[column])]
    ids += [column for column in columns if keys[column] in _CLASS_TITLES]
    ids = [column for column in ids if all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in sample(column))]
    is_axis = [keys[n] for n in columns[:2]] == ["x", "y"] or any(columns[0] in one.columns for one in found)
    return list(dict.fromkeys([*titled[:1], *named, *([] if is_axis else counter), *ids]))


def _find_header(table: Table) -> tuple[int, list[str]]:
    """The first row of numbers, and the row above it if that names the columns."""
    head = table.head
    if table.has_header:
        return 1, head[0]
    is_comment = [table.separator.join(cells[:2]).startswith("# ") for cells in head]
    rows = [row for row, cells in enumerate(head) if any(cells) and not is_comment[row]]

    def is_data(row: int) -> bool:
        filled = [cell for cell in head[row] if not is_missing(cell)]
        count = sum(map(is_number, filled))
        return count > 0 and (2 * count >= len(filled) or len(filled) - count <= 4)

    def given(cells: list[str]) -> int:
        return sum(not is_missing(cell) for cell in cells)

    if (start := next(filter(is_data, rows), None)) is None:
        raise NoNumbersError(f"{table.place} has no rows of numbers.")
    # A line with the number of rows may come first, as in word2vec's files.
    is_count = head[start][0] == str(len(table.columns[0]) - start - 1) and len(head) > start + 3
    if is_count and given(head[start]) < 3 < given(head[start + 1]):
        return start + 1, []
    above, below = [row for row in rows if row < start], [head[row] for row in rows if row > start]
    width = max(map(given, (head[start], *below)))
    least = min(max(width - 1, 1), 2)

    def merit(row: int) -> tuple[int, bool]:
        """A row with no number may lie below the header, as the first of a triangle does, but has gaps."""
        return min(given(head[row]), max(width - 1, least)), not any(map(is_missing, head[row][1:width]))

    if above and given(head[fullest := max(reversed(above), key=merit)]) >= least:
        return next(row for row in rows if row > fullest and given(head[row])), head[fullest]
    if start - 1 in above and given(head[start]) == 2 < width and not is_number(head[start][0]):
        return start - 1, []  # Such a triangle, with names only beside it.
    return (start + 1, head[start]) if below and _numbers_are_names(head[start], below) else (start, [])


def _numbers_are_names(first: list[str], below: list[list[str]]) -> bool:
    """Whether a row of numbers is a header: it has a corner, heads a square or counts the columns off."""
    titles, row_names = [cell for cell in first if cell], [cells[0] for cells in below]
    are_whole = all(title.isdigit() for title in titles[1:])

    def has_one_diagonal(rows: list[list[str]]) -> bool:
        return len({cells[n] for n, cells in enumerate(rows[: len(first)])}) == 1

    # A symmetric matrix also has a first row like its first column, but one value down its diagonal.
    if has_one_diagonal([first, *below]) or len(set(titles)) < len(titles):
        return False
    names = first[1 : len(titles) + (not first[0])]
    if not is_number(first[0]) and all(row_names):
        is_label = simplified(first[0]) in _LABEL_TITLES
        repeats_rows = row_names[: len(names)] == names[: len(row_names)]
        if (are_whole and (is_label or (repeats_rows and len(names) > 1))) or (is_label and repeats_rows):
            return True
    is_square = len(below) == len(titles) > 2 or 30 < len(below) < len(titles)
    if is_square and all(all(cells[: len(titles)]) for cells in below) and has_one_diagonal(below):
        return True
    numerals = list(filter(is_number, titles))
    if any(
        is_number(cell) for title, cell in zip(first, below[0], strict=True) if title and not is_number(title)
    ):
        return len(numerals) > 1 and counts_off(numerals)  # such as a mean, and a column for each rater
    has_fractions = any("." in cell for cells in below for cell in cells)
    return counts_off(titles) and (is_square or (has_fractions and titles[0] == "0" and len(titles) > 1))
