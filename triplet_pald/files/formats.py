"""The tables in a file, by its container. A new format is a function here, and a line in `_CONTAINERS`."""

import io
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from triplet_pald.errors import InputError
from triplet_pald.files.columns import is_rater
from triplet_pald.files.table import (
    HEAD_ROWS,
    Table,
    cell_text,
    is_number,
    limit_cells,
    limit_rows,
    of_array,
    of_rows,
    of_variables,
)
from triplet_pald.files.tool_exports import JATOS_RESULT, next_records, psiz_columns
from triplet_pald.files.unpacking import File, limit_size, open_zip

_REFUSED = {
    rb"\s*\Z": "is empty",
    rb"\xd0\xcf\x11\xe0": "is an old or locked Excel workbook. Save it as .xlsx with no password, or as CSV",
    rb"SQLite format 3": "is a database, not a table. To copy a study's answers, export them",
    rb"MATLAB 7\.3": "is in MATLAB's HDF5 format. Save it again with save(..., '-v7')",
    rb'\[?\w[^\n,;\t{"]{0,80}\{"[^"\n]+":': "holds JSON between other marks. Remove the marks",
}
_DISTANCE = r"-?\d*\.\d[\d.eE+-]*"
_LISTS_OF_TRIALS = ("trials", "responses", "answers", "results", "data")
_WORKSPACES = (".npz", ".mat", ".rds", ".rda", ".rdata", ".hdf5", ".h5")

_DECLARED = re.compile(rb'"?sep=([\t -~])"?(?=[\r\n])|(?=anchor([,\t])left\2right\2choice\2)')
"""Excel's hint, and the product's own header, say what the separator is."""
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_LONGEST_ROW = 10_000
"""A file of one row with more cells is a condensed matrix, and is far quicker to read as a column."""


def tables_in(file: File, encoding: str | None = None, sheet: str | None = None) -> list[Table]:
    """The file's one table, or its sheets or variables: all, or the one named."""
    for mark, advice in _REFUSED.items():
        if re.match(mark, file.data):
            raise InputError(f"{file.place} {advice}.")
    container = _BY_SUFFIX.get(file.suffix) or next(c for c in _CONTAINERS if re.match(c.mark, file.data))
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and attributes, which are not read
            tables = container.read(file, encoding, sheet)
    except InputError:
        raise
    except Exception as error:  # The libraries pass on whatever their own parsers raise.
        raise InputError(f"{file.place} cannot be read as {container.name}: {error}") from error
    if not tables:
        raise InputError(f"{file.place} holds no table.")
    if wanted := [table for table in tables if not sheet or table.sheet in ("", sheet)]:
        return wanted
    raise InputError(f"{file.place} has no sheet {sheet!r}. It has: {', '.join(t.sheet for t in tables)}.")


def tables_among(files: list[File], place: str) -> list[File]:
    """The tables of a folder or zip. Text files, and workspaces, count only where there is nothing else."""
    if results := [file.data for file in files if JATOS_RESULT.fullmatch(file.name)]:
        return [File("data.txt", place, b"\n".join(results))]
    tables = [file for file in files if file.suffix in TABLE_SUFFIXES] if len(files) != 1 else files
    if not tables:
        raise InputError(f"{place} holds no table ({', '.join(TABLE_SUFFIXES)}).")
    plain = [file for file in tables if file.suffix not in _WORKSPACES]
    return [file for file in plain if file.suffix != ".txt"] or plain or tables


def _workbook(file: File, _: str | None, wanted: str | None) -> list[Table]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def table(sheet: Any) -> Table:
        sheet.reset_dimensions()  # Some programs declare them wrongly.
        rows = ([unescape(cell_text(c.value)) if c.data_type != "e" else "" for c in row] for row in sheet)
        return of_rows(file.place, {n: row for n, row in enumerate(rows, 1) if any(row)}).named(sheet.title)

    open_zip(file).close()
    sheets = load_workbook(io.BytesIO(file.data), read_only=True, data_only=True).worksheets
    named = [sheet for sheet in sheets if sheet.title == wanted]
    return [table(sheet) for sheet in named or sheets if named or sheet.sheet_state == "visible"]


def _parquet(file: File, *_: Any) -> list[Table]:
    import pyarrow.parquet as pq

    stored = pq.ParquetFile(pa.BufferReader(file.data))
    limit_rows(file.place, stored.metadata.num_rows)
    groups = map(stored.metadata.row_group, range(stored.num_row_groups))
    limit_size(file.place, sum(group.total_byte_size for group in groups), packed=len(file.data))
    # Text stays encoded, or a few bytes could stand for gigabytes of it.
    texts = [column.path for column in stored.schema if column.logical_type.type == "STRING"]
    table = pq.ParquetFile(pa.BufferReader(file.data), read_dictionary=texts).read()
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return [Table(file.place, table.columns, names)]


