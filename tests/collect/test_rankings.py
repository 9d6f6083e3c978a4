import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import triplet_pald as tp
from tests.simulated import Judge, clustered, names, partition, study_of
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.collect.oracle_checks import PositionTally, has_changed
from triplet_pald.groups.agreement import adjusted_rand
from triplet_pald.sampling.option_sets import _choose_options
from triplet_pald.sampling.question_kinds import Task
from triplet_pald.sampling.sampler import newcomers
from triplet_pald.sampling.simulation import SimulatedRater, label_rater, simulate_study, simulated_rater
from triplet_pald.sampling.uniform import random_option_sets
from triplet_pald.triplets import Reason

DISTANCES = clustered()


class Ranker:
    """Returns the nearest `picks` options, and notes its calls. `noise` scales its Gumbel errors."""

    def __init__(self, distances=DISTANCES, picks=None, noise=0):
        self.farness, self.picks, self.noise = simulated_rater(distances, "rank").farness, picks, noise
        self.random, self.calls = np.random.default_rng(0), []

    def __call__(self, anchor, options):
        farness = self.farness[int(anchor[1:]), [int(option[1:]) for option in options]]
        order = np.argsort(farness - self.noise * self.random.gumbel(size=len(options)))
        reply = [options[place] for place in order[: self.picks]]
        self.calls.append((anchor, tuple(options), tuple(reply)))
        return reply


def stored(study):
    answers, items = study.triplets().answers(), study.triplets().items
    return [
        (items[anchor], *(tuple(items[k] for k in row if k >= 0) for row in rows))
        for anchor, *rows in zip(answers.anchor, answers.options, answers.picked_items, strict=True)
    ]


@pytest.mark.parametrize(("picks", "workers"), [(None, 1), (3, 4), (1, 1)])
def test_each_call_is_one_answer_and_one_unit_of_budget_over_all_runs(picks, workers, tmp_path):
    study, ranker = study_of(24, tmp_path / "study.db"), Ranker(picks=picks)
    for budget in (7, 30, 30, 20, 55):
        collected = study.collect(tp.by_ranking(ranker), budget=budget, strategy="random", workers=workers)
    assert collected.total == len(ranker.calls) == study.triplets().answer_count == 55
    assert sorted(stored(study)) == sorted(ranker.calls)
    assert set(study.triplets().answers().kind) == {AnswerKind.RANKED}
    study.close()


def test_rankings_find_the_groups_and_stop_once_settled():
    study = study_of(24)
    collected = study.collect(tp.by_ranking(Ranker(noise=1)), budget=500, until=0.9)
    assert collected.outcome == "settled"
    assert collected.total < 150
    assert partition(study.analyze().main_groups) == {frozenset(names(24)[k : k + 8]) for k in (0, 8, 16)}


@pytest.mark.parametrize(("n", "options", "questions"), [(5, 8, 5), (7, 5, 42), (3, 8, 3)])
def test_a_small_study_shows_what_it_has_and_asks_nothing_twice(n, options, questions):
    ranker = Ranker()
    assert study_of(n).collect(tp.by_ranking(ranker, options), budget=100).outcome == "exhausted"
    assert len({(anchor, frozenset(shown)) for anchor, shown, _ in ranker.calls}) == questions
    assert len(ranker.calls) == questions


def test_replies_may_take_many_forms():
    async def later(anchor, options):
        return options[:2]

    def in_place(anchor, options):
        options.reverse()
        return options

    forms = {
        "async": (later, [0, 1]),
        "in place": (in_place, [2, 1, 0]),
        "iterator": (lambda anchor, options: reversed(options), [2, 1, 0]),
        "array": (lambda anchor, options: np.array(options)[[1, 2]], [1, 2]),
        "one id": (lambda anchor, options: options[2], [2]),
    }
    for function, picks in forms.values():
        study = study_of(9)
        study.collect(tp.by_ranking(function, 3), budget=2)
        assert study.triplets().answers().picks.tolist() == [picks] * 2


