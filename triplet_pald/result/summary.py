"""A result in words, and as plain data."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from triplet_pald.result.assessment import Assessment, is_left_out
from triplet_pald.wording import counted, listed, percent, printable

_WIDTH = 100
_GROUPS_LISTED = 40


class Summarized(Assessment):
    """An assessment that can say what was found, from how much, and how far to trust it."""

    def headline(self) -> str:
        """What was found, in one sentence."""
        if not self.structured:
            return f"No structure found among {counted(len(self.items), 'item')}."
        items, isolated = counted(len(self.items), "item"), len(self.isolated)
        if self.main_groups.name == "subcommunity":
            finer = counted(len(self.members(self.subcommunities)), "subcommunity", "subcommunities")
            whole = counted(len(self.members(self.communities)), "community", "communities")
            alone = f", and {isolated:,} {'is' if isolated == 1 else 'are'} isolated" * bool(isolated)
            return f"{items} form {finer} within {whole}{alone}."
        found = counted(self.communities.nunique(), "community", "communities")
        return (
            f"{items} form {found}"
            + f" ({counted(isolated, 'isolated item')} included)" * bool(isolated)
            + "."
        )

    def trust(self) -> list[str]:
        """Sentences on the data, the method, and how well they did."""
        triplets, lines = self.basis.triplets, []
        if triplets is not None:
            lines.append(
                f"Data: {counted(self.answers, 'answer')} from "
                f"{counted(len(set(triplets.source.tolist())), 'source')}, with a coverage of "
                f"{percent(self.basis.coverage)} of the questions."
            )
        lines.append(f"Method: {self.method}{', exact' if self.exact else ''}. {self.basis.why}")
        if quality := self.quality:
            lines.append(
                f"Held-out accuracy: {percent(quality.held_out_accuracy)}, where guessing gives 50%."
            )
        if quality and self.structured:
            lines.append(
                f"Two halves of the {'participants' if quality.by_participant else 'answers'} agree at "
                f"{quality.tie_agreement:.2f} on the strong ties (F1) and {quality.group_agreement:z.2f} on "
                "the subcommunities (ARI), where 1 is full agreement. The whole is surer than its halves."
            )
        if self.structured:
            ties = f"Strong ties: {len(self.strong_ties):,}, at a threshold of {self.threshold:.4g}."
            if not self.exact:
                expected = self.strong_ties["confidence"].sum()
                ties += f" About {expected:,.0f} of them are expected to be truly strong."
            lines.append(ties)
        return lines

    def notes(self) -> list[str]:
        """What the answers cannot tell, and what to look into."""
        if not self.structured:
            return [
                "The anchor does not help to predict held-out answers. Either there are too few answers so "
                "far, or they follow no shared similarity: raters may be guessing, or ignoring the anchor."
            ]
        notes = []
        if len(self.linked_sets) > 1:
            sets = listed([f"{len(items):,} with {items[0]}" for items in self.linked_sets])
            notes.append(
                f"No question links these {len(self.linked_sets)} sets of items, so nothing can be said "
                f"about how they relate: {sets}."
            )
        if (unplaced := self.answer_counts[self.communities.isna()]).size:
            counts = [f"{item} ({counted(count, 'answer')})" for item, count in unplaced.items()]
            notes.append(f"Too few answers to place {listed(counts)}.")
        if self.is_continuum:
            notes.append(
                "The items form a continuum: the groups run into each other, and their borders are arbitrary."
            )
        elif self.method == "model" and len(self.members(self.main_groups)) > 3:
            spread = self.coordinates.var()
            if (share := spread.iloc[0] / spread.sum()) > 0.9:
                notes.append(
                    f"The items lie along one line, which holds {share:.0%} of their spread. The groups are "
                    "stretches of that continuum, and their borders may only reflect where items are sparse."
                )
        if self.method == "model":
            notes += self._doubts() + self._rater_notes()
        return notes

    def _doubts(self) -> list[str]:
        notes, changes = [], []
        for change, community, other, share in self.possible_changes.itertuples(index=False):
            subject = f"{community}" if change == "split" else f"{community} and {other}"
            changes.append(f"{subject} may {change} ({share:.0%} of refits)")
        if changes:
            notes.append(f"Communities {listed(changes, 5)}.")
        firmness = self.firmness[str(self.main_groups.name)]
        if (loose := firmness[firmness < 0.6].sort_values()).size:
            shares = [f"{item} ({share:.0%})" for item, share in loose.items()]
            notes.append(
                f"Least firmly placed, by the refits that keep them in their group: {listed(shares, 6)}."
            )
        return notes

    def _rater_notes(self) -> list[str]:
        notes, raters = [], self.raters
        if self.camps:
            notes.append(
                f"The raters form {len(self.camps)} camps that judge by different criteria, of "
                f"{listed([len(camp) for camp in self.camps])}. This result mostly follows the largest. For "
                "a camp's own, analyse with camp=1 (--camp 1), and so on."
            )
        excluded = is_left_out(raters)
        if flagged := int(((raters["flags"] != "") & ~excluded).sum()):
            notes.append(f"Flagged in the table of raters, but not excluded: {counted(flagged, 'source')}.")
        if excluded.any():
            notes.append(f"Left out as excluded: {counted(int(excluded.sum()), 'source')}.")
        return notes

    def summary(self) -> str:
        """What was found, from how much, and how far to trust it."""
        blocks = [[self.headline()]]
        if self.structured:
            groups = self.members(self.main_groups)
            rows = [row for group in list(groups.items())[:_GROUPS_LISTED] for row in _group_rows(*group)]
            if len(groups) > _GROUPS_LISTED:
                rows.append(f"  and {len(groups) - _GROUPS_LISTED:,} smaller ones")
            if len(self.isolated):
                rows += _rows("  Isolated", list(self.isolated))
            # A large community may hold several kinds of item.
            is_large = self.main_groups.name == "community" and len(groups.get(1, ())) > max(
                30, len(self.items) / 4
            )
            if is_large and (finer := len(self.members(self.subcommunities))) > len(groups):
                rows.append(f"  They part further into {finer:,} subcommunities.")
            title = "Subcommunities" if self.main_groups.name == "subcommunity" else "Communities"
            blocks.append([f"{title}, deepest members first:", *rows])
        blocks += [self.trust(), self.notes()]
        return "\n\n".join("\n".join(map(_wrapped, block)) for block in blocks if block)

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain data that JSON can hold. What cannot be told is None."""

        def by_item(values: pd.Series) -> dict[str, Any]:
            return {
                str(item): None if pd.isna(value) else value for item, value in values.astype(object).items()
            }

        return {
            "method": self.method,
            "exact": self.exact,
            "why": self.basis.why,
            "answers": self.answers,
            "coverage": self.basis.coverage,
            "threshold": self.threshold if self.structured else None,
            "depths": by_item(self.depths),
            "communities": by_item(self.communities),
            "subcommunities": by_item(self.subcommunities),
            "strong_ties": self.strong_ties.astype({"a": str, "b": str}).to_dict("records"),
            "quality": self.quality and self.quality._asdict(),
            "camps": self.camps,
            "notes": self.notes(),
        }

    def __repr__(self) -> str:
        return f"<Result: {self.headline()}>"


def _group_rows(number: int, items: Sequence[Hashable]) -> list[str]:
    return _rows(f"{number:>3}. {len(items):,} items", items)


def _rows(title: str, items: Sequence[Hashable]) -> list[str]:
    """Names share a line, and sentences get one each."""
    if sum(str(item).count(" ") > 3 for item in items[:24]) <= len(items[:24]) / 2:
        return [f"{title}: {listed(items, 24)}"]
    return [f"{title}{', such as' * (len(items) > 4)}:", *(f"       {item}" for item in items[:4])]


def _wrapped(line: str) -> str:
    indent = " " * (5 if line[:1] == " " else 2)
    return textwrap.fill(
        printable(line), _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
