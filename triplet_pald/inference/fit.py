"""Fitting the model to some answers, and what a fit predicts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.inference.chain import Chain, Draw
from triplet_pald.inference.deviations import own_deviations
from triplet_pald.inference.evidence import Evidence, Votes
from triplet_pald.inference.likelihood import Link


class Settings(NamedTuple):
    """`penalty` divides the weight of the answers against the prior. `own_spread` is how far an anchor's
    own farness is expected to deviate from the geometry, in log-odds."""

    link: Link = Link.RATIO
    dimension: int = 8
    penalty: float = 1.0
    own_spread: float = 0.0


@dataclass(frozen=True)
class Fit:
    """Draws of the geometry, and the anchors' own deviations from their mean."""

    draws: list[Draw]
    deviations: Floats | None = None

    @cached_property
    def geometry(self) -> Floats:
        """The mean farness of every option from every anchor."""
        summed = np.zeros((len(self.draws[0].points),) * 2, np.float32)
        for draw in self.draws:
            summed += draw.farness(draw.squared_distances())
        return summed / np.float32(len(self.draws))

    @property
    def farness(self) -> Floats:
        """The same, with the deviations: row a sorts into anchor a's order."""
        return self.geometry if self.deviations is None else self.geometry + self.deviations

    def with_deviations(self, votes: Votes, spread: float) -> Self:
        if not spread:
            return self
        lapse = float(np.mean([draw.lapse for draw in self.draws]))
        fit = replace(self, deviations=own_deviations(votes, self.geometry, lapse, spread))
        vars(fit)["geometry"] = self.geometry
        return fit

    def chances(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """A row for each draw: its chance that the first option is chosen."""
        own = (
            0
            if self.deviations is None
            else self.deviations[anchors, seconds] - self.deviations[anchors, firsts]
        )
        rows = []
        for draw in self.draws:
            gap = draw.farness_of(anchors, seconds) - draw.farness_of(anchors, firsts) + own
            rows.append(float(draw.lapse) / 2 + (1 - float(draw.lapse)) * expit(gap))
        return np.array(rows)

    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """The mean of `chances`."""
        blocks = [slice(start, start + 50_000) for start in range(0, max(len(anchors), 1), 50_000)]
        return np.concatenate(
            [self.chances(anchors[b], firsts[b], seconds[b]).mean(axis=0, dtype=float) for b in blocks]
        )

    def coordinates(self) -> Floats:
        """Principal coordinates of the mean squared distances, along the axes that hold 1% of them."""
        draws = self.draws[:: -(-len(self.draws) // 32)]
        stacked = np.hstack([draw.points - draw.points.mean(axis=0) for draw in draws]) / np.sqrt(len(draws))
        axes, lengths, _ = np.linalg.svd(stacked, full_matrices=False)
        kept = np.clip((lengths**2 >= 0.01 * (lengths**2).sum()).sum(), 2, draws[0].points.shape[1])
        points: Floats = (axes * lengths)[:, :kept]
        return points

    def chance_of_answers(self, evidence: Evidence) -> Floats:
        return self.chance(evidence.anchor, evidence.first, evidence.second)[evidence.question]


def effort(votes: Votes) -> float:
    """The share of the usual steps to take. Many answers pin the layout down in fewer."""
    return float(np.clip(np.sqrt(60_000 / max(len(votes.total), 1)), 0.4, 1))


def start_chain(votes: Votes, settings: Settings, random: np.random.Generator, settling: int = 50) -> Chain:
    """A chain that has settled from a random start. Spare dimensions at first keep it from knotting."""
    chain = Chain(len(votes.starts) - 1, max(settings.dimension, 8), settings.link, random)
    chain.unfold(votes, 60)
    for _ in range(3):
        chain.align(settings.dimension)
        chain.advance(votes, round(settling * effort(votes)))
    return chain


def sample(chain: Chain, votes: Votes, count: int = 16) -> Fit:
    """A fit of the chain's next draws."""
    return Fit([chain.advance(votes, 10) for _ in range(round(count * effort(votes)))])


def fit_model(
    evidence: Evidence,
    weights: Floats,
    settings: Settings,
    random: np.random.Generator,
    draws: int = 16,
    settling: int = 50,
) -> Fit:
    """One chain's fit, from a random start, with a weight for each source."""
    votes = evidence.votes(weights / settings.penalty)
    chain = start_chain(votes, settings, random, settling)
    return sample(chain, votes, draws).with_deviations(votes, settings.own_spread)
