"""The one sampler, for people and functions alike."""

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import map_threads
from triplet_pald.inference.evidence import Evidence
from triplet_pald.inference.fit import Fit, Settings, fit_model
from triplet_pald.inference.placement import Placement
from triplet_pald.sampling.uniform import random_questions, unasked_questions
from triplet_pald.triplets import Questions, Reason, Triplets, question_keys

RANDOM_SHARE = 0.1
"""Kept random, and marked so: for honest accuracy figures, and to find what the model has wrong."""
WARM_UP = 6
"""Random answers for each item before there is a model worth following."""
_CANDIDATES = 30


def next_questions(
    answers: Triplets, count: int, random: np.random.Generator, *, fresh: bool = False
) -> Questions:
    """A batch of questions in random order, with their sides shuffled.

    With `fresh`, none has been asked before and none comes twice, so there are fewer once they run out.
    """
    n, evidence = len(answers.items), Evidence.of(answers)
    asked = answers.question_keys() if fresh else np.empty(0, int)
    aimed: Ints = np.empty((3, 0), int)
    if len(evidence) >= WARM_UP * evidence.n * 2 // 3 > 0 and n > 5:
        aimed = _introductions(evidence, n, count // 2, random)
        candidates = evidence.item[ranked_candidates(evidence, count, random)]
        candidates = candidates[:, ~np.isin(keys_of(candidates, n), asked)]
        aimed = np.hstack(
            [aimed, spread_out(candidates, round(count * (1 - RANDOM_SHARE)) - aimed.shape[1], n)]
        )
        keys, first = np.unique(keys_of(aimed, n), return_index=True)
        aimed = aimed[:, first[~np.isin(keys, asked)]]

    rest = count - aimed.shape[1]
    if fresh:
        drawn = unasked_questions(n, rest, np.concatenate([asked, keys_of(aimed, n)]), random)
    else:
        drawn = random_questions(n, rest, random)
    batch = np.hstack([np.vstack([aimed, np.full(aimed.shape[1], Reason.ADAPTIVE)]), np.array(drawn)])
    if aimed.size:
        batch = random.permutation(batch, axis=1)
    left, right = random.permuted(batch[1:3], axis=0)
    return Questions(batch[0], left, right, batch[3])


def keys_of(questions: Ints, n: int) -> Ints:
    return question_keys(questions[0], questions[1], questions[2], n)


def _introductions(evidence: Evidence, n: int, most: int, random: np.random.Generator) -> Ints:
    """Questions with random options for the items that have hardly been seen, such as those added late."""
    appearances = np.zeros(n, int)
    appearances[evidence.item] = sum(np.bincount(column, minlength=evidence.n) for column in evidence.shown())
    anchors = random.permutation(np.repeat(np.arange(n), np.maximum(WARM_UP - appearances, 0) * 2))[:most]
    anchor, left, right, _ = random_questions(n, len(anchors), random)
    return np.array([anchors, (left - anchor + anchors) % n, (right - anchor + anchors) % n])


def ranked_candidates(evidence: Evidence, batch: int, random: np.random.Generator) -> Ints:
    """Many questions about near neighbours, on which strong ties hang, with those worth most first."""
    n, count = evidence.n, _CANDIDATES * batch
    fit = _quick_fit(evidence, random)
    geometry = fit.geometry.copy()
    np.fill_diagonal(geometry, np.inf)
    nearest = np.argsort(geometry, axis=1)
    chance_of_rank = (np.arange(1, n) + 1) ** -1.3
    anchor = random.integers(n, size=count)
    first, second = nearest[anchor, random.choice(n - 1, (2, count), p=chance_of_rank / chance_of_rank.sum())]
    distinct = np.unique(question_keys(anchor, first, second, n), return_index=True)[1]
    candidates = np.array([anchor, first, second])[:, distinct[(first != second)[distinct]]]
    return np.asarray(candidates[:, np.argsort(-_worth(fit, candidates))])


def _quick_fit(evidence: Evidence, random: np.random.Generator) -> Fit:
    """A quick fit from two independent starts, so that one knotted layout cannot mislead the sampler."""
    # Few answers are slow to unfold, and cheap to wait for.
    weights, settling = np.ones(len(evidence.source_of)), int(np.clip(2e6 / len(evidence), 50, 200))
    fits = map_threads(
        lambda stream: fit_model(evidence, weights, Settings(), stream, settling=settling), random.spawn(2)
    )
    return Fit([draw for fit in fits for draw in fit.draws])


def _worth(fit: Fit, questions: Ints) -> Floats:
    """What the answer would tell about the geometry, times the doubt in the strong ties that it bears on.

    The first is the share of the answer's variance that comes from the draws disagreeing. It is nil both
    where the answer is known and where a rater could only guess.
    """
    n = len(fit.draws[0].points)
    everything, tied = Placement(np.arange(n), np.zeros(n, int)), np.zeros((n, n), np.float32)
    draws = fit.draws[:: 1 + n // 500]
    for draw in draws:
        a, b, _ = everything.pald(draw.squared_distances()).strong_ties
        tied[a, b] += 1 / len(draws)
    tied += tied.T
    doubt = tied * (1 - tied) + 0.05 * tied + 0.01

    def worth(block: Ints) -> Floats:
        anchor, first, second = block
        chances = fit.chances(anchor, first, second)
        mean = chances.mean(axis=0)
        told: Floats = chances.var(axis=0) / (mean * (1 - mean))
        return np.asarray(told * np.sqrt(doubt[anchor, first] + doubt[anchor, second]))

    return np.concatenate(
        map_threads(worth, np.array_split(questions, 2 + questions.shape[1] // 50_000, axis=1))
    )


def spread_out(ranked: Ints, count: int, n: int) -> Ints:
    """The first questions that neither crowd one anchor nor put an option to it again in this batch.

    A batch that is large for its few items runs out of such questions, and begins another round of them.
    """
    chosen: list[list[int]] = []
    waiting = ranked.T.tolist()
    while waiting and len(chosen) < count:
        used: set[tuple[int, int]] = set()
        load, passed_over = [0] * n, []
        for question in waiting:
            anchor, first, second = question
            if load[anchor] > 3 * count / n or (anchor, first) in used or (anchor, second) in used:
                passed_over.append(question)
                continue
            used.update(((anchor, first), (anchor, second)))
            load[anchor] += 1
            chosen.append(question)
            if len(chosen) == count:
                break
        waiting = passed_over
    return np.array(chosen, int).reshape(-1, 3).T
