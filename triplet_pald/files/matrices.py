"""A block of numbers as distances, similarities or points, and telling which of them it is."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triplet_pald.errors import InputError
from triplet_pald.files.columns import LIKE_A_PHASE, LIKE_A_RATER, families, is_rater
from triplet_pald.files.number_blocks import Block
from triplet_pald.files.read_options import AmbiguousError, flags
from triplet_pald.files.table import limit_cells, simplified
from triplet_pald.items import SimilarNames, SimilarNamesError, reconcile
from triplet_pald.triplets import in_order

_VALUE = re.compile("rating|(dis)?similarity|distance|value|score|response")
_KIND_BY_TITLE = {"similarity": "similarities", "dissimilarity": "distances", "distance": "distances"}
_NUMBERS_A_LINE = 5
"""As R's `write` wraps a `dist`."""
_SAMPLE, _ENOUGH_ITEMS, _CLEAR_AGREEMENT = 300, 8, 0.3


def measures_of(block: Block, kind: str, similar_names: SimilarNames = None) -> pd.DataFrame:
    """The points, or the full matrix, by the names in the file or else by position."""
    if not np.ma.isMaskedArray(block.values):
        block = block._replace(values=np.ma.masked_array(densified(block.place, block.values, kind), False))
    if kind == "points":
        return _points(block, similar_names)
    names, matrix = _square(block, kind)
    for title, labels in zip(block.titles, block.names, strict=True):
        if (simplified(title) == "condition" or LIKE_A_PHASE.fullmatch(simplified(title))) and len(
            set(labels)
        ) > 1:
            advice = f"To keep only some, pass {flags(where={title: 'VALUE'})} (where= in Python)."
            warnings.warn(f"{block.place}: rows of every {title} were read. {advice}", stacklevel=3)
    index = pd.RangeIndex(len(matrix)) if names is None else _item_index(block, names, similar_names)
    for row, column in np.argwhere(matrix.mask & ~np.eye(len(matrix), dtype=bool))[:1]:
        raise InputError(f"{block.place}: the value for {index[row]} and {index[column]} is missing.")
    values, sign = matrix.filled(0), 1 if kind == "distances" else -1
    if kind == "similarities" and matrix.mask.any():
        values = np.where(matrix.mask, np.nan, values)
    elif not values.diagonal().any() and sign * _agreement(values) < -_CLEAR_AGREEMENT:
        other, alike = ("similarities", "alike") if kind == "distances" else ("distances", "unlike")
        warnings.warn(
            f"{block.place} looks like {other}: items with a large value between them are {alike} in their "
            f"other values. If so, pass --as {other} (analyze_{other} in Python).",
            stacklevel=3,
        )
    return pd.DataFrame(values, index, index, copy=False)


def kind_of(block: Block) -> str:
    """Whether the numbers are distances, similarities or points. If in doubt, the user is asked."""
    if np.ma.isMaskedArray(block.values):
        is_certain, likely = _likely_kind(block)
        # A list of pairs may name its values. The user is asked where the values seem to be the other kind.
        pairs = as_pairs(block, None)
        named = _KIND_BY_TITLE.get(simplified("".join(pairs.header or ())), likely) if pairs else likely
        is_certain, likely = is_certain and named == likely, named
    elif block.values.shape[0] == block.values.shape[1]:
        is_certain, likely = False, "similarities" if block.values.diagonal().any() else "distances"
    else:
        is_certain, likely = False, "points"
    if is_certain:
        return likely
    raise AmbiguousError(
        f"Cannot tell what {block.place} holds. Say so with --as distances, --as similarities or "
        "--as points.",
        **({"kind": likely} if likely else {}),
    )


