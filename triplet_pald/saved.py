"""A result that was saved, read back."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import pandas as pd

from triplet_pald.applications.scoring import Score, by_distances, counted_answers
from triplet_pald.disk.local_paths import ids_with_folders
from triplet_pald.errors import InputError
from triplet_pald.files.table_bundle import SNAPSHOT, read_snapshot
from triplet_pald.fits.interface import Quality
from triplet_pald.fits.pooling import Sources
from triplet_pald.wording import listed

_TABLES = {"item_table": "items", "group_table": "groups"} | {
    name: name for name in ("levels", "strong_ties", "raters", "cohesion", "distances", "coordinates", "axes")
}
_SERIES = ("main_groups", "communities", "depths", "subcommunities")


class SavedResult:
    """The findings of a `Result`, under the same names. The answers and the model are not saved.

    Attributes
    ----------
    items, method, exact, answers, threshold, structured, is_continuum, quality
        As in the result.
    main_groups, communities, depths, item_table, group_table, levels, strong_ties
        As in the result.
    subcommunities, raters, cohesion, distances, coordinates, axes
        As in the result, where `Result.save` wrote them. The raters go by their pseudonyms.
    """

    def __init__(self, tables: dict[str, pd.DataFrame], facts: dict[str, Any]) -> None:
        self._facts, self._by_item = facts, tables["by_item"]
        self._tables: dict[str, pd.DataFrame | pd.Series] = {
            name: tables[key] for name, key in _TABLES.items() if key in tables
        }
        self._tables |= {
            name: values for name, (_, values) in zip(_SERIES, self._by_item.items(), strict=False)
        }
        self.items: pd.Index = self._by_item.index
        self.method: str = facts["method"]
        self.exact: bool = facts["exact"]
        self.answers: int = facts["answers"]
        self.threshold: float = facts["threshold"]
        self.structured: bool = facts["structured"]
        self.is_continuum: bool = facts["is_continuum"]
        self.quality = Quality(*facts["quality"]) if facts["quality"] else None

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_tables", ()):
            raise AttributeError(f"This saved result has no {name!r}. Analyse the data again to get it.")
        return self._tables[name].copy()

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._tables]

    def headline(self) -> str:
        """The finding in one sentence."""
        return str(self._facts["headline"])

    def summary(self) -> str:
        """The summary, as it was saved."""
        return str(self._facts["summary"])

    def methods(self) -> str:
        """The methods paragraph, as it was saved."""
        return str(self._facts["methods"])

    def members(self, group: int | None = None) -> list[Hashable] | dict[int, list[Hashable]]:
        """The items of one main group, or of each by its number, deepest first."""
        groups = self.main_groups[self.depths.sort_values(ascending=False, kind="stable").index]
        by_number = {int(number): members.index.tolist() for number, members in groups.groupby(groups)}
        if group is not None and group not in by_number:
            raise InputError(f"There is no group {group!r}.")
        return by_number if group is None else by_number[group]

    def groups(self, count: int) -> pd.Series:
        """The saved level with `count` groups of two or more."""
        by_count = {int((level.value_counts() > 1).sum()): level for _, level in self.levels.items()}
        if count not in by_count:
            raise InputError(f"The saved levels have {listed([str(each) for each in by_count])} groups.")
        return by_count[count].rename("group")  # type: ignore[no-any-return]

    def score(self, triplets: Any, *, sources: Sources = None, **reading: Any) -> Score:
        """As `Result.score`, but it predicts the option that is nearer by the saved `distances`."""
        if "distances" not in self._tables:
            raise InputError("This result was saved without distances, so it cannot predict answers.")
        matrix, answers = self.distances.to_numpy(), counted_answers(triplets, sources, reading)
        # Ids that were paths were saved without their folders, and the user's answers still have those.
        paths = ids_with_folders(self.items.astype(str), answers.items)
        items = self.items.map(lambda id_: paths.get(id_, id_))
        return Score.of(by_distances(lambda a, b: matrix[a, b]), items, answers)

    def __repr__(self) -> str:
        return f"<SavedResult: {self.headline()}>"


def load(folder: str | os.PathLike[str]) -> SavedResult:
    """Read back what `Result.save` or ``analyze --out`` wrote. Nothing is computed, and no code is run.

    Parameters
    ----------
    folder : path

    Returns
    -------
    SavedResult
        The result's tables and texts, under the same names.

    Examples
    --------
    >>> import tempfile
    >>> import triplet_pald as tp
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tp.analyze_points([0, 1, 2, 10, 11, 12]).save(folder)
    ...     load(folder).main_groups.tolist()
    [1, 1, 1, 2, 2, 2]
    """
    path = Path(folder).expanduser() / SNAPSHOT
    if not path.is_file():
        raise InputError(f"There is no saved result in {folder}: it has no {SNAPSHOT}.")
    return SavedResult(*read_snapshot(path))
