"""The fit to all answers, and two measures of its uncertainty: refits, and the agreement of split halves."""

from functools import cached_property
from operator import call
from typing import NamedTuple

import numpy as np

from triplet_pald.arrays import Bools, Floats
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import neighbours_of_ranks
from triplet_pald.engine.parallel import ThreadRunner, map_threads
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.groups.affinity import Affinity, affinity_of
from triplet_pald.groups.agreement import adjusted_rand, tie_f1
from triplet_pald.groups.communities import modularity_partition
from triplet_pald.model.cross_validation import READAPTING_STEPS, CrossFit
from triplet_pald.model.evidence import Evidence, QuestionVotes
from triplet_pald.model.fit import BURN_IN_STEPS, Fit, Hyperparameters, PlacedItems, effort, fit_model
from triplet_pald.model.likelihood import own_deviations
from triplet_pald.model.posterior import Chain, Draw
from triplet_pald.model.raters import criterion_scores

ENOUGH_PARTICIPANTS = 10
"""From this many sources on, they are treated as a sample of people, and resampled or split whole."""

_CHAINS, _DRAWS_PER_CHAIN, _STEPS_PER_DRAW = 4, 30, 15
_STEPS_PER_REFIT = 25
_REFIT_BUDGET, _FEWEST_REFITS, _MOST_REFITS = 30_000, 24, 240
"""Refits × items is kept near this budget, because the engine's time grows with the items. The limits give a
pair's frequency a standard error of at most 0.1 and 0.03."""
_DETAILED_SHARE, _FEWEST_WITH_DEPTHS = 1 / 4, 8
"""Depths and local cohesion cost as much again, so only this share of the refits have them."""

_HALF_DRAWS = 32
_HALF_BUDGET, _LONGEST_HALF_ROUND = 1e6, 250
"""Steps × triplets in a round of a half's burn-in. Half of a small adaptive study says little about the
overall layout, which then improves too slowly for a short round to show it."""
_SPLIT_BUDGET, _MOST_SPLITS = 30_000, 4
"""Splits × triplets is kept near this budget. A small study varies most between splits, and costs least."""


class Refit(NamedTuple):
    """What the engine found in one refit. Only some refits spend the time on depths and affinity."""

    strong_ties: StrongTies
    depths: Floats | None = None
    affinity: Affinity | None = None


def final_fit(cross: CrossFit, weights: Floats, random: np.random.Generator) -> Fit:
    """Continue the folds' chains on all the answers, with a weight for each source, and pool their draws."""
    votes = cross.evidence.votes(weights / cross.settings.penalty)
    chains = cross.chains[:_CHAINS]
    for chain, stream in zip(chains, random.spawn(_CHAINS), strict=True):
        chain.random = stream

    def draws_of(chain: Chain) -> list[Draw]:
        chain.advance(votes, READAPTING_STEPS)
        return chain.draws(votes, round(_DRAWS_PER_CHAIN * effort(votes)), _STEPS_PER_DRAW)

    by_chain = map_threads(draws_of, chains, "Fitting")
    fit = Fit([draw for draws in by_chain for draw in draws])
    return fit.with_deviations(votes, cross.settings.own_spread)