def _numpy(file: File, *_: Any) -> list[Table]:
    if file.data.startswith(b"PK"):
        open_zip(file).close()
    loaded = np.load(io.BytesIO(file.data), allow_pickle=False, max_header_size=1 << 20)
    if isinstance(loaded, np.ndarray):
        return [of_array(file.place, loaded)]
    if {"format", "shape", "data"} <= loaded.keys():
        from scipy.sparse import load_npz

        return [of_array(file.place, load_npz(io.BytesIO(file.data)))]
    return _workspace(file.place, dict(loaded))


def _hdf5(file: File, *_: Any) -> list[Table]:
    import h5py

    with h5py.File(io.BytesIO(file.data)) as stored:
        # A link, or a dataset that is stored outside, would lead to another file of this machine.
        inside = {
            name: stored[name] for name in stored if type(stored.get(name, getlink=True)) is h5py.HardLink
        }
        datasets = {name: one for name, one in inside.items() if isinstance(one, h5py.Dataset)}
        limit_size(file.place, sum(one.nbytes for one in datasets.values()), packed=len(file.data))
        saved = {name: one[()] for name, one in datasets.items() if not (one.external or one.is_virtual)}
    return _workspace(file.place, saved)


def _workspace(place: str, saved: Any) -> list[Table]:
    """The tables among a file's variables, or the one that psiz's make up."""
    if not isinstance(saved, Mapping) or "stimulus_set" not in saved:
        return of_variables(place, dict(_variables(saved)))
    # A Docket has the same arrays, and holds questions that nobody has answered.
    if "Docket" in str(saved.get("class_name", saved.get("trial_type"))) or "n_select" not in saved:
        raise InputError(f"{place} is a file of psiz that holds no ranked answers (RankObservations).")
    columns = psiz_columns(saved)
    return [Table(place, list(columns.values()), list(columns))]


def _matlab(file: File, *_: Any) -> list[Table]:
    from scipy.io import loadmat, whosmat

    stream: Any = io.BytesIO(file.data)
    cells = sum(int(np.prod(shape, dtype=float)) for _, shape, kind in whosmat(stream) if kind != "sparse")
    limit_size(file.place, cells, packed=len(file.data))
    return _workspace(file.place, loadmat(stream, simplify_cells=True))


