"""The pictures of a result. Matplotlib loads when the first is drawn."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from triplet_pald.errors import InputError
from triplet_pald.result.applications import Applied

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from triplet_pald.result.scene import Scene

MAX_LABELS = 1000


def axes(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    """The caller's axes, or those of a new figure that pyplot and notebooks know about."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


class Pictured(Applied):
    """Every picture draws on `ax`, or else on a new figure, and returns the axes."""

    @cached_property
    def _scene(self) -> "Scene":
        from triplet_pald.result.scene import Scene

        return Scene(self)

    def layout(self, seed: int = 0) -> pd.DataFrame:
        """The columns x and y: where `plot` puts each item. Another seed gives another arrangement."""
        from triplet_pald.report.layout import layout

        points = layout(self._scene.network, seed) if seed else self._scene.layout
        return pd.DataFrame(points, self.items, ["x", "y"], copy=True)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        coordinates: Any = None,
        labels: bool | Iterable[Hashable] | None = None,
        groups: str | None = None,
        thumbnails: bool = True,
        weak_ties: bool = True,
        legend: bool = True,
    ) -> "Axes":
        """The community network, force-directed by mutual cohesion or on your own `coordinates`.

        Those are an array in the order of the items, or a DataFrame or dict by item id. `labels` is True,
        False or the items to name; by default, all are named up to 150. `groups` is "communities" or
        "subcommunities", and by default the subcommunities when one community holds most items.
        """
        from triplet_pald.report.network_plot import SIZE, draw_network

        network, points = self._scene.network, self._scene.points(coordinates)
        if groups not in (None, "communities", "subcommunities"):
            raise InputError(f"groups is 'communities' or 'subcommunities', not {groups!r}.")
        if groups:
            chosen = getattr(self, groups)
            network = replace(network, groups=chosen.to_numpy(int, na_value=0), level=chosen.name)
        if not thumbnails:
            network = replace(network, thumbnails={})
        if not weak_ties:
            network = replace(network, weak=network.weak.select(np.empty(0, int)))
        named = None
        if isinstance(labels, bool):
            named = network.deepest_first[: MAX_LABELS if labels else 0]
        elif labels is not None:
            named = self.positions(labels)[:MAX_LABELS]
        draw_network(ax := axes(ax, SIZE), network, points, named, legend)
        return ax

    def plot_focus(
        self, x: Hashable, y: Hashable, ax: "Axes | None" = None, *, coordinates: Any = None
    ) -> "Axes":
        """The network with the focus U(x, y) marked."""
        from triplet_pald.report.network_plot import SIZE, draw_focus

        membership, points = self.focus(x, y).to_numpy(), self._scene.points(coordinates)
        if np.isnan(membership).all():
            raise InputError(f"The answers cannot place both {x!r} and {y!r}, so their focus is unknown.")
        first, second = self.positions([x, y])
        draw_focus(ax := axes(ax, SIZE), self._scene.network, points, first, second, membership)
        return ax

    def plot_depths(self, ax: "Axes | None" = None) -> "Axes":
        """Each item's depth by group, with its 90% interval where a model was used."""
        from triplet_pald.report.charts import depths_size, draw_depths

        network = self._scene.network
        draw_depths(ax := axes(ax, depths_size(network)), network, self.depth_intervals.to_numpy())
        return ax

    def plot_cohesion(self, ax: "Axes | None" = None) -> "Axes":
        """The cohesion matrix, ordered by group. Above 3,000 items it shows the strong ties alone."""
        from triplet_pald.report.charts import draw_cohesion

        cohesion = self._scene.cohesion
        draw_cohesion(ax := axes(ax, (7.2, 6.6)), self._scene.network, cohesion, self.threshold)
        return ax

    def plot_distances(self, ax: "Axes | None" = None) -> "Axes":
        """Mutual cohesion against distance, with the threshold. Above 3,000 items, of strong ties alone.

        For a model the distance is the fitted one. Where there is none, ranks of closeness stand in.
        """
        from triplet_pald.report.charts import draw_distances

        pairs = self._scene.sampled_pairs()
        distances, quantity = self._scene.pair_distances(pairs.a, pairs.b)
        draw_distances(
            ax := axes(ax, (5.0, 3.6)), self._scene.network, pairs, distances, quantity, self.threshold
        )
        return ax

    def plot_raters(self, ax: "Axes | None" = None) -> "Axes":
        """Each rater's agreement with what the other answers predict, under pseudonyms."""
        from triplet_pald.report.raters_plot import draw_raters

        raters = self._scene.raters(self.pseudonyms)
        draw_raters(ax := axes(ax, (7.2, 4.0)), raters)
        return ax

    @property
    def pseudonyms(self) -> "pd.Series[str]":
        """What the pictures and the report call each source, since a person's name may be a platform id."""
        sources = self.basis.triplets.sources if self.basis.triplets is not None else ()
        names = {s.name: s.name if s.kind == "function" else f"Rater {k}" for k, s in enumerate(sources, 1)}
        return pd.Series(names, name="pseudonym", dtype="str").rename_axis("source")
