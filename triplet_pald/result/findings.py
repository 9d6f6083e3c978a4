"""The tables and figures of a result, by item id."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.communities import components, modularity_partition
from triplet_pald.errors import InputError
from triplet_pald.result.basis import Basis

if TYPE_CHECKING:
    from triplet_pald.inference.estimated_pald import EstimatedPald


class Findings:
    """What was found about the items, as pandas objects."""

    def __init__(self, items: pd.Index, basis: Basis) -> None:
        self.items = items
        self.basis = basis
        self.method = "direct" if basis.direct else "model"
        self.exact = basis.exact
        self.threshold = basis.pald.threshold
        self.answers = 0 if basis.triplets is None else len(basis.triplets)

    @property
    def _modelled(self) -> "EstimatedPald | None":
        return self.basis.estimated if self.method == "model" else None

    @cached_property
    def cohesion(self) -> pd.DataFrame:
        """Row x, column w is C[x, w]."""
        return pd.DataFrame(self.basis.pald.cohesion, self.items, self.items.rename(None), copy=False)

    @cached_property
    def depths(self) -> "pd.Series[float]":
        """Each item's local depth: the sum of its row of cohesion."""
        return pd.Series(self.basis.pald.depths, self.items, name="depth")

    @cached_property
    def strong_ties(self) -> pd.DataFrame:
        """The columns a, b, mutual_cohesion, and confidence: the probability that the tie is truly strong."""
        a, b, mutual = self.basis.pald.strong_ties
        confidence = np.ones(len(a)) if self.exact else self.basis.estimated.confidence(a, b)
        return pd.DataFrame(
            {"a": self.items[a], "b": self.items[b], "mutual_cohesion": mutual, "confidence": confidence}
        )

    @cached_property
    def communities(self) -> "pd.Series[int]":
        """1, 2, … from the largest down. An isolated item has its own; one that cannot be placed has <NA>."""
        if self._modelled:
            return self._groups(self._modelled.groups(finer=False), "community")
        return self._groups(components(len(self.items), *self.basis.pald.strong_ties[:2]), "community")

    @cached_property
    def subcommunities(self) -> "pd.Series[int]":
        """The finer partition, by modularity, numbered in the same way."""
        if self._modelled:
            return self._groups(self._modelled.groups(finer=True), "subcommunity")
        return self._groups(
            modularity_partition(len(self.items), *self.basis.pald.strong_ties), "subcommunity"
        )

    @property
    def isolated(self) -> pd.Index:
        """The items that are a community by themselves."""
        return self.items[self.communities.notna() & ~self.communities.duplicated(keep=False)]

    @property
    def main_groups(self) -> "pd.Series[int]":
        """The communities, or the subcommunities when one community holds most items."""
        placed = self.communities.dropna()
        if (placed == 1).sum() > len(placed) / 2 and self.subcommunities.max() > placed.max():
            return self.subcommunities
        return self.communities

    def members(self, groups: "pd.Series[int]") -> dict[int, list[Hashable]]:
        """The items of each group of two or more, deepest first."""
        ordered = groups.iloc[np.argsort(-self.depths.to_numpy().round(9), kind="stable")].dropna()
        together = ordered[ordered.duplicated(keep=False)]
        return {int(group.iloc[0]): list(group.index) for _, group in together.groupby(together.to_numpy())}

    def focus(self, x: Hashable, y: Hashable) -> "pd.Series[float]":
        """Each item's membership of U(x, y), from 0 to 1."""
        first, second = self.positions([x, y])
        if first == second:
            raise InputError(f"A focus takes two different items, and both are {x!r}.")
        return pd.Series(self.basis.pald.focus(first, second), self.items, name="focus")

    def predict(
        self, anchors: Iterable[Hashable], lefts: Iterable[Hashable], rights: Iterable[Hashable]
    ) -> Floats:
        """The probability that each anchor chooses left, a tie counting ½."""
        columns = [self.positions(ids) for ids in (anchors, lefts, rights)]
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"anchors, lefts and rights differ in length: {[len(ids) for ids in columns]}.")
        return self.basis.pald.left_shares(*columns)

    def positions(self, ids: Iterable[Hashable]) -> Ints:
        """Where these items stand in `items`."""
        wanted = pd.Index([ids] if isinstance(ids, str) else list(ids), tupleize_cols=False)
        if self.items.inferred_type == "string":
            wanted = wanted.astype(str)
        positions = self.items.get_indexer(wanted)
        if (positions < 0).any():
            raise InputError(f"There is no item {wanted.tolist()[positions.argmin()]!r} in this result.")
        return positions

    def _groups(self, numbers: Ints, name: str) -> "pd.Series[int]":
        return pd.Series(
            pd.arrays.IntegerArray(numbers.astype(np.int64), numbers == 0), self.items, name=name
        )
