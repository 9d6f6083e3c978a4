"""The columns in which the product's own table keeps each answer's kind, options and picks.

The table has a row for each triplet. Every row of an odd one out or a ranking carries the whole answer, so
any of its rows can be kept or dropped, and the first row of each `answer_id` gives a table of answers.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from triplet_pald.answer_kinds import MOST_OPTIONS, AnswerKind, Responses, padded, unpadded
from triplet_pald.arrays import Bools, Ints
from triplet_pald.matching.fingerprints import mix, whole_number
from triplet_pald.triplets import Choice, Triplets, in_order

KIND_COLUMNS = ("kind", "options", "picks")

Column = tuple[Ints, Sequence[str | None]]
"""Row i holds `values[codes[i]]`."""


def kind_columns(triplets: Triplets) -> dict[str, Column]:
    """Each row's kind, and JSON lists of the ids shown and picked. A plain triplet has no lists."""
    kinds = [kind.label for kind in AnswerKind]
    if triplets.is_plain:
        first = np.zeros(triplets.rows, np.int8)
        return {"kind": (first, kinds), "options": (first, [None]), "picks": (first, [None])}
    responses, position = triplets.used_responses()
    quoted = [json.dumps(name, ensure_ascii=False) for name in triplets.items]

    def as_lists(table: Ints) -> Column:
        return position + 1, [None, *(f"[{', '.join(quoted[k] for k in row)}]" for row in unpadded(table))]

    return {
        "kind": (np.append(responses.kind, AnswerKind.CLOSER)[position], kinds),
        "options": as_lists(responses.options),
        "picks": as_lists(responses.picked_items),
    }


def with_own_kinds(
    triplets: Triplets, kind: Column, options: Column, picks: Column
) -> tuple[Triplets, Bools]:
    """Read back what `kind_columns` wrote, given those columns with a cell for each of the triplets' rows.

    The triplets have the last word. Where a row was edited so that it no longer follows from its lists, or
    these are damaged, it stays a plain triplet. Those rows are marked in the mask that is also returned.
    """
    by_label = {each.label: each for each in AnswerKind}
    of_row = np.array([by_label.get(text or "closer", -1) for text in kind[1]], np.int8)[kind[0]]
    rows = np.flatnonzero(of_row != AnswerKind.CLOSER)
    disagrees = np.zeros(triplets.rows, bool)
    if not len(rows):
        return triplets, disagrees
    has_anchor = np.isin(of_row[rows], [AnswerKind.NEAREST, AnswerKind.RANKED])
    anchor = np.where(has_anchor, triplets.anchor[rows], -1)
    position, _ = pd.factorize(mix(of_row[rows], anchor, options[0][rows], picks[0][rows]))
    _, first = np.unique(position, return_index=True)

    names, entries = _Names(triplets.items), cache(_entries)
    shown, picked = (
        [entries(cells[code]) for code in codes[rows[first]].tolist()] for codes, cells in (options, picks)
    )
    places = [
        [ids.index(id_) if id_ in ids else len(ids) for id_ in some]
        for ids, some in zip(shown, picked, strict=True)
    ]
    positions = [[names.position(id_) for id_ in ids] for ids in shown]
    responses = Responses(of_row[rows[first]], anchor[first], padded(positions), padded(places))

    is_sound = ~np.logical_or.reduce(list(responses.faults(len(names.all)).values()))
    agrees = _follows(triplets.select(rows), responses, position, is_sound)
    disagrees[rows[~agrees]] = True
    response = np.full(triplets.rows, -1)
    response[rows[agrees]] = position[agrees]
    found = replace(triplets, items=tuple(names.all)).with_responses(responses, response)
    if len(names.all) == len(triplets.items):
        return found, disagrees
    # A check, or an answer that has only some of its rows here, can list items that no row has.
    listed = {names.all[k] for k in np.unique(responses.options[position[agrees]]) if k >= 0}
    return found.on_items(in_order(listed.union(triplets.items))), disagrees


class _Names:
    """Finds ids among the items, also where a spreadsheet has turned 007 into 7. Others are added."""

    def __init__(self, items: Sequence[str]) -> None:
        self.all = list(items)
        self._exact = {name: number for number, name in enumerate(items)}
        self._loose = {self._loosely(name): number for number, name in enumerate(items)}

    def position(self, name: str) -> int:
        if name not in self._exact:
            self._exact[name] = self._loose.get(self._loosely(name), len(self.all))
            if self._exact[name] == len(self.all):
                self.all.append(name)
        return self._exact[name]

    @staticmethod
    def _loosely(name: str) -> str:
        return whole_number(" ".join(name.casefold().split()))


def _entries(cell: str | None) -> list[str]:
    """The ids in a JSON list. A damaged or overlong list has none."""
    try:
        entries = json.loads(cell or "[]")
    except (ValueError, RecursionError):
        return []
    is_list = isinstance(entries, list) and len(entries) <= MOST_OPTIONS
    return entries if is_list and all(isinstance(entry, str) for entry in entries) else []


def _follows(rows: Triplets, responses: Responses, position: Ints, is_sound: Bools) -> Bools:
    """Whether each row is one that its response implies. Only the sound responses can have any."""
    sound = np.flatnonzero(is_sound)
    ranks = responses.take(sound).ranks
    response, place = np.nonzero(responses.options[sound] >= 0)
    keys = mix(sound[response], responses.options[sound[response], place])
    # A check shows an item twice, and has picked it if it picked either.
    rank = pd.Series(ranks[response, place], keys).groupby(level=0).min()
    anchor, left, right = (
        rank.reindex(mix(position, items)).to_numpy(float) for items in (rows.anchor, rows.left, rows.right)
    )
    is_shown = ~np.isnan(left + right) & (responses.has_anchor[position] | ~np.isnan(anchor))
    is_odd_one_out = responses.kind[position] == AnswerKind.ODD_ONE_OUT
    as_picked = np.where((rows.choice == Choice.LEFT) != is_odd_one_out, left < right, right < left)
    has_picks = (responses.picks[:, 0] >= 0)[position]
    return np.asarray(is_shown & np.where(rows.choice <= Choice.RIGHT, as_picked, ~has_picks))
