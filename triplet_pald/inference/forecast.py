"""How many more answers it takes for two halves of them to agree at a given level.

The constants come from simulated studies on the tuning sets of `benchmarks/datasets.py`.
"""

import numpy as np
from scipy.special import logit

from triplet_pald.inference.estimate import Estimate
from triplet_pald.triplets import Reason, question_count

_AMPLE = 60
_FARTHEST = 100


def answers_needed(estimate: Estimate, level: float) -> int | str:
    """The further answers, or why no number can be given."""
    answers, n = len(estimate.evidence), len(estimate.triplets.items)
    if not estimate.structured:
        if answers >= min(_AMPLE * n, 5 * question_count(n) + 200):
            return (
                "No structure shows in ample answers, so more of the same will not help. Check the "
                "question and the raters."
            )
        return f"No structure shows yet. Look again at {min(2 * answers + 10 * n, _AMPLE * n):,} answers."
    now = logit(np.clip(estimate.halves.strong_ties, 0.05, 0.99))
    # With twice the answers each half is as good as the whole is now, which its confidence tells.
    a, b, _ = estimate.pald.strong_ties
    confidence = estimate.consensus.confidence(a, b).mean() if len(a) else 0.5
    doubled = max(1.1 * logit(confidence) - 0.53, now + 0.25)
    steps = [now, doubled, doubled + 10 * _slope(estimate, doubled)]
    growth = float(np.exp(np.interp(logit(level), steps, [0, np.log(2), np.log(2) + 10])))
    if growth > _FARTHEST:
        return (
            f"More answers will not help in practice: the level lies beyond {_FARTHEST} times as many. "
            "Aim lower."
        )
    # An item that cannot be placed yet needs about its share of the answers.
    more = max(growth - 1, n / len(estimate.placed) - 1, 0.05) * answers
    return int(float(f"{more:.2g}")) or 1


def _slope(estimate: Estimate, doubled: float) -> float:
    """The rise in the log-odds of agreement for each e-fold growth of the answers, beyond the next doubling.

    It is steeper where errors are lapses, which more answers outvote, and early in an adaptive study.
    """
    lapse = np.mean([draw.lapse for draw in estimate.fit.draws])
    adaptive = (estimate.triplets.reason == Reason.ADAPTIVE).mean() > 0.1
    return float(0.75 + 0.7 * lapse + adaptive * (0.1 + 0.4 * max(0.5 - doubled, 0)))
