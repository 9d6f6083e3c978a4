"""Every command's time, as a user meets it, on a small study and on ten times the usual one.

The yardstick is starting Python and importing NumPy, pandas and Numba.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import triplet_pald as tp
from benchmarks.common import show, timed
from benchmarks.datasets import SHARED
from benchmarks.trust import triplets_of
from triplet_pald.sampling.simulation import simulated_rater
from triplet_pald.sampling.uniform import random_questions

SIZES = {"30 items, 1,000 answers": (30, 1000), "600 items, 50,000 answers": (600, 50_000)}
COMMANDS = [
    "rehearse --items ITEMS --budget BUDGET --runs 1",
    "init study.db --items items.txt",
    "import study.db answers.csv",
    "imports study.db",
    "export study.db again.csv",
    "export study.db again.xlsx",
    "export study.db archive.zip",
    "status study.db",
    "raters study.db",
    "analyze answers.csv",
    "analyze study.db --out out",
    "analyze points.npy --as points",
    "analyze points.npy --as points --out exact",
    "collect study.db --vectors points.npy",
    "collect study.db --oracle oracle.py:closer --budget BUDGET",
    "compare study.db vectors closer",
    "exclude study.db closer --reason trial",
    "pause study.db",
    "retire study.db 0",
    "participants study.db",
    "backup study.db copy.db",
    "erase study.db closer --yes",
    "undo-import study.db",
]
ORACLE = """import math, numpy
points = numpy.load("points.npy").tolist()
def closer(anchor, left, right):
    return min(left, right, key=lambda option: math.dist(points[int(anchor)], points[int(option)]))
"""


def seconds_of(arguments: list, folder: Path | None = None, repeats: int = 1) -> float:
    return timed(
        lambda: subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True),
        repeats,
    )[0]


def prepare(folder: Path, n: int, answers: int) -> None:
    random = np.random.default_rng(0)
    points = random.normal(0, 2, (6, 4))[random.integers(6, size=n)] + random.normal(size=(n, 4))
    questions = random_questions(n, answers, random)
    choices = simulated_rater(cdist(points, points), "rank").answer(questions, random)
    tp.write_triplets(triplets_of(n, questions, choices), folder / "answers.csv")
    np.save(folder / "points.npy", points)
    (folder / "items.txt").write_text("\n".join(map(str, range(n))))
    (folder / "oracle.py").write_text(ORACLE)


def main() -> None:
    languages = ["-m", "triplet_pald", "analyze", SHARED / "reference" / "languages" / "distances.csv"]
    yardstick = seconds_of(["-c", "import numpy, pandas, numba"], repeats=5)
    print(f"Importing takes {yardstick:.2f} s.")
    for name, arguments in (
        ("--help", ["-m", "triplet_pald", "--help"]),
        ("analyze on languages", languages),
    ):
        print(f"{name}: {seconds_of(arguments, repeats=5) / yardstick:.2f} times that")
    table = pd.DataFrame(index=pd.Index(COMMANDS, name="command"))
    for size, (n, answers) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), n, answers)
            lines = [
                command.replace("BUDGET", str(answers)).replace("ITEMS", str(n)).split()
                for command in COMMANDS
            ]
            table[size] = [seconds_of(["-m", "triplet_pald", *line], Path(folder)) for line in lines]
    show("Seconds", table, 1)


if __name__ == "__main__":
    main()
