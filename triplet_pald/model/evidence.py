"""Answers arranged for fitting, in an order that depends on nothing but their content.

A Markov chain amplifies every difference in rounding. So the same answers give the same result only if the
order of the rows, items and sources, and their names, all leave no trace.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit, logit

from triplet_pald.answer_kinds import AnswerKind, Answers
from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.tallies import preferences, split_question_keys, tally_votes
from triplet_pald.hashing import GOLDEN, Keys, scramble
from triplet_pald.model.canonical import canonical_order
from triplet_pald.model.multiway import Multiway, Opens
from triplet_pald.triplets import Choice, Reason, Triplets, question_keys

TYPICAL_LAPSE = 0.05
"""The share of answers that are expected to be given at random, before any are seen."""

_HALF_VOTES_FOR_LEFT = np.array([2, 0, 1], np.int8)
"""Indexed by `Choice`: left, right and tie. Counting in halves keeps a tie an integer."""
_ROW_FIELDS = (
    *("row", "source", "share", "count", "is_random"),
    *("kind", "opens", "items_key", "effective_count"),
)
_FEWEST_RANDOM_ANSWERS = 100
_CERTAIN = 40.0
"""Log-odds beyond those of any float64 chance but 0 and 1."""
_CELLS_PER_KEY = 16
"""Up to this ratio, marking the pairs in an n² table is quicker than sorting them."""


class QuestionVotes(NamedTuple):
    """The weighted votes on each question, as the kernels read them.

    A *pair* is an anchor with one option. Many questions share a pair, whose distance is computed only once.

    Attributes
    ----------
    starts, option
        The pairs of anchor a are those from starts[a] to starts[a + 1], and `option` gives their options.
    first, second
        The two pairs that each question compares. The triplets of `multiway` follow, the closer pair first.
    for_first, total
        Each question's votes for its first option, and in all. A tie is half a vote each way.
    multiway
        The answers that chose among more than two options, if there are any.
    """

    starts: Ints
    option: Ints
    first: Ints
    second: Ints
    for_first: Floats
    total: Floats
    multiway: Multiway | None = None

    def anchor(self) -> Ints:
        """Return each pair's anchor."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def index_pairs(n: int, anchor: Ints, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the `starts`, `option`, `first` and `second` of `QuestionVotes`, for questions on `n` items."""
    keys = np.concatenate([anchor * n + first, anchor * n + second])
    if n * n > _CELLS_PER_KEY * len(keys):
        pair_keys, pair = np.unique(keys, return_inverse=True)
    else:
        is_pair = np.zeros(n * n, np.bool_)
        is_pair[keys] = True
        pair_keys = np.flatnonzero(is_pair)
        pair = (np.cumsum(is_pair, dtype=np.uint32) - np.uint32(1))[keys]
    # Unsigned indices spare Numba a check of the sign.
    pair = pair.astype(np.uint32, copy=False)
    starts = np.searchsorted(pair_keys, np.arange(n + 1) * n).astype(np.uint32)
    return starts, (pair_keys % n).astype(np.uint32), pair[: len(anchor)], pair[len(anchor) :]


