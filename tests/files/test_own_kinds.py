"""Exports and archives keep each answer's kind, options and picks."""

import json

import pandas as pd
import pytest
import sqlalchemy as sa
from hypothesis import given, settings

import triplet_pald as tp
from tests.answer_kinds import EVERY_KIND, ITEMS, answer_lists, as_given, build, rows_of
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.store.tables import ItemRow
from triplet_pald.triplets import Source

RANKINGS = [answer for answer in EVERY_KIND if answer[0] == AnswerKind.RANKED and answer[3]]


def read(table):
    return tp.read_triplets(table).on_items(ITEMS)


@pytest.fixture
def study():
    with tp.Study() as study:
        study.add_items(ITEMS)
        study.import_answers(build(EVERY_KIND, sources=[Source("ann")]))
        yield study


@settings(max_examples=25, deadline=None, derandomize=True)
@given(answer_lists())
def test_any_answers_read_back_from_their_frame(answers):
    assert as_given(read(build(answers).to_frame())) == answers


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet", "npy", "zip"])
def test_every_container_reads_back_equal_and_adds_nothing(study, tmp_path, suffix):
    study.export(path := tmp_path / f"answers.{suffix}")
    assert as_given(read(path)) == EVERY_KIND
    again = study.import_answers(path)
    assert (again.added, again.known) == (0, len(EVERY_KIND))


def test_the_first_row_of_each_answer_says_what_the_rater_did():
    (row,) = build(RANKINGS[:1]).to_frame().drop_duplicates("answer_id").itertuples()
    assert (row.kind, row.anchor) == ("ranked", ITEMS[6])
    assert json.loads(row.options) == [ITEMS[k] for k in (3, 5, 4, 0, 1)]
    assert json.loads(row.picks) == [ITEMS[1], ITEMS[3]]


def test_plain_triplets_get_no_further_columns():
    assert "kind" not in build(EVERY_KIND[:1]).to_frame()


def test_an_edited_row_counts_as_it_stands():
    table = build(RANKINGS).to_frame()
    table.loc[0, "choice"] = {"left": "right", "right": "left"}[table.loc[0, "choice"]]
    with pytest.warns(UserWarning, match="plain triplet"):
        edited = read(table)
    assert rows_of(edited) == rows_of(read(table.drop(columns=["kind", "options", "picks"])))
    assert [answer[0] for answer in as_given(edited)] == [AnswerKind.CLOSER] * 7 + [AnswerKind.RANKED]


def test_a_table_without_the_columns_still_tells_an_odd_one_out():
    answers = [
        answer for answer in EVERY_KIND if answer[1] < 0 and len(set(answer[2])) == 3 == len(answer[2])
    ]
    table = build(answers[:3]).to_frame().drop(columns=["kind", "options", "picks"])
    assert as_given(read(table)) == answers[:3]


def test_an_export_that_lacks_a_retired_option_is_still_known(study, tmp_path):
    with study.database.writing() as connection:
        connection.execute(sa.update(ItemRow).where(ItemRow.name == ITEMS[3]).values(retired_at=1))
    study.export(path := tmp_path / "answers.csv")
    assert study.import_answers(path).added == 0


def test_imports_are_counted_in_answers_and_undone_whole(study, tmp_path, cli):
    study.export(path := tmp_path / "all.csv")
    table = pd.read_csv(path, dtype=str)
    table[table["kind"] == "ranked"].to_csv(part := tmp_path / "ranked.csv", index=False)
    assert "Added 12 answers" in cli("import", tmp_path / "s.db", path).stdout
    cli("import", tmp_path / "s.db", part)
    assert "the 9 answers" in cli("undo-import", tmp_path / "s.db", "1").stdout
    assert "Wrote 3 answers" in cli("export", tmp_path / "s.db", tmp_path / "left.csv").stdout
    assert as_given(read(tmp_path / "left.csv")) == EVERY_KIND[-3:]


def test_an_erased_persons_rankings_do_not_come_back(study, tmp_path):
    study.export(path := tmp_path / "answers.csv")
    study.erase("ann")
    again = study.import_answers(path)
    assert (again.added, again.erased, study.triplets().rows) == (0, len(EVERY_KIND), 0)
