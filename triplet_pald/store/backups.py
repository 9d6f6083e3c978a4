"""Copying a database as it stood at one moment, and putting such a copy back."""

import os
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, func, select

from triplet_pald.disk.atomic_write import PRIVATE_MODE, atomic_path, mode_of_outputs, scratch_folder
from triplet_pald.disk.live_databases import SIDE_FILE_SUFFIXES, file_identity
from triplet_pald.disk.plain_files import is_database
from triplet_pald.errors import StoreError
from triplet_pald.store import sqlite_files
from triplet_pald.store.database import Database, Location, copy_rows, locate
from triplet_pald.store.studies import study_ids
from triplet_pald.store.tables import Base


def back_up(database: Database, target: Path, *, force: bool = False) -> None:
    """Write every study to an SQLite file, which appears only once it is whole.

    The file is no more readable than the database. It never replaces a study, such as an earlier backup,
    and it replaces another file only with `force`.
    """
    if is_database(target):
        raise StoreError(f"{target} exists already. Give the backup a new name.")
    if leftovers := _side_files(target):
        raise StoreError(f"{leftovers[0]} is left from another database, and would damage this backup.")
    mode = mode_of_outputs(database.path) if database.path else PRIVATE_MODE
    with atomic_path(target, force=force, mode=mode) as draft:
        if database.path:
            _copy_file(database, database.path, draft)
        else:
            with closing(Database(draft)) as copy:
                _copy_tables(database, copy)


def restore(backup: Path, location: Location) -> Path | None:
    """Put a backup in the place of a database, and return where the file that it replaced is kept, if any.

    An SQLite file may be damaged or missing, but not in use. A PostgreSQL database must hold no study.
    """
    target = locate(location)
    if not backup.is_file():
        raise StoreError(f"There is no backup at {backup}.")
    if target and file_identity(target) == file_identity(backup):
        raise StoreError(f"{backup} is the study itself. Name the study first, and then its backup.")
    if target and target.exists() and not is_database(target) and not _side_files(target):
        raise StoreError(f"{target} is no study, and was left as it is. If it was one, move it away first.")
    with closing(Database(backup, create=False)) as source:
        with source.reading() as connection:
            verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        if verdict != "ok":
            raise StoreError(f"{backup} is damaged, so nothing was restored: {verdict}")
        if target:
            try:
                return _restore_file(source, backup, Path(os.path.realpath(target)))
            except OSError as error:
                raise StoreError(f"{target} cannot be restored: {error.strerror}.") from error
        with closing(Database(location)) as database:
            if study_ids(database):
                raise StoreError(f"{database.place} holds studies. Restore into a new, empty database.")
            _copy_tables(source, database)
    return None


def _restore_file(source: Database, backup: Path, target: Path) -> Path | None:
    with sqlite_files.held_unused(target), scratch_folder(target.parent) as folder:
        draft = folder / "draft"
        draft.touch(mode_of_outputs(backup))
        _copy_file(source, backup, draft)
        if target.exists():
            _copy_access(target, draft)
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())

        # SQLite would apply the old log to the new file, so the side files move away with the old one.
        old_files = _side_files(target)
        if target.exists():
            old_files.insert(0, target)
        kept = target.with_stem(f"{target.stem}.replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
        for file in old_files:
            file.rename(f"{kept}{file.name.removeprefix(target.name)}")
        draft.rename(target)
    return kept if kept.exists() else None


def _copy_access(old: Path, new: Path) -> None:
    """Let the same users open the restored study, also when an administrator restores it."""
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(new, status.st_uid, status.st_gid)
    new.chmod(PRIVATE_MODE | status.st_mode if new.stat().st_gid == status.st_gid else PRIVATE_MODE)


def _side_files(database: Path) -> list[Path]:
    beside = (Path(f"{database}{suffix}") for suffix in SIDE_FILE_SUFFIXES)
    return [file for file in beside if file.exists()]


def _copy_file(database: Database, file: Path, draft: Path) -> None:
    """Copy through SQLite and in the file's own format, so that a backup can precede a migration."""
    try:
        # Reading through the database raises if its files change in a way that would spoil the copy.
        with database.reading(), closing(sqlite_files.connect_read_only(file.resolve())) as original:
            original.execute("VACUUM INTO ?", (str(draft),))
        with closing(sqlite_files.connect(draft, "mode=rw")) as copy:
            copy.execute("PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise StoreError(f"{database.place} could not be copied: {error}") from error


def _copy_tables(source: Database, target: Database) -> None:
    """Copy every row into an empty database of the other kind, in one transaction."""
    with source.reading() as reader, target.writing() as writer:
        if reader.dialect.name == "sqlite":
            reader.exec_driver_sql("BEGIN")
        else:
            reader.execution_options(isolation_level="REPEATABLE READ", stream_results=True)
        copy_rows(Base.metadata, reader, writer)
        if not target.is_sqlite:
            _advance_sequences(writer)


def _advance_sequences(connection: Connection) -> None:
    """Make PostgreSQL number new rows from after those that were copied in."""
    for table in Base.metadata.sorted_tables:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(select(func.setval(sequence, func.max(column))))
