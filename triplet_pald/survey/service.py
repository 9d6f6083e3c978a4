"""All the surveys of one database, with the processes that work for them. A server needs nothing else."""

import re
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from triplet_pald.disk.atomic_write import scratch_folder
from triplet_pald.disk.plain_files import open_plain
from triplet_pald.errors import InputError
from triplet_pald.store.database import Database
from triplet_pald.store.studies import study_ids
from triplet_pald.study import Study
from triplet_pald.survey import jobs
from triplet_pald.survey.access import Access
from triplet_pald.survey.flow import ParticipantFlow
from triplet_pald.survey.live_analysis import LiveAnalysis
from triplet_pald.survey.management import Survey
from triplet_pald.survey.question_queue import QuestionQueue
from triplet_pald.survey.trial_run import PreviewFlow
from triplet_pald.survey.workers import Worker, WorkerError, result_of

T = TypeVar("T")

_TRANSFERS_AT_ONCE = 3
_PIECE_BYTES = 2**18
_POLL_SECONDS = 0.01


class HostedStudy(NamedTuple):
    """What a server keeps for one study."""

    survey: Survey
    flow: ParticipantFlow
    preview: PreviewFlow
    monitor: LiveAnalysis


class Service:
    """The studies that one server carries.

    Parameters
    ----------
    database : Database
    only : str, optional
        The one study to serve. Otherwise all are, also those that are added while the server runs.

    Examples
    --------
    >>> service = Service(Study().database)
    >>> service.names()
    ['default']
    >>> service.find("default").survey.current().exists
    False
    """

    def __init__(self, database: Database, only: str | None = None) -> None:
        self.database = database
        self.only = only
        self.access = Access(database)
        self._hosted: dict[str, HostedStudy] = {}
        # There are two, so that a long analysis does not keep new questions waiting.
        self._sampler = Worker(database)
        self._analyst = Worker(database)
        self._transfers: set[Worker] = set()
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        return [name for name in study_ids(self.database) if self.only in (None, name)]

    def check_new_name(self, name: str) -> None:
        """Refuse a name that a new study cannot have."""
        if name in self.names():
            raise InputError(f"There is a study named {name!r} already.")
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError("The short name takes up to 64 letters, digits, dots, hyphens and underscores.")

    def find(self, name: str) -> HostedStudy | None:
        """The study of this name, whether it has a survey or not. Nothing is written."""
        if name not in self._hosted and name in self.names():
            survey = Survey(Study(self.database, name, create=False))
            flow = ParticipantFlow(survey, QuestionQueue(survey.study, self._sampler))
            hosted = HostedStudy(survey, flow, PreviewFlow(survey), LiveAnalysis(survey, self._analyst))
            self._hosted.setdefault(name, hosted)
        return self._hosted.get(name)

    def studies(self) -> list[HostedStudy]:
        return [hosted for hosted in map(self.find, self.names()) if hosted]

    def run(self, job: Callable[..., T], name: str | None, *arguments: object) -> T:
        """Run an upload, an erasure or a comparison in a process of its own, which ends with it."""
        with self._own_worker() as worker:
            return worker.run(job, name, *arguments)

    def download(self, name: str, file: str) -> Generator[bytes, None, None]:
        """One of `jobs.DOWNLOADS`, in pieces, while a process of its own is still writing it."""
        with scratch_folder() as folder, self._own_worker() as worker:
            writing = worker.submit(jobs.write_download, name, folder / file)
            yield from _pieces(folder / file, writing)

    def analysis(self, hosted: HostedStudy, since: float, *, with_files: bool) -> jobs.Analysis:
        """A study's analysis, as `LiveAnalysis.poll` describes it. Waiting for it counts as a download."""
        if analysis := hosted.monitor.poll(since, with_files=with_files):
            return analysis
        with self._own_worker():
            return hosted.monitor.wait(since, with_files=with_files)

    @contextmanager
    def _own_worker(self) -> Iterator[Worker]:
        worker = Worker(self.database)
        with self._lock:
            # Each holds one of the server's threads, and participants need the rest.
            if len(self._transfers) >= _TRANSFERS_AT_ONCE:
                raise WorkerError("Other uploads or downloads are under way. Try again when one has ended.")
            self._transfers.add(worker)
        try:
            yield worker
        finally:
            worker.stop()
            self._transfers.discard(worker)

    def close(self) -> None:
        """The workers go first, so that the last connection is this one, which leaves the file whole."""
        for worker in (self._sampler, self._analyst, *self._transfers):
            worker.stop()
        self.database.close()


def _pieces(path: Path, writing: Future[None]) -> Iterator[bytes]:
    """Follow a file as it grows, until the job that writes it has ended."""
    while not path.exists():
        if wait([writing], _POLL_SECONDS).done:
            result_of(writing)
            break
    with open_plain(path) as file:
        while True:
            is_whole = writing.done()
            if piece := file.read(_PIECE_BYTES):
                yield piece
            elif is_whole:
                result_of(writing)
                return
            else:
                wait([writing], _POLL_SECONDS)
