"""A survey's settings as an archive holds them."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from triplet_pald.settings.model import Settings
from triplet_pald.settings.toml import checked

_PRIVATE = {"platform", "allowed_origins", "cost_per_participant"}
"""The platform's codes and addresses earn payment, and none of these bears on the answers."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class DatedSettings(NamedTuple):
    """Newcomers got these settings from `since` on, in microseconds since 1970."""

    settings: Settings
    since: int


def published(versions: Iterable[DatedSettings]) -> Iterator[dict[str, Any]]:
    """Plain data, without the versions that changed nothing public."""
    for public, (first, *_) in groupby(
        versions, lambda version: version.settings.model_dump(exclude=_PRIVATE)
    ):
        yield {"since": (_EPOCH + first.since * _MICROSECOND).isoformat(), "settings": public}


def restored(entry: dict[str, Any], place: str) -> DatedSettings:
    """An archive may come from anyone, so it cannot say where participants are sent."""
    public = {key: value for key, value in dict(entry["settings"]).items() if key not in _PRIVATE}
    return DatedSettings(
        checked(public, f"The survey in {place}"),
        (datetime.fromisoformat(entry["since"]) - _EPOCH) // _MICROSECOND,
    )
