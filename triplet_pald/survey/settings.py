"""A survey's settings, checked, and as an archive holds them.

Each field's description becomes a comment in study.toml. A second name in `AliasChoices` is the one under
which version 0.1.0 wrote the key to study.toml, databases and archives.

Archives and `Study` read settings too, so this module imports nothing that runs a survey.
"""

import difflib
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from triplet_pald.errors import InputError
from triplet_pald.survey.texts import Text, Texts, texts_for

MAX_OPTIONS = 20
GRID_KEYS = ("options", "picks", "ordered")
"""The keys that only question = "nearest" takes."""

_TASK_KEYS = ("question", *GRID_KEYS)
_ID_PARAMETERS = {"prolific": "PROLIFIC_PID", "cloudresearch": "participantId"}
_PLACEHOLDERS = {"prolific": "{{%PROLIFIC_PID%}}", "sona": "%SURVEY_CODE%"}
_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}
_PRIVATE = {"platform", "allowed_origins", "cost_per_participant"}
"""What stays out of archives. The platform's codes earn payment, and none of these bears on the answers."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def _any_spelling(value: object) -> object:
    return re.sub(r"[\s_]+", "-", value.strip().lower()) if isinstance(value, str) else value


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it takes a number, not true or false")
    return value


_Word = BeforeValidator(_any_spelling)
Whole = Annotated[int, BeforeValidator(_no_boolean)]
Count = Annotated[int, Field(ge=0, le=10**7), BeforeValidator(_no_boolean)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_no_boolean)]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )


class Platform(_Section):
    """The `[platform]` of study.toml: where participants come from, and how they return."""

    name: Annotated[Literal["none", "prolific", "sona", "cloudresearch", "redirect"], _Word] = Field(
        default="none",
        description='The recruiting platform: "none", "prolific", "sona", "cloudresearch" or "redirect".',
    )
    id_parameter: str = Field(
        default="",
        pattern=r"^[\w.-]*$",
        description="The part of the link that holds the participant's id. If empty: PROLIFIC_PID on "
        "Prolific, participantId on CloudResearch, and otherwise id.",
    )
    completion_code: str = Field(
        default="", description="Shown to those who finish. If empty, each gets a code of their own."
    )
    no_consent_code: str = Field(
        default="", description="For those who decline, if your platform has a code for that."
    )
    failed_checks_code: str = Field(
        default="",
        description="On Prolific, a code for a failed attention check. Not its screen-out code, which pays.",
        validation_alias=AliasChoices("failed_checks_code", "screened_out_code"),
    )
    turned_away_code: str = Field(default="", description="For every other way out.")
    redirect: str = Field(
        default="",
        description="Where those who finish are sent. {id}, {code} and {outcome} are filled in. Prolific "
        "needs none. For SONA, paste the client-side completion URL.",
    )

    @field_validator("redirect")
    @classmethod
    def _is_web_address(cls, url: str) -> str:
        if url and not re.fullmatch(r"https?://[^\s/{}]+([/?]\S*)?", url, re.IGNORECASE):
            raise ValueError("it must be a web address that starts with https://")
        if unknown := set(re.findall(r"\{[^{}]*\}", url)) - {"{id}", "{code}", "{outcome}"}:
            raise ValueError(f"{min(unknown)} is none of {{id}}, {{code}} and {{outcome}}")
        # SONA shows researchers its URL with XXXX in the place of the code.
        return re.sub(r"(?<=[?&]survey_code=)[^&]*", "{id}", url)

    @model_validator(mode="after")
    def _can_credit(self) -> Self:
        if self.name == "prolific" and not self.completion_code:
            raise ValueError("Prolific needs platform.completion_code, from the study's page there")
        if self.name == "sona" and "survey_code={id}" not in self.redirect:
            raise ValueError("SONA needs platform.redirect: its completion URL, ending in survey_code=XXXX")
        if self.name == "cloudresearch" and not (self.completion_code or self.redirect):
            raise ValueError("CloudResearch needs platform.completion_code or platform.redirect")
        if self.name == "redirect" and not self.redirect:
            raise ValueError("platform.redirect must say where participants are sent")
        return self

    @property
    def parameters(self) -> list[str]:
        """Where the id may be in the link. With no platform named, any platform's id is worth keeping."""
        if self.name == "none" and not self.id_parameter:
            return ["id", *_ID_PARAMETERS.values()]
        return [self.id_parameter or _ID_PARAMETERS.get(self.name, "id")]

    @property
    def link_ending(self) -> str:
        """What follows the survey's address in the link that the platform is given."""
        return f"?{self.parameters[0]}={_PLACEHOLDERS[self.name]}" if self.name in _PLACEHOLDERS else ""


