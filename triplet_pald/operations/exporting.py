"""A study's answers as a table, or the whole study as an archive."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from triplet_pald.disk.atomic_write import atomic_write, mode_of_outputs
from triplet_pald.disk.local_paths import ids_without_folders
from triplet_pald.disk.plain_files import FilePath
from triplet_pald.files.archives import write_archive
from triplet_pald.files.output.encoders import SUFFIXES
from triplet_pald.files.output.writing import OptionalColumns, answer_table, published_sources, write_pages
from triplet_pald.items import Item
from triplet_pald.matching.fingerprints import mix
from triplet_pald.operations.study_answers import all_pages, platform_ids_of
from triplet_pald.operations.surveys import survey_of
from triplet_pald.store import answers, studies
from triplet_pald.store.database import Database
from triplet_pald.store.feature_vectors import study_features
from triplet_pald.triplets import Source, Triplets


class Written(NamedTuple):
    """How many answers an export has, skips and checks included, and how many triplets those imply."""

    answers: int
    triplets: int


def published_pages(
    database: Database, study: int, *, pseudonyms: bool = False, with_retired: bool = False
) -> Iterator[Triplets]:
    """The answers as they may leave the study: with no platform id, and no folder of this machine."""
    with database.reading() as connection:
        secret = studies.study_secret(connection, study) if pseudonyms else None
        short = ids_without_folders(studies.item_ids(connection, study, with_retired=True))
    platform_ids = platform_ids_of(database, study)
    sources: tuple[Source, ...] = ()
    items: tuple[str, ...] = ()
    for page in all_pages(database, study, with_retired=with_retired):
        sources = sources or published_sources(page.sources, secret, platform_ids)
        items = items or tuple(short.get(name, name) for name in page.items)
        yield replace(page, items=items, sources=sources)


def optional_columns(database: Database, study: int) -> OptionalColumns:
    """The optional columns that a table of the study's answers needs."""
    with database.reading() as connection:
        return OptionalColumns(answers.has_counts(connection, study), answers.has_kinds(connection, study))


def export(
    database: Database, study: int, name: str, path: FilePath, pseudonyms: bool | None, force: bool = False
) -> Written:
    """Write a table of the answers or, to a plain .zip, an archive."""
    target = Path(path).expanduser()
    mode = mode_of_outputs(database.path)
    is_archive = target.suffix.lower() == ".zip" and Path(target.stem).suffix.lower() not in SUFFIXES
    hiding, written = is_archive if pseudonyms is None else pseudonyms, 0
    optional = optional_columns(database, study)

    # An answer's rows may lie on two pages, so the answers are told apart at the end.
    keys, counts = [np.zeros(0, np.uint64)], [np.zeros(0, int)]

    def pages() -> Iterator[Triplets]:
        nonlocal written
        for page in published_pages(database, study, pseudonyms=hiding, with_retired=is_archive):
            written += int(page.count.sum())
            if optional.kinds:
                keys.append(mix(page.source, page.answer)[page.is_first_of_answer])
                counts.append(page.count[page.is_first_of_answer])
            yield page

    if is_archive:
        from triplet_pald.survey.settings import published

        with database.reading() as connection:
            in_use = studies.item_ids(connection, study)
        content = studies.StoredItems(database, study, with_retired=True)
        short = ids_without_folders(content)
        whole = {name: path for path, name in short.items()}

        def content_of(names: Iterable[str]) -> Iterator[Item]:
            for item in content.in_turn([whole.get(name, name) for name in names]):
                yield item._replace(id=short.get(item.id, item.id))

        retired = {short.get(name, name) for name in content.keys() - in_use.keys()}
        if features := study_features(database, study, with_retired=True):
            features = replace(features, items=[short.get(name, name) for name in features.items])
        versions = list(published(survey_of(database, study)))
        with atomic_write(path, force=force, mode=mode) as stream:
            write_archive(stream, name, pages(), content_of, retired, versions, optional, features)
    else:
        tables = (answer_table(page, optional) for page in pages())
        write_pages(tables, path, force=force, mode=mode)
    _, distinct = np.unique(np.concatenate(keys), return_index=True)
    return Written(int(np.concatenate(counts)[distinct].sum()) if optional.kinds else written, written)
