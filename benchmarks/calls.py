"""The time of every public function, on the two studies of `benchmarks.commands`.

A result's parts are read in turn from one result, so a row includes whatever it is the first to need.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import triplet_pald as tp
from benchmarks.commands import SIZES, prepare
from benchmarks.common import show, timed

Calls = Iterator[tuple[str, Callable[[], object]]]

TABLES = (
    "communities subcommunities strong_ties depths cohesion depth_intervals firmness possible_changes raters"
)
TABLES += " camps quality item_table coordinates is_continuum outlier_scores representatives"
METHODS = (
    "summary to_dict methods graph layout plot plot_depths plot_cohesion plot_distances plot_raters to_html"
)


def of_files(folder: Path) -> Calls:
    points, triplets = np.load(folder / "points.npy"), tp.read_triplets(folder / "answers.csv")
    distances = cdist(points, points)
    pd.DataFrame(distances).to_csv(folder / "distances.csv")
    yield "read_triplets", partial(tp.read_triplets, folder / "answers.csv")
    yield "write_triplets", partial(tp.write_triplets, triplets, folder / "again.csv")
    yield "to_cblearn, from_cblearn", lambda: tp.from_cblearn(tp.to_cblearn(triplets))
    yield "read_matrix", partial(tp.read_matrix, folder / "distances.csv")
    yield "read_points", partial(tp.read_points, folder / "points.npy")
    yield "analyze_points", lambda: tp.analyze_points(points).item_table
    yield "analyze_distances", lambda: tp.analyze_distances(distances).item_table
    yield "analyze_similarities", lambda: tp.analyze_similarities(-distances).item_table


def of_a_study(folder: Path, study: tp.Study) -> Calls:
    points = np.load(folder / "points.npy")
    distances = cdist(points, points).tolist()
    yield "add_items", partial(study.add_items, folder / "items.txt")
    yield "import_answers", partial(study.import_answers, folder / "answers.csv")
    yield "triplets", study.triplets
    yield "export", partial(study.export, folder / "archive.zip")
    yield "analyze", study.analyze
    yield "status", study.status
    yield from of_a_result(folder, study.analyze(), tp.analyze_points(points))
    first = study.sources[0].name
    yield "exclude, restore", lambda: (study.exclude(first, "a trial"), study.restore(first))
    yield "erase", partial(study.erase, first)
    yield "undo_import", study.undo_import
    yield "collect by_vectors", partial(study.collect, tp.by_vectors(points), progress=False)
    by_pairs = tp.by_distance(lambda a, b: distances[int(a)][int(b)])
    yield "collect by_distance", partial(study.collect, by_pairs, progress=False)


def of_a_result(folder: Path, result: tp.Result, exact: tp.Result) -> Calls:
    yield from ((name, partial(getattr, result, name)) for name in TABLES.split())
    yield from ((name, getattr(result, name)) for name in METHODS.split())
    yield "focus, plot_focus", partial(result.plot_focus, "0", "1")
    yield "save", partial(result.save, folder / "out")
    yield "compare", partial(result.compare, exact)
    yield (
        "predict, 10,000",
        partial(result.predict, *np.random.default_rng(0).choice(result.items, (3, 10_000))),
    )
    yield "spread_labels", partial(result.spread_labels, {"0": "a", "1": "b"})
    yield "spread_ratings", partial(result.spread_ratings, {"0": 0, "1": 1})
    yield "place", partial(result.place, "new", lambda anchor, left, right: min(left, right))


def main() -> None:
    matplotlib.use("agg")
    matplotlib.rcParams["figure.max_open_warning"] = 0
    columns = {}
    # The small study runs twice, since its first run loads the libraries.
    for size, (n, answers) in [next(iter(SIZES.items())), *SIZES.items()]:
        with tempfile.TemporaryDirectory() as name, tp.Study(Path(name, "study.db")) as study:
            prepare(folder := Path(name), n, answers)
            parts = (of_files(folder), of_a_study(folder, study))
            columns[size] = {name: timed(call)[0] for calls in parts for name, call in calls}
    show("Seconds", pd.DataFrame(columns).rename_axis("call"))


if __name__ == "__main__":
    main()
