"""Imports: written in short transactions, yet part of the study only from the last one."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, exists, func, insert, select, update

from triplet_pald.arrays import Ints
from triplet_pald.errors import StoreError
from triplet_pald.items import Item
from triplet_pald.store import answers, items, sources, survey_setup
from triplet_pald.store.database import Database
from triplet_pald.store.tables import (
    AnswerRow,
    ErasureRow,
    ImportRow,
    ItemRow,
    SharedAnswersRow,
    SourceRow,
    StudyRow,
    now,
)
from triplet_pald.store.turns import Turns
from triplet_pald.triplets import Triplets

_STALLED_SECONDS = 5
_RUNS_AT_ONCE = 5000
_MEDIA_BYTES_AT_ONCE = 8 << 20


class Import(NamedTuple):
    """One finished import: its number, what it read, how many triplets it added, and when."""

    number: int
    label: str
    triplets: int
    at: datetime


class Batch(NamedTuple):
    """What an import brings.

    `items` are those of the triplets, and `unasked` the ones that an archive lists without answers. `shared`
    has the row ids of the stored answers that its files had too, and `survey` an archive's settings.
    """

    label: str
    triplets: Triplets
    items: Sequence[Item]
    retired: Collection[str]
    unasked: Collection[str]
    shared: Ints
    survey: Sequence[survey_setup.Wording]


def list_imports(connection: Connection, study: int) -> list[Import]:
    query = select(ImportRow).where(ImportRow.study_id == study, ImportRow.state == "done")
    rows = connection.execute(query.order_by(ImportRow.id))
    return [Import(r.id, r.label, r.triplets, datetime.fromtimestamp(r.written_at / 1e6, UTC)) for r in rows]


def history(connection: Connection, study: int) -> tuple[object, ...]:
    """Changes with every import, undo and erasure."""
    erased = connection.scalar(select(func.count()).where(ErasureRow.study_id == study))
    return erased, *list_imports(connection, study)


def wait_for_turn(database: Database, study: int) -> None:
    """Wait for an import that is under way, and clear away what a killed one left."""
    pending = select(ImportRow.id, ImportRow.written_at).where(
        ImportRow.study_id == study, ImportRow.state == "pending"
    )
    seen, since = None, time.monotonic()
    while True:
        with database.reading() as connection:
            found = connection.execute(pending).first()
        if found is None:
            break
        if found != seen:
            seen, since = found, time.monotonic()
        # Should it be alive after all, it fails at its next step, and has stored nothing.
        if max(time.monotonic() - since, (now() - found.written_at) / 1e6) > _STALLED_SECONDS:
            _abandon(database, found.id)
        time.sleep(0.1)
    sweep(database, study)


def take_turn(connection: Connection, study: int) -> None:
    """No other import or undo of the study begins a step until this transaction ends."""
    connection.execute(select(StudyRow.id).where(StudyRow.id == study).with_for_update(key_share=True))


def is_under_way(connection: Connection, study: int) -> bool:
    return bool(
        connection.scalar(select(exists().where(ImportRow.study_id == study, ImportRow.state == "pending")))
    )


def is_repeated(connection: Connection, study: int, shared: Ints) -> bool:
    """Whether the imported answers among these are none, or just those that one import's files had."""
    imported = select(AnswerRow.id, AnswerRow.import_id).where(
        AnswerRow.study_id == study, AnswerRow.import_id.is_not(None)
    )
    with connection.execute(imported) as result:
        row_id, owner = np.array(result.cursor.fetchall(), np.int64).reshape(-1, 2).T
    if not (wanted := np.isin(row_id, shared)).any():
        return True
    for entry in list_imports(connection, study):
        runs = select(SharedAnswersRow.first_id, SharedAnswersRow.last_id + 1).where(
            SharedAnswersRow.import_id == entry.number
        )
        borders = np.sort([border for run in connection.execute(runs) for border in run])
        if np.array_equal(
            wanted, (owner == entry.number) | (np.searchsorted(borders, row_id, "right") % 2 == 1)
        ):
            return True
    return False


def describe(database: Database, connection: Connection, study: int, brought: Batch) -> None:
    """Give content to the items that have none, and a survey to a study that has none."""
    items.give_content(connection, study, brought.items)
    if brought.survey and survey_setup.begin(database, connection, study, "draft"):
        for version in brought.survey:
            survey_setup.add_version(connection, study, version)


