"""Gives new items a group from their features alone: from their vectors, or their texts or images.

A classifier learns the groups of the known points, and gives each new point the chance that it is right. Two
kinds of evidence are weighed. The nearest known points vote, with weights that fall as a power of their
distance (Shepard's inverse-distance weighting), which follows groups of any shape. A ridge regression on the
groups' indicators finds the directions that matter, where the groups follow a criterion that the distances
hardly show.

Known points are left out one at a time, and judged by the others. These trials fit a conditional logit that
weighs the evidence (stacking), and a logistic curve that calibrates its best guess (Platt scaling).
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, log_softmax, logit, softmax

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.collect.distance_oracles import EmbeddingOracle, by_embedding
from triplet_pald.collect.given_features import in_space, vector_table
from triplet_pald.engine.orders import point_distances
from triplet_pald.errors import InputError
from triplet_pald.features import FEATURE_METRICS, Features, FeatureSpace, euclidean_form
from triplet_pald.fits.distances import scaling_options
from triplet_pald.fits.grouping import Grouping
from triplet_pald.items import Item
from triplet_pald.progress import Progress


def assign(grouping: Grouping, space: FeatureSpace | None, given: Any, embedding: Any = None) -> pd.DataFrame:
    """The table that `Result.assign` describes.

    Parameters
    ----------
    grouping, space
        The result's groups, and what the features of its items are like.
    given, embedding
        The new items' vectors, or their texts or images and perhaps the model that embeds them.
    """
    origin, groups, firmness = grouping.fit.origin, grouping.numbers, grouping.firmness
    if origin.features is None or space is None:
        raise InputError(
            "This result has no features to compare new items with. Analyse with one set of features "
            "(add_features, or features=), or use `place`, which asks an oracle."
        )
    known = np.flatnonzero((groups > 0) & ~np.isnan(origin.features[:, 0]))
    if len(known) < 2:
        raise InputError("The result has no groups of items with features, so new items cannot be assigned.")
    points = origin.features if len(known) == len(groups) else origin.features[known]
    ids, vectors = _new_vectors(given, embedding, space, points.shape[1])

    sure = np.ones(len(known)) if firmness is None else np.nan_to_num(firmness[known])
    points = points if points.dtype.kind == "f" else points.astype(float)
    guesses = classify(points, groups[known], sure, vectors, space, origin.seed)
    if np.isnan(guesses.confidence).any():
        item = ids[np.isnan(guesses.confidence)][0]
        raise InputError(f"The new item {item!r} has no {space.metric} distance to the others.")
    nearest = origin.items[known[guesses.nearest]]
    table = {"group": guesses.groups, "confidence": guesses.confidence, "nearest": nearest}
    return pd.DataFrame(table, ids.rename("item"))


def _new_vectors(given: Any, embedding: Any, space: FeatureSpace, dimensions: int) -> tuple[pd.Index, Floats]:
    if embedding is None and not _is_content(given):
        ids, vectors, columns = vector_table(given)
    else:
        items = _new_items(given)
        embedder = _embedding(embedding, space).embedder
        ids, columns = pd.Index(list(items)), None
        vectors = embedder.vectors(list(items), items, Progress())
    if not len(ids):
        raise InputError("There are no new items to assign.")
    features = Features([str(name) for name in ids], vectors, FeatureSpace(columns=columns))
    return ids, in_space(features, space, dimensions).vectors


def _is_content(given: Any) -> bool:
    """Whether these are texts or media, rather than vectors or the name of a file of them."""
    if isinstance(given, pd.DataFrame):
        return bool({"text", "media"} & set(given.select_dtypes(exclude="number").columns))
    if isinstance(given, Mapping | pd.Series | list | tuple | np.ndarray | pd.Index):
        first = next(iter(given.values() if isinstance(given, Mapping) else given), None)
        return isinstance(first, str | os.PathLike | Item)
    return False


def _new_items(given: Any) -> dict[Any, Item]:
    """The items by the labels of their rows. Plain texts may repeat, so they keep their positions."""
    from triplet_pald.files.item_lists import as_items

    if isinstance(given, pd.Series) and not given.index.is_unique:
        raise InputError(f"The new item {given.index[given.index.duplicated()][0]!r} is given twice.")
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping | pd.DataFrame):
        texts = dict(given.items() if isinstance(given, pd.Series) else enumerate(given))
        if all(isinstance(text, str) for text in texts.values()):
            return {label: Item(str(label), text or " ") for label, text in texts.items()}
    return {item.id: item for item in as_items(given, "keep")}


def _embedding(named: Any, space: FeatureSpace) -> EmbeddingOracle:
    """The model that the user names now, or else the one that they named for the study."""
    named = named or space.model_location
    if named is None:
        cause = "The result's features did not come from a known model"
        if space.model:
            cause = f"The features came from {space.model!r}, but a model that a file names is never loaded"
        raise InputError(
            f"{cause}. Give the new items' vectors, or name the model: embedding= (--embedding)."
        )
    oracle = named if isinstance(named, EmbeddingOracle) else by_embedding(named)
    assert isinstance(oracle, EmbeddingOracle)
    if space.model and space.model.rpartition("/")[2] != oracle.name.rpartition("/")[2]:
        raise InputError(f"The result's features come from {space.model!r}, not from {oracle.name!r}.")
    return oracle


_VOTERS = 30
_POWERS = (4, 16)
"""In many dimensions all distances are much alike, and only a high power tells near from far."""
_LEAST_SHARE = 0.01
"""Added to a group's share of the vote, so that one without votes can still win by the regression."""
_CANDIDATES = 16
_MOST_TRIALS = 2000
"""So many trials give the share of right guesses to about ±0.01."""
_MOST_IN_REGRESSION = 10_000
_RIDGE = 1.0
"""The penalty, as a multiple of the mean eigenvalue of XᵀX."""
_PRIOR_WEIGHTS, _PRIOR_SPREADS = np.array([0.5, 0.5, 0]), np.array([1, 1, 10])
"""Before any trial the votes are taken at face value. Regression scores differ by tenths, so weigh more."""
_UNUSUAL_QUANTILE = 0.99
_SUREST = 0.9999
_NUMBERS_AT_ONCE = 1 << 22


