"""The grid for the nearest m of k, in Chromium: by touch, by keyboard and as a screen reader meets it."""

import pytest
from playwright.sync_api import expect

from tests.survey.browsing import answer, begin, code_on, proceed, reach, ready, shown_id
from tests.survey.support import WORDS, png, stored, wav
from triplet_pald.items import Item
from triplet_pald.survey.pay import participant_rows
from triplet_pald.survey.texts import Texts


def option(page, position):
    return page.locator(f"[data-choice='{position}']")


def pressed(page):
    return [int(button.get_attribute("data-choice")) for button in page.locator("[aria-pressed=true]").all()]


def send(page):
    answer(page, page.locator(".picking .primary").click)


def open_grid(live, page, **settings):
    survey = live(**{"question": "nearest", "answers_per_participant": 1} | settings)
    begin(page, survey.url)
    ready(page)
    return survey


def test_picks_by_touch_can_be_taken_back_and_count_only_once_sent(live, new_page, axe):
    page = new_page("phone")
    survey = open_grid(live, page, picks=3)
    anchor, *options = page.locator(".words").all_inner_texts()
    for position in (5, 0, 7):
        option(page, position).tap()
    option(page, 2).tap()
    expect(page.get_by_role("status")).to_contain_text("take it back first")
    option(page, 5).tap()
    assert page.locator(".picked .mark").all_inner_texts() == ["1", "2"]
    page.get_by_role("button", name="Send").tap(force=True)
    expect(page.get_by_role("status")).to_have_text("Pick 3 before you send.")
    page.get_by_role("button", name="Undo").tap()
    assert pressed(page) == [0]
    option(page, 6).tap()
    option(page, 1).tap()
    assert not axe(page) and not stored(survey)
    assert page.evaluate("[document.documentElement.scrollWidth, document.body.scrollHeight <= 640]") == [
        360,
        True,
    ]
    answer(page, page.get_by_role("button", name="Send").tap)
    reach(page, "ending")
    assert stored(survey) == [("RANKED", anchor, options, [0, 6, 1])]