class Settings(_Section):
    """Everything in study.toml.

    Examples
    --------
    >>> Settings(question="Odd one out").texts.prompt
    'Which is the odd one out?'
    """

    title: Text = Field(
        default="A study of similarity", description="The heading and the name of the browser's tab."
    )
    language: str = Field(
        default="en",
        pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$",
        description='The language of the texts, such as "de" or "ar", for screen readers.',
    )
    direction: Annotated[Literal["auto", "ltr", "rtl"], _Word] = Field(
        default="auto",
        description='The direction of writing: "ltr", "rtl", or "auto" to follow the language.',
    )
    question: Annotated[Literal["closer", "odd-one-out", "most-central", "nearest"], _Word] = Field(
        default="closer",
        description='What is asked: "closer" of two options, the "odd-one-out" or the "most-central" of '
        'three items, or the "nearest" few in a grid of options.',
    )
    options: Whole = Field(
        default=8, ge=3, le=MAX_OPTIONS, description='For "nearest": how many options are shown.'
    )
    picks: Whole = Field(
        default=2, ge=1, description='For "nearest": how many are picked. All of them make a full ranking.'
    )
    ordered: bool = Field(default=True, description='For "nearest": whether they are picked nearest first.')
    answers_per_participant: Whole = Field(
        default=50, ge=1, le=5000, description="Questions for each participant, repeats and checks included."
    )
    practice: Whole = Field(default=2, ge=0, le=20, description="Practice questions. They are not recorded.")
    repeats: Count = Field(default=0, description="Questions asked a second time, to measure consistency.")
    checks: Count = Field(default=0, description="Attention checks, in which one item is shown twice.")
    end_after_failed_checks: Count = Field(
        default=0,
        description="End a participant's session at this many failed checks. 0 never does. Prolific lets you "
        "refuse pay after two, and after one only in a study of under five minutes.",
        validation_alias=AliasChoices("end_after_failed_checks", "screen_out_after"),
    )
    allow_tie: bool = Field(default=False, description='Offer "Equally close".')
    allow_skip: bool = Field(default=False, description='Offer "I can\'t tell".')
    sampling: Annotated[Literal["adaptive", "random"], _Word] = Field(
        default="adaptive", description='"adaptive" asks what is still uncertain; "random" asks anything.'
    )
    seed: Whole = Field(
        default=0, ge=0, description="Seeds the choice of questions, their order and their sides."
    )
    play_seconds: Amount = Field(
        default=10,
        description="How much of each audio or video clip must be played before a choice. A shorter clip "
        "must be played through.",
    )
    max_participants: Count = Field(default=0, description="The number of places. 0 sets no cap.")
    abandon_minutes: Amount = Field(
        default=30, gt=0, le=10**6, description="A place is freed after this long without an answer."
    )
    places_per_address: Whole = Field(
        default=100,
        ge=1,
        description="With a cap, the most places that one network, such as a classroom, can hold.",
    )
    cost_per_participant: Amount = Field(
        default=0, description="What you pay each. It is recorded when they finish, and used in forecasts."
    )
    allowed_origins: list[Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+$")]] = Field(
        default=[],
        description='Other sites that may embed the page or call its JSON interface: ["https://lab.example"].',
    )
    platform: Platform = Platform()
    texts: Texts = Field(default={}, validate_default=True)

    @field_validator("texts", mode="before")
    @classmethod
    def _word_the_question(cls, given: object, valid: ValidationInfo) -> object:
        if isinstance(given, dict) and valid.data.keys() >= set(_TASK_KEYS):
            return texts_for(*(valid.data[key] for key in _TASK_KEYS)) | given
        return given

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if mistakes := [*self._mistakes_in_task(), *self._mistakes_in_counts()]:
            raise ValueError(".\n  ".join(mistakes))
        return self

    def _mistakes_in_task(self) -> Iterator[str]:
        if self.question != "nearest":
            for key in GRID_KEYS:
                if getattr(self, key) != Settings.model_fields[key].default:
                    yield f'{key} is only for question = "nearest". Set that, or remove {key}'
            return
        if self.picks > self.options:
            yield f"picks = {self.picks} is more than options = {self.options}"
        if self.picks == self.options and not self.ordered:
            yield f"picks = {self.picks} takes every option, which says nothing unless ordered"
        if self.allow_tie:
            yield 'allow_tie = true is not for question = "nearest", where a tie names no options'

    def _mistakes_in_counts(self) -> Iterator[str]:
        total = self.answers_per_participant
        if 2 * self.repeats + self.checks > total or self.checks == total:
            yield (
                f"answers_per_participant = {total} leaves too few ordinary questions beside "
                f"repeats = {self.repeats} and checks = {self.checks}"
            )
        if (limit := self.end_after_failed_checks) > self.checks:
            yield f"end_after_failed_checks = {limit} is more than checks = {self.checks}"

    @property
    def has_anchor(self) -> bool:
        return self.question in ("closer", "nearest")

    @property
    def items_shown(self) -> int:
        """How many items one question has, its anchor included."""
        return 1 + self.options if self.question == "nearest" else 3

    @property
    def own_texts(self) -> dict[str, str]:
        """The texts that differ from the usual ones for this kind of question."""
        usual = Settings(**self.model_dump(include=set(_TASK_KEYS))).texts
        return {name: text for name, text in self.texts if text != getattr(usual, name)}

    @property
    def writing_direction(self) -> str:
        if self.direction != "auto":
            return self.direction
        return "rtl" if self.language.lower().partition("-")[0] in _RIGHT_TO_LEFT else "ltr"


