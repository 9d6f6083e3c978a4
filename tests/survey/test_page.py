"""The participant's page in Chromium, against the production server."""

import json
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.survey.browsing import answer, begin, code_on, proceed, reach, ready, shown_id
from tests.survey.support import WORDS, sensible, stored, toml_of
from triplet_pald.survey.texts import Texts
from triplet_pald.triplets import Choice

DONE = {"completion_code": "DONE42"}


def test_answers_given_in_a_browser_come_out_of_analyze(cli, serve, new_page, tmp_path):
    words, study = WORDS[:3] + WORDS[5:8], tmp_path / "study.db"
    (tmp_path / "items.txt").write_text("\n".join(words))
    cli("init", study, "--items", tmp_path / "items.txt")
    server, pages = serve(study), {"clicks": new_page(), "keys": new_page()}
    for person, page in pages.items():
        page.goto(f"{server.url}/s/default?id={person}")
        proceed(page, "consent")
        proceed(page, "instructions")
        answer(page)
        answer(page)
        proceed(page, "practice_done")
    for _ in range(50):
        for person, page in pages.items():
            reach(page, "question")
            side = sensible(*page.locator(".words").all_inner_texts())
            press = partial(page.keyboard.press, f"Arrow{side.title()}")
            answer(page, press if person == "keys" else page.locator(f"[data-choice={side}]").click)
    assert [len(code_on(page)) for page in pages.values()] == [8, 8]
    assert server.stop() == 0
    found = json.loads(cli("analyze", study, "--json").stdout)
    assert found["answers"] == 100
    assert found["strong_ties"] and all(tie["a"][0] == tie["b"][0] for tie in found["strong_ties"])


def test_the_code_waits_for_every_answer_and_no_question_waits_for_the_server(live, new_page):
    survey, page, held = live(answers_per_participant=3, platform=DONE), new_page(), []
    begin(page, survey.url)
    page.route("**/answers", lambda route: held.append(route))
    for _ in range(3):
        answer(page)
    expect(page.get_by_text("Saving your answers")).to_be_visible()
    assert "DONE42" not in page.content() and not survey.study.triplets().rows
    page.unroute("**/answers")
    assert code_on(page) == "DONE42" and survey.study.triplets().rows == 3


def test_a_reload_going_back_a_second_tab_and_a_second_device_resume(live, new_page):
    survey, page = live(answers_per_participant=5, platform=DONE), new_page()
    url = f"{survey.url}?id=ada"
    begin(page, url)

    def step(on, number):
        expect(on.locator("#count")).to_have_text(f"Question {number} of 5")
        with on.expect_response("**/answers"):
            answer(on)

    step(page, 1)
    page.reload()
    step(page, 2)
    page.goto(url.split("/s/")[0] + "/health")
    page.go_back()
    step(page, 3)
    for number, other in enumerate([page.context.new_page(), new_page("phone")], 4):
        other.goto(url)
        step(other, number)
    answer(page)  # This tab still shows a question that the others have answered.
    assert code_on(page) == "DONE42" and survey.study.triplets().rows == 5
    again = new_page()
    again.goto(url)
    assert code_on(again) == "DONE42"


def test_a_double_click_or_a_held_key_answers_one_question(live, new_page):
    survey, page = live(), new_page()
    begin(page, survey.url)
    # The second click comes as soon as the next question is there to take it.
    second_click = """new MutationObserver((_, observer) => {
      observer.disconnect();
      document.querySelector("[data-choice=left]").dispatchEvent(new MouseEvent("click", {detail: 2}));
    }).observe(document.getElementById("view"), {childList: true})"""
    page.evaluate(second_click)
    answer(page)
    answer(page, lambda: page.keyboard.down("ArrowRight"))
    ready(page)
    for _ in range(10):
        page.keyboard.down("ArrowRight")
    page.wait_for_timeout(300)
    expect(page.locator("#count")).to_have_text("Question 3 of 50")
    assert list(survey.study.triplets().choice) == [Choice.LEFT, Choice.RIGHT]


@pytest.mark.parametrize(
    "failure", ["no connection", "lost reply", "server error", "captive portal", "no study"]
)
def test_a_failed_request_is_retried_even_across_a_reload(live, new_page, failure):
    survey, page = live(answers_per_participant=4), new_page()
    begin(page, survey.url)
    failures = {
        "no connection": lambda route: route.abort(),
        "lost reply": lambda route: (route.fetch(), route.abort()),
        "server error": lambda route: route.fulfill(status=503, json={"error": "store_unavailable"}),
        "no study": lambda route: route.fulfill(status=404, json={"error": "not_found"}),
        "captive portal": lambda route: route.fulfill(
            status=200, body="<h1>Log in to the hotel's network</h1>"
        ),
    }
    page.route("**/answers", failures[failure])
    answer(page, lambda: page.keyboard.press("ArrowRight"))
    answer(page, lambda: page.keyboard.press("ArrowRight"))
    expect(page.get_by_role("status")).to_contain_text("keep trying")
    page.reload()
    # After a lost reply the server has the first answer, and the page still holds it. It counts once.
    expect(page.locator("#count")).to_have_text("Question 3 of 4")
    answer(page)
    answer(page)
    page.unroute_all(behavior="wait")
    reach(page, "ending")
    assert list(survey.study.triplets().choice) == [Choice.RIGHT, Choice.RIGHT, Choice.LEFT, Choice.LEFT]
    expect(page.get_by_role("status")).to_be_empty()


