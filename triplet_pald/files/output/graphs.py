"""GraphML, for Gephi and Cytoscape."""

from typing import IO, Any

import networkx as nx
import numpy as np
import pandas as pd

from triplet_pald.files.output.encoders import NOT_XML


def write_graphml(graph: Any, stream: IO[bytes]) -> None:
    """Write a NetworkX graph. Missing attributes are left out."""

    def text(value: Any) -> str:
        return NOT_XML.sub(lambda found: f"\\x{ord(found[0]):02x}", str(value))

    def plain(attributes: dict[str, Any]) -> dict[str, Any]:
        values = {key: v.item() if isinstance(v, np.generic) else v for key, v in attributes.items()}
        present = {key: v for key, v in values.items() if not (pd.api.types.is_scalar(v) and pd.isna(v))}
        return {key: v if isinstance(v, int | float) else text(v) for key, v in present.items()}

    clean = type(graph)(**plain(graph.graph))
    # Gephi shows a node's label, and Cytoscape its name.
    clean.add_nodes_from(
        (text(n), {"label": text(n), "name": text(n)} | plain(a)) for n, a in graph.nodes.items()
    )
    clean.add_edges_from((text(a), text(b), plain(attributes)) for a, b, attributes in graph.edges(data=True))
    nx.write_graphml(clean, stream, infer_numeric_types=True)
