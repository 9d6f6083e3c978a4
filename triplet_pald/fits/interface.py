"""What every way of fitting PaLD offers. A result, its report and a study's status read nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triplet_pald.arrays import Floats, Ints
from triplet_pald.disk.atomic_write import DEFAULT_MODE
from triplet_pald.engine.neighbours import neighbour_count
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.errors import InputError
from triplet_pald.groups.affinity import Affinity, typicality
from triplet_pald.groups.communities import components, modularity_partition
from triplet_pald.groups.hierarchy import Hierarchy, NeighboursAmong
from triplet_pald.items import Item
from triplet_pald.triplets import Triplets

if TYPE_CHECKING:
    from triplet_pald.features import FeatureSpace
    from triplet_pald.groups.consensus import CommunityChange
    from triplet_pald.survey.settings import DatedSettings

MOST_ITEMS_FOR_QUICK_COMMUNITIES = 2000
"""Up to this size the cubic step takes a fraction of a second."""


@dataclass(frozen=True)
class Materials:
    """What a study or its archive adds to the answers, for pictures, reports and saved files.

    Attributes
    ----------
    content
        Each item's text or media, by id.
    survey
        The survey's settings, one version for each time that they changed.
    mode
        The widest permissions that saved files may have, so that they are as private as the study.
    feature_space
        What the features of a further item must be like.
    """

    content: Mapping[str, Item] = field(default_factory=dict)
    survey: Sequence["DatedSettings"] = ()
    mode: int = DEFAULT_MODE
    feature_space: "FeatureSpace | None" = None


@dataclass(frozen=True)
class Origin:
    """What a fit was computed from.

    Attributes
    ----------
    items
        The ids. Everything that a fit returns is by position in this index.
    kind
        "triplets", "distances", "similarities" or "points".
    why
        One or two sentences on why the method was chosen.
    triplets, excluded
        The answers that count and those of excluded sources, or None where the input was not answers.
    coverage
        The share of all possible questions that were answered.
    seed
        The seed of everything random in the fit.
    features
        A vector for each item, which serves as a prior. An item without one has a row of NaN.
    camp
        The camp that was chosen, and the number of sources among which the camps were found.
    """

    items: pd.Index
    kind: str
    why: str
    triplets: Triplets | None = None
    excluded: Triplets | None = None
    coverage: float = 1.0
    seed: int = 0
    features: Floats | None = None
    camp: tuple[int, int] | None = None


class Quality(NamedTuple):
    """The model that cross-validation chose, and how well it did.

    Attributes
    ----------
    link : str
        How the model compares two distances: "ratio", "root" or "difference".
    dimension : int
        The number of axes that the items' coordinates may use.
    penalty : float
        The strength of the prior on the coordinates.
    own_spread : float
        How far each anchor's order may deviate from the shared geometry. It is 0 where none does.
    held_out_accuracy : float
        The share of held-out answers that the model predicts. Guessing gives 0.5.
    tie_agreement : float
        The F1 score between the strong ties of two independent halves of the answers.
    group_agreement : float
        The adjusted Rand index between the subcommunities of those halves.
    refits : int
        The number of posterior refits behind the confidence, firmness and intervals.
    by_participant : bool
        Whether the halves and refits resample whole participants, rather than single answers.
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