def test_no_address_skips_consent(live, new_page):
    survey, page = live(), new_page()
    page.goto(f"{survey.url}?id=ada&consent=true&step=question#question")
    reach(page, "consent")
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="No, thanks").click()
    assert code_on(page) == "NO-CONSENT" and not survey.study.sources


def test_consent_is_asked_again_if_it_was_reworded_meanwhile(live, new_page):
    survey, page = live(), new_page()
    page.goto(survey.url)
    reach(page, "consent")
    survey.configure(toml_of(texts={"consent": "New terms"}))
    proceed(page, "consent")
    expect(page.get_by_text("New terms")).to_be_visible()
    assert not survey.study.sources


def test_cookies_and_storage_are_not_needed(live, new_page):
    survey, page = live(answers_per_participant=2), new_page()
    page.add_init_script(
        "Object.defineProperty(window, 'localStorage', {get() { throw new Error('blocked') }})"
    )
    begin(page, survey.url)
    with page.expect_response("**/answers"):
        answer(page)
    page.reload()
    answer(page)
    reach(page, "ending")
    assert not page.context.cookies() and len(survey.study.sources) == 1


def test_running_out_and_a_full_study_both_end_with_a_code(live, new_page):
    survey = live(items=WORDS[:3], max_participants=1, platform=DONE | {"turned_away_code": "NOROOM"})
    page, late = new_page(), new_page()
    begin(page, survey.url)
    for _ in range(3):
        answer(page)
    late.goto(survey.url)
    assert (code_on(page), code_on(late)) == ("DONE42", "NOROOM")
    expect(late.get_by_text("return the study")).to_be_visible()


def test_any_script_works_and_markup_stays_text(live, new_page):
    items = ["قطة", "猫 🐈", "<img src=x onerror=alert(1)></script>"]
    texts = {
        "prompt": "أيهما أقرب؟",
        "consent": "**موافقة** <script>alert(1)</script> [x](javascript:alert(1))",
    }
    survey, page = live(items=items, language="ar", title="</script>دراسة", texts=texts), new_page()
    page.goto(survey.url)
    expect(page.locator(".prose strong")).to_have_text("موافقة")
    assert page.locator(".prose script, .prose a").count() == 0 and page.title() == "</script>دراسة"
    begin(page, survey.url)
    assert sorted(page.locator(".words").all_inner_texts()) == sorted(items)
    assert page.get_attribute("html", "dir") == "rtl"
    left, right = (page.locator(f"[data-choice={side}]").bounding_box()["x"] for side in ("left", "right"))
    assert left < right


def test_every_word_can_be_replaced(live, new_page):
    texts = dict.fromkeys(Texts.model_fields, "字")
    settings = {
        "practice": 1,
        "answers_per_participant": 2,
        "checks": 1,
        "allow_tie": True,
        "allow_skip": True,
    }
    survey = live(
        items=list("一二三四"), title="字", texts=texts, platform={"completion_code": "1"}, **settings
    )
    page = new_page()
    page.goto(survey.url)
    for step in ("consent", "instructions", "practice", "practice_done", "question", "question", "ending"):
        reach(page, step)
        assert not any(letter.isascii() and letter.isalpha() for letter in page.inner_text("body"))
        if step != "ending":
            answer(page) if step in ("practice", "question") else proceed(page, step)


def test_the_whole_survey_by_tab_and_enter(live, new_page):
    survey, page = live(question="odd-one-out", answers_per_participant=2, allow_skip=True), new_page()
    page.goto(survey.url)

    def press(tabs):
        for key in ["Tab"] * tabs + ["Enter"]:
            page.keyboard.press(key)

    for step in ("consent", "instructions"):
        reach(page, step)
        press(1)
    reach(page, "question")
    expect(page.get_by_role("heading", name="Question 1 of 2. Which is the odd one out?")).to_be_focused()
    odd = page.locator(".words").all_inner_texts()[2]
    answer(page, lambda: press(3))
    assert shown_id(page)
    answer(page, lambda: press(4))
    reach(page, "ending")
    chosen, skipped = stored(survey)
    assert (chosen[2][2], chosen[3], skipped[3]) == (odd, [2], [])


