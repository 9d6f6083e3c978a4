"""Simulated raters, for rehearsing a study and for measuring the method."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.sampling.batches import BatchPlan
from triplet_pald.sampling.uniform import random_questions
from triplet_pald.triplets import Choice, Questions, Source, Triplets

_LAPSE = 0.05


@dataclass(frozen=True)
class SimulatedRater:
    """Picks left with probability 0.025 + 0.95·σ(farness[anchor, right] − farness[anchor, left])."""

    farness: Floats

    def chance_of_left(self, questions: Questions) -> Floats:
        gap = self.farness[questions.anchor, questions.right] - self.farness[questions.anchor, questions.left]
        chance: Floats = _LAPSE / 2 + (1 - _LAPSE) * expit(gap)
        return chance

    def answer(self, questions: Questions, random: np.random.Generator) -> Ints:
        chance = self.chance_of_left(questions)
        return np.where(random.random(len(chance)) < chance, Choice.LEFT, Choice.RIGHT)


def simulated_rater(
    distances: Floats, judges_by: Literal["rank", "distance"], accuracy: float | None = None
) -> SimulatedRater:
    """A rater who compares the logarithms of the options' ranks, or their distances.

    `accuracy` is the share of random questions answered rightly. Without it, a rank rater weighs the
    logarithms by 2.5, and a distance rater is right on 82%.
    """
    farness = np.array(distances, float)
    if judges_by == "rank":
        from scipy.stats import rankdata

        np.fill_diagonal(farness, np.inf)
        farness = np.log(rankdata(farness, axis=1))
        if accuracy is None:
            return SimulatedRater(2.5 * farness)
    farness /= farness.std() or 1
    sample = random_questions(len(farness), 50_000, np.random.default_rng(0))

    def surplus(slope: float) -> float:
        chance = SimulatedRater(slope * farness).chance_of_left(sample)
        return float(np.maximum(chance, 1 - chance).mean() - (accuracy or 0.82))

    if not surplus(0) < 0 < surplus(1e6):
        best = surplus(1e6) + (accuracy or 0.82)
        raise InputError(
            f"On these distances a simulated rater's accuracy must lie between 0.5 and {best:.2f}."
        )
    return SimulatedRater(brentq(surplus, 0, 1e6) * farness)


def simulate_study(
    rater: SimulatedRater, budget: int, random: np.random.Generator, *, adaptive: bool = True
) -> Triplets:
    """The answers that `collect` would get from this rater, in order, on items named "0", "1", …."""
    items, source = [str(item) for item in range(len(rater.farness))], Source("simulated rater", "function")
    plan = BatchPlan(
        Triplets.of(items, [], [], [], []), budget, random, adaptive=adaptive, is_enough=lambda _: False
    )
    noise, rows = random.spawn(1)[0], []
    while questions := plan.take(budget):
        for question, choice in zip(
            questions, rater.answer(Questions(*np.transpose(questions)), noise), strict=True
        ):
            plan.give(question, choice)
            rows.append((*question, choice))
    anchor, left, right, reason, choices = np.transpose(rows)
    return Triplets.of(items, anchor, left, right, choices, sources=[source], reason=reason)
