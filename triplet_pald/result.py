"""The result that users hold. It labels a fit's arrays by item id, and delegates all else."""

import copy
import os
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from triplet_pald.applications import spreading
from triplet_pald.applications.comparison import Comparison, compare
from triplet_pald.applications.geometry import axis_table, distance_matrix
from triplet_pald.applications.item_texts import texts_by_item
from triplet_pald.arrays import Floats, Ints
from triplet_pald.disk.local_paths import ids_without_folders
from triplet_pald.errors import InputError
from triplet_pald.fits.grouping import Grouping, count_placed
from triplet_pald.fits.interface import Materials, PaldFit, Quality
from triplet_pald.items import Item
from triplet_pald.report import export, methods, summary
from triplet_pald.report.group_table import group_table, vocabulary

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from triplet_pald.applications.new_items import Placed
    from triplet_pald.applications.rater_differences import RaterMap
    from triplet_pald.applications.scoring import Score
    from triplet_pald.fits.pooling import Sources
    from triplet_pald.groups.keywords import Vocabulary
    from triplet_pald.model.noise_ceiling import NoiseCeiling
    from triplet_pald.report.scene import Scene


class Result:
    """Groups, strong ties and depths, with the ways to show and keep them.

    `analyze` and its relatives return one. The costly parts are computed when they are first read. Every
    table that a result returns is the caller's own, so changing it does not change the result.

    Examples
    --------
    >>> import triplet_pald as tp
    >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
    >>> result
    <Result: 6 items form 2 groups.>
    >>> result.members(1)
    [1, 0, 2]
    """

    def __init__(
        self,
        fit: PaldFit,
        materials: Materials | None = None,
        *,
        texts: Mapping[str, str] | None = None,
        earlier_groups: Mapping[str, int] | None = None,
    ) -> None:
        # A study gives its `texts`, which are quicker to read than all of its content. It also gives
        # `earlier_groups`, even if that is empty, and its groups then get lasting numbers.
        self.fit = fit
        self.materials = materials or Materials()
        self.group_names: Mapping[int, str] = {}
        self.named_by: str | None = None
        self._given_texts: Any = texts
        earlier = None
        if earlier_groups is not None:
            earlier = np.array([earlier_groups.get(item, 0) for item in fit.origin.items], int)
        self.grouping = Grouping(fit, earlier=earlier)

    # What was analysed, and how

    @property
    def items(self) -> pd.Index:
        """The items' ids, in the order of every table.

        Returns
        -------
        pandas.Index

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> list(result.items)
        ['cat', 'dog', 'eel']
        """
        return self.fit.origin.items.view()

    @property
    def texts(self) -> "pd.Series[str]":
        """The items' texts, from their study or from `with_texts`.

        Returns
        -------
        pandas.Series
            By item id. An item without a text is left out.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> tp.analyze_points([0, 1, 9]).with_texts({2: "far away"}).texts.to_dict()
        {2: 'far away'}
        """
        return self._texts.copy(deep=False)

    def with_texts(self, texts: Any) -> "Result":
        """The same result, with texts that its tables and summary show, and that give its groups keywords.

        Parameters
        ----------
        texts : list, dict, pandas.Series, path or None
            A text for each item in the order of `items`, or texts by item id, or a file that holds either.
            None changes nothing.

        Returns
        -------
        Result

        Examples
        --------
        >>> import triplet_pald as tp
        >>> texts = ["lost my card", "my card is broken", "my loan is due", "a loan for a car"]
        >>> tp.analyze_points([0, 1, 10, 11]).with_texts(texts).group_table["name"].tolist()
        ['card', 'loan']
        """
        if texts is None:
            return self
        changed = self._copy()
        changed._texts = texts_by_item(texts, self.items)
        vars(changed).pop("vocabulary", None)
        return changed

    @property
    def method(self) -> str:
        """How the result was computed.

        Returns
        -------
        str
            "direct" where the data were taken as they are, "model" where orders were estimated, and "local"
            where only each item's nearest items counted.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.method
        'direct'
        """
        return self.fit.method

    @property
    def exact(self) -> bool:
        """Whether the result follows the definition of PaLD, with nothing estimated.

        Returns
        -------
        bool

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.exact
        True
        """
        return self.fit.exact

    @property
    def answers(self) -> int:
        """The number of answers that were used. An odd one out or a ranking is one. Skips are none.

        Returns
        -------
        int
            It is 0 for a result from a matrix or from points.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.answers
        3
        """
        return 0 if self.fit.triplets is None else self.fit.triplets.answer_count

    @property
    def tasks(self) -> dict[str, int]:
        """What the raters were asked to do, and how many of the answers are to each task.

        Returns
        -------
        dict
            Its keys are like "closer of 2", "odd one out of 3", "nearest 2 of 8" and "ranking of 8". It is
            empty for a result from a matrix or from points.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> tp.analyze(rows, columns=["anchor", "winner", "loser"]).tasks
        {'closer of 2': 3}
        """
        return {} if self.fit.triplets is None else self.fit.triplets.tasks()

    # Cohesion and strong ties

    @property
    def cohesion(self) -> pd.DataFrame:
        """The cohesion matrix. It takes 8n² bytes, and nothing else in a result needs it.

        Returns
        -------
        pandas.DataFrame
            Row x, column w is C[x, w]: how much w supports x against the other items.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.cohesion.loc[0].round(2).tolist()
        [0.23, 0.13, 0.1, 0.0, 0.0, 0.0]
        """
        # A shallow copy suffices, because pandas copies shared data before it writes to them.
        return self._cohesion.copy(deep=False)

    @property
    def depths(self) -> "pd.Series[float]":
        """Each item's local depth: the sum of its row of cohesion.

        Returns
        -------
        pandas.Series
            By item id. Depths average ½, and central items are the deepest.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.depths.round(2).tolist()
        [0.47, 0.57, 0.47, 0.47, 0.57, 0.47]
        """
        return pd.Series(self.fit.depths, self.items, name="depth", copy=True)

    @property
    def threshold(self) -> float:
        """The least mutual cohesion of a strong tie.

        Returns
        -------
        float
            Half the mean of the diagonal of the cohesion matrix, or NaN where there is no structure.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> round(result.threshold, 3)
        0.117
        """
        return self.fit.threshold

    @property
    def strong_ties(self) -> pd.DataFrame:
        """The pairs whose mutual cohesion, min(C[a, b], C[b, a]), reaches the threshold.

        Returns
        -------
        pandas.DataFrame
            The columns a, b, mutual_cohesion, and confidence: the probability that the tie is truly strong.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.strong_ties.round(2)
           a  b  mutual_cohesion  confidence
        0  0  1             0.13         1.0
        1  1  2             0.13         1.0
        2  3  4             0.13         1.0
        3  4  5             0.13         1.0
        """
        return self._strong_ties.copy(deep=False)

    def focus(self, x: Hashable, y: Hashable) -> "pd.Series[float]":
        """The focus U(x, y): the items that are at least as close to x or y as those are to each other.

        Parameters
        ----------
        x, y : id
            Two different items.

        Returns
        -------
        pandas.Series
            Each item's membership, from 0 to 1.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.focus(0, 2).tolist()
        [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]
        """
        first, second = self.positions([x, y])
        if first == second:
            raise InputError(f"A focus takes two different items, and both are {x!r}.")
        return pd.Series(self.fit.focus(first, second), self.items, name="focus")

    def predict(
        self, anchors: Iterable[Hashable], lefts: Iterable[Hashable], rights: Iterable[Hashable]
    ) -> Floats:
        """Predict the answers to questions.

        Parameters
        ----------
        anchors, lefts, rights : list of ids
            The three items of each question.

        Returns
        -------
        numpy.ndarray
            The probability that each anchor chooses left, a tie counting ½.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.predict([0, 3], [1, 1], [4, 4]).tolist()
        [1.0, 0.0]
        """
        columns = [self.positions(ids) for ids in (anchors, lefts, rights)]
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"anchors, lefts and rights differ in length: {[len(ids) for ids in columns]}.")
        return self.fit.predict(*columns)

    def score(self, triplets: Any, *, sources: "Sources" = None, **reading: Any) -> "Score":
        """The accuracy on other answers, such as a test file.

        Parameters
        ----------
        triplets : Triplets, DataFrame, array or path
            In any form that `read_triplets` reads. Answers that show an unknown item are left out.
        sources : str or list of str, optional
            Whose answers count, as for `analyze`.
        **reading
            The options of `read_triplets`.

        Returns
        -------
        Score
            A float: the share of the choices that are predicted. It also has a 95% `interval`, those answers'
            `noise_ceiling`, `summary()` and `plot()`.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.score([(0, 1, 4), (3, 1, 4)], columns=["anchor", "winner", "loser"])
        0.5
        """
        from triplet_pald.applications.scoring import Score, counted_answers

        return Score.of(self.fit.predict, self.items, counted_answers(triplets, sources, reading))

    def positions(self, ids: Iterable[Hashable]) -> Ints:
        """Where some items stand in `items`.

        Parameters
        ----------
        ids : list of ids
            The items to look up.

        Returns
        -------
        numpy.ndarray
            Their positions, from 0.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.positions(["eel", "cat"]).tolist()
        [2, 0]
        """
        items = self.fit.origin.items
        wanted = pd.Index([ids] if isinstance(ids, str) else list(ids), tupleize_cols=False)
        if items.inferred_type == "string":
            wanted = wanted.astype(str)
        positions = items.get_indexer(wanted)
        if (positions < 0).any():
            raise InputError(f"There is no item {wanted.tolist()[positions.argmin()]!r} in this result.")
        return positions

    # Groups

    @property
    def communities(self) -> "pd.Series[int]":
        """The connected components of the strong ties. From a model, they are judged across its refits.

        Returns
        -------
        pandas.Series
            By item id: 1, 2, … from the largest down. An isolated item has a number of its own, and an item
            that cannot be placed has <NA>.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.communities.tolist()
        [1, 1, 1, 2, 2, 2]
        """
        return self._labelled_groups(self.fit.communities, "community")

    @property
    def subcommunities(self) -> "pd.Series[int]":
        """The finer partition of the strong ties that maximises modularity.

        Returns
        -------
        pandas.Series
            By item id, numbered as `communities` are.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.subcommunities.tolist()
        [1, 1, 1, 2, 2, 2]
        """
        return self._labelled_groups(self.fit.subcommunities, "subcommunity")

    @property
    def main_groups(self) -> "pd.Series[int]":
        """The groups to report: the level that the data support best, chosen without labels or settings.

        It is the finest level whose groups stay the same over a wide range of resolutions. In a small set,
        the communities are the main groups unless that level clearly differs from them. `with_groups`
        chooses another level.

        Returns
        -------
        pandas.Series
            By item id, numbered from 1, largest first. A study's groups instead keep their numbers as it
            grows. An item that cannot be placed has <NA>.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.main_groups.tolist()
        [1, 1, 1, 2, 2, 2]
        """
        return self._labelled_groups(self.grouping.numbers, "group")

    @property
    def levels(self) -> pd.DataFrame:
        """The groups at every level, from coarse to fine. Each level divides the groups of the one before.

        Returns
        -------
        DataFrame
            By item id, a column for each level, headed by its number of groups of two or more. One of the
            columns is `main_groups`.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 10, 11, 100, 101, 110, 111, 120, 121])
        >>> any(result.levels[count].tolist() == result.main_groups.tolist() for count in result.levels)
        True
        """
        columns = {count_placed(groups): groups for groups in self.grouping.levels}
        table = pd.DataFrame(
            {count: self._labelled_groups(groups, "group") for count, groups in columns.items()}
        )
        return table.rename_axis(columns="groups")

    def groups(self, count: int) -> "pd.Series[int]":
        """The level with a given number of groups. It is nested with every other number's.

        Parameters
        ----------
        count : int
            The number of groups of two items or more. If there is no such level, the error gives the range.

        Returns
        -------
        Series
            Each item's group, by item id, numbered from 1.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> tp.analyze_points([0, 1, 10, 11, 100, 101]).groups(2).tolist()
        [1, 1, 1, 1, 2, 2]
        """
        return self._labelled_groups(self.grouping.cut(count), "group")

    def with_groups(self, count: int | None) -> "Result":
        """The same result, with another level as its main groups. Its summary, tables and pictures follow.

        Parameters
        ----------
        count : int or None
            The number of groups, as for `groups`. None gives the level that the data support best.

        Returns
        -------
        Result

        Examples
        --------
        >>> import triplet_pald as tp
        >>> tp.analyze_points([0, 1, 10, 11, 100, 101]).with_groups(2)
        <Result: 6 items form 2 groups, as asked.>
        """
        if count is None and self.grouping.asked is None:
            return self
        changed = self._copy()
        changed.grouping = Grouping(self.fit, count, self.grouping.earlier)
        changed.group_names, changed.named_by = {}, None
        # Reading the groups refuses a bad number now.
        _ = changed.grouping.numbers
        return changed

    @property
    def group_table(self) -> pd.DataFrame:
        """A row for each main group of two or more items.

        Returns
        -------
        pandas.DataFrame
            By group number. `typical_items` lists the ids that receive the most cohesion from their group,
            and `keywords` the words that set its texts apart. `name` is the first of those, unless
            `with_names` gave one. `firmness` is the mean of its items'. `p_value` tests the null hypothesis
            that the group and its nearest ones are slices of one unimodal cloud, and the group is `distinct`
            where that is at most 0.05. A group of under five items cannot be tested, and has 1.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.group_table[["size", "typical_items"]].to_dict("list")
        {'size': [3, 3], 'typical_items': [[1, 0, 2], [4, 3, 5]]}
        """
        table = self._group_table
        return table.assign(**{name: table[name].map(list) for name in ("typical_items", "keywords")})

    def with_names(self, names: Any) -> "Result":
        """The same result, with names for its main groups in the summary, the tables and the report.

        Parameters
        ----------
        names : dict or language model
            Your own names by group number, or a model from `by_language_model`. That is called once for each
            group, and is sent its keywords and the start of its twelve most typical texts. A group that it
            fails to name keeps its keywords as its name, with a warning. If it names none, that is an error.

        Returns
        -------
        Result

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.with_names({1: "low", 2: "high"}).group_table["name"].tolist()
        ['low', 'high']
        >>> named = result.with_names(tp.by_language_model("gpt-5-mini"))  # doctest: +SKIP
        """
        from triplet_pald.applications.naming import group_names, namer

        changed = self._copy()
        changed.group_names = {**self.group_names, **group_names(self, names)}
        changed.named_by = namer(names) or self.named_by
        return changed

    @property
    def linkage(self) -> Floats:
        """The tree of groups, as a linkage matrix for `scipy.cluster.hierarchy`.

        Returns
        -------
        ndarray
            A row for each merge. The leaves are the items that have a group, in the order of `items`. Only
            the order of the heights has a meaning. They run from 0, within the finest groups, to 1.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> from scipy.cluster.hierarchy import fcluster
        >>> result = tp.analyze_points([0, 1, 10, 11, 100, 101])
        >>> len(set(fcluster(result.linkage, 2, "maxclust")))
        2
        """
        return self.fit.hierarchy.tree.linkage.copy()

    @property
    def isolated(self) -> pd.Index:
        """The items that are a community by themselves.

        Returns
        -------
        pandas.Index

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12, 40])
        >>> result.isolated.tolist()
        [6]
        """
        communities = self.communities
        return self.items[communities.notna() & ~communities.duplicated(keep=False)]

    @overload
    def members(self, groups: int) -> list[Hashable]: ...

    @overload
    def members(self, groups: "pd.Series[int] | None" = None) -> dict[int, list[Hashable]]: ...

    def members(self, groups: Any = None) -> list[Hashable] | dict[int, list[Hashable]]:
        """The items of every group, or of one, deepest first.

        In a local result, or an exact one of over 2,000 items, the most typical come first, which needs no
        depths. Communities and subcommunities always go by depth.

        Parameters
        ----------
        groups : int or pandas.Series, optional
            The number of one main group, or a grouping by item id such as `subcommunities`. By default, all
            of `main_groups`.

        Returns
        -------
        dict or list
            The ids in each group of two or more, by its number. For one number, the ids in that group.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.members()
        {1: [1, 0, 2], 2: [4, 3, 5]}
        >>> result.members(2)
        [4, 3, 5]
        """
        if isinstance(groups, int | np.integer):
            ordered = self._central_first(self.main_groups)
            if not (ordered == groups).any():
                numbers = f"are numbered 1 to {ordered.max()}" if len(ordered) else "are unknown"
                raise InputError(f"There is no group {groups}: the main groups {numbers}.")
            return list(ordered.index[ordered == groups])
        if groups is not None and not isinstance(groups, pd.Series):
            raise InputError(
                f"members takes a group's number, or a Series such as result.communities, not {groups!r:.60}."
            )
        ordered = self._central_first(self.main_groups if groups is None else groups)
        together = ordered[ordered.duplicated(keep=False)]
        return {int(group.iloc[0]): list(group.index) for _, group in together.groupby(together.to_numpy())}

    @property
    def item_table(self) -> pd.DataFrame:
        """A row for each item.

        Returns
        -------
        pandas.DataFrame
            Its group, community, subcommunity and depth. A model adds the depth's interval and the firmness
            of all three. A result from answers adds the number of answers, and one with texts the text. A
            local result of over 30,000 items leaves out the subcommunity, which is slow to find.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> list(result.item_table)
        ['group', 'community', 'subcommunity', 'depth']
        """
        columns: list[pd.Series | pd.DataFrame] = [self.main_groups, self.communities]
        if not export.is_abridged(self.fit):
            columns.append(self.subcommunities)
        columns.append(self.depths)
        if self.fit.depth_intervals is not None:
            columns.append(self.depth_intervals.add_prefix("depth_"))
        if self.fit.firmness:
            columns.append(self.firmness.add_suffix("_firmness"))
        if self.fit.triplets is not None:
            columns.append(self.answer_counts)
        if len(self._texts):
            columns.append(self._texts.reindex(self.items))
        return pd.concat(columns, axis=1)

    # How far to trust it

    @property
    def structured(self) -> bool:
        """Whether the answers show any similarity behind them. If not, no item is placed.

        Returns
        -------
        bool

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.structured
        True
        """
        return self.fit.structured

    @property
    def depth_intervals(self) -> pd.DataFrame:
        """A 90% interval for each depth: Student's prediction interval from the model's refits.

        Returns
        -------
        pandas.DataFrame
            The columns low and high, by item id. They are equal unless a model was used.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.depth_intervals.loc[0].round(2).tolist()
        [0.47, 0.47]
        """
        bounds = self.fit.depth_intervals
        if bounds is None:
            bounds = np.column_stack([self.fit.depths, self.fit.depths])
        return pd.DataFrame(bounds, self.items, ["low", "high"], copy=True)

    @property
    def firmness(self) -> pd.DataFrame:
        """The share of the model's refits in which each item stays in its group.

        Returns
        -------
        pandas.DataFrame
            The columns group, community and subcommunity, by item id. They are 1 unless a model was used.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.firmness.loc[0].tolist()
        [1.0, 1.0, 1.0]
        """
        shares = {"group": 1.0 if self.grouping.firmness is None else self.grouping.firmness}
        shares |= {level: self.fit.firmness.get(level, 1.0) for level in ("community", "subcommunity")}
        return pd.DataFrame(shares, self.items, copy=True)

    @property
    def possible_changes(self) -> pd.DataFrame:
        """The communities that merge or split in a quarter of the model's refits, or more.

        Returns
        -------
        pandas.DataFrame
            The columns change ("merge" or "split"), community, other (the one that it merges with), and
            share (of the refits). It has no rows unless a model was used.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> len(result.possible_changes)
        0
        """
        table = pd.DataFrame(list(self.fit.possible_changes), columns=["community", "other", "share"])
        table = table.astype({"other": "Int64"})
        table.insert(0, "change", np.where(table["other"].isna(), "split", "merge"))
        return table

    @property
    def answer_counts(self) -> "pd.Series[int]":
        """In how many answers each item was shown.

        Returns
        -------
        pandas.Series
            By item id.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.answer_counts.tolist()
        [3, 3, 3]
        """
        return pd.Series(self.fit.answer_counts, self.items, dtype=int, name="answers", copy=True)

    @property
    def coordinates(self) -> pd.DataFrame:
        """The items in the geometry that the model fits to the answers. A result from a matrix has none.

        Returns
        -------
        pandas.DataFrame
            The principal axes x1, x2, …, by item id. An item that cannot be placed has NaN.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.coordinates.columns[0]
        'x1'
        """
        points = self.fit.coordinates
        return pd.DataFrame(
            points, self.items, [f"x{axis + 1}" for axis in range(points.shape[1])], copy=True
        )

    @property
    def axes(self) -> pd.DataFrame:
        """What each axis of `coordinates` is about.

        Returns
        -------
        pandas.DataFrame
            By axis, its `variance_share`, and the five `lowest` and `highest` items, outermost first.

        Examples
        --------
        >>> import itertools
        >>> import triplet_pald as tp
        >>> questions = itertools.permutations(range(8), 3)
        >>> rows = [(a, b, c) for a, b, c in questions if abs(a - b) < abs(a - c)]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> ends = result.axes.loc["x1"]
        >>> sorted([ends["lowest"][0], ends["highest"][0]])
        ['0', '7']
        """
        return axis_table(self.coordinates)

    @property
    def distances(self) -> pd.DataFrame:
        """The dissimilarity of every pair of items.

        From the model they are the fitted distances, in an arbitrary unit. From distances or points they are
        your own. Where only orders are known, they are the two items' mean rank in each other's order.

        Returns
        -------
        pandas.DataFrame
            A square table by item id. An item that cannot be placed has NaN.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> tp.analyze_points([0, 1, 2, 10, 11, 12]).distances.loc[1].tolist()
        [1.0, 0.0, 1.0, 9.0, 10.0, 11.0]
        """
        return pd.DataFrame(distance_matrix(self.fit), self.items, self.items, copy=False)

    @cached_property
    def noise_ceiling(self) -> "NoiseCeiling | None":
        """The highest accuracy that any model could have, estimated from the repeated questions.

        Returns
        -------
        NoiseCeiling or None
            Its `accuracy`, the `low` and `high` ends of a 95% interval, and the number of `questions`. It is
            None if fewer than ten questions were repeated.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.noise_ceiling is None
        True
        """
        from triplet_pald.model.noise_ceiling import noise_ceiling

        return None if self.fit.triplets is None else noise_ceiling(self.fit.triplets)

    @property
    def linked_sets(self) -> list[pd.Index]:
        """The sets of items that questions join. Nothing can be said across two of them.

        Returns
        -------
        list of pandas.Index
            The largest comes first.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> [list(items) for items in result.linked_sets]
        [['cat', 'dog', 'eel']]
        """
        return [self.items[positions] for positions in self.fit.linked_sets]

    @property
    def is_continuum(self) -> bool:
        """Whether no gap shows among the items, so that the main groups may be slices of one continuum.

        Returns
        -------
        bool
            It follows the tests in `group_table`. Where the groups are too small for those, it says whether
            most items are in a group with a member that is as near to an outsider as to another member.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.is_continuum
        False
        """
        return self.grouping.is_continuum

    @property
    def quality(self) -> Quality | None:
        """The model's settings, its held-out accuracy, and how well two halves of the answers agree.

        Returns
        -------
        Quality or None
            It is None unless a model was used.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.quality is None
        True
        """
        return self.fit.quality

    @property
    def raters(self) -> pd.DataFrame:
        """A row for each source of answers, excluded ones too.

        Read the flags as `result.raters["flags"]`, since pandas has an attribute of that name.

        Returns
        -------
        pandas.DataFrame
            By source. `side_bias` is the share of left choices less ½, and `failed_checks` is a rate.
            `self_agreement` is on repeated questions, and `agreement` is with predictions from the other
            answers. `weight` is about 1 for a typical source. `camp_probability` is the chance that it
            belongs to its `camp`. `flags` may hold "random", "one side", "failed checks" and "fast".

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.raters["answers"].tolist(), result.raters["flags"].tolist()
        ([3], [''])
        """
        return self.fit.raters.copy()

    @property
    def camps(self) -> list[list[str]]:
        """The camps of raters who judge by different criteria.

        `analyze(..., camp=1)` gives the first camp's own result.

        Returns
        -------
        list of lists of str
            The sources in each camp. It is empty where all judge alike.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.camps
        []
        """
        return self.fit.camps

    @property
    def camps_p_value(self) -> float:
        """The p-value of the hypothesis that the raters form no camps.

        Returns
        -------
        float
            It is 1 where no split of the raters was worth testing.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.camps_p_value
        1.0
        """
        return float(self.fit.raters.attrs["camps_p_value"]) if self.fit.weighs_raters else 1.0

    def rater_map(self) -> "RaterMap":
        """Estimate how much each rater attends to each axis of the geometry, as in INDSCAL.

        Returns
        -------
        RaterMap
            With the raters' `weights` and `standard_errors`, the `axes`, and `plot()`.

        Examples
        --------
        >>> import itertools
        >>> import triplet_pald as tp
        >>> questions = itertools.permutations(range(8), 3)
        >>> rows = [(a, b, c) for a, b, c in questions if abs(a - b) < abs(a - c)]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.rater_map().weights.columns[0]
        'axis1'
        """
        from triplet_pald.applications.rater_differences import rater_map

        return rater_map(self.fit)

    @property
    def pseudonyms(self) -> "pd.Series[str]":
        """What the pictures and the report call each source, since a person's name may be a platform id.

        Returns
        -------
        pandas.Series
            By source.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> result.pseudonyms.tolist()
        ['Rater 1']
        """
        return export.pseudonyms(self.fit)

    @cached_property
    def short_ids(self) -> Mapping[Any, str]:
        """What the items whose ids are paths of this machine are called in all that may be passed on.

        The summary, the pictures, the report, `to_dict` and the saved files leave the folders out, as an
        export of the answers does. The tables in memory keep your own ids.

        Returns
        -------
        dict
            For each such id, the fewest last parts that tell all items apart, such as "cats/1.jpg". To join a
            table of yours with a saved one, rename its ids by this.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> paths = [os.path.abspath(f"pets/{name}.jpg") for name in ("cat", "dog", "eel")]
        >>> list(tp.analyze_points(pd.Series([0, 1, 5], paths)).short_ids.values())
        ['cat.jpg', 'dog.jpg', 'eel.jpg']
        """
        return ids_without_folders([item for item in self.items.tolist() if isinstance(item, str)])

    # In words

    def headline(self) -> str:
        """What was found, in one sentence.

        Returns
        -------
        str

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.headline()
        '6 items form 2 groups.'
        """
        return summary.headline(self)

    def trust(self) -> list[str]:
        """Sentences on the data, the method, and how well they did.

        Returns
        -------
        list of str

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.trust()[0]
        'Method: direct, exact. The points settle every question.'
        """
        return summary.trust(self)

    def notes(self) -> list[str]:
        """What the answers cannot tell, and what to look into.

        Returns
        -------
        list of str

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.notes()
        []
        """
        return summary.notes(self)

    def summary(self) -> str:
        """The headline, the groups' members, and the sentences of `trust` and `notes`.

        Returns
        -------
        str

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> print(result.summary())
        6 items form 2 groups.
        <BLANKLINE>
        Groups, deepest members first:
          1. 3 items: 1, 0 and 2
          2. 3 items: 4, 3 and 5
        <BLANKLINE>
        Method: direct, exact. The points settle every question.
        Strong ties: 4, at a threshold of 0.1167. The groups are the communities that they form.
        """
        return summary.summary(self)

    def methods(self) -> str:
        """A paragraph for a paper's methods section, with this result's figures, and its references.

        Returns
        -------
        str

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.methods()[:41]
        'We analysed the distances between 6 items'
        """
        return "\n\n".join([methods.paragraph(self), *methods.references(self)])

    def __repr__(self) -> str:
        return f"<Result: {self.headline()}>"

    # Applications

    def compare(self, other: "Result") -> Comparison:
        """Set this result beside another, on the items that both place.

        Parameters
        ----------
        other : Result
            Its items are matched to these by their ids, as text.

        Returns
        -------
        Comparison
            The shared strong ties, the adjusted Rand index of the groups, and the items that move most.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.compare(tp.analyze_points([0, 2, 4, 20, 21, 22])).ari
        1.0
        """
        return compare(self, other)

    @property
    def representatives(self) -> pd.Series:
        """The item that is most firmly tied within each subcommunity. These are the best items to label.

        Returns
        -------
        pandas.Series
            Item ids, by subcommunity, largest first.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.representatives.tolist()
        [1, 4]
        """
        return spreading.representatives(self.fit)

    def spread_labels(self, labels: Mapping[Any, Any]) -> pd.Series:
        """Label every item from a few, along the strong ties.

        Parameters
        ----------
        labels : dict or pandas.Series
            The known labels, by item id.

        Returns
        -------
        pandas.Series
            A label by item id. It is missing throughout a community that was given none.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.spread_labels({0: "low", 5: "high"}).tolist()
        ['low', 'low', 'low', 'high', 'high', 'high']
        """
        known = _known_values(labels)
        spread = spreading.spread_labels(self.fit, known, self.positions(known.index))
        return pd.Series(spread, self.items, name="label")

    def spread_ratings(self, ratings: Mapping[Any, float]) -> "pd.Series[float]":
        """Rate every item by a mean of the given ratings, weighted by nearness along the strong ties.

        Parameters
        ----------
        ratings : dict or pandas.Series
            The known numbers, by item id.

        Returns
        -------
        pandas.Series
            A number by item id. It is NaN throughout a community that was given none.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.spread_ratings({0: 1, 2: 2, 5: 9}).round(1).tolist()
        [1.0, 1.5, 2.0, 9.0, 9.0, 9.0]
        """
        known = _known_values(ratings)
        spread = spreading.spread_ratings(self.fit, known, self.positions(known.index))
        return pd.Series(spread, self.items, name="rating")

    @property
    def outlier_scores(self) -> "pd.Series[float]":
        """How far each item falls short of having a strong tie.

        Returns
        -------
        pandas.Series
            1 − (its greatest mutual cohesion) / threshold, by item id. Above 0, it has no strong tie.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12, 40])
        >>> (result.outlier_scores > 0).tolist()
        [False, False, False, False, False, False, True]
        """
        scores = 1 - self.fit.strongest_mutual_cohesion / self.threshold
        return pd.Series(scores, self.items, name="outlier_score")

    def assign(self, features: Any, *, embedding: Any = None) -> pd.DataFrame:
        """Give new items a main group from their features alone, with no questions asked.

        The result must come from points, or from answers with features. It does not change.

        Parameters
        ----------
        features : array, DataFrame, path, list or dict
            The new items' vectors, of the same kind as the result's. Where an embedding is known, they may be
            texts, or a dict from id to a text or to the path of an image.
        embedding : optional
            The model from `by_embedding` that embeds them. By default, the one that made the features.

        Returns
        -------
        pandas.DataFrame
            For each new item its `group`, the `confidence` that this is right, and the `nearest` known item.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.assign([[0.4], [13]])["group"].tolist()
        [1, 2]
        """
        from triplet_pald.applications.assigning import assign

        return assign(self.grouping, self.materials.feature_space, features, embedding)

    def place(self, item: str, oracle: Any, *, text: str | None = None, budget: int = 40) -> "Placed":
        """Find where a new item belongs. Nothing is stored, and the result does not change.

        Parameters
        ----------
        item : str
            The new item's id.
        oracle
            Any oracle that `Study.collect` takes. Vectors and embeddings give the exact answer.
        text : str, optional
            The item's content, for an oracle that reads texts.
        budget : int
            The most questions to ask.

        Returns
        -------
        Placed
            Its groups, with a confidence, and its nearest items.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> vectors = {0: [0], 1: [1], 2: [2], 3: [10], 4: [11], 5: [12], "new": [13]}
        >>> result.place("new", tp.by_vectors(vectors)).group
        2
        """
        from triplet_pald.applications.new_items import place

        return place(self.grouping, self.materials.content, Item(str(item), text), oracle, budget)

    # Pictures. Matplotlib loads when the first is drawn.

    def layout(self, seed: int = 0) -> pd.DataFrame:
        """Where `plot` puts each item.

        Parameters
        ----------
        seed : int
            Another seed gives another arrangement.

        Returns
        -------
        pandas.DataFrame
            The columns x and y, by item id.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.layout().shape
        (6, 2)
        """
        return pd.DataFrame(self._scene.arranged(seed), self.items, ["x", "y"], copy=True)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        coordinates: Any = None,
        labels: bool | Iterable[Hashable] | None = None,
        groups: int | str | None = None,
        thumbnails: bool = True,
        weak_ties: bool = True,
        legend: bool = True,
    ) -> "Axes":
        """Draw the network of strong ties, force-directed by mutual cohesion or on your own coordinates.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        coordinates : array, DataFrame or dict, optional
            Your own x and y for each item: an array in the order of `items`, or a DataFrame or dict by id.
        labels : bool or list of ids, optional
            The items to name. By default, all are named if there are at most 150.
        groups : int, "communities" or "subcommunities", optional
            What the colours show: the level with so many groups, or one of those two. By default,
            `main_groups`.
        thumbnails : bool
            Whether items that are images are shown as such.
        weak_ties : bool
            Whether each item's strongest pairs below the threshold are drawn, faintly.
        legend : bool
            Whether to draw the legend.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> ax = result.plot(labels=[0, 5], weak_ties=False)
        """
        from triplet_pald.report.network_plot import plot_network

        network = self._scene.network_showing(groups, thumbnails, weak_ties)
        return plot_network(ax, network, self._scene.points(coordinates), self._scene.named(labels), legend)

    def plot_tree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree of groups, with their sizes and names, and the main level marked.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> ax = tp.analyze_points([0, 1, 10, 11, 100, 101]).plot_tree()
        """
        from triplet_pald.report.tree_plot import plot_tree

        return plot_tree(ax, self._scene)

    def plot_focus(
        self, x: Hashable, y: Hashable, ax: "Axes | None" = None, *, coordinates: Any = None
    ) -> "Axes":
        """Draw the network with the focus U(x, y) marked.

        Parameters
        ----------
        x, y : id
            Two different items.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        coordinates : array, DataFrame or dict, optional
            Your own x and y for each item: an array in the order of `items`, or a DataFrame or dict by id.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> ax = result.plot_focus(0, 2)
        """
        from triplet_pald.report.network_plot import plot_focus

        membership, points = self.focus(x, y).to_numpy(), self._scene.points(coordinates)
        if np.isnan(membership).all():
            raise InputError(f"The answers cannot place both {x!r} and {y!r}, so their focus is unknown.")
        first, second = self.positions([x, y])
        return plot_focus(ax, self._scene.network, points, first, second, membership)

    def plot_depths(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each item's depth by group, with its 90% interval where a model was used.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> ax = result.plot_depths()
        """
        from triplet_pald.report.charts import plot_depths

        return plot_depths(ax, self._scene.network, self.depth_intervals.to_numpy())

    def plot_cohesion(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the cohesion matrix, ordered by group. Above 3,000 items it shows the strong ties alone.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> ax = result.plot_cohesion()
        """
        from triplet_pald.report.charts import plot_cohesion

        return plot_cohesion(ax, self._scene.network, self._scene.cohesion, self.threshold)

    def plot_distances(self, ax: "Axes | None" = None) -> "Axes":
        """Draw mutual cohesion against distance. Above 3,000 items it shows the strong ties alone.

        For a model the distance is the fitted one. Where there is none, ranks of closeness stand in.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> ax = result.plot_distances()
        """
        from triplet_pald.report.charts import plot_distances

        pairs = self._scene.sampled_pairs()
        distances, quantity = self.fit.pair_distances(pairs.a, pairs.b)
        return plot_distances(ax, self._scene.network, pairs, distances, quantity, self.threshold)

    def plot_embedding(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the items on the first two axes of `coordinates`, by main group.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import itertools
        >>> import triplet_pald as tp
        >>> questions = itertools.permutations(range(8), 3)
        >>> rows = [(a, b, c) for a, b, c in questions if abs(a - b) < abs(a - c)]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> ax = result.plot_embedding()
        """
        from triplet_pald.report.analysis_plots import plot_embedding

        return plot_embedding(ax, self.coordinates, self.axes, self.main_groups)

    def plot_raters(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each rater's agreement with what the other answers predict, under pseudonyms.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
        >>> result = tp.analyze(rows, columns=["anchor", "winner", "loser"])
        >>> ax = result.plot_raters()
        """
        from triplet_pald.report.charts import plot_raters

        return plot_raters(ax, self._scene.raters(), self._scene.chance_level)

    # In other forms

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain data that JSON can hold.

        Returns
        -------
        dict
            Ids are given as text, and paths as their `short_ids`. What cannot be told is None. So are the
            subcommunities and the strong ties of a local result of over 30,000 items.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> result.to_dict()["main_groups"]
        {'0': 1, '1': 1, '2': 1, '3': 2, '4': 2, '5': 2}
        """
        return export.to_dict(self)

    def graph(self) -> "nx.Graph[Hashable]":
        """The strong ties as a graph of all items.

        Returns
        -------
        networkx.Graph
            Nodes carry the columns of `item_table`, where known. Edges carry `mutual_cohesion`, the same
            again as `weight`, and `confidence`.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> list(result.graph().edges)
        [(0, 1), (1, 2), (3, 4), (4, 5)]
        """
        return export.graph(self)

    def to_html(self) -> str:
        """The report: one page that needs no network, with people under pseudonyms.

        Returns
        -------
        str

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> "6 items form 2 groups." in result.to_html()
        True
        """
        from triplet_pald.report.page import report_page

        return report_page(self._scene)

    def _repr_html_(self) -> str:
        from triplet_pald.report.page import notebook_card

        return notebook_card(self._scene)

    def save(
        self,
        folder: str | os.PathLike[str],
        tables: str = "csv",
        picture: str = "png",
        *,
        force: bool = False,
    ) -> list[Path]:
        """Write the tables, the graph, the summary, the picture and the report into a folder.

        The tables are `item_table`, `group_table`, `levels` and `strong_ties`. A model adds the raters,
        `coordinates` and `axes`. Cohesion, and the `distances` of answers, are written for up to 1,000 items.
        `triplet_pald.load` reads the folder back. The graph is written for up to 500,000 strong
        ties, and for a local result up to 30,000 items. An earlier result in the folder is replaced, in
        whatever formats it had.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.
        tables : {"csv", "tsv", "xlsx", "json", "jsonl", "parquet", "npy", "csv.gz"}
            The format of the tables.
        picture : {"png", "svg", "pdf"}
            The format of the picture of the network.
        force : bool
            Whether to replace files of the same names that are not from an earlier result.

        Returns
        -------
        list of pathlib.Path
            The files that were written.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> result = tp.analyze_points([0, 1, 2, 10, 11, 12])
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     print(*(path.name for path in result.save(folder)))  # doctest: +ELLIPSIS
        items.csv groups.csv levels.csv strong_ties.csv cohesion.csv network.graphml ... report.html
        """
        return export.save(self, folder, tables, picture, force)

    def shown_groups(self) -> dict[str, int]:
        """The group numbers that a study keeps, so that its later results can use them again.

        Returns
        -------
        dict
            By item id, for the groups of two or more at the best level. It is empty until those are read.

        Examples
        --------
        >>> import triplet_pald as tp
        >>> tp.analyze_points([0, 1, 10, 11]).shown_groups()
        {}
        """
        if not self.grouping.has_been_read:
            return {}
        best = self._labelled_groups(self.grouping.best, "group").dropna()
        return {str(item): int(number) for item, number in best[best.duplicated(keep=False)].items()}

    # Internals

    def _copy(self) -> "Result":
        """A result of the same fit, without what was derived from the groups, texts and names."""
        changed = copy.copy(self)
        for derived in ("_group_table", "_scene"):
            vars(changed).pop(derived, None)
        return changed

    @cached_property
    def _texts(self) -> "pd.Series[str]":
        texts = self._given_texts
        if texts is None:
            texts = {name: item.text for name, item in self.materials.content.items()}
        if not texts:
            return pd.Series([], self.items[:0], "str", "text")
        return texts_by_item([texts.get(item) for item in self.items], self.items)

    @cached_property
    def vocabulary(self) -> "Vocabulary | None":
        # Keywords at every level come from here, so that the texts are read only once.
        return vocabulary(self)

    @cached_property
    def _group_table(self) -> pd.DataFrame:
        return group_table(self)

    @cached_property
    def _cohesion(self) -> pd.DataFrame:
        return pd.DataFrame(self.fit.cohesion, self.items, self.items.rename(None), copy=False)

    @cached_property
    def _strong_ties(self) -> pd.DataFrame:
        a, b, mutual = self.fit.strong_ties
        confidence = self.fit.confidence(a, b)
        return pd.DataFrame(
            {"a": self.items[a], "b": self.items[b], "mutual_cohesion": mutual, "confidence": confidence}
        )

    @cached_property
    def _scene(self) -> "Scene":
        from triplet_pald.report.scene import Scene

        return Scene(self)

    def _labelled_groups(self, numbers: Ints, name: str) -> "pd.Series[int]":
        """A fit's group numbers by item id, with <NA> where the fit has 0."""
        return pd.Series(
            pd.arrays.IntegerArray(numbers.astype(np.int64), numbers == 0), self.items, name=name
        )

    def _central_first(self, groups: "pd.Series[int]") -> "pd.Series[int]":
        """The items that have a group, as `members` lists them. Rounding keeps equals in the items' order."""
        by_depth = groups.name in ("community", "subcommunity")
        centrality = (self.fit.depths if by_depth else self.grouping.centrality)[self.positions(groups.index)]
        return groups.iloc[np.argsort(-centrality.round(9), kind="stable")].dropna()


def _known_values(given: Mapping[Any, Any]) -> pd.Series:
    """The labels or ratings that the user gave, without the missing ones."""
    known = pd.Series(dict(given), dtype=object).dropna()
    if known.empty:
        raise InputError("Give a value for at least one item, as in {'cat': 'mammal'}.")
    return known
