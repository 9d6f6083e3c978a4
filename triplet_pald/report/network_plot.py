"""Pictures on the plane of the network: the communities, a pair's focus, and two results compared."""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from scipy.spatial import KDTree

from triplet_pald import wording
from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.report.charts import axes
from triplet_pald.report.labels import Frames, LabelArranger, literal
from triplet_pald.report.layout import layout
from triplet_pald.report.network import (
    ALL_NAMED,
    COLOURS,
    FAINT,
    FIRST,
    GREY,
    INK,
    SECOND,
    SHAPES,
    SURE,
    Network,
    Pairs,
    colour,
    shape,
    shortened,
)

if TYPE_CHECKING:
    from triplet_pald.result import Result

SIZE = (7.2, 7.2)
"""Inches: the full width of a journal's page."""
_TIES_DRAWN = 30_000
_THUMBNAILS_DRAWN = 600
_TIES_AVOIDED = 600
_GROUPS_IN_KEY = 18
_GROUPS_NUMBERED = 250
_MEMBERS_TRIED = 150
_ITEMS_UNDER_A_NUMBER = 12
_FEW_GROUPS = 40
_CROWD = 30_000
"""Above so many items, the dots cover any ties."""
_DOTS_AVOIDED = 3000
_TINY = 2.0
"""Points. A smaller dot has no shape that could be seen, and a vector file holds such dots as one image."""
_SCALES = {"*": 1.5, "P": 1.15, "p": 1.1, (4, 1, 0): 1.5, (6, 1, 0): 1.35}
"""These markers cover less of their circle than the others do."""
_DASHES = (0, (2.5, 2))


