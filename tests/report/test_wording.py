"""The summary and the methods paragraph say what a reviewer must know, and agree with each other."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import triplet_pald as tp
from tests.report.conftest import clumps, simulated
from triplet_pald.groups.consensus import CommunityChange
from triplet_pald.triplets import Source


def words(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def divided():
    """Nine simulated raters judge by one line, six by another, and one guesses."""
    random, n, answers = np.random.default_rng(0), 18, 4800
    lines = np.array([np.arange(n) // 6, np.arange(n) % 3]) * 6 + random.normal(0, 0.5, (2, n))
    anchor, left, right = np.argsort(random.random((answers, n)))[:, :3].T
    who = np.arange(answers) % 16
    line = (who >= 9).astype(int)
    gap = abs(lines[line, anchor] - lines[line, left]) - abs(lines[line, anchor] - lines[line, right])
    choice = gap * (who < 15) + random.normal(0, 0.5, answers) > 0
    names, sources = [f"i{k}" for k in range(n)], [Source(f"p{k}") for k in range(16)]
    return tp.Triplets.of(names, anchor, left, right, choice, sources=sources, source=who)


def test_the_methods_tell_of_camps_and_of_raters_without_weight(divided):
    result = tp.analyze(divided)
    assert "2 camps that judged by different criteria" in result.methods()
    ignored = (result.raters["weight"] < 0.1).sum()
    assert f"left {ignored} with next to no weight" in result.methods()


def test_the_methods_tell_how_a_camp_was_chosen_and_the_dimensions_used(divided):
    result = tp.analyze(divided, camp=2)
    assert re.search(r"chosen from 1[56], as camp 2, by these same answers", result.methods())
    assert "Only camp 2 counts" in result.summary()
    assert "of their variance in 1 dimension " in result.methods()


def test_within_a_camp_nobody_is_sent_to_the_camps_of_all_raters(divided, monkeypatch):
    assert "--camp 1" in words(tp.analyze(divided).summary())
    result = tp.analyze(divided, camp=1)
    monkeypatch.setattr(type(result.fit), "camps", [["p0", "p1"], ["p2"]])
    assert "form 2 camps" in result.summary() and "--camp" not in result.summary()


def test_the_headline_counts_the_items_that_are_not_placed(survey):
    assert survey.headline() == "25 items form 3 groups, and 1 is not placed."


def test_the_methods_keep_communities_and_other_groups_apart():
    result = tp.analyze_points([0, 1, 2, 10, 11, 12, 30, 31, 32, 33, 34, 35, 36, 37, 60]).with_groups(2)
    assert "left 1 item in none" in result.methods() and "isolated" not in result.methods()
    assert "These groups differ from the communities." in result.methods()


def test_a_loose_group_is_named_also_where_the_groups_are_not_the_communities(survey):
    result = survey.with_groups(4)
    result.grouping.firmness = firmness = np.where(result.grouping.numbers == 2, 0.25, 1.0)
    assert f"stayed in its group in {firmness.mean():.0%} of the refits" in result.methods()
    for text in (result.methods(), words(result.summary())):
        assert "Among the refits, group 2 keeps its items in only 25%." in text


def test_the_headline_and_the_methods_count_alike():
    result = tp.analyze_points([0, 1, 2, 10, 11, 12, 40])
    assert result.headline() == "7 items form 2 groups, and 1 stands alone."
    assert (
        "2 communities and left 1 item isolated. We report the communities as 2 groups." in result.methods()
    )


def test_slices_of_a_continuum_are_called_so_and_planted_groups_are_not():
    # An even grid has no gaps, where random points have one now and then by chance.
    square = tp.analyze_points(np.indices((14, 14)).reshape(2, -1).T).with_groups(4)
    assert square.headline().endswith("may be only slices of one continuum.")
    assert "0 were distinct" in square.methods()
    assert not square.group_table["distinct"].any()

    planted = tp.analyze_points(clumps(90))
    assert "continuum" not in planted.summary() + planted.methods()
    assert (planted.group_table["p_value"] < 0.05).tolist() == [True] * 3
    assert "(2 of 4): groups 3 and 4" in planted.with_groups(4).summary()


def test_groups_too_small_to_test_are_a_continuum_unless_they_look_apart():
    assert "continuum" in tp.analyze_points(np.arange(9)).with_groups(3).headline()
    assert not tp.analyze_points([0, 1, 2, 10, 11, 12, 20, 21, 22]).is_continuum


def test_vote_shares_of_random_answers_are_called_chance(shares):
    guesses = simulated(list("abcdefg"), 1500, guessing=True)
    result = tp.analyze(guesses, sources="all", method="direct")
    assert "cannot be told from random" in result.headline()
    assert "may be chance" in result.methods()
    assert "random" not in shares.headline()


def test_doubts_are_about_the_groups_under_the_numbers_shown(monkeypatch):
    fit = tp.analyze_points([0, 1, 2, 10, 11, 12, 13]).fit
    monkeypatch.setattr(type(fit), "possible_changes", [CommunityChange(1, None, 0.4)])
    firmness = {"group": np.array([1, 0.5, 1, 1, 1, 0.2, 1]), "community": np.zeros(7)}
    monkeypatch.setattr(type(fit), "firmness", firmness)
    of_a_study = tp.Result(fit, earlier_groups={})
    assert of_a_study.members(2)[0] in (4, 5)
    assert "group 2 splits in 40%" in of_a_study.summary()
    assert "group 2 splits in 40%" in of_a_study.methods()
    assert "in their group: 5 (20%) and 1 (50%)." in words(of_a_study.summary())
    assert "splits" not in of_a_study.with_groups(1).summary()


def test_the_command_says_how_much_the_features_count(cli, tmp_path):
    names = [f"i{k}" for k in range(30)]
    tp.write_triplets(simulated(names, 300), tmp_path / "answers.csv")
    pd.DataFrame(clumps(30), pd.Index(names, name="id"), ["x", "y"]).to_csv(tmp_path / "vectors.csv")
    arguments = (
        "analyze",
        tmp_path / "answers.csv",
        "--source",
        "all",
        "--features",
        tmp_path / "vectors.csv",
    )
    weight = json.loads(cli(*arguments, "--json").stdout)["feature_weight"]
    assert weight > 0
    assert f"Features: they count with a weight of {weight:.2f}" in cli(*arguments).stdout
