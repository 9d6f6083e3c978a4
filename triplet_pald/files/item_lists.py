"""Items from a list, a table, a folder or a zip, or from Python's own collections."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from triplet_pald.disk.plain_files import FilePath
from triplet_pald.errors import InputError
from triplet_pald.files.formats import TABLE_SUFFIXES, delimited_table, tables_in
from triplet_pald.files.table import Table, TextColumn, of_frame, simplified
from triplet_pald.files.unpacking import File, plain_file, unpack
from triplet_pald.items import Item, SimilarNames, SimilarNamesError, reconcile
from triplet_pald.media.checking import MEDIA_SUFFIXES, UNSHOWABLE_SUFFIXES, media_item, playable
from triplet_pald.triplets import in_order

MAX_ITEMS = 1_000_000
MAX_ID_LETTERS = 600
"""At four bytes a letter, this still fits an entry of PostgreSQL's index."""
_COLUMNS = {
    "id": ("id", "itemid", "item", "items", "name", "names", "stimulus", "stimuli"),
    "text": ("text", "label", "word", "words", "description", "caption", "sentence", "name", "stimulus"),
    "media": ("media", "mediapath", "path", "file", "filename", "filepath", "image", "audio", "video"),
}

LocatedItems = Iterator[tuple[str, Item]]
"""Items, each with its place for messages."""


def read_items(
    location: FilePath,
    *,
    similar_names: SimilarNames = None,
    encoding: str | None = None,
    uploaded: bool = False,
) -> list[Item]:
    """The items in a text list, a table, or a folder or zip of media."""
    return _checked(_in_file(location, encoding, uploaded), similar_names, (), str(location))


def items_as_listed(location: FilePath) -> list[Item]:
    """The items in a file, in order and with any repeats, for a caller that makes no ids of them."""
    return [item for _, item in _in_file(location)]


def _in_file(location: FilePath, encoding: str | None = None, uploaded: bool = False) -> LocatedItems:
    path, files = Path(location).expanduser(), unpack(location)
    is_bundle = path.is_dir() or [file.place for file in files] != [str(location)]
    if is_bundle and not (len(files) == 1 and files[0].suffix in TABLE_SUFFIXES):
        return _media_among(files)
    if files[0].suffix in (*MEDIA_SUFFIXES, *UNSHOWABLE_SUFFIXES):
        raise InputError(f"{location} is one item. Give the folder or zip that holds them all.")
    # A table that came from elsewhere must not name files on this machine.
    folder = path if path.is_dir() else None if is_bundle or uploaded else path.parent
    return _listed(files[0], folder, encoding)


def as_items(given: Any, similar_names: SimilarNames = None, known: Iterable[str] = ()) -> list[Item]:
    """The items in whatever `Study.add_items` takes, spelled as the known ones that they equal."""
    if isinstance(given, os.PathLike):
        return _checked(_in_file(given), similar_names, known, str(given))
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(
            f"Give items as a list, as in [{given!r}], or as a Path to a file or folder of them."
        )
    if isinstance(given, pd.DataFrame):
        table = of_frame("The table", given)
        if table.has_header and not table.head[0][0]:
            table.head[0][0] = "id" if "id" not in map(simplified, table.head[0]) else ""
        return _checked(_tabled([table], Path()), similar_names, known)
    if isinstance(given, pd.Series) and not pd.api.types.is_integer_dtype(given.index):
        given = given.to_dict()
    if isinstance(given, Mapping):
        items = (_with_content(name, content) for name, content in given.items())
    else:
        ordered = given
        if isinstance(given, set | frozenset):
            by_name = {str(one): one for one in given}
            ordered = [by_name[name] for name in in_order(by_name)]
        listed = [given] if isinstance(given, Item) else ordered
        items = (_with_content(e.name, e) if isinstance(e, Path) else _with_content(e, None) for e in listed)
    return _checked(((f"Item {number}", item) for number, item in enumerate(items, 1)), similar_names, known)


def _with_content(name: Any, content: Any) -> Item:
    if isinstance(name, Item):
        return playable(name, name.id)
    if not pd.api.types.is_scalar(name):
        raise InputError(f"An item's id is text or a number, not {name!r}.")
    name = "" if pd.isna(name) else str(name)
    if isinstance(content, os.PathLike):
        return media_item(name, _file(Path(content)))
    if isinstance(content, Item):
        return playable(content._replace(id=name), name)
    if not isinstance(content, str | None):
        raise InputError(f"The item {name!r} needs text (str) or media (Path), not {type(content).__name__}.")
    return Item(name, content)


def _file(path: Path) -> File:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.")
    return plain_file(path, path.name, str(path))


