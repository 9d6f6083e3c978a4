"""Which questions a participant gets: fresh ones, with repeats and attention checks mixed in."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from random import Random

from triplet_pald.store.survey_participants import Agenda, Asked, Entry
from triplet_pald.survey.settings import Settings
from triplet_pald.triplets import Reason

ISSUED_AT_ONCE = 4
"""The page holds the present question and the three that follow."""
_QUEUED = 12
"""Topping up reads the participant's history, so it is done for several questions at once."""
_TRIES = 40


def new_agenda(settings: Settings, arrival: int) -> Agenda:
    total = settings.answers_per_participant
    return Agenda(
        total=total, queue=[], planned=0, issued=0, set_aside=[], dropped=[], broken=[], arrival=arrival
    )


def generator(settings: Settings, agenda: Agenda) -> Random:
    """The source of chance for an agenda's next questions, the same on any server and after a restart.

    It goes by the order of arrival. By platform id, it would let a reader of the archive link ids to answers.
    """
    if "arrival" not in agenda:
        return Random()
    return Random(f"{settings.seed} {agenda['arrival']} {agenda['planned']}")


def issue(agenda: Agenda) -> None:
    """Note that the first questions of the queue are about to be sent."""
    if sent := agenda["queue"][:ISSUED_AT_ONCE]:
        agenda["issued"] = max(agenda["issued"], sent[-1][0])


def take(agenda: Agenda, serial: int) -> Entry | None:
    """Remove a question that is being answered. None if it has its answer already, or was dropped."""
    for entries in (agenda["queue"], agenda["set_aside"]):
        for position, entry in enumerate(entries):
            if entry[0] == serial:
                return entries.pop(position)
    return None


def prune(agenda: Agenda, askable: frozenset[int], answered: int) -> None:
    """Stop asking about items that are out of use, and ask no more questions than remain to be answered."""
    queue = agenda["queue"]
    if out_of_use := [entry for entry in queue if not askable.issuperset(entry[1:-1])]:
        _withdraw(agenda, out_of_use)
    if surplus := queue[agenda["total"] - answered :]:
        _withdraw(agenda, surplus)


def mark_broken(agenda: Agenda, items: Set[int]) -> None:
    """Stop asking about items that failed to load."""
    agenda["broken"] += items
    _withdraw(agenda, [entry for entry in agenda["queue"] if not items.isdisjoint(entry[1:-1])])


def clear_queue(agenda: Agenda) -> None:
    """Stop asking anything."""
    _withdraw(agenda, list(agenda["queue"]))


def _withdraw(agenda: Agenda, entries: list[Entry]) -> None:
    """Take questions off the queue. Those that the page holds may have been answered there already."""
    for entry in entries:
        agenda["queue"].remove(entry)
        if entry[0] <= agenda["issued"]:
            agenda["set_aside"].append(entry)
        else:
            agenda["dropped"].append(entry[0])


def runs_low(agenda: Agenda, answered: int) -> bool:
    queued = len(agenda["queue"])
    return queued < ISSUED_AT_ONCE and answered + queued < agenda["total"]


