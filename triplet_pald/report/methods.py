"""A methods paragraph for a paper, with a result's own figures, and its references."""

from typing import TYPE_CHECKING

import numpy as np

from triplet_pald import __version__
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.fits.grouping import count_placed
from triplet_pald.fits.interface import PaldFit, Quality
from triplet_pald.groups.gaps import FEWEST_TESTED, LEVEL
from triplet_pald.report.summary import accuracy_against_chance, group_changes, is_left_out, may_be_chance
from triplet_pald.triplets import DRAWN, Reason, Source, Triplets, is_pseudonym
from triplet_pald.wording import counted, listed, percent

if TYPE_CHECKING:
    from triplet_pald.result import Result

_PALD = (
    "Berenhaut, K. S., Moore, K. E., & Melvin, R. L. (2022). A social perspective on perceived distances "
    "reveals deep community structure. Proceedings of the National Academy of Sciences, 119(4), e2003634119. "
    "https://doi.org/10.1073/pnas.2003634119"
)
_GENERALIZED = (
    "Berenhaut, K. S., Foley, J. D., & Lyu, L. (2023). Generalized partitioned local depth. arXiv:2303.10167."
)
_LOUVAIN = (
    "Blondel, V. D., Guillaume, J.-L., Lambiotte, R., & Lefebvre, E. (2008). Fast unfolding of communities "
    "in large networks. Journal of Statistical Mechanics: Theory and Experiment, 2008(10), P10008."
)
_TRIPLET = "“is A, the anchor, closer to B or to C?”"
_LINK_WORDING = {
    "ratio": "the logarithm of the ratio of",
    "root": "the difference between the square roots of",
    "difference": "the difference between",
}
_TASK_WORDING = {
    AnswerKind.ODD_ONE_OUT: "An odd one out says that the other items are closer to each other than to it.",
    AnswerKind.MOST_CENTRAL: "Each of the other two items is closer to the most central than to the third.",
    AnswerKind.NEAREST: "The nearest options are each closer to the anchor than those that were not picked.",
    AnswerKind.RANKED: "In a ranking, each pick is closer to the anchor than all options not yet picked.",
}
_LIKELIHOOD_WORDING = {
    AnswerKind.ODD_ONE_OUT: "a pick among the items shown followed Luce's choice rule",
    AnswerKind.MOST_CENTRAL: "a pick among the items shown followed Luce's choice rule",
    AnswerKind.NEAREST: "the nearest options had the Plackett–Luce likelihood, summed over their orders",
    AnswerKind.RANKED: "a ranking had the Plackett–Luce likelihood",
}
_VARIANCE_HELD = 0.95
"""The dimensions that a fit really uses are the fewest that hold this share of the items' variance."""
_NO_WEIGHT = 0.1
"""A source with less than this share of a typical one's weight has next to no say."""


def paragraph(result: "Result") -> str:
    """How the data were collected and analysed, and what was found."""
    fit = result.fit
    pald = "partitioned local depth (PaLD; Berenhaut, Moore & Melvin, 2022)"
    if fit.triplets is None:
        given = "distances" if fit.origin.kind == "points" else fit.origin.kind
        exactly = ", computed exactly" if fit.exact else ""
        sentences = [f"We analysed the {given} between {counted(fit.n, 'item')} with {pald}{exactly}."]
    else:
        sentences = [*_collection(result, fit.triplets), f"We analysed the answers with {pald}."]
    if fit.method == "local":
        sentences.append(
            f"The analysis was local, and not exact: each item was compared only with its "
            f"{fit.neighbours_per_item} nearest items, as far as a search found them."
        )
    elif fit.method == "model":
        ceiling = [str(result.noise_ceiling)] if result.noise_ceiling else []
        sentences += [*_model(fit), *ceiling, *_raters(result)]
    elif fit.triplets is not None:
        sentences.append(_direct_method(fit))
    seed = "" if fit.exact or fit.method == "local" else f", with random seed {fit.origin.seed}"
    return " ".join([*sentences, *_findings(result), f"The analysis used triplet-pald {__version__}{seed}."])


