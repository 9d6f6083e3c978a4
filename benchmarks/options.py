"""Questions with more options: what rankings save, and whether a language model can give them."""

from itertools import product

import click
import numpy as np
import pandas as pd

import triplet_pald as tp
from benchmarks import datasets
from benchmarks.common import in_processes, show
from triplet_pald.collect.language_model import prompt, quoted
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.sampling.simulation import label_rater, simulate_study, simulated_rater
from triplet_pald.triplets import Choice

PAIRS, RANKINGS = "closer", "ranked 8 of 8"
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = {
    "animals": "cat dog horse cow sheep lion tiger rabbit wolf bear goat monkey",
    "foods": "bread cheese rice soup pasta butter cake salad pizza yogurt sandwich cookie",
    "vehicles": "car bus truck train bicycle airplane boat taxi tram scooter van helicopter",
}


def learning_curve(
    rater, budgets: dict[str, tuple[float, ...]], seed: int, score, features=None
) -> list[dict]:
    """The `score` of each kind of question, after so many calls for each item."""
    rows = []
    for question, per_item in budgets.items():
        calls = [round(each * rater.n) for each in per_item]
        study = simulate_study(
            rater, calls[-1], np.random.default_rng(seed), question=question, features=features
        )
        for each, count in zip(per_item, calls, strict=True):
            result = tp.analyze(study[study.answer < count], features=features, seed=seed)
            rows.append({"question": question, "calls an item": each, **score(result)})
    return rows


def agreement(result: tp.Result, groups) -> float:
    """An item that is not placed stands alone."""
    found = result.main_groups.to_numpy(int, na_value=0)
    return adjusted_rand(np.where(found, found, -np.arange(len(found))), np.asarray(groups, int))


def graded_study(name: str, judges_by: str, seed: int) -> list[dict]:
    distances = datasets.distances(name)
    truth = tp.analyze_distances(distances)

    def score(result: tp.Result) -> dict:
        f1 = result.compare(truth).tie_f1 if result.structured else 0.0
        return {"set": name, "rater": judges_by, "F1": f1, "ARI": agreement(result, truth.main_groups)}

    budgets = {PAIRS: (30, 60), RANKINGS: (3.75, 7.5, 15)}
    return learning_curve(simulated_rater(distances, judges_by), budgets, seed, score)


def label_study(seed: int) -> list[dict]:
    """The features are the upper half of each picture, so that they show the digits only roughly."""
    from sklearn.datasets import load_digits

    pixels, digit = (column[:400] for column in load_digits(return_X_y=True))
    budgets = {PAIRS: (4, 8), RANKINGS: (0.5, 1, 2)}
    return learning_curve(
        label_rater(digit), budgets, seed, lambda result: {"ARI": agreement(result, digit)}, pixels[:, :32]
    )


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--seeds", default=3)
@click.option("--set", "names", multiple=True, default=datasets.REFERENCE + datasets.OTHER)
def calls(seeds: int, names: tuple[str, ...]) -> None:
    """Tie F1 and the main groups' ARI, from simulated raters who choose between two options or rank eight."""
    runs = in_processes(graded_study, product(names, ("rank", "distance"), range(seeds)))
    show("By set", runs.pivot_table("F1", ["set", "rater"], ["question", "calls an item"]))
    for by in (["rater"], []):
        show("Mean", runs.groupby([*by, "question", "calls an item"])[["F1", "ARI"]].mean(), 3)


@main.command()
@click.option("--seeds", default=3)
def kinds(seeds: int) -> None:
    """The same for a simulated rater who only tells whether items are of the same kind, with features."""
    runs = in_processes(label_study, product(range(seeds)))
    show("Mean", runs.groupby(["question", "calls an item"])[["ARI"]].mean(), 3)


@main.command()
def tokens() -> None:
    """The prompt tokens of a pair and of a ranking of eight, by the length of the items' texts."""
    from transformers import AutoTokenizer

    tokenizer, words, rows = AutoTokenizer.from_pretrained(TOKENIZER), " ".join(WORDS.values()).split(), []
    for length in (1, 10, 100, 1000):
        text = quoted(" ".join(np.resize(words, length)))
        pair, ranking = (
            len(tokenizer.apply_chat_template(prompt("closer in meaning", [text] * shown))["input_ids"])
            for shown in (3, 9)
        )
        shares = {f"share at 1/{part} of the calls": ranking / pair / part for part in (4, 8)}
        rows.append({"words in a text": length, "pair": pair, "ranking": ranking, **shares})
    show("Prompt tokens", pd.DataFrame(rows))


@main.command()
@click.option("--llm", required=True)
@click.option("--base-url")
@click.option("--calls", "budget", default=50, help="For each number of options.")
@click.option("--options", "sizes", multiple=True, default=(2, 4, 8), type=int)
@click.option("--max-tokens", default=64)
def model(llm: str, base_url: str | None, budget: int, sizes: tuple[int, ...], max_tokens: int) -> None:
    """How well a language model sorts 36 common words of three kinds, by the number of options.

    A comparison counts where just one of its two options is of the anchor's kind, so chance is ½.
    """
    words = [word for kind in WORDS.values() for word in kind.split()]
    kind, rows = np.repeat(np.arange(len(WORDS)), len(words) // len(WORDS)), []
    for options in sizes:
        oracle = tp.by_language_model(llm, options=options, base_url=base_url, max_tokens=max_tokens)
        with tp.Study() as study:
            study.add_items(words)
            run = study.collect(oracle, budget=budget, strategy="random", workers=1, progress=False)
            given = study.triplets().on_items(words).comparisons()
        left_fits, right_fits = (kind[side] == kind[given.anchor] for side in (given.left, given.right))
        counts = (left_fits != right_fits) & (given.choice != Choice.TIE)
        is_right = (left_fits == (given.choice == Choice.LEFT))[counts]
        rows.append(
            {
                "options": options,
                "usable replies": 1 - run.skips / run.calls,
                "comparisons": len(is_right),
                "right": is_right.mean() if len(is_right) else np.nan,
                "earlier option preferred": 0.5 + run.side_bias,
                "first picks by position": " ".join(
                    f"{bias + 1 / options:.2f}" for bias in run.position_bias
                ),
                "prompt tokens a call": run.usage["prompt_tokens"] / run.calls,
            }
        )
    show(llm, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
