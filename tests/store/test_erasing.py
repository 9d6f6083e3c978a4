"""An erased person is gone from the study, and stays gone."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sqlalchemy import text

import triplet_pald as tp
from tests.files.samples import survey, whose
from tests.store.support import FIRST_RELEASE, engine_for, load_first_release, python
from triplet_pald.store import erasures

NAME = "withdrew-9317"
TABLE = survey(120).replace("p0", NAME)
THEIRS = TABLE[TABLE["source"] == NAME]
TIMING = ["seconds", "answered_at"]


def stored_bytes(study, request):
    """All that the files of the study's database hold."""
    if study.database.path:
        files = study.database.path.parent.glob("study.db*")
    else:
        with study.database.maintaining() as connection:
            connection.execute(text("CHECKPOINT"))
            number = connection.scalar(text("SELECT oid FROM pg_database WHERE datname = current_database()"))
        files = Path(request.getfixturevalue("postgres").folder, "data", "base", str(number)).iterdir()
    return b"".join(file.read_bytes() for file in files).lower()


def test_no_trace_of_a_name_or_platform_id_is_left(database_url, request, tmp_path, cli):
    load_first_release(database_url)
    with tp.Study(database_url) as study:
        names = {"p1": "finished-0001", "p2": "finished-0001_retest", "p3": "other"}
        TABLE.replace(names).to_csv(table := tmp_path / f"Finished-0001 and {NAME}.csv", index=False)
        study.import_answers(table)
        study.exclude("other", f"same household as FINISHED-0001 and {NAME}, failed 2 checks")
        study.export(old := tmp_path / "old.csv")
        if not study.database.is_sqlite:
            with study.database.maintaining() as connection:
                connection.execute(text("ANALYZE"))
        assert b"finished-0001" in stored_bytes(study, request)
        before = len(study.triplets())

        cli("erase", database_url, "finished-0001", "--yes")
        study.erase(NAME)
        assert study.sources[-1].exclusion == "same household as [erased] and [erased], failed 2 checks"
        assert whose(study.triplets()).count(study.sources[-2].name) == 30
        after = len(study.triplets())
        assert 60 < before - after <= 65

        assert study.import_answers(table).added == 0
        study.exclude("p0", f"a friend of {NAME}")
        study.export(tmp_path / "new.zip", pseudonyms=False)
        with zipfile.ZipFile(tmp_path / "new.zip") as archive:
            left = b"".join(map(archive.read, archive.namelist())).lower() + stored_bytes(study, request)
        assert b"finished-0001" not in left
        assert NAME.encode() not in left
        assert NAME in old.read_text()


def shifted(table):
    return table.assign(answered_at=table["answered_at"] + pd.Timedelta(hours=2))


@pytest.mark.parametrize(
    "changed",
    [
        TABLE.drop(columns=TIMING),
        TABLE.drop(columns=TIMING)[::-1],
        TABLE.drop(columns=TIMING).replace(NAME, NAME.upper()),
        TABLE.drop(columns=TIMING).replace(NAME, "Withdrew 9317"),
        TABLE.drop(columns="seconds"),
        TABLE.drop(columns="answered_at"),
        TABLE.drop(columns="source"),
        TABLE.drop(columns=["source", "seconds"]),
        TABLE.drop(columns=["source", "answered_at"]),
        TABLE.drop(columns=["source", *TIMING]),
        THEIRS.drop(columns=["source", *TIMING]),
        shifted(TABLE).drop(columns="seconds"),
        TABLE.replace(NAME, "renamed"),
    ],
)
def test_erased_answers_do_not_return_from_a_changed_original(changed):
    study = tp.Study()
    study.import_answers(TABLE)
    study.erase(NAME)
    report = study.import_answers(changed, overlap="same")
    assert report.erased == 30
    assert {source.name for source in study.sources} <= {"p1", "p2", "p3", "unnamed"}


