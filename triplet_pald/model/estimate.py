"""The model's whole analysis of some triplets, from the choice of hyperparameters to the refits."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.neighbours import Neighbours, neighbours_of_ranks
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.engine.parallel import map_threads, runner_for
from triplet_pald.errors import InputError
from triplet_pald.groups.affinity import Affinity, mean_affinity
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.groups.communities import components
from triplet_pald.groups.consensus import Consensus
from triplet_pald.groups.hierarchy import Hierarchy
from triplet_pald.model.contest import Contest
from triplet_pald.model.cross_validation import CrossFit, choose_hyperparameters, has_structure
from triplet_pald.model.evidence import Evidence, spread_implied_answers
from triplet_pald.model.fit import MAX_ITEMS, Fit, placed_items
from triplet_pald.model.raters import reliability
from triplet_pald.model.resampling import Refit, SplitHalfAgreement, final_fit, refits, split_half_agreement
from triplet_pald.model.saturation import saturated
from triplet_pald.triplets import Triplets

_UNEQUAL_WEIGHTS = 0.15
"""The standard deviation of the answers' weights from which the cross-fit is worth repeating with them."""
_FIRM_COMMUNITIES = 0.9
"""The communities may be the main groups where the refits' own agree with them this well. Shaky ones do worse
than the consensus of local cohesion, and firm ones make endless answers give the exact result."""
_REFITS_FOR_COMMUNITIES = 40
_ITEMS_COMPARED, _FEWEST_COMPARED, _MOST_COMPARED = 2400, 4, 10
"""Refits × items, for the groups' agreement. With more items, it varies less from one refit to the next."""


def check_size(items: int) -> None:
    """Refuse more items than the model takes without features."""
    if items > MAX_ITEMS:
        raise InputError(
            f"Without features the model takes up to {MAX_ITEMS:,} items, and there are {items:,}."
        )


