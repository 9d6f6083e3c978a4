"""Checks that what a user calls a matrix or a set of points is one, and names its items."""

import os
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triplet_pald.errors import InputError
from triplet_pald.files.columns import is_id
from triplet_pald.files.matrices import aligned, densified, uncondensed
from triplet_pald.fits.interface import require_three

Numbers = NDArray[Any]
_MOST_NAMED_FEATURES = 100


def square_matrix(matrix: Any, kind: Literal["distances", "similarities"]) -> tuple[pd.Index, Numbers]:
    """The items and values of a square array or DataFrame, SciPy's condensed form, or a file."""
    if isinstance(matrix, str | os.PathLike):
        from triplet_pald.files.reading import read_matrix

        matrix = read_matrix(matrix, kind)
    if isinstance(matrix, pd.DataFrame):
        matrix = _labelled_rows(matrix)
    values = _numbers(matrix, kind)
    if values.ndim == 1:
        values = uncondensed(values)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(
            f"The matrix must be square, and its shape is {values.shape}. If its rows are points, analyse "
            "them as points."
        )
    require_three(len(values))
    items = _items(matrix, len(values))
    if not isinstance(matrix, pd.DataFrame):
        return items, values
    rows, columns = (list(names.map(str)) for names in (matrix.index, matrix.columns))
    # Where only the rows or only the columns are named, those names stand for both.
    if set(rows) != set(columns):
        if isinstance(matrix.columns, pd.RangeIndex):
            return items, values
        if isinstance(matrix.index, pd.RangeIndex):
            return _items(matrix.set_axis(matrix.columns), len(values)), values
    return items, aligned(values, rows, columns)


def point_table(points: Any) -> tuple[pd.Index, Numbers]:
    """The items and coordinates of a table with a row for each item, or of a single column."""
    if isinstance(points, str | os.PathLike):
        from triplet_pald.files.reading import read_points

        points = read_points(points)
    if isinstance(points, pd.Series):
        points = points.to_frame()
    if isinstance(points, pd.DataFrame):
        points = _without_ids(_labelled_rows(points))
    values = _numbers(points, "points")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or not values.shape[1]:
        raise InputError(
            f"Points need a row for each item and a column for each feature, not shape {values.shape}."
        )
    items = _items(points, len(values))
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        feature = points.columns[column] if isinstance(points, pd.DataFrame) else int(column)
        raise InputError(
            f"Item {items[row]} has {values[row, column]} in column {feature!r}. Give a finite number."
        )
    return items, values


def _items(table: Any, count: int) -> pd.Index:
    """The ids: a DataFrame's index, or else the positions."""
    items = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(count)
    if items.has_duplicates:
        raise InputError(f"The item {items[items.duplicated()][0]!r} names more than one row.")
    return items.to_flat_index().rename("item")


def _labelled_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Take a first column of names, as `read_csv` leaves it, for the index."""
    if table.shape[1] > 1 and isinstance(table.index, pd.RangeIndex):
        first = table.iloc[:, 0]
        is_text = pd.api.types.is_string_dtype(first) and pd.to_numeric(first, errors="coerce").isna().all()
        # pandas gives this name to a column with an empty header, which is how R and pandas write an index.
        if is_text or first.name == "Unnamed: 0":
            return table.set_index(table.columns[0])
    return table


def _without_ids(points: pd.DataFrame) -> pd.DataFrame:
    """A column of numeric ids is no coordinate. It names the rows if it can, and is an error otherwise."""
    for title, dtype in points.dtypes.items():
        # Among counts of words, "user" or "id" is just a word.
        is_among_words = points.shape[1] > _MOST_NAMED_FEATURES and str(title).isalpha()
        if dtype.kind in "iu" and is_id(str(title)) and not is_among_words:
            if not (isinstance(points.index, pd.RangeIndex) and points[title].is_unique):
                raise InputError(
                    f"The column {title!r} holds ids, and so no coordinate. Drop it, or rename it."
                )
            points = points.set_index(title)
    return points


def _numbers(table: Any, kind: str) -> Numbers:
    """The table as a numeric array, or an error that names the first row or cell that prevents it."""
    if hasattr(table, "tocoo"):
        table = densified("The sparse matrix", table, kind)
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(float), np.nan)
    try:
        values = np.asarray(table)
    except ValueError as error:
        lengths = [np.size(row) for row in table]
        odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), 0)
        raise InputError(
            f"The rows differ in length: row 0 has {lengths[0]} values and row {odd} has {lengths[odd]}."
        ) from error
    if values.ndim == 0:
        raise InputError(f"Expected an array, a DataFrame or a file of numbers, not {table!r:.60}.")
    if values.dtype.kind in "biuf":
        return values.astype(np.float32) if values.dtype == np.float16 else values
    for place, value in np.ndenumerate(values):
        if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
            row, column = place[0], place[-1]
            if isinstance(table, pd.DataFrame):
                row, column = table.index[row], table.columns[column]
            raise InputError(f"Row {row}, column {column} holds {str(value)!r}, which is not a number.")
    return np.array(values.tolist())
