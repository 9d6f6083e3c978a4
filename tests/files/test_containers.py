import gzip
import io
import weakref
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import triplet_pald as tp
from tests.files.samples import said, survey, whose
from triplet_pald.files.output.encoders import SUFFIXES, write_graphml
from triplet_pald.files.output.writing import write_pages, write_table

AWKWARD = [
    "=1+1",
    "'=1+1",
    "+cmd",
    "-2+3",
    "@SUM(A1)",
    "-7",
    "007",
    "NA",
    "1.0",
    'a,"b"',
    "x;y\nz",
    "#N/A",
    "猫",
]


@pytest.mark.parametrize(
    "suffix", [*SUFFIXES, ".CSV.GZ", ".jsonl.gz", ".xlsx.zip", ".parquet.gz", ".npy.zip"]
)
def test_every_container_gives_back_what_was_written(tmp_path, suffix):
    triplets = tp.read_triplets(survey(names=AWKWARD).replace({"p0": "=evil()", "'=1+1": "''=1+1"}))
    assert set(triplets.items) == set(AWKWARD)
    tp.write_triplets(triplets, tmp_path / f"out{suffix}")
    back = tp.read_triplets(tmp_path / f"out{suffix}")
    assert (said(back), whose(back)) == (said(triplets), whose(triplets))
    for column in ("choice", "seconds", "answered_at", "reason"):
        np.testing.assert_array_equal(getattr(back, column), getattr(triplets, column))


name = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from("'=-\",;\t\r\n")
)


@settings(max_examples=40)
@given(
    st.lists(name.map(str.strip).filter(bool), min_size=3, max_size=3, unique=True),
    st.sampled_from([".csv", ".tsv", ".json"]),
)
def test_any_name_comes_back_unchanged(tmp_path_factory, names, suffix):
    path = tmp_path_factory.mktemp("names") / f"out{suffix}"
    tp.write_triplets(triplets := tp.Triplets.of(names, [0, 1], [1, 2], [2, 0], [0, 1]), path)
    assert said(tp.read_triplets(path, similar_names="keep")) == said(triplets)


