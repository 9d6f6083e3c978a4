import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import triplet_pald as tp
from triplet_pald.applications.assigning import classify
from triplet_pald.features import FeatureSpace

CENTRES = 9 * np.eye(3) + 1


def blobs(count, seed, spread=1.0):
    kinds = np.arange(count) % 3
    return np.random.default_rng(seed).normal(CENTRES[kinds], spread), kinds


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "seuclidean", lambda a, b: abs(a - b).max()])
def test_new_points_join_their_groups_and_strangers_get_little_confidence(metric):
    result = tp.analyze_points(blobs(90, 0)[0], metric).with_groups(3)
    new, kinds = blobs(60, 1)
    assigned = result.assign(new)
    assert assigned["group"].tolist() == result.main_groups[kinds].tolist()
    assert (assigned["nearest"] % 3 == kinds).all()
    assert assigned["confidence"].median() > 0.95
    assert result.assign([[500, 0, 0]])["confidence"].item() < 0.5


def test_the_confidence_is_calibrated_where_the_features_only_partly_show_the_groups():
    (points, kinds), (new, truth) = blobs(1500, 0, spread=6), blobs(6000, 1, spread=6)
    groups, confidence, _ = classify(points, kinds, np.ones(len(kinds)), new, FeatureSpace())
    by_fifth = pd.DataFrame({"right": groups == truth, "confidence": confidence})
    by_fifth = by_fifth.groupby(pd.qcut(confidence, 5)).mean()
    np.testing.assert_allclose(by_fifth["confidence"], by_fifth["right"], atol=0.06)
    assert by_fifth["right"].iloc[0] < 0.6 < 0.85 < by_fifth["right"].iloc[-1]


def test_a_criterion_that_the_distances_hardly_show_is_learnt_and_none_is_made_up():
    points, new = np.random.default_rng(0).normal(size=(2, 600, 100))
    found = classify(points, points[:, 0] > 0, np.ones(600), new, FeatureSpace())
    assert np.mean(found.groups == (new[:, 0] > 0)) > 0.85
    unrelated = classify(points, np.arange(600) % 4, np.ones(600), new, FeatureSpace())
    assert unrelated.confidence.mean() == pytest.approx(0.25, abs=0.05)


@settings(max_examples=10)
@given(scale=st.floats(1e-3, 1e3), shift=st.floats(-1e4, 1e4), first=st.integers(1, 20))
def test_units_and_the_other_new_items_do_not_matter(scale, shift, first):
    points, new = blobs(45, 0)[0], blobs(20, 1, spread=3)[0]
    expected = tp.analyze_points(points).assign(new).head(first)
    found = tp.analyze_points(points * scale + shift).assign(new[:first] * scale + shift)
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)


def test_copies_of_known_points_take_their_groups():
    result = tp.analyze_points(np.repeat(CENTRES, 40, axis=0))
    assigned = result.assign(CENTRES)
    assert assigned["group"].tolist() == result.main_groups[[0, 40, 80]].tolist()
    assert assigned["confidence"].min() > 0.95


def test_columns_go_by_name_and_bad_features_are_refused(cli, tmp_path):
    table = pd.DataFrame(blobs(45, 0)[0], [f"p{k}" for k in range(45)], ["x", "y", "z"])
    result = tp.analyze_points(table)
    new = pd.DataFrame(CENTRES, ["a", "b", "c"], ["x", "y", "z"])
    expected = result.assign(new)
    pd.testing.assert_frame_equal(result.assign(new[["y", "z", "x"]]), expected)
    for bad, message in (
        (new[["x", "y"]], "2 features each, and the others have 3"),
        (new.rename(columns={"z": "w"}), "lack the column 'z'"),
        (new.replace(10, np.nan), "a has nan"),
        (new.head(0), "no new items"),
        (["a text"], "did not come from a known model"),
    ):
        with pytest.raises(tp.TripletPaldError, match=message):
            result.assign(bad)
    with pytest.raises(tp.TripletPaldError, match="no features"):
        tp.analyze_distances([1, 2, 3]).assign(new)

    table.to_csv(tmp_path / "points.csv")
    new.to_csv(tmp_path / "new.csv")
    printed = cli("assign", tmp_path / "points.csv", "--vectors", tmp_path / "new.csv").stdout
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed), index_col=0), expected, check_dtype=False)
