"""Two results side by side: people against a model, or one group against another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from triplet_pald.engine.agreement import adjusted_rand, tie_f1
from triplet_pald.errors import InputError
from triplet_pald.result.findings import Findings
from triplet_pald.result.pictures import axes
from triplet_pald.wording import counted, listed, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Comparison:
    """How two results agree on the items that both place. Ids are compared, and given, as text.

    `strong_ties` has the columns a, b, first and second, the last two saying which result has the tie.
    `items` has each item's main group in both, and `moved`: the share of its strong ties that only one
    result has. It is sorted by `moved`, most first.
    """

    first: Findings
    second: Findings
    strong_ties: pd.DataFrame
    items: pd.DataFrame
    tie_f1: float
    ari: float
    subcommunity_ari: float

    @property
    def shared_strong_ties(self) -> pd.DataFrame:
        return self.strong_ties.loc[self.strong_ties["first"] & self.strong_ties["second"], ["a", "b"]]

    def summary(self) -> str:
        moved = [
            f"{printable(str(item))} ({share:.0%})"
            for item, share in self.items["moved"].head(8).items()
            if share > 0
        ]
        return "\n".join(
            [
                f"On the {counted(len(self.items), 'item')} that both place, the results share "
                f"{len(self.shared_strong_ties):,} of their {self.strong_ties['first'].sum():,} and "
                f"{self.strong_ties['second'].sum():,} strong ties (F1 {self.tie_f1:.2f}).",
                f"ARI: {self.ari:z.2f} on communities and {self.subcommunity_ari:z.2f} on subcommunities.",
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

        `labels` is how many items to name, those that moved most first: by default all up to 150, or else 20.
        """
        from triplet_pald.report.network import Pairs
        from triplet_pald.report.network_plot import SIZE, draw_comparison

        a, b = (self.items.index.get_indexer(pd.Index(self.strong_ties[end])) for end in "ab")
        first, second = (self.strong_ties[holder].to_numpy() for holder in ("first", "second"))
        ties = Pairs(a, b, np.where(first & second, 3.0, 1.0), np.ones(len(a)))
        draw_comparison(ax := axes(ax, SIZE), list(self.items.index), ties, (first, second), titles, labels)
        return ax

    def __repr__(self) -> str:
        return self.summary()


def compare(first: Findings, second: Findings) -> Comparison:
    """Shared strong ties, the adjusted Rand index (ARI) of the groups, and the items that move most."""
    placed = [result.communities.dropna().index.astype(str) for result in (first, second)]
    items = placed[0].intersection(placed[1], sort=False)
    if (n := len(items)) < 3:
        raise InputError(f"The two results place {counted(n, 'item')} in common, too few to compare.")

    def pairs(result: Findings) -> np.ndarray:
        a, b = np.sort(
            [items.get_indexer(pd.Index(result.strong_ties[end].astype(str))) for end in "ab"], axis=0
        )
        return np.asarray((a * n + b)[a >= 0])

    def groups(series: pd.Series) -> np.ndarray:
        return series.rename(index=str)[items].to_numpy(int)

    ours, theirs = pairs(first), pairs(second)
    either = np.union1d(ours, theirs)
    in_first, in_second, ends = np.isin(either, ours), np.isin(either, theirs), np.divmod(either, n)
    degree = np.bincount(np.concatenate(ends), minlength=n)
    moved = np.bincount(np.concatenate(ends), np.tile(in_first != in_second, 2), n) / np.maximum(degree, 1)
    table = pd.DataFrame(
        {"first": groups(first.main_groups), "second": groups(second.main_groups), "moved": moved}, items
    )
    return Comparison(
        first,
        second,
        pd.DataFrame({"a": items[ends[0]], "b": items[ends[1]], "first": in_first, "second": in_second}),
        table.iloc[np.lexsort((-degree, -moved))],
        tie_f1(int((in_first & in_second).sum()), len(ours), len(theirs)),
        adjusted_rand(groups(first.communities), groups(second.communities)),
        adjusted_rand(groups(first.subcommunities), groups(second.subcommunities)),
    )