class Estimate:
    """The model of some triplets.

    Creating it runs the cross-validation. The costly parts are computed when first read, each from a random
    stream of its own, so the order of reading changes nothing.

    Items have three numberings. `evidence.item` maps those of `evidence` and `fit` to the triplets' items,
    and `placed` does so for those of `pald`, `refits` and `consensus`. Sources are numbered as in `evidence`.

    Parameters
    ----------
    triplets
        The answers, with at least one choice or tie.
    seed
        Seeds the final fit, the refits and the halves.
    cluster
        A `distributed.Client` for the refits, or None to use this machine's threads.
    contest
        The comparison of models on these triplets, if one was made. It says how features shape the prior.

    Attributes
    ----------
    evidence : Evidence
        The answers as they are fitted.
    cross : CrossFit
        Their out-of-fold predictions.
    settings : Hyperparameters
        What cross-validation chose.
    weights : ndarray
        The weight of each source's answers.
    placement : PlacedItems
        The items with enough answers.
    structured : bool
        Whether the answers depend on the anchor, and place at least three items. If not, `pald`, `refits`
        and `consensus` mean nothing.
    """

    def __init__(
        self, triplets: Triplets, seed: int, cluster: Any = None, contest: Contest | None = None
    ) -> None:
        check_size(len(triplets.items))
        self.triplets, self._cluster, self._contest = triplets, cluster, contest
        features = contest.feature_prior if contest is not None and contest.features is not None else None
        if contest is not None and (features is not None or contest.features is None):
            self.evidence = contest.evidence
        else:
            self.evidence = saturated(Evidence.of(spread_implied_answers(triplets)))
        streams = np.random.default_rng(seed).spawn(3)
        self._fit_stream, self._refit_stream, self._halves_stream = streams

        # Cross-validation has a fixed seed, so that its close calls do not alternate with the user's.
        random = np.random.default_rng(0)
        self.cross = CrossFit(self.evidence, choose_hyperparameters(self.evidence, random, features), random)
        # The test comes before the weights, because weights fitted to noise would lend it structure.
        depends_on_anchor = has_structure(self.cross, random)
        self.weights = self._source_weights() if depends_on_anchor else np.ones(len(self.evidence.source_of))
        self.cross.choose_own_spread()
        self.settings = self.cross.settings
        with_features = None if features is None else features.features.known
        self.placement = placed_items(self.evidence, self.weights, with_features)
        self.structured = depends_on_anchor and len(self.placement.placed) >= 3

    def _source_weights(self) -> Floats:
        """Weight the sources. If they differ much, cross-fit again under those weights and revise them."""
        evidence = self.evidence
        weights = reliability(evidence, self.cross.chance).weight
        by_row = weights[evidence.source]
        variance = evidence.mean((by_row - evidence.mean(by_row)) ** 2)
        if np.sqrt(variance) <= _UNEQUAL_WEIGHTS:
            return weights
        self.cross.reweight(weights)
        return reliability(evidence, self.cross.chance).weight

    @property
    def placed(self) -> Ints:
        """The positions, among the triplets' items, of the items that the engine is given."""
        if not self.structured:
            return np.empty(0, int)
        return self.evidence.item[self.placement.placed]

    @cached_property
    def fit(self) -> Fit:
        """The fit to all answers."""
        return final_fit(self.cross, self.weights, self._fit_stream)

    @cached_property
    def pald(self) -> PaldOfOrders:
        """PaLD of that fit's orders."""
        return self.placement.pald(self.fit.geometry, self.fit.deviations)

    @cached_property
    def refits(self) -> list[Refit]:
        """PaLD of single posterior draws."""
        runner = runner_for(self._cluster)
        return refits(self.cross, self.fit, self.weights, self.placement, self._refit_stream, runner)

    @cached_property
    def consensus(self) -> Consensus:
        """The groups on which the refits agree."""
        strong_ties = [refit.strong_ties for refit in self.refits]
        return Consensus(len(self.placed), strong_ties, self._local_hierarchy.main)

    @property
    def affinities(self) -> list[Affinity]:
        """The local cohesion of the refits that have it."""
        return [refit.affinity for refit in self.refits if refit.affinity is not None]

    def _communities_of(self, refit: Refit) -> Ints:
        return components(len(self.placed), refit.strong_ties.a, refit.strong_ties.b)

    @cached_property
    def has_firm_communities(self) -> bool:
        """Whether the refits agree on the communities."""
        some = self.refits[:: 1 + len(self.refits) // _REFITS_FOR_COMMUNITIES]
        agreements = [
            adjusted_rand(self._communities_of(refit), self.consensus.communities) for refit in some
        ]
        return bool(np.mean(agreements) >= _FIRM_COMMUNITIES)

    @cached_property
    def _local_hierarchy(self) -> Hierarchy:
        return Hierarchy(mean_affinity(self.affinities), self._neighbours_among)

    def _neighbours_among(self, among: Ints) -> Neighbours:
        return neighbours_of_ranks(self.pald.orders.support, among)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The groups at every level, from the refits' mean local cohesion."""
        if not self.has_firm_communities:
            return self._local_hierarchy
        return Hierarchy(self._local_hierarchy.affinity, self._neighbours_among, self.consensus.communities)

    @cached_property
    def agreement(self) -> float:
        """The expected adjusted Rand index between the main groups and the placed items' true groups."""
        some = [refit for refit in self.refits if refit.affinity is not None]
        main, is_firm = self.hierarchy.main, self.has_firm_communities

        def agreement_of(refit: Refit) -> float:
            assert refit.affinity is not None
            communities = self._communities_of(refit) if is_firm else None
            return adjusted_rand(main, Hierarchy(refit.affinity, None, communities).main)

        count = int(np.clip(_ITEMS_COMPARED / len(self.placed), _FEWEST_COMPARED, _MOST_COMPARED))
        agreements = map_threads(agreement_of, some[:: math.ceil(len(some) / count)])
        agreement = float(np.clip(np.mean(agreements), 0, 1))
        if self._contest is None or self.settings.features is None:
            return agreement
        return self._contest.cap_by_kinds(agreement, main, self.placement.placed)

    @cached_property
    def halves(self) -> SplitHalfAgreement:
        """How well independent halves of the answers agree. Without structure, the figures are 0."""
        if not self.structured:
            return SplitHalfAgreement(0, [])
        return split_half_agreement(
            self.evidence, self.weights, self.settings, self.placement, self._halves_stream
        )

    @cached_property
    def held_out_accuracy(self) -> float:
        """The share of choices that the cross-fit predicts."""
        return self.evidence.accuracy(self.cross.chance, self.evidence.share != 0.5)

    def chance_of_left(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        """Predict the chance that each anchor chooses its left option.

        The arguments are positions among the triplets' items. The chance is ½ where no chain of questions
        links the three, and an option that is the anchor itself is always chosen.
        """
        number = np.full(len(self.triplets.items), -1)
        number[self.evidence.item] = np.arange(self.evidence.n)
        shown = number[np.array([anchors, lefts, rights])]
        component = self.placement.linked[shown]
        known = (shown >= 0).all(axis=0) & (component == component[0]).all(axis=0)
        chance = np.full(len(anchors), 0.5)
        chance[known] = self.fit.chance(*shown[:, known])
        left_is_anchor, right_is_anchor = anchors == lefts, anchors == rights
        return np.where(left_is_anchor != right_is_anchor, left_is_anchor, chance)
