import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import triplet_pald as tp
from tests.simulated import Judge, honest, names, survey

POINTS, BLOB = make_blobs(70, centers=[[0, 0], [12, 0], [0, 12]], random_state=1)
POINTS[0], POINTS[69] = (40, 40), (-40, 30)
DISTANCES = cdist(POINTS, POINTS)
"""Items 60 to 69 are new. The first and the last are far from all."""


@pytest.fixture(scope="module", params=["exact", "model"])
def result(request):
    if request.param == "exact":
        return tp.analyze_points(pd.DataFrame(POINTS[:60], names(60)))
    return tp.analyze(survey(60, [honest(DISTANCES[:60, :60])], 12_000))


def test_a_few_labels_spread_along_the_strong_ties(result):
    spread = result.spread_labels({item: f"blob {BLOB[int(item[1:])]}" for item in result.representatives})
    assert list(result.subcommunities[result.representatives]) == list(result.representatives.index)
    assert set(spread.index[spread.isna()]) == set(result.isolated)
    assert (spread == [f"blob {blob}" for blob in BLOB[:60]]).mean() > 0.85
    assert pd.isna(spread["i00"])


def test_ratings_spread_and_the_given_ones_stay(result):
    given = {name: POINTS[k, 0] for k, name in enumerate(names(60)) if k % 4 == 1}
    spread = result.spread_ratings(given)
    assert spread[list(given)].to_dict() == given
    assert (spread - POINTS[:60, 0]).abs().mean() < 1
    with pytest.raises(tp.TripletPaldError, match="'i01' is not a finite number"):
        result.spread_ratings({"i01": "high"})


def test_the_far_item_scores_highest_as_an_outlier(result):
    assert result.outlier_scores.idxmax() == "i00"
    assert result.outlier_scores["i00"] > 0 > result.outlier_scores.median()


def test_a_new_item_is_placed_with_a_few_calls(result):
    judges = [Judge(DISTANCES) for _ in range(10)]
    placed = [result.place(f"i{60 + k}", judge, budget=25) for k, judge in enumerate(judges)]
    assert all(each.calls == len(judge.calls) <= 25 for each, judge in zip(placed, judges, strict=True))
    assert placed[-1].isolated
    assert [BLOB[int(each.nearest[0][1:])] for each in placed[:-1]] == BLOB[60:69].tolist()
    assert np.mean([each.community == result.communities[each.nearest[0]] for each in placed[:-1]]) > 0.7


def test_vectors_place_a_new_item_exactly(result):
    oracle = tp.by_vectors(dict(zip(names(70), POINTS, strict=True)))
    for new in range(60, 70):
        refitted = tp.analyze_points(pd.DataFrame(POINTS[[*range(60), new]], [*names(60), "new"]))
        placed = result.place(f"i{new}", oracle)
        assert set(placed.strong_ties) == set(refitted.graph()["new"])
        assert placed.nearest == [names(60)[k] for k in DISTANCES[new, :60].argsort()[:3]]


def test_an_oracle_that_reads_texts_needs_the_new_one():
    study = tp.Study()
    study.add_items({name: f"text of {name}" for name in "abcd"})
    study.collect(tp.by_vectors([0, 1, 5, 7]))
    with pytest.raises(tp.TripletPaldError, match="text="):
        study.analyze().place("e", tp.by_embedding("never loaded"))
