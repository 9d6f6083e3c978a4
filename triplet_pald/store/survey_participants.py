"""A survey's participants: the states of their sessions, the statements of a request, and the roster.

A session begins in progress and ends once. It can end for a second time only when answers that were given
offline arrive late. `TRANSITIONS` lists every change, and `ParticipantStore.move` alone makes one.
"""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, partial
from typing import Any, NamedTuple, NotRequired, TypedDict, TypeVar

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, case, func, select

from triplet_pald.answer_kinds import WITHOUT_ANCHOR
from triplet_pald.store.answers import ANSWER_COLUMNS
from triplet_pald.store.database import Database
from triplet_pald.store.tables import AnswerRow, ParticipantRow, PaymentRow, SourceRow, now
from triplet_pald.store.transactions import Cursor

T = TypeVar("T")


class State(StrEnum):
    """Where a participant's session stands."""

    IN_PROGRESS = "in_progress"
    COMPLETE = "complete"
    CLOSED = "closed"
    FAILED_CHECKS = "failed_checks"
    TIMED_OUT = "timed_out"
    MEDIA_FAILED = "media_failed"


TRANSITIONS: dict[State, set[State]] = {
    State.IN_PROGRESS: set(State) - {State.IN_PROGRESS},
    State.TIMED_OUT: {State.COMPLETE, State.FAILED_CHECKS},
    State.MEDIA_FAILED: {State.COMPLETE, State.FAILED_CHECKS},
    State.CLOSED: {State.COMPLETE},
    State.COMPLETE: set(),
    State.FAILED_CHECKS: set(),
}
EARNED = (State.COMPLETE, State.CLOSED)
"""The states that earn pay and the completion code. No transition leads out of these two."""
ABANDONED = "abandoned"
"""How the roster lists a session in progress whose place has lapsed. It may yet go on."""
FOR_GOOD = 1 << 62
"""The `place_until` of those who have earned their pay."""

Asked = tuple[int, ...]
"""The row ids of a question's items, with any anchor first, and then the reason."""
Entry = list[int]
"""A question on an agenda: its serial, the row ids of its items as shown, and the reason."""


class Agenda(TypedDict):
    """One participant's questions. It is stored as JSON."""

    total: int
    """How many questions they are to answer."""
    queue: list[Entry]
    """The questions to come, in order."""
    planned: int
    """The highest serial given to a question."""
    issued: int
    """The highest serial that has been sent to the participant."""
    set_aside: list[Entry]
    """Issued questions that are no longer asked. An answer may be on its way, and is still taken."""
    dropped: list[int]
    """The serials of questions that cannot be answered any more."""
    broken: list[int]
    """The items that failed to load for them."""
    arrival: NotRequired[int]
    """Their number in the order of arrival. Sessions that version 0.1.0 began have none."""


@dataclass(slots=True)
class Participant:
    """One person's session. `ParticipantRow` explains the fields."""

    source_id: int
    version_id: int
    external_id: str
    token: str
    consented_at: int
    seen_at: int
    place_until: int
    answered: int
    failed_checks: int
    code: str | None
    ended_version_id: int | None
    state: State
    agenda: Agenda


class Terms(NamedTuple):
    """What the settings in force give for a way of ending: a code, and the pay if that way earns any."""

    version_id: int
    code: str
    amount: float


class PlaceHolder(NamedTuple):
    """Someone who holds a place. `duration` is from their consent to their last request, in microseconds."""

    token: str
    state: str
    answered: int
    duration: int


class OutdatedError(Exception):
    """The survey has changed since the caller read it, or is being changed. Read it and try again."""


