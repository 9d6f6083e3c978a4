"""CSV and its relatives. Arrow reads them, and takes only rows of one length, so short ones are padded."""

import re
from functools import cache
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from triplet_pald.errors import InputError
from triplet_pald.files.table import HEAD_ROWS, Table, limit_cells, limit_rows
from triplet_pald.files.unpacking import File

_DECLARED = re.compile(rb'"?sep=([\t -~])"?(?=[\r\n])|(?=anchor([,\t])left\2right\2choice\2)')
"""Excel's hint, and the product's own header, say what the separator is."""
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_LONGEST_ROW = 10_000
"""A file of one row with more cells is a condensed matrix, and is far quicker to read as a column."""


def delimited_table(file: File, encoding: str | None = None, *, spaces_part: bool = True) -> Table:
    """The cells of a text. Spaces part them only if `spaces_part`, and most lines have no other mark."""
    data = file.data if file.data.isascii() and not encoding else file.text(encoding).encode()
    declared = _DECLARED.match(data)
    mark = declared[1] or declared[2] if declared else _likely_separator(data, spaces_part)
    cell_start = b"(?<![^%s\r\n])" % re.escape(mark)
    data = _tidied(data[declared.end() if declared else 0 :], mark, cell_start)
    quoted = re.compile(cell_start + _QUOTED)
    row = re.compile(rb'(?:%s|[^"\r\n]++|")++' % quoted.pattern)
    _refuse_damage(file.place, data, cell_start)

    def parsed(rows: list[bytes], rest: Any) -> tuple[Any, Any]:
        """The columns, and the rows' lengths if they differ. Only the listed rows are padded."""
        lengths = [(quoted.sub(b"", text) if b'"' in text else text).count(mark) + 1 for text in rows]
        width = max(lengths)
        limit_cells(file.place, width * len(rows))
        if (header := _header_without_corner(rows, lengths, mark)) is not None:
            rows[header], lengths[header] = mark + rows[header], lengths[header] + 1
        padded = (text + mark * (width - length) for text, length in zip(rows, lengths, strict=True))
        text, has_quotes = b"\n".join([b"", *padded, b""]), b'"' in data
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


def _tidied(data: bytes, mark: bytes, cell_start: bytes) -> bytes:
    """Without what Arrow has no option for: spaces that align cells or come before quotes, and R's NA."""
    unwanted = []
    if mark == b" " and (b"  " in data or re.search(rb"(?m)^ | \r?$", data)):
        unwanted.append(rb"(?<![^\r\n]) +| +(?![^ \r\n])")
    # R quotes all text, and so its NA without quotes is no name but an empty cell.
    if data.startswith(b'"') and mark != b" " and mark + b"NA" in data:
        bare = re.sub(rb'"[^"]*("|\Z)|TRUE|FALSE|NaN?|NA|Inf', b"", data[:10_000].rpartition(b"\n")[0])
        if not re.search(rb"[A-Za-z]{2}", bare):
            unwanted.append(cell_start + b"NA(?![^%s\r\n])" % re.escape(mark))
    if unwanted or (b'"' in data and mark + b' "' in data):
        data = re.sub(b"|".join([b"%s *(%s)" % (cell_start, _QUOTED), *unwanted]), rb"\1", data)
    is_one_long_row = not re.search(rb"[\r\n]\S", data) and data.count(mark) > _LONGEST_ROW
    return data.replace(mark, b"\n") if is_one_long_row else data


def _refuse_damage(place: str, data: bytes, cell_start: bytes) -> None:
    offset, fault = data.find(b"\0"), "there is a NUL character, so this is not plain text"
    if offset < 0 and b'"' in data and data.count(b'"') % 2:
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
