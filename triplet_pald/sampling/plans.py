"""Plans hand out questions for an oracle and take in its answers. The exact plan is in `sorting`."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from triplet_pald.arrays import Floats
from triplet_pald.sampling.question_kinds import Question, Reply, Task
from triplet_pald.sampling.uniform import OptionSets, unasked_option_sets
from triplet_pald.triplets import Choice, Triplets

if TYPE_CHECKING:
    from triplet_pald.sampling.sampler import Sampler

_BATCH_GROWTH = 0.18
"""A batch holds this share of the answers so far, so all the refits together cost a few times the last."""
_LEAD = 0.25
"""The next batch is chosen in the background while this share of the present one is still to be asked."""
_FIRST_BATCH = 40
"""With features there is no warm-up, and only so many questions come before the first fit."""
_LEAST_BATCH_PER_ROOT = 5
"""Later batches have at least this multiple of √items. Small batches let answers steer more questions, but
each takes a fit, whose time grows with the items. This gives 100,000 items a dozen fits in 20,000 answers."""
_QUESTIONS_PER_NEWCOMER = 6
"""While new items catch up, batches stay this small, so that each answer can steer the next questions."""
_MOST_SHRINKING = 8
"""But they shrink by no more than this factor, or a few new items would take many fits of a large study."""
_WIDE_MARGIN = 2
"""A doubt about the groups is far from the one that `until` allows where they differ by this factor."""


class Plan:
    """A way of choosing questions, as the loop that asks them sees it.

    Attributes
    ----------
    contradicted : bool
        Whether it stopped because the oracle contradicted itself.
    settled : bool
        Whether it stopped because the groups had settled to the level asked for.
    """

    contradicted = False
    settled = False

    @property
    def complete(self) -> bool:
        """Whether every anchor's order is known."""
        return False

    @property
    def done_share(self) -> float:
        """How far along it is, from 0 to 1."""
        return 0.0

    def take(self, most: int) -> list[Question]:
        """Up to `most` questions to ask now. An empty list, while none is unanswered, ends the plan."""
        raise NotImplementedError

    def give(self, question: Question, reply: Any) -> None:
        """Take in the `Reply` to a question that was handed out."""
        raise NotImplementedError


class ListPlan(Plan):
    """Asks the given questions, and gathers the `replies` to them."""

    def __init__(self, questions: list[Question]) -> None:
        self._waiting = questions
        self.replies: dict[Question, Reply] = {}

    def take(self, most: int) -> list[Question]:
        taken, self._waiting = self._waiting[:most], self._waiting[most:]
        return taken

    def give(self, question: Question, reply: Reply) -> None:
        self.replies[question] = reply