@pytest.mark.parametrize("reloads", [False, True])
def test_answers_given_offline_are_stored_after_the_study_has_closed(live, new_page, reloads):
    survey, page = live(answers_per_participant=4, platform=DONE), new_page()
    begin(page, survey.url)
    page.route("**/answers", lambda route: route.abort())
    for _ in range(4):
        answer(page)
    survey.set_state("closed")
    if reloads:
        page.reload()
    expect(page.get_by_text("Saving your answers")).to_be_visible()
    page.unroute_all(behavior="wait")
    assert code_on(page) == "DONE42" and survey.study.triplets().rows == 4
    expect(page.get_by_text("All your answers are saved")).to_be_visible()


def test_only_the_advertised_keys_answer_and_a_second_press_is_no_answer(live, new_page):
    survey, page = live(question="odd-one-out", answers_per_participant=2), new_page(hurried=False)
    begin(page, survey.url)
    ready(page)
    first = shown_id(page)
    for key in ("ArrowDown", "ArrowUp", "ArrowLeft", "PageDown"):
        page.keyboard.press(key)
    assert shown_id(page) == first
    page.evaluate("""new MutationObserver((_, observer) => {
      observer.disconnect();
      setTimeout(() => {
        dispatchEvent(new KeyboardEvent("keydown", {key: "3"}));
        document.querySelector(".options button").click();
      }, 50);
    }).observe(document.getElementById("view"), {childList: true})""")
    answer(page, lambda: page.keyboard.press("3"))
    ready(page)
    expect(page.locator("#count")).to_have_text("Question 2 of 2")
    answer(page)
    reach(page, "ending")
    assert survey.study.triplets().seconds.min() >= 0.24


def test_an_answer_that_the_server_refuses_is_reported_and_asked_again(live, new_page):
    survey, page = live(answers_per_participant=2), new_page()
    begin(page, survey.url)
    first = shown_id(page)
    page.route("**/answers", lambda route: route.fulfill(status=404, json={"error": "not_issued"}), times=1)
    page.click("[data-choice=left]")
    expect(page.get_by_role("status")).to_contain_text("could not be saved")
    expect(page.locator(".question")).to_have_attribute("data-question", first)
    answer(page)
    expect(page.get_by_role("status")).to_be_empty()


def test_long_texts_and_notices_fit_a_small_phone(live, new_page):
    items = ["Yes", "Unconstitutionally counterrevolutionary ideas " * 5, "A sentence of a middling length"]
    consent = "Terms:\n\n    " + "an indented line " * 12 + "\n\n" + "| wide " * 20 + "|\n" + "|-" * 20 + "|"
    survey, page = live(items=items, texts={"consent": consent}), new_page("phone")
    page.goto(survey.url)
    reach(page, "consent")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    begin(page, survey.url)
    upper, lower = (page.locator(f"[data-choice={side}]").bounding_box() for side in ("left", "right"))
    assert upper["width"] == lower["width"] > 300 and lower["y"] > upper["y"] + upper["height"]
    assert page.locator(".card", has_text="Yes").bounding_box()["height"] < 100
    page.route("**/answers", lambda route: route.abort())
    answer(page)
    expect(page.get_by_role("status")).to_contain_text("offline")
    progress = page.locator("#progress").bounding_box()
    assert progress["y"] + progress["height"] < page.get_by_role("status").bounding_box()["y"] < 640


def test_those_who_cannot_or_will_not_take_part_are_told_what_is_true(live, new_page):
    survey, page = live(answers_per_participant=2, platform=DONE), new_page()
    second, third = page.context.new_page(), page.context.new_page()
    for tab in (second, third):
        tab.goto(f"{survey.url}?id=ada")
        reach(tab, "consent")
    begin(page, f"{survey.url}?id=ada")
    answer(page)
    second.get_by_role("button", name="No, thanks").click()
    expect(second.locator(".prose")).to_contain_text("answers that you gave there are stored")
    answer(page)
    reach(page, "ending")
    third.get_by_role("button", name="No, thanks").click()
    assert code_on(third) == "DONE42"

    for state, words in (("paused", "Try again later"), ("closed", "has ended")):
        survey.set_state(state)
        page.goto(f"{survey.url}?id=late")
        expect(page.locator(".prose")).to_contain_text(words)
    assert "later" not in page.inner_text(".prose")


def test_an_attention_check_offers_no_button_that_would_fail_it(live, new_page):
    survey, page = live(answers_per_participant=2, checks=1, allow_skip=True, allow_tie=True), new_page()
    begin(page, survey.url)
    buttons = {}
    for _ in range(2):
        ready(page)
        buttons["attention check" in page.inner_text("h2")] = page.locator(".question button").count()
        answer(page)
    assert buttons == {True: 2, False: 4}


def test_a_condition_comes_from_the_link_of_the_first_visit(live, new_page):
    survey, page = live(), new_page()
    begin(page, f"{survey.url}?id=ada&condition=experts")
    page.goto(f"{survey.url}?id=ada&condition=novices")
    reach(page, "instructions")
    begin(page, f"{survey.url}?id=bob")
    assert [source.condition for source in survey.study.sources] == ["experts", None]
