"""The table of raters: figures on each source's answers, and flags for those that deserve a look."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from triplet_pald.answer_kinds import Answers
from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.groups.gaps import LEVEL
from triplet_pald.hashing import GOLDEN, scramble
from triplet_pald.model.camps import Camps, find_camps, has_own_structure
from triplet_pald.model.estimate import Estimate
from triplet_pald.model.evidence import Evidence, spread_implied_answers
from triplet_pald.model.noise_ceiling import question_hashes
from triplet_pald.triplets import Choice, Triplets

_ANSWERS_PER_ITEM = 3
"""With fewer, one source's answers hardly ever show structure alone, and a fit is not worth its time."""

# These say how large a fault must be to deserve a flag. They are conventions, and change no result.
_ONE_SIDED, _ALWAYS_ONE_SIDE = 0.8, 0.95
"""The flag "one side" takes over 80% of the choices on one side, or in one place among more options."""
_FEWEST_FAILED_CHECKS, _FAILED_CHECK_RATE = 2, 0.2
_FAST_SHARE = 0.25
"""The flag "fast" takes a median time under this share of the median person's."""


def rater_table(triplets: Triplets, estimate: Estimate) -> pd.DataFrame:
    """Describe every source that has rows among the triplets.

    Parameters
    ----------
    triplets
        The estimate's triplets, perhaps followed by those of excluded sources.
    estimate
        The model, whose predictions the sources are compared with.

    Returns
    -------
    DataFrame
        A row for each source, with the columns that `Result.raters` documents. Its `attrs` hold
        `camps_p_value`.
    """
    sources = len(triplets.sources)
    given = triplets.comparisons().answers()
    choices, guessed, by_place = _picks_by_place(given, sources)
    checks, failed = _checks(triplets)
    repeats, consistent = _repeats(given, sources)
    predicted, hits = _predicted_choices(triplets, estimate)

    # Sources that the estimate left out keep a weight of 0, and have no camp.
    used = estimate.evidence.source_of
    weight, uninformative, camp = np.zeros(sources), np.zeros(sources), np.zeros(sources, np.int64)
    camp_probability = np.full(sources, np.nan)
    camps = find_camps(estimate.cross) if estimate.structured and len(used) > 1 else Camps.none(len(used))
    camp[used], camp_probability[used], uninformative[used] = (
        camps.camp,
        camps.probability,
        camps.uninformative,
    )
    # Only a sample of a busy rater's answers may have been fitted.
    weight[used] = estimate.weights * estimate.evidence.per_source() / _per_answer(given, sources)[used]

    is_first = triplets.is_first_of_answer
    seconds = pd.Series(triplets.seconds[is_first]).groupby(triplets.source[is_first]).median()
    seconds = seconds.reindex(range(sources))
    is_person = np.array([source.kind == "person" for source in triplets.sources], bool)
    chance = np.nan_to_num(_rate(guessed, choices), nan=0.5)
    side_bias, on_one_side = _rate(by_place[:, 0], choices) - chance, _rate(by_place.max(axis=1), choices)
    always_one_side = (on_one_side > _ALWAYS_ONE_SIDE).sum()
    if estimate.structured and always_one_side > max(2, (choices > 0).sum() / 2):
        # Most sources keep to one side and yet make sense: the file lists the winner first, not as shown.
        side_bias[:] = on_one_side[:] = np.nan

    # Guessing cannot be told from trying until a source's answers should have gained one unit of likelihood.
    can_tell = predicted * _gain_per_answer(estimate) >= 1
    # Every source is tested, so Bonferroni's correction applies.
    is_consistent = _beyond_chance(consistent, repeats, chance, LEVEL / sources)
    prefers_a_side = _beyond_chance(by_place.max(axis=1), choices, chance, LEVEL / by_place.size)
    flags = {
        "random": _without_own_structure((uninformative > 0.5) & can_tell & ~is_consistent, estimate),
        "one side": (on_one_side > _ONE_SIDED) & prefers_a_side,
        "failed checks": (failed >= _FEWEST_FAILED_CHECKS) & (_rate(failed, checks) > _FAILED_CHECK_RATE),
        "fast": is_person & (seconds.to_numpy() < _FAST_SHARE * seconds[is_person].median()),
    }
    table = pd.DataFrame(
        {
            "kind": [source.kind for source in triplets.sources],
            "answers": _per_answer(given, sources).astype(int),
            "median_seconds": seconds.to_numpy(),
            "side_bias": side_bias,
            "failed_checks": _rate(failed, checks),
            "self_agreement": _rate(consistent, repeats),
            "agreement": _rate(hits, predicted),
            "weight": weight,
            "camp": pd.arrays.IntegerArray(camp, mask=camp == 0),
            "camp_probability": camp_probability,
            "flags": [", ".join(name for name, raised in flags.items() if raised[k]) for k in range(sources)],
            "exclusion": pd.array([source.exclusion for source in triplets.sources], "str"),
        },
        pd.Index([source.name for source in triplets.sources], name="source"),
    )
    if any(source.condition for source in triplets.sources):
        table.insert(
            1, "condition", pd.Series([source.condition for source in triplets.sources], table.index, "str")
        )
    table.attrs["camps_p_value"] = camps.p_value
    return table.loc[np.bincount(triplets.source, minlength=sources) > 0]


