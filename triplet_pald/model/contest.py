"""Held-out answers decide which model describes the raters, and how much the features count.

Three predict the same held-out answers: the kinds (`item_kinds`), the graded geometry (`fit`), and the
features alone. The first two also run without the features, so that useless ones are dropped.

One rule settles every comparison: the default stands unless its rival predicts better, by no margin where the
rival is the simpler, by a standard error where it is the richer, and by `CLEAR_LEAD` where it would claim a
structure that nothing else has shown.
"""

from collections.abc import Sequence
from enum import Enum
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.parallel import map_threads
from triplet_pald.groups.partitions import Partitions
from triplet_pald.model.cross_validation import gain_lower_bound, popularity
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.feature_prior import FeaturePrior, ItemFeatures
from triplet_pald.model.fit import MAX_ITEMS, Fit, Hyperparameters, fit_model
from triplet_pald.model.item_kind_tree import KindPrior, kind_prior
from triplet_pald.model.item_kinds import KindChain, KindFit, feature_slope, pairs_worth

FEWEST_ITEMS_FOR_KINDS = 8
"""With fewer, two kinds would have under four items each, and some partition fits almost any answers."""
CLEAR_LEAD = 2
"""A model is clearly the better one at a lead of so many standard errors: a one-sided test at 2.3%."""

_FOLDS, _ANSWER_BUDGET = 5, 15_000
"""Folds take turns at being held out, as long as their number times the answers and items stays in budget."""
TELLING_Z = 2.5
"""The features tell where their score test passes this: a one-sided test at under 1%."""
TRACE_Z = 1
"""Even a criterion that lies in a few of the features' directions leaves such a trace in that test."""
_FEATURE_PRIORS = ((0.85, 0.5), (0.85, 6.0), (0.5, 0.0))
"""The `explained` and `kept` that are tried. The first is the default, and the others lean either way. They
were chosen on answers about shoes."""
_LEADING_WEIGHT = 0.7
"""Where the kinds lean less on the features than this, they are also sought without them. It is the
weight at which items take the far route about four times as often as the prior expects."""
_CHAINS, _DRAWS_PER_CHAIN, _READAPTING_ROUNDS = 4, 6, 3
"""The 24 draws give a firmness to about ±0.1. Chains seldom leave a mode, so several tell more than one."""
_BURN_IN_ROUNDS, _BLIND_BURN_IN_ROUNDS, _FEWEST_ROUNDS, _ROUND_BUDGET = 10, 40, 8, 1e6
"""From a random start the kinds take longer to form, unless many answers force them."""
_THOROUGH = 3
"""An analysis runs its chains this many times as long as the sampler, which fits again after every batch."""
_LEAST_CHANCE = 0.01
"""The kinds and the features have no term for lapses, and no single answer may decide a comparison."""


class Model(Enum):
    """What describes the answers."""

    KINDS = "kinds"
    GEOMETRY = "geometry"
    FEATURES = "features alone"


class _TriedGeometry(NamedTuple):
    """One prior, the folds' draws, and each row's held-out chance of its first option."""

    prior: FeaturePrior | None
    fit: Fit
    chance: Floats


class _TriedKinds(NamedTuple):
    """One form of the model, each fold's chain, the held-out chances, and the features' weight."""

    prior: KindPrior
    has_slope: bool
    chains: list[KindChain]
    chance: Floats
    feature_weight: float


