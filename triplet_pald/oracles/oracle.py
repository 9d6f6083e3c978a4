"""The one who answers: a plain function, an `async` one, or one that takes batches."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from triplet_pald.errors import OracleError
from triplet_pald.items import Item
from triplet_pald.triplets import SKIP, TIE, Choice

Shown = tuple[str, str, str]
"""The ids of an anchor and of the options on the left and on the right."""


class Oracle:
    """`answer` returns a reply to each of up to `batch_size` questions, to be awaited if `is_async`."""

    batch_size = 1
    workers = 1
    is_async = False
    needs_budget = False
    reads_text = False
    unread_reply: str | None = None
    """The latest text of a language model that was no answer."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.usage: Counter[str] = Counter()

    def prepare(self, items: Mapping[str, Item]) -> None:
        """Take note of what the items show, before the first question."""

    def answer(self, questions: Sequence[Shown]) -> Any:
        raise NotImplementedError

    def choices(self, questions: Sequence[Shown], replies: Any) -> list[int]:
        """What the replies chose."""
        if not hasattr(replies, "__len__") or isinstance(replies, str) or len(replies) != len(questions):
            raise OracleError(
                f"{self.name} was given {len(questions)} questions and must return a list with as many "
                f"replies, but returned {_short(replies)}."
            )
        return [self._choice(question, reply) for question, reply in zip(questions, replies, strict=True)]

    def _choice(self, question: Shown, reply: object) -> int:
        if isinstance(reply, str) and reply in question[1:]:
            return int(reply != question[1])
        if reply is TIE or reply is SKIP:
            return int(Choice.TIE if reply is TIE else Choice.SKIP)
        raise OracleError(
            f"Asked whether {question[0]!r} is closer to {question[1]!r} or to {question[2]!r}, {self.name} "
            f"returned {_short(reply)}. It must return one of those two options, triplet_pald.TIE or "
            "triplet_pald.SKIP."
        )


class FunctionOracle(Oracle):
    """Calls function(anchor, left, right), or, with a batch size, function([(anchor, left, right), …])."""

    def __init__(self, function: Callable[..., Any], batch_size: int | None = None) -> None:
        super().__init__(function_name(function))
        self._function, self._takes_batches, self.batch_size = (
            function,
            batch_size is not None,
            batch_size or 1,
        )
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self.workers = 8 if self.is_async else 1
        try:
            # Some built-in functions have no signature.
            with suppress(ValueError):
                inspect.signature(function).bind(*range(1 if self._takes_batches else 3))
        except TypeError as error:
            raise OracleError(
                f"{self.name} must take "
                f"{'a list of questions' if self._takes_batches else '(anchor, left, right)'}. For a "
                "function of two items, use by_distance or by_similarity (--distance, --similarity)."
            ) from error

    def answer(self, questions: Sequence[Shown]) -> Any:
        if self._takes_batches:
            return self._function(list(questions))
        reply = self._function(*questions[0])
        return _in_a_list(reply) if self.is_async else [reply]


async def _in_a_list(reply: Any) -> list[Any]:
    return [await reply]


def as_oracle(given: Any) -> Oracle:
    return given if isinstance(given, Oracle) else FunctionOracle(given)


def batched(function: Callable[[list[Shown]], Any], size: int = 64) -> Oracle:
    """An oracle from a function, plain or `async`, that takes a list of up to `size` (anchor, left, right)
    and returns a reply to each."""
    if size < 1:
        raise OracleError(f"A batch holds at least one question, not {size}.")
    return FunctionOracle(function, size)


def function_name(function: object) -> str:
    """The name that a function's answers are stored under, unless another is given."""
    if not callable(function):
        raise OracleError(f"An oracle must be a function, and this is {_short(function)}.")
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__))


def _short(value: object) -> str:
    return f"{value!r:.80} (of type {type(value).__name__})"
