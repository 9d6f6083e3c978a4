"""Each kind of question through the JSON interface: what is asked, stored, checked, repeated and archived."""

from collections import Counter

import pytest

import triplet_pald as tp
from tests.survey.support import WORDS, log_in, on_sqlite, png, sensible_choice, stored, texts_of, toml_of
from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.survey.jobs import question_batch
from triplet_pald.survey.management import Survey
from triplet_pald.survey.pay import participant_rows
from triplet_pald.survey.settings_file import parse_settings
from triplet_pald.triplets import Reason

TASKS = {
    "CLOSER": {"question": "closer"},
    "ODD_ONE_OUT": {"question": "odd-one-out"},
    "MOST_CENTRAL": {"question": "most-central"},
    "NEAREST": {"question": "nearest", "options": 6, "picks": 3, "ordered": False},
    "RANKED": {"question": "nearest", "options": 4, "picks": 4},
}
each_kind = pytest.mark.parametrize("kind", TASKS)


@each_kind
def test_answers_are_stored_as_given_with_their_checks_and_repeats(site, kind):
    settings = {"answers_per_participant": 30, "repeats": 4, "checks": 3, "allow_skip": True}
    survey, person = site.survey(**TASKS[kind], **settings), site.person()
    given = []

    def choose(question):
        shown, choice = texts_of(question), sensible_choice(question)
        anchor = shown.pop(0) if "anchor" in question else None
        if not question["check"] and len(given) % 7 == 0:
            choice = "skip"
        picks = (
            choice
            if isinstance(choice, list)
            else {"left": [0], "right": [1], "skip": []}.get(choice, [choice])
        )
        given.append((kind, anchor, shown, picks))
        return choice

    assert person.finish(choose)["outcome"] == "complete"
    assert stored(survey) == given
    assert Counter(survey.study.triplets().answers().reason) == {
        Reason.RANDOM: 23,
        Reason.REPEAT: 4,
        Reason.CHECK: 3,
    }
    asked = Counter(
        (anchor, *sorted(shown)) for _, anchor, shown, _ in given if len({anchor, *shown}) > len(shown)
    )
    assert Counter(asked.values()) == {1: 19, 2: 4}
    [row] = participant_rows(survey.study)
    assert (row["pay"], row["answered"], row["failed_checks"]) == ("yes", 30, 0)


@on_sqlite
@each_kind
def test_failed_checks_end_a_session_without_pay(site, kind):
    survey = site.survey(**TASKS[kind], answers_per_participant=6, checks=2, end_after_failed_checks=2)

    def choose(question):
        choice, shown = sensible_choice(question), texts_of(question)
        if not question["check"]:
            return choice
        if "items" in question:
            return next(place for place in range(3) if shown[place] != shown[choice])
        return [(choice[0] + 1) % 4] if "options" in question else {"left": "right", "right": "left"}[choice]

    assert site.person().finish(choose)["outcome"] == "failed_checks"
    assert participant_rows(survey.study)[0]["pay"] == "no"


@on_sqlite
@each_kind
def test_a_study_goes_to_its_archive_and_back(site, kind, tmp_path):
    survey = site.survey(**TASKS[kind], answers_per_participant=30, checks=1, repeats=1)
    for number in range(3):
        site.person(f"person {number}").finish(sensible_choice)
    survey.study.export(tmp_path / "study.zip")
    copy = Survey(tp.Study())
    copy.study.import_answers(tmp_path / "study.zip")
    assert sorted(stored(copy)) == sorted(stored(survey))
    assert copy.current().settings == survey.current().settings
    first, second = survey.study.analyze(), copy.study.analyze()
    assert first.answers == second.answers == 87
    assert first.main_groups.equals(second.main_groups)


@on_sqlite
def test_only_the_picks_that_were_asked_for_are_taken(site):
    survey, person = site.survey(question="nearest", options=4), site.person()
    person.join()
    for choice in (
        [0],
        [0, 1, 2],
        [1, 1],
        [0, 4],
        [-1, 0],
        [],
        0,
        "left",
        "tie",
        "skip",
        [True, 0],
        [0.5, 1],
    ):
        assert person.answer(choice).status == 400, choice
    assert person.call("faults", question=person.state["question"]["id"], positions=[5]).status == 400
    assert not stored(survey)


