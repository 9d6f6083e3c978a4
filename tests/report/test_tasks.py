"""A result counts the study's own answers, and names their task."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import triplet_pald as tp
from tests.answer_kinds import EVERY_KIND, build
from tests.report.conftest import clumps
from tests.report.support import find
from triplet_pald.sampling.simulation import simulate_study, simulated_rater
from triplet_pald.triplets import Source


def studied(question, count):
    rater = simulated_rater(cdist(clumps(12), clumps(12)), "rank")
    return tp.analyze(
        simulate_study(rater, count, np.random.default_rng(0), adaptive=False, question=question)
    )


@pytest.mark.parametrize(
    ("question", "task", "shown", "chance"),
    [
        ("most-central", "most central of 3", 3, "33.3%"),
        ("nearest 2 of 5", "nearest 2 of 5", 6, "40%"),
        ("ranked 8 of 8", "ranking of 8", 9, "12.5%"),
    ],
)
def test_every_count_is_in_answers(question, task, shown, chance):
    result = studied(question, 200)
    assert result.answers == result.raters["answers"].sum() == 200
    assert result.answer_counts.sum() == 200 * shown
    assert result.tasks == result.to_dict()["tasks"] == {task: 200}
    assert f"200 answers ({task})" in result.trust()[0]
    assert f"200 answers to the task “{task}”" in result.methods()
    for text in (" ".join(result.trust()), result.methods()):
        assert f"where guessing gives {chance}" in text
        assert f"{len(result.fit.triplets):,} " not in text


def test_mixed_answers_name_each_task():
    mixed = build(EVERY_KIND)
    assert mixed.tasks() == {
        "odd one out of 3–4": 3,
        "nearest 2–4 of 4–5 in order": 2,
        "closer of 2": 1,
        "most central of 3": 1,
        "nearest 2 of 5": 1,
    }
    assert mixed.chance_level == pytest.approx(np.mean([1 / 2, 1 / 3, 1 / 4, 1 / 3, 2 / 5, 1 / 5, 1 / 4]))


def test_the_report_does_not_call_implied_triplets_answers(opened):
    result = studied("odd-one-out", 200)
    page = opened(result.to_html())
    assert "guessing gives 33.3%" in page.locator("#quality").inner_text()
    find(page, result.strong_ties["a"][0])
    page.locator("#panel table button").first.click()
    assert "implied comparison" in page.locator("#panel").inner_text()


def test_a_study_of_all_kinds_gives_the_same_result_from_its_archive(tmp_path):
    rater, random = simulated_rater(cdist(clumps(12), clumps(12)), "rank"), np.random.default_rng(0)
    with tp.Study() as study:
        for question in ("closer", "odd-one-out", "most-central", "nearest 2 of 5", "ranked 3 of 6"):
            answers = simulate_study(rater, 60, random, adaptive=False, question=question)
            study.import_answers(replace(answers, sources=(Source(f"asked for {question}"),)))
        study.export(tmp_path / "study.zip")
        original = study.analyze()
    restored = tp.analyze(tmp_path / "study.zip")
    assert restored.answers == 300 and restored.tasks == original.tasks
    assert restored.strong_ties.equals(original.strong_ties)
    assert restored.methods() == original.methods()