def test_a_ranking_by_keyboard_is_announced_step_by_step(live, new_page):
    page = new_page()
    survey = open_grid(live, page, options=4, picks=4, answers_per_participant=2)
    expect(page.get_by_role("heading", name="Question 1 of 2. Pick them all in turn")).to_be_focused()
    words = page.locator(".grid .words").all_inner_texts()
    spoken = page.locator("[aria-live=polite]")
    for key in ("ArrowDown", "Enter", "Tab", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(spoken).to_have_text(f"Option 2, {words[1]}: picked. 1 of 4 picked")
    group = page.get_by_role("group", name="Pick them all in turn")
    expect(group.get_by_role("button", name=f"Option 2 {words[1]} Rank 1", pressed=True)).to_be_focused()
    page.keyboard.press("Backspace")
    expect(spoken).to_have_text(f"Option 2, {words[1]}: taken back. 0 of 4 picked")
    page.keyboard.type("4193")
    for _ in range(2):
        page.keyboard.down("2")
    answer(page, lambda: page.keyboard.down("Enter"))
    ready(page)
    page.keyboard.down("Enter")
    assert not pressed(page)
    page.keyboard.up("Enter")
    for key in ["Tab", "Enter"] * 4 + ["Tab", "Tab"]:
        page.keyboard.press(key)
    answer(page, lambda: page.keyboard.press("Enter"))
    reach(page, "ending")
    assert [picks for *_, picks in stored(survey)] == [[3, 0, 2, 1], [0, 1, 2, 3]]


def test_a_tall_grid_of_images_keeps_its_anchor_and_its_buttons_in_view(live, new_page, axe):
    page = new_page("phone")
    items = [Item(str(red), None, png((red, 0, 0)), "image/png") for red in range(21)]
    open_grid(live, page, items=items, options=20, ordered=False)
    for key in ["Tab"] + ["ArrowDown"] * 6 + ["ArrowRight", "Space"]:
        page.keyboard.press(key)
    assert pressed(page) == [19] and page.inner_text(".picked .mark") == "✓"
    anchor, last, bar = (page.locator(part).bounding_box() for part in ("#anchor", ".picked", ".picking"))
    assert 0 <= anchor["y"] < anchor["y"] + anchor["height"] < last["y"]
    assert last["y"] + last["height"] <= bar["y"] < bar["y"] + bar["height"] <= 640
    assert min(last["width"], last["height"]) >= 44 and not axe(page)


def test_every_clip_is_heard_before_picks_are_sent(live, new_page, axe):
    page = new_page("phone")
    items = [Item(str(level), None, wav(level, 0.2), "audio/wav") for level in range(5)]
    survey = open_grid(live, page, items=items, options=3, picks=1)
    option(page, 0).tap()
    option(page, 2).tap()
    page.get_by_role("button", name="Send").tap()
    expect(page.get_by_role("status")).to_contain_text("Play every clip")
    assert not axe(page) and page.evaluate("document.documentElement.scrollWidth") == 360
    for player in page.locator("audio").all():
        player.evaluate("audio => new Promise(ended => { audio.onended = ended; audio.play(); })")
    send(page)
    reach(page, "ending")
    assert [picks for *_, picks in stored(survey)] == [[2]]


def test_practice_a_check_and_answers_given_offline(live, new_page):
    texts = dict.fromkeys(Texts.model_fields, "字") | {"check_prompt": "查"}
    settings = {"practice": 1, "answers_per_participant": 3, "checks": 1, "allow_skip": True, "title": "字"}
    items = [chr(0x4E00 + number) for number in range(9)]
    survey, page = live(items=items, question="nearest", options=5, texts=texts, **settings), new_page()
    page.goto(survey.url)
    proceed(page, "consent")
    proceed(page, "instructions")
    ready(page)
    page.keyboard.type("12")
    assert not any(letter.isascii() and letter.isalpha() for letter in page.inner_text("body"))
    send(page)
    proceed(page, "practice_done")
    page.route("**/answers", lambda route: route.abort())
    given = []
    for _ in range(3):
        ready(page)
        anchor, *options = page.locator(".words").all_inner_texts()
        picks = [options.index(anchor)] if "查" in page.inner_text("h2") else [4, 2]
        for position in picks:
            option(page, position).click()
        given.append(("RANKED", anchor, options, picks))
        send(page)
        page.reload()
    page.unroute_all(behavior="wait")
    assert code_on(page) and stored(survey) == given
    [row] = participant_rows(survey.study)
    assert (row["pay"], row["answered"], row["failed_checks"]) == ("yes", 3, 0)


def test_a_broken_option_replaces_the_question(live, new_page):
    items = [Item(str(red), None, png((red, 0, 0)), "image/png") for red in range(12)]
    survey, page = live(items=items, question="nearest"), new_page()
    with page.expect_response("**/participants") as welcome:
        page.goto(survey.url)
        proceed(page, "consent")
    first = welcome.value.json()["question"]
    page.route(f"**{first['options'][7]['url']}", lambda route: route.fulfill(status=404))
    page.reload()
    proceed(page, "instructions")
    ready(page)
    assert shown_id(page) != first["id"] and first["options"][7]["url"] not in page.content()


@pytest.mark.parametrize("kind", ["most-central", "odd-one-out"])
def test_one_of_three_is_stored_as_it_was_shown(live, new_page, kind):
    survey, page = live(items=WORDS, question=kind, answers_per_participant=1), new_page()
    begin(page, survey.url)
    shown = page.locator(".words").all_inner_texts()
    answer(page, lambda: page.keyboard.press("2"))
    reach(page, "ending")
    assert stored(survey) == [(kind.upper().replace("-", "_"), None, shown, [1])]
