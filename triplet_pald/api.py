"""The calls that analyse: answers, a matrix or points in, and a `Result` out."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from triplet_pald.applications.item_texts import texts_by_item
from triplet_pald.disk.plain_files import names_a_study
from triplet_pald.errors import InputError
from triplet_pald.features import Features, FeatureSpace, column_names, warn_of_missing
from triplet_pald.fits.distances import Metric
from triplet_pald.fits.from_answers import AnalysisOptions
from triplet_pald.fits.from_distances import fit_distances, fit_points, fit_similarities, fit_table
from triplet_pald.fits.interface import Materials, PaldFit
from triplet_pald.fits.pooling import Sources
from triplet_pald.fits.with_features import fit_with_features
from triplet_pald.items import Item
from triplet_pald.progress import Progress
from triplet_pald.result import Result
from triplet_pald.triplets import Triplets

if TYPE_CHECKING:
    from triplet_pald.files.reading import Measures, ReadAnswers


def analyze(
    triplets: Any,
    *,
    features: Any = None,
    texts: Any = None,
    method: str = "auto",
    sources: Sources = None,
    camp: int | None = None,
    seed: int = 0,
    cluster: Any = None,
    **reading: Any,
) -> Result:
    """Find the groups in answers to "is the anchor closer to left or to right?".

    Parameters
    ----------
    triplets : Triplets, DataFrame, array or path
        The answers, in any form that `read_triplets` reads. A file that evidently holds a matrix or points
        is analysed as that, and a study's database as `Study.analyze` would.
    features : DataFrame, mapping, array, path or Oracle, optional
        A vector for each item, in any form that `Study.add_features` takes. They are a prior, which the
        answers overrule. Items that are numbered from 0 take those rows of an array, and items that only the
        features name are analysed too. By default an archive's or a study's own are used. False uses none.
    texts : list, dict, Series or path, optional
        The items' texts, in the items' order or by id, or a file that lists items. They give the groups
        keywords and names.
    method : {"auto", "exact", "local", "direct", "model"}
        "direct" takes the answers as they are, with ½ for open questions. "model" estimates each anchor's
        order, and how far to trust the result. "auto" is direct only where every question is answered or
        implied, without contradiction. "exact" refuses answers that leave an order open. "local" needs only
        each item's nearest items, as ``collect(strategy="local")`` finds them, and "auto" takes it for those.
    sources : str or list of str, optional
        Whose answers count: names, or "people", "functions" or "all". By default, everyone who is not
        excluded. People and functions are pooled only if you ask.
    camp : int, optional
        Count only one of the camps that the raters turn out to form, numbered from 1.
    seed : int
        The seed of the model's random numbers.
    cluster : distributed.Client, optional
        A Dask client to run the refits on.
    **reading
        The options of `read_triplets`.

    Returns
    -------
    Result

    Examples
    --------
    Each row gives an anchor, the item that is closer to it, and the item that is farther.

    >>> rows = [("cat", "dog", "eel"), ("dog", "cat", "eel"), ("eel", "dog", "cat")]
    >>> result = analyze(rows, columns=["anchor", "winner", "loser"])
    >>> result.exact, result.depths.round(2).to_dict()
    (True, {'cat': 0.58, 'dog': 0.58, 'eel': 0.33})
    """
    from triplet_pald.files.reading import read_triplets

    options = AnalysisOptions(method, sources, camp, seed, cluster)
    if not isinstance(triplets, str | os.PathLike):
        answers = read_triplets(triplets, **reading)
        return _analyze_answers(answers, options, features, texts, Materials(mode=answers.mode))
    if not names_a_study(triplets):
        from triplet_pald.files.reading import read_any

        return analyze_read(read_any(triplets, None, reading), options, features=features, texts=texts)

    from triplet_pald.study import Study

    if reading:
        raise InputError(
            f"{next(iter(reading))}= does not apply to a study. To choose among the studies in one database, "
            "use tp.Study(location, name).analyze()."
        )
    with Study(triplets, create=False) as study:
        result = study.analyze(
            features=features, method=method, sources=sources, camp=camp, seed=seed, cluster=cluster
        )
        return result.with_texts(texts)


def analyze_distances(matrix: Any, *, texts: Any = None, method: str = "auto", cluster: Any = None) -> Result:
    """Find the groups in a matrix of distances.

    Only the order of the distances counts. They need not be symmetric.

    Parameters
    ----------
    matrix : array, DataFrame or path
        A square matrix, SciPy's condensed form, or a file that `read_matrix` reads. A DataFrame's index
        names the items. Otherwise they are numbered from 0.
    texts : list, dict, Series or path, optional
        The items' texts, in the items' order or by id, or a file that lists items. They give the groups
        keywords and names.
    method : {"auto", "exact", "local"}
        "exact" follows the definition, in time that grows with the cube of the items. The groups do not wait
        for that. "local" looks only at each item's nearest items, and needs no n² memory. "auto" is exact up
        to 30,000 items.
    cluster : distributed.Client, optional
        A Dask client to work on.

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> line = np.array([0, 1, 2, 10, 11, 12])
    >>> analyze_distances(abs(line[:, None] - line)).communities.tolist()
    [1, 1, 1, 2, 2, 2]
    """
    return Result(fit_distances(matrix, cluster, method)).with_texts(texts)


def analyze_similarities(
    matrix: Any, *, texts: Any = None, method: str = "auto", cluster: Any = None
) -> Result:
    """Find the groups in a matrix in which larger means closer.

    Parameters
    ----------
    matrix : array, DataFrame or path
        In any form that `analyze_distances` takes. Every item is taken as closest to itself, whatever the
        diagonal holds.
    texts : list, dict, Series or path, optional
        The items' texts, in the items' order or by id, or a file that lists items. They give the groups
        keywords and names.
    method : {"auto", "exact", "local"}
        "exact" follows the definition, in time that grows with the cube of the items. The groups do not wait
        for that. "local" looks only at each item's nearest items, and needs no n² memory. "auto" is exact up
        to 30,000 items.
    cluster : distributed.Client, optional
        A Dask client to work on.

    Returns
    -------
    Result

    Examples
    --------
    >>> similarities = [[1, 0.9, 0.1, 0.2], [0.9, 1, 0.3, 0.1], [0.1, 0.3, 1, 0.8], [0.2, 0.1, 0.8, 1]]
    >>> analyze_similarities(similarities).communities.tolist()
    [1, 1, 2, 2]
    """
    return Result(fit_similarities(matrix, cluster, method)).with_texts(texts)


def analyze_points(
    points: Any,
    metric: Metric = "euclidean",
    *,
    texts: Any = None,
    method: str = "auto",
    cluster: Any = None,
    **metric_options: Any,
) -> Result:
    """Find the groups among points.

    Parameters
    ----------
    points : array, DataFrame or path
        A row for each item and a column for each feature. A DataFrame's index names the items. Otherwise
        they are numbered from 0.
    metric : str or callable
        Any metric of `scipy.spatial.distance`, or a function of two rows.
    texts : list, dict, Series or path, optional
        The items' texts, in the items' order or by id, or a file that lists items. They give the groups
        keywords and names.
    method : {"auto", "exact", "local"}
        "exact" follows the definition, in time that grows with the cube of the items. The groups do not wait
        for that. "local" looks only at each item's nearest items, and needs no n² memory. "auto" is exact up
        to 30,000 items.
    cluster : distributed.Client, optional
        A Dask client to work on.
    **metric_options
        Passed to the metric, such as `p=3` for "minkowski".

    Returns
    -------
    Result

    Examples
    --------
    >>> analyze_points([[0, 0], [0, 1], [5, 5], [5, 6]], "cityblock")
    <Result: 4 items form 2 groups.>
    """
    fit = fit_points(points, metric, cluster, method, **metric_options)
    return Result(fit, _materials_of_points(fit, points, metric, metric_options)).with_texts(texts)


def analyze_read(
    found: "ReadAnswers | Measures",
    options: AnalysisOptions,
    metric: str = "euclidean",
    *,
    features: Any = None,
    texts: Any = None,
) -> Result:
    """Analyse what `read_any` found in a file. `metric` applies if that is points."""
    from triplet_pald.files.reading import ReadAnswers

    if isinstance(found, ReadAnswers):
        given = found.features if features is None else features
        return _analyze_answers(found.triplets, options, given, texts, Materials(found.content, found.survey))
    has_features = features is not None and features is not False
    if options.sources or options.camp or options.method == "model" or has_features:
        raise InputError(
            f"The file holds {found.kind}, so --method model, --source, --camp and --features do not apply "
            "(method=, sources=, camp= and features= in Python)."
        )
    if found.kind == "points":
        return analyze_points(
            found.table, metric, texts=texts, method=options.method, cluster=options.cluster
        )
    return Result(fit_table(found.table, found.kind, options.cluster, options.method)).with_texts(texts)


def _analyze_answers(
    triplets: Triplets, options: AnalysisOptions, given: Any, texts: Any, materials: Materials
) -> Result:
    sets = []
    if isinstance(given, Features):
        sets = [given.on_items(triplets.items)]
        warn_of_missing(sets[0].missing)
    elif given is not None and given is not False:
        from triplet_pald.collect.distance_oracles import EmbeddingOracle
        from triplet_pald.collect.given_features import features_for, require_all

        shown = {name: materials.content.get(name, Item(name)) for name in triplets.items}
        if texts is not None and isinstance(given, EmbeddingOracle):
            named = texts_by_item(texts, pd.Index(triplets.items))
            shown |= {str(name): Item(str(name), text) for name, text in named.items()}
        features = features_for(given, shown, Progress(), ids_are_rows=True)
        require_all(features, triplets.items)
        if len(features.items) > len(triplets.items):
            triplets = triplets.on_items(features.items)
        sets = [features]
    fit, space = fit_with_features(triplets, options, sets)
    return Result(fit, replace(materials, feature_space=space)).with_texts(texts)


def _materials_of_points(fit: PaldFit, points: Any, metric: Metric, options: dict[str, Any]) -> Materials:
    assert fit.origin.features is not None
    columns = column_names(points, fit.origin.features.shape[1])
    return Materials(feature_space=FeatureSpace(metric, options, columns))
