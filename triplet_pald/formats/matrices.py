"""Distances, similarities and points from files. `analysis` checks the values; this puts them in place."""

import math
import re
import warnings
from typing import Any, Literal

import numpy as np
import pandas as pd

from triplet_pald.errors import InputError
from triplet_pald.formats.cells import simplified
from triplet_pald.formats.files import FilePath, unpack
from triplet_pald.formats.numeric import NumberTable, item_index, read_numbers
from triplet_pald.items import SimilarNames

Proximity = Literal["distances", "similarities"]
_SAMPLE = 300
_CLEAR_AGREEMENT = 0.3
_ENOUGH_ITEMS = 8


def read_matrix(
    path: FilePath, kind: Proximity = "distances", *, similar_names: SimilarNames = None, **saved: Any
) -> pd.DataFrame:
    """The square matrix in a file that has it full, triangular, condensed or as a list of pairs.

    `saved` takes `sheet`, `encoding` and `decimal`, as `read_triplets` does.
    """
    return matrix_of(read_numbers(unpack(path), str(path), **saved), kind, similar_names)


def read_points(path: FilePath, *, similar_names: SimilarNames = None, **saved: Any) -> pd.DataFrame:
    """The points in a file, one to a row, by the names in it or else by position."""
    return points_of(read_numbers(unpack(path), str(path), **saved), similar_names)


def points_of(table: NumberTable, similar_names: SimilarNames = None) -> pd.DataFrame:
    if table.missing.any():
        row, column = np.argwhere(table.missing)[0]
        title = repr(table.header[column]) if table.header else column + 1
        raise InputError(f"{table.place}, {table.where(row)}, column {title}: the number is missing.")
    # A column of classes, like a species, repeats its names. It is neither ids nor a feature.
    ids = next((names for names in table.names if 2 * len(set(names)) > len(names)), None)
    if len(table.names) > (ids is not None):
        warnings.warn(
            f"{table.place}: columns of text other than the items' names were left out.", stacklevel=3
        )
    index = None if ids is None else item_index(table, ids, similar_names)
    return pd.DataFrame(table.values, index, table.header, copy=False)


def matrix_of(table: NumberTable, kind: str, similar_names: SimilarNames = None) -> pd.DataFrame:
    if kind not in ("distances", "similarities"):
        raise InputError(f"A matrix holds distances or similarities, not {kind!r}.")
    names, values, missing = _square(table, kind)
    index = pd.RangeIndex(len(values)) if names is None else item_index(table, names, similar_names)
    holes = missing & ~np.eye(len(values), dtype=bool)
    if holes.any():
        row, column = np.argwhere(holes)[0]
        raise InputError(f"{table.place}: the value for {index[row]} and {index[column]} is missing.")
    if kind == "similarities" and missing.any():
        values = np.where(missing, np.nan, values)
    elif kind == "distances" and not values.diagonal().any() and _agreement(values) < -_CLEAR_AGREEMENT:
        warnings.warn(
            f"{table.place} looks like similarities: items with a large value between them are alike in "
            "their other values. If so, pass --as similarities (kind= in Python).",
            stacklevel=3,
        )
    return pd.DataFrame(values, index, index, copy=False)


def kind_of(table: NumberTable) -> str | None:
    """Whether the numbers are distances, similarities or points, or None if that cannot be told."""
    try:
        names, values, missing = _square(table, None)
    except InputError:
        if _meant_as_matrix(table):
            raise
        return "points" if _evidently_points(table) else None
    own, agreement = values.diagonal(), _agreement(values)
    if missing.diagonal().any():
        return "distances" if agreement > _CLEAR_AGREEMENT and values.min() >= 0 else None
    if (
        not (table.names and table.header and names)
        and len(values) < 4
        and not np.array_equal(values, values.T)
    ):
        return None
    rounding = 1e-6 * float(np.nan_to_num(np.abs(values[0].astype(float)), posinf=0).max())
    if (np.abs(own) <= rounding).all():
        return "distances" if agreement >= -_CLEAR_AGREEMENT else None
    return "similarities" if (own + rounding >= values.max(axis=1)).all() else None


def is_cohesion(table: NumberTable) -> bool:
    values = table.values
    if len(values) != values.shape[1] or np.array_equal(values, values.T):
        return False
    return bool(
        abs(values.sum() / len(values) - 0.5) < 1e-5 and (values.diagonal() >= values.max(axis=1)).all()
    )


