"""The entry points of reading. Each unpacks a path, finds its tables, and hands them on."""

import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from triplet_pald.disk.plain_files import FilePath
from triplet_pald.errors import InputError
from triplet_pald.features import Features
from triplet_pald.files import archives
from triplet_pald.files.cblearn import from_cblearn
from triplet_pald.files.columns import find_layout
from triplet_pald.files.formats import tables_among, tables_in
from triplet_pald.files.matrices import as_pairs, kind_of, measures_of
from triplet_pald.files.number_blocks import Block, NoNumbersError, read_block
from triplet_pald.files.proposals import header_of, unrecognised
from triplet_pald.files.read_options import Account, AmbiguousError, Reading, ReadOptions
from triplet_pald.files.rows_to_answers import count_answers, read_table
from triplet_pald.files.table import Table, of_array, of_frame
from triplet_pald.files.unpacking import File, unpack
from triplet_pald.items import Item, SimilarNames, reconcile
from triplet_pald.matching.overlap import KnownAnswers
from triplet_pald.triplets import Triplets, in_order
from triplet_pald.wording import listed, printable

if TYPE_CHECKING:
    from triplet_pald.survey.settings import DatedSettings


class ReadAnswers(NamedTuple):
    triplets: Triplets
    accounts: list[Account]
    content: Mapping[str, Item]
    survey: Sequence["DatedSettings"]
    features: Features | None = None


class Measures(NamedTuple):
    """Distances, similarities or points, with a sentence on the columns that were used."""

    kind: str
    table: pd.DataFrame
    account: str = ""


def read_triplets(table: Any, **options: Any) -> Triplets:
    """Read answers from files or from a table in memory.

    The exports of this product, Salmon, NEXT, tripletTools, psiz and jsPsych need no options. For others,
    `triplet-pald inspect` proposes them. An odd one out or a ranking is one answer, and keeps its kind.

    Parameters
    ----------
    table : path, list of paths, DataFrame or array
        A path leads to a table (CSV, XLSX, JSON, Parquet, NumPy, HDF5, MATLAB or R), a folder or zip
        of tables, or a study's archive.
    columns : mapping or sequence of str, optional
        Column names by role, as in `{"anchor": "probe"}`, or the role of each column in turn.
    codes : mapping, optional
        What the cells of the choice column stand for, as in `{0: "left", 1: "right"}`.
    where : mapping, optional
        Keep only the rows that have this value in a column, or one of a list, as in `{"phase": "main"}`.
    skip_bad_rows : bool, default False
        Leave bad rows out, with a warning, where they would be an error.
    similar_names : {"merge", "keep"}, optional
        Whether names that differ only by case or spacing are one item or two. By default they are an error.
    overlap : {"new", "same"}, optional
        Whether like answers in several tables were given anew, where that cannot be told.
    answered_by : str, optional
        The source of the rows that name none.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        The encoding of text that is not UTF-8.
    decimal : {".", ","}, optional
        The decimal mark, where it is in doubt.
    day_first : bool, optional
        Whether the day comes first in dates like 01/02/2024.

    Returns
    -------
    Triplets

    Examples
    --------
    >>> read_triplets(pd.DataFrame({"head": ["cat"], "winner": ["dog"], "loser": ["eel"]}))
    <Triplets: 1 answer on 3 items from 1 source>
    """
    settings = ReadOptions.of(options)
    if isinstance(table, Triplets) and not settings.where:
        return table
    parts = readings(table, settings)
    warn_of(parts)
    return combined(parts, settings)


def read_matrix(
    path: FilePath,
    kind: Literal["distances", "similarities"] = "distances",
    *,
    similar_names: SimilarNames = None,
    **saved: Any,
) -> pd.DataFrame:
    """Read a square matrix from a file that has it full, triangular, condensed or as a list of pairs.

    Parameters
    ----------
    path : str or path
    kind : {"distances", "similarities"}, default "distances"
        What the values are.
    similar_names : {"merge", "keep"}, optional
        As for `read_triplets`.
    **saved
        `sheet`, `encoding`, `decimal` and `where`, as for `read_triplets`.

    Returns
    -------
    pandas.DataFrame
        The full matrix, by the names in the file or else by position.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "distances.csv")
    ...     _ = path.write_text("cat,0\\ndog,1,0\\neel,4,5,0\\n")
    ...     read_matrix(path).loc["cat"].tolist()
    [0, 1, 4]
    """
    if kind not in ("distances", "similarities"):
        raise InputError(f"A matrix holds distances or similarities, not {kind!r}.")
    return measures_of(_block_in(path, ReadOptions.of(saved)), kind, similar_names)


def read_points(path: FilePath, *, similar_names: SimilarNames = None, **saved: Any) -> pd.DataFrame:
    """Read points from a file that has a row for each item and a column for each feature.

    Parameters
    ----------
    path : str or path
    similar_names : {"merge", "keep"}, optional
        As for `read_triplets`.
    **saved
        `sheet`, `encoding`, `decimal` and `where`, as for `read_triplets`.

    Returns
    -------
    pandas.DataFrame
        The points, by the names in the file or else by position.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "points.csv")
    ...     _ = path.write_text("item,kg,legs\\ncat,4.5,4\\ndog,20.5,4\\neel,1.5,0\\n")
    ...     read_points(path).loc["eel", "kg"].item()
    1.5
    """
    return measures_of(_block_in(path, ReadOptions.of(saved)), "points", similar_names)


