"""The likelihood of answers that choose among more than two options.

Every kind of answer consists of *picks*, each of which beat some *rivals*. A pick's *lead* over a rival is
the mean gap, in log-odds, of the implied triplets that set the two against each other. By Luce's choice rule,

    P(the pick beats its rivals) = 1 / (1 + S),    S = Σ over the rivals of exp(−lead).

With one rival that is the logistic function of a pair's gap. An odd one out and a most central item are one
such pick. A ranking is the product over its picks, each against the options that were left (Plackett–Luce).
Picks in no order have the chance that all of them come before all the others, in whichever order:

    P = ∫ exp(−t) · Π over the picks of (1 − exp(−t / S)) dt.

That follows from reading Plackett–Luce as a race of exponential clocks, in which t is when the first of the
other options arrives. With the chance `lapse`, the whole answer is given at random.
"""

from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import comb

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.engine.kernels import approximate_kernel, inlined
from triplet_pald.model.fast_math import exp, f32

_NODES, _FIRST_NODE, _NODE_SPACING = 32, -8.0, 0.42
"""The trapezoidal rule in ln t. It is good to 0.1% for up to ten picks."""
_TIMES = np.exp(_FIRST_NODE + _NODE_SPACING * np.arange(_NODES)).astype(f32)
_NODE_WEIGHTS = (_NODE_SPACING * _TIMES * np.exp(-_TIMES.astype(float))).clip(1e-30).astype(f32)


class Opens(IntEnum):
    """What a row is the first of, where the rows are sorted by answer, then by pick, then by rival."""

    NOTHING = 0
    RIVAL = 1
    PICK = 2
    ANSWER = 3


class Multiway(NamedTuple):
    """Some answers with more than two options, as the kernels read them.

    Attributes
    ----------
    picks, rivals, rows
        Answer i has the picks from picks[i] to picks[i + 1], pick j has the rivals from rivals[j] to
        rivals[j + 1], and rival k has the triplets from rows[k] to rows[k + 1].
    is_unordered
        For each answer, whether it has several picks in no order.
    outcomes
        For each answer, how many different answers its question allows.
    weight
        For each answer, how much it counts.
    """

    picks: Ints
    rivals: Ints
    rows: Ints
    is_unordered: Bools
    outcomes: Floats
    weight: Floats

    @classmethod
    def of(cls, opens: Ints, is_unordered: Bools) -> Self:
        """Group sorted rows, given what each `Opens`, and whether its answer's picks have no order."""
        opens = np.append(opens, Opens.ANSWER)
        rows = np.flatnonzero(opens >= Opens.RIVAL)
        rivals = np.flatnonzero(opens[rows] >= Opens.PICK)
        picks = np.flatnonzero(opens[rows[rivals]] == Opens.ANSWER)
        pick_counts, rival_counts, first_picks = np.diff(picks), np.diff(rivals), picks[:-1]
        is_unordered = is_unordered[rows[rivals[first_picks]]] & (pick_counts > 1)
        subsets = comb(pick_counts + rival_counts[first_picks], pick_counts)
        outcomes = np.where(is_unordered, subsets, np.multiply.reduceat(1.0 + rival_counts, first_picks))
        # Unsigned indices spare Numba a check of the sign.
        starts = picks.astype(np.uint32), rivals.astype(np.uint32), rows.astype(np.uint32)
        return cls(*starts, is_unordered, outcomes, np.ones(len(outcomes), f32))

    def log_likelihoods(self, gaps: Floats, lapse: float) -> Floats:
        """Return each answer's log-likelihood, given each triplet's gap in favour of what was answered."""
        likelihood = np.empty(len(self.outcomes))
        score_multiway(self, lapse, gaps.astype(f32), np.empty(len(gaps), f32), likelihood)
        return np.log(likelihood)

    def hits(self, gaps: Floats) -> Floats:
        """Return 1 for each answer whose first pick is the favoured option, and otherwise 0.

        Where the picks have no order, any of them counts. Options that are favoured alike share the hit.
        """
        leads = np.add.reduceat(gaps, self.rows[:-1])
        is_favoured = np.minimum.reduceat(leads, self.rivals[:-1]) >= 0
        level_rivals = np.add.reduceat(leads == 0, self.rivals[:-1]).astype(float)
        first = self.picks[:-1]
        favoured = np.where(self.is_unordered, np.add.reduceat(is_favoured, first), is_favoured[first])
        fewest_level = np.minimum.reduceat(np.where(is_favoured, level_rivals, np.inf), first)
        level = np.where(self.is_unordered, fewest_level, level_rivals[first])
        return np.asarray(np.where(level > 0, favoured / np.maximum(favoured + level, 1), favoured > 0))


