"""Storing an import, and taking it back.

An import is written in many short transactions, so that a live survey is not held up. Its rows carry its
number, and count as part of the study only once the last transaction has marked it as done. When an import
is undone, the answers that later imports had too pass to them.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, insert, select, update

from triplet_pald.arrays import Ints
from triplet_pald.errors import InputError, StoreError
from triplet_pald.features import Features
from triplet_pald.items import Item
from triplet_pald.store import answers, studies, survey_setup
from triplet_pald.store.database import Database
from triplet_pald.store.feature_vectors import import_features, withdraw_features
from triplet_pald.store.tables import (
    AnswerRow,
    ErasureRow,
    ImportRow,
    ItemRow,
    SharedAnswersRow,
    SourceRow,
    StudyRow,
    in_force,
    now,
)
from triplet_pald.store.transactions import WriteThrottle
from triplet_pald.triplets import Triplets

_STALLED_SECONDS = 5
_RUNS_AT_ONCE = 5000
_RUNS_HANDED_OVER_AT_ONCE = 500
_MEDIA_BYTES_AT_ONCE = 8 << 20
_ITEM_ROW_BYTES = 400

_Owned = type[ItemRow | SourceRow]


class Import(NamedTuple):
    """One finished import: its number, what it read, when, and the triplets and answers that it added."""

    number: int
    label: str
    triplets: int
    at: datetime
    answers: int


class ImportContent(NamedTuple):
    """What an import brings.

    `items` are those of the triplets, and `unasked` the ones that an archive lists without answers. `shared`
    has the row ids of the stored answers that its files had too. `survey` and `features` are an archive's.
    """

    label: str
    triplets: Triplets
    items: Sequence[Item]
    retired: Collection[str]
    unasked: Collection[str]
    shared: Ints
    survey: Sequence[survey_setup.Wording]
    features: Features | None = None


def list_imports(connection: Connection, study: int) -> list[Import]:
    """The finished imports, oldest first."""
    counts = answers.answers_by_import(connection, study)
    return [
        entry._replace(answers=counts.get(entry.number, entry.triplets))
        for entry in _finished(connection, study)
    ]


def _finished(connection: Connection, study: int) -> list[Import]:
    """As `list_imports`, but each triplet is taken for an answer, since to count those takes a scan."""
    query = select(ImportRow).where(ImportRow.study_id == study, ImportRow.state == "done")
    rows = connection.execute(query.order_by(ImportRow.id))
    return [
        Import(r.id, r.label, r.triplets, datetime.fromtimestamp(r.written_at / 1e6, UTC), r.triplets)
        for r in rows
    ]


def history(connection: Connection, study: int) -> tuple[object, ...]:
    """A value that changes with every import, undo and erasure."""
    erased = connection.scalar(select(func.count()).where(ErasureRow.study_id == study))
    return erased, *_finished(connection, study)


def wait_for_other_imports(database: Database, study: int) -> None:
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
    _delete_undone(database, study)


def _lock_imports(connection: Connection, study: int) -> None:
    """No other import or undo of the study begins a step until this transaction ends."""
    connection.execute(select(StudyRow.id).where(StudyRow.id == study).with_for_update(key_share=True))


def _is_under_way(connection: Connection, study: int) -> bool:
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
    for entry in _finished(connection, study):
        runs = select(SharedAnswersRow.first_id, SharedAnswersRow.last_id + 1).where(
            SharedAnswersRow.import_id == entry.number
        )
        borders = np.sort([border for run in connection.execute(runs) for border in run])
        # An id lies within a run if an odd number of borders comes before it.
        in_a_run = np.searchsorted(borders, row_id, "right") % 2 == 1
        if np.array_equal(wanted, (owner == entry.number) | in_a_run):
            return True
    return False


def fill_in_content(
    database: Database,
    connection: Connection,
    study: int,
    brought: ImportContent,
    import_id: int | None = None,
) -> None:
    """Give content to the items that have none, and features and a survey to a study that has none."""
    studies.give_content(connection, study, brought.items)
    if brought.features:
        import_features(connection, study, brought.features, import_id)
    if brought.survey and survey_setup.begin(database, connection, study, "draft"):
        for version in brought.survey:
            survey_setup.add_version(connection, study, version)


def write_import(
    database: Database,
    study: int,
    brought: ImportContent,
    since: tuple[object, ...],
    progress: Callable[[float], None],
) -> int | None:
    """Store the triplets and return the import's number, or None if `history` has changed since."""
    triplets = brought.triplets
    with database.writing() as connection:
        _lock_imports(connection, study)
        if _is_under_way(connection, study) or history(connection, study) != since:
            return None
        row = {
            "study_id": study,
            "label": brought.label,
            "state": "pending",
            "triplets": int(triplets.count.sum()),
            "written_at": now(),
        }
        import_id: int = connection.execute(
            insert(ImportRow).values(row).returning(ImportRow.id)
        ).scalar_one()
    throttle = WriteThrottle(database)
    try:
        for group in _in_groups(brought.items):
            with throttle.writing() as connection:
                _advance(connection, import_id)
                studies.add_items(connection, study, group, import_id)
        _write_answers(database, throttle, study, import_id, triplets, progress)
        _write_shared_runs(throttle, import_id, brought.shared)
        with throttle.writing() as connection:
            _finish(database, connection, study, import_id, brought)
    except BaseException:
        with suppress(StoreError):
            _abandon(database, import_id)
            _delete_undone(database, study)
        raise
    return import_id


