"""Adding the answers of files to a study."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from triplet_pald.arrays import Bools
from triplet_pald.disk.local_paths import ids_with_folders
from triplet_pald.errors import StoreError
from triplet_pald.files.output.writing import pseudonym
from triplet_pald.files.read_options import Account, Overlap, Reading, ReadOptions
from triplet_pald.files.reading import readings, require_answers, warn_of
from triplet_pald.items import Item
from triplet_pald.matching.erased import ErasedNames
from triplet_pald.matching.fingerprints import Fingerprints, among
from triplet_pald.matching.overlap import KnownAnswers
from triplet_pald.operations.erasing import without_erased_names
from triplet_pald.progress import Progress
from triplet_pald.store import answers, erasures, imports, measurements, studies
from triplet_pald.store.database import Database, Location
from triplet_pald.store.survey_setup import Wording
from triplet_pald.triplets import CLOSER_OF_TWO, Triplets, in_order
from triplet_pald.wording import counted, listed

_FILES_IN_A_LABEL = 3


@dataclass(frozen=True, repr=False)
class Imported:
    """What an import did.

    Attributes
    ----------
    number : int or None
        The number by which `Study.undo_import` takes it back. It is None if it only repeated another.
    added, known, erased : int
        How many answers were new, were in the study already, and were left out as an erased source's. Skips
        and checks are among them.
    accounts : list
        For each table, how many of its rows were of each kind, and which columns were read.
    tasks : dict
        How many of the new answers are to each task, as in `Triplets.tasks`.
    """

    number: int | None
    added: int
    known: int
    erased: int
    accounts: list[Account]
    tasks: Mapping[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        outcome = f"Added {counted(self.added, 'answer')}"
        outcome += f" as import {self.number}." if self.number else "."
        if self.tasks.keys() - {CLOSER_OF_TWO}:
            outcome += f" {'Tasks' if len(self.tasks) > 1 else 'Task'}: {listed(list(self.tasks))}."
        if self.known:
            outcome += f" The study already had {self.known:,}."
        if self.erased:
            outcome += f" Left out {self.erased:,} whose source was erased."
        return "\n".join([*map(str, self.accounts), outcome])


def import_answers(database: Database, study: int, table: Any, options: Mapping[str, Any]) -> Imported:
    """Read whatever `read_triplets` reads, with its options, and store the answers that are new."""
    settings = ReadOptions.of(options)
    with database.reading() as connection:
        known = studies.item_ids(connection, study, with_retired=True)
    return import_readings(database, study, _read(table, settings, list(known)), settings.overlap)


def import_into(location: Location, name: str | None, table: Any, options: Mapping[str, Any]) -> Imported:
    """As `import_answers`, into a study that may not exist yet. A bad file leaves no empty study behind."""
    settings = ReadOptions.of(options)
    known: list[str] = []
    with suppress(StoreError), closing(Database(location, create=False)) as database:
        _, study = studies.find_study(database, name, create=False)
        known = list(studies.StoredItems(database, study, with_retired=True))
    parts = _read(table, settings, known)
    with closing(Database(location)) as database:
        _, study = studies.find_study(database, name, create=True)
        return import_readings(database, study, parts, settings.overlap)


def _read(table: Any, options: ReadOptions, known: Collection[str]) -> list[Reading]:
    parts = readings(table, options, known)
    warn_of(parts)
    require_answers(parts)
    return [_with_folders(part, known) for part in parts]


def _with_folders(part: Reading, known: Collection[str]) -> Reading:
    """Give the items of an export their paths back, where the study names them by those."""
    paths = ids_with_folders(part.triplets.items, known)
    if not paths:
        return part

    def whole(name: str) -> str:
        return paths.get(name, name)

    return replace(
        part,
        triplets=part.triplets.renamed(list(map(whole, part.triplets.items))),
        content={whole(name): item._replace(id=whole(name)) for name, item in part.content.items()},
        retired=frozenset(map(whole, part.retired)),
        features=part.features and replace(part.features, items=list(map(whole, part.features.items))),
    )


def import_readings(
    database: Database,
    study: int,
    parts: Sequence[Reading],
    overlap: Overlap,
    progress: Callable[[float], None] | None = None,
) -> Imported:
    """Store the new answers of all tables as one import. `progress` is told the share that is stored."""
    accounts = [part.account for part in parts]
    given = sum(part.triplets.count_answers() for part in parts)
    while True:
        imports.wait_for_other_imports(database, study)
        with database.reading() as connection:
            since = imports.history(connection, study)
            present = studies.item_ids(connection, study, with_retired=True)
        brought, erased = _what_is_new(database, study, parts, overlap)
        added = brought.triplets.count_answers()
        with database.reading() as connection:
            is_idle = not added and present.keys() >= set(brought.triplets.items)
            is_idle = is_idle and imports.is_repeated(connection, study, brought.shared)
        if is_idle:
            with database.writing() as connection:
                imports.fill_in_content(database, connection, study, brought)
            return Imported(None, 0, given - erased, erased, accounts)
        with Progress() as shown:
            number = imports.write_import(
                database, study, brought, since, progress or partial(shown.update, "Importing")
            )
        if number:
            return Imported(number, added, given - added - erased, erased, accounts, brought.triplets.tasks())


def _what_is_new(
    database: Database, study: int, parts: Sequence[Reading], overlap: Overlap
) -> tuple[imports.ImportContent, int]:
    """What the tables add to the study, and how many of their answers are left out as erased."""
    with database.reading() as connection:
        secret = studies.study_secret(connection, study)
        fingerprints = erasures.erased_fingerprints(connection, study)
    stored, row_ids = answers.read_answers_with_ids(database, study)
    known = KnownAnswers(stored, secret, fingerprints)
    erased_names = ErasedNames(fingerprints, secret)
    # The study's own pseudonyms stand for the sources that it has.
    real_names = {pseudonym(source, secret): source.name for source in stored.sources}

    fresh, erased = [], 0
    for part in parts:
        sources = []
        for source in part.triplets.sources:
            known_as = source._replace(name=real_names.get(source.name, source.name))
            cleaned = without_erased_names(known_as, erased_names, secret)
            if erased_names.is_whole(known_as.name):
                # This is the name by which the erased answers are recognised.
                cleaned = cleaned._replace(name=known_as.name)
            sources.append(cleaned)
        table = replace(part.triplets, sources=tuple(sources))
        if _is_stored_vote_by_vote(table, stored):
            part = replace(part, row_ids=None)
            table = table.one_row_per_vote()
        triplets, is_new, is_erased = known.admit(table, part.row_ids, part.account.place, overlap)
        is_new = is_new & ~_follows_from_measurements(database, study, table)
        kept = np.bincount(triplets.source[is_new], minlength=len(sources)) > 0
        if not fingerprints:
            # A source without answers is kept too, unless it might be one that was erased.
            kept |= np.bincount(triplets.source, minlength=len(sources)) == 0
        fresh.append(triplets.select(is_new).on_sources([sources[n] for n in np.flatnonzero(kept)]))
        erased += triplets.count_answers(is_erased)

    content = {name: item for part in parts for name, item in part.content.items()}
    whole = Triplets.joined(fresh)
    if len(parts) > 1 and not content:
        whole = whole.on_items(in_order(whole.items))
    if not content and not whole.rows:
        whole = whole.on_items([])
    brought = imports.ImportContent(
        label=erased_names.redact(_label(parts)),
        triplets=whole,
        items=[content.get(name, Item(name)) for name in whole.items],
        retired={name for part in parts for name in part.retired},
        unasked={name for part in parts if part.content for name in _unasked(part.triplets)},
        shared=row_ids[known.shared],
        survey=next((_versions(part) for part in parts if part.survey), []),
        features=next((part.features for part in parts if part.features), None),
    )
    return brought, erased


def _follows_from_measurements(database: Database, study: int, table: Triplets) -> Bools:
    """The rows that an export derived from distances or vectors which the study has itself."""
    follows = np.zeros(table.rows, bool)
    if not table.is_implied.any():
        return follows
    with database.reading() as connection:
        sources = studies.stored_sources(connection, study)
        kinds = measurements.measured_kinds(connection, study)
        in_use = studies.item_ids(connection, study)
        retired = studies.item_ids(connection, study, with_retired=True).keys() - in_use.keys()
    for row_id, kind in kinds.items():
        is_theirs = np.array([source.name == sources[row_id].name for source in table.sources])[table.source]
        if is_theirs.any():
            measured = {
                *measurements.read_measurements(database, study, row_id, kind).finished().items,
                *retired,
            }
            is_measured = np.array([name in measured for name in table.items])
            follows |= (
                is_theirs & is_measured[table.anchor] & is_measured[table.left] & is_measured[table.right]
            )
    return follows & table.is_implied


def _is_stored_vote_by_vote(table: Triplets, stored: Triplets) -> bool:
    """Whether the study seems to have a table of vote counts as a row for each vote.

    A small table is read in that way, and the first release stored all in that way. The table must then be
    expanded to be recognised. The limit keeps it from taking much more memory than the study does.
    """
    if not table.has_counts or table.count.sum() > 2 * stored.rows:
        return False
    theirs = Fingerprints.of(stored, b"").triplet
    if among(Fingerprints.of(table, b"").triplet[table.count > 1], theirs).any():
        return False
    single_votes = replace(table, count=np.ones_like(table.count))
    return bool(among(Fingerprints.of(single_votes, b"").triplet, theirs).any())


def _label(parts: Sequence[Reading]) -> str:
    """The names of the first few files, without their folders."""
    names = [Path(part.account.place).name for part in parts[:_FILES_IN_A_LABEL]]
    if len(parts) > _FILES_IN_A_LABEL:
        names.append("…")
    return ", ".join(names)


def _unasked(triplets: Triplets) -> list[str]:
    """The items that no answer is about."""
    shown = np.bincount(np.r_[triplets.anchor, triplets.left, triplets.right], minlength=len(triplets.items))
    return [triplets.items[k] for k in np.flatnonzero(shown == 0)]


def _versions(archive: Reading) -> list[Wording]:
    from triplet_pald.survey.settings_file import write_toml

    return [
        Wording(write_toml(settings), settings.model_dump_json(), None, since)
        for settings, since in archive.survey
    ]
