"""The kind of question that a study asks, and how replies to such questions become answers."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from triplet_pald.answer_kinds import MOST_OPTIONS, WITHOUT_ANCHOR, AnswerKind
from triplet_pald.arrays import Ints
from triplet_pald.errors import InputError
from triplet_pald.sampling.uniform import keys_of
from triplet_pald.triplets import Choice, Triplets

Question = tuple[int, ...]
"""The anchor and the options, as positions among the items, and last the `Reason` for asking."""

Reply = int | tuple[int, ...]
"""A `Choice`, or, for anything but a pair, the places of the picks among the items on offer. A skip is always
`Choice.SKIP`."""

_THREE_ITEM_KINDS = {
    "closer": AnswerKind.CLOSER,
    "odd-one-out": AnswerKind.ODD_ONE_OUT,
    "most-central": AnswerKind.MOST_CENTRAL,
}
_PICKING = re.compile(r"(nearest|ranked) (\d{1,9}) of (\d{1,9})")


class Task(NamedTuple):
    """A kind of question.

    Attributes
    ----------
    kind
        What the rater does.
    options
        How many items are drawn besides the anchor. A kind that has no anchor offers that as one more option.
    picks
        How many a simulated rater picks. An oracle decides for itself.
    """

    kind: AnswerKind = AnswerKind.CLOSER
    options: int = 2
    picks: int = 1

    @classmethod
    def ranking(cls, options: int) -> Self:
        """The task of putting so many options in order."""
        return cls(AnswerKind.RANKED, options, options)

    @classmethod
    def named(cls, name: str) -> Self:
        """Read "closer", "odd-one-out", "most-central", or the like of "nearest 2 of 8" and "ranked 8 of 8".

        >>> Task.named("ranked 2 of 8")
        Task(kind=<AnswerKind.RANKED: 4>, options=8, picks=2)
        """
        if name in _THREE_ITEM_KINDS:
            return cls(_THREE_ITEM_KINDS[name])
        if not (found := _PICKING.fullmatch(str(name))):
            raise InputError(
                "A kind of question is 'closer', 'odd-one-out', 'most-central', or the like of 'nearest 2 of "
                f"8' (in any order) and 'ranked 2 of 8' (nearest first), not {name!r}."
            )
        task = cls(AnswerKind[found[1].upper()], int(found[3]), int(found[2]))
        most_picks = task.options if task.kind is AnswerKind.RANKED else task.options - 1
        if not (2 <= task.options <= MOST_OPTIONS and 1 <= task.picks <= most_picks):
            raise InputError(
                f"{name!r} cannot be asked. A question has 2 to {MOST_OPTIONS} options and at least one "
                "pick, and only a ranking can pick them all."
            )
        return task

    @property
    def has_anchor(self) -> bool:
        return self.kind not in WITHOUT_ANCHOR

    @property
    def is_pair(self) -> bool:
        """Whether it comes to "is the anchor closer to left or to right?", so that a reply is a `Choice`."""
        return self.has_anchor and self.options == 2

    @property
    def triplets(self) -> int:
        """How many triplets a simulated answer implies."""
        if not self.has_anchor:
            return 2
        among_picks = math.comb(self.picks, 2) if self.kind is AnswerKind.RANKED else 0
        return self.picks * (self.options - self.picks) + among_picks

    def question_count(self, n: int) -> int:
        """How many different questions `n` items allow."""
        return n * math.comb(n - 1, self.options) if self.has_anchor else math.comb(n, self.options + 1)

    def among(self, n: int) -> Self:
        """The task with no more options than `n` items allow."""
        return self._replace(options=min(self.options, n - 1))

    def answers(
        self, items: Sequence[str], questions: Sequence[Question], replies: Sequence[Reply], **details: Any
    ) -> Triplets:
        """Join questions and their replies. `details` are those of `Triplets.from_answers`."""
        if self.has_anchor and all(len(question) == 4 for question in questions):
            anchor, left, right, reason = np.array(questions, int).reshape(-1, 4).T
            return Triplets.of(items, anchor, left, right, np.array(replies, int), reason=reason, **details)
        return Triplets.from_answers(
            items,
            self.kind,
            [question[0] for question in questions] if self.has_anchor else None,
            [question[1:-1] if self.has_anchor else question[:-1] for question in questions],
            [picks_of(reply) for reply in replies],
            is_tie=[reply == Choice.TIE for reply in replies],
            reason=[question[-1] for question in questions],
            **details,
        )

    def asked_keys(self, answers: Triplets) -> Ints:
        """Return the `keys_of` those questions of this task that have been asked."""
        if self.options == 2:
            return answers.question_keys()
        given = answers.answers()
        alike = given.take(given.has_anchor & (given.option_count == self.options))
        if not len(alike):
            return np.empty(0, int)
        return keys_of(np.vstack([alike.anchor, alike.options[:, : self.options].T]), len(answers.items))

    def worth_in_pairs(self, answers: Triplets) -> tuple[float, int]:
        """Return how many pairs one answer to this task is worth, and how many all the `answers` are.

        Among k equally likely options, an answer that implies t triplets has about 2t/k times the Fisher
        information of one pair. Until some answer shows otherwise, all options are taken to be ranked.
        """
        if self.options == 2 and answers.is_plain:
            return 1, answers.rows
        given = answers.answers()
        worths = 2 * np.bincount(given.of_row, minlength=len(given)) / given.option_count
        is_alike = given.option_count == self.options
        seen = worths[is_alike & ~given.is_skip]
        each = float(seen.mean()) if len(seen) else self.options - 1
        return each, round(np.where(is_alike, each, worths).sum())


def picks_of(reply: Reply) -> tuple[int, ...]:
    """The places that a reply picks, nearest first. A tie and a skip pick none."""
    if isinstance(reply, tuple):
        return reply
    return (reply,) if reply <= Choice.RIGHT else ()
