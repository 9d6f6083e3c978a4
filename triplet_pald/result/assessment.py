"""How far the findings can be trusted."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from triplet_pald.errors import InputError
from triplet_pald.result.findings import Findings


class Quality(NamedTuple):
    """The model that held-out answers chose, and how well it did.

    `tie_agreement` (F1) and `group_agreement` (ARI of the subcommunities) compare independent halves.
    """

    link: str
    dimension: int
    penalty: float
    own_spread: float
    held_out_accuracy: float
    tie_agreement: float
    group_agreement: float
    refits: int
    by_participant: bool


def is_left_out(raters: pd.DataFrame) -> "pd.Series[bool]":
    """An excluded source counts after all where it was asked for by name."""
    return raters["exclusion"].notna() & (raters["weight"] == 0)


class Assessment(Findings):
    """Findings with their uncertainty, and the quality of the answers behind them."""

    @property
    def structured(self) -> bool:
        """False where the answers show no similarity behind them."""
        return self.method != "model" or self.basis.estimate.structured

    @cached_property
    def depth_intervals(self) -> pd.DataFrame:
        """The columns low and high: a 90% interval for each depth, with no width unless from a model."""
        bounds = self._modelled.depth_intervals() if self._modelled else np.c_[self.depths, self.depths]
        return pd.DataFrame(bounds, self.items, ["low", "high"])

    @cached_property
    def firmness(self) -> pd.DataFrame:
        """The columns community and subcommunity: the share of refits in which each item stays in its own."""
        model = self._modelled
        levels = {"community": False, "subcommunity": True}
        return pd.DataFrame(
            {name: model.firmness(finer) if model else 1.0 for name, finer in levels.items()}, self.items
        )

    @cached_property
    def possible_changes(self) -> pd.DataFrame:
        """Communities that may merge with `other`, or split, with the `share` of refits in which they do."""
        changes = self.basis.estimate.consensus.changes if self._modelled and self.structured else []
        table = pd.DataFrame(changes, columns=["community", "other", "share"]).astype({"other": "Int64"})
        table.insert(0, "change", np.where(table["other"].isna(), "split", "merge"))
        return table

    @cached_property
    def answer_counts(self) -> "pd.Series[int]":
        """In how many choices and ties each item appears."""
        counts = np.zeros(len(self.items), int)
        if self.basis.triplets is not None:
            answers = self.basis.triplets.comparisons()
            counts = np.bincount(
                np.concatenate([answers.anchor, answers.left, answers.right]), minlength=len(counts)
            )
        return pd.Series(counts, self.items, dtype=int, name="answers")

    @cached_property
    def item_table(self) -> pd.DataFrame:
        """A row for each item: its groups and depth, and, from a model, how sure they are."""
        columns: list[pd.Series | pd.DataFrame] = [self.communities, self.subcommunities, self.depths]
        if self._modelled:
            columns += [self.depth_intervals.add_prefix("depth_"), self.firmness.add_suffix("_firmness")]
        if self.basis.triplets is not None:
            columns.append(self.answer_counts)
        return pd.concat(columns, axis=1)

    @cached_property
    def coordinates(self) -> pd.DataFrame:
        """The items in the fitted geometry, on its principal axes x1, x2, …."""
        estimate = self.basis.estimate
        points = self.basis.estimated.by_item(
            estimate.fit.coordinates()[estimate.placement.placed][: len(estimate.placed)]
        )
        return pd.DataFrame(points, self.items, [f"x{axis + 1}" for axis in range(points.shape[1])])

    @cached_property
    def linked_sets(self) -> list[pd.Index]:
        """The sets of items that questions join, largest first. Nothing can be said across two of them."""
        if not self._modelled:
            return [self.items]
        linked, item = self.basis.estimate.placement.linked, self.basis.estimate.evidence.item
        return [self.items[np.sort(item[linked == number])] for number in range(1, linked.max() + 1)]

    @cached_property
    def is_continuum(self) -> bool:
        """Whether the model finds that the main groups run into each other, with arbitrary borders."""
        if not (self._modelled and self.structured):
            return False
        from triplet_pald.inference.consensus import borders_are_arbitrary

        placed = self.basis.estimate.placed
        points, groups = self.coordinates.to_numpy()[placed], self.main_groups.iloc[placed].to_numpy(int)
        return borders_are_arbitrary(points, groups, self.basis.estimate.pald.strong_ties)

    @cached_property
    def quality(self) -> Quality | None:
        """The model's figures, or None where no model was used."""
        if not self._modelled:
            return None
        from triplet_pald.inference.refits import ENOUGH_PARTICIPANTS

        estimate = self.basis.estimate
        settings = estimate.settings
        return Quality(
            link=settings.link.name.lower(),
            dimension=settings.dimension,
            penalty=settings.penalty,
            own_spread=settings.own_spread,
            held_out_accuracy=estimate.held_out_accuracy,
            tie_agreement=estimate.halves.strong_ties,
            group_agreement=estimate.halves.subcommunities,
            refits=len(estimate.refits) if estimate.structured else 0,
            by_participant=len(estimate.weights) >= ENOUGH_PARTICIPANTS,
        )

    @cached_property
    def raters(self) -> pd.DataFrame:
        """A row for each source, excluded ones too.

        `side_bias` is the share of left choices less ½, and `failed_checks` a rate. `self_agreement` is on
        repeated questions, and `agreement` with predictions from the other answers. `weight` is about 1 for
        a typical source. `flags` may hold "random", "one side", "failed checks" and "fast".
        """
        from triplet_pald.inference.raters import rater_table

        triplets, excluded = self.basis.triplets, self.basis.excluded
        if triplets is None:
            raise InputError(f"This result comes from {self.basis.kind}, so it has no raters.")
        return rater_table(
            triplets if excluded is None else triplets.followed_by(excluded), self.basis.estimate
        )

    @property
    def camps(self) -> list[list[str]]:
        """The sources in each camp of raters who judge by different criteria, or [] where all judge alike.

        `analyze(..., camp=1)` gives the first camp's own result.
        """
        if not self._modelled or self.raters["camp"].max() < 2:
            return []
        return [list(members.index) for _, members in self.raters.groupby("camp")]
