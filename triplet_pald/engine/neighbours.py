"""Each item's nearest items, in order. They are all that local cohesion needs, and take no n² memory.

Neighbours come from the rows of any matrix, exactly and in n² time, or from a search among points: SciPy's
k-d tree in few dimensions, and an inverted file of Faiss's k-means cells in many.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.kernels import inlined, kernel
from triplet_pald.engine.orders import NOISE, MatrixRows, as_floats
from triplet_pald.engine.parallel import ThreadRunner, map_rows, stop_if_abandoned

BEYOND = 127
"""The rank of every item that is not among an anchor's neighbours. All of them count as tied."""

MOST_NEIGHBOURS = 32
"""On sentence vectors and images, 32 to 64 neighbours give equally good groups, and the cost is quadratic."""

MOST_TREE_DIMENSIONS = 10
"""Beyond this a k-d tree visits most of its leaves, and matrix products are quicker."""

_DISTANCES_AT_ONCE = 1 << 21
_MOST_POINTS_COMPARED_IN_FULL = 10_000
_CANDIDATES = 2000
"""About how many points the inverted file compares with each point."""
_POINTS_PER_CELL = 200
"""In a large set. Smaller cells would find more neighbours, but their matrix products are slow."""
_MOST_CELLS_COMPARED_IN_FULL = 800
"""Beyond this, meeting the centres of a few regions saves enough to pay for finding those regions."""
_REGIONS_PROBED = 5
_FEWEST_STRIPS, _QUERIES_PER_STRIP = 8, 50_000
"""Tall strips of queries make large matrix products, and several are needed to share the work out."""
_TRAINING_POINTS_PER_CELL = 24
_TRAINING_ROUNDS = 5
_CENTRING_SAMPLE = 1000


class Neighbours(NamedTuple):
    """The nearest other items of each anchor, nearest first.

    Attributes
    ----------
    items
        items[x, j] is the position of x's neighbour number j.
    ranks
        Its dense rank in x's order: equal where tied, and 0 for a duplicate of x. A neighbour that ties with
        an item outside the list was chosen arbitrarily, and has the rank `BEYOND`.
    """

    items: NDArray[np.int32]
    ranks: NDArray[np.int8]


