from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy
from scipy.sparse import diags_array
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import triplet_pald as tp
from tests.simulated import partition
from triplet_pald.groups import affinity, persistence
from triplet_pald.groups.hierarchy import _levels_between
from triplet_pald.groups.louvain import graph_of

METHODS = ["exact", "local"]


def count(groups):
    return int((groups.value_counts() > 1).sum())


def divides(finer, coarser):
    return (coarser.groupby(finer).nunique() == 1).all()


def nested_blobs(seed=0, families=4, kinds=5, size=20):
    random = np.random.default_rng(seed)
    kind = np.repeat(np.arange(families * kinds), size)
    centres = 40 * random.normal(size=(families, 12)).repeat(kinds, 0) + 4 * random.normal(
        size=(families * kinds, 12)
    )
    return centres[kind] + random.normal(size=(len(kind), 12)), kind // kinds, kind


@settings(max_examples=40)
@given(
    st.integers(3, 40).flatmap(
        lambda n: arrays(np.int64, (n, 2), elements=st.integers(0, 12), fill=st.nothing())
    ),
    st.sampled_from(METHODS),
)
def test_levels_cuts_and_linkage_are_one_tree(points, method):
    result = tp.analyze_points(points, method=method)
    levels, linkage = result.levels, result.linkage
    assert list(levels.columns) == sorted({count(levels[k]) for k in levels})
    assert levels[count(result.main_groups)].tolist() == result.main_groups.tolist()
    assert hierarchy.is_valid_linkage(linkage) and hierarchy.is_monotonic(linkage)

    cuts = {k: result.groups(k) for k in range(1, levels.columns[-1] + 1)}
    assert [count(groups) for groups in cuts.values()] == list(cuts)
    assert all(divides(finer, coarser) for coarser, finer in pairwise(cuts.values()))
    assert all(partition(cuts[k]) == partition(levels[k]) for k in levels)
    for groups in cuts.values():
        assert divides(pd.Series(map(tuple, points)), groups), "duplicates were parted"
        of_scipy = hierarchy.fcluster(linkage, groups.nunique(), "maxclust")
        assert adjusted_rand_score(groups, of_scipy) == 1


@pytest.mark.parametrize("method", METHODS)
def test_groups_within_groups_are_found_at_both_levels(method):
    points, family, kind = nested_blobs()
    result = tp.analyze_points(points, method=method)
    assert adjusted_rand_score(kind, result.main_groups) == 1
    assert adjusted_rand_score(family, result.groups(4)) == 1


@pytest.mark.parametrize(("size", "dimensions"), [(12, 5), (20, 20), (50, 20)])
def test_plain_groups_are_whole_and_apart_even_where_the_communities_are_not(size, dimensions):
    labels, agreements = np.repeat(np.arange(3), size), []
    for seed in range(4):
        noise = np.random.default_rng(seed).normal(size=(len(labels), dimensions))
        result = tp.analyze_points(8 / np.sqrt(2) * np.eye(dimensions)[labels] + noise)
        assert adjusted_rand_score(labels, result.main_groups) == 1
        agreements.append(adjusted_rand_score(labels, result.communities))
    assert min(agreements) < 0.95


def test_many_small_groups_that_the_strong_ties_merge_are_told_apart():
    points, labels = datasets.make_blobs(1800, 24, centers=120, center_box=(-2.2, 2.2), random_state=0)
    result = tp.analyze_points(points)
    assert adjusted_rand_score(labels, result.main_groups) > 0.95
    assert adjusted_rand_score(labels, result.subcommunities) < 0.6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("data", "least"),
    [
        # These two are what the subcommunities reach.
        (datasets.load_digits(return_X_y=True), 0.877),
        ((scale(datasets.load_wine().data), datasets.load_wine().target), 0.625),
        (datasets.make_moons((500, 300), noise=0.06, random_state=77), 0.98),
        (datasets.make_circles(900, noise=0.04, factor=0.5, random_state=77), 0.98),
        (datasets.make_blobs([700, 150, 40], 6, cluster_std=[1.5, 1, 0.5], random_state=77), 0.95),
    ],
)
def test_classic_sets(data, least, method):
    assert adjusted_rand_score(data[1], tp.analyze_points(data[0], method=method).main_groups) >= least