def _write_answers(
    database: Database,
    throttle: WriteThrottle,
    study: int,
    import_id: int,
    triplets: Triplets,
    progress: Callable[[float], None],
) -> None:
    with throttle.writing() as connection:
        _advance(connection, import_id)
        source_ids = np.array(studies.add_sources(database, connection, study, triplets.sources, import_id))
        named = select(ItemRow.name, ItemRow.id).where(ItemRow.study_id == study)
        known = dict(connection.execute(named).all())
        paramstyle = connection.dialect.paramstyle
    item_ids = np.array([known[name] for name in triplets.items], int)
    start = 0
    while start < triplets.rows:
        part = triplets.select(slice(start, start + throttle.rows))
        statements = answers.insertions(paramstyle, study, part, item_ids, source_ids, import_id)
        with throttle.writing(sized=True) as connection:
            _advance(connection, import_id)
            for statement, rows in statements:
                connection.exec_driver_sql(statement, rows)
        start += part.rows
        progress(start / triplets.rows)


def _write_shared_runs(throttle: WriteThrottle, import_id: int, shared: Ints) -> None:
    """Record which of the answers that were already stored this import's files had too."""
    runs = [{"import_id": import_id, "first_id": first, "last_id": last} for first, last in _runs(shared)]
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        with throttle.writing() as connection:
            _advance(connection, import_id)
            connection.execute(insert(SharedAnswersRow), runs[start : start + _RUNS_AT_ONCE])


def _finish(
    database: Database, connection: Connection, study: int, import_id: int, brought: ImportContent
) -> None:
    """Make all that the import has written part of the study."""
    _advance(connection, import_id, "done")
    in_use = (ItemRow.import_id == import_id, ItemRow.name.not_in(brought.retired))
    connection.execute(update(ItemRow).where(*in_use).values(retired_at=None))
    fill_in_content(database, connection, study, brought, import_id)
    # No answer would keep these items, were the import that first brought them undone.
    earlier = select(ItemRow.name, ItemRow.id).where(
        ItemRow.study_id == study, ItemRow.import_id != import_id
    )
    if kept := [{"item": row_id} for name, row_id in connection.execute(earlier) if name in brought.unasked]:
        connection.execute(
            update(ItemRow).where(ItemRow.id == bindparam("item")).values(import_id=import_id), kept
        )


