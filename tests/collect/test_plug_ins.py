import asyncio
import json
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import triplet_pald as tp
from tests.simulated import Judge, clustered, names, pairs, partition, study_of

DISTANCES = clustered(2, 6)
POINTS = np.random.default_rng(0).integers(0, 4, (12, 2))
"""With ties and duplicates."""


def assert_same(result, expected):
    assert result.exact
    np.testing.assert_array_equal(result.cohesion, expected.cohesion)


def apart(first, second):
    return float(np.hypot(*(POINTS[int(first[1:])] - POINTS[int(second[1:])])))


def test_a_batch_function():
    judge, sizes, study = Judge(DISTANCES), [], study_of(12)

    def many(questions):
        sizes.append(len(questions))
        return [judge(*question) for question in questions]

    study.collect(tp.batched(many, 10))
    assert max(sizes) == 10
    assert np.mean(sizes) > 5
    assert_same(study.analyze(), tp.analyze_distances(DISTANCES))
    with pytest.raises(tp.TripletPaldError, match="as many replies"):
        study.collect(tp.batched(lambda questions: [], 10))


def test_an_async_function_even_inside_a_running_loop():
    judge, running, most, study = Judge(DISTANCES), set(), [0], study_of(12)

    async def closer(*question):
        running.add(question)
        most[0] = max(most[0], len(running))
        await asyncio.sleep(0.002)
        running.remove(question)
        return judge(*question)

    async def notebook():
        study.collect(closer, workers=6)

    with ThreadPoolExecutor(1) as pool:  # Playwright may hold this thread's event loop.
        pool.submit(asyncio.run, notebook()).result()
    assert 3 <= most[0] <= 6
    assert_same(study.analyze(), tp.analyze_distances(DISTANCES))


def test_a_process_pool():
    study = study_of(12)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        study.collect(Judge(DISTANCES.round() + 1), executor=pool)
    assert_same(study.analyze(), tp.analyze_distances((DISTANCES.round() + 1) * (1 - np.eye(12))))


def test_workers_keep_to_the_budget_and_keep_every_answer_after_a_failure():
    judge, lock, study = Judge(DISTANCES, fail_at=50), threading.Lock(), study_of(12)

    def closer(*question):
        time.sleep(0.002)
        with lock:
            return judge(*question)

    with pytest.raises(RuntimeError, match="broke"):
        study.collect(closer, workers=8, budget=200)
    assert len(study.triplets()) == 50
    judge.fail_at = None
    study.collect(closer, workers=8, budget=200)
    assert len(judge.calls) == len(study.triplets()) == 200


@pytest.mark.parametrize("workers", [1, 3])
def test_a_distance_function_measures_each_pair_once(database_url, workers):
    seen = []
    with study_of(12, database_url) as study:
        study.collect(
            tp.by_distance(lambda a, b: seen.append(frozenset((a, b))) or apart(a, b)), workers=workers
        )
        assert len(seen) == len(set(seen)) == 66
        assert_same(study.analyze(), tp.analyze_points(POINTS))


def test_measuring_resumes_and_takes_in_new_items():
    seen, study = [], study_of(10)

    def distance(first, second):
        if len(seen) == 30:
            seen.append(None)
            raise KeyboardInterrupt
        seen.append(frozenset((first, second)))
        return apart(first, second)

    with pytest.raises(KeyboardInterrupt):
        study.collect(tp.by_distance(distance))
    with pytest.raises(tp.TripletPaldError, match="Run collect again"):
        study.analyze()
    study.add_items(names(12))
    assert study.collect(tp.by_distance(distance)).calls == 66 - 30
    assert_same(study.analyze(), tp.analyze_points(POINTS))
    with pytest.raises(tp.TripletPaldError, match="answers differently"):
        study.collect(tp.by_distance(lambda a, b: 1.5), source="distance")


@pytest.mark.parametrize(
    "oracle",
    [
        lambda: tp.by_similarity(lambda a, b: 1 / (1 + apart(a, b))),
        lambda: tp.by_vectors(POINTS),
        lambda: tp.by_vectors(pd.DataFrame(POINTS, names(12))[::-1]),
        lambda: tp.by_vectors(dict(zip(names(12), POINTS.tolist(), strict=True))),
    ],
)
def test_similarities_and_vectors_give_what_their_distances_give(oracle):
    study = study_of(12)
    study.collect(oracle())
    assert_same(study.analyze(), tp.analyze_distances(cdist(POINTS, POINTS)))
    assert study.status().settled == 1
    assert study.collect(oracle(), budget=30, source="asked").total == 30


