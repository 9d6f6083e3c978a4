"""A result as the plain data that its pictures and its report share."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from PIL.Image import Image

from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.report.layout import layout
from triplet_pald.report.network import Network, Pairs
from triplet_pald.report.thumbnails import thumbnail
from triplet_pald.result.assessment import Assessment, is_left_out

DENSE = 3000
"""The most items for which a picture reads the whole cohesion matrix, or the items' images."""
_NAME_LENGTH = 32
_SAMPLED_PAIRS = 20_000
_ROWS = 256


class Scene:
    """Each part is computed when first read, and once."""

    def __init__(self, result: Assessment) -> None:
        self._result, self._n = result, len(result.items)

    @cached_property
    def content(self) -> tuple[dict[int, str], dict[int, Image]]:
        """The texts and the thumbnails of the items that have them, by position."""
        texts, thumbnails, content = {}, {}, self._result.basis.materials.content
        side = 16 * int(np.clip(140 / np.sqrt(self._n), 3, 12))
        for position, name in enumerate(self._result.items if content and self._n <= DENSE else ()):
            _, text, media, media_type = content[name]
            if text:
                texts[position] = text
            if (
                media
                and media_type
                and media_type.startswith("image/")
                and (small := thumbnail(media, media_type, side))
            ):
                thumbnails[position] = small
        return texts, thumbnails

    @cached_property
    def network(self) -> Network:
        result, (texts, thumbnails) = self._result, self.content
        # Short texts name items better than ids do, and long ones make no labels.
        names = texts if all(len(text) <= _NAME_LENGTH for text in texts.values()) else {}
        a, b, mutual = result.basis.pald.strong_ties
        return Network(
            [names.get(position, str(item)) for position, item in enumerate(result.items)],
            result.main_groups.to_numpy(int, na_value=0),
            str(result.main_groups.name),
            result.items.isin(result.isolated),
            result.depths.to_numpy(),
            Pairs(a, b, mutual / result.threshold, result.strong_ties["confidence"].to_numpy()),
            self._weak_ties(),
            thumbnails,
        )

    @property
    def cohesion(self) -> Floats | None:
        """The whole matrix, unless it is too large."""
        return self._result.cohesion.to_numpy() if self._n <= DENSE else None

    def _weak_ties(self) -> Pairs:
        """Each item's few strongest pairs below the threshold: all of them would grey the picture out."""
        n, result = self._n, self._result
        if (cohesion := self.cohesion) is None:
            return Pairs(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))
        mutual = np.nan_to_num(np.minimum(cohesion, cohesion.T), copy=False)
        a, b, _ = result.basis.pald.strong_ties
        mutual[a, b] = mutual[b, a] = 0
        np.fill_diagonal(mutual, 0)
        each = min(int(np.clip(400 / n, 3, 6)), n - 1)
        a, b = np.repeat(np.arange(n), each), np.argpartition(-mutual, each)[:, :each].ravel()
        a, b = np.divmod(np.unique((np.minimum(a, b) * n + np.maximum(a, b))[mutual[a, b] > 0]), n)
        return Pairs(a, b, mutual[a, b] / result.threshold, np.zeros(len(a)))

    def sampled_pairs(self) -> Pairs:
        """The pairs of placed items, the strong ties and the rest each thinned to what a plot can show."""
        n, strong, random = self._n, self.network.strong, np.random.default_rng(0)
        if (cohesion := self.cohesion) is None:
            return strong.select(np.arange(0, len(strong.a), len(strong.a) // _SAMPLED_PAIRS + 1))
        placed = self.network.groups > 0
        rest = np.triu(np.outer(placed, placed), 1)
        rest[strong.a, strong.b] = False
        kinds = (np.flatnonzero(rest), strong.a * n + strong.b)
        drawn = [random.choice(keys, min(len(keys), _SAMPLED_PAIRS), replace=False) for keys in kinds]
        a, b = np.divmod(np.concatenate(drawn), n)
        strength = np.minimum(cohesion[a, b], cohesion[b, a]) / self._result.threshold
        # A strong tie may fall short of the threshold by rounding.
        strength[len(drawn[0]) :].clip(min=1, out=strength[len(drawn[0]) :])
        return Pairs(a, b, strength, np.ones(len(a)))

    def pair_distances(self, a: Ints, b: Ints) -> tuple[Floats, str]:
        """The distance of each pair, and what kind of distance it is."""
        result = self._result
        if rows := result.basis.distance_rows:
            distances = np.empty(len(a))
            for tile in np.unique(a // _ROWS):
                here, start = a // _ROWS == tile, tile * _ROWS
                distances[here] = rows(start, min(start + _ROWS, self._n))[a[here] - start, b[here]]
            return distances, "Distance"
        if result.method == "model":
            points = result.coordinates.to_numpy()
            return np.linalg.norm(points[a] - points[b], axis=1), "Fitted distance"
        if result.exact:
            ranks = result.basis.ordered.orders.support
            return (ranks[a, b] + ranks[b, a].astype(float)) / 2, "Mean rank in each other's order"
        sizes = [result.basis.pald.focus(x, y).sum() for x, y in zip(a.tolist(), b.tolist(), strict=True)]
        return np.array(sizes), "Items in the pair's focus"

    def raters(self, pseudonyms: "pd.Series[str]") -> pd.DataFrame:
        """Without the reasons for exclusion, which are free text and may name the person too."""
        raters = self._result.raters
        return (
            raters.drop(columns="exclusion")
            .assign(excluded=is_left_out(raters))
            .rename(index=pseudonyms.to_dict())
        )

    @cached_property
    def layout(self) -> Floats:
        return layout(self.network)

    def points(self, coordinates: Any) -> Floats:
        """The layout, or the first two columns of the user's own coordinates."""
        if coordinates is None:
            return self.layout
        try:
            if isinstance(coordinates, dict):
                coordinates = pd.DataFrame.from_dict(coordinates, orient="index")
            if isinstance(coordinates, pd.DataFrame):
                coordinates = self._by_item(coordinates)
            points = np.array(coordinates, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The coordinates must be numbers, in a row for each item: {error}") from error
        if points.ndim != 2 or len(points) != self._n or points.shape[1] < 2:
            raise InputError(
                f"Coordinates need an x and a y for each of the {self._n:,} items, not shape {points.shape}."
            )
        points = points[:, :2]
        lacking = ~np.isfinite(points).all(axis=1)
        if (needed := lacking & (self.network.groups > 0)).any() or lacking.all():
            raise InputError(f"The item {self._result.items.tolist()[needed.argmax()]!r} has no coordinates.")
        # The model gives none to the items that it cannot place, so they stand in a row underneath.
        low, high = points[~lacking].min(axis=0), points[~lacking].max(axis=0)
        points[lacking, 0] = np.linspace(low[0], high[0], lacking.sum())
        points[lacking, 1] = low[1] - 0.1 * (high - low).max()
        return points

    def _by_item(self, table: pd.DataFrame) -> pd.DataFrame:
        ids = self._result.items.map(str)
        if isinstance(table.index, pd.RangeIndex) and not ids.isin(table.index.map(str)).all():
            names = [column for column in table if ids.isin(table[column].map(str)).all()]
            if not names:
                return table
            table = table.set_index(names[0])
        return table.set_axis(table.index.map(str)).reindex(ids).iloc[:, :2]