@dataclass(frozen=True)
class Evidence:
    """The choices and ties of some triplets, with items, sources and questions in a canonical order.

    Only the items and sources that have any are numbered. A row is a triplet. An answer among more than two
    options has several, which follow each other, and must be selected together. What describes a whole
    answer, such as its log-likelihood, stands in its first row, with 0 in the others.

    A row may stand for many identical ones, so sum over rows with `per_source`, `total` and `mean`, which
    count it so often. `len()` counts triplets, and `answer_count` answers.

    Attributes
    ----------
    item, source_of
        For each item and each source, its position in the triplets.
    anchor, first, second
        For each distinct question, its three items, with first < second.
    row
        For each row, its position in the triplets.
    question, source
        For each row, what was asked and who answered.
    share
        For each row, the part of its vote that went to the first option: 1, 0, or ½ for a tie.
    count
        For each row, the number of answers that it stands for.
    is_random
        For each row, whether its question was drawn at random.
    kind, opens
        For each row, its answer's `AnswerKind`, and what it `Opens` within that answer.
    items_key
        For each row, a hash of the set of items that its answer showed.
    effective_count
        For each row, its count, scaled down as far as its answer's triplets say the same. Sums that treat
        the rows as independent must use this.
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
    count: Ints
    is_random: Bools
    kind: Ints
    opens: Ints
    items_key: Keys
    effective_count: Floats

    @classmethod
    def of(cls, triplets: Triplets, *, order: Ints | None = None) -> "Evidence":
        """Arrange the triplets' choices and ties. Skips and checks are left out.

        Items are numbered by the answers that show them. With `order` they are numbered as it lists their
        positions, shown or not, so that what is worked out from their features holds for all later answers.
        """
        row = np.flatnonzero(triplets.is_comparison)
        count = triplets.count[row]

        shown = [column[row] for column in (triplets.anchor, triplets.left, triplets.right)]
        if order is not None:
            item = order
        else:
            item = canonical_order(triplets, np.flatnonzero(np.bincount(np.concatenate(shown))))
        n = len(item)
        item_number = np.zeros(len(triplets.items), np.int32)
        item_number[item] = np.arange(n)
        anchor, left, right = (item_number[column] for column in shown)

        for_left = _HALF_VOTES_FOR_LEFT[triplets.choice[row]]
        half_votes = np.where(left < right, for_left, 2 - for_left)
        keys, question = np.unique(question_keys(anchor, left, right, n), return_inverse=True)
        content = 3 * question + half_votes

        # Sources are numbered by the sum of their answers' hashes, which ignores names and order.
        source = triplets.source[row]
        fingerprints = np.zeros(len(triplets.sources), np.uint64)
        np.add.at(fingerprints, source, _hashed(content) * count.astype(np.uint64))
        source_of = np.flatnonzero(np.bincount(source, minlength=len(fingerprints)))
        source_of = source_of[np.argsort(fingerprints[source_of])]
        source_number = np.zeros(len(fingerprints), np.int32)
        source_number[source_of] = np.arange(len(source_of))

        by_content = np.argsort(content * len(source_of) + source_number[source])
        row, question = row[by_content], question[by_content]
        questions = split_question_keys(keys, n)
        as_triplets = cls(
            item,
            source_of,
            *questions,
            row=row,
            question=question,
            source=source_number[source[by_content]],
            share=half_votes[by_content] / np.float32(2),
            count=count[by_content],
            is_random=triplets.reason[row] == Reason.RANDOM,
            kind=np.full(len(row), AnswerKind.CLOSER, np.int8),
            opens=np.full(len(row), Opens.ANSWER, np.int8),
            items_key=np.sum([_hashed(column) for column in questions], axis=0)[question],
            effective_count=count[by_content].astype(np.float32),
        )
        return as_triplets if triplets.is_plain else _by_answer(as_triplets, triplets.answers(), item_number)

    @property
    def n(self) -> int:
        """The number of items."""
        return len(self.item)

    @property
    def rows(self) -> int:
        return len(self.question)

    @cached_property
    def _triplet_count(self) -> int:
        return int(self.count.sum())

    def __len__(self) -> int:
        return self._triplet_count

    @cached_property
    def is_first(self) -> Bools:
        """The first row of each answer."""
        return np.asarray(self.opens == Opens.ANSWER)

    @property
    def first_row(self) -> Ints:
        """For each row, the first row of its answer."""
        return np.asarray(np.flatnonzero(self.is_first)[np.cumsum(self.is_first) - 1])

    @property
    def answer_count(self) -> int:
        return int(self.count.sum(where=self.is_first))

    @cached_property
    def _is_multiway(self) -> Bools:
        """The rows of answers among more than two options. A tie has no pick, so its rows count as pairs."""
        return np.asarray((self.kind != AnswerKind.CLOSER) & (self.share != 0.5))

    @cached_property
    def _multiway(self) -> Multiway | None:
        rows = self._is_multiway
        return Multiway.of(self.opens[rows], self.kind[rows] == AnswerKind.NEAREST) if rows.any() else None

    def shown(self) -> tuple[Ints, Ints, Ints]:
        """Return each row's anchor, first option and second option."""
        return self.anchor[self.question], self.first[self.question], self.second[self.question]

    def select(self, rows: Bools | Ints) -> Self:
        """Return some of the rows. Items and sources keep their numbers, and questions are renumbered."""
        question = self.question[rows]
        asked = np.bincount(question, minlength=len(self.anchor)) > 0
        return replace(
            self,
            anchor=self.anchor[asked],
            first=self.first[asked],
            second=self.second[asked],
            question=(np.cumsum(asked) - 1)[question],
            **{name: getattr(self, name)[rows] for name in _ROW_FIELDS},
        )

    def random_folds(self, folds: int, random: np.random.Generator) -> Ints:
        """Return a fold for each row, from 0 to `folds` − 1.

        All that one source said about the same items goes into one fold. Otherwise a repeated answer, or one
        triplet of an answer, would leak into the prediction of its held-out twin.
        """
        salt = random.integers(1 << 63, size=len(self.source_of), dtype=np.uint64)[self.source]
        return (scramble(self.items_key + salt) % np.uint64(folds)).astype(np.int8)

    def votes(self, weights: Floats) -> QuestionVotes:
        """Sum the votes by question, with a weight for each source."""
        pairs, rows = self._of_pairs, self._is_multiway
        question, chose_first = self.question[rows], self.share[rows] == 1
        options = self.first[question], self.second[question]
        closer, farther = np.where(chose_first, options, options[::-1])
        indices = index_pairs(
            self.n,
            np.r_[pairs.anchor, self.anchor[question]],
            np.r_[pairs.first, closer],
            np.r_[pairs.second, farther],
        )
        return QuestionVotes(*indices, *self._weighted_votes(weights))

    def reweighted(self, votes: QuestionVotes, weights: Floats) -> QuestionVotes:
        """Return `self.votes(weights)`, reusing the pairs of an earlier result."""
        for_first, total, multiway = self._weighted_votes(weights)
        return votes._replace(for_first=for_first, total=total, multiway=multiway)

    @property
    def _of_pairs(self) -> Self:
        return self if self._multiway is None else self.select(~self._is_multiway)

    def _weighted_votes(self, weights: Floats) -> tuple[Floats, Floats, Multiway | None]:
        pairs, multiway = self._of_pairs, self._multiway
        weight = weights[pairs.source] * pairs.effective_count
        for_first = np.bincount(pairs.question, weight * pairs.share, len(pairs.anchor))
        total = np.bincount(pairs.question, weight, len(pairs.anchor))
        if multiway is not None:
            rows = self._is_multiway & self.is_first
            by_answer = weights[self.source[rows]] * self.count[rows]
            multiway = multiway._replace(weight=by_answer.astype(np.float32))
        return for_first.astype(np.float32), total.astype(np.float32), multiway

    def appearances(self, weights: Floats | None = None) -> Floats:
        """Return in how many independent triplets each item is shown, perhaps weighted by their sources."""
        weight = self.effective_count if weights is None else weights[self.source] * self.effective_count
        as_anchor, as_first, as_second = (np.bincount(column, weight, self.n) for column in self.shown())
        return (as_anchor + as_first + as_second).astype(float)

    def per_source(self, values: Floats | Bools | None = None) -> Floats:
        """Sum a value for each row over each source's rows. Without values, count each source's answers."""
        summands = (self.is_first if values is None else values) * self.count
        return np.bincount(self.source, summands, len(self.source_of)).astype(float)

    def total(self, values: Floats) -> float:
        """Sum a value for each row."""
        return float((values * self.count).sum())

    def mean(self, values: Floats, rows: Bools | slice = slice(None)) -> float:
        """Average a value for each row over all rows, or over some."""
        return float(np.average(values[rows], weights=self.count[rows]))

    def log_likelihoods(self, chance: Floats) -> Floats:
        """Return each answer's log-likelihood, given each row's chance of its first option."""
        return self.log_likelihoods_at(logit(chance))

    def log_likelihoods_at(self, log_odds: Floats) -> Floats:
        """Return each answer's log-likelihood, given each row's log-odds of its first option."""
        logs: Floats = log_expit(log_odds) - (1 - self.share) * log_odds
        if self._multiway is None:
            return logs
        # The rows' chances allow for lapses one by one, but a lapse spoils all rows of an answer at once.
        return self._with_multiway(logs, self._multiway.log_likelihoods(self._gaps(log_odds), TYPICAL_LAPSE))

    def hits(self, chance: Floats) -> Floats:
        """Return 1 for each answer that picked the likeliest option, 0 for another, and ½ for a tie."""
        hits: Floats = 0.5 + np.sign(chance - 0.5) * (self.share - 0.5)
        if self._multiway is None:
            return hits
        # An exact result's chances are 0 and 1, whose infinite log-odds could not be added up.
        gaps = self._gaps(np.clip(logit(chance), -_CERTAIN, _CERTAIN))
        return self._with_multiway(hits, self._multiway.hits(gaps))

    def _gaps(self, log_odds: Floats) -> Floats:
        """Turn the multiway rows' log-odds towards what was answered."""
        return np.asarray((log_odds * (2 * self.share - 1))[self._is_multiway])

    def _with_multiway(self, by_row: Floats, by_answer: Floats) -> Floats:
        by_row[self._is_multiway] = 0
        by_row[self._is_multiway & self.is_first] = by_answer
        return by_row

    def accuracy(self, chance: Floats, rows: Bools) -> float:
        """Return the share of some rows' answers that picked the likeliest option.

        Adaptive questions are hard by design, so only the random ones count, where there are enough.
        """
        rows = rows & self.is_first
        if self.count[rows & self.is_random].sum() >= _FEWEST_RANDOM_ANSWERS:
            rows = rows & self.is_random
        if not rows.any():
            return self.mean(self.hits(np.full(self.rows, 0.5)), self.is_first)
        return self.mean(self.hits(chance), rows)


