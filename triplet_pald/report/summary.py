"""A result in words: what was found, from how much, and how far to trust it."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.fits.interface import PaldFit
from triplet_pald.report.group_table import labels
from triplet_pald.triplets import counted_answers
from triplet_pald.wording import counted, listed, percent, printable, shortened

if TYPE_CHECKING:
    from triplet_pald.result import Result

_WIDTH = 100
_GROUPS_LISTED = 40
_NAMES_LISTED = 24
_SENTENCES_LISTED = 4
_LINES_OF_SENTENCES = 60
"""With many groups, each shows fewer of its texts, so that all of them fit in about so many lines."""
_NAME_LENGTH = 40
_LONG_ABOVE = 24
_LOOSE_BELOW = 0.6
"""An item or a group whose firmness is lower is named as loose."""
_ONE_LINE_ABOVE = 0.9
"""Items lie along one line when its axis holds more than this share of their variance."""
_HITS = {AnswerKind.NEAREST: "among those picked", AnswerKind.RANKED: "ranked first"}
"""When the model has predicted an answer that has several picks."""


def summary(result: "Result") -> str:
    """The headline, the groups, the sentences on trust and the notes, wrapped for a terminal."""
    blocks = [[headline(result)], _group_list(result), trust(result), notes(result)]
    return "\n\n".join("\n".join(map(_wrapped, block)) for block in blocks if block)


def headline(result: "Result") -> str:
    """What was found, in one sentence."""
    items = counted(len(result.items), "item")
    if not result.structured:
        return f"No structure found among {items}."
    grouping = result.grouping
    sentence = f"{items} form {counted(grouping.count, 'group') if grouping.count else 'no group'}"
    if grouping.asked is not None:
        sentence += ", as asked"
    outside = []
    if alone := len(grouping.alone):
        outside.append(f"{counted(alone, 'stands', 'stand')} alone")
    if unplaced := np.count_nonzero(grouping.numbers == 0):
        outside.append(f"{counted(int(unplaced), 'is', 'are')} not placed")
    if outside:
        sentence += f", and {listed(outside)}"
    if may_be_chance(result):
        return f"{sentence}, but the answers cannot be told from random ones."
    if grouping.count > 1 and result.is_continuum:
        return f"{sentence}, but the groups may be only slices of one continuum."
    return f"{sentence}."


def may_be_chance(result: "Result") -> bool:
    """Whether vote shares, which always give groups, come from answers in which the model finds nothing."""
    return result.method == "direct" and not result.exact and bool(np.isnan(result.fit.coordinates).all())


def trust(result: "Result") -> list[str]:
    """Sentences on the data, the method, and how well they did."""
    fit, quality, lines = result.fit, result.quality, []
    if fit.triplets is not None:
        sources = counted(len(set(fit.triplets.source.tolist())), "source")
        covered = "questions" if fit.triplets.is_plain else "triplets"
        lines.append(
            f"Data: {counted_answers(result.tasks)} from {sources}, with a coverage of "
            f"{percent(fit.origin.coverage)} of the {covered}."
        )
    if fit.method == "local":
        lines.append(
            f"Method: local, not exact. {fit.why} Each item was compared only with its "
            f"{fit.neighbours_per_item} nearest, so depths, strong ties and communities differ from exact "
            "PaLD's."
        )
    else:
        lines.append(f"Method: {fit.method}{', exact' if fit.exact else ''}. {fit.why}")
    if fit.feature_weight is not None:
        lines.append(f"Features: {_feature_weight(fit.feature_weight, fit.judged_by_kind)}")
    if (accuracy := quality.held_out_accuracy if quality else fit.held_out_accuracy) is not None:
        lines.append(f"Held-out accuracy: {accuracy_against_chance(fit, accuracy)}.")
        if result.noise_ceiling is not None:
            lines.append(str(result.noise_ceiling))
    if not result.structured:
        return lines
    if fit.method == "model" and result.grouping.asked is None:
        lines.append(
            f"The groups are expected to agree at {fit.group_certainty:z.2f} (ARI) with those that endless "
            "answers would give, where 1 is full agreement."
        )
    if quality:
        lines.append(
            f"Two halves of the {'participants' if quality.by_participant else 'answers'} agree at "
            f"{quality.tie_agreement:.2f} on the strong ties (F1). The whole is surer than its halves."
        )
    return [*lines, _strong_ties(result)]


def accuracy_against_chance(fit: PaldFit, accuracy: float, of: str = "") -> str:
    """An accuracy, with what counts as right where an answer has several picks, and the level of chance."""
    assert fit.triplets is not None
    hits = []
    if not fit.triplets.is_plain:
        responses, _ = fit.triplets.used_responses()
        hits = [_HITS[kind] for kind in np.unique(responses.kind[responses.pick_count > 1])]
    scored = f" (the likeliest option was {' or '.join(hits)})" if hits else ""
    return f"{percent(accuracy)}{of}{scored}, where guessing gives {percent(fit.triplets.chance_level)}"


def _feature_weight(weight: float, by_kind: bool) -> str:
    if weight == 0:
        return "they do not help to predict held-out answers, so they count for nothing."
    if by_kind:
        return (
            f"they count with a weight of {weight:.2f}, the share of items that the answers put with their "
            "nearest items in the features. The answers decide which of those belong together."
        )
    return (
        f"they count with a weight of {weight:.2f} in the prior, on a scale from 0 to 1, as held-out answers "
        "decided. The answers can overrule them."
    )


def _strong_ties(result: "Result") -> str:
    """How many strong ties there are, and how the communities that they form relate to the groups."""
    fit = result.fit
    if fit.method != "local" and not result.grouping.goes_by_depth:
        return (
            "Strong ties, depths and communities take longer than the groups, and are computed when you read "
            "or save them."
        )
    sentence = f"Strong ties: {len(fit.strong_ties.a):,}, at a threshold of {result.threshold:.4g}."
    if fit.quality or (fit.method == "direct" and not fit.exact):
        expected = result.strong_ties["confidence"].sum()
        sentence += f" About {expected:,.0f} of them are expected to be truly strong."
    if result.grouping.are_communities:
        sentence += " The groups are the communities that they form."
    return sentence


def least_firm(result: "Result") -> "pd.Series[float]":
    """The firmness of the items that many refits move out of their main group, lowest first."""
    firmness = result.firmness["group"]
    return firmness[firmness < _LOOSE_BELOW].sort_values(kind="stable")


def notes(result: "Result") -> list[str]:
    """What the answers cannot tell, and what to look into."""
    if not result.structured or may_be_chance(result):
        return [
            "The anchor does not help to predict held-out answers. Either there are too few answers so "
            "far, or they follow no shared similarity: raters may be guessing, or ignoring the anchor."
        ]
    return [*_gap_notes(result), *_continuum_notes(result), *_refit_notes(result), *_rater_notes(result)]


def is_left_out(raters: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the excluded sources, except those that count because they were asked for by name."""
    return raters["exclusion"].notna() & (raters["weight"] == 0)


