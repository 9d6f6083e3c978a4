"""What an exact analysis will take, worked out before it starts."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
import numpy as np

from triplet_pald.engine.focus import focus_sizes
from triplet_pald.engine.orders import rank_matrix, symmetric_orders
from triplet_pald.errors import InputError
from triplet_pald.progress import Progress

_ALWAYS_FITS = 5000
_WORTH_SAYING_SECONDS = 10


def check_strong_ties(n: int, *, symmetric: bool, on_cluster: bool = False) -> None:
    """Ranks, focus sizes and weights, and for other orders two more sets of ranks. A cluster
    holds all but the ranks.
    """
    rank = 2 if n < 2**15 else 4
    held = rank * (1 if symmetric else 3) + (0 if on_cluster else rank + 4)
    way_out = "Analyse a sample of the items, or give points and a Dask cluster (cluster=, or --cluster)."
    aside = " With many strong ties, subcommunities and saving can take as long again."
    _check(n, "An exact analysis", held, 0 if on_cluster else 4 if symmetric else 11, way_out, aside)


def check_cohesion(n: int) -> None:
    _check(n, "The cohesion matrix", 8 + 4 + 1, 5, "The strong ties, communities and depths do not need it.")


def _check(n: int, job: str, bytes_per_pair: int, passes: int, way_out: str, aside: str = "") -> None:
    """Refuse what cannot fit, and announce what will take long. A pass is the counting of all focus sizes."""
    if n <= _ALWAYS_FITS:
        return
    needed, free = bytes_per_pair * n * n / 1e9, free_memory() / 1e9
    if needed > free:
        raise InputError(
            f"{job} of {n:,} items needs {needed:,.1f} GB of memory, and {free:,.1f} GB is free. {way_out}"
        )
    seconds = passes * n**3 * _seconds_per_cube() / numba.config.NUMBA_NUM_THREADS
    if seconds > _WORTH_SAYING_SECONDS:
        duration = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
        Progress().say(
            f"{job} of {n:,} items will take about {duration} and {needed:,.1f} GB of memory.{aside}"
        )


def free_memory() -> int:
    """In bytes, within a container's limit where there is one."""
    import psutil

    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        free = min(
            free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss
        )
    return free


@cache
def _seconds_per_cube() -> float:
    n = 1024
    orders = symmetric_orders(rank_matrix(np.zeros((n, n))))
    focus_sizes(*orders.strips(2)[:2])
    start = time.perf_counter()
    focus_sizes(orders, orders)
    return (time.perf_counter() - start) / n**3
