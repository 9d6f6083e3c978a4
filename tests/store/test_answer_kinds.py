"""A study keeps each answer's kind, options and picks."""

import pytest
import sqlalchemy as sa

import triplet_pald as tp
from tests.answer_kinds import EVERY_KIND, ITEMS, as_given, build, rows_of
from tests.store.support import engine_for, load_first_release
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.store import answers
from triplet_pald.store.tables import ItemRow
from triplet_pald.triplets import Choice, Reason

ODD, CENTRAL = AnswerKind.ODD_ONE_OUT, AnswerKind.MOST_CENTRAL
LEFT, RIGHT, TIE, SKIP = Choice


@pytest.fixture
def study(database_url):
    with tp.Study(database_url) as study:
        study.add_items(ITEMS)
        study.import_answers(build(EVERY_KIND))
        yield study


def test_answers_come_back_whole_even_where_a_page_ends_within_one(study, monkeypatch):
    monkeypatch.setattr(answers, "_PAGE", 7)
    assert as_given(study.triplets()) == EVERY_KIND


def test_a_retired_item_leaves_the_options_until_it_is_back(study):
    with study.database.writing() as connection:
        connection.execute(sa.update(ItemRow).where(ItemRow.name == ITEMS[3]).values(retired_at=1))
    assert as_given(study.triplets()) == as_given(build(EVERY_KIND).on_items(list(study.items)))
    with study.database.writing() as connection:
        connection.execute(sa.update(ItemRow).values(retired_at=None))
    assert as_given(study.triplets()) == EVERY_KIND


def test_one_answer_at_a_time_gives_the_same_rows():
    for kind, anchor, options, picks, is_tie in EVERY_KIND:
        if picks or is_tie:
            rows = answers.rows_of_answer(kind, None if anchor < 0 else anchor, options, picks, is_tie)
            columns = list(zip(*rows, strict=True))[:4]
            assert rows_of(tp.Triplets.of(ITEMS, *columns)) == rows_of(
                build([(kind, anchor, options, picks, is_tie)])
            )


def test_the_first_releases_answers_get_their_kind(database_url):
    # Each answer's source and rows as that release stored them, and what it was. Item k has the row id k + 1.
    stored = [
        (1, [(3, 1, 2, LEFT), (1, 3, 2, LEFT)], (ODD, -1, [3, 1, 2], [2], False)),
        (1, [(3, 1, 2, RIGHT), (2, 3, 1, LEFT)], (ODD, -1, [3, 1, 2], [1], False)),
        (1, [(1, 3, 2, RIGHT), (2, 3, 1, RIGHT)], (ODD, -1, [3, 1, 2], [0], False)),
        (1, [(3, 1, 2, TIE), (1, 3, 2, TIE), (2, 3, 1, TIE)], (ODD, -1, [3, 1, 2], [], True)),
        (1, [(3, 1, 2, SKIP)], (ODD, -1, [3, 1, 2], [], False)),
        (1, [(3, 3, 2, LEFT)], (ODD, -1, [3, 3, 2], [2], False)),
        (2, [(0, 1, 2, RIGHT), (1, 0, 2, RIGHT)], (CENTRAL, -1, [0, 1, 2], [2], False)),
        (2, [(0, 1, 2, SKIP), (1, 0, 2, SKIP)], (CENTRAL, -1, [0, 1, 2], [], False)),
    ]
    load_first_release(database_url)
    with engine_for(str(database_url)).begin() as connection:
        insert = sa.text(
            "INSERT INTO answers (study_id, source_id, anchor_id, left_id, right_id, choice, reason, answer) "
            "VALUES (1, :source, :anchor + 1, :left + 1, :right + 1, :choice, :reason, :answer)"
        )
        new_source = "INSERT INTO sources (study_id, name, kind) VALUES (1, :name, 'person') RETURNING id"
        ids = {k: connection.scalar(sa.text(new_source), {"name": f"new {k}"}) for k in (1, 2)}
        for number, (source, rows, _) in enumerate(stored):
            for anchor, left, right, choice in rows:
                row = {"anchor": anchor, "left": left, "right": right, "choice": int(choice)}
                connection.execute(
                    insert, row | {"source": ids[source], "reason": int(Reason.RANDOM), "answer": number}
                )
    with tp.Study(database_url) as study:
        read_only = as_given(answers.read_answers(study.database, study.id, with_retired=True))
        study.restore("p0")
        assert as_given(answers.read_answers(study.database, study.id, with_retired=True)) == read_only
    assert read_only[-len(stored) :] == [answer for _, _, answer in stored]
    assert {answer[0] for answer in read_only[: -len(stored)]} == {AnswerKind.CLOSER}
