"""Whether two sets of raters differ, and how each rater weighs the axes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from triplet_pald.applications.geometry import axis_table
from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.fits.interface import Origin, PaldFit
from triplet_pald.fits.modelled import ModelFit
from triplet_pald.groups.gaps import LEVEL
from triplet_pald.model.differences import accuracy_contrast, axis_weights, permutation_test
from triplet_pald.triplets import Triplets
from triplet_pald.wording import counted, listed, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Raters = str | Iterable[str]
"""Names of sources or of conditions, or "people" or "functions"."""

_KIND_BY_WORD = {"people": "person", "functions": "function"}
_LISTED = 8


@dataclass(frozen=True, repr=False)
class RaterComparison:
    """Whether two sets of raters judge differently.

    Attributes
    ----------
    p_value : float
        The share of 2,000 ways of dealing the raters into the two sets that differ as much.
    effect_size : float
        How much better each set's held-out choices are predicted by its own fit than by the other set's, as
        a difference in accuracy. It is about 0 where they judge alike, and may then be slightly negative.
    items : pandas.DataFrame
        By item id, those that differ most first: `z`, the difference in standard deviations of chance,
        `p_value`, adjusted for testing every item, and `differs`, whether that and the overall p-value are
        at most 0.05.
    groups : pandas.DataFrame
        The same for each main group of both sets' answers together, with its `members`.
    first, second : list of str
        The sources in each set.
    """

    p_value: float
    effect_size: float
    items: pd.DataFrame
    groups: pd.DataFrame
    first: list[str]
    second: list[str]

    def summary(self) -> str:
        """The finding in a few sentences."""
        sizes = len(self.first), len(self.second)
        verdict = "judge differently" if self.p_value <= LEVEL else "show no difference beyond chance"
        direction = "better" if self.effect_size >= 0 else "worse"
        lines = [
            f"The sets of {sizes[0]:,} and {counted(sizes[1], 'rater')} {verdict} (p = {self.p_value:.2g}).",
            f"Each set's own fit predicts its choices {100 * abs(self.effect_size):.1f} percentage points "
            f"{direction} than the other set's does.",
        ]
        # Swapping two sets of one size changes nothing.
        splits = math.comb(sum(sizes), sizes[0]) // (2 if sizes[0] == sizes[1] else 1)
        if splits < 1 / LEVEL:
            lines.append(f"These raters are too few to show any difference: p cannot fall below 1/{splits}.")
        for name, table in (("Items", self.items), ("Groups", self.groups)):
            if differing := [printable(str(label)) for label in table.index[table["differs"]]]:
                lines.append(f"{name} that differ beyond chance: {listed(differing, most=_LISTED)}.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """The finding as plain data that JSON can hold. It counts the raters, and does not name them."""
        return {
            "p_value": self.p_value,
            "effect_size": self.effect_size,
            "raters": [len(self.first), len(self.second)],
            "items": self.items.reset_index().to_dict("records"),
            "groups": self.groups.reset_index().to_dict("records"),
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the items on which the sets differ most, on `ax` or a new figure."""
        from triplet_pald.report.analysis_plots import plot_differences

        return plot_differences(ax, self.items, self.p_value)

    def __repr__(self) -> str:
        return self.summary()


def compare_sets(
    triplets: Triplets, first: Raters | None, second: Raters | None, seed: int
) -> RaterComparison:
    """The work behind `triplet_pald.compare_raters`."""
    if first is None or second is None:
        conditions = sorted({source.condition for source in triplets.answering() if source.condition})
        if first is not None or second is not None or len(conditions) != 2:
            raise InputError(
                "Name both sets of raters. They can be left out only where there are exactly two conditions, "
                f"and these answers have: {listed(conditions, most=_LISTED) or 'none'}."
            )
        first, second = conditions
    in_first, in_second = _chosen(triplets, first, "first"), _chosen(triplets, second, "second")
    names = np.array([source.name for source in triplets.sources], object)
    if (in_first & in_second).any():
        raise InputError(f"The rater {names[in_first & in_second][0]!r} is in both sets.")

    both = triplets.select((in_first | in_second)[triplets.source])
    fit = ModelFit(Origin(pd.Index(both.items, name="item"), "triplets", "", both, seed=seed))
    estimate, evidence, random = fit.estimate, fit.estimate.evidence, np.random.default_rng(seed)
    ids, is_first = fit.origin.items[evidence.item], in_first[evidence.source_of]
    groups = fit.main_groups[evidence.item]
    numbers = [number for number, size in enumerate(np.bincount(groups)) if number and size > 1]
    members: list[Ints] = [np.flatnonzero(groups == number) for number in numbers]
    found = permutation_test(estimate.cross, estimate.fit.coordinates(), is_first, members, random)

    def table(index: pd.Index, **columns: Any) -> pd.DataFrame:
        rows = pd.DataFrame(columns, index).sort_values("z", ascending=False, kind="stable")
        return rows.assign(differs=(rows["p_value"] <= LEVEL) & (found.p_value <= LEVEL))

    return RaterComparison(
        found.p_value,
        accuracy_contrast(estimate.cross, is_first, random),
        items=table(ids, z=found.item_z, p_value=found.item_p_values),
        groups=table(
            pd.Index(numbers, name="group"),
            members=[sorted(ids[of_group]) for of_group in members],
            z=found.group_z,
            p_value=found.group_p_values,
        ),
        first=names[in_first].tolist(),
        second=names[in_second].tolist(),
    )


