"""A study's survey, as the researcher runs it."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from triplet_pald.errors import InputError
from triplet_pald.items import Item, SimilarNames
from triplet_pald.store import survey_participants, survey_setup
from triplet_pald.store.database import Database
from triplet_pald.store.studies import StoredItems
from triplet_pald.store.survey_participants import Headcount, OutdatedError, ParticipantStore, State
from triplet_pald.store.tables import now
from triplet_pald.study import Study
from triplet_pald.survey import pay
from triplet_pald.survey.question_handling import task_name
from triplet_pald.survey.settings import Settings
from triplet_pald.survey.settings_file import (
    SettingsChange,
    changed_keys,
    merged,
    parse_settings,
    read_toml,
    write_toml,
)
from triplet_pald.survey.snapshot import Snapshot
from triplet_pald.wording import listed

T = TypeVar("T")
SurveyState = Literal["draft", "open", "paused", "closed"]

_FRESH_SECONDS = 2.0
_CACHED_MEDIA_BYTES = 512 << 20


class Survey:
    """Reads and changes a study's survey. A change reaches every running server with its next request.

    Making this object stores nothing. A study has no survey, and nobody can reach it through a server, until
    `create`, `configure` or `set_state("open")` gives it one.

    Parameters
    ----------
    study : Study

    Examples
    --------
    >>> survey = Survey(Study())
    >>> survey.current().exists
    False
    >>> survey.create("draft", "practice = 1")
    >>> print(survey.configure("practice = 3"))
    Applied The text of the settings: practice changed.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.database = study.database
        self._snapshot: Snapshot | None = None
        self._checked_at = 0.0

    def current(self, *, check: bool = True) -> Snapshot:
        """The survey as it stands or, without `check`, as it stood within the last seconds."""
        snapshot = self._snapshot
        if snapshot is None or check or time.monotonic() > self._checked_at + _FRESH_SECONDS:
            self._checked_at = time.monotonic()
            with self.database.reading() as connection:
                header = survey_setup.header(connection, self.study.id)
                if snapshot is None or snapshot.header != header:
                    snapshot = self._snapshot = Snapshot(connection, self.study.id, self.study.name, header)
        return snapshot

    def transact(self, step: Callable[..., T], *arguments: object, check: bool) -> tuple[Snapshot, T]:
        """Run `step(store, snapshot, *arguments)` as one transaction, again if the survey has changed."""
        while True:
            snapshot = self.current(check=check)
            store = ParticipantStore(self.database, self.study.id, snapshot.header.revision)
            try:
                return snapshot, store.transact(step, snapshot, *arguments)
            except OutdatedError:
                check = True

    def create(self, state: SurveyState, toml: str | None = None, file: Path | None = None) -> None:
        """Give the study a survey, unless it has one.

        Parameters
        ----------
        state : {"draft", "open"}
        toml : str, optional
            The text of its settings. By default, the default ones.
        file : Path, optional
            Where that text is kept, so that later edits can be taken up.
        """
        with self.database.writing() as connection:
            if survey_setup.begin(self.database, connection, self.study.id, state):
                self._add_version(connection, toml or write_toml(Settings()), file, now())

    def configure(self, toml: str, file: Path | None = None) -> SettingsChange:
        """Check and apply settings. Earlier ones are kept, with the participants who saw them.

        Parameters
        ----------
        toml : str
            The text of the settings. A study without a survey gets a draft with them.
        file : Path, optional
            Where the text came from. A file that was applied before changes only the keys that were edited
            in it, and so undoes nothing that was set in the dashboard.

        Returns
        -------
        SettingsChange
        """
        snapshot = self.current()
        place = _place(file)
        given = parse_settings(toml, place)
        if not snapshot.exists:
            self.create("draft", toml, file)
            return SettingsChange(place, changed_keys(snapshot.settings, given), [])

        path = _stored_path(file)
        last = _last_from_a_file(snapshot)
        original = last if last and last.file == path else snapshot.version
        wanted = given
        if original.id != snapshot.version.id:
            wanted = merged(given, snapshot.settings_of[original.id], snapshot.settings, place)
        if wanted.items_shown > snapshot.settings.items_shown:
            check_enough(len(snapshot.in_use), wanted)
        if (toml, path) != (original.toml, original.file):
            with self.database.writing() as connection:
                moment = now()
                # The file's text is kept for its next edit. One that is merged is superseded at once.
                self._add_version(connection, toml, file, moment)
                if wanted != given:
                    self._add_version(connection, write_toml(wanted), None, moment)
        return SettingsChange(place, changed_keys(snapshot.settings, wanted), changed_keys(given, wanted))

    def edit(self, toml: str, version: int) -> SettingsChange:
        """Apply settings that were edited from an earlier version, and undo nothing that was set since.

        Parameters
        ----------
        toml : str
            The edited text.
        version : int
            The id of the version that the edit began from.

        Returns
        -------
        SettingsChange

        Raises
        ------
        InputError
            If a key was changed both in the edit and since, to different values.
        """
        snapshot, place = self.current(), _place(None)
        if version == snapshot.version.id:
            return self.configure(toml)
        given = parse_settings(toml, place)
        original = snapshot.settings_of.get(version, Settings())
        disputed = set(changed_keys(original, given)).intersection(
            changed_keys(original, snapshot.settings), changed_keys(given, snapshot.settings)
        )
        if disputed:
            raise InputError(
                f"Since this page was opened, {listed(sorted(disputed))} changed elsewhere too. Nothing was "
                "applied. Open the settings in a new tab, and make your edit there."
            )
        wanted = merged(given, original, snapshot.settings, place)
        changed = self.configure(write_toml(wanted)).changed
        return SettingsChange(place, changed, changed_keys(given, wanted))

    def take_up_edits(self) -> SettingsChange | None:
        """Apply the file that settings last came from, if it was edited since."""
        last = _last_from_a_file(self.current())
        if last is None:
            return None
        file = Path(last.file or "")
        if not file.is_file():
            return None
        toml = read_toml(file)
        return None if toml == last.toml else self.configure(toml, file)

    def set_state(self, state: SurveyState) -> None:
        """Open, pause or close the survey.

        Parameters
        ----------
        state : {"open", "paused", "closed", "draft"}
            Opening gives a study without a survey one with the default settings. While it is paused, those
            who have begun can finish. Closing ends their sessions at once, with their code and their pay.
        """
        snapshot = self.current()
        if state == "open":
            check_enough(len(snapshot.in_use), snapshot.settings)
        if not snapshot.is_public and state != "open":
            lack = "has not been launched" if snapshot.exists else "has no survey"
            raise InputError(
                f"The study {self.study.name!r} {lack}, so nobody can take part. `open` lets them."
            )
        if not snapshot.exists:
            self.create("draft")
        if state == "closed":
            self.transact(_close, check=True)
        else:
            with self.database.writing() as connection:
                survey_setup.revise(connection, self.study.id, state=state)

    def add_items(self, given: Sequence[Item], similar_names: SimilarNames = None) -> int:
        """Add items that were read from a file, a folder or a zip, and return how many were new.

        A file's id is its path within what was given, so "cats/1.png" comes again as "1.png" when its folder
        is given alone. A file with the name and the content of one of the study's is that item.
        """
        from triplet_pald.media.metadata import same_content

        stored = StoredItems(self.database, self.study.id, with_retired=True)
        names = {item.name for item in self.current().media.values()}
        ending_in = defaultdict(list)
        for name in names:
            for tail in _tails(name):
                ending_in[tail].append(name)

        def is_stored(item: Item) -> bool:
            namesakes = [*ending_in[item.id], *names.intersection(_tails(item.id))]
            return any(same_content(item, stored[name]._replace(text=item.text)) for name in namesakes)

        new = [item for item in given if item.media is None or not is_stored(item)]
        return self.study.add_items(new, similar_names=similar_names) if new else 0

    def retire(self, names: Sequence[str], *, undo: bool = False) -> None:
        """Stop asking about these items, and leave them out of analyses. Their answers stay stored."""
        snapshot = self.current()
        for name in names:
            if name not in snapshot.row_ids:
                raise InputError(f"The study has no item {name!r}.")
        chosen = [snapshot.row_ids[name] for name in names]
        needed = snapshot.settings.items_shown
        if not undo and len(snapshot.askable.difference(chosen)) < needed:
            raise InputError(
                f"That would leave fewer than {'three' if needed == 3 else needed} items. Add others first, "
                "or close the study."
            )
        with self.database.writing() as connection:
            survey_setup.set_retired(connection, self.study.id, chosen, retired=not undo)

    def erase(self, who: str) -> None:
        """Delete a participant and their answers for good, by platform id or by pseudonym."""
        with self.database.reading() as connection:
            pseudonym = survey_participants.pseudonym_of(connection, self.study.id, who.strip())
        self.study.erase(pseudonym or who.strip())

    def headcount(self) -> Headcount:
        """How many have finished, are answering or have left, and the pay earned so far."""
        with self.database.reading() as connection:
            return survey_participants.headcount(connection, self.study.id)

    def answers_by_task(self) -> Counter[str]:
        """How many answers the participants gave to each task, checks and skips included."""
        with self.database.reading() as connection:
            by_version = survey_participants.answered_by_version(connection, self.study.id)
        settings_of = self.current().settings_of
        tasks: Counter[str] = Counter()
        for version, answered in by_version.items():
            tasks[task_name(settings_of[version])] += answered
        return tasks

    def failed_loads(self) -> Counter[int]:
        """For how many participants each item failed to load, by its row id."""
        with self.database.reading() as connection:
            return survey_participants.failed_loads(connection, self.study.id)

    def media(self, key: str) -> tuple[bytes, str] | None:
        """The content, without its metadata, and the type of the item whose address ends in `key`.

        None if there is no such item, or if its file is too damaged to have its metadata removed.
        """
        snapshot = self.current(check=False)
        if key not in snapshot.media:
            snapshot = self.current()
        item = snapshot.media.get(key)
        if item is None or item.media_type is None:
            return None
        try:
            return _bare_media(self.database, item.id, item.media_type, snapshot.header.item_stamp)
        except InputError:
            return None

    def _add_version(self, connection: Connection, toml: str, file: Path | None, moment: int) -> None:
        settings = parse_settings(toml, _place(file)).model_dump_json()
        version = survey_setup.Wording(toml, settings, _stored_path(file), moment)
        survey_setup.add_version(connection, self.study.id, version)


