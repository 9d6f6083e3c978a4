"""The roles that a column can play, which row is the header, and which column plays which role.

Nothing here is a guess. Names are compared without case, spaces or punctuation, and those of particular
tools are in `tool_exports`.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import product, takewhile
from string import ascii_lowercase
from typing import Any, NamedTuple

from triplet_pald.errors import InputError
from triplet_pald.files.read_options import AmbiguousError, Columns, as_list, flags
from triplet_pald.files.table import TRUTHS, Table, counts_off, is_number, simplified
from triplet_pald.files.tool_exports import NEXT, TOOLS, Tool, tool_of

NAMES = {
    "anchor": "anchor center centre reference head target ref query probe stimulus",
    "left": "left optionleft leftoption",
    "right": "right optionright rightoption",
    "winner": "winner closer positive near chosen",
    "loser": "loser farther further negative far unchosen notchosen",
    "choice": "choice answer response chosen selected",
    "options": "choices options triplet triad",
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
    "sessionid runid participation observer listener subjectnr subjectno subjectnum subjectcode subjnum "
    "participantnr participantno participantnum participantname participantprivateid observerid judgeid",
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

Roles = dict[str, list[int]]
"""The positions of each role's columns. A role in `LISTS` has one for each entry, or one that holds the list.
Any other has several where a row holds several raters' answers, or several trials."""

TITLE_ROWS = 30
KIND_COLUMNS = ("kind", "options", "picks")
"""Where the product's own table keeps an odd one out or a ranking whole."""
_OWN_ROLES = {"anchor", "left", "right", "choice", "answer_id", "source_kind", "exclusion"}
_COUNTED_OTHERWISE = {"left_votes", "odd_votes", "answered_at", *DURATIONS}
"""A row with its own time is one answer, so a column of counts beside these counts something else."""
_OUTCOMES = ("resp", "key", "label", "correct", "accuracy")
_BEGINNINGS = tuple(name for role in ("anchor", "odd", "central") for name in NAMES[role].split())


class Family(NamedTuple):
    """Columns whose names count off, as stim1_name, stim2_name and stim3_name do."""

    stem: str
    marks: tuple[str, ...]
    tail: str
    columns: list[int]

    @property
    def names_items(self) -> bool:
        return bool(re.fullmatch(f"({_ITEM_STEM})({_ENDING}) ({_ENDING})", f"{self.stem} {self.tail}"))

    @property
    def names_raters(self) -> bool:
        return bool(LIKE_A_RATER.match(self.stem)) or self.stem in ("", "part", "p", "s", "r", "rating")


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


PRACTICE_STEMS = "prac|warm"


def is_practice(label: str) -> bool:
    """Whether a cell or a column's name labels practice.

    >>> [is_practice(label) for label in ("Practice 2", "mainPractice", "post_practice", "general practice")]
    [True, True, False, False]
    """
    if not re.search(PRACTICE_STEMS, label[:80].lower()):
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


class Layout(NamedTuple):
    """The roles of a table's columns, and its first row of answers.

    Where other columns name the items, the answer may be given in terms of the two with the role `keys`.
    """

    start: int
    columns: Roles
    header: list[str]
    tool: Tool = Tool()
    is_verbatim: bool = False
    """Whether spaces round a name are a part of it, as in an archive, which nobody has typed."""

    @property
    def is_own(self) -> bool:
        """Whether this is the table that the product writes."""
        return _OWN_ROLES.issubset(self.columns)


def find_layout(table: Table, given: Columns = None, known: Collection[str] = ()) -> Layout | None:
    """The roles that the user gave and that the header tells, or None if they make no answer."""
    given = given.split(",") if isinstance(given, str) else given or {}
    for role in (role for role in given if role not in (*ROLES, "", "_")):
        raise InputError(f"{role!r} is not a role that a column can have. They are: {', '.join(ROLES)}.")
    if not isinstance(given, Mapping):
        return _by_position(table, given)
    if table.array is not None:
        return None
    first = enumerate(table.head[: 1 if table.has_header else TITLE_ROWS])
    rows = (row for row, cells in first if given or sum(map(is_number, cells[:10])) < 9)
    return next(filter(None, (Header(table, row, given, known).layout() for row in rows)), None)


