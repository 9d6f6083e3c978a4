import pickle
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit

import triplet_pald as tp
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.fits.from_answers import AnalysisOptions, fit_answers
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.groups.partitions import Partitions
from triplet_pald.model.contest import Contest
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.feature_prior import FeaturePrior, ItemFeatures, item_features
from triplet_pald.model.item_kind_tree import FAR, AnswersByItem, KindPrior, TreeState, kind_prior, sweep
from triplet_pald.model.item_kinds import KindChain, KindFit
from triplet_pald.sampling.item_kind_questions import ranked_kind_questions
from triplet_pald.sampling.sampler import newcomers, next_option_sets
from triplet_pald.sampling.simulation import label_rater, simulate_study, simulated_rater
from triplet_pald.sampling.uniform import random_questions

N = 96
TOPICS = np.arange(N) % 8
KINDS = TOPICS % 4
FEATURES = 1.5 * np.eye(8)[TOPICS] + 0.3 * np.random.default_rng(0).normal(size=(N, 8))


def agreement(result, labels=KINDS):
    return adjusted_rand(result.main_groups.to_numpy(int, na_value=0), labels)


@pytest.fixture(scope="module")
def answers():
    return simulate_study(label_rater(KINDS), 8 * N, np.random.default_rng(0), features=FEATURES)


@pytest.fixture(scope="module")
def result(answers):
    return tp.analyze(answers, features=FEATURES)


def test_the_groups_follow_the_raters_criterion_and_not_the_features_finer_one(result):
    assert agreement(tp.analyze_points(FEATURES)) < 0.7
    assert agreement(result) > 0.95
    assert result.fit.judged_by_kind
    assert result.fit.feature_weight > 0.8
    assert result.fit.group_certainty > 0.9
    assert result.fit.answers_needed_for_groups(0.85) == 0


def test_items_that_nobody_was_asked_about_add_their_share_to_the_forecast():
    points = 4 * np.eye(3)[np.arange(21) % 3] + np.random.default_rng(0).normal(0, 0.3, (21, 3))
    asked = simulate_study(simulated_rater(cdist(points, points), "distance"), 840, np.random.default_rng(0))
    fit = tp.analyze(asked.on_items([*asked.items, "a", "b", "c", "d"])).fit
    assert fit.group_certainty < 0.9 and len(fit.placed) == 21
    # The others' groups are settled, by 40 answers each.
    assert fit.answers_needed_for_groups(0.9) == 4 * 40


def test_two_kinds_in_one_of_the_features_groups_can_part_in_one_step():
    random, kinds = np.random.default_rng(0), np.arange(480) % 6
    centres = 7 * np.eye(8)[:6]
    centres[1] = centres[0] + 3.5 * np.eye(8)[7]
    features = ItemFeatures(centres[kinds] + random.normal(size=(480, 8)), np.arange(480))
    assert adjusted_rand(features.hierarchy.main, np.maximum(kinds, 1)) > 0.95
    prior, nodes = kind_prior(480, features), np.arange(480)
    for _ in range(prior.main_level - 1):
        nodes = prior.own[nodes]
    # Just below the main level, each of the two kinds is nearly one node.
    assert adjusted_rand(nodes[kinds < 2], kinds[kinds < 2]) > 0.7


def test_a_result_by_kind_claims_no_test_of_gaps(result):
    assert "of one kind with another was at most 0.05, and 4 were." in result.methods()
    assert "unimodal" not in result.methods()


def test_a_result_by_kind_has_levels_and_survives_pickling(result):
    assert agreement(pickle.loads(pickle.dumps(result))) == agreement(result)
    assert adjusted_rand(result.groups(8).to_numpy(int), TOPICS) > 0.8
    assert result.depths.mean() == pytest.approx(0.5)


def test_renaming_the_items_changes_no_draw(answers):
    early = answers[: 2 * N]
    renamed = early.renamed([f"item {N - number}" for number in range(N)])
    one, other = (tp.analyze(each, features=FEATURES).fit for each in (early, renamed))
    assert 0 < one.group_certainty == other.group_certainty < 1
    np.testing.assert_array_equal(one.firmness["group"], other.firmness["group"])


