"""One run of questions to a function, within its budget."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from triplet_pald.errors import InputError, OracleError
from triplet_pald.oracles.identity import changed_error, has_changed
from triplet_pald.oracles.oracle import Oracle
from triplet_pald.oracles.workers import Workers
from triplet_pald.progress import Progress
from triplet_pald.sampling.plan import ListPlan, Plan, Question, sorting_bound
from triplet_pald.store import answers
from triplet_pald.study import measuring
from triplet_pald.study.recorder import Recorder
from triplet_pald.study.stored import StoredStudy
from triplet_pald.triplets import Choice, Triplets
from triplet_pald.wording import counted

Outcome = Literal["complete", "budget", "settled", "exhausted", "contradicted", "skipping"]


_SKIP, _SKIPS_IN_A_ROW = int(Choice.SKIP), 100


@dataclass(frozen=True)
class Request:
    """The options of `Study.collect`."""

    strategy: str
    budget: int | None
    until: float | None
    workers: int | None
    executor: Executor | None
    seed: int

    def check(self, oracle: Oracle) -> None:
        if self.strategy not in ("exact", "adaptive", "random"):
            raise InputError(f"The strategy is 'exact', 'adaptive' or 'random', not {self.strategy!r}.")
        for name, value, least in (
            ("budget", self.budget, 0),
            ("workers", self.workers, 1),
            ("seed", self.seed, 0),
        ):
            if value is not None and (
                isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least
            ):
                raise InputError(f"The {name} must be a whole number from {least} up, not {value!r}.")
        if self.budget is None and (
            oracle.needs_budget or self.strategy != "exact" or self.until is not None
        ):
            raise InputError(
                f"Give a budget (budget=, or --budget): the most calls that {oracle.name} may get."
            )
        if self.until is not None and (self.strategy == "exact" or not 0 < self.until < 1):
            raise InputError(
                "`until` is a level between 0 and 1, and goes with the adaptive or random strategy."
            )


class Run:
    def __init__(self, study: StoredStudy, oracle: Oracle, recorder: Recorder, request: Request) -> None:
        self._recorder, self._request, self._items = recorder, request, list(recorder.item_ids)
        if measuring.measured_kind(study, recorder.source):
            raise OracleError(
                f"{recorder.name} has already measured the items. For questions, give another source name."
            )
        stored = answers.read_answers(study.database, study.id, source=recorder.source, with_retired=True)
        self._stored = stored.on_items(self._items)
        self._counts = np.bincount(stored.choice, minlength=len(Choice)).tolist()
        self._left = (2**62 if request.budget is None else request.budget) - stored.rows
        self._workers = Workers(oracle, self._items, request.workers, request.executor)
        # Each resume draws other questions than the run before it.
        self._random = np.random.default_rng([request.seed, stored.rows])
        self.skips = self._skips_in_a_row = 0
        self._settled = False

    @property
    def choices(self) -> np.ndarray:
        return np.array(self._counts)

    def ask(self, progress: Progress) -> Outcome:
        if self._left <= 0:
            return "budget"
        self._check_identity()
        exact = self._request.strategy == "exact"
        plan = self._sorting(progress) if exact else self._batches(progress)
        self._recorder.done_share = lambda: plan.done_share
        self._workers.run(plan, self._record, self._allowed)
        if self._skips_in_a_row >= _SKIPS_IN_A_ROW:
            return "skipping"
        if getattr(plan, "contradicted", False):
            return "contradicted"
        if self._settled:
            return "settled"
        if self._left <= 0:
            return "budget"
        return "complete" if getattr(plan, "complete", False) else "exhausted"

    def _sorting(self, progress: Progress) -> Plan:
        from triplet_pald.sampling.sorting import SortingPlan

        plan = SortingPlan(self._stored, self._random, side_by_side=max(8, self._workers.capacity))
        if not plan.contradicted and plan.done_share < 1:
            bound = sorting_bound(len(self._items)) * (1 - plan.done_share)
            fewest, most = (min(round(calls), self._left) for calls in (0.15 * bound, 1.1 * bound))
            calls = f"{fewest:,} to {most:,} calls" if fewest < most else counted(most, "call")
            progress.say(
                f"Expect {calls} to {self._recorder.name}, to sort the neighbours of "
                f"{len(self._items):,} items."
            )
        return plan

    def _batches(self, progress: Progress) -> Plan:
        from triplet_pald.sampling.batches import BatchPlan

        progress.say(f"Expect at most {counted(self._left, 'call')} to {self._recorder.name}.")
        adaptive = self._request.strategy == "adaptive"
        return BatchPlan(self._stored, self._left, self._random, adaptive=adaptive, is_enough=self._is_enough)

    def _is_enough(self, so_far: Triplets) -> bool:
        from triplet_pald.inference.estimate import Estimate

        if self._request.until is not None and len(so_far) >= 15 * len(self._items):
            self._settled = Estimate(so_far, self._request.seed).halves.strong_ties >= self._request.until
        return self._settled

    def _allowed(self) -> int:
        return self._left if self._skips_in_a_row < _SKIPS_IN_A_ROW else 0

    def _record(self, question: Question, choice: int, seconds: float) -> None:
        skipped = choice == _SKIP
        self.skips += skipped
        self._skips_in_a_row = self._skips_in_a_row + 1 if skipped else 0
        self._counts[choice] += 1
        self._left -= 1
        self._recorder.record(question, choice, seconds)

    def _check_identity(self) -> None:
        """The answers of this check are held back until it has passed, so that two functions never mix."""
        held: list[tuple[Question, int, float]] = []

        def ask(questions: list[Question]) -> dict[Question, int]:
            start = len(held)
            self._workers.run(
                ListPlan(questions), lambda *answer: held.append(answer), lambda: self._left - len(held)
            )
            return {question: choice for question, choice, _ in held[start:]}

        if has_changed(self._stored, ask, self._random, noisy=self._request.strategy != "exact"):
            raise changed_error(self._recorder.name, exact=self._request.strategy == "exact")
        if self._request.budget is None:
            # They add nothing to a consistent oracle's answers, and there is no budget to charge them to.
            self._recorder.count_calls(len(held))
            return
        for answer in held:
            self._record(*answer)
