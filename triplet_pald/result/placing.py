"""Where a new item belongs in a result."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from triplet_pald.engine.orders import rank_rows, symmetric_orders
from triplet_pald.engine.pald import PaldOfOrders
from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.oracles.measures import VectorMeasure
from triplet_pald.oracles.oracle import as_oracle
from triplet_pald.oracles.workers import ask_once
from triplet_pald.result.findings import Findings
from triplet_pald.sampling.locating import NEAREST, Located, locate


class Placed(NamedTuple):
    """Where a new item belongs. If it is `isolated`, the groups are only those that it lies nearest to.

    `confidence` is the weight of the evidence for its main group, from 0 to 1. `nearest` lists the items
    nearest to it, and `strong_ties` those that it would be strongly tied to. `calls` counts questions.
    """

    community: int
    subcommunity: int
    isolated: bool
    confidence: float
    nearest: list[Hashable]
    strong_ties: list[Hashable]
    calls: int


def place(result: Findings, new: Item, oracle: Any, budget: int) -> Placed:
    if result.communities.isna().all() or new.id in result.items.astype(str) or budget < 4:
        raise InputError(
            "Placing takes a result with structure, an id that is not in it, and 4 calls at least."
        )
    known = np.arange(len(result.items)) if result.exact else result.basis.estimate.placed
    if not len(known):
        raise InputError("The answers show no structure, so nothing can be placed among their items.")
    names, content = [str(name) for name in result.items[known]], result.basis.materials.content
    answerer = as_oracle(oracle)
    items = {name: content.get(name, Item(name)) for name in names} if answerer.reads_text else {}
    if new.text is None and any(item.text for item in items.values()):
        raise InputError(f"{answerer.name} reads the items' texts. Give that of {new.id!r} as text=.")
    answerer.prepare({name: items.get(name, Item(name)) for name in names} | {new.id: new})
    names.append(new.id)
    if isinstance(answerer, VectorMeasure):
        found = _by_vectors(answerer, names)
    else:
        ordered = result.basis.ordered
        ranks = ordered.orders.support[:, : len(known)]
        found = locate(
            ranks, ordered.strong_ties[:2], lambda *shown: ask_once(answerer, names, shown), budget
        )
    main = result.main_groups.iloc[known].to_numpy(int)
    weights = np.bincount(main, found.belief)
    like = known[np.where(main == weights.argmax(), found.belief, -1).argmax()]
    return Placed(
        community=int(result.communities.iloc[like]),
        subcommunity=int(result.subcommunities.iloc[like]),
        isolated=not len(found.tied),
        confidence=float(weights.max()),
        nearest=list(result.items[known[found.nearest]]),
        strong_ties=list(result.items[known[found.tied]]),
        calls=found.calls,
    )


def _by_vectors(oracle: VectorMeasure, names: list[str]) -> Located:
    """The exact strong ties, which vote on the group. Where there are none, the nearest items do."""
    vectors, n = oracle.vectors(names), len(names) - 1
    ranks = rank_rows(lambda start, stop: oracle.distances(vectors[start:stop], vectors), n + 1)
    a, b, mutual = PaldOfOrders(symmetric_orders(ranks)).strong_ties
    order, belief = np.argsort(ranks[n, :n], kind="stable"), np.zeros(n)
    belief[a[b == n]] = mutual[b == n]
    tied = order[belief[order] > 0]
    if not len(tied):
        belief[order[:NEAREST]] = 1 / np.arange(1, NEAREST + 1)
    return Located(belief / belief.sum(), order[:NEAREST], tied, 0)
