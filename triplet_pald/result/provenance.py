"""The sentences of a methods paragraph that say how the answers were collected."""

import numpy as np

from triplet_pald.result.findings import Findings
from triplet_pald.triplets import DRAWN, Reason, Source, Triplets, is_pseudonym
from triplet_pald.wording import counted, listed, percent


def collection(result: Findings, triplets: Triplets) -> list[str]:
    answers, sources = triplets.comparisons(), triplets.answering()
    # A table without a column of sources is read as one source, whoever gave the answers.
    who = "" if [source.kind for source in sources] == ["person"] else f" from {_who(sources)}"
    each = np.median(np.unique(answers.source, return_counts=True)[1])
    who += f" (a median of {each:,.0f} each)" * (len(sources) > 2)
    sentences = [
        f"The data were {counted(result.answers, 'triplet comparison')} (“is A, the anchor, closer to B or "
        f"to C?”) of {counted(len(result.items), 'item')}{who}, covering {percent(result.basis.coverage)} "
        "of the possible questions.",
        *_survey(result, triplets),
    ]
    if (adaptive := float(np.mean(answers.reason == Reason.ADAPTIVE))) and not result.exact:
        sentences.append(
            f"Of the questions, {percent(adaptive)} were chosen adaptively, given earlier answers."
        )
    if not result.exact and (checks := int(triplets.is_check.sum())):
        sentences.append(f"We left out {counted(checks, 'attention check')}.")
    if (excluded := result.basis.excluded) is not None and len(excluded):
        sentences.append(
            f"We excluded {_who(excluded.answering(), 'further ')}, with "
            f"{counted(len(excluded), 'comparison')}."
        )
    return sentences


def _who(sources: list[Source], prefix: str = "") -> str:
    kinds, nouns = [source.kind for source in sources], {"person": "participant", "function": "function"}
    return listed(
        [counted(kinds.count(kind), prefix + noun) for kind, noun in nouns.items() if kind in kinds]
    )


def _survey(result: Findings, triplets: Triplets) -> list[str]:
    """What the versions of the settings asked that were in force when someone began."""
    versions = result.basis.materials.survey
    surveyed = np.array([is_pseudonym(source.name) for source in triplets.sources])
    rows = surveyed[triplets.source] & (triplets.answer >= DRAWN) & ~np.isnat(triplets.answered_at)
    if not versions or not rows.all():
        return []
    began = triplets.answered_at.view(np.int64)[np.unique(triplets.source, return_index=True)[1]]
    numbers = np.unique(np.searchsorted([version.since for version in versions], began, side="right") - 1)
    if numbers[0] < 0:
        return []
    seen = [versions[number].settings for number in numbers]
    prompts = dict.fromkeys(f"“{settings.texts.prompt}”" for settings in seen)
    sentences = [f"Participants answered in a web browser, and were asked: {' or '.join(prompts)}"]
    return sentences + ["Each choice of an odd one out gave two comparisons."] * any(
        s.is_odd_one_out for s in seen
    )
