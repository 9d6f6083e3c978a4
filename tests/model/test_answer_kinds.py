"""The model's likelihood and figures for answers among more than two options."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.special import expit, softmax
from sklearn.metrics import adjusted_rand_score

import triplet_pald as tp
from tests.answer_kinds import ITEMS, answer_lists, build
from tests.simulated import clustered, names
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.model import likelihood
from triplet_pald.model.evidence import TYPICAL_LAPSE, Evidence
from triplet_pald.model.noise_ceiling import noise_ceiling
from triplet_pald.sampling.simulation import simulated_rater
from triplet_pald.triplets import Source

POINTS = np.random.default_rng(0).normal(size=(len(ITEMS), 8)).astype(np.float32)
FARNESS = 2 * np.linalg.norm(POINTS[:, None] - POINTS, axis=2).astype(float)


def literal_chance(kind, anchor, options, picks):
    """The chance of an answer by a rater who never lapses, and the number of possible answers."""
    size = len(options)
    if anchor < 0:
        summed = FARNESS[np.ix_(options, options)].sum(axis=1) / (size - 2)
        return softmax(summed if kind == AnswerKind.ODD_ONE_OUT else -summed)[picks[0]], size

    def in_order(order):
        strengths, chance = np.exp(-FARNESS[anchor, options]), 1.0
        for pick in order:
            chance *= strengths[pick] / strengths.sum()
            strengths[pick] = 0
        return chance

    if kind == AnswerKind.RANKED:
        return in_order(picks), len(list(permutations(options, len(picks))))
    return sum(map(in_order, permutations(picks))), len(list(combinations(options, len(picks))))


def with_picks(answers):
    return [answer for answer in answers if answer[3]] or [(AnswerKind.NEAREST, 0, [1, 2, 3], [2, 0], False)]


def gaps(evidence):
    anchor, first, second = (evidence.item[column] for column in evidence.shown())
    return FARNESS[anchor, second] - FARNESS[anchor, first]


def evaluated(votes, points):
    work, gradient = likelihood.workspace(votes), np.empty_like(points)
    likelihood.measure_pairs(votes, points, work.squared)
    likelihood.apply_link(work.squared, int(likelihood.Link.DIFFERENCE), 2.0, work.farness, work.growth)
    likelihood.score_questions(votes, TYPICAL_LAPSE, work)
    likelihood.coordinate_gradient(votes, points, work, gradient)
    return likelihood.log_likelihood(votes, TYPICAL_LAPSE, work), gradient


@given(answer_lists())
@settings(max_examples=60, deadline=None, derandomize=True)
def test_each_answer_is_scored_once_by_the_likelihood_of_its_kind(answers):
    answers = with_picks(answers)
    chances, outcomes = np.array([literal_chance(*answer[:4]) for answer in answers]).T
    expected = np.log((1 - TYPICAL_LAPSE) * chances + TYPICAL_LAPSE / outcomes).sum()
    evidence = Evidence.of(build(answers), order=np.arange(len(ITEMS)))
    assert evidence.answer_count == len(answers)
    votes = evidence.votes(np.ones(1))
    found, gradient = evaluated(votes, POINTS)
    assert found == pytest.approx(expected, abs=0.01)

    direction = np.random.default_rng(1).normal(size=POINTS.shape).astype(np.float32)
    behind, ahead = (evaluated(votes, POINTS + step * direction)[0] for step in (-0.01, 0.01))
    assert (gradient * direction).sum() == pytest.approx((ahead - behind) / 0.02, rel=0.02, abs=0.06)


@given(answer_lists())
@settings(max_examples=60, deadline=None, derandomize=True)
def test_an_answer_is_predicted_if_the_favourite_is_picked_and_guessing_gives_its_chance(answers):
    answers = with_picks(answers)
    triplets, hits = build(answers), 0
    for kind, anchor, options, picks, _ in answers:
        single = AnswerKind.NEAREST if anchor >= 0 else kind
        favourite = np.argmax([literal_chance(single, anchor, options, [k])[0] for k in range(len(options))])
        hits += favourite in (picks[:1] if kind == AnswerKind.RANKED else picks)
    evidence = Evidence.of(triplets)
    assert evidence.total(evidence.hits(expit(gaps(evidence)))) == hits
    guessed = evidence.total(evidence.hits(np.full(evidence.rows, 0.5)))
    assert guessed == pytest.approx(triplets.chance_level * len(answers))


@given(answer_lists())
@settings(max_examples=40, deadline=None, derandomize=True)
def test_an_answers_triplets_share_a_fold_whatever_the_order_of_the_rows(answers):
    triplets = build([*answers, *with_picks([])])
    shuffled = triplets.select(np.random.default_rng(0).permutation(triplets.rows))
    evidence, other = Evidence.of(triplets), Evidence.of(shuffled)
    for name in ("question", "share", "opens", "kind", "effective_count"):
        assert getattr(evidence, name).tolist() == getattr(other, name).tolist()
    folds = pd.Series(evidence.random_folds(5, np.random.default_rng(0)))
    assert folds.groupby(triplets.answer[evidence.row]).nunique().max() == 1


def odd_ones_out(count, seed, raters=1):
    random = np.random.default_rng(seed)
    shown = random.random((count, 24)).argsort(axis=1)[:, :3]
    picks = simulated_rater(clustered(3, 8), "rank").odd_one_out(shown, random)
    source = np.arange(count) % raters
    sources = [Source(f"r{k}") for k in range(raters)]
    if raters > 1:
        picks[source == 0] = 2
    return tp.Triplets.from_answers(
        names(24), AnswerKind.ODD_ONE_OUT, None, shown, picks[:, None], sources=sources, source=source
    )


def test_odd_ones_out_are_counted_and_scored_among_three():
    answers = odd_ones_out(1200, 0, raters=6)
    result = tp.analyze(answers)
    assert adjusted_rand_score(np.arange(24) // 8, result.main_groups) == 1
    score = result.score(odd_ones_out(3000, 1))
    assert (score.answers, score.chance) == (3000, pytest.approx(1 / 3))
    assert "Guessing gives 33.3%" in score.summary()
    raters = result.raters
    assert raters["answers"].tolist() == [200] * 6
    assert raters["flags"].tolist() == ["random, one side"] + [""] * 5
    shown = answers.answers().options[::6]
    truly_odd = clustered(3, 8)[np.roll(shown, 1, axis=1), np.roll(shown, 2, axis=1)].argmin(axis=1)
    assert raters["agreement"].iloc[0] == pytest.approx(np.mean(truly_odd == 2), abs=0.06)
    assert raters["agreement"].iloc[1:].mean() == pytest.approx(score, abs=0.04)
    assert result.quality.held_out_accuracy == pytest.approx(raters["agreement"].mean())


def test_rankings_by_favourites_have_no_structure():
    random = np.random.default_rng(0)
    shown, liking = random.random((400, 24)).argsort(axis=1)[:, :7], random.normal(size=24)
    picks = np.argsort(-liking[shown[:, 1:]] - random.gumbel(size=(400, 6)), axis=1)
    rankings = tp.Triplets.from_answers(names(24), AnswerKind.RANKED, shown[:, 0], shown[:, 1:], picks)
    assert not tp.analyze(rankings).structured


def test_the_noise_ceiling_of_odd_ones_out_is_among_three():
    random, votes = np.random.default_rng(0), 10
    trials = np.array(list(combinations(range(20), 3)))
    chances = random.dirichlet([0.7] * 3, len(trials)).repeat(votes, axis=0)
    picks = (np.log(chances) + random.gumbel(size=chances.shape)).argmax(axis=1)
    order = random.random(chances.shape).argsort(axis=1)
    shown = np.take_along_axis(trials.repeat(votes, axis=0), order, axis=1)
    places = (order == picks[:, None]).argmax(axis=1)
    answers = tp.Triplets.from_answers(names(20), AnswerKind.ODD_ONE_OUT, None, shown, places[:, None])
    ceiling = noise_ceiling(answers)
    assert (ceiling.accuracy, ceiling.questions) == (
        pytest.approx(chances.max(axis=1).mean(), abs=0.02),
        1140,
    )
    assert noise_ceiling(replace(answers, responses=None, response=None)).accuracy > ceiling.accuracy + 0.05