def _r_data(file: File, *_: Any) -> list[Table]:
    from rdata import conversion, parser
    from scipy.spatial.distance import squareform

    def dist(values: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
        labels = attributes.get("Labels")
        return pd.DataFrame(squareform(np.asarray(values)), labels, labels)

    parsed = parser.parse_data(file.data, extension=".rda" if file.data.startswith(b"RD") else ".rds")
    content = conversion.convert(parsed, constructor_dict={**conversion.DEFAULT_CLASS_MAP, "dist": dist})
    return _workspace(file.place, content)


def _variables(value: Any, name: str = "data") -> Iterator[tuple[str, Any]]:
    """The arrays and DataFrames in a workspace, also within its structs and lists."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _variables(inner, str(key) if name == "data" else f"{name}.{key}")
    elif isinstance(value, list) and _are_objects(value):  # MATLAB's array of structs
        yield name, pd.DataFrame(value)
    elif hasattr(value, "to_pandas") and value.ndim == 2:  # R's matrix with names for its rows or columns
        frame = value.to_pandas().rename_axis(index=None, columns=None)
        yield name, frame.add_prefix("V") if list(value.coords) == [value.dims[0]] else frame
    elif isinstance(value, pd.DataFrame):  # R's row names may be ids, or just count the rows
        is_counted = list(value.index) in (list(range(len(value))), list(range(1, len(value) + 1)))
        yield name, value.reset_index(drop=True) if is_counted else value.set_axis(value.index.map(str))
    elif isinstance(value, np.ma.MaskedArray):  # R's whole numbers with gaps
        yield name, np.ma.filled(value.astype(float), np.nan)
    elif math.prod(getattr(value, "shape", ())) > 1:
        yield name, value if hasattr(value, "nnz") else np.asarray(value)


def _json(file: File, encoding: str | None, _: Any) -> list[Table]:
    """One document, or several in a row as in JSON Lines. Numbers stay as typed, since they may be names."""
    text, documents = file.text(encoding), list[tuple[int, Any]]()
    decoder, position = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str), 0
    next_value, line, counted = re.compile(r"\S").search, 1, 0
    while start := next_value(text, position):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        document, position = decoder.raw_decode(text, counted)
        documents.append((line, document))
    if len(documents) > 1:  # JATOS writes each run's results after the last one's, and not all are trials.
        found = [(line, one) for line, value in documents for one in _trials(value) or [value] if one != []]
        return [_of_records(file.place, found, "line")]
    if isinstance(records := _records(document), dict):
        return of_variables(file.place, {name: _array(name, values) for name, values in records.items()})
    return [_of_records(file.place, list(enumerate(records, 1)), "record")]


def _of_records(place: str, numbered: list[tuple[int, Any]], unit: str) -> Table:
    numbers, records = [number for number, _ in numbered], [record for _, record in numbered]
    if not _are_objects(records):
        return of_rows(place, {n: one if isinstance(one, list) else [one] for n, one in numbered}, unit)
    for number in (number for number, record in numbered if not isinstance(record, dict)):
        raise InputError(f"{place}, {unit} {number}: this is not an object, as the first is.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    limit_cells(place, len(keys) * len(records))
    columns = [[record.get(key) for record in records] for key in keys]
    return Table(place, columns, list(map(cell_text, keys)), numbers.copy, unit)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _trials(value: Any) -> list[Any]:
    """A list of objects, or the trials within an object.

    jsPsych's trials take all plain values around them. Others take only the rater, since a `count` or a
    `reference` there may describe the file.
    """
    if not isinstance(value, dict):
        return value if _are_objects(value) else []
    parts = {key: part for key, part in value.items() if isinstance(part, dict | list)}
    inner = [(key, trial) for key in parts for trial in _trials(parts[key]) if isinstance(trial, dict)]
    if not inner or "trial_type" in value:
        return []
    around = {key: part for key, part in value.items() if isinstance(part, str)}
    rater = {key: part for key, part in around.items() if is_rater(key) and key != "source"}
    of_jspsych = [around | trial for _, trial in inner if "trial_type" in trial]
    return of_jspsych or [rater | trial for key, trial in inner if rater and key in _LISTS_OF_TRIALS]


def _records(document: Any) -> list[Any] | dict[str, list[Any]]:
    """The rows of a document, or its lists by name if it has those side by side."""
    if isinstance(document, list) and any(map(_trials, document[:HEAD_ROWS])):
        return [trial for run in document if run != [] for trial in _trials(run) or [run]]
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if "participant_responses" in document:
        return next_records(document["participant_responses"])
    lists = {name: value for name, value in document.items() if isinstance(value, list) and value}
    if (trials := _trials(document)) or len(objects := list(filter(_are_objects, lists.values()))) == 1:
        return trials or objects[0]
    # The rest are the forms of pandas' to_json, and of R's lists.
    if {"columns", "data"} <= document.keys():
        frame = pd.DataFrame(document["data"], document.get("index"), document["columns"], object)
    elif document and all(isinstance(column, dict) for column in document.values()):
        frame = pd.DataFrame(document).T if all(map(str.isdigit, document)) else pd.DataFrame(document)
    else:
        return lists or [document]
    return frame.reset_index(names="", allow_duplicates=True).to_dict("records")


def _array(name: str, values: list[Any]) -> Any:
    """Lists of one length become columns, unless they are the options or the picks of a trial."""
    lengths = {len(value) if isinstance(value, list) else 0 for value in values}
    if len(lengths) > 1 or lengths == {0} or name in ("choices", "options", "ranking", "nearest"):
        return np.array(list(map(cell_text, values)), object)
    cells = np.array([list(map(cell_text, row)) for row in values], str)
    are_whole = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", cell) for cell in np.unique(cells))
    return cells.astype(np.int64) if are_whole else cells


def _text(file: File, encoding: str | None, _: Any) -> list[Table]:
    return [_phylip(file, encoding) or delimited_table(file, encoding)]


def _phylip(file: File, encoding: str | None) -> Table | None:
    """PHYLIP's distances: the number of items, then each one's name and its row, which may be wrapped."""
    if not re.match(rb"(\xef\xbb\xbf)?\s*\d{1,6}[ \t]*([\r\n]+[^\r\n,;]+){1,2}[ \t]", file.data):
        return None
    count, *entries = re.split(rf"[\r\n](?!\s|{_DISTANCE}(?!\S))", file.text(encoding).strip())
    if count.strip() != str(len(entries)):
        return None
    # In the strict form a name has ten letters, and the first distance may touch it.
    for texts in (entries, [f"{entry[:10]} {entry[10:]}" for entry in entries]):
        if readings := list(_phylip_readings([text.split() for text in texts])):
            rows = max(readings, key=lambda rows: len({row[0] for row in rows}))
            return of_rows(file.place, dict(enumerate([["item", *(row[0] for row in rows)], *rows])))
    return None


def _phylip_readings(entries: list[list[str]]) -> Iterator[list[list[str]]]:
    """The rows as a square, an upper triangle, and a lower one with and without its diagonal, if they fit."""
    n = len(entries)
    for lengths in ([n] * n, range(n - 1, -1, -1), range(1, n + 1), range(n)):
        rows = []
        for entry, length in zip(entries, lengths, strict=True):
            # A name may have spaces, and one whole number, as "Sample 1" does.
            cut, gap = len(entry) - length, 0 if lengths[-1] else n - length
            is_name = cut > 0 and re.fullmatch(r"\d*", "+".join(filter(is_number, entry[1:cut])))
            if is_name and all(map(is_number, entry[cut : cut + 1])):
                rows.append([" ".join(entry[:cut]), *[""] * gap, *entry[cut:]])
        if len(rows) == n:
            yield rows


class _Container(NamedTuple):
    """A format is known by a suffix, or else by how its files begin."""

    name: str
    mark: bytes
    suffixes: tuple[str, ...]
    read: Callable[[File, str | None, str | None], list[Table]]


_CONTAINERS = (
    _Container("an .xlsx workbook", rb"PK\x03\x04", (), _workbook),
    _Container("Parquet", rb"PAR1[\0-\x1f]", (".parquet",), _parquet),
    _Container("an array of numbers or text", rb"\x93NUMPY", (".npz",), _numpy),
    _Container("HDF5", rb"\x89HDF", (".hdf5", ".h5"), _hdf5),
    _Container("a MATLAB file", rb"MATLAB 5\.0 MAT-file", (), _matlab),
    _Container("R's data", rb"RD[XA][23]\n|X\n\0\0\0", (".rds", ".rda", ".rdata"), _r_data),
    _Container("JSON", rb'(\xef\xbb\xbf)?[\s\[\]]*\{\s*"', (".json", ".jsonl", ".ndjson"), _json),
    _Container("a table of text", b"", (), _text),
)
_BY_SUFFIX = {suffix: container for container in _CONTAINERS for suffix in container.suffixes}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".npy", ".mat", *_BY_SUFFIX)


def delimited_table(file: File, encoding: str | None = None, *, spaces_part: bool = True) -> Table:
    """The cells of a text. Spaces part them only if `spaces_part`, and most lines have no other mark."""
    # Arrow takes UTF-8, which ASCII is already.
    data = file.data if file.data.isascii() and not encoding else file.text(encoding).encode()
    declared = _DECLARED.match(data)
    mark = declared[1] or declared[2] if declared else _likely_separator(data, spaces_part)
    cell_start = b"(?<![^%s\r\n])" % re.escape(mark)
    has_quotes = b'"' in data
    data = _tidied(data[declared.end() if declared else 0 :], mark, cell_start, has_quotes)
    quoted = re.compile(cell_start + _QUOTED)
    row = re.compile(rb'(?:%s|[^"\r\n]++|")++' % quoted.pattern)
    _refuse_damage(file.place, data, cell_start, has_quotes)

    def parsed(rows: list[bytes], rest: Any) -> tuple[Any, Any]:
        """The columns, and the rows' lengths if they differ. Only the listed rows are padded."""
        lengths = [(quoted.sub(b"", text) if b'"' in text else text).count(mark) + 1 for text in rows]
        width = max(lengths)
        limit_cells(file.place, width * len(rows))
        if (header := _header_without_corner(rows, lengths, mark)) is not None:
            rows[header], lengths[header] = mark + rows[header], lengths[header] + 1
        padded = (text + mark * (width - length) for text, length in zip(rows, lengths, strict=True))
        text = b"\n".join([b"", *padded, b""])
        parts = [_read(text, mark, width, has_quotes, block=len(text))]
        parts += [_read(rest, mark, width, has_quotes, block=max(4 << 20, width << 13))] if rest else []
        table = pa.concat_tables(parts)
        limit_rows(file.place, len(table) - 1)
        if min(lengths) == width:
            return table.columns, None
        return table.columns, np.pad(lengths, (0, len(table) - len(rows)), constant_values=width)

    @cache
    def lines() -> list[int]:
        starts = pairwise([0, *(found.start() for found in row.finditer(data))])
        return list(accumulate((_line_ends(data[start:stop]) for start, stop in starts), initial=1))[1:]

    if not (head := list(islice(row.finditer(data), HEAD_ROWS))):
        raise InputError(f"{file.place} is empty.")
    try:
        columns, lengths = parsed([found[0] for found in head], memoryview(data)[head[-1].end() :])
    except pa.ArrowInvalid:  # There are uneven rows further down.
        columns, lengths = parsed(row.findall(data), None)
    return Table(file.place, columns, None, lines, "line", separator=mark.decode(), lengths=lengths)


def _read(text: Any, mark: bytes, width: int, has_quotes: bool, block: int) -> Any:
    """A block must hold the longest row. The text begins with a line end, so a byte-order mark is kept."""
    names = list(map(str, range(width)))
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, block_size=min(block, 1 << 30)),
        csv.ParseOptions(delimiter=mark.decode(), newlines_in_values=has_quotes),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _likely_separator(data: bytes, spaces_part: bool) -> bytes:
    """The mark that most lines have outside quotes. A comma may be a decimal one, so it loses a draw."""
    sample = re.sub(rb'"[^"]*"', b"x", data[: 1 << 18]).splitlines()[:100]
    lines = [line.strip(b" ") for line in sample if line.strip() and line[:2] != b"# "]
    share = {mark: sum(mark in line for line in lines) for mark in (b"\t", b";", b",", b"|")}
    best = max(share, key=share.__getitem__)
    if not spaces_part:
        return best if 2 * share[best] > len(lines) else b"\x1f"
    return best if 2 * share[best] >= sum(b" " in line for line in lines) else b" "


