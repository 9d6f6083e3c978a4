"""The one in-memory form of answers: the triplets that they imply, and what was shown and picked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cached_property, reduce
from operator import and_
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from triplet_pald.answer_kinds import AnswerKind, Answers, Responses, checked_responses, joined_responses
from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.disk.atomic_write import DEFAULT_MODE
from triplet_pald.errors import InputError
from triplet_pald.wording import counted

if TYPE_CHECKING:
    import pandas as pd


class Choice(IntEnum):
    """What was answered. A tie is an answer; a skip is not."""

    LEFT = 0
    RIGHT = 1
    TIE = 2
    SKIP = 3


class Reason(IntEnum):
    """Why a question was asked. A check tests attention, and is no comparison."""

    RANDOM = 0
    ADAPTIVE = 1
    REPEAT = 2
    CHECK = 3
    UNKNOWN = 4


class Verdict(Enum):
    """What an oracle returns in place of an option."""

    TIE = "tie"
    SKIP = "skip"


TIE = Verdict.TIE
SKIP = Verdict.SKIP

DISTANCE, SIMILARITY = "distance", "similarity"
"""What a function of two items can measure."""

CLOSER_OF_TWO = "closer of 2"
"""The task that a plain triplet answers."""

UNNAMED = "unnamed"
"""The source of answers that name none."""

MINUTE = 60_000_000
"""In microseconds, the unit of the answers' times."""

SourceKind = Literal["person", "function"]


class Source(NamedTuple):
    """One person or one named function that answers.

    Parameters
    ----------
    name : str
    kind : {"person", "function"}, default "person"
    exclusion : str, optional
        Why analyses leave this source out, if they do.
    condition : str, optional
        The group or experimental condition that the source belongs to.

    Examples
    --------
    >>> Source("rater 7", exclusion="failed the attention checks").kind
    'person'
    """

    name: str
    kind: SourceKind = "person"
    exclusion: str | None = None
    condition: str | None = None


class Questions(NamedTuple):
    """Questions to be asked, as positions among the items, with the `Reason` for each."""

    anchor: Ints
    left: Ints
    right: Ints
    reason: Ints


