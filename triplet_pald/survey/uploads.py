"""The jobs that take in what a researcher uploads. Each returns the sentences to show for it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from triplet_pald.errors import InputError
from triplet_pald.items import Item, SimilarNames
from triplet_pald.store.database import Database
from triplet_pald.study import Study
from triplet_pald.survey.jobs import warnings_kept
from triplet_pald.survey.management import Survey, check_enough
from triplet_pald.survey.settings import Settings
from triplet_pald.survey.settings_file import write_toml
from triplet_pald.wording import counted


class ItemFile(NamedTuple):
    """An uploaded file of items, and how to read it."""

    path: Path
    similar_names: SimilarNames = None
    encoding: str | None = None

    def read(self) -> list[Item]:
        from triplet_pald.files.item_lists import read_items

        return read_items(self.path, similar_names=self.similar_names, encoding=self.encoding, uploaded=True)


def check_items(_: Database, file: ItemFile, settings: Settings) -> None:
    """Raise what `create_study` would say of these items, and store nothing."""
    with warnings_kept():
        check_enough(len(file.read()), settings)


def create_study(database: Database, name: str, file: ItemFile, settings: Settings) -> list[str]:
    """Make a study of uploaded items, with a survey that is a draft."""
    with warnings_kept() as notes:
        given = file.read()
        check_enough(len(given), settings)
        survey = Survey(Study(database, name))
        survey.create("draft", write_toml(settings))
        added = survey.add_items(given, file.similar_names)
    return [f"Created the study with {counted(added, 'item')}. Preview it, and then launch it.", *notes]


def add_items(study: Study, file: ItemFile) -> list[str]:
    with warnings_kept() as notes:
        given = file.read()
        added = Survey(study).add_items(given, file.similar_names)
    outcome = f"Added {counted(added, 'item')}."
    if added < len(given):
        outcome += f" The study already had {len(given) - added:,}."
    return [outcome, *notes]


def add_features(study: Study, source: Path | str) -> list[str]:
    """Give the items the vectors in a file, or those of the embedding model of this name."""
    from triplet_pald.collect.distance_oracles import by_embedding

    with warnings_kept() as notes:
        added = study.add_features(
            source if isinstance(source, Path) else by_embedding(source), progress=False
        )
    return [str(added), *notes]


def remove_features(study: Study) -> list[str]:
    study.remove_features()
    return ["The features are removed."]


def preview_import(_: Database, path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """How a file of answers would be read, as plain values. Nothing is stored."""
    from triplet_pald.files.preview import ROLES, preview

    return asdict(preview(path, **options)) | {"known_roles": {role: role for role in ROLES}}


def import_answers(study: Study, path: Path, options: dict[str, Any]) -> list[str]:
    """Import a file in the way that its preview showed."""
    from triplet_pald.files.preview import preview

    seen = preview(path, **options)
    if seen.problem:
        raise InputError(seen.problem)
    with warnings_kept() as notes:
        imported = study.import_answers(path, **seen.options)
    return [str(imported), *notes]


def undo_import(study: Study, number: int) -> list[str]:
    undone = study.undo_import(number)
    return [f"Took back {counted(undone.answers, 'answer')} from {undone.label}."]
