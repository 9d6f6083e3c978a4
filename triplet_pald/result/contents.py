"""What a result's report holds."""

from typing import Any

import pandas as pd

from triplet_pald.engine.tallies import tally_votes
from triplet_pald.report.page import MAX_TIES, Contents
from triplet_pald.report.votes import votes_behind
from triplet_pald.result.methods import paragraph, references
from triplet_pald.result.pictures import Pictured
from triplet_pald.result.scene import DENSE, Scene


def contents(result: Pictured, scene: Scene) -> Contents:
    basis, modelled = result.basis, result.method == "model"
    network, (texts, _) = scene.network, scene.content
    ties = network.strong.select(network.strong.ranking()[:MAX_TIES])
    has_distances = basis.distance_rows is not None and len(result.items) <= DENSE
    ids = result.items.map(str)
    return Contents(
        headline=result.headline(),
        network=network,
        points=scene.layout,
        threshold=result.threshold,
        exact=result.exact,
        ties=ties,
        votes=None if basis.triplets is None else votes_behind(ties, tally_votes(basis.triplets)),
        distances=scene.pair_distances(ties.a, ties.b)[0] if has_distances else None,
        intervals=result.depth_intervals.to_numpy() if modelled else None,
        captions={
            k: ids[k] if text == network.names[k] else text for k, text in texts.items() if text != ids[k]
        },
        trust=result.trust(),
        notes=result.notes(),
        raters=_raters(scene.raters(result.pseudonyms)) if modelled else [],
        methods=paragraph(result),
        references=references(result),
    )


def _raters(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Those to look into come first."""
    raters = table.reset_index()
    raters["ordinary"] = ~raters["excluded"] & (raters["flags"] == "")
    rows = raters.sort_values("ordinary", kind="stable").to_dict("records")
    return [{name: None if pd.isna(value) else value for name, value in row.items()} for row in rows]