def plot_network(ax: Axes | None, network: Network, points: Floats, named: Ints | None, legend: bool) -> Axes:
    """Draw the items at `points`, by group, over their strong and weak ties.

    `named` are the items to label. With None, all are labelled where they can fit, and otherwise the groups.
    """
    ax = axes(ax, SIZE)
    diameter, groups = _frame(ax, points), network.groups
    tie_key = _draw_ties(ax, network, points, diameter) if len(points) <= _CROWD else []
    item_key = _draw_items(ax, network, points, diameter)
    if legend:
        _legend(ax, item_key + tie_key, _legend_title(network))

    pictured = network.deepest_first[np.isin(network.deepest_first, list(network.thumbnails))].tolist()
    frames = {
        item: (network.thumbnails[item], colour(groups[item]) if network.grouped[item] else GREY)
        for item in pictured[:: len(pictured) // _THUMBNAILS_DRAWN + 1]
    }
    if named is not None:
        _name(ax, network, points, diameter, named, frames)
    elif len(points) <= ALL_NAMED or frames:
        unframed = [item for item in network.deepest_first if item not in frames]
        named = np.array(unframed if len(points) <= ALL_NAMED else [], int)
        # A frame has only a colour, which is lost in grey.
        _name(ax, network, points, diameter, named, frames, _group_headings(network, points, frames))
    else:
        _label_groups(ax, network, points)
    return ax


def _legend_title(network: Network) -> str | None:
    if len(network.blocks) > _GROUPS_IN_KEY:
        return f"The {_GROUPS_IN_KEY} largest of {len(network.blocks):,} (number of items)"
    if network.blocks:
        return f"{network.level.capitalize()} (number of items)"
    return None if network.groups.any() else "No structure found"


def network_picture(result: "Result", kind: str, dpi: int) -> bytes:
    """The network as a file of this kind. pyplot is avoided, as it would open a window or keep the figure."""
    figure, file = Figure(SIZE, dpi=dpi, layout="constrained"), BytesIO()
    FigureCanvasAgg(figure)
    result.plot(figure.add_subplot())
    figure.savefig(file, format=kind, dpi=dpi)
    return file.getvalue()


def _draw_ties(ax: Axes, network: Network, points: Floats, diameter: float) -> list[Line2D]:
    """Draw the weak ties and then the strong ones, and return their entries for the legend."""
    groups = network.groups
    strong, weak = network.strong.strongest(_TIES_DRAWN), network.weak.strongest(_TIES_DRAWN // 4)
    width, opacity = diameter / 8, float(np.clip(0.95 - np.log10(len(strong.a) + 10) / 7, 0.3, 1))
    faint = np.clip(0.6 * opacity * weak.strength, 0.05, 1)
    _lines(ax, points, weak, "weak ties", colors=GREY, linewidths=0.5 * width, alpha=faint)
    for sure, gid, style in ((False, "uncertain strong ties", _DASHES), (True, "strong ties", "solid")):
        ties = strong.select((strong.confidence >= SURE) == sure)
        within = (groups[ties.a] == groups[ties.b])[:, None]
        colours = to_rgba_array(COLOURS)[(groups[ties.a] - 1) % len(COLOURS)]
        # Dark, to stand out from the weak ties, unless so many would bury the groups.
        colours = np.where(within, colours, to_rgba_array(INK if len(strong.a) < 1000 else GREY))
        colours[:, 3] = opacity * (0.4 + 0.6 * ties.confidence)
        if len(network.blocks) > len(COLOURS):
            # Ties between so many groups cross the whole picture, and would grey it out.
            colours[~within[:, 0], 3] *= 0.2
        widths = width * (np.clip(ties.strength, 0, 1.8) if sure else 1)
        _lines(ax, points, ties, gid, colors=colours, linewidths=widths, linestyles=style)

    key = []
    if (strong.confidence >= SURE).any():
        key.append(_key("strong tie", color=INK))
    if (strong.confidence < SURE).any():
        key.append(_key(f"confidence < {SURE}", color=INK, linestyle=_DASHES, linewidth=0.8))
    if len(weak.a):
        key.append(_key("weak tie", color=FAINT, linewidth=0.6))
    return key


def _draw_items(ax: Axes, network: Network, points: Floats, diameter: float) -> list[Line2D]:
    """Draw a dot for each item, and return the groups' entries for the legend."""
    groups, key = network.groups, []
    for group, _, size in sorted(network.largest_blocks(_GROUPS_IN_KEY)):
        name = f". {wording.shortened(network.group_names[group], 28)}" if network.group_names else ""
        key.append(_key(f"{group}{name} ({size:,})", marker=shape(group), color=colour(group), linestyle=""))
    # Dots of one colour and shape are stamped many times faster than a mixture.
    looks = np.where(network.grouped, (groups - 1) % (len(COLOURS) * len(SHAPES)) + 1, 0)
    for look in np.unique(looks[looks > 0]).tolist():
        _dots(
            ax,
            points[looks == look],
            _SCALES.get(shape(look), 1) * diameter,
            marker=shape(look),
            color=colour(look),
        )
    if network.isolated.any():
        _dots(ax, points[network.isolated], diameter, c="white", edgecolors=INK, linewidths=diameter / 7)
        marker, ink = ("s", GREY) if network.thumbnails else ("o", INK)
        key.append(_key("isolated", marker=marker, color=ink, markerfacecolor="white", linestyle=""))
    key += _unplaced(ax, points[groups == 0], diameter)
    return key


def plot_focus(ax: Axes | None, network: Network, points: Floats, x: int, y: int, membership: Floats) -> Axes:
    """Draw the items of U(x, y), filled by their membership, over the strong ties."""
    ax = axes(ax, SIZE)
    diameter, inside = _frame(ax, points), membership > 0
    ties = network.strong.strongest(_TIES_DRAWN) if len(points) <= _CROWD else Pairs.none()
    _lines(ax, points, ties, "strong ties", colors=FAINT, linewidths=diameter / 10, alpha=0.6)
    _dots(ax, points[membership == 0], 0.8 * diameter, c=FAINT)
    if inside.sum() <= _DOTS_AVOIDED:
        diameter = max(diameter, 3)
    fill = 1 - membership[inside, None] * (1 - to_rgba_array(FIRST))
    _dots(ax, points[inside], diameter, c=fill, edgecolors=FIRST, gid="focus")
    ax.plot(*points[[x, y]].T, color=SECOND, linewidth=1, marker="D", markersize=diameter + 1, zorder=4)
    key = [
        _key("the pair", marker="D", color=SECOND),
        _key("in the focus", marker="o", color=FIRST, linestyle=""),
        _key("outside", marker="o", color=FAINT, linestyle=""),
    ]
    if (membership[inside] < 1).any():
        key.insert(2, _key("partly in", marker="o", color=FIRST, markerfacecolor="#99C7E0", linestyle=""))
    _legend(ax, key + _unplaced(ax, points[np.isnan(membership)], diameter))
    pair = [shortened(network.names[item]) for item in (x, y)]
    size = wording.counted(round(float(np.nansum(membership))), "item")
    ax.set_title(f"The focus of {pair[0]} and {pair[1]}: {size}", size=9, **literal(pair))
    others = np.flatnonzero(inside) if len(points) <= ALL_NAMED else np.empty(0, int)
    _name(ax, network, points, diameter + 1, np.r_[x, y, others])
    return ax


def plot_comparison(
    ax: Axes | None,
    names: list[str],
    ends: tuple[Ints, Ints],
    holders: tuple[Bools, Bools],
    titles: Sequence[str],
    labels: int | None,
) -> Axes:
    """Draw the strong ties between `ends`, coloured by which of two results holds them.

    The first `labels` items are named.
    """
    ax, n = axes(ax, SIZE), len(names)
    first, second = holders
    # The strong ties that both results have pull hardest on the layout.
    ties = Pairs(*ends, strength=np.where(first & second, 3.0, 1.0), confidence=np.ones(len(first)))
    network = Network(names, np.ones(n, int), "", np.zeros(n), ties, Pairs.none())
    points = layout(network)
    diameter, key = _frame(ax, points), []
    for held, label, ink, style in (
        (first & second, "in both", INK, "solid"),
        (first & ~second, f"only in {shortened(titles[0])}", FIRST, "solid"),
        (~first & second, f"only in {shortened(titles[1])}", SECOND, _DASHES),
    ):
        drawn = ties.select(np.flatnonzero(held)[:: len(held) // _TIES_DRAWN + 1])
        _lines(
            ax,
            points,
            drawn,
            label,
            colors=ink,
            linewidths=diameter / 8,
            linestyles=style,
            alpha=0.6,
            zorder=2.2 if ink == INK else 2,
        )
        key.append(_key(f"{label} ({held.sum():,})", color=ink, linestyle=style))
    _dots(ax, points, 0.8 * diameter, c=INK)
    _legend(ax, key, "Strong ties")
    if labels is None:
        labels = n if n <= ALL_NAMED else 20
    _name(ax, network, points, 0.8 * diameter, np.arange(n)[:labels])
    return ax


def _frame(ax: Axes, points: Floats) -> float:
    """Set up bare axes around the points, and return the diameter of a dot."""
    low, high = points.min(axis=0), points.max(axis=0)
    # Fewer items have larger labels, which need a wider margin.
    margin_share = 0.07 if len(points) <= ALL_NAMED else 0.05
    if len(points) < 8:
        margin_share = 0.25
    margin = ((high - low).max() or 1) * margin_share
    ax.update_datalim([low - margin, high + margin])
    ax.margins(0)
    # Wider limits leave the spare room to the labels, but Matplotlib cannot widen shared ones.
    shared = len(ax.get_shared_x_axes().get_siblings(ax)) > 1
    ax.set_aspect("equal", adjustable="box" if shared else "datalim")
    ax.set_axis_off()
    side = min(ax.bbox.size) * 72 / ax.figure.dpi
    return float(np.clip(0.18 * side**0.8 / len(points) ** 0.28, 1.2, 8))


def _lines(ax: Axes, points: Floats, ties: Pairs, gid: str, **style: Any) -> None:
    if len(ties.a):
        segments: Any = np.stack([points[ties.a], points[ties.b]], axis=1)
        ax.add_collection(LineCollection(segments, gid=gid, **{"zorder": 2, **style}), autolim=False)


def _dots(ax: Axes, points: Floats, diameter: float, **style: Any) -> None:
    is_tiny = diameter < _TINY
    style = {
        "edgecolors": "white",
        "linewidths": 0 if is_tiny else diameter / 12,
        "rasterized": is_tiny,
        **style,
    }
    if is_tiny:
        style["marker"] = "o"
    ax.scatter(points[:, 0], points[:, 1], s=diameter**2, zorder=3, **style)


def _unplaced(ax: Axes, points: Floats, diameter: float) -> list[Line2D]:
    if not len(points):
        return []
    _dots(ax, points, diameter, c=GREY, marker="X")
    return [_key("not placed", marker="X", color=GREY, linestyle="", markeredgewidth=0)]


def _key(label: str, **style: Any) -> Line2D:
    style = {"markersize": 5, "linewidth": 1.2, **style}
    return Line2D([], [], label=label, **style)


class _Legend(Legend):
    """A legend that asks the layout only for height. In a figure that has shrunk to less than the legend's
    width, the layout would otherwise squeeze the axes to nothing."""

    def get_tightbbox(self, renderer: RendererBase | None = None) -> Bbox | None:
        box = super().get_tightbbox(renderer)
        return box and Bbox([[box.intervalx.mean(), box.y0], [box.intervalx.mean() + 1, box.y1]])


def _legend(ax: Axes, key: list[Line2D], title: str | None = None) -> None:
    labels = [str(entry.get_label()) for entry in key]
    column_inches = 0.35 + 0.047 * max(map(len, labels))
    width = 0.92 * ax.figure.bbox.width if len(ax.figure.axes) == 1 else ax.bbox.width
    rows = math.ceil(len(key) / max(2, int(width / ax.figure.dpi / column_inches)))
    columns = math.ceil(len(key) / rows)
    # Matplotlib fills columns, and people read rows.
    entries = [entry for column in range(columns) for entry in key[column::columns]]
    ax.legend_ = legend = _Legend(
        ax,
        entries,
        [str(entry.get_label()) for entry in entries],
        title=title,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=columns,
        frameon=False,
        fontsize=7,
        title_fontsize=7,
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set(**literal(labels))


def _name(
    ax: Axes,
    network: Network,
    points: Floats,
    diameter: float,
    named: Ints,
    frames: Frames | None = None,
    headings: Mapping[int, str] | None = None,
) -> None:
    """Label the named items, away from the strongest ties where there is room. `headings` are by item too."""
    frames, headings = frames or {}, headings or {}
    names = {**headings, **{item: network.names[item] for item in named.tolist()}}
    ties = network.strong.strongest(_TIES_AVOIDED) if len(points) <= _CROWD else Pairs.none()
    along = np.linspace(0.1, 0.9, 7)[:, None, None]
    avoid = (along * points[ties.a] + (1 - along) * points[ties.b]).reshape(-1, 2)
    size = 8 if sum(map(len, names.values())) <= 300 else 6.5
    # Labels keep clear of the dots, for which a sample stands in a crowd.
    sample = range(0, len(points), math.ceil(len(points) / _DOTS_AVOIDED))
    kept = {item: place for place, item in enumerate(sorted({*sample, *names, *frames}))}
    LabelArranger(
        ax,
        points[list(kept)],
        diameter / 2,
        {kept[item]: name for item, name in names.items()},
        size,
        thumbnails={kept[item]: frame for item, frame in frames.items()},
        avoid=avoid,
        headings={kept[item] for item in headings},
    )


def _group_headings(network: Network, points: Floats, frames: Frames) -> dict[int, str]:
    """Choose a thumbnail at the outer edge of each group, beside which to put the group's number."""
    outward, headings = np.hypot(*(points - points.mean(axis=0)).T), {}
    for group, _, _ in network.largest_blocks(_FEW_GROUPS):
        members = np.array([item for item in frames if network.groups[item] == group], int)
        if len(members):
            stray = np.hypot(*(points[members] - np.median(points[members], axis=0)).T)
            body = members[np.argsort(stray)[: math.ceil(0.85 * len(members))]]
            # A bare number might be taken for an item.
            headings[int(body[outward[body].argmax()])] = f"{network.level} {group}"
    return headings


def _label_groups(ax: Axes, network: Network, points: Floats) -> None:
    """Put each group's number on one of its members, so that none is told by colour alone.

    The middle of a scattered group may lie within another. So the number goes on the middlemost of the
    members that have the most of their own group around them.
    """
    tree = KDTree(points)
    middles: list[Floats] = []
    names = {}
    for group, start, size in network.largest_blocks(_GROUPS_NUMBERED):
        members = points[network.by_group[start : start + size : size // _MEMBERS_TRIED + 1]]
        around = tree.query(members, min(_ITEMS_UNDER_A_NUMBER, len(points)))[1]
        own = (network.groups[around] == group).sum(axis=1)
        members = members[own == own.max()]
        names[len(middles)] = str(group)
        middles.append(members[np.hypot(*(members - np.median(members, axis=0)).T).argmin()])
    if middles:
        font_size = 8 if len(names) <= _FEW_GROUPS else 4.5
        LabelArranger(ax, np.array(middles), 0, names, font_size, headings=names)
