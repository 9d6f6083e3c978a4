import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import triplet_pald as tp
from tests import definition
from triplet_pald.engine import neighbours
from triplet_pald.engine.local import LocalPald
from triplet_pald.engine.neighbours import BEYOND, neighbours_of_points, neighbours_of_rows
from triplet_pald.fits import distances, from_distances

grid_points = st.integers(3, 9).flatmap(
    lambda n: arrays(np.int64, (n, 2), elements=st.integers(0, 4), fill=st.nothing())
)


def exact_neighbours(matrix, count=None):
    return neighbours_of_rows(lambda start, stop: matrix[start:stop], len(matrix), count)


def dense(local):
    return local.sparse_cohesion.toarray() + np.diag(local.self_cohesion)


def mixture(n, dimensions, groups, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(groups, size=n)
    return 1.5 * random.normal(size=(groups, dimensions))[labels] + random.normal(
        size=(n, dimensions)
    ), labels


@given(grid_points)
def test_with_every_item_as_a_neighbour_it_is_exact_pald_ties_and_duplicates_included(points):
    matrix = cdist(points, points, "sqeuclidean")
    local, exact = LocalPald(exact_neighbours(matrix, len(points) - 1)), tp.analyze_distances(matrix)
    np.testing.assert_allclose(dense(local), exact.cohesion, atol=1e-12)
    np.testing.assert_allclose(local.depths, exact.depths, atol=1e-12)
    assert sorted(zip(*local.strong_ties[:2], strict=True)) == list(
        zip(*exact.fit.strong_ties[:2], strict=True)
    )


@given(st.integers(0, 1000), st.integers(5, 14), st.integers(1, 4), st.booleans())
def test_with_few_neighbours_it_follows_the_local_definition(seed, n, count, symmetric):
    random = np.random.default_rng(seed)
    points = random.normal(size=(n, 3))
    matrix = cdist(points, points) * (1 if symmetric else random.uniform(1, 2, (n, n)))
    expected = np.array(definition.local_cohesion(matrix, count), float)
    np.testing.assert_allclose(dense(LocalPald(exact_neighbours(matrix, count))), expected, atol=1e-12)


def test_a_neighbour_that_ties_with_one_left_out_counts_as_beyond():
    line = np.array([0, 1, 5, -5, 9])
    assert exact_neighbours(abs(line[:, None] - line), 2).ranks[0].tolist() == [1, BEYOND]


@pytest.mark.parametrize("dimensions", [3, 40])
def test_a_search_finds_what_measuring_every_pair_does(dimensions):
    points = mixture(500, dimensions, 4)[0] * 1e30 + 1e33
    found, expected = neighbours_of_points(points), exact_neighbours(cdist(points, points))
    assert (found.items == expected.items).mean() > 0.995


@pytest.mark.parametrize("most_cells_without_regions", [800, 50])
def test_the_inverted_file_finds_nearly_all_neighbours_even_an_outliers(
    monkeypatch, most_cells_without_regions
):
    monkeypatch.setattr(neighbours, "_MOST_CELLS_COMPARED_IN_FULL", most_cells_without_regions)
    monkeypatch.setattr(neighbours, "_MOST_POINTS_COMPARED_IN_FULL", 100)
    monkeypatch.setattr(neighbours, "_CANDIDATES", 300)
    points = mixture(3000, 24, 30)[0]
    points[:40] *= 50
    found, expected = neighbours_of_points(points).items, exact_neighbours(cdist(points, points)).items
    assert np.mean([np.isin(row, true).mean() for row, true in zip(found, expected, strict=True)]) > 0.95
    assert all(len(set(row) - {anchor}) == 32 for anchor, row in enumerate(found.tolist()))


@pytest.mark.parametrize(
    ("metric", "options", "dimensions"),
    [
        ("cosine", {}, 20),
        ("correlation", {}, 20),
        ("cityblock", {}, 4),
        ("cityblock", {}, 20),
        ("minkowski", {"p": 3}, 4),
        ("seuclidean", {}, 20),
        ("mahalanobis", {}, 4),
    ],
)
def test_points_under_a_metric_give_what_their_matrix_does(metric, options, dimensions):
    from scipy.spatial.distance import pdist

    points = mixture(200, dimensions, 3)[0] * np.arange(1, dimensions + 1)
    of_points = tp.analyze_points(points, metric, method="local", **options)
    of_matrix = tp.analyze_distances(pdist(points, metric, **options), method="local")
    np.testing.assert_allclose(of_points.depths, of_matrix.depths, atol=2e-3)
    questions = [0, 1, 2, 3], [5, 1, 9, 7], [6, 8, 100, 7]
    assert of_points.predict(*questions).tolist() == of_matrix.predict(*questions).tolist()


def test_auto_is_local_for_many_items_and_says_so(monkeypatch):
    points, labels = mixture(300, 20, 5)
    assert tp.analyze_points(points).exact
    monkeypatch.setattr(from_distances, "MOST_ITEMS_EXACT_BY_DEFAULT", 299)
    result = tp.analyze_points(points)
    assert (result.method, result.exact) == ("local", False)
    assert adjusted_rand_score(labels, result.main_groups) == 1
    assert tp.analyze_points(points, method="exact").exact


def test_the_tables_of_a_local_result_agree_with_its_cohesion():
    result = tp.analyze_points(mixture(120, 3, 3)[0], method="local")
    cohesion = result.cohesion.to_numpy()
    mutual = np.minimum(cohesion, cohesion.T) * (1 - np.eye(120))
    np.testing.assert_allclose(result.depths, cohesion.sum(axis=1))
    np.testing.assert_allclose(result.outlier_scores, 1 - mutual.max(axis=1) / result.threshold)
    assert (
        result.strong_ties[["a", "b"]].to_numpy().tolist()
        == np.argwhere(np.triu(mutual) >= result.threshold).tolist()
    )
    a, b, weak = result.fit.weak_ties(2)
    assert len(a) >= 100
    assert (weak == mutual[a, b]).all()
    assert weak.max() < result.threshold


def test_the_groups_of_a_large_exact_result_do_not_wait_for_the_cubic_step(monkeypatch):
    points, labels = mixture(2100, 20, 6)
    monkeypatch.setattr("triplet_pald.fits.direct.PaldOfOrders", None)
    for result in (tp.analyze_points(points), tp.analyze_distances(cdist(points, points))):
        assert result.exact
        assert adjusted_rand_score(labels, result.main_groups) == 1
        assert result.groups(3).nunique() == 3


def test_bad_input_is_refused_with_its_cause(monkeypatch):
    points = mixture(50, 20, 2)[0]
    with pytest.raises(tp.TripletPaldError, match="'auto', 'exact' or 'local', not 'fast'"):
        tp.analyze_points(points, method="fast")
    points[7] = 0
    with pytest.raises(tp.TripletPaldError, match="Item 7 has no cosine distance"):
        tp.analyze_points(points, "cosine", method="local")
    monkeypatch.setattr(distances, "MAX_UNSEARCHABLE_POINTS", 49)
    with pytest.raises(tp.TripletPaldError, match="'canberra' every pair must be measured"):
        tp.analyze_points(points, "canberra", method="local")
