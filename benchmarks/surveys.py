"""The real surveys: stability across seeds, and accuracy and time beside cblearn's search.

python -m venv cblearn-env && cblearn-env/bin/pip install cblearn
python -m benchmarks.surveys --cblearn cblearn-env/bin/python
"""

import json
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import triplet_pald as tp
from benchmarks.common import show, timed
from benchmarks.datasets import SHARED
from triplet_pald.triplets import Choice

SUBSET = 3000


def whole_analysis(triplets: tp.Triplets, seed: int = 0) -> tp.Result:
    result = tp.analyze(triplets, seed=seed)
    _ = result.summary(), result.item_table, result.raters
    return result


def stability(triplets: tp.Triplets, name: str, seeds: int) -> dict:
    results = [whole_analysis(triplets, seed) for seed in range(seeds)]
    agreements = [one.compare(other).subcommunity_ari for one, other in combinations(results, 2)]
    row = {
        "ARI of two seeds, mean": np.mean(agreements),
        "least": min(agreements),
        "left alone, most": max(
            (r.subcommunities.value_counts() == 1).sum() + r.communities.isna().sum() for r in results
        )
        / len(triplets.items),
        "camps": "; ".join("+".join(str(len(camp)) for camp in result.camps) or "none" for result in results),
        "ARI with families, least": "",
    }
    if name == "shapes":
        families = [item[0] + item[4] for item in triplets.items]
        row["ARI with families, least"] = min(
            adjusted_rand_score(families, r.subcommunities) for r in results
        )
    return row


def choices_of(triplets: tp.Triplets) -> tuple[tp.Triplets, np.ndarray]:
    """The choices, and a row of anchor, winner and loser for each."""
    answers = triplets.select(triplets.is_comparison & (triplets.choice <= Choice.RIGHT))
    options = np.where(
        answers.choice == Choice.LEFT, [answers.left, answers.right], [answers.right, answers.left]
    )
    return answers, np.c_[answers.anchor, options.T]


def training_sets(rows: int, design: str) -> np.ndarray:
    """A mask for each fit. It is tested on all the other answers."""
    if design == "five folds":
        return np.random.default_rng(0).permutation(rows) % 5 != np.arange(5)[:, None]
    return np.array([np.random.default_rng(seed).permutation(rows) < SUBSET for seed in range(3)])


def cblearn_search(ordered: np.ndarray, training: np.ndarray, n: int, python: str, record: Path) -> dict:
    """cblearn's accuracies and time. They are read from `record` if an earlier run left them there."""
    if not record.exists():
        np.savez(path := record.with_suffix(".npz"), triplets=ordered, training=training, n=n)
        script = Path(__file__).with_name("cblearn_search.py")
        record.write_bytes(subprocess.check_output([python, script, path]))
    return json.loads(record.read_text())


def beside_cblearn(triplets: tp.Triplets, design: str, python: str, record: Path) -> dict:
    answers, ordered = choices_of(triplets)
    training, ids = training_sets(answers.rows, design), np.array(answers.items)
    peer = cblearn_search(ordered, training, len(ids), python, record)
    chances = [tp.analyze(answers.select(rows)).predict(*ids[ordered[~rows].T]) for rows in training]
    best = max(peer["accuracies"], key=peer["accuracies"].get)
    seconds, _ = timed(lambda: whole_analysis(triplets if design == "five folds" else answers[training[0]]))
    return {
        "accuracy": np.mean((1 + np.sign(np.concatenate(chances) - 0.5)) / 2),
        "cblearn's best": peer["accuracies"][best],
        "which": best,
        "seconds": f"{seconds:.1f}",
        "over cblearn's search": seconds / peer["seconds"],
    }


@click.command(help=__doc__)
@click.option("--cblearn", metavar="PYTHON", help="An interpreter that has cblearn.")
@click.option("--keep", metavar="FOLDER", help="Where cblearn's results are kept for later runs.")
@click.option("--seeds", default=5)
def main(cblearn: str | None, keep: str | None, seeds: int) -> None:
    surveys = {
        path.name.split(".")[0]: tp.read_triplets(path) for path in sorted((SHARED / "surveys").iterdir())
    }
    if seeds > 1:
        show(
            "Across seeds",
            pd.DataFrame([{"survey": name, **stability(t, name, seeds)} for name, t in surveys.items()]),
        )
    if cblearn:
        with tempfile.TemporaryDirectory() as scratch:
            for design in ("five folds", f"subsets of {SUBSET}"):
                rows = []
                for name, triplets in surveys.items():
                    record = Path(keep or scratch, f"{name}, {design}.json")
                    rows.append({"survey": name, **beside_cblearn(triplets, design, cblearn, record)})
                show(design.capitalize(), pd.DataFrame(rows), 4)


if __name__ == "__main__":
    main()