def _gap_notes(result: "Result") -> list[str]:
    """Where questions are lacking."""
    lines, linked_sets = [], result.linked_sets
    short = result.short_ids
    if len(linked_sets) > 1:
        sets = listed([f"{len(items):,} with {short.get(items[0], items[0])}" for items in linked_sets])
        lines.append(
            f"No question links these {len(linked_sets)} sets of items, so nothing can be said "
            f"about how they relate: {sets}."
        )
    unplaced = result.main_groups.isna()
    if unplaced.any():
        answer_counts = result.answer_counts[unplaced]
        counts = [
            f"{short.get(item, item)} ({counted(count, 'answer')})" for item, count in answer_counts.items()
        ]
        lines.append(f"Too few answers to place {listed(counts)}.")
    return lines


def _continuum_notes(result: "Result") -> list[str]:
    """Where the borders between groups may be arbitrary."""
    grouping = result.grouping
    if grouping.count > 1 and result.is_continuum:
        lines = ["No gap between the groups is beyond chance, so their borders may be arbitrary."]
        share = result.fit.first_axis_share
        if share is not None and share > _ONE_LINE_ABOVE:
            lines.append(f"The items lie along one line, which holds {share:.0%} of their spread.")
        return lines
    unclear = grouping.tested[~grouping.distinctness.distinct[grouping.tested]].tolist()
    lines = []
    if unclear:
        lines.append(
            f"Not shown to be distinct from a neighbouring group ({len(unclear):,} of {grouping.count:,}): "
            f"{_by_number(unclear)}."
        )
    # Beside groups that were tested, silence would read as a test that these had passed.
    if len(grouping.tested) and (too_small := untested_groups(result)):
        lines.append(f"Too small to test for a gap: {_by_number(too_small)}.")
    return lines


def untested_groups(result: "Result") -> list[int]:
    """The main groups whose p-value of 1 comes from no test. Kinds have a posterior at any size."""
    if result.fit.judged_by_kind:
        return []
    return sorted(set(result.grouping.shared.tolist()) - set(result.grouping.tested.tolist()))


def _by_number(groups: list[int]) -> str:
    return f"{'group' if len(groups) == 1 else 'groups'} {listed(groups)}"


