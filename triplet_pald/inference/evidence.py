"""Answers arranged for fitting, in an order that depends on nothing but their content.

A fit is chaotic in its rounding, so the same answers give the same result only if the order of the rows,
items and sources, and the sources' names, all leave no trace.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.hashing import GOLDEN, Keys, scramble
from triplet_pald.triplets import Triplets, question_keys


class Votes(NamedTuple):
    """Weighted votes by question, as the kernels read them.

    A pair is an anchor with one option: those of anchor a are starts[a]:starts[a + 1], and `option` names
    their options. A question sets the pair `first` against the pair `second`.
    """

    starts: Ints
    option: Ints
    first: Ints
    second: Ints
    for_first: Floats
    total: Floats

    def anchor(self) -> Ints:
        """Each pair's anchor."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def pair_votes(n: int, anchor: Ints, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The first four fields of `Votes`, for these questions."""
    keys = np.concatenate([anchor * n + first, anchor * n + second])
    is_pair = np.zeros(n * n, np.bool_)
    is_pair[keys] = True
    pairs = np.flatnonzero(is_pair)
    pair = (np.cumsum(is_pair, dtype=np.uint32) - np.uint32(1))[keys]
    starts = np.searchsorted(pairs, np.arange(n + 1) * n).astype(np.uint32)
    return starts, (pairs % n).astype(np.uint32), pair[: len(anchor)], pair[len(anchor) :]


@dataclass(frozen=True)
class Evidence:
    """Choices and ties on the items that have any. `item`, `row` and `source_of` lead back to the triplets.

    Each answer has a `question`, a `source`, and the `share` of it that went to the question's `first`
    option: 1, 0, or ½ for a tie.
    """

    item: Ints
    source_of: Ints
    anchor: Ints
    first: Ints
    second: Ints
    row: Ints
    question: Ints
    source: Ints
    share: Floats

    @classmethod
    def of(cls, triplets: Triplets) -> Self:
        row = np.flatnonzero(triplets.is_comparison)
        shown = [column[row] for column in (triplets.anchor, triplets.left, triplets.right)]
        used = np.flatnonzero(sum(np.bincount(column, minlength=len(triplets.items)) for column in shown))
        item, n = np.array(sorted(used, key=triplets.items.__getitem__), int), len(used)
        position = np.zeros(len(triplets.items), np.int32)
        position[item] = np.arange(n)
        anchor, left, right = (position[column] for column in shown)
        halves_for_left = np.array([2, 0, 1], np.int8)[triplets.choice[row]]
        halves = np.where(left < right, halves_for_left, 2 - halves_for_left)
        keys, question = np.unique(question_keys(anchor, left, right, n), return_inverse=True)

        content, source = 3 * question + halves, triplets.source[row]
        fingerprints = np.zeros(len(triplets.sources), np.uint64)
        np.add.at(fingerprints, source, _scrambled(content))
        source_of = np.flatnonzero(np.bincount(source, minlength=len(fingerprints)))
        source_of = source_of[np.argsort(fingerprints[source_of])]
        number = np.zeros(len(fingerprints), np.int32)
        number[source_of] = np.arange(len(source_of))
        order = np.argsort(content * len(source_of) + number[source])
        return cls(
            *(item, source_of, keys // (n * n), keys // n % n, keys % n),
            *(row[order], question[order], number[source[order]], halves[order] / np.float32(2)),
        )

    @property
    def n(self) -> int:
        return len(self.item)

    def __len__(self) -> int:
        return len(self.question)

    def shown(self) -> tuple[Ints, Ints, Ints]:
        """Each answer's anchor, first option and second option."""
        return self.anchor[self.question], self.first[self.question], self.second[self.question]

    def select(self, answers: Bools) -> Self:
        """Some of the answers, with the same items and sources."""
        question = self.question[answers]
        asked = np.bincount(question, minlength=len(self.anchor)) > 0
        return replace(
            self,
            anchor=self.anchor[asked],
            first=self.first[asked],
            second=self.second[asked],
            row=self.row[answers],
            question=(np.cumsum(asked) - 1)[question],
            source=self.source[answers],
            share=self.share[answers],
        )

    def parts(self, count: int, random: np.random.Generator) -> Ints:
        """Deal the answers into parts. All that one source said about the same three items stays together,
        which keeps repeats, and the two triplets of an odd-one-out, from predicting each other."""
        low, middle, high = np.sort([self.anchor, self.first, self.second], axis=0)
        triple = _scrambled((low * self.n + middle) * self.n + high)[self.question]
        salt = random.integers(1 << 63, size=len(self.source_of), dtype=np.uint64)[self.source]
        return (_scrambled(triple + salt) % np.uint64(count)).astype(np.int8)

    def votes(self, weights: Floats) -> Votes:
        """The votes, with each source's answers weighted."""
        return Votes(*pair_votes(self.n, self.anchor, self.first, self.second), *self._sums(weights))

    def reweighted(self, votes: Votes, weights: Floats) -> Votes:
        """The same as `votes(weights)`, without finding the pairs again."""
        for_first, total = self._sums(weights)
        return votes._replace(for_first=for_first, total=total)

    def _sums(self, weights: Floats) -> list[Floats]:
        weight = weights[self.source]
        return [
            np.bincount(self.question, each, len(self.anchor)).astype(np.float32)
            for each in (weight * self.share, weight)
        ]

    def per_source(self, values: Floats | Bools | None = None) -> Floats:
        """Sums over each source's answers, or their count."""
        return np.bincount(self.source, values, len(self.source_of)).astype(float)

    def log_likelihoods(self, chance: Floats) -> Floats:
        """Of each answer, given its chance of going to the first option."""
        logs: Floats = self.share * np.log(chance) + (1 - self.share) * np.log1p(-chance)
        return logs

    def hits(self, chance: Floats) -> Floats:
        """1 where the likelier option was chosen, else 0, and ½ for a tie."""
        hits: Floats = 0.5 + np.sign(chance - 0.5) * (self.share - 0.5)
        return hits


def _scrambled(values: Ints) -> Keys:
    return scramble(values.astype(np.uint64) + GOLDEN)
