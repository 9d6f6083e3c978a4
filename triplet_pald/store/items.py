"""A study's items."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy import Connection, insert, select, update

from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.store.database import Database
from triplet_pald.store.tables import ItemRow, in_force, now

_CONTENT = (ItemRow.name, ItemRow.text, ItemRow.media, ItemRow.media_type)


def item_ids(connection: Connection, study: int, *, with_retired: bool = False) -> dict[str, int]:
    """Each item's row id, by its id, in the order added."""
    query = (
        select(ItemRow.name, ItemRow.id)
        .where(ItemRow.study_id == study, in_force(ItemRow))
        .order_by(ItemRow.id)
    )
    if not with_retired:
        query = query.where(ItemRow.retired_at.is_(None))
    return dict(connection.execute(query).all())


def add_items(connection: Connection, study: int, items: Sequence[Item], batch: int | None = None) -> int:
    """Add those that are new, and return how many. Content can be given to an item that has none, but is
    never changed: answers stay tied to what was shown.

    The items of a pending import, `batch`, are stored as retired, so that no survey shows them yet.
    """
    query = select(ItemRow.name, ItemRow.id, ItemRow.import_id, in_force(ItemRow))
    stored = {row[0]: row[1:] for row in connection.execute(query.where(ItemRow.study_id == study))}
    origin = {"import_id": batch, "retired_at": None if batch is None else now()}
    new, revived = [], 0
    for item in items:
        if item.id not in stored:
            new.append({"study_id": study, "name": item.id, **origin, **_content(item)})
            continue
        row_id, brought_by, counts = stored[item.id]
        this = ItemRow.id == row_id
        if not counts:
            revived += connection.execute(
                update(ItemRow).where(this).values(origin | _content(item))
            ).rowcount
            continue
        if batch is None and brought_by is not None:
            # The item is now the study's own, and outlasts the undoing of an import that brought it.
            connection.execute(update(ItemRow).where(this).values(import_id=None))
        if item == Item(item.id):
            continue
        present = Item(*connection.execute(select(*_CONTENT).where(this)).one())
        if present not in (item, Item(item.id)):
            raise InputError(f"The study already has an item {item.id!r} with other content. Use a new id.")
        if present != item and batch is None:
            connection.execute(update(ItemRow).where(this).values(_content(item)))
    if new:
        connection.execute(insert(ItemRow), new)
    return len(new) + revived


def give_content(connection: Connection, study: int, items: Iterable[Item]) -> None:
    """Give content to those of the items that have none."""
    bare = (ItemRow.study_id == study, ItemRow.text.is_(None), ItemRow.media_type.is_(None))
    names = set(connection.scalars(select(ItemRow.name).where(*bare)))
    for item in items:
        if item.id in names and item != Item(item.id):
            connection.execute(update(ItemRow).where(*bare, ItemRow.name == item.id).values(_content(item)))


def _content(item: Item) -> dict[str, str | bytes | None]:
    return {"text": item.text, "media": item.media, "media_type": item.media_type}


class StoredItems(Mapping[str, Item]):
    """The items in use, by id. Content is read when asked for, since media can be large."""

    def __init__(self, database: Database, study: int, *, with_retired: bool = False) -> None:
        self._database, self._study = database, study
        with database.reading() as connection:
            self._ids = item_ids(connection, study, with_retired=with_retired)

    def __getitem__(self, name: str) -> Item:
        with self._database.reading() as connection:
            return Item(*connection.execute(select(*_CONTENT).where(ItemRow.id == self._ids[name])).one())

    def __reduce__(self) -> tuple[type, tuple[dict[str, Item]]]:
        """A result is pickled with its items' content, and without its database."""
        return dict, (self.read_all(),)

    def read_all(self) -> dict[str, Item]:
        with self._database.reading() as connection:
            rows = connection.execute(
                select(*_CONTENT).where(ItemRow.study_id == self._study).order_by(ItemRow.id)
            )
            return {row.name: Item(*row) for row in rows if row.name in self._ids}

    def __contains__(self, name: object) -> bool:
        return name in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)
