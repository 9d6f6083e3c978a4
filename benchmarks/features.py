"""Features in a study: how well `assign` knows its own accuracy, and the time to store and read them.

python -m benchmarks.features assign TEXTS_FOLDER    (NAME.csv with the labels, and NAME.minilm.npy)
python -m benchmarks.features storage [URL]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import triplet_pald as tp
from benchmarks.common import in_processes, show, timed
from triplet_pald.sampling.simulation import label_rater, simulate_study

KNOWN_ITEMS, ANSWERS_PER_ITEM, SEEDS = 1500, 8, 2
CRITERIA = [("clinc150", "domain"), ("banking77", "intent")]


def calibration(confidence: pd.Series, right: np.ndarray) -> dict[str, float]:
    """The expected calibration error is the mean gap between confidence and accuracy, by tenths."""
    gaps = (confidence - right).groupby(np.minimum(confidence * 10, 9).astype(int)).sum()
    return {
        "right": right.mean(),
        "mean confidence": confidence.mean(),
        "calibration error": gaps.abs().sum() / len(right),
        "share over 0.9": (confidence > 0.9).mean(),
        "right over 0.9": pd.Series(right)[confidence > 0.9].mean(),
    }


def assign_once(folder: str, name: str, column: str, seed: int) -> list[dict]:
    """A new item is right if it has the commonest label of the group that it is given."""
    labels = pd.read_csv(Path(folder, f"{name}.csv"))[column]
    vectors = np.load(Path(folder, f"{name}.minilm.npy")).astype(np.float32)
    random = np.random.default_rng(seed)
    known, new = np.split(random.permutation(len(labels)), [KNOWN_ITEMS])
    rater, budget = label_rater(labels[known]), ANSWERS_PER_ITEM * KNOWN_ITEMS
    answers = simulate_study(rater, budget, random, features=vectors[known])
    result = tp.analyze(answers, features=vectors[known])
    commonest = labels[known].groupby(result.main_groups.to_numpy()).agg(lambda x: x.mode()[0])
    assigned = result.assign(vectors[new])
    right = commonest[assigned["group"]].to_numpy() == labels[new].to_numpy()
    figures = {"by kind": result.fit.judged_by_kind, **calibration(assigned["confidence"], right)}
    return [{"texts": f"{name}, {column}", **figures}]


def assign(folder: str) -> None:
    runs = in_processes(assign_once, [(folder, *each, seed) for each in CRITERIA for seed in range(SEEDS)])
    show("New texts, after answers from a simulated label rater", runs.groupby("texts").mean(), digits=3)


def storage(url: str | None = None) -> None:
    vectors = np.random.default_rng(0).standard_normal((100_000, 384), np.float32)
    with tempfile.TemporaryDirectory() as folder, tp.Study(url or f"{folder}/study.db") as study:
        study.add_items(range(len(vectors)))
        steps = {
            "store": lambda: study.add_features(vectors),
            "read": lambda: study.features,
            "archive": lambda: study.export(f"{folder}/study.zip"),
        }
        rows = [{"step": step, "seconds": timed(work)[0]} for step, work in steps.items()]
    show("100,000 vectors of 384 dimensions", pd.DataFrame(rows))


if __name__ == "__main__":
    {"assign": assign, "storage": storage}[sys.argv[1]](*sys.argv[2:])
