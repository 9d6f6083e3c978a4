"""cblearn's arrays, in both directions. A row (i, j, k) asks whether i is closer to j than to k."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from triplet_pald.errors import InputError
from triplet_pald.files.columns import Layout
from triplet_pald.files.read_options import ReadOptions
from triplet_pald.files.rows_to_answers import read_table
from triplet_pald.files.table import Table, of_array
from triplet_pald.triplets import Choice, Triplets


def from_cblearn(
    queries: Any, responses: Any = None, *, items: Sequence[Any] | None = None, ties: bool = False
) -> Triplets:
    """Convert answers from any of cblearn's formats.

    Parameters
    ----------
    queries : array of shape (n, 3), or sparse tensor
        A row (i, j, k) asks whether item i is closer to j than to k. A sparse tensor holds counts.
    responses : array of shape (n,), optional
        True and False say whether j won. A count is that many votes for j, or for k if it is negative, and 0
        is a tie. By default j won.
    items : sequence, optional
        The items' ids, by position. By default the positions are the ids.
    ties : bool, default False
        Confirms that 0 is a tie where all responses are 0 or 1, which might also be False and True.

    Returns
    -------
    Triplets

    Examples
    --------
    >>> from_cblearn([[0, 1, 2], [1, 2, 0]], [3, -1], items=["cat", "dog", "eel"])
    <Triplets: 4 answers on 3 items from 1 source>
    """
    is_tensor = hasattr(queries, "nnz")
    if is_tensor and queries.ndim == 2:
        if queries.shape[1] != queries.shape[0] ** 2:
            raise InputError(f"A sparse matrix of triplets is n by n², and this has shape {queries.shape}.")
        *three, responses = of_array("The array", queries).columns
        queries = np.transpose(three)
    elif is_tensor:
        queries, responses = np.transpose(queries.coords), queries.data
    rows = np.asarray(queries)
    if rows.ndim != 2 or rows.shape[1] != 3 or rows.dtype.kind not in "iuf" or not len(rows):
        raise InputError(
            f"cblearn's triplets are rows of three positions, and these have shape {rows.shape}."
        )
    wrong = ~((rows >= 0) & (rows == np.floor(rows)) & (rows < (2**31 if items is None else len(items))))
    if wrong.any():
        row = int(wrong.any(axis=1).argmax())
        raise InputError(f"Row {row} of the triplets, {rows[row].tolist()}, is not three items' positions.")
    columns, roles = list(rows.astype(np.int64).T), ["anchor", "winner", "loser"]
    if responses is not None:
        if np.shape(responses) != (len(rows),):
            raise InputError(
                f"There are {len(rows):,} triplets, and responses of shape {np.shape(responses)}."
            )
        values = np.asarray(responses)
        if not (ties or is_tensor) and values.dtype != bool and set(np.unique(values)) in ({0}, {0, 1}):
            raise InputError(
                "Responses of 0 and 1 do not say which item won. Pass True where the first option won and "
                "False where the second did, or if 0 is a tie, use from_cblearn(..., ties=True)."
            )
        columns, roles = [*columns, values], ["anchor", "left", "right", "signed_votes"]
    layout = Layout(0, {role: [column] for column, role in enumerate(roles)}, [])
    triplets = read_table(Table("The array", columns), layout, ReadOptions()).triplets
    if items is None:
        return triplets
    names = tuple(str(name) for name in items)
    if len(set(names)) < len(names):
        raise InputError("Two of the items have the same name.")
    return replace(triplets.on_items([str(position) for position in range(len(names))]), items=names)


def to_cblearn(
    triplets: Triplets, result_format: Literal["list-order", "list-boolean", "list-count"] = "list-order"
) -> Any:
    """Convert answers to cblearn's arrays, with a row for each vote.

    Skips, attention checks and excluded sources are left out.

    Parameters
    ----------
    triplets : Triplets
    result_format : {"list-order", "list-boolean", "list-count"}, default "list-order"
        cblearn's name for the format. Only "list-count" can hold ties, as 0. The others leave them out.

    Returns
    -------
    queries : array of shape (n, 3)
        Positions in `triplets.items`. With "list-order", the winner comes before the loser.
    responses : array of shape (n,)
        Not with "list-order". Whether the first option won, as True or False, or as 1 or -1.

    Examples
    --------
    >>> to_cblearn(from_cblearn([[0, 1, 2]], [False])).tolist()
    [[0, 2, 1]]
    """
    if result_format not in ("list-order", "list-boolean", "list-count"):
        raise InputError(f"The format is list-order, list-boolean or list-count, not {result_format!r}.")
    included = np.array([source.exclusion is None for source in triplets.sources], bool)[triplets.source]
    wanted = (triplets.choice != Choice.TIE) | (result_format == "list-count")
    kept = triplets.select(triplets.is_comparison & included & wanted).one_row_per_vote()
    queries = np.stack([kept.anchor, kept.left, kept.right], axis=1).astype(np.uint32)
    if result_format == "list-order":
        return np.where((kept.choice == Choice.LEFT)[:, None], queries, queries[:, [0, 2, 1]])
    if result_format == "list-boolean":
        return queries, kept.choice == Choice.LEFT
    return queries, np.array([1, -1, 0])[kept.choice]
