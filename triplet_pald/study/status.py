"""How settled a study's result is, and what it would take to settle it further."""

import math
from typing import NamedTuple

import numpy as np

from triplet_pald.errors import InputError
from triplet_pald.hashing import scramble
from triplet_pald.inference.forecast import answers_needed
from triplet_pald.result.result import Result
from triplet_pald.wording import counted


class Status(NamedTuple):
    """How far a study has come.

    `settled` is how well two independent halves of the answers agree on the strong ties (F1), and
    `confidence` the share of the whole study's strong ties that should be right. Both are 1 where exact.
    The `more_` figures forecast what reaching `level` takes, and are None where none can be given.
    """

    items: int
    answers: int
    sources: int
    settled: float
    confidence: float
    level: float
    more_answers: int | None
    more_participants: int | None
    more_cost: float | None
    advice: str

    def summary(self) -> str:
        counts = f"{counted(self.items, 'item')}, {counted(self.answers, 'answer')}"
        sure = f" About {self.confidence:.0%} of the strong ties should be right." * (0 < self.confidence < 1)
        return (
            f"{counts} from {counted(self.sources, 'source')}.\n"
            f"Settled: {self.settled:.2f}, where {self.level:.2f} is the aim.{sure}\n{self.advice}"
        )

    def __repr__(self) -> str:
        return self.summary()


class Prices(NamedTuple):
    """What is not given comes from the survey, or else from the participants so far."""

    answers_per_participant: int | None = None
    cost_per_participant: float | None = None
    cost_per_answer: float | None = None


def status_of(result: Result | None, items: int, level: float, prices: Prices) -> Status:
    """The status of a result, or, with None, of a study that has no answers yet."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, not {level}.")
    if any(price is not None and not price >= 0 for price in prices) or prices.answers_per_participant == 0:
        raise InputError("Costs cannot be negative, and a participant gives at least one answer.")
    open_ended = Status(
        items, 0, 0, 0.0, 0.0, level, None, None, None, "There are no answers yet. `rehearse` helps to plan."
    )
    if result is None:
        return open_ended
    kinds = [source.kind for source in result.basis.triplets.answering()] if result.basis.triplets else []
    status = open_ended._replace(answers=result.answers, sources=len(kinds) or 1)
    if result.exact:
        return _done(
            status._replace(settled=1.0, confidence=1.0), "The result is exact. More answers will not help."
        )
    estimate, confidence = result.basis.estimate, result.strong_ties["confidence"]
    status = status._replace(
        settled=estimate.halves.strong_ties, confidence=float(confidence.sum() / max(len(confidence), 1))
    )
    if status.settled >= level and len(estimate.placed) == items:
        return _done(status, "The result has settled. No more answers are needed.")
    more = answers_needed(estimate, level)
    if isinstance(more, str):
        return status._replace(advice=more)
    # An odd one out is asked and paid for once, and stored as two triplets.
    compared = estimate.triplets.comparisons()
    asked = len(np.unique(scramble(compared.answer.astype(np.uint64)) + compared.source.astype(np.uint64)))
    if people := kinds.count("person"):
        prices = _as_surveyed(prices, result, math.ceil(asked / people))
    return _priced(status, more, more * asked / result.answers, prices)


def _done(status: Status, advice: str) -> Status:
    return status._replace(more_answers=0, more_participants=0, more_cost=0.0, advice=advice)


def _as_surveyed(prices: Prices, result: Result, each: int) -> Prices:
    cost = None
    for settings, _ in result.basis.materials.survey[-1:]:
        each, cost = settings.answers_per_participant - settings.checks, settings.cost_per_participant or None
    given = prices.cost_per_participant
    return Prices(
        prices.answers_per_participant or each, cost if given is None else given, prices.cost_per_answer
    )


def _priced(status: Status, more: int, questions: float, prices: Prices) -> Status:
    participants = (
        math.ceil(questions / prices.answers_per_participant) if prices.answers_per_participant else None
    )
    cost = None if prices.cost_per_answer is None else questions * prices.cost_per_answer
    if participants is not None and prices.cost_per_participant is not None:
        cost = (cost or 0) + participants * prices.cost_per_participant
    advice = f"Reaching {status.level:.2f} should take about {counted(more, 'more answer')}"
    advice += f", from {counted(participants, 'participant')}" if participants else ""
    advice += "" if cost is None else f", at a cost of {cost:,.2f}"
    advice += ". Allow for a factor of two either way"
    advice += ", or more this early: look again at twice the answers." if more > 3 * status.answers else "."
    return status._replace(more_answers=more, more_participants=participants, more_cost=cost, advice=advice)
