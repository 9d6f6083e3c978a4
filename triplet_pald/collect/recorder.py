"""Stores what an oracle gives as it arrives, and holds the source's lease meanwhile."""

import secrets
import threading
import time
from collections import Counter
from typing import Self

import numpy as np
from sqlalchemy import Connection

from triplet_pald.arrays import Floats
from triplet_pald.collect.oracle import Oracle
from triplet_pald.errors import StoreError
from triplet_pald.progress import Progress
from triplet_pald.sampling.question_kinds import Question, Reply, Task
from triplet_pald.store import answers, leases, measurements, studies
from triplet_pald.store.database import Database
from triplet_pald.store.measurements import Measurement
from triplet_pald.store.tables import now
from triplet_pald.triplets import Source, new_answer_numbers

_SAVE_SECONDS = 0.25
_UNSTORED_CALLS = "unstored_calls"
"""The entry in a source's usage for the calls that count against its budget but left no answer."""

_AnswerFields = tuple[Question, Reply, float, int]
"""A question, its reply, the seconds that it took, and when it was answered."""


class Recorder:
    """A context in which one run has a source to itself. Whatever was added is saved when it ends.

    The `add_` methods only append to a buffer, so they cannot fail halfway through a batch. The run's own
    thread saves the buffers four times a second in `save_if_due`, because SQLite's driver is slow on a thread
    that has to contend for the GIL. A second thread steps in while a call takes longer than that.

    Attributes
    ----------
    source : int
        The source's row id.
    item_ids : dict
        The row id of each item in use.
    calls : int
        The calls of this run.
    usage : dict
        What the source has used over all runs, such as tokens, as of the last save.
    unstored_calls : int
        The calls of earlier runs that count against the budget though their answers were not stored.
    """

    def __init__(self, database: Database, study: int, name: str, oracle: Oracle, progress: Progress) -> None:
        self.database = database
        self.study = study
        self.name = name
        self.calls = 0
        self.measured_kind = ""
        self._oracle = oracle
        self._progress = progress
        self._lease_holder = secrets.token_hex(8)

        self._answers: list[_AnswerFields] = []
        self._held_answers: list[_AnswerFields] = []
        self._vectors: list[Measurement] = []
        self._pairs: list[float] = []  # Flat, for speed: item, other item, value, item, …
        self._saved_usage: Counter[str] = oracle.usage.copy()

        self._saving = threading.Lock()
        self._ended = threading.Event()
        self._background_failure: StoreError | None = None

    def __enter__(self) -> Self:
        if not self._take_lease():
            self._progress.say(f"Waiting for another run of {self.name} on this study to end.")
            while not self._take_lease():
                time.sleep(_SAVE_SECONDS)
        self._saved_at = time.monotonic()
        self._next_save = self._saved_at + _SAVE_SECONDS
        self._background = threading.Thread(target=self._save_during_slow_calls, daemon=True)
        self._background.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        try:
            self._background.join()
            self._save(release=True)
        except KeyboardInterrupt:
            # A second Ctrl-C, meant for a call that hangs, must not cost the last answers.
            self._save(release=True)
            raise

    def add_answer(self, question: Question, reply: Reply, seconds: float) -> None:
        self._answers.append((question, reply, seconds, now()))
        self.calls += 1

    def hold_answer(self, question: Question, reply: Reply, seconds: float) -> None:
        """Charge the call to the source's budget now, but store its answer only on `keep_held_answers`."""
        self._held_answers.append((question, reply, seconds, now()))
        self.calls += 1

    def keep_held_answers(self) -> None:
        with self._saving:
            self._answers += self._held_answers
            self._held_answers = []

    def add_vector(self, item: int, vector: Floats) -> None:
        self._vectors.append(Measurement(item, vector))
        self.calls += 1

    def add_pair(self, item: int, other: int, value: float) -> None:
        """Add the distance or similarity between two items, which are given by their row ids."""
        self._pairs += (item, other, value)
        self.calls += 1

    def save_if_due(self) -> bool:
        """Save if a quarter of a second has passed, and say whether it had."""
        if time.monotonic() < self._next_save:
            return False
        if self._background_failure:
            raise self._background_failure
        self._save()
        self._next_save = time.monotonic() + _SAVE_SECONDS
        return True

    def show_progress(self, done_share: float) -> None:
        self._progress.update(f"{self.calls:,} calls", done_share)

    def _take_lease(self) -> bool:
        with self.database.writing() as connection:
            if self.name == self._oracle.name and self._oracle.name_with_path:
                # Answers that are stored under a model's whole path must not be paid for again.
                leases.rename_function(connection, self.study, self._oracle.name_with_path, self.name)
            (self.source,) = studies.add_sources(
                self.database, connection, self.study, [Source(self.name, "function")]
            )
            self.item_ids = studies.item_ids(connection, self.study)
            self._note_totals(leases.add_usage(connection, self.source, {}))
            return leases.hold_lease(connection, self.source, self._lease_holder)

    def _note_totals(self, totals: dict[str, int]) -> None:
        self.unstored_calls = totals.pop(_UNSTORED_CALLS, 0)
        self.usage = totals

    def _save_during_slow_calls(self) -> None:
        while not self._ended.wait(_SAVE_SECONDS):
            if time.monotonic() - self._saved_at > 2 * _SAVE_SECONDS:
                try:
                    self._save()
                except StoreError as error:
                    self._background_failure = error

    def _save(self, *, release: bool = False) -> None:
        """Store the buffers and renew the lease, in one transaction."""
        with self._saving:
            # Copies, since the run's thread may add more meanwhile.
            new_answers, vectors, pairs = self._answers[:], self._vectors[:], self._pairs[:]
            usage = self._oracle.usage.copy()
            usage[_UNSTORED_CALLS] = len(self._held_answers)
            change = {kind: count - self._saved_usage[kind] for kind, count in usage.items()}
            committing = False
            try:
                with self.database.writing() as connection:
                    self._insert_answers(connection, new_answers)
                    measurements.add_measurements(
                        connection, self.source, self.measured_kind, vectors + _grouped_by_item(pairs)
                    )
                    self._note_totals(leases.add_usage(connection, self.source, change))
                    has_lease = leases.hold_lease(connection, self.source, self._lease_holder)
                    if release:
                        leases.release_lease(connection, self.source, self._lease_holder)
                    committing = True
            except StoreError:
                committing = False
                raise
            finally:
                # Ctrl-C during the commit takes effect after it, and the rows must not then be saved again.
                if committing:
                    del self._answers[: len(new_answers)]
                    del self._vectors[: len(vectors)]
                    del self._pairs[: len(pairs)]
                    self._saved_usage = usage
                    self._saved_at = time.monotonic()
        if not has_lease and not release:
            raise StoreError(f"Another run of {self.name} has taken over this study. Nothing was lost.")

    def _insert_answers(self, connection: Connection, rows: list[_AnswerFields]) -> None:
        if not rows:
            return
        questions, replies, seconds, at = zip(*rows, strict=True)
        triplets = Task.ranking(self._oracle.options).answers(
            list(self.item_ids),
            questions,
            replies,
            answer=new_answer_numbers(len(rows)),
            seconds=np.round(seconds, 6),
            answered_at=np.array(at, np.int64),
        )
        answers.add_answers(connection, self.study, triplets, list(self.item_ids.values()), [self.source])


def _grouped_by_item(pairs: list[float]) -> list[Measurement]:
    """One measurement for each item, with its values to all the others that it was paired with."""
    if not pairs:
        return []
    item, other, value = np.array(pairs).reshape(-1, 3).T
    order = np.argsort(item, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(item[order])) + 1)
    return [Measurement(int(item[rows[0]]), value[rows], other[rows].astype(int)) for rows in groups]
