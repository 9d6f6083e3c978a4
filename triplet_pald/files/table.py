"""Rows of cells, whatever held them, and what a column's cells mean: names, lists, numbers or times."""

import ast
import html
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.wording import listed

MAX_ROWS = 50_000_000
MAX_CELLS = 500_000_000
HEAD_ROWS = 200

Cells = Any
"""An Arrow array, chunked or not."""

MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "undefined", "-", "–", ".")
"""How programs write that a number, a time or an answer is missing. As an item's name, each is a name."""

TRUTHS = {"true": "1", "false": "0"}

_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d\d?)[/.-](\d\d?)[/.-]"
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*[=+\-@\t\r]")
_NUMERAL = re.compile(r"[+−-]?([.,]?\d[\d.,\s]*(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
_MEDIA = re.compile(r"""<(?:img|audio|video|source)\b[^>]*?\bsrc=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
# pandas would turn round the sign of JavaScript's "GMT+0100 (…)", and does not know MTurk's Pacific time.
_ZONES = {r"(?:GMT|UTC)([+-][\d:]+).*": r"\1", r"\bPST\b": "-0800", r"\bPDT\b": "-0700"}
_EXCEL_DAYS_TO_1970 = 25569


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
    for name, array in arrays.items():  # MATLAB's users also keep a triplet in each column.
        if isinstance(array, np.ndarray) and array.ndim == 2 and len(array) == 3 < array.shape[1]:
            arrays[name] = array.T if array.dtype.kind in "iuf" and not (array % 1).any() else array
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


def escape(text: str, *, spreadsheet: bool = True) -> str:
    """Put an apostrophe before what a spreadsheet would run, and before what `unescape` would change.

    >>> [escape(text) for text in ("=1+1", "'=1+1", "-7")], unescape("''=1+1")
    (["'=1+1", "''=1+1", '-7'], "'=1+1")
    """
    return f"'{text}" if (spreadsheet or text.startswith("'")) and _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def trimmed(cell: str) -> str:
    """Without surrounding spaces, and without the byte-order mark that joining two files leaves in a cell."""
    return cell.removeprefix("\ufeff").strip()


def simplified(text: str) -> str:
    """A column's name or a keyword, without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def plain_code(value: Any) -> str:
    """A code as it is compared: 1.0 is 1, and F is f."""
    return re.sub(r"(?<=\d)\.0+\Z", "", str(value).casefold())


def is_number(text: str) -> bool:
    return bool(_NUMERAL.fullmatch(text))


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def counts_off(cells: Sequence[str]) -> bool:
    """Whether cells are 0, 1, 2, … or 1, 2, 3, …"""
    return any(all(cell == str(number) for number, cell in enumerate(cells, base)) for base in (0, 1))


def cell_text(value: Any) -> str:
    """A cell as text. A number that is whole has no point, as a spreadsheet shows it."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()  # JSON may hold half of a surrogate pair.
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value.tolist() if isinstance(value, np.ndarray) else value, default=str)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return "" if pd.isna(value) else str(int(value) if isinstance(value, float) and value % 1 == 0 else value)


def media_in(markup: str) -> list[str]:
    """The files that a piece of HTML shows, without the folder in which Salmon serves them."""
    return [html.unescape("".join(src)).removeprefix("/static/targets/") for src in _MEDIA.findall(markup)]


def shown_by(markup: str) -> str:
    """The media file or the text that a piece of HTML shows.

    >>> shown_by("<img src='/static/targets/cat.png' />"), shown_by("<p>R&amp;B</p>")
    ('cat.png', 'R&B')
    """
    if not re.match(r"<[a-zA-Z].*>\Z", markup, re.DOTALL):
        return markup
    return (media_in(markup) or [html.unescape(re.sub(r"<[^<>]*>", "", markup)).strip()])[0]


def entries_in(cell: str) -> list[str] | None:
    """The entries of a list in JSON, in Python or bare, or the media in HTML. None if the list is damaged.

    >>> entries_in('["a", 7]'), entries_in("['a']"), entries_in("a, b"), entries_in("['a'")
    (['a', '7'], ['a'], ['a', 'b'], None)
    """
    try:
        entries = json.loads(cell, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        is_bare = cell and not re.fullmatch(r"(?s)<(p|div|h\d)\b[^<]*</\1>", cell)  # Prose has commas too.
        entries = media_in(cell) or (re.split("," if "," in cell else "[;|]", cell) if is_bare else [])
        if re.search(r"""\[\s*["']""", cell):
            try:
                entries = list(map(str, ast.literal_eval(cell.replace("\xa0", " "))))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return None
    entries = entries if isinstance(entries, list) else [entries]
    return [entry.strip() for entry in entries] if all(isinstance(entry, str) for entry in entries) else []


def on_all_cores(work: Callable[[Any], Any], parts: Iterable[Any]) -> list[Any]:
    """Arrow and NumPy release the GIL, but work on one core."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, parts))


def as_text(cells: Cells) -> Cells:
    return pc.fill_null(cells.cast(pa.string()), "")


@dataclass(eq=False)
class TextColumn:
    """A column of few distinct texts. Row i holds `values[codes[i]]`, and a value may be listed twice."""

    codes: Ints
    values: list[str]
    title: str = ""

    @classmethod
    def of(cls, cells: Cells, title: str = "", tidy: Callable[[str], str] = trimmed) -> "TextColumn":
        if pa.types.is_dictionary(cells.type):  # A categorical column may list names that no row has.
            whole = cells.combine_chunks()
            used = whole.indices.dictionary_encode("encode")
            codes, distinct = used.indices, whole.dictionary.take(used.dictionary)
        else:
            cells = as_text(cells) if pa.types.is_null(cells.type) else cells
            whole = cells.dictionary_encode("encode").combine_chunks()
            codes, distinct = whole.indices, whole.dictionary
        return cls(codes.to_numpy(), [unescape(tidy(text)) for text in as_text(distinct).to_pylist()], title)

    def map(self, meaning: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """Each row's meaning, worked out once for each distinct text."""
        table = np.array([meaning(value) for value in self.values], dtype)
        if len(table) and (table == table[0]).all():
            return np.full(len(self.codes), table[0], dtype)
        return table[self.codes]

    def holds(self, test: Callable[[str], Any]) -> Bools:
        return self.map(lambda text: bool(test(text)), bool)

    def is_among(self, wanted: Iterable[Any]) -> Bools:
        codes = set(map(plain_code, wanted))
        return self.holds(lambda text: plain_code(text) in codes)

    def used(self, rows: Bools) -> list[str]:
        """The texts that some rows have."""
        if rows.all():
            return self.values
        return [self.values[code] for code in np.flatnonzero(np.bincount(self.codes[rows]))]

    def rewrite(self, change: Callable[[str], str]) -> None:
        self.values = [change(value) for value in self.values]

    def at(self, row: int) -> str:
        return self.values[int(self.codes[row])]


def numbers(cells: Cells, place: str, separator: str = "", decimal: str | None = None) -> tuple[Any, Bools]:
    """The values, NaN where missing or unreadable, and which are unreadable. Whole numbers stay integers.

    A comma between semicolons, and otherwise a point, is the usual decimal mark. A column with the other one
    is read both ways. The reading of more cells wins, and about a draw the user is asked.
    """
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
    text, (usual, other) = as_text(cells), ",." if separator == ";" else ".,"
    if not decimal and _may_be_thousands(text):
        other = ".,"
    elif (decimal or usual) == "." and (values := _plain_numbers(text)) is not None:
        return values, np.zeros(len(cells), bool)
    text = pc.utf8_lower(pc.utf8_trim(pc.replace_substring(text, "−", "-"), " \t\xa0[]+"))
    text = pc.if_else(pc.is_in(text, pa.array(MISSING)), "", text)
    if decimal or not len(doubtful := text.filter(pc.match_substring_regex(text, f"[{other}]"))):
        return _numbers_with(decimal or usual, text)
    best, second = sorted((_numbers_with(mark, text) for mark in ".,"), key=lambda found: found[1].sum())
    if best[1].sum() == second[1].sum() and not np.array_equal(best[0], second[0], equal_nan=True):
        raise InputError(
            f"{place}: the mark in {doubtful[0]} may be a decimal one or part thousands. Name the decimal "
            "mark with --decimal . or --decimal , (decimal= in Python)."
        )
    return best


def _may_be_thousands(text: Cells) -> bool:
    """Whether the first cells mix the likes of 616 and 1.395, where even the usual mark is in doubt."""
    shapes = {re.sub(r"\d", "9", cell).replace(",", ".") for cell in text[:HEAD_ROWS].to_pylist()}
    return {"999", "9.999"} <= shapes <= {"", "9", "99", "999", "9.999", "99.999", "999.999"}


def _numbers_with(decimal: str, text: Cells) -> tuple[Any, Bools]:
    """As `numbers`, for a given mark. pandas' own `thousands` is of no use, since it takes 1,5 for 15."""
    between = "[., '\xa0\u202f]".replace(decimal, "")
    is_grouped = pc.match_substring_regex(text, rf"^-?[1-9]\d{{0,2}}({between}\d{{3}})+([{decimal}]\d*)?$")
    text = pc.if_else(is_grouped, pc.replace_substring_regex(text, between, ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    if (values := _plain_numbers(text)) is None:
        values = pd.to_numeric(text.to_pandas(), errors="coerce").to_numpy(float)
    return values, np.isnan(values) & np.asarray(pc.not_equal(text, ""))


def _plain_numbers(text: Cells) -> NDArray[Any] | None:
    whole = _cast(text, pa.int64())
    return _cast(text, pa.float64()) if whole is None else whole


def _cast(text: Cells, kind: Any) -> NDArray[Any] | None:
    """Arrow's reading of the cells that are not empty, or None unless it can read them all."""

    def cast(part: Cells) -> Cells:
        has_gaps = pc.min(pc.binary_length(part)).as_py() == 0
        return (pc.if_else(pc.equal(part, ""), None, part) if has_gaps else part).cast(kind)

    try:
        cast(text[:100])  # Arrow tries every cell before it fails, which is slow.
        parts = on_all_cores(cast, getattr(text, "chunks", [text]))
    except pa.ArrowInvalid:
        return None
    return np.asarray(pa.chunked_array(parts, kind).to_numpy())


@dataclass
class DayOrderError(Exception):
    """A row has a date like 01/02/2024, and its column does not tell whether the day comes first."""

    row: int


def times(cells: Cells, day_first: bool | None = None) -> tuple[NDArray[np.datetime64], Bools]:
    """The times in UTC, NaT where missing or unreadable, and which are unreadable. No zone means UTC."""
    fine = np.zeros(len(cells), bool)
    if pa.types.is_timestamp(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False), "datetime64[us]"), fine
    for zone in ("UTC", None):
        if (values := _cast(as_text(cells), pa.timestamp("us", zone))) is not None:
            return values, fine
    text = as_text(cells).to_pandas().str.strip()
    count = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(float)
    # The size of a number tells its unit, for any time from 1980 to 2100.
    from_excel = np.round((count - _EXCEL_DAYS_TO_1970) * 86400, 3)  # Its days are exact to a millisecond.
    units = [count, count / 1e3, count / 1e6, count / 1e9, from_excel]
    seconds = np.select([(guess > 3.2e8) & (guess < 4.1e9) for guess in units], units, np.nan)
    result = np.round(seconds * 1e6).astype("datetime64[us]")
    # pandas would put a time of day without a date on today.
    dates = text[np.isnan(count) & text.str.contains(r"\d{4}|\d+[/.-]\d+[/.-]\d+")]
    for written, plain in _ZONES.items():
        dates = dates.str.replace(written, plain, regex=True)
    short, day_first = _in_one_order(dates[is_short := dates.str.match(_DAY_AND_MONTH)], day_first)
    result[short.index] = _parsed_times(short, day_first)
    result[dates.index[~is_short]] = _parsed_times(dates[~is_short], False)
    return result, np.isnat(result) & ~text.str.lower().isin(MISSING).to_numpy()


def _in_one_order(dates: "pd.Series[str]", day_first: bool | None) -> "tuple[pd.Series[str], bool]":
    """The dates that fit the order of day and month that fits most, and that order. pandas would mix them."""
    starts = dates.str.replace(f"{_DAY_AND_MONTH}.*", r"\1/\2/2000", regex=True)  # in a leap year
    by_day, by_month = (pd.to_datetime(starts, format=f, errors="coerce") for f in ("%d/%m/%Y", "%m/%d/%Y"))
    if day_first is None and by_day.count() == by_month.count():
        # Nobody writes the month first with points.
        for row in dates.index[(by_day != by_month) & by_day.notna() & ~dates.str.match(r"\D*\d+\.")]:
            raise DayOrderError(row)
    day_first = by_day.count() >= by_month.count() if day_first is None else day_first
    return dates[(by_day if day_first else by_month).notna()], bool(day_first)


def _parsed_times(dates: "pd.Series[str]", day_first: bool) -> NDArray[np.datetime64]:
    """pandas reads the column by its first cell's format, which is quick, and the rest one by one."""
    settings: dict[str, Any] = {"dayfirst": day_first, "utc": True, "errors": "coerce"}
    with warnings.catch_warnings(action="ignore"):  # that it found no format for the whole column
        parsed = pd.to_datetime(dates, **settings).dt.as_unit("us")
        rest = pd.to_datetime(dates[parsed.isna()], format="mixed", **settings).dt.as_unit("us")
    return np.asarray(parsed.fillna(rest).dt.tz_localize(None), "datetime64[us]")