def group_changes(result: "Result") -> list[str]:
    """What many refits do to the main groups, as clauses.

    Merges and splits are known where the groups are the communities. Otherwise a group's firmness shows them.
    """
    fit, clauses = result.fit, []
    if not result.grouping.are_communities:
        firmness = result.group_table["firmness"]
        return [
            f"group {number} keeps its items in only {share:.0%}"
            for number, share in firmness[firmness < _LOOSE_BELOW].items()
        ]
    number = dict(zip(fit.communities.tolist(), result.grouping.numbers.tolist(), strict=True))
    for community, other, share in fit.possible_changes:
        if other is None:
            clauses.append(f"group {number[community]} splits in {share:.0%}")
        else:
            pair = listed(sorted([number[community], number[other]]))
            clauses.append(f"strong ties link groups {pair} in {share:.0%}")
    return clauses


def _refit_notes(result: "Result") -> list[str]:
    """Where the refits disagree about the groups."""
    lines = []
    if changes := group_changes(result):
        lines.append(f"Among the refits, {listed(changes, 5)}.")
    loose = least_firm(result)
    if len(loose):
        names = [shortened(label, _NAME_LENGTH) for label in labels(result, loose.index)]
        shares = [f"{name} ({share:.0%})" for name, share in zip(names, loose, strict=True)]
        lines.append(
            f"Least firmly placed, by the refits that keep them in their group: {listed(shares, 6)}."
        )
    return lines


def _rater_notes(result: "Result") -> list[str]:
    lines = []
    if result.fit.origin.camp is not None:
        camp, among = result.fit.origin.camp
        lines.append(f"Only camp {camp} counts here. It was found among {among:,} sources by their answers.")
    if not result.fit.weighs_raters:
        return lines
    raters, camps = result.raters, result.camps
    if camps:
        lines.append(
            f"The raters form {len(camps)} camps that judge by different criteria, of "
            f"{listed([len(camp) for camp in camps])} (p = {result.camps_p_value:.1g}). This result mostly "
            "follows the largest."
        )
        # The option counts the camps of all raters, so it cannot choose one within a camp.
        if result.fit.origin.camp is None:
            lines[-1] += " For a camp's own, analyse with camp=1 (--camp 1), and so on."
    excluded = is_left_out(raters)
    if flagged := int(((raters["flags"] != "") & ~excluded).sum()):
        lines.append(f"Flagged in the table of raters, but not excluded: {counted(flagged, 'source')}.")
    if excluded.any():
        lines.append(f"Left out as excluded: {counted(int(excluded.sum()), 'source')}.")
    return lines


def _group_list(result: "Result") -> list[str]:
    """A title, and the name and first members of each of the largest main groups."""
    if not result.structured:
        return []
    grouping, table = result.grouping, result.group_table
    shown = table.nlargest(_GROUPS_LISTED, "size").sort_index()
    sentences = min(_SENTENCES_LISTED, _LINES_OF_SENTENCES // max(len(shown), 1)) if _are_long(result) else 0
    lines = [f"Groups, {'deepest' if grouping.goes_by_depth else 'most typical'} members first:"]
    members = result.members()
    for number, name, keywords in zip(shown.index, shown["name"], shown["keywords"], strict=True):
        size = counted(len(members[number]), "item")
        # Any other name only repeats the first members.
        title = f"{name} ({size})" if keywords or number in result.group_names else size
        lines += _item_lines(result, f"{number:>3}. {title}", members[number], sentences)
    if len(table) > len(shown):
        lines.append(f"  and {counted(len(table) - len(shown), 'smaller one')}")
    if len(grouping.alone):
        lines += _item_lines(result, "  Alone", result.items[grouping.alone].tolist(), sentences)
    return lines


def _are_long(result: "Result") -> bool:
    """Whether the items are known by sentences rather than by short names."""
    sample = labels(result, result.items[:: len(result.items) // 100 + 1])
    return bool(np.median([len(label) for label in sample]) > _LONG_ABOVE)


def _item_lines(result: "Result", title: str, items: Sequence[Hashable], sentences: int) -> list[str]:
    """Show so many `sentences`, with a line for each. With 0, list the items on one line."""
    shown = labels(result, items[: _NAMES_LISTED + 1])
    if not sentences:
        names = [shortened(label, _NAME_LENGTH) for label in shown]
        return [f"{title}: {listed([*names, *items[len(names) :]], _NAMES_LISTED)}"]
    if len(items) > sentences:
        title += ", such as"
    indent = " " * 7
    return [f"{title}:", *(indent + shortened(label, _WIDTH - len(indent)) for label in shown[:sentences])]


def _wrapped(line: str) -> str:
    indent = " " * (5 if line.startswith(" ") else 2)
    return textwrap.fill(
        printable(line), _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
