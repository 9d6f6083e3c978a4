"""Two results side by side: people against a model, or one group against another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from triplet_pald.arrays import Ints
from triplet_pald.errors import InputError
from triplet_pald.groups.agreement import adjusted_rand, tie_f1
from triplet_pald.wording import counted, listed, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from triplet_pald.result import Result

_MOVED_LISTED = 8


@dataclass(frozen=True, repr=False)
class Comparison:
    """How two results agree on the items that both place. Ids are compared, and given, as text.

    Attributes
    ----------
    first, second : Result
        The two results.
    strong_ties : pandas.DataFrame
        Every strong tie of either result. The columns a and b name its items, and the columns first and
        second say which result has it.
    items : pandas.DataFrame
        Each item's main group in both results, and `moved`: the share of its strong ties that only one
        result has. The items that moved most come first.
    tie_f1 : float
        Twice the number of shared strong ties, over the sum of the two results' counts.
    ari, subcommunity_ari : float
        The adjusted Rand index of the communities, and of the subcommunities.
    group_ari : float
        The adjusted Rand index of the main groups.
    """

    first: "Result"
    second: "Result"
    strong_ties: pd.DataFrame
    items: pd.DataFrame
    tie_f1: float
    ari: float
    subcommunity_ari: float
    group_ari: float

    @property
    def shared_strong_ties(self) -> pd.DataFrame:
        """The strong ties that both results have, as the columns a and b."""
        return self.strong_ties.loc[self.strong_ties["first"] & self.strong_ties["second"], ["a", "b"]]

    def summary(self) -> str:
        """The agreement in three sentences, with the items that moved most."""
        moved = [
            f"{printable(str(item))} ({share:.0%})"
            for item, share in self.items["moved"].head(_MOVED_LISTED).items()
            if share > 0
        ]
        return "\n".join(
            [
                f"On the {counted(len(self.items), 'item')} that both place, the results share "
                f"{len(self.shared_strong_ties):,} of their {self.strong_ties['first'].sum():,} and "
                f"{self.strong_ties['second'].sum():,} strong ties (F1 {self.tie_f1:.2f}).",
                f"ARI: {self.group_ari:z.2f} on the groups, {self.ari:z.2f} on communities and "
                f"{self.subcommunity_ari:z.2f} on subcommunities.",
                f"Moved most, by the share of their strong ties that differ: {listed(moved) or 'none'}.",
            ]
        )

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        titles: tuple[str, str] = ("first", "second"),
        labels: int | None = None,
    ) -> "Axes":
        """The strong ties of both results in one network, coloured by which has them.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        titles : tuple of two str
            What the legend calls the two results.
        labels : int, optional
            How many items to name, those that moved most first. By default all up to 150, or else 20.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import triplet_pald as tp
        >>> before, after = tp.analyze_points([0, 1, 2, 10, 11, 12]), tp.analyze_points([0, 1, 9, 10, 11, 12])
        >>> ax = before.compare(after).plot(titles=("before", "after"))
        """
        from triplet_pald.report.network_plot import plot_comparison

        a, b = (self.items.index.get_indexer(pd.Index(self.strong_ties[end])) for end in "ab")
        in_first, in_second = (self.strong_ties[holder].to_numpy() for holder in ("first", "second"))
        return plot_comparison(ax, list(self.items.index), (a, b), (in_first, in_second), titles, labels)

    def __repr__(self) -> str:
        return self.summary()


def compare(first: "Result", second: "Result") -> Comparison:
    """Compare the strong ties and the groups of two results, on the items that both place."""
    placed = [result.communities.dropna().index.astype(str) for result in (first, second)]
    items = placed[0].intersection(placed[1], sort=False)
    n = len(items)
    if n < 3:
        raise InputError(f"The two results place {counted(n, 'item')} in common, too few to compare.")

    def groups(series: pd.Series) -> Ints:
        return series.rename(index=str)[items].to_numpy(int)

    first_keys, second_keys = _pair_keys(first, items), _pair_keys(second, items)
    keys = np.union1d(first_keys, second_keys)
    in_first, in_second = np.isin(keys, first_keys), np.isin(keys, second_keys)
    a, b = np.divmod(keys, n)
    ends = np.concatenate([a, b])
    degree = np.bincount(ends, minlength=n)
    moved = np.bincount(ends, np.tile(in_first != in_second, 2), n) / np.maximum(degree, 1)
    table = pd.DataFrame(
        {"first": groups(first.main_groups), "second": groups(second.main_groups), "moved": moved}, items
    )
    return Comparison(
        first,
        second,
        strong_ties=pd.DataFrame({"a": items[a], "b": items[b], "first": in_first, "second": in_second}),
        items=table.iloc[np.lexsort((-degree, -moved))],
        tie_f1=tie_f1(int((in_first & in_second).sum()), len(first_keys), len(second_keys)),
        ari=adjusted_rand(groups(first.communities), groups(second.communities)),
        subcommunity_ari=adjusted_rand(groups(first.subcommunities), groups(second.subcommunities)),
        group_ari=adjusted_rand(groups(first.main_groups), groups(second.main_groups)),
    )


def _pair_keys(result: "Result", items: pd.Index) -> Ints:
    """The number a·n + b for each of the result's strong ties between the n items, where a < b."""
    strong_ties = result.strong_ties
    a, b = np.sort([items.get_indexer(pd.Index(strong_ties[end].astype(str))) for end in "ab"], axis=0)
    return np.asarray((a * len(items) + b)[a >= 0])
