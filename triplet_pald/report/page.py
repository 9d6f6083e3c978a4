"""The report as one HTML page, and the card that a notebook shows."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from triplet_pald.arrays import Floats, Ints
from triplet_pald.groups.gaps import FEWEST_TESTED
from triplet_pald.report import methods, summary
from triplet_pald.report.group_table import labels
from triplet_pald.report.network import SURE, Network, colour, shortened
from triplet_pald.report.page_data import PageData
from triplet_pald.report.scene import Scene
from triplet_pald.wording import counted, percent

_SCRIPTS = ("data", "elements", "drawing", "map", "panel", "tables", "page")
_GROUPS_ON_CARD = 15
_DOUBTFUL_LISTED = 10
_OUTLIERS_LISTED = 10_000

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_templates.filters["counted"] = counted
_templates.filters["shortened"] = shortened
_templates.policies["json.dumps_kwargs"] = {
    "separators": (",", ":"),
    "allow_nan": False,
    "ensure_ascii": False,
}


def report_page(scene: Scene) -> str:
    """Render the report. Its content security policy allows its own script and style, and no request."""
    result, network, static = scene.result, scene.network, files(__package__) / "static"
    style = (static / "report.css").read_text(encoding="utf-8")
    script = "\n".join((static / f"{part}.js").read_text(encoding="utf-8") for part in _SCRIPTS)
    firmness = result.grouping.firmness
    outliers = {
        "isolated": np.flatnonzero(network.isolated),
        "unplaced": np.flatnonzero(network.groups == 0),
        "doubtful": _least_deep(network) if firmness is None else _least_firm(scene, firmness),
    }
    listed = {kind: items[:_OUTLIERS_LISTED] for kind, items in outliers.items()}
    page = PageData(scene, np.concatenate(list(listed.values())))
    return _templates.get_template("report.html").render(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        page=page,
        data=page.for_script(),
        headline=result.headline(),
        trust=result.trust(),
        notes=result.notes(),
        item_count=result.fit.n,
        method=result.method,
        modelled=result.quality is not None,
        by_kind=result.fit.judged_by_kind,
        has_ceiling=result.quality is not None and result.noise_ceiling is not None,
        has_camps=result.fit.weighs_raters and bool(result.camps or result.fit.origin.camp),
        fewest_tested=FEWEST_TESTED,
        outliers=outliers,
        listed=listed,
        firmness=firmness,
        sure=SURE,
        chance=percent(scene.chance_level),
        raters=_rater_rows(scene.raters()) if result.fit.weighs_raters else [],
        methods=methods.paragraph(result),
        references=methods.references(result),
    )


def notebook_card(scene: Scene) -> str:
    """Render what a notebook shows. It has no script, so it also shows in an untrusted notebook."""
    from triplet_pald.report.network_plot import network_picture

    result = scene.result
    table = result.group_table
    shown = table.nlargest(_GROUPS_ON_CARD, "size").sort_index().reset_index()
    return _templates.get_template("card.html").render(
        headline=result.headline(),
        groups=[{**row, "typical": labels(result, row["typical_items"])} for row in shown.to_dict("records")],
        smaller=len(table) - len(shown),
        has_names=scene.has_names,
        colour=colour,
        picture=b64encode(network_picture(result, "png", dpi=150)).decode(),
        remarks=result.trust() + result.notes(),
    )


def _least_firm(scene: Scene, firmness: Floats) -> Ints:
    """All the items that the notes call loosely placed, and at least a few, of those that any refit moves."""
    count = max(len(summary.least_firm(scene.result)), _DOUBTFUL_LISTED)
    lowest = np.argsort(firmness, kind="stable")[:count]
    return lowest[firmness[lowest] < 1]


def _least_deep(network: Network) -> Ints:
    """The least deep member of each group of three or more, by how far it falls below its group's median.

    Depths differ between groups, so a ranking of all items would list one whole group.
    """
    order = network.by_group
    starts, sizes = np.array([block[1:] for block in network.blocks if block[2] > 2], int).reshape(-1, 2).T
    last = order[starts + sizes - 1]
    shortfall = (network.depths[order[starts + (sizes - 1) // 2]] - network.depths[last]).round(9)
    ranking = np.argsort(-shortfall, kind="stable")[:_DOUBTFUL_LISTED]
    least_deep: Ints = last[ranking[shortfall[ranking] > 0]]
    return least_deep


def _rater_rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """The table's rows, from the lowest agreement up, with None for what is missing."""
    rows = table.sort_values("agreement", kind="stable").reset_index().to_dict("records")
    return [{name: None if pd.isna(value) else value for name, value in row.items()} for row in rows]


def _hash(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
