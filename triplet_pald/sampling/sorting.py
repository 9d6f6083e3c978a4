"""The exact strategy: asks a consistent oracle until every anchor's order is known, and audits the orders.

Each anchor sorts the other items by insertion (`anchor_order`). A model of all the orders so far predicts
where the next item belongs (`order_prediction`), so most insertions take far fewer than log₂ n questions.
"""

from collections.abc import Generator, Iterator

import numpy as np

from triplet_pald.arrays import Floats
from triplet_pald.engine.tallies import preferences, tally_votes
from triplet_pald.sampling.anchor_order import AnchorOrder, orders_from_answers
from triplet_pald.sampling.audit import AuditedPlan, Questioning, calls_between, sorting_bound
from triplet_pald.sampling.order_prediction import OrderPredictor, PositionModel
from triplet_pald.sampling.question_kinds import Question
from triplet_pald.triplets import Triplets

_LANDMARKS = 9
"""How many random items each anchor sorts at first, to give the predictor something to go on."""
_FEWEST_ITEMS_TO_PREDICT = 20


class SortingPlan(AuditedPlan):
    """Sorts every anchor's order, in stages.

    1. Every anchor sorts a few random items, its landmarks. In a small study it sorts them all.
    2. A tenth of the audit follows, which spares most of the cost of an oracle that is plainly noisy.
    3. Every anchor inserts the other items, from the nearest predicted to the farthest.
    4. The rest of the audit follows.
    """

    def __init__(self, answers: Triplets, random: np.random.Generator, side_by_side: int) -> None:
        super().__init__(answers, random, side_by_side)
        tallies = tally_votes(answers)
        known = preferences(tallies)
        self.contradicted = bool(known.contradicted.any() or tallies.disputed())
        self._orders = orders_from_answers(answers, known, revisable=_LANDMARKS)

        self._predictor = OrderPredictor(self._orders, random)
        self._position_model = PositionModel()
        self._insertions = sum(order.placed for order in self._orders)
        self._next_refit = 0.0

    @property
    def done_share(self) -> float:
        return 1 - sum(order.remaining for order in self._orders) / (self._n * (self._n - 1))

    @property
    def complete(self) -> bool:
        return all(order.placed == self._n - 1 for order in self._orders)

    def forecast(self, source: str, calls_left: int) -> str | None:
        if self.contradicted or self.done_share == 1:
            return None
        # Well predicted orders take a small part of the bound, and unpredictable ones a little more.
        bound = sorting_bound(self._n) * (1 - self.done_share)
        calls = calls_between(0.15 * bound, 1.1 * bound, calls_left)
        return f"Expect {calls} to {source}, to sort the neighbours of {self._n:,} items."

    def _set_up_stages(self) -> Iterator[str]:
        self._start_tasks(map(self._sort_at_random, self._orders))
        yield "landmarks"
        if self._n >= _FEWEST_ITEMS_TO_PREDICT:
            self._start_first_audit(self._orders)
            yield "first audit"
            shuffled = [self._orders[anchor] for anchor in self._random.permutation(self._n)]
            self._start_tasks(map(self._sort_as_predicted, shuffled))
            yield "predicted insertion"
        self._start_last_audit(self._orders)
        yield "last audit"

    def _sort_at_random(self, order: AnchorOrder) -> Questioning:
        """Plain binary insertion of random items."""
        wanted = _LANDMARKS if self._n >= _FEWEST_ITEMS_TO_PREDICT else self._n
        shuffled = self._random.permutation(np.flatnonzero(order.waiting))
        for item in shuffled[: max(wanted - order.placed, 0)].tolist():
            uniform = np.linspace(0, 1, len(order.groups) + 2)
            yield from self._insert(order, item, uniform)

    def _sort_as_predicted(self, order: AnchorOrder) -> Questioning:
        """Insert the waiting items from near to far, each searching first where it is expected."""
        if order.placed <= _LANDMARKS:
            order.begin_again()
        distances = None
        while order.remaining:
            if self._insertions >= self._next_refit:
                # Refit after a fifth more insertions, and at least 30 times over the whole sort.
                self._next_refit = self._insertions + min(0.2 * self._insertions, self._n**2 / 30)
                self._predictor.refit()
            if distances is not self._predictor.distances:
                distances = self._predictor.distances
                predicted = distances[order.anchor]
                # The predicted distances of the sorted groups, kept in ascending order.
                levels = np.empty(self._n)
                levels[: len(order.groups)] = np.sort(predicted[order.leaders()])
                upcoming = iter(np.flatnonzero(order.waiting)[np.argsort(predicted[order.waiting])].tolist())

            item, count = next(upcoming), len(order.groups)
            # An item that earlier answers have already narrowed down says little about the predictions.
            is_fair_trial = item not in order.known
            features, cumulative = self._position_model.predict(levels[:count], predicted[item])
            position = yield from self._insert(order, item, cumulative)
            if len(order.groups) > count:
                if is_fair_trial and position is not None:
                    self._position_model.learn(features, position)
                levels[count] = predicted[item]
                if count and predicted[item] < levels[count - 1]:
                    levels[: count + 1].sort()

    def _insert(
        self, order: AnchorOrder, item: int, cumulative: Floats
    ) -> Generator[Question, int, int | None]:
        self._insertions += 1
        return self._as_questions(order.anchor, item, order.insert(item, cumulative))
