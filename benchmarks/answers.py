"""Quality against the number of answers, from simulated raters: adaptive, random, and random with SOE.

The same runs show how well `confidence` is calibrated.
"""

from itertools import product

import click
import numpy as np
import pandas as pd

import triplet_pald as tp
from benchmarks import datasets
from benchmarks.common import in_processes, show
from benchmarks.soe import soe_result
from triplet_pald.sampling.simulation import simulate_study, simulated_rater

BUDGETS = {"random": (30, 60, 120, 240), "adaptive": (30, 60, 120)}


def scores(result: tp.Result, truth: tp.Result) -> dict:
    """Unplaced items count against a result: their strong ties are missed, and each stands alone."""
    from sklearn.metrics import adjusted_rand_score

    true_pairs = set(zip(truth.strong_ties.a, truth.strong_ties.b, strict=True))
    ends = [result.positions(result.strong_ties[end]) for end in "ab"]
    is_true = np.array([pair in true_pairs for pair in zip(*ends, strict=True)], bool)
    groups = result.communities.to_numpy(int, na_value=0)
    return {
        "F1": 2 * is_true.sum() / (len(is_true) + len(true_pairs)),
        "ARI": adjusted_rand_score(truth.communities, np.where(groups, groups, -np.arange(len(groups)))),
        "calibration": np.c_[result.strong_ties.confidence, is_true],
    }


def one_study(name: str, judges_by: str, strategy: str, seed: int) -> list[dict]:
    distances, random = datasets.distances(name), np.random.default_rng(seed)
    truth, rater = tp.analyze_distances(distances), simulated_rater(distances, judges_by)
    n, budgets, rows = len(distances), BUDGETS[strategy], []
    study = simulate_study(rater, budgets[-1] * n, random, adaptive=strategy == "adaptive")
    for budget in budgets:
        answers, case = study[: budget * n], {"set": name, "rater": judges_by, "budget": budget}
        result = tp.analyze(answers, seed=seed)
        rows.append({**case, "method": strategy, "settled": result.fit.settled, **scores(result, truth)})
        if strategy == "random":
            found = [scores(soe_result(answers, dimension, random), truth) for dimension in (2, 5)]
            best = {measure: max(each[measure] for each in found) for measure in ("F1", "ARI")}
            rows.append({**case, "method": "SOE", **best})
    return rows


@click.command(help=__doc__)
@click.option("--seeds", default=5)
@click.option("--strategy", "strategies", multiple=True, default=tuple(BUDGETS), type=click.Choice(BUDGETS))
@click.option("--tuning", is_flag=True, help="Use the tuning sets.")
@click.option("--picture", help="Draw the curves in this file.")
@click.option("--keep", help="Pickle every run's figures in this file.")
def main(
    seeds: int, strategies: tuple[str, ...], tuning: bool, picture: str | None, keep: str | None
) -> None:
    names = datasets.TUNING if tuning else datasets.REFERENCE + datasets.OTHER
    runs = in_processes(one_study, product(names, ("rank", "distance"), strategies, range(seeds)))
    runs["sets"] = np.where(runs["set"].isin(datasets.REFERENCE), "reference", "other")
    if keep:
        runs.to_pickle(keep)
    for measure in ("F1", "ARI"):
        show(f"Mean {measure} by answers per item", runs.pivot_table(measure, ["sets", "method"], "budget"))
    by_set = runs.pivot_table("F1", ["set", "rater"], ["method", "budget"])
    show("Tie F1 by set", by_set)
    ties = pd.DataFrame(np.vstack(runs["calibration"].dropna().tolist()), columns=["confidence", "true"])
    tenths = ties.groupby((ties.confidence * 10).astype(int).rename("tenth"))
    show("Calibration", tenths.mean().assign(ties=tenths.size()))
    near = runs[(runs.method == "adaptive") & runs["settled"].between(0.65, 0.75)]
    print(f"\nTie F1 where tie_agreement is 0.65 to 0.75: {near['F1'].mean():.2f} in {len(near)} runs")
    if picture:
        draw(runs, picture)


def draw(runs: pd.DataFrame, path: str) -> None:
    from matplotlib.figure import Figure

    from triplet_pald.report.charts import plot_learning_curves

    figure = Figure((10, 4), layout="constrained")
    table = runs.rename(columns={"method": "strategy", "budget": "answers", "F1": "tie_f1", "ARI": "ari"})
    for ax, sets in zip(figure.subplots(1, 2), ("reference", "other"), strict=True):
        means = (
            table[table.sets == sets]
            .groupby(["strategy", "answers"], as_index=False)[["tie_f1", "ari"]]
            .mean()
        )
        by_name = means.sort_values("strategy", key=lambda names: names.str.lower(), kind="stable")
        plot_learning_curves(ax, by_name)
        ax.set(title=f"The {sets} sets", xlabel="Answers per item, from simulated raters")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
