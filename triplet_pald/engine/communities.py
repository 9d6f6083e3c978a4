"""Communities and subcommunities of weighted pairs."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import kernel, map_threads

_WORTH_THREADS = 10_000


def number_by_size(labels: Ints) -> Ints:
    """Renumber groups 1, 2, … from the largest down, equal ones by their first member.

    >>> number_by_size(np.array([7, 3, 3, 9])).tolist()
    [2, 1, 1, 3]
    """
    _, first, group, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    numbers: Ints = np.argsort(np.lexsort((first, -sizes)))[group] + 1
    return numbers


def components(n: int, a: Ints, b: Ints) -> Ints:
    """The connected components of the pairs (a, b), numbered by size."""
    graph = csr_array((np.ones(len(a)), (a, b)), shape=(n, n))
    return number_by_size(connected_components(graph, directed=False)[1])


def modularity_partition(n: int, a: Ints, b: Ints, weights: Floats, restarts: int = 12) -> Ints:
    """The best of several Louvain partitions, each part connected, numbered by size.

    It is compiled because restarts are what make the partition repeatable, and NetworkX takes longer over
    one than the engine takes over all strong ties.
    """
    if not len(a):
        return np.arange(1, n + 1)
    graph = csr_array((np.tile(weights / (2 * weights.sum()), 2), (np.r_[a, b], np.r_[b, a])), shape=(n, n))
    # Visiting items by strength, not by position, keeps the item order out of the result.
    by_strength = np.argsort(graph.sum(axis=1).astype(np.float32), kind="stable")
    graph = graph[by_strength][:, by_strength]
    graph.sort_indices()
    randoms, run = np.random.default_rng(0).spawn(restarts), partial(_louvain, graph)
    runs = map_threads(run, randoms, "Subcommunities") if len(a) > _WORTH_THREADS else map(run, randoms)
    _, best = max(runs, key=lambda found: round(found[0], 9))
    parts = best[np.argsort(by_strength)]
    together = parts[a] == parts[b]
    return components(n, a[together], b[together])


def _louvain(graph: csr_array, random: np.random.Generator) -> tuple[float, Ints]:
    """Move single items, then whole parts, for as long as either raises the modularity."""

    def improved(level: csr_array, start: Ints) -> Ints:
        order = random.permutation(len(start))
        moved = _move(level.indptr.astype(np.int64), level.indices.astype(np.int64), level.data, order, start)
        return np.unique(moved, return_inverse=True)[1]

    parts: Ints = np.arange(graph.shape[0])
    while True:
        parts = improved(graph, parts)
        member = csr_array((np.ones(len(parts)), (np.arange(len(parts)), parts)))
        coarse = csr_array(member.T @ graph @ member)
        merged = improved(coarse, np.arange(coarse.shape[0]))
        if merged.max() == parts.max():
            return float(coarse.diagonal().sum() - (coarse.sum(axis=1) ** 2).sum()), parts
        parts = merged[parts]


@kernel
def _move(starts: Ints, neighbours: Ints, weights: Floats, order: Ints, initial: Ints) -> Ints:
    """Move each node to the part with the most (weight to it − strength · its strength), until none gains."""
    n, parts = len(order), initial.copy()
    strength, part_strength, weight_to = np.zeros(n), np.zeros(n), np.zeros(n)
    for node in range(n):
        for edge in range(starts[node], starts[node + 1]):
            strength[node] += weights[edge]
        part_strength[parts[node]] += strength[node]
    moving = True
    while moving:
        moving = False
        for node in order:
            best = home = parts[node]
            part_strength[home] -= strength[node]
            for edge in range(starts[node], starts[node + 1]):
                weight_to[parts[neighbours[edge]]] += weights[edge] * (neighbours[edge] != node)
            best_gain = weight_to[home] - strength[node] * part_strength[home]
            for edge in range(starts[node], starts[node + 1]):
                part = parts[neighbours[edge]]
                gain = weight_to[part] - strength[node] * part_strength[part]
                if gain > best_gain + 1e-6 * strength[node]:
                    best, best_gain = part, gain
            for edge in range(starts[node], starts[node + 1]):
                weight_to[parts[neighbours[edge]]] = 0.0
            parts[node] = best
            part_strength[best] += strength[node]
            moving |= best != home
    return parts