def _evidently_points(table: NumberTable) -> bool:
    """Columns of whole numbers or of recurring names may be triplets, and the rest a damaged matrix."""
    rows, columns = table.values.shape
    whole = np.count_nonzero((table.values == np.floor(table.values)).all(axis=0))
    recurring = sum(1 < len(set(names)) < rows for names in table.names)
    has_ids = any(len(set(names)) == rows for names in table.names)
    near_square = columns > 4 and abs(rows - columns) < 2
    return columns > 1 and not near_square and recurring < 2 and int(whole) < (3 if has_ids else 2)


def _meant_as_matrix(table: NumberTable) -> bool:
    shared = set(table.names[0] if table.names else ()) & set(table.header or ())
    return 2 * len(shared) > max(table.values.shape[1], 4)


def _agreement(values: Any) -> float:
    """How far the values grow with the difference between two items' rows: above 0 for distances."""
    step = len(values) // _SAMPLE + 1
    sample = values[::step, ::step].astype(float)
    apart = ~np.eye(len(sample), dtype=bool)
    if len(sample) < _ENOUGH_ITEMS or not np.isfinite(sample).all() or not np.ptp(sample[apart]):
        return 0.0
    sample = np.where(apart, sample - sample[apart].mean(), 0) / np.ptp(sample[apart])
    squares = (sample**2).sum(axis=1)
    # The pair's own value is taken out of the difference between their rows.
    difference = squares[:, None] + squares - 2 * sample @ sample.T - sample**2 - sample.T**2
    return float(np.corrcoef(sample[apart], difference[apart])[0, 1]) if np.ptp(difference[apart]) else 0.0


def _square(table: NumberTable, kind: str | None) -> tuple[list[str] | None, Any, Any]:
    """The names, values and missing cells of the full matrix."""
    values, missing, header = table.values, table.missing, table.header
    names = next((column for column in table.names if len(set(column)) > 1), None)
    rows, columns = values.shape
    if columns == 1 and len(table.names) == 3 and len(set(table.names[0])) == rows:
        return _from_pairs(table._replace(names=table.names[1:]))  # R numbers the rows.
    if columns == 1 and len(table.names) == 2:
        return _from_pairs(table)
    if min(rows, columns) == 1 and not missing.any():
        return None, *_from_condensed(table)
    if names and header and (header := _as_rows(header, names)) and len(set(header) & set(names)) > 1:
        # R prints a triangle without the first row and the last column.
        shifted = header[1:] == names[:-1] or names[1:] == header[:-1]
        everyone = (
            (header[:1] + names if header[1:] == names[:-1] else names[:1] + header) if shifted else names
        )
        if set(names) == set(header) or shifted or (missing.any() and header in (names[1:], names[:-1])):
            return everyone, *_mirrored(*_placed(table, everyone, names, header))
        if missing.any() and names in (header[1:], header[:-1]):
            return header, *_mirrored(*_placed(table, header, names, header))
        stray = sorted(set(names) ^ set(header))[0]
        raise InputError(f"{table.place}: {stray!r} names a row or a column, but not both.")
    if abs(rows - columns) == 1 and missing.any() and (names or header):
        lower = missing[0, -1]
        pad = ((0, 0), (0, 1)) if rows > columns else ((1, 0) if lower else (0, 1), (0, 0))
        return names if rows > columns else header, *_mirrored(
            np.pad(values, pad), np.pad(missing, pad, constant_values=True)
        )
    if rows != columns:
        raise InputError(
            f"{table.place} is no square matrix: it has {rows:,} rows and {columns:,} columns of numbers. If "
            "its rows are points, pass --as points."
        )
    if names and header and not all(re.fullmatch(r"\D{0,8}\d+", title) for title in header) and kind:
        raise InputError(
            f"{table.place}: its rows and columns have different names, like {names[0]!r} and {header[0]!r}."
        )
    names = names or header
    if names is None and _lacks_diagonal(values, missing, kind):
        pad = ((1, 0), (0, 1)) if missing[0, -1] else ((0, 1), (1, 0))
        values, missing = np.pad(values, pad), np.pad(missing, pad, constant_values=True)
    elif missing.any() and np.array_equal(missing, np.tri(rows, k=-1, dtype=bool)[:, ::-1]):
        # An upper triangle whose rows all begin in the first column.
        turns = (np.arange(rows) - np.arange(rows)[:, None]) % rows
        shifted_table = [np.take_along_axis(block, turns, axis=1) for block in (values, missing)]
        return _square(table._replace(values=shifted_table[0], missing=shifted_table[1]), kind)
    return names, *_mirrored(values, missing)


