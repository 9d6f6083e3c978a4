import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

import triplet_pald as tp
from tests.files.samples import said, survey, whose
from tests.files.test_items import picture
from tests.simulated import partition
from triplet_pald.files.read_options import ReadOptions
from triplet_pald.files.reading import readings
from triplet_pald.operations.importing import import_readings
from triplet_pald.store import answers, imports, studies
from triplet_pald.triplets import Source, new_answer_numbers

CONTENT = ["anchor", "left", "right", "choice"]
DENSE = survey(240, names=list("abcd"))
"""So few items that most answers are given many times over."""


@pytest.fixture
def study(database_url):
    with tp.Study(database_url) as study:
        yield study


def answer_live(study, name, rows=1):
    """Store answers on the first three items, as a survey does."""
    fresh = tp.Triplets.of([], [0] * rows, 1, 2, 0, answer=new_answer_numbers(rows))
    with study.database.writing() as connection:
        source = studies.add_sources(study.database, connection, study.id, [Source(name)])
        answers.add_answers(
            connection, study.id, fresh, list(studies.item_ids(connection, study.id).values()), source
        )


def stored_rows(study):
    with study.database.reading() as connection:
        return connection.scalar(text("SELECT count(*) FROM answers"))


@pytest.mark.parametrize(
    "extra", [[], ["source"], ["source", "seconds"], ["source", "seconds", "answered_at"]]
)
def test_the_same_table_adds_nothing_however_it_was_saved(tmp_path, saved, extra):
    study, table = tp.Study(), DENSE[CONTENT + extra]
    assert study.import_answers(table).added == 240
    table.to_excel(tmp_path / "a.xlsx")
    study.export(tmp_path / "export.csv")
    study.export(tmp_path / "archive.zip")
    resaved = saved(table[::-1].to_csv(sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"))
    for again in (table, resaved, *(tmp_path / name for name in ("a.xlsx", "export.csv", "archive.zip"))):
        report = study.import_answers(again)
        assert (report.added, report.known, report.number) == (0, 240, None)


@settings(max_examples=15)
@given(
    st.integers(1, 240),
    st.integers(0, 239),
    st.sampled_from(["answered_at", "seconds", "answer_id", "trial_index"]),
)
def test_a_later_export_adds_only_its_new_answers(stop, start, key):
    table = DENSE.assign(answer_id=range(240), trial_index=np.arange(240) // 4)[[*CONTENT, "source", key]]
    study = tp.Study()
    study.import_answers(table[:stop])
    study.import_answers(table[min(start, stop) :])
    assert said(study.triplets()) == said(tp.read_triplets(table))


def test_times_match_when_a_spreadsheet_has_rounded_them(study):
    study.import_answers(DENSE[:150])
    assert study.import_answers(DENSE[100:].assign(answered_at=DENSE.answered_at.dt.round("s"))).added == 90


def test_content_alone_never_drops_an_answer():
    study, bare = tp.Study(), DENSE[CONTENT]
    study.import_answers(bare[:120])
    with pytest.raises(tp.TripletPaldError, match="--overlap"):
        study.import_answers(bare[120:])
    assert len(study.triplets()) == 120
    assert study.import_answers(bare[120:], overlap="new").added == 120
    assert study.import_answers(bare[120:]).added == 0
    assert study.import_answers(bare[:10], answered_by="ann").added == 10
    assert study.import_answers(bare[:10], answered_by="bob").added == 10


def test_whole_participants_are_recognised_and_parts_are_asked_about():
    study, table = tp.Study(), DENSE[[*CONTENT, "source"]].sort_values("source", kind="stable")
    study.import_answers(table[:120])
    assert study.import_answers(table[:200]).added == 80
    with pytest.raises(tp.TripletPaldError, match="--overlap"):
        study.import_answers(table)
    assert study.import_answers(table, overlap="same").added == 40
    assert study.import_answers(table).added == 0


def test_people_who_agree_on_everything_are_all_kept():
    study = tp.Study()
    for name in ("ann", "bob"):
        assert study.import_answers(DENSE[CONTENT].assign(source=name)).added == 240


def test_ids_that_only_count_rows_match_nothing():
    study, table = tp.Study(), DENSE[CONTENT].assign(answer_id=np.arange(240) % 120)
    study.import_answers(table[:120])
    with pytest.raises(tp.TripletPaldError, match="--overlap"):
        study.import_answers(table[120:])
    study.import_answers(table[120:], overlap="new")
    assert len(set(study.triplets().answer)) == 240


def test_the_same_answer_at_a_later_time_is_new():
    study, first = tp.Study(), DENSE[:3].assign(trial_index=range(3))
    study.import_answers(first)
    assert study.import_answers(first.assign(answered_at=first.answered_at + pd.Timedelta(days=1))).added == 3


def test_changed_names_or_answers_are_asked_about(tmp_path):
    study = tp.Study()
    study.import_answers(DENSE.assign(source=DENSE.source.str.replace("p", "00")))
    assert study.import_answers(DENSE.assign(source=DENSE.source.str[1:])).added == 0
    study.export(tmp_path / "a.csv")
    edited = pd.read_csv(tmp_path / "a.csv", dtype=str).assign(choice="tie")
    moved = DENSE.assign(source=DENSE.source.str[1:], answered_at=DENSE.answered_at + pd.Timedelta(hours=2))
    for changed in (DENSE, DENSE[CONTENT], moved, edited):
        with pytest.raises(tp.TripletPaldError, match="--overlap"):
            study.import_answers(changed)


@pytest.mark.parametrize("extra", [[], ["seconds"], ["answered_at"]])
@pytest.mark.parametrize("step", [1, -1])
def test_an_archive_beside_its_original_is_asked_about(tmp_path, extra, step):
    origin, study, table = tp.Study(), tp.Study(), DENSE[[*CONTENT, "source", *extra]][:24]
    origin.import_answers(table)
    origin.export(tmp_path / "study.zip")
    first, second = [tmp_path / "study.zip", table][::step]
    study.import_answers(first)
    with pytest.raises(tp.TripletPaldError, match="--overlap"):
        study.import_answers(second)
    assert study.import_answers(second, overlap="same").added == 0


def test_numbers_saved_in_another_form_are_asked_about():
    study, table = tp.Study(), survey(40, names=["001", "002", "003", "010"])
    study.import_answers(table)
    resaved = table.astype(dict.fromkeys(["anchor", "left", "right"], int))
    with pytest.raises(tp.TripletPaldError, match="form of a number"):
        study.import_answers(resaved)
    assert study.import_answers(resaved, similar_names="merge").added == 0


def test_one_bad_file_stores_nothing(saved, cli, tmp_path):
    good, bad = saved(DENSE), saved("anchor,winner,loser\na,b,c\na,b,b\n", "bad.csv")
    assert "line 3" in cli("import", tmp_path / "s.db", good, bad, status=2).stderr
    assert not (tmp_path / "s.db").exists()
    assert "Added 241" in cli("import", tmp_path / "s.db", good, bad, "--skip-bad-rows").stdout
    assert "241 answers" in cli("imports", tmp_path / "s.db").stdout
    assert "241 answers" in cli("undo-import", tmp_path / "s.db").stdout
    assert "no such import" in cli("undo-import", tmp_path / "s.db", status=2).stderr


def test_names_are_held_against_the_study(study):
    study.add_items(["A", "b", "c"])
    with pytest.raises(tp.TripletPaldError, match="case or spacing"):
        study.import_answers(DENSE)
    study.import_answers(DENSE, similar_names="merge")
    assert list(study.items) == ["A", "b", "c", "d"]


def test_undo_keeps_only_what_others_need(study):
    study.add_items(["own"])
    first = study.import_answers(survey(60, names=list("abcde"))).number
    later = survey(30, people=1, seed=1, names=list("abf"))
    study.import_answers(later)
    assert study.undo_import(first).triplets == 60
    assert (list(study.items), study.sources, stored_rows(study)) == (
        ["own", "a", "b", "f"],
        [Source("p0")],
        30,
    )
    study.undo_import()
    assert (list(study.items), study.sources, study.imports) == (["own"], [], [])
    assert study.add_items({"a": "An a"}) == 1
    assert study.import_answers(later).added == 30
    answer_live(study, "live")
    study.undo_import()
    assert (list(study.items), said(study.triplets())) == (["own", "a", "b"], ["own a b"])


def test_undo_keeps_the_answers_that_later_imports_had_too(study):
    for rows in (DENSE[:100], DENSE[60:160:2], DENSE[80:200]):
        study.import_answers(rows)
    assert study.undo_import(1).triplets == 70
    assert [entry.triplets for entry in study.imports] == [50, 80]
    assert sorted(study.triplets().answered_at) == [*DENSE.answered_at[60:80:2], *DENSE.answered_at[80:200]]
    study.undo_import(2)
    assert sorted(said(study.triplets())) == sorted(said(tp.read_triplets(DENSE[80:200])))
    study.undo_import()
    assert (stored_rows(study), list(study.items), study.sources) == (0, [], [])


@settings(max_examples=15)
@given(st.lists(st.sets(st.integers(0, 29)), min_size=2, max_size=4), st.randoms(use_true_random=False))
def test_a_study_holds_just_the_answers_of_its_remaining_imports(choices, random):
    study = tp.Study()
    files = [rows | {30 + number} for number, rows in enumerate(choices)]
    remaining = {study.import_answers(DENSE.loc[sorted(rows)]).number: rows for rows in files}
    for number in random.sample(list(remaining), len(files) - 1):
        study.undo_import(number)
        del remaining[number]
        expected = DENSE.loc[sorted(set().union(*remaining.values()))]
        assert sorted(study.triplets().answered_at) == sorted(tp.read_triplets(expected).answered_at)


def test_a_corrected_file_can_replace_a_bad_one(study):
    study.import_answers(DENSE)
    corrected = DENSE[DENSE.source != "p0"]
    assert [study.import_answers(corrected).number for _ in range(2)] == [2, None]
    assert study.undo_import(1).triplets == 60
    assert said(study.triplets()) == said(tp.read_triplets(corrected))


@pytest.mark.parametrize(("first", "meanwhile"), [(1, 2), (2, 1)])
@pytest.mark.parametrize("step", ["_hand_over", "_withdraw"])
def test_two_undos_at_once_lose_nothing(study, monkeypatch, first, meanwhile, step):
    for rows in (80, 160, 240):
        study.import_answers(DENSE[:rows])
    original = getattr(imports, step)

    def interrupted(*arguments):
        monkeypatch.setattr(imports, step, original)
        study.undo_import(meanwhile)
        return original(*arguments)

    monkeypatch.setattr(imports, step, interrupted)
    study.undo_import(first)
    assert (len(study.triplets()), stored_rows(study), [entry.triplets for entry in study.imports]) == (
        240,
        240,
        [240],
    )


def test_an_item_without_answers_passes_to_a_later_archive(study, tmp_path):
    origin = tp.Study()
    origin.add_items({"z": "never asked"})
    for rows in (50, 100):
        origin.import_answers(DENSE[:rows])
        origin.export(tmp_path / "study.zip")
        study.import_answers(tmp_path / "study.zip")
    study.undo_import(1)
    assert dict(study.items) == dict(origin.items)


def test_a_long_run_of_shared_answers_passes_on_whole(study):
    table = pd.concat([DENSE[[*CONTENT, "source"]]] * 30).assign(answer_id=range(7200))
    study.import_answers(table[:7000])
    study.import_answers(table[100:])
    assert (study.undo_import(1).triplets, len(study.triplets())) == (100, 7100)


def votes(*counts):
    rows = len(counts)
    return tp.Triplets.of([*"abcd"], np.arange(rows), 3, (np.arange(rows) + 1) % 3, 0, count=counts)


def test_counts_are_stored_as_counts(study):
    first, later = votes(20_000_000, 1), votes(20_000_000, 1, 25_000_000)
    assert study.import_answers(first).added == 20_000_001
    assert study.import_answers(first).known == 20_000_001
    assert study.import_answers(later, overlap="same").added == 25_000_000
    assert (stored_rows(study), study.triplets().count.tolist()) == (3, later.count.tolist())
    assert study.undo_import(1).triplets == 0
    assert [entry.triplets for entry in study.imports] == [45_000_001]


def test_counts_that_were_stored_vote_by_vote_are_known(study):
    study.import_answers(votes(30, 1, 40).one_row_per_vote())
    report = study.import_answers(votes(30, 1, 40))
    assert (report.added, report.known) == (0, 71)


def test_exports_pasted_into_one_file_hold_each_answer_once():
    (reading,) = readings(pd.concat([DENSE[:150], DENSE[100:]]), ReadOptions())
    assert (said(reading.triplets), reading.account.counts["duplicates"]) == (
        said(tp.read_triplets(DENSE)),
        50,
    )
    untimed = pd.concat([DENSE[:150], DENSE[100:]]).drop(columns="answered_at")
    assert len(tp.read_triplets(untimed)) == 240
    # A session's own time, a counter or whole seconds cannot tell a copy from a second answer.
    for extra in (
        {"answered_at": "2024-03-14 09:30:02"},
        {"trial_index": range(240), "seconds": 2},
        {"answered_at": "2024-03-14 09:30:02", "response_id": "R_1"},
        {"answered_at": "2024-03-14 09:30:02", "answer_id": ""},
    ):
        assert len(tp.read_triplets(pd.concat([DENSE[[*CONTENT, "source"]].assign(**extra)] * 2))) == 480


def test_others_write_during_an_import_and_see_none_of_it(study, database_url):
    study.add_items(["x", "y", "z"])
    seen = []
    with tp.Study(database_url) as other:

        def meanwhile(share):
            answer_live(other, "live")
            seen.append((len(other.items), len(other.sources), len(other.triplets())))

        many = readings(pd.concat([DENSE[CONTENT]] * 30), ReadOptions())
        import_readings(study.database, study.id, many, None, meanwhile)
        assert len(seen) > 1
        assert seen == [(3, 1, turn + 1) for turn in range(len(seen))]
        assert len(other.triplets()) == 7200 + len(seen)


KILLED = """
import os, signal, sys, triplet_pald as tp
from triplet_pald.files.reading import ReadOptions, readings
from triplet_pald.operations.importing import import_readings
study = tp.Study(sys.argv[1])
die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
import_readings(study.database, study.id, readings(sys.argv[2], ReadOptions()), None, die)
"""


def test_a_killed_import_leaves_nothing_and_can_be_run_again(study, database_url, saved, monkeypatch):
    path = saved(pd.concat([DENSE[CONTENT]] * 20))
    assert subprocess.run([sys.executable, "-c", KILLED, database_url, path]).returncode == -signal.SIGKILL
    assert stored_rows(study) > 0
    assert (study.triplets().rows, list(study.items), study.sources, study.imports) == (0, [], [], [])
    monkeypatch.setattr(imports, "_STALLED_SECONDS", 0.2)
    assert study.import_answers(path).added == stored_rows(study) == len(study.triplets()) == 4800


def test_an_archive_comes_back_equal_under_pseudonyms(study, saved, tmp_path):
    study.add_items({"unasked": " =two\nlines ", "a": saved(picture(), "a.png"), "gone": None})
    study.import_answers(
        DENSE.replace("p0", "ann@example.org").assign(source_kind=["person", "function"] * 120)
    )
    study.import_answers(pd.DataFrame({"a": ["a"], "b": ["b"], "odd": ["gone"]}))
    study.exclude("ann@example.org", "ann@example.org was too quick")
    study.exclude("p2", "shared a desk with ann@example.org")
    with study.database.writing() as connection:
        connection.execute(text("UPDATE items SET retired_at = 1 WHERE name = 'gone'"))
    path = tmp_path / "study.zip"
    assert study.export(path) == 242
    with zipfile.ZipFile(path) as bundle:
        assert not any(b"ann@" in bundle.read(member) for member in bundle.namelist())
        bundle.extractall(tmp_path / "unpacked")
    copy = tp.Study()
    copy.import_answers(path)
    assert (dict(copy.items), copy.all_item_ids()) == (dict(study.items), study.all_item_ids())
    assert [(s.kind, bool(s.exclusion)) for s in copy.sources] == [
        (s.kind, bool(s.exclusion)) for s in study.sources
    ]
    for back in (copy.triplets(), tp.read_triplets(path), tp.read_triplets(tmp_path / "unpacked")):
        assert back.items == study.triplets().items
        for column in (
            "anchor",
            "left",
            "right",
            "choice",
            "source",
            "reason",
            "answer",
            "seconds",
            "answered_at",
        ):
            np.testing.assert_array_equal(getattr(back, column), getattr(study.triplets(), column))
    copy.export(tmp_path / "again.zip")
    assert tp.read_triplets(tmp_path / "again.zip").sources == tuple(copy.sources)


def test_a_table_keeps_kinds_exclusions_and_answers_together(tmp_path):
    study = tp.Study()
    study.import_answers(DENSE.assign(source_kind=["person", "function"] * 120))
    study.import_answers(pd.DataFrame({"a": ["a"], "b": ["b"], "odd": ["c"]}))
    study.exclude("p0", "too quick")
    study.export(tmp_path / "a.xlsx")
    back = tp.read_triplets(tmp_path / "a.xlsx")
    assert (list(back.sources), len(set(back.answer))) == (study.sources, 241)


@pytest.mark.parametrize("extra", [[], ["seconds"], ["answered_at"]])
def test_an_erased_source_is_gone_and_stays_gone(study, database_url, saved, tmp_path, extra):
    table = DENSE[[*CONTENT, "source", *extra]].replace("p0", "withdrew-9317")
    study.import_answers(saved(table[:200], "withdrew-9317.csv"))
    answer_live(study, "live-4471", 3)
    exports = [tmp_path / "old.csv", tmp_path / "old.zip"]
    for path in exports:
        study.export(path)
    study.erase("withdrew-9317")
    study.erase("live-4471")
    if study.database.is_sqlite:
        left = b"".join(file.read_bytes() for file in Path(database_url).parent.glob("study.db*"))
        assert b"withdrew-9317" not in left
        assert b"live-4471" not in left
    for old in (*exports, table):
        assert study.import_answers(old, overlap="same").erased >= 50
    assert (sorted(set(whose(study.triplets()))), len(study.sources), stored_rows(study)) == (
        ["p1", "p2", "p3"],
        3,
        180,
    )


SURVEYS = {
    "shapes.salmon.csv.gz": (64, 49, {"choices": 9140}),
    "faces.triplettools.csv.gz": (36, 39, {"choices": 37234, "checks": 2234}),
    "eggs30.next.json.gz": (30, 424, {"choices": 20086, "unanswered": 418}),
    "eggs300.next.csv.gz": (300, 231, {"choices": 17611}),
}


@pytest.mark.parametrize("name", SURVEYS)
def test_real_surveys_agree_from_file_study_and_archive(shared_data, cli, tmp_path, name):
    path, study, archive = shared_data / "surveys" / name, tmp_path / "s.db", tmp_path / "s.zip"
    (reading,) = readings(path, ReadOptions())
    assert (len(reading.triplets.items), len(reading.triplets.sources), reading.account.counts) == SURVEYS[
        name
    ]
    assert 1 < np.nanmedian(reading.triplets.seconds) < 5
    cli("import", study, path)
    cli("export", study, archive)
    assert "Added 0" in cli("import", study, path, archive).stdout
    with tp.Study(study) as opened:
        for triplets in (opened.triplets(), tp.read_triplets(archive)):
            assert said(triplets) == said(reading.triplets)
            np.testing.assert_array_equal(triplets.source, reading.triplets.source)
    results = [tp.analyze(path), tp.Study(study).analyze(), tp.analyze(archive)]
    for other in results[1:]:
        assert other.threshold == results[0].threshold
        # A study numbers its groups by their earliest item, so that the numbers last, and a file by size.
        assert partition(other.main_groups) == partition(results[0].main_groups)
        assert other.item_table.drop(columns="group").equals(results[0].item_table.drop(columns="group"))
        assert other.strong_ties.equals(results[0].strong_ties)