_ROW_FIELDS = (
    *("anchor", "left", "right", "choice", "source", "reason"),
    *("answer", "seconds", "answered_at", "count"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Triplets:
    """Answers as parallel arrays, with a row for each triplet: "is the anchor closer to left or to right?".

    `read_triplets` and `Study.triplets` return these. `Triplets.of` builds them from arrays of triplets, and
    `Triplets.from_answers` from answers of any kind. An odd one out or a ranking is one answer, and has a row
    for each triplet that it implies. `answers()` gives such answers back as they were given.

    Index them with a slice, a boolean mask or positions to get some of the rows. `answer_count` counts the
    answers. `len()` counts the rows that are choices or ties, and `rows` counts skips and checks too.

    Attributes
    ----------
    items : tuple of str
        The items' ids.
    sources : tuple of Source
        The people and functions that answered.
    anchor, left, right : array of int
        Positions in `items`.
    choice : array of int
        What was answered, as a `Choice`: left, right, tie or skip.
    source : array of int
        Positions in `sources`.
    reason : array of int
        Why the question was asked, as a `Reason`.
    answer : array of int
        Rows of one source with the same number came from one answer, as the two of an odd one out do.
    seconds, answered_at : array
        How long the answer took, and when it was given, in UTC. NaN and NaT where unknown.
    count : array of int
        How many times the source gave this very answer. It is 1, except in a large table of vote counts.
    mode : int
        The widest permissions that files of these answers may have, so that they are as private as the study.
    responses, response : optional
        What was shown and picked in the answers that are no plain triplets, and each row's position among
        those, or −1. Both are None where all rows are plain.

    Examples
    --------
    >>> triplets = Triplets.of(["cat", "dog", "eel"], [0, 2], [1, 0], [2, 1], [Choice.LEFT, Choice.SKIP])
    >>> len(triplets), triplets.rows
    (1, 2)
    >>> triplets[:1]
    <Triplets: 1 answer on 3 items from 1 source>
    """

    items: tuple[str, ...]
    sources: tuple[Source, ...]
    anchor: Ints
    left: Ints
    right: Ints
    choice: Ints
    source: Ints
    reason: Ints
    answer: Ints
    seconds: Floats
    answered_at: NDArray[np.datetime64]
    count: Ints
    mode: int = DEFAULT_MODE
    responses: Responses | None = None
    response: Ints | None = None

    @classmethod
    def of(
        cls,
        items: Sequence[str],
        anchor: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        choice: ArrayLike,
        *,
        sources: Sequence[Source] = (Source(UNNAMED),),
        source: ArrayLike = 0,
        reason: ArrayLike = Reason.UNKNOWN,
        answer: ArrayLike | None = None,
        seconds: ArrayLike = np.nan,
        answered_at: ArrayLike | None = None,
        count: ArrayLike = 1,
    ) -> Self:
        """Build triplets from columns. A single value stands for a whole column.

        Parameters
        ----------
        items : sequence of str
            The items' ids.
        anchor, left, right : array-like of int
            Positions in `items`.
        choice : array-like of int
            0 for left, 1 for right, 2 for a tie and 3 for a skip.
        sources, source, reason, answer, seconds, answered_at, count : optional
            As the attributes of those names. By default one unnamed person gave each row as one answer.

        Returns
        -------
        Triplets

        Examples
        --------
        >>> Triplets.of(["cat", "dog", "eel"], anchor=[0, 1], left=[1, 0], right=2, choice=0)
        <Triplets: 2 answers on 3 items from 1 source>
        """
        rows = np.size(anchor)

        def column(values: ArrayLike | None, dtype: Any) -> NDArray[Any]:
            array = np.asarray(values, dtype)
            return np.ascontiguousarray(array) if array.ndim else np.full(rows, array)

        return cls(
            tuple(items),
            tuple(sources),
            column(anchor, np.int32),
            column(left, np.int32),
            column(right, np.int32),
            column(choice, np.int8),
            column(source, np.int32),
            column(reason, np.int8),
            column(np.arange(rows) if answer is None else answer, np.int64),
            column(seconds, np.float64),
            column(answered_at, "datetime64[us]"),
            column(count, np.int64),
        )

    @classmethod
    def from_answers(
        cls,
        items: Sequence[str],
        kind: ArrayLike,
        anchor: ArrayLike | None,
        options: Ints | Sequence[Sequence[int]],
        picks: Ints | Sequence[Sequence[int]],
        *,
        is_tie: ArrayLike = False,
        **details: Any,
    ) -> Self:
        """Build the triplets that answers of any kind imply. A single value stands for a whole column.

        Parameters
        ----------
        items : sequence of str
            The items' ids.
        kind : AnswerKind, or one for each answer
            Closer, odd one out, most central, nearest or ranked. The nearest of two options is "closer".
        anchor : array-like of int, or None
            Positions in `items`. An odd one out and a most central item have none, or −1.
        options : a list of int for each answer
            Positions in `items`, in the order shown. The short rows of an array end in −1.
        picks : a list of int for each answer
            Places among the answer's options, from 0. In a ranking the nearest comes first. A skip has none.
        is_tie : array-like of bool, default False
            Whether an answer with no picks called all options equally close, and is no skip.
        **details
            `sources`, `source`, `reason`, `answer`, `seconds`, `answered_at` and `count`, as in `Triplets.of`
            but with a value for each answer.

        Returns
        -------
        Triplets
            The rows of each answer follow those of the one before.

        Examples
        --------
        >>> items = ["cat", "dog", "eel", "fox"]
        >>> ranking = Triplets.from_answers(items, AnswerKind.RANKED, [0], [[1, 2, 3]], [[2, 0]])
        >>> ranking.answer_count, len(ranking)
        (1, 3)
        """
        responses = checked_responses(len(items), kind, anchor, options, picks)
        is_picked = responses.picks[:, 0] >= 0
        is_tie = np.asarray(is_tie, bool) & ~is_picked
        origin, anchor, left, right, chose_right = responses.implied_rows(is_tie, items)
        unpicked = np.where(is_tie, Choice.TIE, Choice.SKIP)
        whole = cls.of(items, responses.anchor, 0, 0, unpicked, **details).select(origin)
        choice = np.where(is_picked[origin], chose_right, whole.choice)
        rows = replace(whole, anchor=anchor, left=left, right=right, choice=choice)
        is_plain = responses.option_count == 2
        return rows.with_responses(responses, np.where(is_plain[origin], -1, origin))

    def with_responses(self, responses: Responses, response: Ints) -> Self:
        """These rows, as the triplets that some responses implied. A plain row's `response` is −1."""
        if response.max(initial=-1) < 0:
            return replace(self, responses=None, response=None)
        return replace(self, responses=responses, response=response.astype(np.int32, copy=False))

    def used_responses(self) -> tuple[Responses, Ints]:
        """The responses of rows that are not all plain, and each row's position among them, or −1."""
        assert self.responses is not None and self.response is not None
        used = np.unique(self.response[self.response >= 0])
        return self.responses.take(used), np.where(self.response >= 0, used.searchsorted(self.response), -1)

    def answers(self) -> Answers:
        """The answers as they were given, in the order of their first rows.

        Where only some of an answer's rows were selected, what was picked says more than they do. Each is
        then given as a plain triplet, and they share their number in `answer`. An option that leaves the
        items, as a retired one does, is different: the answer stays whole, as if it had never been shown.

        Returns
        -------
        Answers
            Arrays with a row for each answer: `kind`, `anchor`, `options`, `picks`, `source` and more.

        Examples
        --------
        >>> items = ["cat", "dog", "eel"]
        >>> odd = Triplets.from_answers(items, AnswerKind.ODD_ONE_OUT, None, [[1, 2, 0]], [[1]])
        >>> odd.answers().options.tolist(), odd.answers().picked_items.tolist()
        ([[1, 2, 0]], [[2]])
        """
        first_row, copies, is_whole = self._whole_answers()
        is_first = first_row == np.arange(self.rows)
        row = np.flatnonzero(is_first)
        plain, others = row[~is_whole[row]], row[is_whole[row]]
        responses = Responses(
            np.full(len(plain), AnswerKind.CLOSER, np.int8),
            self.anchor[plain],
            np.column_stack([self.left[plain], self.right[plain]]),
            np.where(self.choice[plain] <= Choice.RIGHT, self.choice[plain], -1).astype(np.int32)[:, None],
        )
        if len(others):
            assert self.responses is not None and self.response is not None
            both = joined_responses([responses, self.responses.take(self.response[others])])
            responses = both.take(np.argsort(np.concatenate([plain, others])))
        details = ("source", "reason", "answer", "seconds", "answered_at")
        return Answers(
            **vars(responses),
            **{name: getattr(self, name)[row] for name in details},
            is_tie=self.choice[row] == Choice.TIE,
            count=self.count[row] * copies[row],
            row=row,
            of_row=(np.cumsum(is_first) - 1)[first_row],
        )

    def _whole_answers(self) -> tuple[Ints, Ints, Bools]:
        """For each row: its answer's first row, how often that answer is here, and whether it is whole.

        A plain row, and a row of an answer that is not whole, stands for itself.
        """
        first_row, copies = np.arange(self.rows), np.ones(self.rows, np.int64)
        is_whole = np.zeros(self.rows, bool)
        if self.responses is None or self.response is None:
            return first_row, copies, is_whole
        rows = np.flatnonzero(self.response >= 0)
        keys = self.responses.keys()[self.response[rows]]
        first, group = group_rows(self.source[rows], self.answer[rows], keys)
        first, present = rows[first], np.bincount(group)
        needed = self.responses.take(self.response[first]).triplet_count(self.choice[first] == Choice.TIE)
        needed = np.where(self.is_comparison[first], needed.clip(1), present)
        is_whole[rows] = (present % needed == 0)[group]
        group = group[is_whole[rows]]
        first_row[is_whole], copies[is_whole] = first[group], (present // needed)[group]
        return first_row, copies, is_whole

    @cached_property
    def is_first_of_answer(self) -> Bools:
        """One row of each answer. To count answers and not triplets, count these rows."""
        # A plain sort is many times quicker than the grouping, which plain triplets do not need.
        if np.diff(np.sort(self.answer)).all():
            return np.ones(self.rows, bool)
        is_first = np.zeros(self.rows, bool)
        is_first[group_rows(self.source, self.answer, self.is_comparison)[0]] = True
        return is_first

    def count_answers(self, rows: Bools | bool = True) -> int:
        """How many answers some rows are, skips and checks included. The rows must be whole answers."""
        return int(self.count.sum(where=rows & self.is_first_of_answer))

    @property
    def is_plain(self) -> bool:
        """Whether every row is a plain triplet, and none follows from an answer of another kind."""
        return self.response is None or bool(self.response.max(initial=-1) < 0)

    @property
    def rows(self) -> int:
        """All rows, skips and checks included."""
        return len(self.anchor)

    @cached_property
    def is_check(self) -> Bools:
        """Rows asked as a check, or with the anchor as an option."""
        checks: Bools = (
            (self.reason == Reason.CHECK) | (self.anchor == self.left) | (self.anchor == self.right)
        )
        return checks

    @cached_property
    def is_comparison(self) -> Bools:
        """Rows that say something about the items: choices and ties."""
        compared: Bools = (self.choice != Choice.SKIP) & ~self.is_check
        return compared

    @cached_property
    def is_implied(self) -> Bools:
        """Rows that nobody was asked, and that follow from a source's stored distances or vectors."""
        implied: Bools = (self.answer >= DRAWN) & (self.answer < IMPLIED_END)
        return implied

    def select(self, rows: Bools | Ints | slice) -> Self:
        """The given rows, with the same items and sources."""
        columns = {name: getattr(self, name)[rows] for name in _ROW_FIELDS}
        return replace(self, **columns, response=None if self.response is None else self.response[rows])

    def __getitem__(self, rows: int | slice | ArrayLike) -> Self:
        """The rows that a position, a slice, a list of positions or a boolean mask picks."""
        if isinstance(rows, slice):
            return self.select(rows)
        picked = np.atleast_1d(rows)
        if picked.ndim > 1 or (picked.size and picked.dtype.kind not in "biu"):
            raise TypeError(
                f"Triplets are indexed by positions, a slice or a mask, not by {rows!r:.40}. For columns by "
                "name, use to_frame()."
            )
        return self.select(picked if picked.size else slice(0))

    __iter__ = None
    """Python would otherwise iterate by indexing, and NumPy and pandas would do so without end."""

    def to_frame(self) -> "pd.DataFrame":
        """The triplets as a table, which `read_triplets` reads back.

        Returns
        -------
        pandas.DataFrame
            A row for each triplet, in the same order, with the columns anchor, left, right, choice, source,
            seconds, answered_at, reason, answer_id, source_kind and exclusion. Where any row stands for
            several votes, there is a column count too. Where any answer is no plain triplet, the columns
            kind, options and picks give the whole answer on each of its rows, the last two as JSON lists of
            ids. So `drop_duplicates("answer_id")` leaves a row for each answer.

        Examples
        --------
        >>> triplets = Triplets.of(["cat", "dog", "eel"], [0, 2], [1, 0], [2, 1], [0, 2])
        >>> triplets.to_frame()[["anchor", "left", "right", "choice"]]
          anchor left right choice
        0    cat  dog   eel   left
        1    eel  cat   dog    tie
        """
        from triplet_pald.files.output.writing import triplets_frame

        return triplets_frame(self)

    @property
    def has_counts(self) -> bool:
        """Whether any row stands for several votes."""
        return bool(self.count.max(initial=1) > 1)

    def one_row_per_vote(self) -> Self:
        """Each row as many times as it counts, as that many answers. Memory grows with the votes."""
        if not self.has_counts:
            return self
        rows = self.select(np.repeat(np.arange(self.rows), self.count))
        # The triplets of one answer have the same count, so their n-th copies are one answer again.
        turn = np.arange(rows.rows) - np.repeat(np.cumsum(self.count) - self.count, self.count)
        _, answer = np.unique(self.answer, return_inverse=True)
        answer = np.repeat(answer, self.count) * self.count.max() + turn
        return replace(rows, count=np.ones(rows.rows, np.int64), answer=answer)

    def comparisons(self) -> Self:
        """The choices and ties alone."""
        return self if self.is_comparison.all() else self.select(self.is_comparison)

    def answering(self) -> list[Source]:
        """The sources that gave a choice or a tie."""
        return [self.sources[k] for k in np.flatnonzero(np.bincount(self.source[self.is_comparison]))]

    def followed_by(self, *later: Self) -> Self:
        """These rows and then the later ones, which have the same items and sources."""
        parts = (self, *later)
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(p, name) for p in parts]) for name in _ROW_FIELDS
        }
        whole = replace(self, **columns, mode=reduce(and_, (part.mode for part in parts)))
        if all(part.response is None for part in parts):
            return whole
        tables, positions, before = [], [], 0
        for part in parts:
            if part.responses is None or part.response is None:
                positions.append(np.full(part.rows, -1, np.int32))
            else:
                tables.append(part.responses)
                positions.append(np.where(part.response >= 0, part.response + before, -1))
                before += len(part.responses)
        return whole.with_responses(joined_responses(tables), np.concatenate(positions))

    def on_items(self, items: Sequence[str]) -> Self:
        """The rows that are about these items alone, as positions among them."""
        position = _positions(self.items, items)
        anchor, left, right = position[self.anchor], position[self.left], position[self.right]
        responses = None if self.responses is None else self.responses.on_items(position)
        moved = replace(self, items=tuple(items), anchor=anchor, left=left, right=right, responses=responses)
        return moved if (position >= 0).all() else moved.select((anchor >= 0) & (left >= 0) & (right >= 0))

    def renamed(self, names: Sequence[str]) -> Self:
        """With a new name for each item. Items that get the same one are merged."""
        return replace(self, items=tuple(names)).on_items(list(dict.fromkeys(names)))

    def on_sources(self, sources: Sequence[Source]) -> Self:
        """The rows from sources of these names, as positions among them."""
        position = _positions([source.name for source in self.sources], [source.name for source in sources])
        moved = replace(self, sources=tuple(sources), source=position[self.source])
        return moved if (position >= 0).all() else moved.select(moved.source >= 0)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of one or more parts, whose items and sources are matched by name."""
        items = list(dict.fromkeys(name for part in parts for name in part.items))
        sources: dict[str, Source] = {}
        for name, kind, exclusion, condition in (source for part in parts for source in part.sources):
            first = sources.setdefault(name, Source(name, kind))
            if first.kind != kind:
                raise InputError(
                    f"The source {name!r} is a {first.kind} in one table and a {kind} in another."
                )
            sources[name] = Source(name, kind, first.exclusion or exclusion, first.condition or condition)
        head, *rest = (part.on_items(items).on_sources(list(sources.values())) for part in parts)
        return head.followed_by(*rest) if rest else head

    def question_keys(self) -> Ints:
        """A number for each row's question, whichever way round its options were shown."""
        return question_keys(self.anchor, self.left, self.right, len(self.items))

    def ascending_choice(self) -> Ints:
        """Each row's choice, had the option that comes first in `items` been shown on the left."""
        return np.where(
            (self.left > self.right) & (self.choice <= Choice.RIGHT), self.choice ^ 1, self.choice
        )

    def __len__(self) -> int:
        return int(self.count.sum(where=self.is_comparison))

    @property
    def answer_count(self) -> int:
        """How many answers were given, without skips and checks, whatever each implies."""
        return self.count_answers(self.is_comparison)

    @property
    def chance_level(self) -> float:
        """The accuracy of guessing: ½ for two options, ⅓ for an odd one out of three, and so on."""
        if self.is_plain:
            return 0.5
        answers = self.select(self.is_comparison & (self.choice != Choice.TIE)).answers()
        return float(np.average(answers.chance, weights=answers.count)) if len(answers) else 0.5

    def tasks(self) -> dict[str, int]:
        """How many answers there are to each task, the commonest first. Skips and checks do not count.

        Returns
        -------
        dict
            Its keys are like "closer of 2", "odd one out of 3", "nearest 2 of 8" and "ranking of 8".

        Examples
        --------
        >>> Triplets.from_answers("abcd", AnswerKind.NEAREST, 0, [[1, 2, 3]], [[2, 0]]).tasks()
        {'nearest 2 of 3': 1}
        """
        counts = {CLOSER_OF_TWO: self.answer_count}
        if not self.is_plain:
            assert self.responses is not None and self.response is not None
            rows = self.is_comparison & self.is_first_of_answer & (self.response >= 0)
            responses, count = self.responses.take(self.response[rows]), self.count[rows]
            for of_kind in (responses.kind == kind for kind in np.unique(responses.kind)):
                counts[responses.take(of_kind).task()] = int(count[of_kind].sum())
            counts[CLOSER_OF_TWO] -= int(count.sum())
        return {task: counts[task] for task in sorted(counts, key=lambda task: -counts[task]) if counts[task]}

    def __repr__(self) -> str:
        answers, items = counted_answers(self.tasks()), counted(len(self.items), "item")
        return f"<Triplets: {answers} on {items} from {counted(len(self.sources), 'source')}>"