def checked(given: dict[str, Any], place: str) -> Settings:
    """Make settings of plain values, or name every mistake in them.

    Parameters
    ----------
    given : dict
        The keys of study.toml, with each section as a dict.
    place : str
        Where the values came from, for the message.

    Returns
    -------
    Settings

    Examples
    --------
    >>> checked({"practise": 1}, "study.toml")
    Traceback (most recent call last):
    triplet_pald.errors.InputError: study.toml cannot be used:
      practise: there is no such key. Did you mean practice?
    """
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        found = error.errors()
        faulty = {str(mistake["loc"][0]) for mistake in found if mistake["loc"]}
        mistakes = [*map(_explained, found[:20]), *(_mistakes_between_keys(given, faulty) if faulty else [])]
        raise InputError("\n  ".join([f"{place} cannot be used:", *mistakes])) from error


def _mistakes_between_keys(given: dict[str, Any], faulty: set[str]) -> list[str]:
    """Pydantic compares the keys only once all are valid, so a mistake in one key would hide these."""
    try:
        Settings.model_validate({key: value for key, value in given.items() if key not in faulty})
    except ValidationError as error:
        lines = [line for mistake in error.errors() for line in _explained(mistake).split("\n  ")]
        # A faulty key had its default here, which is not what the user wrote.
        return [line for line in lines if faulty.isdisjoint(re.findall(r"\w+", line))]
    return []


def _explained(mistake: ErrorDetails) -> str:
    key = ".".join(map(str, mistake["loc"]))
    if mistake["type"] == "extra_forbidden":
        return f"{key}: {_advice_on_unknown(key)}"
    if mistake["type"] == "model_type":
        return f"{key}: this is a section. Write [{key}] on a line of its own, with its keys below."
    message = mistake["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if isinstance(mistake["input"], dict) and mistake["type"] == "value_error":
        return f"{message}."
    value = json.dumps(mistake["input"], ensure_ascii=False, default=str)
    return f"{key} = {textwrap.shorten(value, 80)}: {message}."


def _advice_on_unknown(key: str) -> str:
    section, _, name = key.rpartition(".")
    if section and name in Settings.model_fields:
        return f"{name} belongs at the top, above the first [section]."
    full_names = (
        {known: f"texts.{known}" for known in Texts.model_fields}
        | {known: f"platform.{known}" for known in Platform.model_fields}
        | {known: known for known in Settings.model_fields}
    )
    if close := difflib.get_close_matches(name, full_names, 1):
        return f"there is no such key. Did you mean {full_names[close[0]]}?"
    return "there is no such key."


class DatedSettings(NamedTuple):
    """Newcomers got these settings from `since` on, in microseconds since 1970."""

    settings: Settings
    since: int


def published(versions: Iterable[DatedSettings]) -> Iterator[dict[str, Any]]:
    """The versions as plain data for an archive, without those that changed nothing public."""
    previous = None
    for settings, since in versions:
        public = settings.model_dump(exclude=_PRIVATE)
        if public != previous:
            yield {"since": (_EPOCH + since * _MICROSECOND).isoformat(), "settings": public}
        previous = public


def restored(entry: dict[str, Any], place: str) -> DatedSettings:
    """A version from an archive. That may come from anyone, so it cannot say where participants are sent."""
    public = {key: value for key, value in dict(entry["settings"]).items() if key not in _PRIVATE}
    since = (datetime.fromisoformat(entry["since"]) - _EPOCH) // _MICROSECOND
    return DatedSettings(checked(public, f"The survey in {place}"), since)