def _likely_kind(block: Block) -> tuple[bool, str]:
    """Whether the kind is certain, and the likeliest one, if any is."""
    (rows, columns), first_names = block.values.shape, set(block.names[0] if block.names else ())
    try:
        _, matrix = _square(block, None)
    except InputError:
        if 2 * len(first_names & set(block.header or ())) > max(columns, 4):
            raise
        # Columns of whole numbers or of recurring names may be triplets, and the rest a damaged matrix.
        whole = np.count_nonzero((block.values.filled(0) % 1 == 0).all(axis=0))
        sizes = [len(set(names)) for names in block.names]
        recurring = sum(1 < size < rows for size in sizes) - (any(map(is_rater, block.titles)) and not whole)
        is_near_square = columns > 4 and abs(rows - columns) < 2
        are_points = columns > 1 and not is_near_square and recurring < 2 and whole < 2 + (rows in sizes)
        return bool(are_points), "points" if are_points else ""
    values = matrix.filled(0)
    own, agreement, is_symmetric = values.diagonal(), _agreement(values), np.array_equal(values, values.T)
    likely = "" if abs(agreement) <= _CLEAR_AGREEMENT else "distances" if agreement > 0 else "similarities"
    if matrix.mask.diagonal().any():
        return likely == "distances" and values.min() >= 0, likely
    rounding = 1e-6 * float(np.nan_to_num(np.abs(values[0].astype(float)), posinf=0).max())
    is_largest = (own + rounding >= values.max(axis=1)).all()
    if is_largest and not is_symmetric and abs(values.sum() / len(values) - 0.5) < 1e-5:
        raise InputError(
            f"{block.place} looks like a cohesion matrix, which is a result: its rows' sums average ½. Give "
            "the distances that it came from."
        )
    if len(values) < 4 and not (block.names and block.header) and not is_symmetric:
        return False, ""
    if (np.abs(own) <= rounding).all():
        return likely != "similarities", likely or "distances"
    return (True, "similarities") if is_largest else (False, "")


def _agreement(values: Any) -> float:
    """How far the values grow with the difference between two items' rows: above 0 for distances."""
    step = len(values) // _SAMPLE + 1
    sample = values[::step, ::step].astype(float)
    apart = ~np.eye(len(sample), dtype=bool)
    if len(sample) < _ENOUGH_ITEMS or not np.isfinite(sample).all() or not np.ptp(sample[apart]):
        return 0.0
    sample = np.where(apart, sample - sample[apart].mean(), 0) / np.ptp(sample[apart])
    squares = (sample**2).sum(axis=1)
    # The pair's own value is taken out of the difference between their rows.
    difference = squares[:, None] + squares - 2 * sample @ sample.T - sample**2 - sample.T**2
    return float(np.corrcoef(sample[apart], difference[apart])[0, 1]) if np.ptp(difference[apart]) else 0.0


def _points(block: Block, similar_names: SimilarNames) -> pd.DataFrame:
    for row, column in np.argwhere(block.values.mask)[:1]:
        title = repr(block.header[column]) if block.header else column + 1
        raise InputError(f"{block.place}, {block.where(row)}, column {title}: the number is missing.")
    # A column of classes, like a species, repeats its names. It is neither ids nor a feature.
    ids = next((names for names in block.names if 2 * len(set(names)) > len(names)), None)
    others = {
        title: names for title, names in zip(block.titles, block.names, strict=True) if names is not ids
    }
    if ids is None or len(set(ids)) < len(ids):
        _ask_for_one_rater(block)
    if others:
        titles = ", ".join(map(repr, others))
        warnings.warn(f"{block.place}: columns of text or ids were left out: {titles}.", stacklevel=4)
    index = None if ids is None else _item_index(block, _told_apart(block.place, ids), similar_names)
    return pd.DataFrame(block.values.data, index, block.header, copy=False)


def _ask_for_one_rater(block: Block) -> None:
    """Stop where several raters' points or matrices are stacked in one table."""
    repeated = [names for names in block.names if len(set(names)) < len(names)]
    for title, raters in zip(block.titles, block.names, strict=True):
        is_complete = (len(set(zip(raters, names, strict=True))) == len(names) for names in repeated)
        if is_rater(title) and raters in repeated and any(is_complete):
            fault = f"{block.place} has the items once for each {title}, and their axes may differ."
            raise AmbiguousError.offering(f"{fault} To take one's at a time", where={title: raters[0]})