class BatchPlan(Plan):
    """Asks a noisy or costly oracle up to a budget, one batch after another, and no question twice.

    Parameters
    ----------
    answers : Triplets
        The oracle's stored answers.
    calls : int
        The most questions to hand out.
    random : Generator
        Draws the questions.
    adaptive : bool
        Whether a model of the answers so far chooses each batch. Otherwise it is drawn at random.
    until : float, optional
        Stop before a batch if the main groups' expected agreement with the truth has reached this level.
    seed : int
        Seeds the fits that `until` takes.
    features : ndarray, optional
        A vector for each item, or a row of NaN for one that has none.
    task : Task
        The kind of question, with no more options than the items allow.
    """

    def __init__(
        self,
        answers: Triplets,
        calls: int,
        random: np.random.Generator,
        *,
        adaptive: bool,
        until: float | None = None,
        seed: int = 0,
        features: Floats | None = None,
        task: Task = Task(),  # noqa: B008 (it is a tuple)
    ) -> None:
        self._answers = answers
        self._task = task
        self._calls = calls
        self._random = random
        self._adaptive = adaptive
        self._until = until
        self._seed = seed
        self._features = features

        self._unplanned_calls = calls
        self._waiting: deque[Question] = deque()
        # The questions of this run that are not yet in `_answers`, with their replies once given.
        self._recent: dict[Question, Reply | None] = {}
        self._next_number = answers.rows
        self._answered = 0
        self._choose_again_at = 0
        self._chose_from_all = True
        # Stored answers that already reach the level need no further batch.
        self._was_certain = len(answers) > 0
        self._next_batch: Future[OptionSets | None] | None = None
        self._start_choosing()

    @property
    def done_share(self) -> float:
        return self._answered / max(self._calls, 1)

    def take(self, most: int) -> list[Question]:
        while not self._waiting and self._next_batch is not None:
            batch = self._next_batch.result()
            if batch is not None or self._chose_from_all:
                self._begin_batch(batch)
            elif None in self._recent.values():
                break
            else:
                # The groups looked settled before the last answers were in. They must still be so with them.
                self._start_choosing()
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    def give(self, question: Question, reply: Reply) -> None:
        self._recent[question] = reply
        self._answered += 1
        if self._answered == self._choose_again_at:
            self._start_choosing()

    def _begin_batch(self, batch: OptionSets | None) -> None:
        self._next_batch, self.settled = None, batch is None
        if batch is None or not len(batch.anchor):
            self._unplanned_calls = 0
            return
        questions: list[Question] = batch.rows()
        self._unplanned_calls -= len(questions)
        self._waiting.extend(questions)
        self._recent.update(dict.fromkeys(questions))
        planned = self._calls - self._unplanned_calls
        self._choose_again_at = planned - int(_LEAD * len(questions))

    def _start_choosing(self) -> None:
        """Begin to choose the next batch on another thread, from the answers given so far."""
        if not self._unplanned_calls:
            return
        # To the sampler, an unanswered question looks like a skip: it was asked, and says nothing.
        replies = [Choice.SKIP if reply is None else reply for reply in self._recent.values()]
        numbers = self._next_number + np.arange(len(replies))
        self._next_number += len(replies)
        recent = self._task.answers(self._answers.items, list(self._recent), replies, answer=numbers)
        everything_asked = self._answers.followed_by(recent)

        unanswered = numbers[[reply is None for reply in self._recent.values()]]
        self._answers = self._answers.followed_by(recent.select(~np.isin(recent.answer, unanswered)))
        self._recent = {question: None for question, reply in self._recent.items() if reply is None}

        self._chose_from_all = not self._recent
        background = ThreadPoolExecutor(1)
        self._next_batch = background.submit(self._choose_batch, everything_asked)
        background.shutdown(wait=False)

    @cached_property
    def _sampler(self) -> "Sampler":
        from triplet_pald.model.feature_prior import item_features
        from triplet_pald.sampling.sampler import Sampler

        return Sampler(item_features(self._features, self._answers.items), self._task.options)

    def _choose_batch(self, answers: Triplets) -> OptionSets | None:
        """Return the next batch, or None if the groups have settled."""
        from triplet_pald.sampling.sampler import newcomers

        n, has_features = len(answers.items), self._features is not None and self._adaptive
        new_items = int(newcomers(answers, has_features).sum()) if self._adaptive else 0
        each, so_far = self._task.worth_in_pairs(answers)
        count = batch_size(n, so_far, has_features)
        if new_items:
            count = min(count, max(_QUESTIONS_PER_NEWCOMER * new_items, count // _MOST_SHRINKING))
        count, asked = min(math.ceil(count / each), self._unplanned_calls), self._task.asked_keys(answers)
        if self._adaptive:
            batch = self._sampler.next_batch(answers, count, self._random, asked)
        else:
            batch = unasked_option_sets(n, count, asked, self._random, options=self._task.options)
        return None if self._has_settled(answers) else batch

    def _has_settled(self, answers: Triplets) -> bool:
        if self._until is None or not len(answers):
            return False
        # An analysis costs as much as choosing several batches, so it waits while the level is far off.
        allowed, quick = 1 - self._until, self._sampler.certainty
        if quick is not None and 1 - quick > _WIDE_MARGIN * allowed:
            self._was_certain = False
            return False
        from triplet_pald.model.estimate import Estimate
        from triplet_pald.model.selection import best_estimate, group_certainty

        estimate = best_estimate(answers, self._sampler.features, self._seed)
        doubt = 1 - group_certainty(estimate, len(answers.items))
        # With few answers, groups can look sure only because nobody has asked whether they are one kind. So
        # kinds that are barely sure must stay so through one more batch, which asks about what remains.
        is_tested = self._was_certain or isinstance(estimate, Estimate) or doubt <= allowed / _WIDE_MARGIN
        self._was_certain = doubt <= allowed
        return self._was_certain and is_tested


def batch_size(n: int, answered: int, has_features: bool = False) -> int:
    """The size of the next batch for n items: what is left of the random warm-up, and later ever more."""
    from triplet_pald.sampling.sampler import WARM_UP

    if not has_features:
        least = max(WARM_UP * n - answered, n)
    else:
        least = round(_LEAST_BATCH_PER_ROOT * math.sqrt(n)) if answered else _FIRST_BATCH
    return max(least, round(_BATCH_GROWTH * answered))
