"""The pictures with axes: depths, cohesion, distances, raters, and a rehearsal's learning curves."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator, PercentFormatter
from scipy.special import betaincinv

from triplet_pald.arrays import Floats, Ints
from triplet_pald.report.labels import literal
from triplet_pald.report.network import FAINT, GREY, INK, SECOND, Network, Pairs, colour, shortened

_ROWS_NAMED = 120
_ROWS_DRAWN = 20_000
_RATERS_NAMED = 80
_CURVES = {"tie_f1": ("strong ties (F1)", "-", "o"), "ari": ("groups (ARI)", "--", "s")}
_CELLS = 1000
"""Above this many rows, a cell of the matrix is the mean of a block."""
_COUNTED_CELLS = 400


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The caller's axes, or those of a new figure of this size that pyplot and notebooks know about."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def plot_depths(ax: Axes | None, network: Network, intervals: Floats) -> Axes:
    """Draw a row for each placed item, with its depth and the interval around it."""
    order = network.by_group
    few = 0 < len(order) <= _ROWS_NAMED
    ax = axes(ax, (5.0, 1.2 + 0.11 * len(order) if few else 5.0))
    if not len(order):
        return no_structure(ax)
    rows = np.arange(0, len(order), math.ceil(len(order) / _ROWS_DRAWN))
    items = order[rows]
    colours, (low, high) = _colours(network, items), intervals[items].T
    ax.axvline(0.5, color=GREY, linewidth=0.6, linestyle="--", zorder=0)
    if uncertain := (high > low).any():
        ax.hlines(rows, low, high, colours, linewidth=1.2 if few else 0.5, alpha=0.55, gid="intervals")
    faces = np.where(network.isolated[items], "white", colours)
    size = 14 if few else max(1, 1500 / len(order))
    ax.scatter(network.depths[items], rows, size, faces, edgecolors=colours, linewidths=0.8 if few else 0.3)
    pad = max(0.8, len(order) / 100)
    ax.set_ylim(len(order) - 1 + pad, -pad)
    if few:
        ax.grid(axis="y", color="#EEEEEE", linewidth=0.5)
    ax.set_axisbelow(True)
    tidy(ax, "Local depth, with its 90% interval" if uncertain else "Local depth", "")
    _name_rows(ax.yaxis, network, ax.bbox.height)
    return ax


def plot_cohesion(ax: Axes | None, network: Network, cohesion: Floats | None, threshold: float) -> Axes:
    """Draw the matrix in the order of the groups. Without `cohesion`, count the strong ties in each cell."""
    ax, n = axes(ax, (7.2, 6.6)), len(network.by_group)
    if not n:
        return no_structure(ax)
    block = math.ceil(n / (_CELLS if cohesion is not None else _COUNTED_CELLS))
    end = math.ceil(n / block) * block - 0.5
    placing = {"extent": (-0.5, end, end, -0.5), "interpolation": "nearest" if n <= 400 else "auto"}
    if cohesion is None:
        bar = _show_tie_counts(ax, network, block, placing)
    else:
        bar = _show_cohesion(
            ax, cohesion[np.ix_(network.by_group, network.by_group)], threshold, block, placing
        )
    bar.ax.tick_params(labelsize=7)
    for group, start, size in network.blocks:
        # An outline would hide a small group's own cells.
        if size > n / 100:
            corner = (start - 0.5, start - 0.5)
            ax.add_patch(Rectangle(corner, size, size, fill=False, edgecolor=colour(group), linewidth=1))
    for axis in (ax.xaxis, ax.yaxis):
        _name_rows(axis, network, 0.9 * min(ax.bbox.size))
    return ax


def _show_cohesion(ax: Axes, cohesion: Floats, threshold: float, block: int, placing: Any) -> Colorbar:
    starts = np.arange(0, len(cohesion), block)
    sizes = np.diff(starts, append=len(cohesion))
    means = np.add.reduceat(np.add.reduceat(cohesion, starts), starts, axis=1) / np.outer(sizes, sizes)
    # Greys stay below the threshold and blues start at it, so that the strong pairs stand out.
    shades = [(0.0, "white"), (0.5, "#B8B8B8"), (0.5, "#6BAED6"), (0.75, "#2171B5"), (1.0, "#08306B")]
    colours = LinearSegmentedColormap.from_list("cohesion", shades)
    image = ax.imshow(means, colours, vmin=0, vmax=2 * threshold, **placing)
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.5, extend="max", pad=0.02)
    bar.set_ticks(
        [0, threshold, 2 * threshold], labels=["0", f"{threshold:.2g}\nthreshold", f"{2 * threshold:.2g}"]
    )
    bar.set_label("Cohesion C[row, column]", size=8)
    return bar


def _show_tie_counts(ax: Axes, network: Network, block: int, placing: Any) -> Colorbar:
    """A large result's strong ties are too sparse for their mean over a cell to show."""
    order = network.by_group
    cell, side = np.zeros(len(network.names), int), math.ceil(len(order) / block)
    cell[order] = np.arange(len(order)) // block
    counts = np.bincount(cell[network.strong.a] * side + cell[network.strong.b], minlength=side**2)
    one_way = counts.reshape(side, side)
    counts = one_way + one_way.T - np.diag(one_way.diagonal())
    colours = LinearSegmentedColormap.from_list("strong ties", ["#C6DBEF", "#2171B5", "#08306B"])
    image = ax.imshow(counts, colours, norm=LogNorm(1, max(counts.max(), 10)), **placing)
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.5, pad=0.02)
    bar.set_label(f"Strong ties in a cell of {block:,} by {block:,} items", size=8)
    return bar


