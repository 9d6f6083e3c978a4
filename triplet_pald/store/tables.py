"""The tables of studies and of what they hold. Times are microseconds since 1970, UTC.

Those of surveys and of the dashboard's login come last. Platform ids are in these alone.
"""

import secrets
import time
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    SmallInteger,
    Text,
    UniqueConstraint,
    or_,
    select,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# SQLite numbers rows by itself only where the key is declared INTEGER.
RowId = BigInteger().with_variant(Integer, "sqlite")
_HAS_COUNT = text("count IS NOT NULL")
_HAS_KIND = text("kind IS NOT NULL")


def now() -> int:
    """The present, as the tables keep times."""
    return time.time_ns() // 1000


class Base(DeclarativeBase):
    # Batch migrations on SQLite can only alter constraints that have names.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, float: Double, dict[str, Any]: JSON}  # noqa: RUF012


class StudyRow(Base):
    """A study. One database can hold several."""

    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[int] = mapped_column(BigInteger)
    # Keys the pseudonyms and the answer numbers that derive from participants' ids. It is never exported.
    secret: Mapped[bytes] = mapped_column(default=lambda: secrets.token_bytes(32))


class ImportRow(Base):
    """One import. Its rows count as part of the study while its state is "done".

    The state begins as "pending". An import that is taken back is "undone", and "swept" once its rows have
    been deleted.
    """

    __tablename__ = "imports"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    label: Mapped[str]
    state: Mapped[str]
    triplets: Mapped[int] = mapped_column(BigInteger)
    written_at: Mapped[int] = mapped_column(BigInteger)


class ErasureRow(Base):
    """A fingerprint of an erased answer or name, by which the study knows not to take it in again."""

    __tablename__ = "erasures"
    __table_args__ = ({"sqlite_with_rowid": False},)

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    mark: Mapped[int] = mapped_column(BigInteger, primary_key=True)


class ItemRow(Base):
    """An item. `name` is the id by which users know it, and a retired item is left out of analyses."""

    __tablename__ = "items"
    __table_args__ = (UniqueConstraint("study_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    import_id: Mapped[int | None] = mapped_column(ForeignKey("imports.id"))
    name: Mapped[str]
    retired_at: Mapped[int | None] = mapped_column(BigInteger)
    text: Mapped[str | None]
    media_type: Mapped[str | None]
    media: Mapped[bytes | None]
    # The group that it was last shown in, so that groups keep their numbers as the study grows.
    group_number: Mapped[int | None]


class MeasurementRow(Base):
    """An item's vector, or its distances or similarities to the `others`, as little-endian arrays."""

    __tablename__ = "measurements"

    id: Mapped[int] = mapped_column(primary_key=True)
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), index=True)
    item_id: Mapped[int] = mapped_column(ForeignKey("items.id", ondelete="CASCADE"))
    kind: Mapped[str]
    others: Mapped[bytes | None]
    numbers: Mapped[bytes]


class FeatureSpaceRow(Base):
    """What a study's features are like, as in `FeatureSpace`. `number_type` is NumPy's name for it."""

    __tablename__ = "feature_spaces"

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    import_id: Mapped[int | None] = mapped_column(ForeignKey("imports.id"))
    written_at: Mapped[int] = mapped_column(BigInteger)
    dimensions: Mapped[int]
    number_type: Mapped[str]
    metric: Mapped[str]
    column_names: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    model: Mapped[str | None]
    model_location: Mapped[str | None]


class FeatureRow(Base):
    """One item's features, as a little-endian array."""

    __tablename__ = "features"

    item_id: Mapped[int] = mapped_column(ForeignKey("items.id"), primary_key=True)
    numbers: Mapped[bytes]


