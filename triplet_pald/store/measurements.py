"""A source's distances, similarities or vectors, stored in place of the answers that follow from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, insert, select

from triplet_pald.arrays import Floats, Ints
from triplet_pald.store.database import Database
from triplet_pald.store.studies import item_ids
from triplet_pald.store.tables import MeasurementRow, SourceRow
from triplet_pald.triplets import DISTANCE, SIMILARITY


class Measurement(NamedTuple):
    """An item's vector, or its distances or similarities to the `others`. Items are given by row id."""

    item: int
    numbers: Floats
    others: Ints | None = None


class MeasurementTable(NamedTuple):
    """All that one source measured, with a row for each item in use, and NaN for what is missing.

    If `kind` is DISTANCE or SIMILARITY, `values` is a square matrix. Otherwise it holds vectors, and `kind`
    is the SciPy metric that compares them.
    """

    items: list[str]
    kind: str
    values: Floats

    @property
    def is_matrix(self) -> bool:
        return self.kind in (DISTANCE, SIMILARITY)

    def finished(self) -> "MeasurementTable":
        """The table without the items that are not yet measured in full."""
        missing = np.isnan(self.values)
        if not missing.any():
            return self
        # An item is measured against those before it, so a later item's gaps do not count against it.
        done = np.flatnonzero(~(np.tril(missing) if self.is_matrix else missing).any(axis=1))
        values = self.values[np.ix_(done, done)] if self.is_matrix else self.values[done]
        return MeasurementTable([self.items[item] for item in done], self.kind, values)


def add_measurements(
    connection: Connection, source: int, kind: str, measurements: Sequence[Measurement]
) -> None:
    rows = [
        {
            "source_id": source,
            "item_id": item,
            "kind": kind,
            "others": None if others is None else others.astype("<i4").tobytes(),
            "numbers": numbers.astype("<f8").tobytes(),
        }
        for item, numbers, others in measurements
    ]
    if rows:
        connection.execute(insert(MeasurementRow), rows)


def read_measurements(database: Database, study: int, source: int, kind: str) -> MeasurementTable:
    query = select(MeasurementRow.item_id, MeasurementRow.numbers, MeasurementRow.others)
    with database.reading() as connection:
        ids = item_ids(connection, study)
        rows = connection.execute(query.where(MeasurementRow.source_id == source)).all()
    n = len(ids)
    # Items no longer in use all land in a spare row and column, which are then cut off.
    position = np.full(max([0, *ids.values(), *(item for item, _, _ in rows)]) + 1, n)
    position[list(ids.values())] = np.arange(n)

    if kind in (DISTANCE, SIMILARITY):
        matrix = np.full((n + 1, n + 1), np.nan)
        if kind == DISTANCE:
            np.fill_diagonal(matrix, 0)
        for item, numbers, others in rows:
            row, columns = position[item], position[np.frombuffer(others or b"", "<i4")]
            matrix[row, columns] = matrix[columns, row] = np.frombuffer(numbers, "<f8")
        return MeasurementTable(list(ids), kind, np.ascontiguousarray(matrix[:n, :n]))

    dimensions = len(np.frombuffer(rows[0].numbers, "<f8")) if rows else 1
    vectors = np.full((n + 1, dimensions), np.nan)
    for item, numbers, _ in rows:
        vectors[position[item]] = np.frombuffer(numbers, "<f8")
    return MeasurementTable(list(ids), kind, vectors[:n])


def measured_kinds(connection: Connection, study: int) -> dict[int, str]:
    """What each measuring source measured, by its row id."""
    kind = (
        select(MeasurementRow.kind).where(MeasurementRow.source_id == SourceRow.id).limit(1).scalar_subquery()
    )
    functions = select(SourceRow.id, kind).where(SourceRow.study_id == study, SourceRow.kind == "function")
    return {source: measured for source, measured in connection.execute(functions) if measured}
