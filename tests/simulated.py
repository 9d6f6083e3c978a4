"""Small simulated studies, for tests."""

import numpy as np
from scipy.spatial.distance import cdist

import triplet_pald as tp
from triplet_pald.sampling.simulation import simulated_rater
from triplet_pald.sampling.uniform import random_questions
from triplet_pald.triplets import Source


def clustered(groups=3, size=8, seed=3):
    """The distances of well-separated groups, in which item k belongs to group k // size."""
    spread = np.random.default_rng(seed).normal(size=(groups * size, 12))
    # On a sphere, so that no member is left out on the rim of its group.
    points = 4 * np.eye(groups, 12).repeat(size, axis=0) + spread / np.linalg.norm(
        spread, axis=1, keepdims=True
    )
    return cdist(points, points)


def names(n):
    return [f"i{k:02}" for k in range(n)]


def honest(distances, accuracy=None):
    return simulated_rater(distances, "rank", accuracy).answer


def clicker(questions, random):
    return random.integers(2, size=len(questions.anchor))


def survey(n, raters, each, seed=0):
    """Random questions, `each` for every simulated rater. Rater k is named r{k}."""
    random = np.random.default_rng(seed)
    parts = []
    for number, rater in enumerate(raters):
        questions = random_questions(n, each, random)
        source = [Source(f"r{number}")]
        parts.append(tp.Triplets.of(names(n), *questions[:3], rater(questions, random), sources=source))
    return tp.Triplets.joined(parts)


class Judge:
    """A consistent oracle over a matrix. It notes its calls, and raises `failure` at call `fail_at`."""

    def __init__(self, distances, fail_at=None, failure=RuntimeError):
        self.distances, self.fail_at, self.failure, self.calls = distances, fail_at, failure, []

    def __call__(self, anchor, left, right):
        if len(self.calls) == self.fail_at:
            raise self.failure("the oracle broke")
        self.calls.append((anchor, frozenset((left, right))))
        to_left, to_right = (self.distances[int(anchor[1:]), int(option[1:])] for option in (left, right))
        return tp.TIE if to_left == to_right else left if to_left < to_right else right


def study_of(n, location=None):
    study = tp.Study(location)
    study.add_items(names(n))
    return study


def pairs(result):
    return {frozenset(pair) for pair in zip(result.strong_ties.a, result.strong_ties.b, strict=True)}


def partition(groups):
    return {frozenset(members) for members in groups.dropna().groupby(groups).groups.values()}
