"""What each row says was picked: an option, a pair, a ranking or a number of votes."""

from collections.abc import Mapping
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from triplet_pald.answer_kinds import MOST_OPTIONS, AnswerKind
from triplet_pald.arrays import Bools, Ints
from triplet_pald.errors import InputError
from triplet_pald.files.read_options import AmbiguousError
from triplet_pald.files.rows import TableRows
from triplet_pald.files.table import (
    TRUTHS,
    TextColumn,
    is_missing,
    is_number,
    numbers,
    plain_code,
    simplified,
)
from triplet_pald.files.tool_exports import JSPSYCH

NOTHING, SKIP, TIE, _UNCLEAR = -1, -2, -3, -4
"""What a cell can say besides the place of an option, which counts from 0."""

_PLACES = ("first", "second", "third", *(f"item{number}" for number in range(4, MOST_OPTIONS + 2)))
_SKIPS = {"skip": SKIP, "skipped": SKIP}
_WORDS = {
    2: dict.fromkeys(("left", "l", "arrowleft", "leftarrow"), 0)
    | dict.fromkeys(("right", "r", "arrowright", "rightarrow"), 1)
    | dict.fromkeys(("tie", "tied", "equal"), TIE),
    3: {"left": 0, "middle": 1, "right": 2},
}
# The keys under each hand, also as JavaScript's key codes.
_HANDS = [{*keys, *(str(ord(key)) for key in keys.upper())} for keys in ("qwertasdfgzxcvb", "yuiophjklnm")]

ItemsOf = Mapping[TextColumn, Ints]
"""For each column, the position of the item that each cell names, or −1."""


class QuestionColumns(NamedTuple):
    """What the rows ask: the columns of the items shown, and those that pick among the options."""

    kind: AnswerKind
    anchor: TextColumn | None
    options: list[TextColumn]
    picks: list[TextColumn]

    @property
    def shown(self) -> list[TextColumn]:
        return [self.anchor, *self.options] if self.anchor else self.options


def question_in(rows: TableRows) -> QuestionColumns:
    """A winner beside a loser, or an odd one beside two others, is picked by the column that it is in."""
    kinds = {"central": AnswerKind.MOST_CENTRAL, "ranking": AnswerKind.RANKED}
    kind = AnswerKind.NEAREST if "anchor" in rows or "shown" in rows else AnswerKind.ODD_ONE_OUT
    kind = next((kinds[role] for role in kinds if role in rows), kind)
    anchor = rows.labels.get("anchor", [None])[0]
    options = [rows[role] for role in ("left", "right", "first", "second", "third") if role in rows]
    picks = [rows[role] for role in ("choice", "winner", "odd", "central") if role in rows]
    for role in {"ranking", "nearest", "pair"} & rows.labels.keys():
        picks = rows.entries(role)
    if "shown" in rows:
        anchor, *options = rows.entries("shown")
    elif "options" in rows:
        options = rows.entries("options")
        anchor = anchor and TextColumn(anchor.codes, anchor.values, anchor.title)  # Its markup is kept too.
    elif "loser" in rows:
        options, picks = [*picks, rows["loser"]], []
    elif not anchor and "third" not in rows:
        options, picks = options + picks, []
    if len(options) < (2 if anchor else 3):
        raise InputError(f"{rows.table.place}: no row lists enough items for a question.")
    return QuestionColumns(kind, anchor, options, picks)


def read_picks(rows: TableRows, question: QuestionColumns, items: ItemsOf) -> Ints:
    """For each row, the places of its picks in order, then `NOTHING`. The first may be `SKIP` or `TIE`."""
    if not question.picks:
        return np.full((len(rows.open), 1), 0 if question.anchor else 2, np.int8)
    options = question.options
    if "keys" in rows:
        options = rows.labels["keys"]
        keyed = {text: n for n, text in enumerate(question.picks[0].values) if text}
        items = {one: one.map(lambda text: keyed.get(text, -1), np.int32) for one in options + question.picks}
    places = _places(rows, question.picks, options, items)
    if "left" in rows and "keys" not in rows and rows.layout.header and (places == _UNCLEAR).any():
        _ask_if_the_anchor_is_picked(rows, question.picks[0], items, places[0] == _UNCLEAR)
    expected = "left, right, tie, skip or one of the two" if len(options) == 2 else "one of the"
    rows.set_aside((places == NOTHING).all(axis=0), "unanswered")
    for column, found in zip(question.picks, places, strict=True):
        rows.refuse(found == _UNCLEAR, column, f"not {expected} options")
    if "pair" not in rows:
        return places.T
    if (len(options), len(places)) != (3, 2):
        raise InputError(f"{rows.table.place}: a chosen pair is read only as two of three items.")
    shown = np.column_stack([items[option] for option in options])
    pair = np.sort(np.take_along_axis(shown, places.T.clip(0), axis=1))
    is_odd = [(np.sort(np.delete(shown, place, axis=1)) == pair).all(axis=1) for place in range(3)]
    odd = np.where((places < 0).any(axis=0), NOTHING, np.select(is_odd, [0, 1, 2], NOTHING))
    odd[(places == SKIP).any(axis=0)] = SKIP
    rows.refuse(odd == NOTHING, question.picks[0], "and the other of the pair is the same or is missing")
    return odd[:, None]


