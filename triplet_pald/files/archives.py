"""A whole study as one zip of plain files, fit to deposit beside a paper."""

import io
import json
import mimetypes
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import IO, Any

import numpy as np

from triplet_pald import __version__
from triplet_pald.errors import InputError
from triplet_pald.features import FEATURE_METRICS, Features, FeatureSpace
from triplet_pald.files.columns import find_layout
from triplet_pald.files.formats import delimited_table
from triplet_pald.files.output.encoders import encode
from triplet_pald.files.output.writing import OptionalColumns, answer_table
from triplet_pald.files.proposals import unrecognised
from triplet_pald.files.read_options import Reading, ReadOptions
from triplet_pald.files.rows_to_answers import read_table
from triplet_pald.files.unpacking import File
from triplet_pald.items import Item, reconcile
from triplet_pald.media.checking import archived_item
from triplet_pald.media.metadata import without_metadata
from triplet_pald.triplets import Source, Triplets
from triplet_pald.wording import printable

_FORMAT, _VERSION = "triplet-pald study", 1
_MANIFEST, _ANSWERS, _FEATURES = "study.json", "answers.csv", "features.npy"
_README = """\
The study "{name}"{title}, as triplet-pald {version} wrote it.

It has {rows:,} triplets on {items:,} items from {sources:,} sources. Analyses count fewer where there are
attention checks, skips, excluded sources or retired items.

answers.csv has a row for each triplet: "is the anchor closer to left or to right?". An answer of another
kind, such as an odd one out or a ranking, has a row for each triplet that it implies.
  anchor, left, right  ids of items
  choice       left, right, tie (equally close) or skip (no answer)
  source       the person or function that answered
  seconds      how long the answer took
  answered_at  when it was given, in UTC
  reason       why it was asked: random, adaptive, repeat, or check (of attention; not a comparison)
  answer_id    rows that share one came from one answer, as the two triplets of an odd one out do
  source_kind  person or function
  exclusion    why the source is left out of analyses, if it is
  condition    if there is this column, the group or experimental condition of the source
  count        if there is this column, how many times the source gave this very answer
  kind         if there is this column, what was asked: closer, odd-one-out, most-central, nearest (some of
               the options, in no order) or ranked (some or all, nearest first)
  options      for all kinds but closer, the ids in the order shown, as a JSON list
  picks        likewise, the ids that were picked
Text that a spreadsheet would run as a formula has an apostrophe put before it.

study.json lists the items, with their text or their file in media/, and the sources.
Answers on a retired item are left out of analyses.
If the study had a survey, "survey" there has its consent form, instructions, questions and other settings.
Each version holds for those who began after its time.
If the items had features, features.npy (NumPy's format) has a row for each item of study.json, in that order,
with NaN for an item that had none. "features" in study.json gives their metric and the model that made them.

With triplet-pald installed, "triplet-pald analyze THIS.zip" finds the communities.
"""


def write_archive(
    stream: IO[bytes],
    name: str,
    pages: Iterable[Triplets],
    content_of: Callable[[Iterable[str]], Iterable[Item]],
    retired: Collection[str],
    survey: list[dict[str, Any]],
    optional: OptionalColumns,
    features: Features | None = None,
) -> None:
    """Write at least one page of answers, and the content and features of their items."""
    first = next(pages := iter(pages))
    rows, listed = 0, []

    def counted(page: Triplets) -> Any:
        nonlocal rows
        rows += page.rows
        return answer_table(page, optional)

    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as bundle:
        with bundle.open(_ANSWERS, "w", force_zip64=True) as answers:
            encode(map(counted, chain([first], pages)), answers, ".csv")
        for number, item in enumerate(content_of(first.items), 1):
            entry: dict[str, Any] = {"id": item.id, "text": item.text, "retired": item.id in retired}
            if (media := _published_media(item)) is not None:
                file = f"media/{number:05}{mimetypes.guess_extension(item.media_type or '') or ''}"
                bundle.writestr(file, media, zipfile.ZIP_STORED)
                entry |= {"media": file, "media_type": item.media_type}
            listed.append(entry)
        sources = [
            {field: value for field, value in source._asdict().items() if value or field != "condition"}
            for source in first.sources
        ]
        manifest = {"format": _FORMAT, "version": _VERSION, "name": name, "rows": rows}
        manifest |= {"survey": survey, "items": listed, "sources": sources}
        if features:
            # Vectors hardly compress, and a ZipInfo is stored as it is.
            with bundle.open(zipfile.ZipInfo(_FEATURES), "w", force_zip64=True) as vectors:
                np.save(vectors, features.on_items(first.items).vectors)
            space = features.space
            manifest["features"] = {"metric": space.metric, "columns": space.columns, "model": space.model}
        bundle.writestr(_MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False))
        title = f" ({survey[-1]['settings']['title']})" if survey else ""
        counts = {"rows": rows, "items": len(listed), "sources": len(sources)}
        bundle.writestr("README.txt", _README.format(name=name, title=title, version=__version__, **counts))