def counted_answers(tasks: Mapping[str, int]) -> str:
    """The number of answers, and their tasks unless all are plain triplets. `tasks` is `Triplets.tasks`.

    >>> counted_answers({"most central of 3": 7097})
    '7,097 answers (most central of 3)'
    >>> counted_answers({"ranking of 8": 20, "closer of 2": 5})
    '25 answers (ranking of 8: 20; closer of 2: 5)'
    """
    answers = counted(sum(tasks.values()), "answer")
    if tasks.keys() <= {CLOSER_OF_TWO}:
        return answers
    each = (f"{task}: {count:,}" if len(tasks) > 1 else task for task, count in tasks.items())
    return f"{answers} ({'; '.join(each)})"


def group_rows(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """Group the rows that agree in every column. Return each group's first row, and each row's group."""
    order = np.lexsort(columns)
    is_new = np.arange(len(order)) == 0
    for column in columns:
        ascending = column[order]
        is_new[1:] |= ascending[1:] != ascending[:-1]
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return order[is_new], group


def _positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    position = {name: number for number, name in enumerate(among)}
    return np.array([position.get(name, -1) for name in names], np.int32)


def question_keys(anchor: Ints, left: Ints, right: Ints, n: int) -> Ints:
    """(anchor·n + lower option)·n + higher option."""
    keys: Ints = (anchor.astype(np.int64) * n + np.minimum(left, right)) * n + np.maximum(left, right)
    return keys


def in_order(ids: Iterable[str]) -> list[str]:
    """Ids in their usual order: whole numbers by their value, and then the others as text.

    >>> in_order(["10", "b", "2", "a"])
    ['2', '10', 'a', 'b']
    """
    return sorted(ids, key=lambda id_: (int(id_) if re.fullmatch(r"-?[0-9]{1,99}", id_) else np.inf, id_))


def is_pseudonym(name: str) -> bool:
    """Whether a source is named as surveys and archives name people."""
    return bool(re.fullmatch(r"person-[0-9a-f]{12}", name))


def question_count(n: int) -> int:
    """How many different questions n items allow."""
    return n * (n - 1) * (n - 2) // 2


DRAWN = 1 << 62
"""Answers collected here have numbers from this one up. Those read from other tools' tables lie below."""

IMPLIED_END = DRAWN + (1 << 36)
"""Numbers from DRAWN up to this one are kept for the answers that follow from stored distances or vectors."""


def new_answer_numbers(count: int) -> Ints:
    """Numbers for fresh answers. They are random, so that they also tell answers apart across studies."""
    return np.random.default_rng().integers(IMPLIED_END, (1 << 63) - 1, count)
