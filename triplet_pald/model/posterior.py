"""Sampling the items' coordinates from their posterior, by underdamped Langevin dynamics.

The single most likely coordinates overfit sparse answers. The mean of many draws does not, and their scatter
measures the uncertainty. The integrator is BAOAB, with no Metropolis correction, so the draws are
approximate. Between its steps, the mixture prior is updated by Gibbs sampling, and the slope and the lapse
rate move towards their posterior mode by Fisher scoring.
"""

import copy
from typing import NamedTuple, Self

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import approximate_kernel
from triplet_pald.engine.parallel import stop_if_abandoned
from triplet_pald.engine.simd import BLOCK
from triplet_pald.model import likelihood
from triplet_pald.model.evidence import TYPICAL_LAPSE, QuestionVotes
from triplet_pald.model.feature_prior import NO_PRECISION, FeaturePrior, Precision
from triplet_pald.model.likelihood import Link, Workspace
from triplet_pald.model.prior import (
    MixturePrior,
    apply_precision,
    broad_prior,
    estimate_variances,
    resample_prior,
)

_START_RADIUS, _START_SLOPE = 0.3, 3.0
_UNFOLDING_TEMPERATURE = 0.2
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 10
"""Of burn-in. The log-likelihood first falls, while the chain warms up, so the first round is no baseline."""
_MOMENTUM = 0.9
"""The share of its velocity that a point keeps in each step. Fresh noise makes up the rest."""
_GREATEST_PUSH = 3.0
"""Limits the change of velocity in one step, in standard deviations of the velocity."""
_STEPS_PER_UPDATE = 5
"""The steps between updates of the prior and of the masses."""
_ITEMS_PER_SWEEP = 1000
"""A Gibbs sweep moves a large component less than a small one, so more items get more sweeps."""
_MASS_KEPT, _MASS_RENEWED, _LEAST_MASS = 0.8, 0.2, 0.7
"""An item's mass is a moving average of its Fisher information, but never under 0.7 of the present value."""

_TYPICAL_SLOPE, _LEAST_SLOPE = 10, 0.5
"""The slope has an exponential prior with mean 10."""
_SLOPE_DAMPING, _GREATEST_SLOPE_STEP = 0.5, 0.05
_LAPSE_PRIOR_RATE, _LEAST_LAPSE, _GREATEST_LAPSE = 1 / TYPICAL_LAPSE, 0.005, 0.8
"""The lapse rate has the prior Gamma(2, rate 20), whose mode is 5%."""
_LAPSE_DAMPING = 0.05


class Draw(NamedTuple):
    """One sample from the posterior: a row of `points` for each item, and the likelihood's parameters."""

    points: Floats
    link: Link
    slope: float
    lapse: float
    features: FeaturePrior | None = None

    def farness(self, squared: Floats) -> Floats:
        """Return the farness at these squared distances, in an array of the same shape."""
        softened = (squared.ravel() + likelihood.SOFTENING).astype(np.float32, copy=False)
        farness, unused_growth = np.empty_like(softened), np.empty_like(softened)
        likelihood.apply_link(softened, int(self.link), self.slope, farness, unused_growth)
        return farness.reshape(squared.shape)


class _Path(NamedTuple):
    """The arrays in which the kernel records its draws, one after another."""

    points: Floats
    slope_and_lapse: Floats


