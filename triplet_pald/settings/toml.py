"""study.toml: reading it, naming its mistakes, and writing a commented one."""

import difflib
import json
import re
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from triplet_pald.errors import InputError
from triplet_pald.settings.model import Platform, Settings
from triplet_pald.settings.texts import Texts

MAX_BYTES = 1_000_000
_HINTS = {
    "```": " Remove the Markdown fence around it.",
    "\xa0": " The line has a no-break space. Type an ordinary one.",
    r"\\": " Write a backslash twice.",
    "=": ' Text goes between straight quotes, as in title = "My study", and 1200.5 and true go without.',
}
_KEYS = [
    *Settings.model_fields,
    *(f"platform.{name}" for name in Platform.model_fields),
    *(f"texts.{name}" for name in Texts.model_fields),
]


def read_toml(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, and so is no file of settings.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8, as TOML must be. Save it with that encoding.") from error


def parse_settings(toml: str, place: str) -> Settings:
    try:
        given = tomllib.loads(toml)
    except RecursionError as error:
        raise InputError(f"{place} is nested too deeply.") from error
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = toml.split("\n")[int(number[1]) - 1].strip()[:200] if number else ""
        hint = next((hint for sign, hint in _HINTS.items() if re.search(sign, line)), "")
        raise InputError(f"{place} is not valid TOML: {error}{line and ': ' + line}.{hint}") from error
    given = _plain_keys(given, place)
    return checked({k: _plain_keys(v, place) if isinstance(v, dict) else v for k, v in given.items()}, place)


def checked(given: dict[str, Any], place: str) -> Settings:
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        mistakes = "\n".join(f"  {_explained(mistake)}" for mistake in error.errors()[:20])
        raise InputError(f"{place} cannot be used:\n{mistakes}") from error


def _plain_keys(table: dict[str, Any], place: str) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = re.sub(r"[\s-]+", "_", key.strip().lower())
        if name in plain:
            raise InputError(f"{place} sets {name} twice.")
        plain[name] = value
    return plain


def _explained(mistake: ErrorDetails) -> str:
    key = ".".join(map(str, mistake["loc"]))
    if mistake["type"] == "extra_forbidden":
        last = str(mistake["loc"][-1])
        if "." in key and last in Settings.model_fields:
            return f"{key}: {last} belongs at the top, above the first [section]."
        by_last = {known.rpartition(".")[2]: known for known in reversed(_KEYS)}
        close = difflib.get_close_matches(last, by_last, 1)
        return f"{key}: there is no such key." + (f" Did you mean {by_last[close[0]]}?" if close else "")
    if mistake["type"] == "model_type":
        return f"{key}: this is a section. Write [{key}] on a line of its own, with its keys below."
    message = mistake["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if isinstance(mistake["input"], dict) and mistake["type"] == "value_error":
        return f"{message}."
    return f"{key} = {textwrap.shorten(_literal(mistake['input']), 80)}: {message}."


def write_toml(settings: Settings) -> str:
    """Every key, with what it means. Texts that are unchanged are commented out, to follow the question."""
    usual = Settings(question=settings.question).texts
    lines = [
        "# A triplet-pald survey. After a change, those who have begun keep the wording they began with.",
        *_entries(settings),
        "\n[platform]",
        *_entries(settings.platform),
        "\n# Every word on the page. To replace one, remove the # in front of it.\n[texts]",
        *_entries(settings.texts, {name for name, text in usual if text == getattr(settings.texts, name)}),
    ]
    return "\n".join(lines) + "\n"


def _entries(section: BaseModel, unchanged: set[str] | None = None) -> Iterator[str]:
    for name, value in section:
        if isinstance(value, BaseModel):
            continue
        if about := type(section).model_fields[name].description:
            yield "\n" + textwrap.fill(about, 100, initial_indent="# ", subsequent_indent="# ")
        entry = f"{name} = {_literal(value)}"
        is_off = unchanged and name in unchanged and name != "consent"
        yield textwrap.indent(entry, "# ") if is_off else entry


def _literal(value: object) -> str:
    # JSON's strings, numbers, booleans and lists are also TOML's.
    if isinstance(value, str) and "\n" in value:
        return '"""\n' + "".join(f"{_literal(line)[1:-1]}\n" for line in value.splitlines()) + '"""'
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
