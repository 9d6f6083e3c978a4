"""A measuring source's stored numbers, as a result or as the answers that follow from them."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.store import answers, items, measurements
from triplet_pald.store.database import Database
from triplet_pald.store.sources import stored_sources
from triplet_pald.triplets import DISTANCE, DRAWN, SIMILARITY, Choice, Reason, Triplets

if TYPE_CHECKING:
    from triplet_pald.result.result import Result

_ANCHORS_A_PAGE = 64


class Measured(NamedTuple):
    """A source's matrix, or its vectors under the metric `kind`, by item. NaN marks what is missing."""

    items: list[str]
    kind: str
    table: Floats

    def finished(self) -> "Measured":
        """Without the items whose measuring is still to be done."""
        is_matrix, missing = self.kind in (DISTANCE, SIMILARITY), np.isnan(self.table)
        if not missing.any():
            return self
        done = np.flatnonzero(~(np.tril(missing) if is_matrix else missing).any(axis=1))
        table = self.table[np.ix_(done, done)] if is_matrix else self.table[done]
        return Measured([self.items[item] for item in done], self.kind, table)

    def analyze(self, cluster: Any = None) -> "Result":
        import pandas as pd

        from triplet_pald.analysis import proximities

        if missing := set(self.items) - set(self.finished().items):
            raise InputError(f"The item {min(missing)!r} is not yet measured. Run collect again.")
        matrix = {DISTANCE: "distances", SIMILARITY: "similarities"}.get(self.kind)
        table = pd.DataFrame(self.table, self.items, self.items if matrix else None, copy=False)
        return proximities.analyze_measures(table, matrix or self.kind, cluster)


def read_measured(database: Database, study: int, source: int, kind: str) -> Measured:
    with database.reading() as connection:
        ids, rows = items.item_ids(connection, study), measurements.read_measurements(connection, source)
    n = len(ids)
    # Items no longer in use all land in a spare row and column.
    position = np.full(max([0, *ids.values(), *(row.item for row in rows)]) + 1, n)
    position[list(ids.values())] = np.arange(n)
    if kind in (DISTANCE, SIMILARITY):
        table = np.full((n + 1, n + 1), np.nan)
        np.fill_diagonal(table, 0 if kind == DISTANCE else np.nan)
        for item, numbers, others in rows:
            table[position[item], position[others]] = table[position[others], position[item]] = numbers
        return Measured(list(ids), kind, np.ascontiguousarray(table[:n, :n]))
    table = np.full((n + 1, len(rows[0].numbers) if rows else 1), np.nan)
    for item, numbers, _ in rows:
        table[position[item]] = numbers
    return Measured(list(ids), kind, table[:n])


def all_pages(
    database: Database, study: int, *, with_retired: bool = False, measuring: Collection[int] | None = None
) -> Iterator[Triplets]:
    """The stored answers, then those of the sources that measure, or of the `measuring` ones among them."""
    for page in answers.answer_pages(database, study, with_retired=with_retired):
        yield page
    with database.reading() as connection:
        kinds, sources = measurements.measured_kinds(connection, study), stored_sources(connection, study)
    for source in kinds.keys() if measuring is None else kinds.keys() & measuring:
        measured = read_measured(database, study, source, kinds[source]).finished()
        if (n := len(measured.items)) < 3:
            continue
        ranks = measured.analyze().basis.ordered.orders.support[:, :n]
        for start in range(0, n, _ANCHORS_A_PAGE):
            *columns, number = _steps(ranks[start : start + _ANCHORS_A_PAGE], start)
            steps = Triplets.of(
                measured.items, *columns, sources=[sources[source]], reason=Reason.ADAPTIVE, answer=number
            )
            yield steps.on_items(page.items).on_sources(page.sources)


def _steps(ranks: Ints, start: int) -> tuple[Ints, ...]:
    """Each anchor's neighbours in its order, compared: the fewest answers that settle it. A duplicate of the
    anchor shows as a tie with the anchor itself."""
    anchor, n = np.arange(start, start + len(ranks))[:, None], ranks.shape[1]
    order = np.argsort(2 * ranks.astype(np.int64) + (np.arange(n) != anchor), axis=1, kind="stable")
    tied = np.diff(np.take_along_axis(ranks, order, axis=1)) == 0
    kept, swapped = tied | (np.arange(n - 1) > 0), np.arange(n - 1) % 2 == 1
    near, far = order[:, :-1], order[:, 1:]
    columns = (
        anchor,
        np.where(swapped, far, near),
        np.where(swapped, near, far),
        np.where(tied, Choice.TIE, swapped),
    )
    return tuple(
        np.broadcast_to(column, kept.shape)[kept]
        for column in (*columns, DRAWN + anchor * n + np.arange(n - 1))
    )