@pytest.mark.parametrize("pseudonyms", [False, True])
@pytest.mark.parametrize("dropped", [["answer_id"], ["answer_id", *TIMING]])
@pytest.mark.parametrize("odd_one_out", [False, True])
def test_erased_answers_do_not_return_from_a_changed_export(tmp_path, pseudonyms, dropped, odd_one_out):
    study = tp.Study()
    if odd_one_out:
        columns = {"anchor": "item1", "left": "item2", "right": "item3"}
        study.import_answers(TABLE.drop(columns="choice").assign(odd=TABLE["left"]).rename(columns=columns))
    else:
        study.import_answers(TABLE)
    study.export(tmp_path / "old.csv", pseudonyms=pseudonyms)
    study.erase(NAME)
    report = study.import_answers(pd.read_csv(tmp_path / "old.csv").drop(columns=dropped), overlap="same")
    assert report.erased == (60 if odd_one_out else 30)
    assert len(study.sources) == 3


def test_a_participants_answers_do_not_return_under_their_platform_id(tmp_path, cli):
    load_first_release(path := tmp_path / "study.db")
    exported = pd.read_csv(FIRST_RELEASE / "answers.csv")
    theirs = exported[exported["source"] == exported["source"][0]].assign(source="finished-0001")
    cli("erase", path, "finished-0001", "--yes")
    with tp.Study(path) as study:
        assert study.import_answers(theirs.drop(columns=["answer_id", *TIMING])).erased == len(theirs)


@pytest.mark.parametrize(
    "others",
    [
        THEIRS.drop(columns=TIMING).assign(source="twin"),
        shifted(THEIRS).assign(source="twin", seconds=THEIRS["seconds"] + 0.3),
        shifted(survey(200, 1, seed=1)).assign(source=NAME),
        survey(400, seed=2).drop(columns=["source", *TIMING]),
    ],
)
def test_other_peoples_like_answers_still_import(others):
    study = tp.Study()
    study.import_answers(TABLE)
    study.erase(NAME)
    report = study.import_answers(others)
    assert (report.added, report.erased) == (len(others), 0)


def test_a_fixed_duration_does_not_make_two_people_one():
    study = tp.Study()
    table = THEIRS.assign(seconds=1.5, answered_at="2024-03-14 09:30:02")
    study.import_answers(table)
    study.erase(NAME)
    assert study.import_answers(table.assign(source="twin")).added == 30


FULL_DISK = """
import resource, warnings
study = tp.Study(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]), resource.RLIM_INFINITY))
warnings.showwarning = lambda message, *_: print(message)
try:
    study.erase(sys.argv[2])
except tp.TripletPaldError as error:
    print("Failed:", error)
"""


@pytest.mark.parametrize(("room", "is_erased"), [(1000, False), (200_000, True)])
def test_erasing_on_a_full_disk_tells_the_truth(tmp_path, request, room, is_erased):
    with tp.Study(path := tmp_path / "study.db") as study:
        study.import_answers(TABLE)
        study.import_answers(survey(10_000, seed=1).assign(source="many"))
    told = python(FULL_DISK, path, NAME, room)
    assert told.startswith("The source and its answers are erased" if is_erased else "Failed:")
    with tp.Study(path) as study:
        assert (NAME not in whose(study.triplets())) == is_erased
        study.erase(NAME)
        assert NAME.encode() not in stored_bytes(study, request)
        with pytest.raises(tp.TripletPaldError, match="no source named"):
            study.erase(NAME)


def test_an_open_transaction_that_keeps_old_rows_is_reported(postgres, request, monkeypatch):
    monkeypatch.setattr(erasures, "_WAIT_SECONDS", 0.2)
    with tp.Study(url := postgres.new_database()) as study:
        study.import_answers(TABLE)
        with engine_for(url).connect().execution_options(isolation_level="REPEATABLE READ") as other:
            other.execute(text("SELECT 1"))
            with pytest.warns(UserWarning, match="transaction open"):
                study.erase(NAME)
        study.erase(NAME)
        assert NAME.encode() not in stored_bytes(study, request)


def test_another_person_whose_name_differs_only_in_case_keeps_their_answers():
    theirs = THEIRS.drop(columns=TIMING)
    other_way = theirs["choice"].replace({"left": "right", "right": "left"})
    namesake = theirs.assign(source="ann", choice=[*theirs["choice"][:20], *other_way[20:]])
    study = tp.Study()
    study.import_answers(theirs.assign(source="Ann"))
    study.erase("Ann")
    report = study.import_answers(namesake)
    assert (report.added, report.erased) == (30, 0)
