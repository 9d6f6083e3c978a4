"""Whether results can be trusted: dense noisy votes, random clickers, answers with no structure, and size."""

from functools import partial
from itertools import product

import click
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import triplet_pald as tp
from benchmarks import datasets
from benchmarks.answers import scores
from benchmarks.common import growth, in_processes, show
from benchmarks.surveys import whole_analysis
from triplet_pald.sampling.simulation import simulated_rater
from triplet_pald.sampling.uniform import random_questions, unasked_option_sets
from triplet_pald.triplets import Questions, Source, question_count

EACH = 50


def triplets_of(n: int, questions: Questions, choices: np.ndarray, each: int = EACH) -> tp.Triplets:
    """Every `each` answers in turn are one simulated participant's."""
    source = np.arange(len(choices)) // each
    people = [Source(f"simulated {number}") for number in range(source[-1] + 1)]
    return tp.Triplets.of([str(k) for k in range(n)], *questions[:3], choices, sources=people, source=source)


def with_clickers(name: str, judges_by: str, seed: int) -> list[dict]:
    distances, random = datasets.distances(name), np.random.default_rng(seed)
    n, truth = len(distances), tp.analyze_distances(distances)
    honest = 120 * n // EACH
    everyone = round(honest / 0.7)
    questions = random_questions(n, everyone * EACH, random)
    raters = [simulated_rater(distances, judges_by, accuracy) for accuracy in np.linspace(0.65, 0.85, 9)]
    kind = np.where(np.arange(everyone) < honest, random.integers(9, size=everyone), 9).repeat(EACH)
    choices = np.choose(
        kind, [*(rater.answer(questions, random) for rater in raters), random.integers(2, size=len(kind))]
    )
    answers = triplets_of(n, questions, choices)
    clean, mixed = tp.analyze(answers.select(kind < 9), seed=seed), tp.analyze(answers, seed=seed)
    flagged = (mixed.raters["flags"] != "").to_numpy()
    return [
        {
            "set": name,
            "F1 lost": scores(clean, truth)["F1"] - scores(mixed, truth)["F1"],
            "clickers flagged": flagged[honest:].mean(),
            "honest flagged": flagged[:honest].mean(),
            "false camps": float(bool(mixed.camps)),
        }
    ]


def without_structure(kind: str, seed: int) -> list[dict]:
    random = np.random.default_rng(seed)
    n = int(random.integers(12, 80))
    questions = random_questions(n, n * int(random.integers(20, 120)), random)
    count = len(questions.anchor)
    # Favourites that all share, with each participant's own taste on top.
    liking = random.normal(0, random.uniform(0.5, 3), n) + random.normal(
        0, random.uniform(0, 1.5), (count // EACH + 1, n)
    )
    who = np.arange(count) // EACH
    choices = {
        "coin flips": random.integers(2, size=count),
        "always left": np.zeros(count, int),
        "favourites": liking[who, questions.right] - liking[who, questions.left]
        > random.logistic(size=count),
    }[kind]
    return [
        {"raters": kind, "no structure": float(not tp.analyze(triplets_of(n, questions, choices)).structured)}
    ]


def densely_voted(judges_by: str, seed: int) -> list[dict]:
    distances, random = datasets.distances("languages"), np.random.default_rng(seed)
    n = len(distances)
    every_question = unasked_option_sets(n, question_count(n), np.empty(0, int), random, options=2)
    questions = Questions(*np.tile(every_question.as_pairs(), 25))
    answers = triplets_of(
        n, questions, simulated_rater(distances, judges_by).answer(questions, random), question_count(n)
    )
    result, truth = tp.analyze(answers, seed=seed), tp.analyze_distances(distances)
    return [
        {"rater": judges_by, "F1": scores(result, truth)["F1"], "communities": result.communities.nunique()}
    ]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--seeds", default=5)
def clickers(seeds: int) -> None:
    """120 honest answers per item, at 65 to 85% accuracy, then 30% random clickers. Each gives 50 answers."""
    cases = [
        (name, ("rank", "distance")[seed % 2], seed)
        for name, seed in product(datasets.REFERENCE + datasets.OTHER, range(seeds))
    ]
    by_set = in_processes(with_clickers, cases).groupby("set").mean()
    show("Random clickers", pd.concat([by_set, by_set.mean().to_frame("all").T]), 3)


@main.command()
@click.option("--runs", default=100)
def noise(runs: int) -> None:
    """How often answers with no similarity behind them are seen for what they are."""
    found = in_processes(without_structure, product(("coin flips", "always left", "favourites"), range(runs)))
    show(f"Share of {runs} runs", found.groupby("raters").mean())


@main.command()
@click.option("--seeds", default=5)
def dense(seeds: int) -> None:
    """25 votes on every question of `languages`."""
    show(
        "25 votes",
        in_processes(densely_voted, [(("rank", "distance")[seed % 2], seed) for seed in range(seeds)]),
        3,
    )


@main.command()
@click.option("--items", default=2000)
@click.option("--answers", default=1_000_000)
def size(items: int, answers: int) -> None:
    """Time and memory of the whole analysis, at a tenth of the answers and at all."""
    random = np.random.default_rng(0)
    points = random.normal(0, 2, (20, 6))[random.integers(20, size=items)] + random.normal(size=(items, 6))
    rater = simulated_rater(cdist(points, points), "rank")
    questions = random_questions(items, answers, random)
    triplets = triplets_of(items, questions, rater.answer(questions, random), 200)
    jobs = {
        count: partial(whole_analysis, triplets.select(slice(count))) for count in (answers // 10, answers)
    }
    show(f"{items:,} items", growth("answers", jobs))


if __name__ == "__main__":
    main()
