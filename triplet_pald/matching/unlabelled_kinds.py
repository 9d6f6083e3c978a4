"""Telling an answer's kind from its triplets alone, which is all that version 0.1.0 stored and exported."""

import numpy as np

from triplet_pald.answer_kinds import AnswerKind, Responses
from triplet_pald.arrays import Bools, Ints
from triplet_pald.triplets import Choice, Triplets, group_rows


def with_kinds_recognised(triplets: Triplets) -> Triplets:
    """Plain triplets, with a kind for each answer whose rows are an odd one out's or a most central item's.

    The rows of a survey's answer give the order in which its items were shown. Those of an imported one do
    not, and its options are in no particular order. A skip or a check does not show its kind, and gets that
    of its source's other answers, where these all have the same.

    >>> rows = Triplets.of("abc", anchor=[0, 2], left=[1, 0], right=[2, 1], choice=[1, 0], answer=7)
    >>> found = with_kinds_recognised(rows).answers()
    >>> AnswerKind(found.kind[0]).name, found.options.tolist(), found.picks.tolist()
    ('ODD_ONE_OUT', [[0, 1, 2]], [[1]])
    """
    if triplets.is_first_of_answer.all():
        return triplets
    first, answer = group_rows(triplets.source, triplets.answer)
    size = np.bincount(answer)
    last = np.argsort(answer, kind="stable")[np.cumsum(size) - 1]
    one, other = triplets.select(first), triplets.select(last)

    shown = np.column_stack([triplets.anchor, triplets.left, triplets.right])
    as_first = (np.sort(shown) == np.sort(shown[first])[answer]).all(axis=1)
    as_first &= (triplets.choice.clip(Choice.RIGHT) == one.choice.clip(Choice.RIGHT)[answer]) & (
        triplets.count == one.count[answer]
    )
    is_of_three_items = np.bincount(answer, ~as_first) == 0
    is_two = is_of_three_items & (size == 2) & (one.anchor != other.anchor) & ~one.is_check

    # Both rows of a choice have the picked item as an option, and each other's anchor as the other one.
    picked = np.where(one.left == other.anchor, one.right, one.left)
    is_choice = is_two & (one.choice <= Choice.RIGHT)
    wins = (_closer(one) == picked).astype(int) + (_closer(other) == picked)
    has_each_anchor = np.bincount(answer, triplets.anchor) == shown[first].sum(axis=1)
    is_tie = is_of_three_items & (size == 3) & has_each_anchor & (one.choice == Choice.TIE) & ~one.is_check
    kind = np.select(
        [is_tie | (is_choice & (wins == 0)), is_choice & (wins == 2)],
        [AnswerKind.ODD_ONE_OUT, AnswerKind.MOST_CENTRAL],
        AnswerKind.CLOSER,
    )

    is_skip = (one.choice == Choice.SKIP) & (is_two | (size == 1))
    is_check = (size == 1) & ((one.anchor == one.left) != (one.anchor == one.right))
    usual = _only_kind_of_source(one, kind)
    kind = np.where(is_skip | (is_check & (usual == AnswerKind.ODD_ONE_OUT)), usual, kind)

    place = (one.right == picked).astype(int) + (other.right == picked)
    around_pick = np.column_stack([one.anchor, other.anchor, picked])
    in_order_shown = np.take_along_axis(around_pick, np.array([[2, 0, 1], [0, 2, 1], [0, 1, 2]])[place], 1)
    options = np.where(is_choice[:, None], in_order_shown, shown[first])
    pick = np.select([is_choice, is_check & (one.choice <= Choice.RIGHT)], [place, _pick_in_check(one)], -1)
    no_anchor = np.full(len(kind), -1, np.int32)
    responses = Responses(kind.astype(np.int8), no_anchor, options, pick.astype(np.int32)[:, None])
    return triplets.with_responses(responses, np.where(kind[answer] == AnswerKind.CLOSER, -1, answer))


def _closer(rows: Triplets) -> Ints:
    return np.where(rows.choice == Choice.LEFT, rows.left, rows.right)


def _pick_in_check(rows: Triplets) -> Ints:
    """The place among (anchor, left, right) of what was called odd: the option that was not chosen."""
    return np.where(rows.choice == Choice.LEFT, 2, 1)


def _only_kind_of_source(answers: Triplets, kind: Ints) -> Ints:
    """For each answer, the kind that all of its source's comparisons have, or else CLOSER."""
    has_kind: Bools = np.zeros((len(answers.sources), len(AnswerKind)), bool)
    has_kind[answers.source[answers.is_comparison], kind[answers.is_comparison]] = True
    return np.where(has_kind.sum(axis=1) == 1, has_kind.argmax(axis=1), AnswerKind.CLOSER)[answers.source]
