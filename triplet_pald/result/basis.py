"""What a result was computed from, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from triplet_pald.engine.orders import Rows
from triplet_pald.engine.pald import Pald, PaldOfOrders
from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.triplets import Triplets

if TYPE_CHECKING:
    from triplet_pald.inference.estimate import Estimate
    from triplet_pald.inference.estimated_pald import EstimatedPald
    from triplet_pald.settings.published import DatedSettings


@dataclass(frozen=True)
class Materials:
    """What was shown, where a study or its archive has it: the items' text or media, and the survey."""

    content: Mapping[str, Item] = field(default_factory=dict)
    survey: Sequence["DatedSettings"] = ()


@dataclass(frozen=True)
class Basis:
    """`direct` is the engine's result where no model is used, and `why` says why that method was chosen.

    `kind` is "triplets", "distances", "similarities" or "points". `triplets` are the answers that count, and
    `excluded` those of excluded sources. `coverage` is the share of all questions that were answered.
    """

    direct: Pald | None
    exact: bool
    why: str
    kind: str = "triplets"
    triplets: Triplets | None = None
    excluded: Triplets | None = None
    coverage: float = 1.0
    seed: int = 0
    cluster: Any = None
    distance_rows: Rows | None = None
    materials: Materials = field(default_factory=Materials)

    @property
    def pald(self) -> Pald:
        return self.direct or self.estimated

    @property
    def ordered(self) -> PaldOfOrders:
        """The engine's result on complete orders: the exact ones, or else the model's of the placed items."""
        return self.direct if isinstance(self.direct, PaldOfOrders) else self.estimate.pald

    @cached_property
    def estimate(self) -> "Estimate":
        """The model of the answers. A direct result needs it only to judge its raters or its confidence."""
        from triplet_pald.inference.estimate import Estimate

        if self.triplets is None:
            raise InputError(f"This result comes from {self.kind}, so there are no answers to model.")
        return Estimate(self.triplets, self.seed, self.cluster)

    @cached_property
    def estimated(self) -> "EstimatedPald":
        from triplet_pald.inference.estimated_pald import EstimatedPald

        return EstimatedPald(self.estimate)