def neighbour_count(n: int) -> int:
    """Return how many neighbours each of `n` items gets.

    In a small set 32 neighbours would reach across several groups, so there the count grows as √n.

    >>> [neighbour_count(n) for n in (3, 16, 100, 1000)]
    [1, 5, 12, 32]
    """
    return max(1, min(MOST_NEIGHBOURS, int(1.25 * math.sqrt(n)), n // 2))


def ranked_neighbours(items: Ints, distances: Floats, own: Floats, count: int) -> Neighbours:
    """Turn each anchor's candidates into its `count` neighbours.

    Parameters
    ----------
    items, distances
        A row of candidates for each anchor, without the anchor, sorted by distance. One more than `count`
        tells whether the last neighbours tie with items outside the list.
    own
        Each anchor's distance from itself.
    """
    gaps = np.diff(distances, prepend=own[:, None])
    ranks = np.cumsum(gaps > NOISE * abs(distances), axis=1, dtype=np.int8)
    if ranks.shape[1] > count:
        last = ranks[:, -1:]
        # Where all candidates tie, an arbitrary few of them are still the best that is known.
        ranks = np.where((ranks == last) & (last > ranks[:, :1]), np.int8(BEYOND), ranks)
    return Neighbours(items[:, :count].astype(np.int32), np.ascontiguousarray(ranks[:, :count]))


def neighbours_of_rows(
    rows: MatrixRows, n: int, count: int | None = None, runner: ThreadRunner | None = None
) -> Neighbours:
    """Return the exact neighbours in an n × n matrix, of which only a few rows are held at a time.

    >>> line = np.array([0, 1, 3, 7])
    >>> distances = abs(line[:, None] - line)
    >>> neighbours_of_rows(lambda start, stop: distances[start:stop], 4, count=2).items.tolist()
    [[1, 2], [0, 2], [1, 0], [2, 1]]
    """
    runner, count = runner or ThreadRunner(), count or neighbour_count(n)
    height = max(16, _DISTANCES_AT_ONCE // n)
    (shared,) = runner.share([rows])
    calls = [(shared, start, min(start + height, n), count) for start in range(0, n, height)]
    strips = runner.gather(runner.run(_neighbours_of_strip, calls, "Neighbours"), "Neighbours")
    return Neighbours(*map(np.vstack, zip(*strips, strict=True)))


def neighbours_of_ranks(ranks: Ints, among: Ints | None = None) -> Neighbours:
    """Return the neighbours in complete orders, of all items or of those at the positions `among`."""
    if among is None:
        return neighbours_of_rows(lambda start, stop: ranks[start:stop, : len(ranks)], len(ranks))
    return neighbours_of_rows(lambda start, stop: ranks[np.ix_(among[start:stop], among)], len(among))


def _neighbours_of_strip(rows: MatrixRows, start: int, stop: int, count: int) -> Neighbours:
    block = as_floats(rows(start, stop))
    items, distances = _smallest_in_rows(block, start, min(count + 1, block.shape[1] - 1))
    return ranked_neighbours(items, distances, block.diagonal(start), count)


@kernel
def _smallest_in_rows(block: Floats, start: int, count: int) -> tuple[Ints, Floats]:
    """Return the columns and values of the `count` smallest entries of each row, off the diagonal, in order.

    Ties are broken by a hash of the pair. Broken by position, they would make the first few items everybody's
    neighbours, or string tied items into a line.
    """
    height, n = block.shape
    columns, values = np.zeros((height, count), np.int32), np.full((height, count), np.inf)
    for row in range(height):
        anchor = start + row
        for column in range(n):
            value = block[row, column]
            if value > values[row, -1] or column == anchor:
                continue
            place, lot = count, _lot(anchor, column)
            while place and (value, lot) < (values[row, place - 1], _lot(anchor, columns[row, place - 1])):
                place -= 1
            for later in range(count - 1, place, -1):
                columns[row, later], values[row, later] = columns[row, later - 1], values[row, later - 1]
            if place < count:
                columns[row, place], values[row, place] = column, value
    return columns, values


@inlined
def _lot(anchor: int, item: int) -> np.uint64:
    """Return a pseudo-random number for a pair, by multiplicative hashing with the golden ratio."""
    golden = np.uint64(0x9E3779B97F4A7C15)
    mixed = (np.uint64(anchor) * golden + np.uint64(item)) * golden
    return (mixed ^ (mixed >> np.uint64(29))) * golden


def neighbours_of_points(points: Floats, power: float = 2, runner: ThreadRunner | None = None) -> Neighbours:
    """Search for the neighbours of points, in far less than n² time.

    Parameters
    ----------
    points
        A row for each item.
    power
        The p of the Minkowski distance. Above `MOST_TREE_DIMENSIONS` it must be 2.
    runner
        Where the search runs.

    Returns
    -------
    Neighbours
        They are exact in few dimensions. In many, a large set misses some of its true neighbours.
    """
    runner, count = runner or ThreadRunner(), neighbour_count(len(points))
    # Each distinct point is searched for once. Thousands of copies would otherwise fill one leaf or cell.
    _, distinct, original = np.unique(_row_hashes(points), return_index=True, return_inverse=True)
    candidates = min(count + 2, len(distinct))
    if points.shape[1] <= MOST_TREE_DIMENSIONS:
        found, distances = _search_tree(points[distinct], candidates, power, runner)
    else:
        found, distances = _search_cells(points, distinct, candidates, runner)
    items, distances = _with_copies(found, distances, original, min(count + 1, len(points) - 1))
    return ranked_neighbours(items, distances, np.zeros(len(points), distances.dtype), count)


@kernel
def _row_hashes(points: Floats) -> Ints:
    """Return a 64-bit hash of each row (FNV-1a on whole values). Equal rows have equal hashes."""
    hashes = np.empty(len(points), np.uint64)
    for row in range(len(points)):
        mixed = np.uint64(0xCBF29CE484222325)
        for value in points[row]:
            # Adding zero turns −0 into 0.
            mixed = (mixed ^ np.float64(value + 0.0).view(np.uint64)) * np.uint64(0x100000001B3)
            mixed ^= mixed >> np.uint64(32)
        hashes[row] = mixed
    return hashes


@kernel
def _with_copies(found: Ints, distances: Floats, original: Ints, count: int) -> tuple[Ints, Floats]:
    """From the neighbours of the distinct points, list `count` for every item: first its own copies, then
    all copies of each neighbour in turn. `original` numbers each item's distinct point."""
    copies = np.argsort(original)
    ends = np.cumsum(np.bincount(original))
    items = np.empty((len(original), count), np.int32)
    item_distances = np.empty((len(original), count), distances.dtype)
    for anchor, own in enumerate(original):
        filled = 0
        for place in range(-1, found.shape[1]):
            point = own if place < 0 else found[own, place]
            if point == own and place >= 0:
                continue
            # Rounding can put a distinct point at 0 or below, and only a copy may have the distance 0.
            distance = 0.0 if place < 0 else max(distances[own, place], 1e-30)
            for copy in copies[ends[point - 1] if point else 0 : ends[point]]:
                if filled == count:
                    break
                if copy != anchor:
                    items[anchor, filled], item_distances[anchor, filled] = copy, distance
                    filled += 1
    return items, item_distances


def _search_tree(points: Floats, count: int, power: float, runner: ThreadRunner) -> tuple[Ints, Floats]:
    """Return each point's `count` nearest points, itself among them, and their distances."""
    from scipy.spatial import KDTree

    (tree,) = runner.share([KDTree(points)])
    height = _DISTANCES_AT_ONCE // 256
    calls = [(tree, start, start + height, count, power) for start in range(0, len(points), height)]
    strips = runner.gather(runner.run(_query_tree, calls, "Neighbours"), "Neighbours")
    return np.vstack([found for found, _ in strips]), np.vstack([distances for _, distances in strips])


def _query_tree(tree: Any, start: int, stop: int, count: int, power: float) -> tuple[Ints, Floats]:
    distances, found = tree.query(tree.data[start:stop], range(1, count + 1), p=power)
    return found.astype(np.int32), distances


def _search_cells(points: Floats, chosen: Ints, count: int, runner: ThreadRunner) -> tuple[Ints, Floats]:
    """Like `_search_tree` on `points[chosen]`, with squared distances, through an inverted file.

    K-means parts the points into cells, and each point is compared with the members of the few cells whose
    centres are nearest to it (its *probes*). Faiss's `IndexIVFFlat` does that one query at a time. Here all
    the queries that probe a cell are compared with it together, which makes the work a matrix product.
    """
    n = len(chosen)
    standard = _standardised(points, chosen)
    probes = _one_cell(n) if n <= _MOST_POINTS_COMPARED_IN_FULL else _nearest_cells(standard)
    by_cell = np.argsort(probes[:, 0], kind="stable")
    cell_starts = np.searchsorted(probes[by_cell, 0], np.arange(probes.max() + 2))
    probes, standard = probes[by_cell], standard[by_cell]
    (shared,) = runner.share([standard])
    found, distances = _nearest_in_cells(shared, shared, cell_starts, probes, count, runner, "Neighbours")
    in_given_order = np.argsort(by_cell)
    return by_cell.astype(np.int32)[found[in_given_order]], distances[in_given_order]


def _standardised(points: Floats, chosen: Ints) -> Floats:
    """Return `points[chosen]` as float32, with −‖x‖²/2 in a last column.

    They are centred and scaled to about 1 first, so that float32 loses little and cannot overflow.
    """
    sample = points[chosen[:_CENTRING_SAMPLE]]
    centre = np.median(sample, axis=0)
    scale = abs(sample - centre).max() or 1
    standard = np.empty((len(chosen), points.shape[1] + 1), np.float32)

    def fill(start: int, stop: int) -> None:
        block = (points[chosen[start:stop]] - centre) / scale
        standard[start:stop, :-1] = block
        standard[start:stop, -1] = -np.einsum("ij,ij->i", block, block) / 2

    map_rows(fill, len(chosen), rows=1024)
    return standard


def _one_cell(n: int) -> Ints:
    """Return the probes of `n` queries that are compared with every point."""
    return np.zeros((n, 1), np.int32)


def _nearest_cells(points: Floats) -> Ints:
    """Return each standardised point's probes, its own cell first.

    To compare every point with every cell's centre would take n² time, since cells keep their size. So a
    large set is first parted into *regions*, and a point meets only the centres in its nearest regions.
    """
    n, runner = len(points), ThreadRunner()
    # In a small set, finding the probes and searching them cost the same with this many cells.
    cells = max(int(1.5 * math.sqrt(n)), n // _POINTS_PER_CELL)
    regions = _one_cell(n)
    if cells > _MOST_CELLS_COMPARED_IN_FULL:
        middles = _centres(points, np.arange(n), math.isqrt(cells))
        whole = np.array([0, len(middles)])
        regions, _ = _nearest_in_cells(points, middles, whole, regions, _REGIONS_PROBED, runner, "Cells")
    members = [np.flatnonzero(regions[:, 0] == region) for region in range(regions.max() + 1)]
    centres = [_centres(points, some, math.ceil(cells * len(some) / n)) for some in members]
    region_starts = np.cumsum([0, *map(len, centres)])
    count = _CANDIDATES * cells // n
    return _nearest_in_cells(points, np.vstack(centres), region_starts, regions, count, runner, "Cells")[0]


def _centres(points: Floats, members: Ints, count: int) -> Floats:
    """Return `count` k-means centres of some standardised points, in the same form."""
    import faiss

    if not count:
        return points[:0]
    means = faiss.Kmeans(points.shape[1] - 1, count, niter=_TRAINING_ROUNDS, min_points_per_centroid=1)
    # The points come in the order of their hashes, so the first ones are a random sample.
    means.train(points[members[: count * _TRAINING_POINTS_PER_CELL], :-1])
    centres = np.asarray(means.centroids)
    return np.column_stack([centres, -(centres**2).sum(axis=1) / 2])


def _nearest_in_cells(
    queries: Any, points: Any, cell_starts: Ints, probes: Ints, count: int, runner: ThreadRunner, stage: str
) -> tuple[Ints, Floats]:
    """Return each query's `count` nearest points in the cells that it probes, and their squared distances.

    Both are standardised and shared with the `runner`, and `points` is sorted by cell. `stage` labels the
    progress.
    """
    from threadpoolctl import threadpool_limits

    n = len(probes)
    height = math.ceil(n / max(_FEWEST_STRIPS, n // _QUERIES_PER_STRIP))
    calls = [
        (queries, points, cell_starts, start, probes[start : start + height], count)
        for start in range(0, n, height)
    ]
    # The runner already has a task on each core.
    with threadpool_limits(1, user_api="blas"):
        strips = runner.gather(runner.run(_query_cells, calls, stage), stage)
    return np.vstack([found for found, _ in strips]), np.vstack([distances for _, distances in strips])


def _query_cells(
    all_queries: Floats, points: Floats, cell_starts: Ints, start: int, probes: Ints, count: int
) -> tuple[Ints, Floats]:
    """Search for the queries from `start` on, one for each row of `probes`."""
    import faiss

    faiss.omp_set_num_threads(1)  # This setting belongs to the calling thread.
    # With a last column of 1 in the queries, a product is q·x − ‖x‖²/2, which is highest for the nearest x.
    queries = all_queries[start : start + len(probes)].copy()
    squared_norms = -2 * queries[:, -1:]
    queries[:, -1] = 1
    best = faiss.ResultHeap(len(queries), count, keep_max=True)
    by_cell = np.argsort(probes, axis=None, kind="stable")
    cells, firsts = np.unique(probes.ravel()[by_cell], return_index=True)
    for cell, asking in zip(cells, np.split(by_cell // probes.shape[1], firsts[1:]), strict=True):
        stop_if_abandoned()
        first, last = cell_starts[cell], cell_starts[cell + 1]
        height = 1 + _DISTANCES_AT_ONCE // max(last - first, 1)
        for piece in (asking[k : k + height] for k in range(0, len(asking), height)):
            best.add_result_subset(piece, queries[piece] @ points[first:last].T, np.arange(first, last))
    best.finalize()
    # An outlier's cells may hold too few points.
    short = np.flatnonzero(best.I[:, -1] < 0)
    if len(short):
        best.D[short], best.I[short] = faiss.knn(queries[short], points, count, faiss.METRIC_INNER_PRODUCT)
    return best.I.astype(np.int32), squared_norms - 2 * best.D
