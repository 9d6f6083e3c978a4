"""The heavy work that a server hands to its workers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from triplet_pald.items import Item
from triplet_pald.store.database import Database
from triplet_pald.store.items import item_ids
from triplet_pald.store.survey_ledger import Asked
from triplet_pald.study.study import DEFAULT_LEVEL, Study
from triplet_pald.survey import payments
from triplet_pald.survey.survey import Survey, check_enough
from triplet_pald.triplets import Questions


class Analysis(NamedTuple):
    """What the dashboard shows of a result, as plain values."""

    answers: int
    status: dict[str, Any]
    raters: dict[str, dict[str, Any]]
    report: bytes


def by_row_id(questions: Questions, row_ids: Sequence[int]) -> list[Asked]:
    items = np.asarray(row_ids)[np.stack(questions[:3])]
    return list(zip(*items.tolist(), questions.reason.tolist(), strict=True))


def question_batch(study: Study, count: int) -> list[Asked]:
    from triplet_pald.sampling.sampler import next_questions

    answers = study.triplets()
    counted = np.array([source.kind == "person" and not source.exclusion for source in answers.sources], bool)
    questions = next_questions(answers.select(counted[answers.source]), count, np.random.default_rng())
    with study.database.reading() as connection:
        row_ids = item_ids(connection, study.id, with_retired=True)
    return by_row_id(questions, [row_ids[name] for name in answers.items])


def analysis(study: Study) -> Analysis:
    from triplet_pald.study.status import Prices, status_of

    result = study.analyze(sources="people")
    status = status_of(result, len(study.items), DEFAULT_LEVEL, Prices())
    raters: Any = result.raters.astype(object).where(result.raters.notna(), None).to_dict("index")
    return Analysis(result.answers, status._asdict(), raters, result.to_html().encode())


def create_study(database: Database, name: str, items: Path, toml: str) -> None:
    given = _uploaded(items)
    check_enough(given)
    survey = Survey(Study(database, name), toml)
    survey.set_state("draft")
    # Items come last, since a study without them admits nobody.
    survey.study.add_items(given)


def add_items(study: Study, items: Path) -> int:
    return study.add_items(_uploaded(items))


def _uploaded(path: Path) -> list[Item]:
    from triplet_pald.formats.items import read_items

    return read_items(path, uploaded=True)


def erase(study: Study, who: str) -> None:
    Survey(study).erase(who)


def write_participants(study: Study, path: Path, columns: list[str]) -> None:
    import pandas as pd

    from triplet_pald.formats.writing import write_table

    write_table(pd.DataFrame(payments.participant_rows(Survey(study)), columns=columns), path)


def download(study: Study, path: Path) -> Iterator[bytes]:
    """The file that `path` names, in pieces."""
    if path.name == "answers.csv":
        from triplet_pald.formats.encoders import text_pieces
        from triplet_pald.formats.writing import answer_table
        from triplet_pald.study.exporting import published_pages

        yield from text_pieces(map(answer_table, published_pages(study.database, study.id)))
        return
    if path.name == "payments.csv":
        write_participants(study, path, payments.COLUMNS)
    elif path.name == "ids.csv":
        write_participants(study, path, payments.ID_COLUMNS)
    else:
        study.export(path)
    with path.open("rb") as file:
        yield from iter(lambda: file.read(2**18), b"")
