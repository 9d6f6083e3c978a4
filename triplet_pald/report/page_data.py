"""What the report's script reads: the items, the levels, the strong ties and the answers behind them.

The page numbers its items along `Levels.order`, so that a group of any level is a range of those numbers.
Every figure is rounded here, once, to the digits that the page shows.
"""

import math
from base64 import b64encode
from bisect import bisect_right
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.tallies import Tallies, tally_votes
from triplet_pald.report.network import COLOURS, SHAPES, SURE, Pairs, earlier_occurrences
from triplet_pald.report.scene import Scene
from triplet_pald.report.summary import untested_groups

MAX_ITEMS = 100_000
"""Of more items, the page holds an even sample of this size, and every group's typical items."""
MAX_TIES = 100_000
MAX_GROUPS = 1000
"""Levels that are finer than the main one are offered while they have at most so many groups."""
MAX_CHARACTERS = 10_000_000
"""If the texts are longer than this in all, the longest are cut."""
_QUESTIONS = 100_000
_QUESTIONS_EACH = 40
"""The page lists at most so many questions in all, and so many for each end of a strong tie."""


class PageData:
    """The part of a result that the page holds.

    Parameters
    ----------
    scene
        The result to show.
    named
        The positions of items that the page's text names, which it must therefore hold.

    Attributes
    ----------
    levels : list of lists of Group
        The levels that a reader can choose, from coarse to fine.
    held : ndarray
        The position in the result of each of the page's items.
    on_page : ndarray
        The reverse: each item's number on the page, or −1.
    names : list of str
        The page's items' texts, or the ids of those that have none.
    cut_at : int or None
        The length at which the texts were cut, if they were.
    """

    def __init__(self, scene: Scene, named: Ints) -> None:
        self._scene, self._fit, levels = scene, scene.result.fit, scene.levels
        most_groups = max(MAX_GROUPS, levels.counts[levels.main])
        self.levels = [levels.groups(level) for level in range(bisect_right(levels.counts, most_groups))]

        n = self._fit.n
        is_held = np.zeros(n, bool)
        is_held[levels.order[np.linspace(0, n - 1, min(n, MAX_ITEMS)).round().astype(int)]] = True
        is_held[[item for groups in self.levels for group in groups for item in group.typical]] = True
        is_held[named] = True
        self._places = np.flatnonzero(is_held[levels.order])
        self.held = levels.order[self._places]
        self.on_page = np.full(n, -1)
        self.on_page[self.held] = np.arange(len(self.held))

        self._ids = [scene.ids[item] for item in self.held.tolist()]
        texts = [
            scene.texts.get(item, name) for item, name in zip(self.held.tolist(), self._ids, strict=True)
        ]
        self.cut_at = cut = _longest_allowed(np.array([len(text) for text in texts]), MAX_CHARACTERS)
        self.names = [f"{text[:cut]}…" if cut and len(text) > cut else text for text in texts]

    def for_script(self) -> dict[str, Any]:
        """Return it all as plain data, in columns."""
        scene, network = self._scene, self._scene.network
        strong, weak = self._among_held(network.strong), self._among_held(network.weak)
        ties = strong.select(strong.ranking()[:MAX_TIES])
        pictured = sorted(network.thumbnails)
        jpeg = sheet([network.thumbnails[item] for item in pictured]) if pictured else b""
        return {
            **self._items(),
            "levels": self._levels(),
            "main": scene.levels.main,
            "hasNames": scene.has_names,
            "discs": scene.has_discs,
            "spacing": math.sqrt(self._fit.n / min(self._fit.n, MAX_ITEMS)),
            "ties": self._ties(ties),
            "weak": {"a": self.on_page[weak.a].tolist(), "b": self.on_page[weak.b].tolist()},
            "votes": self._votes(ties),
            "pictured": self.on_page[pictured].tolist(),
            "sheet": f"data:image/jpeg;base64,{b64encode(jpeg).decode()}" if pictured else None,
            "colours": COLOURS,
            "shapes": SHAPES,
            "sure": SURE,
        }

    def _items(self) -> dict[str, Any]:
        scene, network, held = self._scene, self._scene.network, self.held
        intervals, firmness = self._fit.depth_intervals, scene.result.grouping.firmness
        degrees = sum(
            np.bincount(ends, minlength=self._fit.n) for ends in (network.strong.a, network.strong.b)
        )
        deepest_first = self.on_page[network.deepest_first]
        ids = [own if own != name else "" for own, name in zip(self._ids, self.names, strict=True)]
        return {
            "names": self.names,
            "ids": ids if any(ids) else [],
            "x": _rounded(scene.layout[held, 0], ".1f" if scene.has_discs else ".2f"),
            "y": _rounded(-scene.layout[held, 1], ".1f" if scene.has_discs else ".2f"),
            "unplaced": np.flatnonzero(network.groups[held] == 0).tolist(),
            "depths": _rounded(network.depths[held], ".2f"),
            "intervals": None if intervals is None else [_rounded(ends, ".2f") for ends in intervals[held]],
            "firmness": None if firmness is None else _percentages(firmness[held]),
            "degrees": np.asarray(degrees)[held].tolist(),
            "deepestFirst": deepest_first[deepest_first >= 0].tolist(),
        }

    def _levels(self) -> list[list[dict[str, Any]]]:
        has_names = self._scene.has_names
        levels: list[list[dict[str, Any]]] = []
        for groups in self.levels:
            levels.append(rows := [])
            for group in groups:
                start, end = np.searchsorted(self._places, [group.start, group.start + group.size]).tolist()
                row = {"number": group.number, "size": group.size, "start": start, "end": end}
                words = {"name": group.name, "keywords": ", ".join(group.keywords)} if has_names else {}
                rows.append({**row, **words, "typical": self.on_page[group.typical].tolist()})
        trust = self._trust_in_main_groups()
        for main_group in levels[self._scene.levels.main]:
            main_group.update(trust[main_group["number"]])
        return levels

    def _trust_in_main_groups(self) -> dict[Any, dict[str, str]]:
        """Each main group's firmness and test, in words. Only refits give a firmness."""
        trust: dict[Any, dict[str, str]] = {}
        untested = set(untested_groups(self._scene.result))
        for number, row in self._scene.result.group_table.to_dict("index").items():
            trust[number] = words = {}
            if self._scene.result.grouping.firmness is not None:
                words["firmness"] = f"{row['firmness']:.0%}"
            p_value = "p < 0.001" if row["p_value"] < 0.001 else f"p = {row['p_value']:.2g}"
            verdict = f"{'yes' if row['distinct'] else 'no'} ({p_value})"
            words["distinct"] = "not tested" if number in untested else verdict
        return trust

    def _among_held(self, pairs: Pairs) -> Pairs:
        return pairs.select((self.on_page[pairs.a] >= 0) & (self.on_page[pairs.b] >= 0))

    def _ties(self, ties: Pairs) -> dict[str, Any]:
        """The strong ties, in the order in which to draw them."""
        fit, distances = self._fit, None
        if fit.has_measured_distances and self._scene.is_detailed:
            distances = _rounded(fit.pair_distances(ties.a, ties.b)[0], ".4g")
        return {
            "a": self.on_page[ties.a].tolist(),
            "b": self.on_page[ties.b].tolist(),
            "strength": _rounded(ties.strength, ".2f"),
            "mutual": _rounded(ties.strength * fit.threshold, ".2g"),
            "confidence": _percentages(ties.confidence) if fit.quality else None,
            "distance": distances,
        }

    def _votes(self, ties: Pairs) -> dict[str, Any] | None:
        if self._fit.triplets is None:
            return None
        if not len(ties.a):
            return {"totals": [], "questions": []}
        totals, questions = _votes_behind(ties, tally_votes(self._fit.triplets))
        questions[:, 1] = self.on_page[questions[:, 1]]
        return {
            "totals": totals.ravel().tolist(),
            "questions": questions[questions[:, 1] >= 0].tolist(),
            "areImplied": not self._fit.triplets.is_plain,
        }


