"""One anchor's neighbours, sorted by insertion."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Generator

import numpy as np

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.implied import Preferences
from triplet_pald.triplets import Choice, Triplets

_LEFT, _RIGHT, _TIE = int(Choice.LEFT), int(Choice.RIGHT), int(Choice.TIE)
_SKIPS_BORNE = 3


class AnchorOrder:
    """`groups` are the tied groups sorted so far, closest first. `waiting` marks the other items.

    `known[item][other]` holds the `Choice` that earlier runs got with the waiting item on the left.
    """

    def __init__(self, anchor: int, n: int, groups: list[list[int]]) -> None:
        self.anchor, self.groups = anchor, groups
        self.landmarks: list[list[int]] = []
        self.known: dict[int, dict[int, int]] = defaultdict(dict)
        self.waiting = np.ones(n, np.bool_)
        self.waiting[[anchor, *(item for group in groups for item in group)]] = False
        self.remaining = int(self.waiting.sum())

    @property
    def placed(self) -> int:
        return sum(map(len, self.groups))

    def leaders(self) -> Ints:
        """One item of each group."""
        return np.array([group[0] for group in self.groups], int)

    def begin_again(self) -> None:
        """Set the sorted items aside as landmarks, to be inserted anew with what is known about them.

        An item that comes in its predicted turn takes one question at the end of the order, but two before a
        landmark.
        """
        self.landmarks, self.groups = self.groups, []
        places = {item: place for place, group in enumerate(self.landmarks) for item in group}
        for item, place in places.items():
            self.known[item].update(
                {other: _TIE if at == place else int(place > at) for other, at in places.items()}
            )
        self.waiting[list(places)] = True
        self.remaining += len(places)

    def insert(self, item: int, belief: Floats) -> Generator[int, int, int | None]:
        """Yield the items to compare `item` with, and receive each `Choice`, with `item` on the left.

        belief[k] is the probability that the item belongs before group k − 1, from 0 to 1 over len(groups) +
        2 entries, and each question halves what is left of it. Returns the item's place, or None if skips
        leave it without one.
        """
        self.waiting[item] = False
        self.remaining -= 1
        low, high, skipped = self._bounds(item)
        # Plain floats: NumPy's scalars would cost more than an instant oracle does.
        below = belief.data
        while low < high:
            middle = (below[low] + below[high + 1]) / 2
            above = bisect_left(below, middle, low + 1, high + 1)
            pivot = above - 1 - (below[above] - middle > middle - below[above - 1])
            pivot = low if pivot < low else high - 1 if pivot >= high else pivot
            if pivot in skipped:
                others = [place for place in range(low, high) if place not in skipped]
                if not others or len(skipped) >= _SKIPS_BORNE:
                    return None
                pivot = others[int(np.abs(np.subtract(others, pivot)).argmin())]
            choice = yield self.groups[pivot][0]
            if choice == _LEFT:
                high = pivot
            elif choice == _RIGHT:
                low = pivot + 1
            elif choice == _TIE:
                low, high = pivot + 1, pivot
            else:
                skipped.add(pivot)
        if low == high:
            self.groups.insert(low, [item])
        else:
            self.groups[high].append(item)
        return high

    def _bounds(self, item: int) -> tuple[int, int, set[int]]:
        """The item goes after `low` to `high` groups; low > high means a tie with group `high`."""
        low, high, skipped = 0, len(self.groups), set()
        if known := self.known.pop(item, None):
            places = {other: place for place, group in enumerate(self.groups) for other in group}
            for other in known.keys() & places.keys():
                if known[other] in (_LEFT, _TIE):
                    high = min(high, places[other])
                if known[other] in (_RIGHT, _TIE):
                    low = max(low, places[other] + 1)
                if known[other] == Choice.SKIP:
                    skipped.add(places[other])
        return low, high, skipped


def recalled_orders(answers: Triplets, known: Preferences, revisable: int) -> list[AnchorOrder]:
    """Each anchor's order as far as stored answers give it, with the answers that bear on the other items.

    An order of up to `revisable` items may begin again, so all its answers are noted.
    """
    n = len(answers.items)
    orders = [AnchorOrder(anchor, n, _longest_chain(known, anchor)) for anchor in range(n)]
    noted = np.array([order.waiting | (order.placed <= revisable) for order in orders])
    mirrored = answers.choice ^ (answers.choice <= Choice.RIGHT)
    for items, others, choices in (
        (answers.left, answers.right, answers.choice),
        (answers.right, answers.left, mirrored),
    ):
        rows = noted[answers.anchor, items] & ~answers.is_check
        for anchor, item, other, choice in np.c_[answers.anchor, items, others, choices][rows].tolist():
            orders[anchor].known[item][other] = choice
    return orders


def _longest_chain(known: Preferences, anchor: int) -> list[list[int]]:
    """The longest run of an anchor's groups that its stored answers put in order, if any."""
    edges = slice(known.starts[anchor], known.starts[anchor + 1])
    steps = sorted(zip(known.closer[edges].tolist(), known.farther[edges].tolist(), strict=True))
    members: dict[int, list[int]] = {}
    for item, place in enumerate(known.place[anchor].tolist()):
        members.setdefault(place, []).append(item)
    del members[0]
    length, previous = {place: len(group) for place, group in members.items()}, {}
    for closer, farther in steps:
        if length[closer] + len(members[farther]) > length[farther]:
            length[farther], previous[farther] = length[closer] + len(members[farther]), closer
    chain = [max(length, key=length.__getitem__)]
    while chain[-1] in previous:
        chain.append(previous[chain[-1]])
    return [members[place] for place in reversed(chain)] if length[chain[0]] > 1 else []