class Guesses(NamedTuple):
    """For each new point: its group, the chance that this is right, and the nearest known point."""

    groups: Ints
    confidence: Floats
    nearest: Ints


def classify(
    points: Floats, groups: Ints, firmness: Floats, new: Floats, space: FeatureSpace, seed: int = 0
) -> Guesses:
    """Guess the groups of `new` points.

    Parameters
    ----------
    points, groups, firmness
        At least two known points, their groups, and the chance that each is in the right one.
    new
        A row for each new point. One that has no distance to the others gets a confidence of NaN.
    space
        The metric.
    seed
        Chooses the trials, where there are more known points than trials.
    """
    numbers, groups = np.unique(groups, return_inverse=True)
    sample = np.random.default_rng(seed).permutation(len(points))[:_MOST_IN_REGRESSION]
    left_out = sample[:_MOST_TRIALS]
    points, new = euclidean_form(points, space.metric), euclidean_form(new, space.metric)
    queries = np.vstack([points[left_out], new])
    is_trial = np.arange(len(queries)) < len(left_out)

    voters, distances = _voters(points, queries, left_out, space)
    regression = _Regression(points[sample], groups[sample], len(numbers))
    height = 1 + _NUMBERS_AT_ONCE // len(numbers)
    strips = []
    for rows in np.array_split(np.arange(len(queries)), 1 + len(queries) // height):
        scores = regression.scores(queries[rows], left_out=rows[is_trial[rows]])
        strips.append(_evidence(groups[voters[rows]], firmness[voters[rows]], distances[rows], scores))
    candidates, evidence = (np.concatenate(parts) for parts in zip(*strips, strict=True))

    is_own = candidates[is_trial] == groups[left_out, None]
    chances = softmax(evidence @ _stacking_weights(evidence[is_trial], is_own), axis=1)
    best = chances.argmax(axis=1)
    log_odds = logit(np.clip(chances.max(axis=1), 1 - _SUREST, _SUREST))
    right = _chance_of_being_right(chances[is_trial], is_own, firmness[left_out])
    slope, intercept = _platt_scaling(log_odds[is_trial], right)
    confidence = expit(slope * log_odds + intercept) * _familiarity(distances[:, 0], is_trial)
    guessed = numbers[candidates[np.arange(len(queries)), best]]
    return Guesses(guessed[~is_trial], confidence[~is_trial], voters[~is_trial, 0])


def _voters(points: Floats, queries: Floats, left_out: Ints, space: FeatureSpace) -> tuple[Ints, Floats]:
    """Each query's nearest points, and their distances. The first queries are the points `left_out`."""
    count = min(_VOTERS, len(points) - 1)
    if space.metric in FEATURE_METRICS and not space.metric_options:
        from sklearn.neighbors import NearestNeighbors

        # The search expands ‖a − b‖², which loses its digits far from the origin.
        centre = points.mean(axis=0)
        search = NearestNeighbors().fit(points - centre)
        distances, voters = search.kneighbors((queries - centre).astype(centre.dtype), count + 1)
    else:
        options = scaling_options(points, space.metric) | dict(space.metric_options)
        distances, voters = np.empty((len(queries), count + 1)), np.empty((len(queries), count + 1), int)
        height = 1 + _NUMBERS_AT_ONCE // len(points)
        for rows in (slice(start, start + height) for start in range(0, len(queries), height)):
            block = point_distances(queries[rows], points, space.metric, **options)
            voters[rows] = np.argsort(block, axis=1)[:, : count + 1]
            distances[rows] = np.take_along_axis(block, voters[rows], axis=1)

    # A point does not vote on itself. Among many copies of it, it may not even be in its own list.
    itself = np.r_[left_out, np.full(len(queries) - len(left_out), -1)]
    others = np.argsort(voters == itself[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(voters, others, axis=1), np.take_along_axis(distances, others, axis=1)


class _Regression:
    """Ridge regression of each group's indicator on the points, by a singular value decomposition."""

    def __init__(self, points: Floats, groups: Ints, group_count: int) -> None:
        n = len(points)
        self._groups, self._centre = groups, points.mean(axis=0, dtype=float)
        left, singular, self._axes = np.linalg.svd(points - self._centre, full_matrices=False)
        penalty = _RIDGE * (singular**2).sum() / points.shape[1] or 1
        indicators = csr_array((np.ones(n), (groups, np.arange(n))), (group_count, n))
        self._slopes = ((indicators @ left) * singular / (singular**2 + penalty)).T
        self._intercepts = np.bincount(groups, minlength=group_count) / n
        self._leverages = 1 / n + left**2 @ (singular**2 / (singular**2 + penalty))

    def scores(self, queries: Floats, left_out: Ints) -> Floats:
        """A score for each query and group. The first queries are the fitted points at `left_out`.

        Those get the scores of a fit without them, which are (fitted − h·own) / (1 − h) for a leverage h.
        """
        scores: Floats = (queries - self._centre) @ self._axes.T @ self._slopes + self._intercepts
        trials, leverages = np.arange(len(left_out)), self._leverages[left_out]
        scores[trials, self._groups[left_out]] -= leverages
        scores[trials] /= 1 - leverages[:, None]
        # An indicator's mean lies between 0 and 1, however far a line would carry it.
        return np.clip(scores, 0, 1)


def _evidence(votes: Ints, firmness: Floats, distances: Floats, scores: Floats) -> tuple[Ints, Floats]:
    """Each query's likeliest groups, and for each of those its log shares of the vote and its score."""
    distances = np.maximum(distances, np.finfo(np.float32).tiny, dtype=float)
    shares = np.zeros((len(_POWERS), *scores.shape))
    for share, power in zip(shares, _POWERS, strict=True):
        weights = np.maximum(firmness, _LEAST_SHARE) * np.nan_to_num(distances[:, :1] / distances) ** power
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        np.add.at(share, (np.arange(len(votes))[:, None], votes), weights)
    candidates = np.argsort(-shares.mean(axis=0) - scores, axis=1)[:, :_CANDIDATES]
    kinds = [*np.log(shares + _LEAST_SHARE), scores]
    return candidates, np.stack([np.take_along_axis(kind, candidates, axis=1) for kind in kinds], axis=2)


def _stacking_weights(evidence: Floats, is_own: Bools) -> Floats:
    """The weight of each kind of evidence, from the trials whose own group is among their candidates."""
    is_informative = is_own.any(axis=1)
    evidence, is_own = evidence[is_informative], is_own[is_informative]

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_chances, change = log_softmax(evidence @ weights, axis=1), weights - _PRIOR_WEIGHTS
        value = -(is_own * log_chances).sum() + (change**2 / _PRIOR_SPREADS**2).sum() / 2
        gradient = np.einsum("tc,tck->k", np.exp(log_chances) - is_own, evidence)
        return float(value), gradient + change / _PRIOR_SPREADS**2

    return np.asarray(minimize(loss, _PRIOR_WEIGHTS, jac=True, bounds=[(0, None)] * len(_PRIOR_WEIGHTS)).x)


def _chance_of_being_right(chances: Floats, is_own: Bools, firmness: Floats) -> Floats:
    """For each trial's best guess. If the point's own group is wrong, the others share out what is left."""
    best, own = chances.max(axis=1), (chances * is_own).sum(axis=1)
    guessed_own = is_own[np.arange(len(chances)), chances.argmax(axis=1)]
    return np.where(guessed_own, firmness, (1 - firmness) * best / np.maximum(1 - own, best))


def _platt_scaling(log_odds: Floats, right: Floats) -> tuple[float, float]:
    """Fit P(right) = σ(slope · log_odds + intercept).

    Unit normal priors hold the two near 1 and 0, so that a few trials, all right, do not yield certainty.
    """
    unchanged, design = np.array([1.0, 0.0]), np.column_stack([log_odds, np.ones(len(log_odds))])

    def loss(line: Floats) -> tuple[float, Floats]:
        scores, change = design @ line, line - unchanged
        value = (np.logaddexp(0, scores) - right * scores).sum() + change @ change / 2
        return float(value), design.T @ (expit(scores) - right) + change

    slope, intercept = minimize(loss, unchanged, jac=True, bounds=[(0, None), (None, None)]).x
    return float(slope), float(intercept)


def _familiarity(gaps: Floats, is_trial: Bools) -> Floats:
    """1, but less for a point that lies farther from all others than nearly any trial did.

    The trials say nothing about such a point, which may belong to no group at all. Copies are not counted.
    """
    apart = gaps[is_trial & (gaps > 0)]
    usual = np.quantile(apart, _UNUSUAL_QUANTILE) if len(apart) else np.inf
    return np.asarray(1 / np.maximum(gaps / usual, 1))
