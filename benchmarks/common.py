"""What the benchmarks share."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pandas as pd


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest of the times, and the last value."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        value = work()
        best = min(best, time.perf_counter() - start)
    return best, value


def growth(name: str, jobs: dict[int, Callable[[], Any]]) -> pd.DataFrame:
    """Each job's time, its ratio to the first's, and the peak memory so far. The smallest comes first."""
    rows = []
    for size, job in jobs.items():
        seconds = timed(job)[0]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        rows.append({name: size, "seconds": seconds, "peak GB": peak})
    return pd.DataFrame(rows).assign(ratio=lambda table: table["seconds"] / table["seconds"].iloc[0])


def in_processes(work: Callable[..., list[dict[str, Any]]], cases: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    """The rows that `work` gives for every case, one thread to a process. Never for timing."""
    os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return pd.DataFrame([row for rows in pool.map(work, *zip(*cases, strict=True)) for row in rows])


def show(title: str, table: pd.DataFrame, digits: int = 2) -> None:
    """Print a Markdown table."""
    table = table if isinstance(table.index, pd.RangeIndex) else table.reset_index()
    header = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table.columns
    ]
    rows = [
        [f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in table.itertuples(index=False)
    ]
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
