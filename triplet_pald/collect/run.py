"""One run of `Study.collect`: from its options, through each question and its answer, to how it ended."""

from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import dataclass
from numbers import Real
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from triplet_pald.collect.calls import CallPool, call_oracle, worker_count
from triplet_pald.collect.distance_oracles import DistanceOracle
from triplet_pald.collect.distance_run import check_table_fits, store_distances
from triplet_pald.collect.oracle import (
    Oracle,
    ShownQuestion,
    as_oracle,
    changed_oracle_error,
    require_whole_number,
)
from triplet_pald.collect.oracle_checks import (
    CHECK_ROUNDS,
    PositionTally,
    Replies,
    disagreement,
    has_changed,
    replies_to_check,
)
from triplet_pald.collect.recorder import Recorder
from triplet_pald.errors import InputError, OracleError
from triplet_pald.fits.interface import require_three
from triplet_pald.progress import Progress
from triplet_pald.sampling.plans import BatchPlan, ListPlan, Plan
from triplet_pald.sampling.question_kinds import Question, Reply, Task
from triplet_pald.sampling.strategies import check_size, consistent_plan
from triplet_pald.store import answers, measurements
from triplet_pald.store.database import Database
from triplet_pald.store.feature_vectors import sampler_features, stored_space
from triplet_pald.store.studies import StoredItems
from triplet_pald.triplets import Choice
from triplet_pald.wording import counted

Outcome = Literal["complete", "budget", "settled", "exhausted", "contradicted", "skipping"]

_ENDINGS: dict[Outcome, str] = {
    "complete": "Every order is known.",
    "budget": "The budget is spent.",
    "settled": "The groups have settled at the level asked for.",
    "exhausted": "Every question that could help has been asked.",
    "contradicted": (
        "It contradicts itself, so its orders cannot be sorted. Its answers are kept, and analysis will "
        "estimate the result. Go on with a budget (budget=, or --budget), which suits a noisy oracle."
    ),
    "skipping": "It skips every question, so it is asked no more.",
}
_SKIP = int(Choice.SKIP)
_MOST_SKIPS_IN_A_ROW = 100
_NO_BUDGET = 2**62
_TAKEN_AT_ONCE = 8
"""The fewest questions to take from a plan at a time, which spreads the cost of taking them."""


class Collected(NamedTuple):
    """How a run of `Study.collect` ended.

    Attributes
    ----------
    source : str
        The name that the answers are stored under.
    outcome : str
        "complete" if every order is known, "budget" if the budget is spent, "settled" if the groups have
        reached the level `until`, "exhausted" if no question is left, "contradicted" if an audit caught the
        oracle in an error, and "skipping" if it skipped 100 questions in a row.
    calls : int
        The questions answered, or the pairs or items measured, in this run.
    skips : int
        How many of this run's replies were skips.
    total : int
        The answers and skips stored for this source, over all runs.
    side_bias : float
        The source's share of left choices, less ½. Sides are shuffled, so it should be near 0. In a ranking,
        each two options count as such a choice, and left is the one that was shown earlier.
    usage : dict
        A language model's "prompt_tokens" and "completion_tokens", over all runs.
    nearest_only : bool
        Whether the run sought only each item's nearest items. "complete" then says that they are found.
    position_bias : tuple of float
        For each position among the options, the share of the source's answers that put the option there
        nearest, less an even share. Options are shuffled, so each should be near 0. It counts the answers
        with as many options as this run's.

    Examples
    --------
    >>> import triplet_pald as tp
    >>> study = tp.Study()
    >>> study.add_items(list("abcdef"))
    6
    >>> collected = study.collect(lambda anchor, left, right: left, budget=10, progress=False)
    >>> collected.outcome, collected.calls, collected.side_bias
    ('budget', 10, 0.5)
    """

    source: str
    outcome: Outcome
    calls: int
    skips: int
    total: int
    side_bias: float
    usage: dict[str, int]
    nearest_only: bool = False
    position_bias: tuple[float, ...] = ()

    def __repr__(self) -> str:
        text = f"{self.source}: {counted(self.calls, 'call')}"
        if self.skips:
            text += f", {self.skips:,} skipped"
        if self.total > self.calls:
            text += f" ({self.total:,} stored in all)"
        for kind, count in self.usage.items():
            text += f", {count:,} {kind.replace('_', ' ')}"
        if self._is_bias_worth_telling():
            text += f". {self._bias_in_words()}"
        if self.nearest_only and self.outcome == "complete":
            return f"{text}. Every item's nearest items are found."
        return f"{text}. {_ENDINGS[self.outcome]}"

    def _is_bias_worth_telling(self) -> bool:
        """Language models often favour a position, so their bias is always shown. For others it takes one of
        5 points, beyond four standard errors."""
        answers = self.total - self.skips
        if not self.position_bias:
            return False
        biases = [(self.side_bias, 0.5), (max(map(abs, self.position_bias)), 1 / len(self.position_bias))]
        return bool(self.usage and answers >= 50) or any(
            abs(bias) > 0.05 + 4 * np.sqrt(even * (1 - even) / (answers + 1)) for bias, even in biases
        )

    def _bias_in_words(self) -> str:
        options = len(self.position_bias)
        if options <= 2:
            return f"It chose the first option in {0.5 + self.side_bias:.0%} of its choices"
        shares = ", ".join(f"{abs(bias + 1 / options):.0%}" for bias in self.position_bias)
        return (
            f"By position, the options came first in {shares} of its answers ({1 / options:.0%} is even), "
            f"and of two options it preferred the earlier in {0.5 + self.side_bias:.0%}"
        )


