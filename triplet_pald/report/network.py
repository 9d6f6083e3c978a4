"""The plain data that pictures and the report are drawn from. Items are positions in `names`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from PIL.Image import Image

from triplet_pald.arrays import Bools, Floats, Ints

SURE = 0.5
"""A strong tie with less confidence is drawn as uncertain."""


class Pairs(NamedTuple):
    """`strength` is mutual cohesion over the threshold, so 1 or more for a strong tie."""

    a: Ints
    b: Ints
    strength: Floats
    confidence: Floats

    def select(self, rows: Bools | Ints) -> Self:
        return type(self)(self.a[rows], self.b[rows], self.strength[rows], self.confidence[rows])

    def ranking(self) -> Ints:
        """The rows, with every item's strongest pair before any item's second strongest."""
        falling = np.argsort(-self.strength, kind="stable")
        turn = turns(np.column_stack([self.a[falling], self.b[falling]]).ravel()).reshape(-1, 2).min(axis=1)
        return falling[np.argsort(turn, kind="stable")]

    def strongest(self, most: int) -> Self:
        return self if len(self.a) <= most else self.select(self.ranking()[:most])


@dataclass(frozen=True)
class Network:
    """`groups` take the colours: 1, 2, …, and 0 for an item that cannot be placed.

    `level` says whether they are each a "community" or a "subcommunity".
    """

    names: list[str]
    groups: Ints
    level: str
    isolated: Bools
    depths: Floats
    strong: Pairs
    weak: Pairs
    thumbnails: Mapping[int, Image] = field(default_factory=dict)

    @property
    def grouped(self) -> Bools:
        """The items that take a group's colour."""
        grouped: Bools = (self.groups > 0) & ~self.isolated
        return grouped

    @property
    def deepest_first(self) -> Ints:
        return np.argsort(-self.depths.round(9), kind="stable")

    @property
    def by_group(self) -> Ints:
        """The placed items by group, deepest first within each."""
        order = np.lexsort((-self.depths.round(9), self.groups))
        placed: Ints = order[self.groups[order] > 0]
        return placed

    @property
    def blocks(self) -> list[tuple[int, int, int]]:
        """Each group that takes a colour, with where it starts in `by_group`, and its size."""
        order = self.by_group
        groups, starts, sizes = np.unique(self.groups[order], return_index=True, return_counts=True)
        blocks = zip(groups.tolist(), starts.tolist(), sizes.tolist(), strict=True)
        return [block for block in blocks if not self.isolated[order[block[1]]]]


def shortened(name: str, most: int = 32) -> str:
    """On one line. A sentence is cut after a word, and a name in the middle, since files differ at the end.

    >>> shortened("stimuli/animals/cat.png", 12), shortened("two\\nlines")
    ('stimul…t.png', 'two lines')
    >>> shortened("The keeper dived to his left", 20)
    'The keeper dived to…'
    """
    name = "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in name)
    if len(name) > most and name.count(" ") > 3 and (words := name[:most].rpartition(" ")[0]):
        return f"{words}…"
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def turns(keys: Ints) -> Ints:
    """How many earlier entries have the same key.

    >>> turns(np.array([5, 3, 5, 5, 3])).tolist()
    [0, 0, 1, 2, 1]
    """
    order = np.argsort(keys, kind="stable")
    sizes = np.bincount(keys)
    turn = np.empty(len(keys), int)
    turn[order] = np.arange(len(keys)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return turn
