"""The model's analysis of some triplets, from the choice of settings to the refits."""

from functools import cached_property
from typing import Any

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.engine.runners import runner_for
from triplet_pald.errors import InputError
from triplet_pald.inference.agreement import Agreement, half_agreement
from triplet_pald.inference.camps import find_camps
from triplet_pald.inference.consensus import Consensus
from triplet_pald.inference.evidence import Evidence
from triplet_pald.inference.fit import Fit
from triplet_pald.inference.holdout import CrossFit, choose_settings
from triplet_pald.inference.placement import placement
from triplet_pald.inference.refits import Refit, final_fit, refits
from triplet_pald.inference.reliability import reliability
from triplet_pald.inference.steps import with_steps_spread
from triplet_pald.inference.structure import has_structure
from triplet_pald.triplets import Reason, Triplets

MAX_ITEMS = 10_000


class Estimate:
    """Items and sources are numbered as in `evidence`. The costly parts are computed when first read, each
    from a random stream of its own, so the order of reading changes nothing."""

    def __init__(self, triplets: Triplets, seed: int, cluster: Any = None) -> None:
        if len(triplets.items) > MAX_ITEMS:
            raise InputError(
                f"The model takes up to {MAX_ITEMS:,} items, and there are {len(triplets.items):,}."
            )
        self._cluster = cluster
        self.triplets, self.evidence = triplets, Evidence.of(with_steps_spread(triplets))
        self._for_fit, self._for_refits, self._for_halves, self._for_camps = np.random.default_rng(
            seed
        ).spawn(4)
        # What held-out answers decide (the settings, the weights, whether there is structure) follows from
        # the answers alone. Close calls would otherwise alternate with the seed.
        random = np.random.default_rng(0)
        self.cross = CrossFit(self.evidence, choose_settings(self.evidence, random), random)
        self.weights: Floats = np.ones(len(self.evidence.source_of))
        # Before the sources are weighted: weights fitted to noise would lend it structure.
        found = has_structure(self.cross, random)
        if found:
            self._weigh_sources()
        self.cross.choose_own_spread()
        self.settings = self.cross.settings
        self.placement = placement(self.evidence, self.weights)
        self.structured = found and len(self.placement.placed) >= 3

    def _weigh_sources(self) -> None:
        self.weights = reliability(self.evidence, self.cross.chance).weight
        if self.weights[self.evidence.source].std() > 0.15:
            self.cross.reweight(self.weights)
            self.weights = reliability(self.evidence, self.cross.chance).weight

    @property
    def placed(self) -> Ints:
        """The positions, among the triplets' items, of those that the engine is given."""
        return self.evidence.item[self.placement.placed if self.structured else slice(0)]

    @cached_property
    def fit(self) -> Fit:
        return final_fit(self.cross, self.weights, self._for_fit)

    @cached_property
    def pald(self) -> PaldOfOrders:
        return self.placement.pald(self.fit.geometry, self.fit.deviations)

    @cached_property
    def refits(self) -> list[Refit]:
        return refits(
            self.cross, self.fit, self.weights, self.placement, self._for_refits, runner_for(self._cluster)
        )

    @cached_property
    def consensus(self) -> Consensus:
        return Consensus(len(self.placed), [refit.strong_ties for refit in self.refits])

    @cached_property
    def halves(self) -> Agreement:
        if not self.structured:
            return Agreement(0.0, 0.0)
        return half_agreement(self.evidence, self.weights, self.settings, self.placement, self._for_halves)

    @cached_property
    def camps(self) -> tuple[Ints, Floats]:
        """Each source's camp, and the probability that its answers are random."""
        if len(self.weights) < 2 or not self.structured:
            return np.ones(len(self.weights), int), np.zeros(len(self.weights))
        return find_camps(self.cross, self._for_camps)

    @cached_property
    def held_out_accuracy(self) -> float:
        """On the random questions, where enough are marked so: adaptive ones are harder by design."""
        choices = self.evidence.share != 0.5
        random = choices & (self.triplets.reason[self.evidence.row] == Reason.RANDOM)
        scored = random if random.sum() >= 100 else choices
        return float(self.evidence.hits(self.cross.chance)[scored].mean()) if scored.any() else 0.5

    def chance_of_left(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        """By position among the triplets' items. It is ½ where no chain of questions links the three."""
        number = np.full(len(self.triplets.items), -1)
        number[self.evidence.item] = np.arange(self.evidence.n)
        shown = number[np.array([anchors, lefts, rights])]
        linked = self.placement.linked[shown]
        known = (shown >= 0).all(axis=0) & (linked == linked[0]).all(axis=0)
        chance = np.full(len(anchors), 0.5)
        chance[known] = self.fit.chance(*shown[:, known])
        return np.where((anchors == lefts) != (anchors == rights), anchors == lefts, chance)
