"""A study's answers as a table, or the whole study as an archive."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from triplet_pald.errors import InputError
from triplet_pald.formats import writing
from triplet_pald.formats.archives import published_sources, write_archive
from triplet_pald.formats.encoders import SUFFIXES
from triplet_pald.formats.files import FilePath
from triplet_pald.store import erasures, items, survey_roster
from triplet_pald.store.database import Database
from triplet_pald.study.measured import all_pages
from triplet_pald.study.surveys import survey_of
from triplet_pald.triplets import Source, Triplets


def export(database: Database, study: int, name: str, path: FilePath, pseudonyms: bool | None) -> int:
    """Write a table of the answers or, to a plain .zip, an archive. Returns the number of triplets."""
    target = Path(path).expanduser()
    if database.path and target.exists() and target.samefile(database.path):
        raise InputError(f"{path} is the study itself. Export to another file.")
    is_archive = target.suffix.lower() == ".zip" and Path(target.stem).suffix.lower() not in SUFFIXES
    with database.reading() as connection:
        secret, in_use = erasures.study_secret(connection, study), items.item_ids(connection, study)
        platform_ids = {who.external_id: who.pseudonym for who in survey_roster.roster(connection, study)}
    hiding, written = secret if (is_archive if pseudonyms is None else pseudonyms) else None, 0

    def pages() -> Iterator[Triplets]:
        nonlocal written
        sources: tuple[Source, ...] = ()
        for page in all_pages(database, study, with_retired=is_archive):
            sources = sources or published_sources(page.sources, hiding, platform_ids)
            page = replace(page, sources=sources)
            written += page.rows
            yield page

    if is_archive:
        from triplet_pald.settings.published import published

        content = items.StoredItems(database, study, with_retired=True)
        write_archive(
            path,
            name,
            pages(),
            content,
            content.keys() - in_use.keys(),
            list(published(survey_of(database, study))),
        )
    else:
        writing.write_pages(map(writing.answer_table, pages()), path)
    return written
