"""Whatever goes wrong, a finished call is kept, and no call is made that could be of no use."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import triplet_pald as tp
from tests.simulated import Judge, clustered, study_of


@pytest.mark.parametrize("workers", [1, 3])
def test_a_bad_reply_does_not_cost_the_rest_of_its_batch(workers):
    judge, study = Judge(clustered()), study_of(24)

    def many(questions):
        return [None, *(judge(*question) for question in questions[1:])]

    with pytest.raises(tp.TripletPaldError, match="returned None"):
        study.collect(tp.batched(many, 64), budget=500, workers=workers)
    assert len(study.triplets()) == len(judge.calls) >= 63


@settings(max_examples=12)
@given(st.integers(0, 65), st.sampled_from([1, 4, "executor"]))
def test_a_failing_distance_keeps_every_finished_pair(failing_call, workers):
    distances, study = clustered(2, 6), study_of(12)
    calls, finished, lock = iter(range(1000)), [], threading.Lock()

    def distance(first, second):
        with lock:
            fails = next(calls) == failing_call
        if fails:
            time.sleep(0.02)  # The calls after it finish first.
            raise RuntimeError("broke")
        finished.append((first, second))
        return distances[int(first[1:]), int(second[1:])]

    with ThreadPoolExecutor(4) as executor, pytest.raises(RuntimeError, match="broke"):
        options = {"executor": executor} if workers == "executor" else {"workers": workers}
        study.collect(tp.by_distance(distance), **options)
    paid = len(finished)
    assert study.collect(tp.by_distance(distance)).calls == 66 - paid
    np.testing.assert_array_equal(study.analyze().cohesion, tp.analyze_distances(distances).cohesion)


def test_failed_identity_checks_count_against_the_budget(database_url):
    with study_of(12, database_url) as study:
        first, changed = Judge(clustered(2, 6)), Judge(np.random.default_rng(0).random((12, 12)))
        study.collect(first, budget=100, strategy="random")
        with pytest.raises(tp.TripletPaldError, match="answers differently"):
            study.collect(changed, budget=160, strategy="random")
        assert study.collect(changed, budget=160, strategy="random").outcome == "budget"
        assert len(first.calls) + len(changed.calls) == 160
        collected = study.collect(first, budget=200, strategy="random")
        assert (collected.calls, collected.total, collected.usage) == (40, 140, {})


def test_an_interrupted_identity_check_counts_and_a_slow_one_counts_once():
    study, judge = study_of(12), Judge(clustered(2, 6), fail_at=55)
    study.collect(judge, budget=50, strategy="random")
    with pytest.raises(RuntimeError):
        study.collect(judge, budget=100, strategy="random")
    judge.fail_at = None
    # The check outlasts a save, so its calls are first charged as unstored, and then stored.
    study.collect(lambda *question: time.sleep(0.02) or judge(*question), budget=80, source="Judge")
    study.collect(judge, budget=100, strategy="random")
    assert len(judge.calls) == 100


@pytest.mark.parametrize(
    "options", [{"budget": 50_000}, {"budget": 50, "strategy": "exact"}, {"strategy": "exact"}]
)
def test_answers_that_could_not_be_analysed_are_not_bought(options):
    study = tp.Study()
    study.add_items([f"item {k}" for k in range(10_001)])
    with pytest.raises(tp.TripletPaldError, match="up to 10,000 items"):
        study.collect(lambda *question: pytest.fail("It was asked."), **options)
    assert not study.sources


def test_pairs_that_could_not_be_analysed_are_not_measured(monkeypatch):
    monkeypatch.setattr("triplet_pald.collect.distance_run.free_memory", lambda: 1000)
    with pytest.raises(tp.TripletPaldError, match="nothing was measured"):
        study_of(12).collect(tp.by_distance(lambda a, b: pytest.fail("It was measured.")))


def test_only_the_oracle_s_own_errors_are_blamed_on_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study_of(12, "study.db").close()
    (tmp_path / "mine.py").write_text(
        "def left(*question): return question[1]\ndef greedy(*question): raise MemoryError\n"
    )
    command = ["collect", "study.db", "--budget", 10, "--workers", 2, "--oracle"]
    assert "The oracle failed with MemoryError" in cli(*command, "mine.py:greedy", status=2).stderr
    monkeypatch.setattr("triplet_pald.sampling.plans.batch_size", lambda *_: np.empty(2**50))
    message = cli(*command, "mine.py:left", status=2).stderr
    assert "triplet-pald ran out of memory" in message
    assert "oracle" not in message


def leaving(*question):
    sys.exit(0)


async def leaving_async(*question):
    sys.exit(0)


async def leaving_in_a_task(*question):
    await asyncio.gather(leaving_async())


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("oracle", [leaving, leaving_async, leaving_in_a_task, tp.by_distance(leaving)])
def test_sys_exit_in_an_oracle_is_an_error(oracle, workers):
    with pytest.raises(tp.TripletPaldError, match=r"sys\.exit\(0\)"):
        study_of(5).collect(oracle, workers=workers)


def test_sys_exit_on_loading_is_an_error(cli, tmp_path):
    study_of(5, tmp_path / "study.db").close()
    (tmp_path / "mine.py").write_text("import sys\nsys.exit()\n")
    outcome = cli("collect", tmp_path / "study.db", "--oracle", f"{tmp_path}/mine.py:closer", status=2)
    assert "cannot be loaded: SystemExit" in outcome.stderr


@pytest.mark.parametrize(("kind", "presses"), [("--oracle", 1), ("--distance", 2)])
def test_ctrl_c_ends_a_run_with_a_hung_call_and_keeps_the_rest(tmp_path, kind, presses):
    study_of(8, tmp_path / "study.db").close()
    (tmp_path / "mine.py").write_text(
        "import itertools, os, time\ncalls = itertools.count()\n"
        "def hanging(*items):\n    if next(calls) == 3: time.sleep(3600)\n"
        "    os.write(1, b'call\\n')\n    return items[1] if len(items) == 3 else 1.0\n"
    )
    command = [sys.executable, "-m", "triplet_pald", "collect", "study.db", kind, "mine.py:hanging"]
    command += ["--workers", "3", *(["--budget", "28"] if kind == "--oracle" else [])]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            for _ in range(27):
                assert process.stdout.readline() == "call\n"
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert any("Stopping" in line for line in process.stderr)
            if presses == 2:
                process.send_signal(signal.SIGINT)
            assert process.wait(60) != 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    with tp.Study(tmp_path / "study.db") as study:
        if kind == "--oracle":
            assert study.triplets().rows == 27
        else:
            assert study.collect(tp.by_distance(lambda a, b: 1.0), source="hanging").calls == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: study.collect(leaving, source=""), "source is a name"),
        (lambda study: study.collect(leaving, seed=None), "whole number"),
        (lambda study: study.collect(leaving, budget=9, until="0.7"), "between 0 and 1"),
        (lambda study: study.collect(leaving, executor=4), "executor"),
        (lambda study: tp.batched(leaving, 2.5), "whole number"),
        (lambda study: tp.by_distance(lambda a, b, c: 0), "two item ids"),
        (lambda study: tp.by_vectors(np.eye(5), lambda a, b: 0), "name of one of SciPy's"),
        (lambda study: tp.by_vectors("vectors.csv"), "read_points"),
        (lambda study: tp.by_vectors(pd.DataFrame(np.eye(3), list("aba"))), "more than one vector"),
        (lambda study: study.collect(tp.by_vectors(np.zeros((5, 2)), "cosine"), budget=9), "not defined"),
        (lambda study: study.collect(tp.by_vectors(np.eye(5), "seuclidean"), budget=9), "no budget"),
        (lambda study: tp.by_embedding(""), "model's name"),
        (lambda study: tp.rehearse(items=10, judges_by="ranks"), "not 'ranks'"),
    ],
)
def test_a_bad_option_is_never_taken_for_another(call, message):
    study = study_of(5)
    with pytest.raises(tp.TripletPaldError, match=message):
        call(study)
    assert not study.triplets().rows


def test_a_model_s_folder_is_named_without_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ada" / "tuned").mkdir(parents=True)
    for path in (tmp_path / "ada" / "tuned", "ada/tuned", "./ada/tuned/", "~/tuned", r"C:\Users\ada\tuned"):
        assert tp.by_embedding(path).name == "tuned"
    assert tp.by_embedding("lab/tuned").name == "lab/tuned"
