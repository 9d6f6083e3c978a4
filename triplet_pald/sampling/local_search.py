"""The local strategy: finds each anchor's nearest items by comparisons alone, and audits them.

Each anchor keeps a sorted list. One of its `neighbour_candidates` is compared with the list's last item,
which turns most of them away with one question, and is otherwise placed by binary insertion.
"""

from array import array
from collections import defaultdict
from collections.abc import Generator, Iterator
from itertools import chain, islice

import numpy as np

from triplet_pald.arrays import Ints
from triplet_pald.engine.chains import OFF_CHAIN, Chains, chains_of
from triplet_pald.sampling.anchor_order import MOST_SKIPS, open_positions
from triplet_pald.sampling.audit import AuditedPlan, Questioning, calls_between
from triplet_pald.sampling.neighbour_candidates import Vouching, list_lengths, scouts, search_progress
from triplet_pald.triplets import Choice, Triplets

_LEFT, _RIGHT, _TIE, _SKIP = map(int, Choice)
_CALLS_PER_PLACE = (10, 30)
"""The range of the calls that an anchor takes for each place of its final list, as measured."""
_LANDMARKS = 10
_MOST_SCOUTS = 400
"""Trying them takes a question each, so they at most double what a new item costs."""


class NeighbourList:
    """The nearest items that one anchor has found so far.

    Attributes
    ----------
    groups : list of list of int
        The sorted items, closest first. The items of one group are equally close. Those that nearer ones push
        off the list stay sorted behind it, in case the list grows.
    tried : array of int
        The items that are sorted, or were turned away from a list of the present length.
    """

    def __init__(self, anchor: int, groups: list[list[int]], unsorted_answers: Ints) -> None:
        self.anchor = anchor
        self.groups = groups
        # Flat, to save memory: an unsorted item, another item, the `Choice` between them, an item, …
        self._unsorted_answers = array("i", unsorted_answers.astype(np.intc).tobytes())
        self.resize(0)

    def resize(self, length: int) -> None:
        """Set the length of the list. The items that a shorter one turned away may be tried again."""
        self._length = length
        self.tried = array("i", chain.from_iterable(self.groups))
        self._find_end()

    def nearest(self) -> list[int]:
        """The items on the list."""
        return list(islice(chain.from_iterable(self.groups), self._length))

    def known_about(self, items: list[int]) -> dict[int, dict[int, int]]:
        """``known[item][other]`` is the `Choice` that an earlier answer gave, with `item` on the left."""
        known: dict[int, dict[int, int]] = defaultdict(dict)
        wanted, answers = set(items), self._unsorted_answers
        if not wanted.isdisjoint(answers[::3]):
            for item, other, choice in zip(answers[::3], answers[1::3], answers[2::3], strict=True):
                if item in wanted:
                    known[item][other] = choice
        return known

    def begin(self, item: int, other: int, choice: int | None) -> Generator[int, int, None]:
        """Begin an empty list with two items, unless the `choice` between them, asked if None, is a skip.

        One item alone could be one that the oracle always skips, and nothing could then join it.
        """
        if choice is None:
            choice = yield other
        if choice == _SKIP:
            self._unsorted_answers.extend((item, other, _SKIP, other, item, _SKIP))
            return
        if choice == _TIE:
            self.groups = [sorted((item, other))]
        else:
            self.groups = [[item], [other]] if choice == _LEFT else [[other], [item]]
        self.resize(self._length)

    def insert(self, item: int, known: dict[int, int] | None) -> Generator[int, int, None]:
        """Yield the items to compare `item` with, and receive each `Choice`, with `item` on the left."""
        self.tried.append(item)
        groups = self.groups
        answers: list[int] = []
        # Position k lies just before group k. If low > high, the item is tied with group `high`.
        low, high, skipped = open_positions(groups, known)
        while low < high and low <= self._last:
            pivot = self._last if high > self._last and self._is_full else (low + high) // 2
            if pivot in skipped:
                others = [rank for rank in range(low, high) if rank not in skipped]
                if not others or len(skipped) >= MOST_SKIPS:
                    break
                pivot = others[int(np.abs(np.subtract(others, pivot)).argmin())]
            other = groups[pivot][0]
            choice = yield other
            answers += (item, other, choice)
            if choice == _LEFT:
                high = pivot
            elif choice == _RIGHT:
                low = pivot + 1
            elif choice == _TIE:
                low, high = pivot + 1, pivot
            else:
                skipped.add(pivot)
        if low < high:
            self._unsorted_answers.extend(answers)
            return
        if low == high:
            groups.insert(low, [item])
        else:
            groups[high].append(item)
        self._find_end()

    def _find_end(self) -> None:
        """Note the last group that is on the list, and whether the list is full."""
        count, self._last = 0, -1
        for group in self.groups:
            if count >= self._length:
                break
            count += len(group)
            self._last += 1
        self._is_full = count >= self._length