class Contest:
    """The models' predictions of held-out answers. Each model is fitted when it is first needed.

    Parameters
    ----------
    evidence
        The answers.
    features
        The features of the evidence's items, if there are any.
    random
        Draws the folds and seeds the chains.
    quick
        Whether to try fewer settings and run shorter chains.
    chains
        The `kind_chains` of a quick contest on fewer answers, with the same features. The kinds then go on
        from those, which saves their burn-in. Held-out answers are never predicted by them.

    Attributes
    ----------
    feature_slope : float
        The coefficient of the features' leads in a logistic regression on those alone.
    feature_z : float
        The z-score of the test of that coefficient.
    features_tell : bool
        Whether it shows that the answers follow the features at all.
    """

    def __init__(
        self,
        evidence: Evidence,
        features: ItemFeatures | None,
        random: np.random.Generator,
        *,
        quick: bool = False,
        chains: Sequence[KindChain] = (),
    ) -> None:
        self.evidence, self.features, self._quick = evidence, features, quick
        self._earlier_chains = chains
        self._seed = int(random.integers(1 << 62))
        self._fold = evidence.random_folds(_FOLDS, random)
        self._tested = range(int(np.clip(_ANSWER_BUDGET // (len(evidence) + evidence.n), 1, _FOLDS)))
        # The models treat ties differently, so they are compared on the choices.
        self._scored = (self._fold < len(self._tested)) & (evidence.share != 0.5)
        self._coin = np.full(evidence.rows, 0.5)

        self._leads = np.zeros(evidence.rows) if features is None else features.leads_of(evidence)
        self.feature_slope, self.feature_z, self._by_features = 0.0, 0.0, self._coin
        if features is not None:
            self.feature_slope = max(feature_slope(evidence, self._leads), 0)
            self._by_features = _short_of_certain(expit(self.feature_slope * self._leads))
            self.feature_z = _score_test(evidence, self._leads)
        self.features_tell = self.feature_z > TELLING_Z

    def _stream(self, *purpose: int) -> np.random.Generator:
        """Return a stream for one purpose, so that the order of the fits changes nothing."""
        return np.random.default_rng([self._seed, *purpose])

    def _gain(self, chance: Floats, baseline: Floats, standard_errors: float = 0) -> float:
        scores, of_baseline = (
            self.evidence.log_likelihoods(each)[self._scored] for each in (chance, baseline)
        )
        return gain_lower_bound(scores, of_baseline, self.evidence.count[self._scored], standard_errors)

    def _held_out(self, by_fold: list[Floats]) -> Floats:
        chance = self._coin.copy()
        for fold, of_fold in enumerate(by_fold):
            chance[self._fold == fold] = of_fold
        return chance

    # The verdict

    @cached_property
    def winner(self) -> Model:
        """The model to use. The kinds must clearly beat the geometry, and that the features alone."""
        if not self.features_tell:
            return Model.KINDS if self.kinds_tell and self.kinds_lead > CLEAR_LEAD else Model.GEOMETRY
        geometry_adds = self._gain(self._geometry.chance, self._by_features, standard_errors=1) > 0
        lead_needed = 1 if geometry_adds else 0
        if self.kinds_lead > lead_needed and self._gain(self._kinds.chance, self._by_features) > 0:
            return Model.KINDS
        return Model.GEOMETRY if geometry_adds else Model.FEATURES

    @property
    def kinds_lead(self) -> float:
        """By how many standard errors the kinds predict better than the geometry."""
        kinds, geometry = self._kinds.chance, self._geometry.chance
        gain = self._gain(kinds, geometry)
        return gain / ((gain - self._gain(kinds, geometry, standard_errors=1)) or 1)

    def cap_by_kinds(self, agreement: float, groups: Ints, items: Ints) -> float:
        """Cap the geometry's expected `agreement` for some items' groups by what the kinds expect of them.

        With few answers, the geometry's draws all repeat the features' groups, however the raters would merge
        or split those. The kinds allow for that, so they have a say until they are clearly the worse model.
        """
        if self.kinds_lead < -CLEAR_LEAD:
            return agreement
        return min(agreement, Partitions(self.kind_fit.kinds[:, items]).agreement(groups))

    @property
    def geometry_harms(self) -> bool:
        """Whether the geometry clearly predicts worse than the features alone."""
        return self._gain(self._by_features, self._geometry.chance, standard_errors=1) > 0

    @cached_property
    def kinds_tell(self) -> bool:
        """Whether the kinds predict better than a coin, and than the options' popularity."""
        chance, evidence = self._kinds.chance, self.evidence
        if self._gain(chance, self._coin, CLEAR_LEAD) <= 0:
            return False
        _, first, second = evidence.shown()
        strengths = [popularity(evidence.select(self._fold != fold)) for fold in self._tested]
        by_fold = [expit(each[first] - each[second])[self._fold == k] for k, each in enumerate(strengths)]
        return self._gain(chance, self._held_out(by_fold), CLEAR_LEAD) > 0

    @property
    def geometry_tells(self) -> bool:
        """Whether the geometry's predictions lean towards the answers, by two standard errors."""
        evidence = self.evidence
        terms = ((self._geometry.chance - 0.5) * (evidence.share - 0.5))[self._scored]
        counts = evidence.effective_count[self._scored]
        return bool((counts * terms).sum() > CLEAR_LEAD * np.sqrt((counts * terms**2).sum()))

    def accuracy(self, model: Model) -> float:
        """Return the share of held-out choices that a model predicts."""
        if model is Model.FEATURES:
            chance = self._by_features
        else:
            chance = (self._kinds if model is Model.KINDS else self._geometry).chance
        return self.evidence.accuracy(chance, self._scored)

    # The geometry

    @property
    def default_prior(self) -> FeaturePrior | None:
        """How the geometry uses the features before any other way has been tried."""
        if self.features is None or not self.features_tell:
            return None
        return FeaturePrior(self.features, *_FEATURE_PRIORS[0])

    @property
    def feature_prior(self) -> FeaturePrior | None:
        """How the geometry uses the features, or None if it does better without them."""
        return self._geometry.prior

    @property
    def geometry_fit(self) -> Fit:
        """The draws of the geometry that were fitted for the comparison."""
        return self._geometry.fit

    @cached_property
    def _geometry(self) -> _TriedGeometry:
        priors: list[FeaturePrior | None] = [None]
        if self.features is not None:
            with_features = [FeaturePrior(self.features, *shares) for shares in _FEATURE_PRIORS]
            if self.evidence.n > MAX_ITEMS:
                priors = [*with_features[:2]]
            elif self.features_tell:
                priors = [*with_features, None]
            elif self.feature_z > TRACE_Z:
                priors = [None, with_features[-1]]
        best = self._fit_geometry(priors[0])
        for prior in [] if self._quick else priors[1:]:
            other = self._fit_geometry(prior)
            # Features that tell nothing by themselves need clear evidence, and dropping features needs none.
            standard_errors = 0 if prior is None else 1 if self.features_tell else CLEAR_LEAD
            if self._gain(other.chance, best.chance, standard_errors) > 0:
                best = other
        return best

    def _fit_geometry(self, prior: FeaturePrior | None) -> _TriedGeometry:
        evidence, settings = self.evidence, Hyperparameters.default(prior)
        weights = np.ones(len(evidence.source_of))

        def fit(fold: int) -> Fit:
            return fit_model(evidence.select(self._fold != fold), weights, settings, self._stream(0, fold))

        fits = map_threads(fit, self._tested, "Comparing models")
        by_fold = [fit.chance_of_answers(evidence.select(self._fold == k)) for k, fit in enumerate(fits)]
        return _TriedGeometry(
            prior, Fit([draw for fit in fits for draw in fit.draws]), self._held_out(by_fold)
        )

    # The kinds

    @cached_property
    def kind_chains(self) -> list[KindChain]:
        """Chains that have been burnt in. The folds' chains go on, and further ones join them."""
        for chain in self._earlier_chains:
            chain.learn_from(self.evidence, np.zeros_like(self._leads))
        if self._earlier_chains:
            return list(self._earlier_chains)
        prior, has_slope, chains, _, _ = self._kinds
        for chain in chains:
            chain.rows[:] = True
        further = range(len(chains), _CHAINS)
        return chains + map_threads(partial(self._burnt_in, prior, has_slope), further, "Fitting")

    @cached_property
    def kind_fit(self) -> KindFit:
        """The kinds, given all answers."""

        def draws(chain: KindChain) -> KindFit:
            chain.advance(_READAPTING_ROUNDS * self._effort, burning_in=True)
            return chain.advance(_DRAWS_PER_CHAIN * self._effort)

        return KindFit.pooled(map_threads(draws, self.kind_chains, "Fitting"))

    @property
    def _effort(self) -> int:
        return 1 if self._quick else _THOROUGH

    @cached_property
    def _kinds(self) -> _TriedKinds:
        n = self.evidence.n
        best = self._fit_kinds(kind_prior(n, self.features))
        has_answers_enough = pairs_worth(self.evidence) > n
        if (
            self.features
            and has_answers_enough
            and (best.feature_weight < _LEADING_WEIGHT or not self.features_tell)
        ):
            blind = self._fit_kinds(kind_prior(n, None))
            if self._gain(best.chance, blind.chance, standard_errors=0 if self.features_tell else 1) < 0:
                return blind
        # A slope on the features can stand in for kinds that they show, so it must earn its place.
        if self.features_tell and not self._quick and n <= MAX_ITEMS:
            sloped = self._fit_kinds(best.prior, has_slope=True)
            if self._gain(sloped.chance, best.chance, CLEAR_LEAD) > 0:
                return sloped
        return best

    def _fit_kinds(self, prior: KindPrior, has_slope: bool = False) -> _TriedKinds:
        def run(fold: int) -> tuple[KindChain, Floats, float]:
            chain, held = self._burnt_in(prior, has_slope, fold), self._fold == fold
            fit = chain.advance(2 * _DRAWS_PER_CHAIN, burning_in=True)  # held-out items are shown too
            anchors, firsts, seconds = (column[held] for column in self.evidence.shown())
            return chain, fit.chance(anchors, firsts, seconds, self._leads[held]), fit.feature_weight

        chains, by_fold, weights = zip(*map_threads(run, self._tested, "Comparing models"), strict=True)
        chance = _short_of_certain(self._held_out(list(by_fold)))
        return _TriedKinds(prior, has_slope, list(chains), chance, float(np.mean(weights)))

    def _burnt_in(self, prior: KindPrior, has_slope: bool, fold: int) -> KindChain:
        leads = self._leads if has_slope else np.zeros_like(self._leads)
        chain = KindChain(prior, self.evidence, leads, self._stream(1, fold))
        if fold in self._tested:
            chain.rows = self._fold != fold
        if prior.has_features:
            chain.advance(_BURN_IN_ROUNDS * self._effort, burning_in=True)
        else:
            most = _BLIND_BURN_IN_ROUNDS * min(self._effort, 2)
            chain.advance(int(np.clip(_ROUND_BUDGET / self.evidence.rows, _FEWEST_ROUNDS, most)))
        return chain


def _short_of_certain(chance: Floats) -> Floats:
    return np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE)


def _score_test(evidence: Evidence, leads: Floats) -> float:
    """Return the z-score of the answers' agreement with the features' leads.

    Unrelated features of a few items agree with their true layout a little by chance, which enough answers
    would detect. So the variance is clustered by item, where answers that share one are not independent.
    """
    terms = leads * (evidence.share - 0.5)
    weight = evidence.effective_count
    centred = weight * (terms - np.average(terms, weights=weight))
    by_item = sum(np.bincount(shown, centred, evidence.n) for shown in evidence.shown())
    # Each row is in the sums of three items, and counts once.
    variance = max(np.square(by_item).sum() - 2 * (centred**2).sum(), (weight * terms**2).sum())
    return float((weight * terms).sum() / np.sqrt(variance)) if variance else 0.0
