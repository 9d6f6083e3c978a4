"""Deleting a source for good, and clearing the old copies of it from the database's files."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from sqlalchemy import Connection, delete, exists, func, select, text, update

from triplet_pald.errors import StoreError
from triplet_pald.store.database import Database
from triplet_pald.store.studies import insert_unless_present
from triplet_pald.store.tables import AnswerRow, ErasureRow, ImportRow, ParticipantRow, SourceRow
from triplet_pald.triplets import Source

_CLEARING_IS_DUE = 0
"""Stands among a study's fingerprints from a deletion until its old copies have been cleared."""
_WAIT_SECONDS = 5
_TABLES_WITH_NAMES = (SourceRow.__tablename__, ParticipantRow.__tablename__, ImportRow.__tablename__)


def erased_fingerprints(connection: Connection, study: int) -> list[int]:
    """The fingerprints of all the answers and names that have been erased from a study."""
    return list(connection.scalars(select(ErasureRow.mark).where(ErasureRow.study_id == study)))


def add_fingerprints(database: Database, connection: Connection, study: int, new: Collection[int]) -> None:
    """Keep fingerprints of what is being erased, and note that its old copies have to be cleared."""
    rows = [{"study_id": study, "mark": fingerprint} for fingerprint in (_CLEARING_IS_DUE, *new)]
    connection.execute(insert_unless_present(database, ErasureRow), rows)


def platform_id(connection: Connection, source: int) -> str | None:
    """The id under which a source took part in the survey, if it did."""
    return connection.scalar(select(ParticipantRow.external_id).where(ParticipantRow.source_id == source))


def newest_answer(connection: Connection, sources: Sequence[int]) -> int | None:
    """The row id of the latest answer from any of these sources."""
    return connection.scalar(select(func.max(AnswerRow.id)).where(AnswerRow.source_id.in_(sources)))


def lock_sources(connection: Connection, sources: Sequence[int]) -> None:
    """Keep new answers from these sources out until the transaction ends."""
    connection.execute(select(SourceRow.id).where(SourceRow.id.in_(sources)).with_for_update())


def delete_sources(connection: Connection, study: int, sources: Sequence[int]) -> None:
    """Delete sources with all that is theirs, and call off any import that may be bringing them back."""
    connection.execute(delete(AnswerRow).where(AnswerRow.source_id.in_(sources)))
    connection.execute(delete(SourceRow).where(SourceRow.id.in_(sources)))
    pending = (ImportRow.study_id == study, ImportRow.state == "pending")
    connection.execute(update(ImportRow).where(*pending).values(state="undone", label=""))


def rewrite_sources(connection: Connection, study: int, rewrite: Callable[[Source], Source]) -> None:
    """Pass the name and exclusion of every source through a function, and store what it changes."""
    columns = (SourceRow.id, SourceRow.name, SourceRow.kind, SourceRow.exclusion, SourceRow.condition)
    rows = connection.execute(select(*columns).where(SourceRow.study_id == study)).all()
    taken = {row.name for row in rows}
    for row in rows:
        old = Source._make(row[1:])
        new = rewrite(old)
        if new.name != old.name and new.name in taken:
            new = new._replace(name=f"{new.name}-{row.id}")
        if new != old:
            connection.execute(update(SourceRow).where(SourceRow.id == row.id).values(new._asdict()))


def rewrite_import_labels(connection: Connection, study: int, rewrite: Callable[[str], str]) -> None:
    """Pass the label of every import through a function, and store what it changes."""
    labels = select(ImportRow.id, ImportRow.label).where(ImportRow.study_id == study)
    for number, label in connection.execute(labels).all():
        if (new := rewrite(label)) != label:
            connection.execute(update(ImportRow).where(ImportRow.id == number).values(label=new))


