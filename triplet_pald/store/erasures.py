"""Erasing a source for good."""

import re
import time
from collections.abc import Callable

from sqlalchemy import Connection, delete, func, select, update

from triplet_pald.errors import InputError, StoreError
from triplet_pald.store.answers import read_answers
from triplet_pald.store.database import Database
from triplet_pald.store.studies import insert_unless_present
from triplet_pald.store.tables import AnswerRow, ErasureRow, ImportRow, SourceRow, StudyRow
from triplet_pald.triplets import Triplets


def study_secret(connection: Connection, study: int) -> bytes:
    return connection.execute(select(StudyRow.secret).where(StudyRow.id == study)).scalar_one()


def erased_marks(connection: Connection, study: int) -> list[int]:
    return list(connection.scalars(select(ErasureRow.mark).where(ErasureRow.study_id == study)))


def erase(
    database: Database, study: int, name: str, marks_of: Callable[[Triplets, bytes], list[int]]
) -> None:
    """Delete a source and its answers, and keep the marks of those."""
    this = select(SourceRow.id).where(SourceRow.study_id == study, SourceRow.name == name)
    while True:
        with database.reading() as connection:
            if (source := connection.scalar(this)) is None:
                raise InputError(f"The study has no source named {name!r}.")
            newest = select(func.max(AnswerRow.id)).where(AnswerRow.source_id == source)
            last, secret = connection.scalar(newest), study_secret(connection, study)
        marks = marks_of(read_answers(database, study, source=source, with_retired=True), secret)
        with database.writing() as connection:
            connection.execute(this.with_for_update())
            if connection.scalar(newest) != last:
                continue  # An answer came in meanwhile, and needs its marks too.
            if marks:
                rows = [{"study_id": study, "mark": mark} for mark in marks]
                connection.execute(insert_unless_present(database, ErasureRow), rows)
            connection.execute(delete(AnswerRow).where(AnswerRow.source_id == source))
            connection.execute(delete(SourceRow).where(SourceRow.id == source))
            _forget_in_imports(connection, study, name)
        break
    if database.path:
        _scrub(database)


def _forget_in_imports(connection: Connection, study: int, name: str) -> None:
    """An import under way may be bringing the source back, and a file is often named for its participant."""
    imports = update(ImportRow).where(ImportRow.study_id == study)
    connection.execute(imports.where(ImportRow.state == "pending").values(state="undone", label=""))
    mention = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
    for number, label in connection.execute(
        select(ImportRow.id, ImportRow.label).where(ImportRow.study_id == study)
    ).all():
        if mention.search(label):
            connection.execute(imports.where(ImportRow.id == number).values(label=mention.sub("…", label)))


def _scrub(database: Database) -> None:
    """Rebuild the file and empty its log, since both keep old copies of pages."""
    with database.reading() as connection:
        connection.exec_driver_sql("VACUUM")
        for _ in range(5):
            # It waits for readers and writers, but not for another checkpoint.
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                return
            time.sleep(0.5)
    raise StoreError(
        f"The source is erased, but a program that is reading {database.place} keeps old pages in its log. "
        "They go when every program has closed the study."
    )