class Header:
    """A row of a table, taken as the names of its columns.

    `given` has the user's names by role, and `chosen` their columns. `free` has the other columns by name.
    """

    def __init__(self, table: Table, row: int, given: Mapping[str, Any], known: Collection[str] = ()) -> None:
        self.table, self.row, self.given, self._known = table, row, given, known
        self.titles = table.head[row][: None if table.lengths is None else table.lengths[row]]
        self.body = list(filter(any, table.head[row + 1 :]))
        self.keys = [simplified(title) for title in self.titles]
        self.tool = tool_of(self.keys)
        self.chosen = {role: self.called(name) for role, name in given.items() if name not in (None, "")}
        taken = {column for columns in self.chosen.values() for column in columns}
        reserved = KIND_COLUMNS if {"answerid", *KIND_COLUMNS} <= set(self.keys) else ()
        self.free: dict[str, int] = {}
        for column, key in enumerate(self.keys):
            if column not in taken and key not in reserved:
                self.free.setdefault(re.sub(f"^({self.tool.prefix})", "", key), column)

    def called(self, name: Any) -> list[int]:
        """The columns that a user means by a name, by several joined with +, or by a pattern with *."""
        if str(name) in self.titles:
            return [self.titles.index(str(name))]
        if isinstance(name, str) and "*" in name:
            pattern = "*".join(map(simplified, name.split("*")))
            found = [n for n, key in enumerate(self.keys) if fnmatchcase(key, pattern)]
            return sorted(found, key=lambda n: [*map(int, re.findall(r"\d+", self.titles[n]))])
        keys = [simplified(str(one)) for one in as_list(name.split("+") if isinstance(name, str) else name)]
        return [self.keys.index(key) for key in keys] if set(keys) <= set(self.keys) else []

    @cached_property
    def families(self) -> list[Family]:
        return families(self.free)

    def cells(self, column: int) -> list[str]:
        """The first cells of a column that are not empty."""
        return [cells[column] for cells in self.body if cells[column]]

    def picks_among(self, column: int, items: Sequence[int]) -> bool:
        """Whether each cell of a column repeats one of its row's items."""
        rows = [cells for cells in self.body if cells[column]]
        return bool(rows) and all(cells[column] in (cells[item] for item in items) for cells in rows)

    def find(self, role: str, ending: str = "") -> list[list[int]]:
        """The ways to fill a role, the likeliest first."""
        if role in self.given:
            return [self.chosen[role]] if role in self.chosen else []
        named = [[self.free[name + ending]] for name in names_of(role) if name + ending in self.free]
        if ending or role not in self.tool.patterns:
            return named
        matching = [n for n in self.free.values() if re.fullmatch(self.tool.patterns[role], self.keys[n])]
        matching = [n for n in matching if not is_practice(self.titles[n])]
        return named + ([matching] if role in LISTS and matching else [[n] for n in matching])

    def layout(self) -> Layout | None:
        may_be_header = self.given or any(key.startswith(_BEGINNINGS) for key in self.free)
        if not may_be_header or not all(self.chosen.values()):
            return None
        if (roles := max(self._candidates(), key=self._merit, default=None)) is None:
            return None
        place = self.table.place
        if stray := [role for role in self.chosen if role not in roles and role not in DETAILS]:
            raise InputError(f"{place}: the role {stray[0]!r} does not go with {', '.join(roles)}.")
        if "choice" in roles and "choice" not in self.given:
            self._settle_choice(roles)
        if "loser" in roles and "winner" not in self.given:
            self._settle_winner(roles)
        self._add_details(roles)
        for column in (n for found in roles.values() for n in found if self.keys.count(self.keys[n]) > 1):
            raise InputError(f"{place} has more than one column called {self.titles[column]!r}. Rename one.")
        several = {role: len(found) for role, found in roles.items() if len(found) > 1}
        if len({size for role, size in several.items() if role not in (*LISTS, "keys")}) > 1:
            raise InputError(f"{place}: {' and '.join(several)} need the same number of columns.")
        return Layout(self.row + 1, roles, self.titles, self.tool)

    def _candidates(self) -> Iterator[Roles]:
        """Each way in which the columns make an answer."""
        endings = [*ENDINGS, *ENDINGS_LAST]
        endings = [ending for ending in endings if sum(key.endswith(ending) for key in self.keys) > 1]
        for ending, form in product(endings or [""], FORMS):
            found, keys = {role: self.find(role, ending) for role in form}, {}
            for other in ("", *ENDINGS_LAST) if "loser" not in form else ():
                if not found[form[-1]]:  # The answer is an index or a side, and other columns have the names.
                    found[form[-1]], left, right = (self.find(r, other) for r in (form[-1], "left", "right"))
                    keys = {"keys": left[0] + right[0]} if left and right and "left" in form else {}
            for options in ({}, *self._counted_off(form)) if found[form[-1]] else ():
                for choice in product(*(found | options).values()):
                    if len({columns[0] for columns in choice}) == len(form):
                        yield dict(zip(form, choice, strict=True)) | keys

    def _counted_off(self, form: Sequence[str]) -> Iterator[dict[str, list[list[int]]]]:
        """The families of columns that may hold a question's options, as stim1, stim2 and stim3 do."""
        roles = [role for role in form if role in ("left", "right", "first", "second", "options")]
        if "third" in form or not roles or any(role in self.given for role in roles):
            return
        fitting = [
            family
            for family in self.families
            if (len(family.columns) == 2) == (len(roles) == 2)
            and not ("first" in form and family.marks[0] in ("left", "l"))
            and not ("center" in family.marks and "anchor" in form)
        ]
        # Under an unknown name, only the one family is taken, and only if the user has named the answer.
        for family in fitting:
            if family.names_items or (len(fitting) == 1 and form[-1] in self.chosen):
                parts = [[n] for n in family.columns] if len(roles) == 2 else [family.columns]
                yield {role: [part] for role, part in zip(roles, parts, strict=True)}

    def _merit(self, roles: Roles) -> tuple[int, ...]:
        """Columns that the user gave come first, then those that are filled, then names before indices."""
        naming = [role for role in roles if role in ITEM_ROLES and not (role == "winner" and "keys" in roles)]
        items = [
            self.cells(n) for role in naming for n in roles[role] if len(roles[role]) > 1 or role not in LISTS
        ]
        are_names = {2 * sum(map(is_number, cells)) < len(cells) for cells in items if cells}
        # A study that has NEXT's items by their indices keeps to them.
        are_known = self.tool is NEXT and all(cell in self._known for cells in items for cell in cells)
        given, filled = len(roles.keys() & self.chosen.keys()), all(self.cells(n[0]) for n in roles.values())
        return given, filled, are_known, len(are_names) < 2, False not in are_names, max(len(items), 3)

    def _filled(self, ways: list[list[int]], roles: Roles) -> list[list[int]]:
        """Those of the ways to fill a role that some trial fills, or else the first."""
        item = next(iter(roles.values()))[0]
        return [way for way in ways if any(cells[item] and cells[way[0]] for cells in self.body)] or ways[:1]

    def _settle_choice(self, roles: Roles) -> None:
        """Ask which column holds the choice, if another one may do so and says something else."""
        if "choice" in self.tool.patterns and not self.free.keys() & set(names_of("choice")):
            roles["choice"], *others = self._filled(self.find("choice") or [roles["choice"]], roles)
            rivals = [way[0] for way in others]
        else:
            rivals = [n for (n, *_) in self.find("choice") if self._contradicts(n, roles)]
        if not rivals:
            return
        titles = [self.titles[column] for column in (roles["choice"][0], *rivals)]
        fault = f"{self.table.place}: the answer may be in {', '.join(map(repr, titles))}."
        if len(titles) == 2 and "left" in roles and set(map(str.lower, self.cells(rivals[0]))) <= set(TRUTHS):
            condition = f"{fault} If the first is true where left was chosen, and the second where right was"
            votes = {"left_votes": titles[0], "right_votes": titles[1]}
            raise AmbiguousError.offering(condition, columns=votes)
        raise InputError(f"{fault} Name it with --columns choice=NAME.")

    def _contradicts(self, other: int, roles: Roles) -> bool:
        """Whether a column gives other answers than the choice does in the same terms, as a key may."""
        choice, items = roles["choice"][0], [n for role in ITEM_ROLES for n in roles.get(role, ())]
        terms, other_terms = set(self.cells(choice)), set(self.cells(other))
        are_alike = terms <= other_terms or other_terms <= terms
        are_alike |= self.picks_among(choice, items) and self.picks_among(other, items)
        return are_alike and any("" != cells[choice] != cells[other] != "" for cells in self.body)

    def _settle_winner(self, roles: Roles) -> None:
        """A column like `positive` may be the design's, and another column then has what the rater chose."""
        options = roles["winner"] + roles["loser"]
        winner, loser = (self.titles[column] for column in options)
        if re.search("winner|chosen", winner.lower()):
            return
        for column in (self.free[name] for name in (*names_of("choice"), *_OUTCOMES) if name in self.free):
            is_answer = 1 < len(set(self.cells(column))) < 4 or self.picks_among(column, options)
            if is_answer and not self.picks_among(column, roles["winner"]):
                raise AmbiguousError.offering(
                    f"{self.table.place}: {self.titles[column]!r} may say what was chosen. If {winner!r} "
                    f"always was, pass {flags(columns={'winner': winner})}. If not",
                    columns={"left": winner, "right": loser, "choice": self.titles[column]},
                )

    def _add_details(self, roles: Roles) -> None:
        """Add the columns that say who answered, when, and so on."""
        for role in DETAILS:
            if found := self._filled([way for way in self.find(role) if way not in roles.values()], roles):
                roles[role] = found[0]
        if "count" in self.given or _OWN_ROLES.issubset(roles):
            return
        column = roles["count"][0] if "count" in roles else self.free.get("n")
        if roles.keys() & _COUNTED_OTHERWISE or column is None:
            roles.pop("count", None)
        elif [column] not in roles.values() or (len(self.body) > 4 and counts_off(self.cells(column)[:5])):
            title = self.titles[column]
            raise InputError(
                f"{self.table.place}: the column {title!r} may count each row's votes. If so, pass --columns "
                f"count={title}, and if not, --columns count= (columns={{'count': None}} in Python)."
            )


