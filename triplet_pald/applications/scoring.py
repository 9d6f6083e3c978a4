"""How well a result, or any vectors, predict answers."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit

from triplet_pald.applications.geometry import distance_matrix
from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.features import Features
from triplet_pald.files.reading import read_triplets
from triplet_pald.fits.distances import PointDistances
from triplet_pald.fits.interface import PaldFit
from triplet_pald.fits.pooling import Sources, choose_sources
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.noise_ceiling import NoiseCeiling, noise_ceiling
from triplet_pald.model.resampling import ENOUGH_PARTICIPANTS
from triplet_pald.triplets import Choice, Triplets
from triplet_pald.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Predict = Callable[[Ints, Ints, Ints], Floats]
"""Gives the chance that each anchor chooses its left option."""

_TAILS = [0.025, 0.975]
_MOST_ITEMS_CORRELATED, _RESAMPLES = 1000, 500


class Correlation(NamedTuple):
    """Spearman's correlation `value`, and the ends of its 95% interval with the items as the sample."""

    value: float
    low: float
    high: float


class Score(float):
    """The share of some choices that were predicted. It is a float, which also carries the details.

    Each answer counts once. It is predicted if the favoured option is its first pick, or among its picks
    where they have no order. So an odd one out is scored among three. Options that are favoured alike share
    the hit. Ties, skips and attention checks are not scored.

    Attributes
    ----------
    accuracy : float
        The number itself.
    chance : float
        The accuracy of guessing: ½ for two options, ⅓ for an odd one out of three, and so on.
    interval : tuple of two floats
        Its 95% interval. From ten raters on, the raters are the sample, and otherwise the answers.
    answers, left_out : int
        How many choices were scored, and how many were not because they show an unknown item.
    noise_ceiling : NoiseCeiling or None
        The best possible accuracy, where those answers repeat enough questions.
    correlation : float or None
        For features, Spearman's correlation of their distances with the fitted dissimilarities.
    correlation_interval : tuple of two floats, or None
        Its 95% bootstrap interval, with the items as the sample.
    """

    chance: float
    interval: tuple[float, float]
    answers: int
    left_out: int
    noise_ceiling: NoiseCeiling | None
    correlation: float | None = None
    correlation_interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, predict: Predict, items: pd.Index, triplets: Triplets) -> Self:
        """Score predictions that take positions in `items`."""
        choices = triplets.select(triplets.is_comparison & (triplets.choice <= Choice.RIGHT))
        if not choices.rows:
            raise InputError("There are no choices to score. Ties, skips and attention checks do not count.")
        known = choices.on_items(list(items.astype(str)))
        if not known.rows:
            raise InputError(
                f"None of the answers is about three known items. They show ids such as "
                f"{choices.items[choices.anchor[0]]!r}, and the known ids are such as {str(items[0])!r}."
            )
        evidence = Evidence.of(known, order=np.arange(len(items)))
        hits = evidence.hits(predict(*evidence.shown()))
        score = cls(evidence.mean(hits, evidence.is_first))
        score.chance, score.interval = known.chance_level, _interval(score, hits, evidence)
        score.answers, score.left_out = known.answer_count, choices.answer_count - known.answer_count
        score.noise_ceiling = noise_ceiling(known)
        return score

    @property
    def accuracy(self) -> float:
        return float(self)

    def summary(self) -> str:
        """The figures in a few sentences."""
        low, high = self.interval
        lines = [
            f"{self:.1%} of {counted(self.answers, 'choice')} are predicted "
            f"(95% interval {low:.1%} to {high:.1%})."
        ]
        if self.chance != 0.5:
            lines.append(f"Guessing gives {self.chance:.1%}.")
        if self.left_out:
            lines.append(f"Left out for showing an unknown item: {counted(self.left_out, 'choice')}.")
        lines.append(str(self.noise_ceiling or "Too few questions were repeated to tell the noise ceiling."))
        if self.correlation_interval is not None:
            low, high = self.correlation_interval
            lines.append(
                f"The rank correlation with the fitted dissimilarities is {self.correlation:z.2f} "
                f"(95% interval {low:z.2f} to {high:z.2f})."
            )
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain data that JSON can hold."""
        names = (
            *("accuracy", "chance", "interval", "answers", "left_out"),
            *("correlation", "correlation_interval"),
        )
        ceiling = self.noise_ceiling and self.noise_ceiling._asdict()
        return {name: getattr(self, name) for name in names} | {"noise_ceiling": ceiling}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the accuracy between guessing and the noise ceiling, on `ax` or a new figure."""
        from triplet_pald.report.analysis_plots import plot_accuracy

        return plot_accuracy(ax, self.accuracy, self.interval, self.noise_ceiling, self.chance)


