"""The model of raters who mainly tell whether items are of the same kind.

    P(first is chosen | no tie) = σ(sharpness · lead + slope · the features' lead)

The *lead* is 1 where only the first option has the anchor's kind, −1 where only the second has, and otherwise
0. There a rater guesses, calls a tie, or follows the features, so ties have one rate for a lead of 0 and
another for the rest. Each source has its own sharpness. `item_kind_tree` has the prior on the kinds, and
samples them. Between sweeps, the other parameters move towards their posterior mode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.parallel import stop_if_abandoned
from triplet_pald.groups.partitions import Partitions
from triplet_pald.model.evidence import Evidence
from triplet_pald.model.item_kind_tree import FAR, OWN, AnswersByItem, KindPrior, TreeState, sweep

SWEEPS_PER_ROUND = 3
"""A round is so many sweeps, and then an update of the parameters."""

_TYPICAL_SHARPNESS, _LEAST_SHARPNESS = 2.2, 1.4
"""The log-odds of nine in ten, and of four in five. From a random start the estimate would fall to 0, where
the kinds no longer feel the answers and could never form."""
_SHARPNESS_SPREAD, _SOURCE_SPREAD, _SLOPE_SPREAD = 0.7, 0.7, 3.0
"""The prior standard deviations of the common sharpness, of each source's from that, and of the slope.
They are weakly informative: two of the first span raters who are right two times in three to 97 in 100."""
_ROUTE_PSEUDO_COUNT = 12
"""The routes' expected shares count as so many nodes, so that a level of a few groups stays near them."""
_NEWTON_STEPS = 8
"""Enough for one coefficient to come from 0 to its mode, in steps of at most its prior spread."""
_LEAST_ROUTE_SHARE = 1e-6
"""No route is ever closed for good."""
_LEADS = np.array([-1, 0, 1], np.float32)


def pairs_worth(evidence: Evidence) -> float:
    """Return how many answers between two options would tell as much as the evidence."""
    return float(evidence.effective_count.sum(dtype=float))


def feature_slope(evidence: Evidence, feature_leads: Floats) -> float:
    """Return the slope of a logistic regression of the choices on the features' leads alone."""
    slope, weight = 0.0, evidence.effective_count * (evidence.share != 0.5)
    for _ in range(_NEWTON_STEPS):
        slope = _newton_step(slope, 0, _SLOPE_SPREAD, feature_leads, slope * feature_leads, evidence, weight)
    return slope


def _newton_step(
    value: float, mean: float, spread: float, by: Floats, gap: Floats, evidence: Evidence, weight: Floats
) -> float:
    """Update a coefficient of `by` in the log-odds `gap`, under a normal prior."""
    chance = expit(gap)
    score = (weight * by * (evidence.share - chance)).sum() - (value - mean) / spread**2
    information = (weight * by**2 * chance * (1 - chance)).sum() + 1 / spread**2
    return float(value + np.clip(score / information, -spread, spread))


@dataclass(frozen=True)
class KindFit:
    """Posterior draws of the kinds, with the mean of the other parameters.

    Attributes
    ----------
    kinds
        A row for each draw, with each item's kind.
    sharpness, slope
        The likelihood's parameters, for a typical source.
    feature_weight
        The share of the items that were asked about whose kind comes from their features' neighbourhood.
    """

    kinds: Ints
    sharpness: float
    slope: float
    feature_weight: float

    @classmethod
    def pooled(cls, fits: "list[KindFit]") -> "KindFit":
        """Return one fit with the draws of several."""
        means = np.mean([(fit.sharpness, fit.slope, fit.feature_weight) for fit in fits], axis=0)
        return cls(np.vstack([fit.kinds for fit in fits]), *means.tolist())

    @cached_property
    def partitions(self) -> Partitions:
        """The draws, and their consensus."""
        return Partitions(self.kinds)

    def lead_shares(self, anchors: Ints, firsts: Ints, seconds: Ints) -> Floats:
        """Return, for each question, the shares of the draws in which its lead is −1, 0 and 1."""
        for_second, for_first = np.zeros(len(anchors)), np.zeros(len(anchors))
        for kind in self.kinds:
            own = kind[anchors]
            with_first, with_second = kind[firsts] == own, kind[seconds] == own
            for_first += with_first > with_second
            for_second += with_second > with_first
        level = len(self.kinds) - for_first - for_second
        return np.asarray(np.column_stack([for_second, level, for_first]) / len(self.kinds))

    def chances_by_lead(self, feature_leads: Floats) -> Floats:
        """Return, for each question, the chance of its first option if the lead is −1, 0 and 1."""
        return np.asarray(expit(self.sharpness * _LEADS + self.slope * feature_leads[:, None].astype(float)))

    def chance(self, anchors: Ints, firsts: Ints, seconds: Ints, feature_leads: Floats) -> Floats:
        """Return the posterior predictive chance that each question's first option is chosen."""
        shares = self.lead_shares(anchors, firsts, seconds)
        return np.asarray((shares * self.chances_by_lead(feature_leads)).sum(axis=1))