@on_sqlite
def test_a_session_keeps_its_kind_and_ends_when_the_questions_run_out(site):
    survey, early, late = site.survey(items=WORDS[:5]), site.person("early"), site.person("late")
    early.join()
    survey.configure(toml_of(question="nearest", options=4))
    late.finish(sensible_choice)
    early.finish(sensible_choice)
    assert Counter(kind for kind, *_ in stored(survey)) == {"RANKED": 5, "CLOSER": 30}


@on_sqlite
def test_reporting_a_broken_item_is_no_short_way_to_the_code(site):
    items = [Item(str(red), None, png((red, 0, 0)), "image/png") for red in range(9)]
    site.survey(items=items, question="nearest")
    person = site.person()
    reply = person.call("faults", question=person.join().body["question"]["id"], positions=[8])
    assert reply.body["ending"]["outcome"] == "media_failed"


@on_sqlite
def test_a_grid_needs_its_items_and_gets_adaptive_sets_of_options(site):
    survey = site.survey(question="nearest", options=13, answers_per_participant=15)
    with pytest.raises(InputError, match="options = 15 needs at least 16 items, and there are 15"):
        survey.configure(toml_of(question="nearest", options=15))
    with pytest.raises(InputError, match="fewer than 14 items"):
        survey.retire(WORDS[:2])
    for number in range(4):
        site.person(f"person {number}").finish(sensible_choice)
    batch = question_batch(survey.study, 50, seed=0, options=5)
    assert {len(set(asked[:-1])) for asked in batch} == {6}
    assert Reason.ADAPTIVE in {asked[-1] for asked in batch}


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("options = 6", 'options is only for question = "nearest"'),
        ('question = "nearest"\npicks = 9', "picks = 9 is more than options = 8"),
        ('question = "nearest"\npicks = 8\nordered = false', "says nothing unless ordered"),
        ('question = "nearest"\nallow_tie = true', "allow_tie = true is not for"),
        ('question = "nearest"\noptions = 21', "options = 21: it should be less than or equal to 20"),
    ],
)
def test_settings_that_make_no_task_are_explained(toml, message):
    with pytest.raises(InputError, match=message):
        parse_settings(toml, "study.toml")


def test_init_sets_the_kind_and_the_wording_follows_later_edits(cli, tmp_path):
    study, words, toml = tmp_path / "study.db", tmp_path / "words.txt", tmp_path / "study.toml"
    words.write_text("\n".join(WORDS))
    cli("init", study, "--items", words, "--question", "nearest", "--options", "6", "--picks", "3")
    with tp.Study(study) as opened:
        survey = Survey(opened)
        assert (
            survey.current().settings.texts.prompt
            == "Pick the 3 closest to this one, the very closest first."
        )
        survey.configure(toml.read_text().replace("ordered = true", "ordered = false"))
        toml.write_text(toml.read_text().replace("picks = 3", "picks = 4"))
        cli("init", study, "--config", toml)
        assert survey.current().settings.texts.prompt == "Pick the 4 closest to this one."


@on_sqlite
def test_the_dashboard_counts_answers_names_their_task_and_gives_them_whole(site, tmp_path):
    survey = site.survey(question="odd-one-out", answers_per_participant=20)
    site.person("early").finish(sensible_choice)
    survey.configure(toml_of(question="nearest", answers_per_participant=10))
    site.person("late").finish(sensible_choice)
    log_in(site.client, site.service.database)
    assert (
        "30 answers (odd one out of 3: 20; nearest 2 of 8 in order: 10)"
        in site.client.get("/dashboard/").text
    )
    site.client.get("/dashboard/s/default/report")
    overview = site.client.get("/dashboard/s/default").text
    assert '<dd id="answered">30</dd>' in overview and "From 30 answers (" in overview
    (tmp_path / "answers.csv").write_bytes(site.client.get("/dashboard/s/default/downloads/answers.csv").data)
    assert tp.read_triplets(tmp_path / "answers.csv").tasks() == survey.answers_by_task()