def _votes_behind(ties: Pairs, tallies: Tallies) -> tuple[Ints, Ints]:
    """The answers behind each strong tie: those in which one end was the anchor and the other an option.

    Side 2k has the first end of strong tie k as the anchor, and side 2k + 1 the second. Three kinds of vote
    are counted: for the other end, for its rival option, and for a tie. The first array has those counts for
    every side in turn. The second has rows of a side, a rival and the three counts. Within a side, the
    questions in which the other end did worst come first, since they say the most.
    """
    n = tallies.n
    sides = np.column_stack([ties.a * n + ties.b, ties.b * n + ties.a]).ravel()
    by_key, found = np.argsort(sides), []
    for option, rival, columns in (
        (tallies.low, tallies.high, [0, 1, 2]),
        (tallies.high, tallies.low, [1, 0, 2]),
    ):
        keys = tallies.anchor * n + option
        side = by_key[np.searchsorted(sides, keys, sorter=by_key) % len(sides)]
        behind = sides[side] == keys
        found.append(np.column_stack([side[behind], rival[behind], tallies.votes[behind][:, columns]]))
    rows = np.concatenate(found)
    totals = np.column_stack([np.bincount(rows[:, 0], votes, len(sides)) for votes in rows[:, 2:].T])
    rows = rows[np.lexsort((-rows[:, 2], -rows[:, 4], -rows[:, 3], rows[:, 0]))]
    rank_in_side = earlier_occurrences(rows[:, 0])
    kept = np.sort(np.argsort(rank_in_side, kind="stable")[:_QUESTIONS])
    kept = kept[rank_in_side[kept] < _QUESTIONS_EACH]
    return totals.astype(int), rows[kept].astype(int)


def _longest_allowed(lengths: Ints, total: int) -> int | None:
    """Return the greatest length at which to cut texts so that they fit in `total`, or None if they do.

    >>> _longest_allowed(np.array([2, 10, 50]), 22), _longest_allowed(np.array([2, 10]), 22)
    (10, None)
    """
    if lengths.sum() <= total:
        return None
    return bisect_right(range(lengths.max()), total, key=lambda most: np.minimum(lengths, most).sum()) - 1


def _rounded(values: Floats, form: str) -> list[float]:
    return [float(format(value, form)) for value in np.nan_to_num(values).tolist()]


def _percentages(shares: Floats) -> list[int]:
    return [round(100 * share) for share in np.nan_to_num(shares).tolist()]


def sheet(thumbnails: Sequence[Image.Image]) -> bytes:
    """One JPEG of equal squares, in rows of ⌈√count⌉: a page decodes it much sooner than thousands."""
    side, columns = thumbnails[0].width, math.ceil(math.sqrt(len(thumbnails)))
    whole, jpeg = Image.new("RGB", (columns * side, columns * side), "white"), BytesIO()
    for k, image in enumerate(thumbnails):
        whole.paste(image, (k % columns * side, k // columns * side))
    whole.save(jpeg, "JPEG", quality=75)
    return jpeg.getvalue()