def _ask_if_the_anchor_is_picked(rows: TableRows, pick: TextColumn, items: ItemsOf, unclear: Bools) -> None:
    """Left, center and right may be an odd one out's places. Its picks of the center are no bad rows."""
    anchor = rows["anchor"]
    is_anchor = (items[pick] == items[anchor]) | pick.is_among([anchor.title, "middle"])
    if np.count_nonzero(is_anchor & unclear & rows.open) > max(2, np.count_nonzero(rows.open) / 10):
        three = sorted(rows.layout.columns[role][0] for role in ("anchor", "left", "right"))
        raise AmbiguousError.offering(
            f"{rows.table.place}: {pick.title} often picks {anchor.title}, which is then no anchor. If the "
            "odd one out was asked for",
            columns={"options": "+".join(rows.layout.header[n] for n in three), "odd": pick.title},
        )


def read_votes(rows: TableRows, question: QuestionColumns) -> Ints | None:
    """If rows stand for several answers: for each, the votes for every option in turn, then any for a tie.

    A row with a count has that in the first place alone, and keeps its picks.
    """
    if "signed_votes" in rows:
        column = rows["signed_votes"]
        if set(map(str.lower, column.values)) <= set(TRUTHS):
            column.rewrite(lambda text: "1" if text.lower() == "true" else "-1")
        signed = _counts(rows, column, least=-np.inf, missing=np.nan)
        return np.column_stack([signed.clip(0), (-signed).clip(0), signed == 0])
    if "left_votes" in rows or "odd_votes" in rows:
        roles = [role for role in ("left_votes", "right_votes", "tie_votes") if role in rows]
        columns = rows.entries("odd_votes") if "odd_votes" in rows else [rows[role] for role in roles]
        if "odd_votes" in rows and len(columns) != len(question.options):
            raise InputError(f"{rows.table.place}: odd_votes needs as many entries as there are options.")
        votes = np.column_stack([_counts(rows, column) for column in columns])
    elif "count" in rows:
        votes = _counts(rows, rows["count"], missing=np.nan)[:, None]
    else:
        return None
    rows.set_aside(votes.sum(axis=1) == 0, "unanswered")
    return votes


def _counts(rows: TableRows, column: TextColumn, least: float = 0, missing: float = 0) -> Ints:
    """A column of vote counts, where an empty cell stands for `missing`."""
    place = f"{rows.table.place}, column {column.title!r}"
    texts = pa.array([TRUTHS.get(text.lower(), text) for text in column.values], pa.string())
    values, unreadable = numbers(texts, place, rows.table.separator, rows.options.decimal)
    values = np.where(np.isnan(values), missing, values).clip(-1e12, 1e12)
    is_wrong = unreadable | (values != np.floor(values)) | (values < least)
    rows.refuse(is_wrong[column.codes], column, "not a number of votes")
    return np.asarray(np.where(is_wrong, 0, values).astype(np.int64)[column.codes])


