"""What a study keeps: its items, sources and answers."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from triplet_pald.errors import InputError
from triplet_pald.items import Item, SimilarNames, reconcile
from triplet_pald.store import erasures, items, sources
from triplet_pald.store.database import Database, Location
from triplet_pald.store.imports import Import, list_imports
from triplet_pald.store.studies import find_study
from triplet_pald.store.undoing import undo_import
from triplet_pald.study.measured import all_pages
from triplet_pald.triplets import Source, Triplets

if TYPE_CHECKING:
    from triplet_pald.study.importing import Imported


class StoredStudy:
    """The part of `Study` that keeps things."""

    def __init__(
        self, location: Location | Database = None, name: str | None = None, *, create: bool = True
    ) -> None:
        self.database = location if isinstance(location, Database) else Database(location, create=create)
        self.name, self.id = find_study(self.database, name, create=create)

    @property
    def items(self) -> Mapping[str, Item]:
        """The items by id, in the order added."""
        return items.StoredItems(self.database, self.id)

    @property
    def sources(self) -> list[Source]:
        """Everyone and everything that has answered."""
        with self.database.reading() as connection:
            return list(sources.stored_sources(connection, self.id).values())

    def add_items(self, new: Any, *, similar_names: SimilarNames = None) -> int:
        """Add items, and return how many were new.

        Takes ids, a mapping from id to text (str) or media (Path), a DataFrame, or the Path of a list, a
        table or a folder. Ids that differ only by case or spacing are refused, unless `similar_names` says
        to "merge" or to "keep" them.
        """
        from triplet_pald.formats.items import as_items

        given = as_items(new, similar_names, self.all_item_ids())
        with self.database.writing() as connection:
            # Another writer may have added items while the media were being read.
            known = items.item_ids(connection, self.id, with_retired=True)
            names = reconcile([item.id for item in given], known, similar_names, settled=True)
            named = [item._replace(id=name) for item, name in zip(given, names, strict=True)]
            return items.add_items(connection, self.id, named)

    def all_item_ids(self) -> list[str]:
        """The ids of the items in use and of the retired ones."""
        return list(items.StoredItems(self.database, self.id, with_retired=True))

    def import_answers(self, table: Any, **options: Any) -> "Imported":
        """Store the answers that are new in whatever `read_triplets` reads, with its options: all or none."""
        from triplet_pald.formats.accounts import ReadOptions
        from triplet_pald.study.importing import import_readings, read_for_import

        settings = ReadOptions.of(options)
        parts = read_for_import(table, settings, self.all_item_ids())
        return import_readings(self.database, self.id, parts, settings.overlap)

    @property
    def imports(self) -> list[Import]:
        """The imports that can be undone, oldest first."""
        with self.database.reading() as connection:
            return list_imports(connection, self.id)

    def undo_import(self, number: int | None = None) -> Import:
        """Take back an import, by default the last, with the answers, items and sources that only it had."""
        return undo_import(self.database, self.id, number)

    def export(self, path: str | os.PathLike[str], *, pseudonyms: bool | None = None) -> int:
        """Write the answers as a table, or the whole study if the name ends in a plain ".zip".

        People are given pseudonyms in an archive and not in a table, unless `pseudonyms` says otherwise.
        Returns the number of triplets written.
        """
        from triplet_pald.study.exporting import export

        return export(self.database, self.id, self.name, path, pseudonyms)

    def triplets(self) -> Triplets:
        """Every answer about the items in use, skips and checks included."""
        return Triplets.followed_by(*all_pages(self.database, self.id))

    def exclude(self, source: str, reason: str) -> None:
        """Leave a source out of analyses, and record why. Its answers stay stored."""
        if not reason.strip():
            raise InputError(f"Give the reason for excluding {source!r}. It is kept with the study.")
        with self.database.writing() as connection:
            sources.set_exclusion(connection, self.id, source, reason.strip())

    def restore(self, source: str) -> None:
        """Undo `exclude`."""
        with self.database.writing() as connection:
            sources.set_exclusion(connection, self.id, source, None)

    def erase(self, source: str) -> None:
        """Delete a source's name and answers for good. Importing an old export does not bring them back."""
        from triplet_pald.formats.marks import erasure_marks

        erasures.erase(self.database, self.id, source, erasure_marks)

    def close(self) -> None:
        """Release the database. This also happens on exit."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {len(self.items):,} items>"
