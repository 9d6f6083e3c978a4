"""The prior on the items' coordinates: a mixture of Gaussians, in a space whose axes matter unequally.

    point[i, k]  ~ N(centre[c, k], width[c] · variance[k]),  where c is the component of item i
    centre[c, k] ~ N(0, variance[k])
    width[c]     ~ InverseGamma(1, 0.1)
    the components' weights ~ Dirichlet(½, …, ½)

There are more components than the data are likely to need, and the spare ones fall empty. So one broad
cloud, a chain of small components and several separate clusters are all possible. The axes' variances are
learnt too, and an axis that the answers do not need shrinks away: automatic relevance determination.

Where features count, a Gaussian process with their kernel takes the mixture's place (`FeaturePrior`):

    points[:, k] ~ N(0, variance[k] · kernel)
"""

from typing import NamedTuple

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import approximate_kernel
from triplet_pald.engine.simd import BLOCK, load_block, splat_block, store
from triplet_pald.model.fast_math import exp, f32
from triplet_pald.model.feature_prior import Precision

_WIDTH_SCALE, _GREATEST_WIDTH = 0.1, 4.0
"""The scale of the widths' prior, and a cap on its heavy tail, from which empty components draw."""
_CONCENTRATION = 0.5
_COMPONENTS_PER_ROOT, _FEWEST_COMPONENTS, _MOST_COMPONENTS = 1.6, 4, 48
"""The mixture has 1.6·√n components, within these limits."""
_PSEUDO_SQUARES, _PSEUDO_DECAY, _LEAST_SQUARES = 2.0, 0.4, 1e-3
"""Axis k starts with a sum of squares of 2·0.4ᵏ + 0.001, as if a few more items lay along the leading axes.
With weak answers, all axes but one would otherwise shrink away and never grow back."""


class MixturePrior(NamedTuple):
    """The mixture's parameters, which `resample_prior` updates in place.

    Attributes
    ----------
    variance
        For each axis, its variance. They sum to 1, because the slope sets the overall scale.
    component
        For each item, its component.
    centre, width
        For each component, its mean, and the factor on the axes' variances.
    """

    variance: Floats
    component: Ints
    centre: Floats
    width: Floats


def broad_prior(n: int, dimension: int, random: np.random.Generator) -> MixturePrior:
    """Return the starting state for `n` items: every component is the same broad Gaussian."""
    components = int(np.clip(_COMPONENTS_PER_ROOT * np.sqrt(n), _FEWEST_COMPONENTS, _MOST_COMPONENTS))
    return MixturePrior(
        variance=np.full(dimension, 1 / dimension),
        component=random.integers(components, size=n),
        centre=np.zeros((components, dimension)),
        width=np.ones(components),
    )


@approximate_kernel
def resample_prior(prior: MixturePrior, points: Floats, random: np.random.Generator) -> None:
    """Run one Gibbs sweep over the mixture given the points. The axes' variances are estimated, not drawn."""
    variance, component, centre, width = prior
    components, dimension = centre.shape
    members, scatter, log_weight = np.zeros(components), np.zeros(components), np.empty(components)

    # Draw each centre from its Gaussian conditional. Until then, `centre` holds the sum of its members.
    centre[:] = 0.0
    for i in range(len(points)):
        members[component[i]] += 1
        for k in range(dimension):
            centre[component[i], k] += points[i, k]
    axis_squares = _LEAST_SQUARES + _PSEUDO_SQUARES * _PSEUDO_DECAY ** np.arange(dimension)
    for c in range(components):
        precision = 1 + members[c] / width[c]
        for k in range(dimension):
            noise = random.standard_normal() * np.sqrt(variance[k] / precision)
            centre[c, k] = centre[c, k] / (width[c] * precision) + noise
            axis_squares[k] += (members[c] > 0) * centre[c, k] ** 2

    # Draw each width from its inverse gamma conditional, and the weights from their Dirichlet one.
    for i in range(len(points)):
        for k in range(dimension):
            squared = (points[i, k] - centre[component[i], k]) ** 2
            scatter[component[i]] += squared / variance[k]
            axis_squares[k] += squared / width[component[i]]
    for c in range(components):
        scale = _WIDTH_SCALE + scatter[c] / 2
        width[c] = min(_GREATEST_WIDTH, scale / random.standard_gamma(1 + members[c] * dimension / 2))
        weight = random.standard_gamma(_CONCENTRATION + members[c]) + 1e-30  # keeps the logarithm finite
        log_weight[c] = np.log(weight) - dimension / 2 * np.log(width[c])  # with the density's normaliser

    # Each axis takes its share of the sum of squares as its variance.
    summed = axis_squares.sum()
    axis_precision = axis_squares
    for k in range(dimension):
        variance[k] = axis_squares[k] / summed
        axis_precision[k] = 1 / variance[k]

    # Draw each item's component. The loops run over the components, so that they are vectorised.
    centres, odds = np.ascontiguousarray(centre.T).astype(f32), np.empty(components, f32)
    log_weights, half_precision = log_weight.astype(f32), (0.5 / width).astype(f32)
    for i in range(len(points)):
        odds[:] = 0
        for k in range(dimension):
            here, scale = points[i, k], f32(axis_precision[k])
            for c in range(components):
                odds[c] += (here - centres[k, c]) ** 2 * scale
        best = f32(-1e30)  # fastmath assumes that there are no infinities
        for c in range(components):
            odds[c] = log_weights[c] - odds[c] * half_precision[c]
            best = max(best, odds[c])
        total = f32(0)
        for c in range(components):
            odds[c] = exp(odds[c] - best)
            total += odds[c]
        left, drawn = f32(random.random()) * total - odds[0], 0
        while drawn < components - 1 and left > 0:
            drawn += 1
            left -= odds[drawn]
        component[i] = drawn


@approximate_kernel
def apply_precision(precision: Precision, points: Floats, product: Floats) -> None:
    """Fill `product` with the inverse of the features' kernel times `points`, whose rows are padded."""
    diagonal, factor = precision
    for axis in range(0, points.shape[1], BLOCK):
        for i in range(len(points)):
            store(product, i, axis, load_block(points, i, axis) * splat_block(diagonal[i]))
        for row in range(len(factor)):
            projection = splat_block(f32(0))
            for i in range(len(points)):
                projection = projection + load_block(points, i, axis) * splat_block(factor[row, i])
            for i in range(len(points)):
                store(
                    product, i, axis, load_block(product, i, axis) - projection * splat_block(factor[row, i])
                )


@approximate_kernel
def estimate_variances(variance: Floats, points: Floats, product: Floats) -> None:
    """Give each axis its share of the Gaussian process's sum of squares, after `apply_precision`."""
    for k in range(len(variance)):
        variance[k] = _LEAST_SQUARES + _PSEUDO_SQUARES * _PSEUDO_DECAY**k
        for i in range(len(points)):
            variance[k] += points[i, k] * product[i, k]
    variance /= variance.sum()