def _places(rows: TableRows, picks: list[TextColumn], options: list[TextColumn], items: ItemsOf) -> Ints:
    """Read columns that name an option, or its place, or a code for that. The result has a row for each."""
    size, given = len(options), rows.options.codes or {}
    words = dict(zip(_PLACES, range(size), strict=False)) | _WORDS.get(size, {}) | _SKIPS
    for meaning in (meaning for meaning in given.values() if meaning not in words):
        raise InputError(f"A code can stand for {', '.join(words)}, but not for {meaning!r}.")
    own = rows.layout.tool.codes if size == 2 else {}
    codes = {plain_code(code): words[meaning] for code, meaning in (given or own).items()}
    # An option is also called by its column's name, or by the letter that ends it.
    titles = [simplified(option.title) for option in options]
    letters = [title[-1:] for title in titles]
    for names in (titles, letters if "abcdefgh".startswith("".join(letters)) else []):
        if len(set(names)) == size:
            words = {name: place for place, name in enumerate(names) if not name.isdigit()} | words

    def meanings(codes: Mapping[str, int]) -> Ints:
        return np.stack([pick.map(lambda text: _meaning(text, codes, words), np.int8) for pick in picks])

    def count(these: Bools) -> int:
        return int(np.count_nonzero(these & rows.open))

    places = by_word = meanings(codes)
    named, worded = 0, count(by_word >= 0)
    if not given and any(items[pick].max(initial=-1) >= 0 for pick in picks):
        picked = np.stack([items[pick] for pick in picks])
        matches = [(picked == items[option]) & (picked >= 0) for option in options]
        places = np.select(matches, list(map(np.int8, range(size))), by_word)
        named = count(np.any(matches, axis=0))
        # An item may be called "left" or "1". What explains the column as a whole settles what a cell means.
        if named < worded or (named == worded and "choice" in rows):
            places = np.where(by_word >= 0, by_word, places)
    if not (unclear := count(places == _UNCLEAR)):
        return places
    texts = (text for pick in picks for text in pick.used(rows.open))
    seen = {plain_code(text) for text in texts if _meaning(text, {}, _SKIPS) == _UNCLEAR}
    if not given and len(picks) == 1 and (positions := _certain_positions(rows, picks[0], seen, size)):
        return meanings(positions)
    # Leaving out such rows would leave a biased remnant, if they are most or all of one side.
    is_lopsided = unclear > 2 and size < 4 and not all(count(places == place) for place in range(size))
    if unclear > max(named, worded) or is_lopsided or (seen <= {"-1", "0", "1", "2"} and not given):
        _ask_for_codes(rows, picks, seen, size)
    return places


def _meaning(text: str, codes: Mapping[str, int], words: Mapping[str, int]) -> int:
    if plain_code(text) in codes:
        return codes[plain_code(text)]
    return NOTHING if is_missing(text) else words.get(simplified(text), _UNCLEAR)


def _certain_positions(rows: TableRows, pick: TextColumn, seen: set[str], size: int) -> dict[str, int] | None:
    """The codes of a column that counts the options off, where it is certain from which number."""
    from_zero, from_one = ({str(place + base): place for place in range(size)} for base in (0, 1))
    numerals = set(filter(is_number, seen))
    is_button = rows.layout.tool is JSPSYCH and simplified(pick.title) != "keypress"
    if is_button and numerals and ("options" in rows or numerals <= from_zero.keys()):
        return from_zero
    return next((codes for codes in (from_zero, from_one) if size > 2 and seen == codes.keys()), None)


def _ask_for_codes(rows: TableRows, picks: list[TextColumn], seen: set[str], size: int) -> None:
    """Stop if the column holds lists, or a few codes. Two hands' keys, or counting, suggest a meaning."""
    fault = f"{rows.table.place}: the column {picks[0].title!r} holds"
    if "choice" in rows and "options" in rows and all(text[0] == "[" or "," in text for text in seen):
        advice = f"{fault} lists. If each ranks the options, the nearest first"
        raise AmbiguousError.offering(advice, columns={"ranking": picks[0].title})
    if not (1 < len(seen) <= size + 2 or (len(seen) == 1 and len(min(seen)) < 3)):
        return
    fault += f" {', '.join(sorted(seen))}, which do not say which item was chosen."
    names = ("left", "right") if size == 2 else _PLACES[:size]
    likely = {str(number): name for number, name in enumerate(names, 0 if "0" in seen and size > 2 else 1)}
    if size == len(seen) == 2 and all(seen & hand for hand in _HANDS):
        likely = {min(seen & hand): name for hand, name in zip(_HANDS, names, strict=True)}
    stem = min(seen)[:-1]  # as in "image 1" or "option a"
    for series in (map(str, range(1, size + 1)), ascii_lowercase[:size]):
        if sorted(seen) == [stem + mark for mark in series]:
            likely = dict(zip(sorted(seen), names, strict=True))
    if seen <= likely.keys() and not rows.options.codes:
        codes = {code: name for code, name in likely.items() if code in seen}
        meaning = " and ".join(f"{code} is {name}" for code, name in codes.items())
        if "ranking" in rows:  # The numbers may also be each option's rank.
            meaning = f"a row lists the options by their places, the nearest first, and {meaning}"
        raise AmbiguousError.offering(f"{fault} If {meaning}", codes=codes)
    example = ",".join(f"CODE={name}" for name in names)
    raise InputError(f"{fault} Give the meaning of each, as in --codes {example} (codes= in Python).")
