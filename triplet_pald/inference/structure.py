"""Whether the answers depend on the anchor at all.

Raters who ignore the anchor and pick favourites are easy to predict, and a geometry can mimic them by
putting the favourites in the middle. So accuracy proves nothing. The test is whether knowing the anchor
explains held-out answers beyond the options' popularity.
"""

import numpy as np
from scipy.special import expit

from triplet_pald.arrays import Floats
from triplet_pald.inference.evidence import Evidence
from triplet_pald.inference.holdout import CrossFit

_CRITICAL = 3.2
"""Folds share training answers, so without structure the score's standard deviation can reach √2."""
_DECISIVE = 6.0
"""A gain in held-out log-likelihood that settles it too, as a few dozen consistent answers give."""


def has_structure(cross: CrossFit, random: np.random.Generator) -> bool:
    """Correlate what popularity leaves unexplained with what the true anchor adds to other anchors."""
    terms, gains = [], np.zeros(2)
    for fold, fit in enumerate(cross.fits):
        held = cross.evidence.select(cross.fold == fold)
        popularity = _popularity(cross.evidence.select(cross.fold != fold))
        others = [_other_anchors(held, random) for _ in range(3)]
        without = np.mean([fit.chance(anchor, held.first, held.second) for anchor in others], axis=0)
        chance, by_popularity = (
            cross.chance[cross.fold == fold],
            expit(popularity[held.first] - popularity[held.second]),
        )
        added, unexplained = chance - without[held.question], held.share - by_popularity[held.question]
        # One source's answers to one question may be copies of each other, and count as one term.
        _, term = np.unique(held.question * len(held.source_of) + held.source, return_inverse=True)
        terms.append(np.bincount(term, added * unexplained))
        for rival, anchorless in enumerate((by_popularity, without)):
            gain = held.log_likelihoods(chance) - held.log_likelihoods(anchorless[held.question])
            gains[rival] += (gain / np.bincount(term)[term]).sum()
    summed = np.concatenate(terms)
    return bool(summed.sum() > _CRITICAL * np.sqrt((summed**2).sum()) or gains.min() > _DECISIVE)


def _other_anchors(evidence: Evidence, random: np.random.Generator) -> np.ndarray:
    anchor = random.integers(evidence.n - 2, size=len(evidence.anchor))
    anchor += anchor >= evidence.first
    return anchor + (anchor >= evidence.second)


def _popularity(evidence: Evidence) -> Floats:
    """Bradley–Terry strengths of the options, under a light ridge."""
    n, first, second = evidence.n, evidence.first, evidence.second
    total, won = (np.bincount(evidence.question, each, len(first)) for each in (None, evidence.share))
    strength = np.zeros(n)
    for _ in range(15):
        chance = expit(strength[first] - strength[second])
        surprise, information = won - total * chance, total * chance * (1 - chance)
        score = np.bincount(first, surprise, n) - np.bincount(second, surprise, n) - 0.2 * strength
        strength += (
            0.7 * score / (np.bincount(first, information, n) + np.bincount(second, information, n) + 0.2)
        )
    return strength
