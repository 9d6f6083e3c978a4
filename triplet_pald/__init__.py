"""Groups from answers to "is A closer to B or to C?", by partitioned local depth (PaLD).

Names load when first used, so that importing the package, and `--help`, load no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from triplet_pald.answer_comparisons import compare_raters as compare_raters
    from triplet_pald.answer_comparisons import score_features as score_features
    from triplet_pald.answer_kinds import AnswerKind as AnswerKind
    from triplet_pald.api import analyze as analyze
    from triplet_pald.api import analyze_distances as analyze_distances
    from triplet_pald.api import analyze_points as analyze_points
    from triplet_pald.api import analyze_similarities as analyze_similarities
    from triplet_pald.collect.distance_oracles import by_distance as by_distance
    from triplet_pald.collect.distance_oracles import by_embedding as by_embedding
    from triplet_pald.collect.distance_oracles import by_similarity as by_similarity
    from triplet_pald.collect.distance_oracles import by_vectors as by_vectors
    from triplet_pald.collect.language_model import by_language_model as by_language_model
    from triplet_pald.collect.oracle import batched as batched
    from triplet_pald.collect.oracle import by_ranking as by_ranking
    from triplet_pald.errors import TripletPaldError as TripletPaldError
    from triplet_pald.files.cblearn import from_cblearn as from_cblearn
    from triplet_pald.files.cblearn import to_cblearn as to_cblearn
    from triplet_pald.files.output.writing import write_triplets as write_triplets
    from triplet_pald.files.reading import read_matrix as read_matrix
    from triplet_pald.files.reading import read_points as read_points
    from triplet_pald.files.reading import read_triplets as read_triplets
    from triplet_pald.items import Item as Item
    from triplet_pald.rehearsal import rehearse as rehearse
    from triplet_pald.result import Result as Result
    from triplet_pald.saved import load as load
    from triplet_pald.study import Study as Study
    from triplet_pald.triplets import SKIP as SKIP
    from triplet_pald.triplets import TIE as TIE
    from triplet_pald.triplets import Triplets as Triplets

__version__ = "0.1.0"

_EXPORTS = {
    "api": ["analyze", "analyze_distances", "analyze_points", "analyze_similarities"],
    "answer_comparisons": ["compare_raters", "score_features"],
    "answer_kinds": ["AnswerKind"],
    "errors": ["TripletPaldError"],
    "files.cblearn": ["from_cblearn", "to_cblearn"],
    "files.reading": ["read_matrix", "read_points", "read_triplets"],
    "files.output.writing": ["write_triplets"],
    "items": ["Item"],
    "rehearsal": ["rehearse"],
    "collect.language_model": ["by_language_model"],
    "collect.distance_oracles": ["by_distance", "by_embedding", "by_similarity", "by_vectors"],
    "collect.oracle": ["batched", "by_ranking"],
    "result": ["Result"],
    "saved": ["load"],
    "study": ["Study"],
    "triplets": ["SKIP", "TIE", "Triplets"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