@dataclass
class CollectOptions:
    """The options of `Study.collect`, which documents them. They are checked, and defaults filled in."""

    budget: int | None = None
    strategy: str | None = None
    until: float | None = None
    source: str | None = None
    workers: int | None = None
    executor: Executor | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.strategy is None and (self.budget is not None or self.until is not None):
            self.strategy = "adaptive"
        if self.strategy not in (None, "exact", "local", "adaptive", "random"):
            raise InputError(
                f"The strategy is 'exact', 'local', 'adaptive' or 'random', not {self.strategy!r}."
            )
        require_whole_number("seed", self.seed, least=0)
        if self.budget is not None:
            require_whole_number("budget", self.budget, least=0)
        if self.workers is not None:
            require_whole_number("number of workers", self.workers, least=1)
        if self.until is not None:
            is_level = isinstance(self.until, Real) and 0 < self.until < 1
            if not is_level or self.expects_consistency:
                raise InputError(
                    "`until` is a level between 0 and 1, and goes with the adaptive or random strategy."
                )
        if self.source is not None and not (isinstance(self.source, str) and self.source.strip()):
            raise InputError(f"The source is a name to store the answers under, not {self.source!r}.")
        if self.executor is not None and hasattr(self.executor, "get_executor"):
            # A Dask client. Its calls are not pure: a question that is asked again must really be asked.
            self.executor = self.executor.get_executor(pure=False)
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                f"The executor is one of concurrent.futures or a Dask client, not {self.executor!r:.80}."
            )

    @property
    def expects_consistency(self) -> bool:
        """Whether the oracle is taken never to err. Without a strategy, the number of items chooses one."""
        return self.strategy in (None, "exact", "local")


def collect(
    database: Database, study: int, given: Any, options: CollectOptions, progress: Progress
) -> Collected:
    """Ask the `given` function or oracle about a study's items, and report how the run ended."""
    oracle = as_oracle(given)
    if oracle.options > 2 and options.strategy in ("exact", "local"):
        raise InputError(
            f"The strategy {options.strategy!r} asks about two options at a time, and {oracle.name} is set "
            f"to {oracle.options}. Give options=2 (--options 2), or a budget and no strategy."
        )
    if options.budget is None and (oracle.needs_budget or not options.expects_consistency):
        raise InputError(f"Give a budget (budget=, or --budget): the most calls that {oracle.name} may get.")
    items = StoredItems(database, study)
    require_three(len(items))
    recorder = Recorder(database, study, options.source or oracle.name, oracle, progress)

    if isinstance(oracle, DistanceOracle) and options.budget is None and options.strategy != "local":
        check_table_fits(oracle, len(items))
        oracle.prepare(items)
        with progress, recorder:
            store_distances(oracle, recorder, options.workers, options.executor, progress)
        collected = Collected(recorder.name, "complete", recorder.calls, 0, 0, 0.0, recorder.usage)
    else:
        if options.expects_consistency:
            check_size(options.strategy, len(items))
        else:
            _check_answers_can_be_analysed(database, study, len(items))
        oracle.prepare(items)
        with progress, recorder:
            run = QuestionRun(oracle, recorder, options, progress)
            outcome = run.ask()
        collected = Collected(
            recorder.name,
            outcome,
            recorder.calls,
            run.skips,
            run.tally.total,
            run.tally.side_bias,
            recorder.usage,
            run.nearest_only,
            run.tally.position_bias,
        )
    _report(collected, oracle, progress)
    return collected


