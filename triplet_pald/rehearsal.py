"""A planned study, run on simulated raters before any money is spent. Nothing of it is stored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from triplet_pald.api import analyze, analyze_distances, analyze_points
from triplet_pald.arrays import Floats, Ints
from triplet_pald.collect.given_features import require_all, vector_table
from triplet_pald.errors import InputError
from triplet_pald.features import Features
from triplet_pald.fits.checks import square_matrix
from triplet_pald.fits.interface import require_three
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.progress import Progress
from triplet_pald.result import Result
from triplet_pald.sampling.question_kinds import Task
from triplet_pald.sampling.simulation import Rater, label_rater, simulate_study, simulated_rater

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ITEMS, MAX_ITEMS_WITH_FEATURES, MAX_ANSWERS = 2000, 100_000, 1_000_000
MAX_TRIPLETS = 10_000_000
_ANSWERS_PER_ITEM, _ANSWERS_PER_ITEM_WITH_FEATURES = 120, 16
_GRADED_ACCURACY, _LABEL_ACCURACY = 0.8, 0.9
_BUDGET_PARTS = (8, 4, 2, 1)
_PLANTED_GROUPS = 5
_MISLED_SHARE = 0.2
"""Where features are all that is given, the share of items that they are assumed to misplace."""


@dataclass(frozen=True, repr=False)
class Rehearsal:
    """What a rehearsal found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `strategy` and number of `answers`, with the `participants` and `cost` that they take.
        `tie_f1` and `ari` compare the strong ties and the main groups with the truth, and `settled` is what
        `status` would report. All three are means over the runs. Raters who judge by label have no strong
        ties, so `tie_f1` is then NaN. Where kinds of question are compared, there are also the columns
        `question` and `minutes`, which is all participants' time together, and the strategy is adaptive.
    items : int
        The number of items.
    accuracy : float
        The share of questions that the simulated raters got right, as `rehearse` describes it.
    by_label : bool
        Whether they only told whether items are of the same kind.
    truth_from_features : bool
        Whether the truth was made up from the features, for want of another guess.
    seconds : dict
        For each kind of question that is compared, the time for one answer.
    assumed : tuple of str
        The kinds whose time was assumed, for want of a measurement.
    """

    table: pd.DataFrame
    items: int
    accuracy: float
    by_label: bool = False
    truth_from_features: bool = False
    seconds: dict[str, float] = field(default_factory=dict)
    assumed: tuple[str, ...] = ()

    def summary(self) -> str:
        """The table as text, with what its columns mean."""
        table = self.table.drop(columns="strategy") if self.seconds else self.table
        shown = table.dropna(axis=1, how="all").to_string(index=False, float_format="{:,.2f}".format)
        if self.by_label:
            raters = f"who sort {self.items:,} items by kind, and are right {self.accuracy:.0%} of the time"
            columns = "ari: agreement with the true groups"
        else:
            asked = "choices between two options" if self.seconds else "questions"
            raters = f"right on {self.accuracy:.0%} of random {asked} about {self.items:,} items"
            columns = "tie_f1 and ari: agreement with the true strong ties and groups"
        lines = [
            f"Simulated raters, {raters}:\n\n{shown}\n",
            f"{columns}, where 1 is perfect.",
            "settled: what `status` would report at that point.",
            "Groups that overlap more, or careless raters, can take two or three times as many answers.",
        ]
        if self.truth_from_features:
            lines.append(
                f"This assumes that the features are right about all but {_MISLED_SHARE:.0%} of the items."
            )
        if self.seconds:
            times = (
                f"{name} {seconds:g} s ({'assumed' if name in self.assumed else 'given'})"
                for name, seconds in self.seconds.items()
            )
            lines.append(
                f"minutes: all participants' time, at these times for an answer: {', '.join(times)}."
            )
            if self.assumed:
                lines.append(
                    "An assumed time is a second for each item shown and each pick. It was not measured on "
                    "people, and it decides the comparison: time a pilot of each kind, and give its seconds."
                )
            lines.append(
                "The simulated raters are equally careful in every kind of question. People may not be."
            )
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the agreement with the truth against the number of answers, or the participants' time.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from triplet_pald.report.charts import plot_learning_curves

        if not self.seconds:
            return plot_learning_curves(ax, self.table)
        by_time = self.table.assign(strategy=self.table["question"], answers=self.table["minutes"].round(1))
        ax = plot_learning_curves(ax, by_time)
        ax.xaxis.label.set_text(
            f"Minutes of simulated raters' time, at {'assumed' if self.assumed else 'the given'} speeds"
        )
        return ax

    def __repr__(self) -> str:
        return self.summary()


def rehearse(
    distances: Any = None,
    *,
    items: int | None = None,
    labels: Any = None,
    features: Any = None,
    groups: int | None = None,
    budget: int | None = None,
    accuracy: float | None = None,
    judges_by: Literal["rank", "distance", "label"] = "rank",
    questions: Sequence[str] | Mapping[str, float | None] | None = None,
    answers_per_participant: int = 100,
    cost_per_participant: float | None = None,
    runs: int = 2,
    seed: int = 0,
    progress: bool = True,
) -> Rehearsal:
    """Simulate a study, to see how good its result would be after ⅛, ¼, ½ and all of the budget.

    Parameters
    ----------
    distances : array, DataFrame or path, optional
        A guess at the distances, in any form that `analyze_distances` takes.
    items : int, optional
        The number of items, up to 2,000, if you have no guess at the distances.
    labels : list, dict or Series, optional
        A guess at each item's group, in place of either. Raters then judge by label.
    features : DataFrame, array or path, optional
        The vectors that the study will start from, such as `Study.features`. Without `distances` or `labels`,
        the truth is taken to follow them, but for a fifth of the items, which belong somewhere else.
    groups : int, optional
        The number of groups to plant among `items`, by default 5. Raters who judge by label tell so many
        groups apart in `distances` or `features`, by default the main ones.
    budget : int, optional
        The number of answers. By default, 120 for each item, or 16 with features.
    accuracy : float, optional
        Between 0.5 and 0.97: the share of random questions that raters get right, by default 0.8. For raters
        who judge by label it counts only questions with one option of the anchor's kind, and is 0.9.
    judges_by : {"rank", "distance", "label"}
        Whether a rater's errors depend on the options' ranks in the anchor's order, or on their distances. Or
        the rater only knows which items are of the same kind, as a language model with a criterion may, and
        otherwise guesses.
    questions : list or dict, optional
        Kinds of question to compare at equal participant time: "closer", "odd-one-out", "most-central", or
        the like of "nearest 2 of 8" (in any order) and "ranked 2 of 8" (nearest first). A dict gives the
        seconds that an answer of each takes, as measured in a pilot. Otherwise a second is assumed for each
        item shown and each pick. `budget` and `answers_per_participant` count answers of the first kind, and
        the others get the same time.
    answers_per_participant : int
        How many answers each participant gives.
    cost_per_participant : float, optional
        What each is paid, for the column `cost`.
    runs : int
        How many simulated studies to average.
    seed : int
        The seed of the simulation.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    Rehearsal

    Examples
    --------
    >>> rehearsal = rehearse(items=6, groups=2, budget=40, runs=1, progress=False)
    >>> rehearsal.table.query("strategy == 'adaptive'")["answers"].tolist()
    [5, 10, 20, 40]
    >>> timed = {"closer": 3, "ranked 2 of 4": 6}
    >>> rehearsal = rehearse(items=6, groups=2, budget=40, questions=timed, runs=1, progress=False)
    >>> rehearsal.table.query("minutes == 2")[["question", "answers"]].values.tolist()
    [['closer', 40], ['ranked 2 of 4', 20]]
    """
    if judges_by not in ("rank", "distance", "label"):
        raise InputError(f"judges_by is 'rank', 'distance' or 'label', not {judges_by!r}.")
    by_label = judges_by == "label" or labels is not None
    if accuracy is None:
        accuracy = _LABEL_ACCURACY if by_label else _GRADED_ACCURACY
    if min(runs, answers_per_participant) < 1 or not 0.5 < accuracy < 0.97:
        raise InputError(
            "A rehearsal needs an accuracy between 0.5 and 0.97, a run, and an answer from each participant."
        )
    guess = _read_guess(distances, items, labels, features, groups)
    kinds = _read_questions(["closer"] if questions is None else questions, guess.n)
    if budget is None:
        pairs = guess.n * (_ANSWERS_PER_ITEM if guess.features is None else _ANSWERS_PER_ITEM_WITH_FEATURES)
        budget = round(pairs * _assumed_seconds(Task()) / _assumed_seconds(kinds[0].task))
        budget = min(budget, MAX_ANSWERS)
    most_items = MAX_ITEMS_WITH_FEATURES if by_label and guess.features is not None else MAX_ITEMS
    if guess.n > most_items or not 8 <= budget <= MAX_ANSWERS:
        raise InputError(
            f"A rehearsal takes up to {MAX_ITEMS:,} items, or {MAX_ITEMS_WITH_FEATURES:,} with features and "
            f"raters who judge by label, and a budget from 8 to {MAX_ANSWERS:,}."
        )
    budgets = {kind: _budgets(kind, budget * kinds[0].seconds, guess.n) for kind in kinds}
    studies = list(product(kinds, ["adaptive", "random"] if questions is None else ["adaptive"]))

    rows: list[dict[str, Any]] = []
    with Progress(progress) as shown:
        for random in np.random.default_rng(seed).spawn(runs):
            rater, truth = _cast(guess, "label" if by_label else judges_by, accuracy, random)
            for kind, strategy in studies:
                shown.update("Rehearsing", len(rows) / (runs * len(studies) * len(_BUDGET_PARTS)))
                answers = simulate_study(
                    rater,
                    budgets[kind][-1],
                    random,
                    adaptive=strategy == "adaptive",
                    features=guess.features,
                    question=kind.name,
                )
                for count in budgets[kind]:
                    result = analyze(answers[answers.answer < count], features=guess.features, method="model")
                    case = {"question": kind.name, "strategy": strategy, "answers": count}
                    rows.append({**case, **_scores(result, truth)})
    table = pd.DataFrame(rows).groupby(["question", "strategy", "answers"], as_index=False, sort=False).mean()
    seconds = {kind.name: kind.seconds for kind in kinds}
    time = table["answers"] * table["question"].map(seconds)
    participants = np.ceil((time / (answers_per_participant * kinds[0].seconds)).round(9)).astype(int)
    table.insert(3, "participants", participants)
    table.insert(4, "cost", np.nan if cost_per_participant is None else participants * cost_per_participant)
    if questions is None:
        return Rehearsal(table.drop(columns="question"), guess.n, accuracy, by_label, guess.is_features_alone)
    table.insert(3, "minutes", time / 60)
    assumed = tuple(kind.name for kind in kinds if kind.is_assumed)
    return Rehearsal(table, guess.n, accuracy, by_label, guess.is_features_alone, seconds, assumed)


class _TimedQuestion(NamedTuple):
    """A kind of question, and the time for one answer, which the user gave or which is assumed."""

    name: str
    task: Task
    seconds: float
    is_assumed: bool


def _read_questions(questions: Sequence[str] | Mapping[str, float | None], n: int) -> list[_TimedQuestion]:
    if not isinstance(questions, Mapping):
        questions = dict.fromkeys([questions] if isinstance(questions, str) else questions)
    if not questions:
        raise InputError("Give at least one kind of question, such as 'closer'.")
    kinds = []
    for name, seconds in questions.items():
        task = Task.named(name)
        if task.options >= n:
            raise InputError(f"{name!r} takes {task.options + 1} items, and there are {n}.")
        if seconds is not None and not (
            isinstance(seconds, int | float | np.number) and 0 < seconds < math.inf
        ):
            raise InputError(f"The time for {name!r} is a number of seconds above 0, not {seconds!r}.")
        kinds.append(_TimedQuestion(name, task, float(seconds or _assumed_seconds(task)), seconds is None))
    return kinds


def _assumed_seconds(task: Task) -> float:
    """A second for each item that is shown and for each pick. It is a placeholder, and no measurement."""
    return task.options + 1 + task.picks


def _budgets(kind: _TimedQuestion, seconds: float, n: int) -> list[int]:
    """The numbers of answers at which to score a study that has so much time, in ascending order."""
    answers = min(round(seconds / kind.seconds), kind.task.question_count(n))
    if not 1 <= answers <= min(MAX_ANSWERS, MAX_TRIPLETS // kind.task.triplets):
        raise InputError(
            f"The budget's time comes to {answers:,} answers of {kind.name!r}. A rehearsal takes from 1 to "
            f"{min(MAX_ANSWERS, MAX_TRIPLETS // kind.task.triplets):,} of them."
        )
    return [answers // part for part in _BUDGET_PARTS if answers >= part]


class _Guess(NamedTuple):
    """What the user knows or guesses of the `n` items, by position."""

    n: int
    distances: Floats | None
    labels: Ints | None
    features: Floats | None
    groups: int | None

    @property
    def is_features_alone(self) -> bool:
        return self.features is not None and self.distances is None and self.labels is None


class _Truth(NamedTuple):
    """The true groups, and the whole true result where raters have a view finer than those."""

    groups: Ints
    result: Result | None


def _read_guess(distances: Any, items: int | None, labels: Any, features: Any, groups: int | None) -> _Guess:
    given = sum(each is not None for each in (distances, items, labels))
    if given > 1 or (not given and features is None):
        raise InputError(
            "Give either a guess at the distances, the items' labels or a number of items, or features alone."
        )
    matrix = kinds = vectors = None
    if distances is not None:
        ids, matrix = square_matrix(distances, "distances")
    elif labels is not None:
        named = pd.Series(labels)
        ids, kinds = named.index, pd.factorize(named)[0]
        if (kinds < 0).any():
            raise InputError(f"The item {ids[kinds < 0][0]!r} has no label.")
    else:
        ids = pd.RangeIndex(items or 0)
    if features is not None:
        index, vectors, _ = vector_table(features)
        ids = ids if given else index
        if not isinstance(index, pd.RangeIndex) and not isinstance(ids, pd.RangeIndex):
            by_id, names = Features(list(index.map(str)), vectors), list(ids.map(str))
            require_all(by_id, names)
            vectors = by_id.on_items(names).vectors
        if len(vectors) != len(ids):
            raise InputError(f"The features have {len(vectors):,} rows, and there are {len(ids):,} items.")
    n = len(ids)
    require_three(n)
    if items is not None and features is None and groups is None:
        groups = min(_PLANTED_GROUPS, n // 2)
    if groups is not None and not 1 <= groups <= n / 2:
        raise InputError(f"{n} items make from 1 to {n // 2} groups, not {groups}.")
    return _Guess(n, matrix, kinds, vectors, groups)


def _cast(
    guess: _Guess,
    judges_by: Literal["rank", "distance", "label"],
    accuracy: float,
    random: np.random.Generator,
) -> tuple[Rater, _Truth]:
    """Settle the truth for one run, and make a rater who follows it."""
    from scipy.spatial.distance import cdist

    if guess.labels is not None:
        return label_rater(guess.labels, accuracy), _Truth(guess.labels, None)
    if guess.distances is not None:
        matrix, truth = guess.distances, analyze_distances(guess.distances)
    else:
        if guess.features is None:
            points, planted = _grouped_points(guess.n, guess.groups or 1, random)
        else:
            points, planted = _partly_moved(guess.features, random), None
        if judges_by == "label":
            if planted is None:
                planted = _groups_of(analyze_points(points), guess.groups)
            return label_rater(planted, accuracy), _Truth(planted, None)
        matrix = cdist(points, points)
        truth = analyze_distances(matrix)
    if judges_by == "label":
        labels = _groups_of(truth, guess.groups)
        return label_rater(labels, accuracy), _Truth(labels, None)
    return simulated_rater(matrix, judges_by, accuracy), _Truth(truth.grouping.numbers, truth)


def _groups_of(result: Result, count: int | None) -> Ints:
    return result.grouping.numbers if count is None else result.grouping.cut(count)


def _scores(result: Result, truth: _Truth) -> dict[str, float]:
    """Compare a result with the truth. An item that is not placed counts as a group by itself."""
    found = result.grouping.numbers
    found = np.where(found > 0, found, -np.arange(len(found)))
    tie_f1 = np.nan
    if truth.result is not None:
        tie_f1 = result.compare(truth.result).tie_f1 if result.structured else 0.0
    ari = adjusted_rand(found, truth.groups) if result.structured else 0.0
    return {"tie_f1": tie_f1, "ari": ari, "settled": result.fit.group_certainty}


def _partly_moved(features: Floats, random: np.random.Generator) -> Floats:
    """A truth that the features get partly wrong: some items really lie next to another, drawn at random."""
    moved = random.random(len(features)) < _MISLED_SHARE
    points = features.copy()
    # Nine tenths of the way, so that no two items coincide.
    points[moved] += 0.9 * (random.choice(features, moved.sum()) - features[moved])
    return points


def _grouped_points(n: int, groups: int, random: np.random.Generator) -> tuple[Floats, Ints]:
    """Points in four dimensions and their groups, of unequal size and spread, distinct but not far apart."""
    # Each group starts with two items, and the others are dealt out in random proportions.
    proportions = random.dirichlet([8] * groups)
    group = np.r_[np.repeat(np.arange(groups), 2), random.choice(groups, n - 2 * groups, p=proportions)]
    centres = random.normal(0, 1.6 * groups**0.25, (groups, 4))
    spreads = random.uniform(0.5, 1, (groups, 1))
    return random.normal(centres[group], spreads[group]), group
