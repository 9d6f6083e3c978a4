"""What features save, and what stopping by the groups saves. All raters are simulated, except on `shoes`."""

import resource
from itertools import product

import click
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import triplet_pald as tp
from benchmarks.common import in_processes, show, timed
from benchmarks.datasets import SHARED
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.sampling.simulation import label_rater, simulate_study, simulated_rater
from triplet_pald.triplets import Questions

TEXT_BUDGETS = (1, 4, 8)
SMALL_BUDGETS = (1, 4, 8, 16, 32)


def texts(name: str) -> tuple[np.ndarray, np.ndarray]:
    labels = pd.read_csv(SHARED / "texts" / f"{name}.csv")["domain" if name == "clinc150" else "intent"]
    return np.load(SHARED / "texts" / f"{name}.minilm.npy").astype(np.float32), pd.factorize(labels)[0]


def blobs(n: int, kinds: int, separation: float, random: np.random.Generator, axes: int = 16) -> tuple:
    labels = np.arange(n) % kinds
    centres = separation * random.standard_normal((kinds, axes), np.float32)
    return centres[labels] + random.standard_normal((n, axes), np.float32), labels


def small_study(rater: str, random: np.random.Generator, n: int = 150) -> tuple:
    """A rater, features that show five kinds only roughly, and the kinds."""
    points, labels = blobs(n, 5, 1.2, random)
    features = points + 1.6 * random.normal(size=points.shape)
    who = label_rater(labels) if rater == "label" else simulated_rater(cdist(points, points), rater)
    return who, features, labels


def groups_of(result: tp.Result) -> np.ndarray:
    """An item that is not placed stands alone."""
    groups = result.main_groups.to_numpy(int, na_value=0)
    return np.where(groups, groups, -np.arange(len(groups)))


def ari(result: tp.Result, labels: np.ndarray) -> float:
    return adjusted_rand(groups_of(result), labels)


def on_texts(name: str, seed: int) -> list[dict]:
    features, labels = texts(name)
    n, rows = len(labels), [{"set": name, "budget": 0, "ARI": ari(tp.analyze_points(features), labels)}]
    study = simulate_study(label_rater(labels), 8 * n, np.random.default_rng(seed), features=features)
    for budget in TEXT_BUDGETS:
        result = tp.analyze(study[: int(budget * n)], features=features, seed=seed)
        rows.append({"set": name, "budget": budget, "ARI": ari(result, labels)})
    return rows


def on_small_sets(rater: str, seed: int) -> list[dict]:
    random = np.random.default_rng(seed)
    who, useful, labels = small_study(rater, random)
    alone, rows = ari(tp.analyze_points(useful), labels), []
    for name, features in (("both", useful), ("shuffled", random.permutation(useful)), ("answers", None)):
        study = simulate_study(who, SMALL_BUDGETS[-1] * who.n, random, features=features)
        for budget in SMALL_BUDGETS:
            result = tp.analyze(study[: budget * who.n], features=features, seed=seed)
            rows.append({"rater": rater, "from": name, "budget": budget, "ARI": ari(result, labels)})
            rows.append({"rater": rater, "from": "features", "budget": budget, "ARI": alone})
    return rows


def on_shoes(budget: int, seed: int) -> list[dict]:
    random, useful = np.random.default_rng(seed), np.load(SHARED / "shoes" / "alexnet.npy")
    table = random.permutation(pd.read_csv(SHARED / "shoes" / "answers.csv.gz").to_numpy())
    items = [str(item) for item in range(len(useful))]
    training, test = (
        tp.Triplets.of(items, *rows.T, np.zeros(len(rows), int)) for rows in (table[:budget], table[-30_000:])
    )
    rows = []
    for name, features in (("both", useful), ("shuffled", random.permutation(useful)), ("answers", None)):
        chance = tp.analyze(training, features=features, seed=seed).fit.predict(
            test.anchor, test.left, test.right
        )
        rows.append({"from": name, "budget": budget, "accuracy": (np.sign(chance - 0.5).mean() + 1) / 2})
    return rows