def references(result: "Result") -> list[str]:
    """The works that the paragraph cites."""
    fit, cited = result.fit, [_PALD]
    if fit.method == "direct" and not fit.exact:
        cited.append(_GENERALIZED)
    if "Blondel" in paragraph(result):
        cited.append(_LOUVAIN)
    return cited


def _collection(result: "Result", triplets: Triplets) -> list[str]:
    """How many answers there were, from whom, and which were left out."""
    origin, sources = result.fit.origin, triplets.answering()
    answers = triplets.select(triplets.is_comparison & triplets.is_first_of_answer)
    # A table without a column of sources is read as one source, whoever gave the answers.
    who = "" if [source.kind for source in sources] == ["person"] else f" from {_who(sources)}"
    if len(sources) > 2:
        per_source = np.bincount(answers.source, answers.count)
        each = np.median(per_source[per_source > 0])
        who += f" (a median of {each:,.0f} each)"
    items, coverage = counted(len(result.items), "item"), percent(origin.coverage)
    if answers.is_plain:
        sentences = [
            f"The data were {counted(result.answers, 'triplet comparison')} ({_TRIPLET}) of {items}{who}, "
            f"covering {coverage} of the possible questions."
        ]
    else:
        tasks = [f"{counted(count, 'answer')} to the task “{task}”" for task, count in result.tasks.items()]
        sentences = [
            f"The data were {listed(tasks)}, on {items}{who}.",
            *(_TASK_WORDING[kind] for kind in np.unique(answers.used_responses()[0].kind)),
            f"The triplets so implied ({_TRIPLET}) covered {coverage} of all possible ones.",
        ]
    if origin.camp is not None:
        sentences.append(
            f"These sources were chosen from {origin.camp[1]:,}, as camp {origin.camp[0]}, by these same "
            "answers, so their agreement with each other is overstated."
        )
    sentences += _survey(result, triplets)
    if not result.exact:
        if adaptive := float(np.average(answers.reason == Reason.ADAPTIVE, weights=answers.count)):
            sentences.append(
                f"Of the questions, {percent(adaptive)} were chosen adaptively, given earlier answers."
            )
        if checks := triplets.count_answers(triplets.is_check):
            sentences.append(f"We left out {counted(checks, 'attention check')}.")
    if origin.excluded is not None and len(origin.excluded):
        sentences.append(
            f"We excluded {_who(origin.excluded.answering(), 'further ')}, with "
            f"{counted(origin.excluded.answer_count, 'answer')}."
        )
    return sentences


def _who(sources: list[Source], prefix: str = "") -> str:
    """Count the sources by kind, as in "12 participants and 1 function"."""
    kinds, nouns = [source.kind for source in sources], {"person": "participant", "function": "function"}
    return listed(
        [counted(kinds.count(kind), prefix + noun) for kind, noun in nouns.items() if kind in kinds]
    )


def _survey(result: "Result", triplets: Triplets) -> list[str]:
    """Quote the survey's prompts, provided that every answer came from the survey.

    The settings may have changed during the study, so each version counts that a participant began under.
    """
    versions = result.materials.survey
    is_participant = np.array([is_pseudonym(source.name) for source in triplets.sources])
    surveyed = is_participant[triplets.source] & (triplets.answer >= DRAWN) & ~np.isnat(triplets.answered_at)
    if not versions or not surveyed.all():
        return []
    first_rows = np.unique(triplets.source, return_index=True)[1]
    began = triplets.answered_at.view(np.int64)[first_rows]
    numbers = np.unique(np.searchsorted([version.since for version in versions], began, side="right") - 1)
    if numbers[0] < 0:
        return []
    seen = [versions[number].settings for number in numbers]
    prompts = dict.fromkeys(f"“{settings.texts.prompt}”" for settings in seen)
    return [f"Participants answered in a web browser, and were asked: {' or '.join(prompts)}"]


