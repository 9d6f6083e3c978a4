"""Collecting answers from a function."""

from typing import Any, NamedTuple

import numpy as np

from triplet_pald.analysis.matrices import require_three
from triplet_pald.oracles.measures import Measure
from triplet_pald.oracles.oracle import as_oracle
from triplet_pald.progress import Progress
from triplet_pald.study import measuring
from triplet_pald.study.asking import Outcome, Request, Run
from triplet_pald.study.recorder import Recorder
from triplet_pald.study.stored import StoredStudy
from triplet_pald.triplets import Choice
from triplet_pald.wording import counted

_ENDINGS: dict[Outcome, str] = {
    "complete": "Every order is known.",
    "budget": "The budget is spent.",
    "settled": "The result has settled at the level asked for.",
    "exhausted": "Every question that could help has been asked.",
    "contradicted": (
        "It contradicts itself, so its orders cannot be sorted. Its answers are kept, and analysis will "
        "estimate the result. Go on with a budget (budget=, or --budget), which suits a noisy oracle."
    ),
    "skipping": "It skips every question, so it is asked no more.",
}


class Collected(NamedTuple):
    """How a run ended. `calls` and `skips` are its own, and `total` and `usage` (tokens) of all runs.

    `side_bias` is the source's share of left choices less ½. Sides are shuffled, so it should be near 0.
    """

    source: str
    outcome: Outcome
    calls: int
    skips: int
    total: int
    side_bias: float
    usage: dict[str, int]

    def __repr__(self) -> str:
        text = f"{self.source}: {counted(self.calls, 'call')}"
        text += f", {self.skips:,} skipped" * bool(self.skips)
        text += f" ({self.total:,} stored in all)" * (self.total > self.calls)
        text += "".join(f", {count:,} {kind.replace('_', ' ')}" for kind, count in self.usage.items())
        chosen = self.total - self.skips
        if (self.usage and chosen >= 50) or abs(self.side_bias) > 0.05 + 2 / np.sqrt(chosen + 1):
            text += f". It chose the first option in {0.5 + self.side_bias:.0%} of its choices"
        return f"{text}. {_ENDINGS[self.outcome]}"


def collect(
    study: StoredStudy, given: Any, name: str | None, request: Request, progress: Progress
) -> Collected:
    oracle = as_oracle(given)
    request.check(oracle)
    items = study.items
    require_three(len(items))
    oracle.prepare(items)
    with progress, Recorder(study, name or oracle.name, oracle, progress) as recorder:
        if isinstance(oracle, Measure) and request.budget is None:
            measuring.measure_all(study, oracle, recorder, request.workers, request.executor, progress)
            outcome: Outcome = "complete"
            choices, skips = np.zeros(len(Choice), int), 0
        else:
            run = Run(study, oracle, recorder, request)
            outcome, choices, skips = run.ask(progress), run.choices, run.skips
    side_bias = choices[Choice.LEFT] / choices[:2].sum() - 0.5 if choices[:2].any() else 0.0
    collected = Collected(
        recorder.name, outcome, recorder.calls, skips, int(choices.sum()), float(side_bias), recorder.usage
    )
    # A run that went wrong is worth reporting even to one who asked for silence.
    mostly_skipped = skips > recorder.calls / 4 and oracle.unread_reply is not None
    told = Progress() if outcome in ("contradicted", "skipping") or mostly_skipped else progress
    told.say(repr(collected))
    if mostly_skipped:
        told.say(
            "A reply that is not plainly A, B or TIE is a skip. The last such was "
            f"{oracle.unread_reply!r:.200}."
        )
    return collected