class LocalSearchPlan(AuditedPlan):
    """Searches for every anchor's nearest items, in rounds.

    1. Every anchor tries the same few random items, the landmarks. Anchors that are near the same landmark
       then vouch for each other, so the search goes from coarse to fine. From a random start of their own,
       some would be caught in the wrong group. An item that was added later also tries the `scouts`.
    2. A tenth of the audit follows.
    3. In each round, every anchor tries its candidates, the likeliest first. When none has any left, the
       lists double in length and the rounds go on, until the lists have their full length.
    4. The rest of the audit follows.
    """

    nearest_only = True

    def __init__(self, answers: Triplets, random: np.random.Generator, side_by_side: int) -> None:
        super().__init__(answers, random, side_by_side)
        chains = chains_of(answers)
        self.contradicted = bool(chains.contradicted.any())
        self._lengths = list_lengths(self._n)
        self._lists = _lists_from_answers(answers, chains)
        self._listed_before = search_progress(chains).listed
        self._places_left = int((self._lengths[-1] - self._listed_before).sum())
        self._asked_before = len(self._asked_keys)
        self._is_searched = False
        # The seed is fixed, so that a resumed run has the same landmarks.
        landmarks = np.random.default_rng(0).permutation(self._n)[:_LANDMARKS].tolist()
        finished, _ = chains.nearest(self._lengths[-1])
        finished[self._listed_before < self._lengths[-1]] = OFF_CHAIN
        self._first_items = list(dict.fromkeys(landmarks + scouts(finished, _MOST_SCOUTS)))

    @property
    def done_share(self) -> float:
        """An estimate, since it is not known beforehand how many rounds the search takes."""
        asked, expected = len(self._asked_keys) - self._asked_before, self._places_left * _CALLS_PER_PLACE[1]
        return 1.0 if self._is_searched else min(asked / max(expected, 1), 0.99)

    @property
    def complete(self) -> bool:
        return self._is_searched and all(len(each.nearest()) == self._lengths[-1] for each in self._lists)

    def forecast(self, source: str, calls_left: int) -> str | None:
        if self.contradicted or not self._places_left:
            return None
        fewest, most = (self._places_left * calls for calls in _CALLS_PER_PLACE)
        return (
            f"Expect {calls_between(fewest, most, calls_left)} to {source}, to find the {self._lengths[-1]} "
            f"nearest neighbours of each of {self._n:,} items. The result will be local, and not exact."
        )

    def _set_up_stages(self) -> Iterator[str]:
        self._start_tasks(self._begin(each) for each in self._lists)
        yield "landmarks"
        self._start_first_audit(self._lists)
        yield "first audit"
        for length in self._lengths:
            yield from self._rounds(length)
        self._is_searched = True
        self._start_last_audit(self._lists)
        yield "last audit"

    def _rounds(self, length: int) -> Iterator[str]:
        """Set up rounds with lists of this length, until one of them has no candidate to try."""
        table = np.full((self._n, length), OFF_CHAIN, np.int32)
        for each in self._lists:
            each.resize(length)
            _copy_to(table, each)
        # An anchor that an earlier run took further waits for the others.
        anchors = np.flatnonzero(self._listed_before <= length)
        self._round_had_candidates = True
        while self._round_had_candidates:
            self._round_had_candidates = False
            vouching, shuffled = Vouching(table), self._random.permutation(anchors).tolist()
            self._start_tasks(self._visit(self._lists[anchor], vouching, table) for anchor in shuffled)
            yield "round"

    def _begin(self, neighbours: NeighbourList) -> Questioning:
        length = self._lengths[0]
        neighbours.resize(length)
        if len(neighbours.tried) >= length:
            return
        items = [
            item for item in self._first_items if item != neighbours.anchor and item not in neighbours.tried
        ]
        known = neighbours.known_about(items)
        while not neighbours.groups and len(items) >= 2:
            item, other = items.pop(), items.pop()
            beginning = neighbours.begin(item, other, known[item].get(other))
            yield from self._as_questions(neighbours.anchor, item, beginning)
        if neighbours.groups:
            yield from self._try(neighbours, items)

    def _visit(self, neighbours: NeighbourList, vouching: Vouching, table: Ints) -> Questioning:
        if not neighbours.groups:
            return
        candidates = vouching.candidates(neighbours.anchor, np.array(neighbours.tried, np.int32))
        if len(candidates):
            self._round_had_candidates = True
            yield from self._try(neighbours, candidates.tolist())
            _copy_to(table, neighbours)

    def _try(self, neighbours: NeighbourList, items: list[int]) -> Questioning:
        known = neighbours.known_about(items)
        for item in items:
            yield from self._as_questions(neighbours.anchor, item, neighbours.insert(item, known.get(item)))


def _copy_to(table: Ints, neighbours: NeighbourList) -> None:
    nearest = neighbours.nearest()
    table[neighbours.anchor, : len(nearest)] = nearest


def _lists_from_answers(answers: Triplets, chains: Chains) -> list[NeighbourList]:
    """Each anchor's list as far as stored answers give it, with the answers about its other items."""
    n = len(answers.items)
    rows = np.flatnonzero(~answers.is_check)
    rows = rows[np.argsort(answers.anchor[rows], kind="stable")]
    row_starts = np.searchsorted(answers.anchor[rows], np.arange(n + 1))
    mirrored = np.where(answers.choice <= _RIGHT, _RIGHT - answers.choice, answers.choice)
    lists, is_sorted = [], np.zeros(n, np.bool_)
    for anchor, length in enumerate(chains.lengths.tolist()):
        entries = slice(chains.starts[anchor], chains.starts[anchor] + length)
        items, groups = chains.item[entries], defaultdict(list)
        for item, rank in zip(items.tolist(), chains.rank[entries].tolist(), strict=True):
            groups[rank].append(item)
        own = rows[row_starts[anchor] : row_starts[anchor + 1]]
        left, right = answers.left[own], answers.right[own]
        both_ways = np.hstack([[left, right, answers.choice[own]], [right, left, mirrored[own]]]).T
        is_sorted[items] = True
        lists.append(NeighbourList(anchor, list(groups.values()), both_ways[~is_sorted[both_ways[:, 0]]]))
        is_sorted[items] = False
    return lists