def stopping(rater: str, has_features: bool, seed: int) -> list[dict]:
    random = np.random.default_rng(seed)
    who, features, labels = small_study(rater, random)
    features = features if has_features else None
    study = simulate_study(who, 100 * who.n, random, features=features, until=0.9)

    whole, half = (tp.analyze(study[:count], features=features) for count in (len(study), len(study) // 2))
    more = half.fit.answers_needed_for_groups(0.9)
    forecast = np.nan if isinstance(more, str) else (half.answers + more) / len(study)
    return [
        {
            "rater": rater,
            "features": has_features,
            "answers per item": len(study) / who.n,
            "ARI": (final := ari(whole, labels)),
            "0.85 or more": final >= 0.85,
            "within twice": ari(half, labels) < 0.9,
            "forecast at half, over the total": forecast,
        }
    ]


def added_later(rater: str, has_features: bool, seed: int) -> list[dict]:
    random, old, new = np.random.default_rng(seed), 150, 20
    who, features, labels = small_study(rater, random, old + new)
    features = features if has_features else None
    before = simulate_study(who, 40 * old, random, features=features, items=old)
    study = simulate_study(who, 60 * new, random, features=features, earlier=before)
    groups = groups_of(tp.analyze(study, features=features))
    usual_label = pd.Series(labels[:old]).groupby(groups[:old]).agg(lambda labels: labels.mode()[0])
    later = study[len(before) :]
    return [
        {
            "rater": rater,
            "features": has_features,
            "in the right group": (usual_label.reindex(groups[old:]).to_numpy() == labels[old:]).mean(),
            "calls about them": (np.max([later.anchor, later.left, later.right], axis=0) >= old).mean(),
        }
    ]


def at_scale(seed: int) -> dict:
    random = np.random.default_rng(seed)
    features, topics = blobs(100_000, 200, 0.35, random, axes=384)
    labels = topics % 20
    rater = label_rater(labels)

    def oracle(*items: str) -> str:
        question = Questions(*np.array([*map(int, items), 0])[:, None])
        return items[1 + rater.answer(question, random)[0]]

    def with_answers() -> float:
        with tp.Study() as study:
            study.add_items(range(len(labels)))
            study.add_features(features)
            study.collect(oracle, budget=20_000, progress=False)
            return ari(study.analyze(), labels)

    grouping, alone = timed(lambda: ari(tp.analyze_points(features), labels), repeats=2)
    seconds, both = timed(with_answers)
    return {
        "ARI alone": alone,
        "ARI": both,
        "seconds alone": grouping,
        "ratio": seconds / grouping,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


PARTS = ("texts", "small", "shoes", "until", "added", "scale")


@click.command(help=__doc__)
@click.option("--seeds", default=5)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(seeds: int, parts: tuple[str, ...]) -> None:
    parts, raters = parts or PARTS, ("label", "rank")
    if "texts" in parts:
        runs = in_processes(on_texts, product(("clinc150", "banking77"), range(seeds)))
        show("ARI by a label rater's answers per item", runs.pivot_table("ARI", "set", "budget"), 3)
    if "small" in parts:
        runs = in_processes(on_small_sets, product(raters, range(seeds)))
        show("ARI on 150 items by answers per item", runs.pivot_table("ARI", ["rater", "from"], "budget"))
    if "shoes" in parts:
        runs = in_processes(on_shoes, product((125, 250, 1000), range(seeds)))
        show("Accuracy on shoes by random answers", runs.pivot_table("accuracy", "from", "budget"), 3)
    for part, title, work in (("until", "until=0.9", stopping), ("added", "Items added later", added_later)):
        if part in parts:
            runs = in_processes(work, product(raters, (True, False), range(seeds)))
            show(title, runs.groupby(["rater", "features"]).mean())
    if "scale" in parts:
        show("100,000 vectors and 20,000 answers", pd.DataFrame(map(at_scale, range(seeds))))


if __name__ == "__main__":
    main()
