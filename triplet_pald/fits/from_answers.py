"""Chooses the fit that suits a set of answers.

Answers that settle every anchor's order, without contradiction, get the exact fit. Those that settle each
anchor's nearest items get the local fit. All others get the model, unless the user asks for vote shares.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.arrays import Floats, Ints
from triplet_pald.engine.chains import strong_components
from triplet_pald.engine.generalized import coin_flips, vote_shares
from triplet_pald.engine.neighbours import neighbours_of_ranks
from triplet_pald.engine.orders import general_orders, rank_matrix
from triplet_pald.engine.pald import PaldOfShares
from triplet_pald.engine.tallies import Preferences, Tallies, preferences, tally_votes
from triplet_pald.errors import InputError
from triplet_pald.fits.direct import ExactFit, VoteShareFit
from triplet_pald.fits.distances import MatrixDistances
from triplet_pald.fits.interface import Origin, PaldFit, require_three
from triplet_pald.fits.local_fit import FINISHED_SHARE, LocalFit, Search, SearchedFit
from triplet_pald.fits.pooling import Sources, choose_sources
from triplet_pald.sampling.audit import audited
from triplet_pald.sampling.strategies import MOST_ITEMS_ALWAYS_SORTED, MOST_ITEMS_SORTED_BY_DEFAULT
from triplet_pald.triplets import Choice, Triplets, question_count
from triplet_pald.wording import counted, percent

METHODS = ("auto", "exact", "local", "direct", "model")
MAX_DIRECT_ITEMS = 3000

_FEWEST_ITEMS_TO_SHOW_ANCHORS = 5
"""Among 4 items, 2% of all possible orders agree with a single ranking by chance. Among 5 it is 0.002%."""
_IGNORES_ANCHOR = "the answers follow one ranking of the items, whatever the anchor"
_FEWEST_ANSWERS_PER_ITEM_OF_A_SEARCH = 10


class NoAnswersError(InputError):
    """There is nothing to analyse yet."""


@dataclass(frozen=True)
class AnalysisOptions:
    """The options that `triplet_pald.analyze` documents. `features` has a row for each item, or NaN."""

    method: str = "auto"
    sources: Sources = None
    camp: int | None = None
    seed: int = 0
    cluster: Any = None
    features: Floats | None = None


def fit_answers(stored: Triplets, options: AnalysisOptions) -> PaldFit:
    """Fit the answers of the sources that the options choose, by the method that they name."""
    method, seed = options.method, options.seed
    if method not in METHODS:
        raise InputError(f"The method is 'auto', 'exact', 'local', 'direct' or 'model', not {method!r}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    sources, camp = _sources_of_camp(stored, options)
    triplets, excluded = _answers_that_count(stored, sources)
    n = len(stored.items)
    require_three(n)

    tallies = tally_votes(triplets)
    coverage = len(tallies.anchor) / question_count(n)
    # An anchor's order takes n − 2 answers at the least.
    may_be_complete = method != "model" and len(tallies.anchor) >= n * (n - 2)
    known = preferences(tallies) if may_be_complete else None
    flaw = _flaw(triplets, tallies, known)

    def origin(why: str) -> Origin:
        items = pd.Index(triplets.items, name="item")
        return Origin(items, "triplets", why, triplets, excluded, coverage, seed, options.features, camp)

    if known is not None and flaw is None:
        ranks = rank_matrix(_with_duplicates(known.place, triplets))
        if method == "local":
            neighbours = neighbours_of_ranks(ranks)
            distances = MatrixDistances(pd.Index(triplets.items), ranks[:, :n], are_measured=False)
            return LocalFit(origin("It was asked for."), neighbours, distances, options.cluster)
        return ExactFit(origin(_why_exact(triplets, coverage)), general_orders(ranks))
    if method == "exact":
        raise InputError(f"There is no exact result, because {flaw}. Leave the method at 'auto'.")
    if method in ("auto", "local"):
        search = _search_in(triplets, tallies, options)
        if isinstance(search, Search):
            return SearchedFit(origin(_why_local(triplets, search)), search, options.cluster)
        if method == "local":
            raise InputError(f"There is no local result, because {search}.")
        if search == _IGNORES_ANCHOR:
            flaw = search
    if method == "direct":
        if n > MAX_DIRECT_ITEMS:
            raise InputError(
                f"With open questions, 'direct' takes up to {MAX_DIRECT_ITEMS:,} items. Use 'model'."
            )
        shares = vote_shares(tallies, known or preferences(tallies))
        why = f"It was asked for, though {flaw}."
        if unanswered := coin_flips(shares) / question_count(n):
            why += f" {percent(unanswered)} of the questions had no answer, and counted as one half."
        return VoteShareFit(origin(why), PaldOfShares(shares), options.cluster)

    from triplet_pald.fits.modelled import fit_model_of

    why = "It was asked for." if method == "model" else f"It was chosen because {flaw}."
    return fit_model_of(origin(why), options.cluster)


def _sources_of_camp(stored: Triplets, options: AnalysisOptions) -> tuple[Sources, tuple[int, int] | None]:
    """The sources to count, and `Origin.camp` if they are a camp."""
    if options.camp is None:
        return options.sources, None
    # Camps are found from the answers alone.
    camps = fit_answers(stored, replace(options, method="model", camp=None, features=None)).camps
    if not 1 <= options.camp <= len(camps):
        raise InputError(f"There is no camp {options.camp}: the raters form {len(camps) or 'no'} camps.")
    return camps[options.camp - 1], (options.camp, sum(map(len, camps)))


def _answers_that_count(stored: Triplets, sources: Sources) -> tuple[Triplets, Triplets]:
    """The answers of the chosen sources, and those of the excluded sources among them."""
    triplets, excluded = choose_sources(stored, sources)
    if not stored.rows:
        raise NoAnswersError("There are no answers to analyse.")
    if not len(triplets):
        cause = "all are from excluded sources" if len(excluded) else "skips and checks do not count"
        raise NoAnswersError(f"There are no answers to analyse ({cause}).")
    return triplets, excluded


def _flaw(triplets: Triplets, tallies: Tallies, known: Preferences | None) -> str | None:
    """Why the answers do not settle every order, if they do not."""
    if disputed := tallies.disputed():
        unit = "question" if triplets.is_plain else "implied triplet"
        return f"answers contradict each other on {counted(disputed, unit)}"
    if known is not None and (cyclic := int(known.contradicted.any(axis=1).sum())):
        return f"the answers for {counted(cyclic, 'anchor')} contradict each other in a cycle"
    if known is None or not known.complete():
        return "some questions are neither answered nor implied"
    # Measured distances are what they are, also where they rank the items alike from every anchor.
    # Nothing but ties is such a case too: items that are all equally far apart, and all isolated.
    is_measured = triplets.is_implied.all() or (triplets.comparisons().choice == Choice.TIE).all()
    if not is_measured and _ignores_anchor(tallies):
        return _IGNORES_ANCHOR
    return None


def _ignores_anchor(tallies: Tallies) -> bool:
    """Whether one ranking of the items, with ties, gives every answer. Pooled, they then hold no cycle.

    Such answers are consistent and say nothing about similarity. A few answers may be like that by chance, so
    this is asked only of those that settle the orders or the neighbours.
    """
    if tallies.n < _FEWEST_ITEMS_TO_SHOW_ANCHORS:
        return False
    _, component, closer, farther = strong_components(
        tallies.low, tallies.high, tallies.majority(), tallies.n
    )
    return not (component[closer] == component[farther]).any()


def _search_in(triplets: Triplets, tallies: Tallies, options: AnalysisOptions) -> Search | str:
    """The search for neighbours that the answers amount to, or why they get no local fit.

    Unless the local fit is asked for, it must be plain that the answers are those of a consistent search:
    the model makes more of any others. Only where the model cannot take them is a contradiction let pass.
    """
    from triplet_pald.model.fit import MAX_ITEMS

    n = tallies.n
    too_few = (
        "the answers do not give most items' nearest items. Collect them with the strategy 'local', or "
        "leave the method at 'auto'"
    )
    is_only_way = options.method == "local" or (n > MAX_ITEMS and options.features is None)
    if len(tallies.anchor) < min(_FEWEST_ANSWERS_PER_ITEM_OF_A_SEARCH, n // 2) * n:
        return too_few
    if not is_only_way and (n <= MOST_ITEMS_ALWAYS_SORTED or tallies.disputed()):
        return too_few
    search = Search(triplets)
    if not is_only_way and (search.contradicted or search.sorts_most_items):
        return too_few
    if 2 * len(search.placed) <= n:
        return too_few
    if _ignores_anchor(tallies):
        return _IGNORES_ANCHOR
    # Among few items, plenty of random questions also sort some near items, and look like a search cut short.
    if not is_only_way and n <= MOST_ITEMS_SORTED_BY_DEFAULT and search.finished_share < FINISHED_SHARE:
        return too_few
    return search


def _with_duplicates(place: Ints, triplets: Triplets) -> Ints:
    """Give each anchor the same place in its own order as its duplicates.

    A function that measures distances reports a duplicate as a tie between that item and the anchor.
    """
    by_function = np.array([source.kind == "function" for source in triplets.sources])[triplets.source]
    rows = by_function & (triplets.choice == Choice.TIE) & (triplets.anchor == triplets.left)
    anchors = triplets.anchor[rows]
    place[anchors, anchors] = np.minimum(place[anchors, triplets.right[rows]], 1)
    return place


def _why_exact(triplets: Triplets, coverage: float) -> str:
    """Say that nothing is open and, where answers were only implied, how well an audit bears them out."""
    why = "Every question is answered or implied, without contradiction."
    if coverage == 1:
        return why
    return f"{why} The result is exact if the oracle is consistent{_on_the_audit(triplets)}"


def _why_local(triplets: Triplets, search: Search) -> str:
    """Say how far the search for neighbours has come, and how well its answers agree."""
    why = "The answers give each item's nearest items, as far as a search by comparisons found them."
    if search.finished_share < FINISHED_SHARE:
        why += f" It is finished for only {percent(search.finished_share)} of the items: collect more."
    if search.contradicted:
        anchors = counted(search.contradicted, "anchor")
        return f"{why} The answers for {anchors} contradict each other, and the items at issue count as tied."
    return f"{why} It assumes that the oracle is consistent{_on_the_audit(triplets)}"


def _on_the_audit(triplets: Triplets) -> str:
    """The end of a sentence on the oracle's consistency, where no answer contradicts another."""
    if not (audit := audited(triplets.comparisons())):
        return ", which was not audited."
    # The upper 95% confidence limit of a binomial rate with no events.
    error_rate = 1 - 0.05 ** (1 / audit)
    return (
        f". An audit of {counted(audit, 'implied answer')} found no error, which rules out an error "
        f"rate above {percent(error_rate)} with 95% confidence."
    )