def test_a_skip_or_a_tie_uses_one_call():
    study, replies = study_of(12), itertools.cycle([tp.SKIP, tp.TIE])
    oracle = tp.by_ranking(lambda anchor, options: next(replies))
    collected = study.collect(oracle, budget=6)
    assert (collected.total, collected.skips, study.triplets().answer_count) == (6, 3, 3)
    assert study.collect(oracle, budget=6).calls == 0


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda options: None, "no list"),
        (lambda options: [], "names no option"),
        (set, "not in any order"),
        (lambda options: dict.fromkeys(options, 1.0), "no list"),
        (lambda options: [0, 1], "0 .of type int. is not the id of an option"),
        (lambda options: [options], "is not the id"),
        (lambda options: [options[0], "cat"], "'cat'"),
        (lambda options: ", ".join(options), "is not the id"),
        (lambda options: [options[0], options[0]], "more than once"),
    ],
)
def test_a_bad_reply_is_explained_and_never_stored(bad, message):
    study, calls = study_of(12), itertools.count()
    with pytest.raises(tp.TripletPaldError, match=message):
        study.collect(tp.by_ranking(lambda _, shown: shown if next(calls) < 4 else bad(shown)), budget=9)
    assert len(study.triplets().answers()) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: study.collect(tp.by_ranking(Ranker())), "Give a budget"),
        (lambda study: study.collect(tp.by_ranking(Ranker()), strategy="exact"), "two options at a time"),
        (lambda study: tp.by_ranking(Ranker(), options=1), "from 2 to 100"),
        (lambda study: tp.by_ranking(Ranker(), options=101), "from 2 to 100"),
        (lambda study: tp.by_ranking(Judge(DISTANCES)), r"must take \(anchor, options\)"),
        (lambda study: study.collect(Ranker()), "use by_ranking"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(tp.TripletPaldError, match=message):
        call(study_of(12))


def test_with_two_options_it_sorts_exactly_and_with_any_it_places():
    study = study_of(23)
    assert study.collect(tp.by_ranking(Ranker(), options=2)).outcome == "complete"
    result = study.analyze()
    assert result.exact
    assert result.place("i23", tp.by_ranking(Ranker())).group == result.main_groups["i22"]


@pytest.mark.parametrize("noise", [0, 1])
def test_a_changed_function_is_caught_and_the_same_one_is_not(noise):
    study, asking = study_of(24), {"strategy": "random", "source": "mine"}
    study.collect(tp.by_ranking(Ranker(noise=noise)), budget=40, **asking)
    study.collect(tp.by_ranking(Ranker(noise=noise, picks=3), options=5), budget=80, **asking)
    shuffled = np.random.default_rng(0).permutation(24)
    for other in (tp.by_ranking(Ranker(DISTANCES[shuffled][:, shuffled], noise=noise)), Judge(DISTANCES)):
        with pytest.raises(tp.TripletPaldError, match="answers differently"):
            study.collect(other, budget=200, **asking)
    assert study.triplets().answer_count == 80


def test_noise_alone_is_rarely_taken_for_a_change():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        before, *rounds = (
            {(question,): tuple(random.permutation(5)[:2].tolist()) for question in range(10)}
            for _ in range(4)
        )
        alarms += has_changed(before, rounds, noisy=True)
    assert alarms <= 1


def test_the_bias_for_each_position_is_reported():
    study, oracle = study_of(24), tp.by_ranking(lambda anchor, options: [options[1]], options=4)
    study.collect(oracle, budget=20, strategy="random")
    collected = study.collect(oracle, budget=40, strategy="random")
    assert collected.position_bias == (-0.25, 0.75, -0.25, -0.25)
    assert collected.side_bias == pytest.approx(2 / 3 - 0.5)
    assert "0%, 100%, 0%, 0% of its answers (25% is even)" in repr(collected)


@given(st.lists(st.tuples(st.permutations(range(4)), st.integers(1, 4)), min_size=1, max_size=5))
def test_positions_are_counted_alike_as_they_arrive_and_from_the_store(rankings):
    replies, task = [tuple(order[:picks]) for order, picks in rankings], Task.ranking(4)
    arriving = PositionTally(task.answers(names(5), [], []), 4)
    for reply in replies:
        arriving.add(4, reply)
    read = PositionTally(task.answers(names(5), [(0, 1, 2, 3, 4, 0)] * len(replies), replies), 4)
    assert vars(arriving) == vars(read)


def test_the_command_line_asks_for_rankings(cli, tmp_path):
    study_of(12, tmp_path / "study.db").close()
    (tmp_path / "mine.py").write_text("def nearest(anchor, options):\n    return sorted(options)\n")
    command = ["collect", tmp_path / "study.db", "--budget", 5, "--options", 6]
    assert "5 calls" in cli(*command, "--ranking", f"{tmp_path}/mine.py:nearest").stderr
    assert "does not apply" in cli(*command, "--oracle", f"{tmp_path}/mine.py:nearest", status=2).stderr
    with tp.Study(tmp_path / "study.db") as study:
        assert study.triplets().answers().picks.shape == (5, 6)


def test_random_options_are_distinct_and_even_in_every_position():
    sets = random_option_sets(6, 6000, np.random.default_rng(0), options=4)
    assert all(len(set(row[:-1])) == 5 for row in sets.rows())
    _, counts = np.unique((sets.options - sets.anchor[:, None]) % 6, axis=0, return_counts=True)
    assert len(counts) == math.perm(5, 4)
    assert 25 < counts.min() <= counts.max() < 80


def test_an_option_that_repeats_another_is_passed_over():
    first, second, third = np.random.default_rng(0).normal(size=(3, 200))
    farness = np.column_stack([1.2 * first, 1.2 * first, second, third, 20 + 2 * second * third])[:, None]
    beliefs = farness, np.zeros((1, 5)), np.array([[1, 1, 1, 1, 0.2]])
    chosen, _ = _choose_options(np.array([[9]]), np.arange(5)[None], 3, lambda *_: beliefs)
    assert sorted(chosen[0]) == [0, 2, 3]


def test_chosen_options_are_near_shuffled_and_beat_random_ones():
    distances = clustered(4, 12)
    rater, truth, scores = simulated_rater(distances, "rank"), tp.analyze_distances(distances), {}
    for adaptive in (False, True):
        triplets = simulate_study(
            rater, 290, np.random.default_rng(0), adaptive=adaptive, question="ranked 8 of 8"
        )
        scores[adaptive] = tp.analyze(triplets).compare(truth).tie_f1
    assert scores[True] > scores[False] + 0.05
    assert max(map(abs, PositionTally(triplets, 8).position_bias)) < 0.07
    assert 0.03 < (triplets.answers().reason[100:] == Reason.RANDOM).mean() < 0.2
    assert not newcomers(triplets).any()


def test_rankings_correct_the_features_for_raters_who_tell_kinds():
    random, kinds = np.random.default_rng(0), np.arange(120) % 4
    apparent = np.where(random.random(120) < 0.2, random.integers(4, size=120), kinds)
    features = np.eye(4)[apparent] + random.normal(0, 0.15, (120, 4))
    triplets = simulate_study(label_rater(kinds), 300, random, features=features, question="ranked 8 of 8")
    found = tp.analyze(triplets, features=features).main_groups.to_numpy(int, na_value=0)
    assert adjusted_rand(apparent, kinds) < 0.75 < 0.9 < adjusted_rand(found, kinds)


def test_simulated_raters_follow_luce_s_rule_in_every_kind():
    random = np.random.default_rng(0)
    farness = random.random((4, 4)) * 3
    rater, scores, count = SimulatedRater(farness), -(farness + farness.T) / 2, 40_000
    shown = np.tile([1, 2, 3], (count, 1))

    def shares(places):
        return np.bincount(places) / count

    ranked, weight = rater.rank(np.zeros(count, int), shown, random), np.exp(-farness[0, 1:])
    chance = weight[2] / weight.sum() * weight[0] / weight[:2].sum()
    assert (ranked == [2, 0, 1]).all(axis=1).mean() == pytest.approx(0.05 / 6 + 0.95 * chance, abs=0.01)
    of_the_others = scores[[2, 1, 1], [3, 3, 2]]
    for places, sign in ((rater.odd_one_out(shown, random), 1), (rater.most_central(shown, random), -1)):
        assert shares(places) == pytest.approx(0.05 / 3 + 0.95 * softmax(sign * of_the_others), abs=0.01)
