"""The dashboard's forms in Chromium: they lose nothing, undo nothing, and say what they did."""

import pytest
from playwright.sync_api import expect

from tests.survey.browsing import enter_dashboard
from tests.survey.support import (
    PASSWORD,
    WORDS,
    Person,
    png,
    sensible,
    sensible_choice,
    texts_of,
    toml_of,
    zipped,
)


@pytest.fixture
def page(shared_server, new_page):
    page = new_page()
    enter_dashboard(page, shared_server.url)
    return page


def open_tab(page, survey, tab):
    page.goto(survey.url.replace("/s/", "/dashboard/s/") + f"/{tab}")


def choose_file(page, label, name, content):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "x/y", "buffer": content})


def test_all_mistakes_come_at_once_and_the_chosen_file_stays(shared_server, page):
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Short name").fill("my study")
    page.get_by_label("Questions for each").fill("0")
    choose_file(page, "Or a file", "my words.txt", b"Cat\ncat\ndog\neel")
    page.get_by_role("button", name="Create").click()
    for words in ("short name", "answers_per_participant", "my words.txt, line 2", "“Similar names” keep"):
        expect(page.get_by_role("alert")).to_contain_text(words)
    assert "--" not in page.get_by_role("alert").inner_text()
    expect(page.get_by_label("Questions for each")).to_have_attribute("aria-invalid", "true")

    page.get_by_label("Short name").fill("my-study")
    page.get_by_label("Questions for each").fill("5")
    page.get_by_text("More options", exact=True).click()
    page.get_by_label("Similar names").select_option("keep")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_text("Created the study with 4 items")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Created the study")).to_have_count(0)


def test_a_zip_says_what_it_left_out_and_a_subfolder_adds_nothing_twice(live, page):
    survey = live(items=[])
    open_tab(page, survey, "items")
    whole = {"warm/1.png": png("red"), "warm/2.png": png("tan"), "cold/1.png": png("blue"), "notes.doc": "x"}
    choose_file(page, "Or a file", "all.zip", zipped(whole))
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("status")).to_contain_text("Added 3 items")
    expect(page.get_by_role("status")).to_contain_text("notes.doc")
    choose_file(page, "Or a file", "cold.zip", zipped({"cold/1.png": png("blue"), "cold/2.png": png("teal")}))
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("status")).to_have_text("Added 1 item. The study already had 1.")
    assert len(survey.study.items) == 4


def test_an_older_settings_tab_undoes_nothing_and_an_ended_login_loses_nothing(live, page):
    survey = live()
    open_tab(page, survey, "settings")
    survey.configure(toml_of(texts={"consent": "Newer terms"}, platform={"completion_code": "NEW"}))
    editor, apply = page.get_by_label("study.toml"), page.get_by_role("button", name="Check and apply")
    editor.fill(toml_of(platform={"completion_code": "MINE"}))
    apply.click()
    expect(page.get_by_role("alert")).to_contain_text("platform.completion_code changed elsewhere")

    editor.fill(toml_of(practice=7))
    page.context.clear_cookies()
    apply.click()
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Applied: practice changed. Kept")
    now = survey.current().settings
    assert (now.practice, now.texts.consent, now.platform.completion_code) == (7, "Newer terms", "NEW")


def test_answers_are_imported_as_their_preview_shows_and_can_be_taken_back(live, page):
    survey = live(items=["ash", "birch", "elm"])
    open_tab(page, survey, "data")
    table = "who,zug,zig,zag\n<b>p1</b>,ash,birch,elm\n<b>p1</b>,elm,birch,ash\n"
    choose_file(page, "A file of answers", "pilot.csv", table.encode())
    show, confirm = (page.get_by_role("button", name=name) for name in ("Show how it reads", "Import"))
    show.click()
    expect(page.get_by_role("alert")).to_contain_text("pilot.csv")
    assert "--" not in page.inner_text(".preview") and "/tmp" not in page.inner_text(".preview")
    expect(confirm).to_be_hidden()
    for column, role in {"who": "source", "zug": "anchor", "zig": "winner", "zag": "loser"}.items():
        page.locator(f"[name='role of {column}']").select_option(role)
    show.click()
    expect(page.locator(".preview li").first).to_have_text("<b>p1</b>: ash is closer to birch than to elm")
    assert not survey.study.triplets().rows
    confirm.click()
    expect(page.get_by_role("status")).to_contain_text("Added 2 answers")
    expect(page.get_by_role("status")).to_contain_text("pilot.csv: 2 rows")
    assert "/pilot.csv" not in page.get_by_role("status").inner_text()
    assert [found.label for found in survey.study.imports] == ["pilot.csv"]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Took back 2 answers")
    assert not survey.study.triplets().rows


