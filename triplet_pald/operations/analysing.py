"""A study's result, from the sources that are asked for and from its features."""

from typing import TYPE_CHECKING, Any

from triplet_pald.collect.given_features import features_for, require_all, require_known
from triplet_pald.disk.atomic_write import mode_of_outputs
from triplet_pald.features import Features, FeatureSpace, warn_of_missing
from triplet_pald.fits.from_answers import AnalysisOptions
from triplet_pald.fits.interface import Materials, PaldFit
from triplet_pald.fits.pooling import sources_to_analyse, unpooled_choices
from triplet_pald.fits.with_features import fit_with_features, measured_features
from triplet_pald.operations.study_answers import analyze_measurements, study_triplets
from triplet_pald.operations.surveys import survey_of
from triplet_pald.progress import Progress
from triplet_pald.result import Result
from triplet_pald.store import answers, measurements, studies
from triplet_pald.store.database import Database
from triplet_pald.store.feature_vectors import study_features

if TYPE_CHECKING:
    from triplet_pald.study import Study


def analyze_study(
    database: Database,
    study: int,
    options: AnalysisOptions,
    given: Any = None,
    *,
    needs_answers: bool = False,
) -> Result:
    """Fit the answers of the sources that count. A lone measuring source is analysed from its distances.

    `given` is the `features` of `Study.analyze`. Where there are features and no answers, the result is that
    of the features, unless the caller `needs_answers`.
    """
    with database.reading() as connection:
        known = studies.stored_sources(connection, study)
        measured = measurements.measured_kinds(connection, study)
        # Which sources have answered matters here only beside a measuring one, and takes a scan to find.
        answering = set(answers.answer_counts(connection, study)) if measured else set()
    row_ids = list(known)
    positions = sources_to_analyse(
        list(known.values()),
        answered=[row in answering or row in measured for row in row_ids],
        measuring=[row in measured for row in row_ids],
        sources=options.sources,
    )
    chosen = [row_ids[position] for position in positions]
    measuring = [source for source in chosen if source in measured]

    if len(chosen) == len(measuring) == 1 and options.method != "model" and options.camp is None:
        table = measurements.read_measurements(database, study, chosen[0], measured[chosen[0]])
        fit = analyze_measurements(table, options.cluster, options.method).fit
        return _result(database, study, fit, None if table.is_matrix else FeatureSpace(table.kind))

    features = _features(database, study, given)
    sets = [features] if features else []
    if len(measuring) < len(chosen):
        # Beside answers, measurements serve as features.
        for source in measuring:
            table = measurements.read_measurements(database, study, source, measured[source]).finished()
            sets.append(measured_features(*table))
        measuring = []
    triplets = study_triplets(database, study, measuring)
    return _result(database, study, *fit_with_features(triplets, options, sets, needs_answers=needs_answers))


def unpooled_sources(study: "Study") -> list[str]:
    """The values of `sources` to choose among, or none if the study's sources are pooled without asking."""
    with study.database.reading() as connection:
        known = studies.stored_sources(connection, study.id)
        measured = measurements.measured_kinds(connection, study.id)
    return unpooled_choices(list(known.values()), [row in measured for row in known])


def _features(database: Database, study: int, given: Any) -> Features | None:
    if given is False:
        return None
    if given is None:
        features = study_features(database, study)
        warn_of_missing(features.missing if features else [])
        return features
    items = studies.StoredItems(database, study)
    features = features_for(given, items, Progress())
    require_known(features, studies.StoredItems(database, study, with_retired=True))
    require_all(features, list(items))
    return features


def _result(database: Database, study: int, fit: PaldFit, space: FeatureSpace | None) -> Result:
    """The fit, with what a result needs for its names, its pictures, its report and its files."""
    items = studies.StoredItems(database, study)
    # A study in memory is gone once it is closed, and its result may be drawn after that.
    content = items if database.url.database else items.read_all()
    materials = Materials(content, survey_of(database, study), mode_of_outputs(database.path), space)
    with database.reading() as connection:
        texts, earlier = studies.item_texts(connection, study), studies.group_numbers(connection, study)
    return Result(fit, materials, texts=texts, earlier_groups=earlier)
