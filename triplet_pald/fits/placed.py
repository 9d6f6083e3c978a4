"""What all fits by a model share: the engine sees only the items that are placed."""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.fits.interface import Origin, PaldFit
from triplet_pald.model.blends import Blend
from triplet_pald.model.estimate import Estimate
from triplet_pald.model.feature_prior import ItemFeatures
from triplet_pald.model.selection import answers_needed_for_groups, group_certainty


class PlacedFit(PaldFit):
    """Spreads the placed items' arrays over all items, with NaN (or the group number 0) for the others.

    Parameters
    ----------
    origin
        The answers, and the seed.
    features
        The origin's features as the model reads them, whether or not they count.
    """

    method = "model"
    exact = False
    estimate: Estimate | Blend

    def __init__(self, origin: Origin, features: ItemFeatures | None) -> None:
        super().__init__(origin)
        self._features = features

    @property
    @abstractmethod
    def _pald(self) -> PaldOfOrders | PaldFit:
        """PaLD of the placed items. It is read only where there is structure."""

    @cached_property
    def _among_placed(self) -> Ints:
        return self.by_item(np.arange(len(self.placed)), missing=-1)

    @property
    def threshold(self) -> float:
        return self._pald.threshold if self.structured else np.nan

    @cached_property
    def strong_ties(self) -> StrongTies:
        if not self.structured:
            return StrongTies(np.empty(0, int), np.empty(0, int), np.empty(0))
        a, b, mutual = self._pald.strong_ties
        a, b = np.sort([self.placed[a], self.placed[b]], axis=0)
        order = np.lexsort((b, a))
        return StrongTies(a[order], b[order], mutual[order])

    @cached_property
    def depths(self) -> Floats:
        return self.by_item(self._pald.depths if self.structured else np.empty(0))

    @cached_property
    def cohesion(self) -> Floats:
        # Reading it first lets a set that is too large be refused before anything is allocated.
        of_placed = self._pald.cohesion if self.structured else np.empty((0, 0))
        matrix = np.full((self.n, self.n), np.nan)
        matrix[np.ix_(self.placed, self.placed)] = of_placed
        return matrix

    def focus(self, x: int, y: int) -> Floats:
        x, y = self._among_placed[[x, y]]
        if x < 0 or y < 0:
            return np.full(self.n, np.nan)
        return self.by_item(self._pald.focus(x, y))

    @cached_property
    def group_certainty(self) -> float:
        return group_certainty(self.estimate, self.n)

    def answers_needed_for_groups(self, level: float) -> int | str:
        assert self.triplets is not None
        # Items that were added lately hold the certainty down whatever the others get, so the learning curve
        # leaves them out. They then need as many answers each as the others.
        late, seed = self._late_items, self.origin.seed
        others = self.n - late
        certainty = group_certainty(self.estimate, others)
        more = answers_needed_for_groups(self.triplets, others, self._features, certainty, level, seed)
        if isinstance(more, str):
            return more
        return more + math.ceil((self.triplets.answer_count + more) * late / others)

    @property
    def _late_items(self) -> int:
        """How many items are not placed, and appear in under half as many answers as a typical placed one."""
        if not len(self.placed):
            return 0
        has_few = self.answer_counts < np.median(self.answer_counts[self.placed]) / 2
        return int((has_few & (self._among_placed < 0)).sum())
