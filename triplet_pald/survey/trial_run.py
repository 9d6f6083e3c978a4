"""A survey that can be walked through in any state, and that records nothing."""

import copy
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from triplet_pald.store.survey_participants import (
    Asked,
    Participant,
    ParticipantStore,
    PlaceHolder,
)
from triplet_pald.survey.flow import PageReply, ParticipantFlow
from triplet_pald.survey.management import Survey
from triplet_pald.survey.question_queue import QuestionQueue
from triplet_pald.survey.snapshot import Snapshot

T = TypeVar("T")

_VISITORS_KEPT = 100


class PreviewFlow(ParticipantFlow):
    """Its link may be passed around, so it gives away neither the completion code nor the redirect."""

    def __init__(self, survey: Survey) -> None:
        super().__init__(survey, QuestionQueue(survey.study, sampler=None))
        self._store = _MemoryStore()
        self._lock = threading.Lock()

    def _transact(
        self, step: Callable[..., T], *arguments: object, check: bool = False
    ) -> tuple[Snapshot, T]:
        snapshot = self.survey.current()
        with self._lock:
            return snapshot, step(self._store, snapshot, *arguments)

    def _is_open(self, snapshot: Snapshot) -> bool:
        return True

    def _ending(self, snapshot: Snapshot, participant: Participant) -> PageReply:
        return {"outcome": participant.state.value, "code": "PREVIEW", "redirect": None}


class _MemoryStore(ParticipantStore):
    """Keeps the latest visitors, always has room, and runs no statement."""

    def __init__(self) -> None:
        self._visits: OrderedDict[str, tuple[Participant, list[Asked]]] = OrderedDict()
        self._study = 0

    def by_token(self, token: str) -> Participant | None:
        if token not in self._visits:
            return None
        participant, _ = self._visits[token]
        return copy.deepcopy(participant)

    def by_external_id(self, external_id: str) -> Participant | None:
        for participant, _ in self._visits.values():
            if participant.external_id == external_id:
                return copy.deepcopy(participant)
        return None

    def add(self, participant: Participant, condition: str | None) -> None:
        self._visits[participant.token] = (participant, [])
        if len(self._visits) > _VISITORS_KEPT:
            self._visits.popitem(last=False)

    def save(self, participant: Participant) -> None:
        self._visits[participant.token] = (participant, self.history(participant))

    def add_answer(
        self,
        participant: Participant,
        asked: Asked,
        rows: Sequence[tuple[Any, ...]],
        number: int,
        seconds: float | None,
    ) -> None:
        self.history(participant).append(asked)

    def history(self, participant: Participant) -> list[Asked]:
        _, asked = self._visits[participant.token]
        return asked

    def arrival_number(self) -> int:
        return secrets.randbits(32)

    def lock_places(self, *, wait: bool = True) -> None:
        pass

    def places_taken(self, moment: int) -> int:
        return 0

    def place_holders(self, moment: int) -> list[PlaceHolder]:
        return []

    def _execute(self, sql: str, *values: object) -> None:
        pass
