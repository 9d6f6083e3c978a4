"""Tables and graphs as the bytes of each container. Text, JSON Lines and Parquet go a page at a time."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from triplet_pald.disk.atomic_write import scratch_folder
from triplet_pald.errors import InputError
from triplet_pald.files.table import escape

Pages = Iterable[pd.DataFrame]

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_LETTERS = 1_048_576, 16_384, 32_767
_JSON = json.JSONEncoder(ensure_ascii=False, default=lambda value: value.item())
"""pandas' own writer would round the numbers."""


def encode(pages: Pages, stream: IO[bytes], suffix: str) -> None:
    """Write one or more pages with the same columns. The stream need not be able to seek."""
    if suffix in _SEPARATORS:
        stream.writelines(text_pieces(pages, _SEPARATORS[suffix]))
    else:
        _ENCODERS[suffix]((_safe(page, spreadsheet=False) for page in pages), stream)


def text_pieces(pages: Pages, separator: str = ",") -> Iterator[bytes]:
    """CSV or TSV, a piece for each page."""
    for number, page in enumerate(pages):
        frame = _dated(_safe(page, spreadsheet=True))
        # With these line ends, a carriage return within a cell is quoted too.
        yield frame.to_csv(sep=separator, index=False, header=not number, lineterminator="\r\n").encode()


def _safe(frame: pd.DataFrame, *, spreadsheet: bool) -> pd.DataFrame:
    """With a named index as a column, and with its text escaped."""

    def safe(value: Any) -> Any:
        return escape(value, spreadsheet=spreadsheet) if isinstance(value, str) else value

    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    for position in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
        column = frame.iloc[:, position]
        if not isinstance(column.dtype, pd.StringDtype) or column.str.match(r"['=+\-@\t\r]").any():
            frame.isetitem(position, column.astype(object).map(safe).array)
    return frame.set_axis([safe(str(name)) for name in frame.columns], axis="columns")


def _dated(frame: pd.DataFrame) -> pd.DataFrame:
    """Times as ISO 8601 text, which a spreadsheet does not round."""
    for position in np.flatnonzero([dtype.kind == "M" for dtype in frame.dtypes]).tolist():
        times = frame.iloc[:, position].to_numpy("datetime64[us]")
        text = pd.Series(np.datetime_as_string(times, timezone="UTC"), dtype="str")
        frame.isetitem(position, text.mask(np.isnat(times)).array)
    return frame


def _keyed(frame: pd.DataFrame) -> pd.DataFrame:
    """With column names that can be keys. In a matrix, an item may have the name of the first column."""
    first, *rest = names = list(frame.columns)
    return (
        frame.set_axis(["_" * max(map(len, names)) + first, *rest], axis="columns")
        if first in rest
        else frame
    )


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    return _dated(frame).astype(object).where(frame.notna(), None)


def _records(pages: Pages) -> Iterator[dict[Any, Any]]:
    return (record for page in pages for record in _plain(_keyed(page)).to_dict("records"))


def _write_json_lines(pages: Pages, stream: IO[bytes]) -> None:
    stream.writelines(f"{_JSON.encode(record)}\n".encode() for record in _records(pages))


def _write_json(pages: Pages, stream: IO[bytes]) -> None:
    stream.write(_JSON.encode(list(_records(pages))).encode())


def _write_parquet(pages: Pages, stream: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(_keyed(page), preserve_index=False) for page in pages)
    first = next(tables)
    with pq.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_workbook(pages: Pages, stream: IO[bytes]) -> None:
    import xlsxwriter

    frames, rows = [], 1
    for frame in pages:  # Writing cells is slow, so a table that does not fit is refused before any is.
        frames.append(frame)
        if (rows := rows + len(frame)) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise InputError(
                f"A workbook holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write CSV."
            )
        texts = (column.unique() for _, column in frame.items() if column.dtype.kind == "O")
        for text in map(str, chain(frame.columns, *texts)):
            # XlsxWriter would take text between <r> and </r> for its own markup.
            if len(text) > _SHEET_LETTERS or NOT_XML.search(text) or (text[:3], text[-4:]) == ("<r>", "</r>"):
                raise InputError(f"A workbook cannot hold the text {text[:40]!r}. Write CSV or Parquet.")
    with scratch_folder() as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "nan_inf_to_errors": True, "use_zip64": True}
        with xlsxwriter.Workbook(folder / "book.xlsx", settings) as book:
            sheet, as_text = book.add_worksheet("table"), book.add_format({"quote_prefix": True})
            sheet.add_write_handler(
                str, lambda _, row, column, text, *__: sheet.write_string(row, column, text, as_text)
            )
            body = (row for frame in frames for row in _plain(frame).to_numpy().tolist())
            for number, row in enumerate(chain([list(frames[0].columns)], body)):
                sheet.write_row(number, 0, row)
        with (folder / "book.xlsx").open("rb") as packed:
            shutil.copyfileobj(packed, stream)


def _write_array(pages: Pages, stream: IO[bytes]) -> None:
    """An array with named fields, or a plain one for a matrix."""
    frame = _dated(pd.concat(pages, ignore_index=True))
    if len(frame) and list(frame.columns[1:]) == list(frame.iloc[:, 0].astype(str)):
        array = frame.iloc[:, 1:].to_numpy(float)
    else:
        fields = [
            column.astype("str").fillna("").to_numpy(str)
            if column.dtype.kind == "O"
            else column.to_numpy(float if column.hasnans else None)
            for _, column in frame.items()
        ]
        array = np.rec.fromarrays(
            fields, np.dtype([(name, one.dtype) for name, one in zip(_keyed(frame), fields, strict=True)])
        )
    np.save(stream, array, allow_pickle=False)


_ENCODERS: dict[str, Callable[[Pages, IO[bytes]], None]] = {
    ".xlsx": _write_workbook,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".npy": _write_array,
}
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, *_ENCODERS)


def write_graphml(graph: Any, stream: IO[bytes]) -> None:
    """Write a NetworkX graph for Gephi and Cytoscape. Missing attributes are left out."""
    import networkx as nx

    def text(value: Any) -> str:
        return NOT_XML.sub(lambda found: f"\\x{ord(found[0]):02x}", str(value))

    def plain(attributes: dict[str, Any]) -> dict[str, Any]:
        values = {key: v.item() if isinstance(v, np.generic) else v for key, v in attributes.items()}
        present = {key: v for key, v in values.items() if not (pd.api.types.is_scalar(v) and pd.isna(v))}
        return {key: v if isinstance(v, int | float) else text(v) for key, v in present.items()}

    clean = type(graph)(**plain(graph.graph))
    # Gephi shows a node's label, and Cytoscape its name.
    clean.add_nodes_from(
        (text(n), {"label": text(n), "name": text(n)} | plain(a)) for n, a in graph.nodes.items()
    )
    clean.add_edges_from((text(a), text(b), plain(attributes)) for a, b, attributes in graph.edges(data=True))
    nx.write_graphml(clean, stream, infer_numeric_types=True)
