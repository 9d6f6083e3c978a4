"""Questions that settle the items' kinds.

A candidate asks a doubtful item about sure members of two kinds that posterior draws give it. Its score is
the mutual information between the answer and the kinds (BALD; Houlsby and others, arXiv:1112.5745). Draws
also differ in which groups they merge, so the same score finds the questions that tell whether two groups are
one kind.
"""

import numpy as np
from scipy.special import entr

from triplet_pald.arrays import Floats, Ints
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.kinds import KindFit

_CANDIDATES_PER_QUESTION = 8
_TOURNAMENT = 4
"""An option is the firmest of so many random members of its kind."""
UNSEEN_DOUBT = 0.1
"""A few dozen draws miss rare alternatives. So an item has at least this doubt, halved by each time that it
was the anchor."""
_REPEAT_DISCOUNT = 0.6
"""Within a batch, each further question on one anchor is worth this share of the one before."""


def ranked_kind_questions(
    fit: KindFit, evidence: Evidence, count: int, random: np.random.Generator, anchors: Ints
) -> Ints:
    """Return candidates for a batch of `count` questions about some `anchors`, best first, as three rows."""
    groups = fit.partitions.consensus
    firmness = fit.partitions.firmness(groups)
    times_anchor = np.bincount(evidence.anchor, minlength=evidence.n)
    unseen = UNSEEN_DOUBT * np.maximum(0.5**times_anchor, 0.01)
    doubt = (np.maximum(1 - firmness, 0) + unseen)[anchors]
    anchor = random.choice(anchors, _CANDIDATES_PER_QUESTION * count, p=doubt / doubt.sum())

    first = companions(fit.kinds, anchor, firmness, random)
    second = companions(fit.kinds, anchor, firmness, random)
    # A question between two members of one group says little, so the second option is drawn again, and at
    # last from all items. Some such questions stay: they find a group that holds two kinds.
    for attempt in range(4):
        again = np.flatnonzero((groups[first] == groups[second]) & (random.random(len(anchor)) < 0.95))
        about = anchor[again] if attempt < 3 else random.integers(evidence.n, size=len(again))
        second[again] = companions(fit.kinds, about, firmness, random)
    questions = np.array([anchor, first, second])[
        :, (anchor != first) & (anchor != second) & (first != second)
    ]

    shares = fit.lead_shares(*questions)
    chances = fit.chances_by_lead(np.zeros(1))[0]
    information = _entropy(shares @ chances) - shares @ _entropy(chances)
    # A question that the kinds decide also checks the anchor against alternatives that no draw holds.
    scores = information + unseen[questions[0]] * (1 - shares[:, 1]) * (np.log(2) - _entropy(chances)[0])
    return np.asarray(questions[:, np.argsort(-scores * _REPEAT_DISCOUNT ** turns(questions[0], scores))])


def _entropy(chance: Floats) -> Floats:
    return np.asarray(entr(chance) + entr(1 - chance))


def companions(draws: Ints, items: Ints, firmness: Floats, random: np.random.Generator) -> Ints:
    """Return, for each of some items, a firm member of its kind in a random draw."""
    companions, draw_of = np.empty_like(items), random.integers(len(draws), size=len(items))
    for number, kinds in enumerate(draws):
        these = np.flatnonzero(draw_of == number)
        by_kind, sizes = np.argsort(kinds, kind="stable"), np.bincount(kinds)
        kind = kinds[items[these]]
        offsets = random.integers(sizes[kind], size=(_TOURNAMENT, len(these)))
        members = by_kind[(np.cumsum(sizes) - sizes)[kind] + offsets]
        best = np.where(members == items[these], -1, firmness[members]).argmax(axis=0)
        companions[these] = members[best, np.arange(len(these))]
    return companions


def turns(anchors: Ints, scores: Floats) -> Ints:
    """Return how many candidates with the same anchor have a higher score than each."""
    order = np.lexsort((-scores, anchors))
    turns = np.empty(len(order), int)
    turns[order] = np.arange(len(order)) - np.searchsorted(anchors[order], anchors[order])
    return turns