def _item_index(block: Block, names: list[str], similar: SimilarNames) -> pd.Index:
    """Names as the index of a result, once it is sure that each is one item."""
    if "" in names:
        raise InputError(
            f"{block.place}, {block.where(min(names.index(''), len(block.values) - 1))}: a name is missing."
        )
    try:
        return pd.Index(reconcile(names, similar=similar), name="item")
    except SimilarNamesError as error:
        raise InputError(f"{block.place}: {error}") from None


def _square(block: Block, kind: str | None) -> tuple[list[str] | None, Any]:
    """The names and the full matrix: from a triangle, the condensed form, pairs, or columns in any order."""
    if pairs := as_pairs(block, kind):
        return _from_pairs(pairs)
    _ask_for_one_rater(block)
    values, (rows, columns), missing = block.values, block.values.shape, block.values.mask
    names = next((column for column in block.names if len(set(column)) > 1), None)
    names = names and (_told_apart(block.place, names) if columns > 1 and abs(rows - columns) < 2 else names)
    header = block.header and _told_apart(None if names else block.place, block.header)
    is_wrapped = kind and not (names or header) and columns == _NUMBERS_A_LINE < rows and missing[-1, -1]
    try:
        if (min(rows, columns) == 1 and not missing.any()) or (is_wrapped and not missing[:-1].any()):
            full = uncondensed(values.compressed())
            return None, np.ma.masked_array(full, np.eye(len(full), dtype=bool))
        if names and header and len(set(header := _as_rows(header, names)) & set(names)) > 1:
            # A triangle may lack its first row, its last column or both, as R prints it, or the other two.
            for everyone in (header[:1] + names, names[:1] + header, names, header):
                parts = (everyone[1:], everyone[:-1], everyone if missing.any() else None)
                if names != header and names in parts and header in parts:
                    return everyone, _mirrored(
                        _placed(values, len(everyone), everyone.index(names[0]), everyone.index(header[0]))
                    )
            return names, _mirrored(aligned(values, names, header))
    except InputError as error:
        raise InputError(f"{block.place}: {error}") from None
    if abs(rows - columns) == 1 and missing.any() and (names or header):
        is_lower = missing[0, -1]  # The triangle's empty row or column has gone.
        top, left = int(rows < columns and is_lower), int(rows > columns and not is_lower)
        values = _placed(values, max(rows, columns), top, left)
        return names if rows > columns else header, _mirrored(values)
    if rows != columns:
        is_near = abs(rows - columns) < 2
        advice = "Check its header and names" if is_near else "If its rows are points, pass --as points"
        raise InputError(
            f"{block.place} is no square matrix: it has {rows:,} rows and {columns:,} columns of "
            f"numbers. {advice}."
        )
    if names and header and not all(re.fullmatch(r"\D{0,8}\d+", title) for title in header) and kind:
        raise InputError(
            f"{block.place}: its rows and columns have different names, like {names[0]!r} and {header[0]!r}."
        )
    if rows > 1 and np.array_equal(missing, np.tri(rows, k=-1, dtype=bool)[:, ::-1]):
        # An upper triangle whose rows all begin in the first column.
        values = np.take_along_axis(values, (np.arange(rows) - np.arange(rows)[:, None]) % rows, axis=1)
    if not (names or header) and _lacks_diagonal(values, kind):
        values = _placed(values, rows + 1, *((1, 0) if values.mask[0, -1] else (0, 1)))
    return names or header, _mirrored(values)


def _placed(values: Any, size: int, top: int, left: int) -> Any:
    """A block within an otherwise empty square."""
    square = np.ma.masked_array(np.zeros((size, size), values.dtype), True)
    square[top : top + values.shape[0], left : left + values.shape[1]] = values
    return square


