"""Calls an oracle, in turn or side by side, so that no finished call is lost when another fails or hangs."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar, cast

from triplet_pald.collect.oracle import Oracle
from triplet_pald.errors import OracleError
from triplet_pald.progress import Progress
from triplet_pald.wording import counted

Subject = TypeVar("Subject")
"""What a call is about, such as a batch of questions or a pair of items."""

_EXECUTOR_WORKERS = 64
"""An executor does not say how many workers it has, and a queue that is too long does no harm."""
_WAIT_AFTER_CTRL_C_SECONDS = 5
_WAIT_AFTER_FAILURE_SECONDS = 30


def call_oracle(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """What the function returns, and the seconds that it took. Every call of a user's code passes here."""
    start = time.perf_counter()
    try:
        return function(*arguments), time.perf_counter() - start
    except SystemExit as error:
        raise OracleError(
            f"The oracle called sys.exit({error.code!r}) in place of answering. What it gave before is kept."
        ) from error


def raised_by_oracle(error: BaseException) -> bool:
    """Whether an exception came out of a call of the oracle, and not out of this package's own work."""
    return any(frame.f_code is call_oracle.__code__ for frame, _ in traceback.walk_tb(error.__traceback__))


def ask_once(oracle: Oracle, items: Sequence[str], question: Sequence[int]) -> int:
    """The `Choice` on one question, which is given as the positions of its anchor and options in `items`."""
    shown = (items[question[0]], items[question[1]], items[question[2]])
    (reply,), _ = call_oracle(oracle.answer, [shown])
    return cast(int, oracle.read_reply(shown, reply))


def worker_count(oracle: Oracle, workers: int | None, executor: Executor | None) -> int:
    """How many calls run at once."""
    return workers or (_EXECUTOR_WORKERS if executor else oracle.workers)


class CallPool(Generic[Subject]):
    """Runs calls side by side, on the user's executor or else on threads of its own.

    The caller starts calls while the pool `has_room`, and takes them back from `next_finished`. If anything
    goes wrong, it takes the rest from `salvage`. In any case it ends with `close`.
    """

    def __init__(self, workers: int, executor: Executor | None) -> None:
        self._threads = _DaemonThreads(workers)
        self._executor = executor or self._threads
        # Twice as many calls are handed over as can run, so that no worker idles while the next are chosen.
        self._capacity = 2 * workers
        self._under_way: dict[Future[tuple[Any, float]], Subject] = {}
        self._finished: SimpleQueue[Future[tuple[Any, float]]] = SimpleQueue()
        self._slowest_seconds = 0.0

    @property
    def has_room(self) -> bool:
        return len(self._under_way) < self._capacity

    @property
    def is_idle(self) -> bool:
        return not self._under_way

    def start(self, subject: Subject, function: Callable[..., Any], *arguments: Any) -> None:
        future = self._executor.submit(call_oracle, function, *arguments)
        self._under_way[future] = subject
        future.add_done_callback(self._finished.put)

    def next_finished(self) -> tuple[Subject, Any, float]:
        """Wait for any call, and return its subject, what it returned and its seconds, or raise its error."""
        while True:
            try:
                # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
                future = self._finished.get(timeout=0.5)
            except Empty:
                continue
            subject = self._under_way.pop(future)
            returned, seconds = future.result()
            self._slowest_seconds = max(self._slowest_seconds, seconds)
            return subject, returned, seconds

    def salvage(self, cause: BaseException, progress: Progress) -> Iterator[tuple[Subject, Any, float]]:
        """Cancel the calls that have not begun, and yield those of the others that succeed.

        They are paid for, so they are worth a wait. One may hang, so the wait is bounded: by twice the
        slowest call so far, and a margin. Ctrl-C ends it sooner.
        """
        begun = [future for future in self._under_way if not future.cancel()]
        interrupted = isinstance(cause, KeyboardInterrupt)
        margin = _WAIT_AFTER_CTRL_C_SECONDS if interrupted else _WAIT_AFTER_FAILURE_SECONDS
        patience = margin + 2 * self._slowest_seconds
        if running := sum(not future.done() for future in begun):
            progress.say(
                f"Stopping. Waiting up to {patience:.0f} s for {counted(running, 'call')} under way, or "
                "until Ctrl-C."
            )
        with suppress(TimeoutError):
            for future in as_completed(begun, patience):
                if not future.cancelled() and future.exception() is None:
                    yield self._under_way[future], *future.result()

    def close(self) -> None:
        self._threads.shutdown()


class _DaemonThreads(Executor):
    """A thread pool that lets the program end while a call hangs, and begins no call after one has failed.

    `ThreadPoolExecutor` does neither: Python joins its threads at exit.
    """

    def __init__(self, count: int) -> None:
        self._most_threads = count
        self._thread_count = 0
        self._waiting: SimpleQueue[tuple[Future[Any], Callable[..., Any], Any, Any] | None] = SimpleQueue()
        self._stopped = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._waiting.put((future, function, arguments, keywords))
        if self._thread_count < self._most_threads:
            self._thread_count += 1
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = True) -> None:
        """Let each thread end after its present call. Nothing is waited for."""
        self._stopped = True
        for _ in range(self._thread_count):
            self._waiting.put(None)

    def _work(self) -> None:
        while (call := self._waiting.get()) and not self._stopped:
            future, function, arguments, keywords = call
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(function(*arguments, **keywords))
            except BaseException as error:
                self._stopped = True
                future.set_exception(error)
