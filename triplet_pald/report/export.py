"""A result in the forms that other programs read: plain data, a graph, and a folder of files."""

import os
from collections.abc import Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pandas as pd

from triplet_pald.disk.local_paths import names_without_folders, without_folders
from triplet_pald.fits.from_distances import MOST_ITEMS_EXACT_BY_DEFAULT
from triplet_pald.fits.interface import PaldFit
from triplet_pald.report.group_table import flattened

if TYPE_CHECKING:
    import networkx as nx

    from triplet_pald.result import Result

MAX_SAVED_COHESION = 1000
"""The most items for which the cohesion matrix is saved."""
MAX_SAVED_GRAPH = 500_000
"""The most strong ties for which the graph is saved."""
_COLUMNS_OF_IDS = ("a", "b", "typical_items", "lowest", "highest")


def is_abridged(fit: PaldFit) -> bool:
    """Whether a result is so large that its tables and JSON leave out the subcommunities and the graph."""
    return not fit.exact and fit.n > MOST_ITEMS_EXACT_BY_DEFAULT


def _exported_names(fit: PaldFit) -> dict[str, str]:
    """Each source's name without its folders, since a model that was loaded from one is named by its path."""
    sources = () if fit.triplets is None else fit.triplets.sources
    return names_without_folders(source.name for source in sources)


def _exported(result: "Result", table: pd.DataFrame) -> pd.DataFrame:
    """A table of the result with its `short_ids`, wherever it names items."""
    short = result.short_ids
    if not short:
        return table

    def exported(cell: Any) -> Any:
        return [short.get(item, item) for item in cell] if isinstance(cell, list) else short.get(cell, cell)

    if table.columns.equals(result.items):
        table = table.rename(columns=short)
    if table.index.name == "item":
        return table.rename(index=short)
    return table.assign(**{name: table[name].map(exported) for name in _COLUMNS_OF_IDS if name in table})


def pseudonyms(fit: PaldFit) -> "pd.Series[str]":
    """People become "Rater 1", "Rater 2" and so on. Functions keep their names, less any folders."""
    sources, exported = () if fit.triplets is None else fit.triplets.sources, _exported_names(fit)
    names = {
        source.name: exported[source.name] if source.kind == "function" else f"Rater {number}"
        for number, source in enumerate(sources, 1)
    }
    return pd.Series(names, name="pseudonym", dtype="str").rename_axis("source")


def to_dict(result: "Result") -> dict[str, Any]:
    """The data behind `Result.to_dict` and `--json`."""
    quality, exported = result.quality, _exported_names(result.fit)
    abridged = is_abridged(result.fit)
    strong_ties = None
    if not abridged:
        strong_ties = _exported(result, result.strong_ties).astype({"a": str, "b": str}).to_dict("records")
    return {
        "headline": result.headline(),
        "groups": _group_records(result),
        "main_groups": _by_item(result, result.main_groups),
        "method": result.method,
        "exact": result.exact,
        "why": result.fit.why,
        "answers": result.answers,
        "tasks": result.tasks,
        "chance_level": None if result.fit.triplets is None else result.fit.triplets.chance_level,
        "coverage": result.fit.origin.coverage,
        "threshold": result.threshold if result.structured else None,
        "depths": _by_item(result, result.depths),
        "communities": _by_item(result, result.communities),
        "subcommunities": None if abridged else _by_item(result, result.subcommunities),
        "strong_ties": strong_ties,
        "feature_weight": result.fit.feature_weight,
        "is_continuum": result.is_continuum,
        "quality": None if quality is None else quality._asdict(),
        "camps": [[exported[name] for name in camp] for camp in result.camps],
        "camps_p_value": result.camps_p_value,
        "noise_ceiling": result.noise_ceiling and result.noise_ceiling._asdict(),
        **geometry(result),
        "notes": result.notes(),
    }


def _geometry_tables(result: "Result") -> dict[str, pd.DataFrame | None]:
    """The embedding where a model was fitted anyway, and the distances where the user has none already."""
    fit = result.fit
    has_embedding = fit.method == "model" and fit.structured
    has_distances = fit.triplets is not None and fit.structured and fit.n <= MAX_SAVED_COHESION
    return {
        "coordinates": _exported(result, result.coordinates) if has_embedding else None,
        "axes": _exported(result, result.axes) if has_embedding else None,
        "distances": _exported(result, result.distances) if has_distances else None,
    }


