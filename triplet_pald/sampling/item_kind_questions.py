"""Questions that settle the items' kinds.

A candidate's score is the mutual information between its answer and the kinds (BALD; Houlsby and others,
arXiv:1112.5745), times the number of items that the doubt is about. There are two sorts:

- *About an item.* A doubtful item is asked about sure members of two kinds that posterior draws give it.
- *About a merge.* A sure member of one group is asked about those of groups that may be of its kind. Such a
  doubt is about many items, so among large groups even a small chance of a merge is worth a question.
"""

import numpy as np
from scipy.special import entr, expit, log_expit, logit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.item_kinds import KindFit

_CANDIDATES_PER_QUESTION = 8
"""More candidates find slightly better questions, and each takes a pass over the draws."""
_TOURNAMENT = 4
"""An option is the firmest of so many random members of its kind."""
UNSEEN_DOUBT = 0.1
"""A few dozen draws miss rare alternatives. So an item has at least this doubt, halved by each time that it
was the anchor."""
_REPEAT_DISCOUNT = 0.6
"""Within a batch, each further question on one anchor is worth this share of the one before."""
_REDRAWS, _KEPT_WITHIN_A_GROUP = 3, 0.05
"""How often a second option from the first's group is drawn again, and the share that is left as it is."""
_LEAST_UNSEEN_SHARE = 0.01
"""The halving ends here, so that every item keeps some chance of being asked about."""
_ITEMS_PER_ANSWER = 16
"""Through the prior, an answer about one item also speaks for its neighbours, and may split its group. At 1
and 4, questions about merges crowded out the others among the many fine kinds of WordNet's definitions."""
_MOST_GROUPS = 1000
"""Merges are sought among so many of the largest groups, since each pair of them gets a chance."""


def ranked_kind_questions(
    fit: KindFit, evidence: Evidence, count: int, random: np.random.Generator, anchors: Ints
) -> Ints:
    """Return candidates for a batch of `count` questions about some `anchors`, best first, as three rows."""
    groups = fit.partitions.consensus
    firmness = fit.partitions.firmness(groups)
    questions, scores = _about_items(fit, evidence, firmness, count, random, anchors)
    if len(anchors) == evidence.n and groups.max() > 1:
        about_merges, merge_scores = _about_merges(fit, evidence, firmness, count, random)
        questions, scores = np.hstack([questions, about_merges]), np.concatenate([scores, merge_scores])
    anchor, first, second = ranked = questions[:, np.argsort(-scores)]
    return np.asarray(ranked[:, (anchor != first) & (anchor != second) & (first != second)])


def _about_items(
    fit: KindFit, evidence: Evidence, firmness: Floats, count: int, random: np.random.Generator, anchors: Ints
) -> tuple[Ints, Floats]:
    """Return candidates about doubtful items, and their scores."""
    groups = fit.partitions.consensus
    times_anchor = np.bincount(evidence.anchor, minlength=evidence.n)
    unseen = UNSEEN_DOUBT * np.maximum(0.5**times_anchor, _LEAST_UNSEEN_SHARE)
    doubt = (np.maximum(1 - firmness, 0) + unseen)[anchors]
    anchor = random.choice(anchors, _CANDIDATES_PER_QUESTION * count, p=doubt / doubt.sum())

    first = companions(fit.kinds, anchor, firmness, random)
    second = companions(fit.kinds, anchor, firmness, random)
    # A question between two members of one group says little, so the second option is drawn again, and at
    # last from all items. Some such questions stay: they find a group that holds two kinds.
    for attempt in range(_REDRAWS + 1):
        is_within = groups[first] == groups[second]
        again = np.flatnonzero(is_within & (random.random(len(anchor)) > _KEPT_WITHIN_A_GROUP))
        about = anchor[again] if attempt < _REDRAWS else random.integers(evidence.n, size=len(again))
        second[again] = companions(fit.kinds, about, firmness, random)
    questions = np.array([anchor, first, second])[
        :, (anchor != first) & (anchor != second) & (first != second)
    ]

    shares = fit.lead_shares(*questions)
    # A question that the kinds decide also checks the anchor against alternatives that no draw holds.
    checking = unseen[questions[0]] * (1 - shares[:, 1]) * _information(fit, np.array([0.5, 0, 0.5]))
    scores = _information(fit, shares) + checking
    return questions, scores * _REPEAT_DISCOUNT ** turns(questions[0], scores)


def _stakes(sizes: Ints, other_sizes: Ints) -> Floats:
    """Return how many doubts about single items it is worth to know whether groups A and B are one kind.

    That decides |A|·|B| pairs, and to which of the two one item belongs decides |A| + |B|.
    """
    return np.asarray(sizes * other_sizes / (sizes + other_sizes) / _ITEMS_PER_ANSWER)