def _tidied(data: bytes, mark: bytes, cell_start: bytes, has_quotes: bool) -> bytes:
    """Without what Arrow has no option for: spaces that align cells or come before quotes, and R's NA."""
    unwanted = []
    if mark == b" " and (b"  " in data or re.search(rb"(?m)^ | \r?$", data)):
        unwanted.append(rb"(?<![^\r\n]) +| +(?![^ \r\n])")
    # R quotes all text, and so its NA without quotes is no name but an empty cell.
    if data.startswith(b'"') and mark != b" " and mark + b"NA" in data:
        bare = re.sub(rb'"[^"]*("|\Z)|TRUE|FALSE|NaN?|NA|Inf', b"", data[:10_000].rpartition(b"\n")[0])
        if not re.search(rb"[A-Za-z]{2}", bare):
            unwanted.append(cell_start + b"NA(?![^%s\r\n])" % re.escape(mark))
    if unwanted or (has_quotes and mark + b' "' in data):
        data = re.sub(b"|".join([b"%s *(%s)" % (cell_start, _QUOTED), *unwanted]), rb"\1", data)
    is_one_long_row = not re.search(rb"[\r\n]\S", data) and data.count(mark) > _LONGEST_ROW
    return data.replace(mark, b"\n") if is_one_long_row else data


