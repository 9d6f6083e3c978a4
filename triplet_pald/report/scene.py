"""Turns a result into the plain data that its pictures and its report share."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import ImageOps
from PIL.Image import Image, Resampling

from triplet_pald.arrays import Floats, Ints
from triplet_pald.errors import InputError
from triplet_pald.media.decoding import decoded_image
from triplet_pald.report.discs import disc_layout
from triplet_pald.report.group_table import described
from triplet_pald.report.layout import layout, with_unplaced
from triplet_pald.report.levels import Levels
from triplet_pald.report.network import ALL_NAMED, COLOURS, Network, Pairs
from triplet_pald.report.summary import is_left_out

if TYPE_CHECKING:
    from triplet_pald.result import Result

DETAILED_UP_TO = 3000
"""The most items for which a picture shows pairs that are not strong ties, or thumbnails."""
MAX_LABELS = 1000
_NAME_LENGTH = 32
_SAMPLED_PAIRS = 20_000


class Scene:
    """The network, layout and content of one result. Each is computed once, when it is first read."""

    def __init__(self, result: "Result") -> None:
        self.result, self._fit, self._n = result, result.fit, result.fit.n
        self.is_detailed = self._n <= DETAILED_UP_TO

    @cached_property
    def texts(self) -> dict[int, str]:
        """The texts of the items that have one, by position."""
        texts = self.result.texts
        return dict(zip(self.result.items.get_indexer(texts.index).tolist(), texts.tolist(), strict=True))

    def _thumbnails(self) -> dict[int, Image]:
        content = self.result.materials.content
        if not (self.is_detailed and content):
            return {}
        thumbnails = {}
        # The more items there are, the smaller each is drawn: from 192 down to 48 pixels.
        side = 16 * int(np.clip(140 / np.sqrt(self._n), 3, 12))
        for position, name in enumerate(self.result.items):
            _, _, media, media_type = content[name]
            if media and media_type and media_type.startswith("image/"):
                small = thumbnail(media, media_type, side)
                if small:
                    thumbnails[position] = small
        return thumbnails

    @cached_property
    def ids(self) -> list[str]:
        """The items' ids as they are shown."""
        short = self.result.short_ids
        return [short.get(item) or str(item) for item in self.result.items.tolist()]

    @cached_property
    def levels(self) -> Levels:
        """The groups at every level."""
        return Levels(self.result)

    @cached_property
    def network(self) -> Network:
        """Everything that is known, coloured by the main groups."""
        result, fit = self.result, self._fit
        # Short texts name items better than ids do, and long ones make no labels.
        names = self.texts if all(len(text) <= _NAME_LENGTH for text in self.texts.values()) else {}
        a, b, mutual = fit.strong_ties
        return Network(
            names=[names.get(position, item) for position, item in enumerate(self.ids)],
            groups=result.grouping.numbers,
            level="group",
            depths=fit.depths,
            strong=Pairs(a, b, mutual / fit.threshold, fit.confidence(a, b)),
            weak=self._weak_ties(),
            thumbnails=self._thumbnails(),
            group_names=self._group_names(result.grouping.numbers),
        )

    @property
    def has_names(self) -> bool:
        """Whether the groups' names say more than their numbers: they come from texts, or from the user."""
        return bool(self.result.group_names or self.result.vocabulary)

    def _group_names(self, groups: Ints) -> dict[Any, str]:
        return described(self.result, groups)["name"].to_dict() if self.has_names else {}

    def network_showing(self, groups: str | int | None, thumbnails: bool, weak_ties: bool) -> Network:
        """The network under the options of `Result.plot`."""
        network = self.network
        if isinstance(groups, int | np.integer):
            numbers = self.result.grouping.cut(groups)
            network = replace(network, groups=numbers, group_names=self._group_names(numbers))
        elif isinstance(groups, str) and groups in ("communities", "subcommunities"):
            chosen = getattr(self.result, groups)
            network = replace(
                network, groups=chosen.to_numpy(int, na_value=0), level=chosen.name, group_names={}
            )
        elif groups is not None:
            raise InputError(
                f"groups is a number of groups, 'communities' or 'subcommunities', not {groups!r:.60}."
            )
        if not thumbnails:
            network = replace(network, thumbnails={})
        if not weak_ties:
            network = replace(network, weak=Pairs.none())
        return network

    def named(self, labels: bool | Iterable[Hashable] | None) -> Ints | None:
        """The positions of the items to label, or None to leave that to the picture."""
        if labels is None:
            return None
        if isinstance(labels, bool):
            return self.network.deepest_first[: MAX_LABELS if labels else 0]
        return self.result.positions(labels)[:MAX_LABELS]

    @property
    def cohesion(self) -> Floats | None:
        """The whole matrix, for the one picture that shows it, unless it is too large."""
        return self._fit.cohesion if self.is_detailed else None

    def _weak_ties(self) -> Pairs:
        """Each item's few strongest pairs below the threshold. All of them would grey the picture out."""
        if not self.is_detailed:
            return Pairs.none()
        per_item = min(int(np.clip(400 / self._n, 3, 6)), self._n - 1)
        a, b, mutual = self._fit.weak_ties(per_item)
        return Pairs(a, b, mutual / self._fit.threshold, np.zeros(len(a)))

    def sampled_pairs(self) -> Pairs:
        """Pairs of placed items. The strong ties and the rest are each thinned to what a plot can show."""
        n, strong, random = self._n, self.network.strong, np.random.default_rng(0)
        if not self.is_detailed:
            return strong.select(np.arange(0, len(strong.a), len(strong.a) // _SAMPLED_PAIRS + 1))
        placed = self.network.groups > 0
        is_other = np.triu(np.outer(placed, placed), 1)
        is_other[strong.a, strong.b] = False
        other_keys, strong_keys = (
            random.choice(keys, min(len(keys), _SAMPLED_PAIRS), replace=False)
            for keys in (np.flatnonzero(is_other), strong.a * n + strong.b)
        )
        a, b = np.divmod(np.concatenate([other_keys, strong_keys]), n)
        strength = self._fit.mutual_cohesion(a, b) / self._fit.threshold
        # A strong tie may fall short of the threshold by rounding.
        strength[len(other_keys) :] = np.maximum(strength[len(other_keys) :], 1)
        return Pairs(a, b, strength, np.ones(len(a)))

    @property
    def chance_level(self) -> float:
        """The accuracy of guessing at the answers."""
        triplets = self.result.fit.triplets
        return 0.5 if triplets is None else triplets.chance_level

    def raters(self) -> pd.DataFrame:
        """The raters under pseudonyms, and without the reasons for exclusion, which may name people."""
        raters = self.result.raters
        return (
            raters.drop(columns="exclusion")
            .assign(excluded=is_left_out(raters))
            .rename(index=self.result.pseudonyms.to_dict())
        )

    @property
    def has_discs(self) -> bool:
        """Whether each group is laid out as a disc, because forces would not keep its members together.

        A local result's strong ties break a group into many pieces, and in a crowd of more groups than
        there are colours, the groups run into each other.
        """
        if self._n <= ALL_NAMED:
            return False
        return self._fit.method == "local" or self.result.grouping.count > len(COLOURS)

    @cached_property
    def layout(self) -> Floats:
        """The default layout."""
        return self._layout_from(0)

    def arranged(self, seed: int) -> Floats:
        """The layout from this seed."""
        return self._layout_from(seed) if seed else self.layout

    def _layout_from(self, seed: int) -> Floats:
        if not self.has_discs:
            return layout(self.network, seed)
        order, runs = self.levels.order, self.levels.runs(self.levels.main)
        points = disc_layout(runs.sizes[runs.numbers > 0], np.random.default_rng(seed))
        return with_unplaced(points, order[self.result.grouping.numbers[order] > 0], self._n)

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
            raise InputError(f"The item {self.result.items.tolist()[needed.argmax()]!r} has no coordinates.")
        # The model gives none to the items that it cannot place, so they stand in a row underneath.
        low, high = points[~lacking].min(axis=0), points[~lacking].max(axis=0)
        points[lacking, 0] = np.linspace(low[0], high[0], lacking.sum())
        points[lacking, 1] = low[1] - 0.1 * (high - low).max()
        return points

    def _by_item(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the rows in the items' order, by the ids in the index or in a column, if there are any."""
        ids = self.result.items.map(str)
        if isinstance(table.index, pd.RangeIndex) and not ids.isin(table.index.map(str)).all():
            names = [column for column in table if ids.isin(table[column].map(str)).all()]
            if not names:
                return table
            table = table.set_index(names[0])
        return table.set_axis(table.index.map(str)).reindex(ids).iloc[:, :2]


def thumbnail(media: bytes, media_type: str, side: int) -> Image | None:
    """The image within a white square, or None where it cannot be drawn."""
    image = decoded_image(media, media_type, side)
    if image is None:
        return None
    return ImageOps.pad(image, (side, side), Resampling.LANCZOS, color="white")
