"""Adding the answers of files to a study."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from triplet_pald.formats.accounts import Account, Overlap, Reading, ReadOptions
from triplet_pald.formats.archives import pseudonym
from triplet_pald.formats.overlap import Ledger
from triplet_pald.formats.reading import readings, require_answers, warn_of
from triplet_pald.items import Item
from triplet_pald.progress import Progress
from triplet_pald.store import answers, erasures, imports, items
from triplet_pald.store.database import Database
from triplet_pald.store.survey_setup import Wording
from triplet_pald.triplets import Triplets
from triplet_pald.wording import counted


@dataclass(frozen=True, repr=False)
class Imported:
    """What an import did, in triplets. `number` undoes it, and is None if it only repeated another."""

    number: int | None
    added: int
    known: int
    erased: int
    accounts: list[Account]

    def __repr__(self) -> str:
        outcome = f"Added {counted(self.added, 'triplet')}" + (
            f" as import {self.number}." if self.number else "."
        )
        outcome += f" The study already had {self.known:,}." if self.known else ""
        outcome += f" Left out {self.erased:,} whose source was erased." if self.erased else ""
        return "\n".join([*map(str, self.accounts), outcome])


def read_for_import(table: Any, options: ReadOptions, known: Collection[str]) -> list[Reading]:
    parts = readings(table, options, known)
    warn_of(parts)
    require_answers(parts)
    return parts


def import_readings(
    database: Database,
    study: int,
    parts: Sequence[Reading],
    overlap: Overlap,
    progress: Callable[[float], None] | None = None,
) -> Imported:
    """Store the new answers of all tables as one import. `progress` is told the share that is stored."""
    accounts, given = [part.account for part in parts], sum(part.triplets.rows for part in parts)
    while True:
        imports.wait_for_turn(database, study)
        with database.reading() as connection:
            since = imports.history(connection, study)
            present = items.item_ids(connection, study, with_retired=True)
        batch, erased = _what_is_new(database, study, parts, overlap)
        added = batch.triplets.rows
        with database.reading() as connection:
            is_idle = not added and present.keys() >= set(batch.triplets.items)
            is_idle = is_idle and imports.is_repeated(connection, study, batch.shared)
        if is_idle:
            with database.writing() as connection:
                imports.describe(database, connection, study, batch)
            return Imported(None, 0, given - erased, erased, accounts)
        with Progress() as shown:
            number = imports.write_import(
                database, study, batch, since, progress or partial(shown.update, "Importing")
            )
        if number:
            return Imported(number, added, given - added - erased, erased, accounts)


def _what_is_new(
    database: Database, study: int, parts: Sequence[Reading], overlap: Overlap
) -> tuple[imports.Batch, int]:
    """With the number of triplets that are left out as erased."""
    with database.reading() as connection:
        secret, marks = erasures.study_secret(connection, study), erasures.erased_marks(connection, study)
    stored, row_ids = answers.read_answers_with_ids(database, study)
    ledger, fresh, erased = Ledger(stored, secret, marks), [], 0
    names = {pseudonym(source, secret): source.name for source in stored.sources}
    for part in parts:
        # The study's own pseudonyms stand for the sources that it has.
        sources = tuple(s._replace(name=names.get(s.name, s.name)) for s in part.triplets.sources)
        triplets, new, gone = ledger.admit(
            replace(part, triplets=replace(part.triplets, sources=sources)), overlap
        )
        # A source with no answers leaves no marks, so it may be one that was erased.
        silent = np.bincount(triplets.source, minlength=len(sources)) == 0
        kept = (np.bincount(triplets.source[new], minlength=len(sources)) > 0) | (silent & (not marks))
        fresh.append(triplets.select(new).on_sources([sources[n] for n in np.flatnonzero(kept)]))
        erased += int(gone.sum())
    content, whole = (
        {name: item for part in parts for name, item in part.content.items()},
        Triplets.joined(fresh),
    )
    whole = whole if content or whole.rows else whole.on_items([])
    batch = imports.Batch(
        label=", ".join(Path(part.account.place).name for part in parts[:3]) + ", …" * (len(parts) > 3),
        triplets=whole,
        items=[content.get(name, Item(name)) for name in whole.items],
        retired={name for part in parts for name in part.retired},
        unasked={name for part in parts if part.content for name in _unasked(part.triplets)},
        shared=row_ids[ledger.shared],
        survey=next((_versions(part) for part in parts if part.survey), []),
    )
    return batch, erased


def _unasked(triplets: Triplets) -> list[str]:
    shown = np.bincount(np.r_[triplets.anchor, triplets.left, triplets.right], minlength=len(triplets.items))
    return [triplets.items[k] for k in np.flatnonzero(shown == 0)]


def _versions(archive: Reading) -> list[Wording]:
    from triplet_pald.settings.toml import write_toml

    return [
        Wording(write_toml(settings), settings.model_dump_json(), None, since)
        for settings, since in archive.survey
    ]
