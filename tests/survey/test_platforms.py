"""Each platform's round trip, from a stand-in for its site through the survey and back."""

from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.survey import platforms
from tests.survey.browsing import answer, code_on, enter_dashboard, proceed, reach
from tests.survey.support import Person, png
from triplet_pald.items import Item
from triplet_pald.survey.pay import participant_rows

PROLIFIC = "https://app.prolific.com"


def recruit(platform, survey, page):
    """Give the platform the link that `serve` and the dashboard show, and arrive from it."""
    platform.study_url = survey.url + survey.current().settings.platform.link_ending

    def to_the_stand_in(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(PROLIFIC, platform.site)))

    page.route(f"{PROLIFIC}/**", to_the_stand_in)
    page.goto(f"{platform.site}/start")


@pytest.mark.parametrize(
    ("kind", "screen", "outcomes"),
    [
        (platforms.Prolific, "desktop", ["returned", "awaiting review"]),
        (platforms.Sona, "phone", ["started", "credited"]),
        (platforms.Connect, "phone", ["started", "completed"]),
        (platforms.Questionnaire, "phone", ["no_consent", "complete"]),
    ],
)
def test_one_who_declines_and_one_who_finishes_get_back_to_the_platform(
    live, new_page, kind, screen, outcomes
):
    with platforms.running(kind) as platform:
        survey = live(answers_per_participant=2, practice=1, checks=1, platform=platform.settings())
        page = new_page(screen)
        recruit(platform, survey, page)
        page.get_by_role("button", name="No, thanks").click()
        reach(page, "ending")
        if page.get_by_role("link").count():
            page.get_by_role("link").click()
            expect(page.get_by_text("Welcome back")).to_be_visible()

        recruit(platform, survey, page)
        proceed(page, "consent")
        proceed(page, "instructions")
        answer(page)
        proceed(page, "practice_done")
        for side in ("right", "left"):
            reach(page, "question")
            assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
            assert "C0DE" not in page.content() and "f00dfeed" not in page.content()
            answer(page, page.locator(f"[data-choice={side}]").tap if screen == "phone" else None)
        assert code_on(page) and survey.study.triplets().rows == 2
        if screen == "phone":
            page.get_by_role("link").tap()
        expect(page.get_by_text("Welcome back")).to_be_visible()
    assert list(platform.outcomes.values()) == outcomes
    [row] = participant_rows(survey.study)
    assert (row["platform_id"], row["pay"]) == (list(platform.outcomes)[1], "yes")


@pytest.mark.parametrize("method", ["redirect", "completion_code"])
def test_connect_hears_of_completion_only_from_those_who_pass_the_checks(live, new_page, method):
    with platforms.running(platforms.Connect) as connect:
        by_code = {"name": "cloudresearch", "completion_code": connect.CODE}
        settings = connect.settings() if method == "redirect" else by_code
        survey = live(answers_per_participant=2, checks=1, end_after_failed_checks=1, platform=settings)
        page = new_page()
        for is_attentive in (False, True):
            recruit(connect, survey, page)
            proceed(page, "consent")
            proceed(page, "instructions")
            while page.wait_for_selector(".question, #code").get_attribute("data-question"):
                anchor, left, _ = page.locator(".words").all_inner_texts()
                side = "left" if (left == anchor) == is_attentive else "right"
                with page.expect_response("**/answers") as reply:
                    answer(page, page.locator(f"[data-choice={side}]").click)
                if reply.value.json()["ending"]:
                    reach(page, "ending")
            connect.enter_code(list(connect.outcomes)[-1], code_on(page))
            if page.get_by_role("link").count():
                page.get_by_role("link").click()
                expect(page.get_by_text("Welcome back")).to_be_visible()
    assert list(connect.outcomes.values()) == ["started", "completed"]


def test_prolific_takes_the_pay_lists_as_they_are(cli, shared_server, live, new_page):
    prolific = platforms.Prolific("")
    survey, page = (
        live(answers_per_participant=1, cost_per_participant=1.5, platform=prolific.settings()),
        new_page(),
    )
    paid, unfinished = prolific.new_id(), prolific.new_id()
    prolific.outcomes = {paid: "awaiting review", unfinished: "started"}
    Person(shared_server.post, unfinished, survey.study.name).join()
    for who in (paid, f"{unfinished},99"):
        Person(shared_server.post, who, survey.study.name).finish()

    enter_dashboard(page, shared_server.url)
    page.goto(survey.url.replace("/s/", "/dashboard/s/") + "/payments")
    prolific.approve_in_bulk(page.get_by_label("Those to pay").input_value())
    assert prolific.outcomes == {paid: "approved", unfinished: "started"}
    expect(page.get_by_text("cannot be Prolific's: 1")).to_be_visible()
    page.get_by_label("Bonus for each").fill("0.4")
    with page.expect_navigation():
        page.get_by_role("button", name="Use this amount").click()
    assert prolific.pay_bonuses(page.get_by_label("Each id with").input_value()) == {paid: Decimal("0.40")}
    printed = cli("participants", shared_server.location, "--name", survey.study.name, "--prolific", "bonus")
    assert prolific.pay_bonuses(printed.stdout) == {paid: Decimal("1.50")}


def test_a_placeholder_that_was_not_filled_in_is_no_id(live, new_page):
    survey, page = live(platform={"name": "prolific", "completion_code": "YES"}), new_page()
    page.goto(f"{survey.url}?PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}")
    assert code_on(page) == "NO-ID"


@pytest.mark.parametrize(("screen", "kind"), [("phone", "closer"), ("desktop", "odd-one-out")])
def test_no_step_has_a_serious_violation_of_accessibility(live, new_page, axe, screen, kind):
    items = [Item("a word"), *(Item(colour, None, png(colour), "image/png") for colour in ("red", "tan"))]
    settings = {"practice": 1, "answers_per_participant": 1, "allow_tie": True, "allow_skip": True}
    survey, page = live(items=items, question=kind, **settings), new_page(screen)
    page.goto(f"{survey.url}/preview/{survey.current().preview_key}")
    for step in ("consent", "instructions", "practice", "practice_done", "question", "ending"):
        reach(page, step)
        assert not axe(page)
        if step != "ending":
            answer(page) if step in ("practice", "question") else proceed(page, step)