def _by_position(table: Table, given: Sequence[str]) -> Layout:
    roles = {
        role: [n for n, one in enumerate(given) if one == role] for role in given if role not in ("", "_")
    }
    is_repeated = any(len(found) > 1 for role, found in roles.items() if role not in LISTS)
    if roles.keys() - set(DETAILS) not in map(set, FORMS) or is_repeated:
        forms = "; ".join(",".join(form) for form in FORMS)
        raise InputError(f"The columns {','.join(given)} do not make an answer. These do: {forms}.")
    start = next((n for n, cells in enumerate(table.head) if sum(map(bool, cells)) > 1), 0)
    first, *body = table.head[start:] or [[]]
    first = first[: None if table.lengths is None else table.lengths[start]]
    if len(first) < len(given) or any(first[len(given) :]):
        raise InputError(
            f"{table.place} has {len(first)} columns, and {len(given)} roles were given. Write _ for a "
            "column that has none."
        )
    items = {role: found for role, found in roles.items() if role in (*ITEM_ROLES, "odd", "central")}
    is_header = table.has_header or (table.array is None and _is_header(table.place, first, body, items))
    return Layout(start + is_header, roles, first if is_header else [])


def _is_header(place: str, first: list[str], body: list[list[str]], items: Roles) -> bool:
    """Whether the first row names the columns. Its cells are then unlike the items below."""
    columns = [column for found in items.values() for column in found]
    titles = {simplified(first[column]) for column in columns}
    below = {simplified(cells[column]) for cells in body for column in columns} - {""}
    # pandas numbers an array's columns. A sorted list of triplets begins alike, but keeps to its anchor.
    is_numbered = first == [str(number) for number in range(len(first))] and body and body[0][0] != "0"
    if not is_numbered:
        if below & titles or any(is_number(first[column]) for column in columns):
            return False
        is_generic = re.compile(r"[a-z]|(v|x|col|column|item)\d").fullmatch
        stands_out = all(map(is_number, below)) or (
            all(map(is_generic, titles)) and not any(map(is_generic, below))
        )
        if titles <= {name for role in ROLES for name in (role, *names_of(role))} or (below and stands_out):
            return True
        if len(body) < 2 or len(below) > 2 * len(body):
            return False
    named = {role: [first[column] for column in found] for role, found in items.items()}
    raise InputError(
        f"{place}: the first row may be a header or an answer. If it is a header, pass "
        f"{flags(columns=named)}. If not, put a header above it."
    )
