"""Results from answers, by the method that suits them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from triplet_pald.analysis.matrices import require_three
from triplet_pald.analysis.sources import Sources, choose_sources
from triplet_pald.arrays import Ints
from triplet_pald.engine.implied import Preferences, preferences
from triplet_pald.engine.orders import general_orders, rank_matrix
from triplet_pald.engine.pald import Pald, PaldOfOrders, PaldOfShares
from triplet_pald.engine.shares import coin_flips, vote_shares
from triplet_pald.engine.tallies import Tallies, tally_votes
from triplet_pald.errors import InputError
from triplet_pald.result.basis import Basis, Materials
from triplet_pald.result.result import Result
from triplet_pald.sampling.audit import audited
from triplet_pald.triplets import Choice, Triplets, question_count
from triplet_pald.wording import counted, percent

METHODS = ("auto", "direct", "model")
MAX_DIRECT_ITEMS = 3000


class NoAnswersError(InputError):
    """There is nothing to analyse yet."""


@dataclass(frozen=True)
class Request:
    """The options of `analyze`."""

    method: str = "auto"
    sources: Sources = None
    camp: int | None = None
    seed: int = 0
    cluster: Any = None


def analyze_answers(stored: Triplets, request: Request, materials: Materials) -> Result:
    method, sources, camp, seed = request.method, request.sources, request.camp, request.seed
    if method not in METHODS:
        raise InputError(f"The method is 'auto', 'direct' or 'model', not {method!r}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    if camp is not None:
        camps = analyze_answers(stored, replace(request, method="model", camp=None), materials).camps
        if not 1 <= camp <= len(camps):
            raise InputError(f"There is no camp {camp}: the raters form {len(camps) or 'no'} camps.")
        sources = camps[camp - 1]
    triplets, excluded = choose_sources(stored, sources)
    if not len(triplets):
        cause = "all are from excluded sources" if len(excluded) else "skips and checks do not count"
        raise NoAnswersError(f"There are no answers to analyse{f' ({cause})' if stored.rows else ''}.")

    require_three(n := len(stored.items))
    tallies = tally_votes(triplets)
    coverage = len(tallies.anchor) / question_count(n)
    # An anchor's order takes n − 2 answers at the least.
    may_be_complete = method != "model" and len(tallies.anchor) >= n * (n - 2)
    known = preferences(tallies) if may_be_complete else None
    flaw = _flaw(tallies, known)

    pald: Pald | None = None
    if known is not None and flaw is None:
        pald = PaldOfOrders(general_orders(rank_matrix(_with_duplicates(known.place, triplets))))
        why = _why_exact(triplets, coverage)
    elif method == "direct":
        if n > MAX_DIRECT_ITEMS:
            raise InputError(
                f"With open questions, 'direct' takes up to {MAX_DIRECT_ITEMS:,} items. Use 'model'."
            )
        shares = vote_shares(tallies, known or preferences(tallies))
        pald, flips = PaldOfShares(shares), coin_flips(shares)
        why = (
            f"It was asked for, though {flaw}. {percent(flips / question_count(n))} of the questions were "
            "coin flips."
        )
    else:
        why = "It was asked for." if method == "model" else f"It was chosen because {flaw}."

    basis = Basis(
        pald,
        flaw is None,
        why,
        triplets=triplets,
        excluded=excluded,
        coverage=coverage,
        seed=seed,
        cluster=request.cluster,
        materials=materials,
    )
    return Result(pd.Index(triplets.items, name="item"), basis)


def _flaw(tallies: Tallies, known: Preferences | None) -> str | None:
    """Why the answers do not settle every order, if they do not."""
    if disputed := tallies.disputed():
        return f"answers contradict each other on {counted(disputed, 'question')}"
    if known is not None and (cyclic := int(known.contradicted.any(axis=1).sum())):
        return f"the answers for {counted(cyclic, 'anchor')} contradict each other in a cycle"
    if known is None or not known.complete():
        return "some questions are neither answered nor implied"
    return None


def _with_duplicates(place: Ints, triplets: Triplets) -> Ints:
    """A function that measures says that an item duplicates the anchor by tying it with the anchor itself."""
    by_function = np.array([source.kind == "function" for source in triplets.sources])[triplets.source]
    rows = by_function & (triplets.choice == Choice.TIE) & (triplets.anchor == triplets.left)
    anchors = triplets.anchor[rows]
    place[anchors, anchors] = np.minimum(place[anchors, triplets.right[rows]], 1)
    return place


def _why_exact(triplets: Triplets, coverage: float) -> str:
    why = "Every question is answered or implied, without contradiction, so 0% were coin flips."
    if coverage == 1:
        return why
    why += " The result is exact if the oracle is consistent"
    if not (audit := audited(triplets.comparisons())):
        return f"{why}, which was not audited."
    return (
        f"{why}. An audit of {counted(audit, 'implied answer')} found no error, which rules out an error "
        f"rate above {percent(1 - 0.05 ** (1 / audit))} with 95% confidence."
    )
