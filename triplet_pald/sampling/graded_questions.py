"""Questions for raters with graded views of distance.

A quick fit to the answers so far proposes candidates about near neighbours, on which strong ties depend.
Each candidate (anchor a, options b and c) is scored over the posterior draws by

    Var(p) / (p̄·(1 − p̄)) · √(uncertainty(a, b) + uncertainty(a, c)),

where p is a draw's chance that b is chosen. The first factor approximates twice the expected information
gain about the geometry. It is 0 both where the answer is known and where any rater could only guess. The
second favours the pairs whose being a strong tie is still open.
"""

from collections import Counter

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.parallel import map_threads
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.feature_prior import FeaturePrior
from triplet_pald.model.fit import BURN_IN_STEPS, Fit, Hyperparameters, PlacedItems, fit_model
from triplet_pald.triplets import question_keys

_CANDIDATES_PER_QUESTION = 30
"""Like the other constants of the score, it was chosen on the tuning sets of `benchmarks/answers.py`."""
RANK_EXPONENT = -1.3
"""A candidate's options are drawn with probability ∝ (rank + 1)^−1.3, where the nearest item has rank 1."""
_BURN_IN_BUDGET, _LONGEST_BURN_IN = 2e6, 200
"""Steps × answers is kept near this budget. Few answers are slow to unfold, and cheap to wait for."""
_TIE_BONUS, _LEAST_UNCERTAINTY = 0.05, 0.01
"""Added to the variance of a pair's being a strong tie, since a quick fit can be sure and yet wrong."""
_ITEMS_PER_THINNING = 500
"""The engine takes n³ time for each draw, so draws are thinned by one more step for every 500 items."""
_QUESTIONS_PER_BLOCK = 50_000
"""Bounds the memory of the scores, which hold a row for each draw."""
_GREATEST_ANCHOR_LOAD = 3
"""An anchor may get about this multiple of an even share of a batch."""


def ranked_candidates(
    evidence: Evidence,
    batch: int,
    random: np.random.Generator,
    anchors: Ints | None = None,
    features: FeaturePrior | None = None,
) -> Ints:
    """Return many distinct candidates for a batch of that size, best first, on the evidence's items.

    They are about the given `anchors`, or about any. The fit takes `features` as its prior.
    """
    n, count = evidence.n, _CANDIDATES_PER_QUESTION * batch
    fit = quick_fit(evidence, features, random)
    geometry = fit.geometry.copy()
    np.fill_diagonal(geometry, np.inf)
    nearest_first = np.argsort(geometry, axis=1)

    rank_weights = (np.arange(1, n) + 1) ** RANK_EXPONENT
    anchor = random.choice(n if anchors is None else anchors, count)
    ranks = random.choice(n - 1, (2, count), p=rank_weights / rank_weights.sum())
    first, second = nearest_first[anchor, ranks]
    _, distinct = np.unique(question_keys(anchor, first, second, n), return_index=True)
    distinct = distinct[first[distinct] != second[distinct]]
    candidates = np.array([anchor, first, second])[:, distinct]
    return np.asarray(candidates[:, np.argsort(-_scores(fit, candidates))])


def quick_fit(evidence: Evidence, features: FeaturePrior | None, random: np.random.Generator) -> Fit:
    """Fit with default settings from two starts, so that one poor local optimum cannot mislead it."""
    weights = np.ones(len(evidence.source_of))
    burn_in = int(np.clip(_BURN_IN_BUDGET / len(evidence), BURN_IN_STEPS, _LONGEST_BURN_IN))
    fits = map_threads(
        lambda stream: fit_model(
            evidence, weights, Hyperparameters.default(features), stream, burn_in=burn_in
        ),
        random.spawn(2),
    )
    return Fit([draw for fit in fits for draw in fit.draws])


def _scores(fit: Fit, questions: Ints) -> Floats:
    """Return each question's score, as the module's docstring defines it."""
    uncertainty = strong_tie_uncertainty(fit)

    def score(block: Ints) -> Floats:
        anchor, first, second = block
        chances = fit.chances(anchor, first, second)
        mean = chances.mean(axis=0)
        information = chances.var(axis=0) / (mean * (1 - mean))
        return np.asarray(information * np.sqrt(uncertainty[anchor, first] + uncertainty[anchor, second]))

    blocks = np.array_split(questions, 2 + questions.shape[1] // _QUESTIONS_PER_BLOCK, axis=1)
    return np.concatenate(map_threads(score, blocks))


def strong_tie_uncertainty(fit: Fit) -> Floats:
    """Return f·(1 − f) and a little more for each pair that is a strong tie in a share f of the draws."""
    n = len(fit.draws[0].points)
    all_items = PlacedItems(placed=np.arange(n), linked=np.zeros(n, int))
    frequency = np.zeros((n, n), np.float32)
    draws = fit.draws[:: 1 + n // _ITEMS_PER_THINNING]
    for draw in draws:
        a, b, _ = all_items.pald(Fit([draw]).geometry).strong_ties
        frequency[a, b] += 1 / len(draws)
    frequency += frequency.T
    return frequency * (1 - frequency) + _TIE_BONUS * frequency + _LEAST_UNCERTAINTY


def spread_out(ranked: Ints, count: int, n: int) -> Ints:
    """Take `count` of the ranked questions about `n` anchors, best first, but with little overlap.

    Scores ignore the rest of the batch, so the best questions tend to ask the same thing. A question is
    passed over if its anchor already has too many, or has been shown one of its options. If that leaves too
    few, another round starts on those that were passed over.
    """
    chosen: list[list[int]] = []
    waiting = ranked.T.tolist()
    greatest_load = _GREATEST_ANCHOR_LOAD * count / n
    while waiting and len(chosen) < count:
        shown: set[tuple[int, int]] = set()
        load, passed_over = Counter[int](), []
        for question in waiting:
            anchor, first, second = question
            if load[anchor] > greatest_load or (anchor, first) in shown or (anchor, second) in shown:
                passed_over.append(question)
                continue
            shown.update(((anchor, first), (anchor, second)))
            load[anchor] += 1
            chosen.append(question)
            if len(chosen) == count:
                break
        waiting = passed_over
    return np.array(chosen, int).reshape(-1, 3).T
