"""Every word that a participant can see, in English until replaced."""

from typing import Annotated

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]

NUMBER_KEYS = 9
"""A grid of up to so many options has a key for each."""

_HOW_IT_WORKS = "## How it works\n\n{}\n\nThere are no right or wrong answers. Go with your first impression."
_AMONG_THREE = {"keys": "Click or tap, or press 1, 2 or 3.", "tie": "All equally alike"}


def texts_for(question: str, options: int, picks: int, ordered: bool) -> dict[str, str]:
    """The usual texts of a kind of question, where they differ from those of "closer"."""
    if question == "odd-one-out":
        task = "Each question shows three items. Choose the one that is least like the other two."
        return _AMONG_THREE | {
            "instructions": _HOW_IT_WORKS.format(task),
            "prompt": "Which is the odd one out?",
            "check_prompt": "This is an attention check. Two of these are identical: choose the other one.",
        }
    if question == "most-central":
        task = "Each question shows three items. Choose the one that is most like the other two."
        return _AMONG_THREE | {
            "instructions": _HOW_IT_WORKS.format(task),
            "prompt": "Which is most like the other two?",
            "check_prompt": "This is an attention check. Two of these are identical: choose one of the two.",
        }
    return _grid_texts(options, picks, ordered) if question == "nearest" else {}


def _grid_texts(options: int, picks: int, ordered: bool) -> dict[str, str]:
    if picks == 1:
        prompt = "Pick the closest to this one."
    elif picks == options:
        prompt = "Pick them all in turn, from the closest to this one to the farthest."
    else:
        prompt = f"Pick the {picks} closest to this one{', the very closest first' if ordered else ''}."
    task = (
        f"Each question shows one item at the top and {options} below it. "
        f"{prompt.replace('this one', 'the one at the top')} To take a pick back, choose it again. "
        "When you are content, press Send."
    )
    keys = f"press 1 to {options}" if options <= NUMBER_KEYS else "use the arrow keys and Space"
    return {
        "instructions": _HOW_IT_WORKS.format(task),
        "prompt": prompt,
        "check_prompt": "This is an attention check. Pick only the option that is identical to this one.",
        "keys": f"Click or tap, or {keys}. Backspace takes the last pick back.",
        "choose": "Pick",
        "play_first": "Play every clip through before you send.",
    }


def _page(default: str, about: str) -> str:
    return Field(default, description=f"{about} Markdown.")