class KindChain:
    """One Markov chain. It starts from the features' main groups, with all other items in random cells.

    Parameters
    ----------
    prior
        The tree.
    evidence, feature_leads
        The answers, and the features' lead in each row.
    random
        The chain's own random stream.

    Attributes
    ----------
    rows : ndarray
        Which rows of the evidence it learns from. It may be changed between calls.
    """

    def __init__(
        self, prior: KindPrior, evidence: Evidence, feature_leads: Floats, random: np.random.Generator
    ) -> None:
        self._prior, self.random = prior, random
        self.learn_from(evidence, feature_leads)
        self._state = _start(prior, random)
        self._expected_concentration = self._concentration = float((self._state.parent < 0).sum())
        self._sharpness, self._slope = _TYPICAL_SHARPNESS, 0.0
        self._tie_rates = np.full(3, 0.5)

    def learn_from(self, evidence: Evidence, feature_leads: Floats) -> None:
        """Go on from the present state with these answers, whose items must be numbered as before."""
        self._evidence, self._feature_leads = evidence, feature_leads
        self.rows = np.ones(evidence.rows, np.bool_)
        self._shown = np.column_stack(evidence.shown()).astype(np.int32)
        by_item = np.argsort(self._shown.ravel(), kind="stable")
        starts = np.searchsorted(self._shown.ravel()[by_item], np.arange(evidence.n + 1))
        self._entries = starts, (by_item // 3).astype(np.int32), self._shown[by_item // 3]
        self._source_offsets = np.zeros(len(evidence.source_of))

    def advance(self, rounds: int, *, burning_in: bool = False) -> KindFit:
        """Run so many rounds, and return a fit with a draw from each.

        While `burning_in`, the draws are valid only for the items that answers show.
        """
        fits = []
        for _ in range(rounds):
            stop_if_abandoned()
            answers = AnswersByItem(*self._entries, self._log_likelihoods())
            for left in reversed(range(SWEEPS_PER_ROUND)):
                sweep(
                    self._prior,
                    answers,
                    self._state,
                    self._concentration,
                    not (left or burning_in),
                    self.random,
                )
            self._update_prior()
            self._update_likelihood()
            kinds = self._state.kind[None, : self._evidence.n].astype(np.int32)
            weight = 1 - self._state.route_shares[0, FAR] if self._prior.has_features else 0.0
            fits.append(KindFit(kinds, self._sharpness, self._slope, weight))
        return KindFit.pooled(fits)

    @property
    def _sharpness_by_row(self) -> Floats:
        return np.asarray(np.maximum(self._sharpness + self._source_offsets, 0)[self._evidence.source])

    def _log_likelihoods(self) -> Floats:
        evidence = self._evidence
        gaps = self._sharpness_by_row[:, None] * _LEADS + self._slope * self._feature_leads[:, None]
        for_chosen = (gaps * (2 * evidence.share[:, None] - 1)).astype(np.float32)
        logs = log_expit(for_chosen) + np.log1p(-self._tie_rates)
        logs[evidence.share == 0.5] = np.log(self._tie_rates)
        return np.asarray(logs * (evidence.effective_count * self.rows)[:, None], np.float32)

    def _update_likelihood(self) -> None:
        evidence, kinds = self._evidence, self._state.kind[self._shown]
        lead = (kinds[:, 0] == kinds[:, 1]).astype(np.float32) - (kinds[:, 0] == kinds[:, 2])
        count, is_tie = evidence.effective_count * self.rows, evidence.share == 0.5
        if is_tie.any():
            # Jeffreys' prior. A tie is never taken to be likelier where the kinds decide the question.
            level, decided = (
                (count[rows & is_tie].sum() + 0.5) / (count[rows].sum() + 1)
                for rows in (lead == 0, lead != 0)
            )
            decided = min(decided, level / 2)
            self._tie_rates = np.array([decided, level, decided])

        weight = count * ~is_tie

        def gap() -> Floats:
            return np.asarray(self._sharpness_by_row * lead + self._slope * self._feature_leads)

        stepped = _newton_step(
            self._sharpness, _TYPICAL_SHARPNESS, _SHARPNESS_SPREAD, lead, gap(), evidence, weight
        )
        self._sharpness = max(stepped, _LEAST_SHARPNESS)
        if self._feature_leads.any():
            self._slope = _newton_step(
                self._slope, 0, _SLOPE_SPREAD, self._feature_leads, gap(), evidence, weight
            )
        if len(self._source_offsets) > 1:
            chance, sources = expit(gap()), len(self._source_offsets)
            score = np.bincount(evidence.source, weight * lead * (evidence.share - chance), sources)
            information = np.bincount(evidence.source, weight * lead**2 * chance * (1 - chance), sources)
            step = (score - self._source_offsets / _SOURCE_SPREAD**2) / (information + _SOURCE_SPREAD**-2)
            self._source_offsets = np.maximum(self._source_offsets + np.clip(step, -1, 1), -self._sharpness)

    def _update_prior(self) -> None:
        prior, state, n = self._prior, self._state, self._evidence.n
        # Nodes that nobody was asked about only echo the prior, and would slow its learning down.
        telling = (prior.own >= 0) & state.is_asked
        for level, shares in enumerate(prior.routes):
            nodes = slice(*prior.level_starts[level : level + 2])
            taken = np.bincount(state.route[nodes][telling[nodes]], minlength=3)
            drawn = self.random.dirichlet(_ROUTE_PSEUDO_COUNT * shares + taken)
            state.route_shares[level] = drawn + _LEAST_ROUTE_SHARE
        far_items = (state.route[:n] == FAR) & state.is_asked[:n]
        joined = np.bincount(state.parent[:n][far_items] - n, minlength=len(state.cell_shares))
        state.cell_shares[:] = self.random.dirichlet(prior.cell_concentration + joined)

        # The auxiliary-variable update of Escobar and West (1995), under an exponential prior.
        root_kinds = state.kind[state.parent < 0]
        kinds, roots = len(np.unique(root_kinds)), len(root_kinds)
        rate = 1 / self._expected_concentration - np.log(self.random.beta(self._concentration + 1, roots))
        shape = kinds + (self.random.random() < kinds / (kinds + roots * rate))
        self._concentration = self.random.gamma(shape) / rate


def _start(prior: KindPrior, random: np.random.Generator) -> TreeState:
    n, nodes, cells = prior.level_starts[1], prior.level_starts[-1], len(prior.cell_concentration)
    parent = prior.own.copy()
    parent[prior.level_starts[prior.main_level] :] = -1
    homeless = np.flatnonzero(parent[:n] < 0)
    parent[homeless] = n + random.integers(cells, size=len(homeless))
    kind = np.arange(nodes) - n
    for level in range(prior.main_level - 1, -1, -1):
        level_nodes = np.arange(*prior.level_starts[level : level + 2])
        kind[level_nodes] = kind[np.where(parent[level_nodes] < 0, level_nodes, parent[level_nodes])]
    route = np.where((parent == prior.own) & (parent >= 0), OWN, FAR)
    shares = prior.cell_concentration / prior.cell_concentration.sum()
    return TreeState(parent, route, kind, np.zeros(nodes, np.bool_), prior.routes.copy(), shares)
