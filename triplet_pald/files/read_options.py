"""The options that say how to read a file, the error that asks for one, and what a reading gives back."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, Self

from triplet_pald.errors import InputError
from triplet_pald.features import Features
from triplet_pald.items import Item, SimilarNames
from triplet_pald.triplets import Triplets
from triplet_pald.wording import counted, printable

if TYPE_CHECKING:
    from triplet_pald.survey.settings import DatedSettings

Overlap = Literal["new", "same"] | None
Columns = Mapping[str, str | Sequence[str] | None] | Sequence[str] | None
"""Column names by role, or the role of each column in turn."""

_ALWAYS_SHOWN = ("choices", "ties", "skips", "checks", "unanswered")
_OTHER_KINDS = ("other trials", "filtered out", "empty or header", "duplicates", "bad")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_triplets`, which describes them."""

    columns: Columns = None
    codes: Mapping[Any, str] | None = None
    where: Mapping[str, Any] | None = None
    skip_bad_rows: bool = False
    similar_names: SimilarNames = None
    overlap: Overlap = None
    answered_by: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        names = [option.name for option in fields(cls)]
        for name in options.keys() - set(names):
            raise InputError(f"There is no option {name!r}. Those for reading are: {', '.join(names)}.")
        for name, allowed in (("overlap", ("new", "same")), ("decimal", (".", ","))):
            if options.get(name) not in (None, *allowed):
                raise InputError(f"{name} must be {allowed[0]!r} or {allowed[1]!r}, not {options[name]!r}.")
        if not isinstance(options.get("where") or {}, Mapping):
            raise InputError('where takes values by column, as in where={"phase": "main"}.')
        return cls(**options)


class AmbiguousError(InputError):
    """A file can be read in several ways. `proposal` has the options for the likeliest, if one is."""

    def __init__(self, message: str, **proposal: Any) -> None:
        super().__init__(message)
        self.proposal = proposal

    @classmethod
    def offering(cls, condition: str, **proposal: Any) -> Self:
        """The error that advises the proposal, after words like "If f is left"."""
        return cls(f"{condition}, pass {flags(**proposal)} ({next(iter(proposal))}= in Python).", **proposal)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set) else [value]


def flags(**options: Any) -> str:
    """Options as they are typed on the command line.

    >>> flags(columns={"odd": "my pick", "count": None}, skip_bad_rows=True, kind="points")
    "--columns 'odd=my pick,count=' --skip-bad-rows --as points"
    """
    words = []
    for name, value in options.items():
        flag = "--as" if name == "kind" else f"--{name.replace('_', '-')}"
        if name == "day_first" and value is not None:
            words.append(flag if value else "--month-first")
        elif value is True:
            words.append(flag)
        elif name == "where" and value:
            words += [word for key in value for one in as_list(value[key]) for word in (flag, f"{key}={one}")]
        elif isinstance(value, Mapping) and value:  # A column's name is known without its commas.
            pairs = (f"{key}={'+'.join(as_list(value[key] or '')).replace(',', '')}" for key in value)
            words += [flag, ",".join(pairs)]
        elif value:
            words += [flag, ",".join(as_list(value))]
    return printable(shlex.join(words))


@dataclass(frozen=True)
class Account:
    """A table's answers by outcome and its other rows by kind, the columns read, and what to look into."""

    place: str
    rows: int
    counts: Counter[str]
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        kinds = [*_ALWAYS_SHOWN, *(kind for kind in _OTHER_KINDS if self.counts[kind])]
        shown = ", ".join(f"{self.counts[kind]:,} {kind}" for kind in kinds)
        used = printable(", ".join(f"{role}={column}" for role, column in self.columns.items()))
        rows = f"{self.place}: {counted(self.rows, 'row')}: {shown}."
        return f"Columns: {used}\n{rows}" if used else rows


@dataclass(frozen=True)
class Reading:
    """The answers of one table. `row_ids` are the table's own ids of the triplets' rows, if it has any.

    Only a study's archive has `content`, `retired`, `survey` and `features`.
    """

    triplets: Triplets
    account: Account
    row_ids: Any = None
    content: Mapping[str, Item] = field(default_factory=dict)
    retired: frozenset[str] = frozenset()
    survey: Sequence["DatedSettings"] = ()
    features: Features | None = None
