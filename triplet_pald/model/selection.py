"""From answers and features to the estimate that suits them, and how sure its main groups are.

To forecast how many more answers would settle them, the study's own learning curve is extended: a line in the
log-odds of the groups' certainty against the logarithm of the number of answers, through its values at half
the answers and now.
"""

import math
from typing import Any

import numpy as np
from scipy.special import logit

from triplet_pald.model.blends import Blend, FeatureBlend, GradedBlend, KindBlend
from triplet_pald.model.contest import FEWEST_ITEMS_FOR_KINDS, TRACE_Z, Contest, Model
from triplet_pald.model.estimate import Estimate, check_size
from triplet_pald.model.evidence import Evidence, spread_implied_answers
from triplet_pald.model.feature_prior import MOST_ITEMS_IN_FULL, ItemFeatures
from triplet_pald.model.saturation import saturated
from triplet_pald.triplets import Triplets, question_count


def best_estimate(
    triplets: Triplets, features: ItemFeatures | None, seed: int, cluster: Any = None
) -> Estimate | Blend:
    """Fit the model that predicts held-out answers best.

    Parameters
    ----------
    triplets
        The answers, with at least one choice or tie.
    features
        What `item_features` makes of the items' features.
    seed
        Seeds the final fit. The choice of the model depends on the answers and features alone.
    cluster
        A `distributed.Client` for the refits of the geometry.
    """
    if features is None:
        check_size(len(triplets.items))
    order = None if features is None else features.order
    evidence = saturated(Evidence.of(spread_implied_answers(triplets), order=order))
    if features is None and evidence.n < FEWEST_ITEMS_FOR_KINDS:
        return Estimate(triplets, seed, cluster)

    contest = Contest(evidence, features, np.random.default_rng(0))
    if features is not None and contest.feature_z <= TRACE_Z and evidence.n <= MOST_ITEMS_IN_FULL:
        # Close calls between models would fall otherwise with these features, so they are left out wholly.
        alone = best_estimate(triplets, None, seed, cluster)
        return alone if isinstance(alone, Blend) or alone.structured else FeatureBlend(contest, seed, alone)
    if contest.winner is Model.KINDS and len((kinds := KindBlend(contest, seed)).placed) >= 3:
        return kinds
    if features is None:
        return Estimate(triplets, seed, cluster, contest)
    is_worth_fitting = contest.features_tell or evidence.n <= MOST_ITEMS_IN_FULL or contest.geometry_tells
    if contest.winner is Model.GEOMETRY and is_worth_fitting:
        if contest.feature_prior is not None and evidence.n > MOST_ITEMS_IN_FULL:
            return GradedBlend(contest, seed)
        estimate = Estimate(triplets, seed, cluster, contest)
        return estimate if estimate.structured else FeatureBlend(contest, seed, estimate)
    return FeatureBlend(contest, seed)


def group_certainty(estimate: Estimate | Blend, items: int) -> float:
    """Return the expected adjusted Rand index between the main groups of all `items` and the true ones.

    An item that is not placed counts as alone. With a share p placed, p² of the true pairs can be found,
    which caps the index at about 2p² / (1 + p²).
    """
    found = (len(estimate.placed) / items) ** 2
    return estimate.agreement * 2 * found / (1 + found) if found else 0.0


_LEAST_SLOPE, _GREATEST_SLOPE = 1.0, 4.0
"""Two noisy points can give any slope. At the lower limit twice the answers halve the errors, as for a
variance. At the upper one, which is a judgement, they leave a sixteenth."""
_CERTAINTY_RANGE = (0.02, 0.999)
"""Keeps the log-odds finite."""
_LEAST_GROWTH, _GREATEST_GROWTH = 0.05, 100
"""A smaller step would drown in the certainty's own noise, and a larger one is no longer a forecast."""
_AMPLE_PER_ITEM = 60
"""Structure that does not show in so many triplets for each item is not expected to show in more. With as
many, the sets of `benchmarks/answers.py` have most of their communities."""
_AMPLE_REPEATS, _FEWEST_AMPLE = 5, 200
"""A few items have so few questions that asking each so many times is ample too, after a least number."""
_STEP_PER_ITEM = 10
"""While nothing shows, the next look is at twice the answers and so many more for each item."""


def answers_needed_for_groups(
    triplets: Triplets, n: int, features: ItemFeatures | None, certainty: float, level: float, seed: int
) -> int | str:
    """Forecast the further answers after which the `certainty` of `n` items' main groups reaches `level`.

    Returns
    -------
    int or str
        The number, to two significant digits, or a sentence that says why none can be given.
    """
    answers = triplets.answer_count
    if certainty >= level:
        return 0
    if certainty == 0:
        return _advice_without_structure(triplets)
    compared = triplets.comparisons()
    answer_of_row = np.arange(compared.rows) if compared.is_plain else compared.answers().of_row
    earlier = compared.select(answer_of_row <= answer_of_row.max() // 2)
    before = group_certainty(best_estimate(earlier, features, seed), n)
    then, now = logit(np.clip([before, certainty], *_CERTAINTY_RANGE))
    slope = np.clip((now - then) / np.log(2), _LEAST_SLOPE, _GREATEST_SLOPE)
    growth = float(np.exp((logit(level) - now) / slope))
    if growth > _GREATEST_GROWTH and answers > n:
        return (
            f"More answers will not help in practice: the level lies beyond {_GREATEST_GROWTH} times as "
            "many. Aim lower."
        )
    more = max(growth - 1, _LEAST_GROWTH) * answers
    return max(int(float(f"{more:.2g}")), 1)


def _advice_without_structure(triplets: Triplets) -> str:
    n, rows = len(triplets.items), len(triplets)
    if rows >= min(_AMPLE_PER_ITEM * n, _AMPLE_REPEATS * question_count(n) + _FEWEST_AMPLE):
        return (
            "No structure shows in ample answers, so more of the same will not help. Check the "
            "question and the raters."
        )
    next_look = min(2 * rows + _STEP_PER_ITEM * n, _AMPLE_PER_ITEM * n) * triplets.answer_count / rows
    return f"No structure shows yet. Look again at {math.ceil(next_look):,} answers."
