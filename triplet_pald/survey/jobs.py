"""The heavy work that a server hands to its workers. Each job imports its own libraries, in the worker."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from triplet_pald.disk.atomic_write import mode_of_outputs, scratch_folder
from triplet_pald.errors import InputError
from triplet_pald.items import Item, SimilarNames
from triplet_pald.sampling.uniform import OptionSets
from triplet_pald.store.database import Database
from triplet_pald.store.studies import item_ids
from triplet_pald.store.survey_participants import Asked
from triplet_pald.study import DEFAULT_LEVEL, Study
from triplet_pald.survey import pay
from triplet_pald.survey.management import Survey, check_enough
from triplet_pald.survey.settings import Settings
from triplet_pald.survey.settings_file import write_toml
from triplet_pald.triplets import counted_answers
from triplet_pald.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from triplet_pald.result import Result

DOWNLOADS = {
    "answers.csv": "text/csv",
    "study.zip": "application/zip",
    "payments.csv": "text/csv",
    "ids.csv": "text/csv",
}
"""The files that `write_download` makes, with their media types."""
RESULT_FILES = {"network.pdf": "application/pdf", "items.csv": "text/csv", "results.zip": "application/zip"}
"""The files of an `Analysis`, with their media types."""


class Analysis(NamedTuple):
    """What the dashboard shows of a result, as plain values."""

    answers: str
    """Their number, with their tasks."""
    headline: str
    groups: dict[int, dict[str, Any]]
    levels: list[int]
    """The number of groups at each level."""
    chance_level: float
    status: dict[str, Any]
    raters: dict[str, dict[str, Any]]
    report: bytes
    files: dict[str, bytes]


def by_row_id(questions: OptionSets, row_ids: Sequence[int]) -> list[Asked]:
    """Questions about positions among the items, as questions about their row ids."""
    items = np.asarray(row_ids)
    return questions._replace(anchor=items[questions.anchor], options=items[questions.options]).rows()


def question_batch(study: Study, count: int, seed: int, options: int = 2) -> list[Asked]:
    """The next adaptive questions, from the items' features and the answers of the people who count."""
    from triplet_pald.sampling.sampler import next_option_sets
    from triplet_pald.store.feature_vectors import sampler_features

    answers = study.triplets()
    counts = np.array([source.kind == "person" and not source.exclusion for source in answers.sources], bool)
    features = sampler_features(study.database, study.id, answers.items)
    random = np.random.default_rng(seed)
    given = answers.select(counts[answers.source])
    questions = next_option_sets(given, count, random, options=options, features=features)
    with study.database.reading() as connection:
        row_ids = item_ids(connection, study.id, with_retired=True)
    return by_row_id(questions, [row_ids[name] for name in answers.items])


def analysis(study: Study, with_files: bool) -> Analysis:
    """The result of the people's answers so far. The files take time, and are made only for a download."""
    from triplet_pald.operations.status import Prices, status_of

    result = study.analyze(sources="people")
    status = status_of(result, len(study.items), DEFAULT_LEVEL, Prices())
    return Analysis(
        answers=counted_answers(result.tasks),
        headline=result.headline(),
        groups=_plain_rows(result.group_table) if result.structured else {},
        levels=[int(count) for count in result.levels.columns] if result.structured else [],
        chance_level=result.fit.triplets.chance_level if result.fit.triplets else 0.5,
        status=status._asdict(),
        raters=_plain_rows(result.raters),
        report=result.to_html().encode(),
        files=_result_files(result) if with_files else {},
    )


def compare_conditions(study: Study, first: str, second: str) -> str:
    """Whether the raters of two conditions judge differently, in a few sentences."""
    from triplet_pald.answer_comparisons import compare_raters

    answers = study.triplets()
    raters = [source for source in answers.answering() if not source.exclusion]
    # By their names, since a link can give a condition the name of a rater, or "people".
    sets = [[source.name for source in raters if source.condition == wanted] for wanted in (first, second)]
    if first == second or not all(sets):
        raise InputError("Choose two different conditions, each with answers from raters who count.")
    return f"“{first}” against “{second}”:\n{compare_raters(answers, *sets).summary()}"


def _plain_rows(table: "pd.DataFrame") -> dict[Any, Any]:
    """The templates show None as a dash, and would print NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("index")


def _result_files(result: "Result") -> dict[str, bytes]:
    """The `RESULT_FILES`. The raters' table stays out: a reason for exclusion may hold a platform id."""
    with scratch_folder() as folder:
        paths = result.save(folder / "results", picture="pdf")
        files = {path.name: path.read_bytes() for path in paths if path.name != "raters.csv"}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    files["results.zip"] = packed.getvalue()
    return {name: files[name] for name in RESULT_FILES}


@contextmanager
def warnings_kept() -> Iterator[list[str]]:
    """Collect the warnings that are meant for users, which a worker would only print on the terminal."""
    kept: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield kept
    kept += [str(warning.message) for warning in caught if warning.category is UserWarning]


def erase(study: Study, who: str) -> list[str]:
    """Erase a participant. Returns the warnings, which say if old copies of their data are left."""
    with warnings_kept() as unfinished:
        Survey(study).erase(who)
    return unfinished


def write_participants(study: Study, path: Path, columns: list[str], *, force: bool = False) -> None:
    """Write some columns of `pay.participant_rows` to a table that is no more readable than the study."""
    import pandas as pd

    from triplet_pald.files.output.writing import write_table

    table = pd.DataFrame(pay.participant_rows(study), columns=columns)
    write_table(table, path, force=force, mode=mode_of_outputs(study.database.path))


def write_download(study: Study, path: Path) -> None:
    """Write the one of `DOWNLOADS` that `path` names, in a private folder."""
    if path.name == "answers.csv":
        _write_answers_as_they_come(study, path)
    elif path.name == "payments.csv":
        write_participants(study, path, pay.PAY_COLUMNS)
    elif path.name == "ids.csv":
        write_participants(study, path, pay.ID_COLUMNS)
    else:
        study.export(path)


def _write_answers_as_they_come(study: Study, path: Path) -> None:
    """An export appears only once it is whole. This table can be sent from its first page on."""
    from triplet_pald.files.output.encoders import text_pieces
    from triplet_pald.files.output.writing import answer_table
    from triplet_pald.operations.exporting import optional_columns, published_pages

    optional = optional_columns(study.database, study.id)
    pages = published_pages(study.database, study.id, with_retired=True)
    with path.open("xb") as file:
        file.writelines(text_pieces(answer_table(page, optional) for page in pages))


# The jobs below take in what a researcher uploads. Those that store it return the sentences to show.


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
