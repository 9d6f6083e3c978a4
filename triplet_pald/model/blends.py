"""Estimates that need no n² memory. Each blends the features and the answers into one point for each item.

PaLD of those points gives the result's cohesion. Items are numbered as in the evidence.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.parallel import map_threads
from triplet_pald.groups.communities import number_by_size
from triplet_pald.groups.partitions import Partitions
from triplet_pald.model.contest import CLEAR_LEAD, Contest, Model
from triplet_pald.model.estimate import Estimate
from triplet_pald.model.feature_prior import MOST_ITEMS_IN_FULL, hierarchy_of_points
from triplet_pald.model.fit import Fit, Hyperparameters, fit_model, placed_items
from triplet_pald.model.item_kinds import pairs_worth

_START_SHARE, _GREATEST_START_SHARE = 0.6, 0.4
"""The features' own main groups join the draws with the first share, divided by 1 + the answers for each
item. So a few noisy answers cannot undo what the features show, and the cap lets clear ones do so."""
_CHAINS, _CHAINS_IF_LARGE, _DRAWS = 5, 2, 24
"""Chains from several starts average out poor local optima. Large sets can afford only two."""
_DRAWS_FOR_GROUPS = 3
"""Each takes a search for neighbours and groups among all items."""
_CLOSE_PAIRS, _LEAST_GAP, _GAP_BETWEEN_KINDS = 0.01, 0.1, 2
"""The kinds' centres are spread until all but this share of their pairs lie `_GAP_BETWEEN_KINDS` apart, which
is more than the √2 between typical items. Centres that nearly coincide are left to the further axes."""
_FURTHER_AXES = 16
"""Random points on so many axes lie about √32 apart, and hardly ever within the √2 of typical items."""


class Blend(ABC):
    """What the three estimates share.

    Parameters
    ----------
    contest
        The comparison of the models, with their fits.
    seed
        Seeds what is fitted beyond those.
    """

    model: Model

    def __init__(self, contest: Contest, seed: int) -> None:
        self.contest, self.evidence, self.features = contest, contest.evidence, contest.features
        self._seed = seed

    @property
    @abstractmethod
    def feature_weight(self) -> float:
        """How much the features count, from 0 to 1."""

    @property
    @abstractmethod
    def points(self) -> Floats:
        """A row for each placed item."""

    @property
    @abstractmethod
    def groups(self) -> Ints:
        """The main group of each placed item, numbered by size from 1."""

    @property
    @abstractmethod
    def partitions(self) -> Partitions:
        """Posterior draws of the placed items' groups."""

    @abstractmethod
    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """Return the chance that each question's first option is chosen."""

    @cached_property
    def placed(self) -> Ints:
        """The items that have enough answers, or features that count."""
        known = self.features.known if self.features is not None and self.feature_weight else None
        return placed_items(self.evidence, np.ones(len(self.evidence.source_of)), known).placed

    @property
    def agreement(self) -> float:
        """The expected adjusted Rand index between `groups` and the placed items' true groups."""
        return self.partitions.agreement(self.groups)

    def _leads(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        if self.features is None:
            return np.zeros(len(anchors))
        return self.features.leads(anchors, firsts, seconds)


class KindBlend(Blend):
    """The kinds are the main groups. Within a kind, the features order the items."""

    model = Model.KINDS

    @property
    def feature_weight(self) -> float:
        return self.contest.kind_fit.feature_weight

    @cached_property
    def partitions(self) -> Partitions:
        return Partitions(self.contest.kind_fit.kinds[:, self.placed])

    @cached_property
    def groups(self) -> Ints:
        if self.features is None or not self.feature_weight:
            return self.partitions.consensus
        draws, known = self.partitions.draws, self.features.known[self.placed]
        kinds, main = self.partitions.consensus, self.features.hierarchy.main
        # An item without features goes with the features' group that most of its kind are in.
        overlaps = csr_array((np.ones(len(main)), (kinds[known], main)), (kinds.max() + 1, main.max() + 1))
        start = np.asarray(overlaps.argmax(axis=1))[kinds]
        start[known] = main
        share = min(_START_SHARE / (1 + pairs_worth(self.evidence) / self.evidence.n), _GREATEST_START_SHARE)
        copies = np.tile(start, (round(len(draws) * share / (1 - share)), 1))
        return Partitions(np.vstack([draws, copies])).consensus

    @cached_property
    def points(self) -> Floats:
        """Each kind's items keep their positions relative to each other, and the kinds move far apart."""
        groups = self.groups - 1
        if self.features is None or not self.feature_weight:
            # All that tells the items of a kind apart is how often they are found with each kind.
            within = self.partitions.shares(groups).toarray()
            return np.asarray(within + _GAP_BETWEEN_KINDS * np.eye(within.shape[1])[groups])
        from scipy.spatial.distance import pdist

        vectors, sizes = self.features.vectors[self.placed], np.bincount(groups)
        centres = (
            csr_array((1 / sizes[groups], (groups, np.arange(len(groups))))).astype(np.float32) @ vectors
        )
        if len(centres) == 1:
            return vectors
        # Kinds may share a centre, so a few further axes set each apart from all others.
        gap = max(np.quantile(pdist(centres[:MOST_ITEMS_IN_FULL]), _CLOSE_PAIRS), _LEAST_GAP)
        codes = np.random.default_rng(0).standard_normal((len(centres), _FURTHER_AXES), np.float32)
        vectors += (centres * np.float32(_GAP_BETWEEN_KINDS / gap))[groups]
        return np.hstack([vectors, codes[groups]])

    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """Unless the kinds are clearly the better model, their prediction is averaged with the geometry's."""
        contest = self.contest
        by_kinds = contest.kind_fit.chance(anchors, firsts, seconds, self._leads(anchors, firsts, seconds))
        if contest.kinds_lead > CLEAR_LEAD:
            return by_kinds
        return (by_kinds + contest.geometry_fit.chance(anchors, firsts, seconds)) / 2


class GradedBlend(Blend):
    """The geometry with the features as its prior, for more items than the exact engine can refit."""

    model = Model.GEOMETRY

    @property
    def feature_weight(self) -> float:
        prior = self.contest.feature_prior
        return 0.0 if prior is None else prior.weight

    @cached_property
    def fit(self) -> Fit:
        """The fit to all answers."""
        weights = np.ones(len(self.evidence.source_of))
        settings = Hyperparameters.default(self.contest.feature_prior)
        streams = np.random.default_rng(self._seed).spawn(
            _CHAINS if self.evidence.n <= MOST_ITEMS_IN_FULL else _CHAINS_IF_LARGE
        )
        fits = map_threads(
            lambda stream: fit_model(self.evidence, weights, settings, stream, _DRAWS), streams, "Fitting"
        )
        return Fit([draw for fit in fits for draw in fit.draws])

    def _with_kept_features(self, coordinates: Floats) -> Floats:
        prior, points = self.contest.feature_prior, coordinates[self.placed].astype(np.float32)
        if prior is None or not prior.kept:
            return points
        return np.hstack([points, prior.features.vectors[self.placed] * np.float32(np.sqrt(prior.kept))])

    @cached_property
    def points(self) -> Floats:
        return self._with_kept_features(self.fit.coordinates())

    @cached_property
    def groups(self) -> Ints:
        return hierarchy_of_points(self.points).main

    @cached_property
    def partitions(self) -> Partitions:
        chosen = np.linspace(0, len(self.fit.draws) - 1, _DRAWS_FOR_GROUPS).astype(int)
        points = (self._with_kept_features(self.fit.draws[number].points) for number in chosen)
        return Partitions(np.array([hierarchy_of_points(each).main for each in points]))

    @property
    def agreement(self) -> float:
        return self.contest.cap_by_kinds(super().agreement, self.groups, self.placed)

    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        return self.fit.chance(anchors, firsts, seconds)


class FeatureBlend(GradedBlend):
    """The features alone, where the answers do not improve on them.

    The geometry tells how sure that is, and predicts answers unless it clearly does worse.
    `unstructured` is the estimate from the answers, if one was made and showed no structure.
    """

    model = Model.FEATURES

    def __init__(self, contest: Contest, seed: int, unstructured: Estimate | None = None) -> None:
        super().__init__(contest, seed)
        self._unstructured = unstructured

    @property
    def feature_weight(self) -> float:
        return 1.0

    @cached_property
    def placed(self) -> Ints:
        assert self.features is not None
        return np.flatnonzero(self.features.known)

    @cached_property
    def points(self) -> Floats:
        assert self.features is not None
        return self.features.vectors[self.placed]

    @cached_property
    def groups(self) -> Ints:
        assert self.features is not None
        return number_by_size(self.features.hierarchy.main)

    @property
    def agreement(self) -> float:
        return super().agreement if self.contest.features_tell else 0.0

    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        by_features = self.contest.feature_slope * self._leads(anchors, firsts, seconds)
        if self.contest.features_tell:
            harms = self.contest.geometry_harms
            return np.asarray(expit(by_features)) if harms else super().chance(anchors, firsts, seconds)
        if self._unstructured is None:
            return np.asarray(expit(by_features))
        # Neither has shown much, and each is as cautious as its evidence, so their log-odds add up.
        by_answers = self._unstructured.chance_of_left(*self.evidence.item[[anchors, firsts, seconds]])
        return np.asarray(expit(by_features + logit(by_answers)))
