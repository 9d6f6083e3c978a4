"""Simulated raters, for rehearsing a study and for measuring the method."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, logit

from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.sampling.plans import BatchPlan
from triplet_pald.sampling.question_kinds import Question, Reply, Task
from triplet_pald.sampling.uniform import random_questions
from triplet_pald.triplets import Choice, Questions, Source, Triplets

_LAPSE = 0.05
_RANK_SLOPE, _DISTANCE_ACCURACY = 2.5, 0.82
"""These three define the standard simulated raters of docs/method.md, on which the figures are measured."""
_CALIBRATION_QUESTIONS = 50_000
_STEEPEST_SLOPE = 1e6


class Rater:
    """Answers every kind of question by one `score` for each anchor and option, in log-odds.

    Attributes
    ----------
    lapse : float
        The share of its answers that are given at random.
    """

    lapse = 0.0

    @property
    def n(self) -> int:
        """The number of items."""
        raise NotImplementedError

    def score(self, anchor: Ints, option: Ints) -> Floats:
        """Return how close each option seems to its anchor."""
        raise NotImplementedError

    def chance_of_left(self, questions: Questions) -> Floats:
        """Return the chance that each question's left option is chosen."""
        gap = self.score(questions.anchor, questions.left) - self.score(questions.anchor, questions.right)
        chance: Floats = self.lapse / 2 + (1 - self.lapse) * expit(gap)
        return chance

    def answer(self, questions: Questions, random: np.random.Generator) -> Ints:
        """Draw a `Choice`, left or right, for each question."""
        chance = self.chance_of_left(questions)
        return np.where(random.random(len(chance)) < chance, Choice.LEFT, Choice.RIGHT)

    def rank(self, anchor: Ints, options: Ints, random: np.random.Generator) -> Ints:
        """Draw a Plackett–Luce ranking of each row of options, as positions in that row, nearest first."""
        return self._ranked(self.score(anchor[:, None], options), random)

    def odd_one_out(self, shown: Ints, random: np.random.Generator) -> Ints:
        """Draw the position of the odd one in each row of three or more items.

        The odd one is the one without which the others are closest, by the mean score of their pairs. Among
        three, that is to pick a pair by Luce's rule, as in SPoSE (Hebart and others, 2020).
        """
        size = shown.shape[1]
        with_others = self._summed_scores(shown)
        return self._ranked(-with_others / math.comb(size - 1, 2), random)[:, 0]

    def most_central(self, shown: Ints, random: np.random.Generator) -> Ints:
        """Draw the position of the most central in each row of three items, by its scores with the others."""
        return self._ranked(self._summed_scores(shown), random)[:, 0]

    def replies(self, task: Task, questions: list[Question], random: np.random.Generator) -> list[Reply]:
        """Draw a reply to each question of a task."""
        table = np.array(questions)
        if task.is_pair:
            return list(self.answer(Questions(*table.T), random).tolist())
        if task.kind is AnswerKind.ODD_ONE_OUT:
            picks = self.odd_one_out(table[:, :-1], random)[:, None]
        elif task.kind is AnswerKind.MOST_CENTRAL:
            picks = self.most_central(table[:, :-1], random)[:, None]
        else:
            picks = self.rank(table[:, 0], table[:, 1:-1], random)[:, : task.picks]
        return list(map(tuple, picks.tolist()))

    def _summed_scores(self, shown: Ints) -> Floats:
        """Return the sum of each item's scores with the others in its row, as a mean of both directions."""
        others = (np.roll(shown, shift, axis=1) for shift in range(1, shown.shape[1]))
        return np.asarray(sum(self.score(shown, other) + self.score(other, shown) for other in others) / 2)

    def _ranked(self, scores: Floats, random: np.random.Generator) -> Ints:
        # Sorting by score plus Gumbel noise is to pick by Luce's rule again and again.
        is_attentive = random.random((len(scores), 1)) >= self.lapse
        return np.argsort(-(scores * is_attentive + random.gumbel(size=scores.shape)), axis=1)


@dataclass(frozen=True)
class SimulatedRater(Rater):
    """Picks left with probability 0.025 + 0.95·σ(farness[anchor, right] − farness[anchor, left])."""

    farness: Floats
    lapse: float = _LAPSE

    @property
    def n(self) -> int:
        return len(self.farness)

    def score(self, anchor: Ints, option: Ints) -> Floats:
        return np.asarray(-self.farness[anchor, option])


