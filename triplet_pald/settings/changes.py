"""What differs between versions of the settings, and joining the edits made in two places."""

from typing import Any, NamedTuple

from triplet_pald.settings.model import Settings
from triplet_pald.settings.toml import checked
from triplet_pald.wording import listed


class Applied(NamedTuple):
    """The keys that settings from `place` changed, and those that they left as the dashboard had set them."""

    place: str
    changed: list[str]
    kept: list[str]

    def __str__(self) -> str:
        text = (
            f"Applied {self.place}: "
            f"{f'{listed(self.changed)} changed' if self.changed else 'nothing changed'}."
        )
        return text + f" Kept as set in the dashboard: {listed(self.kept)}." * bool(self.kept)


def changed_keys(before: Settings, after: Settings) -> list[str]:
    old = _flat(before)
    return [key for key, value in _flat(after).items() if value != old[key]]


def merged(edited: Settings, original: Settings, present: Settings, place: str) -> Settings:
    """The present settings, with the keys in which a file was edited since its original."""
    values, new = present.model_dump(), _flat(edited)
    # A text that only followed the kind of question was not edited.
    own_texts = _reworded(present) - _reworded(original) - _reworded(edited)
    for key in set(changed_keys(original, edited)) - own_texts:
        section, _, name = key.rpartition(".")
        (values[section] if section else values)[name] = new[key]
    return checked(values, f"{place}, with what was since set in the dashboard,")


def _reworded(settings: Settings) -> set[str]:
    return {
        key
        for key in changed_keys(Settings(question=settings.question), settings)
        if key.startswith("texts.")
    }


def _flat(settings: Settings) -> dict[str, Any]:
    values = settings.model_dump()
    sections = {name: values.pop(name) for name in ("platform", "texts")}
    return values | {f"{name}.{key}": value for name, keys in sections.items() for key, value in keys.items()}