def plot_distances(
    ax: Axes | None, network: Network, pairs: Pairs, distances: Floats, quantity: str, threshold: float
) -> Axes:
    """Draw the pairs' mutual cohesion against their `distances`, which the axis calls `quantity`."""
    ax = axes(ax, (5.0, 3.6))
    if not len(pairs.a):
        return no_structure(ax)
    strong, mutual = pairs.strength >= 1, pairs.strength * threshold
    within = strong & (network.groups[pairs.a] == network.groups[pairs.b])
    size = float(np.clip(600 / np.sqrt(len(mutual)), 3, 16))
    for rows, ink, marker, label in (
        (~strong, FAINT, "o", "other pair"),
        (within, _colours(network, pairs.a[within]), "o", f"strong tie, coloured by {network.level}"),
        (strong & ~within, INK, "X", "strong tie between two of them"),
    ):
        if rows.any():
            ax.scatter(distances[rows], mutual[rows], size, ink, marker=marker, label=label, linewidths=0)
    ax.axhline(threshold, color=INK, linewidth=0.7, linestyle="--", label=f"threshold, {threshold:.3g}")
    ax.legend(loc="upper right", frameon=False, fontsize=7, markerscale=np.sqrt(16 / size), reverse=True)
    tidy(ax, quantity, "Mutual cohesion")
    return ax