class Texts(BaseModel):
    """The `[texts]` of study.toml. Each way out of the survey has a page under its own name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    consent: Text = _page(
        "## Before you begin\n\nIn this study you will judge how similar things are to each other.\n\n"
        "We record your choices, how long they take and, if you came from a recruiting platform, your id "
        "there. Taking part is voluntary, and you can stop at any time by closing this page.",
        "The first page. Put your own approved consent form here.",
    )
    instructions: Text = _page(
        _HOW_IT_WORKS.format(
            "Each question shows one item at the top and two below it. Choose the one below that is more "
            "like the one at the top."
        ),
        "Shown after consent.",
    )
    prompt: Text = Field(default="Which is closer to this one?", description="Above every question.")
    check_prompt: Text = Field(
        default="This is an attention check. Choose the option that is identical to this one.",
        description="Above an attention check. Platforms ask that it says outright what to do.",
    )
    practice_done: Text = _page("## Practice is over\n\nFrom now on your answers count.", "After practice.")
    complete: Text = _page("## Thank you\n\nAll your answers are saved.", "The end.")
    closed: Text = _page(
        "## Thank you\n\nThe study has just closed, so there are no more questions. Your part is complete.",
        "For those still answering when you close the study.",
    )
    no_consent: Text = _page(
        "## You are not taking part\n\nNothing was recorded. If you came from a recruiting platform, go back "
        "there and return the study.",
        "For those who decline.",
    )
    stopped: Text = _page(
        "## You have stopped\n\nYou agreed to take part earlier, in another window, and any answers that "
        "you gave there are stored. To have them erased, write to the researcher.",
        "For those who decline after they have begun elsewhere.",
    )
    failed_checks: Text = Field(
        default="## The study ends here\n\nToo many attention checks were missed. If you came from a "
        "recruiting platform, go back there and enter this code.",
        description="After too many failed checks. Markdown.",
        validation_alias=AliasChoices("failed_checks", "screened_out"),
    )
    full: Text = _page(
        "## This study is full\n\nThank you for your interest. If you came from a recruiting platform, go "
        "back there and return the study.",
        "When every place is taken.",
    )
    unavailable: Text = _page(
        "## This study is not open\n\nTry again later. If you came from a recruiting platform, go back there "
        "and return the study.",
        "For newcomers to a study that is paused.",
    )
    over: Text = _page(
        "## This study has ended\n\nThank you for your interest. If you came from a recruiting platform, go "
        "back there and return the study.",
        "For newcomers to a study that is closed. If you replace only `unavailable`, that is shown.",
    )
    crowded: Text = _page(
        "## Too many people on your network\n\nNo more can take part from this network at present. Try "
        "another connection, or send this code to the researcher.",
        "When one network address has had its share.",
    )
    timed_out: Text = _page(
        "## Your place has lapsed\n\nThe study filled or closed while you were away. Your answers so far are "
        "saved. Send this code to the researcher.",
        "For those who come back too late.",
    )
    media_failed: Text = _page(
        "## The items do not load here\n\nThis is not your fault. Send this code to the researcher.",
        "When too many items fail to load.",
    )
    no_id: Text = _page(
        "## This link is incomplete\n\nIt lacks your participant id. Go back to where you found the study, "
        "and open it from there.",
        "When the platform's id is missing from the link.",
    )
    agree: Text = Field(default="I agree, start", description="Buttons, labels and notices.")
    decline: Text = "No, thanks"
    proceed: Text = "Continue"
    tie: Text = "Equally close"
    skip: Text = "I can't tell"
    choose: Text = "Choose this one"
    keys: Text = "Click or tap, or press ← or →."
    progress: Text = "Question {number} of {total}"
    practice: Text = "Practice {number} of {total}"
    anchor: Text = "Reference"
    option: Text = "Option {number}"
    play_first: Text = "Play all three through before you choose."
    loading: Text = "Loading…"
    saving: Text = "Saving your answers. Please keep this page open."
    offline: Text = "You seem to be offline. Nothing is lost, and we keep trying."
    not_found: Text = "The study does not answer. We keep trying. If this lasts, tell the researcher."
    not_saved: Text = "Your last answer could not be saved. If this happens again, tell the researcher."
    code: Text = "Your code"
    leave: Text = "Return to the platform"
    preview: Text = "Preview: nothing is recorded."
    no_script: Text = "This study needs JavaScript. Turn it on and reload the page."
    send: Text = Field(default="Send", description='Only in the grid of question = "nearest".')
    undo: Text = "Undo"
    tally: Text = "{number} of {total} picked"
    too_few: Text = "Pick {total} before you send."
    too_many: Text = "You have picked {total}. To change one, take it back first."
    picked: Text = Field(default="{item}: picked.", description="What a screen reader says in the grid.")
    unpicked: Text = "{item}: taken back."
    rank: Text = "Rank {number}"

    def for_page(self) -> dict[str, str]:
        """The Markdown ones as HTML, in which any HTML that they held is mere text. The rest as they are."""
        from markdown_it import MarkdownIt

        markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        texts = self.model_dump()
        usual = Texts()
        # A translation of the one is better than the other in English.
        if self.over == usual.over and self.unavailable != usual.unavailable:
            texts["over"] = self.unavailable
        return {name: markdown.render(text) if _is_markdown(name) else text for name, text in texts.items()}


def _is_markdown(name: str) -> bool:
    return (Texts.model_fields[name].description or "").endswith("Markdown.")
