"""A large table read and imported, against pandas and a bare executemany: python -m benchmarks.reading.

With --against FOLDER, a checkout of another version, it compares the two versions' readers instead.
"""

import gzip
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import triplet_pald as tp
from benchmarks.common import timed
from triplet_pald.files.read_options import ReadOptions
from triplet_pald.files.reading import readings
from triplet_pald.operations.importing import import_readings
from triplet_pald.triplets import new_answer_numbers

ITEMS, PEOPLE = 1000, 2000


def simulated(rows: int) -> dict[str, pd.DataFrame]:
    """The same answers in three layouts. Each simulated person's rows are together, as in an export."""
    rng = np.random.default_rng(0)
    anchor, steps = rng.integers(ITEMS, size=rows), rng.integers(1, ITEMS // 2, (2, rows))
    left, right = (anchor + steps[0]) % ITEMS, (anchor - steps[1]) % ITEMS
    names = [f"item{number:04}.png" for number in range(ITEMS)]
    columns = {"anchor": anchor, "left": left, "right": right}
    named = pd.DataFrame({role: pd.Categorical.from_codes(codes, names) for role, codes in columns.items()})
    named["choice"] = pd.Categorical.from_codes(rng.integers(2, size=rows), ["left", "right"])
    times = np.datetime64("2024-01-01", "ms") + np.cumsum(rng.integers(1, 500, rows))
    return {
        "anchor,winner,loser as numbers": pd.DataFrame({"anchor": anchor, "winner": left, "loser": right}),
        "anchor,left,right,choice": named,
        "the same with source, seconds and time": named.assign(
            source=pd.Categorical.from_codes(
                np.arange(rows) * PEOPLE // rows, [f"p{n}" for n in range(PEOPLE)]
            ),
            seconds=rng.integers(300, 9000, rows) / 1000,
            answered_at=times,
        ),
    }


def seconds(job: Callable[[], object]) -> float:
    return timed(job)[0]


def bare_insert(path: Path, triplets: tp.Triplets) -> float:
    """One executemany of rows that are ready, in one transaction, under the study's own settings."""
    with tp.Study(path) as study:
        study.add_items(triplets.items)
    times = np.ma.masked_array(triplets.answered_at.view(np.int64), np.isnat(triplets.answered_at))
    columns = [column + 1 for column in (triplets.source, triplets.anchor, triplets.left, triplets.right)]
    columns += [triplets.choice, triplets.reason, new_answer_numbers(triplets.rows), triplets.seconds, times]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
        people = [(source.name,) for source in triplets.sources]
        connection.executemany("INSERT INTO sources (study_id, name, kind) VALUES (1, ?, 'person')", people)

        def insert() -> None:
            with connection:
                connection.executemany(
                    "INSERT INTO answers (study_id, source_id, anchor_id, left_id, right_id, choice, reason, "
                    "answer, seconds, answered_at) VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    rows,
                )

        return seconds(insert)


def compare(layout: str, frame: pd.DataFrame, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "answers.csv"), index=False)
        # In turns, so that neither reader alone meets the writing of the file to disk.
        readers = [partial(read, path) for read in (tp.read_triplets, pd.read_csv)]
        ours, theirs = np.min([[seconds(read) for read in readers] for _ in range(repeats)], axis=0)
        print(f"| read {layout} | {ours:.2f} | pandas.read_csv | {theirs:.2f} | {ours / theirs:.2f} | 3 |")
        parts = readings(path, ReadOptions())
        with tp.Study(Path(folder, "imported.db")) as study:
            ours = seconds(lambda: import_readings(study.database, study.id, parts, None))
        theirs = bare_insert(Path(folder, "bare.db"), parts[0].triplets)
        print(
            f"| import it | {ours:.2f} | executemany | {theirs:.2f} | {ours / theirs:.2f} | 2 |", flush=True
        )


def refusal() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "bomb.csv.gz")).write_bytes(gzip.compress(b"a,b,c\n" * (1 << 20)) * 2000)

        def refuse() -> None:
            with suppress(tp.TripletPaldError):
                tp.read_triplets(path)
                raise AssertionError("The file was read.")

        print(f"| refuse a gzip that swells to 12 GB | {seconds(refuse):.2f} | | | | |")


_TIMED_READING = """
import sys, time
import triplet_pald as tp

read, times = getattr(tp, sys.argv[1]), []
for _ in range(int(sys.argv[3])):
    start = time.perf_counter(), time.process_time()
    read(sys.argv[2])
    times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
print(*map(min, zip(*times)))
"""


def compare_versions(other: Path, rows: int, repeats: int) -> None:
    """Each version reads in a process that starts in its own checkout, and so imports its own package."""
    tables = simulated(rows)
    named, rng = tables["anchor,left,right,choice"], np.random.default_rng(0)
    tables["odd one out"] = named.set_axis(["a", "b", "c", "odd"], axis=1).assign(odd=named["left"])
    points = pd.DataFrame(rng.normal(size=(ITEMS, 50)), [f"item{number}" for number in range(ITEMS)])
    jobs = {layout: ("read_triplets", frame) for layout, frame in tables.items()}
    jobs["a matrix of 1,000 items"] = "read_matrix", (points @ points.T).reset_index()
    print(f"| {rows:,} rows | Seconds | The other's | CPU seconds | The other's |\n|---|--:|--:|--:|--:|")
    for layout, (reader, frame) in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            command = [sys.executable, "-c", _TIMED_READING, reader, str(path), str(repeats)]
            ours, theirs = (
                [float(word) for word in subprocess.check_output(command, cwd=checkout).split()]
                for checkout in (Path(__file__).parents[1], other)
            )
        print(f"| {layout} | {ours[0]:.2f} | {theirs[0]:.2f} | {ours[1]:.2f} | {theirs[1]:.2f} |", flush=True)


@click.command()
@click.option("--against", type=click.Path(exists=True, path_type=Path), help="A checkout to compare with.")
@click.option("--rows", default=5_000_000, show_default=True)
@click.option(
    "--repeats", default=3, show_default=True, help="Readings of each file, of which the best counts."
)
def main(against: Path | None, rows: int, repeats: int) -> None:
    if against:
        compare_versions(against, rows, repeats)
        return
    print(f"| {rows:,} rows | Seconds | Baseline | Seconds | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for layout, frame in simulated(rows).items():
        compare(layout, frame, repeats)
    refusal()


if __name__ == "__main__":
    main()