def check_enough(items: int, settings: Settings) -> None:
    """Refuse a number of items that is too small to make a question."""
    if items < settings.items_shown:
        cause = f" with options = {settings.options}" if settings.question == "nearest" else ""
        needed = settings.items_shown if cause else "three"
        raise InputError(f"A survey{cause} needs at least {needed} items, and there are {items}.")


@cached(LRUCache(_CACHED_MEDIA_BYTES, getsizeof=lambda media: len(media[0])), condition=threading.Condition())
def _bare_media(
    database: Database, item: int, media_type: str, item_stamp: tuple[int, ...]
) -> tuple[bytes, str]:
    """A browser asks for a video in many ranges, so it is cleaned once. A new `item_stamp` cleans it anew."""
    from triplet_pald.media.metadata import without_metadata
    from triplet_pald.media.recordings import playable_type

    with database.reading() as connection:
        content = survey_setup.media(connection, item)
    if media_type.startswith("video/"):
        # Version 0.1.0 took the type from the file's name, and so stored some sound as video.
        with suppress(InputError):
            media_type = playable_type(content, media_type, "The item")
    return without_metadata(content, media_type), media_type


def _close(store: ParticipantStore, snapshot: Snapshot) -> None:
    """Those who hold a place earn their pay. Those who had left before can still send their answers."""
    store.lock_places()
    moment = now()
    for participant in store.in_progress():
        state = State.CLOSED if participant.place_until > moment else State.TIMED_OUT
        pay.end_session(store, snapshot, participant, state)
        store.save(participant)
    store.close_survey()


def _tails(path: str) -> list[str]:
    """What a path is called from within each of its folders: "b/c" and "c" for "a/b/c"."""
    return [path.split("/", depth)[-1] for depth in range(1, path.count("/") + 1)]


def _last_from_a_file(snapshot: Snapshot) -> survey_setup.Version | None:
    return next((version for version in reversed(snapshot.versions) if version.file), None)


def _stored_path(file: Path | None) -> str | None:
    return str(file.absolute()) if file else None


def _place(file: Path | None) -> str:
    return str(file or "The text of the settings")
