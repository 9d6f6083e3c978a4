"""Adaptive sampling: choosing the next batch of questions, for people and functions alike.

Held-out answers tell which model describes the raters, and that model ranks the candidates:
`item_kind_questions` for raters who tell kinds, and `graded_questions` for the others. With more than two
options, `option_sets` does so for both. Items that were added late come first, and features are probed before
they are followed.

Within these modules, questions are arrays with a row of anchors, and then a row for each option. Answers
are counted in `pairs_worth`. Constants that give no other origin were chosen on simulated studies, and
`benchmarks/answers.py`, `savings.py` and `options.py` show their effect.
"""

import numpy as np
from scipy.special import gammaln

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.model.contest import CLEAR_LEAD, FEWEST_ITEMS_FOR_KINDS, TELLING_Z, Contest
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.feature_prior import MOST_ITEMS_IN_FULL, ItemFeatures, item_features
from triplet_pald.model.item_kinds import KindChain, pairs_worth
from triplet_pald.sampling.graded_questions import ranked_candidates, spread_out
from triplet_pald.sampling.item_kind_questions import ranked_kind_questions
from triplet_pald.sampling.option_sets import ranked_graded_sets, ranked_kind_sets
from triplet_pald.sampling.uniform import (
    OptionSets,
    keys_of,
    options_around,
    random_option_sets,
    unasked,
    unasked_option_sets,
)
from triplet_pald.triplets import Reason, Triplets

RANDOM_SHARE = 0.1
"""The share of a batch that stays random, for unbiased accuracy figures and to find the model's mistakes."""
WARM_UP = 6
"""Without features, the random answers for each item that are asked before a model is worth following."""
_FEWEST_ITEMS = 6
"""Five items have only 30 questions, so there is little to choose."""
_WARM = 4
"""Two thirds of the warm-up suffice, since the next batch is chosen while the last is being asked."""
_SETTLED_KINDS, _SHARE_ONCE_SETTLED = 0.95, 1 / 4
"""The groups come first and the strong ties after. From this certainty on, which is above the default aim of
`status`, the kinds choose only this share."""
_SURE_Z, _PROBING_SHARE = 2 * TELLING_Z, 1 / 4
"""Chosen questions are hard for the features, and dilute their test. So this share of a batch stays probes
until the test is passed twice over."""
_DECISIVE_LEAD, _VERDICT_LIFE = 3, 2
"""A model that leads by so many standard errors stands until the answers have grown by this factor."""
_SMALLEST_CORE, _ANSWERS_PER_CORE_ITEM = 50, 100
"""Kinds show only once each item has dozens of random answers. So while nothing shows, the questions stay
within a *core* of a few items. The kinds that are found there then place the others cheaply."""
_LATE = 3
"""An item that first appears after so many answers for each earlier item may have been added late."""
_UNLIKELY = 1e-4
"""The level of the test for added items. It is strict, because it is made for every tail and every batch."""


def next_option_sets(
    answers: Triplets,
    count: int,
    random: np.random.Generator,
    *,
    options: int = 2,
    features: Floats | None = None,
) -> OptionSets:
    """Choose a batch of questions.

    Parameters
    ----------
    answers
        The answers so far, with all items that may be asked about.
    count
        The size of the batch.
    random
        The random stream.
    options
        How many options each question has, as far as the items allow.
    features
        A vector for each item, or a row of NaN for one that has none.

    Returns
    -------
    OptionSets
        In random order and with their options shuffled. Each has the reason ADAPTIVE or RANDOM.
    """
    return Sampler(item_features(features, answers.items), options).next_batch(answers, count, random)


