"""Answers of every kind for tests, each as (kind, anchor, options, picks, is_tie)."""

import numpy as np
from hypothesis import strategies as st

from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.triplets import Choice, Triplets

ITEMS = ["ant", "bee, big", 'cat "Tom"', "007", "=eel", "fox|vixen", "gnü", "[hen]"]

_OPTIONS = {AnswerKind.CLOSER: (2, 2), AnswerKind.MOST_CENTRAL: (3, 3)}


@st.composite
def one_answer(draw):
    kind = draw(st.sampled_from(AnswerKind))
    size = draw(st.integers(*_OPTIONS.get(kind, (3, 6))))
    anchor, *options = draw(st.permutations(range(len(ITEMS))))[: size + 1]
    most = {AnswerKind.NEAREST: size - 1, AnswerKind.RANKED: size}.get(kind, 1)
    picks = draw(st.permutations(range(size)))[: draw(st.sampled_from([*range(1, most + 1), 1, 0]))]
    has_anchor = kind not in (AnswerKind.ODD_ONE_OUT, AnswerKind.MOST_CENTRAL)
    return kind, anchor if has_anchor else -1, options, picks, not picks and draw(st.booleans())


def answer_lists():
    return st.lists(one_answer(), min_size=1, max_size=8)


def build(answers, items=ITEMS, **details):
    kind, anchor, options, picks, is_tie = ([answer[k] for answer in answers] for k in range(5))
    return Triplets.from_answers(items, kind, anchor, options, picks, is_tie=is_tie, **details)


def as_given(triplets):
    found = triplets.answers()
    columns = (found.kind, found.anchor, found.options, found.picks, found.is_tie)
    return [
        (AnswerKind(kind), anchor, [k for k in options if k >= 0], [k for k in picks if k >= 0], is_tie)
        for kind, anchor, options, picks, is_tie in zip(*(c.tolist() for c in columns), strict=True)
    ]


def rows_of(triplets):
    """(anchor, closer, farther) for each row, sorted. A tie has its options in ascending order."""
    swap = np.where(
        triplets.choice == Choice.TIE, triplets.left > triplets.right, triplets.choice == Choice.RIGHT
    )
    closer, farther = (
        np.where(swap, triplets.right, triplets.left),
        np.where(swap, triplets.left, triplets.right),
    )
    return sorted(zip(triplets.anchor.tolist(), closer.tolist(), farther.tolist(), strict=True))


EVERY_KIND = [
    (AnswerKind.CLOSER, 0, [2, 1], [1], False),
    (AnswerKind.ODD_ONE_OUT, -1, [4, 2, 3], [1], False),
    (AnswerKind.ODD_ONE_OUT, -1, [5, 1, 3, 7], [3], False),
    (AnswerKind.ODD_ONE_OUT, -1, [6, 0, 2], [], True),
    (AnswerKind.ODD_ONE_OUT, -1, [6, 6, 2], [2], False),
    (AnswerKind.MOST_CENTRAL, -1, [7, 5, 6], [0], False),
    (AnswerKind.MOST_CENTRAL, -1, [1, 5, 4], [], False),
    (AnswerKind.NEAREST, 1, [7, 0, 3, 5, 2], [3, 2], False),
    (AnswerKind.NEAREST, 2, [7, 2, 3, 5], [1], False),
    (AnswerKind.RANKED, 6, [3, 5, 4, 0, 1], [4, 0], False),
    (AnswerKind.RANKED, 4, [2, 7, 3, 1], [2, 0, 3, 1], False),
    (AnswerKind.RANKED, 0, [4, 5, 6, 7], [], False),
]
"""With a tie, skips and checks among them."""