class SourceRow(Base):
    """A person or a function. A function's lease marks the one run that may call it at present."""

    __tablename__ = "sources"
    # The id of an erased source must not pass to another.
    __table_args__ = (UniqueConstraint("study_id", "name"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    import_id: Mapped[int | None] = mapped_column(ForeignKey("imports.id"))
    name: Mapped[str]
    kind: Mapped[str]
    exclusion: Mapped[str | None]
    excluded_at: Mapped[int | None] = mapped_column(BigInteger)
    usage: Mapped[dict[str, Any] | None]
    condition: Mapped[str | None]
    lease_holder: Mapped[str | None]
    lease_renewed_at: Mapped[int | None] = mapped_column(BigInteger)


class AnswerRow(Base):
    """One triplet, with its sides as shown and the columns of `Triplets`. Only its import can change.

    Each triplet of an odd one out or a ranking carries the whole answer, so whatever moves or deletes rows
    need not know of kinds.
    """

    __tablename__ = "answers"
    # The indexes hold only the rows that have a count or a kind, and so tell at once whether a study has any.
    __table_args__ = (
        Index("ix_answers_study_id", "study_id", sqlite_where=_HAS_COUNT, postgresql_where=_HAS_COUNT),
        Index("ix_answers_with_kind", "study_id", sqlite_where=_HAS_KIND, postgresql_where=_HAS_KIND),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(RowId, primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id"), index=True)
    anchor_id: Mapped[int] = mapped_column(ForeignKey("items.id"))
    left_id: Mapped[int] = mapped_column(ForeignKey("items.id"))
    right_id: Mapped[int] = mapped_column(ForeignKey("items.id"))
    choice: Mapped[int] = mapped_column(SmallInteger)
    reason: Mapped[int] = mapped_column(SmallInteger)
    answer: Mapped[int] = mapped_column(BigInteger)
    seconds: Mapped[float | None]
    answered_at: Mapped[int | None] = mapped_column(BigInteger)
    import_id: Mapped[int | None] = mapped_column(ForeignKey("imports.id"))
    # NULL stands for 1.
    count: Mapped[int | None] = mapped_column(BigInteger)
    # An `AnswerKind`, and JSON lists of the options' item ids as shown and of the places picked among them.
    # All three are NULL for a plain triplet.
    kind: Mapped[int | None] = mapped_column(SmallInteger)
    options: Mapped[str | None]
    picks: Mapped[str | None]


class SharedAnswersRow(Base):
    """A run of stored answers that an import's files had too. It takes them over if their own is undone."""

    __tablename__ = "shared_answers"

    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), primary_key=True)
    first_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    last_id: Mapped[int] = mapped_column(BigInteger)


def in_force(table: type[ItemRow | SourceRow | AnswerRow]) -> ColumnElement[bool]:
    """Whether a row is part of its study, and not of an import that is under way or was undone."""
    done = select(ImportRow.id).where(ImportRow.state == "done")
    # The items of such imports are also retired. One that is put back in use must show its answers.
    revived = [ItemRow.retired_at.is_(None)] if table is ItemRow else []
    return or_(table.import_id.is_(None), table.import_id.in_(done), *revived)


class SurveyRow(Base):
    """`revision` rises with each change, which tells every server to read the survey again."""

    __tablename__ = "surveys"

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), primary_key=True, autoincrement=False)
    state: Mapped[str]
    revision: Mapped[int]
    secret: Mapped[str]


class VersionRow(Base):
    """Settings as they once stood: as written, and as JSON with the defaults of the time filled in."""

    __tablename__ = "survey_versions"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    toml: Mapped[str]
    settings: Mapped[str]
    file: Mapped[str | None]
    created_at: Mapped[int] = mapped_column(BigInteger)


class ParticipantRow(Base):
    """A source who came through the survey.

    `version_id` names the settings that they consented to, and `ended_version_id` those in force when their
    session ended and they were given `code`. `external_id` is their id on the recruiting platform. They
    hold a place until `place_until`. `state` is a `State`, and `agenda` an `Agenda` as JSON.
    """

    __tablename__ = "participants"
    __table_args__ = (UniqueConstraint("study_id", "external_id"),)

    source_id: Mapped[int] = mapped_column(
        ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    version_id: Mapped[int] = mapped_column(ForeignKey("survey_versions.id"))
    external_id: Mapped[str]
    token: Mapped[str] = mapped_column(unique=True)
    consented_at: Mapped[int] = mapped_column(BigInteger)
    seen_at: Mapped[int] = mapped_column(BigInteger)
    place_until: Mapped[int] = mapped_column(BigInteger)
    answered: Mapped[int]
    failed_checks: Mapped[int]
    state: Mapped[str]
    agenda: Mapped[str]
    code: Mapped[str | None]
    ended_version_id: Mapped[int | None] = mapped_column(ForeignKey("survey_versions.id"))


class PaymentRow(Base):
    """Pay that was earned. When its participant is erased the amount stays, and says nothing of them."""

    __tablename__ = "payments"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    source_id: Mapped[int | None] = mapped_column(ForeignKey("sources.id", ondelete="SET NULL"), unique=True)
    amount: Mapped[float]


class PasswordRow(Base):
    __tablename__ = "dashboard_passwords"

    hash: Mapped[str] = mapped_column(primary_key=True)


class LoginRow(Base):
    """A browser that is logged in, by a digest from which its cookie cannot be recovered."""

    __tablename__ = "dashboard_logins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[int] = mapped_column(BigInteger)
