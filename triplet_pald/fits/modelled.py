"""The fit to noisy or incomplete answers: a model estimates each anchor's order, with its uncertainty."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.neighbours import neighbours_of_ranks
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.errors import InputError
from triplet_pald.fits.blended import BlendedFit
from triplet_pald.fits.interface import Origin, PaldFit, Quality
from triplet_pald.fits.placed import PlacedFit
from triplet_pald.groups.affinity import Affinity, firmness_of
from triplet_pald.groups.consensus import CommunityChange
from triplet_pald.groups.hierarchy import Hierarchy, NeighboursAmong
from triplet_pald.model.estimate import Estimate
from triplet_pald.model.feature_prior import ItemFeatures, item_features
from triplet_pald.model.rater_table import rater_table
from triplet_pald.model.resampling import ENOUGH_PARTICIPANTS
from triplet_pald.model.selection import best_estimate


def fit_model_of(origin: Origin, cluster: Any = None) -> PaldFit:
    """Fit the origin's answers and features by the model that predicts held-out answers best."""
    assert origin.triplets is not None
    features = item_features(origin.features, origin.triplets.items)
    estimate = best_estimate(origin.triplets, features, origin.seed, cluster)
    if isinstance(estimate, Estimate):
        return ModelFit(origin, cluster, estimate, features)
    return BlendedFit(origin, estimate, cluster)


