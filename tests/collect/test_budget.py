import json

import numpy as np
import pytest

import triplet_pald as tp
from tests.simulated import Judge, clicker, clustered, honest, names, study_of, survey
from triplet_pald.sampling.sampler import next_option_sets
from triplet_pald.sampling.simulation import simulate_study, simulated_rater
from triplet_pald.triplets import Reason


def noisy(distances, seed=0):
    farness, random = simulated_rater(distances, "rank").farness, np.random.default_rng(seed)

    def rater(anchor, left, right):
        return min(
            left, right, key=lambda option: farness[int(anchor[1:]), int(option[1:])] - random.gumbel()
        )

    return rater


@pytest.mark.parametrize("strategy", ["adaptive", "random", "exact"])
def test_the_budget_caps_all_runs_together(strategy):
    study, judge = study_of(24), Judge(clustered())
    for budget in (7, 300, 300, 100, 520):
        study.collect(judge, budget=budget, strategy=strategy)
    assert len(judge.calls) == len(study.triplets()) == 520
    assert len(set(judge.calls)) >= 520 - 7 - 20


def test_a_noisy_function_is_not_taken_for_a_changed_one():
    study, rater = study_of(24), noisy(clustered())
    for budget in range(200, 1400, 200):
        assert study.collect(rater, budget=budget, strategy="random").total == budget


@pytest.mark.parametrize("n", [3, 5, 8])
def test_questions_run_out_before_any_is_asked_twice(n):
    study, judge = study_of(n), Judge(clustered(2, 4))
    assert study.collect(judge, budget=1000).outcome == "exhausted"
    assert len(judge.calls) == len(set(judge.calls)) == n * (n - 1) * (n - 2) // 2
    assert study.analyze().exact


def test_the_same_seed_asks_the_same_questions():
    judges = [Judge(clustered()) for _ in range(3)]
    for judge, seed in zip(judges, (1, 1, 2), strict=True):
        study_of(24).collect(judge, budget=400, seed=seed)
    assert judges[0].calls == judges[1].calls != judges[2].calls


def test_adaptive_questions_find_more_strong_ties_and_keep_a_random_share():
    distances = clustered(4, 15)
    truth, scores = tp.analyze_distances(distances), {}
    for adaptive in (False, True):
        answers = simulate_study(
            simulated_rater(distances, "rank"), 2400, np.random.default_rng(0), adaptive=adaptive
        )
        scores[adaptive] = tp.analyze(answers).compare(truth).tie_f1
    assert scores[True] > scores[False] + 0.08
    assert 0.05 < (answers.reason[600:] == Reason.RANDOM).mean() < 0.3
    assert abs(answers.choice.mean() - 0.5) < 0.04


def test_items_added_mid_study_are_covered():
    distances, study = clustered(3, 8), study_of(22)
    study.collect(noisy(distances), budget=600)
    study.add_items(names(24))
    batch = next_option_sets(study.triplets(), 100, np.random.default_rng(0)).as_pairs()
    assert (batch.anchor >= 22).sum() >= 20
    assert ((batch.anchor != batch.left) & (batch.left != batch.right) & (batch.right != batch.anchor)).all()
    study.collect(noisy(distances), budget=900)
    communities = study.analyze().communities
    assert communities.notna().all()
    assert not set(communities[22:]) & set(communities[:16])


def test_collection_stops_once_settled():
    study = study_of(24)
    collected = study.collect(noisy(clustered()), budget=5000, until=0.9)
    assert collected.outcome == "settled"
    assert collected.total < 1000
    assert study.status().settled >= 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": 0.8}, "Give a budget"),
        ({"strategy": "adaptive"}, "Give a budget"),
        ({"strategy": "clever"}, "not 'clever'"),
        ({"budget": 2.5}, "whole number"),
        ({"budget": 10, "until": 80}, "between 0 and 1"),
        ({"workers": 0}, "whole number"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(tp.TripletPaldError, match=message):
        study_of(5).collect(Judge(clustered()), **options)


def test_status_forecasts_answers_participants_and_cost(cli, tmp_path):
    with study_of(24, tmp_path / "study.db") as study:
        assert "no answers yet" in cli("status", tmp_path / "study.db").stdout
        study.import_answers(survey(24, [honest(clustered())] * 4, 50))
    found = json.loads(
        cli("status", tmp_path / "study.db", "--level", 0.9, "--cost-per-participant", 2, "--json").stdout
    )
    assert found["answers"] == 200
    fit = tp.analyze(tmp_path / "study.db").fit
    assert (found["settled"], found["tie_agreement"]) == (fit.group_certainty, fit.settled)
    assert 0 < found["settled"] < 0.9
    assert found["more_participants"] == -(-found["more_answers"] // 50) == found["more_cost"] / 2


def test_status_gives_the_halves_agreement_on_the_strong_ties(cli, tmp_path):
    with study_of(24, tmp_path / "study.db") as study:
        study.import_answers(survey(24, [honest(clustered())] * 12, 50))
    found = json.loads(cli("status", tmp_path / "study.db", "--json").stdout)
    assert found["answers"] == 600
    assert 0.3 < found["tie_agreement"] < 0.85


def test_status_says_when_more_answers_will_not_help():
    study = study_of(12)
    study.import_answers(survey(12, [clicker] * 10, 100))
    study.collect(Judge(clustered(2, 6)))
    for sources, more in (("people", None), ("functions", 0)):
        status = study.status(sources=sources)
        assert "not help" in status.advice
        assert status.more_answers == more


def test_a_rehearsal_plots_quality_against_budget_and_stores_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = cli(
        "rehearse", "--items", 20, "--groups", 3, "--budget", 800, "--runs", 1, "--cost-per-participant", 2
    )
    rows = [line.split() for line in output.stdout.splitlines() if line.strip().startswith("adaptive")]
    assert [row[1:4] for row in rows] == [[str(100 * k), str(k), f"{2 * k}.00"] for k in (1, 2, 4, 8)]
    assert float(rows[-1][4]) > max(0.6, float(rows[0][4]))
    assert [path.name for path in tmp_path.iterdir()] == ["rehearsal.png"]
    assert "either" in cli("rehearse", status=2).stderr


def test_the_command_line_explains_a_failing_function(cli, tmp_path):
    study_of(5, tmp_path / "study.db").close()
    (tmp_path / "mine.py").write_text("def closer(anchor, left, right):\n    return 1 / 0\n")
    for reference, message in (
        ("closer", "ZeroDivisionError: division by zero (mine.py, line 2)"),
        ("other", "nothing named"),
    ):
        assert (
            message
            in cli(
                "collect", tmp_path / "study.db", "--oracle", f"{tmp_path}/mine.py:{reference}", status=2
            ).stderr
        )