def _chosen(triplets: Triplets, raters: Raters, which: str) -> Bools:
    """Mark the sources with answers that some words name. An excluded one counts only by its name."""
    words = {raters} if isinstance(raters, str) else set(map(str, raters))
    names = {source.name for source in triplets.sources}
    conditions = {source.condition for source in triplets.sources if source.condition}
    if unknown := sorted(words - names - conditions - set(_KIND_BY_WORD)):
        known = listed(sorted(conditions) + sorted(names), most=_LISTED)
        raise InputError(f"There is no rater or condition named {unknown[0]!r}. There are: {known}.")
    wanted_conditions = (words - names) & conditions
    kinds = {_KIND_BY_WORD[word] for word in words - names - conditions}
    answering = set(triplets.answering())
    chosen = np.array(
        [
            source in answering
            and (
                source.name in words
                or (
                    source.exclusion is None
                    and (source.condition in wanted_conditions or source.kind in kinds)
                )
            )
            for source in triplets.sources
        ]
    )
    if not chosen.any():
        raise InputError(f"The {which} set has no rater with answers.")
    return chosen


@dataclass(frozen=True, repr=False)
class RaterMap:
    """How much each rater attends to each axis of the common geometry, as in INDSCAL.

    Attributes
    ----------
    weights, standard_errors : pandas.DataFrame
        By source, a column for each axis. A typical rater has about 1 on each. The ratios within a row say
        what the rater attends to, and small weights throughout say that the axes do not explain the rater.
    coordinates : pandas.DataFrame
        The items on those axes. Where raters differ, the axes are turned to the directions in which they do.
    axes : pandas.DataFrame
        Each axis's share of the variance, and the items at its ends.
    labels : pandas.Series
        Each source's condition, or else its camp.
    """

    weights: pd.DataFrame
    standard_errors: pd.DataFrame
    coordinates: pd.DataFrame
    axes: pd.DataFrame
    labels: pd.Series

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the raters, unnamed, on the two axes that part them most, on `ax` or a new figure."""
        from triplet_pald.report.analysis_plots import plot_rater_map

        return plot_rater_map(ax, self.weights, self.axes, self.labels)

    def __repr__(self) -> str:
        return f"<RaterMap: {counted(len(self.weights), 'rater')} on {len(self.axes)} axes>"


def rater_map(fit: PaldFit) -> RaterMap:
    """The work behind `Result.rater_map`."""
    if fit.triplets is None:
        raise InputError(f"This result comes from {fit.origin.kind}, so it has no raters.")
    model = fit if isinstance(fit, ModelFit) else ModelFit(fit.origin)
    if not model.structured:
        raise InputError("The answers show no structure, so there are no axes for raters to weigh.")
    evidence, found = model.estimate.evidence, axis_weights(model.estimate)
    axes = [f"axis{number}" for number in range(1, found.points.shape[1] + 1)]
    order = np.argsort(evidence.source_of)
    sources = pd.Index([fit.triplets.sources[k].name for k in evidence.source_of[order]], name="source")
    coordinates = pd.DataFrame(
        model.by_item(found.points[model.estimate.placement.placed]), fit.origin.items, axes
    )
    raters = model.raters.loc[sources]
    labels = raters["condition"] if "condition" in raters else "camp " + raters["camp"].astype(str)
    return RaterMap(
        pd.DataFrame(found.weights[order], sources, axes),
        pd.DataFrame(found.standard_errors[order], sources, axes),
        coordinates,
        axis_table(coordinates),
        labels.rename("label"),
    )