class ModelFit(PlacedFit):
    """PaLD of the orders that the graded model estimates.

    Cohesion, depths and strong ties come from the fit to all answers. Groups and uncertainty come from
    posterior refits. Where the model finds no structure, no item is placed.

    Parameters
    ----------
    origin
        The answers, and the seed.
    cluster
        A Dask client for the refits.
    estimate, features
        The model, if it has been fitted, and the features that were open to it. By default it is fitted to
        the answers alone.
    """

    estimate: Estimate

    def __init__(
        self,
        origin: Origin,
        cluster: Any = None,
        estimate: Estimate | None = None,
        features: ItemFeatures | None = None,
    ) -> None:
        super().__init__(origin, features)
        assert origin.triplets is not None
        self.estimate = estimate or Estimate(origin.triplets, origin.seed, cluster)

    @property
    def _pald(self) -> PaldOfOrders:
        return self.estimate.pald

    # Orders

    def predict(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        return self.estimate.chance_of_left(anchors, lefts, rights)

    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        squared = ((self.coordinates[a] - self.coordinates[b]) ** 2).sum(axis=1)
        if (prior := self.estimate.settings.features) is not None:
            number = np.argsort(self.estimate.evidence.item)
            squared = squared + prior.squares(number[a], number[b]) * (a != b)
        return np.sqrt(squared), "Fitted distance"

    def farness_among(self, positions: Ints) -> Floats:
        """The posterior mean's orders. Single draws would show the clumps of the mixture prior."""
        among = self._among_placed[positions]
        return np.asarray(self.estimate.pald.orders.support[np.ix_(among, among)], float)

    def complete_orders(self) -> tuple[Ints, PaldOfOrders]:
        if not self.structured:
            raise InputError("The answers show no structure, so nothing can be placed among their items.")
        return self.placed, self.estimate.pald

    # Groups

    @property
    def structured(self) -> bool:
        return self.estimate.structured

    @property
    def placed(self) -> Ints:
        return self.estimate.placed

    @cached_property
    def linked_sets(self) -> list[Ints]:
        set_numbers, positions = self.estimate.placement.linked, self.estimate.evidence.item
        return [np.sort(positions[set_numbers == number]) for number in range(1, set_numbers.max() + 1)]

    @cached_property
    def communities(self) -> Ints:
        if not self.structured:
            return np.zeros(self.n, int)
        return self.by_item(self.estimate.consensus.communities, missing=0)

    @cached_property
    def subcommunities(self) -> Ints:
        if not self.structured:
            return np.zeros(self.n, int)
        return self.by_item(self.estimate.consensus.subcommunities, missing=0)

    @property
    def affinity(self) -> Affinity:
        """The mean over refits, so that every level is their consensus."""
        return self.estimate.hierarchy.affinity

    @property
    def neighbours_among(self) -> NeighboursAmong:
        return lambda among: neighbours_of_ranks(self.estimate.pald.orders.support, among)

    @property
    def communities_may_be_main(self) -> bool:
        return self.estimate.has_firm_communities

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return self.estimate.hierarchy if self.structured else super().hierarchy

    @cached_property
    def neighbour_graph(self) -> tuple[Ints, Ints, Floats]:
        """The strong ties of all refits, which connect a community better than those of any one."""
        if not self.structured:
            return self.strong_ties
        a, b, weights = self.estimate.consensus.likely_ties()
        return self.placed[a], self.placed[b], weights

    # Uncertainty

    def confidence(self, a: Ints, b: Ints) -> Floats:
        """It is 0 for a pair with an item that is not placed."""
        a, b = self._among_placed[a], self._among_placed[b]
        both_placed, confidence = (a >= 0) & (b >= 0), np.zeros(len(a))
        if both_placed.any():
            confidence[both_placed] = self.estimate.consensus.confidence(a[both_placed], b[both_placed])
        return confidence

    @cached_property
    def depth_intervals(self) -> Floats:
        """Student's 90% prediction interval from the refits, widened to hold the depth from all answers."""
        if not self.structured:
            return np.full((self.n, 2), np.nan)
        depths = [refit.depths for refit in self.estimate.refits if refit.depths is not None]
        count, mean = len(depths), np.mean(depths, axis=0)
        margin = stdtrit(count - 1, 0.95) * np.std(depths, axis=0, ddof=1) * np.sqrt(1 + 1 / count)
        low, high = self.by_item(np.column_stack([mean - margin, mean + margin]).clip(0, 1)).T
        return np.column_stack([np.minimum(low, self.depths), np.maximum(high, self.depths)])

    @cached_property
    def firmness(self) -> Mapping[str, Floats]:
        return {
            "group": self.firmness_in(self.main_groups),
            "community": self._firmness_in(self.communities),
            "subcommunity": self._firmness_in(self.subcommunities),
        }

    def firmness_in(self, groups: Ints) -> Floats:
        if not self.structured or (groups == self.communities).all():
            return self._firmness_in(self.communities)
        return self.by_item(firmness_of(groups[self.placed], self.estimate.affinities))

    def _firmness_in(self, groups: Ints) -> Floats:
        if not self.structured:
            return np.full(self.n, np.nan)
        return self.by_item(self.estimate.consensus.firmness(groups[self.placed]))

    @property
    def possible_changes(self) -> Sequence[CommunityChange]:
        return self.estimate.consensus.changes if self.structured else []

    @property
    def first_axis_share(self) -> float | None:
        if not self.structured:
            return None
        variances = self.coordinates[self.placed].var(axis=0)
        return float(variances[0] / variances.sum())

    @cached_property
    def quality(self) -> Quality:
        estimate, chosen = self.estimate, self.estimate.settings
        return Quality(
            link=chosen.link.name.lower(),
            dimension=chosen.dimension,
            penalty=chosen.penalty,
            own_spread=chosen.own_spread,
            held_out_accuracy=estimate.held_out_accuracy,
            tie_agreement=estimate.halves.strong_ties,
            group_agreement=estimate.halves.subcommunities,
            refits=len(estimate.refits) if self.structured else 0,
            by_participant=self.sources_weighed >= ENOUGH_PARTICIPANTS,
        )

    @property
    def held_out_accuracy(self) -> float:
        return self.estimate.held_out_accuracy

    @property
    def feature_weight(self) -> float | None:
        if self.origin.features is None:
            return None
        prior = self.estimate.settings.features
        return 0.0 if prior is None else prior.weight

    @property
    def settled(self) -> float:
        return self.estimate.halves.strong_ties

    # The raters and their geometry

    @property
    def sources_weighed(self) -> int:
        return len(self.estimate.weights)

    @property
    def camps(self) -> list[list[str]]:
        if self.raters["camp"].max() < 2:
            return []
        return [list(members.index) for _, members in self.raters.groupby("camp")]

    @cached_property
    def raters(self) -> pd.DataFrame:
        triplets, excluded = self.estimate.triplets, self.origin.excluded
        return rater_table(triplets if excluded is None else triplets.followed_by(excluded), self.estimate)

    @cached_property
    def coordinates(self) -> Floats:
        points = self.estimate.fit.coordinates()
        return self.by_item(points[self.estimate.placement.placed] if self.structured else points[:0])
