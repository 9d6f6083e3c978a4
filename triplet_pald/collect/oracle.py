"""What every oracle offers, and the oracles that are functions: of pairs, batches or rankings."""

import asyncio
import inspect
import math
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from numbers import Integral
from pathlib import Path, PureWindowsPath
from typing import Any

from triplet_pald.answer_kinds import MOST_OPTIONS
from triplet_pald.errors import InputError, OracleError
from triplet_pald.items import Item
from triplet_pald.sampling.question_kinds import Reply
from triplet_pald.triplets import SKIP, TIE, Choice

ShownQuestion = tuple[str, ...]
"""The ids of an anchor and of its options, in the order shown."""

_LEFT, _RIGHT, _TIE, _SKIP = map(int, (Choice.LEFT, Choice.RIGHT, Choice.TIE, Choice.SKIP))


class Oracle:
    """Anything that says which options are closer to an anchor.

    A new kind of oracle subclasses this, implements `answer`, and overrides the attributes that differ.

    Attributes
    ----------
    name : str
        The source name that its answers are stored under, unless the user gives another.
    name_with_path : str or None
        For a model, the name with the model's path in full. `name` leaves the path out, as it is exported.
    usage : Counter
        What its calls have used so far, such as tokens.
    options : int
        How many options a question shows it, as far as the items allow.
    ranks : bool
        Whether it can put any number of options in order. Otherwise it only picks one of two.
    batch_size : int
        The most questions that one call takes.
    workers : int
        How many calls run at once by default.
    is_async : bool
        Whether its calls run on this process's event loop, and so cannot go to an executor.
    needs_budget : bool
        Whether a run without a budget is refused.
    reads_text : bool
        Whether it reads the items' texts, and not only their ids.
    unread_reply : str or None
        The latest reply in words that was stored as a skip, to show to the user.
    """

    name_with_path: str | None = None
    options = 2
    ranks = False
    batch_size = 1
    workers = 1
    is_async = False
    needs_budget = False
    reads_text = False
    unread_reply: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.usage: Counter[str] = Counter()

    def prepare(self, items: Mapping[str, Item]) -> None:
        """Take note of what the items show, before the first question of a run."""

    def answer(self, questions: Sequence[ShownQuestion]) -> Any:
        """Return a list with a reply to each question: an option, a list of them, `TIE` or `SKIP`."""
        raise NotImplementedError

    def stop(self) -> None:
        """Let the calls under way finish, but without trying again, since the run is ending."""

    def read_reply(self, question: ShownQuestion, reply: object) -> Reply:
        """The `Choice` or the picks that a reply makes. A reply that makes neither is an error."""
        if isinstance(reply, str) and len(question) == 3:
            if reply == question[1]:
                return _LEFT
            if reply == question[2]:
                return _RIGHT
        if reply is TIE:
            return _TIE
        if reply is SKIP:
            return _SKIP
        if self.ranks:
            return self._read_ranking(question, [reply] if isinstance(reply, str) else reply)
        anchor, left, right = question
        raise OracleError(
            f"Asked whether {anchor!r} is closer to {left!r} or to {right!r}, {self.name} returned "
            f"{_described(reply)}. It must return one of those two options, triplet_pald.TIE or "
            "triplet_pald.SKIP."
        )

    def _read_ranking(self, question: ShownQuestion, reply: object) -> Reply:
        anchor, *options = question
        if not isinstance(reply, list):
            fault = "which is not in any order" if isinstance(reply, AbstractSet) else "which is no list"
        elif not reply:
            fault = "which names no option"
        elif strays := [each for each in reply if not isinstance(each, str) or each not in options]:
            fault = f"in which {_described(strays[0])} is not the id of an option"
        elif len(set(reply)) < len(reply):
            fault = f"which names {Counter(reply).most_common(1)[0][0]!r} more than once"
        else:
            picks = tuple(map(options.index, reply))
            return picks[0] if len(options) == 2 else picks
        raise OracleError(
            f"Asked which of {options!r:.300} are nearest to {anchor!r}, {self.name} returned "
            f"{reply!r:.200}, {fault}. It must return a list of some or all of those options, nearest first, "
            "or triplet_pald.TIE or triplet_pald.SKIP."
        )