def _about_merges(
    fit: KindFit, evidence: Evidence, firmness: Floats, count: int, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return candidates about groups that may be one kind, and their scores."""
    groups = fit.partitions.consensus - 1
    chance = _chances_of_merges(fit, evidence)
    sizes = np.bincount(groups)[: len(chance)]
    stakes = _stakes(sizes[:, None], sizes)
    worth = (stakes * chance * (1 - chance)).ravel()
    cumulative, candidates = np.cumsum(worth), _CANDIDATES_PER_QUESTION * count
    own, first = np.divmod(cumulative.searchsorted(cumulative[-1] * random.random(candidates)), len(sizes))
    # The second option is from the anchor's own group, or tries a further merge at the same time.
    row_ends = np.r_[0, cumulative[len(sizes) - 1 :: len(sizes)]]
    further = cumulative.searchsorted(random.uniform(row_ends[own], row_ends[own + 1])) % len(sizes)
    second = np.where((random.random(candidates) < 0.5) & (further != first), further, own)

    with_first, with_second = chance[own, first], chance[own, second]
    for_first, for_second = with_first * (1 - with_second), with_second * (1 - with_first)
    shares = np.column_stack([for_second, 1 - for_first - for_second, for_first])
    scores = _information(fit, shares) * stakes[own, first]
    pair = np.minimum(own, first) * len(sizes) + np.maximum(own, first)

    shown = [_firm_members(groups, each, firmness, random) for each in (own, first, second)]
    return np.array(shown), scores * _REPEAT_DISCOUNT ** turns(pair, scores)


def _chances_of_merges(fit: KindFit, evidence: Evidence) -> Floats:
    """Return the chance that each two of the largest groups are one kind.

    A few dozen draws show only the likely merges. Every other pair starts from the share of all pairs that
    the draws merge, and Bayes' rule adds the answers that show both groups.
    """
    groups = fit.partitions.consensus - 1
    count = min(groups.max() + 1, _MOST_GROUPS)
    drawn = sum(kinds[:, None] == kinds for kinds in fit.partitions.of_groups(groups)[:, :count])
    # The rule of succession keeps the share off 0 and 1.
    base_rate = (np.triu(drawn, 1).sum() + 1) / (len(fit.kinds) * count * (count - 1) / 2 + 2)

    def log_likelihoods(own: Ints, first: Ints, second: Ints) -> Floats:
        gap = fit.sharpness * ((own == first).astype(int) - (own == second))
        return np.asarray(evidence.effective_count * (log_expit(-gap) + evidence.share * gap))

    own, *options = shown = np.array([groups[column] for column in evidence.shown()])
    apart, log_odds = log_likelihoods(*shown), np.zeros((count, count))
    for other in options:
        gain = log_likelihoods(*np.where(shown == other, own, shown)) - apart
        counted = np.maximum(own, other) < count
        np.add.at(log_odds, (own[counted], other[counted]), gain[counted])
    unseen = expit(logit(base_rate) + log_odds + log_odds.T)
    chance: Floats = np.maximum(drawn / (len(fit.kinds) + 1), np.minimum(unseen, 0.5))
    np.fill_diagonal(chance, 1)
    return chance


def _information(fit: KindFit, shares: Floats) -> Floats:
    """Return the mutual information between an answer and its lead, from the `lead_shares`."""
    chances = fit.chances_by_lead(np.zeros(1))[0]
    return np.asarray(_entropy(shares @ chances) - shares @ _entropy(chances))


def _entropy(chance: Floats) -> Floats:
    return np.asarray(entr(chance) + entr(1 - chance))


def companions(draws: Ints, items: Ints, firmness: Floats, random: np.random.Generator) -> Ints:
    """Return, for each of some items, a firm member of its kind in a random draw."""
    companions, draw_of = np.empty_like(items), random.integers(len(draws), size=len(items))
    for number, kinds in enumerate(draws):
        these = np.flatnonzero(draw_of == number)
        companions[these] = _firm_members(kinds, kinds[items[these]], firmness, random, items[these])
    return companions


def _firm_members(
    kinds: Ints, wanted: Ints, firmness: Floats, random: np.random.Generator, besides: Ints | int = -1
) -> Ints:
    """Return a firm member of each `wanted` kind. It is the item in `besides` only for want of others."""
    by_kind, sizes = np.argsort(kinds, kind="stable"), np.bincount(kinds)
    offsets = random.integers(sizes[wanted], size=(_TOURNAMENT, len(wanted)))
    members = by_kind[(np.cumsum(sizes) - sizes)[wanted] + offsets]
    best = np.where(members == besides, -1, firmness[members]).argmax(axis=0)
    return np.asarray(members[best, np.arange(len(wanted))])


def turns(anchors: Ints, scores: Floats) -> Ints:
    """Return how many candidates with the same anchor have a higher score than each."""
    order = np.lexsort((-scores, anchors))
    turns = np.empty(len(order), int)
    turns[order] = np.arange(len(order)) - np.searchsorted(anchors[order], anchors[order])
    return turns
