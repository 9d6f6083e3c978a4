"""Whether the function under a stored name still answers as it did."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtrc

from triplet_pald.errors import OracleError
from triplet_pald.sampling.plan import Question
from triplet_pald.triplets import Choice, Reason, Triplets

_QUESTIONS = 20
_RETRIES = 3

Ask = Callable[[list[Question]], dict[Question, int]]
"""Asks the questions, or as many as the budget allows."""


def has_changed(stored: Triplets, ask: Ask, random: np.random.Generator, *, noisy: bool) -> bool:
    """Ask a few stored questions again, as they were shown.

    One that is meant to be consistent has changed if it keeps to a single new answer. A noisy one has
    changed if it keeps to new answers more often than noise explains: of four answers by one function, the
    stored one is no likelier than another to be the odd one out.
    """
    answers = stored.comparisons()
    rows = random.permutation(np.unique(answers.question_keys(), return_index=True)[1])[:_QUESTIONS]
    table = np.c_[answers.anchor, answers.left, answers.right, answers.choice][rows].tolist()
    before = {(anchor, left, right, int(Reason.REPEAT)): choice for anchor, left, right, choice in table}
    now = ask(list(before))
    if all(choice in (before[question], Choice.SKIP) for question, choice in now.items()):
        return False

    rounds = [now, *(ask(list(now)) for _ in range(_RETRIES - 1))]
    odd_stored = odd_new = 0
    for question, old in before.items():
        new = [replies[question] for replies in rounds if replies.get(question, Choice.SKIP) != Choice.SKIP]
        odd_stored += len(set(new)) == 1 and new[0] != old
        odd_new += len(set(new)) > 1
    if noisy:
        return bool(bdtrc(odd_stored - 1, odd_stored + odd_new, 1 / (_RETRIES + 1)) < 0.002)
    return odd_stored > 0


def changed_error(name: str, *, exact: bool = False) -> OracleError:
    noisy = " If it is the same function, it is not consistent: go on with a budget." * exact
    return OracleError(
        f"{name} now answers differently from the function whose answers are stored under that name, and "
        f"nothing was added. Give the new one its own name with source= (--source).{noisy}"
    )