def _as_rows(header: list[str], names: list[str]) -> list[str]:
    """The header in the rows' spelling. R writes "2 a" there as "X2.a"."""
    spelled, exact = {prefix + simplified(name): name for prefix in ("x", "") for name in names}, set(names)
    in_turn = (
        t == n or (t not in exact and simplified(t) in (simplified(n), "x" + simplified(n)))
        for t, n in zip(header, names, strict=False)
    )
    if len(header) == len(names) and all(in_turn):
        return names
    return [title if title in exact else spelled.get(simplified(title), title) for title in header]


def _lacks_diagonal(values: Any, kind: str | None) -> bool:
    """Whether an unnamed triangle's longest diagonal is between different items."""
    beside, own = np.tri(len(values), k=-1, dtype=bool), values.data.diagonal()
    if not values.mask.any() or not (
        np.array_equal(values.mask, beside) or np.array_equal(values.mask, beside.T)
    ):
        return False
    is_largest = (own >= np.maximum(values.max(axis=0), values.max(axis=1))).all()
    return bool(own.any() and ((kind == "distances" and np.ptp(own) > 0) or not is_largest))


def _mirrored(values: Any) -> Any:
    """Complete a matrix of which one triangle is empty, or all zeros. A stray gap stays one."""
    lower, filled, missing = np.tri(len(values), k=-1, dtype=bool), values.filled(0), values.mask
    for half in (lower, lower.T) if len(values) > 2 else ():
        is_filler = missing[half].all() or (not filled[half].any() and filled[half.T].any())
        if is_filler and not missing[half.T].all():
            return np.ma.masked_array(np.where(half, filled.T, filled), np.where(half, missing.T, missing))
    return values


def as_pairs(block: Block, kind: str | None) -> Block | None:
    """A list of pairs, if the block is one: with the two items' names, then any raters', and one value."""
    values, header = block.values, block.header or []
    if not np.ma.isMaskedArray(values):
        return None
    # Two columns of whole numbers could be coordinates, so they are ids only where a matrix was asked for.
    is_bare = kind and not block.names and values.shape[1] == 3 < len(values) and not values.mask.any()
    if is_bare and not (values[:, :2] % 1).any():
        names = tuple(values[:, :2].T.astype(int).astype(str).tolist())
        titles = tuple(header[:2] or ("column 1", "column 2"))
        return Block(block.place, values[:, 2:], header[2:] or ["column 3"], names, titles, block.where)
    valued = [n for n, title in enumerate(header) if _VALUE.fullmatch(simplified(title))]
    if len(block.names) < 2:
        return None
    if values.shape[1] == 1 or len(valued) != 1:
        found = families({simplified(title): n for n, title in enumerate(header)})
        valued = [0] if values.shape[1] == 1 else next((one.columns for one in found if one.names_raters), [])
    is_person = [is_rater(title) or bool(LIKE_A_RATER.search(simplified(title))) for title in block.titles]
    sets = [set(names) for names in block.names]

    def merit(pair: tuple[int, int]) -> tuple[bool, bool, float]:
        """The items' two columns share their names. Others name raters, or number the rows."""
        one, other = (sets[column] for column in pair)
        return bool(one & other), not any(is_person[n] for n in pair), len(one & other) / len(one | other)

    pair = max(combinations(range(len(sets)), 2), key=merit)
    if not valued or (values.shape[1] > 1 and not merit(pair)[0]):
        return None
    named = [*pair, *(column for column in range(len(sets)) if is_person[column] and column not in pair)]
    return block._replace(
        values=values[:, valued].mean(axis=1, keepdims=True) if len(valued) > 1 else values[:, valued],
        header=header and [header[n] for n in valued],
        names=tuple(block.names[n] for n in named),
        titles=tuple(block.titles[n] for n in named),
    )


