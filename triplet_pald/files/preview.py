"""What reading a file would give, and the options that it needs. Nothing is stored."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.disk.plain_files import FilePath
from triplet_pald.errors import InputError
from triplet_pald.files.columns import ROLES as ROLES
from triplet_pald.files.formats import tables_among, tables_in
from triplet_pald.files.proposals import header_of
from triplet_pald.files.read_options import AmbiguousError, ReadOptions, flags
from triplet_pald.files.reading import Measures, ReadAnswers, read_any
from triplet_pald.files.unpacking import unpack
from triplet_pald.triplets import UNNAMED, Triplets
from triplet_pald.wording import counted, listed, printable

_EXAMPLES = 5
_ROWS_OF_EXAMPLES = 50_000
"""More than the triplets that so many of the largest answers imply."""


@dataclass(frozen=True)
class Preview:
    """How a file would be read.

    Attributes
    ----------
    kind
        "triplets", "distances", "similarities" or "points", or None if there is a `problem`.
    columns, roles
        The header, if there is one, and the name of the column that was read for each role.
    options, flags
        The options that were given and those proposed, as `read_triplets` takes them and as they are typed.
    guesses
        What the proposed options take for granted. The user should confirm each.
    examples, accounts, notes
        The first answers in words, what became of the rows, and warnings.
    problem
        Why the file cannot be read, even with the proposed options.
    """

    kind: str | None
    columns: list[str]
    options: dict[str, Any]
    flags: str
    guesses: list[str]
    roles: dict[str, str] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)
    accounts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    def __str__(self) -> str:
        sections = {
            "Header": [listed(self.columns, 100)] if self.columns else [],
            f"Read as {self.kind}": self.accounts,
            "First answers": self.examples,
            "Assumed, so check it": self.guesses,
            "Warnings": self.notes,
            "It cannot be read yet": [self.problem] if self.problem else [],
            "Options": [self.flags or "None are needed."] if self.flags or not self.problem else [],
        }
        return "\n".join(
            f"{title}:" + "".join(f"\n  {printable(line)}" for text in texts for line in text.splitlines())
            for title, texts in sections.items()
            if texts
        )


def preview(path: FilePath, kind: str | None = None, **options: Any) -> Preview:
    """Read a file with the options of `read_triplets`, and the likeliest answer to each question."""
    ReadOptions.of(options)
    chosen = {name: value for name, value in (options | {"kind": kind}).items() if value is not None}
    found: ReadAnswers | Measures | InputError | None = None
    guesses = []
    while found is None:
        options = {name: value for name, value in chosen.items() if name != "kind"}
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            try:
                found = read_any(path, chosen.get("kind"), options)
            except InputError as error:
                proposed = _merged(chosen, error.proposal if isinstance(error, AmbiguousError) else {})
                if proposed == chosen:
                    found = error
                else:
                    chosen = proposed
                    guesses.append(str(error))
    unread = Preview(None, _header(path, options), options, flags(**chosen), guesses)
    notes = list(dict.fromkeys(str(warning.message) for warning in caught if warning.category is UserWarning))
    if isinstance(found, InputError):
        return replace(unread, problem=str(found))
    if isinstance(found, Measures):
        items = f"{counted(len(found.table), 'item')}: {listed(list(found.table.index), 8)}."
        return replace(unread, kind=found.kind, accounts=[found.account, items], notes=notes)
    accounts = [
        *map(str, found.accounts[:_EXAMPLES]),
        repr(found.triplets).strip("<>").removeprefix("Triplets: "),
    ]
    roles, examples = found.accounts[0].columns, _in_words(found.triplets)
    return replace(unread, kind="triplets", roles=roles, examples=examples, accounts=accounts, notes=notes)


def _merged(options: dict[str, Any], proposal: dict[str, Any]) -> dict[str, Any]:
    """The options with a proposal added. What is there already stays."""
    both = (
        name for name in proposal if isinstance(proposal[name], dict) and isinstance(options.get(name), dict)
    )
    given = {name: value for name, value in options.items() if value or name not in proposal}
    return proposal | given | {name: proposal[name] | options[name] for name in both}


def _header(path: FilePath, options: dict[str, Any]) -> list[str]:
    try:
        file = tables_among(unpack(path), str(path))[0]
        tables = tables_in(file, options.get("encoding"), options.get("sheet"))
    except InputError:
        return []
    header = header_of(max(tables, key=lambda table: table.array is None and len(table.head)))
    return header.titles if header else []


def _in_words(triplets: Triplets) -> list[str]:
    """The first answers, without skips and checks."""
    answers, lines = triplets.comparisons()[:_ROWS_OF_EXAMPLES].answers(), []
    for row in range(min(len(answers), _EXAMPLES)):
        kind, anchor = AnswerKind(answers.kind[row]), triplets.items[answers.anchor[row]]
        options = [triplets.items[item] for item in answers.options[row] if item >= 0]
        picks = [options[place] for place in answers.picks[row] if place >= 0]
        if not picks and answers.has_anchor[row]:
            said = f"{anchor} is as close to {' as to '.join(options)}"
        elif not picks:
            said = f"{listed(options)} are equally alike"
        elif len(options) == 2:
            said = f"{anchor} is closer to {picks[0]} than to {options[1 - answers.picks[row, 0]]}"
        elif answers.has_anchor[row]:
            said = f"of {listed(options)}, the nearest to {anchor} {'is' if len(picks) == 1 else 'are'} "
            said += ", then ".join(picks) if kind == AnswerKind.RANKED else listed(picks)
        else:
            said = f"of {listed(options)}, {picks[0]} is the {kind.label.replace('-', ' ')}"
        name = triplets.sources[answers.source[row]].name
        lines.append(said if name == UNNAMED else f"{name}: {said}")
    return lines
