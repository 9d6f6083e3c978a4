"""Fitting the model to some answers, and what a fit gives: predictions, coordinates and orders."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.orders import general_orders, rank_matrix, symmetric_orders
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.groups.communities import components
from triplet_pald.model.evidence import Evidence, QuestionVotes
from triplet_pald.model.feature_prior import FeaturePrior
from triplet_pald.model.likelihood import Link, farness_by_draw, mean_farness, own_deviations
from triplet_pald.model.posterior import Chain, Draw

MAX_ITEMS = 10_000
"""The most items for which orders are estimated in full. A draw takes n² memory, and a refit n³ time."""
BURN_IN_STEPS = 40
"""The steps in each round of burn-in. Every round begins by rotating the points onto their principal axes."""
_UNFOLDING_STEPS = 60
_LEAST_START_DIMENSION = 8
"""With spare axes at the start, points can pass each other, and the chain avoids poor local optima."""
_DRAWS, _STEPS_PER_DRAW = 16, 10
_QUESTIONS_AT_FULL_EFFORT, _LEAST_EFFORT = 15_000, 0.4

_QUESTIONS_PER_BLOCK = 20_000
"""Bounds the memory of a prediction, which holds a row for each draw."""
_MOST_DRAWS_FOR_COORDINATES = 32
_LEAST_AXIS_SHARE = 0.01
_FEWEST_APPEARANCES, _AMPLE_APPEARANCES = 5, 30


class Hyperparameters(NamedTuple):
    """What cross-validation chooses. The defaults suit most data.

    Attributes
    ----------
    link
        How farness grows with distance.
    dimension
        The number of axes.
    penalty
        Divides the weight of every answer, so a larger one gives the prior more say.
    own_spread
        The prior standard deviation of `likelihood.own_deviations`, in log-odds. 0 turns them off.
    features
        How the items' features shape the prior, if they do.
    """

    link: Link = Link.RATIO
    dimension: int = 8
    penalty: float = 1.0
    own_spread: float = 0.0
    features: FeaturePrior | None = None

    @classmethod
    def default(cls, features: FeaturePrior | None) -> Self:
        """Return the settings to start from. A prior that comes from features deserves more say."""
        return cls() if features is None else cls(penalty=1.5, features=features)


@dataclass(frozen=True)
class Fit:
    """Posterior `draws` of the geometry, and perhaps each anchor's own `deviations` from their mean."""

    draws: list[Draw]
    deviations: Floats | None = None

    @cached_property
    def geometry(self) -> Floats:
        """The n × n posterior mean of the farness, without the deviations."""
        first, fixed_squares = self.draws[0], np.empty((0, 0), np.float32)
        if first.features and first.features.kept:
            fixed_squares = (first.features.kept * first.features.features.all_squared_distances).astype("f4")
        axes = np.ascontiguousarray(self._points.transpose(0, 2, 1))
        return mean_farness(axes, int(first.link), self._slopes, fixed_squares)

    @cached_property
    def _points(self) -> Floats:
        return np.array([draw.points for draw in self.draws], np.float32)

    @cached_property
    def _slopes(self) -> Floats:
        return np.array([draw.slope for draw in self.draws], float)

    def farness_by_draw(self, anchors: Ints, options: Ints) -> Floats:
        """Return the farness of each option (a column) in each draw (a row), without the deviations."""
        first, fixed_squares = self.draws[0], np.zeros(len(anchors), np.float32)
        if first.features and first.features.kept:
            fixed_squares[:] = first.features.squares(anchors, options)
        pairs = np.array([anchors, options], int)
        return farness_by_draw(self._points, int(first.link), self._slopes, pairs[0], pairs[1], fixed_squares)

    @property
    def farness(self) -> Floats:
        """The geometry plus the deviations. Sorting row a gives the order of anchor a."""
        return self.geometry if self.deviations is None else self.geometry + self.deviations

    @property
    def lapse(self) -> float:
        """The mean lapse rate of the draws."""
        return float(np.mean([draw.lapse for draw in self.draws]))

    def with_deviations(self, votes: QuestionVotes, spread: float) -> Self:
        """Return this fit with the deviations that `votes` give under a prior of that `spread`."""
        if not spread:
            return self
        farness = _mean_over_draws(self.farness_by_draw, votes.anchor(), votes.option)
        return replace(self, deviations=own_deviations(votes, farness, self.lapse, spread))

    def chances(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """Return the chance that the first option is chosen: a row by draw, and a column by question."""
        gap = self.farness_by_draw(anchors, seconds) - self.farness_by_draw(anchors, firsts)
        if self.deviations is not None:
            gap += self.deviations[anchors, seconds] - self.deviations[anchors, firsts]
        lapse = np.array([[draw.lapse] for draw in self.draws], np.float32)
        # This is the logistic function with lapses, by way of NumPy's vectorised tanh.
        return np.asarray(0.5 + (1 - lapse) / 2 * np.tanh(gap / 2))

    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """Return the posterior predictive chance that each question's first option is chosen."""
        return _mean_over_draws(self.chances, anchors, firsts, seconds)

    def chance_of_answers(self, evidence: Evidence) -> Floats:
        """Return `chance` for each row of the evidence."""
        return self.chance(evidence.anchor, evidence.first, evidence.second)[evidence.question]

    def coordinates(self) -> Floats:
        """Return the principal coordinates (classical scaling) of the posterior mean squared distances.

        Axes with less than 1% of the variance are dropped, but two are always kept.
        """
        draws = self.draws[:: math.ceil(len(self.draws) / _MOST_DRAWS_FOR_COORDINATES)]
        # Side by side, the draws are points with those mean squared distances, however each is rotated.
        stacked = np.hstack([draw.points - draw.points.mean(axis=0) for draw in draws]) / np.sqrt(len(draws))
        axes, singular_values, _ = np.linalg.svd(stacked, full_matrices=False)
        variances = singular_values**2
        kept = np.clip((variances >= _LEAST_AXIS_SHARE * variances.sum()).sum(), 2, draws[0].points.shape[1])
        points: Floats = (axes * singular_values)[:, :kept]
        return points


def _mean_over_draws(by_draw: Callable[..., Floats], *items: Ints) -> Floats:
    """Average the rows of `by_draw(*items)`, which is called on a block of the items at a time."""
    means = np.empty(len(items[0]))
    for start in range(0, len(means), _QUESTIONS_PER_BLOCK):
        block = slice(start, start + _QUESTIONS_PER_BLOCK)
        means[block] = by_draw(*(column[block] for column in items)).mean(axis=0, dtype=float)
    return means


def effort(votes: QuestionVotes) -> float:
    """Return the share of the usual draws to take. Many answers pin the layout down, and cost more time."""
    questions = max(len(votes.first), 1)
    return float(np.clip(np.sqrt(_QUESTIONS_AT_FULL_EFFORT / questions), _LEAST_EFFORT, 1))


def start_chain(
    votes: QuestionVotes, settings: Hyperparameters, random: np.random.Generator, burn_in: int = BURN_IN_STEPS
) -> Chain:
    """Start a chain at random points, and run it through rounds of `burn_in` steps until it has settled."""
    n = len(votes.starts) - 1
    chain = Chain(
        n, max(settings.dimension, _LEAST_START_DIMENSION), settings.link, random, settings.features
    )
    chain.unfold(votes, _UNFOLDING_STEPS)
    chain.burn_in(votes, settings.dimension, burn_in)
    return chain


def sample(chain: Chain, votes: QuestionVotes, draws: int = _DRAWS) -> Fit:
    """Return a fit of the chain's next draws."""
    return Fit(chain.draws(votes, round(draws * effort(votes)), _STEPS_PER_DRAW))


def fit_model(
    evidence: Evidence,
    weights: Floats,
    settings: Hyperparameters,
    random: np.random.Generator,
    draws: int = _DRAWS,
    burn_in: int = BURN_IN_STEPS,
) -> Fit:
    """Fit the model with one chain from a random start.

    Parameters
    ----------
    evidence
        The answers.
    weights
        The weight of each source's answers.
    settings
        The hyperparameters.
    random
        The chain's random stream.
    draws, burn_in
        The number of draws, which is scaled by `effort`, and of steps in each round of burn-in.
    """
    votes = evidence.votes(weights / settings.penalty)
    chain = start_chain(votes, settings, random, burn_in)
    return sample(chain, votes, draws).with_deviations(votes, settings.own_spread)


class PlacedItems(NamedTuple):
    """Which items the answers can place, and relative to which others.

    Attributes
    ----------
    placed
        The items that appear in enough answers.
    linked
        For every item, its connected component in the graph that joins the items of each question.
    """

    placed: Ints
    linked: Ints

    def pald(self, geometry: Floats, deviations: Floats | None = None) -> PaldOfOrders:
        """Run the exact engine on the orders that a fit's n × n farness gives the placed items."""
        farness = geometry if deviations is None else geometry + deviations
        if len(self.placed) < len(farness):
            farness = farness[np.ix_(self.placed, self.placed)]
        elif deviations is None:
            farness = farness.copy()
        # Nothing is known across components, so those items tie as the farthest.
        if np.ptp(linked := self.linked[self.placed]):
            farness[linked[:, None] != linked] = farness.max() + 1
        np.fill_diagonal(farness, farness.min() - 1)
        ranks = rank_matrix(farness)
        return PaldOfOrders(symmetric_orders(ranks) if deviations is None else general_orders(ranks))


def placed_items(evidence: Evidence, weights: Floats, with_features: Bools | None = None) -> PlacedItems:
    """Find the items that can be placed, given a weight for each source.

    An item needs a fifth of the median item's appearances, but never fewer than 5 or more than 30. With
    fewer it drifts to the edge of the fit, where it would pass for an outlier. The items `with_features`
    need no answers, and are all linked to each other.
    """
    appearances = evidence.appearances(weights)
    needed = np.clip(
        np.median(appearances[evidence.appearances() > 0]) / 5, _FEWEST_APPEARANCES, _AMPLE_APPEARANCES
    )
    known = np.empty(0, int) if with_features is None else np.flatnonzero(with_features)
    anchors = np.concatenate([evidence.anchor, evidence.anchor, known[:-1]])
    linked = components(evidence.n, anchors, np.concatenate([evidence.first, evidence.second, known[1:]]))
    return PlacedItems(np.union1d(np.flatnonzero(appearances >= needed), known), linked)
