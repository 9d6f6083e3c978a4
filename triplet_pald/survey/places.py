"""Who gets a place in a study. Network addresses are known here alone, and only in memory."""

import threading
import time
from collections import Counter, OrderedDict

from triplet_pald.settings.model import Settings
from triplet_pald.store.survey_ledger import Ledger

FOR_GOOD = 1 << 62
"""The `place_until` of those who have finished."""

_NEWCOMERS_AN_HOUR = 10_000
_HUMAN_PACE = 250_000
"""No person keeps up less than this many microseconds an answer."""


class RateLimit:
    """At most `count` events for a key in each span of `seconds` from its first."""

    def __init__(self, count: int, seconds: int) -> None:
        self.count, self.seconds = count, seconds
        self._spans: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self._lock = threading.Lock()

    def allows(self, key: str) -> bool:
        """Counts an event."""
        with self._lock:
            moment = time.monotonic()
            while self._spans and next(iter(self._spans.values()))[0] < moment:
                self._spans.popitem(last=False)
            until, events = self._spans.get(key, (moment + self.seconds, 0))
            self._spans[key] = until, events + 1
            return events < self.count

    def forget(self, key: str) -> None:
        with self._lock:
            self._spans.pop(key, None)


class Places:
    """One address may fill a small study, as a classroom does. But places that it holds in bulk, and has not
    used as a person would, go to newcomers from elsewhere."""

    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._arrivals = RateLimit(_NEWCOMERS_AN_HOUR, 3600)

    def obstacle(self, ledger: Ledger, settings: Settings, address: str, now: int) -> str | None:
        """The outcome for a newcomer who cannot have a place, or None. The ledger's places must be locked."""
        if not self._arrivals.allows(address):
            return "crowded"
        if not settings.max_participants:
            return None
        holders = ledger.place_holders(now)
        addresses = {token: self._addresses[token] for token, _, _ in holders if token in self._addresses}
        if sum(other == address for other in addresses.values()) >= settings.places_per_address:
            return "crowded"
        if len(holders) < settings.max_participants:
            return None
        unused = {
            token: addresses[token]
            for token, answered, span in holders
            if token in addresses and (not answered or span < answered * _HUMAN_PACE)
        }
        hoards = Counter(unused.values())
        for hoarder, size in hoards.most_common(1):
            if size >= hoards[address] + 2 and len(holders) == settings.max_participants:
                ledger.release_place(next(token for token in reversed(unused) if unused[token] == hoarder))
                return None
        return "full"

    def note(self, settings: Settings, token: str, address: str) -> None:
        if settings.max_participants:
            self._addresses[token] = address