def read_any(path: FilePath, kind: str | None, reading: Mapping[str, Any]) -> ReadAnswers | Measures:
    """Read a file as `kind`, or as what it evidently holds."""
    options = ReadOptions.of(reading)
    if kind and kind != "triplets":
        return _measures(_block_in(path, options), kind, options)
    files = unpack(path)
    if kind or options.columns or len(files) != 1:
        parts = list(_read_files(files, str(path), options))
    else:
        sheets = tables_in(files[0], options.encoding, options.sheet)
        if not any(find_layout(table) for table in sheets):
            return _measures(*_unless_answers(sheets, options), options)
        parts = [_read_sheets(sheets, options)]
    warn_of(parts)
    first, accounts = parts[0], [part.account for part in parts]
    return ReadAnswers(combined(parts, options), accounts, first.content, first.survey, first.features)


def _unless_answers(sheets: list[Table], options: ReadOptions) -> tuple[Block, str]:
    """The numbers in a file and their kind, or else the question that fits the file best."""
    try:
        block = read_block(sheets, options)
        kind = kind_of(block)
    except InputError as error:
        if isinstance(error, AmbiguousError) and error.proposal:
            raise
        if (as_answers := unrecognised(sheets)).proposal or isinstance(error, NoNumbersError):
            raise as_answers from None
        if isinstance(error, AmbiguousError) or ((header := header_of(sheets[0])) and header.find("anchor")):
            raise InputError(f"{error} If they are answers: {as_answers}") from None
        raise
    if (kind == "points" or len(block.names) > 3) and (as_answers := unrecognised(sheets)).proposal:
        raise as_answers
    return block, kind


def _measures(block: Block, kind: str, options: ReadOptions) -> Measures:
    read = (kind != "points" and as_pairs(block, kind)) or block
    names = listed([title or "the first column" for title in read.titles])
    used = f"Values: {listed(read.header or ['all columns'], 8)}." + (f" Names: {names}." if names else "")
    return Measures(kind, measures_of(block, kind, options.similar_names), printable(used))


def _block_in(path: FilePath, options: ReadOptions) -> Block:
    file, *others = tables_among(unpack(path), str(path))
    if others:
        raise InputError(f"{path} holds several tables. Give one matrix or one table of points.")
    return read_block(tables_in(file, options.encoding, options.sheet), options)


def warn_of(parts: Iterable[Reading]) -> None:
    for note in (note for part in parts for note in part.account.notes):
        warnings.warn(note, stacklevel=3)


def readings(table: Any, options: ReadOptions, known: Collection[str] = ()) -> list[Reading]:
    """Each table of whatever `read_triplets` takes. Names are spelled as the known ones that they equal."""
    if isinstance(table, Triplets) and options.where:
        table = table.to_frame()
    if isinstance(table, Triplets):
        table = table.renamed(reconcile(table.items, known, options.similar_names, settled=True))
        return [Reading(table, Account("The triplets", table.rows, count_answers(table)))]
    if isinstance(table, tuple) and len(table) == 2 and np.ndim(table[0]) == 2:
        return readings(from_cblearn(*table), options, known)
    if isinstance(table, str | os.PathLike):
        table = [table]
    if isinstance(table, list | tuple) and table and all(isinstance(t, str | os.PathLike) for t in table):
        found: list[Reading] = []
        for path in table:
            more = list(_read_files(unpack(path), str(path), options, known))
            found, known = found + more, {*known, *(name for part in more for name in part.triplets.items)}
        return found
    return [_read_sheets([_table_in_memory(table)], options, known)]


def _read_files(
    files: list[File], place: str, options: ReadOptions, known: Collection[str] = ()
) -> Iterator[Reading]:
    """Each table among the files of one zip or folder."""
    if archives.is_archive(files):
        if options.where:
            raise InputError(f"{place} is an archive, which is read whole, so --where does not apply.")
        yield archives.read_archive(files, place, options, known)
        return
    for file in tables_among(files, place):
        reading = _read_sheets(tables_in(file, options.encoding, options.sheet), options, known)
        known = {*known, *reading.triplets.items}
        yield reading


def _read_sheets(sheets: Sequence[Table], options: ReadOptions, known: Collection[str] = ()) -> Reading:
    """The answers of the one sheet that has any."""
    found = [(table, layout) for table in sheets if (layout := find_layout(table, options.columns, known))]
    if not found:
        raise unrecognised(sheets, options.columns)
    if len(found) > 1:
        places = "; ".join(table.place for table, _ in found)
        raise InputError(f"Several sheets hold answers ({places}). Pick one with --sheet (sheet= in Python).")
    return read_table(*found[0], options, known)


def require_answers(parts: Sequence[Reading]) -> None:
    if not any(part.triplets.rows or part.content for part in parts):
        raise InputError(f"There are no answers. {' '.join(str(part.account) for part in parts[:3])}")


def combined(parts: Sequence[Reading], options: ReadOptions) -> Triplets:
    """The answers of all tables, those that several have only once, and without retired items."""
    require_answers(parts)
    whole = parts[0].triplets
    if len(parts) > 1:
        seen = KnownAnswers(whole.select(slice(0)))
        admitted = (
            seen.admit(part.triplets, part.row_ids, part.account.place, options.overlap) for part in parts
        )
        whole = Triplets.joined([triplets.select(new) for triplets, new, _ in admitted])
        if not any(part.content for part in parts):
            whole = whole.on_items(in_order(whole.items))
    if retired := {name for part in parts for name in part.retired}:
        whole = whole.on_items([name for name in whole.items if name not in retired])
    return whole


def _table_in_memory(table: Any) -> Table:
    if isinstance(table, np.ndarray) or hasattr(table, "tocoo"):
        return of_array("The array", table)
    try:
        if not isinstance(table, Iterable) and not hasattr(table, "__arrow_c_stream__"):
            raise TypeError
        frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Answers come as a path, a DataFrame or an array, and this {type(table).__name__} is no table."
        ) from error
    return of_frame("The table", frame)
