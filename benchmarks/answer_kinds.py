"""The model on each kind of answer: whether `confidence` is calibrated, and how well odd ones are predicted.

Every seed draws new items, so the figures come from sets that played no part in shaping the model.
"""

from dataclasses import replace
from itertools import product

import click
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import triplet_pald as tp
from benchmarks import spose
from benchmarks.common import in_processes, show
from triplet_pald.sampling.simulation import SimulatedRater, simulate_study, simulated_rater

FIRST_SEED = 1000
"""The rules were shaped on lower seeds."""
ANSWERS_PER_ITEM = {
    "closer": 60,
    "odd-one-out": 50,
    "most-central": 50,
    "nearest 1 of 4": 40,
    "nearest 2 of 8": 20,
    "ranked 2 of 8": 15,
    "ranked 8 of 8": 8,
}
"""About equally informative. The studies have half as many, as many, and twice as many in turn."""


def drawn_distances(random: np.random.Generator) -> np.ndarray:
    """50 to 110 items in 2 to 12 dimensions, in 1 to 8 groups of unequal sizes and spreads."""
    n, dimension, groups = random.integers(50, 111), random.choice([2, 3, 5, 12]), random.integers(1, 9)
    group = random.choice(groups, n, p=random.dirichlet(np.full(groups, 4)))
    centres, spreads = random.normal(0, 2.5, (groups, dimension)), random.uniform(0.5, 1.3, (groups, 1))
    points = centres[group] + spreads[group] * random.normal(size=(n, dimension))
    return cdist(points, points)


def strong_ties(question: str, seed: int) -> list[dict]:
    random = np.random.default_rng(seed)
    distances = drawn_distances(random)
    rater = simulated_rater(distances, ("rank", "distance")[seed % 2])
    budget = int(ANSWERS_PER_ITEM[question] * len(distances) * (0.5, 1, 2)[seed % 3])
    found = tp.analyze(simulate_study(rater, budget, random, adaptive=False, question=question)).strong_ties
    truth = tp.analyze_distances(distances).strong_ties
    true_pairs = set(map(frozenset, zip(truth.a, truth.b, strict=True)))
    return [
        {"question": question, "confidence": confidence, "true": frozenset((int(a), int(b))) in true_pairs}
        for a, b, confidence in zip(found.a, found.b, found.confidence, strict=True)
    ]


def odd_ones(judges_by: str, seed: int) -> list[dict]:
    random = np.random.default_rng(seed)
    distances = drawn_distances(random)
    n = len(distances)
    if judges_by == "dot product":  # the baseline's own model
        vectors = random.exponential(size=(n, 8)) * (random.random((n, 8)) < 0.35)
        rater = SimulatedRater(-vectors @ vectors.T)
    else:
        rater = simulated_rater(distances, judges_by)
    training, test = (
        simulate_study(rater, count, random, adaptive=False, question="odd-one-out")
        for count in (n * (25, 50, 100)[seed % 3], 10_000)
    )
    seen, unseen = training.answers(), test.answers()
    fits = (spose.fit_spose(seen.options, seen.picks[:, 0], n, penalty) for penalty in spose.PENALTIES)
    hits = (spose.similarities(fit, unseen.options).argmax(axis=1) == unseen.picks[:, 0] for fit in fits)
    as_triplets = replace(training, responses=None, response=None, answer=np.arange(training.rows))
    return [
        {
            "rater": judges_by,
            "as answers": float(tp.analyze(training).score(test)),
            "as triplets": float(tp.analyze(as_triplets).score(test)),
            "SPoSE, best penalty in hindsight": max(each.mean() for each in hits),
        }
    ]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--seeds", default=12)
def confidence(seeds: int) -> None:
    """The strong ties' mean confidence less the share that are true, overall and by quarter."""
    ties = in_processes(strong_ties, product(ANSWERS_PER_ITEM, range(FIRST_SEED, FIRST_SEED + seeds)))
    ties["excess"] = ties["confidence"] - ties["true"]
    ties["quarter"] = pd.cut(ties["confidence"], np.linspace(0, 1, 5)).astype(str)
    show("Confidence less the true rate", ties.pivot_table("excess", "question", "quarter", margins=True), 3)
    show("Strong ties", pd.crosstab(ties["question"], ties["quarter"]))


@main.command()
@click.option("--seeds", default=12)
def odd_one_out(seeds: int) -> None:
    """Accuracy among three, on 10,000 new answers."""
    cases = product(("rank", "distance", "dot product"), range(FIRST_SEED, FIRST_SEED + seeds))
    show("Held-out accuracy", in_processes(odd_ones, cases).groupby("rater").mean(), 4)


if __name__ == "__main__":
    main()
