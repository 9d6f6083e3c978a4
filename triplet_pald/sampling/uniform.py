"""Questions with any number of options, and how to draw them uniformly at random."""

import math
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from triplet_pald.arrays import Ints
from triplet_pald.hashing import GOLDEN, scramble
from triplet_pald.triplets import Questions, Reason, question_keys


class OptionSets(NamedTuple):
    """Questions that each show an `anchor` and a row of `options`, as positions among the items.

    Each has a `Reason`.
    """

    anchor: Ints
    options: Ints
    reason: Ints

    @classmethod
    def of(cls, questions: Ints, reason: Ints | Reason) -> Self:
        """Build them from an array with a row of anchors, and then a row for each option."""
        return cls(questions[0], questions[1:].T, np.full(questions.shape[1], reason))

    def shown(self) -> Ints:
        """Return an array with a row of anchors, and then a row for each option."""
        return np.vstack([self.anchor, self.options.T])

    def rows(self) -> list[tuple[int, ...]]:
        """Return each question as (anchor, *options, reason)."""
        return list(map(tuple, np.column_stack(self).tolist()))

    def as_pairs(self) -> Questions:
        """Return questions with two options in the form that names them left and right."""
        left, right = self.options.T
        return Questions(self.anchor, left, right, self.reason)


def random_questions(n: int, count: int, random: np.random.Generator) -> Questions:
    """Draw `count` questions with two options, as `random_option_sets` does.

    >>> sorted(random_questions(4, 4, np.random.default_rng(0)).anchor.tolist())
    [0, 1, 2, 3]
    """
    return random_option_sets(n, count, random, options=2).as_pairs()


def random_option_sets(n: int, count: int, random: np.random.Generator, *, options: int) -> OptionSets:
    """Draw `count` questions on `n` items, with replacement, and with so many options or all that there are.

    Every question is equally likely. The anchors take turns in shuffled rounds, so all items are covered.

    >>> random_option_sets(5, 3, np.random.default_rng(0), options=8).options.shape
    (3, 4)
    """
    rounds = np.tile(np.arange(n), (math.ceil(count / n), 1))
    anchor = random.permuted(rounds, axis=1).ravel()[:count]
    drawn = options_around(anchor, n, min(options, n - 1), random)
    return OptionSets(anchor, drawn, np.full(count, Reason.RANDOM))


def options_around(anchor: Ints, n: int, options: int, random: np.random.Generator) -> Ints:
    """Draw a row of different options for each anchor, in random order."""
    # The options lie at different offsets from the anchor, modulo n. Each steps over those drawn before it.
    offsets = np.empty((len(anchor), options), int)
    for drawn in range(options):
        offset = random.integers(1, n - drawn, len(anchor))
        for taken in np.sort(offsets[:, :drawn], axis=1).T:
            offset += offset >= taken
        offsets[:, drawn] = offset
    return np.asarray((anchor[:, None] + offsets) % n)


def unasked_option_sets(
    n: int, count: int, asked: Ints, random: np.random.Generator, *, options: int
) -> OptionSets:
    """Draw `count` different questions on `n` items with no key in `asked`, or fewer if they run out."""
    options = min(options, n - 1)
    if 3 * (count + len(asked)) < n * math.comb(n - 1, options):
        # Under a third of the draws will be rejected, so twice as many and a margin are enough.
        drawn = random_option_sets(n, 2 * count + 50, random, options=options).shown()
    else:
        drawn = _all_questions_shuffled(n, options, random)
    return OptionSets.of(unasked(drawn, asked, n)[:, :count], Reason.RANDOM)


def _all_questions_shuffled(n: int, options: int, random: np.random.Generator) -> Ints:
    """Return every question once, in random order and with its options shuffled."""
    offsets = np.array(list(combinations(range(1, n), options)))
    anchor, which = np.divmod(random.permutation(n * len(offsets)), len(offsets))
    return np.vstack([anchor, (anchor + random.permuted(offsets[which].T, axis=0)) % n])


def keys_of(questions: Ints, n: int) -> Ints:
    """Return a number for each question, whatever the order of its options.

    `questions` has a row of anchors, and then a row for each option. With two options these are the
    `question_keys`. With more they are hashes, since there are too many questions to number.
    """
    if len(questions) == 3:
        return question_keys(questions[0], questions[1], questions[2], n)
    of_options = scramble(questions[1:].astype(np.uint64) + GOLDEN).sum(axis=0)
    return np.asarray(scramble(of_options + questions[0].astype(np.uint64)).view(np.int64))


def unasked(questions: Ints, asked: Ints, n: int) -> Ints:
    """Return the questions in their order, without repeats and without those whose keys are in `asked`."""
    keys, first = np.unique(keys_of(questions, n), return_index=True)
    return questions[:, np.sort(first[~np.isin(keys, asked)])]