class Chain:
    """One Markov chain, which starts from random points.

    The votes are passed to each call, so a chain can go on under other weights or with more answers.

    Parameters
    ----------
    n, dimension
        The number of items and of axes.
    link
        The likelihood's link.
    random
        The chain's own random stream.
    features
        How the items' features shape the prior, if they do.
    """

    def __init__(
        self,
        n: int,
        dimension: int,
        link: Link,
        random: np.random.Generator,
        features: FeaturePrior | None = None,
    ) -> None:
        self.link, self.random, self._features = link, random, features
        # The features' squared distances for the pairs of the latest votes, and those pairs' options.
        self._fixed_squares: Floats = np.empty(0, np.float32)
        self._options_measured: Ints | None = None
        # An array, so that the kernel can update it in place.
        self._slope_and_lapse = np.array([_START_SLOPE, TYPICAL_LAPSE])
        self._restart_at(random.normal(0, _START_RADIUS / np.sqrt(dimension), (n, dimension)))

    @property
    def _dimension(self) -> int:
        return len(self._prior.variance)

    def unfold(self, votes: QuestionVotes, steps: int) -> None:
        """Find the rough layout from the random start.

        The temperature is low, only the points move, and the link is one that attends to large distances.
        """
        self._run(votes, likelihood.workspace(votes), steps, Link.ROOT, unfolding=True)

    def advance(self, votes: QuestionVotes, steps: int) -> Draw:
        """Take so many steps, and return the draw at which they end."""
        return self.draws(votes, 1, steps)[0]

    def draws(self, votes: QuestionVotes, count: int, steps: int) -> list[Draw]:
        """Return the next draws, which lie so many steps apart."""
        path = self._run(votes, likelihood.workspace(votes), steps, self.link, count=count)
        return [
            Draw(points, self.link, slope, lapse, self._features)
            for points, (slope, lapse) in zip(path.points, path.slope_and_lapse.tolist(), strict=True)
        ]

    def burn_in(self, votes: QuestionVotes, dimension: int, steps: int) -> None:
        """Run rounds of so many `steps`, until one raises the log-likelihood by no more than noise.

        At equilibrium the log-likelihood lies a χ²/2 below its peak, with at most a degree of freedom for
        each coordinate. So the difference of two draws has at most their number as its variance.
        """
        work = likelihood.workspace(votes)
        noise, before = np.sqrt(len(self._points) * dimension), -np.inf
        for finished in range(1, _MOST_ROUNDS + 1):
            self.align(dimension)
            self._run(votes, work, steps, self.link)
            now = likelihood.log_likelihood(votes, float(self._slope_and_lapse[1]), work)
            if finished >= _FEWEST_ROUNDS and now - before < noise:
                return
            before = now

    def branched(self, link: Link) -> Self:
        """Return a copy, with a copy of the random stream, that goes on under a link of its own."""
        branch = copy.deepcopy(self, {id(self._features): self._features})
        branch.link = link
        return branch

    def axis_shares(self) -> Floats:
        """Return each principal axis's share of the points' variance, the largest first."""
        variances = np.linalg.eigvalsh(np.cov(self._points[:, : self._dimension].T))[::-1]
        return np.asarray(variances / variances.sum())

    def soften(self) -> None:
        """Cut a steep slope back by up to ten times. On noiseless answers it grows until nothing can move."""
        slope = self._slope_and_lapse[0]
        if slope > _TYPICAL_SLOPE:
            self._slope_and_lapse[0] = max(_TYPICAL_SLOPE, slope / 10)

    def align(self, dimension: int) -> None:
        """Rotate the points onto their principal axes, and keep the first `dimension` of those.

        The prior's variances go by axis, and the dynamics would be slow to find that rotation.
        """
        points = self._points[:, : self._dimension]
        centred = points - points.mean(axis=0)
        _, axes = np.linalg.eigh(np.einsum("ij,ik->jk", centred, centred))
        rotated = np.einsum("ij,jk->ik", centred, axes[:, ::-1])
        if dimension == self._dimension:
            points[:] = rotated
        else:
            self._restart_at(rotated[:, :dimension])

    def _restart_at(self, points: Floats) -> None:
        n, dimension = points.shape
        padding = -dimension % BLOCK
        self._points = np.pad(np.ascontiguousarray(points, np.float32), ((0, 0), (0, padding)))
        self._velocity = np.zeros_like(self._points)
        self._prior = broad_prior(n, dimension, self.random)

    def _run(
        self,
        votes: QuestionVotes,
        work: Workspace,
        steps: int,
        link: Link,
        *,
        count: int = 1,
        unfolding: bool = False,
    ) -> _Path:
        stop_if_abandoned()
        path = _Path(np.empty((count, len(self._points), self._dimension), np.float32), np.empty((count, 2)))
        features = self._features
        if features and features.kept and votes.option is not self._options_measured:
            self._fixed_squares, self._options_measured = (
                features.squares(votes.anchor(), votes.option),
                votes.option,
            )
        state = (self._points, self._velocity, self._slope_and_lapse, self._prior)
        of_features = (features.precision if features else NO_PRECISION, self._fixed_squares)
        _langevin_steps(votes, work, *state, *of_features, int(link), steps, unfolding, path, self.random)
        return path


