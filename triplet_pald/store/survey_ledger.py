"""The statements of a participant's request. They go straight to the driver, since each answer runs them."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic_core import from_json, to_json

from triplet_pald.store.shared_commits import Cursor

AnswerValues = tuple[int, int, int, int, int, int, float | None, int]
"""anchor, left and right (row ids), choice, reason, answer, seconds, answered_at."""
Asked = tuple[int, int, int, int]
"""anchor, left and right (row ids), and the reason."""

_FIXED = "source_id, version_id, external_id, token, consented_at"
_CHANGING = ("seen_at", "place_until", "answered", "failed_checks", "outcome", "agenda")
_FIND = (
    f"SELECT revision, {_FIXED}, {', '.join(_CHANGING)} FROM participants JOIN surveys USING (study_id) "
    "WHERE study_id = ? AND {} = ? FOR UPDATE OF participants"
)
_BY_TOKEN, _BY_EXTERNAL_ID = _FIND.format("token"), _FIND.format("external_id")
_SAVE = f"UPDATE participants SET {' = ?, '.join(_CHANGING)} = ? WHERE source_id = ?"


@dataclass(slots=True)
class Participant:
    """One person's way through a survey. They hold a place until `place_until`, and have an `outcome` once
    they are through."""

    source_id: int
    version_id: int
    external_id: str
    token: str
    consented_at: int
    seen_at: int
    place_until: int
    answered: int
    failed_checks: int
    outcome: str | None
    agenda: dict[str, Any]


class OutdatedError(Exception):
    """The survey has changed since the caller read it."""


class Ledger:
    """One survey's participants, within one transaction, for a caller who knows it at one revision."""

    def __init__(self, cursor: Cursor, is_sqlite: bool, study: int, revision: int) -> None:
        self._cursor, self._is_sqlite, self._study, self._revision = cursor, is_sqlite, study, revision

    def by_token(self, token: str) -> Participant | None:
        return self._find(_BY_TOKEN, token)

    def by_external_id(self, external_id: str) -> Participant | None:
        return self._find(_BY_EXTERNAL_ID, external_id)

    def lock_places(self) -> None:
        """Make other servers wait with their newcomers until this transaction ends."""
        sql = "SELECT revision FROM surveys WHERE study_id = ? FOR UPDATE"
        if self._run(sql, self._study).fetchone()[0] != self._revision:
            raise OutdatedError

    def places_taken(self, now: int) -> int:
        sql = "SELECT count(*) FROM participants WHERE study_id = ? AND place_until > ?"
        return int(self._run(sql, self._study, now).fetchone()[0])

    def place_holders(self, now: int) -> list[tuple[str, int, int]]:
        """Each one's token, number of answers, and time from consent to the last of them."""
        sql = (
            "SELECT token, answered, seen_at - consented_at FROM participants WHERE study_id = ? AND "
            "place_until > ? ORDER BY source_id"
        )
        return list(self._run(sql, self._study, now).fetchall())

    def release_place(self, token: str) -> None:
        self._run("UPDATE participants SET place_until = 0 WHERE token = ?", token)

    def add(self, who: Participant) -> None:
        """Store a newcomer as a source with a random name, of the form that archives take for a pseudonym."""
        sql = "INSERT INTO sources (study_id, name, kind) VALUES (?, ?, 'person') RETURNING id"
        [(who.source_id,)] = self._run(sql, self._study, f"person-{secrets.token_hex(6)}").fetchall()
        self._run(
            f"INSERT INTO participants (study_id, {_FIXED}, {', '.join(_CHANGING)}) VALUES (?{', ?' * 11})",
            *(self._study, who.source_id, who.version_id, who.external_id, who.token, who.consented_at),
            *_changing(who),
        )

    def save(self, who: Participant) -> None:
        self._run(_SAVE, *_changing(who), who.source_id)

    def history(self, who: Participant) -> list[Asked]:
        """One triplet for each question answered, oldest first."""
        sql = (
            "SELECT answer, anchor_id, left_id, right_id, reason FROM answers WHERE source_id = ? ORDER BY id"
        )
        return list({row[0]: row[1:] for row in self._run(sql, who.source_id).fetchall()}.values())

    def add_answer(self, who: Participant, rows: Sequence[AnswerValues]) -> None:
        sql = (
            "INSERT INTO answers (study_id, source_id, anchor_id, left_id, right_id, choice, reason, answer, "
            "seconds, answered_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        )
        for row in rows:
            self._run(sql, self._study, who.source_id, *row)

    def _find(self, sql: str, value: str) -> Participant | None:
        row = self._run(sql, self._study, value).fetchone()
        if row is None:
            return None
        if row[0] != self._revision:
            raise OutdatedError
        return Participant(*(*row[1:-1], from_json(row[-1])))

    def _run(self, sql: str, *values: object) -> Cursor:
        return self._cursor.execute(_in_dialect(sql, self._is_sqlite), values)


def _changing(who: Participant) -> tuple[object, ...]:
    agenda = to_json(who.agenda).decode()
    return who.seen_at, who.place_until, who.answered, who.failed_checks, who.outcome, agenda


@cache
def _in_dialect(sql: str, is_sqlite: bool) -> str:
    # SQLite has one writer at a time, and so no row locks.
    return sql.partition(" FOR UPDATE")[0] if is_sqlite else sql.replace("?", "%s")
