"""Figures and flags for each source."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.inference.estimate import Estimate
from triplet_pald.triplets import Choice, Triplets


def rater_table(triplets: Triplets, estimate: Estimate) -> pd.DataFrame:
    """A row for each source with answers among the triplets, which may hold more than the estimate used."""
    count = len(triplets.sources)

    def per_source(rows: Bools | Ints, values: Any = None) -> Floats:
        return np.bincount(triplets.source[rows], values, count).astype(float)

    def rate(part: Floats, whole: Floats) -> Floats:
        return part / np.where(whole > 0, whole, np.nan)

    chosen = triplets.is_comparison & (triplets.choice <= Choice.RIGHT)
    choices, lefts = per_source(chosen), per_source(chosen & (triplets.choice == Choice.LEFT))
    # A check is passed by choosing the option that is the anchor.
    checked = (triplets.anchor == triplets.left) != (triplets.anchor == triplets.right)
    checks = per_source(checked)
    failed = per_source(checked & (triplets.choice != (triplets.anchor == triplets.right)))
    again, same = _repeats(triplets)
    repeats, kept_to = per_source(again), per_source(again, same)

    evidence, used = estimate.evidence, estimate.evidence.source_of
    hits, weight, doubt, camp = np.zeros((4, count))
    decided = evidence.share != 0.5
    hits[used] = evidence.per_source(evidence.hits(estimate.cross.chance) * decided)
    judged = choices.copy()
    judged[used] = evidence.per_source(decided)
    unused = chosen & ~np.isin(triplets.source, used)
    chance = estimate.chance_of_left(triplets.anchor[unused], triplets.left[unused], triplets.right[unused])
    hits += per_source(unused, 0.5 + np.sign(chance - 0.5) * (0.5 - triplets.choice[unused]))
    weight[used], (camp[used], doubt[used]) = estimate.weights, estimate.camps

    seconds = pd.Series(triplets.seconds).groupby(triplets.source).median().reindex(range(count))
    is_person = np.array([source.kind == "person" for source in triplets.sources], bool)
    side_bias = rate(lefts, choices) - 0.5
    if estimate.structured and (abs(side_bias) > 0.45).sum() > max(2, (choices > 0).sum() / 2):
        # Most sources keep to one side and yet make sense: the file lists the winner first, not as shown.
        side_bias[:] = np.nan
    flags = {
        "random": (doubt > 0.5)
        & (judged * _gain_per_answer(estimate) >= 1)
        & ~_beyond_chance(kept_to, repeats, 0.005),
        "one side": (abs(side_bias) > 0.3)
        & _beyond_chance(np.maximum(lefts, choices - lefts), choices, 1e-4),
        "failed checks": (failed >= 2) & (rate(failed, checks) > 0.2),
        "fast": is_person & (seconds.to_numpy() < seconds[is_person].median() / 4),
    }
    table = pd.DataFrame(
        {
            "kind": [source.kind for source in triplets.sources],
            "answers": per_source(triplets.is_comparison).astype(int),
            "median_seconds": seconds.to_numpy(),
            "side_bias": side_bias,
            "failed_checks": rate(failed, checks),
            "self_agreement": rate(kept_to, repeats),
            "agreement": rate(hits, judged),
            "weight": weight,
            "camp": pd.arrays.IntegerArray(camp.astype(np.int64), camp == 0),
            "flags": [", ".join(name for name, raised in flags.items() if raised[k]) for k in range(count)],
            "exclusion": pd.array([source.exclusion for source in triplets.sources], "str"),
        },
        pd.Index([source.name for source in triplets.sources], name="source"),
    )
    return table.loc[np.bincount(triplets.source, minlength=count) > 0]


def _gain_per_answer(estimate: Estimate) -> float:
    """The held-out log-likelihood over guessing. Early on it is too small to tell who guesses."""
    evidence = estimate.evidence
    gains = evidence.log_likelihoods(estimate.cross.chance) + np.log(2)
    return float(
        gains @ estimate.weights[evidence.source] / max(estimate.weights[evidence.source].sum(), 1e-9)
    )


def _beyond_chance(successes: Floats, trials: Floats, level: float) -> Bools:
    """Whether a fair coin gives so many successes less often than `level`."""
    unlikely: Bools = bdtrc(successes - 1, trials.astype(int), 0.5) < level
    return unlikely


def _repeats(triplets: Triplets) -> tuple[Ints, Bools]:
    """The rows in which a source answered a question again, and whether it answered as it did last time."""
    rows, question, choice = (
        np.flatnonzero(triplets.is_comparison),
        triplets.question_keys(),
        triplets.ascending_choice(),
    )
    rows = rows[np.lexsort((question[rows], triplets.source[rows]))]
    earlier, later = rows[:-1], rows[1:]
    again = (question[earlier] == question[later]) & (triplets.source[earlier] == triplets.source[later])
    return later[again], choice[earlier[again]] == choice[later[again]]
