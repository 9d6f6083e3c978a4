from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist, squareform

import triplet_pald as tp
from tests import definition
from triplet_pald.triplets import Choice

sizes = st.integers(3, 9)
grid_points = sizes.flatmap(lambda n: arrays(np.int64, (n, 2), elements=st.integers(0, 4), fill=st.nothing()))


@st.composite
def matrices(draw, lowest=0):
    """Asymmetric, with many ties, and with duplicates where `lowest` is 0."""
    n = draw(sizes)
    elements = st.integers(lowest, draw(st.sampled_from([2, 5, 1000])))
    return draw(arrays(np.int64, (n, n), elements=elements, fill=st.nothing())) * (1 - np.eye(n, dtype=int))


@st.composite
def vote_lists(draw):
    n = draw(st.integers(3, 6))
    answer = st.tuples(st.permutations(range(n)), st.sampled_from(["left", "left", "right", "tie"]))
    return n, [
        (*order[:3], choice)
        for order, choice in draw(st.lists(answer, min_size=draw(st.sampled_from([1, 30])), max_size=90))
    ]


def triplets_of(n, answers):
    anchor, left, right, choice = zip(*answers, strict=True)
    return tp.Triplets.of(
        [f"i{k}" for k in range(n)], anchor, left, right, [Choice[c.upper()] for c in choice]
    )


@given(matrices())
def test_asymmetric_matrices(d):
    result = tp.analyze_distances(d)
    definition.assert_matches(result, *definition.of_distances(d))
    assert np.flatnonzero(result.focus(0, 2)).tolist() == definition.focus(d, 0, 2)


@given(matrices())
def test_symmetric_matrices_in_every_form(d):
    d = np.maximum(d, d.T)
    expected = definition.of_distances(d)
    definition.assert_matches(tp.analyze_distances(d), *expected)
    definition.assert_matches(tp.analyze_distances(squareform(d) * 0.1), *expected)
    definition.assert_matches(tp.analyze_distances(d + 2**60 * (d > 0)), *expected)
    definition.assert_matches(tp.analyze_similarities(7 - d), *expected)
    definition.assert_matches(tp.analyze_similarities(0.7 - d * 0.1), *expected)


@given(grid_points, st.sampled_from([0.1, 1e-12, 3.7e9]), st.sampled_from([0, 0.3, 1000]))
def test_points_with_ties_and_duplicates_in_any_units(points, unit, shift):
    exact = cdist(points, points, "sqeuclidean").astype(int)
    definition.assert_matches(tp.analyze_points((points + shift) * unit), *definition.of_distances(exact))


@pytest.mark.parametrize("n", [17, 33, 49, 67])
@pytest.mark.parametrize("levels", [6, 3000, 10**8])
@pytest.mark.parametrize("symmetric", [True, False])
def test_sizes_around_the_edges_of_vectors_and_tiles(n, levels, symmetric):
    d = np.random.default_rng(n).integers(1, levels, (n, n)) * (1 - np.eye(n, dtype=int))
    d = np.maximum(d, d.T) if symmetric else d
    definition.assert_matches(tp.analyze_distances(d), *definition.of_distances(d.tolist()))


@given(matrices(lowest=1))
def test_orders_that_come_from_no_distance(d):
    n = len(d)
    answers = [
        (a, y, z, "left" if d[a, y] < d[a, z] else "right" if d[a, y] > d[a, z] else "tie")
        for a in range(n)
        for y, z in combinations(set(range(n)) - {a}, 2)
    ]
    result = tp.analyze(triplets_of(n, answers))
    assert result.exact
    assert result.method == "direct"
    definition.assert_matches(result, *definition.Votes(n, answers).cohesion_and_threshold())


@given(vote_lists())
def test_votes_with_gaps_and_contradictions(case):
    votes = definition.Votes(*case)
    result = tp.analyze(triplets_of(*case), method="direct")
    definition.assert_matches(result, *votes.cohesion_and_threshold())
    np.testing.assert_allclose(result.focus("i0", "i2"), np.array(votes.membership(0, 2), float), atol=1e-12)
    assert result.predict(["i1"], ["i2"], ["i0"])[0] == pytest.approx(votes.support(2, 0, 1))


@pytest.mark.parametrize("levels", [2, 128, 129])
def test_focus_sizes_of_many_items_at_few_distances(levels):
    """Up to 128 ranks are counted in bytes, and 129 no longer fit."""
    n = 1031
    d = squareform(np.random.default_rng(levels).integers(1, levels, n * (n - 1) // 2))
    sizes = tp.analyze_distances(d).fit.engine.focus_sizes()
    for x in (0, 191, 192, 700, n - 1):
        in_focus = (d[x] <= d[x][:, None]) | (d <= d[x][:, None])
        assert sizes[x].tolist() == in_focus.sum(axis=1).tolist()
