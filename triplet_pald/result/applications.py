"""Putting a result to work where the items have no features: labels, ratings, outliers and new items."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.result.summary import Summarized

if TYPE_CHECKING:
    from triplet_pald.result.placing import Placed

_REACH = 0.95
"""The chance that a label goes on along one more strong tie."""


class Applied(Summarized):
    """The jobs of `triplet_pald.learn`, on a result."""

    @cached_property
    def representatives(self) -> pd.Series:
        """The item most firmly tied within each subcommunity, largest first. These are the best to label."""
        (a, b, weights), groups = self._links, self.subcommunities.to_numpy(int, na_value=0)
        held = np.bincount(np.r_[a, b], np.tile(weights * (groups[a] == groups[b]), 2), len(groups))
        best = pd.Series(held, self.items)[held > 0].groupby(groups[held > 0]).idxmax()
        return best.rename("item").rename_axis("subcommunity")

    def spread_labels(self, labels: Mapping[Any, Any]) -> pd.Series:
        """A label for every item, from a few, along the strong ties. A community that has none gets none."""
        known = self._known(labels)
        codes, classes = pd.factorize(known)
        # Each class starts with the same mass, however many examples it has.
        mass = self._diffused(known, np.eye(len(classes))[codes] / np.bincount(codes))
        spread = np.where(mass.max(axis=1) > 0, mass.argmax(axis=1), -1)
        spread[self.positions(known.index)] = codes
        return pd.Series(pd.Categorical.from_codes(spread, classes), self.items, name="label")

    def spread_ratings(self, ratings: Mapping[Any, float]) -> "pd.Series[float]":
        """A number for every item: a mean of the given ones, weighted by nearness along the strong ties."""
        known = self._known(ratings)
        values = pd.to_numeric(known, errors="coerce").to_numpy(float)
        if not np.isfinite(values).all():
            raise InputError(
                f"The rating of {known.index[np.isfinite(values).argmin()]!r} is not a finite number."
            )
        summed, weight = self._diffused(known, np.c_[values, np.ones(len(values))]).T
        spread = summed / np.where(weight > 0, weight, np.nan)
        spread[self.positions(known.index)] = values
        return pd.Series(spread, self.items, name="rating")

    @cached_property
    def outlier_scores(self) -> "pd.Series[float]":
        """1 less each item's strongest mutual cohesion over the threshold. Above 0, it has no strong tie."""
        mutual = np.minimum(self.basis.pald.cohesion, self.basis.pald.cohesion.T)
        np.fill_diagonal(mutual, np.nan)
        return pd.Series(
            1 - np.fmax.reduce(mutual, axis=1) / self.threshold, self.items, name="outlier_score"
        )

    def place(self, item: str, oracle: Any, *, text: str | None = None, budget: int = 40) -> "Placed":
        """Find where a new item belongs, with at most `budget` questions to any oracle of `collect`.

        Vectors and embeddings give the exact answer. `text` is the item's content, for an oracle that
        reads texts. Nothing is stored.
        """
        from triplet_pald.result.placing import place

        return place(self, Item(str(item), text), oracle, budget)

    @cached_property
    def _links(self) -> tuple[Ints, Ints, Floats]:
        """Weighted pairs: the strong ties, or from a model those of all its refits."""
        if not (self._modelled and self.structured):
            return self.basis.pald.strong_ties
        a, b, weights = self.basis.estimate.consensus.likely_ties()
        return self.basis.estimate.placed[a], self.basis.estimate.placed[b], weights

    def _known(self, given: Mapping[Any, Any]) -> pd.Series:
        known = pd.Series(dict(given), dtype=object).dropna()
        if known.empty:
            raise InputError("Give a value for at least one item, as in {'cat': 'mammal'}.")
        return known

    def _diffused(self, known: pd.Series, values: Floats) -> Floats:
        """Solves (D − reach·W)·u = values, where W holds the links' weights and D its row sums."""
        from scipy.sparse import csr_array, diags_array
        from scipy.sparse.linalg import cg

        n, (a, b, weights) = len(self.items), self._links
        graph = csr_array((np.tile(weights, 2), (np.r_[a, b], np.r_[b, a])), shape=(n, n))
        degree = np.where(graph.sum(axis=1) > 0, graph.sum(axis=1), 1)
        system, sources = diags_array(degree) - _REACH * graph, np.zeros((values.shape[1], n))
        sources[:, self.positions(known.index)] = values.T
        return np.column_stack(
            [cg(system, source, rtol=1e-14, M=diags_array(1 / degree))[0] for source in sources]
        )
