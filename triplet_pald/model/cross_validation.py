"""What held-out answers decide: the hyperparameters, and whether the answers have any structure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.parallel import map_threads
from triplet_pald.model.evidence import Evidence, QuestionVotes
from triplet_pald.model.feature_prior import FeaturePrior
from triplet_pald.model.fit import Fit, Hyperparameters, sample, start_chain
from triplet_pald.model.likelihood import Link
from triplet_pald.model.posterior import Chain

_FOLDS = 5
_FEWEST_ANSWERS_TO_CHOOSE = 100
_MOST_FOLDS_TO_CHOOSE, _ANSWERS_FOR_ONE_FOLD = 3, 25_000
"""One held-out fold is enough to choose by above 25,000 answers. With fewer, up to three take turns."""
_PENALTIES = (0.7, 1.0, 1.5)
_FEWEST_AXES, _MOST_AXES = 2, 64
_IDLE_AXIS = 1 / 4
"""An axis with less than this part of an even share of the variance has been shrunk away by its prior."""
_OWN_SPREADS = (0.25, 0.5, 1.0, 2.0, 4.0)
_GAIN_PER_ANCHOR = 0.1
"""Own deviations make the engine ten times slower, so each item must gain this much log-likelihood."""
READAPTING_STEPS = 40
"""The steps that a chain takes before it is sampled again, after its votes have changed."""

_CRITICAL_Z = 3.2
"""Folds share training answers, so without structure the statistic's standard deviation can reach √2. Even
then, 3.2 is a one-sided test at about 1%."""
_DECISIVE_GAIN = 6.0
"""A gain in held-out log-likelihood that also shows structure, as a few dozen consistent answers give."""
_RANDOM_ANCHORS = 3
_POPULARITY_STEPS, _POPULARITY_DAMPING, _POPULARITY_RIDGE = 15, 0.7, 0.2


def gain_lower_bound(scores: Floats, baseline: Floats, counts: Ints, standard_errors: float) -> float:
    """Return the gain in held-out log-likelihood over a baseline, less so many standard errors.

    The arrays have an entry for each row, and `counts` says how many answers that is.
    """
    gains = scores - baseline
    return float((counts * gains).sum() - standard_errors * np.sqrt((counts * gains**2).sum()))


def _best(scores: Sequence[Floats], counts: Ints, standard_errors: float = 1) -> int:
    """Return the position of the best candidate's held-out scores.

    The first is the present choice, and stays unless another gains a standard error over it.
    """
    return int(np.argmax([gain_lower_bound(other, scores[0], counts, standard_errors) for other in scores]))


def choose_hyperparameters(
    evidence: Evidence, random: np.random.Generator, features: FeaturePrior | None = None
) -> Hyperparameters:
    """Choose the link, then the dimension, then the penalty, by held-out log-likelihood.

    The search is greedy, and starts from the defaults. Each fold burns in one chain, and the candidates
    branch off it, with the same random stream, which makes their differences less noisy.
    `CrossFit.choose_own_spread` chooses the rest.
    """
    fold, default = evidence.random_folds(_FOLDS, random), Hyperparameters.default(features)
    if len(evidence) < _FEWEST_ANSWERS_TO_CHOOSE:
        return default
    folds = range(min(_MOST_FOLDS_TO_CHOOSE, 1 + _ANSWERS_FOR_ONE_FOLD // len(evidence)))
    training = [evidence.select(fold != k) for k in folds]
    held_out = [evidence.select(fold == k) for k in folds]
    counts = np.concatenate([part.count for part in held_out])
    weights = np.ones(len(evidence.source_of))
    votes = [part.votes(weights / default.penalty) for part in training]
    trunks = map_threads(lambda k: start_chain(votes[k], default, np.random.default_rng(k)), folds)
    scores: dict[Hyperparameters, Floats] = {}
    axis_shares: dict[Hyperparameters, Floats] = {}

    def score(trial: tuple[Hyperparameters, int]) -> tuple[Floats, Floats]:
        settings, k = trial
        its_votes = training[k].reweighted(votes[k], weights / settings.penalty)
        if settings.dimension > default.dimension:
            # New axes would be slow to grow beside a settled layout.
            chain = start_chain(its_votes, settings, np.random.default_rng(k))
        else:
            chain = trunks[k].branched(settings.link)
            chain.align(settings.dimension)
        chain.advance(its_votes, READAPTING_STEPS)
        chance = sample(chain, its_votes).chance_of_answers(held_out[k])
        return held_out[k].log_likelihoods(chance), chain.axis_shares()

    def best_of(
        current: Hyperparameters, name: str, values: Sequence[Any], standard_errors: float = 1
    ) -> Hyperparameters:
        candidates = [current, *(current._replace(**{name: value}) for value in values)]
        unscored = [candidate for candidate in candidates if candidate not in scores]
        trials = [(candidate, k) for candidate in unscored for k in folds]
        found = dict(zip(trials, map_threads(score, trials, f"Choosing the {name}"), strict=True))
        for candidate in unscored:
            scores[candidate] = np.concatenate([found[candidate, k][0] for k in folds])
            axis_shares[candidate] = np.mean([found[candidate, k][1] for k in folds], axis=0)
        return candidates[_best([scores[candidate] for candidate in candidates], counts, standard_errors)]

    # No link is simpler than another, so any gain decides.
    settings = best_of(default, "link", [Link.ROOT, Link.DIFFERENCE], standard_errors=0)
    # Fewer axes are tried only where they hold most of the variance, and more only while none lies idle.
    if axis_shares[settings][:_FEWEST_AXES].sum() > 1 / 2:
        settings = best_of(settings, "dimension", [_FEWEST_AXES])
    axes = default.dimension
    while settings.dimension == axes < _MOST_AXES and axis_shares[settings][-1] > _IDLE_AXIS / axes:
        axes *= 2
        settings = best_of(settings, "dimension", [axes])
    return best_of(settings, "penalty", _PENALTIES)


class CrossFit:
    """K-fold cross-fitting: every answer gets a prediction from a chain that has not seen it.

    Parameters
    ----------
    evidence
        The answers.
    settings
        The hyperparameters.
    random
        Draws the folds and seeds the chains.
    folds
        The number of folds.

    Attributes
    ----------
    fold : ndarray
        Each row's fold.
    chains, fits : list
        For each fold, the chain and its fit to the other folds.
    chance : ndarray
        Each row's out-of-fold chance that the first option is chosen.
    """

    def __init__(
        self, evidence: Evidence, settings: Hyperparameters, random: np.random.Generator, folds: int = _FOLDS
    ) -> None:
        self.evidence, self.settings = evidence, settings
        self.fold = evidence.random_folds(folds, random)
        self._folds = range(folds)
        self._weights: Floats = np.ones(len(evidence.source_of))
        streams = random.spawn(folds)

        def start(fold: int) -> tuple[Chain, Fit]:
            votes = self._training_votes(fold)
            chain = start_chain(votes, settings, streams[fold])
            return chain, sample(chain, votes)

        started = map_threads(start, self._folds, "Predicting held-out answers")
        self.chains = [chain for chain, _ in started]
        self.fits = [fit for _, fit in started]
        self.chance = self._predict(self.fits)

    def reweight(self, weights: Floats) -> None:
        """Continue the chains with a new weight for each source, and predict again."""
        self._weights = weights

        def resume(fold: int) -> Fit:
            votes = self._training_votes(fold)
            self.chains[fold].advance(votes, READAPTING_STEPS)
            return sample(self.chains[fold], votes)

        self.fits = map_threads(resume, self._folds)
        self.chance = self._predict(self.fits)

    def choose_own_spread(self) -> None:
        """Widen the prior on the anchors' own deviations while each step gains a standard error."""
        evidence, geometric_fits = self.evidence, self.fits
        votes = map_threads(self._training_votes, self._folds)
        scores = without = evidence.log_likelihoods(self.chance)
        for spread in _OWN_SPREADS:
            trials = [(geometric_fits[fold], votes[fold], spread) for fold in self._folds]
            fits = map_threads(lambda trial: Fit.with_deviations(*trial), trials)
            chance = self._predict(fits)
            narrower, scores = scores, evidence.log_likelihoods(chance)
            if not _best([narrower, scores], evidence.count):
                return
            if evidence.total(scores - without) > _GAIN_PER_ANCHOR * evidence.n:
                self.settings = self.settings._replace(own_spread=spread)
                self.fits, self.chance = fits, chance

    def pooled(self) -> Fit:
        """Return one fit, of every third draw from all folds."""
        return Fit([draw for fit in self.fits for draw in fit.draws[::3]])

    def _training_votes(self, fold: int) -> QuestionVotes:
        return self.evidence.select(self.fold != fold).votes(self._weights / self.settings.penalty)

    def _predict(self, fits: list[Fit]) -> Floats:
        chance = np.empty(self.evidence.rows)

        def predict(fold: int) -> None:
            held_out = self.fold == fold
            chance[held_out] = fits[fold].chance_of_answers(self.evidence.select(held_out))

        map_threads(predict, self._folds)
        return chance