_SELECT = (
    "SELECT revision, source_id, version_id, external_id, token, consented_at, seen_at, place_until, "
    "answered, failed_checks, code, ended_version_id, participants.state, agenda "
    "FROM participants JOIN surveys USING (study_id) WHERE study_id = ? AND {} = ? FOR UPDATE OF participants"
)
_BY_TOKEN = _SELECT.format("token")
_BY_EXTERNAL_ID = _SELECT.format("external_id")
_BY_STATE = _SELECT.format("participants.state")
_ANSWER_FIELDS = ("study_id", "source_id", "reason", "answer", "seconds", "answered_at", *ANSWER_COLUMNS)
_ADD_ANSWER = (
    f"INSERT INTO answers ({', '.join(_ANSWER_FIELDS)}) VALUES ({', '.join('?' * len(_ANSWER_FIELDS))})"
)


class ParticipantStore:
    """One survey's participants within one transaction, for a caller who knows the survey at one revision.

    Its statements go straight to the driver, since every answer runs them.
    """

    def __init__(self, database: Database, study: int, revision: int) -> None:
        self._database = database
        self._study = study
        self._revision = revision
        self._cursor: Cursor = None

    def transact(self, step: Callable[..., T], *arguments: object) -> T:
        """Run `step(self, *arguments)` as one transaction, and return its value once that is on disk."""
        return self._database.transact(partial(self._run_step, step, arguments))

    def _run_step(self, step: Callable[..., T], arguments: tuple[object, ...], cursor: Cursor) -> T:
        self._cursor = cursor
        return step(self, *arguments)

    def by_token(self, token: str) -> Participant | None:
        row = self._execute(_BY_TOKEN, self._study, token).fetchone()
        return self._participant(row) if row else None

    def by_external_id(self, external_id: str) -> Participant | None:
        row = self._execute(_BY_EXTERNAL_ID, self._study, external_id).fetchone()
        return self._participant(row) if row else None

    def in_progress(self) -> list[Participant]:
        rows = self._execute(_BY_STATE, self._study, State.IN_PROGRESS.value).fetchall()
        return [self._participant(row) for row in rows]

    def add(self, participant: Participant, condition: str | None) -> None:
        """Store a newcomer as a source with a random name, of the form that archives take for a pseudonym."""
        [(participant.source_id,)] = self._execute(
            "INSERT INTO sources (study_id, name, kind, condition) VALUES (?, ?, 'person', ?) RETURNING id",
            self._study,
            f"person-{secrets.token_hex(6)}",
            condition,
        ).fetchall()
        self._execute(
            "INSERT INTO participants (study_id, source_id, version_id, external_id, token, consented_at, "
            "seen_at, place_until, agenda, answered, failed_checks, state) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 'in_progress')",
            self._study,
            participant.source_id,
            participant.version_id,
            participant.external_id,
            participant.token,
            participant.consented_at,
            participant.seen_at,
            participant.place_until,
            to_json(participant.agenda).decode(),
        )

    def save(self, participant: Participant) -> None:
        """Store a participant's progress. Their state is not part of it."""
        self._execute(
            "UPDATE participants SET seen_at = ?, place_until = ?, answered = ?, failed_checks = ?, "
            "agenda = ? WHERE source_id = ?",
            participant.seen_at,
            participant.place_until,
            participant.answered,
            participant.failed_checks,
            to_json(participant.agenda).decode(),
            participant.source_id,
        )

    def move(self, participant: Participant, state: State, terms: Terms) -> None:
        """Make a transition. Pay and the completion code are recorded when first earned, and never change."""
        if state not in TRANSITIONS[participant.state]:
            raise ValueError(f"A session that is {participant.state} cannot become {state}.")
        if participant.state not in EARNED:
            participant.code = terms.code
            participant.ended_version_id = terms.version_id
            participant.place_until = FOR_GOOD if state in EARNED else 0
            if state in EARNED:
                sql = "INSERT INTO payments (study_id, source_id, amount) VALUES (?, ?, ?)"
                self._execute(sql, self._study, participant.source_id, terms.amount)
        participant.state = state
        self._execute(
            "UPDATE participants SET state = ?, code = ?, ended_version_id = ?, place_until = ? "
            "WHERE source_id = ?",
            state.value,
            participant.code,
            participant.ended_version_id,
            participant.place_until,
            participant.source_id,
        )

    def add_answer(
        self,
        participant: Participant,
        asked: Asked,
        rows: Sequence[tuple[Any, ...]],
        number: int,
        seconds: float | None,
    ) -> None:
        """Store the `rows_of_answer` to a question, under the answer's number."""
        shared = (self._study, participant.source_id, asked[-1], number, seconds, now())
        sql = _in_dialect(_ADD_ANSWER, self._database.is_sqlite)
        if len(rows) == 1:
            self._cursor.execute(sql, shared + rows[0])
        else:
            self._cursor.executemany(sql, [shared + row for row in rows])

    def history(self, participant: Participant) -> list[Asked]:
        """The questions answered, oldest first."""
        sql = (
            "SELECT kind, anchor_id, left_id, right_id, options, reason FROM answers "
            "WHERE id IN (SELECT min(id) FROM answers WHERE source_id = ? GROUP BY answer) ORDER BY id"
        )
        questions: list[Asked] = []
        for kind, anchor, left, right, options, reason in self._execute(
            sql, participant.source_id
        ).fetchall():
            if kind is None:
                questions.append((anchor, left, right, reason))
            elif kind in WITHOUT_ANCHOR:
                questions.append((*from_json(options), reason))
            else:
                questions.append((anchor, *from_json(options), reason))
        return questions

    def lock_places(self, *, wait: bool = True) -> None:
        """Make other servers wait with their newcomers until this transaction ends.

        A caller who has read a participant must not `wait`. Closing takes this lock first and the
        participants' rows after it, so the two would deadlock.
        """
        sql = "SELECT revision FROM surveys WHERE study_id = ? FOR UPDATE"
        row = self._execute(sql if wait else f"{sql} SKIP LOCKED", self._study).fetchone()
        if row is None or row[0] != self._revision:
            raise OutdatedError

    def arrival_number(self) -> int:
        """A number for a newcomer that nobody else has. An erasure takes a row, and leaves a mark or more."""
        count = "(SELECT count(*) FROM {} WHERE study_id = ?)"
        sql = f"SELECT {count.format('participants')} + {count.format('erasures')}"
        return int(self._execute(sql, self._study, self._study).fetchone()[0])

    def places_taken(self, moment: int) -> int:
        sql = "SELECT count(*) FROM participants WHERE study_id = ? AND place_until > ?"
        return int(self._execute(sql, self._study, moment).fetchone()[0])

    def place_holders(self, moment: int) -> list[PlaceHolder]:
        """In order of arrival."""
        sql = (
            "SELECT token, state, answered, seen_at - consented_at FROM participants "
            "WHERE study_id = ? AND place_until > ? ORDER BY source_id"
        )
        return [PlaceHolder(*row) for row in self._execute(sql, self._study, moment).fetchall()]

    def release_place(self, token: str) -> None:
        self._execute("UPDATE participants SET place_until = 0 WHERE token = ?", token)

    def close_survey(self) -> None:
        """Admit nobody more. The caller ends the sessions in progress, in this same transaction."""
        sql = "UPDATE surveys SET state = 'closed', revision = revision + 1 WHERE study_id = ?"
        self._execute(sql, self._study)

    def _participant(self, row: Sequence[Any]) -> Participant:
        revision, *fields, state, agenda = row
        if revision != self._revision:
            raise OutdatedError
        fields += State(state), from_json(agenda)
        return Participant(*fields)

    def _execute(self, sql: str, *values: object) -> Cursor:
        return self._cursor.execute(_in_dialect(sql, self._database.is_sqlite), values)