def _media_among(files: list[File]) -> LocatedItems:
    media = [file for file in files if file.suffix in (*MEDIA_SUFFIXES, *UNSHOWABLE_SUFFIXES)]
    if others := sorted({file.name for file in files} - {file.name for file in media}):
        warnings.warn(f"Left out what is no image, audio or video: {', '.join(others[:10])}", stacklevel=4)
    # Zipping a folder puts its name before every file's.
    folders = zip(*(PurePosixPath(file.name).parts[:-1] for file in media), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    for file in media:
        yield file.place, media_item("/".join(PurePosixPath(file.name).parts[shared:]), file)


def _listed(file: File, folder: Path | None, encoding: str | None) -> LocatedItems:
    """A file's items: from a table, or else one to a line."""
    if file.suffix in TABLE_SUFFIXES and file.suffix not in (".txt", ".csv", ".tsv", ".tab"):
        return _tabled(tables_in(file, encoding), folder)
    lines = enumerate(re.split(r"\r\n|\r|\n", file.text(encoding)), 1)
    kept = [
        (number, line) for number, line in lines if line.strip() and not re.match(r'# |"?sep=."?\Z', line)
    ]
    titles = [simplified(cell) for cell in re.split("[\t,;]", kept[0][1])] if kept else []
    if kept and (file.suffix in (".csv", ".tsv", ".tab") or ("id" in titles and len(titles) > 1)):
        return _tabled([delimited_table(file, encoding, spaces_part=False)], folder)
    return ((f"{file.place}, line {number}", Item(line)) for number, line in kept)


def _header(table: Table) -> tuple[int, dict[str, int]] | None:
    """The first row of items and the column of each role, or None if the table has neither."""
    rows = [row for row, cells in enumerate(table.head) if any(cells) and not cells[0].startswith("# ")]
    is_list = all(sum(map(bool, table.head[row])) == 1 for row in rows)
    # In a list of words, "name" or "image" further down than a title is an item.
    for row in rows[: 1 if table.has_header else 2 if is_list else 30]:
        keys, found = [simplified(cell) for cell in table.head[row]], dict[str, int]()
        for role, names in _COLUMNS.items():
            if free := [
                keys.index(name) for name in names if name in keys and keys.index(name) not in found.values()
            ]:
                found[role] = free[0]
        is_below_title = row == rows[0] or (
            not table.has_header and table.numbers()[row] > table.numbers()[rows[0]] + 1
        )
        if found and (is_below_title if is_list else sum(map(bool, keys)) > 1):
            return row + 1, found
    if is_list and rows:
        return rows[0] + table.has_header, {
            "id": next(n for n, cell in enumerate(table.head[rows[0]]) if cell)
        }
    return None


def _tabled(sheets: list[Table], folder: Path | None) -> LocatedItems:
    found = [(table, header) for table in sheets if (header := _header(table))]
    if len(found) > 1:
        found = [(table, header) for table, header in found if header[0]]
    if len(found) != 1:
        raise InputError(
            f"{sheets[0].place}: one table needs a column called id, and may have columns called text and "
            "media. A plain list, with one item to a line, can be saved as .txt."
        )
    table, (start, columns) = found[0]
    cells = {role: TextColumn.of(table.column(column, start)) for role, column in columns.items()}
    is_long = table.misshapen(start, 0 if table.lengths is None else table.lengths[max(start - 1, 0)], 0)
    for row, where in enumerate(table.where(range(start, start + len(is_long)))):
        place = f"{table.place}, {where}"
        name, text, media = (cells[role].at(row) if role in cells else "" for role in _COLUMNS)
        path = PurePosixPath(media.replace("\\", "/"))
        if is_long[row]:
            raise InputError(
                f"{place}: it has more cells than the header. Put quotes round text with commas."
            )
        if "id" not in cells:
            name, text = (path.name, text) if media else (text, "")
        if media and folder is None:
            raise InputError(f"{place}: a zipped or uploaded table cannot name media. Zip the media alone.")
        if media and folder:
            try:
                yield place, media_item(name, _file(folder / path))._replace(text=text or None)
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
        elif (name or text) and not (len(table.columns) == 1 and name.startswith("# ")):
            yield place, Item(name, text or None)


def _checked(
    placed: LocatedItems, similar_names: SimilarNames, known: Iterable[str], file: str | None = None
) -> list[Item]:
    """The items with their ids trimmed, and each only once."""
    places, items = list[str](), list[Item]()
    for place, item in placed:
        item = item._replace(id=item.id.strip())
        if not item.id or len(item.id) > MAX_ID_LETTERS:
            raise InputError(
                f"{place}: an id has from 1 to {MAX_ID_LETTERS} characters, not {len(item.id):,}."
            )
        if item.id.startswith("```"):
            raise InputError(f"{place}: {item.id!r} is a Markdown fence, not an item. Delete it.")
        if re.search("[\0\ud800-\udfff]", item.id + (item.text or "")):
            raise InputError(f"{place}: {item.id!r} holds a character that is not text.")
        if len(items) == MAX_ITEMS:
            raise InputError(f"{place} is past the limit of {MAX_ITEMS:,} items.")
        places.append(place)
        items.append(item)
    if file and not items:
        raise InputError(f"{file} holds no items.")
    spellings = [item.id for item in items]
    try:
        names = reconcile(spellings, known, similar_names)
    except SimilarNamesError as error:
        raise InputError(f"{places[spellings.index(error.name)]}: {error}") from None
    distinct: dict[str, Item] = {}
    for place, name, item in zip(places, names, items, strict=True):
        if distinct.setdefault(name, item._replace(id=name))[1:] != item[1:]:
            raise InputError(f"{place}: the id {name!r} was used before, for other content.")
    return list(distinct.values())