def _by_answer(evidence: Evidence, answers: Answers, item_number: Ints) -> Evidence:
    """Gather each answer's rows, sorted by pick and rival, and sort the answers by their content."""
    answer = answers.of_row[evidence.row]
    # An answer that was selected twice has its rows twice, and `answers.count` says so already.
    _, once = np.unique(answer * len(evidence.anchor) + evidence.question, return_index=True)
    evidence, answer = evidence.select(once), answer[once]
    kind, (_, first, second) = answers.kind[answer], evidence.shown()
    # An odd one out is picked for being the farther option.
    picked_first = (evidence.share == 1) != (kind == AnswerKind.ODD_ONE_OUT)
    pick, rival = np.where(picked_first, [first, second], [second, first])
    pick[(kind == AnswerKind.RANKED) & (pick == item_number[answers.picked_items[answer, 0]])] = -1

    content = np.zeros(len(answers), np.uint64)
    np.add.at(content, answer, _hashed(3 * evidence.question + (2 * evidence.share).astype(int)))
    order = np.lexsort((evidence.question, rival, pick, answer, evidence.source, kind, content[answer]))
    answer, opens = answer[order], np.zeros(len(order), np.int8)
    for level, column in ((Opens.RIVAL, rival[order]), (Opens.PICK, pick[order]), (Opens.ANSWER, answer)):
        opens[np.r_[True, column[1:] != column[:-1]]] = level

    shown = np.column_stack([answers.anchor, answers.options])
    items_key = _hashed(item_number[shown]).sum(axis=1, where=shown >= 0)
    # Among k equally near options, an option's wins in one answer vary up to k/2 times as much as they would
    # in independent triplets. Without an anchor, k − 2 triplets repeat each comparison.
    options = answers.option_count
    overlap = options / 2 * np.where(answers.has_anchor, 1, options - 2)
    return replace(
        evidence.select(order),
        count=answers.count[answer],
        kind=kind[order],
        opens=opens,
        items_key=items_key[answer],
        effective_count=(answers.count / overlap)[answer].astype(np.float32),
    )


