import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

import triplet_pald as tp
from tests.files.samples import survey

POINTS = np.random.default_rng(0).normal(size=(10, 2))
FULL = squareform(pdist(POINTS))
NAMES = ["007", "NA", "red fox", "d", "e", "f", "g", "h", "i", "j"]
NAMED = pd.DataFrame(FULL, NAMES, NAMES)
BELOW = np.tri(10, k=-1, dtype=bool)
IN_R = ["X007", "NA.", "red.fox", *NAMES[3:]]


def ragged(rows, names=None):
    return "\n".join(",".join([*([names[n]] if names else []), *map(str, row)]) for n, row in enumerate(rows))


NAMED_FORMS = {
    "full": NAMED.to_csv(),
    "title": "Distances\n\n" + NAMED.to_csv(sep=";", decimal=",", index_label="item"),
    "header only": NAMED.to_csv(index=False),
    "names only": NAMED.to_csv(header=False),
    "other order": NAMED.iloc[:, ::-1].to_csv(),
    "write.table": NAMED.to_csv(sep=" ", index_label=False, header=IN_R),
    "title, spaces": "A title " * 9 + "\n" + NAMED.to_csv(sep=" ", index_label=False, header=IN_R),
    "lower": NAMED.where(~BELOW.T).to_csv(),
    "upper, no diagonal": NAMED.where(BELOW.T).to_csv(na_rep="NA"),
    "lower, zeros above": NAMED.where(BELOW, 0).to_csv(),
    "print(dist)": NAMED.where(BELOW).iloc[1:, :-1].to_csv(),
    "lower, ragged": ragged([FULL[n, : n + 1] for n in range(10)], NAMES),
    "lower, ragged, no diagonal": ragged([FULL[n, :n] for n in range(10)], NAMES),
    "upper, no diagonal, names only": NAMED.where(BELOW.T).to_csv(header=False),
    "print(dist), no corner": ragged([NAMES[:-1], *([NAMES[n], *FULL[n, :n]] for n in range(1, 10))]),
    "pairs": NAMED.where(BELOW.T).stack().dropna().to_csv(header=["distance"], index_label=["a", "b"]),
}
BARE_FORMS = {
    "full": ragged(FULL),
    "counted columns": pd.DataFrame(FULL).to_csv(index=False),
    "counted both": pd.DataFrame(FULL).to_csv(),
    "write.csv": pd.DataFrame(FULL, range(1, 11), [f"V{n + 1}" for n in range(10)]).to_csv(),
    "lower": ragged([FULL[n, : n + 1] for n in range(10)]),
    "lower, no diagonal": ragged([FULL[n, :n] for n in range(1, 10)]),
    "upper, ragged": ragged([FULL[n, n:] for n in range(10)]),
    "savetxt with a comment": "# made by us\n" + ragged(FULL).replace(",", " "),
    "condensed row": ragged([pdist(POINTS)]),
    "condensed column": ragged(pdist(POINTS)[:, None]),
    "condensed by R": pd.DataFrame({"x": pdist(POINTS)}, range(1, 46)).to_csv(),
}


@pytest.mark.parametrize("form", NAMED_FORMS)
def test_named_matrices(saved, cli, form):
    path = saved(NAMED_FORMS[form])
    pd.testing.assert_frame_equal(tp.read_matrix(path), NAMED, check_names=False, check_exact=True)
    assert "as distances" in cli("analyze", path).stderr


@pytest.mark.parametrize("form", BARE_FORMS)
def test_bare_matrices(saved, form):
    np.testing.assert_array_equal(tp.read_matrix(saved(BARE_FORMS[form])), FULL)


def test_a_small_triangle_has_no_header(saved):
    assert tp.read_matrix(saved("1\n4,5\n")).to_numpy()[2].tolist() == [4, 5, 0]


def test_whole_numbers_stay_exact(saved):
    big = 2**60
    assert tp.read_matrix(saved(f"0\n{big},0\n{big + 1},1,0\n")).to_numpy()[0].tolist() == [0, big, big + 1]
    assert tp.read_matrix(saved("0,1,2\n1,0,1\n2,1,0\n")).shape == (3, 3)
    assert list(tp.read_matrix(saved("id,5,6,7\n5,0,1,2\n6,1,0,1\n7,2,1,0\n")).index) == ["5", "6", "7"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (",a,b,c\na,0,1,2\nb,1,0,x\nc,2,3,0\n", "line 3, column 'c': 'x' is not a number"),
        (",a,b,c\na,0,1,2\nb,1,0\nc,2,3,0\n", "b and c is missing"),
        (",a,b,c\na,0,1,2\nb,1,0,3\nd,2,3,0\n", "answers.csv: .*the row 'd' has no column"),
        (",a,A,c\na,0,1,2\nA,1,0,3\nc,2,3,0\n", "case or spacing"),
        (",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\nTotal,3,4,5\n", "line 5.*totals"),
        ("0;1.234;20\n1.234;0;30\n20;30;0\n", "--decimal"),
        ("x,0.5,1.5\n0.5,0,2.5\n1.5,2.5,0\n", "'x' is not a number"),
        ("1\n2\n3\n4\n", "no condensed matrix"),
    ],
)
def test_flaws_are_named(saved, text, fault):
    with pytest.raises(tp.TripletPaldError, match=fault):
        tp.read_matrix(saved(text))


