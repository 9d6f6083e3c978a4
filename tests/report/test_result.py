import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import triplet_pald as tp
from triplet_pald.engine.strong_ties import StrongTies
from triplet_pald.files.table_bundle import SNAPSHOT
from triplet_pald.fits.interface import Origin, PaldFit
from triplet_pald.groups.affinity import Affinity
from triplet_pald.triplets import Source

LINE = [0, 1, 2, 10, 11, 12, 40]
TABLES = [name for name, member in vars(tp.Result).items() if isinstance(member, property) and member.__doc__]


def spoil(value):
    if isinstance(value, list):
        value.clear()
    elif isinstance(value, pd.Index):
        value.name = "spoilt"
    elif isinstance(value, pd.Series | pd.DataFrame) and len(value):
        value.iloc[:] = value.iloc[::-1].to_numpy()
        value.index.name = "spoilt"


def test_changing_what_a_result_returns_does_not_change_the_result(survey):
    before, summary = {name: repr(getattr(survey, name)) for name in TABLES}, survey.summary()
    assert {"communities", "cohesion", "raters", "items", "strong_ties"} <= set(TABLES)
    for name in TABLES:
        spoil(getattr(survey, name))
    survey.communities.array[:] = 1
    assert {name: repr(getattr(survey, name)) for name in TABLES} == before
    assert survey.summary() == summary


def test_members_takes_nothing_a_number_or_any_grouping():
    result = tp.analyze_points(LINE)
    assert result.members() == result.members(result.communities) == {1: [1, 0, 2], 2: [4, 3, 5]}
    assert result.members(2) == result.members(np.int64(2)) == [4, 3, 5]
    assert result.members(3) == [6]
    assert result.members(result.communities[[5, 4, 0]]) == {2: [4, 5]}
    with pytest.raises(tp.TripletPaldError, match="no group 4: the main groups are numbered 1 to 3"):
        result.members(4)
    with pytest.raises(tp.TripletPaldError, match="a group's number"):
        result.members("communities")


def test_there_are_no_members_without_structure(noise):
    assert noise.members() == {}
    with pytest.raises(tp.TripletPaldError, match="no group 1"):
        noise.members(1)


def test_the_cubic_step_waits_until_it_is_needed():
    result = tp.analyze_points(LINE)
    assert result.fit.orders.support[0, :7].tolist() == list(range(7))
    assert "engine" not in vars(result.fit)
    assert result.threshold > 0
    assert "engine" in vars(result.fit)


class SparseFit(PaldFit):
    """Two pairs of items, known by their strong ties alone."""

    method, exact, threshold = "sparse", False, 0.1
    strong_ties = StrongTies(np.array([0, 2]), np.array([1, 3]), np.array([0.2, 0.4]))
    depths = np.full(4, 0.5)
    strongest_mutual_cohesion = np.array([0.2, 0.2, 0.4, 0.4])
    cohesion = focus = predict = pair_distances = complete_orders = None

    affinity = Affinity(csr_array(np.eye(4, dtype=np.float32)[[1, 0, 3, 2]]), np.arange(1, 5))
    neighbours_among = None

    def farness_among(self, positions):
        return 1.0 * (positions[:, None] // 2 != positions // 2)

    def weak_ties(self, per_item):
        return np.array([1]), np.array([2]), np.array([0.05])


def test_a_fit_without_a_dense_matrix_gives_a_whole_result():
    result = tp.Result(SparseFit(Origin(pd.Index(list("abcd"), name="item"), "points", "It is a test.")))
    assert result.members() == {1: ["a", "b"], 2: ["c", "d"]}
    assert result.outlier_scores.tolist() == [-1, -1, -3, -3]
    assert result.spread_labels({"a": "x", "d": "y"}).tolist() == list("xxyy")
    assert "4 items form 2 groups." in result.to_html()
    assert len(result.plot().collections) > 2


def test_analysing_a_study_by_its_file_loses_none_of_its_answers(tmp_path):
    path = tmp_path / "s.db"
    count = "import sys, triplet_pald as tp; s = tp.Study(sys.argv[1]); print(len(s.triplets())); s.close()"

    def answers_seen_by_another_process():
        return int(
            subprocess.run([sys.executable, "-c", count, path], capture_output=True, check=True).stdout
        )

    with tp.Study(path) as study:
        study.import_answers({"head": list("abc"), "winner": list("bab"), "loser": list("cca")})
        assert tp.analyze(path).summary() == study.analyze().summary()
        assert answers_seen_by_another_process() == 3
        study.import_answers({"head": ["d"], "winner": ["a"], "loser": ["b"]}, answered_by="later")
        assert answers_seen_by_another_process() == 4
    with pytest.raises(tp.TripletPaldError, match="sheet= does not apply to a study"):
        tp.analyze(path, sheet="first")
    with pytest.raises(tp.TripletPaldError, match=r"missing\.db"):
        tp.analyze(tmp_path / "missing.db")
    assert not (tmp_path / "missing.db").exists()


def test_a_study_that_was_analysed_by_its_file_still_shows_its_texts(tmp_path):
    with tp.Study(tmp_path / "s.db") as study:
        study.add_items({"a": "an otter", "b": "a beaver", "c": "a heron"})
        study.import_answers({"head": list("abc"), "winner": list("bab"), "loser": list("cca")})
    assert "an otter" in tp.analyze(tmp_path / "s.db").to_html()


def test_no_folder_of_this_machine_is_saved(survey, tmp_path):
    triplets = survey.fit.triplets.followed_by(survey.fit.origin.excluded)
    sources = [
        *triplets.sources[:-2],
        Source("PLATFORM9999", exclusion="see /home/ada/private/notes.txt"),
        Source("/home/ada/models/minilm", "function"),
    ]
    paths = tuple(str(tmp_path / "pictures" / f"{number}.png") for number in range(len(triplets.items)))
    result = tp.analyze(replace(triplets, items=paths, sources=tuple(sources)), sources="all")
    saved = {path.name: path.read_bytes() for path in result.save(tmp_path)}
    with zipfile.ZipFile(tmp_path / SNAPSHOT) as snapshot:
        saved |= {name: snapshot.read(name) for name in snapshot.namelist()}
    assert tuple(result.item_table.index) == paths
    assert tp.load(tmp_path).main_groups.equals(result.main_groups.rename(result.short_ids))
    assert b"minilm" in saved["report.html"]
    assert b"minilm" in saved["raters.csv"]
    assert b"see notes.txt" in saved["raters.csv"]
    for content in [*saved.values(), json.dumps(result.to_dict()).encode()]:
        assert b"/home/ada" not in content
        assert str(tmp_path).encode() not in content


def test_counted_votes_are_described_as_so_many_answers():
    sources = [Source(name) for name in "pqr"]
    columns = (list("abc"), [0, 1, 2], [1, 0, 1], [2, 2, 0], 0)
    counted = tp.Triplets.of(*columns, sources=sources, source=[0, 1, 2], count=[5, 7, 30])
    result, expanded = tp.analyze(counted), tp.analyze(counted.one_row_per_vote())
    assert result.answer_counts.tolist() == [42, 42, 42]
    assert "a median of 7 each" in result.methods()
    assert (result.summary(), result.methods()) == (expanded.summary(), expanded.methods())


def test_a_rehearsal_refuses_an_unknown_kind_of_rater():
    with pytest.raises(tp.TripletPaldError, match="not 'ranks'"):
        tp.rehearse(items=10, groups=2, judges_by="ranks")
