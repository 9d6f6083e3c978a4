"""The fit for raters who tell kinds, and for large sets with features: PaLD of the model's blended points."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.errors import InputError
from triplet_pald.fits.from_distances import fit_points
from triplet_pald.fits.interface import Origin, PaldFit
from triplet_pald.fits.placed import PlacedFit
from triplet_pald.groups.affinity import Affinity
from triplet_pald.groups.hierarchy import Hierarchy, NeighboursAmong
from triplet_pald.model.blends import Blend
from triplet_pald.model.contest import Model
from triplet_pald.model.fit import MAX_ITEMS

if TYPE_CHECKING:
    from triplet_pald.fits.modelled import ModelFit

_MOST_ITEMS_EXACT = 5000
"""Beyond this the cubic step would take longer than the model, and local cohesion takes its place."""
_AXES = 8


class BlendedFit(PlacedFit):
    """The main groups and their uncertainty come from the model, and cohesion from its points.

    Parameters
    ----------
    origin
        The answers, and the seed.
    blend
        The estimate.
    cluster
        A Dask client for the geometry's refits, which only the raters' table may need.
    """

    estimate: Blend

    def __init__(self, origin: Origin, blend: Blend, cluster: Any = None) -> None:
        super().__init__(origin, blend.features)
        self.estimate, self._cluster = blend, cluster

    @cached_property
    def placed(self) -> Ints:
        return self.estimate.evidence.item[self.estimate.placed]

    @cached_property
    def _pald(self) -> PaldFit:
        method = "exact" if len(self.placed) <= _MOST_ITEMS_EXACT else "local"
        return fit_points(self.estimate.points, "euclidean", method=method)

    def _of_placed_pairs(self, a: Ints, b: Ints, measure: Any, missing: float) -> Floats:
        """Apply a function of two arrays of placed items' numbers to the pairs in which both are placed."""
        a, b = self._among_placed[a], self._among_placed[b]
        both_placed, values = (a >= 0) & (b >= 0), np.full(len(a), missing)
        if both_placed.any():
            values[both_placed] = measure(a[both_placed], b[both_placed])
        return values

    # Cohesion

    def mutual_cohesion(self, a: Ints, b: Ints) -> Floats:
        return self._of_placed_pairs(a, b, self._pald.mutual_cohesion, np.nan)

    @cached_property
    def strongest_mutual_cohesion(self) -> Floats:
        return self.by_item(self._pald.strongest_mutual_cohesion)

    def weak_ties(self, per_item: int) -> tuple[Ints, Ints, Floats]:
        a, b, mutual = self._pald.weak_ties(min(per_item, len(self.placed) - 1))
        a, b = np.sort([self.placed[a], self.placed[b]], axis=0)
        return a, b, mutual

    # Orders

    def predict(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        number = np.full(self.n, -1)
        number[self.estimate.evidence.item] = np.arange(self.estimate.evidence.n)
        shown = number[np.array([anchors, lefts, rights])]
        known, chance = (shown >= 0).all(axis=0), np.full(len(anchors), 0.5)
        chance[known] = self.estimate.chance(*shown[:, known])
        left_is_anchor, right_is_anchor = anchors == lefts, anchors == rights
        return np.where(left_is_anchor != right_is_anchor, left_is_anchor, chance)

    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        distances = self._of_placed_pairs(a, b, lambda a, b: self._pald.pair_distances(a, b)[0], np.nan)
        return distances, "Fitted distance"

    def farness_among(self, positions: Ints) -> Floats:
        return self._pald.farness_among(self._among_placed[positions])

    def complete_orders(self) -> tuple[Ints, PaldOfOrders]:
        return self.placed, self._pald.complete_orders()[1]

    # Groups

    @cached_property
    def communities(self) -> Ints:
        return self.by_item(self._pald.communities, missing=0)

    @cached_property
    def subcommunities(self) -> Ints:
        return self.by_item(self._pald.subcommunities, missing=0)

    @property
    def affinity(self) -> Affinity:
        return self._pald.affinity

    @property
    def neighbours_among(self) -> NeighboursAmong | None:
        return self._pald.neighbours_among

    @property
    def communities_may_be_main(self) -> bool:
        return False

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.affinity, self.neighbours_among, main=self.estimate.groups)

    @cached_property
    def main_groups(self) -> Ints:
        return self.by_item(self.estimate.groups, missing=0)

    # Uncertainty

    def confidence(self, a: Ints, b: Ints) -> Floats:
        """The probability that the two are in one group, which is all that this fit can tell of a pair."""
        return self._of_placed_pairs(a, b, self.estimate.partitions.together, 0.0)

    @cached_property
    def firmness(self) -> Mapping[str, Floats]:
        levels = {
            "group": self.main_groups,
            "community": self.communities,
            "subcommunity": self.subcommunities,
        }
        return {name: self.firmness_in(groups) for name, groups in levels.items()}

    def firmness_in(self, groups: Ints) -> Floats:
        """The draws are of the main level. A finer group is as firm as the main group that holds it."""
        of_placed, main = groups[self.placed], self.estimate.groups
        is_finer = len(np.unique(of_placed)) > main.max()
        return self.by_item(self.estimate.partitions.firmness(main if is_finer else of_placed))

    def chance_of_merging(self, groups: Ints) -> Floats | None:
        return (
            self.estimate.partitions.chance_of_merging(groups[self.placed]) if self.judged_by_kind else None
        )

    @property
    def held_out_accuracy(self) -> float:
        return self.estimate.contest.accuracy(self.estimate.model)

    @property
    def judged_by_kind(self) -> bool:
        return self.estimate.model is Model.KINDS

    @property
    def feature_weight(self) -> float | None:
        return None if self.origin.features is None else self.estimate.feature_weight

    @cached_property
    def settled(self) -> float:
        """The strong ties' mean confidence, since no halves are fitted."""
        a, b, _ = self.strong_ties
        return float(self.confidence(a, b).mean()) if len(a) else 0.0

    # The raters and their geometry

    @cached_property
    def _geometry(self) -> "ModelFit":
        from triplet_pald.fits.modelled import ModelFit

        if self.n > MAX_ITEMS:
            raise InputError(f"Raters are compared for up to {MAX_ITEMS:,} items, and there are {self.n:,}.")
        return ModelFit(self.origin, self._cluster)

    @property
    def raters(self) -> pd.DataFrame:
        return self._geometry.raters

    @cached_property
    def coordinates(self) -> Floats:
        centred = self.estimate.points - self.estimate.points.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_AXES]
        return self.by_item(np.pad(centred @ axes, ((0, 0), (0, max(2 - axes.shape[1], 0)))))