class Sampler:
    """Chooses one batch after another, and keeps what need not be worked out again for each.

    Parameters
    ----------
    features
        What `item_features` makes of the items' features.
    options
        How many options each question has, as far as the items allow.

    Attributes
    ----------
    certainty : float or None
        A quick figure for how sure the main groups are, where the kinds chose all of the last batch.
    """

    def __init__(self, features: ItemFeatures | None, options: int = 2) -> None:
        self.features, self._options = features, options
        self.certainty: float | None = None
        self._share, self._share_holds_until = 0.0, 0.0
        self._chains: list[KindChain] = []

    def next_batch(
        self, answers: Triplets, count: int, random: np.random.Generator, asked: Ints | None = None
    ) -> OptionSets:
        """Choose a batch of questions, as `next_option_sets` does.

        With `asked`, which holds the `keys_of` earlier questions, none is asked twice. The batch is then
        smaller once the questions run out.
        """
        n = len(answers.items)
        evidence = Evidence.of(answers, order=None if self.features is None else self.features.order)
        options, excluded = min(self._options, n - 1), np.empty(0, int) if asked is None else asked
        adaptive: Ints = np.empty((1 + options, 0), int)
        self.certainty = None
        needed = 0 if self.features else _WARM * evidence.n
        if pairs_worth(evidence) >= needed and n >= _FEWEST_ITEMS and evidence.n > options:
            adaptive = self._adaptive_questions(answers, evidence, count, excluded, random)

        rest = count - adaptive.shape[1]
        if asked is None:
            uniform = random_option_sets(n, rest, random, options=options)
        else:
            excluded = np.concatenate([asked, keys_of(adaptive, n)])
            uniform = unasked_option_sets(n, rest, excluded, random, options=options)
        with_reasons = np.vstack([adaptive, np.full(adaptive.shape[1], Reason.ADAPTIVE)])
        batch = np.hstack([with_reasons, np.column_stack(uniform).T])
        if adaptive.size:
            batch = random.permutation(batch, axis=1)
        return OptionSets(batch[0], random.permuted(batch[1:-1], axis=0).T, batch[-1])

    def _adaptive_questions(
        self, answers: Triplets, evidence: Evidence, batch: int, asked: Ints, random: np.random.Generator
    ) -> Ints:
        """Return the part of a batch that is not random. Its questions differ, and none is in `asked`."""
        n, wanted = len(answers.items), round(batch * (1 - RANDOM_SHARE))
        is_new, options = newcomers(answers, self.features is not None), min(self._options, n - 1)
        chosen = np.empty((1 + options, 0), int)
        if not self.features:
            chosen = _introductions(evidence, n, wanted, options, random)
        anchors = np.flatnonzero(is_new[evidence.item]) if is_new.any() else np.arange(evidence.n)
        if self.features and not evidence.rows:
            chosen = _probes(self.features, anchors, wanted, options, random)
        if chosen.shape[1] == wanted or not len(anchors) or not evidence.rows:
            return unasked(chosen, asked, n)

        share_holds, wanted = pairs_worth(evidence) < self._share_holds_until, wanted - chosen.shape[1]
        chains = self._chains if share_holds else []
        contest = Contest(evidence, self.features, random.spawn(1)[0], quick=True, chains=chains)
        if self.features and not contest.features_tell and pairs_worth(evidence) < _WARM * n:
            return unasked(_probes(self.features, anchors, wanted, options, random), asked, n)
        if self.features and contest.features_tell and contest.feature_z < _SURE_Z:
            chosen = _probes(self.features, anchors, round(_PROBING_SHARE * wanted), options, random)
            wanted -= chosen.shape[1]
        if not share_holds:
            share, self._share_holds_until = _share_by_kind(contest)
            if share is None:
                core = _core_questions(evidence, wanted, options, random)
                return unasked(np.hstack([chosen, core]), asked, n)
            self._share = share

        share = self._share
        if share:
            self._chains, partitions = contest.kind_chains, contest.kind_fit.partitions
            certainty = partitions.agreement(partitions.consensus)
            if evidence.n > MOST_ITEMS_IN_FULL:
                share = 1.0
            elif certainty >= _SETTLED_KINDS:
                share = _SHARE_ONCE_SETTLED
            self.certainty = certainty if share == 1 else None
        by_kind = round(wanted * share)
        if by_kind:
            if options == 2:
                ranked = ranked_kind_questions(contest.kind_fit, evidence, batch, random, anchors)
            else:
                ranked = ranked_kind_sets(contest.kind_fit, evidence, batch, options, random, anchors)
            chosen = np.hstack([chosen, unasked(evidence.item[ranked], asked, n)[:, :by_kind]])
        if by_kind < wanted and options > 2:
            ranked = ranked_graded_sets(evidence, batch, options, random, anchors, contest.default_prior)
            chosen = np.hstack([chosen, unasked(evidence.item[ranked], asked, n)[:, : wanted - by_kind]])
        elif by_kind < wanted:
            ranked = ranked_candidates(evidence, batch, random, anchors, contest.default_prior)
            ranked = unasked(evidence.item[ranked], asked, n)
            chosen = np.hstack([chosen, spread_out(ranked, wanted - by_kind, len(anchors))])
        return unasked(chosen, asked, n)


def _share_by_kind(contest: Contest) -> tuple[float | None, float]:
    """Return the share of the chosen questions that the kinds choose, and up to how many answers that holds.

    The graded model chooses the others. The share is None where no model has shown anything so far.

    Each model's questions say little for the other: those between kinds cannot show finer views, and those
    about near neighbours cannot show kinds. So a slight lead must not decide, or it would feed itself. The
    groups come first, so with useful features the kinds choose until they are clearly the worse model.
    """
    n, answers = contest.evidence.n, pairs_worth(contest.evidence)
    if n < FEWEST_ITEMS_FOR_KINDS:
        return 0, 0
    if contest.features is not None and n > MOST_ITEMS_IN_FULL:
        # The graded questions take n² memory. The kinds can drop the features from an answer an item on.
        if contest.features_tell or contest.kinds_tell or contest.geometry_tells:
            return 1, max(n, _VERDICT_LIFE * answers)
        return None, 0
    if contest.features_tell:
        lead = contest.kinds_lead
        share = 1 if lead > -CLEAR_LEAD else 0 if lead < -_DECISIVE_LEAD else 1 / 2
        return share, _VERDICT_LIFE * answers if abs(lead) > _DECISIVE_LEAD else 0
    # Without features, the kinds often lead at first only because they need fewer answers.
    if contest.kinds_tell and contest.kinds_lead > CLEAR_LEAD:
        return 1 / 2, 0
    if contest.kinds_tell and contest.kinds_lead < -_DECISIVE_LEAD:
        return 0, _VERDICT_LIFE * answers
    return 0 if contest.geometry_tells or n <= 2 * _SMALLEST_CORE else None, 0


