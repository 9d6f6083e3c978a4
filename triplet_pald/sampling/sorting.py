"""Asks a consistent oracle until every anchor's order is known."""

from array import array
from collections import deque
from collections.abc import Generator

import numpy as np

from triplet_pald.engine.implied import preferences
from triplet_pald.engine.tallies import tally_votes
from triplet_pald.sampling.anchor_order import AnchorOrder, recalled_orders
from triplet_pald.sampling.audit import audit_questions, audit_size, audited
from triplet_pald.sampling.belief import PlaceBelief, place_features
from triplet_pald.sampling.plan import Question
from triplet_pald.sampling.prediction import OrderPredictor
from triplet_pald.triplets import Choice, Reason, Triplets

_LANDMARKS = 9
_FEWEST_TO_PREDICT = 20
_ADAPTIVE, _RIGHT = int(Reason.ADAPTIVE), int(Choice.RIGHT)

Sorter = Generator[Question, int, None]


class SortingPlan:
    """First every anchor sorts a few landmarks, which fixes the layout. Then `side_by_side` anchors at a time
    insert their neighbours in the predicted order, each with one question out. An audit follows each stage:
    the first is small, and spares most of the cost of an oracle that is plainly noisy.
    """

    def __init__(self, answers: Triplets, random: np.random.Generator, side_by_side: int) -> None:
        self._n = n = len(answers.items)
        self._random, self._side_by_side = random, side_by_side
        tallies = tally_votes(answers)
        known = preferences(tallies)
        self.contradicted = bool(known.contradicted.any() or tallies.disputed())
        self._orders = recalled_orders(answers, known, revisable=_LANDMARKS)
        self._asked = array("q", answers.question_keys().tobytes())
        self._audits_due = audit_size(n) - audited(answers)
        self._predictor, self._belief = OrderPredictor(self._orders, random), PlaceBelief()
        self._predicting = False
        self._inserted, self._next_refit = sum(order.placed for order in self._orders), 0.0
        self._ready: deque[Question] = deque()
        self._sorters: dict[int, Sorter] = {}
        self._queued: deque[AnchorOrder] = deque()
        self._implied: dict[Question, int] = {}
        self._stages = self._run_stages()

    @property
    def done_share(self) -> float:
        return 1 - sum(order.remaining for order in self._orders) / (self._n * (self._n - 1))

    @property
    def complete(self) -> bool:
        return all(order.placed == self._n - 1 for order in self._orders)

    def take(self, most: int) -> list[Question]:
        while not self.contradicted:
            while self._queued and len(self._sorters) < self._side_by_side:
                order = self._queued.popleft()
                self._sorters[order.anchor] = (
                    self._outward(order) if self._predicting else self._at_random(order)
                )
                self._advance(order.anchor, None)
            if self._sorters or self._implied or not next(self._stages, False):
                return [self._ready.popleft() for _ in range(min(most, len(self._ready)))]
        return []

    def give(self, question: Question, choice: int) -> None:
        if question[3] == _ADAPTIVE:
            self._advance(question[0], choice)
        elif choice not in (self._implied.pop(question), Choice.SKIP):
            self.contradicted = True

    def _run_stages(self) -> Generator[bool, None, None]:
        """Sets up the next stage each time that nothing is left of the last."""
        self._queued.extend(self._orders)
        yield True
        if self._n >= _FEWEST_TO_PREDICT:
            yield self._audit(self._audits_due - audit_size(self._n) * 9 // 10)
            self._predicting = True
            self._queued.extend(self._orders[anchor] for anchor in self._random.permutation(self._n))
            yield True
        yield self._audit(self._audits_due)

    def _audit(self, count: int) -> bool:
        self._implied = audit_questions(self._orders, np.array(self._asked), count, self._random)
        self._ready.extend(self._implied)
        self._asked.extend(_key(anchor, left, right, self._n) for anchor, left, right, _ in self._implied)
        self._audits_due -= len(self._implied)
        return True

    def _advance(self, anchor: int, choice: int | None) -> None:
        sorter = self._sorters[anchor]
        try:
            self._ready.append(next(sorter) if choice is None else sorter.send(choice))
        except StopIteration:
            del self._sorters[anchor]

    def _at_random(self, order: AnchorOrder) -> Sorter:
        wanted = _LANDMARKS if self._n >= _FEWEST_TO_PREDICT else self._n
        for item in self._random.permutation(np.flatnonzero(order.waiting))[: max(wanted - order.placed, 0)]:
            yield from self._insert(order, int(item), np.linspace(0, 1, len(order.groups) + 2))

    def _outward(self, order: AnchorOrder) -> Sorter:
        if order.placed <= _LANDMARKS:
            order.begin_again()
        farness = None
        while order.remaining:
            if self._inserted >= self._next_refit:
                self._next_refit = self._inserted + min(0.2 * self._inserted, self._n**2 / 30)
                self._predictor.refit()
            if farness is not self._predictor.farness:
                farness = self._predictor.farness
                expected, levels = farness[order.anchor], np.empty(self._n)
                levels[: len(order.groups)] = np.sort(expected[order.leaders()])
                turns = iter(np.flatnonzero(order.waiting)[np.argsort(expected[order.waiting])].tolist())
            item, count = next(turns), len(order.groups)
            features, unbounded = place_features(levels[:count], expected[item]), item not in order.known
            place = yield from self._insert(order, item, self._belief.cumulative(features))
            if len(order.groups) > count:
                if unbounded and place is not None:
                    self._belief.learn(features, place)
                levels[count] = expected[item]
                if count and expected[item] < levels[count - 1]:
                    levels[: count + 1].sort()

    def _insert(
        self, order: AnchorOrder, item: int, belief: np.ndarray
    ) -> Generator[Question, int, int | None]:
        anchor, n, insertion = order.anchor, self._n, order.insert(item, belief)
        self._inserted += 1
        try:
            other = next(insertion)
            while True:
                self._asked.append(_key(anchor, item, other, n))
                # Sides vary, so that an oracle that favours one is caught contradicting itself.
                if (anchor + item + other) % 2:
                    choice = yield anchor, item, other, _ADAPTIVE
                else:
                    choice = yield anchor, other, item, _ADAPTIVE
                    choice ^= choice <= _RIGHT
                other = insertion.send(choice)
        except StopIteration as finished:
            place: int | None = finished.value
            return place


def _key(anchor: int, left: int, right: int, n: int) -> int:
    """`question_keys` of one question, without NumPy's cost for each call."""
    return (anchor * n + min(left, right)) * n + max(left, right)