class Planner:
    """Tops up one agenda.

    Parameters
    ----------
    settings : Settings
        The version that the participant consented to.
    in_use : sequence of int
        The row ids of the survey's items.
    unusable : set of int
        The items that are retired, or broken for this participant.
    draw : callable
        Gives a fresh question, from `random`.
    random : Random
    """

    def __init__(
        self,
        settings: Settings,
        in_use: Sequence[int],
        unusable: Set[int],
        draw: Callable[[Random], Asked],
        random: Random,
    ) -> None:
        self._settings = settings
        self._unusable = unusable
        self._draw = draw
        self._random = random
        self._usable = [item for item in in_use if item not in unusable] if unusable else in_use
        self._shown = settings.items_shown
        self._anchors = 1 if settings.has_anchor else 0

    def top_up(self, agenda: Agenda, history: list[Asked]) -> None:
        """Fill the queue, and lower the total if the items allow no more questions."""
        queue = agenda["queue"]
        asked = history + [tuple(entry[1:]) for entry in queue]
        reasons = Counter(reason for *_, reason in asked)
        seen = {self._key(question) for question in asked if question[-1] != Reason.CHECK}
        total = self._total(seen)
        while len(asked) < total and len(queue) < _QUEUED and len(self._usable) >= self._shown:
            question = self._next(asked, seen, reasons, total)
            if question is None:
                break
            asked.append(question)
            reasons[question[-1]] += 1
            agenda["planned"] += 1
            queue.append([agenda["planned"], *self._shuffled(question)])
        agenda["total"] = total if len(queue) == _QUEUED else len(asked)

    def _total(self, seen: set[tuple[int, ...]]) -> int:
        """The number of questions that the settings ask for, or as many as the items allow."""
        settings = self._settings
        possible = math.comb(len(self._usable), self._shown)
        if settings.has_anchor:
            possible *= self._shown  # Each of a question's items can be the anchor.
        if self._unusable:
            possible += sum(not self._unusable.isdisjoint(key) for key in seen)
        allowed = possible + min(settings.repeats, possible) + settings.checks
        return min(settings.answers_per_participant, allowed)

    def _next(
        self, asked: list[Asked], seen: set[tuple[int, ...]], reasons: Counter[int], total: int
    ) -> Asked | None:
        """Each remaining position is equally likely to hold a check. Repeats wait for the second half."""
        checks_due = max(self._settings.checks - reasons[Reason.CHECK], 0)
        repeats_due = max(self._settings.repeats - reasons[Reason.REPEAT], 0)
        lot = self._random.random() * (total - len(asked))
        if lot < checks_due:
            return self._check()
        may_repeat = len(asked) >= min(total // 2, total - checks_due - repeats_due)
        if may_repeat and lot < checks_due + repeats_due and (repeat := self._repeat(asked)):
            return repeat
        if fresh := self._fresh(seen):
            return fresh
        return self._repeat(asked) if repeats_due else None

    def _key(self, question: Sequence[int]) -> tuple[int, ...]:
        """The same for the same question, however it is laid out."""
        return *question[: self._anchors], *sorted(question[self._anchors : -1])

    def _shuffled(self, question: Asked) -> Asked:
        options = list(question[self._anchors : -1])
        self._random.shuffle(options)
        return *question[: self._anchors], *options, question[-1]

    def _check(self) -> Asked:
        """One item is shown twice. Where there is an anchor, it is that one."""
        twice, *others = self._random.sample(self._usable, self._shown - 1)
        return twice, twice, *others, Reason.CHECK

    def _repeat(self, asked: list[Asked]) -> Asked | None:
        repeated = {self._key(question) for question in asked if question[-1] == Reason.REPEAT}
        earlier = [
            question
            for question in asked
            if question[-1] != Reason.CHECK
            and self._key(question) not in repeated
            and self._unusable.isdisjoint(question[:-1])
        ]
        if not earlier:
            return None
        # It comes from the older half, so that the first answer is no longer fresh in mind.
        *items, _ = self._random.choice(earlier[: len(earlier) // 2 + 1])
        return *items, Reason.REPEAT

    def _fresh(self, seen: set[tuple[int, ...]]) -> Asked | None:
        for question in self._candidates():
            key = self._key(question)
            if key not in seen and self._unusable.isdisjoint(key):
                seen.add(key)
                return question
        return None

    def _candidates(self) -> Iterator[Asked]:
        for _ in range(_TRIES):
            yield self._draw(self._random)
        # Few questions can be left, so go through them all.
        items = self._random.sample(self._usable, len(self._usable))
        for chosen in itertools.combinations(items, self._shown):
            for first in range(self._shown):
                yield *chosen[first:], *chosen[:first], Reason.RANDOM