def has_structure(cross: CrossFit, random: np.random.Generator) -> bool:
    """Test whether the answers depend on the anchor at all.

    Accuracy cannot show that. Raters who ignore the anchor and pick favourites are easy to predict, and a
    geometry mimics them by putting the favourites in the middle. So the null hypothesis is that only the
    options' popularity matters, and this is a score test on held-out answers:

        z = Σ t / √(Σ t²),  with t = (P(model) − P(model, random anchors)) · (answer − P(popularity)).

    On a few dozen answers z cannot be large. So it also counts as structure if the model's log-likelihood
    decisively beats both predictions that ignore the anchor.
    """
    terms, gains = [], np.zeros(2)
    for fold, fit in enumerate(cross.fits):
        held = cross.evidence.select(cross.fold == fold)
        chance = cross.chance[cross.fold == fold]
        strength = popularity(cross.evidence.select(cross.fold != fold))
        by_popularity = expit(strength[held.first] - strength[held.second])[held.question]
        anchors = [_random_anchors(held, random) for _ in range(_RANDOM_ANCHORS)]
        by_anchors = [fit.chance(anchor, held.first, held.second) for anchor in anchors]
        by_random_anchor = np.mean(by_anchors, axis=0)[held.question]

        # One source's answers to one question may be copies of each other, so they form one term.
        question = held.question[held.first_row]
        _, term = np.unique(question * len(held.source_of) + held.source, return_inverse=True)
        products = (chance - by_random_anchor) * (held.share - by_popularity)
        terms.append(np.bincount(term, products * held.count))
        answers_in_term = np.bincount(term, held.count * held.is_first)[term]
        for rival, rival_chance in enumerate((by_popularity, by_random_anchor)):
            gain = held.log_likelihoods(chance) - held.log_likelihoods(rival_chance)
            gains[rival] += held.total(gain / answers_in_term)

    t = np.concatenate(terms)
    return bool(t.sum() > _CRITICAL_Z * np.sqrt((t**2).sum()) or gains.min() > _DECISIVE_GAIN)


def _random_anchors(evidence: Evidence, random: np.random.Generator) -> Ints:
    """Draw an anchor for each question from the items that are not its options."""
    anchor = random.integers(evidence.n - 2, size=len(evidence.anchor))
    anchor += anchor >= evidence.first
    anchor += anchor >= evidence.second
    return anchor


def popularity(evidence: Evidence) -> Floats:
    """Return the options' Bradley–Terry log-strengths under a ridge, by damped diagonal Newton steps."""
    n, first, second = evidence.n, evidence.first, evidence.second
    total = np.bincount(evidence.question, evidence.effective_count, len(first))
    won = np.bincount(evidence.question, evidence.share * evidence.effective_count, len(first))
    strength = np.zeros(n)
    for _ in range(_POPULARITY_STEPS):
        chance = expit(strength[first] - strength[second])
        residual, variance = won - total * chance, total * chance * (1 - chance)
        score = np.bincount(first, residual, n) - np.bincount(second, residual, n)
        information = np.bincount(first, variance, n) + np.bincount(second, variance, n)
        penalised_score = score - _POPULARITY_RIDGE * strength
        strength += _POPULARITY_DAMPING * penalised_score / (information + _POPULARITY_RIDGE)
    return strength
