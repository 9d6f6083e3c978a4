"""Features in whatever form a user gives them, checked and matched to the items."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats
from triplet_pald.collect.distance_oracles import EmbeddingOracle, GivenVectors
from triplet_pald.collect.oracle import Oracle
from triplet_pald.errors import InputError
from triplet_pald.features import FEATURE_METRICS, Features, FeatureSpace, column_names, some_ids
from triplet_pald.fits.checks import point_table
from triplet_pald.items import Item, reconcile
from triplet_pald.progress import Progress
from triplet_pald.wording import counted

_ID_COLUMNS = ("id", "item")


def features_for(
    given: Any, items: Mapping[str, Item], progress: Progress, *, ids_are_rows: bool = False
) -> Features:
    """Read or compute features. Those that come with ids may be of other items than these, or of fewer.

    Parameters
    ----------
    given
        Anything that `Study.add_features` takes.
    items
        The items in their order, with what a model is to embed.
    progress
        Where an embedding shows its progress.
    ids_are_rows
        Whether items that are numbered from 0 take those rows of an array, whatever their order.
    """
    ids = list(items)
    if isinstance(given, EmbeddingOracle):
        embedder = given.embedder
        space = FeatureSpace(
            _checked_metric(given.kind), model=embedder.name, model_location=embedder.location
        )
        return checked(Features(ids, embedder.vectors(ids, items, progress), space))
    metric = "euclidean"
    if isinstance(given, GivenVectors):
        given, metric = given.given, _checked_metric(given.kind)
    index, vectors, columns = vector_table(given)
    if index.equals(pd.RangeIndex(len(index))):
        is_numbered = ids_are_rows or isinstance(given, pd.DataFrame | Mapping)
        names = _names_of_rows(len(vectors), ids, is_numbered)
    else:
        names = reconcile([str(name) for name in index], ids, "keep", settled=True)
        if len(set(names)) < len(names):
            raise InputError(f"The item {pd.Series(names).mode()[0]!r} has more than one row of features.")
    return checked(Features(names, vectors, FeatureSpace(metric, columns=columns)))


def vector_table(given: Any) -> tuple[pd.Index, Floats, tuple[str, ...] | None]:
    """The ids, or else positions, a copy of the finite vectors, and the columns' names if they have any."""
    if isinstance(given, Oracle) or callable(given):
        raise InputError("Features are vectors or `by_embedding(...)`. Other oracles go to `collect`.")
    if isinstance(given, str | os.PathLike):
        from triplet_pald.files.reading import read_points

        given = read_points(given)
    elif isinstance(given, Mapping):
        given = _frame_of(given)
    if isinstance(given, pd.DataFrame) and isinstance(given.index, pd.RangeIndex) and given.shape[1] > 1:
        id_columns = [column for column in given.columns if str(column).lower() in _ID_COLUMNS]
        if id_columns:
            given = given.set_index(given[id_columns[0]].map(str)).drop(columns=id_columns[0])
    index, values = point_table(given)
    vectors = np.array(values, np.float32 if values.dtype == np.float32 else float, order="C")
    return index, vectors, column_names(given, values.shape[1])


def _frame_of(vectors: Mapping[Any, Any]) -> pd.DataFrame:
    lengths = {name: np.size(vector) for name, vector in vectors.items()}
    first = next(iter(lengths), None)
    for name, length in lengths.items():
        if length != lengths[first]:
            raise InputError(
                f"The features differ in length: {first!r} has {lengths[first]}, and {name!r} has {length}."
            )
    return pd.DataFrame(np.array([np.ravel(vector) for vector in vectors.values()]), list(vectors))


def _names_of_rows(count: int, ids: list[str], is_numbered: bool) -> list[str]:
    numbers = [str(row) for row in range(count)]
    if is_numbered and set(ids) <= set(numbers) and (len(ids) == count or "0" in ids):
        return numbers
    if count != len(ids):
        raise InputError(
            f"The features have {counted(count, 'row')}, and there are {len(ids):,} items. Give a row for "
            "each item in their order, or a table with the items' ids."
        )
    return ids


def _checked_metric(metric: str) -> str:
    if metric not in FEATURE_METRICS:
        raise InputError(f"Features take the metric 'euclidean', 'cosine' or 'correlation', not {metric!r}.")
    return metric


def checked(features: Features) -> Features:
    """Refuse a vector that is not finite, or that has no direction where the metric measures angles."""
    is_usable = features.is_usable
    if not is_usable.all():
        raise InputError(
            f"The features of the item {features.items[is_usable.argmin()]!r} have no "
            f"{features.space.metric} distance to any others."
        )
    return features


def in_space(features: Features, space: FeatureSpace, dimensions: int) -> Features:
    """Further items' features, in the space that the others are in. Named columns are put in its order."""
    vectors, columns = features.vectors, features.space.columns
    if vectors.shape[1] != dimensions:
        raise InputError(
            f"These items have {counted(vectors.shape[1], 'feature')} each, and the others have {dimensions}."
        )
    if columns and space.columns and columns != space.columns:
        if absent := [column for column in space.columns if column not in columns]:
            raise InputError(f"The features lack the column {absent[0]!r}, which the other items have.")
        vectors = vectors[:, [columns.index(column) for column in space.columns]]
    return checked(replace(features, vectors=vectors, space=space))


def require_known(features: Features, known: Collection[str]) -> None:
    if unknown := [name for name in features.items if name not in known]:
        raise InputError(
            f"The features name {counted(len(unknown), 'item')} that the study does not have: "
            f"{some_ids(unknown)}. Add the items first, or correct their ids."
        )


def require_all(features: Features, needed: Sequence[str]) -> None:
    given = set(features.items)
    if absent := [name for name in needed if name not in given]:
        raise InputError(f"There are no features for {counted(len(absent), 'item')}: {some_ids(absent)}.")
