"""Messages and progress, on standard error."""

import sys
import time
from collections.abc import Iterable
from typing import Any, Self, TypeVar

Value = TypeVar("Value")
_PATIENCE_SECONDS = 2
_LINE_EVERY_SECONDS = 15


class Progress:
    """A bar on a terminal, and elsewhere a line now and then, for work that is slow and `shown`."""

    def __init__(self, shown: bool = True) -> None:
        self._shown = shown
        self._bar: Any = None
        self._began = self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        if self._shown:
            print(message, file=sys.stderr, flush=True)

    def update(self, label: str, share: float) -> None:
        if not self._shown or time.monotonic() - self._began < _PATIENCE_SECONDS:
            return
        if sys.stderr.isatty():
            self._update_bar(label, share)
        elif time.monotonic() - self._last_line > _LINE_EVERY_SECONDS:
            self._last_line = time.monotonic()
            self.say(f"{label}, {share:.0%} done")

    def _update_bar(self, label: str, share: float) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            self._bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(label, total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=label, completed=share)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def followed(values: Iterable[Value], count: int, label: str | None) -> list[Value]:
    """The values as a list. If they have a label and are slow to come, their progress is shown."""
    if label is None:
        return list(values)
    found = []
    with Progress() as progress:
        for value in values:
            found.append(value)
            progress.update(label, len(found) / count)
    return found
