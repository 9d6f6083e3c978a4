"""The folder that a result is saved as: its tables, graph, summary, picture and report."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from triplet_pald.disk.atomic_write import DEFAULT_MODE, Writer, write_files
from triplet_pald.disk.plain_files import FilePath
from triplet_pald.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

TABLE_FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet", "npy", "csv.gz")
PICTURE_FORMATS = ("png", "svg", "pdf")


def save_result(
    folder: FilePath,
    *,
    tables: "Mapping[str, pd.DataFrame | None]",
    table_format: str,
    graph: Callable[[], Any] | None,
    summary: str,
    picture: Callable[[str], bytes],
    picture_format: str,
    report: Callable[[], str],
    snapshot: Writer | None = None,
    force: bool = False,
    mode: int = DEFAULT_MODE,
) -> list[Path]:
    """Write a result's files, all or none, and remove those of an earlier result in any format.

    Parameters
    ----------
    tables
        Every table that a result can have, by name, with None for those that this one lacks.
    graph, picture, report
        These make the NetworkX graph, the picture in a given format, and the HTML of the report.
    snapshot
        Writes the file that `triplet_pald.load` reads.
    force, mode
        As for `atomic_write`.
    """
    from triplet_pald.files.output.encoders import write_graphml
    from triplet_pald.files.output.writing import encode_table

    if table_format not in TABLE_FORMATS:
        raise InputError(f"Tables are saved as one of {', '.join(TABLE_FORMATS)}, not {table_format!r}.")
    if picture_format not in PICTURE_FORMATS:
        raise InputError(f"The picture is saved as 'png', 'svg' or 'pdf', not {picture_format!r}.")

    def write_graph(stream: IO[bytes]) -> None:
        assert graph
        write_graphml(graph(), stream)

    writers: dict[str, Writer | None] = {}
    for name, table in tables.items():
        writers |= {f"{name}.{suffix}": None for suffix in TABLE_FORMATS}
        if table is not None:
            file = f"{name}.{table_format}"
            writers[file] = partial(encode_table, table, file)
    writers["network.graphml"] = write_graph if graph else None
    writers["result.npz"] = snapshot
    writers["summary.txt"] = lambda stream: stream.write(f"{summary}\n".encode())
    writers |= {f"network.{suffix}": None for suffix in PICTURE_FORMATS}
    writers[f"network.{picture_format}"] = lambda stream: stream.write(picture(picture_format))
    writers["report.html"] = lambda stream: stream.write(report().encode())
    return write_files(folder, writers, force=force, mode=mode)