def test_features_are_uploaded_and_a_mistake_in_them_is_explained(live, page):
    survey = live(items=["ash", "birch", "elm"])
    open_tab(page, survey, "data")
    choose_file(page, "A table of vectors", "vectors.csv", b"id,x,y\nash,0,1\nbirch,0,2\noak,5,5\n")
    page.get_by_role("button", name="Add features").click()
    expect(page.get_by_role("alert")).to_contain_text("oak")
    choose_file(page, "A table of vectors", "vectors.csv", b"id,x,y\nash,0,1\nbirch,0,2\nelm,5,5\n")
    page.get_by_role("button", name="Add features").click()
    expect(page.get_by_text("The items have 2 features each")).to_be_visible()
    assert survey.study.features.loc["elm"].tolist() == [5, 5]


def test_an_embedding_model_is_named_and_gives_the_items_their_features(live, page):
    pytest.importorskip("sentence_transformers", reason="needs the extra 'embeddings'")
    survey = live(items=["onion soup", "beef stew", "a penalty kick"])
    open_tab(page, survey, "data")
    page.get_by_role("button", name="Add features").click()
    expect(page.get_by_role("alert")).to_contain_text("name an embedding model")
    page.get_by_label("Or an embedding model").fill("sentence-transformers/all-MiniLM-L6-v2")
    page.get_by_role("button", name="Add features").click()
    expect(page.get_by_text("The items have 384 features each")).to_be_visible(timeout=180_000)
    soup, stew, kick = survey.study.features.to_numpy()
    assert soup @ stew > soup @ kick + 0.2


def test_a_grid_is_set_up_in_the_form_and_no_mistake_hides_another(shared_server, page):
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Short name").fill("in-a-grid")
    page.get_by_label("Texts, one to a line").fill("\n".join(WORDS))
    expect(page.get_by_label("Options shown")).to_be_hidden()
    page.get_by_label("Equally close").check()
    page.locator("[name=question]").select_option("nearest")
    page.locator("[name=ordered]").select_option("false")
    page.locator("[name='platform.name']").select_option("prolific")
    for label, value in (("Options shown", "6"), ("Picks among", "7"), ("Attention checks", "50")):
        page.get_by_label(label).fill(value)
    page.get_by_label("Places").fill("-1")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("alert")).to_contain_text("max_participants")
    for mistake in ("Prolific needs", "picks = 7 is more than options = 6", "too few ordinary questions"):
        expect(page.get_by_role("alert")).to_contain_text(mistake)
    page.get_by_label("Places").fill("0")
    for label, value in (("Completion code", "C0DE"), ("Picks among", "3"), ("Attention checks", "2")):
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Create").click()
    expect(page.locator("#task")).to_have_text("nearest 3 of 6")


def test_two_conditions_from_the_links_are_compared(shared_server, live, page):
    survey = live(items=WORDS[:10], answers_per_participant=25)
    for number in range(10):
        condition = "by number" if number % 2 else "people"
        person = Person(shared_server.post, f"rater {number}", survey.study.name)
        person.call("participants", external_id=person.external_id, consent=True, condition=condition)
        person.finish(by_number if number % 2 else sensible_choice)
    open_tab(page, survey, "raters")
    page.get_by_role("button", name="Compare").click()
    finding = "The sets of 5 and 5 raters judge differently"
    expect(page.get_by_role("status")).to_contain_text(finding, timeout=180_000)


def by_number(question):
    return sensible(*(f"any {word[-1]}" for word in texts_of(question)))
