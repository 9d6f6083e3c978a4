"""Answers as the raters gave them, and the triplets that each kind of answer implies."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.hashing import GOLDEN, Keys, scramble

MOST_OPTIONS = 100
"""A full ranking of so many options implies 4,950 triplets."""


class AnswerKind(IntEnum):
    """What the rater was asked to do. Studies store these numbers, so they must never change."""

    CLOSER = 0
    """Pick the one of two options that is closer to the anchor."""
    ODD_ONE_OUT = 1
    """Pick the one of three or more items that is least like the others. There is no anchor."""
    MOST_CENTRAL = 2
    """Pick the one of three items that lies between the others. There is no anchor."""
    NEAREST = 3
    """Pick the m of k options that are nearest to the anchor, in any order."""
    RANKED = 4
    """Pick the m of k options that are nearest to the anchor, nearest first, up to a full ranking."""

    @property
    def label(self) -> str:
        """What files call the kind, such as "odd-one-out"."""
        return self.name.lower().replace("_", "-")


WITHOUT_ANCHOR = (AnswerKind.ODD_ONE_OUT, AnswerKind.MOST_CENTRAL)
"""The kinds whose options are compared with each other."""


class ImpliedRows(NamedTuple):
    """Triplets: the response that each follows from, its items, and whether right is the closer option."""

    origin: Ints
    anchor: Ints
    left: Ints
    right: Ints
    chose_right: Bools


@dataclass(frozen=True, eq=False)
class Responses:
    """What was shown and what was picked, as arrays with a row for each response.

    Attributes
    ----------
    kind : array of int
        An `AnswerKind`.
    anchor : array of int
        A position among the items, or −1 for the kinds that have no anchor.
    options : 2-D array of int
        Positions among the items, in the order shown. Short rows end in −1.
    picks : 2-D array of int
        Places among the row's options, from 0, in the order picked. Short rows end in −1. A tie or a skip
        has no picks.
    """

    kind: Ints
    anchor: Ints
    options: Ints
    picks: Ints

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def option_count(self) -> Ints:
        """How many options each question showed."""
        return np.asarray((self.options >= 0).sum(axis=1))

    @property
    def pick_count(self) -> Ints:
        """How many options were picked in each."""
        return np.asarray((self.picks >= 0).sum(axis=1))

    @property
    def ordered(self) -> Bools:
        """Whether the order of the picks is part of the answer."""
        return np.asarray(self.kind == AnswerKind.RANKED)

    @property
    def has_anchor(self) -> Bools:
        """Whether the kind compares its options with an anchor."""
        return np.asarray(np.all([self.kind != kind for kind in WITHOUT_ANCHOR], axis=0))

    @property
    def picked_items(self) -> Ints:
        """The picks as positions among the items."""
        return np.where(self.picks >= 0, np.take_along_axis(self.options, self.picks, axis=1), -1)

    @property
    def ranks(self) -> Ints:
        """Each option's turn among the picks, or 0 if they have no order. The rest share the last rank."""
        ranks = np.full(self.options.shape, MOST_OPTIONS, np.int8)
        response, turn = np.nonzero(self.picks >= 0)
        ranks[response, self.picks[response, turn]] = np.where(self.ordered[response], turn, 0)
        return ranks

    @property
    def chance(self) -> Floats:
        """How often a guess would name the first pick, or one of the picks where they have no order."""
        return np.asarray(np.where(self.ordered, 1, self.pick_count) / self.option_count.clip(1))

    def task(self) -> str:
        """What was asked, for responses that are all of one kind: such as "nearest 2 of 8 in order"."""
        kind, k, m = AnswerKind(self.kind[0]), self.option_count, self.pick_count
        if kind not in (AnswerKind.NEAREST, AnswerKind.RANKED):
            return f"{kind.label.replace('-', ' ')} of {_span(k)}"
        if kind == AnswerKind.RANKED and (m >= k - 1)[m > 0].all():
            return f"ranking of {_span(k)}"
        order = " in order" if kind == AnswerKind.RANKED and m.max() > 1 else ""
        return f"nearest {_span(m[m > 0] if m.any() else k)} of {_span(k)}{order}"

    def take(self, rows: Ints | Bools) -> "Responses":
        """The given responses."""
        return Responses(self.kind[rows], self.anchor[rows], self.options[rows], self.picks[rows])

    def on_items(self, position: Ints) -> "Responses":
        """With each item at its new position. An option at −1 leaves its question, as if never shown.

        The triplets that such a response still implies are just those that did not show the option.
        """
        position = np.append(position, -1).astype(np.int32)  # So that padding stays padding.
        options = position[self.options]
        if (position[:-1] >= 0).all():
            return Responses(self.kind, position[self.anchor], options, self.picks)
        new_place = np.where(options >= 0, np.cumsum(options >= 0, axis=1) - 1, -1)
        picks = np.where(self.picks >= 0, np.take_along_axis(new_place, self.picks, axis=1), -1)
        return Responses(self.kind, position[self.anchor], _gaps_last(options), _gaps_last(picks))

    def keys(self) -> Keys:
        """A hash of each response, whatever its padding."""
        keys = scramble(self.kind.astype(np.uint64) + (self.anchor + 1).astype(np.uint64) * GOLDEN)
        for column in (*self.options.T, *self.picks.T):
            keys = np.where(column >= 0, scramble(keys + column.astype(np.uint64) * GOLDEN), keys)
        return keys

    def triplet_count(self, is_tie: Bools) -> Ints:
        """How many triplets each response implies, unless it is a skip or shows an item twice."""
        k, m = self.option_count, self.pick_count
        around_anchor = np.where(is_tie, k * (k - 1) // 2, m * (k - m) + self.ordered * (m * (m - 1) // 2))
        without_anchor = np.where(is_tie, k * (k - 1) * (k - 2) // 2, (k - 1) * (k - 2))
        return np.where(self.has_anchor, around_anchor, without_anchor)

    def faults(self, item_count: int) -> dict[str, Bools]:
        """Each way in which a response can be impossible, with the responses that are."""
        k, m, kind = self.option_count, self.pick_count, self.kind
        picks_several = (kind == AnswerKind.NEAREST) | self.ordered
        return {
            "is of no known kind": ~np.isin(kind, list(AnswerKind)),
            "shows something that is no item": (
                (np.maximum(self.options.max(axis=1), self.anchor) >= item_count) | _has_gaps(self.options)
            ),
            "needs an anchor": self.has_anchor & (self.anchor < 0),
            "is of a kind that has no anchor": ~self.has_anchor & (self.anchor >= 0),
            "has too few options": k < np.where(self.has_anchor, 2, 3),
            f"has more than {MOST_OPTIONS} options": k > MOST_OPTIONS,
            "has too many options for its kind": (
                ((kind == AnswerKind.CLOSER) & (k > 2)) | ((kind == AnswerKind.MOST_CENTRAL) & (k > 3))
            ),
            "shows an option twice": _repeats(self.options) > np.where(self.has_anchor, 0, k - 2),
            "picks something that is no option": (self.picks.max(axis=1) >= k) | _has_gaps(self.picks),
            "picks an option twice": _repeats(self.picks) > 0,
            "picks more than one option": ~picks_several & (m > 1),
            "picks every option, in no order": (kind == AnswerKind.NEAREST) & (m == k),
        }

    def implied_rows(self, is_tie: Bools, items: Sequence[str]) -> ImpliedRows:
        """The triplets that the responses imply, in their order. Left is the option that was shown first.

        - Nearest or ranked: the anchor prefers each pick to every option that was not picked, and in a
          ranking also to every later pick.
        - Odd one out: each of the others prefers every one of the others to the pick.
        - Most central: each of the other two prefers the pick to the third.
        - A tie has every triplet of its question. A skip has those that a pick of the option whose id
          sorts last as text would imply, so that each of its items is in some row. Imports are recognised by
          their rows, so this must never change.
        - A question that shows an item twice is an attention check, and has only the triplet that tests it.
        """
        picks, unpicked = self.picks.copy(), self.picks[:, 0] < 0
        picks[unpicked, 0] = [
            shown.index(max(shown, key=items.__getitem__)) for shown in unpadded(self.options[unpicked])
        ]
        picked = Responses(self.kind, self.anchor, self.options, picks)
        shape = (self.option_count * len(AnswerKind) + self.kind) * 2 + is_tie
        if len(shape) and (shape == shape[0]).all():  # As in most files, whose rows then need no sorting.
            return _implied_by_one_shape(picked, bool(is_tie[0]))
        parts = [ImpliedRows(*np.zeros((4, 0), np.int32), np.zeros(0, bool))]  # type: ignore[call-arg]
        for alike in (np.flatnonzero(shape == value) for value in np.unique(shape)):
            part = _implied_by_one_shape(picked.take(alike), bool(is_tie[alike[0]]))
            parts.append(part._replace(origin=alike[part.origin]))
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        return ImpliedRows._make(column[order] for column in columns)


@dataclass(frozen=True, eq=False)
class Answers(Responses):
    """What `Triplets.answers` returns: arrays with a row for each answer, skips and checks included.

    Attributes
    ----------
    kind, anchor, options, picks
        As in `Responses`. A plain triplet has the options (left, right), and the pick 0 or 1.
    is_tie : array of bool
        Whether all options were called equally close. Any other answer with no pick is a skip.
    source, reason, answer, seconds, answered_at, count : array
        As in `Triplets`.
    row : array of int
        The position of each answer's first row among the triplets.
    of_row : array of int
        For each row of the triplets, the position here of its answer.
    """

    is_tie: Bools
    source: Ints
    reason: Ints
    answer: Ints
    seconds: Floats
    answered_at: NDArray[np.datetime64]
    count: Ints
    row: Ints
    of_row: Ints

    @property
    def is_skip(self) -> Bools:
        """Whether the question was left unanswered."""
        return np.asarray((self.picks[:, 0] < 0) & ~self.is_tie)


def checked_responses(
    item_count: int, kind: ArrayLike, anchor: ArrayLike | None, options: Any, picks: Any
) -> Responses:
    """Responses from the arguments of `Triplets.from_answers`, or an error for the first impossible one."""
    options, picks = padded(options), padded(picks)
    if len(options) != len(picks):
        raise InputError(f"There are options for {len(options):,} answers, but picks for {len(picks):,}.")
    responses = Responses(
        np.full(len(options), kind, np.int8),
        np.full(len(options), -1 if anchor is None else anchor, np.int32),
        options,
        picks,
    )
    for fault, found in responses.faults(item_count).items():
        if found.any():
            raise InputError(f"Answer {found.argmax() + 1:,} {fault}.")
    return responses


def joined_responses(parts: Sequence[Responses]) -> Responses:
    """The responses of one part after another."""

    def stacked(tables: list[Ints]) -> Ints:
        width = max(table.shape[1] for table in tables)
        padding = [((0, 0), (0, width - table.shape[1])) for table in tables]
        return np.concatenate(
            [np.pad(table, pad, constant_values=-1) for table, pad in zip(tables, padding, strict=True)]
        )

    return Responses(
        np.concatenate([part.kind for part in parts]),
        np.concatenate([part.anchor for part in parts]),
        stacked([part.options for part in parts]),
        stacked([part.picks for part in parts]),
    )


def padded(rows: Ints | Sequence[Sequence[int]]) -> Ints:
    """Lists of whole numbers as a table of at least one column, whose short rows end in −1.

    >>> padded([[4, 2], [], [7]]).tolist()
    [[4, 2], [-1, -1], [7, -1]]
    """
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.shape[1]:
        return rows.astype(np.int32, copy=False)
    return in_rows([value for row in rows for value in row], [len(row) for row in rows])


def in_rows(values: ArrayLike, lengths: ArrayLike) -> Ints:
    """As `padded`, for lists that are given one after another, with their lengths."""
    length = np.asarray(lengths, int)
    table = np.full((len(length), length.max(initial=1)), -1, np.int32)
    table[np.arange(table.shape[1]) < length[:, None]] = values
    return table


def unpadded(table: Ints) -> list[list[int]]:
    """The lists that `padded` made a table of."""
    lengths = (table >= 0).sum(axis=1).tolist()
    return [row[:length] for row, length in zip(table.tolist(), lengths, strict=True)]


def _implied_by_one_shape(responses: Responses, is_tie: bool) -> ImpliedRows:
    """`Responses.implied_rows` for responses that have the same kind and number of options, and a pick."""
    size = int(responses.option_count[0])
    # Place `size` is the anchor's.
    shown = np.column_stack([responses.options[:, :size], responses.anchor])
    if responses.has_anchor[0]:
        origin, anchor, closer, farther = _places_around_anchor(responses.ranks, size, is_tie)
    else:
        is_central = responses.kind[0] == AnswerKind.MOST_CENTRAL
        origin, anchor, closer, farther = _places_without_anchor(
            responses.picks[:, 0], size, is_central, is_tie
        )
    places = (anchor, np.minimum(closer, farther), np.maximum(closer, farther))
    anchor, left, right = (shown[origin, place] for place in places)
    return _one_row_for_each_check(ImpliedRows(origin, anchor, left, right, closer > farther))


def _places_around_anchor(rank: Ints, size: int, is_tie: bool) -> tuple[Ints, ...]:
    """Each triplet's response, and the places of its anchor, its closer option and its farther one."""
    first, second = np.triu_indices(size, 1)
    origin, pair = np.nonzero(is_tie | (rank[:, first] != rank[:, second]))
    first, second = first[pair], second[pair]
    is_second = rank[origin, second] < rank[origin, first]
    closer, farther = np.where(is_second, second, first), np.where(is_second, first, second)
    return origin, np.full(len(origin), size), closer, farther


def _places_without_anchor(pick: Ints, size: int, is_central: bool, is_tie: bool) -> tuple[Ints, ...]:
    """As `_places_around_anchor`, where each item shown is the anchor of some triplets."""
    if is_tie:
        pairs = list(combinations(range(size), 2))
        every = np.array([(anchor, *pair) for anchor in range(size) for pair in pairs if anchor not in pair])
        return np.repeat(np.arange(len(pick)), len(every)), *np.tile(every, (len(pick), 1)).T
    two_others = np.array(list(permutations(range(size - 1), 2)))
    origin = np.repeat(np.arange(len(pick)), len(two_others))
    # The others are counted from 0 without the pick, so those behind it move up by one.
    anchor, other = (place + (place >= pick[origin]) for place in np.tile(two_others, (len(pick), 1)).T)
    return (origin, anchor, pick[origin], other) if is_central else (origin, anchor, other, pick[origin])


def _one_row_for_each_check(rows: ImpliedRows) -> ImpliedRows:
    """Of a check's triplets, keep one whose anchor is an option: one that was failed, if there is any."""
    tests = np.flatnonzero((rows.anchor == rows.left) != (rows.anchor == rows.right))
    if not len(tests):
        return rows
    passed = (rows.anchor == rows.right)[tests] == rows.chose_right[tests]
    tests = tests[np.argsort(passed, kind="stable")]
    checks, first = np.unique(rows.origin[tests], return_index=True)
    kept = ~np.isin(rows.origin, checks)
    kept[tests[first]] = True
    return ImpliedRows._make(column[kept] for column in rows)


def _span(counts: Ints) -> str:
    return f"{counts.min()}" if counts.min() == counts.max() else f"{counts.min()}–{counts.max()}"


def _gaps_last(table: Ints) -> Ints:
    moved = np.take_along_axis(table, np.argsort(table < 0, axis=1, kind="stable"), axis=1)
    return moved.astype(np.int32)


def _has_gaps(table: Ints) -> Bools:
    """Whether a row has padding anywhere but at its end, or other padding than −1."""
    return np.asarray(((table[:, :-1] < 0) & (table[:, 1:] >= 0)).any(axis=1) | (table < -1).any(axis=1))


def _repeats(table: Ints) -> Ints:
    """How many values in each row are an earlier one over again, padding aside."""
    # Rows are short and many, so a pass for each column is quicker than sorting them.
    found = np.zeros(len(table), np.int8)
    for place in range(1, table.shape[1]):
        found += (table[:, :place] == table[:, place, None]).any(axis=1) & (table[:, place] >= 0)
    return found