def _direct_method(fit: PaldFit) -> str:
    if fit.exact:
        return (
            "Every question was answered or implied by transitivity, without contradiction, so cohesion "
            "was computed exactly from each anchor's order of the items."
        )
    return (
        "Cohesion was computed from the share of votes on each question (generalized PaLD; Berenhaut, "
        "Foley & Lyu, 2023). An unanswered question took the answer implied by transitivity, or else one "
        "half."
    )


def _model(fit: PaldFit) -> list[str]:
    """The model of the answers, what features added to it, and how well it did."""
    quality = fit.quality
    if fit.judged_by_kind:
        sentences = [
            "Raters were modelled as telling whether items are of the same kind, which predicted held-out "
            "answers best. The number of kinds was left open (a Chinese restaurant process), and the "
            "posterior was sampled by Gibbs sampling."
        ]
    elif quality:
        sentences = _geometry(fit, quality)
    else:
        sentences = ["The distances between the items were estimated from the answers."]
    if fit.feature_weight is not None:
        meaning = "on a scale from 0 to 1, chosen on held-out answers"
        if fit.judged_by_kind:
            meaning = "the estimated share of items whose kind is that of their nearest items in the features"
        sentences.append(
            f"The items' features served as a prior, with a weight of {fit.feature_weight:.2f} ({meaning})."
        )
    if not fit.structured:
        return sentences
    if (accuracy := quality.held_out_accuracy if quality else fit.held_out_accuracy) is not None:
        sentences.append(
            f"The model predicted {accuracy_against_chance(fit, accuracy, ' of held-out answers')}."
        )
    if quality:
        return [*sentences, *_refits(quality)]
    return [*sentences, "Cohesion was computed from the fitted distances."]


def _geometry(fit: PaldFit, quality: Quality) -> list[str]:
    prior = "a Gaussian process prior on the features" if fit.feature_weight else "a Gaussian mixture prior"
    sentences = [
        "Each anchor's order of the items was estimated with a Bayesian model, in which the items are points "
        f"under {prior}, and a choice is a logistic function, with lapses, of "
        f"{_LINK_WORDING[quality.link]} the two distances. The posterior was sampled by Langevin dynamics, "
        "and the model's settings were chosen on held-out answers."
    ]
    if fit.structured:
        variances = np.nanvar(fit.coordinates, axis=0)
        held = np.cumsum(variances) / variances.sum()
        used = int(np.searchsorted(held, _VARIANCE_HELD)) + 1
        sentences.append(
            f"The fitted points had {held[used - 1]:.0%} of their variance in {counted(used, 'dimension')} "
            f"(up to {quality.dimension} were allowed)."
        )
    if fit.triplets is not None and not fit.triplets.is_plain:
        kinds = np.unique(fit.triplets.used_responses()[0].kind)
        likelihoods = listed(list(dict.fromkeys(_LIKELIHOOD_WORDING[kind] for kind in kinds)))
        sentences.append(f"Each answer counted once, whatever triplets it implied: {likelihoods}.")
    if quality.own_spread:
        sentences.append("Each anchor's order was allowed to deviate from the shared geometry.")
    return sentences


def _refits(quality: Quality) -> list[str]:
    resampled = (
        ", with the participants randomly reweighted as far as they differed"
        if quality.by_participant
        else ""
    )
    return [
        "Cohesion, depths and strong ties come from the fit to all answers. Groups, confidence and 90% depth "
        f"intervals come from {quality.refits} posterior refits{resampled}.",
        "Communities were found by the modularity (Louvain method; Blondel et al., 2008) of how often the "
        "refits tied the items, joining parts with convincing strong ties between them.",
        f"Independent halves of the {'participants' if quality.by_participant else 'answers'} agreed at "
        f"F1 = {quality.tie_agreement:.2f} on the strong ties.",
    ]