def _check_answers_can_be_analysed(database: Database, study: int, item_count: int) -> None:
    from triplet_pald.model.fit import MAX_ITEMS

    with database.reading() as connection:
        has_features = stored_space(connection, study) is not None
    if item_count > MAX_ITEMS and not has_features:
        raise InputError(
            f"Without features, answers can be analysed for up to {MAX_ITEMS:,} items, and the study has "
            f"{item_count:,}, so nothing was asked. Give the items features (add_features, or the command "
            "`features`), or, for a consistent oracle, use the strategy 'local'."
        )


def _report(collected: Collected, oracle: Oracle, progress: Progress) -> None:
    often_unread = oracle.unread_reply is not None and collected.skips > collected.calls / 4
    if often_unread or collected.outcome in ("contradicted", "skipping"):
        # A run that went wrong is worth reporting even to one who asked for silence.
        progress = Progress()
    progress.say(repr(collected))
    if often_unread:
        wanted = "A, B or TIE" if oracle.options == 2 else "the options' letters, each at most once,"
        progress.say(
            f"A reply that is not plainly {wanted} is a skip. The last such was {oracle.unread_reply!r:.200}."
        )


class QuestionRun:
    """Takes questions from a plan, puts them to the oracle, and hands each answer to the recorder."""

    def __init__(
        self, oracle: Oracle, recorder: Recorder, options: CollectOptions, progress: Progress
    ) -> None:
        self._oracle = oracle
        self._recorder = recorder
        self._options = options
        self._progress = progress
        self._items = list(recorder.item_ids)
        self._task = Task.ranking(oracle.options).among(len(self._items))
        self._workers = worker_count(oracle, options.workers, options.executor)
        self._in_turn = self._workers == 1 and options.executor is None and not oracle.is_async

        with recorder.database.reading() as connection:
            if recorder.source in measurements.measured_kinds(connection, recorder.study):
                raise OracleError(
                    f"{recorder.name} has already measured the items. To ask it, give another source name."
                )
        stored = answers.read_answers(
            recorder.database, recorder.study, source=recorder.source, with_retired=True
        )
        self._stored = stored.on_items(self._items)
        self.tally = PositionTally(stored, self._task.options)
        budget = _NO_BUDGET if options.budget is None else options.budget
        self._calls_left = budget - self.tally.total - recorder.unstored_calls
        # Each resumed run draws other questions than the run before it.
        self._random = np.random.default_rng([options.seed, stored.rows])

        self._skips_in_a_row = 0
        self.skips = 0
        self.nearest_only = False
        self._checking = False
        self._held_back: list[tuple[Question, Reply]] = []

    def ask(self) -> Outcome:
        """Ask until the plan is finished or the budget is spent."""
        if self._calls_left <= 0:
            return "budget"
        self._check_identity()
        plan = self._sorting_plan() if self._options.expects_consistency else self._batch_plan()
        self._follow(plan)
        if self._skips_in_a_row >= _MOST_SKIPS_IN_A_ROW:
            return "skipping"
        if plan.contradicted:
            return "contradicted"
        if plan.settled:
            return "settled"
        if self._calls_left <= 0:
            return "budget"
        return "complete" if plan.complete else "exhausted"

    def _sorting_plan(self) -> Plan:
        most_under_way = self._oracle.batch_size * (1 if self._in_turn else 2 * self._workers)
        side_by_side = max(_TAKEN_AT_ONCE, most_under_way)
        plan = consistent_plan(self._options.strategy, self._stored, self._random, side_by_side)
        self.nearest_only = plan.nearest_only
        if forecast := plan.forecast(self._recorder.name, self._calls_left):
            self._progress.say(forecast)
        return plan

    def _batch_plan(self) -> Plan:
        # A resumed run has made a few calls already, to check the oracle's identity.
        calls = counted(self._calls_left, "more call" if self._recorder.calls else "call")
        self._progress.say(f"Expect at most {calls} to {self._recorder.name}.")
        return BatchPlan(
            self._stored,
            self._calls_left,
            self._random,
            adaptive=self._options.strategy == "adaptive",
            until=self._options.until,
            seed=self._options.seed,
            features=sampler_features(self._recorder.database, self._recorder.study, self._items),
            task=self._task,
        )

    def _follow(self, plan: Plan) -> None:
        if self._in_turn:
            self._follow_in_turn(plan)
        else:
            self._follow_side_by_side(plan)

    def _follow_in_turn(self, plan: Plan) -> None:
        size = self._oracle.batch_size
        while taken := plan.take(min(max(size, _TAKEN_AT_ONCE), self._calls_allowed())):
            all_shown = self._shown(taken)
            for start in range(0, len(taken), size):
                questions, shown = taken[start : start + size], all_shown[start : start + size]
                replies, seconds = call_oracle(self._oracle.answer, shown)
                self._pass_on(plan, self._record(questions, shown, replies, seconds))

    def _follow_side_by_side(self, plan: Plan) -> None:
        executor = None if self._oracle.is_async else self._options.executor
        pool: CallPool[tuple[list[Question], list[ShownQuestion]]] = CallPool(self._workers, executor)
        unanswered = 0
        with closing(pool):
            try:
                while True:
                    while pool.has_room:
                        allowed = max(0, self._calls_allowed() - unanswered)
                        questions = plan.take(min(self._oracle.batch_size, allowed))
                        if not questions:
                            break
                        shown = self._shown(questions)
                        pool.start((questions, shown), self._oracle.answer, shown)
                        unanswered += len(questions)
                    if pool.is_idle:
                        return
                    (questions, shown), replies, seconds = pool.next_finished()
                    unanswered -= len(questions)
                    self._pass_on(plan, self._record(questions, shown, replies, seconds))
            except BaseException as cause:
                self._oracle.stop()
                for (questions, shown), replies, seconds in pool.salvage(cause, self._progress):
                    with suppress(OracleError):
                        self._record(questions, shown, replies, seconds)
                raise

    def _calls_allowed(self) -> int:
        return self._calls_left if self._skips_in_a_row < _MOST_SKIPS_IN_A_ROW else 0

    def _shown(self, questions: list[Question]) -> list[ShownQuestion]:
        items = self._items
        return [itemgetter(*question[:-1])(items) for question in questions]

    def _record(
        self, questions: list[Question], shown: list[ShownQuestion], replies: Any, seconds: float
    ) -> list[tuple[Question, Reply]]:
        """Record every good reply of one call, and only then raise the error of a bad one."""
        answered: list[tuple[Question, Reply]] = []
        first_error = None
        seconds_each = seconds / len(questions)
        for question, as_shown, returned in zip(questions, shown, replies, strict=True):
            try:
                reply = self._oracle.read_reply(as_shown, returned)
            except OracleError as error:
                first_error = first_error or error
                continue
            answered.append((question, reply))
            self._calls_left -= 1
            if not self._checking:
                self._recorder.add_answer(question, reply, seconds_each)
                self._count(question, reply)
            elif self._options.budget is not None:
                self._recorder.hold_answer(question, reply, seconds_each)
                self._held_back.append((question, reply))
            else:
                # A repeat adds nothing to a consistent oracle's answers, and there is no budget to charge.
                self._recorder.calls += 1
        if first_error:
            raise first_error
        return answered

    def _count(self, question: Question, reply: Reply) -> None:
        self.tally.add(len(question) - 2, reply)
        if reply == _SKIP:
            self.skips += 1
            self._skips_in_a_row += 1
        else:
            self._skips_in_a_row = 0

    def _pass_on(self, plan: Plan, answered: list[tuple[Question, Reply]]) -> None:
        for question, reply in answered:
            plan.give(question, reply)
        if self._recorder.save_if_due():
            self._recorder.show_progress(plan.done_share)

    def _check_identity(self) -> None:
        """Ask a few stored questions again, to see that the oracle is the one that answered them.

        The new answers are held back until the check has passed, so that two functions never mix. They count
        against the budget whether it passes or not.
        """
        before = replies_to_check(self._stored, self._task.options, self._random)
        if not self._oracle.ranks and any(len(question) > 4 for question in before):
            raise changed_oracle_error(self._recorder.name, "The stored answers are rankings.")

        self._checking = True
        rounds = [self._ask_list(list(before))]
        if any(reply != _SKIP and disagreement(reply, before[asked]) for asked, reply in rounds[0].items()):
            rounds += [self._ask_list(list(rounds[0])) for _ in range(CHECK_ROUNDS - 1)]
            if has_changed(before, rounds, noisy=not self._options.expects_consistency):
                raise self._changed_error(cut_short=len(rounds[-1]) < len(rounds[0]))
        self._checking = False

        self._recorder.keep_held_answers()
        for question, reply in self._held_back:
            self._count(question, reply)

    def _ask_list(self, questions: list[Question]) -> Replies:
        """The replies to these questions, or on as many as the budget allows."""
        plan = ListPlan(questions)
        self._follow(plan)
        return plan.replies

    def _changed_error(self, *, cut_short: bool) -> OracleError:
        advice = ""
        if self._options.expects_consistency:
            advice = "If it is the same function, it is not consistent: go on with a budget."
        elif cut_short:
            advice = "If it is the same function, the budget ran out before noise could be told from change."
        return changed_oracle_error(self._recorder.name, advice)
