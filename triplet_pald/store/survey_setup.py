"""What the researcher decides about a survey: its state, settings and items."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from triplet_pald.store.database import Database
from triplet_pald.store.studies import insert_unless_present
from triplet_pald.store.survey_tables import SurveyRow, VersionRow
from triplet_pald.store.tables import ItemRow, in_force, now


class Header(NamedTuple):
    """A survey's row, with a stamp that changes with its study's items."""

    state: str
    revision: int
    secret: str
    item_stamp: tuple[int, ...]


class Wording(NamedTuple):
    """A version of the settings that is yet to be stored. The fields are the columns of `VersionRow`."""

    toml: str
    settings: str
    file: str | None
    created_at: int


class Version(NamedTuple):
    id: int
    toml: str
    settings: str
    file: str | None
    created_at: int


class ListedItem(NamedTuple):
    """An item without its media."""

    id: int
    name: str
    text: str | None
    media_type: str | None
    retired_at: int | None


def begin(database: Database, connection: Connection, study: int, state: str) -> bool:
    """Give a study a survey. False if it had one."""
    row = {"study_id": study, "state": state, "revision": 0, "secret": secrets.token_hex(32)}
    inserting = insert_unless_present(database, SurveyRow).returning(SurveyRow.study_id)
    return connection.scalar(inserting, row) is not None


def header(connection: Connection, study: int) -> Header | None:
    columns = (SurveyRow.state, SurveyRow.revision, SurveyRow.secret)
    row = connection.execute(select(*columns).where(SurveyRow.study_id == study)).first()
    if row is None:
        return None
    counts = map(func.count, (ItemRow.id, ItemRow.text, ItemRow.media_type, ItemRow.retired_at))
    query = select(*counts, func.max(ItemRow.id)).where(ItemRow.study_id == study, in_force(ItemRow))
    stamp = connection.execute(query).one()
    return Header(row.state, row.revision, row.secret, tuple(stamp))


def revise(connection: Connection, study: int, **values: str) -> None:
    """Mark a change, so that every server takes it up with the next request."""
    this = SurveyRow.study_id == study
    connection.execute(update(SurveyRow).where(this).values(revision=SurveyRow.revision + 1, **values))


def versions(connection: Connection, study: int) -> list[Version]:
    """Oldest first."""
    query = select(*(VersionRow.__table__.c[name] for name in Version._fields))
    rows = connection.execute(query.where(VersionRow.study_id == study).order_by(VersionRow.id))
    return [Version(*row) for row in rows]


def add_version(connection: Connection, study: int, version: Wording) -> None:
    connection.execute(insert(VersionRow), {"study_id": study, **version._asdict()})
    revise(connection, study)


def listed_items(connection: Connection, study: int) -> list[ListedItem]:
    """Every item, retired ones too, in the order added."""
    query = select(*(ItemRow.__table__.c[name] for name in ListedItem._fields))
    rows = connection.execute(query.where(ItemRow.study_id == study, in_force(ItemRow)).order_by(ItemRow.id))
    return [ListedItem(*row) for row in rows]


def media(connection: Connection, item: int) -> bytes:
    return connection.scalar(select(ItemRow.media).where(ItemRow.id == item)) or b""


def set_retired(connection: Connection, study: int, items: Sequence[int], retired: bool) -> None:
    retired_at = now() if retired else None
    connection.execute(update(ItemRow).where(ItemRow.id.in_(items)).values(retired_at=retired_at))
    revise(connection, study)