def test_no_cell_is_a_formula(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-x", "\tx"], "n": -1.5}, pd.Index(["+i"] * 4, name="item"))
    write_table(frame, tmp_path / "t.csv")
    write_table(frame, tmp_path / "t.xlsx")
    assert (tmp_path / "t.csv").read_text().splitlines()[:2] == ["item,'=a,n", "'+i,'=1+1,-1.5"]
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert [cell.value for cell in cells[:6]] == ["item", "=a", "n", "+i", "=1+1", -1.5]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_result_tables_keep_gaps_and_every_digit(tmp_path, suffix):
    names = pd.Index(["item", "b", "c"], name="item")
    matrix = pd.DataFrame([[0, 0.1 + 0.2, 1 / 3], [2 / 3, 0, 1e-20], [7.0, 0.7, 0]], names, list(names))
    write_table(matrix, path := tmp_path / f"m{suffix}")
    np.testing.assert_allclose(tp.read_matrix(path), matrix, rtol=1e-15 if suffix == ".xlsx" else 0)
    gaps = pd.DataFrame({"community": pd.array([1, None, 2], "Int64"), "why": ["x", None, "y"]}, names)
    for frame in (gaps, gaps[:0]):
        write_table(frame, path)
        assert path.stat().st_size or (suffix == ".jsonl" and frame.empty)


def test_a_failed_write_leaves_the_old_file(saved, tmp_path):
    path = saved("old", "t.xlsx")
    with pytest.raises(tp.TripletPaldError, match="cannot hold"):
        write_table(pd.DataFrame({"a": ["bell\a"]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    for wrong in ("t.docx", "no/folder.csv"):
        with pytest.raises(tp.TripletPaldError, match=wrong):
            write_table(pd.DataFrame({"a": [1]}), tmp_path / wrong)


def test_graphml_opens_again(tmp_path):
    graph = nx.Graph()
    graph.add_node("<a&b>", community=np.int64(1), depth=np.float32(0.5))
    graph.add_node("c\x01", community=pd.NA)
    graph.add_edge("<a&b>", "c\x01", weight=0.25)
    write_graphml(graph, tmp_path / "g.graphml")
    back = nx.read_graphml(tmp_path / "g.graphml")
    assert back.nodes["<a&b>"] == {"label": "<a&b>", "name": "<a&b>", "community": 1, "depth": 0.5}
    assert list(back.edges(data="weight")) == [("<a&b>", "c\\x01", 0.25)]


@pytest.mark.parametrize("orient", ["records", "columns", "split", "index", "table"])
def test_json_as_pandas_writes_it(saved, orient):
    path = saved(survey().to_json(orient=orient, date_format="iso"), "a.json")
    assert said(tp.read_triplets(path)) == said(tp.read_triplets(survey()))


def test_the_sheet_with_answers_is_found(tmp_path):
    for sheets in (["Data"], ["Data", "More"]):
        with pd.ExcelWriter(tmp_path / f"{len(sheets)}.xlsx") as book:
            pd.DataFrame({"Notes": ["Collected in March"]}).to_excel(book, sheet_name="Notes")
            for sheet in sheets:
                survey(9).to_excel(book, sheet_name=sheet, startrow=3, startcol=2)
    assert (
        len(tp.read_triplets(tmp_path / "1.xlsx"))
        == len(tp.read_triplets(tmp_path / "2.xlsx", sheet="More"))
        == 9
    )
    with pytest.raises(tp.TripletPaldError, match="--sheet"):
        tp.read_triplets(tmp_path / "2.xlsx")


def test_other_encodings_are_asked_for(saved):
    path = saved("anchor,winner,loser\na,b,c\ncafé,b,c\n".encode("cp1252"))
    with pytest.raises(tp.TripletPaldError, match=r"line 3.*--encoding"):
        tp.read_triplets(path)
    assert "café" in tp.read_triplets(path, encoding="cp1252").items


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as bundle:
        for member, content in members.items():
            bundle.writestr(member, content)
    return packed.getvalue()


def test_a_zip_of_overlapping_exports_holds_each_answer_once(saved):
    members = {
        "a.csv": survey()[:80].to_csv(),
        "b.csv": survey()[40:].to_csv(),
        "__MACOSX/._a.csv": "x",
        "README.txt": "x",
    }
    assert said(tp.read_triplets(saved(zipped(**members), "all.zip"))) == said(tp.read_triplets(survey()))


def test_a_file_that_swells_is_refused(saved):
    filler = b"a" * (100 << 20)
    bombs = {
        "a.csv.gz": gzip.compress(filler[: 1 << 20]) * 10_000,
        "a.zip": zipped(**{"a.csv": filler}),
        "a.xlsx": zipped(**{"[Content_Types].xml": filler}),
    }
    for file, content in bombs.items():
        with pytest.raises(tp.TripletPaldError, match="swells past the limit"):
            tp.read_triplets(saved(content, file))


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.zip", ".xlsx", ".json", ".jsonl", ".parquet", ".npy"])
def test_a_file_cut_short_gets_a_message(tmp_path, saved, suffix):
    tp.write_triplets(tp.read_triplets(survey()), path := tmp_path / f"a{suffix}")
    for length in (0, 5, path.stat().st_size // 2 - 9):
        with pytest.raises(tp.TripletPaldError, match="cut"):
            tp.read_triplets(saved(path.read_bytes()[:length], f"cut{suffix}"))


@pytest.mark.parametrize("suffix", [".npy", ".xlsx", ".npy.gz", ".xlsx.gz"])
def test_later_pages_may_have_longer_text_and_gaps(tmp_path, suffix):
    pages = [
        pd.DataFrame({"name": ["a"], "n": [1]}),
        pd.DataFrame({"name": [None, "longer"], "n": [0.5, None]}),
    ]
    write_pages(iter(pages), path := tmp_path / f"t{suffix}")
    data = io.BytesIO(gzip.decompress(path.read_bytes()) if suffix.endswith("gz") else path.read_bytes())
    back = pd.DataFrame(np.load(data)) if "npy" in suffix else pd.read_excel(data).fillna({"name": ""})
    assert list(back["name"]) == ["a", "", "longer"]
    np.testing.assert_array_equal(back["n"], [1, 0.5, np.nan])


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_a_page_is_let_go_before_the_next_but_one(tmp_path, suffix):
    held = []

    def pages():
        for number in range(5):
            assert sum(page() is not None for page in held) <= 2
            held.append(weakref.ref(values := np.arange(3.0) + number))
            yield pd.DataFrame({"n": values}, copy=False)

    write_pages(pages(), tmp_path / f"t{suffix}")
    assert len(held) == 5


def test_too_many_rows_for_a_workbook_are_refused(tmp_path):
    with pytest.raises(tp.TripletPaldError, match="1,048,576 rows"):
        write_table(pd.DataFrame({"n": np.arange(1 << 20)}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "spelled",
    [
        lambda text: text,
        lambda text: "A title\n\n" + text.replace(",", ";"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
        lambda text: '"' + text.replace(",", '", "').replace("\n", '"\n"')[:-1],
    ],
)
def test_a_file_of_many_blocks_reads_as_its_table_does(saved, spelled):
    rows, names = np.arange(120_000), np.array([f"a-picture-with-a-long-name-{n}.png" for n in range(9)])
    table = pd.DataFrame({"anchor": names[rows % 4], "winner": names[4 + rows % 3], "loser": names[8]})
    table["seconds"] = rows / 8
    path = saved(spelled(table.to_csv(index=False)))
    read, expected = tp.read_triplets(path), tp.read_triplets(table)
    assert read.items == expected.items
    for column in ("anchor", "left", "right", "choice", "seconds"):
        assert np.array_equal(getattr(read, column), getattr(expected, column))


@pytest.mark.parametrize(
    ("line", "message"), [("a,\0,c", "NUL"), ('a,"b,c', "never closed"), ("a,b,b", "both")]
)
def test_a_fault_at_the_end_of_a_large_file_is_named_by_its_line(saved, line, message):
    path = saved("anchor,winner,loser\n" + f"{'a' * 90},b,c\n" * 100_000 + line + "\n")
    with pytest.raises(tp.TripletPaldError, match=f"line 100002.*{message}"):
        tp.read_triplets(path)