def test_large_groups_that_may_be_one_kind_are_asked_about_before_doubtful_items():
    # Of four groups of 1,000, one draw in ten merges the first two. The last 20 could be in two groups.
    items = np.arange(4000)
    draws = np.tile(items // 1000, (20, 1))
    draws[:2, 1000:2000] = 0
    draws[::2, -20:] = 2
    evidence = Evidence.of(tp.Triplets.of(map(str, items), [0], [1], [2], [0]), order=items)
    fit = KindFit(draws, sharpness=2.2, slope=0, feature_weight=1)
    ranked = ranked_kind_questions(fit, evidence, 400, np.random.default_rng(0), items)
    assert all({0, 1} <= set(question // 1000) for question in ranked.T[:3])
    assert (ranked[0, :40] >= 3980).sum() >= 10


def test_the_triplets_of_one_ranking_are_not_independent_evidence_of_kinds():
    # Items 0 to 9 are one kind and 10 to 19 another. Item 20 picks item 0 over seven of the other kind.
    items, kinds = [str(item) for item in range(21)], np.arange(20) // 10
    known = simulate_study(label_rater(kinds, 0.8), 1500, np.random.default_rng(0), adaptive=False)
    once = tp.Triplets.from_answers(
        items, AnswerKind.RANKED, [20], [[0, *range(10, 17)]], [[0]], answer=[1500]
    )
    seven_times = tp.Triplets.of(items, [20] * 7, 0, range(10, 17), 0, answer=range(1500, 1507))

    def chance_of_joining(last):
        evidence = Evidence.of(known.on_items(items).followed_by(last), order=np.arange(21))
        chain = KindChain(kind_prior(21, None), evidence, np.zeros(evidence.rows), np.random.default_rng(0))
        return chain.advance(400).partitions.together(np.array([20]), np.array([0]))[0]

    assert 0.6 < chance_of_joining(once) < 0.96 < chance_of_joining(seven_times)


def test_features_prove_their_worth_within_two_batches_even_among_many_kinds():
    kinds = np.arange(400) // 5
    random = np.random.default_rng(0)
    features = random.normal(size=(80, 30))[kinds] + random.normal(size=(400, 30))
    for adaptive in (True, False):
        answers = simulate_study(label_rater(kinds), 140, random, features=features, adaptive=adaptive)
        known = item_features(features, answers.items)
        assert Contest(Evidence.of(answers, order=known.order), known, random).features_tell == adaptive


def test_few_answers_do_not_spoil_the_features_and_claim_little(answers):
    early = tp.analyze(answers[:30], features=FEATURES)
    assert agreement(early) > agreement(tp.analyze_points(FEATURES)) - 0.03
    assert early.fit.group_certainty < 0.7


def test_answers_overrule_features_that_do_not_show_their_criterion():
    across = np.arange(N) // 32
    answers = simulate_study(label_rater(across), 20 * N, np.random.default_rng(0), features=FEATURES)
    result = tp.analyze(answers, features=FEATURES)
    assert agreement(result, across) > 0.95
    assert result.fit.feature_weight < 0.4


def test_an_item_without_features_is_placed_by_its_answers_alone():
    features = np.where(np.arange(N)[:, None] < 90, FEATURES, np.nan)
    answers = simulate_study(label_rater(KINDS), 8 * N, np.random.default_rng(1), features=features)
    fit = fit_answers(answers, AnalysisOptions(features=features))
    groups = fit.main_groups
    assert (groups[90:] == groups[KINDS[90:]]).sum() >= 5


@pytest.mark.parametrize("features", [FEATURES, None], ids=["with features", "without"])
def test_collecting_stops_once_the_groups_are_known(features):
    answers = simulate_study(
        label_rater(KINDS), 100 * N, np.random.default_rng(0), features=features, until=0.9
    )
    assert len(answers) < (20 if features is None else 8) * N
    assert agreement(tp.analyze(answers, features=features)) >= 0.85


def test_features_help_a_graded_rater_and_shuffled_ones_are_dropped():
    random = np.random.default_rng(0)
    points = random.normal(size=(40, 3))
    rater = simulated_rater(cdist(points, points), "distance")
    features = np.hstack([points, random.normal(size=(40, 5))])
    answers = simulate_study(rater, 400, random, adaptive=False)
    questions = random_questions(40, 4000, random)
    is_left = rater.chance_of_left(questions) > 0.5
    fits = [tp.analyze(answers, features=each).fit for each in (None, features, random.permutation(features))]
    alone, helped, shuffled = (((fit.predict(*questions[:3]) > 0.5) == is_left).mean() for fit in fits)
    assert helped > alone + 0.03
    assert shuffled == pytest.approx(alone, abs=0.005)
    assert [fit.feature_weight for fit in fits[::2]] == [None, 0]


def test_items_added_later_get_the_next_questions(answers):
    assert not newcomers(answers).any()
    grown = answers.on_items([*answers.items, "new 1", "new 2"])
    assert newcomers(grown).tolist() == [False] * N + [True] * 2
    batch = next_option_sets(
        grown, 20, np.random.default_rng(0), features=np.vstack([FEATURES, FEATURES[:2]])
    )
    assert (batch.anchor >= N).mean() > 0.7


def test_items_added_to_a_study_of_few_answers_get_the_next_questions_too(answers):
    for count in (0, 20, N, 2 * N):
        assert not newcomers(answers[:count], has_features=True).any()
    grown = answers[:N].on_items([*answers.items, *"abcdefgh"])
    assert newcomers(grown, has_features=True).tolist() == [False] * N + [True] * 8
    batch = next_option_sets(
        grown, 20, np.random.default_rng(0), features=np.vstack([FEATURES, FEATURES[:8]])
    )
    assert (batch.anchor >= N).mean() > 0.7


def test_the_precision_inverts_the_features_kernel():
    features = ItemFeatures(FEATURES, np.arange(N))
    diagonal, factor = FeaturePrior(features, explained=0.8, kept=0).precision
    products = features.principal_components @ features.principal_components.T
    kernel = 0.8 * products / products.diagonal().mean() + 0.2 * np.eye(N)
    np.testing.assert_allclose((np.diag(diagonal) - factor.T @ factor) @ kernel, np.eye(N), atol=1e-3)


def test_sweeps_sample_the_exact_posterior_of_a_small_tree():
    # Four items join either of two cells, which are of one kind with the prior chance 1 / (1 + α).
    shown, cell_shares, alpha = (
        np.array([[0, 1, 2], [1, 0, 3], [2, 3, 0], [3, 1, 2]]),
        np.array([0.3, 0.7]),
        2.0,
    )
    logs = np.log(expit(np.outer([1.5, 1.5, 1.5, -1.5], [-1, 0, 1])))
    exact = np.zeros((4, 4))
    for *cells, is_one_kind in product((0, 1), repeat=5):
        kinds = np.array(cells) * (1 - is_one_kind)
        a, b, c = kinds[shown].T
        likelihood = np.exp(logs[np.arange(4), 1 + (a == b) - (a == c)].sum())
        exact += (
            cell_shares[cells].prod() * (1 if is_one_kind else alpha) * likelihood * (kinds[:, None] == kinds)
        )

    none = np.empty(0, int)
    prior = KindPrior(
        np.array([0, 4, 6]),
        np.full(6, -1),
        np.zeros(7, int),
        none,
        np.empty(0),
        np.ones((2, 3)),
        np.ones(2),
        1,
    )
    by_item = np.argsort(shown.ravel(), kind="stable")
    rows = (by_item // 3).astype(np.int32)
    answers = AnswersByItem(
        np.searchsorted(shown.ravel()[by_item], np.arange(5)),
        rows,
        shown[rows].astype(np.int32),
        logs.astype(np.float32),
    )
    state = TreeState(
        np.array([4, 4, 5, 5, -1, -1]),
        np.full(6, FAR),
        np.array([0, 0, 1, 1, 0, 1]),
        np.zeros(6, bool),
        prior.routes,
        cell_shares,
    )
    random, together, sweeps = np.random.default_rng(0), np.zeros((4, 4)), 20_000
    for _ in range(sweeps):
        sweep(prior, answers, state, alpha, True, random)
        together += state.kind[:4, None] == state.kind[:4]
    np.testing.assert_allclose(together / sweeps, exact / exact[0, 0], atol=0.02)


def test_the_consensus_of_noisy_partitions_ignores_their_numbering():
    random = np.random.default_rng(0)
    noisy = np.where(random.random((30, N)) < 0.15, random.integers(4, size=(30, N)), KINDS)
    partitions = Partitions(np.array([random.permutation(4)[draw] for draw in noisy]))
    assert adjusted_rand(partitions.consensus, KINDS) == 1
    np.testing.assert_allclose(partitions.firmness(KINDS), (noisy == KINDS).mean(axis=0))
    assert partitions.chance_of_merging(KINDS).tolist() == [1 / 31] * 4
    assert partitions.chance_of_merging(TOPICS).min() > 0.9