def test_similarities_are_noticed(saved, cli):
    expected = json.loads(cli("analyze", saved(NAMED.to_csv()), "--json").stdout)["depths"]
    path = saved(np.exp(-NAMED).to_csv())
    assert json.loads(cli("analyze", path, "--json").stdout)["depths"] == expected
    assert "--as similarities" in cli("analyze", path, "--as", "distances", status=2).stderr
    for path in (
        saved(np.exp(-NAMED).where(FULL > 0, 0).to_csv()),
        saved(np.exp(-NAMED).where(BELOW).to_csv(), "b.csv"),
    ):
        assert "Cannot tell" in cli("analyze", path, status=2).stderr
        assert "looks like similarities" in cli("analyze", path, "--as", "distances").stderr
        assert json.loads(cli("analyze", path, "--as", "similarities", "--json").stdout)["depths"] == expected


def test_points(saved, tmp_path):
    frame = pd.DataFrame(POINTS, pd.Index(NAMES, name="item"), ["x", "y"])
    pd.testing.assert_frame_equal(tp.read_points(saved(frame.to_csv())), frame, check_exact=True)
    assert tp.read_points(saved(frame.set_axis(range(10, 20)).to_csv(index_label="id"))).index[0] == "10"
    with pytest.warns(UserWarning, match="left out"):
        assert tp.read_points(saved(frame.assign(species="fox").to_csv())).shape == (10, 2)
    np.save(tmp_path / "p.npy", POINTS)
    for path in (tmp_path / "p.npy", saved(ragged(POINTS)), saved(pd.DataFrame(POINTS), "counted.csv")):
        np.testing.assert_array_equal(tp.read_points(path), POINTS)


@pytest.mark.parametrize(
    "text", ["0,1,2\n1,2,3\n3,0,1\n2,1,0\n", "i,j,k,t\n0,1,2,.5\n1,2,3,.1\n3,0,1,.2\n2,1,0,.7\n1,0,2,.3"]
)
def test_what_may_be_triplets_is_not_taken_for_points(saved, cli, text):
    assert "--columns" in cli("analyze", saved(text), status=2).stderr


@pytest.mark.parametrize(
    "name", ["eight-points", "sixteen-points", "varying-density", "languages", "cultures", "aggregation"]
)
def test_reference_sets_from_the_command_line(shared_data, cli, name):
    folder = shared_data / "reference" / name
    (path,) = (path for path in folder.glob("*.csv") if not path.name.startswith("expected"))
    found = json.loads(cli("analyze", path, "--json").stdout)
    items = pd.read_csv(folder / "expected_items.csv", index_col=0)
    np.testing.assert_allclose(
        [found["depths"][item] for item in items.index], items.depth, rtol=0, atol=1e-12
    )
    ties = pd.read_csv(folder / "expected_strong_ties.csv")
    assert {frozenset((tie["a"], tie["b"])) for tie in found["strong_ties"]} == set(
        map(frozenset, ties.iloc[:, :2].values)
    )


def test_analyze_creates_no_study_and_refuses_idle_options(saved, cli, tmp_path):
    assert "no study" in cli("analyze", tmp_path / "typo.db", status=2).stderr
    assert not list(tmp_path.iterdir())
    assert (
        "--metric"
        in cli("analyze", saved(survey()), "--as", "triplets", "--metric", "cosine", status=2).stderr
    )
    assert "no camp 2" in cli("analyze", saved(survey()), "--camp", 2, "--method", "direct", status=2).stderr
    assert "--method model" in cli("analyze", saved(NAMED.to_csv()), "--method", "model", status=2).stderr


def test_a_matrix_loads_no_heavy_library(saved):
    script = "import sys; from triplet_pald.cli import main; main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "analyze", saved(NAMED.to_csv())]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert not {"sqlalchemy", "matplotlib", "flask", "openpyxl", "PIL"} & set(loaded)


def test_what_r_and_pandas_write_is_analysed_from_python_as_it_is(saved):
    points = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)).round(4), range(1, 10))
    expected = tp.analyze_points(points)
    distances = pd.DataFrame(cdist(points, points), list("abcdefghi"), list("abcdefghi"))
    pairs = distances.stack().reset_index().set_axis(["Var1", "Var2", "Freq"], axis=1)
    for result in (
        tp.analyze_points(pd.read_csv(saved(points.to_csv(), "r.csv"))),
        tp.analyze_points(saved(points.to_csv(index_label="id"), "id.csv")),
        tp.analyze(saved(distances.to_csv(), "d.csv")),
        tp.analyze_distances(saved(pairs.set_axis(pairs.index + 1).to_csv(), "pairs.csv")),
    ):
        np.testing.assert_allclose(result.depths, expected.depths)
    with pytest.raises(tp.TripletPaldError, match="cohesion matrix"):
        tp.analyze(saved(expected.cohesion.to_csv(), "C.csv"))
    with pytest.raises(tp.TripletPaldError, match="cannot be read as R"):
        tp.read_matrix(saved(gzip.compress(b"X\n\0\0\0\3\0\4"), "d.rds"))


def test_distances_given_as_similarities_are_noticed(saved):
    with pytest.warns(UserWarning, match="looks like distances"):
        tp.analyze_similarities(saved(NAMED.to_csv()))


def test_a_dist_that_r_wraps_five_to_a_line(saved):
    values = pdist(np.arange(9)[:, None] ** 2)
    text = "\n".join(" ".join(map(str, values[start : start + 5])) for start in range(0, 36, 5))
    np.testing.assert_array_equal(tp.read_matrix(saved(text, "d.txt")), squareform(values))