def write_import(
    database: Database,
    study: int,
    brought: Batch,
    since: tuple[object, ...],
    progress: Callable[[float], None],
) -> int | None:
    """Store the triplets and return the import's number, or None if `history` has changed since."""
    triplets = brought.triplets
    with database.writing() as connection:
        take_turn(connection, study)
        if is_under_way(connection, study) or history(connection, study) != since:
            return None
        row = {
            "study_id": study,
            "label": brought.label,
            "state": "pending",
            "triplets": triplets.rows,
            "written_at": now(),
        }
        batch: int = connection.execute(insert(ImportRow).values(row).returning(ImportRow.id)).scalar_one()
        paramstyle = connection.dialect.paramstyle
    turns = Turns(database)
    try:
        for group in _in_groups(brought.items):
            with turns.writing() as connection:
                _advance(connection, batch)
                items.add_items(connection, study, group, batch)
        with turns.writing() as connection:
            _advance(connection, batch)
            source_ids = np.array(sources.add_sources(database, connection, study, triplets.sources, batch))
            named = select(ItemRow.name, ItemRow.id).where(ItemRow.study_id == study)
            known = dict(connection.execute(named).all())
        item_ids, start = np.array([known[name] for name in triplets.items], int), 0
        while (part := triplets.select(slice(start, start + turns.rows))).rows:
            statements = answers.insertions(paramstyle, study, part, item_ids, source_ids, batch)
            with turns.writing(sized=True) as connection:
                _advance(connection, batch)
                for statement, rows in statements:
                    connection.exec_driver_sql(statement, rows)
            start += part.rows
            progress(start / triplets.rows)
        runs = [
            {"import_id": batch, "first_id": first, "last_id": last} for first, last in _runs(brought.shared)
        ]
        for start in range(0, len(runs), _RUNS_AT_ONCE):
            with turns.writing() as connection:
                _advance(connection, batch)
                connection.execute(insert(SharedAnswersRow), runs[start : start + _RUNS_AT_ONCE])
        with turns.writing() as connection:
            _advance(connection, batch, "done")
            in_use = (ItemRow.import_id == batch, ItemRow.name.not_in(brought.retired))
            connection.execute(update(ItemRow).where(*in_use).values(retired_at=None))
            describe(database, connection, study, brought)
            for name in brought.unasked:
                # No answer would keep it, were the import that first brought it undone.
                earlier = (ItemRow.study_id == study, ItemRow.name == name, ItemRow.import_id != batch)
                connection.execute(update(ItemRow).where(*earlier).values(import_id=batch))
    except BaseException:
        with suppress(StoreError):
            _abandon(database, batch)
            sweep(database, study)
        raise
    return batch


def _runs(row_ids: Ints) -> list[list[int]]:
    """The first and last of each run of consecutive ids.

    >>> _runs(np.array([1, 2, 3, 7]))
    [[1, 3], [7, 7]]
    """
    first, last = np.diff(row_ids, prepend=-1) != 1, np.diff(row_ids, append=-1) != 1
    return np.column_stack([row_ids[first], row_ids[last]]).tolist()  # type: ignore[no-any-return]


def _in_groups(content: Sequence[Item]) -> Iterator[list[Item]]:
    group, size = list[Item](), 0
    for item in content:
        group.append(item)
        size += len(item.media or b"") + 400
        if size > _MEDIA_BYTES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _advance(connection: Connection, batch: int, state: str = "pending") -> None:
    this = update(ImportRow).where(ImportRow.id == batch, ImportRow.state == "pending")
    if not connection.execute(this.values(state=state, written_at=now())).rowcount:
        raise StoreError("The import was called off by an erasure or another import. It stored nothing.")


def _abandon(database: Database, batch: int) -> None:
    with database.writing() as connection:
        this = update(ImportRow).where(ImportRow.id == batch, ImportRow.state == "pending")
        connection.execute(this.values(state="undone", label=""))


def sweep(database: Database, study: int) -> None:
    """Delete what undone imports left. Their items stay as bare names: to delete one, the database would
    search all answers for it."""
    unswept = (ImportRow.study_id == study, ImportRow.state == "undone")
    with database.reading() as connection:
        batches = list(connection.scalars(select(ImportRow.id).where(*unswept)))
    turns = Turns(database)
    for batch in batches:
        with database.reading() as connection:
            span = select(func.min(AnswerRow.id), func.max(AnswerRow.id)).where(AnswerRow.import_id == batch)
            start, last = connection.execute(span).one()
        while start is not None and start <= last:
            these = (AnswerRow.import_id == batch, AnswerRow.id.between(start, stop := start + turns.rows))
            with turns.writing(sized=True) as connection:
                connection.execute(delete(AnswerRow).where(*these))
            start = stop + 1
        with turns.writing() as connection:
            connection.execute(delete(SharedAnswersRow).where(SharedAnswersRow.import_id == batch))
            has_answers = exists().where(AnswerRow.source_id == SourceRow.id)
            connection.execute(delete(SourceRow).where(SourceRow.import_id == batch, ~has_answers))
            nothing = {"text": None, "media": None, "media_type": None}
            connection.execute(update(ItemRow).where(ItemRow.import_id == batch).values(nothing))
            connection.execute(update(ImportRow).where(ImportRow.id == batch).values(state="swept"))