def geometry(result: "Result") -> dict[str, Any]:
    """The embedding, its axes and the distances as plain data. Each item's row follows the items' order."""
    tables = _geometry_tables(result)
    axes = tables.pop("axes")
    data: dict[str, Any] = {"axes": None if axes is None else axes.reset_index().to_dict("records")}
    for name, table in tables.items():
        data[name] = None
        if table is not None:
            rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
            data[name] = dict(zip(map(str, table.index), rows, strict=True))
    return data


def _group_records(result: "Result") -> list[dict[Hashable, Any]]:
    table = _exported(result, result.group_table).reset_index()
    table["typical_items"] = [list(map(str, items)) for items in table["typical_items"]]
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _by_item(result: "Result", values: pd.Series) -> dict[str, Any]:
    if result.short_ids:
        values = values.rename(index=result.short_ids)
    plain = values.astype(object).where(values.notna(), None).tolist()
    return dict(zip(map(str, values.index.tolist()), plain, strict=True))


def graph(result: "Result") -> "nx.Graph[Hashable]":
    """The graph behind `Result.graph`."""
    import networkx as nx

    network: nx.Graph[Hashable] = nx.Graph(method=result.method)
    if result.structured:
        network.graph["threshold"] = result.threshold
    for item, row in zip(result.items.tolist(), result.item_table.to_dict("records"), strict=True):
        network.add_node(item, **{str(name): value for name, value in row.items() if pd.notna(value)})
    columns = [result.strong_ties[name].tolist() for name in ("a", "b", "mutual_cohesion", "confidence")]
    network.add_edges_from(
        (a, b, {"weight": mutual, "mutual_cohesion": mutual, "confidence": confidence})
        for a, b, mutual, confidence in zip(*columns, strict=True)
    )
    return network


def _exported_graph(result: "Result") -> "nx.Graph[Hashable]":
    import networkx as nx

    network = graph(result)
    return nx.relabel_nodes(network, result.short_ids) if result.short_ids else network


def save(
    result: "Result", folder: str | os.PathLike[str], tables: str, picture: str, force: bool
) -> list[Path]:
    """Write the files that `Result.save` describes, all of them or none."""
    from triplet_pald.files.output.result_folder import save_result
    from triplet_pald.report.network_plot import network_picture

    raters = cohesion = None
    if result.fit.weighs_raters:
        raters = result.raters
        raters.insert(0, "pseudonym", result.pseudonyms)
        raters["exclusion"] = raters["exclusion"].map(without_folders, na_action="ignore").astype("str")
        if "condition" in raters:
            raters["condition"] = raters["condition"].map(without_folders, na_action="ignore").astype("str")
        raters = raters.rename(index=_exported_names(result.fit))
    if result.structured and len(result.items) <= MAX_SAVED_COHESION:
        cohesion = _exported(result, result.cohesion)
    has_graph = len(result.strong_ties) <= MAX_SAVED_GRAPH and not is_abridged(result.fit)
    exact_tables = {
        "items": _exported(result, result.item_table),
        "groups": _exported(result, result.group_table),
        "levels": _exported(result, result.levels),
        "strong_ties": _exported(result, result.strong_ties),
        "raters": raters,
        "cohesion": cohesion,
        **_geometry_tables(result),
    }
    return save_result(
        folder,
        tables={name: _for_other_programs(result, name, table) for name, table in exact_tables.items()},
        snapshot=partial(_write_snapshot, result, exact_tables),
        table_format=tables,
        graph=partial(_exported_graph, result) if has_graph else None,
        summary=result.summary(),
        picture=partial(network_picture, result, dpi=300),
        picture_format=picture,
        report=result.to_html,
        force=force,
        mode=result.materials.mode,
    )


def _for_other_programs(result: "Result", name: str, table: pd.DataFrame | None) -> pd.DataFrame | None:
    """Give a table a header of text, and no lists in its cells."""
    if table is None or (name in ("groups", "levels") and not result.structured):
        return None
    if name == "axes":
        return table.assign(**{end: table[end].map("; ".join) for end in ("lowest", "highest")})
    return flattened(table) if name == "groups" else table.rename(columns=str)


def _write_snapshot(result: "Result", saved: Mapping[str, pd.DataFrame | None], stream: IO[bytes]) -> None:
    """Write what `triplet_pald.load` reads. It holds nothing that the folder's other files do not.

    `saved` has the folder's tables, with None for those that are left out.
    """
    from triplet_pald.files.table_bundle import write_snapshot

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
