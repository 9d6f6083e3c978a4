"""The roles that a column can play, the sets of them that make an answer, and their common names.

Names are compared without case, spaces or punctuation. Those of particular tools are in `tool_exports`.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from string import ascii_lowercase
from typing import NamedTuple

from triplet_pald.files.cells import simplified
from triplet_pald.files.tool_exports import TOOLS

NAMES = {
    "anchor": "anchor center centre reference head target ref query probe stimulus",
    "left": "left optionleft leftoption",
    "right": "right optionright rightoption",
    "winner": "winner closer positive near chosen",
    "loser": "loser farther further negative far",
    "choice": "choice answer response chosen selected",
    "options": "choices options",
    "odd": "odd oddoneout oddone oddball",
    "central": "central mostcentral",
    "ranking": "ranking",
    "nearest": "nearest",
    "left_votes": "leftvotes votesleft nleft leftcount countleft",
    "right_votes": "rightvotes votesright nright rightcount countright",
    "tie_votes": "tievotes votestie ntie ties tiecount",
    "signed_votes": "signedvotes",
    "count": "count votes nvotes freq",
    "source": "source participant participantid participantuid puid workerid worker rater raterid subject "
    "subjectid subid subjid subj sub subno subjectnumber participantnumber participantcode ppt respondent "
    "respondentid pid prolificpid prolificid userid user annotator annotatorid judge agentid "
    "sessionid runid participation observer listener",
    "source_kind": "sourcekind",
    "exclusion": "exclusion",
    "condition": "condition",
    "reason": "reason",
    "seconds": "seconds",
    "milliseconds": "milliseconds ms rtms responsems responsetimems",
    "duration": "responsetime responsetimes rt reactiontime",
    "answered_at": "answeredat timestamp datetime recordedat createdat",
    "answer_id": "answerid",
    "row_id": "queryuid responseid rowid trialindex trialid",
    "elapsed": "",
}
FORMS = (
    ("anchor", "left", "right", "left_votes", "right_votes"),
    *(("anchor", "left", "right", answer) for answer in ("choice", "winner", "signed_votes")),
    ("anchor", "winner", "loser"),
    *(("anchor", "options", answer) for answer in ("choice", "ranking", "nearest")),
    *(("options", answer) for answer in ("odd", "central", "pair", "odd_votes")),
    *(("first", "second", "third", answer) for answer in ("odd", "central")),
    *(("first", "second", answer) for answer in ("odd", "central")),
    ("shown", "choice"),
)
"""The sets of roles that make an answer. The last of each holds what was picked."""
LISTS = ("options", "shown", "ranking", "nearest", "pair", "odd_votes")
"""The roles that hold several things: as a list in one column, or in a column each."""
ITEM_ROLES = ("anchor", "left", "right", "winner", "loser", "first", "second", "third", "options", "shown")
DETAILS = [role for role in NAMES if not any(role in form for form in FORMS)]
ROLES = tuple(dict.fromkeys([*(role for form in FORMS for role in form), *DETAILS]))
DURATIONS = ("seconds", "milliseconds", "duration")

# One role may have several columns, as head, head_filename and head_html. Names come first.
ENDINGS = ("filename", "name", "label", "word", "text", "file", "image", "img", "item", "object", "url", "")
ENDINGS_LAST = ("html", "id", "index", "idx")

LIKE_A_RATER = re.compile(
    "partici|subj|rater|worker|annotat|judge|user|respondent|observer|coder|person|turk"
)
LIKE_A_PHASE = re.compile(
    r".*(phase|stage|(block|trial|task)(type|kind|name)|status)|block|part|task|section"
)
_ITEM_STEM = "|item|option|opt|alternative|candidate|image|img|stimulus|stim|object|word|clip|doc|sound|video"
_ENDING = "|".join((*ENDINGS, *ENDINGS_LAST))
_SERIES: tuple[Sequence[str], ...] = (
    [str(number) for number in range(1000)],
    [str(number) for number in range(1, 1000)],
    [f"{number:02}" for number in range(1, 100)],
    ascii_lowercase,
    ("first", "second", "third", "fourth", "fifth"),
    ("left", "middle", "right"),
    ("left", "center", "right"),
    ("left", "right"),
    ("l", "r"),
)


class Family(NamedTuple):
    """Columns whose names count off, as stim1_name, stim2_name and stim3_name do."""

    stem: str
    marks: tuple[str, ...]
    tail: str
    columns: list[int]

    @property
    def names_items(self) -> bool:
        return bool(re.fullmatch(f"({_ITEM_STEM})({_ENDING}) ({_ENDING})", f"{self.stem} {self.tail}"))


@cache
def names_of(role: str) -> list[str]:
    """All names for a role's column, the likeliest first."""
    return " ".join([NAMES.get(role, ""), *(tool.names.get(role, "") for tool in TOOLS.values())]).split()


def families(columns: dict[str, int]) -> list[Family]:
    """The families among columns, which are given by their simplified names.

    >>> [family.columns for family in families({"docb": 0, "doca": 1, "x1": 2, "rt": 3})]
    [[1, 0]]
    """
    found: list[Family] = []
    for series in _SERIES:
        for name in columns:
            for mark in re.finditer(rf"(?<!\d){series[0]}(?!\d)" if series[0].isdigit() else series[0], name):
                stem, tail = name[: mark.start()], name[mark.end() :]
                names = list(takewhile(columns.__contains__, (stem + step + tail for step in series)))
                members = [columns[name] for name in names]
                is_whole = len(names) > 1 and (series[0] != "left" or len(names) == len(series))
                if is_whole and not any(
                    set(members) <= set(f.columns) and "center" not in f.marks for f in found
                ):
                    found.append(Family(stem, tuple(series[: len(names)]), tail, members))
    return found


def is_practice(label: str) -> bool:
    """Whether a cell or a column's name labels practice.

    >>> [is_practice(label) for label in ("Practice 2", "mainPractice", "post_practice", "general practice")]
    [True, True, False, False]
    """
    if not re.search("prac|warm", label[:80].lower()):
        return False
    words = re.findall("warm.?up|[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", label[:80]).lower())
    marked = [bool(re.fullmatch("prac(ti[cs]e(trials?|block)?)?|warm.?up", word)) for word in words]
    is_denied = not {"no", "non", "not", "post", "after", "without"}.isdisjoint(words)
    return any(marked) and len(words) < 5 and not is_denied and (marked[0] or " " not in label)


def is_rater(title: str) -> bool:
    return simplified(title) in names_of("source")


def is_id(title: str) -> bool:
    """Whether a column's name says that its numbers are ids.

    >>> [is_id(title) for title in ("worker_id", "itemID", "Subject", "acid")]
    [True, True, True, False]
    """
    return is_rater(title) or bool(re.search(r"(^|[ _.-])(id|Id|ID)$|[a-z]I[dD]$", title))