def is_clearing_due(connection: Connection, study: int) -> bool:
    """Whether an earlier erasure has left old copies in the database's files."""
    due = exists().where(ErasureRow.study_id == study, ErasureRow.mark == _CLEARING_IS_DUE)
    return bool(connection.scalar(select(due)))


def clear_old_copies(database: Database, study: int) -> None:
    """Rebuild the files that may still hold deleted rows. Raises `StoreError` if that cannot be done now."""
    if database.path:
        _clear_sqlite(database)
    elif not database.is_sqlite:
        _clear_postgres(database)
    # If the note stays, the files are only cleared once more than they need to be.
    with suppress(StoreError), database.writing() as connection:
        note = (ErasureRow.study_id == study, ErasureRow.mark == _CLEARING_IS_DUE)
        connection.execute(delete(ErasureRow).where(*note))


def _clear_sqlite(database: Database) -> None:
    """Rebuild the file and empty its log, since both keep old copies of pages."""
    try:
        with database.maintaining() as connection:
            connection.exec_driver_sql("VACUUM")
    finally:
        # This needs no room, so on a full disk it still clears most, and gives back what VACUUM took.
        _empty_log(database)


def _empty_log(database: Database) -> None:
    with database.maintaining() as connection:
        for _ in range(2 * _WAIT_SECONDS):
            # This kind of checkpoint takes the write lock itself. It waits for readers and writers, but
            # not for another checkpoint.
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            if not is_busy:
                return
            time.sleep(0.5)
    raise StoreError(f"Another program is reading {database.place}")


def _clear_postgres(database: Database) -> None:
    """Rewrite the tables that hold names, since a deleted row otherwise stays in its table's file."""
    with database.maintaining() as connection:
        connection.exec_driver_sql(f"SET lock_timeout = '{_WAIT_SECONDS}s'")
        try:
            tables = list(_TABLES_WITH_NAMES)
            if _drop_sampled_names(connection):
                tables.append("pg_statistic")
            _wait_for_older_transactions(connection)
            for table in tables:
                file = select(func.pg_relation_filenode(text(f"'{table}'")))
                before = connection.scalar(file)
                connection.exec_driver_sql(f"VACUUM FULL {table}")
                # PostgreSQL passes over a table that the user does not own, with only a warning.
                if connection.scalar(file) == before:
                    raise StoreError(f"Only the database's owner can rewrite its table {table}")
        finally:
            connection.exec_driver_sql("RESET lock_timeout")


def _drop_sampled_names(connection: Connection) -> bool:
    """Drop the query planner's samples of the text columns, and return whether it may ever have had any."""
    sampled = text(
        "SELECT tablename, attname FROM pg_stats JOIN information_schema.columns ON table_schema = schemaname"
        " AND table_name = tablename AND column_name = attname"
        " WHERE schemaname = current_schema() AND tablename = ANY(:tables) AND data_type = 'text'"
    )
    tables = {"tables": list(_TABLES_WITH_NAMES)}
    for table, column in connection.execute(sampled, tables).all():
        # Setting a column's type drops its statistics, which ANALYZE does not do for an empty table.
        connection.exec_driver_sql(f'ALTER TABLE {table} ALTER COLUMN "{column}" TYPE text')
    analysed = text(
        "SELECT count(*) FROM pg_stats WHERE schemaname = current_schema() AND tablename = ANY(:tables)"
    )
    return bool(connection.scalar(analysed, tables))


def _wait_for_older_transactions(connection: Connection) -> None:
    """VACUUM keeps every deleted row that an open transaction could still see."""
    present = connection.scalar(text("SELECT txid_current() % 4294967296"))
    older = text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        " AND backend_type IS DISTINCT FROM 'autovacuum worker'"
        " AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:present AS xid))"
    )
    deadline = time.monotonic() + _WAIT_SECONDS
    while connection.scalar(older, {"present": str(present)}):
        if time.monotonic() > deadline:
            raise StoreError("Another program has a transaction open in the database")
        time.sleep(0.05)
