"""The calls that set answers against something else: any vectors, or other raters' answers."""

import os
from typing import Any

from triplet_pald.applications.rater_differences import RaterComparison, Raters, compare_sets
from triplet_pald.applications.scoring import Score, score_vectors
from triplet_pald.collect.given_features import features_for
from triplet_pald.disk.plain_files import names_a_study
from triplet_pald.errors import InputError
from triplet_pald.files.reading import read_triplets
from triplet_pald.fits.from_answers import AnalysisOptions, fit_answers
from triplet_pald.fits.pooling import Sources
from triplet_pald.items import Item
from triplet_pald.progress import Progress
from triplet_pald.triplets import Triplets


def score_features(
    triplets: Any, features: Any, *, sources: Sources = None, seed: int = 0, **reading: Any
) -> Score:
    """Measure how well any vectors, such as a network's embeddings, match the answers.

    Parameters
    ----------
    triplets : Triplets, DataFrame, array or path
        The answers, in any form that `read_triplets` reads, or a study's database.
    features : DataFrame, mapping, array, path or Oracle
        A vector for each item, as for `analyze`. Distances are Euclidean, unless you give
        ``by_vectors(vectors, "cosine")`` or `by_embedding`, which embeds the items' ids.
    sources : str or list of str, optional
        Whose answers count, as for `analyze`.
    seed : int
        The seed of the fit to the answers, in which the features play no part.
    **reading
        The options of `read_triplets`.

    Returns
    -------
    Score
        A float: the share of the choices in which the chosen option is the nearer by the vectors. It also
        has that accuracy's `interval` and `noise_ceiling`, and the rank `correlation` of the vectors'
        distances with the fitted dissimilarities, with its `correlation_interval`.

    Examples
    --------
    >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
    >>> sizes = {"cat": [4], "dog": [9], "eel": [1]}
    >>> round(score_features(rows, sizes, columns=["anchor", "winner", "loser"]), 2)
    0.33
    """
    answers = answers_of(triplets, **reading)
    vectors = features_for(
        features, {name: Item(name) for name in answers.items}, Progress(), ids_are_rows=True
    )
    return score_vectors(vectors, fit_answers(answers, AnalysisOptions(sources=sources, seed=seed)))


def compare_raters(
    triplets: Any, first: Raters | None = None, second: Raters | None = None, *, seed: int = 0, **reading: Any
) -> RaterComparison:
    """Test whether two sets of raters judge differently, and on which items.

    The raters are the sample, so it takes about four in each set to show anything.

    Parameters
    ----------
    triplets : Triplets, DataFrame, array or path
        The answers, in any form that `read_triplets` reads, or a study's database.
    first, second : str or list of str, optional
        The names of sources or of conditions, or "people" or "functions". An excluded source counts only if
        it is named. Where the raters have exactly two conditions, those are the default.
    seed : int
        The seed of the fits and the permutations.
    **reading
        The options of `read_triplets`.

    Returns
    -------
    RaterComparison
        With a permutation `p_value`, an `effect_size`, and the `items` and `groups` that differ.

    Examples
    --------
    >>> rows = {"head": ["cat", "cat"], "winner": ["dog", "eel"], "loser": ["eel", "dog"], "rater": [1, 2]}
    >>> compare_raters(rows, ["1"], ["2"]).p_value
    1.0
    """
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    return compare_sets(answers_of(triplets, **reading), first, second, seed)


def answers_of(given: Any, **reading: Any) -> Triplets:
    """Read the answers of a study's database, or of anything that `read_triplets` reads."""
    if not isinstance(given, str | os.PathLike) or not names_a_study(given):
        return read_triplets(given, **reading)
    from triplet_pald.study import Study

    if reading:
        raise InputError(f"{next(iter(reading))}= does not apply to a study.")
    with Study(given, create=False) as study:
        return study.triplets()