def _published_media(item: Item) -> bytes | None:
    try:
        return item.media and without_metadata(item.media, item.media_type)
    except InputError as error:
        warnings.warn(f"The archive leaves out the media of the item {item.id!r}. {error}", stacklevel=2)
        return None


def is_archive(files: list[File]) -> bool:
    return _manifest(files) is not None


def _manifest(files: list[File]) -> File | None:
    manifests = (file for file in files if file.name.rpartition("/")[2] == _MANIFEST)
    return next((file for file in manifests if _FORMAT.encode() in file.data), None)


def read_archive(files: list[File], place: str, options: ReadOptions, known: Collection[str] = ()) -> Reading:
    """The answers with every item and source, in the study's order. It may have been unpacked."""
    from triplet_pald.survey.settings import restored

    listing = _manifest(files)
    assert listing
    inside = {file.name.removeprefix(listing.name.removesuffix(_MANIFEST)): file for file in files}
    try:
        manifest = json.loads(listing.text())
        if manifest["version"] > _VERSION:
            raise InputError(f"{place} is from a newer release of triplet-pald. Upgrade to read it.")
        items = [_item(entry, inside) for entry in manifest["items"]]
        retired = [bool(entry["retired"]) for entry in manifest["items"]]
        sources = [_source(**entry) for entry in manifest["sources"]]
        survey = [restored(entry, place) for entry in manifest.get("survey", ())]
        features = _features(manifest["features"], inside, items) if "features" in manifest else None
        table, rows = delimited_table(inside[_ANSWERS]), manifest["rows"]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{place} is a damaged archive: {error} is missing or wrong.") from error
    if not (layout := find_layout(table)):
        raise unrecognised([table])
    ids = [item.id for item in items]
    reading = read_table(table, layout._replace(is_verbatim=True), ReadOptions(similar_names="keep"), ids)
    triplets = reading.triplets.on_items(ids).on_sources(sources)
    if not triplets.rows == reading.triplets.rows == rows or len(set(ids)) < len(ids):
        raise InputError(f"{place} is a damaged archive: its answers do not agree with {_MANIFEST}.")
    names = reconcile(ids, known, options.similar_names, settled=True)
    return Reading(
        triplets.renamed(names),
        replace(reading.account, place=place, columns={}),
        content={name: item._replace(id=name) for name, item in zip(names, items, strict=True)},
        retired=frozenset(name for name, gone in zip(names, retired, strict=True) if gone),
        survey=survey,
        features=features and replace(features, items=names),
    )


def _features(entry: dict[str, Any], inside: Mapping[str, File], items: list[Item]) -> Features:
    """The model is taken as a name to show, and never as something to load."""
    data = inside[_FEATURES].data
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    # `np.load` would set aside whatever memory the header asks for, before it finds the file too short.
    shape, by_column, number_type = np.lib.format.read_array_header_1_0(stream)
    if number_type not in ("<f4", "<f8") or len(shape) != 2 or shape[0] != len(items) or shape[1] < 1:
        raise ValueError(_FEATURES)
    vectors = np.frombuffer(data, number_type, offset=stream.tell()).reshape(
        shape, order="F" if by_column else "C"
    )

    metric, columns, model = entry["metric"], entry["columns"], entry["model"]
    if columns is not None:
        columns = tuple(map(str, columns))
    is_described = metric in FEATURE_METRICS and (
        columns is None or len(set(columns)) == len(columns) == shape[1]
    )
    if not is_described or not isinstance(model, str | None):
        raise ValueError("the description of the features")
    space = FeatureSpace(metric, columns=columns, model=model and printable(model))
    features = Features([item.id for item in items], vectors, space)
    if not (features.is_usable | np.isnan(vectors).all(axis=1)).all():
        raise ValueError(f"a number in {_FEATURES}")
    return features


def _item(entry: dict[str, Any], inside: Mapping[str, File]) -> Item:
    if not isinstance(entry["id"], str) or not isinstance(entry["text"], str | None):
        raise ValueError("an item's id or text")
    if "media" not in entry:
        return Item(entry["id"], entry["text"])
    return archived_item(entry["id"], inside[entry["media"]], entry["media_type"])._replace(
        text=entry["text"]
    )


def _source(name: Any, kind: Any, exclusion: Any, condition: Any = None) -> Source:
    if (
        not isinstance(name, str)
        or kind not in ("person", "function")
        or not isinstance(exclusion, str | None)
        or not isinstance(condition, str | None)
    ):
        raise ValueError("a source")
    return Source(name, kind, exclusion, condition)
