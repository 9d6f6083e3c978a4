"""A study's survey, as the researcher runs it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.settings.changes import Applied, changed_keys, merged
from triplet_pald.settings.model import Settings
from triplet_pald.settings.toml import parse_settings, read_toml, write_toml
from triplet_pald.store import survey_roster, survey_setup
from triplet_pald.store.tables import now
from triplet_pald.study.study import Study
from triplet_pald.survey.snapshot import Snapshot

State = Literal["draft", "open", "paused", "closed"]

_FRESH_SECONDS = 2.0


class Survey:
    """Changes reach every running server with its next request.

    A study that had no survey gets one with these settings, or the default ones, and is open.
    """

    def __init__(self, study: Study, toml: str | None = None, file: Path | None = None) -> None:
        self.study, self.database = study, study.database
        self._snapshot: Snapshot | None = None
        self._checked_at = 0.0
        if not has_survey(study):
            with self.database.writing() as connection:
                if survey_setup.begin(self.database, connection, study.id, "open"):
                    _add_version(connection, study, toml or write_toml(Settings()), file, now())

    def current(self, *, check: bool = True) -> Snapshot:
        """The survey as it stands or, without `check`, as it stood within the last seconds."""
        snapshot = self._snapshot
        if snapshot is None or check or time.monotonic() > self._checked_at + _FRESH_SECONDS:
            self._checked_at = time.monotonic()
            with self.database.reading() as connection:
                header = survey_setup.header(connection, self.study.id)
                assert header
                if snapshot is None or snapshot.header != header:
                    snapshot = self._snapshot = Snapshot(connection, self.study.id, self.study.name, header)
        return snapshot

    def configure(self, toml: str, file: Path | None = None) -> Applied:
        """Check and apply settings. Earlier ones are kept, with the participants who saw them.

        A file that was applied before changes only the keys edited in it, and undoes no dashboard edit.
        """
        snapshot, place = self.current(), _place(file)
        given = wanted = parse_settings(toml, place)
        last = _last_from_a_file(snapshot)
        last = last if file and last and last.file == str(file.absolute()) else snapshot.version
        if last.id != snapshot.version.id:
            wanted = merged(given, snapshot.settings_of[last.id], snapshot.settings, place)
        if (toml, file and str(file.absolute())) != (last.toml, last.file):
            with self.database.writing() as connection:
                # The file's text is kept for its next edit. One that is merged is superseded at once.
                _add_version(connection, self.study, toml, file, moment := now())
                if wanted != given:
                    _add_version(connection, self.study, write_toml(wanted), None, moment)
        return Applied(place, changed_keys(snapshot.settings, wanted), changed_keys(given, wanted))

    def take_up_edits(self) -> Applied | None:
        """Apply the file that settings last came from, if it was edited since."""
        last = _last_from_a_file(self.current())
        if last is None or not (file := Path(last.file or "")).is_file():
            return None
        return None if (toml := read_toml(file)) == last.toml else self.configure(toml, file)

    def set_state(self, state: State) -> None:
        """While paused, those who have begun can finish. Closing ends their sessions too, with their code."""
        if state == "open" and len(self.current().in_use) < 3:
            raise InputError(f"The study {self.study.name!r} needs at least three items to open.")
        with self.database.writing() as connection:
            survey_setup.revise(connection, self.study.id, state=state)

    def retire(self, names: Sequence[str], *, undo: bool = False) -> None:
        """Stop asking about these items, and leave them out of analyses. Their answers stay stored."""
        snapshot = self.current()
        ids = {item.name: item.id for item in snapshot.items}
        for name in names:
            if name not in ids:
                raise InputError(f"The study has no item {name!r}.")
        chosen = [ids[name] for name in names]
        if not undo and len(set(snapshot.in_use).difference(chosen)) < 3:
            raise InputError("That would leave fewer than three items. Add others first, or close the study.")
        with self.database.writing() as connection:
            survey_setup.set_retired(connection, self.study.id, chosen, not undo)

    def erase(self, who: str) -> None:
        """Delete a participant and their answers for good, by platform id or by pseudonym."""
        with self.database.reading() as connection:
            pseudonym = survey_roster.pseudonym_of(connection, self.study.id, who.strip())
        self.study.erase(pseudonym or who.strip())


def has_survey(study: Study) -> bool:
    with study.database.reading() as connection:
        return survey_setup.header(connection, study.id) is not None


def check_enough(items: Sequence[Item]) -> None:
    if len(items) < 3:
        raise InputError(f"A survey needs at least three items, and there are {len(items)}.")


def _last_from_a_file(snapshot: Snapshot) -> survey_setup.Version | None:
    return next((version for version in reversed(snapshot.versions) if version.file), None)


def _place(file: Path | None) -> str:
    return str(file or "The text of the settings")


def _add_version(connection: Connection, study: Study, toml: str, file: Path | None, moment: int) -> None:
    settings = parse_settings(toml, _place(file)).model_dump_json()
    version = survey_setup.Wording(toml, settings, str(file.absolute()) if file else None, moment)
    survey_setup.add_version(connection, study.id, version)
