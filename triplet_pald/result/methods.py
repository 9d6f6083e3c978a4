"""A methods paragraph for a paper, with a result's own figures."""

from triplet_pald import __version__
from triplet_pald.result.provenance import collection
from triplet_pald.result.summary import Summarized
from triplet_pald.wording import counted, percent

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
_COMPARED = {
    "ratio": "the logarithm of the ratio of",
    "root": "the difference between the square roots of",
    "difference": "the difference between",
}


def references(result: Summarized) -> list[str]:
    cited = [_PALD] + [_GENERALIZED] * (result.method == "direct" and not result.exact)
    return cited + [_LOUVAIN] * (result.structured and _used_modularity(result))


def paragraph(result: Summarized) -> str:
    triplets, items = result.basis.triplets, counted(len(result.items), "item")
    pald = "partitioned local depth (PaLD; Berenhaut, Moore & Melvin, 2022)"
    if triplets is None:
        given = "distances" if result.basis.kind == "points" else result.basis.kind
        sentences = [f"We analysed the {given} between {items} with {pald}, computed exactly."]
    else:
        sentences = [*collection(result, triplets), f"We analysed the answers with {pald}.", *_method(result)]
    seed = "" if result.exact else f", with random seed {result.basis.seed}"
    return " ".join([*sentences, *_findings(result), f"The analysis used triplet-pald {__version__}{seed}."])


def _used_modularity(result: Summarized) -> bool:
    return result.method == "model" or result.main_groups.name == "subcommunity"


def _method(result: Summarized) -> list[str]:
    if (quality := result.quality) is None:
        if result.exact:
            return [
                "Every question was answered or implied by transitivity, without contradiction, so cohesion "
                "was computed exactly from each anchor's order of the items."
            ]
        return [
            "Cohesion was computed from the share of votes on each question (generalized PaLD; Berenhaut, "
            "Foley & Lyu, 2023). An unanswered question took the answer implied by transitivity, or else one "
            "half."
        ]
    sentences = [
        "Each anchor's order of the items was estimated with a Bayesian model, in which the items are points "
        f"in {counted(quality.dimension, 'dimension')} under a Gaussian mixture prior, and a choice is "
        f"a logistic function, with lapses, of {_COMPARED[quality.link]} the two distances. The posterior "
        "was sampled by Langevin dynamics, and the model's settings were chosen on held-out answers."
    ]
    if quality.own_spread:
        sentences.append("Each anchor's order was allowed to deviate from the shared geometry.")
    if not result.structured:
        return sentences
    if len(result.basis.estimate.weights) > 1:
        sentences.append("Sources were weighted by their estimated reliability.")
    resampled = ", each with the participants randomly reweighted" if quality.by_participant else ""
    return [
        *sentences,
        f"The model predicted {percent(quality.held_out_accuracy)} of held-out answers.",
        "Cohesion, depths and strong ties come from the fit to all answers. Communities, confidence and 90% "
        f"depth intervals come from {quality.refits} posterior refits{resampled}.",
        "Items were grouped by the modularity (Louvain method; Blondel et al., 2008) of how often the "
        "refits tied them, and groups with convincing strong ties between them were joined into "
        "communities.",
        f"Independent halves of the {'participants' if quality.by_participant else 'answers'} agreed at "
        f"F1 = {quality.tie_agreement:.2f} on the strong ties and at an adjusted Rand index of "
        f"{quality.group_agreement:z.2f} on the subcommunities.",
    ]


def _findings(result: Summarized) -> list[str]:
    if not result.structured:
        return ["The anchor did not help to predict held-out answers, so no communities are reported."]
    communities = counted(result.communities.nunique(), "community", "communities")
    isolated = f", including {counted(len(result.isolated), 'isolated item')}" if len(result.isolated) else ""
    sentences = [
        f"We found {counted(len(result.strong_ties), 'strong tie')} (mutual cohesion at or above the "
        f"threshold of {result.threshold:.3g}) and {communities}{isolated}."
    ]
    if result.main_groups.name == "subcommunity":
        how = "" if result.method == "model" else ", by modularity (Louvain method; Blondel et al., 2008)"
        sentences.append(
            f"As the largest held {(result.communities == 1).sum():,} items, we report the finer "
            f"partition{how}: {len(result.members(result.subcommunities)):,} subcommunities of two items or "
            "more."
        )
    if unplaced := int(result.communities.isna().sum()):
        sentences.append(f"There were too few answers to place {counted(unplaced, 'item')}.")
    return sentences