def refits(
    cross: CrossFit,
    fit: Fit,
    weights: Floats,
    placement: PlacedItems,
    random: np.random.Generator,
    runner: ThreadRunner,
) -> list[Refit]:
    """Put posterior draws through the engine, to show how else the result might have come out.

    Where enough participants differ beyond chance, each draw is made under random Gamma weights for them, of
    mean 1, as in a Bayesian bootstrap. A draw already carries the noise of independent answers, and weights
    of variance 1 would count that twice. So their variance is 1 − 1/(design effect), which is the part of the
    whole that differences between participants add. Otherwise the draws are those of the fit.

    Parameters
    ----------
    cross, fit, weights
        The cross-fit, its `final_fit`, and the sources' weights in that.
    placement
        The items to give to the engine.
    random
        Draws the participants' weights, and the errors of the anchors' own deviations.
    runner
        Runs one task for each chain.
    """
    evidence, settings = cross.evidence, cross.settings
    votes = evidence.votes(weights / settings.penalty)
    variance = 1 - 1 / criterion_scores(cross).design_effect() if len(weights) >= ENOUGH_PARTICIPANTS else 0
    draws_per_chain = len(fit.draws) // _CHAINS
    most = _MOST_REFITS if variance else len(fit.draws)
    per_chain = int(np.clip(_REFIT_BUDGET / evidence.n, _FEWEST_REFITS, most)) // _CHAINS
    with_affinity, with_depths = (
        _spaced(max(round(_DETAILED_SHARE * per_chain), fewest // _CHAINS), per_chain)
        for fewest in (_FEWEST_REFITS, _FEWEST_WITH_DEPTHS)
    )
    streams, drawn = random.spawn(_CHAINS), _spaced(per_chain, draws_per_chain)

    def next_draw(chain: int, k: int) -> tuple[Draw, QuestionVotes]:
        if not variance:
            return fit.draws[chain * draws_per_chain + drawn[k]], votes
        resampled = weights * streams[chain].gamma(1 / variance, variance, len(weights))
        resampled_votes = evidence.reweighted(votes, resampled / settings.penalty)
        return cross.chains[chain].advance(resampled_votes, _STEPS_PER_REFIT), resampled_votes

    def refit(chain: int, k: int) -> Refit:
        draw, its_votes = next_draw(chain, k)
        geometry, deviations = Fit([draw]).geometry, None
        if settings.own_spread:
            farness = geometry[its_votes.anchor(), its_votes.option]
            deviations = own_deviations(its_votes, farness, draw.lapse, settings.own_spread, streams[chain])
        pald = placement.pald(geometry, deviations)
        affinity = None
        if k in with_affinity:
            affinity = affinity_of(LocalPald(neighbours_of_ranks(pald.orders.support)))
        return Refit(pald.strong_ties, pald.depths if k in with_depths else None, affinity)

    def refits_of(chain: int) -> list[Refit]:
        return [refit(chain, k) for k in range(per_chain)]

    # Sharing the closure sends all that it refers to once to each worker.
    (shared,) = runner.share([refits_of])
    handles = runner.run(call, [(shared, chain) for chain in range(_CHAINS)], "Refits")
    return [found for of_chain in runner.gather(handles, "Refits") for found in of_chain]


def _spaced(count: int, among: int) -> list[int]:
    """Return so many evenly spaced positions, which end with the last."""
    return [(k + 1) * among // count - 1 for k in range(count)]


class SplitHalfAgreement:
    """Split-half reliability: how well fits to two independent halves of the answers agree.

    Parameters
    ----------
    n
        An upper bound on the items' numbers.
    splits
        For each split, the strong ties of its two halves. The figures are means over the splits, and 0 if
        there are none.
    """

    def __init__(self, n: int, splits: list[tuple[StrongTies, StrongTies]]) -> None:
        self._n, self._splits = n, splits

    @cached_property
    def strong_ties(self) -> float:
        """The F1 score of the halves' strong ties."""
        n, scores = self._n, []
        for one, other in self._splits:
            shared = np.intersect1d(one.a * n + one.b, other.a * n + other.b)
            scores.append(tie_f1(len(shared), len(one.a), len(other.a)))
        return float(np.mean(scores)) if scores else 0.0

    @cached_property
    def subcommunities(self) -> float:
        """The adjusted Rand index of the halves' subcommunities."""
        scores = [
            adjusted_rand(modularity_partition(self._n, *one), modularity_partition(self._n, *other))
            for one, other in self._splits
        ]
        return float(np.mean(scores)) if scores else 0.0


def split_half_agreement(
    evidence: Evidence,
    weights: Floats,
    settings: Hyperparameters,
    placement: PlacedItems,
    random: np.random.Generator,
) -> SplitHalfAgreement:
    """Split the answers in two a few times, and fit each half afresh under the given settings."""

    def strong_ties(task: tuple[Bools, np.random.Generator]) -> StrongTies:
        rows, stream = task
        steps = int(np.clip(_HALF_BUDGET / max(rows.sum(), 1), BURN_IN_STEPS, _LONGEST_HALF_ROUND))
        fit = fit_model(evidence.select(rows), weights, settings, stream, _HALF_DRAWS, steps)
        return placement.pald(fit.geometry, fit.deviations).strong_ties

    halves = []
    for _ in range(int(np.clip(_SPLIT_BUDGET // len(evidence), 1, _MOST_SPLITS))):
        half = _random_half(evidence, random)
        halves += [half, ~half]
    tasks = list(zip(halves, random.spawn(len(halves)), strict=True))
    found = map_threads(strong_ties, tasks, "Fitting halves")
    return SplitHalfAgreement(len(placement.placed), list(zip(found[::2], found[1::2], strict=True)))


def _random_half(evidence: Evidence, random: np.random.Generator) -> Bools:
    """Select about half of the answers: whole participants, unless they are few or one gave over a third."""
    answers = evidence.per_source()
    if np.count_nonzero(answers) < ENOUGH_PARTICIPANTS or answers.max() > answers.sum() / 3:
        return np.asarray(evidence.random_folds(2, random) == 0)
    # Line the participants up at random. Each goes to the half in which the middle of their answers falls.
    order = random.permutation(len(answers))
    middle = np.cumsum(answers[order]) - answers[order] / 2
    in_first_half = np.zeros(len(answers), np.bool_)
    in_first_half[order] = middle < answers.sum() / 2
    return in_first_half[evidence.source]