def _as_rows(header: list[str], names: list[str]) -> list[str]:
    """The header in the rows' spelling. R writes "2 a" there as "X2.a"."""
    spelled = {prefix + simplified(name): name for prefix in ("x", "") for name in names}
    exact = set(names)
    if len(header) == len(names) and all(
        simplified(t) in (simplified(n), "x" + simplified(n)) and (t == n or t not in exact)
        for t, n in zip(header, names, strict=True)
    ):
        return names
    return [title if title in exact else spelled.get(simplified(title), title) for title in header]


def _placed(table: NumberTable, everyone: list[str], names: list[str], header: list[str]) -> tuple[Any, Any]:
    if names == header:
        return table.values, table.missing
    for listed in (names, header):
        if len(set(listed)) < len(listed):
            twice = next(name for name in listed if listed.count(name) > 1)
            raise InputError(f"{table.place}: the name {twice!r} is used twice.")
    index = pd.Index(everyone)
    cells = np.ix_(index.get_indexer(pd.Index(names)), index.get_indexer(pd.Index(header)))
    values, missing = np.zeros((len(index),) * 2, table.values.dtype), np.ones((len(index),) * 2, bool)
    values[cells], missing[cells] = table.values, table.missing
    return values, missing


def _lacks_diagonal(values: Any, missing: Any, kind: str | None) -> bool:
    """Whether an unnamed triangle's longest diagonal is between different items."""
    beside = np.tri(len(values), k=-1, dtype=bool)
    if not missing.any() or not (np.array_equal(missing, beside) or np.array_equal(missing, beside.T)):
        return False
    own = values.diagonal()
    is_largest = bool((own >= np.where(missing, values.T, values).max(axis=1)).all())
    return bool(own.any()) and ((kind == "distances" and np.ptp(own) > 0) or not is_largest)


def _mirrored(values: Any, missing: Any) -> tuple[Any, Any]:
    """Complete a matrix of which one triangle is empty, or all zeros. A stray gap stays one."""
    lower = np.tri(len(values), k=-1, dtype=bool)
    for half in (lower, lower.T) if len(values) > 2 else ():
        is_filler = missing[half].all() or (not values[half].any() and values[half.T].any())
        if is_filler and not missing[half.T].all():
            return np.where(half, values.T, values), np.where(half, missing.T, missing)
    return values, missing


def _from_condensed(table: NumberTable) -> tuple[Any, Any]:
    """The order is that of SciPy's pdist, which R's dist shares."""
    n = (1 + math.isqrt(1 + 8 * table.values.size)) // 2
    if n * (n - 1) // 2 != table.values.size:
        raise InputError(
            f"{table.place}: {table.values.size:,} values are no condensed matrix, which has n(n−1)/2."
        )
    values, upper = np.zeros((n, n), table.values.dtype), ~np.tri(n, dtype=bool)
    values[upper] = table.values.ravel()
    return _mirrored(values, ~upper)


def _from_pairs(table: NumberTable) -> tuple[list[str], Any, Any]:
    codes, names = pd.factorize(np.array([*table.names[0], *table.names[1]], object))
    first, second = np.split(codes, 2)
    if 2 * len(first) < len(names) * (len(names) - 1) // 2:
        raise InputError(
            f"{table.place} lists {len(first):,} pairs, and its {len(names):,} items need them all."
        )
    if (again := pd.Series(first * len(names) + second).duplicated()).any():
        raise InputError(f"{table.place}, {table.where(int(again.argmax()))}: this pair is listed twice.")
    values, missing = np.zeros((len(names),) * 2, table.values.dtype), np.ones((len(names),) * 2, bool)
    values[first, second], missing[first, second] = table.values[:, 0], table.missing[:, 0]
    return list(names), np.where(missing, values.T, values), missing & missing.T
