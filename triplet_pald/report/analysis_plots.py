"""The pictures of the analyses for a paper: the embedding, an accuracy, and how raters differ."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from triplet_pald.errors import InputError
from triplet_pald.model.noise_ceiling import NoiseCeiling
from triplet_pald.report.charts import axes, tidy
from triplet_pald.report.labels import literal
from triplet_pald.report.network import GREY, INK, SECOND, colour, shape, shortened

_ITEMS_SHOWN, _GROUPS_IN_LEGEND = 30, 12
_ENDS_NAMED, _NAME_LENGTH = 2, 16


def plot_embedding(ax: Axes | None, coordinates: pd.DataFrame, ends: pd.DataFrame, groups: pd.Series) -> Axes:
    """Draw the items on their first two axes, by group. `ends` is the table of those axes."""
    if ends["variance_share"].isna().all():
        raise InputError("The answers show no structure, so there is no embedding to draw.")
    ax, (across, up) = axes(ax, (6.4, 5.2)), coordinates.columns[:2]
    size = np.clip(3000 / len(coordinates), 2, 28)
    for number, members in coordinates.groupby(groups):
        group = int(str(number))
        style = {"color": colour(group), "marker": shape(group), "label": f"group {group}"}
        ax.scatter(members[across], members[up], size, linewidths=0, **style)  # type: ignore[arg-type]
    ax.set_aspect("equal", "datalim")
    _title_axes(ax, ends.loc[[across, up]], "")
    if 1 < groups.nunique() <= _GROUPS_IN_LEGEND:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=7)
    return ax


def _title_axes(ax: Axes, ends: pd.DataFrame, prefix: str) -> None:
    """Title both axes with their shares of the variance and the items at their ends."""
    titles = []
    for name, axis in ends.iterrows():
        low, high = (
            ", ".join(shortened(str(item), _NAME_LENGTH) for item in axis[end][:_ENDS_NAMED])
            for end in ("lowest", "highest")
        )
        titles.append(f"{prefix}{name} ({axis['variance_share']:.0%} of the variance)\n← {low}      {high} →")
    tidy(ax, *titles)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(**literal(titles))


def plot_accuracy(
    ax: Axes | None,
    accuracy: float,
    interval: tuple[float, float],
    ceiling: NoiseCeiling | None,
    chance: float = 0.5,
) -> Axes:
    """Draw an accuracy between guessing and the noise ceiling."""
    ax = axes(ax, (6.0, 1.7))
    ax.axvline(chance, color=GREY, linewidth=0.8, linestyle="--", label="guessing")
    ax.hlines(0, *interval, color=colour(1), linewidth=1.5)
    ax.scatter(accuracy, 0, 30, colour(1), label=f"accuracy, {accuracy:.1%}", zorder=3)
    if ceiling is not None:
        ax.axvspan(ceiling.low, ceiling.high, color=SECOND, alpha=0.2, linewidth=0)
        ax.axvline(
            ceiling.accuracy, color=SECOND, linewidth=1, label=f"noise ceiling, {ceiling.accuracy:.1%}"
        )
    ax.set(xlim=(min(chance, interval[0]) - 0.02, 1.01), yticks=[])
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.spines["left"].set_visible(False)
    tidy(ax, "Answers predicted, with 95% intervals", "")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=7)
    return ax


def plot_differences(ax: Axes | None, items: pd.DataFrame, p_value: float) -> Axes:
    """Draw a bar for each of the items on which two sets of raters differ most."""
    shown = items.head(_ITEMS_SHOWN)
    ax, rows = axes(ax, (5.6, 1.3 + 0.13 * len(shown))), np.arange(len(shown))
    for differs, ink, label in ((True, SECOND, "beyond chance"), (False, GREY, "within chance")):
        if (chosen := (shown["differs"] == differs).to_numpy()).any():
            ax.barh(rows[chosen], shown["z"][chosen], color=ink, label=label)
    names = [shortened(str(item)) for item in shown.index]
    tidy(ax, "Difference between the sets, in standard deviations of chance", "")
    ax.set_yticks(rows, names, **literal(names))
    ax.set_ylim(len(shown) - 0.3, -0.7)
    ax.set_title(f"{len(shown)} of {len(items):,} items. Overall, p = {p_value:.2g}", size=8, loc="left")
    ax.legend(loc="lower right", frameon=False, fontsize=7)
    return ax


def plot_rater_map(ax: Axes | None, weights: pd.DataFrame, ends: pd.DataFrame, labels: pd.Series) -> Axes:
    """Draw each rater's weights on the two axes whose ratio varies most between raters."""
    ax, logs = axes(ax, (5.8, 5.2)), np.log(weights.to_numpy())
    spread = (logs[:, :, None] - logs[:, None, :]).var(axis=0)
    pairs = np.column_stack(np.triu_indices(len(spread), 1))
    across, up = weights.columns[pairs[spread[*pairs.T].argmax()]]
    sets = weights.groupby(labels.fillna("no condition"))
    for number, (label, members) in enumerate(sets, 1):
        # Matplotlib leaves a label out of the legend if it begins with an underscore.
        style = {"color": colour(number), "marker": "osD^v"[(number - 1) % 5], "label": f" {label}"}
        ax.scatter(members[across], members[up], 20, linewidths=0, alpha=0.8, **style)  # type: ignore[arg-type]
    limit = 1.08 * weights[[across, up]].to_numpy().max()
    ax.plot([0, limit], [0, limit], color=INK, linewidth=0.5, linestyle="--", label="equal weights")
    ax.set(xlim=(0, limit), ylim=(0, limit), aspect="equal")
    _title_axes(ax, ends.loc[[across, up]], "Weight on ")
    legend = ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=7)
    for text in legend.get_texts():
        text.set(**literal([text.get_text()]))
    return ax
