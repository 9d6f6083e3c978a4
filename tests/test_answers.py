"""Answers of every kind, and the triplets that they imply."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.answer_kinds import ITEMS, answer_lists, as_given, build, rows_of
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.errors import InputError
from triplet_pald.triplets import Choice, Triplets

quick = settings(max_examples=60, deadline=None, derandomize=True)


def by_definition(kind, anchor, options, picks):
    """(anchor, closer, farther) for everything that an answer says."""
    picked = [options[place] for place in picks]
    rest = [option for option in options if option not in picked]
    if kind == AnswerKind.ODD_ONE_OUT:
        return [(one, other, picked[0]) for one, other in permutations(rest, 2)]
    if kind == AnswerKind.MOST_CENTRAL:
        return [(one, picked[0], other) for one, other in permutations(rest, 2)]
    among_picks = list(combinations(picked, 2)) if kind == AnswerKind.RANKED else []
    return [(anchor, *pair) for pair in among_picks + [(near, far) for near in picked for far in rest]]


@quick
@given(answer_lists())
def test_answers_imply_what_their_definition_says(answers):
    triplets = build(answers)
    for number, (kind, anchor, options, picks, is_tie) in enumerate(answers):
        own = triplets[triplets.answer == number]
        if picks:
            assert rows_of(own) == sorted(by_definition(kind, anchor, options, picks))
        else:
            assert set(own.choice) == {Choice.TIE if is_tie else Choice.SKIP}
            assert {*own.anchor, *own.left, *own.right} == {anchor, *options} - {-1}
        assert all(options.index(a) < options.index(b) for a, b in zip(own.left, own.right, strict=True))
    assert triplets.answer_count == sum(bool(picks) or is_tie for *_, picks, is_tie in answers)


@quick
@given(answer_lists(), st.randoms(use_true_random=False))
def test_answers_come_back_however_their_rows_are_shuffled_and_cut(answers, random):
    triplets = build(answers)
    assert as_given(triplets) == answers
    assert triplets.answers().of_row.tolist() == triplets.answer.tolist()
    order = random.sample(range(triplets.rows), triplets.rows)
    cut = random.randint(0, triplets.rows)
    rejoined = Triplets.joined([triplets[order[:cut]].on_items(ITEMS[::-1]), triplets[order[cut:]]])
    assert sorted(as_given(rejoined.on_items(ITEMS))) == sorted(answers)


@quick
@given(answer_lists())
def test_an_item_that_leaves_takes_only_its_own_triplets_from_an_answer(answers):
    left = build(answers).on_items(ITEMS[1:]).comparisons()
    assert len(left.answers()) == left.answer_count
    assert rows_of(build(as_given(left))) == rows_of(left)


def test_part_of_an_answer_says_no_more_than_its_rows():
    ranking = build([(AnswerKind.RANKED, 0, [1, 2, 3], [2, 0, 1], False)])
    assert as_given(ranking[:2]) == [
        (AnswerKind.CLOSER, 0, [1, 2], [0], False),
        (AnswerKind.CLOSER, 0, [1, 3], [1], False),
    ]
    assert ranking[:2].answer_count == 1
    assert ranking[[0, 1, 2, 0, 1, 2]].answers().count.tolist() == [2]


def test_plain_triplets_carry_nothing_more():
    pairs = Triplets.from_answers(ITEMS, AnswerKind.RANKED, [0, 1], [[2, 1], [0, 3]], [[1, 0], []])
    assert pairs.responses is None and pairs.choice.tolist() == [Choice.RIGHT, Choice.SKIP]


@pytest.mark.parametrize(
    ("kind", "anchor", "options", "picks", "passed"),
    [
        (AnswerKind.ODD_ONE_OUT, -1, [4, 2, 4], [1], True),
        (AnswerKind.ODD_ONE_OUT, -1, [4, 2, 4], [2], False),
        (AnswerKind.NEAREST, 4, [1, 4, 2, 3], [0, 1], True),
        (AnswerKind.NEAREST, 4, [1, 4, 2, 3], [0, 2], False),
        (AnswerKind.RANKED, 4, [1, 4, 2, 3], [1, 0], True),
        (AnswerKind.RANKED, 4, [1, 4, 2, 3], [3, 1], False),
    ],
)
def test_a_check_is_one_row_that_shows_whether_it_was_passed(kind, anchor, options, picks, passed):
    check = build([(kind, anchor, options, picks, False)])
    ((anchor_shown, closer, _),) = rows_of(check)
    assert check.is_check.all() and (anchor_shown == closer) == passed
    assert as_given(check) == [(kind, anchor, options, picks, False)]


@pytest.mark.parametrize(
    ("kind", "anchor", "options", "picks", "fault"),
    [
        (9, 0, [1, 2, 3], [0], "no known kind"),
        (AnswerKind.RANKED, 0, [1, 2, 99], [0], "no item"),
        (AnswerKind.RANKED, -1, [1, 2, 3], [0], "needs an anchor"),
        (AnswerKind.RANKED, 0, [1, 2, 2], [0], "shows an option twice"),
        (AnswerKind.RANKED, 0, [1, 2, 3], [3], "no option"),
        (AnswerKind.RANKED, 0, [1, 2, 3], [1, 1], "picks an option twice"),
        (AnswerKind.NEAREST, 0, [1, 2, 3], [0, 1, 2], "every option"),
        (AnswerKind.ODD_ONE_OUT, -1, [1, 2], [0], "too few"),
        (AnswerKind.ODD_ONE_OUT, -1, [1, 2, 3], [0, 1], "more than one"),
        (AnswerKind.MOST_CENTRAL, -1, [1, 2, 3, 4], [0], "too many"),
    ],
)
def test_an_impossible_answer_is_refused(kind, anchor, options, picks, fault):
    with pytest.raises(InputError, match=f"Answer 2 .*{fault}"):
        build([(AnswerKind.CLOSER, 0, [1, 2], [0], False), (kind, anchor, options, picks, False)])


def test_no_answers_are_no_rows():
    assert len(Triplets.from_answers(ITEMS, AnswerKind.RANKED, [], np.zeros((0, 4), int), []).answers()) == 0


def test_a_skip_has_the_rows_by_which_the_first_release_knows_it():
    skip = Triplets.from_answers(["3", "11", "13"], AnswerKind.ODD_ONE_OUT, None, [[1, 0, 2]], [[]])
    assert sorted(skip.anchor) == [1, 2]