def _probes(
    features: ItemFeatures, anchors: Ints, count: int, options: int, random: np.random.Generator
) -> Ints:
    """Return up to `count` questions that set a neighbour of the anchor in the features against random items.

    Among many kinds a random question hardly ever shows the anchor's own, so it cannot tell whether the
    features are of use. A probe can. Where they are of none, it is as good as a random question.
    """
    known, pairs = np.flatnonzero(features.known), features.hierarchy.affinity.shares.tocoo()
    weights = pairs.data.astype(float) * (np.isin(known, anchors)[pairs.row] & (pairs.row != pairs.col))
    if not weights.any():
        return np.empty((1 + options, 0), int)
    pair = random.choice(len(weights), count, p=weights / weights.sum())
    anchor, neighbour = known[pairs.row[pair]], known[pairs.col[pair]]
    others = options_around(anchor, len(features.known), options - 1, random).T
    return features.order[np.vstack([anchor, neighbour, others])[:, (others != neighbour).all(axis=0)]]


def _core_questions(evidence: Evidence, count: int, options: int, random: np.random.Generator) -> Ints:
    """Return random questions within the core."""
    core = min(
        evidence.n, max(_SMALLEST_CORE, 2 * options, int(pairs_worth(evidence)) // _ANSWERS_PER_CORE_ITEM)
    )
    # The same seed and order give the same members for every batch.
    members = np.random.default_rng(0).permutation(np.sort(evidence.item))[:core]
    return members[random_option_sets(core, count, random, options=options).shown()]


def newcomers(answers: Triplets, has_features: bool = False) -> Bools:
    """Return which items came late, and still appear in fewer answers than is typical of the others.

    Answers do not record when an item was added. But while a set of items is being asked about, every one
    soon appears, so those that first appear after a long run of answers with no further item came late.
    With features, a study may end before every item has appeared. There it tells that added items come last.
    """
    n = len(answers.items)
    shown = np.column_stack([answers.anchor, answers.left, answers.right])
    # Time is counted in answers, each of which may have many rows.
    is_new_answer = answers.is_first_of_answer if not answers.is_plain else np.ones(answers.rows, bool)
    first_seen = np.full(n, is_new_answer.sum())
    np.minimum.at(first_seen, shown.ravel(), np.repeat(np.cumsum(is_new_answer) - 1, 3))
    arrivals = np.sort(first_seen)
    seen = np.arange(1, n)
    pauses = np.flatnonzero(
        (np.diff(arrivals) >= seen) & (arrivals[1:] >= _LATE * seen) & (seen >= _FEWEST_ITEMS)
    )
    is_late = first_seen > arrivals[pauses[0]] if len(pauses) else np.zeros(n, np.bool_)
    if has_features and not len(pauses):
        is_late[n - _unseen_tail(first_seen) :] = True
    if not is_late.any():
        return is_late
    appearances = np.bincount(shown.ravel(), np.repeat(answers.count, 3), n)
    return np.asarray(is_late & (appearances < np.median(appearances[~is_late])))


def _unseen_tail(first_seen: Ints) -> int:
    """Return how many of the last items stayed unseen for longer than chance allows, which may be none.

    If u of n items are unseen at some time, the last m are among them with the chance C(u, m) / C(n, m).
    """
    n = len(first_seen)
    tail = np.arange(1, n - _FEWEST_ITEMS + 1)
    until = np.minimum.accumulate(first_seen[::-1])[: len(tail)]
    unseen = n - np.searchsorted(np.sort(first_seen), until)
    log_chance = gammaln(unseen + 1) - gammaln(unseen - tail + 1) - gammaln(n + 1) + gammaln(n - tail + 1)
    return int(tail[log_chance.argmin()]) if log_chance.min(initial=0) < np.log(_UNLIKELY) else 0


def _introductions(evidence: Evidence, n: int, most: int, options: int, random: np.random.Generator) -> Ints:
    """Return up to `most` random questions whose anchors have hardly been seen, such as items added late."""
    appearances = np.zeros(n, int)
    appearances[evidence.item] = evidence.appearances()
    missing = np.maximum(WARM_UP - appearances, 0)
    anchors = random.permutation(np.repeat(np.arange(n), -(-2 * missing // (options - 1))))[:most]
    return np.vstack([anchors, options_around(anchors, n, options, random).T])
