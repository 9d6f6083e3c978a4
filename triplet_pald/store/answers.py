"""A study's answers, written and read in bulk."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, exists, func, or_, select

from triplet_pald.answer_kinds import AnswerKind, Responses, in_rows, unpadded
from triplet_pald.arrays import Ints
from triplet_pald.errors import StoreError
from triplet_pald.store.database import Database
from triplet_pald.store.studies import item_ids, stored_sources
from triplet_pald.store.tables import AnswerRow, ImportRow, in_force
from triplet_pald.triplets import Triplets

_PAGE = 100_000
_ROWS_AT_ONCE = 50
_NO_TIME = np.iinfo(np.int64).min
"""NaT, as an integer."""
_COLUMNS = (
    "anchor_id",
    "left_id",
    "right_id",
    "source_id",
    "choice",
    "reason",
    "answer",
    "seconds",
    "answered_at",
    "count",
)
_HAS_KIND = AnswerRow.kind.is_not(None)
_KIND_ROW = np.dtype([("id", np.int64), ("kind", np.int8), ("options", object), ("picks", object)])
_ROW = np.dtype([(name, np.float64 if name == "seconds" else np.int64) for name in ("id", *_COLUMNS)])


def add_answers(
    connection: Connection, study: int, triplets: Triplets, items: Sequence[int], sources: Sequence[int]
) -> None:
    """Store every row. `items` and `sources` hold the row ids of the triplets' items and sources."""
    for statement, rows in insertions(connection.dialect.paramstyle, study, triplets, items, sources):
        connection.exec_driver_sql(statement, rows)


ANSWER_COLUMNS = ("anchor_id", "left_id", "right_id", "choice", "kind", "options", "picks")
"""The columns that `rows_of_answer` fills."""


def rows_of_answer(
    kind: AnswerKind, anchor: int | None, options: Sequence[int], picks: Sequence[int], is_tie: bool = False
) -> list[tuple[Any, ...]]:
    """The rows that store one answer, for a caller who inserts them one answer at a time.

    The arguments are those of `Triplets.from_answers`, with items as their row ids.

    >>> rows_of_answer(AnswerKind.NEAREST, 7, [30, 10, 20], [1])
    [(7, 30, 10, 1, 3, '[30, 10, 20]', '[1]'), (7, 10, 20, 0, 3, '[30, 10, 20]', '[1]')]
    """
    shown = [*options] if anchor is None else [*options, anchor]
    places = tuple(shown.index(item) for item in shown)
    is_plain, rows = _rows_by_place(kind, places, anchor is not None, tuple(picks), is_tie)
    whole = (None, None, None) if is_plain else (int(kind), json.dumps(options), json.dumps(picks))
    return [(shown[first], shown[left], shown[right], choice, *whole) for first, left, right, choice in rows]


@lru_cache(maxsize=1024)
def _rows_by_place(
    kind: AnswerKind, places: tuple[int, ...], has_anchor: bool, picks: tuple[int, ...], is_tie: bool
) -> tuple[bool, list[list[int]]]:
    """To expand one answer takes longer than to store it, and a survey's answers have few patterns."""
    anchor, options = (places[-1], places[:-1]) if has_anchor else (None, places)
    rows = Triplets.from_answers([""] * len(places), kind, anchor, [options], [picks], is_tie=is_tie)
    return rows.is_plain, np.column_stack([rows.anchor, rows.left, rows.right, rows.choice]).tolist()


def insertions(
    paramstyle: str,
    study: int,
    triplets: Triplets,
    items: Sequence[int] | Ints,
    sources: Sequence[int] | Ints,
    import_id: int | None = None,
) -> list[tuple[str, list[tuple[Any, ...]]]]:
    """Build the INSERT statements for some triplets, each with its list of parameter tuples.

    They go straight to the driver, because binding a row through SQLAlchemy takes longer than inserting it.
    `items` and `sources` are as in `add_answers`, and `import_id` is the import that brings the rows.
    """
    item_row_ids = np.asarray(items, np.int64)
    times = triplets.answered_at.view(np.int64)
    columns = {
        "anchor_id": item_row_ids[triplets.anchor],
        "left_id": item_row_ids[triplets.left],
        "right_id": item_row_ids[triplets.right],
        "source_id": np.asarray(sources, np.int64)[triplets.source],
        "choice": triplets.choice,
        "reason": triplets.reason,
        "answer": triplets.answer,
        "seconds": _nullable(triplets.seconds, np.isnan(triplets.seconds)),
        "answered_at": _nullable(times, times == _NO_TIME),
        "count": _nullable(triplets.count, triplets.count == 1),
    }
    if not triplets.is_plain:
        columns |= _response_columns(triplets, item_row_ids)
    # A column that is NULL throughout is left out.
    given = {name: column for name, column in columns.items() if np.ma.count(column)}
    width = len(given)
    values: list[Any] = [None] * (triplets.rows * width)
    for position, column in enumerate(given.values()):
        values[position::width] = column.tolist()

    placeholders = ", ".join(["?" if paramstyle == "qmark" else "%s"] * width)
    row = f"({study:d}, {'NULL' if import_id is None else int(import_id)}, {placeholders})"
    head = f"INSERT INTO answers (study_id, import_id, {', '.join(given)}) VALUES "
    # Most rows go in many at a time, and the remainder one by one.
    in_bulk = (triplets.rows - triplets.rows % _ROWS_AT_ONCE) * width
    statements = []
    for rows_at_once, part in ((_ROWS_AT_ONCE, values[:in_bulk]), (1, values[in_bulk:])):
        if part:
            step = rows_at_once * width
            parameters = [tuple(part[start : start + step]) for start in range(0, len(part), step)]
            statements.append((head + ", ".join([row] * rows_at_once), parameters))
    return statements


