"""What depends on the kind of question: its name, how it is shown, and how a choice is stored."""

from typing import Any

from triplet_pald.answer_kinds import AnswerKind, checked_responses
from triplet_pald.errors import InputError
from triplet_pald.sampling.question_kinds import Task
from triplet_pald.store.answers import rows_of_answer
from triplet_pald.store.survey_participants import Asked, Entry
from triplet_pald.survey.settings import Settings
from triplet_pald.survey.snapshot import Snapshot
from triplet_pald.triplets import Choice, Reason

Chosen = str | int | list[int]
"""An answer as the page sends it. `ParticipantFlow.answer` lists the forms."""


def answer_kind(settings: Settings) -> AnswerKind:
    if settings.question != "nearest":
        return Task.named(settings.question).kind
    return AnswerKind.RANKED if settings.ordered and settings.picks > 1 else AnswerKind.NEAREST


def task_name(settings: Settings) -> str:
    """What one answer is, in the words of `Result.tasks`.

    >>> task_name(Settings(question="nearest"))
    'nearest 2 of 8 in order'
    """
    options = range(settings.items_shown - 1 if settings.has_anchor else settings.items_shown)
    picks = range(_picks_wanted(settings, Reason.RANDOM))
    anchor = len(options) if settings.has_anchor else None
    return checked_responses(settings.items_shown, answer_kind(settings), anchor, [options], [picks]).task()


def as_shown(snapshot: Snapshot, settings: Settings, session: str, entry: Entry) -> dict[str, Any]:
    """A question as the page gets it. `session` begins its id."""
    serial, *row_ids, reason = entry
    items = [snapshot.shown[row_id] for row_id in row_ids]
    question = {"id": f"{session}-{serial}", "kind": settings.question, "check": reason == Reason.CHECK}
    if not settings.has_anchor:
        return question | {"items": items}
    anchor, *options = items
    if settings.question == "closer":
        return question | {"anchor": anchor, "left": options[0], "right": options[1]}
    picks = _picks_wanted(settings, reason)
    return question | {"anchor": anchor, "options": options, "picks": picks, "ordered": settings.ordered}


def _picks_wanted(settings: Settings, reason: int) -> int:
    """An attention check has one right pick, and asks for no more."""
    return settings.picks if settings.question == "nearest" and reason != Reason.CHECK else 1


def _picks_in(choice: Chosen, settings: Settings, reason: int) -> list[int]:
    """The places of the options that a choice picks. A tie and a skip pick none."""
    others = [word for word, is_on in (("tie", settings.allow_tie), ("skip", settings.allow_skip)) if is_on]
    if choice in others:
        return []
    if settings.question != "nearest":
        single: list[str | int] = ["left", "right"] if settings.has_anchor else [0, 1, 2]
        if isinstance(choice, list) or choice not in single:
            raise InputError(f"choice must be one of {[*single, *others]}.")
        return [single.index(choice)]
    wanted, places = _picks_wanted(settings, reason), set(range(settings.options))
    if not isinstance(choice, list) or not len(choice) == len(places.intersection(choice)) == wanted:
        raise InputError(f"choice must list {wanted} positions from 0 to {settings.options - 1}, each once.")
    return choice


def rows_of(choice: Chosen, settings: Settings, asked: Asked) -> list[tuple[Any, ...]]:
    """The rows that store a choice, or an `InputError` if the question did not offer it."""
    *items, reason = asked
    anchor, options = (items[0], items[1:]) if settings.has_anchor else (None, items)
    picks = _picks_in(choice, settings, reason)
    return rows_of_answer(answer_kind(settings), anchor, options, picks, is_tie=choice == "tie")


def passes_check(rows: list[tuple[Any, ...]]) -> bool:
    """A check has one triplet, whose anchor is the doubled item and also one of its options."""
    [(anchor, left, right, choice, *_)] = rows
    return bool((choice == Choice.LEFT and left == anchor) or (choice == Choice.RIGHT and right == anchor))