class FunctionOracle(Oracle):
    """Calls function(anchor, left, right), plain or `async`. A subclass passes other `_parameters`."""

    _parameters: tuple[str, ...] = ("anchor", "left", "right")

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function_name(function))
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self.workers = 8 if self.is_async else 1
        self._function = function
        if not accepts_arguments(function, len(self._parameters)):
            raise OracleError(
                f"{self.name} must take ({', '.join(self._parameters)}). A function of (anchor, left, right) "
                "is an oracle as it is. For one of (anchor, options), use by_ranking (--ranking), and for "
                "one of two items, by_distance or by_similarity (--distance, --similarity)."
            )

    def answer(self, questions: Sequence[ShownQuestion]) -> Any:
        returned = self._function(*questions[0])
        return [_awaited(returned) if self.is_async else returned]


class RankingFunction(FunctionOracle):
    """Calls function(anchor, options)."""

    ranks = True
    _parameters = ("anchor", "options")

    def __init__(self, function: Callable[..., Any], options: int) -> None:
        super().__init__(function)
        self.options = options
        self.needs_budget = options > 2

    def answer(self, questions: Sequence[ShownQuestion]) -> Any:
        anchor, *options = questions[0]
        returned = self._function(anchor, options)
        if self.is_async:
            returned = _awaited(returned)
        # A generator runs the user's code as it is read, so it is read within the call. The keys of a mapping
        # or a set are in no order of nearness.
        is_ordered = isinstance(returned, Iterable) and not isinstance(returned, str | Mapping | AbstractSet)
        return [list(returned) if is_ordered else returned]


class BatchFunction(FunctionOracle):
    """Calls function([(anchor, left, right), …])."""

    _parameters = ("a list of questions",)

    def __init__(self, function: Callable[..., Any], batch_size: int) -> None:
        super().__init__(function)
        self.batch_size = batch_size

    def answer(self, questions: Sequence[ShownQuestion]) -> Any:
        returned = self._function(list(questions))
        if self.is_async:
            returned = _awaited(returned)
        if not hasattr(returned, "__len__") or isinstance(returned, str) or len(returned) != len(questions):
            raise OracleError(
                f"{self.name} was given {len(questions)} questions and must return a list with as many "
                f"replies, but returned {_described(returned)}."
            )
        return returned


def batched(function: Callable[[list[tuple[str, str, str]]], Any], size: int = 64) -> Oracle:
    """Make an oracle from a function that answers many questions in one call.

    Parameters
    ----------
    function : callable
        Takes a list of ``(anchor, left, right)`` item ids, and returns a list with a reply to each: `left`,
        `right`, `TIE` or `SKIP`. It may be ``async``. If one reply is none of those, the others are stored
        and the run stops with an error.
    size : int, default 64
        The most questions in one call. A budget counts questions, not batches.

    Returns
    -------
    Oracle
        To pass to `Study.collect` or `Result.place`.

    Examples
    --------
    >>> import triplet_pald as tp
    >>> def closer(questions):
    ...     return [min(options, key=lambda x: abs(int(x) - int(anchor))) for anchor, *options in questions]
    >>> study = tp.Study()
    >>> study.add_items(["1", "2", "4", "20", "23", "27"])
    6
    >>> study.collect(tp.batched(closer, size=16), progress=False).outcome
    'complete'
    """
    require_whole_number("batch size", size, least=1)
    return BatchFunction(function, int(size))


