"""The exact strategy: asks a consistent oracle until every anchor's order is known, and audits the orders.

Each anchor sorts the other items by insertion (`anchor_order`). A model of all the orders so far predicts
where the next item belongs, so most insertions take far fewer than log₂ n questions.

`OrderPredictor` embeds the items from all that has been sorted so far, and `PositionModel` turns the
embedding's distances into a probability for each position. A bad prediction costs questions, and never
changes the order that is found.
"""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from triplet_pald.arrays import Floats
from triplet_pald.engine.kernels import approximate_kernel
from triplet_pald.engine.tallies import preferences, tally_votes
from triplet_pald.model.evidence import QuestionVotes, index_pairs
from triplet_pald.model.fit import Fit, Hyperparameters, start_chain
from triplet_pald.model.likelihood import Link
from triplet_pald.model.posterior import Chain
from triplet_pald.sampling.anchor_order import AnchorOrder, orders_from_answers
from triplet_pald.sampling.audit import AuditedPlan, Questioning, calls_between, sorting_bound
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


_HYPERPARAMETERS = Hyperparameters(Link.ROOT, dimension=16)
_VOTES_PER_SORTED_GROUP = 12
_MOST_VOTES, _MOST_VOTES_PER_ANCHOR = 40_000, 140
"""A refit draws at most the larger of these, which bounds its cost."""
_VOTE_WEIGHT, _MOST_VOTE_WEIGHT = 0.3, 0.7
"""Comparisons drawn from one order overlap, so each counts for less than an answer, unless few are drawn."""
_RESIDUAL_SHARE = 0.8
"""How much of the residual of y in x's order is expected to recur for x in y's order."""

_FEATURES = 8
_FIRST_WEIGHTS = (-1.0, -0.5, 1.0, 0.5, 0.0, -0.5, -1.0, 0.0)
_FORGETTING = 0.998
"""The Fisher information fades by this factor at each update, since the predictions improve over time."""
_RIDGE = 3
_LONGEST_STEP = 0.25
_UNIFORM_SHARE = 0.001
"""This much probability is spread evenly, which bounds the cost of a surprise at log₂ 1000 ≈ 10 questions."""


class OrderPredictor:
    """An ordinal embedding of the partial orders.

    Row a of `distances` predicts anchor a's order, in units of the typical gap between its neighbours.
    """

    def __init__(self, orders: Sequence[AnchorOrder], random: np.random.Generator) -> None:
        self._orders = orders
        self._random = random
        self._chain: Chain | None = None
        self.distances: Floats = np.zeros((len(orders), len(orders)))

    def refit(self) -> None:
        """Continue the Markov chain on the orders as they now are, and replace `distances`."""
        votes, n = self._draw_votes(), len(self._orders)
        # The first, short orders can trap the embedding in a local optimum, and a fresh start frees it.
        if self._chain is None or sum(len(order.groups) for order in self._orders) < 5 * n:
            self._chain = start_chain(votes, _HYPERPARAMETERS, self._random)
        self._chain.soften()
        self._chain.align(_HYPERPARAMETERS.dimension)
        self._chain.advance(votes, 50)
        fitted = Fit([self._chain.advance(votes, 6) for _ in range(8)]).geometry.astype(float)

        # A residual is the distance that an item's true rank calls for, less its fitted distance.
        residuals = np.zeros_like(fitted)
        for order in self._orders:
            leaders = order.leaders()
            in_true_order = fitted[order.anchor, leaders]
            residuals[order.anchor, leaders] = np.sort(in_true_order) - in_true_order
        distances = fitted + _RESIDUAL_SHARE * residuals.T
        near, far = np.quantile(distances, [0.1, 0.9], axis=1, keepdims=True)
        self.distances = distances * n / (far - near + 1e-9)

    def _draw_votes(self) -> QuestionVotes:
        """Random comparisons within each sorted run, at gaps that are log-uniform up to the run's length."""
        runs = [(order.anchor, run) for order in self._orders for run in (order.landmarks, order.groups)]
        run_lengths = np.array([len(run) for _, run in runs])
        # All the runs end to end, with an entry for each group.
        leaders = np.array([group[0] for _, run in runs for group in run], int)
        anchor = np.repeat([anchor for anchor, _ in runs], run_lengths)
        length = np.repeat(run_lengths, run_lengths)
        end = np.repeat(np.cumsum(run_lengths), run_lengths)

        wanted = _VOTES_PER_SORTED_GROUP * len(leaders)
        count = min(wanted, max(_MOST_VOTES, _MOST_VOTES_PER_ANCHOR * len(self._orders)))
        near = np.sort(self._random.integers(len(leaders), size=count))
        far = near + (length[near] ** self._random.random(count)).astype(int)
        within_run = far < end[near]
        near, far = near[within_run], far[within_run]

        drawn_share = count / wanted
        weights = np.full(len(near), min(_VOTE_WEIGHT / drawn_share, _MOST_VOTE_WEIGHT), np.float32)
        pairs = index_pairs(len(self._orders), anchor[near], leaders[near], leaders[far])
        return QuestionVotes(*pairs, weights, weights)