def _hashed(values: Ints) -> Keys:
    return scramble(values.astype(np.uint64) + GOLDEN)


def spread_implied_answers(triplets: Triplets) -> Triplets:
    """Exchange the answers that follow from stored distances or vectors for ones that a model can learn from.

    Those rows (`Triplets.is_implied`) compare only the neighbours in each anchor's order, which is the
    shortest way to state it. But the likelihood takes answers one by one, and each of them is nearly a coin
    flip. So each row becomes another comparison that the same order implies, with the same anchor and source.
    """
    implied = triplets.is_comparison & triplets.is_implied
    for source in np.unique(triplets.source[implied]):
        triplets = _spread_rows(triplets, np.flatnonzero(implied & (triplets.source == source)))
    return triplets


def _spread_rows(triplets: Triplets, rows: Ints) -> Triplets:
    """Exchange one source's rows, unless they no longer settle every order, as after a user's selection."""
    # Numbering the items by name keeps their order out of the random draws.
    item = np.array(sorted(np.unique(triplets.anchor[rows]), key=triplets.items.__getitem__))
    n = len(item)
    neighbours = triplets.select(rows).on_items([triplets.items[k] for k in item])
    # With three items, an anchor has only one question.
    if n <= 3 or neighbours.rows != len(rows):
        return triplets
    known = preferences(tally_votes(neighbours))
    if known.contradicted.any() or not known.complete():
        return triplets

    by_anchor = np.argsort(neighbours.anchor, kind="stable")
    anchor, rows = neighbours.anchor[by_anchor], rows[by_anchor]
    # The options' ranks are log-uniform from 1 to n − 1, so that near and far scales are covered alike.
    first, second = (n ** np.random.default_rng(0).random((2, len(rows)))).astype(int)
    second = np.where(first == second, second % (n - 1) + 1, second)
    item_at_rank = np.argsort(known.place, axis=1, kind="stable")
    left, right = item_at_rank[anchor, first], item_at_rank[anchor, second]
    gap = known.place[anchor, left] - known.place[anchor, right]

    lefts, rights, choices = triplets.left.copy(), triplets.right.copy(), triplets.choice.copy()
    lefts[rows], rights[rows] = item[left], item[right]
    choices[rows] = np.select([gap < 0, gap > 0], [Choice.LEFT, Choice.RIGHT], Choice.TIE)
    return replace(triplets, left=lefts, right=rights, choice=choices)