@pytest.mark.parametrize("suffix", ["csv", "zip"])
def test_measurements_export_as_answers_with_the_same_result(tmp_path, suffix):
    study = study_of(12)
    study.collect(tp.by_vectors(POINTS))
    study.export(tmp_path / f"out.{suffix}")
    exported = tp.analyze(tmp_path / f"out.{suffix}")
    assert exported.exact
    np.testing.assert_allclose(
        exported.cohesion.loc[names(12), names(12)], study.analyze().cohesion, atol=1e-14
    )


@pytest.mark.parametrize(
    ("oracle", "message"),
    [
        (lambda: tp.by_distance(lambda a, b: None), "not a finite number"),
        (lambda: tp.by_distance(lambda a, b: -1.0), "similarity"),
        (lambda: tp.by_vectors(POINTS[:5]), "5 vectors for 12 items"),
        (lambda: tp.by_vectors({"i00": [1]}), "no vector for the item 'i01'"),
        (lambda: tp.by_vectors(POINTS, "nearness"), "'nearness'"),
        (lambda: apart, "by_distance"),
        (lambda: "closer", "must be a function"),
    ],
)
def test_bad_measures_are_explained(oracle, message):
    with pytest.raises(tp.TripletPaldError, match=message):
        study_of(12).collect(oracle())


def test_every_kind_from_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study_of(12, "study.db").close()
    line = [k + 10 * (k >= 6) + 0.01 * k * k for k in range(12)]
    pd.DataFrame({"x": line, "y": 0}, pd.Index(names(12), name="item")).to_csv("vectors.csv")
    (tmp_path / "mine.py").write_text(
        f"line = {line}\ndef apart(a, b): return abs(line[int(a[1:])] - line[int(b[1:])])\n"
        "def alike(a, b): return -apart(a, b)\n"
        "async def closer(a, left, right): return min(left, right, key=lambda b: apart(a, b))\n"
        "def many(questions): return [min(q[1:], key=lambda b: apart(q[0], b)) for q in questions]\n"
    )
    expected = pairs(tp.analyze_points(pd.Series(line, names(12))))
    for source, options in {
        "apart": ["--distance", "mine.py:apart"],
        "alike": ["--similarity", "mine.py:alike"],
        "closer": ["--oracle", "mine.py:closer"],
        "many": ["--oracle", "mine.py:many", "--batch", 8],
        "vectors": ["--vectors", "vectors.csv"],
    }.items():
        cli("collect", "study.db", *options)
        found = json.loads(cli("analyze", "study.db", "--source", source, "--json").stdout)
        assert {frozenset((tie["a"], tie["b"])) for tie in found["strong_ties"]} == expected
    assert "F1 1.00" in cli("compare", "study.db", "apart", "closer", "--out", "both.png").stdout
    assert "exactly one" in cli("collect", "study.db", status=2).stderr


def test_a_sentence_embedding_model_by_name():
    library = pytest.importorskip("sentence_transformers", reason="needs the extra 'embeddings'")
    model = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["a cat", "a kitten", "a kitten", "a lion", "a red car", "a blue car", "a fast car", "a truck"]
    study = tp.Study()
    study.add_items(dict(zip(names(8), texts, strict=True)))
    study.collect(tp.by_embedding(model))
    distinct, position = np.unique(texts, return_inverse=True)
    expected = tp.analyze_points(
        pd.DataFrame(library.SentenceTransformer(model).encode(list(distinct))[position], names(8)), "cosine"
    )
    assert_same(study.analyze(), expected)
    assert not any({"i01", "i05"} <= group for group in partition(study.analyze().communities))


def test_a_measure_is_pooled_only_when_asked_and_then_shows_its_structure(cli, tmp_path):
    distances = clustered(3, 12)
    with study_of(36, tmp_path / "s.db") as study:
        study.collect(tp.by_distance(lambda a, b: distances[int(a[1:]), int(b[1:])]), source="ruler")
        study.collect(Judge(distances), budget=300, strategy="random")
        with pytest.raises(tp.TripletPaldError, match="'ruler', 'Judge' and 'all'"):
            study.analyze()
        exact = study.analyze(sources="ruler")
        for options in ({"sources": "all"}, {"sources": "ruler", "method": "model"}):
            assert study.analyze(**options).compare(exact).tie_f1 > 0.7
    assert list(json.loads(cli("status", tmp_path / "s.db", "--json").stdout)) == ["ruler", "Judge"]
