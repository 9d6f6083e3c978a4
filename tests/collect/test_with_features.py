"""Answers from a simulated rater who follows a criterion that the features only partly show."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import triplet_pald as tp

N = 120
IDS = [f"i{number}" for number in range(N + 12)]
CLUMP = np.arange(len(IDS)) % 12
KIND = dict(zip(IDS, CLUMP % 3, strict=True))
"""The features show twelve clumps, and nothing of how these make three kinds."""
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(5 * np.eye(12)[CLUMP], 0.5), IDS)


def rater(seed=0):
    random = np.random.default_rng(seed)

    def by_kind(anchor, left, right):
        alike = [option for option in (left, right) if KIND[option] == KIND[anchor]]
        return alike[0] if len(alike) == 1 and random.random() < 0.8 else (left, right)[random.integers(2)]

    return by_kind


def agreement(result):
    return adjusted_rand_score([KIND[item] for item in result.items], result.main_groups.fillna(0))


@pytest.fixture
def study():
    study = tp.Study()
    study.add_items(IDS[:N])
    return study


def test_a_few_answers_for_each_item_settle_the_groups_whatever_the_seed():
    totals = []
    for seed in range(5):
        study = tp.Study()
        study.add_items(IDS[:N])
        study.add_features(FEATURES[:N])
        totals.append(study.collect(rater(seed), budget=40 * N, until=0.9, progress=False).total)
    assert max(totals) < 6 * N


def test_collecting_stops_when_the_groups_are_settled_and_new_items_follow(study, tmp_path):
    study.add_features(FEATURES[:N])
    assert agreement(study.analyze()) < 0.4
    collected = study.collect(rater(), budget=40 * N, until=0.9)
    assert (collected.outcome, collected.total < 12 * N) == ("settled", True)
    # It must stop within twice the answers that the groups need.
    assert agreement(tp.analyze(study.triplets()[: collected.total // 2], features=FEATURES[:N])) < 0.9
    result, status = study.analyze(), study.status()
    assert agreement(result) > 0.85
    assert (status.settled >= 0.9, status.more_answers) == (True, 0)

    assigned = result.assign(FEATURES[N:])
    assert assigned["group"].tolist() == result.main_groups[IDS[:12]].tolist()
    study.export(tmp_path / "study.zip")
    assert adjusted_rand_score(tp.analyze(tmp_path / "study.zip").main_groups, result.main_groups) == 1

    with pytest.warns(UserWarning, match="no features yet"):
        study.add_items(IDS[N:])
        status = study.status()
    assert status.unplaced == 12
    assert status.more_answers > 0
    assert "placing the 12 items" in status.advice


def test_a_pooled_measure_serves_as_features_also_in_an_export(study, tmp_path):
    points = FEATURES[:N]
    study.collect(rater(), budget=10 * N, strategy="random")
    expected = study.analyze(features=points)
    study.collect(tp.by_vectors(points))
    study.collect(tp.by_vectors(points, "cityblock"), source="blocks")
    pooled = study.analyze(sources=["by_kind", "vectors"])
    pd.testing.assert_series_equal(pooled.main_groups, expected.main_groups)
    study.export(tmp_path / "answers.csv")
    for result in (
        study.analyze(sources="all"),
        tp.analyze(tmp_path / "answers.csv", sources=["by_kind", "blocks"]),
    ):
        assert result.answers == 10 * N
        assert agreement(result) > 0.85


def test_stored_answers_take_an_array_by_number_and_items_that_only_the_features_name():
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(14), (60, 1)), axis=1)[:, :3]
    points = np.arange(32.0).reshape(16, 2)
    result = tp.analyze(rows, columns=["anchor", "winner", "loser"], features=points)
    np.testing.assert_array_equal(result.fit.origin.features, points[result.items.astype(int)])
    assert len(result.items) == 16
    with pytest.raises(tp.TripletPaldError, match="no features for 1 item: '3'"):
        tp.analyze(rows, columns=["anchor", "winner", "loser"], features=pd.DataFrame(points).drop(3))


def test_a_rehearsal_starts_from_features_and_matches_them_to_labels_by_id():
    labels = pd.Series(KIND)[:60]
    rehearsal = tp.rehearse(labels=labels, features=FEATURES[::-1], budget=720, runs=1, progress=False)
    adaptive = rehearsal.table.query("strategy == 'adaptive'")
    assert adaptive["ari"].iloc[-1] > max(0.85, adaptive["ari"].iloc[0])
    assert "tie_f1" not in rehearsal.summary()
    with pytest.raises(tp.TripletPaldError, match="132 rows, and there are 20 items"):
        tp.rehearse(items=20, features=FEATURES.to_numpy())
