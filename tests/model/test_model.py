import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import triplet_pald as tp
from tests.simulated import clicker, clustered, honest, names, pairs, partition, survey
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.model import likelihood
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.fit import Fit
from triplet_pald.model.posterior import Draw
from triplet_pald.triplets import Choice, Source

DISTANCES = clustered(3, 8)


@pytest.fixture(scope="module")
def answers():
    return survey(24, [honest(DISTANCES)] * 15, 100)


@pytest.fixture(scope="module")
def result(answers):
    return tp.analyze(answers)


def test_sparse_answers_give_the_communities_with_their_uncertainty(result):
    assert (result.method, result.exact, result.answers) == ("model", False, 1500)
    assert adjusted_rand_score(np.arange(24) // 8, result.communities) == 1
    assert result.depths.mean() == pytest.approx(0.5)
    assert result.depths.between(result.depth_intervals.low, result.depth_intervals.high).all()
    assert (result.depth_intervals.high > result.depth_intervals.low).all()
    assert result.firmness.community.min() > 0.8
    ties, truth = result.strong_ties, pairs(tp.analyze_distances(DISTANCES))
    true = [frozenset((int(a[1:]), int(b[1:]))) in truth for a, b in zip(ties.a, ties.b, strict=True)]
    assert ties.confidence.between(0, 1, inclusive="neither").all()
    assert abs(ties.confidence.mean() - np.mean(true)) < 0.15
    assert not result.is_continuum
    assert result.quality.by_participant


def test_the_summary_says_which_method_and_why_and_how_far_to_trust_it(result):
    summary = " ".join(result.summary().split())
    for phrase in (
        "24 items form 3 groups.",
        "Method: model. It was chosen because",
        "coverage of",
        "Held-out accuracy",
        "Two halves of the participants",
    ):
        assert phrase in summary


def test_predictions_and_coordinates(result):
    assert result.predict(
        ["i00", "i00", "i00"], ["i01", "i20", "i00"], ["i20", "i01", "i05"]
    ).round().tolist() == [1, 0, 1]
    fitted = cdist(result.coordinates, result.coordinates)
    assert np.corrcoef(fitted.ravel(), DISTANCES.ravel())[0, 1] > 0.9
    assert result.focus("i00", "i01")[["i00", "i01", "i20"]].tolist() == [1, 1, 0]
    with pytest.raises(tp.TripletPaldError, match="no item 'eel'"):
        result.predict(["eel"], ["i00"], ["i01"])


def test_the_result_depends_on_the_answers_and_the_seed_alone(answers, result):
    shuffled = answers.select(np.random.default_rng(0).permutation(answers.rows))
    shuffled = shuffled.on_items(names(24)[::-1]).on_sources(answers.sources[::-1])
    renamed = tp.analyze(replace(shuffled, sources=tuple(Source(f"p{k}") for k in range(15))))
    assert renamed.quality == result.quality
    assert renamed.item_table.loc[result.items].equals(result.item_table)
    assert not tp.analyze(answers, seed=1).depth_intervals.equals(result.depth_intervals)


def test_direct_says_what_share_were_coin_flips():
    one = tp.Triplets.of("abcd", [0], [1], [2], [Choice.LEFT])
    assert "91.7% of the questions had no answer" in tp.analyze(one, method="direct").fit.why


def test_tie_answers_count(answers):
    gap = DISTANCES[answers.anchor, answers.left] - DISTANCES[answers.anchor, answers.right]
    tied = abs(gap) < 4
    result = tp.analyze(replace(answers, choice=np.where(tied, Choice.TIE, gap > 0).astype(np.int8)))
    ids = np.array(answers.items)
    predicted = result.predict(ids[answers.anchor], ids[answers.left], ids[answers.right])
    assert abs(predicted[tied] - 0.5).mean() < 0.1 < 0.35 < abs(predicted[~tied] - 0.5).mean()


def test_an_anchors_own_answers_overrule_the_geometry():
    random = np.random.default_rng(0)
    orders = DISTANCES[::2, ::2] * random.uniform(0.3, 1.7, (12, 12))
    result = tp.analyze(survey(12, [honest(orders, 0.9)] * 2, 15_000))
    a, left, right = np.array([random.permutation(12)[:3] for _ in range(2000)]).T
    predicted = result.predict(*np.array(names(12))[[a, left, right]])
    assert result.quality.own_spread > 0
    assert ((predicted > 0.5) == (orders[a, left] < orders[a, right])).mean() > 0.98


POPULARITY = np.random.default_rng(0).normal(0, 1.5, 24)


def favourites(questions, random):
    return (
        POPULARITY[questions.right] - POPULARITY[questions.left] > random.logistic(size=len(questions.left))
    ) * 1


@pytest.mark.parametrize("rater", [clicker, favourites, lambda questions, _: 0 * questions.left])
def test_answers_with_no_similarity_behind_them_have_no_structure(rater):
    result = tp.analyze(survey(24, [rater] * 15, 100))
    assert result.summary().startswith("No structure found")
    assert result.communities.isna().all()
    assert result.subcommunities.isna().all()
    assert result.strong_ties.empty
    assert result.isolated.empty
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["threshold"] is None


@pytest.mark.parametrize("count", [1, 2, 7, 30])
@pytest.mark.parametrize("n", [3, 4, 24])
def test_a_handful_of_answers_is_no_error(n, count):
    result = tp.analyze(survey(n, [clicker] * 2, count), method="model")
    assert result.answers == 2 * count
    assert result.summary()
    assert len(result.raters) == 2
    assert result.item_table.shape[0] == result.coordinates.shape[0] == n


def test_an_item_with_too_few_answers_is_unplaced_and_no_outlier(answers):
    about_it = np.flatnonzero((np.c_[answers.anchor, answers.left, answers.right] == 5).any(axis=1))
    result = tp.analyze(
        answers.select(np.setdiff1d(np.arange(answers.rows), about_it[3:])).on_items([*names(24), "new"])
    )
    assert list(result.communities.index[result.communities.isna()]) == ["i05", "new"]
    assert not {"i05", "new"} & set(result.isolated)
    assert "Too few answers to place i05 (3 answers) and new (0 answers)." in result.notes()
    assert result.predict(["new"], ["i00"], ["i01"]) == 0.5


def test_an_outlier_with_enough_answers_is_isolated():
    points = np.r_[np.random.default_rng(0).normal(size=(16, 3)), [[30, 0, 0]]]
    assert "i16" in tp.analyze(survey(17, [honest(cdist(points, points))] * 10, 200)).isolated


def test_sets_that_no_question_links_are_reported(answers):
    other = replace(answers, items=tuple(f"other {name}" for name in answers.items))
    result = tp.analyze(tp.Triplets.joined([answers, other]))
    assert [len(items) for items in result.linked_sets] == [24, 24]
    assert "No question links these 2 sets" in result.notes()[0]
    assert all(len({item[0] for item in group}) == 1 for group in partition(result.communities))


def test_a_continuum_is_called_one():
    line = np.linspace(0, 1, 40)
    assert tp.analyze(survey(40, [honest(abs(line[:, None] - line))] * 15, 200)).is_continuum


def test_two_results_are_compared(result):
    moved = DISTANCES[np.ix_(*[[23, *range(1, 23), 0]] * 2)]
    comparison = result.compare(tp.analyze(survey(24, [honest(moved)], 2000)))
    assert set(comparison.items.index[:2]) == {"i00", "i23"}
    assert 0.5 < comparison.ari < 0.9
    assert comparison.ari == pytest.approx(
        adjusted_rand_score(result.communities, comparison.second.communities)
    )
    assert comparison.tie_f1 == 2 * len(comparison.shared_strong_ties) / (
        len(result.strong_ties) + len(comparison.second.strong_ties)
    )
    assert result.compare(result).tie_f1 == 1


def test_the_adjusted_rand_index_is_scikit_learns():
    first, second = np.random.default_rng(0).integers(4, size=(2, 50))
    second[:25] = first[:25]
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize("link", list(likelihood.Link))
def test_the_gradient_matches_finite_differences(answers, link):
    evidence, random = Evidence.of(answers), np.random.default_rng(0)
    points, direction = random.normal(size=(2, 24, 16)).astype(np.float32)
    votes = evidence.votes(np.ones(15))
    work, gradient = likelihood.workspace(votes), np.empty_like(points)
    likelihood.measure_pairs(votes, points, work.squared)
    likelihood.apply_link(work.squared, int(link), 2.0, work.farness, work.growth)
    likelihood.score_questions(votes, 0.1, work)
    likelihood.coordinate_gradient(votes, points, work, gradient)
    behind, ahead = (
        evidence.log_likelihoods(
            Fit([Draw(points + step * direction, link, 2.0, 0.1)]).chance_of_answers(evidence)
        ).sum()
        for step in (-0.01, 0.01)
    )
    assert (gradient * direction).sum() == pytest.approx((ahead - behind) / 0.02, rel=0.01, abs=0.05)


def test_the_shapes_fall_into_their_families(shared_data):
    result = tp.analyze(shared_data / "surveys" / "shapes.salmon.csv.gz")
    assert adjusted_rand_score([name[0] + name[4] for name in result.items], result.subcommunities) > 0.7


def test_a_few_dozen_consistent_answers_show_structure():
    def consistent(questions, _):
        return (
            DISTANCES[::3, ::3][questions.anchor, questions.left]
            > DISTANCES[::3, ::3][questions.anchor, questions.right]
        ) * 1

    assert sum(tp.analyze(survey(8, [consistent], 60, seed)).structured for seed in range(6)) >= 5
