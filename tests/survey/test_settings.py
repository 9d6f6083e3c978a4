"""study.toml, and the commands that set a survey up and run it."""

import csv
import io
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

import triplet_pald as tp
from tests.survey.support import WORDS
from triplet_pald.errors import InputError
from triplet_pald.operations.surveys import survey_of
from triplet_pald.store.tables import Base
from triplet_pald.survey.management import Survey
from triplet_pald.survey.settings import Settings, checked
from triplet_pald.survey.settings_file import parse_settings, write_toml


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.txt").write_text("\n".join(WORDS))
    return tmp_path


def current(location="s.db", name=None):
    with tp.Study(location, name, create=False) as study:
        return Survey(study).current()


@given(st.text(st.characters(codec="utf-8"), min_size=1).map(lambda text: f"a{text}z"), st.booleans())
def test_settings_survive_being_written(text, is_odd):
    settings = Settings(title=text, question="odd-one-out" if is_odd else "closer", texts={"complete": text})
    assert parse_settings(write_toml(settings), "study.toml") == settings


def test_spelling_is_forgiven():
    toml = 'Answers-Per-Participant = "20"\nQuestion = "Odd one out"\n'
    toml += '[Platform]\nName = "Prolific"\ncompletion_code = 12'
    settings = parse_settings(toml, "study.toml")
    assert (settings.answers_per_participant, settings.platform.completion_code) == (20, "12")
    assert settings.texts.prompt == "Which is the odd one out?"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("answers_per_partcipant = 5", "Did you mean answers_per_participant?"),
        ("answers_per_participant = 0", "answers_per_participant = 0: it should be greater"),
        ("checks = true", "checks = true"),
        ('question = "farthest"', "'most-central' or 'nearest'"),
        ("[texts]\nrepeats = 2", "repeats belongs at the top"),
        ('completion_code = "X"', "platform.completion_code"),
        ('platform = "prolific"', "Write [platform]"),
        ('[platform]\nname = "prolific"', "platform.completion_code"),
        ('[platform]\nname = "sona"\nredirect = "https://uni.example/"', "survey_code=XXXX"),
        ('[platform]\nredirect = "javascript:alert(1)"', "platform.redirect"),
        ('[platform]\nredirect = "https://a.example/?p={pid}"', "{pid} is none of"),
        ("repeats = 30", "repeats = 30"),
        ("end_after_failed_checks = 2", "checks = 0"),
        ("practice = 1\ntitle = “Mine”", "line 2"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_and_nothing_is_made(cli, folder, toml, message):
    (folder / "my.toml").write_text(toml, "utf-8")
    said = cli("init", "s.db", "--items", "items.txt", "--config", "my.toml", status=2).stderr
    assert message in said and "my.toml" in said
    assert not (folder / "s.db").exists()


def test_init_needs_three_items_that_exist(cli, folder):
    (folder / "two.txt").write_text("a\nb")
    (folder / "media.csv").write_text("id,media\na,missing.png")
    assert "at least three" in cli("init", "s.db", "--items", "two.txt", status=2).stderr
    assert "missing.png" in cli("init", "s.db", "--items", "media.csv", status=2).stderr
    assert "--items" in cli("init", "s.db", status=2).stderr
    assert "no study" in cli("serve", "s.db", status=2).stderr
    assert not [*folder.glob("*.db"), *folder.glob("*.toml")]


def test_init_writes_settings_over_no_other_file_and_adds_items_later(cli, folder):
    (folder / "study.toml").write_text('title = "Mine"')
    assert "not used" in cli("init", "s.db", "--items", "items.txt").stderr
    assert parse_settings((folder / "study-2.toml").read_text("utf-8"), "") == Settings()
    (folder / "more.txt").write_text("apple 0\nzebra")
    assert (
        "16 items, 1 of them new"
        in cli("init", "s.db", "--items", "more.txt", "--config", "study.toml").stdout
    )
    cli("init", "s.db", "--items", "items.txt", "--name", "second")
    assert (current().settings.title, current(name="second").settings) == ("Mine", Settings())


def test_serving_takes_up_edits_to_the_file_but_keeps_later_changes(cli, folder, serve):
    cli("init", "s.db", "--items", "items.txt")
    (folder / "study.toml").write_bytes('title = "Edité"\r\n'.encode("utf-8-sig"))
    serve("s.db").stop()
    assert current().settings.title == "Edité"
    with tp.Study("s.db") as study:
        Survey(study).configure('title = "From the dashboard"')
        assert Survey(study).take_up_edits() is None


def test_a_stale_file_does_not_undo_what_the_dashboard_set(cli, folder):
    (folder / "study.toml").write_text("max_participants = 40\npractice = 1")
    cli("init", "s.db", "--items", "items.txt", "--config", "study.toml")
    with tp.Study("s.db") as study:
        Survey(study).configure("max_participants = 150\npractice = 3")
    for practice in (0, 0, 5):
        (folder / "study.toml").write_text(f"max_participants = 40\npractice = {practice}")
        said = cli("init", "s.db", "--config", "study.toml").stdout
        assert (current().settings.max_participants, current().settings.practice) == (150, practice)
    assert "practice changed. Kept as set in the dashboard: max_participants." in said


def test_another_kind_of_question_keeps_the_dashboards_wording(folder):
    survey, file = Survey(tp.Study()), folder / "study.toml"
    survey.create("open", "", file)
    survey.configure('texts.prompt = "My own"')
    survey.configure('question = "odd-one-out"', file)
    texts = survey.current().settings.texts
    assert (texts.prompt, texts.tie) == ("My own", "All equally alike")
    assert [version.settings.texts.prompt for version in survey_of(survey.database, survey.study.id)][1:] == [
        "My own"
    ] * 2


def test_commands_reach_a_running_server(cli, site):
    site.survey(answers_per_participant=2)
    for command, status in [("pause", 403), ("open", 200), ("close", 403), ("open", 200)]:
        cli(command, site.location)
        assert site.person(f"{command}er").join().status == status
    assert "14 items" in cli("retire", site.location, "boat 1").stdout
    assert "15 items" in cli("retire", site.location, "boat 1", "--undo").stdout
    assert "'ship'" in cli("retire", site.location, "ship", status=2).stderr
    assert "fewer than three" in cli("retire", site.location, *WORDS[2:], status=2).stderr


def test_pay_does_not_depend_on_exclusion_and_ids_come_only_when_asked_for(cli, site, tmp_path):
    survey = site.survey(answers_per_participant=2)
    site.person("=cmd|prolific-1").finish()
    [source] = survey.study.sources
    survey.study.exclude(source.name, "disagrees")
    listing = cli("participants", site.location).stdout
    [row] = csv.DictReader(io.StringIO(listing))
    assert (row["platform_id"], row["pay"]) == ("'=cmd|prolific-1", "yes") and source.name not in listing
    assert source.name in cli("participants", site.location, "--pseudonyms").stdout
    cli("export", site.location, tmp_path / "answers.csv")
    assert "prolific-1" not in (tmp_path / "answers.csv").read_text()


def test_one_who_withdraws_is_erased_and_no_old_export_brings_them_back(cli, site, tmp_path):
    survey = site.survey(answers_per_participant=5)
    site.person("stays").finish()
    leaver = site.person("withdraws-4711")
    leaver.join()
    leaver.answer()
    cli("export", site.location, tmp_path / "old.csv")
    cli("erase", site.location, "withdraws-4711", "--yes")
    assert not any(b"withdraws-4711" in file.read_bytes() for file in tmp_path.iterdir())
    assert leaver.answer().status == 401
    cli("import", site.location, tmp_path / "old.csv")
    assert (survey.study.triplets().rows, len(survey.study.sources)) == (5, 1)


def test_undoing_an_import_takes_back_the_questions_on_its_items(cli, site, tmp_path):
    survey, person = site.survey(items=WORDS[:4], answers_per_participant=12), site.person()
    rows = [f"new {n},new {n + 1},apple 0,left" for n in range(20)]
    (tmp_path / "old.csv").write_text("\n".join(["anchor,left,right,choice", *rows]))
    cli("import", site.location, tmp_path / "old.csv")
    person.join()
    cli("undo-import", site.location)
    assert person.join().status == 200
    person.finish()
    assert survey.study.triplets().rows == 12


def test_a_backup_of_a_live_study_is_whole_by_itself(cli, site, tmp_path):
    site.survey(answers_per_participant=7)
    site.person().finish()
    copy = tmp_path / "copy.db"
    cli("backup", site.location, copy)
    assert [file.name for file in tmp_path.glob("copy*")] == ["copy.db"]
    with closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    with tp.Study(copy) as study:
        assert study.triplets().rows == 7 and Survey(study).current().settings.answers_per_participant == 7
    assert "someone" in cli("participants", copy).stdout
    assert "exists" in cli("backup", site.location, copy, status=2).stderr
    assert "be written" in cli("backup", site.location, tmp_path / "no" / "x.db", status=2).stderr


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    with site.service.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_no_mistake_is_made_up_from_the_default_of_a_faulty_key():
    with pytest.raises(InputError) as refusal:
        checked({"answers_per_participant": "many", "checks": 60, "end_after_failed_checks": 61}, "It")
    _, first, second = str(refusal.value).splitlines()
    assert 'answers_per_participant = "many"' in first and "61 is more than checks = 60" in second
