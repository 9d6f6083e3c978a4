"""How well two sets of strong ties, or two partitions, agree."""

import numpy as np

from triplet_pald.arrays import Ints


def tie_f1(shared: int, first: int, second: int) -> float:
    """Return the F1 score of two sets of strong ties, of sizes `first` and `second` with `shared` in common.

    Two empty sets agree fully.

    >>> tie_f1(3, 4, 6)
    0.6
    """
    return 2 * shared / (first + second) if first + second else 1.0


def adjusted_rand(first: Ints, second: Ints) -> float:
    """Return the adjusted Rand index of two partitions: 1 if they are equal, and about 0 if unrelated.

    It counts the pairs of items that are together in both, as (found − expected) / (most − expected). A test
    holds it to scikit-learn's `adjusted_rand_score`. That is not called here, since the summary of every
    analysis needs the index, and importing scikit-learn would make a small analysis half as long again.

    >>> adjusted_rand(np.array([1, 1, 2, 2]), np.array([5, 5, 3, 3]))
    1.0
    """

    def pairs_together(labels: Ints) -> float:
        _, sizes = np.unique(labels, return_counts=True)
        return float((sizes * (sizes - 1)).sum())

    in_first, in_second = pairs_together(first), pairs_together(second)
    second_numbers, second_places = np.unique(second, return_inverse=True)
    in_both = pairs_together(np.asarray(first, np.int64) * len(second_numbers) + second_places)
    expected = in_first * in_second / max(len(first) * (len(first) - 1), 1)
    most = (in_first + in_second) / 2
    return (in_both - expected) / (most - expected) if most != expected else 1.0