@approximate_kernel
def _langevin_steps(
    votes: QuestionVotes,
    work: Workspace,
    points: Floats,
    velocity: Floats,
    slope_and_lapse: Floats,
    prior: MixturePrior,
    process: Precision,
    fixed_squares: Floats,
    link: int,
    steps: int,
    unfolding: bool,
    path: _Path,
    random: np.random.Generator,
) -> None:
    """Advance the state in place, by so many `steps` for each draw of `path`.

    An item's mass is its Fisher information. That preconditions the dynamics, so that one time step of 1
    suits items with few answers and items with many. While `unfolding`, only the points move.
    `process` and `fixed_squares` are empty unless features count.
    """
    gradient, mass = np.empty_like(points), np.zeros(len(points))
    learning = not unfolding
    noise = np.sqrt((_UNFOLDING_TEMPERATURE if unfolding else 1.0) * (1 - _MOMENTUM**2))
    has_process, product = len(process.diagonal) > 0, np.empty_like(points)
    for step in range(len(path.points) * steps):
        slope, lapse = slope_and_lapse[0], slope_and_lapse[1]
        likelihood.measure_pairs(votes, points, work.squared)
        for pair in range(len(fixed_squares)):
            work.squared[pair] += fixed_squares[pair]
        likelihood.apply_link(work.squared, link, slope, work.farness, work.growth)
        scores = likelihood.score_questions(votes, lapse, work)
        slope_score, slope_information, lapse_score, lapse_information = scores
        likelihood.coordinate_gradient(votes, points, work, gradient)
        if has_process:
            apply_precision(process, points, product)

        if learning:
            # Damped Fisher scoring on ln(slope) and on the lapse rate. The added terms are their priors'.
            change = _SLOPE_DAMPING * (slope_score + 1 - slope / _TYPICAL_SLOPE) / (slope_information + 1)
            change = min(_GREATEST_SLOPE_STEP, max(-_GREATEST_SLOPE_STEP, change))
            slope_and_lapse[0] = max(_LEAST_SLOPE, slope * np.exp(change))
            damped_score = _LAPSE_DAMPING * (lapse_score + 1 / lapse - _LAPSE_PRIOR_RATE)
            change = damped_score / (lapse_information + 1 / lapse**2)
            slope_and_lapse[1] = min(_GREATEST_LAPSE, max(_LEAST_LAPSE, lapse + change))

        if step % _STEPS_PER_UPDATE == 0:
            if learning and has_process:
                estimate_variances(prior.variance, points, product)
            elif learning:
                for _ in range(1 + len(points) // _ITEMS_PER_SWEEP):
                    resample_prior(prior, points, random)
            information = likelihood.item_information(votes, work)
            for i in range(len(points)):
                mass[i] = (
                    information[i]
                    if step == 0
                    else max(
                        _LEAST_MASS * information[i], _MASS_KEPT * mass[i] + _MASS_RENEWED * information[i]
                    )
                )

        for i in range(len(points)):
            component = prior.component[i]
            for k in range(len(prior.variance)):
                if has_process:
                    precision, pull = (
                        process.diagonal[i] / prior.variance[k],
                        product[i, k] / prior.variance[k],
                    )
                else:
                    precision = 1 / (prior.variance[k] * prior.width[component])
                    pull = precision * (points[i, k] - prior.centre[component, k])
                step_size = 1 / np.sqrt(mass[i] + precision)
                push = step_size * (gradient[i, k] - pull)
                # B: the force changes the velocity. O: friction and noise. A: a half step on each side of O.
                pushed = velocity[i, k] + min(_GREATEST_PUSH, max(-_GREATEST_PUSH, push))
                velocity[i, k] = _MOMENTUM * pushed + noise * random.standard_normal()
                points[i, k] += step_size * (pushed + velocity[i, k]) / 2

        if (step + 1) % steps == 0:
            draw = step // steps
            path.slope_and_lapse[draw, 0], path.slope_and_lapse[draw, 1] = (
                slope_and_lapse[0],
                slope_and_lapse[1],
            )
            for i in range(len(points)):
                for k in range(len(prior.variance)):
                    path.points[draw, i, k] = points[i, k]
