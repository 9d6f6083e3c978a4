"""The study that users hold."""

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from triplet_pald.progress import Progress
from triplet_pald.study.stored import StoredStudy

if TYPE_CHECKING:
    from triplet_pald.analysis.sources import Sources
    from triplet_pald.result.result import Result
    from triplet_pald.study.collection import Collected
    from triplet_pald.study.status import Status

DEFAULT_LEVEL = 0.7


class Study(StoredStudy):
    """A set of items with the answers about them, kept in a database.

    `location` is a path or a SQLAlchemy URL; with none, the study lives in memory. `name` picks a study
    where the database holds several. A study that does not exist is begun, unless `create` is false.
    """

    def collect(
        self,
        oracle: Any,
        *,
        budget: int | None = None,
        strategy: str | None = None,
        until: float | None = None,
        source: str | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        seed: int = 0,
        progress: bool = True,
    ) -> "Collected":
        """Ask oracle(anchor, left, right), which returns left, right, TIE or SKIP, and store its answers.

        The oracle may be `async`, or come from `batched` or a `by_` function. Without a budget the strategy
        is "exact": a consistent oracle is asked until every order is known. With one it is "adaptive", or
        "random" if asked for. `budget` caps the source's calls across all runs, and `until` stops sooner,
        once the result has settled to that level (see `status`). Answers are stored under `source`, by
        default the function's name, and a later run resumes from them. `workers` calls run at once, on
        threads or on `executor`.
        """
        from triplet_pald.study.asking import Request
        from triplet_pald.study.collection import collect

        if hasattr(executor, "get_executor"):
            # A Dask client. Its calls are not pure: a question that is asked again must really be asked.
            executor = executor.get_executor(pure=False)  # type: ignore[union-attr]
        strategy = strategy or ("exact" if budget is None and until is None else "adaptive")
        request = Request(strategy, budget, until, workers, executor, seed)
        return collect(self, oracle, source, request, Progress(progress))

    def analyze(
        self,
        *,
        method: str = "auto",
        sources: "Sources" = None,
        camp: int | None = None,
        seed: int = 0,
        cluster: Any = None,
    ) -> "Result":
        """Find the communities. The options are those of `triplet_pald.analyze`."""
        from triplet_pald.analysis.answers import Request
        from triplet_pald.study.analysing import analyze_study

        sources = sources if sources is None or isinstance(sources, str) else list(sources)
        return analyze_study(self, Request(method, sources, camp, seed, cluster))

    def status(
        self,
        *,
        sources: "Sources" = None,
        level: float = DEFAULT_LEVEL,
        answers_per_participant: int | None = None,
        cost_per_participant: float | None = None,
        cost_per_answer: float | None = None,
        seed: int = 0,
    ) -> "Status":
        """How settled the result is, and the answers, participants and cost of reaching `level`.

        A survey's own length and cost apply, unless others are given.
        """
        from triplet_pald.analysis.answers import NoAnswersError
        from triplet_pald.study.status import Prices, status_of

        try:
            result = self.analyze(sources=sources, seed=seed)
        except NoAnswersError:
            result = None
        prices = Prices(answers_per_participant, cost_per_participant, cost_per_answer)
        return status_of(result, len(self.items), level, prices)