def _from_pairs(block: Block) -> tuple[list[str], Any]:
    """The names and the matrix of what `as_pairs` gave. Raters' ratings of a pair are averaged."""
    codes, spellings = pd.factorize(np.array(block.names[0] + block.names[1], object))
    found = reconcile(list(spellings), similar="keep")
    names = in_order(set(found)) if all(map(str.isdigit, found)) else list(dict.fromkeys(found))
    first, second = np.split(pd.Index(names).get_indexer(pd.Index(found))[codes], 2)
    if 2 * len(first) < (n := len(names)) * (n - 1) // 2:
        raise InputError(f"{block.place} lists {len(first):,} pairs, and its {n:,} items need them all.")
    cells, ratings = first * n + second, block.values[:, 0]
    if len(block.names) > 2:
        means = pd.Series(ratings).groupby(np.minimum(cells, second * n + first)).mean()
        cells, ratings = means.index.to_numpy(), np.ma.masked_invalid(means.to_numpy())
    elif (again := pd.Series(cells).duplicated()).any():
        raise InputError(
            f"{block.place}, {block.where(int(again.argmax()))}: this pair is listed twice. Several ratings "
            "of a pair are averaged where a column called rater says whose they are."
        )
    values = np.ma.masked_array(np.zeros((n, n), ratings.dtype), True)
    values[np.divmod(cells, n)] = ratings
    return names, np.ma.masked_array(
        np.where(values.mask, values.data.T, values.data), values.mask & values.mask.T
    )


def _told_apart(place: str | None, names: list[str]) -> list[str]:
    """Names with the repeats numbered, as by R's make.unique. Given a place, a warning says so.

    >>> _told_apart(None, ["oak", "elm", "oak"])
    ['oak', 'elm', 'oak.1']
    """
    taken, repeats, distinct = set(names), Counter[str](), []
    for name in names:
        while name and repeats[name] and f"{name}.{repeats[name]}" in taken:
            repeats[name] += 1
        distinct.append(f"{name}.{repeats[name]}" if name and repeats[name] else name)
        repeats[name] += 1
    if place and (new := [name for name in distinct if name not in taken]):
        warnings.warn(
            f"{place} repeats names. The repeats are taken as further items, like {new[0]!r}.", stacklevel=2
        )
    return distinct


def densified(place: str, sparse: Any, kind: str) -> NDArray[Any]:
    """A sparse matrix in full. An absent feature is 0, and an absent pair is farther than any that is given.

    >>> from scipy.sparse import csr_array
    >>> densified("It", csr_array([[0, 2, 0], [0, 0, 3], [0, 0, 0]]), "distances")[0].tolist()
    [0.0, 2.0, 6.0]
    """
    limit_cells(place, math.prod(sparse.shape))
    values: NDArray[Any] = sparse.toarray()
    if kind == "points" or values.ndim != 2 or len(values) != values.shape[1]:
        return values
    given = np.eye(len(values), dtype=bool)
    given[sparse.tocoo().coords] = True
    far = (2.0 * values.max() or 1.0) if kind == "distances" else 2.0 * min(values.min(), 0)
    return np.where(given, values, np.where(given.T, values.T, far))


def uncondensed(values: NDArray[Any]) -> NDArray[Any]:
    """The symmetric matrix whose upper triangle is listed by rows, as by SciPy's pdist and R's dist."""
    from scipy.spatial.distance import squareform

    try:
        return squareform(values.ravel())
    except ValueError as error:
        raise InputError(f"{values.size:,} values are no condensed matrix, which has n(n−1)/2.") from error


def aligned(values: Any, rows: Sequence[str], columns: Sequence[str]) -> Any:
    """The matrix with its columns in the order of its rows. Both must name the same items, each once."""
    if list(rows) == list(columns):
        return values
    for names, others, line, other in ((rows, columns, "row", "column"), (columns, rows, "column", "row")):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"The name {twice[0]!r} is used twice.")
        if strays := sorted(set(names) - set(others)):
            raise InputError(
                f"Rows and columns must name the same items, and the {line} {strays[0]!r} has no {other}."
            )
    return values[:, pd.Index(columns).get_indexer(pd.Index(rows))]