@cache
def _in_dialect(sql: str, is_sqlite: bool) -> str:
    # SQLite has one writer at a time, and so no row locks.
    return sql.partition(" FOR UPDATE")[0] if is_sqlite else sql.replace("?", "%s")


class RosterEntry(NamedTuple):
    """A participant as the researcher sees them. `status` is their state, or `ABANDONED`."""

    pseudonym: str
    external_id: str
    status: str
    answered: int
    failed_checks: int
    consented_at: int
    seen_at: int
    version_id: int
    place_until: int
    code: str | None
    amount: float | None


class Headcount(NamedTuple):
    """How far a survey has come. `spent` includes the pay of participants who were erased."""

    finished: int
    answering: int
    left: int
    spent: float


def _status() -> Any:
    has_lapsed = (ParticipantRow.state == State.IN_PROGRESS.value) & (ParticipantRow.place_until <= now())
    return case((has_lapsed, ABANDONED), else_=ParticipantRow.state).label("status")


def roster(connection: Connection, study: int) -> list[RosterEntry]:
    """Every participant, in order of arrival."""
    query = (
        select(
            SourceRow.name,
            ParticipantRow.external_id,
            _status(),
            ParticipantRow.answered,
            ParticipantRow.failed_checks,
            ParticipantRow.consented_at,
            ParticipantRow.seen_at,
            ParticipantRow.version_id,
            ParticipantRow.place_until,
            ParticipantRow.code,
            PaymentRow.amount,
        )
        .join_from(ParticipantRow, SourceRow)
        .outerjoin(PaymentRow, PaymentRow.source_id == SourceRow.id)
        .where(ParticipantRow.study_id == study)
        .order_by(SourceRow.id)
    )
    return [RosterEntry(*row) for row in connection.execute(query)]


