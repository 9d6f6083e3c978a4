"""Erasing a person from a study, and keeping their name out of it afterwards."""

import warnings
from functools import partial

from sqlalchemy import Connection

from triplet_pald.errors import InputError, StoreError
from triplet_pald.files.output.writing import pseudonym
from triplet_pald.matching.erased import ErasedNames, answer_fingerprints, is_distinctive, name_fingerprints
from triplet_pald.store import answers, erasures, studies
from triplet_pald.store.database import Database
from triplet_pald.triplets import UNNAMED, Source


def erase(database: Database, study: int, name: str) -> None:
    """Delete a source, blank out its names in what others have, and clear the old copies from the files."""
    while not _try_to_delete(database, study, name):
        continue
    try:
        erasures.clear_old_copies(database, study)
    except StoreError as error:
        # The erasure itself has happened, so to raise would be to report the opposite of the truth.
        warnings.warn(
            "The source and its answers are erased, but old copies may remain in unused parts of the "
            f"database's files. {str(error).rstrip('.')}. Once that is put right, erase the same name again "
            "to clear them.",
            stacklevel=3,
        )


def erased_names(connection: Connection, study: int) -> ErasedNames:
    """The names and platform ids of all who have been erased from a study."""
    fingerprints = erasures.erased_fingerprints(connection, study)
    return ErasedNames(fingerprints, studies.study_secret(connection, study))


def without_erased_names(source: Source, names: ErasedNames, secret: bytes) -> Source:
    """A source whose name, condition and reason for exclusion give nobody away who was erased."""
    if names.is_part_of(source.name):
        source = source._replace(name=pseudonym(source, secret))
    if source.condition and names.is_part_of(source.condition):
        source = source._replace(condition=names.redact(source.condition))
    if source.exclusion:
        source = source._replace(exclusion=names.redact(source.exclusion))
    return source


def _try_to_delete(database: Database, study: int, name: str) -> bool:
    """Delete a source in one transaction. Returns False, having done nothing, if it answered meanwhile."""
    with database.reading() as connection:
        secret = studies.study_secret(connection, study)
        rows, aliases = _find_person(connection, study, name, secret)
        if not rows:
            if erasures.is_clearing_due(connection, study) and erased_names(connection, study).is_whole(name):
                return True
            raise InputError(f"The study has no source named {name!r}.")
        newest = erasures.newest_answer(connection, rows)

    of_names = name_fingerprints(aliases - {UNNAMED}, secret)
    fingerprints = set(of_names)
    for row in rows:
        triplets = answers.read_answers(database, study, source=row, with_retired=True)
        fingerprints |= answer_fingerprints(triplets, aliases, secret)

    names = ErasedNames(of_names, secret)
    with database.writing() as connection:
        erasures.lock_sources(connection, rows)
        if erasures.newest_answer(connection, rows) != newest:
            return False
        erasures.add_fingerprints(database, connection, study, fingerprints)
        erasures.delete_sources(connection, study, rows)
        erasures.rewrite_sources(connection, study, partial(without_erased_names, names=names, secret=secret))
        # A file is often named for its participant, even if only by a number.
        erasures.rewrite_import_labels(connection, study, partial(names.redact, short_numbers=True))
    return True


def _find_person(connection: Connection, study: int, name: str, secret: bytes) -> tuple[list[int], set[str]]:
    """The row ids of the sources that are this person, and every name under which a file may have them.

    A participant of the survey may also have imported answers, under their platform id.
    """
    sources = studies.stored_sources(connection, study)
    rows = [row for row, source in sources.items() if source.name == name]
    if not rows:
        return [], set()
    aliases = {name, pseudonym(sources[rows[0]], secret)}
    if platform_id := erasures.platform_id(connection, rows[0]):
        namesake = Source(platform_id)
        aliases |= {platform_id, pseudonym(namesake, secret)}
        if is_distinctive(platform_id):
            rows += [row for row, source in sources.items() if source[:2] == namesake[:2]]
    return rows, aliases
