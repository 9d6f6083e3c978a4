"""A question as the participant gets it, and their choice as the store keeps it."""

import zlib
from collections.abc import Sequence
from typing import Any

from triplet_pald.errors import TripletPaldError
from triplet_pald.settings.model import Settings
from triplet_pald.survey.snapshot import Snapshot
from triplet_pald.triplets import Choice, Reason

Triplet = tuple[int, int, int, int]
"""anchor, left, right and the choice."""

_LEFT, _RIGHT, _TIE, _SKIP = map(int, Choice)


class RefusalError(TripletPaldError):
    """A participant's request that is turned down. `details` go into the reply."""

    def __init__(self, kind: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.kind, self.details = kind, details


def question_prefix(token: str) -> str:
    """Sets one participant's question ids apart from another's, and says nothing of who they are."""
    return f"{zlib.crc32(token.encode()):08x}"


def shown(snapshot: Snapshot, settings: Settings, prefix: str, entry: Sequence[int]) -> dict[str, Any]:
    serial, first, second, third, reason = entry
    items = snapshot.shown
    question = {"id": f"{prefix}-{serial}", "kind": settings.question, "check": reason == Reason.CHECK}
    if settings.is_odd_one_out:
        return question | {"items": [items[first], items[second], items[third]]}
    return question | {"anchor": items[first], "left": items[second], "right": items[third]}


def triplets_of(settings: Settings, items: Sequence[int], choice: str | int) -> list[Triplet]:
    """What a choice says. Options keep the order in which they were shown."""
    allowed: list[str | int] = [0, 1, 2] if settings.is_odd_one_out else ["left", "right"]
    allowed += ["tie"] * settings.allow_tie + ["skip"] * settings.allow_skip
    if choice not in allowed:
        raise RefusalError("bad_request", f"choice must be one of {allowed}.")
    first, second, third = items
    if not settings.is_odd_one_out:
        return [(first, second, third, int(Choice[str(choice).upper()]))]

    around = [(first, second, third), (second, first, third), (third, first, second)]
    is_check = len({first, second, third}) < 3
    if is_check:
        # One row, with the doubled item as its anchor. Only the right pick chooses the anchor's double.
        around = [next(row for row in around if row[0] in row[1:])]
    if choice == "skip":
        return [(*around[0], _SKIP)]
    if choice == "tie":
        return [(*row, _TIE) for row in around]
    odd = items[int(choice)]
    return [(*row, _RIGHT if row[1] == odd else _LEFT) for row in around if is_check or row[0] != odd]


def passes_check(triplet: Triplet) -> bool:
    return triplet[3] <= _RIGHT and triplet[1 + triplet[3]] == triplet[0]
