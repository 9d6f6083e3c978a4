"""Who is let in: participants to a study's places, and researchers to the dashboard.

Network addresses are known here alone, and only in memory.
"""

import hashlib
import secrets
import threading
import time
from collections import Counter, OrderedDict

from werkzeug.security import check_password_hash, generate_password_hash

from triplet_pald.errors import InputError
from triplet_pald.store import survey_setup
from triplet_pald.store.database import Database
from triplet_pald.store.survey_participants import ParticipantStore, PlaceHolder, State
from triplet_pald.survey.settings import Settings

LOGIN_SECONDS = 12 * 3600
_SHORTEST_PASSWORD = 10
_NEWCOMERS_AN_HOUR = 10_000
_HUMAN_PACE = 250_000
"""No person keeps up less than this many microseconds an answer."""


class RateLimit:
    """At most `count` events for a key in each span of `seconds` from its first.

    Examples
    --------
    >>> limit = RateLimit(count=2, seconds=60)
    >>> [limit.allows("192.0.2.1") for _ in range(3)]
    [True, True, False]
    """

    def __init__(self, count: int, seconds: int) -> None:
        self.count = count
        self.seconds = seconds
        self._spans: OrderedDict[str, tuple[float, int]] = OrderedDict()
        """For each key, when its span ends and the events in it. The oldest span comes first."""
        self._lock = threading.Lock()

    def allows(self, key: str) -> bool:
        """Count an event, and say whether it is within the limit."""
        with self._lock:
            moment = time.monotonic()
            self._forget_spans_before(moment)
            until, events = self._spans.get(key, (moment + self.seconds, 0))
            self._spans[key] = (until, events + 1)
            return events < self.count

    def forget(self, key: str) -> None:
        with self._lock:
            self._spans.pop(key, None)

    def _forget_spans_before(self, moment: float) -> None:
        while self._spans:
            until, _ = next(iter(self._spans.values()))
            if until >= moment:
                return
            self._spans.popitem(last=False)


class Admission:
    """Gives out one survey's places.

    One address may fill a small study, as a classroom does. But places that it holds in bulk, and has not
    used as a person would, go to newcomers from elsewhere.
    """

    def __init__(self) -> None:
        self._address_of_token: dict[str, str] = {}
        self._arrivals = RateLimit(_NEWCOMERS_AN_HOUR, seconds=3600)

    def claim_place(
        self, store: ParticipantStore, settings: Settings, token: str, address: str, moment: int
    ) -> str | None:
        """Make room for a newcomer, or say why there is none: "crowded" or "full".

        The caller has locked the store's places.
        """
        if not self._arrivals.allows(address):
            return "crowded"
        if not settings.max_participants:
            return None
        holders = store.place_holders(moment)
        if obstacle := self.obstacle(holders, settings, address):
            return obstacle
        if len(holders) == settings.max_participants and (hoarded := self._hoarded_place(holders, address)):
            store.release_place(hoarded)
        self._address_of_token[token] = address
        return None

    def obstacle(self, holders: list[PlaceHolder], settings: Settings, address: str) -> str | None:
        """Why a study with a cap has no place for a newcomer: "crowded" or "full". Nothing is changed."""
        from_here = sum(self._address_of_token.get(holder.token) == address for holder in holders)
        if from_here >= settings.places_per_address:
            return "crowded"
        free = settings.max_participants - len(holders)
        if free < 0 or (free == 0 and self._hoarded_place(holders, address) is None):
            return "full"
        return None

    def _hoarded_place(self, holders: list[PlaceHolder], newcomers_address: str) -> str | None:
        """The token of the newest unused place of the address that has most, if it can spare one."""
        unused = {
            holder.token: self._address_of_token[holder.token]
            for holder in holders
            if holder.token in self._address_of_token and _is_unused(holder)
        }
        if not unused:
            return None
        counts = Counter(unused.values())
        [(hoarder, most)] = counts.most_common(1)
        # After the exchange, the hoarder must still have as many as the newcomer's address.
        if most - 1 < counts[newcomers_address] + 1:
            return None
        return next(token for token in reversed(unused) if unused[token] == hoarder)


def _is_unused(holder: PlaceHolder) -> bool:
    if holder.answered:
        return holder.duration < holder.answered * _HUMAN_PACE
    # Someone whose session was closed before their first answer has earned the place.
    return holder.state == State.IN_PROGRESS


class Access:
    """The dashboard's password and logins. There is no default password.

    They are kept in the database, so that all its servers share them.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._temporary: str | None = None
        self._attempts = RateLimit(count=5, seconds=300)
        self._all_attempts = RateLimit(count=100, seconds=300)

    @property
    def is_locked(self) -> bool:
        return self._hash() is None

    def set_password(self, password: str) -> None:
        """Set a lasting password. This also logs everyone out."""
        if len(password) < _SHORTEST_PASSWORD:
            raise InputError(f"The password needs at least {_SHORTEST_PASSWORD} characters.")
        survey_setup.set_password_hash(self._database, generate_password_hash(password))

    def temporary_password(self) -> str:
        """Make a password that holds while this process runs, unless a password is set."""
        password = secrets.token_urlsafe(12)
        self._temporary = generate_password_hash(password)
        return password

    def may_try(self, address: str) -> bool:
        """Count an attempt to log in, and say whether it is within the limits."""
        return self._attempts.allows(address) and self._all_attempts.allows("")

    def log_in(self, password: str, address: str) -> str | None:
        """A new cookie, if the password is right."""
        hashed = self._hash()
        if hashed is None or not check_password_hash(hashed, password):
            return None
        self._attempts.forget(address)
        cookie = secrets.token_urlsafe(32)
        survey_setup.add_login(self._database, self._digest(cookie), LOGIN_SECONDS)
        return cookie

    def is_logged_in(self, cookie: str) -> bool:
        return survey_setup.has_login(self._database, self._digest(cookie))

    def log_out(self, cookie: str) -> None:
        survey_setup.end_login(self._database, self._digest(cookie))

    def _hash(self) -> str | None:
        return survey_setup.password_hash(self._database) or self._temporary

    def _digest(self, cookie: str) -> str:
        # With the password in it, a login ends when the password changes.
        return hashlib.sha256(f"{self._hash()} {cookie}".encode()).hexdigest()