def headcount(connection: Connection, study: int) -> Headcount:
    query = select(_status(), func.count())
    rows = connection.execute(query.where(ParticipantRow.study_id == study).group_by("status")).all()
    people: Counter[str] = Counter(dict(rows))
    finished = sum(people[state] for state in EARNED)
    answering = people[State.IN_PROGRESS]
    spent = connection.scalar(select(func.sum(PaymentRow.amount)).where(PaymentRow.study_id == study))
    return Headcount(
        finished=finished,
        answering=answering,
        left=people.total() - finished - answering,
        spent=spent or 0.0,
    )


def answered_by_version(connection: Connection, study: int) -> dict[int, int]:
    """How many answers were given under each version of the settings."""
    query = select(ParticipantRow.version_id, func.sum(ParticipantRow.answered))
    answering = query.where(ParticipantRow.study_id == study, ParticipantRow.answered > 0)
    return dict(connection.execute(answering.group_by(ParticipantRow.version_id)).all())


def pseudonym_of(connection: Connection, study: int, external_id: str) -> str | None:
    query = select(SourceRow.name).join_from(ParticipantRow, SourceRow)
    return connection.scalar(
        query.where(ParticipantRow.study_id == study, ParticipantRow.external_id == external_id)
    )


def failed_loads(connection: Connection, study: int) -> Counter[int]:
    """For how many participants each item failed to load, by its row id."""
    query = select(ParticipantRow.agenda).where(
        ParticipantRow.study_id == study, ParticipantRow.agenda.not_like('%"broken":[]%')
    )
    return Counter(item for agenda in connection.scalars(query) for item in json.loads(agenda)["broken"])


def newest_answer(connection: Connection, study: int) -> int | None:
    """The row id of a study's latest answer, if it has any."""
    newest = select(func.max(AnswerRow.id)).where(AnswerRow.source_id == SourceRow.id).scalar_subquery()
    row_id: int | None = connection.scalar(select(func.max(newest)).where(SourceRow.study_id == study))
    return row_id


def exclusion_stamp(connection: Connection, study: int) -> tuple[int | None, ...]:
    """Changes when a source is excluded or restored."""
    query = select(func.count(SourceRow.exclusion), func.max(SourceRow.excluded_at))
    return tuple(connection.execute(query.where(SourceRow.study_id == study)).one())