def _runs(row_ids: Ints) -> list[list[int]]:
    """The first and last of each run of consecutive ids.

    >>> _runs(np.array([1, 2, 3, 7]))
    [[1, 3], [7, 7]]
    """
    first = np.diff(row_ids, prepend=-1) != 1
    last = np.diff(row_ids, append=-1) != 1
    return np.column_stack([row_ids[first], row_ids[last]]).tolist()  # type: ignore[no-any-return]


def _in_groups(content: Sequence[Item]) -> Iterator[list[Item]]:
    """Split items into groups that are small enough for one transaction each."""
    group: list[Item] = []
    size = 0
    for item in content:
        group.append(item)
        size += len(item.media or b"") + _ITEM_ROW_BYTES
        if size > _MEDIA_BYTES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _advance(connection: Connection, import_id: int, state: str = "pending") -> None:
    """Record that an import is still alive, or raise if it has been called off."""
    this = update(ImportRow).where(ImportRow.id == import_id, ImportRow.state == "pending")
    if not connection.execute(this.values(state=state, written_at=now())).rowcount:
        raise StoreError("The import was called off by an erasure or another import. It stored nothing.")


def _abandon(database: Database, import_id: int) -> None:
    with database.writing() as connection:
        this = update(ImportRow).where(ImportRow.id == import_id, ImportRow.state == "pending")
        connection.execute(this.values(state="undone", label=""))


def _delete_undone(database: Database, study: int) -> None:
    """Delete what undone imports left.

    Their items stay as bare names, because to delete one the database would search all answers for it.
    """
    unswept = (ImportRow.study_id == study, ImportRow.state == "undone")
    with database.reading() as connection:
        batches = list(connection.scalars(select(ImportRow.id).where(*unswept)))
    throttle = WriteThrottle(database)
    for import_id in batches:
        with database.reading() as connection:
            span = select(func.min(AnswerRow.id), func.max(AnswerRow.id)).where(
                AnswerRow.import_id == import_id
            )
            start, last = connection.execute(span).one()
        while start is not None and start <= last:
            stop = start + throttle.rows
            these = (AnswerRow.import_id == import_id, AnswerRow.id.between(start, stop))
            with throttle.writing(sized=True) as connection:
                connection.execute(delete(AnswerRow).where(*these))
            start = stop + 1
        with throttle.writing() as connection:
            connection.execute(delete(SharedAnswersRow).where(SharedAnswersRow.import_id == import_id))
            has_answers = exists().where(AnswerRow.source_id == SourceRow.id)
            connection.execute(delete(SourceRow).where(SourceRow.import_id == import_id, ~has_answers))
            nothing = {"text": None, "media": None, "media_type": None, "group_number": None}
            connection.execute(update(ItemRow).where(ItemRow.import_id == import_id).values(nothing))
            connection.execute(update(ImportRow).where(ImportRow.id == import_id).values(state="swept"))


def undo_import(database: Database, study: int, number: int | None) -> Import:
    """Take back an import, or the last. Its items and sources stay only where other answers have them."""
    while True:
        wait_for_other_imports(database, study)
        with database.reading() as connection:
            listed = _finished(connection, study)
        done = [entry.number for entry in listed]
        number = max(done, default=None) if number is None else number
        if number is None or number not in done:
            numbers = ", ".join(map(str, done)) or "none"
            raise InputError(f"There is no such import to undo. The study's imports are: {numbers}.")
        # Another undo may be handing answers to this import, so only a pass that changes nothing is the last.
        moved = [_hand_over(database, study, number, later) for later in done[done.index(number) + 1 :]]
        if any(moved):
            continue
        with database.reading() as connection:
            undone = {entry.number: entry for entry in list_imports(connection, study)}.get(number)
        if undone and _withdraw(database, study, number, listed):
            _delete_undone(database, study)
            return undone


