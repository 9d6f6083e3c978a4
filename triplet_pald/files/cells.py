"""What the cells of a column mean: names, lists, numbers or times. Columns are Arrow arrays."""

import ast
import html
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError

Cells = Any
"""An Arrow array, chunked or not."""

MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "undefined", "-", "–", ".")
"""How programs write that a number, a time or an answer is missing. As an item's name, each is a name."""

DAY_AND_MONTH = r"^(\d{1,2})([/.-])(\d{1,2})[/.-]"
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*[=+\-@\t\r]")
_NUMERAL = re.compile(r"[+−-]?([.,]?\d[\d.,\s]*(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
_MEDIA = re.compile(r"""<(?:img|audio|video|source)\b[^>]*?\bsrc=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
# pandas would turn round the sign of JavaScript's "GMT+0100 (…)", and does not know MTurk's Pacific time.
_ZONES = {r"(?:GMT|UTC)([+-][\d:]+).*": r"\1", r"\bPST\b": "-0800", r"\bPDT\b": "-0700"}
_EXCEL_DAYS_TO_1970 = 25569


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


def cell_text(value: Any) -> str:
    """A cell as text. A number that is whole has no point, as a spreadsheet shows it."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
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
        entries = media_in(cell) or re.split("," if "," in cell else "[;|]", cell) if cell else []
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
        return table.take(self.codes)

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
    """The values, NaN where missing or unreadable, and which are unreadable. Whole numbers stay integers."""
    unreadable = np.zeros(len(cells), bool)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.to_numpy(zero_copy_only=False), unreadable
    text = as_text(cells)
    if decimal == "," or separator == ";" or (values := _cast(text, pa.float64())) is None:
        text = pc.utf8_lower(pc.utf8_trim(pc.replace_substring(text, "−", "-"), " \t\xa0[]+"))
        text = pc.if_else(pc.is_in(text, pa.array(MISSING)), "", text)
        mark = decimal or _decimal_mark(text, place, separator)
        between = "[., '\xa0\u202f]".replace(mark, "")
        is_grouped = pc.match_substring_regex(text, rf"^-?\d{{1,3}}({between}\d{{3}})+([{mark}]\d*)?$")
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, between, ""), text)
        text = pc.replace_substring(text, mark, ".")
        if (values := _cast(text, pa.float64())) is None:
            values = pd.to_numeric(text.to_pandas(), errors="coerce").to_numpy(float)
            unreadable = np.isnan(values) & np.asarray(pc.not_equal(text, ""))
    whole = None if np.isnan(values).any() else _cast(text, pa.int64())
    return values if whole is None else whole, unreadable


def _cast(text: Cells, kind: Any) -> NDArray[Any] | None:
    """Arrow's reading of the cells that are not empty, or None unless it can read them all."""
    if pc.min(pc.binary_length(text)).as_py() == 0:
        text = pc.if_else(pc.equal(text, ""), None, text)
    try:
        text[:100].cast(kind)  # Arrow tries every cell before it fails, which is slow.
        parts = on_all_cores(lambda chunk: chunk.cast(kind), getattr(text, "chunks", [text]))
    except pa.ArrowInvalid:
        return None
    return np.asarray(pa.chunked_array(parts, kind).to_numpy())


def _decimal_mark(text: Cells, place: str, separator: str) -> str:
    """The mark that cannot be one between thousands, or that goes with the separator. Else the user says."""

    def example(pattern: str) -> Any:
        return next(iter(text.filter(pc.match_substring_regex(text, f"^-?({pattern})$"))), None)

    for mark, other in (",.", ".,"):
        if example(rf"[\d {other}]*[{mark}](\d\d?|\d{{4,}}|\d+e.*)|(0?|\d{{4,}}|.*[ {other}]\d+)[{mark}]\d+"):
            return mark
    if separator == ";" and example(r"\d+,\d{3}"):
        return ","
    if separator != "," and (doubtful := example(r"\d+(\.\d{3})+" if separator == ";" else r"\d+,\d{3}")):
        raise InputError(
            f"{place}: the mark in {doubtful} may be a decimal one or part thousands. Name the decimal mark "
            "with --decimal . or --decimal , (decimal= in Python)."
        )
    return "."


def times(cells: Cells, day_first: bool | None = None) -> tuple[NDArray[np.datetime64], Bools]:
    """The times in UTC, NaT where missing or unreadable, and which are unreadable.

    A time with no zone is taken as UTC. Dates like 01/02/2024 are unreadable unless `day_first` or another
    date in the column tells their order.
    """
    fine = np.zeros(len(cells), bool)
    if pa.types.is_timestamp(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False), "datetime64[us]"), fine
    for zone in ("UTC", None):
        if (values := _cast(as_text(cells), pa.timestamp("ns", zone))) is not None:
            return values.astype("datetime64[us]"), fine
    text = as_text(cells).to_pandas().str.strip()
    is_count = text.str.fullmatch(r"\d+([.,]\d+)?")
    count = text.where(is_count).str.replace(",", ".").astype(float).to_numpy()
    # The size of a number tells its unit, for any time from 1980 to 2100.
    units = [count, count / 1e3, count / 1e6, count / 1e9, (count - _EXCEL_DAYS_TO_1970) * 86400]
    seconds = np.select([(guess > 3.2e8) & (guess < 4.1e9) for guess in units], units, np.nan)
    result = np.round(seconds * 1e6).astype("datetime64[us]")
    if (written := ~is_count & text.str.contains(r"\d{4}|\d+[/.-]\d+[/.-]\d+")).any():
        result[written] = _written_times(text[written], day_first)
    return result, np.isnat(result) & ~text.str.lower().isin(MISSING).to_numpy()


def _written_times(text: "pd.Series[str]", day_first: bool | None) -> NDArray[np.datetime64]:
    """pandas reads the dates. It would guess the order of day and month for each, so that is settled here."""
    first, mark, second = (part for _, part in text.str.extract(DAY_AND_MONTH).dropna().items())
    first, second = first.astype(int), second.astype(int)
    if day_first is None and len(mark) and (max(first.max(), second.max()) > 12 or (mark == ".").all()):
        day_first = not (second > 12).any()
    unclear = first != second if day_first is None else (second if day_first else first) > 12
    text = text.mask(text.index.isin(unclear.index[unclear]))
    for written, plain in (_ZONES | ({DAY_AND_MONTH: r"\3\2\1\2"} if day_first else {})).items():
        text = text.str.replace(written, plain, regex=True)
    with warnings.catch_warnings(action="ignore"):  # that it found no format for the whole column
        parsed = pd.to_datetime(text, utc=True, errors="coerce").dt.as_unit("us")
        rest = pd.to_datetime(text[parsed.isna()], format="mixed", utc=True, errors="coerce").dt.as_unit("us")
    return parsed.fillna(rest).dt.tz_localize(None).to_numpy("datetime64[us]")