@dataclass(frozen=True)
class LabelRater(Rater):
    """Knows one label for each item, and has no finer opinion. `label_rater` makes one."""

    labels: Ints
    accuracy: float

    @property
    def n(self) -> int:
        return len(self.labels)

    def score(self, anchor: Ints, option: Ints) -> Floats:
        log_odds = min(logit(self.accuracy), _STEEPEST_SLOPE)
        return np.asarray(log_odds * (self.labels[anchor] == self.labels[option]))


def label_rater(labels: ArrayLike, accuracy: float = 0.9) -> LabelRater:
    """Make a simulated rater who only tells whether items are of the same kind.

    Parameters
    ----------
    labels
        Each item's kind.
    accuracy
        Where exactly one option has the anchor's label, the chance that it is chosen. Any other question
        gets a coin flip.
    """
    if not 0.5 < accuracy <= 1:
        raise InputError(f"A label rater's accuracy must be above 0.5 and at most 1, not {accuracy}.")
    return LabelRater(np.unique(labels, return_inverse=True)[1], accuracy)


def simulated_rater(
    distances: Floats, judges_by: Literal["rank", "distance"], accuracy: float | None = None
) -> SimulatedRater:
    """Make a simulated rater whose answers follow the given distances, with noise.

    Parameters
    ----------
    distances
        The true n × n distances.
    judges_by
        "rank" compares the logarithms of the options' ranks in the anchor's order, and so tells near items
        apart best. "distance" compares their distances.
    accuracy
        The share of random questions that are answered rightly. By default a rank rater multiplies the
        logarithms by 2.5, and a distance rater is right on 82%.
    """
    if judges_by not in ("rank", "distance"):
        raise InputError(f"judges_by is 'rank' or 'distance', not {judges_by!r}.")
    farness = np.array(distances, float)
    if judges_by == "rank":
        from scipy.stats import rankdata

        np.fill_diagonal(farness, np.inf)
        farness = np.log(rankdata(farness, axis=1))
        if accuracy is None:
            return SimulatedRater(_RANK_SLOPE * farness)
    return _with_accuracy(farness, _DISTANCE_ACCURACY if accuracy is None else accuracy)


def _with_accuracy(farness: Floats, accuracy: float) -> SimulatedRater:
    """Scale the farness until a rater has that accuracy on random questions."""
    standardised = farness / (farness.std() or 1)
    questions = random_questions(len(farness), _CALIBRATION_QUESTIONS, np.random.default_rng(0))

    def accuracy_at(slope: float) -> float:
        chance = SimulatedRater(slope * standardised).chance_of_left(questions)
        return float(np.maximum(chance, 1 - chance).mean())

    best = accuracy_at(_STEEPEST_SLOPE)
    if not 0.5 < accuracy < best:
        raise InputError(
            f"On these distances a simulated rater's accuracy must lie between 0.5 and {best:.2f}."
        )
    slope = brentq(lambda slope: accuracy_at(slope) - accuracy, 0, _STEEPEST_SLOPE)
    return SimulatedRater(slope * standardised)


def simulate_study(
    rater: Rater,
    budget: int,
    random: np.random.Generator,
    *,
    adaptive: bool = True,
    features: Floats | None = None,
    until: float | None = None,
    items: int | None = None,
    earlier: Triplets | None = None,
    question: str = "closer",
) -> Triplets:
    """Return the answers that `collect` would get from a rater, in order, on items named "0", "1", ….

    Parameters
    ----------
    rater
        Who answers.
    budget
        The number of questions to ask.
    random
        Seeds both the choice of questions and the rater's noise.
    adaptive
        Whether questions are chosen by the sampler or at random.
    features
        A vector for each item, for the sampler and for `until`.
    until
        Stop early once the main groups' expected agreement with the truth has reached this level.
    items
        Ask only about so many of the rater's first items.
    earlier
        The answers of an earlier study, perhaps of fewer items, which this one continues.
    question
        The kind of question, as `Task.named` reads it.
    """
    names = [str(item) for item in range(items or rater.n)]
    before = Triplets.of(names, [], [], [], []) if earlier is None else earlier.on_items(names)
    features = None if features is None else features[: len(names)]
    source = Source("simulated rater", "function")
    task = Task.named(question).among(len(names))
    plan = BatchPlan(before, budget, random, adaptive=adaptive, until=until, features=features, task=task)
    noise, asked, replies = random.spawn(1)[0], [], []
    while questions := plan.take(budget):
        given = rater.replies(task, questions, noise)
        for each, reply in zip(questions, given, strict=True):
            plan.give(each, reply)
        asked += questions
        replies += given
    numbers = before.rows + np.arange(len(asked))
    answers = task.answers(names, asked, replies, sources=[source], answer=numbers)
    return answers if earlier is None else before.followed_by(answers)
