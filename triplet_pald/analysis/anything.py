"""Results from whatever a user has: triplets, or a file of answers, of a matrix or of points."""

import os
from typing import TYPE_CHECKING, Any

from triplet_pald.analysis import proximities
from triplet_pald.analysis.answers import Request, analyze_answers
from triplet_pald.analysis.sources import Sources
from triplet_pald.errors import InputError
from triplet_pald.result.basis import Materials
from triplet_pald.result.result import Result

if TYPE_CHECKING:
    from triplet_pald.formats.recognition import Answers, Measures


def analyze(
    triplets: Any,
    *,
    method: str = "auto",
    sources: Sources = None,
    camp: int | None = None,
    seed: int = 0,
    cluster: Any = None,
    **reading: Any,
) -> Result:
    """Find the communities in triplets, or in whatever `read_triplets` reads with the further options.

    A file that evidently holds a matrix or points is analysed as that.

    `method="direct"` takes the answers as they are, with ½ for open questions. `"model"` estimates each
    anchor's order, and how far to trust the result. `"auto"` is direct only where every question is answered
    or implied, without contradiction. `sources` takes names, or "people", "functions" or "all". `camp`
    narrows them to one of the camps that the raters turn out to form, numbered from 1. The refits run on
    `cluster`, a Dask client, if one is given.
    """
    from triplet_pald.formats.reading import read_triplets

    request = Request(method, sources, camp, seed, cluster)
    if isinstance(triplets, str | os.PathLike):
        from triplet_pald.formats.recognition import read_any

        return analyze_read(read_any(triplets, None, reading), request)
    return analyze_answers(read_triplets(triplets, **reading), request, Materials())


def analyze_read(found: "Answers | Measures", request: Request, metric: str = "euclidean") -> Result:
    from triplet_pald.formats.recognition import Answers

    if isinstance(found, Answers):
        return analyze_answers(found.triplets, request, Materials(found.content, found.survey))
    if request.sources or request.camp or request.method not in ("auto", "direct"):
        raise InputError(
            f"The file holds {found.kind}, so --method model, --source and --camp do not apply "
            "(method=, sources= and camp= in Python)."
        )
    return proximities.analyze_measures(
        found.table, metric if found.kind == "points" else found.kind, request.cluster
    )
