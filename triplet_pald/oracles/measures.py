"""Oracles that measure: a function of two items, vectors, or a sentence-embedding model.

Their measurements settle every question at once, so an exact collection stores those and asks nothing.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from triplet_pald.arrays import Floats
from triplet_pald.engine.distances import point_distances
from triplet_pald.engine.orders import NOISE
from triplet_pald.errors import OracleError
from triplet_pald.items import Item
from triplet_pald.oracles.oracle import Oracle, Shown, function_name
from triplet_pald.triplets import DISTANCE, SIMILARITY, TIE


class Measure(Oracle):
    """`kind` is DISTANCE, SIMILARITY, or the SciPy metric of vectors. Under a budget it answers questions."""

    def __init__(self, name: str, kind: str) -> None:
        super().__init__(name)
        self.kind = kind

    def between(self, first: str, second: str) -> float:
        raise NotImplementedError

    def answer(self, questions: Sequence[Shown]) -> Any:
        anchor, left, right = questions[0]
        to_left, to_right = self.between(anchor, left), self.between(anchor, right)
        if math.isclose(to_left, to_right, rel_tol=NOISE):
            return [TIE]
        return [left if (to_left < to_right) != (self.kind == SIMILARITY) else right]


class PairMeasure(Measure):
    def __init__(self, function: Callable[[str, str], float], kind: str) -> None:
        super().__init__(function_name(function), kind)
        self._function = function
        self._known: dict[frozenset[str], float] = {}

    def measure(self, first: str, second: str) -> float:
        value = self._function(first, second)
        if not isinstance(value, float | Real) or isinstance(value, bool) or not math.isfinite(value):
            raise OracleError(
                f"{self.name}({first!r}, {second!r}) returned {value!r:.80}, not a finite number."
            )
        if value < -NOISE and self.kind == DISTANCE:
            raise OracleError(f"{self.name}({first!r}, {second!r}) returned {value}. Is it a similarity?")
        return max(float(value), 0.0) if self.kind == DISTANCE else float(value)

    def between(self, first: str, second: str) -> float:
        if (pair := frozenset((first, second))) not in self._known:
            self._known[pair] = self.measure(first, second)
        return self._known[pair]


class VectorMeasure(Measure):
    """`encode` takes the items and the ids of some, and returns their vectors."""

    def __init__(
        self, name: str, metric: str, encode: Callable[[Mapping[str, Item], Sequence[str]], Any]
    ) -> None:
        super().__init__(name, metric)
        self._encode = encode
        try:
            self.distances(np.array([[1.0, 0.0]]), np.array([[0.0, 2.0]]))
        except ValueError as error:
            raise OracleError(f"The metric {metric!r} cannot be used between two vectors: {error}") from error

    def prepare(self, items: Mapping[str, Item]) -> None:
        self._items = items
        self._known: dict[str, Floats] = {}

    def vectors(self, ids: Sequence[str]) -> Floats:
        encoded = self._encode(self._items, ids)
        try:
            vectors = np.array(encoded, float).reshape(len(ids), -1)
        except (TypeError, ValueError) as error:
            raise OracleError(
                f"The vectors of {self.name} must be numbers, and all of one length."
            ) from error
        if not np.isfinite(vectors).all():
            raise OracleError(
                f"The vector of {ids[np.isfinite(vectors).all(axis=1).argmin()]!r} is not finite."
            )
        return vectors

    def between(self, first: str, second: str) -> float:
        if not self._known:
            self._known = dict(zip(self._items, self.vectors(list(self._items)), strict=True))
        return float(self.distances(self._known[first][None], self._known[second][None])[0, 0])

    def distances(self, these: Floats, those: Floats) -> Floats:
        return point_distances(these, those, self.kind)


def by_distance(function: Callable[[str, str], float]) -> Oracle:
    """An oracle from function(a, b), smaller meaning closer. Each pair of ids is measured once."""
    return PairMeasure(function, DISTANCE)


def by_similarity(function: Callable[[str, str], float]) -> Oracle:
    """An oracle from function(a, b), larger meaning closer. It also measures each item with itself."""
    return PairMeasure(function, SIMILARITY)


def by_vectors(vectors: Any, metric: str = "euclidean") -> Oracle:
    """An oracle from vectors: a mapping or DataFrame by id, or an array in the order of the items."""
    if hasattr(vectors, "index") and hasattr(vectors, "to_numpy"):
        vectors = dict(zip(vectors.index, vectors.to_numpy(), strict=True))
    by_id = {str(item): vector for item, vector in vectors.items()} if isinstance(vectors, Mapping) else None

    def look_up(items: Mapping[str, Item], ids: Sequence[str]) -> list[Any]:
        if by_id is None and len(vectors) != len(items):
            raise OracleError(f"There are {len(vectors):,} vectors for {len(items):,} items.")
        known = dict(zip(items, vectors, strict=True)) if by_id is None else by_id
        if missing := [item for item in ids if item not in known]:
            raise OracleError(f"There is no vector for the item {missing[0]!r}.")
        return [known[item] for item in ids]

    return VectorMeasure("vectors", metric, look_up)


def by_embedding(model: str, metric: str = "cosine") -> Oracle:
    """An oracle from a Sentence Transformers model, by its name on Hugging Face or its folder.

    It reads each item's text, or else its id, and needs the extra `embeddings`.
    """

    known: dict[str, Floats] = {}

    def encode(items: Mapping[str, Item], ids: Sequence[str]) -> Any:
        texts = [text_of(items[item]) for item in ids]
        # Equal texts are encoded once: a batch's padding would leave them a rounding apart.
        if new := sorted(set(texts) - known.keys()):
            known.update(zip(new, _sentence_model(model).encode(new, show_progress_bar=False), strict=True))
        return [known[text] for text in texts]

    oracle = VectorMeasure(model, metric, encode)
    oracle.reads_text = True
    return oracle


def text_of(item: Item) -> str:
    """What a model of language is shown."""
    if item.text is None and item.media is not None:
        raise OracleError(f"The item {item.id!r} has media but no text, and this oracle reads text.")
    return item.text or item.id


@cache
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise OracleError(
            "Embedding models need the extra 'embeddings': pip install \".[embeddings]\""
        ) from error
    try:
        return SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise OracleError(
            f"The embedding model {name!r} cannot be loaded: {str(error).splitlines()[0]}"
        ) from error
