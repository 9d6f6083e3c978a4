"""What of a result is kept for `triplet_pald.load`. It holds nothing that the folder's other files do not."""

from collections.abc import Mapping
from typing import IO, TYPE_CHECKING

import pandas as pd

from triplet_pald.files.table_bundle import write_snapshot

if TYPE_CHECKING:
    from triplet_pald.result import Result


def write_result(result: "Result", saved: Mapping[str, pd.DataFrame | None], stream: IO[bytes]) -> None:
    """Write the snapshot. `saved` has the folder's tables, with None for those that are left out."""
    tables = {name: table for name, table in saved.items() if table is not None}
    if "raters" in tables:
        # Only the table of raters names people, so that the rest of the folder can be shared.
        tables["raters"] = (
            tables["raters"].set_index("pseudonym").drop(columns=["exclusion", "condition"], errors="ignore")
        )
    series: list[pd.Series] = [result.main_groups, result.communities, result.depths]
    if "subcommunity" in tables["items"]:
        series.append(result.subcommunities)
    tables["by_item"] = pd.concat(series, axis=1).set_axis(tables["items"].index)
    facts = {
        "method": result.method,
        "exact": result.exact,
        "answers": result.answers,
        "threshold": result.threshold,
        "structured": result.structured,
        "is_continuum": result.is_continuum,
        "quality": result.quality,
        "headline": result.headline(),
        "summary": result.summary(),
        "methods": result.methods(),
    }
    write_snapshot(stream, tables, facts)
