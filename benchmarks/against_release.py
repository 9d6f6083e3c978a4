"""The time and quality of a whole analysis, beside those of a checkout of an earlier version.

    git worktree add ../released ef4e65b
    python -m benchmarks.against_release ../released

Each version runs this file in a process of its own, so `measured` uses only calls that both versions have.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import triplet_pald as tp
from triplet_pald.triplets import Source

HERE = Path(__file__).parents[1]
CASES = ("shapes", "600 50000 rank 250", "600 50000 distance 1", "2000 100000 rank 500")
"""A survey's name, or the items, the answers, what the simulated raters compare, and how many they are."""


def simulated(n: int, count: int, judges_by: str, raters: int, seed: int) -> tuple:
    """Answers about 20 overlapping groups in 6 dimensions, with the points and their groups."""
    random = np.random.default_rng(seed)
    groups = random.integers(20, size=n)
    points = random.normal(0, 2, (20, 6))[groups] + random.normal(size=(n, 6))
    distances = cdist(points, points)
    ranks = distances.argsort(axis=1).argsort(axis=1).clip(1)
    farness = 2.5 * np.log(ranks) if judges_by == "rank" else 2.5 * distances / distances.std()
    anchor, left, right = np.array([random.choice(n, 3, replace=False) for _ in range(count)]).T
    chose_right = random.random(count) < 0.025 + 0.95 * expit(farness[anchor, left] - farness[anchor, right])
    sources = [Source(f"simulated {k}") for k in range(raters)]
    items, source = [str(k) for k in range(n)], np.arange(count) % raters
    answers = tp.Triplets.of(items, anchor, left, right, chose_right, sources=sources, source=source)
    return answers, points, groups


def pairs(result: tp.Result) -> list[frozenset]:
    return [
        frozenset(map(int, pair)) for pair in zip(result.strong_ties.a, result.strong_ties.b, strict=True)
    ]


def measured(case: str, seed: int) -> dict:
    tp.analyze(simulated(30, 3000, "rank", 12, 0)[0]).summary()  # loads the libraries and the kernels
    if case.isalpha():
        (path,) = (HERE.parent / "shared" / "data" / "surveys").glob(f"{case}.*")
        answers, points, groups = tp.read_triplets(path), None, None
    else:
        n, count, judges_by, raters = case.split()
        answers, points, groups = simulated(int(n), int(count), judges_by, int(raters), seed)
    clock, processor = time.perf_counter(), time.process_time()
    result = tp.analyze(answers, seed=seed)
    result.summary()
    row = {"seconds": time.perf_counter() - clock, "processor seconds": time.process_time() - processor}
    row["held-out accuracy"] = result.quality.held_out_accuracy
    if points is not None:
        found, true = pairs(result), set(pairs(tp.analyze_points(points)))
        right = len(true.intersection(found))
        row["F1"] = 2 * right / (len(found) + len(true))
        row["confidence less true rate"] = result.strong_ties.confidence.mean() - right / len(found)
        row["ARI"] = adjusted_rand_score(groups, result.main_groups[list(answers.items)].fillna(0))
    return row


@click.command(help=__doc__)
@click.argument("release", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--case", "cases", multiple=True, default=CASES, show_default=True)
@click.option("--seed", default=1000)
def main(release: Path, cases: tuple[str, ...], seed: int) -> None:
    from benchmarks.common import show

    for case in cases:
        rows = {}
        for version, tree in (("release", release.resolve()), ("now", HERE)):
            folders = os.pathsep.join(str(tree / folder) for folder in (".", "server", "migrations"))
            command = [sys.executable, "-P", __file__, "--measure", case, str(seed)]
            rows[version] = json.loads(
                subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folders})
            )
        table = pd.DataFrame(rows).rename_axis(case)
        ratio = (table["now"] / table["release"]).filter(like="seconds")
        show(case, table.assign(ratio=ratio).astype(object).fillna(""), 3)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measured(sys.argv[2], int(sys.argv[3]))))
    else:
        main()
