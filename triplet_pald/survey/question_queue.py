"""Fresh questions, ready before they are needed."""

import logging
import threading
import time
from collections import deque
from random import Random

import numpy as np

from triplet_pald.errors import TripletPaldError
from triplet_pald.sampling.uniform import random_option_sets
from triplet_pald.store.survey_participants import Asked
from triplet_pald.study import Study
from triplet_pald.survey import jobs
from triplet_pald.survey.snapshot import Snapshot
from triplet_pald.survey.workers import Worker

_SMALLEST_BATCH, _LARGEST_BATCH = 200, 20_000
_REST_SECONDS, _REST_AFTER_FAILURE_SECONDS = 1.0, 30.0

_log = logging.getLogger(__name__)


class QuestionQueue:
    """A survey's fresh questions. Those who began under earlier settings may need fewer or more options."""

    def __init__(self, study: Study, sampler: Worker | None) -> None:
        self._study = study
        self._sampler = sampler
        self._batches: dict[int, _Batches] = {}

    def draw(self, snapshot: Snapshot, options: int, random: Random) -> Asked:
        """An item and so many others. This never waits for the sampler. `random` seeds any new batch."""
        if options not in self._batches:
            self._batches.setdefault(options, _Batches(self._study, self._sampler, options))
        return self._batches[options].draw(snapshot, random)


class _Batches:
    """The sampler's latest batch, which a worker renews once half is used. Random questions fill any gap."""

    def __init__(self, study: Study, sampler: Worker | None, options: int) -> None:
        self._study = study
        self._sampler = sampler
        self._options = options
        self._lock = threading.Lock()
        self._batch: deque[Asked] = deque()
        self._random: list[Asked] = []
        self._items: list[int] = []
        self._drawn = 0
        self._batch_size = _SMALLEST_BATCH
        self._renew_at: float | None = 0.0
        """When the next batch may be asked for. None while one is being made."""

    def draw(self, snapshot: Snapshot, random: Random) -> Asked:
        with self._lock:
            if self._items is not snapshot.in_use:
                self._items = snapshot.in_use
                self._random = []
            if self._sampler and snapshot.settings.sampling == "adaptive":
                self._drawn += 1
                self._renew_if_low(self._sampler, random)
                while self._batch:
                    question = self._batch.popleft()
                    # A batch has fewer options if it was made while there were too few items.
                    if len(question) == self._options + 2 and snapshot.askable.issuperset(question[:-1]):
                        return question
            if not self._random:
                generator = np.random.default_rng(random.getrandbits(64))
                questions = random_option_sets(len(self._items), 1024, generator, options=self._options)
                self._random = jobs.by_row_id(questions, self._items)
            return self._random.pop()

    def _renew_if_low(self, sampler: Worker, random: Random) -> None:
        is_rested = self._renew_at is not None and self._renew_at <= time.monotonic()
        if is_rested and len(self._batch) <= self._batch_size // 2:
            self._renew_at = None
            threading.Thread(target=self._renew, args=[sampler, random.getrandbits(64)], daemon=True).start()

    def _renew(self, sampler: Worker, seed: int) -> None:
        batch = []
        rest = _REST_SECONDS
        drawn_before = self._drawn
        try:
            batch = sampler.run(jobs.question_batch, self._study.name, self._batch_size, seed, self._options)
        except TripletPaldError as error:
            rest = _REST_AFTER_FAILURE_SECONDS
            if not sampler.is_stopped:
                _log.warning("Questions for %r are random until a refit works: %s", self._study.name, error)
        with self._lock:
            if batch:
                self._batch = deque(batch)
            # Half a batch should outlast the rest and the next refit.
            wanted = max(4 * (self._drawn - drawn_before), len(self._items), _SMALLEST_BATCH)
            self._batch_size = min(wanted, _LARGEST_BATCH)
            self._renew_at = time.monotonic() + rest
