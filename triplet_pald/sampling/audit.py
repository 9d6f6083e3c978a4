"""What the plans for a consistent oracle share: many anchors sort side by side, and an audit follows.

A sort takes most answers as implied by transitivity. The audit asks some of those, and ends the plan if one
comes out otherwise.
"""

import math
from array import array
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from triplet_pald.arrays import Ints
from triplet_pald.sampling.plans import Plan
from triplet_pald.sampling.question_kinds import Question
from triplet_pald.triplets import Choice, Reason, Triplets, question_keys
from triplet_pald.wording import counted

_ADAPTIVE, _REPEAT, _RIGHT = int(Reason.ADAPTIVE), int(Reason.REPEAT), int(Choice.RIGHT)

Questioning = Generator[Question, int, None]
"""One anchor's work in one stage. It yields a question, and is sent the `Choice` on it."""


class Order(Protocol):
    """An anchor, and the items that it has sorted, in groups of equally close ones from near to far."""

    anchor: int
    groups: list[list[int]]


class AuditedPlan(Plan):
    """Runs the stages of `_set_up_stages` in turn. Each is an audit, or a task for each of some anchors.

    Parameters
    ----------
    answers : Triplets
        The oracle's stored answers, from which the plan resumes.
    random : Generator
        Draws the questions.
    side_by_side : int
        How many anchors work at a time. Each has one unanswered question.

    Attributes
    ----------
    nearest_only : bool
        Whether the plan seeks only each anchor's nearest items, and not its whole order.
    """

    nearest_only = False

    def __init__(self, answers: Triplets, random: np.random.Generator, side_by_side: int) -> None:
        self._n = len(answers.items)
        self._random = random
        self._side_by_side = side_by_side
        self._asked_keys = array("q", answers.question_keys().tobytes())
        self._audits_due = audit_size(self._n) - audited(answers)
        self._implied_choices: dict[Question, int] = {}
        self._waiting_tasks: Iterator[Questioning] = iter(())
        self._tasks: dict[int, Questioning] = {}
        self._ready: deque[Question] = deque()
        self._stages = self._set_up_stages()

    def forecast(self, source: str, calls_left: int) -> str | None:
        """A sentence on the calls to expect, or None if there is nothing to do."""
        raise NotImplementedError

    def _set_up_stages(self) -> Iterator[str]:
        """Each time it is resumed, set up the next stage and yield its name."""
        raise NotImplementedError

    def take(self, most: int) -> list[Question]:
        while not self.contradicted:
            while len(self._tasks) < self._side_by_side and (task := next(self._waiting_tasks, None)):
                if question := next(task, None):
                    self._tasks[question[0]] = task
                    self._ready.append(question)
            stage_goes_on = self._tasks or self._implied_choices
            if stage_goes_on or next(self._stages, None) is None:
                return [self._ready.popleft() for _ in range(min(most, len(self._ready)))]
        return []

    def give(self, question: Question, choice: int) -> None:
        anchor, _, _, reason = question
        if reason == _ADAPTIVE:
            try:
                self._ready.append(self._tasks[anchor].send(choice))
            except StopIteration:
                del self._tasks[anchor]
        elif choice not in (self._implied_choices.pop(question), Choice.SKIP):
            self.contradicted = True

    def _start_tasks(self, tasks: Iterable[Questioning]) -> None:
        self._waiting_tasks = iter(tasks)

    def _start_first_audit(self, orders: Sequence[Order]) -> None:
        """Ask a tenth of the audit early, which spares most of the cost of a plainly noisy oracle."""
        self._start_audit(orders, self._audits_due - audit_size(self._n) * 9 // 10)

    def _start_last_audit(self, orders: Sequence[Order]) -> None:
        self._start_audit(orders, self._audits_due)

    def _start_audit(self, orders: Sequence[Order], count: int) -> None:
        self._implied_choices = _audit_questions(orders, np.array(self._asked_keys), count, self._random)
        self._ready.extend(self._implied_choices)
        for anchor, left, right, _ in self._implied_choices:
            self._asked_keys.append(_question_key(anchor, left, right, self._n))
        self._audits_due -= len(self._implied_choices)

    def _as_questions(
        self, anchor: int, item: int, insertion: Generator[int, int, int | None]
    ) -> Generator[Question, int, int | None]:
        """Turn an insertion's comparisons of `item` with others into questions, and return its result."""
        n = self._n
        try:
            other = next(insertion)
            while True:
                self._asked_keys.append(_question_key(anchor, item, other, n))
                # Sides vary, so that an oracle that favours one is caught contradicting itself.
                if (anchor + item + other) % 2:
                    choice = yield anchor, item, other, _ADAPTIVE
                else:
                    choice = yield anchor, other, item, _ADAPTIVE
                    if choice <= _RIGHT:
                        choice = _RIGHT - choice
                other = insertion.send(choice)
        except StopIteration as finished:
            position: int | None = finished.value
            return position


def _question_key(anchor: int, left: int, right: int, n: int) -> int:
    """`question_keys` of one question, without NumPy's cost for each call."""
    return (anchor * n + left) * n + right if left < right else (anchor * n + right) * n + left


def calls_between(fewest: float, most: float, calls_left: int) -> str:
    """A range of calls in words, cut off at the budget.

    >>> calls_between(1000, 3000, 2500), calls_between(1000, 3000, 500)
    ('1,000 to 2,500 calls', '500 calls')
    """
    fewest, most = min(round(fewest), calls_left), min(round(most), calls_left)
    return f"{fewest:,} to {most:,} calls" if fewest < most else counted(most, "call")


def sorting_bound(n: int) -> float:
    """n·log₂((n−1)!): the information-theoretic bound on the calls that sort each anchor's order alone."""
    return n * math.lgamma(n) / math.log(2)


def audit_size(n: int) -> int:
    """How many questions to audit: 6% of the sorting bound, from 10 up to 500.

    A sort's own answers never contradict each other, so only questions whose answers it merely implied can
    expose an inconsistent oracle. 500 catch one that errs on 1% of them with probability 1 − 0.99⁵⁰⁰ > 0.99.
    """
    return int(np.clip(0.06 * sorting_bound(n), 10, 500))


def audited(answers: Triplets) -> int:
    """How many questions were asked in an audit, and had only been implied before."""
    keys, is_repeat = answers.question_keys(), answers.reason == Reason.REPEAT
    return len(np.setdiff1d(keys[is_repeat], keys[~is_repeat]))


def _audit_questions(
    orders: Sequence[Order], asked_keys: Ints, count: int, random: np.random.Generator
) -> dict[Question, int]:
    """Up to `count` questions that were not asked before, with the choices that the orders imply."""
    n = len(orders)
    # All the orders end to end, with an entry for each sorted item.
    entries = [
        (order.anchor, item, rank)
        for order in orders
        for rank, group in enumerate(order.groups)
        for item in group
    ]
    if count <= 0 or not entries:
        return {}
    anchor, item, rank = np.array(entries).T
    lengths = np.bincount(anchor, minlength=n)

    # Draw many pairs of entries from one order. Every other pair is 2 or 3 apart, since errors gather at
    # close calls, and the rest are any distance apart.
    first = random.integers(len(anchor), size=20 * count)
    start, length = (np.cumsum(lengths) - lengths)[anchor[first]], lengths[anchor[first]]
    gap = np.where(np.arange(len(first)) % 2, random.integers(2, 4, len(first)), random.integers(length))
    second = start + (first - start + gap) % length
    left, right = random.permuted([first, second], axis=0)

    keys = question_keys(anchor[left], item[left], item[right], n)
    distinct = np.sort(np.unique(keys, return_index=True)[1])
    is_new = (left != right)[distinct] & ~np.isin(keys[distinct], asked_keys)
    chosen = distinct[is_new][:count]
    left, right = left[chosen], right[chosen]
    implied = np.select(
        [rank[left] < rank[right], rank[left] > rank[right]], [Choice.LEFT, Choice.RIGHT], Choice.TIE
    )
    rows = np.c_[anchor[left], item[left], item[right], implied].tolist()
    return {(a, left_item, right_item, _REPEAT): choice for a, left_item, right_item, choice in rows}