def _refuse_damage(place: str, data: bytes, cell_start: bytes, has_quotes: bool) -> None:
    offset, fault = data.find(b"\0"), "there is a NUL character, so this is not plain text"
    if offset < 0 and has_quotes and data.count(b'"') % 2:
        cells = re.finditer(cell_start + b'(?:%s|("))' % _QUOTED, data)
        offset = next((cell.start() for cell in cells if cell[1]), -1)
        fault = "a quotation mark is never closed"
    if offset >= 0:
        raise InputError(f"{place}, line {1 + _line_ends(data[:offset])}: {fault}.")


def _header_without_corner(rows: list[bytes], lengths: list[int], mark: bytes) -> int | None:
    """R gives the column of row names no header, above a table or a triangle. That row is one cell short."""
    filled = [n for n, row in enumerate(rows) if row.strip(mark + b" ")]
    header = next((n for n in filled if lengths[n] in (lengths[filled[-1]] - 1, lengths[filled[-1]])), None)
    below = [n for n in filled if header is not None and n > header]
    if header is None or len(below) < 2 or lengths[header] == lengths[below[-1]] or rows[header][:1] == mark:
        return None
    is_regular = set(np.diff([lengths[n] for n in below])) in ({0}, {1})
    return header if is_regular and 2 * sum(rows[n].endswith(mark) for n in below) < len(below) else None


def _line_ends(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
