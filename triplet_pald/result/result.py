"""The result that users hold."""

import os
from collections.abc import Hashable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from triplet_pald.errors import InputError
from triplet_pald.result.comparison import Comparison, compare
from triplet_pald.result.pictures import Pictured
from triplet_pald.result.saving import PICTURE_FORMATS, TABLE_FORMATS, Writer, save_files

if TYPE_CHECKING:
    import networkx as nx

MAX_SAVED_COHESION = 1000
MAX_SAVED_GRAPH = 500_000


class Result(Pictured):
    """Communities, strong ties and depths, with the ways to show and keep them. An analysis returns one.

    `items` holds the ids, `threshold` the least mutual cohesion of a strong tie, and `answers` the number of
    choices and ties used. `method` is "direct" or "model", and `exact` says whether nothing was estimated.
    The costly parts are computed when first read.
    """

    def compare(self, other: "Result") -> Comparison:
        """Shared strong ties, the adjusted Rand index (ARI) of the groups, and the items that move most."""
        return compare(self, other)

    def graph(self) -> "nx.Graph[Hashable]":
        """The strong ties as a NetworkX graph of all items.

        Nodes carry the columns of `item_table`, where known. Edges carry `mutual_cohesion`, the same again
        as `weight`, and `confidence`.
        """
        import networkx as nx

        graph: nx.Graph[Hashable] = nx.Graph(method=self.method)
        if self.structured:
            graph.graph["threshold"] = self.threshold
        for item, row in zip(self.items.tolist(), self.item_table.to_dict("records"), strict=True):
            graph.add_node(item, **{str(name): value for name, value in row.items() if pd.notna(value)})
        columns = [self.strong_ties[name].tolist() for name in ("a", "b", "mutual_cohesion", "confidence")]
        graph.add_edges_from(
            (a, b, {"weight": mutual, "mutual_cohesion": mutual, "confidence": confidence})
            for a, b, mutual, confidence in zip(*columns, strict=True)
        )
        return graph

    def to_html(self) -> str:
        """The report: one page that needs no network, with people under pseudonyms."""
        from triplet_pald.report.page import report_page
        from triplet_pald.result.contents import contents

        return report_page(contents(self, self._scene))

    def methods(self) -> str:
        """A paragraph for a paper's methods section, with this result's figures, and its references."""
        from triplet_pald.result.methods import paragraph, references

        return "\n\n".join([paragraph(self), *references(self)])

    def _repr_html_(self) -> str:
        """No script, so that it also shows in an untrusted or exported notebook."""
        from triplet_pald.report.page import notebook_card

        return notebook_card(
            self.headline(), self._scene.network, self._picture("png", dpi=150), self.trust() + self.notes()
        )

    def save(self, folder: str | os.PathLike[str], tables: str = "csv", picture: str = "png") -> list[Path]:
        """Write the tables, the graph, the summary, the picture and the report, and return their paths.

        `tables` is "csv", "tsv", "xlsx", "json", "jsonl", "parquet", "npy" or "csv.gz", and `picture` is
        "png", "svg" or "pdf". Cohesion is written for up to 1,000 items, the graph for up to 500,000 strong
        ties, and the raters where a model was used. An earlier result in the folder is replaced, and no other
        file is.
        """
        from triplet_pald.formats.graphs import write_graphml
        from triplet_pald.formats.writing import write_table

        if tables not in TABLE_FORMATS:
            raise InputError(f"Tables are saved as one of {', '.join(TABLE_FORMATS)}, not {tables!r}.")
        if picture not in PICTURE_FORMATS:
            raise InputError(f"The picture is saved as 'png', 'svg' or 'pdf', not {picture!r}.")
        frames = {"items": self.item_table, "strong_ties": self.strong_ties, "raters": None, "cohesion": None}
        if self.method == "model":
            frames["raters"] = self.raters.join(self.pseudonyms)[["pseudonym", *self.raters]]
        if self.structured and len(self.items) <= MAX_SAVED_COHESION:
            frames["cohesion"] = self.cohesion.rename(columns=str)
        writers: dict[str, Writer | None] = {
            f"{name}.{tables}": None if frame is None else partial(write_table, frame)
            for name, frame in frames.items()
        }
        writers |= {
            "network.graphml": lambda path: write_graphml(self.graph(), path),
            "summary.txt": lambda path: path.write_text(self.summary() + "\n", encoding="utf-8"),
            f"network.{picture}": lambda path: path.write_bytes(self._picture(picture, dpi=300)),
            "report.html": lambda path: path.write_bytes(self.to_html().encode()),
        }
        if len(self.strong_ties) > MAX_SAVED_GRAPH:
            writers["network.graphml"] = None
        return save_files(folder, writers)

    def _picture(self, kind: str, dpi: int) -> bytes:
        """The network, drawn without pyplot, which would open a window or keep the figure."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        from triplet_pald.report.network_plot import SIZE

        figure, file = Figure(SIZE, dpi=dpi, layout="constrained"), BytesIO()
        FigureCanvasAgg(figure)
        self.plot(figure.add_subplot())
        figure.savefig(file, format=kind, dpi=dpi)
        return file.getvalue()
