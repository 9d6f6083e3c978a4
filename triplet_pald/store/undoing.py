"""Taking an import back. What later imports had too passes to them."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, update

from triplet_pald.errors import InputError
from triplet_pald.store import imports
from triplet_pald.store.database import Database
from triplet_pald.store.imports import Import
from triplet_pald.store.tables import (
    AnswerRow,
    ImportRow,
    ItemRow,
    SharedAnswersRow,
    SourceRow,
    in_force,
    now,
)
from triplet_pald.store.turns import Turns

_Owned = type[ItemRow | SourceRow]
_RUNS_AT_ONCE = 500


def undo_import(database: Database, study: int, number: int | None) -> Import:
    """Take back an import, or the last. Its items and sources stay only where other answers have them."""
    while True:
        imports.wait_for_turn(database, study)
        with database.reading() as connection:
            listed = imports.list_imports(connection, study)
        done = [entry.number for entry in listed]
        number = max(done, default=None) if number is None else number
        if number is None or number not in done:
            numbers = ", ".join(map(str, done)) or "none"
            raise InputError(f"There is no such import to undo. The study's imports are: {numbers}.")
        # Another undo may be handing answers to this import, so only a pass that changes nothing is the last.
        moved = [_hand_over(database, study, number, later) for later in done[done.index(number) + 1 :]]
        if not any(moved) and _withdraw(database, study, number, listed):
            imports.sweep(database, study)
            return listed[done.index(number)]


def _hand_over(database: Database, study: int, batch: int, heir: int) -> bool:
    """Whether anything changed. Both imports stay in force, so the study is whole if this is cut short."""
    shared = select(SharedAnswersRow.first_id, SharedAnswersRow.last_id).where(
        SharedAnswersRow.import_id == heir
    )
    with database.reading() as connection:
        runs = [(first, last) for first, last in connection.execute(shared)]
    within = AnswerRow.id.between(bindparam("first"), bindparam("last"))
    move = update(AnswerRow).where(AnswerRow.import_id == batch, within).values(import_id=heir)
    turns, changed = Turns(database), False
    while runs:
        with turns.writing(sized=True) as connection:
            imports.take_turn(connection, study)
            if not {batch, heir} <= {entry.number for entry in imports.list_imports(connection, study)}:
                return True
            moved = spanned = 0
            for _ in range(_RUNS_AT_ONCE):
                if not runs or spanned >= turns.rows:
                    break
                first, last = runs.pop()
                end = min(last, first + turns.rows)
                moved += connection.execute(move, {"first": first, "last": end}).rowcount
                spanned += end - first + 1
                runs += [(end + 1, last)] * (end < last)
            for number, change in ((batch, -moved), (heir, moved)):
                this = update(ImportRow).where(ImportRow.id == number)
                connection.execute(this.values(triplets=ImportRow.triplets + change))
        changed |= moved > 0
    return changed


def _withdraw(database: Database, study: int, batch: int, listed: list[Import]) -> bool:
    """False if the imports have changed meanwhile, since another may now rely on this one's answers."""
    with database.reading() as connection:
        scanned = connection.scalar(select(func.max(AnswerRow.id))) or 0
        heirs = _heirs(connection, batch, AnswerRow.id <= scanned)
    with database.writing() as connection:
        imports.take_turn(connection, study)
        if imports.is_under_way(connection, study) or imports.list_imports(connection, study) != listed:
            return False
        # Only what came in during the long scan is looked at while others wait.
        for (table, row_id), heir in (heirs | _heirs(connection, batch, AnswerRow.id > scanned)).items():
            connection.execute(
                update(table).where(table.id == row_id, table.import_id == batch).values(import_id=heir)
            )
        connection.execute(update(ImportRow).where(ImportRow.id == batch).values(state="undone", label=""))
        connection.execute(update(ItemRow).where(ItemRow.import_id == batch).values(retired_at=now()))
    return True


def _heirs(
    connection: Connection, batch: int, among: ColumnElement[bool]
) -> dict[tuple[_Owned, int], int | None]:
    """The import's items and sources that other answers have, each with the first import of those, if any."""
    heirs: dict[tuple[_Owned, int], int | None] = {}
    origin = func.coalesce(AnswerRow.import_id, 0)
    uses: list[tuple[_Owned, Any]] = [(SourceRow, AnswerRow.source_id)]
    uses += [(ItemRow, column) for column in (AnswerRow.anchor_id, AnswerRow.left_id, AnswerRow.right_id)]
    for table, column in uses:
        brought = column.in_(select(table.id).where(table.import_id == batch))
        query = select(column, func.min(origin)).where(among, origin != batch, in_force(AnswerRow), brought)
        for row_id, first in connection.execute(query.group_by(column)):
            heirs[table, row_id] = min(first, heirs.get((table, row_id), first) or 0) or None
    return heirs
