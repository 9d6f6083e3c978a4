"""Answers into a study, and out of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from triplet_pald.errors import InputError
from triplet_pald.formats import writing
from triplet_pald.formats.accounts import Account, Overlap, Reading
from triplet_pald.formats.archives import pseudonymous, write_archive
from triplet_pald.formats.encoders import SUFFIXES
from triplet_pald.formats.files import FilePath
from triplet_pald.formats.marks import erasure_marks
from triplet_pald.formats.overlap import Ledger
from triplet_pald.items import Item
from triplet_pald.store import answers, erasures, imports, items
from triplet_pald.store.database import Database
from triplet_pald.study.measured import all_pages
from triplet_pald.triplets import Source, Triplets
from triplet_pald.wording import counted

Progress = Callable[[int, int], None]
"""Is told how many triplets are stored, and of how many."""


@dataclass(frozen=True)
class Imported:
    """What an import did, in triplets. `number` undoes it, and is None if it brought nothing new."""

    number: int | None
    added: int
    known: int
    erased: int
    accounts: list[Account]

    def __str__(self) -> str:
        outcome = f"Added {counted(self.added, 'triplet')}" + (
            f" as import {self.number}." if self.number else "."
        )
        outcome += f" The study already had {self.known:,}." if self.known else ""
        outcome += f" Left out {self.erased:,} whose source was erased." if self.erased else ""
        return "\n".join([*map(str, self.accounts), outcome])


def import_readings(
    database: Database,
    study: int,
    parts: Sequence[Reading],
    overlap: Overlap,
    progress: Progress | None = None,
) -> Imported:
    """Store the new answers of all tables as one import."""
    accounts = [part.account for part in parts]
    label = ", ".join(Path(account.place).name for account in accounts[:3]) + ", …" * (len(accounts) > 3)
    content = {name: item for part in parts for name, item in part.content.items()}
    retired = {name for part in parts for name in part.retired}
    while True:
        imports.wait_for_turn(database, study)
        with database.reading() as connection:
            since = imports.history(connection, study)
            secret, marks = erasures.study_secret(connection, study), erasures.erased_marks(connection, study)
        stored = answers.read_answers(database, study, with_retired=True)
        ledger, fresh, erased = Ledger(stored, secret, marks), [], 0
        names = {pseudonymous(source, secret).name: source.name for source in stored.sources}
        for part in parts:
            # The study's own pseudonyms stand for the sources that it has.
            sources = tuple(s._replace(name=names.get(s.name, s.name)) for s in part.triplets.sources)
            named = replace(part, triplets=replace(part.triplets, sources=sources))
            triplets, new, gone = ledger.admit(named, overlap)
            # A source with no answers leaves no marks, so it may be one that was erased.
            silent = np.bincount(triplets.source, minlength=len(sources)) == 0
            kept = (np.bincount(triplets.source[new], minlength=len(sources)) > 0) | (silent & (not marks))
            fresh.append(triplets.select(new).on_sources([sources[n] for n in np.flatnonzero(kept)]))
            erased += int(gone.sum())
        whole = Triplets.joined(fresh)
        whole = whole if content or whole.rows else whole.on_items([])
        known = sum(part.triplets.rows for part in parts) - whole.rows - erased
        if not whole.rows and set(whole.items) <= set(stored.items):
            with database.writing() as connection:
                items.give_content(connection, study, content.values())
            return Imported(None, 0, known, erased, accounts)
        listed = [content.get(name, Item(name)) for name in whole.items]
        if number := imports.write_import(database, study, label, whole, listed, retired, since, progress):
            return Imported(number, whole.rows, known, erased, accounts)


def export(database: Database, study: int, name: str, path: FilePath, pseudonyms: bool | None) -> int:
    """Write a table of the answers or, to a plain .zip, an archive. Returns the number of triplets."""
    target = Path(path).expanduser()
    if database.path and target.exists() and target.samefile(database.path):
        raise InputError(f"{path} is the study itself. Export to another file.")
    is_archive = target.suffix.lower() == ".zip" and Path(target.stem).suffix.lower() not in SUFFIXES
    with database.reading() as connection:
        secret, in_use = erasures.study_secret(connection, study), items.item_ids(connection, study)
    written = 0

    def pages() -> Iterator[Triplets]:
        nonlocal written
        sources: tuple[Source, ...] = ()
        for page in all_pages(database, study, with_retired=is_archive):
            if is_archive if pseudonyms is None else pseudonyms:
                sources = sources or tuple(pseudonymous(source, secret) for source in page.sources)
                page = replace(page, sources=sources)
            written += page.rows
            yield page

    if is_archive:
        content = items.StoredItems(database, study, with_retired=True)
        write_archive(path, name, pages(), content, content.keys() - in_use.keys())
    else:
        writing.write_pages(map(writing.answer_table, pages()), path)
    return written


def erase(database: Database, study: int, source: str) -> None:
    with database.reading() as connection:
        secret = erasures.study_secret(connection, study)
    erasures.erase(database, study, source, lambda triplets: erasure_marks(triplets, secret))