class PaldFit(ABC):
    """The findings of one analysis, as NumPy arrays by item position.

    An implementation supplies the abstract members. The others have the defaults of a fit that places
    every item and has no uncertainty to report.

    Every member is computed when it is first read. The groups come from `affinity`, so in a large set
    a caller who reads only those never pays for the cubic step.
    `cohesion` is the only n × n array. A fit that holds no such array overrides the three members that
    read it by default: `mutual_cohesion`, `strongest_mutual_cohesion` and `weak_ties`.

    The arrays belong to the fit and must not be changed. `Result` hands out copies.

    Attributes
    ----------
    origin : Origin
        What the fit was computed from.
    method : str
        The method's name, as users see it.
    exact : bool
        Whether the findings follow the definition, with nothing estimated.
    """

    method: str
    exact: bool

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.n = len(origin.items)

    @property
    def triplets(self) -> Triplets | None:
        """The answers that count, or None where the input was not answers."""
        return self.origin.triplets

    @property
    def why(self) -> str:
        """Why this method was chosen."""
        return self.origin.why

    @cached_property
    def answer_counts(self) -> Ints:
        """In how many choices and ties each item appears."""
        if self.triplets is None:
            return np.zeros(self.n, int)
        answers = self.triplets.comparisons()
        if answers.is_plain:
            columns, count = [answers.anchor, answers.left, answers.right], answers.count
        else:
            given = answers.answers()
            columns, count = [given.anchor, *given.options.T], given.count
        # An absent anchor or option is −1, and is counted in a first place that is then dropped.
        counts = sum(np.bincount(column + 1, count, self.n + 1) for column in columns)
        return np.asarray(counts, int)[1:]

    # Cohesion

    @property
    @abstractmethod
    def threshold(self) -> float:
        """The least mutual cohesion of a strong tie."""

    @property
    @abstractmethod
    def strong_ties(self) -> StrongTies:
        """The pairs whose mutual cohesion reaches the threshold, sorted, with a < b."""

    @property
    @abstractmethod
    def depths(self) -> Floats:
        """Each item's local depth, or NaN for an item that is not placed."""

    @property
    @abstractmethod
    def cohesion(self) -> Floats:
        """The dense matrix C[x, w]. Only what shows or saves the matrix itself reads it."""

    def mutual_cohesion(self, a: Ints, b: Ints) -> Floats:
        """min(C[a, b], C[b, a]) for each pair."""
        return np.asarray(np.minimum(self.cohesion[a, b], self.cohesion[b, a]))

    @cached_property
    def strongest_mutual_cohesion(self) -> Floats:
        """Each item's greatest mutual cohesion with any other item."""
        mutual = np.minimum(self.cohesion, self.cohesion.T)
        np.fill_diagonal(mutual, np.nan)
        return np.asarray(np.fmax.reduce(mutual, axis=1))

    def weak_ties(self, per_item: int) -> tuple[Ints, Ints, Floats]:
        """Each item's `per_item` most cohesive pairs below the threshold: a, b and their mutual cohesion."""
        mutual = np.nan_to_num(np.minimum(self.cohesion, self.cohesion.T), copy=False)
        a, b, _ = self.strong_ties
        mutual[a, b] = mutual[b, a] = 0
        np.fill_diagonal(mutual, 0)
        items = np.repeat(np.arange(self.n), per_item)
        partners = np.argpartition(-mutual, per_item)[:, :per_item].ravel()
        keys = np.minimum(items, partners) * self.n + np.maximum(items, partners)
        a, b = np.divmod(np.unique(keys[mutual[items, partners] > 0]), self.n)
        return a, b, mutual[a, b]

    # Orders

    @abstractmethod
    def focus(self, x: int, y: int) -> Floats:
        """Each item's membership of the focus U(x, y), from 0 to 1."""

    @abstractmethod
    def predict(self, anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        """The probability that each anchor chooses left, a tie counting ½."""

    @abstractmethod
    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        """How far apart each pair is, and the name of that quantity for an axis."""

    def farness_among(self, positions: Ints) -> Floats:
        """A square array whose row i sorts these placed items in the order of the item positions[i].

        Groups are tested on it, so it must have no clumps that come from a prior alone.
        """
        a, b = np.meshgrid(positions, positions, indexing="ij")
        return self.pair_distances(a.ravel(), b.ravel())[0].reshape(a.shape)

    @property
    def has_measured_distances(self) -> bool:
        """Whether `pair_distances` gives the user's own distances."""
        return False

    @abstractmethod
    def complete_orders(self) -> tuple[Ints, PaldOfOrders]:
        """The positions of the items that have a complete order, and the exact engine on those orders."""

    # Groups. They are numbered 1, 2, … from the largest down, and 0 marks an item that is not placed.

    @property
    def structured(self) -> bool:
        """Whether the data show any similarity among the items."""
        return True

    @property
    def placed(self) -> Ints:
        """The positions of the items that the data can place."""
        return np.arange(self.n)

    @property
    def linked_sets(self) -> list[Ints]:
        """The positions of each set of items that questions join, largest first."""
        return [np.arange(self.n)]

    @cached_property
    def communities(self) -> Ints:
        """The connected components of the strong ties."""
        return components(self.n, self.strong_ties.a, self.strong_ties.b)

    @cached_property
    def subcommunities(self) -> Ints:
        """The partition of the strong ties that maximises modularity."""
        return modularity_partition(self.n, *self.strong_ties)

    @property
    @abstractmethod
    def affinity(self) -> Affinity:
        """The local cohesion of the placed items, from which their groups are found."""

    @property
    @abstractmethod
    def neighbours_among(self) -> NeighboursAmong | None:
        """Finds some placed items' neighbours among each other, or is None if only near items are known."""

    @property
    def communities_may_be_main(self) -> bool:
        """Whether the communities are a candidate for the main groups. The groups then wait for them."""
        return self.n <= MOST_ITEMS_FOR_QUICK_COMMUNITIES

    @property
    def neighbours_per_item(self) -> int:
        """How many nearest items each item's local cohesion rests on."""
        return neighbour_count(len(self.placed))

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The groups of the placed items at every level, by position among those items."""
        if not self.structured:
            raise InputError("The answers show no structure, so there are no groups at any level.")
        communities = self.communities[self.placed] if self.communities_may_be_main else None
        return Hierarchy(self.affinity, self.neighbours_among, communities)

    @cached_property
    def main_groups(self) -> Ints:
        """The level that the data support best, which summaries, pictures and estimators lead with."""
        return self.by_item(self.hierarchy.main, missing=0) if self.structured else np.zeros(self.n, int)

    @cached_property
    def levels(self) -> list[Ints]:
        """Nested partitions from coarse to fine, with the main groups among them."""
        if not self.structured:
            return [self.main_groups]
        return [self.by_item(groups, missing=0) for groups in self.hierarchy.levels]

    def groups(self, count: int) -> Ints:
        """The cut of the hierarchy with exactly `count` groups of two or more."""
        if isinstance(count, bool) or not isinstance(count, int | np.integer):
            raise InputError(f"The number of groups must be a whole number, not {count!r}.")
        groups = self.hierarchy.cut(int(count))
        if groups is None:
            most = self.hierarchy.tree.most_groups
            raise InputError(
                f"There is no level with {count:,} groups. The number can be from 1 to {most:,}."
            )
        return self.by_item(groups, missing=0)

    def typicality(self, groups: Ints) -> Floats:
        """How much local cohesion each item receives from its own group. It is 0 if it is not placed."""
        if not self.structured:
            return np.zeros(self.n)
        return self.by_item(typicality(self.hierarchy.affinity, groups[self.placed]), missing=0.0)

    def by_item(self, values: NDArray[Any], missing: float = np.nan) -> NDArray[Any]:
        """Spread the placed items' rows over all items, with `missing` for the others."""
        spread = np.full((self.n, *values.shape[1:]), missing)
        spread[self.placed] = values
        return spread

    @property
    def neighbour_graph(self) -> tuple[Ints, Ints, Floats]:
        """The weighted pairs along which labels and ratings spread."""
        return self.strong_ties

    # Uncertainty

    def confidence(self, a: Ints, b: Ints) -> Floats:
        """The probability that each of these strong ties is strong in truth."""
        return np.ones(len(a))

    @property
    def depth_intervals(self) -> Floats | None:
        """The low and high ends of a 90% interval for each depth, or None where depths have no error."""
        return None

    @property
    def firmness(self) -> Mapping[str, Floats]:
        """By level, the share of refits that keep each item in its group. It is empty without refits."""
        return {}

    def firmness_in(self, groups: Ints) -> Floats | None:
        """The share of refits that keep each item in its group of any partition, or None without refits."""
        return None

    def chance_of_merging(self, groups: Ints) -> Floats | None:
        """By group number, the posterior chance that a group is of one kind with another.

        It is None unless the groups are kinds. Those lie apart by construction, so no gap can test them.
        """
        return None

    @property
    def possible_changes(self) -> Sequence["CommunityChange"]:
        """The merges and splits of communities that many refits show."""
        return []

    @property
    def first_axis_share(self) -> float | None:
        """The share of the items' variance along their first axis, where groups come from a geometry."""
        return None

    @property
    def quality(self) -> Quality | None:
        """The figures of the model behind the findings, if there is one."""
        return None

    @property
    def held_out_accuracy(self) -> float | None:
        """The share of held-out answers that the model predicts, or None where there is no model."""
        return None

    @property
    def judged_by_kind(self) -> bool:
        """Whether the raters are best described as telling only whether items are of the same kind."""
        return False

    @property
    def settled(self) -> float:
        """The F1 score between the strong ties of two independent halves of the answers."""
        return 1.0

    @property
    def group_certainty(self) -> float:
        """The expected adjusted Rand index between the main groups and the true ones."""
        return 1.0

    @property
    def feature_weight(self) -> float | None:
        """How much the features count beside the answers, from 0 to 1, or None where there are none."""
        return None

    def answers_needed_for_groups(self, level: float) -> int | str:
        """The further answers that would raise `group_certainty` to `level`, or why there is no number."""
        return 0

    # The raters and their geometry

    @property
    def sources_weighed(self) -> int:
        """How many sources the findings weigh by their reliability. If any, a report shows the raters."""
        return 0

    @property
    def weighs_raters(self) -> bool:
        return self.sources_weighed > 0

    @property
    def camps(self) -> list[list[str]]:
        """The sources in each camp of raters, or no camps where all judge alike."""
        return []

    @property
    def raters(self) -> pd.DataFrame:
        """The table that `Result.raters` describes."""
        raise InputError(f"This result comes from {self.origin.kind}, so it has no raters.")

    @property
    def coordinates(self) -> Floats:
        """The items on the principal axes of a geometry fitted to the answers."""
        raise InputError(f"This result comes from {self.origin.kind}, so there are no answers to model.")


def require_three(count: int) -> None:
    """Refuse a set of items too small to ask a question about."""
    if count < 3:
        verb = "is" if count == 1 else "are"
        raise InputError(f"A question takes three items, and there {verb} only {count}.")