@pytest.mark.parametrize(
    "name", ["eight-points", "sixteen-points", "varying-density", "languages", "cultures", "aggregation"]
)
def test_the_main_groups_of_the_reference_sets_are_their_communities(shared_data, name):
    folder = shared_data / "reference" / name
    has_points = (folder / "points.csv").exists()
    table = pd.read_csv(folder / ("points.csv" if has_points else "distances.csv"), index_col=0)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(table))
        result = (
            tp.analyze_points(table.iloc[order])
            if has_points
            else tp.analyze_distances(table.iloc[order, order])
        )
        assert result.main_groups.tolist() == result.communities.tolist()


@pytest.mark.parametrize(("name", "least"), [("banking77", 0.57), ("clinc150", 0.72)])
def test_intents_are_found_from_sentence_vectors(shared_data, name, least):
    texts = pd.read_csv(shared_data / "texts" / f"{name}.csv")
    result = tp.analyze_points(np.load(shared_data / "texts" / f"{name}.minilm.npy"), "cosine")
    assert adjusted_rand_score(texts["intent"], result.main_groups) >= least


def test_only_the_orders_count_not_the_distances_nor_the_order_of_the_items():
    points = pd.DataFrame(
        datasets.load_digits().data[:400] + np.random.default_rng(0).normal(0, 0.1, (400, 64))
    )
    plain = tp.analyze_points(points).levels
    stretched = tp.analyze_distances(np.expm1(cdist(points, points) / 10)).levels
    shuffled = tp.analyze_points(points.sample(frac=1, random_state=0)).levels
    for other in (stretched, shuffled):
        assert [partition(other[k]) for k in other] == [partition(plain[k]) for k in plain]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dimensions", [2, 30])
def test_hundreds_of_copies_are_one_group(method, dimensions):
    labels = np.repeat(np.arange(4), [300, 150, 60, 40])
    result = tp.analyze_points(np.random.default_rng(0).normal(size=(4, dimensions))[labels], method=method)
    assert adjusted_rand_score(labels, result.main_groups) == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_rater_who_only_knows_same_or_different_gives_the_classes(method):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(6), [120, 80, 30, 10, 5, 5]))
    matrix = (1 + (labels[:, None] != labels)) * (1 - np.eye(len(labels)))
    assert adjusted_rand_score(labels, tp.analyze_distances(matrix, method=method).main_groups) == 1


def test_moving_blocks_of_a_large_graph_finds_the_same_groups(monkeypatch):
    points, labels = datasets.make_blobs([900, 700, 500, 300, 100], 16, random_state=3)
    monkeypatch.setattr(persistence, "LARGE_GRAPH", 100)
    monkeypatch.setattr(affinity, "LARGE_GRAPH", 100)
    assert adjusted_rand_score(labels, tp.analyze_points(points, method="local").main_groups) == 1


@pytest.mark.parametrize("asked", [0, -1, 10_000])
def test_a_number_of_groups_that_does_not_exist_gives_the_range(asked):
    result = tp.analyze_points(nested_blobs()[0])
    with pytest.raises(tp.TripletPaldError, match=f"from 1 to {result.levels.columns[-1]}"):
        result.groups(asked)
    with pytest.raises(tp.TripletPaldError, match="whole number"):
        result.groups(2.5)


def test_noisy_answers_give_the_same_two_levels():
    points, family, kind = nested_blobs(families=2, kinds=3, size=10)
    random = np.random.default_rng(0)
    ranks = cdist(points, points).argsort().argsort()
    anchor, left, right = np.array([random.choice(60, 3, replace=False) for _ in range(9000)]).T
    picks_left = random.random(9000) < 1 / (1 + (ranks[anchor, left] / ranks[anchor, right]) ** 2.5)
    winner, loser = np.where(picks_left, [left, right], [right, left])
    result = tp.analyze(pd.DataFrame({"anchor": anchor, "winner": winner, "loser": loser}))
    order = result.items.astype(int)
    assert result.method == "model"
    assert adjusted_rand_score(kind[order], result.groups(6)) > 0.9
    assert adjusted_rand_score(family[order], result.groups(2)) == 1


def test_levels_lie_between_counts_whose_product_exceeds_32_bits():
    nodes = np.arange(100_000, dtype=np.int32)
    # Each four nodes are two close pairs, with a weak edge between them.
    links = diags_array(np.resize(np.float32([1, 0.01, 1, 0]), len(nodes) - 1), offsets=1).tocsr()
    graph = graph_of(links + links.T, np.ones(len(nodes)))
    (level,) = _levels_between(graph, nodes // 4)
    assert level.tolist() == (nodes // 2).tolist()