def _raters(result: "Result") -> list[str]:
    """Whose answers counted for less than the others'."""
    if not result.structured or result.fit.sources_weighed < 2:
        return []
    raters = result.raters
    weighted = "Sources were weighted by their estimated reliability"
    if ignored := int(
        ((raters["weight"] < _NO_WEIGHT) & ~is_left_out(raters) & (raters["answers"] > 0)).sum()
    ):
        weighted += f", which left {ignored:,} with next to no weight (under a tenth of a typical source's)"
    sentences = [f"{weighted}."]
    if camps := result.camps:
        sentences.append(
            f"They formed {len(camps)} camps that judged by different criteria, of "
            f"{listed([len(camp) for camp in camps])} sources (a t-test of held-out accuracy over sources, "
            f"p = {result.camps_p_value:.1g}), and the result mostly follows the largest."
        )
    return sentences


def _findings(result: "Result") -> list[str]:
    if not result.structured:
        return ["The anchor did not help to predict held-out answers, so no groups are reported."]
    fit = result.fit
    communities = counted(count_placed(fit.communities), "community", "communities")
    if len(result.isolated):
        # Where the reported groups are others, such an item may be in one, and is not shown as isolated.
        where = "isolated" if result.grouping.are_communities else "in none"
        communities += f" and left {counted(len(result.isolated), 'item')} {where}"
    sentences = [
        f"We found {counted(len(fit.strong_ties.a), 'strong tie')} (mutual cohesion at or above the "
        f"threshold of {result.threshold:.3g}), which formed {communities}.",
        *_groups(result),
    ]
    if result.grouping.firmness is not None and result.grouping.count:
        firmness = np.nanmean(result.grouping.firmness)
        sentences.append(f"On average an item stayed in its group in {firmness:.0%} of the refits.")
    if may_be_chance(result):
        sentences.append("The anchor did not help to predict held-out answers, so all of this may be chance.")
    if changes := group_changes(result):
        sentences.append(f"Among the refits, {listed(changes, 5)}.")
    if len(result.linked_sets) > 1:
        sentences.append(f"The items fell into {len(result.linked_sets)} sets that no question linked.")
    if unplaced := int(result.main_groups.isna().sum()):
        sentences.append(f"There were too few answers to place {counted(unplaced, 'item')}.")
    return sentences


def _reports_communities(result: "Result") -> bool:
    return result.grouping.are_communities and result.grouping.asked is None and not result.fit.judged_by_kind


def _groups(result: "Result") -> list[str]:
    """Where the reported groups come from, and what their tests showed."""
    fit, grouping = result.fit, result.grouping
    groups = counted(grouping.count, "group")
    if _reports_communities(result):
        sentences = [f"We report the communities as {groups}."]
    elif fit.judged_by_kind and grouping.asked is None:
        sentences = [f"We report {groups}, the consensus of the posterior samples."]
    else:
        cited = "" if fit.quality else " (Blondel et al., 2008)"
        chosen = "the level whose groups persisted best across resolutions"
        sentences = [
            f"A hierarchy of groups was built by the Louvain method{cited} from each item's cohesion with "
            f"its {fit.neighbours_per_item} nearest items. We report {groups}, "
            f"{chosen if grouping.asked is None else 'a number that we chose'}."
        ]
    if grouping.goes_by_depth and not grouping.are_communities:
        sentences.append("These groups differ from the communities.")
    distinct = counted(int(result.group_table["distinct"].sum()), "was", "were")
    if fit.judged_by_kind:
        sentences.append(
            "A group counted as distinct where the posterior probability that it is of one kind with another "
            f"was at most {LEVEL}, and {distinct}."
        )
    elif len(grouping.tested):
        sentences.append(
            f"We tested the {len(grouping.tested):,} groups of {FEWEST_TESTED} items or more for a gap to "
            "their nearest groups, from the items' orders alone, against the null hypothesis of one unimodal "
            f"cloud and allowing for the choice of the border. At the level of {LEVEL}, "
            f"{distinct} distinct."
        )
    elif grouping.count > 1:
        sentences.append("The groups were too small to test for gaps between them.")
    if grouping.count > 1 and result.is_continuum:
        sentences.append("The groups may be only slices of one continuum.")
    if result.named_by:
        sentences.append(f"The language model {result.named_by} named the groups from their typical items.")
    return sentences
