import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

import triplet_pald as tp
from tests.simulated import clustered, honest, survey
from triplet_pald.fits.grouping import distinctness
from triplet_pald.groups.gaps import _clean_gap, border_p_value


def gaps_of(result, groups=None):
    return distinctness(result.fit, result.fit.main_groups if groups is None else np.asarray(groups))


def planted(count, size, dimension, seed=0):
    centres = 7 * np.eye(count, dimension).repeat(size, axis=0)
    return centres + np.random.default_rng(seed).normal(size=centres.shape)


def test_the_chance_of_a_clean_gap_is_that_of_simulated_lines():
    spacings = np.random.default_rng(0).exponential(size=(200_000, 7))
    is_clean = spacings[:, 3] > np.maximum(spacings[:, :3].sum(axis=1), spacings[:, 4:].sum(axis=1))
    assert _clean_gap(3) == pytest.approx(is_clean.mean(), rel=0.03)


def test_a_border_at_the_widest_spacing_of_a_line_holds_the_level():
    claims = 0
    for line in np.sort(np.random.default_rng(0).random((300, 40))):
        claims += border_p_value(abs(line[:, None] - line), 5 + np.diff(line)[4:-4].argmax()) <= 0.05
    assert claims <= 15


@pytest.mark.parametrize("dimension", [1, 2, 5, 20])
@pytest.mark.parametrize("shape", ["normal", "uniform"])
def test_one_cloud_has_no_distinct_group(shape, dimension):
    found = gaps_of(tp.analyze_points(getattr(np.random.default_rng(1), shape)(size=(150, dimension))))
    assert found.is_continuum
    assert not found.distinct.any()


@pytest.mark.parametrize("method", ["exact", "local"])
@pytest.mark.parametrize("points", [planted(4, 25, 20), make_moons(300, noise=0.05, random_state=0)[0]])
def test_planted_groups_and_moons_are_distinct(points, method):
    result = tp.analyze_points(points, method=method)
    found = gaps_of(result)
    assert found.p_values[np.bincount(result.fit.main_groups) > 1].max() < 0.01
    assert not found.is_continuum


def test_only_the_orders_count():
    points, shuffled = planted(3, 12, 5), np.random.default_rng(0).permutation(36)
    groups, distances = np.arange(36) // 12 + 1, cdist(points, points)
    expected = gaps_of(tp.analyze_points(points), groups).p_values
    assert gaps_of(tp.analyze_similarities(np.exp(-distances)), groups).p_values == pytest.approx(expected)
    assert gaps_of(tp.analyze_points(points[shuffled]), groups[shuffled]).p_values == pytest.approx(expected)


def test_the_halves_of_a_group_are_not_distinct_but_its_neighbour_is():
    points = planted(2, 40, 2)
    groups = np.where(np.arange(80) < 40, 7, np.where(points[:, 0] > 0, 2, 4))
    assert np.flatnonzero(gaps_of(tp.analyze_points(points), groups).distinct).tolist() == [7]


def test_a_few_items_between_two_slices_leave_no_gap():
    line = np.arange(44.0)[:, None]
    assert gaps_of(tp.analyze_points(line), [1] * 18 + [3] * 4 + [4] * 4 + [2] * 18).is_continuum


def test_two_sliced_lines_far_apart_are_not_one_continuum():
    found = gaps_of(tp.analyze_points(np.r_[0:40, 500:540][:, None]), np.arange(80) // 20 + 1)
    assert not found.distinct.any()
    assert not found.is_continuum


def test_noisy_answers():
    result = tp.analyze(survey(24, [honest(clustered())], 2400))
    assert gaps_of(result, np.arange(24) // 8 + 1).distinct[1:].all()
    sizes = np.arange(10.0)
    assert gaps_of(tp.analyze(survey(10, [honest(abs(sizes[:, None] - sizes))], 600))).is_continuum