def _hand_over(database: Database, study: int, import_id: int, heir: int) -> bool:
    """Give a later import the answers that its files had too, and return whether anything changed.

    Both imports stay in force, so the study is whole if this is cut short.
    """
    shared = select(SharedAnswersRow.first_id, SharedAnswersRow.last_id).where(
        SharedAnswersRow.import_id == heir
    )
    with database.reading() as connection:
        runs = [(first, last) for first, last in connection.execute(shared)]
        has_counts = answers.has_counts(connection, study)
    within = AnswerRow.id.between(bindparam("first"), bindparam("last"))
    move = update(AnswerRow).where(AnswerRow.import_id == import_id, within).values(import_id=heir)
    further_votes = select(func.sum(AnswerRow.count - 1)).where(AnswerRow.import_id == import_id, within)
    throttle = WriteThrottle(database)
    changed = False
    while runs:
        with throttle.writing(sized=True) as connection:
            _lock_imports(connection, study)
            if not {import_id, heir} <= {entry.number for entry in _finished(connection, study)}:
                return True
            moved = spanned = 0
            for _ in range(_RUNS_HANDED_OVER_AT_ONCE):
                if not runs or spanned >= throttle.rows:
                    break
                first, last = runs.pop()
                end = min(last, first + throttle.rows)
                span = {"first": first, "last": end}
                if has_counts:
                    moved += int(connection.scalar(further_votes, span) or 0)
                moved += connection.execute(move, span).rowcount
                spanned += end - first + 1
                if end < last:
                    runs.append((end + 1, last))
            for number, change in ((import_id, -moved), (heir, moved)):
                this = update(ImportRow).where(ImportRow.id == number)
                connection.execute(this.values(triplets=ImportRow.triplets + change))
        changed |= moved > 0
    return changed


def _withdraw(database: Database, study: int, import_id: int, listed: list[Import]) -> bool:
    """Mark an import as undone, and return whether that was possible.

    It is not if the imports have changed meanwhile, since another may now rely on this one's answers.
    """
    with database.reading() as connection:
        scanned = connection.scalar(select(func.max(AnswerRow.id))) or 0
        heirs = _heirs(connection, import_id, AnswerRow.id <= scanned)
    with database.writing() as connection:
        _lock_imports(connection, study)
        if _is_under_way(connection, study) or _finished(connection, study) != listed:
            return False
        # Only what came in during the long scan is looked at while others wait.
        for (table, row_id), heir in (heirs | _heirs(connection, import_id, AnswerRow.id > scanned)).items():
            connection.execute(
                update(table).where(table.id == row_id, table.import_id == import_id).values(import_id=heir)
            )
        connection.execute(
            update(ImportRow).where(ImportRow.id == import_id).values(state="undone", label="")
        )
        connection.execute(update(ItemRow).where(ItemRow.import_id == import_id).values(retired_at=now()))
        withdraw_features(connection, study, import_id)
    return True


def _heirs(
    connection: Connection, import_id: int, among: ColumnElement[bool]
) -> dict[tuple[_Owned, int], int | None]:
    """Find the import's items and sources that other answers use, and who inherits each.

    The heir is the earliest import among those answers, or None if one of them was not imported.
    """
    earliest: dict[tuple[_Owned, int], int] = {}
    origin = func.coalesce(AnswerRow.import_id, 0)
    uses: list[tuple[_Owned, Any]] = [(SourceRow, AnswerRow.source_id)]
    uses += [(ItemRow, column) for column in (AnswerRow.anchor_id, AnswerRow.left_id, AnswerRow.right_id)]
    for table, column in uses:
        brought = column.in_(select(table.id).where(table.import_id == import_id))
        query = select(column, func.min(origin)).where(
            among, origin != import_id, in_force(AnswerRow), brought
        )
        for row_id, first in connection.execute(query.group_by(column)):
            earliest[table, row_id] = min(first, earliest.get((table, row_id), first))
    return {row: first or None for row, first in earliest.items()}
