"""How much each source's answers count."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logit, logsumexp, softmax

from triplet_pald.arrays import Floats
from triplet_pald.inference.evidence import Evidence

_LEVELS = np.array([-1.0, -0.5, 0, 0.2, 0.35, 0.5, 0.65, 0.8, 1, 1.2, 1.45, 1.75, 2.1, 2.6])
_PRESUMED = np.array([0.03, 0.03, 0.4, 0.03, 0.06, 0.1, 0.15, 0.2, 0.4, 0.2, 0.15, 0.1, 0.05, 0.05])
"""Sources imagined at each level, which steady the estimate where the real ones are few."""


class Reliability(NamedTuple):
    """By source: the weight of its answers, about 1 for a typical one, and the probability that they say
    nothing about the common geometry."""

    weight: Floats
    uninformative: Floats


def reliability(evidence: Evidence, chance: Floats) -> Reliability:
    """A source at level r answers with r times the held-out log-odds: 0 is a random clicker.

    How sources spread over the levels is estimated from all of them, so where all are alike, chance
    differences between them change no weight.
    """
    counts = evidence.per_source()
    if np.count_nonzero(counts) < 2:
        return Reliability(np.ones(len(counts)), np.zeros(len(counts)))
    fits = _fits(evidence, chance)
    prevalence = _PRESUMED
    for _ in range(100):
        belief = softmax(fits + np.log(prevalence), axis=1)
        prevalence = belief[counts > 0].sum(axis=0) + _PRESUMED
    level = belief @ np.maximum(_LEVELS, 0)
    # Scaled so that the weights add up to the number of typical answers that would say as much.
    typical = (counts * level**2).sum() / max((counts * level).sum(), 1e-9)
    return Reliability(np.minimum(level / max(typical, 1e-9), 1.5), belief[:, _LEVELS <= 0].sum(axis=1))


def source_fit(evidence: Evidence, chance: Floats) -> Floats:
    """The log-likelihood of each source's answers under these predictions, at any level of noise."""
    marginal: Floats = logsumexp(_fits(evidence, chance) + np.log(_PRESUMED), axis=1)
    return marginal


def _fits(evidence: Evidence, chance: Floats) -> Floats:
    """The log-likelihood of each source (row) at each level (column)."""
    odds = logit(chance)
    # log σ(−x) = log σ(x) − x
    against = evidence.per_source((1 - evidence.share) * odds)
    return np.column_stack(
        [evidence.per_source(log_expit(level * odds)) - level * against for level in _LEVELS]
    )