@approximate_kernel
def score_multiway(
    answers: Multiway, lapse: float, gap: Floats, information: Floats, likelihood: Floats
) -> tuple[float, float, float, float]:
    """Fill each answer's `likelihood`, and replace each triplet's `gap` by the log-likelihood's derivative.

    `information` gets each gap's part of the Fisher information.

    Returns
    -------
    slope_score, slope_information, lapse_score, lapse_information
        As for pairs, with the sums of the answers' squared scores as the information.
    """
    picks, rivals, rows, is_unordered, outcomes, weight = answers
    lead, odds = np.empty(len(rows) - 1, f32), np.empty(len(rows) - 1, f32)
    has_one_row_each = len(lead) == len(gap)
    if has_one_row_each:
        for rival in range(len(lead)):
            lead[rival] = gap[rival]
    else:
        for rival in range(len(lead)):
            summed = f32(0)
            for row in range(np.uint64(rows[rival]), np.uint64(rows[rival + 1])):
                summed += gap[row]
            lead[rival] = summed / f32(rows[rival + 1] - rows[rival])
    for rival in range(len(lead)):
        odds[rival] = exp(-lead[rival])

    # For each pick, `against` is S, and `pull` is −∂ ln P / ∂S.
    against, pull = np.empty(len(rivals) - 1, f32), np.empty(len(rivals) - 1, f32)
    integrand = np.empty(_NODES, f32)
    slope_score = slope_information = lapse_score = lapse_information = 0.0
    for answer in range(len(outcomes)):
        first, last, chance = np.uint64(picks[answer]), np.uint64(picks[answer + 1]), 1.0
        for pick in range(first, last):
            summed = f32(0)
            for rival in range(np.uint64(rivals[pick]), np.uint64(rivals[pick + np.uint64(1)])):
                summed += odds[rival]
            against[pick], pull[pick] = summed, f32(1) / (f32(1) + summed)
            chance *= pull[pick]
        if is_unordered[answer]:
            chance = _in_any_order(against, pull, first, last, integrand)

        guess = 1 / outcomes[answer]
        likelihood[answer] = lapse * guess + (1 - lapse) * chance
        attentive = (1 - lapse) * chance / likelihood[answer]
        say, by_slope = f32(weight[answer] * attentive), f32(0)
        for pick in range(first, last):
            for rival in range(np.uint64(rivals[pick]), np.uint64(rivals[pick + np.uint64(1)])):
                share = min(pull[pick] * odds[rival], f32(1))
                by_slope += share * lead[rival]
                # From here on, these two hold the derivative by the lead, and the information on it.
                lead[rival], odds[rival] = say * share, say * share * (f32(1) - share)
        by_lapse = (guess - chance) / likelihood[answer]
        slope_score += float(say * by_slope)
        slope_information += say * attentive * by_slope * by_slope
        lapse_score += weight[answer] * by_lapse
        lapse_information += weight[answer] * by_lapse * by_lapse

    if has_one_row_each:
        for rival in range(len(lead)):
            gap[rival], information[rival] = lead[rival], odds[rival]
    else:
        for rival in range(len(lead)):
            part = f32(1) / f32(rows[rival + 1] - rows[rival])
            for row in range(np.uint64(rows[rival]), np.uint64(rows[rival + 1])):
                gap[row], information[row] = part * lead[rival], part * odds[rival]
    return slope_score, slope_information, lapse_score, lapse_information


@inlined
def _in_any_order(
    against: Floats, pull: Floats, first: np.uint64, last: np.uint64, integrand: Floats
) -> float:
    """Return the chance of the unordered picks from `first` to `last`, and fill their `pull`."""
    for node in range(_NODES):
        integrand[node] = _NODE_WEIGHTS[node]
    for pick in range(first, last):
        rate = f32(1) / against[pick]
        for node in range(_NODES):
            integrand[node] *= _arrived(rate * _TIMES[node])
    chance = f32(1e-36)  # keeps the divisor below from 0
    for node in range(_NODES):
        chance += integrand[node]
    for pick in range(first, last):
        rate, summed = f32(1) / against[pick], f32(0)
        for node in range(_NODES):
            time = min(rate * _TIMES[node], f32(30))
            arrived = _arrived(time)
            summed += integrand[node] * (time * (f32(1) - arrived) / arrived)
        pull[pick] = rate * (summed / chance)
    return float(chance)


@inlined
def _arrived(time: Any) -> Any:
    """Return 1 − exp(−time). For a short time a series takes over, because the difference would cancel."""
    series = time * (f32(1) - time * (f32(0.5) - time * f32(1 / 6)))
    return series if time < f32(0.1) else f32(1) - exp(-time)
