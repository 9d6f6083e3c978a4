"""A baseline for odd-one-out answers in the style of SPoSE (Hebart and others, 2020).

Items are sparse, non-negative vectors. Of three items, the pair that stays is drawn by a softmax of the three
dot products. The penalised likelihood is maximised by L-BFGS-B, where the original uses Adam.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

DIMENSION = 30
PENALTIES = (0.1, 0.3, 1.0, 3.0)


def similarities(vectors: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """For each of a trial's three items, the dot product of the other two."""
    products = vectors @ vectors.T
    return products[np.roll(trials, 1, axis=1), np.roll(trials, 2, axis=1)]


def fit_spose(trials: np.ndarray, odd: np.ndarray, n: int, penalty: float) -> np.ndarray:
    """The items' vectors, given the place of the odd one in each trial, and the weight of the L1 norm."""
    picked = np.eye(3)[odd]
    pairs = np.roll(trials, 1, axis=1).ravel(), np.roll(trials, 2, axis=1).ravel()

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        vectors = flat.reshape(n, DIMENSION)
        logs = log_softmax(similarities(vectors, trials), axis=1)
        by_product = csr_array(((np.exp(logs) - picked).ravel(), pairs), (n, n))
        gradient = (by_product + by_product.T) @ vectors + penalty
        return penalty * flat.sum() - (logs * picked).sum(), gradient.ravel()

    start = np.random.default_rng(0).uniform(0, 0.3, n * DIMENSION)
    bounds = [(0, None)] * len(start)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200})
    return found.x.reshape(n, DIMENSION)
