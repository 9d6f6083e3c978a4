"""From answers and features to the estimate that suits them, and how sure its main groups are."""

from typing import Any

import numpy as np

from triplet_pald.model.blends import Blend, FeatureBlend, GradedBlend, KindBlend
from triplet_pald.model.contest import FEWEST_ITEMS_FOR_KINDS, TRACE_Z, Contest, Model
from triplet_pald.model.estimate import Estimate, check_size
from triplet_pald.model.evidence import Evidence, spread_implied_answers
from triplet_pald.model.feature_prior import MOST_ITEMS_IN_FULL, ItemFeatures
from triplet_pald.model.saturation import saturated
from triplet_pald.triplets import Triplets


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