def _interval(accuracy: float, hits: Floats, evidence: Evidence) -> tuple[float, float]:
    """Return Jeffreys's interval at the effective sample size, which allows for the raters' differences."""
    residuals, design_effect = (hits - accuracy) * evidence.is_first, 1.0
    if len(evidence.source_of) >= ENOUGH_PARTICIPANTS and (independent := evidence.total(residuals**2)):
        design_effect = max(1, (evidence.per_source(residuals) ** 2).sum() / independent)
    size = evidence.answer_count / design_effect
    low, high = betaincinv(accuracy * size + 0.5, (1 - accuracy) * size + 0.5, _TAILS).tolist()
    return min(low, float(accuracy)), max(high, float(accuracy))


def counted_answers(given: Any, sources: Sources, reading: Mapping[str, Any]) -> Triplets:
    """Read some answers, and keep those of the sources that an analysis would count."""
    return choose_sources(read_triplets(given, **reading), sources)[0]


def by_distances(measure: Callable[[Ints, Ints], Floats]) -> Predict:
    """Predict that the nearer option is chosen. Equal or unknown distances give ½."""

    def predict(anchors: Ints, lefts: Ints, rights: Ints) -> Floats:
        gaps = np.nan_to_num(measure(anchors, rights) - measure(anchors, lefts))
        # An odd one out of four or more goes by sums of the gaps, so their sizes are kept.
        return np.asarray(expit(gaps / (abs(gaps).max() or 1)))

    return predict


def score_vectors(features: Features, fit: PaldFit) -> Score:
    """Score vectors on a fit's answers, and correlate their distances with the fit's."""
    from scipy.spatial.distance import pdist

    assert fit.triplets is not None
    features = features.on_items(fit.triplets.items)
    known = np.flatnonzero(~features.is_missing)
    if len(known) < 3:
        raise InputError(f"Only {len(known)} of the answers' items have features. Check that the ids match.")
    items, vectors = fit.origin.items[known], features.euclidean()[known]
    score = Score.of(by_distances(PointDistances(items, vectors, "euclidean").of_pairs), items, fit.triplets)

    shared = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(known, fit.placed)))
    if len(shared := shared[:_MOST_ITEMS_CORRELATED]) > 3:
        fitted = distance_matrix(fit, known[shared])
        found = _rank_correlation(
            pdist(vectors[shared]), (fitted + fitted.T)[np.triu_indices(len(shared), 1)]
        )
        if found is not None:
            score.correlation, score.correlation_interval = found.value, (found.low, found.high)
    return score


def _rank_correlation(first: Floats, second: Floats) -> Correlation | None:
    """Correlate two condensed distance matrices, unless one is constant.

    Pairs that share an item are dependent, so the bootstrap resamples items. A pair then counts by the
    product of its items' counts, and keeps its rank.
    """
    from scipy.spatial.distance import squareform
    from scipy.stats import rankdata

    if not (np.ptp(first) and np.ptp(second)):
        return None
    x, y = rankdata(first) / len(first), rankdata(second) / len(second)
    n = len(squareform(x))
    counts = np.vstack([np.ones(n), np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), _RESAMPLES)])

    def total(values: Floats) -> Floats:
        return np.asarray(((counts @ squareform(values)) * counts).sum(axis=1))

    pairs, sum_x, sum_y = total(np.ones_like(x)), total(x), total(y)
    variances = (pairs * total(x * x) - sum_x**2) * (pairs * total(y * y) - sum_y**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = (pairs * total(x * y) - sum_x * sum_y) / np.sqrt(variances)
    low, high = np.quantile(correlations[np.isfinite(correlations)], _TAILS).clip(-1, 1).tolist()
    return Correlation(float(correlations[0]), low, high)
