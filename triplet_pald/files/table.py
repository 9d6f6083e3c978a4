"""Rows of cells, whatever held them, before it is known which row is the header."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.files.cells import Cells, TextColumn, as_text, cell_text, simplified
from triplet_pald.wording import listed

MAX_ROWS = 50_000_000
MAX_CELLS = 500_000_000
HEAD_ROWS = 200


@dataclass
class Table:
    """Columns as lists or arrays, with their `names` if the container has such a thing.

    Attributes
    ----------
    place, sheet, numbers, unit
        What messages call the table, and its name within its file. A row is called by the unit and its
        number, as in "line 7". Numbers are worked out only if a message needs them.
    separator, lengths
        Of delimited text: its mark, and how many cells each row had before short ones were padded.
    array
        The table as a dense or sparse array, if it came as one that holds only numbers.
    """

    place: str
    columns: Sequence[Any]
    names: Sequence[str] | None = None
    numbers: Callable[[], Sequence[int]] = lambda: range(1, MAX_ROWS + 1)
    unit: str = "row"
    sheet: str = ""
    separator: str = ""
    lengths: Ints | None = None
    array: Any = None

    @property
    def has_header(self) -> bool:
        return self.names is not None

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows as text, with the names if there are any: enough to tell what the table is."""
        height = HEAD_ROWS if len(self.columns) < 300 else 32
        first = [as_text(_arrow(column[:height])).to_pylist() for column in self.columns]
        rows = [*([] if self.names is None else [self.names]), *zip(*first, strict=True)]
        return [[cell.strip() for cell in row] for row in rows]

    def column(self, position: int, start: int) -> Cells:
        """A column from row `start` of `head` down."""
        cells = _arrow(self.columns[position])[start - self.has_header :]
        return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])

    def where(self, rows: Iterable[int]) -> list[str]:
        """What the user calls these rows of `head`, and those below it."""
        numbers = self.numbers()
        return [f"{self.unit} {numbers[row - self.has_header]}" for row in rows]

    def misshapen(self, start: int, width: int, needed: int) -> Bools:
        """Which rows of text, from `start` down, have fewer cells than `needed` or fill more than `width`."""
        if self.lengths is None:
            return np.zeros(len(self.columns[0]) + self.has_header - start, bool)
        beyond = (TextColumn.of(self.column(n, start)).holds(bool) for n in range(width, len(self.columns)))
        return np.asarray(np.any([self.lengths[start:] < needed, *beyond], axis=0))

    def position(self, header: Sequence[str], name: str) -> int:
        """The column that a user means by a name."""
        keys = [simplified(title) for title in header]
        if simplified(str(name)) not in keys:
            has = listed(header, 100) or "no header"
            raise InputError(f"{self.place} has no column {name!r}. It has: {has}.")
        return keys.index(simplified(str(name)))

    def named(self, sheet: str) -> "Table":
        return replace(self, sheet=sheet, place=f"{self.place}, sheet {sheet!r}")


def of_rows(place: str, rows: Mapping[int, Sequence[Any]], unit: str = "row") -> Table:
    """A table of rows that may differ in length, given by their numbers."""
    width = max(map(len, rows.values()), default=0)
    limit_cells(place, width * len(rows))
    columns = [[row[column] if column < len(row) else "" for row in rows.values()] for column in range(width)]
    return Table(place, columns, None, list(rows).copy, unit)


def of_frame(place: str, frame: pd.DataFrame) -> Table:
    """A table of a DataFrame, with its index if that is more than the rows' numbers."""
    if isinstance(frame.columns, pd.RangeIndex):
        return Table(place, [column.array for _, column in frame.items()])
    if any(frame.index.names) or pd.api.types.is_string_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return Table(place, [column.array for _, column in frame.items()], list(map(str, frame.columns)))


def of_array(place: str, array: Any) -> Table:
    """A table of a NumPy array, or of a SciPy sparse one."""
    if array.dtype.names:
        return Table(place, [array[name] for name in array.dtype.names], array.dtype.names)
    if array.ndim not in (1, 2):
        raise InputError(f"{place} has shape {array.shape}, and a table has rows and columns.")
    array = array[:, None] if array.ndim == 1 else array
    is_sparse = hasattr(array, "tocoo")
    if is_sparse and array.shape[1] == array.shape[0] ** 2:
        # cblearn's tensor, as SciPy holds it: the column is n × left + right.
        cells = array.tocoo()
        columns = [cells.row, *np.divmod(cells.col, array.shape[0]), cells.data]
        return Table(place, columns, ["anchor", "left", "right", "signed_votes"])
    return Table(place, [] if is_sparse else array.T, array=array if array.dtype.kind in "biuf" else None)


def of_variables(place: str, variables: Mapping[str, Any]) -> list[Table]:
    """The tables among named arrays and DataFrames, as MATLAB, R, NumPy and JSON keep them side by side.

    Vectors of one length are the columns of a table. A matrix is a table by itself, with any vector of text
    as its names. Rows of three items also take the narrower arrays of their length, such as their votes.
    """
    frames = {name: value for name, value in variables.items() if isinstance(value, pd.DataFrame)}
    arrays = {name: value for name, value in variables.items() if name not in frames and value.ndim in (1, 2)}
    tables, taken = [of_frame(place, frame).named(name) for name, frame in frames.items()], set[str]()
    for name, array in sorted(arrays.items(), key=lambda pair: pair[1].shape[1:], reverse=True):
        if name in taken:
            continue
        group = {name: array} | {key: other for key, other in arrays.items() if _goes_with(array, other)}
        taken |= group.keys()
        if len(group) == 1 and array.dtype.kind != "O":
            tables.append(of_array(place, array).named(name))
            continue
        columns = {key: part for key, part in group.items() if part.ndim == 1}
        for key in [key for key in group if key not in columns]:
            columns |= {f"{key}_{number}": column for number, column in enumerate(group[key].T, 1)}
        tables.append(Table(place, list(columns.values()), list(columns)).named(name))
    return tables


def _goes_with(array: Any, other: Any) -> bool:
    if not isinstance(array, np.ndarray) or other.shape[0] != len(array) or other.shape[1:] >= (3,):
        return False
    is_triples = array.shape[1:] == (3,) and not (array.dtype.kind == "f" and (array % 1).any())
    return is_triples or (other.ndim == 1 and (array.ndim == 1 or other.dtype.kind in "OU"))


def limit_rows(place: str, count: float, unit: str = "rows") -> None:
    if count > MAX_ROWS:
        raise InputError(f"{place} is past the limit of {MAX_ROWS:,} {unit}.")


def limit_cells(place: str, count: int) -> None:
    """For tables whose absent cells are filled in, which a small file could make vast."""
    if count > MAX_CELLS:
        raise InputError(f"{place} is past the limit of {MAX_CELLS:,} cells, counting the empty ones.")


def _arrow(column: Any) -> Cells:
    """A column as plain numbers, times or text."""
    if isinstance(column, list):
        return pa.array(map(cell_text, column), pa.string())
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        try:
            column = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return _arrow(list(column))
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or isinstance(kind, pa.BaseExtensionType):
        return _arrow(column.to_pylist())
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), from_pandas=True)
    return column