def _response_columns(triplets: Triplets, item_row_ids: Ints) -> dict[str, NDArray[Any]]:
    responses, position = triplets.used_responses()
    responses = responses.on_items(item_row_ids)
    columns = {
        "kind": responses.kind.tolist(),
        "options": map(str, unpadded(responses.options)),
        "picks": map(str, unpadded(responses.picks)),
    }
    # A plain row's position is −1, where the None is.
    return {name: np.array([*values, None], object)[position] for name, values in columns.items()}


def _nullable(values: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    return np.ma.masked_array(values, missing) if missing.any() else values


def answer_pages(
    database: Database, study: int, *, source: int | None = None, with_retired: bool = False
) -> Iterator[Triplets]:
    """The answers stored so far, in order, as at least one page. No read stays open between pages."""
    return (page for page, _ in _pages(database, study, source, with_retired))


def _pages(
    database: Database, study: int, source: int | None, with_retired: bool
) -> Iterator[tuple[Triplets, Ints]]:
    """Yield each page of answers together with their row ids."""
    with database.reading() as connection:
        # In this order, an import that ends meanwhile is read whole or not at all.
        done = _imports_done(connection, study)
        last = connection.scalar(select(func.max(AnswerRow.id))) or 0
        items = item_ids(connection, study, with_retired=with_retired)
        sources = stored_sources(connection, study)
        with_kinds = has_kinds(connection, study)
    columns: list[Any] = [AnswerRow.id, *(AnswerRow.__table__.c[name] for name in _COLUMNS[:-2])]
    columns += [func.coalesce(AnswerRow.answered_at, _NO_TIME), func.coalesce(AnswerRow.count, 1)]
    query = select(*columns).where(
        AnswerRow.study_id == study, or_(AnswerRow.import_id.is_(None), AnswerRow.import_id.in_(list(done)))
    )
    if source is not None:
        query = query.where(AnswerRow.source_id == source)
    after = 0
    while True:
        with database.reading() as connection:
            page = query.where(AnswerRow.id > after, AnswerRow.id <= last).order_by(AnswerRow.id).limit(_PAGE)
            with connection.execute(page) as result:
                rows = np.array(result.cursor.fetchall(), _ROW)
            kinds = _stored_kinds(connection, query, rows["id"]) if with_kinds and len(rows) else None
            if done and not done.items() <= _imports_done(connection, study).items():
                raise StoreError("An import was undone while the answers were being read. Try again.")
        anchor, left, right = (_positions(rows[name], list(items.values())) for name in _COLUMNS[:3])
        position = _positions(rows["source_id"], list(sources))
        triplets = Triplets.of(
            list(items),
            anchor,
            left,
            right,
            rows["choice"],
            sources=list(sources.values()),
            source=position,
            reason=rows["reason"],
            answer=rows["answer"],
            seconds=rows["seconds"],
            answered_at=rows["answered_at"].astype("datetime64[us]"),
            count=rows["count"],
        )
        if kinds is not None and len(kinds):
            triplets = _with_kinds(triplets, rows, kinds, list(items.values()))
        kept = (anchor >= 0) & (left >= 0) & (right >= 0) & (position >= 0)
        yield triplets.select(kept), rows["id"][kept]
        if len(rows) < _PAGE:
            return
        after = int(rows["id"][-1])


def _stored_kinds(connection: Connection, query: Select[Any], row_ids: Ints) -> NDArray[Any]:
    """The rows of one page of a query that are no plain triplets, with the fields of `_KIND_ROW`."""
    columns = (AnswerRow.id, AnswerRow.kind, AnswerRow.options, AnswerRow.picks)
    page = AnswerRow.id.between(int(row_ids[0]), int(row_ids[-1]))
    with connection.execute(query.with_only_columns(*columns).where(page, _HAS_KIND)) as result:
        rows = np.array(result.cursor.fetchall(), _KIND_ROW)
    # On PostgreSQL a row can be committed between the two queries.
    return rows[np.isin(rows["id"], row_ids)]


def _with_kinds(triplets: Triplets, rows: NDArray[Any], kinds: NDArray[Any], items: list[int]) -> Triplets:
    """The triplets of a page's rows, with the responses that `_stored_kinds` found."""
    position = rows["id"].searchsorted(kinds["id"])
    has_anchor = np.isin(kinds["kind"], [AnswerKind.NEAREST, AnswerKind.RANKED])
    anchor = np.where(has_anchor, rows["anchor_id"][position], -1)
    # An answer's rows mostly follow each other, and then share one response.
    is_new = np.arange(len(kinds)) == 0
    for column in (anchor, kinds["kind"], kinds["options"], kinds["picks"]):
        is_new[1:] |= column[1:] != column[:-1]
    new = kinds[is_new]
    responses = Responses(new["kind"], anchor[is_new], _parsed(new["options"]), _parsed(new["picks"]))
    every_id = np.arange(max(responses.options.max(), anchor.max()) + 1)
    response = np.full(triplets.rows, -1)
    response[position] = np.cumsum(is_new) - 1
    return triplets.with_responses(responses.on_items(_positions(every_id, items)), response)


def _parsed(lists: NDArray[Any]) -> Ints:
    """JSON lists of whole numbers as a padded table. One flat list is parsed much faster than many short."""
    entries = [text[1:-1] for text in lists]
    lengths = [text.count(",") + 1 if text else 0 for text in entries]
    return in_rows(json.loads(f"[{','.join(filter(None, entries))}]"), lengths)


def read_answers(
    database: Database, study: int, *, source: int | None = None, with_retired: bool = False
) -> Triplets:
    """All answers, or one source's. Those on retired items are left out unless asked for."""
    return Triplets.followed_by(*answer_pages(database, study, source=source, with_retired=with_retired))


def read_answers_with_ids(database: Database, study: int) -> tuple[Triplets, Ints]:
    """Read every answer, also those on retired items, together with its row id."""
    pages, row_ids = zip(*_pages(database, study, None, True), strict=True)
    return Triplets.followed_by(*pages), np.concatenate(row_ids)


def _imports_done(connection: Connection, study: int) -> dict[int, int]:
    """Map the number of each finished import to how many triplets it has."""
    done = (ImportRow.study_id == study, ImportRow.state == "done")
    return dict(connection.execute(select(ImportRow.id, ImportRow.triplets).where(*done)).all())


def _positions(row_ids: Ints, known: list[int]) -> Ints:
    """Each row id's position among the known ones, or −1."""
    lookup = np.full(max(int(row_ids.max(initial=0)), max(known, default=0)) + 1, -1)
    lookup[known] = np.arange(len(known))
    return lookup[row_ids]


def has_counts(connection: Connection, study: int) -> bool:
    """Whether any of the study's rows stands for several votes."""
    counted = exists().where(AnswerRow.study_id == study, AnswerRow.count.is_not(None), in_force(AnswerRow))
    return bool(connection.scalar(select(counted)))


def has_kinds(connection: Connection, study: int) -> bool:
    """Whether any of the study's rows follows from an answer that is no plain triplet."""
    of_a_kind = exists().where(AnswerRow.study_id == study, _HAS_KIND, in_force(AnswerRow))
    return bool(connection.scalar(select(of_a_kind)))


def answers_by_import(connection: Connection, study: int) -> dict[int, int]:
    """How many answers each import has, of those that have any that are no plain triplets."""
    with_kinds = select(AnswerRow.import_id).where(AnswerRow.study_id == study, _HAS_KIND)
    if not (numbers := set(connection.scalars(with_kinds.distinct())) - {None}):
        return {}
    each = (
        select(AnswerRow.import_id, func.max(func.coalesce(AnswerRow.count, 1)).label("votes"))
        .where(AnswerRow.import_id.in_(numbers))
        .group_by(AnswerRow.import_id, AnswerRow.source_id, AnswerRow.answer)
        .subquery()
    )
    totals = connection.execute(select(each.c.import_id, func.sum(each.c.votes)).group_by(each.c.import_id))
    return {number: int(total) for number, total in totals}


def answer_counts(connection: Connection, study: int) -> dict[int, int]:
    """How many rows each source has, by its row id."""
    query = select(AnswerRow.source_id, func.count()).where(AnswerRow.study_id == study, in_force(AnswerRow))
    return dict(connection.execute(query.group_by(AnswerRow.source_id)).all())
