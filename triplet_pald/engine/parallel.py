"""Running tasks in parallel, on this machine's threads or on a Dask cluster.

Plain threads stand in for `numba.prange`, whose threading layers are not all safe after a fork or from
several callers, and which Ctrl-C cannot interrupt. Kernels release the GIL, so threads use every core.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pkgutil import resolve_name
from typing import Any, TypeVar

import numba
import numpy as np

from triplet_pald.arrays import realigned
from triplet_pald.errors import InputError
from triplet_pald.progress import followed

Argument = TypeVar("Argument")
Value = TypeVar("Value")
Calls = Sequence[tuple[Any, ...]]
"""The positional arguments of each call of a task."""

_MOST_ROWS_WITHOUT_THREADS = 256
"""Up to this size, starting threads costs more than the whole job."""

_worker = threading.local()
"""Only a worker thread has the attribute `abandoned`: the event that its caller sets on giving up."""


def map_threads(
    work: Callable[[Argument], Value], tasks: Sequence[Argument], label: str | None = None
) -> list[Value]:
    """Return `[work(task) for task in tasks]`, computed on NUMBA_NUM_THREADS threads.

    A call from within a worker thread runs on that thread, so nested calls do not multiply the threads.
    With a `label`, slow work shows its progress under that name.
    """
    if hasattr(_worker, "abandoned"):
        stop_if_abandoned()
        return [work(task) for task in tasks]
    threads = min(numba.config.NUMBA_NUM_THREADS, len(tasks))
    if threads <= 1:
        return followed(map(work, tasks), len(tasks), label)
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "abandoned", abandoned))
    try:
        return followed(pool.map(work, tasks), len(tasks), label)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def map_rows(
    work: Callable[[int, int], Value], n: int, rows: int = 64, label: str | None = None
) -> list[Value]:
    """Call `work(start, stop)` on consecutive blocks of `rows` rows out of `n`, and list the results."""
    starts = range(0, n, rows)
    if n <= _MOST_ROWS_WITHOUT_THREADS:
        return [work(start, min(start + rows, n)) for start in starts]
    return map_threads(lambda start: work(start, min(start + rows, n)), starts, label)


def stop_if_abandoned() -> None:
    """Raise CancelledError after Ctrl-C or another task's failure. Long tasks call it between their steps."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


class ThreadRunner:
    """Runs the engine's tasks on this machine.

    `share` and `run` return *handles*. A handle can be an argument of a later task, and `gather` turns
    handles into values. On threads a handle is the value itself, and on Dask it is a future.
    """

    def strip_rows(self, n: int) -> int:
        """Return the height of the strips into which the orders of `n` items are cut.

        Tall strips use the cache best. Short ones share a small job evenly between the threads, and keep
        each task of a very large job under a second, so that Ctrl-C is prompt.
        """
        if n <= 384 or 3000 <= n <= 16_000:
            return 384
        return 192

    def share(self, values: list[Any]) -> list[Any]:
        """Return a handle for each value."""
        return values

    def run(self, task: Callable[..., Any], calls: Calls, label: str | None = None) -> list[Any]:
        """Return a handle for `task(*arguments)` for each tuple of arguments in `calls`."""
        return map_threads(lambda arguments: task(*arguments), calls, label)

    def gather(self, handles: list[Any], label: str | None = None) -> list[Any]:
        """Wait for the handles, and return their values."""
        return handles


class DaskRunner(ThreadRunner):
    """Runs the same tasks through a `distributed.Client`, which recomputes what a dead worker held."""

    def __init__(self, client: Any) -> None:
        if not all(hasattr(client, method) for method in ("submit", "scatter", "gather")):
            raise InputError(f"A cluster is given as a distributed.Client, not as a {type(client).__name__}.")
        self.client = client

    def strip_rows(self, n: int) -> int:
        # Strips must be tall enough for the work on two of them to outweigh sending them.
        return int(np.clip(n // 8, 64, 1024))

    def share(self, values: list[Any]) -> list[Any]:
        # Dask cannot recompute what it was sent, so every worker gets a copy.
        return list(self.client.scatter(values, broadcast=True, hash=False))

    def run(self, task: Callable[..., Any], calls: Calls, label: str | None = None) -> list[Any]:
        # The task goes by name, because a pickled kernel would bypass the cache and be compiled again.
        names = [f"{task.__module__}:{task.__name__}"] * len(calls)
        return list(self.client.map(_run_on_dask_worker, names, *zip(*calls, strict=True), pure=False))

    def gather(self, handles: list[Any], label: str | None = None) -> list[Any]:
        from distributed import as_completed

        followed(as_completed(handles, loop=self.client.loop), len(handles), label)
        return list(self.client.gather(handles))


def runner_for(client: Any) -> ThreadRunner:
    """Return a runner on the Dask client, or on threads if there is none or it has closed.

    Results are computed when first read, which may be after the user has closed the cluster.
    """
    if client is None or getattr(client, "status", "running") != "running":
        return ThreadRunner()
    return DaskRunner(client)


def _run_on_dask_worker(task: str, *arguments: Any) -> Any:
    # Dask already runs one task on each core. Marking this thread keeps `map_threads` from starting more.
    _worker.abandoned = threading.Event()
    try:
        return resolve_name(task)(*map(_aligned, arguments))
    finally:
        del _worker.abandoned


_aligned_copies: dict[int, Any] = {}
"""Copies by the `id` of their original. Many tasks read one strip, so a copy lives as long as that does."""


def _aligned(value: Any) -> Any:
    """Realign an array, or the arrays in a named tuple.

    Dask delivers arrays at any address, which slows the kernels, and perhaps read-only, for which Numba
    would compile them again.
    """
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_aligned, value))
    if not isinstance(value, np.ndarray):
        return value
    if id(value) not in _aligned_copies:
        copy = realigned(value)
        if copy is value:
            return value
        _aligned_copies[id(value)] = copy
        weakref.finalize(value, _aligned_copies.pop, id(value), None)
    return _aligned_copies[id(value)]
