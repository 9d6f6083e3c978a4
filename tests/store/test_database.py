import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

import triplet_pald as tp
from tests.files.samples import said
from tests.simulated import Judge, clustered, honest, study_of, survey
from tests.store.support import engine_for, upgrade
from triplet_pald.store.tables import Base
from triplet_pald.triplets import Reason


def test_the_migrations_build_the_declared_tables(database_url):
    with tp.Study(database_url) as study, study.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize("revision", ["0001", "0002", "0003"])
def test_an_earlier_format_opens_whole(database_url, revision):
    with engine_for(database_url).begin() as connection:
        upgrade(connection, revision)
        for statement in (
            "studies (name, created_at, secret) VALUES ('default', 0, :secret)",
            "items (study_id, name) VALUES (1, 'cat'), (1, 'dog'), (1, 'eel')",
            "sources (study_id, name, kind) VALUES (1, 'p1', 'person')",
            "answers (study_id, source_id, anchor_id, left_id, right_id, choice, reason, answer) "
            "VALUES (1, 1, 1, 2, 3, 1, 0, 0)",
        ):
            connection.execute(text(f"INSERT INTO {statement}"), {"secret": b"key"})
    with tp.Study(database_url) as study:
        assert said(study.triplets()) == ["cat eel dog"]
        study.import_answers(survey(8, [honest(clustered(2, 4))] * 2, 30))
        assert (study.undo_import().triplets, said(study.triplets())) == (60, ["cat eel dog"])


@pytest.mark.parametrize("command", ["status", "analyze", "imports"])
def test_reading_begins_no_study_in_an_empty_database(database_url, cli, command):
    engine = engine_for(database_url)
    engine.connect().close()
    cli(command, database_url, status=2)
    assert inspect(engine).get_table_names() == []


def test_answers_keep_their_source_sides_time_and_reason(database_url):
    shown = []
    with study_of(6, database_url) as study:
        study.collect(lambda *question: shown.append(question) or question[1], budget=9, source="lefty")
    with tp.Study(database_url) as study:
        stored = study.triplets()
    assert [
        tuple(stored.items[k] for k in row) for row in np.c_[stored.anchor, stored.left, stored.right]
    ] == shown
    assert [source[:2] for source in stored.sources] == [("lefty", "function")]
    assert (stored.reason == Reason.RANDOM).all()
    assert (abs(stored.answered_at - np.datetime64("now")) < np.timedelta64(5, "m")).all()


def test_an_answer_cannot_be_rewritten(database_url):
    with study_of(6, database_url) as study:
        study.collect(Judge(clustered(2, 3)))
        with (
            pytest.raises(tp.TripletPaldError, match="never rewritten"),
            study.database.writing() as connection,
        ):
            connection.execute(text("UPDATE answers SET choice = 1"))


def test_one_database_holds_several_studies(database_url):
    with tp.Study(database_url, name="cats") as cats, tp.Study(database_url, name="dogs") as dogs:
        cats.add_items(["a", "b", "c"])
        cats.collect(lambda anchor, left, right: left, budget=2)
        assert (len(cats.triplets()), len(dogs.triplets()), len(dogs.items)) == (2, 0, 0)
    with pytest.raises(tp.TripletPaldError, match="cats, dogs"):
        tp.Study(database_url)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", "newer release"),
        ("DROP TABLE alembic_version", "another program"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(tmp_path, statement, message):
    path = tmp_path / "study.db"
    study_of(4, path).close()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)
    before = path.read_bytes()
    with pytest.raises(tp.TripletPaldError, match=message):
        tp.Study(path)
    assert path.read_bytes() == before
    assert [file.name for file in tmp_path.iterdir()] == ["study.db"]


def test_a_file_that_is_no_database_is_refused(tmp_path, cli):
    (tmp_path / "notes.db").write_text("Dear diary, " * 50)
    assert "not a database" in cli("status", tmp_path / "notes.db", status=2).stderr
    assert "no study at" in cli("status", tmp_path / "absent.db", status=2).stderr
    assert not (tmp_path / "absent.db").exists()


def answers_in_a_copy(path):
    copy = shutil.copy(path, path.with_name(f"copy{time.monotonic_ns()}.db"))
    with closing(sqlite3.connect(copy)) as connection:
        return connection.execute("SELECT count(*) FROM answers").fetchone()[0]


def test_the_file_alone_holds_everything_soon_after_a_write(tmp_path):
    with study_of(8, tmp_path / "study.db") as study:
        study.collect(Judge(clustered(2, 4)), budget=50, strategy="random")
        for _ in range(100):
            time.sleep(0.1)
            if copied := answers_in_a_copy(tmp_path / "study.db"):
                break
        assert copied == 50


def test_the_file_alone_holds_everything_on_exit(tmp_path):
    script = (
        "import triplet_pald as tp; s = tp.Study('study.db'); s.add_items([*'abcde']); s.collect(max, "
        "budget=0)"
    )
    script += "; s.collect(lambda a, l, r: l, budget=20, strategy='random')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert answers_in_a_copy(tmp_path / "study.db") == 20


def test_people_and_functions_are_pooled_only_when_asked():
    distances = clustered(2, 4)
    study = study_of(8)
    study.import_answers(survey(8, [honest(distances)] * 2, 30))
    calls = study.collect(Judge(distances)).calls
    with pytest.raises(tp.TripletPaldError, match="'people', 'Judge' and 'all'"):
        study.analyze()
    counts = [study.analyze(sources=sources).answers for sources in ("people", "Judge", ["r1"], "all")]
    assert counts == [60, calls, 30, 60 + calls]
    with pytest.raises(tp.TripletPaldError, match="no source named 'nobody'"):
        study.analyze(sources="nobody")