def plot_raters(ax: Axes | None, raters: pd.DataFrame, chance: float) -> Axes:
    """Draw each rater's agreement. Its 90% Jeffreys interval shows how little a few answers say."""
    ax = axes(ax, (7.2, 4.0))
    raters = raters[raters["agreement"].notna()].sort_values("agreement", ascending=False, kind="stable")
    n, agreement, answers = len(raters), raters["agreement"].to_numpy(), raters["answers"].to_numpy()
    low, high = betaincinv(agreement * answers + 0.5, (1 - agreement) * answers + 0.5, [[0.05], [0.95]])
    excluded, camps = raters["excluded"].to_numpy(), raters["camp"].to_numpy(int, na_value=1)
    flagged = (raters["flags"] != "").to_numpy() & ~excluded
    kinds = [
        (~flagged & ~excluded & (camps == camp), f"camp {camp}", colour(2 * camp - 1), "osD"[(camp - 1) % 3])
        for camp in np.unique(camps).tolist()
    ]
    if len(kinds) == 1:
        kinds = [(kinds[0][0], "rater", colour(1), "o")]
    kinds += [(flagged, "flagged", SECOND, "^"), (excluded, "excluded", INK, "X")]

    few = n <= _RATERS_NAMED
    for rows, label, ink, marker in kinds:
        if len(at := np.flatnonzero(rows)):
            ax.vlines(at, low[at], high[at], ink, linewidth=1 if few else 0.5, alpha=0.5 if few else 0.25)
            ax.scatter(
                at,
                agreement[at],
                18 if few or ink == SECOND else 6,
                ink,
                marker=marker,
                linewidths=0,
                label=label,
                zorder=3,
            )
    ax.axhline(chance, color=GREY, linewidth=0.7, linestyle="--", label="guessing")
    ax.set(xlim=(-1 - n / 100, n + n / 100), ylim=(low.min(initial=chance - 0.05) - 0.03, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    tidy(ax, "" if few else "Raters, by agreement", "Agreement with other answers, with its 90% interval")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False, fontsize=7, handletextpad=0.4)
    if few:
        _name_ticks(ax.xaxis, list(raters.index), ax.bbox.width)
    return ax


def plot_learning_curves(ax: Axes | None, table: pd.DataFrame) -> Axes:
    """Draw the columns `tie_f1` and `ari` against `answers`, for each `strategy` in the table."""
    ax = axes(ax, (6.4, 4.2))
    for number, (strategy, rows) in enumerate(table.groupby("strategy", sort=False), 1):
        for column, (label, line, marker) in _CURVES.items():
            ax.plot(
                rows["answers"],
                rows[column],
                line,
                marker=marker,
                color=colour(number),
                label=f"{strategy}: {label}",
            )
    # Kinds of question fill the same time only nearly, so the ticks are one curve's and not all of theirs.
    budgets = max((rows["answers"].tolist() for _, rows in table.groupby("strategy", sort=False)), key=len)
    ax.set(xscale="log", ylim=(0, 1.02))
    ax.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False, loc="lower right", fontsize="small")
    tidy(ax, "Answers from simulated raters", "Agreement with the truth")
    return ax


def tidy(ax: Axes, x_title: str, y_title: str) -> None:
    """Title the axes, and give them the plain look that all charts share."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=7)
    ax.set_xlabel(x_title, size=8)
    ax.set_ylabel(y_title, size=8)


def no_structure(ax: Axes) -> Axes:
    """Say on the axes that there is nothing to draw."""
    ax.text(0.5, 0.5, "No structure found", transform=ax.transAxes, ha="center", color=GREY)
    ax.set_axis_off()
    return ax


def _colours(network: Network, items: Ints) -> list[str]:
    return [INK if network.isolated[item] else colour(network.groups[item]) for item in items]


def _name_ticks(axis: Axis, names: list[str], pixels: float) -> bool:
    """Put the names at 0, 1, 2, …, if they can be read in an axis of that length."""
    size = min(7, pixels * 72 / axis.figure.dpi / max(len(names), 1))
    if size < 3.5:
        return False
    names = [shortened(name) for name in names]
    axis.set_ticks(
        range(len(names)), names, size=size, rotation=90 if isinstance(axis, XAxis) else 0, **literal(names)
    )
    axis.set_tick_params(length=0, pad=2)
    return True


def _name_rows(axis: Axis, network: Network, pixels: float) -> None:
    """Name every row where the names fit, and otherwise number the groups."""
    order = network.by_group
    if len(order) <= _ROWS_NAMED and _name_ticks(axis, [network.names[item] for item in order], pixels):
        return
    # The largest groups are numbered first, and the others where that leaves room.
    middles: dict[str, float] = {}
    for group, start, size in network.largest_blocks(_ROWS_NAMED):
        if all(abs(start + size / 2 - other) > len(order) / 24 for other in middles.values()):
            middles[str(group)] = start + size / 2
    axis.set_ticks(list(middles.values()), list(middles), size=7)
    axis.set_label_text(f"Items by {network.level}, deepest first", size=8)
