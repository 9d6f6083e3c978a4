"""Checks on an oracle: whether it is the one that was stored, and whether it favours a position.

The first asks a few stored questions again. The second counts replies by where the picked options were shown.
"""

from itertools import combinations

import numpy as np
from scipy.special import bdtrc

from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.sampling.question_kinds import Question, Reply
from triplet_pald.triplets import Choice, Reason, Triplets

CHECK_ROUNDS = 3
_CHECK_PAIRS, _CHECK_RANKINGS = 20, 10
"""Two functions disagree on far more rankings than pairs, so fewer of those are needed."""
_CHECK_SIGNIFICANCE = 0.002

Replies = dict[Question, Reply]


def replies_to_check(stored: Triplets, options: int, random: np.random.Generator) -> Replies:
    """Draw some stored questions, as they were shown, with their replies.

    They have so many `options`, unless no stored question has.
    """
    stored = stored.comparisons()
    if stored.is_plain:
        distinct_rows = np.unique(stored.question_keys(), return_index=True)[1]
        stored = stored.select(random.permutation(distinct_rows)[:_CHECK_PAIRS])
    given = stored.answers()
    sizes = given.option_count
    usable = np.isin(given.kind, (AnswerKind.CLOSER, AnswerKind.RANKED))
    if (usable & (sizes == options)).any():
        usable &= sizes == options
    count = _CHECK_PAIRS if (sizes[usable] == 2).all() else _CHECK_RANKINGS

    replies: Replies = {}
    for row in random.permutation(np.flatnonzero(usable))[:count]:
        question = (int(given.anchor[row]), *given.options[row, : sizes[row]].tolist(), int(Reason.REPEAT))
        picks = tuple(place for place in given.picks[row].tolist() if place >= 0)
        replies[question] = int(Choice.TIE) if not picks else picks[0] if sizes[row] == 2 else picks
    return replies


def disagreement(first: Reply, second: Reply) -> int:
    """How many pairs of options two replies put in opposite orders. A tie differs from all else by 1.

    >>> disagreement((2, 0, 1), (2,)), disagreement((2, 0, 1), (1, 0))
    (0, 3)
    """
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        return int(first != second)
    ranks = [
        [picks.index(place) if place in picks else len(picks) for picks in (first, second)]
        for place in {*first, *second}
    ]
    return sum((one[0] - other[0]) * (one[1] - other[1]) < 0 for one, other in combinations(ranks, 2))


def has_changed(before: Replies, rounds: list[Replies], *, noisy: bool) -> bool:
    """Whether the replies in some rounds of repeated questions come from another function than `before`.

    An oracle that should be consistent has changed if it keeps to a new answer on any question. For a noisy
    one this is a one-sided binomial test. If one function gave the stored answer and three new ones, the four
    are exchangeable, so where they disagree the stored one is the odd one out with a chance of at most ¼.
    """
    stored_is_odd = other_disagreements = 0
    for question, old in before.items():
        new = [reply for replies in rounds if (reply := replies.get(question, Choice.SKIP)) != Choice.SKIP]
        apart = np.array([[disagreement(one, other) for other in (old, *new)] for one in (old, *new)])
        totals = apart.sum(axis=1)
        if not totals.any():
            continue
        if not apart[1:, 1:].any() or totals[0] > totals[1:].max():
            stored_is_odd += 1
        else:
            other_disagreements += 1
    if not noisy:
        return stored_is_odd > 0
    p_value = bdtrc(stored_is_odd - 1, stored_is_odd + other_disagreements, 1 / (CHECK_ROUNDS + 1))
    return bool(p_value < _CHECK_SIGNIFICANCE)


_LEFT, _RIGHT = int(Choice.LEFT), int(Choice.RIGHT)


class PositionTally:
    """Options are shuffled, so a source that ignores their order picks each position equally often.

    Parameters
    ----------
    stored : Triplets
        The source's earlier replies.
    options : int
        The number of options in the questions whose positions are counted.

    Attributes
    ----------
    total : int
        All replies, skips included.
    """

    def __init__(self, stored: Triplets, options: int) -> None:
        # The left option of an implied triplet is the one that was shown earlier.
        self._sides: list[int] = np.bincount(stored.choice, minlength=2)[:2].tolist()
        if stored.is_plain:
            self.total = stored.rows
            self._first_picks = self._sides[:] if options == 2 else [0] * options
        else:
            given = stored.answers()
            self.total = len(given)
            first = given.picks[given.has_anchor & (given.option_count == options), 0]
            self._first_picks = np.bincount(first[first >= 0], minlength=options).tolist()

    def add(self, options: int, reply: Reply) -> None:
        """Count a reply to a question with so many options."""
        self.total += 1
        if isinstance(reply, tuple):
            first, unpicked = reply[0], list(range(options))
            for place in reply:
                shown_earlier = unpicked.index(place)
                del unpicked[shown_earlier]
                self._sides[_LEFT] += len(unpicked) - shown_earlier
                self._sides[_RIGHT] += shown_earlier
        elif reply <= _RIGHT:
            first = reply
            self._sides[reply] += 1
        else:
            return
        if options == len(self._first_picks):
            self._first_picks[first] += 1

    @property
    def side_bias(self) -> float:
        """The share of the comparisons of two options that went to the one shown earlier, less ½."""
        return self._sides[_LEFT] / sum(self._sides) - 0.5 if any(self._sides) else 0.0

    @property
    def position_bias(self) -> tuple[float, ...]:
        """For each position, the share of the answers that put its option nearest, less an even share."""
        answers, even = sum(self._first_picks), 1 / len(self._first_picks)
        return tuple(count / answers - even if answers else 0.0 for count in self._first_picks)
