"""Which questions a participant gets: fresh ones, with repeats and checks mixed in.

An agenda is plain JSON, stored with the participant:

- `queue`: the questions to come, each as [serial, first, second, third, reason], with the items as shown;
- `issued`: the last serial given out;
- `total`: how many questions the participant is to answer;
- `broken`: the items that failed to load for them;
- `dropped`: the serials of questions taken back unanswered.
"""

import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

from triplet_pald.settings.model import Settings
from triplet_pald.store.survey_ledger import Asked
from triplet_pald.triplets import Reason

Agenda = dict[str, Any]

UPCOMING = 3
"""Questions shown to the page beyond the present one."""
_QUEUED = 12
"""Topping up reads the participant's history, so it is done for several questions at once."""
_TRIES = 40


def new_agenda(settings: Settings) -> Agenda:
    return {"queue": [], "issued": 0, "total": settings.answers_per_participant, "broken": [], "dropped": []}


def drop_questions_on(agenda: Agenda, items: Set[int]) -> None:
    for entry in agenda["queue"][:]:
        if not items.isdisjoint(entry[1:4]):
            agenda["queue"].remove(entry)
            agenda["dropped"].append(entry[0])


def runs_low(agenda: Agenda, answered: int) -> bool:
    queued = len(agenda["queue"])
    return queued <= UPCOMING and answered + queued < agenda["total"]


class Planner:
    """Tops up one agenda. `draw` gives fresh questions; `unusable` are retired or broken items."""

    def __init__(
        self, settings: Settings, in_use: Sequence[int], unusable: Set[int], draw: Callable[[], Asked]
    ) -> None:
        self._settings, self._unusable, self._draw = settings, unusable, draw
        self._usable = [item for item in in_use if item not in unusable] if unusable else in_use
        self._is_odd = settings.is_odd_one_out

    def top_up(self, agenda: Agenda, history: list[Asked]) -> None:
        settings, queue = self._settings, agenda["queue"]
        asked = history + [tuple(entry[1:]) for entry in queue]
        reasons = Counter(question[3] for question in asked)
        seen = {self._key(question) for question in asked if question[3] != Reason.CHECK}
        possible = math.comb(len(self._usable), 3) * (1 if self._is_odd else 3)
        possible += sum(not self._unusable.isdisjoint(key) for key in seen) if self._unusable else 0
        total = min(
            settings.answers_per_participant, possible + min(settings.repeats, possible) + settings.checks
        )
        while len(asked) < total and len(queue) < _QUEUED and len(self._usable) >= 3:
            checks = settings.checks - reasons[Reason.CHECK]
            repeats = settings.repeats - reasons[Reason.REPEAT]
            # Each remaining position is equally likely to hold a check. Repeats wait for the second half.
            lot = random.random() * (total - len(asked))
            question = None
            if lot < checks:
                question = self._check()
            elif lot < checks + repeats and len(asked) >= min(total // 2, total - checks - repeats):
                question = self._repeat(asked)
            question = question or self._fresh(seen) or (self._repeat(asked) if repeats else None)
            if question is None:
                break
            asked.append(question)
            reasons[question[3]] += 1
            agenda["issued"] += 1
            queue.append([agenda["issued"], *self._shuffled(question)])
        agenda["total"] = total if len(queue) == _QUEUED else len(asked)

    def _key(self, question: Sequence[int]) -> tuple[int, ...]:
        """The same for the same question, however it is laid out."""
        first, second, third = question[:3]
        if self._is_odd:
            return tuple(sorted((first, second, third)))
        return (first, second, third) if second < third else (first, third, second)

    def _shuffled(self, question: Asked) -> Asked:
        first, second, third, reason = question
        if self._is_odd:
            first, second, third = random.sample((first, second, third), 3)
        return (first, second, third, reason) if random.getrandbits(1) else (first, third, second, reason)

    def _check(self) -> Asked:
        twice, other = random.sample(self._usable, 2)
        return twice, twice, other, Reason.CHECK

    def _repeat(self, asked: list[Asked]) -> Asked | None:
        repeated = {self._key(question) for question in asked if question[3] == Reason.REPEAT}
        earlier = [
            question
            for question in asked
            if question[3] != Reason.CHECK
            and self._key(question) not in repeated
            and self._unusable.isdisjoint(question[:3])
        ]
        # From the older half, so that the first answer is no longer fresh in mind.
        return (*random.choice(earlier[: len(earlier) // 2 + 1])[:3], Reason.REPEAT) if earlier else None

    def _fresh(self, seen: set[tuple[int, ...]]) -> Asked | None:
        for question in self._candidates():
            if (key := self._key(question)) not in seen and self._unusable.isdisjoint(key):
                seen.add(key)
                return question
        return None

    def _candidates(self) -> Iterator[Asked]:
        for _ in range(_TRIES):
            yield self._draw()
        # Few questions can be left, so go through them all.
        for first, second, third in itertools.permutations(random.sample(self._usable, len(self._usable)), 3):
            yield first, second, third, Reason.RANDOM
