"""Keeping one busy rater from outvoting everyone else.

Raters are a sample of people, and the result should describe people, not answers. A rater's thousandth answer
says more about that rater, but hardly more about the others. Where all judge alike that makes no difference,
and every answer is worth having. So a busy rater's answers are limited only if that is shown to predict the
other raters better. A single source, or a busy one who agrees with the rest, loses nothing.
"""

import numpy as np
from scipy.special import ndtr

from triplet_pald.arrays import Bools, Floats
from triplet_pald.groups.gaps import LEVEL
from triplet_pald.model.cross_validation import CrossFit
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.fit import Hyperparameters
from triplet_pald.model.raters import calibrated_log_likelihoods

_MOST_SAY = 2
"""A limited rater counts as this many median raters. At 1, half of any survey would be limited."""
_LEAST_EXCESS = 1 / 4
"""The test is worth its two fits only if this share of all answers is above the limit."""
_FOLDS = 3


def saturated(evidence: Evidence) -> Evidence:
    """Return the evidence, perhaps with only a random sample of each busy rater's answers."""
    answers = evidence.per_source()
    limit = _MOST_SAY * np.quantile(answers, 0.5, method="lower")
    if np.maximum(answers - limit, 0).sum() < _LEAST_EXCESS * answers.sum():
        return evidence
    kept = (
        np.random.default_rng(0).random(evidence.rows)[evidence.first_row]
        < (limit / answers)[evidence.source]
    )
    limited, is_other = evidence.select(kept), (answers <= limit)[evidence.source]
    gains = _held_out_scores(limited, is_other[kept]) - _held_out_scores(evidence, is_other)
    counts = evidence.count[is_other]
    gain, variance = (counts * gains).sum(), (counts * gains**2).sum()
    return limited if variance > 0 and ndtr(-gain / np.sqrt(variance)) <= LEVEL else evidence


def _held_out_scores(evidence: Evidence, rows: Bools) -> Floats:
    """Return the held-out log-likelihood of some rows, whose folds are the same in every call.

    The predictions are scaled to suit those rows, so that a busy rater who is only noisier does no harm.
    """
    cross = CrossFit(evidence, Hyperparameters(), np.random.default_rng(1), folds=_FOLDS)
    return calibrated_log_likelihoods(evidence.select(rows), cross.chance[rows])