class PositionModel:
    """A conditional logit model of the position at which an item lands: P(k) ∝ exp(features[k] · weights).

    The weights are learnt online from where items did land. The distribution grows as sharp as the
    predictions deserve. Where they are worthless it becomes uniform, which is plain binary insertion.
    """

    def __init__(self) -> None:
        self._weights = np.array(_FIRST_WEIGHTS)
        self._information = np.zeros((_FEATURES, _FEATURES))
        self._insertions = 0

    def predict(self, levels: Floats, predicted: float) -> tuple[Floats, Floats]:
        """The positions' features, and their cumulative probabilities as `AnchorOrder.insert` takes them.

        `levels` holds the sorted groups' predicted distances in ascending order, and `predicted` the item's.
        """
        features = _position_features(levels, predicted)
        return features, _cumulative_probabilities(features, self._weights)

    def learn(self, features: Floats, position: int) -> None:
        """Take one damped online Newton step. After the first thousands, every eighth insertion is enough."""
        self._insertions += 1
        if self._insertions < 4000 or self._insertions % 8 == 0:
            gradient = _gradient_and_information(features, self._weights, position, self._information)
            step = np.linalg.solve(self._information + _RIDGE * np.eye(_FEATURES), gradient)
            self._weights += step / max(1.0, float(abs(step).max()) / _LONGEST_STEP)


@approximate_kernel
def _position_features(levels: Floats, predicted: float) -> Floats:
    """A row for each position: before the first level, between two levels, or after the last.

    Columns 0 to 3 say how far the position is from the end of the order, and whether it is either end.
    Columns 4 to 6 say, on three scales, how far it is from the predicted distance. Column 7 is its width.
    """
    count = len(levels)
    features = np.empty((count + 1, _FEATURES))
    for position in range(count + 1):
        below = levels[position - 1] - predicted if position else -1e9
        above = levels[position] - predicted if position < count else 1e9
        miss = max(below, -above, 0.0)
        from_end = count - position
        features[position, 0] = np.log(1.0 + from_end)
        features[position, 1] = from_end == 0
        features[position, 2] = from_end / (count + 1)
        features[position, 3] = position == 0
        features[position, 4] = np.log(0.03 + miss)
        features[position, 5] = np.log(1.0 + miss)
        features[position, 6] = np.log(10.0 + miss)
        features[position, 7] = np.log(0.1 + min(above - below, 30.0)) if 0 < position < count else 0.0
    return features


@approximate_kernel
def _probabilities(features: Floats, weights: Floats) -> Floats:
    """The softmax of features · weights, in loops, which Numba compiles sooner than array expressions."""
    probabilities = np.zeros(len(features))
    largest, total = -1e300, 0.0
    for position in range(len(features)):
        for k in range(_FEATURES):
            probabilities[position] += features[position, k] * weights[k]
        largest = max(largest, probabilities[position])
    for position in range(len(features)):
        probabilities[position] = np.exp(probabilities[position] - largest)
        total += probabilities[position]
    for position in range(len(features)):
        probabilities[position] /= total
    return probabilities


@approximate_kernel
def _cumulative_probabilities(features: Floats, weights: Floats) -> Floats:
    probabilities = _probabilities(features, weights)
    cumulative = np.zeros(len(features) + 1)
    for position in range(len(features)):
        cumulative[position + 1] = (
            cumulative[position]
            + (1 - _UNIFORM_SHARE) * probabilities[position]
            + _UNIFORM_SHARE / len(features)
        )
    return cumulative


@approximate_kernel
def _gradient_and_information(features: Floats, weights: Floats, landed: int, information: Floats) -> Floats:
    """Return the gradient of log P(landed), and add the Fisher information to the fading `information`.

    For a conditional logit these are features[landed] − E[features], and Cov[features].
    """
    probabilities = _probabilities(features, weights)
    mean = np.zeros(_FEATURES)
    for position in range(len(features)):
        for k in range(_FEATURES):
            mean[k] += probabilities[position] * features[position, k]
    for j in range(_FEATURES):
        for k in range(_FEATURES):
            information[j, k] *= _FORGETTING
            for position in range(len(features)):
                information[j, k] += (
                    probabilities[position]
                    * (features[position, j] - mean[j])
                    * (features[position, k] - mean[k])
                )
    gradient = np.empty(_FEATURES)
    for k in range(_FEATURES):
        gradient[k] = features[landed, k] - mean[k]
    return gradient
