"""study.toml: reading it, writing a commented one, and joining its edits with those of the dashboard."""

import re
import textwrap
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from pydantic import BaseModel
from tomlkit.items import Table

from triplet_pald.disk.plain_files import read_plain
from triplet_pald.errors import InputError
from triplet_pald.survey.settings import Settings, checked
from triplet_pald.survey.texts import Texts
from triplet_pald.wording import listed

MAX_BYTES = 1_000_000
_HINTS = {
    "```": " Remove the Markdown fence around it.",
    "\xa0": " The line has a no-break space. Type an ordinary one.",
    r"\\": " Write a backslash twice.",
    "=": ' Text goes between straight quotes, as in title = "My study", and 1200.5 and true go without.',
}
"""Advice for a line that is not valid TOML, by a pattern that the line holds."""


def read_toml(path: Path) -> str:
    """The text of a file of settings."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, and so is no file of settings.")
        return read_plain(path).decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8, as TOML must be. Save it with that encoding.") from error


def parse_settings(toml: str, place: str) -> Settings:
    """Read settings from TOML. Case, hyphens and spaces in keys do not matter.

    Parameters
    ----------
    toml : str
        The text of a study.toml.
    place : str
        Where the text came from, for messages.

    Returns
    -------
    Settings

    Examples
    --------
    >>> parse_settings("Answers-Per-Participant = 20", "study.toml").answers_per_participant
    20
    """
    try:
        given = _plain_keys(tomllib.loads(toml), place)
    except RecursionError as error:
        raise InputError(f"{place} is nested too deeply.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{place} is not valid TOML: {_with_its_line(error, toml)}") from error
    for key, value in given.items():
        if isinstance(value, dict):
            given[key] = _plain_keys(value, place)
    return checked(given, place)


def _with_its_line(error: tomllib.TOMLDecodeError, toml: str) -> str:
    number = re.search(r"at line (\d+)", str(error))
    if number is None:
        return f"{error}."
    line = toml.split("\n")[int(number[1]) - 1].strip()[:200]
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, line)), "")
    return f"{error}: {line}.{hint}"


def _plain_keys(table: dict[str, Any], place: str) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = re.sub(r"[\s-]+", "_", key.strip().lower())
        if name in plain:
            raise InputError(f"{place} sets {name} twice.")
        plain[name] = value
    return plain


def write_toml(settings: Settings) -> str:
    """Write every key, with a comment on what it means.

    Texts that are unchanged are commented out, so that they follow a change in the kind of question. The
    consent form never is, since every study should have its own.

    Parameters
    ----------
    settings : Settings

    Returns
    -------
    str
        The text of a study.toml.

    Examples
    --------
    >>> "\\npractice = 5\\n" in write_toml(Settings(practice=5))
    True
    """
    unchanged = Texts.model_fields.keys() - settings.own_texts.keys() - {"consent"}

    document = tomlkit.document()
    heading = "A triplet-pald survey. After a change, those who have begun keep the wording they began with."
    document.add(tomlkit.comment(heading))
    _add_keys(document, settings)
    platform = tomlkit.table()
    _add_keys(platform, settings.platform)
    document.add("platform", platform)
    texts = tomlkit.table()
    texts.add(tomlkit.comment("Every word on the page. To replace one, remove the # in front of it."))
    _add_keys(texts, settings.texts, commented_out=unchanged)
    document.add("texts", texts)
    return tomlkit.dumps(document)


def _add_keys(
    table: tomlkit.TOMLDocument | Table, section: BaseModel, commented_out: Collection[str] = ()
) -> None:
    for name, value in section:
        if isinstance(value, BaseModel):
            continue
        if description := type(section).model_fields[name].description:
            table.add(tomlkit.nl())
            _add_comment(table, textwrap.fill(description, 98))
        # Within triple quotes, TOML would read a carriage return before a line break as part of the break.
        if isinstance(value, str) and "\n" in value and "\r" not in value:
            value = tomlkit.string(value, multiline=True)
        if name in commented_out:
            _add_comment(table, tomlkit.dumps({name: value}))
        else:
            table.add(name, value)


def _add_comment(table: tomlkit.TOMLDocument | Table, text: str) -> None:
    for line in text.splitlines():
        table.add(tomlkit.comment(line))


class SettingsChange(NamedTuple):
    """The keys that settings from `place` changed, and those that they left as the dashboard had set them."""

    place: str
    changed: list[str]
    kept: list[str]

    def __str__(self) -> str:
        changed = listed(self.changed) if self.changed else "nothing"
        text = f"Applied {self.place}: {changed} changed."
        if self.kept:
            text += f" Kept as set in the dashboard: {listed(self.kept)}."
        return text


def changed_keys(before: Settings, after: Settings) -> list[str]:
    """The keys whose values differ, such as "practice" or "texts.prompt"."""
    old = _flat(before)
    return [key for key, value in _flat(after).items() if value != old[key]]


def merged(edited: Settings, original: Settings, present: Settings, place: str) -> Settings:
    """The present settings, with the keys in which a file was edited since its original."""
    # The usual texts are left out, so that they follow the kind of question that results.
    values = present.model_dump() | {"texts": present.own_texts}
    new_values = _flat(edited)
    for key in changed_keys(original, edited):
        section, _, name = key.rpartition(".")
        table = values[section] if section else values
        if section != "texts" or name in edited.own_texts:
            table[name] = new_values[key]
        elif name in original.own_texts:
            table.pop(name, None)
    return checked(values, f"{place}, with what was since set in the dashboard,")


def _flat(settings: Settings) -> dict[str, Any]:
    values = settings.model_dump()
    for section in ("platform", "texts"):
        for key, value in values.pop(section).items():
            values[f"{section}.{key}"] = value
    return values
