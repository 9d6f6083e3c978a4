"""What the researcher decides about a survey (its state, settings and items), and the dashboard's logins."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from triplet_pald.store.database import Database
from triplet_pald.store.studies import insert_unless_present
from triplet_pald.store.tables import ItemRow, LoginRow, PasswordRow, SurveyRow, VersionRow, in_force, now

NO_SURVEY = "none"
"""The state in the header of a study that has no survey."""


class SurveyHeader(NamedTuple):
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
    """A stored version of the settings."""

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


def header(connection: Connection, study: int) -> SurveyHeader:
    """What tells a server whether its copy of the survey is up to date."""
    survey = select(SurveyRow.state, SurveyRow.revision, SurveyRow.secret).where(SurveyRow.study_id == study)
    state, revision, secret = connection.execute(survey).first() or (NO_SURVEY, 0, "")
    counts = map(func.count, (ItemRow.id, ItemRow.text, ItemRow.media_type, ItemRow.retired_at))
    items = select(*counts, func.max(ItemRow.id)).where(ItemRow.study_id == study, in_force(ItemRow))
    return SurveyHeader(state, revision, secret, tuple(connection.execute(items).one()))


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


def password_hash(database: Database) -> str | None:
    with database.reading() as connection:
        return connection.scalar(select(PasswordRow.hash))


def set_password_hash(database: Database, hashed: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(PasswordRow))
        connection.execute(insert(PasswordRow).values(hash=hashed))


def add_login(database: Database, digest: str, seconds: int) -> None:
    with database.writing() as connection:
        connection.execute(delete(LoginRow).where(LoginRow.expires_at < now()))
        connection.execute(insert(LoginRow).values(digest=digest, expires_at=now() + seconds * 10**6))


def has_login(database: Database, digest: str) -> bool:
    with database.reading() as connection:
        return (connection.scalar(select(LoginRow.expires_at).where(LoginRow.digest == digest)) or 0) > now()


def end_login(database: Database, digest: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(LoginRow).where(LoginRow.digest == digest))