def by_ranking(function: Callable[[str, list[str]], Any], options: int = 8) -> Oracle:
    """Make an oracle from a function that puts several options in order.

    A ranking tells far more than a choice between two, so it saves calls. Each call is one answer, and one
    unit of the budget, however many triplets it implies.

    Parameters
    ----------
    function : callable
        Takes an anchor's id and a list of options' ids, in random order. Returns the nearest few of the
        options or all of them, nearest first. Those that it leaves out count as farther than those that it
        names. It may also return `TIE` if all are equally close, or `SKIP`, and it may be ``async``.
    options : int, default 8
        How many options a question has, from 2 to 100, or fewer if the study has no more items.

    Returns
    -------
    Oracle
        To pass to `Study.collect` with a budget, or to `Result.place`, which shows it two options at a time.

    Examples
    --------
    >>> import triplet_pald as tp
    >>> def nearest(anchor, options):
    ...     return sorted(options, key=lambda option: abs(int(option) - int(anchor)))[:3]
    >>> study = tp.Study()
    >>> study.add_items([str(k * k) for k in range(20)])
    20
    >>> study.collect(tp.by_ranking(nearest, options=8), budget=10, progress=False).calls
    10
    >>> study.triplets()
    <Triplets: 10 answers (nearest 3 of 8 in order) on 20 items from 1 source>
    """
    require_whole_number("number of options", options, least=2, most=MOST_OPTIONS)
    return RankingFunction(function, int(options))


def as_oracle(given: Any) -> Oracle:
    """An oracle as it is, or a function(anchor, left, right) as an oracle."""
    return given if isinstance(given, Oracle) else FunctionOracle(given)


def changed_oracle_error(source: str, advice: str = "") -> OracleError:
    """The error for an oracle that is not the one whose answers are stored under this source name."""
    return OracleError(
        f"{source} now answers differently from the function whose answers are stored under that name, and "
        f"nothing was added. Give the new one its own name with source= (--source). {advice}".rstrip()
    )


def require_whole_number(name: str, value: object, *, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limit = "up" if most == math.inf else f"to {most}"
        raise InputError(f"The {name} must be a whole number from {least} {limit}, not {value!r}.")


def accepts_arguments(function: Callable[..., Any], count: int) -> bool:
    """Whether the function can be called with so many positional arguments, as far as can be told."""
    try:
        # Some built-in functions have no signature.
        with suppress(ValueError):
            inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def function_name(function: object) -> str:
    """The name that a function's answers are stored under, unless another is given."""
    if not callable(function):
        raise OracleError(f"An oracle must be a function, and this is {_described(function)}.")
    named = getattr(function, "func", function)  # A `functools.partial` is named for what it wraps.
    return str(getattr(named, "__name__", type(named).__name__))


def model_name(model: object) -> str:
    """The name that a model's answers are stored under. Of a path, it is only the last part.

    Source names are exported, and a path would tell of the user's machine.

    >>> model_name("/home/ada/models/tuned/"), model_name("sentence-transformers/all-MiniLM-L6-v2")
    ('tuned', 'sentence-transformers/all-MiniLM-L6-v2')
    """
    if not isinstance(model, str | os.PathLike) or not str(model).strip():
        raise InputError(f"Give the model's name or its folder, not {_described(model)}.")
    name = str(model)
    # A server's model may be on another system, and a Windows path understands both kinds of slash.
    path = PureWindowsPath(name)
    if path.anchor or name.startswith((".", "~")) or os.path.exists(name):  # noqa: PTH110 (it never raises)
        return path.name if path.name not in ("", "..") else Path(name).resolve().name
    return name


def text_of(item: Item) -> str:
    """What a model of language is shown of an item: its text, or else its id."""
    if item.text is None and item.media is not None:
        raise OracleError(f"The item {item.id!r} has media but no text, and this oracle reads text.")
    return item.text or item.id


def _described(value: object) -> str:
    return f"{value!r:.80} (of type {type(value).__name__})"


_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


def _awaited(coroutine: Any) -> Any:
    return asyncio.run_coroutine_threadsafe(coroutine, _shared_event_loop()).result()


def _shared_event_loop() -> asyncio.AbstractEventLoop:
    """One event loop for the whole process, on a thread of its own.

    The caller's thread will not do, since a notebook already runs a loop there. Nor will a loop for each run,
    since a user's HTTP client stays bound to the loop that it first ran on.
    """
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=(_loop,), daemon=True).start()
        return _loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """asyncio stops the loop when a coroutine raises one of these. Started again, it passes the exception on
    to whoever waits for that coroutine."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
