"""A study's answers as a program gets them, with those that follow from stored distances or vectors."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from triplet_pald.arrays import Ints
from triplet_pald.disk.atomic_write import mode_of_outputs
from triplet_pald.errors import InputError
from triplet_pald.store import answers, survey_participants
from triplet_pald.store.database import Database
from triplet_pald.store.measurements import MeasurementTable, measured_kinds, read_measurements
from triplet_pald.store.studies import stored_sources
from triplet_pald.triplets import DISTANCE, DRAWN, SIMILARITY, Choice, Reason, Source, Triplets

if TYPE_CHECKING:
    from triplet_pald.fits.direct import ExactFit
    from triplet_pald.fits.interface import PaldFit
    from triplet_pald.result import Result


def study_triplets(database: Database, study: int, measuring: Collection[int] | None = None) -> Triplets:
    """All the answers of `all_pages`, under the study's own names.

    Whatever is saved from them cannot ask the study again. So they carry its permissions, and their reasons
    for exclusion and conditions have no platform ids.
    """
    triplets = Triplets.followed_by(*all_pages(database, study, measuring=measuring))
    sources = triplets.sources
    has_remarks = any(source.exclusion or source.condition for source in sources)
    if has_remarks and (platform_ids := platform_ids_of(database, study)):
        from triplet_pald.files.output.writing import published_sources

        public = published_sources(sources, None, platform_ids)
        sources = tuple(shown._replace(name=own.name) for own, shown in zip(sources, public, strict=True))
    return replace(triplets, sources=sources, mode=mode_of_outputs(database.path))


def platform_ids_of(database: Database, study: int) -> dict[str, str]:
    """The name of each participant's source, by the id that their platform gave them."""
    with database.reading() as connection:
        return {who.external_id: who.pseudonym for who in survey_participants.roster(connection, study)}


_ANCHORS_A_PAGE = 64


def analyze_measurements(table: MeasurementTable, cluster: Any = None, method: str = "auto") -> "Result":
    """The result of one source's distances, similarities or vectors, by a method of `analyze_points`."""
    from triplet_pald.result import Result

    return Result(_fit(table, cluster, method))


def _fit(table: MeasurementTable, cluster: Any, method: str) -> "PaldFit":
    import pandas as pd

    from triplet_pald.fits.from_distances import fit_table

    if missing := set(table.items) - set(table.finished().items):
        raise InputError(f"The item {min(missing)!r} is not yet measured. Run collect again.")
    columns = table.items if table.is_matrix else None
    frame = pd.DataFrame(table.values, table.items, columns, copy=False)
    kind = {DISTANCE: "distances", SIMILARITY: "similarities"}.get(table.kind, table.kind)
    return fit_table(frame, kind, cluster, method)


def all_pages(
    database: Database, study: int, *, with_retired: bool = False, measuring: Collection[int] | None = None
) -> Iterator[Triplets]:
    """A study's stored answers, and then the answers that its stored distances and vectors imply.

    `measuring` limits the latter to the sources with these row ids. The pages share their items and sources.
    """
    for page in answers.answer_pages(database, study, with_retired=with_retired):
        yield page
    with database.reading() as connection:
        kinds = measured_kinds(connection, study)
        sources = stored_sources(connection, study)
    for source in kinds.keys() if measuring is None else kinds.keys() & measuring:
        table = read_measurements(database, study, source, kinds[source]).finished()
        n = len(table.items)
        if n < 3:
            continue
        ranks = cast("ExactFit", _fit(table, None, "exact")).orders.support[:, :n]
        for start in range(0, n, _ANCHORS_A_PAGE):
            implied = _implied_answers(
                table.items, ranks[start : start + _ANCHORS_A_PAGE], start, sources[source]
            )
            yield implied.on_items(page.items).on_sources(page.sources)


def _implied_answers(items: list[str], ranks: Ints, first_anchor: int, source: Source) -> Triplets:
    """The fewest answers that settle some anchors' orders: each item compared with the next farther one.

    `ranks` has a row for each anchor from `first_anchor` on. The answers are numbered from DRAWN by their
    anchor and position, which is how `Triplets.is_implied` knows them.
    """
    n = len(items)
    anchor = np.arange(first_anchor, first_anchor + len(ranks))[:, None]
    position = np.arange(n - 1)
    # Nearest first, and the anchor before any duplicate of it.
    order = np.argsort(2 * ranks.astype(np.int64) + (np.arange(n) != anchor), axis=1, kind="stable")
    nearer, farther = order[:, :-1], order[:, 1:]
    is_tie = np.diff(np.take_along_axis(ranks, order, axis=1)) == 0
    # The first comparison is with the anchor itself. It is kept only as a tie, which marks a duplicate.
    is_kept = is_tie | (position > 0)
    # Sides alternate, so that the source does not seem to favour one.
    nearer_is_left = position % 2 == 0
    choice = np.where(is_tie, Choice.TIE, np.where(nearer_is_left, Choice.LEFT, Choice.RIGHT))
    return Triplets.of(
        items,
        np.broadcast_to(anchor, is_kept.shape)[is_kept],
        np.where(nearer_is_left, nearer, farther)[is_kept],
        np.where(nearer_is_left, farther, nearer)[is_kept],
        choice[is_kept],
        sources=[source],
        reason=Reason.ADAPTIVE,
        answer=(DRAWN + anchor * n + position)[is_kept],
    )
