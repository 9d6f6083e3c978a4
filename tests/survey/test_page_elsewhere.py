"""The participant's page in Firefox and in WebKit."""

from tests.other_browsers import ARROW_RIGHT, other_browser  # noqa: F401
from tests.survey.support import png, stored
from triplet_pald.items import Item
from triplet_pald.triplets import Choice


def test_a_participant_gets_from_consent_to_the_code(live, other_browser):  # noqa: F811
    items = [Item("a word"), *(Item(colour, None, png(colour), "image/png") for colour in ("red", "tan"))]
    survey = live(items=items, answers_per_participant=2, platform={"completion_code": "DONE42"})
    other_browser.goto(f"{survey.url}?id=ada")
    for step in ("consent", "instructions"):
        other_browser.click(f"[data-step={step}] button.primary")
    other_browser.click("[data-choice=left]:not([aria-disabled])")
    other_browser.wait_for("progress[value='1']")
    other_browser.wait_for(".options button:not([aria-disabled])")
    assert other_browser.evaluate("[...document.images].map((image) => image.naturalWidth)") == [160, 160]
    other_browser.press(ARROW_RIGHT)
    assert other_browser.text("#code") == "DONE42"
    assert list(survey.study.triplets().choice) == [Choice.LEFT, Choice.RIGHT]


def test_picks_in_a_grid_are_taken_back_and_sent(live, other_browser):  # noqa: F811
    survey = live(question="nearest", answers_per_participant=1, platform={"completion_code": "DONE42"})
    other_browser.goto(f"{survey.url}?id=ada")
    for step in ("consent", "instructions"):
        other_browser.click(f"[data-step={step}] button.primary")
    for position in (3, 6, 3, 1):
        other_browser.click(f"[data-choice='{position}']:not([aria-disabled])")
    other_browser.click(".picking .primary:not([aria-disabled])")
    assert other_browser.text("#code") == "DONE42"
    assert [picks for *_, picks in stored(survey)] == [[6, 1]]
