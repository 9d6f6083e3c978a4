"""Long jobs in short transactions, between which a live survey stores its answers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sqlalchemy import Connection

from triplet_pald.store.database import Database

# A writer in another process retries every 25 ms at most for its first 128 ms (SQLite's busy handler), and
# every 100 ms later on. Turns and pauses of these lengths always let it in.
_TURN_SECONDS, _PAUSE_SECONDS, _LONG_PAUSE_SECONDS = 0.08, 0.027, 0.105


class Turns:
    """Paces a long job, so that other writers wait a tenth of a second at most."""

    def __init__(self, database: Database) -> None:
        self._database, self._free_from = database, 0.0
        self.rows = 2000

    @contextmanager
    def writing(self, *, sized: bool = False) -> Iterator[Connection]:
        """One transaction. After one that was `sized` by `rows`, that says how many should fit the next."""
        time.sleep(max(self._free_from - time.monotonic(), 0))
        with self._database.writing() as connection:
            began = time.monotonic()
            yield connection
        took = time.monotonic() - began
        if sized:
            self.rows = int(np.clip(self.rows * _TURN_SECONDS / max(took, _TURN_SECONDS / 4), 2000, 100_000))
        if self._database.is_sqlite:
            pause = _PAUSE_SECONDS if took < 2 * _TURN_SECONDS else _LONG_PAUSE_SECONDS
            self._free_from = time.monotonic() + min(pause, took)
