"""How well a study's groups are known, and what it would take to know them better."""

import math
from typing import NamedTuple

from triplet_pald.errors import InputError
from triplet_pald.result import Result
from triplet_pald.triplets import counted_answers
from triplet_pald.wording import counted


class Status(NamedTuple):
    """How far a study has come, and what it would take to settle it further.

    Attributes
    ----------
    items, answers, sources : int
        How many the analysis has of each.
    settled : float
        How well the main groups are expected to agree with the true ones, as an adjusted Rand index. It is 1
        for an exact result.
    confidence : float
        The share of the whole study's strong ties that should be right. Where the raters judge by kind or the
        features decide, it is the share that should lie within one group.
    level : float
        The value of `settled` that is aimed for.
    more_answers, more_participants, more_cost : number or None
        A forecast of what it takes to reach `level`, or None where none can be given.
    advice : str
        The forecast in words.
    tie_agreement : float
        How settled the strong ties are: the F1 score between those of two independent halves of the answers.
        In those two cases no halves are fitted, and it is `confidence`.
    unplaced : int
        How many items have no group yet, such as those that were added lately.
    tasks : dict, optional
        The number of answers to each kind of question, as in `Result.tasks`.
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
    tie_agreement: float = 0.0
    unplaced: int = 0
    tasks: dict[str, int] | None = None

    def summary(self) -> str:
        """Return the status as a few lines of text."""
        answers = counted_answers(self.tasks) if self.tasks else counted(self.answers, "answer")
        counts = f"{counted(self.items, 'item')}, {answers}"
        # Rounded down, so that a figure just short of the aim does not read as the aim.
        settled = math.floor(round(100 * self.settled, 6)) / 100
        lines = [
            f"{counts} from {counted(self.sources, 'source')}.",
            f"Settled: {settled:.2f}, where {self.level:.2f} is the aim. This is how well the groups should "
            "agree with the true ones.",
        ]
        if 0 < self.confidence < 1 and math.isclose(self.confidence, self.tie_agreement):
            # No halves were fitted, so the confidence tells only whether two items share a group.
            lines.append(f"About {self.confidence:.0%} of the strong ties should lie within one group.")
        elif 0 < self.confidence < 1:
            lines.append(
                f"The strong ties have settled to {self.tie_agreement:.2f}, and about {self.confidence:.0%} "
                "of them should be right."
            )
        return "\n".join([*lines, self.advice])

    def __repr__(self) -> str:
        return self.summary()


class Prices(NamedTuple):
    """The terms of a forecast. What is not given comes from the survey, or from the participants so far."""

    answers_per_participant: int | None = None
    cost_per_participant: float | None = None
    cost_per_answer: float | None = None


def status_of(result: Result | None, items: int, level: float, prices: Prices) -> Status:
    """The status of a result, or, with None, of a study that has no answers yet."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, not {level}.")
    if any(price is not None and not price >= 0 for price in prices) or prices.answers_per_participant == 0:
        raise InputError("Costs cannot be negative, and a participant gives at least one answer.")
    status = Status(
        items=items,
        answers=0,
        sources=0,
        settled=0.0,
        confidence=0.0,
        level=level,
        more_answers=None,
        more_participants=None,
        more_cost=None,
        advice="There are no answers yet. A rehearsal helps to plan.",
    )
    if result is None:
        return status
    fit = result.fit
    kinds = [source.kind for source in fit.triplets.answering()] if fit.triplets else []
    status = status._replace(answers=result.answers, sources=len(kinds) or 1, tasks=dict(result.tasks))
    if result.exact or fit.triplets is None:
        status = status._replace(settled=1.0, confidence=1.0, tie_agreement=1.0)
        kind = "exact" if result.exact else "known from each item's nearest items"
        return _done(status, f"The result is {kind}. More answers will not help.")

    confidence = result.strong_ties["confidence"]
    status = status._replace(
        settled=fit.group_certainty,
        confidence=float(confidence.sum() / max(len(confidence), 1)),
        tie_agreement=fit.settled,
        unplaced=items - len(fit.placed),
    )
    aim = f"Reaching {level:.2f}"
    if status.settled < level:
        more = fit.answers_needed_for_groups(level)
        if status.unplaced and fit.structured:
            aim += f", and placing the {counted(status.unplaced, 'item')} without a group,"
    elif status.unplaced:
        # An item that has no group yet needs about as many answers as a placed one has had.
        more = math.ceil(result.answers * status.unplaced / len(fit.placed))
        aim = f"That is reached, but placing the {counted(status.unplaced, 'item')} without a group"
    else:
        return _done(status, "The groups have settled. No more answers are needed for them.")
    if isinstance(more, str):
        return status._replace(advice=more)
    if people := kinds.count("person"):
        prices = _as_surveyed(prices, result, math.ceil(result.answers / people))
    return _priced(status, aim, more, prices)


def _done(status: Status, advice: str) -> Status:
    return status._replace(more_answers=0, more_participants=0, more_cost=0.0, advice=advice)


def _as_surveyed(prices: Prices, result: Result, answers_each: int) -> Prices:
    """Fill in what was not given from the survey's latest settings, if the study has a survey."""
    cost = prices.cost_per_participant
    if result.materials.survey:
        settings, _ = result.materials.survey[-1]
        answers_each = settings.answers_per_participant - settings.checks
        if cost is None and settings.cost_per_participant:
            cost = settings.cost_per_participant
    return Prices(prices.answers_per_participant or answers_each, cost, prices.cost_per_answer)


def _priced(status: Status, aim: str, more: int, prices: Prices) -> Status:
    """Add the forecast of `more` answers, with its participants and cost."""
    participants = None
    if prices.answers_per_participant:
        participants = math.ceil(more / prices.answers_per_participant)
    cost = None if prices.cost_per_answer is None else more * prices.cost_per_answer
    if participants is not None and prices.cost_per_participant is not None:
        cost = (cost or 0) + participants * prices.cost_per_participant
    advice = f"{aim} should take about {counted(more, 'more answer')}"
    if participants:
        advice += f", from {counted(participants, 'participant')}"
    if cost is not None:
        advice += f", at a cost of {cost:,.2f}"
    advice += ". Allow for a factor of two either way"
    if more > 3 * status.answers:
        advice += ", or more this early: look again at twice the answers"
    advice += "."
    return status._replace(more_answers=more, more_participants=participants, more_cost=cost, advice=advice)