def _without_own_structure(suspects: Bools, estimate: Estimate) -> Bools:
    """Clear the suspects whose answers make sense by themselves: they are a minority of one."""
    suspects, triplets = suspects.copy(), estimate.triplets
    is_testable = _per_source(triplets, triplets.is_comparison) >= _ANSWERS_PER_ITEM * estimate.evidence.n
    if not (suspects & is_testable).any():
        return suspects
    order = None if estimate.settings.features is None else estimate.evidence.item
    whole = Evidence.of(spread_implied_answers(triplets), order=order)
    for source in np.flatnonzero(suspects & is_testable):
        own = whole.select(whole.source_of[whole.source] == source)
        suspects[source] = not has_own_structure(own, estimate.cross)
    return suspects


def _per_source(triplets: Triplets, rows: Bools) -> Floats:
    """Count each source's triplets in some rows."""
    return np.bincount(triplets.source[rows], triplets.count[rows], len(triplets.sources)).astype(float)


def _per_answer(answers: Answers, sources: int, values: Floats | Bools | int = 1) -> Floats:
    """Count each source's answers, or sum a value for each answer over them."""
    return np.bincount(answers.source, answers.count * values, sources).astype(float)


def _rate(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def _checks(triplets: Triplets) -> tuple[Floats, Floats]:
    """Count each source's checks, which show the anchor as one option, and those that it failed."""
    anchor_is_right = triplets.anchor == triplets.right
    is_check = (triplets.anchor == triplets.left) != anchor_is_right
    correct = np.where(anchor_is_right, Choice.RIGHT, Choice.LEFT)
    return _per_source(triplets, is_check), _per_source(triplets, is_check & (triplets.choice != correct))


def _picks_by_place(answers: Answers, sources: int) -> tuple[Floats, Floats, Floats]:
    """Count each source's choices, the picks that guessing would put in one place, and those in each place.

    Only the first pick of a ranking counts.
    """
    is_choice = ~answers.is_tie
    by_place = [_per_answer(answers, sources, is_picked) for is_picked in (answers.ranks == 0).T]
    guessed = _per_answer(answers, sources, answers.chance * is_choice)
    return _per_answer(answers, sources, is_choice), guessed, np.column_stack(by_place)


def _repeats(answers: Answers, sources: int) -> tuple[Floats, Floats]:
    """Count each source's answers to a question that it had answered, and those with its last first pick."""
    question = question_hashes(answers)
    picked = scramble(answers.options.astype(np.uint64) + GOLDEN).sum(axis=1, where=answers.ranks == 0)
    order = np.lexsort((question, answers.source))
    earlier, later = order[:-1], order[1:]
    again = (question[earlier] == question[later]) & (answers.source[earlier] == answers.source[later])
    same = again & (picked[earlier] == picked[later])

    def rows_per_source(selected: Ints) -> Ints:
        return np.bincount(answers.source[selected], minlength=sources)

    # In a row that stands for several answers, all but the first repeat the one before.
    within_rows = _per_answer(answers, sources) - rows_per_source(order)
    return within_rows + rows_per_source(later[again]), within_rows + rows_per_source(later[same])


def _predicted_choices(triplets: Triplets, estimate: Estimate) -> tuple[Floats, Floats]:
    """Count each source's choices, and those that a fit which has not seen them predicts."""
    predictions = [(estimate.evidence, estimate.cross.chance)]
    if (is_unused := triplets.is_comparison & ~np.isin(triplets.source, estimate.evidence.source_of)).any():
        unused = Evidence.of(triplets.select(is_unused), order=np.arange(len(triplets.items)))
        predictions.append((unused, estimate.chance_of_left(*unused.shown())))
    choices, hits = np.zeros((2, len(triplets.sources)))
    for evidence, chance in predictions:
        is_choice = evidence.is_first & (evidence.share != 0.5)
        choices[evidence.source_of] = evidence.per_source(is_choice)
        hits[evidence.source_of] = evidence.per_source(evidence.hits(chance) * is_choice)
    return choices, hits


def _gain_per_answer(estimate: Estimate) -> float:
    """Return the weighted mean gain in held-out log-likelihood over guessing."""
    evidence = estimate.evidence
    gains = evidence.log_likelihoods(estimate.cross.chance) - evidence.log_likelihoods_at(
        np.zeros(evidence.rows)
    )
    weight = estimate.weights[evidence.source]
    return evidence.total(gains * weight) / max(evidence.total(weight * evidence.is_first), 1e-9)


def _beyond_chance(successes: Floats, trials: Floats, chance: Floats, level: float) -> Bools:
    """Return whether a one-sided binomial test against `chance` has a p-value below `level`."""
    unlikely: Bools = bdtrc(successes - 1, trials.astype(int), chance) < level
    return unlikely
