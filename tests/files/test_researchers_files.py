"""Files in the shapes that researchers have. Whatever a message advises is tested by following it."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import triplet_pald as tp
from tests.files.samples import said, survey, whose
from triplet_pald.files.preview import preview
from triplet_pald.hashing import text_keys

LINE = pd.Series(
    {"ash": 0, "birch": 1, "cedar": 2.5, "fir": 4.5, "pine": 20, "yew": 21.2, "oak": 23, "elm": 26.1}
)
APART = pd.DataFrame(abs(LINE.to_numpy()[:, None] - LINE.to_numpy()), LINE.index, LINE.index)
ANSWERS = {
    # The number of answers, of checks and of raters, and the first triplet.
    "practice_in_stage_column.csv": (7, 0, 1, "yew birch ash"),
    "jspsych_keys_in_choices.json": (6, 0, 1, "cedar.png ash.png pine.png"),
    "next_target_columns.csv": (8, 0, 2, "ash.png birch.png pine.png"),
    "salmon_html_targets.csv": (8, 0, 1, "oak yew pine"),
    "code_1_numbered_items.csv": (40, 0, 1, "1 2 7"),
    "things_layout.tsv": (30, 0, 3, "4 3 7"),
    "triplets.mat": (30, 0, 1, "1 5 6"),
    "votes_parallel_lists.json": (40, 0, 1, "0 4 5"),
    "mturk_one_trial_a_row.csv": (6, 0, 2, "ash pine elm"),
    "odd_with_catch_rows.csv": (21, 3, 3, "14 17 12"),
    "chosen_pair_one_long_row.csv": (11, 0, 2, "yew pine fir"),
    "one_column_per_rater.txt": (30, 0, 3, "cedar ash yew"),
    "js6_key_press.csv": (6, 0, 1, "ash pine yew"),
    "odd_vote_counts_layout.tsv": (75, 0, 1, "142 114 121"),
    "cblearn_scipy_tensor.npz": (30, 0, 1, "0 2 7"),
    "ranked_clicks.csv": (4, 0, 1, "yew elm ash"),
}


@pytest.fixture
def inputs(shared_data):
    return shared_data.parent / "inputs"


def advised(path, **options):
    """The answers, read with the options that the preview proposes."""
    return tp.read_triplets(path, **preview(path, **options).options)


@pytest.mark.filterwarnings("ignore:.*left out 1 bad row")
@pytest.mark.parametrize("name", ANSWERS)
def test_answers_read_rightly_with_the_options_that_inspect_prints(inputs, cli, name):
    printed = cli("inspect", inputs / name).stdout.splitlines()[-1].strip()
    again = cli(
        "inspect", inputs / name, *([] if printed.startswith("None") else shlex.split(printed))
    ).stdout
    assert "Assumed" not in again
    assert re.search(rf"  {ANSWERS[name][0]} answers (\([^()]+\) )?on", again)
    read = advised(inputs / name)
    assert (read.answer_count, read.is_check.sum(), len(read.sources), said(read)[0]) == ANSWERS[name]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("points_with_numeric_rater.csv", "points"),
        ("similarities_number_header.csv", "similarities"),
        ("sparse_distances.npz", "distances"),
        ("phylip_square.dst", "distances"),
        ("pair_ratings_by_rater.csv", "similarities"),
    ],
)
def test_numbers_keep_the_two_ends_of_the_line_apart(inputs, name, kind):
    seen = preview(inputs / name)
    assert seen.kind == kind
    if kind == "points":
        table = tp.read_points(inputs / name, **seen.options)
    else:
        table = tp.read_matrix(inputs / name, kind, **seen.options)
    communities = getattr(tp, f"analyze_{kind}")(table).communities.tolist()
    assert len(communities) == 8
    assert not set(communities[:4]) & set(communities[4:])


def test_times_of_other_tools(inputs):
    turk = tp.read_triplets(inputs / "mturk_one_trial_a_row.csv")
    assert (turk.answered_at[0], turk.seconds[0]) == (np.datetime64("2024-03-05T18:00"), 10)
    assert tp.read_triplets(inputs / "two_digit_year.csv").answered_at[0] == np.datetime64("1999-12-25")
    assert tp.read_triplets(inputs / "next_target_columns.csv").answered_at[0] == np.datetime64(
        "2024-03-05T10:00:02.5"
    )


def test_json_between_other_marks_is_named(inputs, cli):
    assert "JSON between other marks" in cli("inspect", inputs / "jatos_wrapped.txt", status=2).stdout


@pytest.mark.parametrize(
    ("column", "practice", "main"),
    [("zzz", "Practice 1", "x"), ("is_practice", "TRUE", "FALSE"), ("prac_loop.thisN", "0", "")],
)
def test_practice_is_no_answer_wherever_its_label_is(saved, column, practice, main):
    path = saved(f"anchor,winner,loser,{column}\na,b,c,{practice}\nb,a,c,{main}\n")
    assert said(tp.read_triplets(path)) == ["b a c"]
    assert said(tp.read_triplets(path, where={column: practice})) == ["a b c"]


def test_practice_is_found_far_down_a_column_of_any_name(saved):
    path = saved("anchor,winner,loser,mode\n" + "b,a,c,real\n" * 300 + "a,b,c,Practice\n")
    assert said(tp.read_triplets(path)) == ["b a c"] * 300


def test_a_row_of_descriptions_under_the_header_is_no_answer(saved):
    header, answers = "anchor,winner,loser\n", "a,b,c\nb,c,d\nd,a,c\n" * 4
    path = saved(header + "(shown on top),(picked),(not picked)\n" + answers)
    with pytest.raises(tp.TripletPaldError, match=r"line 2: only this row has .* a second header"):
        tp.read_triplets(path)
    with pytest.warns(UserWarning, match="left out 1 bad row"):
        assert list(tp.read_triplets(path, skip_bad_rows=True).items) == list("abcd")
    assert len(tp.read_triplets(saved(header + answers + "x,y,z\n"))) == 13
    # Where most items occur once, the first row is nothing unusual.
    assert len(tp.read_triplets(saved(header + "".join(f"a{k},b{k},c{k}\n" for k in range(30))))) == 30


def test_an_item_called_practice_labels_nothing(saved):
    assert len(tp.read_triplets(saved("anchor,winner,loser,cue\npractice,b,c,practice\n"))) == 1


def test_unused_raters_phases_and_items_are_told_of(saved, cli):
    path = saved("anchor,winner,loser,phase,coder_no\na,b,c,one,1\nb,a,c,two,2\nc,a,b,three,2\n")
    with (
        pytest.warns(UserWarning, match="--where phase=VALUE"),
        pytest.warns(match="--columns source=coder_no"),
    ):
        tp.read_triplets(path)
    kept = tp.read_triplets(path, columns={"source": "coder_no"}, where={"phase": ["one", "three"]})
    assert (said(kept), whose(kept)) == (["a b c", "c a b"], ["1", "2"])
    assert "1 filtered out" in cli("inspect", path, "--where", "phase=one", "--where", "phase=two").stdout
    three = {"first": "item1", "second": "item2", "third": "item3"}
    with pytest.warns(UserWarning, match="item4 may hold further items"):
        tp.read_triplets(saved("item1,item2,item3,item4,odd\na,b,c,d,a\n"), columns=three)


def test_answers_about_more_items_keep_their_triplets_together(saved):
    odd = tp.read_triplets(saved("item1,item2,item3,item4,odd\na,b,c,d,d\n"))
    assert sorted(said(odd)) == ["a b d", "a c d", "b a d", "b c d", "c a d", "c b d"]
    nearest = tp.read_triplets(saved("target,option1,option2,option3,choice\nx,a,b,c,b\n"))
    assert said(nearest) == ["x b a", "x b c"]
    two_of_four = tp.read_triplets(saved('ref,opt1,opt2,opt3,opt4,ranking\nx,a,b,c,d,"c,a"\n'))
    assert sorted(said(two_of_four)) == ["x a b", "x a d", "x c a", "x c b", "x c d"]
    assert odd.answer_count == nearest.answer_count == two_of_four.answer_count == 1


def test_a_trial_that_shows_an_item_twice_is_a_check(saved):
    checks = tp.read_triplets(saved("a,b,c,odd\nx,x,y,y\ny,x,x,x\n"))
    assert (said(checks), len(checks)) == (["x x y", "x y x"], 0)


def test_skipping_leaves_no_biased_remnant(saved):
    most = saved("anchor,winner,loser\na,b,c\na,b,\nb,c,\n")
    one_side = saved("anchor,left,right,choice\n" + "a,b,c,left\n" * 5 + "a,b,c,rechts\n" * 4, "side.csv")
    for path, fault in ((most, "no fair sample"), (one_side, "--codes")):
        with pytest.raises(tp.TripletPaldError, match=fault) as refused:
            tp.read_triplets(path, skip_bad_rows=True)
        assert "--skip-bad-rows" not in str(refused.value)
    assert len(tp.read_triplets(one_side, codes={"rechts": "right"})) == 9


def test_a_row_of_personal_data_is_never_shown_as_the_header(saved):
    rows = "ann@example.org,Ann,x,y\nbob@example.org,Bob,y,x,z\n"
    for header in ("", "mail,who,p,q\n"):
        with pytest.raises(tp.TripletPaldError, match="'mail'" if header else "no header") as refused:
            tp.read_triplets(saved(header + rows))
        assert "example.org" not in str(refused.value)


def test_psychopy(saved):
    text = (
        "target,left,right,intro.keys,key_resp.keys,key_resp.rt,trials.thisN,participant,psychopyVersion,\n"
        ",,,space,,,,p1,2024.1,\na,b,c,,f,0.8,0,p1,2024.1,\nb,a,c,,j,1.5,1,p1,2024.1,\nc,a,b,,None,,2,p1,2024.1,\n"
    )
    read = advised(saved(text))
    assert (said(read), read.seconds.tolist()) == (["a b c", "b c a"], [0.8, 1.5])


def test_mturk_with_several_trials_in_a_row(saved):
    text = "WorkerId,Input.q1,Input.a1,Input.b1,Input.q2,Input.a2,Input.b2,Answer.p1,Answer.p2\n"
    columns = {"anchor": "Input.q*", "left": "Input.a*", "right": "Input.b*", "choice": "Answer.p1+Answer.p2"}
    read = tp.read_triplets(saved(text + "w,x,y,z,y,z,x,left,right\n"), columns=columns)
    assert (said(read), whose(read)) == (["x y z", "y x z"], ["w", "w"])


def test_jatos_results_with_mixed_runs(saved):
    def run(start, **first):
        pages = [{"stimulus": "Hello", **first}, {"stimulus": "a", "choices": ["b", "c"], "response": 1}]
        return [page | {"trial_type": "x", "time_elapsed": start + n} for n, page in enumerate(pages)]

    parts = [
        {"consent": True},
        run(90, subject="ann"),
        [],
        {"trials": run(50)},
        {"subject": "bob", "data": run(9)},
    ]
    read = tp.read_triplets(saved("\n".join(map(json.dumps, parts)), "results.txt"))
    assert said(read) == ["a c b"] * 3
    assert [name[:4] for name in whose(read)] == ["ann", "run-", "bob"]


def test_matlab_r_and_npz(tmp_path):
    import rdata

    names, table = LINE.index.to_numpy(str), survey(9).iloc[:, :5]
    scipy.io.savemat(tmp_path / "d.mat", {"D": APART.to_numpy(), "names": names.astype(object), "n": 8})
    np.savez(tmp_path / "d.npz", D=APART.to_numpy(), names=names)
    rdata.write_rds(tmp_path / "d.rds", APART.reset_index(drop=True))
    for name in ("d.mat", "d.npz", "d.rds"):
        pd.testing.assert_frame_equal(tp.read_matrix(tmp_path / name), APART, check_names=False)
    rdata.write_rda(
        tmp_path / "a.rda", {"answers": table.astype(pd.StringDtype("python")), "seed": 1}, compression="xz"
    )
    assert said(tp.read_triplets(tmp_path / "a.rda")) == said(tp.read_triplets(table))
    np.savez(tmp_path / "two.npz", near=APART.to_numpy(), far=2 * APART.to_numpy())
    with pytest.raises(tp.TripletPaldError, match="--sheet"):
        tp.read_matrix(tmp_path / "two.npz")
    assert tp.read_matrix(tmp_path / "two.npz", sheet="far").iloc[0, 1] == 2


@pytest.mark.parametrize(
    "text",
    [
        "3\nred oak   0 1\n  4\nelm 1 0 5\nyew 4 5 0\n",
        "  3\nred oak\nelm  1\nyew  4 5\n",
        "3\nred oak 0.0 1.0\n4.0\nelm 1.0 0.0\n5.0\nyew 4.0 5.0\n0.0\n",
        "3\nred oak 1 4\nelm 5\nyew\n",
        "3\nred oak   0.0 1.0 4.0\nwhite pine1.0 0.0 5.0\nyew       4.0 5.0 0.0\n",
    ],
)
def test_phylip_wrapped_or_triangular(saved, text):
    assert tp.read_matrix(saved(text, "d.phy")).loc["red oak"].tolist() == [0, 1, 4]


@pytest.mark.parametrize("header", [",a,a,b", ",a,a.1,b"])
def test_repeated_labels_are_numbered(saved, header):
    with pytest.warns(UserWarning, match="repeats names"):
        read = tp.read_matrix(saved(header + "\na,0,1,4\na,1,0,5\nb,4,5,0\n"))
    assert read.loc["b"].to_dict() == {"a": 4, "a.1": 5, "b": 0}


def test_ratings_of_a_pair_are_averaged_over_raters(saved):
    text = "subject,item1,item2,rating,rt\n1,10,2,1,9\n1,2,3,2,9\n1,3,10,3,9\n2,2,10,5,9\n"
    assert tp.read_matrix(saved(text), "similarities").loc["2"].dropna().to_dict() == {"3": 2, "10": 3}


def test_sparse_matrices_in_memory(inputs):
    near = scipy.sparse.load_npz(inputs / "sparse_distances.npz")
    assert tp.analyze_distances(near).communities.tolist() == tp.analyze_distances(APART).communities.tolist()
    assert tp.analyze_points(near).depths.equals(tp.analyze_points(near.toarray()).depths)
    assert len(tp.from_cblearn(scipy.sparse.load_npz(inputs / "cblearn_scipy_tensor.npz"))) == 30


def test_a_numeric_id_is_no_coordinate_in_a_frame_either():
    frame = pd.DataFrame({"x": LINE.to_numpy(), "item_id": [700, 1, 500, 3, 300, 5, 100, 7]})
    assert tp.analyze_points(frame).depths.tolist() == tp.analyze_points(LINE).depths.tolist()
    with pytest.raises(tp.TripletPaldError, match="'worker_id' holds ids"):
        tp.analyze_points(frame[["x"]].assign(worker_id=[1, 2] * 4))


def test_zero_is_a_tie_only_when_said():
    queries = [[0, 1, 2], [1, 0, 2]]
    with pytest.raises(tp.TripletPaldError, match="ties=True"):
        tp.from_cblearn(queries, [1, 0])
    assert said(tp.from_cblearn(queries, [1, 0], ties=True)) == ["0 1 2", "1 0=2"]


def test_integer_ids_are_in_numeric_order(saved):
    files = [
        saved(f"anchor,winner,loser\n{row}\n", f"{n}.csv") for n, row in enumerate(["10,9,100", "2,10,1"])
    ]
    assert tp.read_triplets(files[0]).items == ("9", "10", "100")
    with tp.Study() as study, tp.Study() as other:
        study.import_answers(files)
        other.add_items({10, 9, 100, 2, 1})
        assert tp.read_triplets(files).items == tuple(study.items) == tuple(other.items)
        assert list(study.items) == ["1", "2", "9", "10", "100"]


def test_a_condition_is_the_raters_only_if_it_does_not_vary(tmp_path):
    table = survey(8, people=2).assign(condition=["size", "colour"] * 4)
    with tp.Study() as study:
        study.import_answers(table)
        study.export(tmp_path / "a.csv")
    assert [source.condition for source in tp.read_triplets(tmp_path / "a.csv").sources] == ["size", "colour"]
    with pytest.warns(UserWarning, match="--where condition"):
        varying = tp.read_triplets(table.assign(condition=list("aaaabbbb")))
    assert [source.condition for source in varying.sources] == [None, None]


def test_a_study_keeps_the_items_under_which_it_first_had_a_table(inputs):
    salmon, by_next = pd.read_csv(inputs / "salmon_html_targets.csv"), inputs / "next_target_columns.csv"
    by_index = pd.read_csv(by_next).filter(regex="^(?!target|timestamp)")
    marked_up = salmon[["head_html", "winner_html", "loser_html", "puid", "response_time"]].set_axis(
        ["anchor", "winner", "loser", "source", "seconds"], axis=1
    )
    for first, again in ((by_index, by_next), (marked_up, salmon)):
        with tp.Study() as study:
            assert [study.import_answers(table).added for table in (first, again)] == [8, 0]


def test_the_hash_of_ids_is_the_one_that_studies_have_stored():
    texts = ["", "7", "12345678", "586062841da9ca7930290330b8436a74", "é猫"]
    assert text_keys([text.encode() for text in texts]).tolist() == [
        1760245841805064774,
        639464881952108352,
        7496632694068917282,
        1247467557094226170,
        1757955028360307634,
    ]


def test_inspect_asks_for_the_roles(saved, cli):
    replies = "y\ncloser\np\nq\nr\ns\nt\n0=right,1=left\n"
    shown = cli("inspect", saved("p,q,r,s,t\nash,birch,elm,1,p1\n"), "--ask", input=replies).stdout
    assert "p1: ash is closer to birch than to elm" in shown
    assert shown.endswith("--columns anchor=p,left=q,right=r,choice=s,source=t --codes 0=right,1=left\n")


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(["a,b,c", '"a\nz",b,c', "a,b,c,", "a,b", "a,b,c,d", ""]), max_size=6))
def test_uneven_rows_keep_their_order_and_their_lines(tmp_path_factory, rows):
    path, rows = tmp_path_factory.mktemp("rows") / "a.csv", ["anchor,winner,loser", *rows, *["b,c,a"] * 6]
    path.write_text("\n".join(rows))
    seen = preview(path, skip_bad_rows=True)
    bad = [n for n, row in enumerate(rows) if row in ("a,b", "a,b,c,d")][:5]
    lines = [f"line {len(chr(10).join(rows[: n + 1]).split(chr(10)))}:" for n in bad]
    assert all(line in seen.notes[0] for line in lines)
    assert f"{sum(row.endswith((',b,c', ',b,c,')) for row in rows) + 6} choices" in seen.accounts[0]


def test_a_dist_of_r_keeps_its_labels(saved):
    # R's text serialisation of the values 1, 4 and 5 with the attributes Labels and class.
    labels = "1026 1 262153 6 Labels 16 3 262153 3 ash 262153 3 elm 262153 3 yew"
    text = f"A 2 262912 131840 782 3 1 4 5 {labels} 1026 1 262153 5 class 16 1 262153 4 dist 254 "
    read = tp.read_matrix(saved(text.replace(" ", "\n"), "d.rds"))
    assert read.loc["yew"].to_dict() == {"ash": 4, "elm": 5, "yew": 0}


def test_pairs_are_never_taken_for_a_condensed_matrix(saved):
    text = '"","source","target","weight"\n"1","b","c",5\n"2","a","c",4\n"3","a","b",1\n'
    assert tp.read_matrix(saved(text)).loc["a"].to_dict() == {"a": 0, "b": 1, "c": 4}


def test_a_first_row_with_a_gap_is_no_header(saved):
    with pytest.raises(tp.TripletPaldError, match="line 2, column 'kg': the number is missing"):
        tp.read_points(saved("item,kg\ncat,NA\ndog,20\neel,1\nfox,7\n"))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("subject,target,img_left,img_right,key\n1,a,b,c,j\n1,b,a,c,f\n", "a c b"),
        ("ref,A,B,resp\nx,y,z,B\ny,x,z,A\n", "x z y"),
        ("item1,item2,item3,most_similar,least_similar\na,b,c,b,a\n", "b c a"),
        ("w1,w2,w3,ann,bob\na,b,c,a,b\nb,c,d,d,d\n", "b c a"),
        ('trial_type,time_elapsed,stimulus,choices,response\nx,1,Which is odd?,"a,b,c",0\n', "b c a"),
    ],
)
def test_other_shapes_are_asked_about_and_the_advice_reads_them(saved, text, first):
    with pytest.raises(tp.TripletPaldError, match="--columns"):
        tp.read_triplets(saved(text))
    assert said(advised(saved(text)))[0] == first


def test_points_with_a_class_are_not_proposed_as_answers(saved):
    seen = preview(saved("x,y,label\n0.1,0.2,1\n0.3,0.1,1\n5.1,5.2,2\n5.5,5.1,2\n"))
    assert (seen.kind, seen.flags) == ("points", "")


def test_a_table_that_gains_raters_and_a_few_rows_is_asked_about():
    table = survey(40).iloc[:, :5]
    with tp.Study() as study:
        study.import_answers(table[:37].drop(columns="source"))
        with pytest.raises(tp.TripletPaldError, match="--overlap"):
            study.import_answers(table)


def test_a_jatos_archive_is_read_as_its_plain_export(saved, tmp_path):
    trial = {"trial_type": "x", "time_elapsed": 9, "stimulus": "a", "choices": ["b", "c"], "response": 1}
    saved(json.dumps({"data": [{"studyId": 1}]}), "all/metadata.json")
    saved(json.dumps({"consent": True}), "all/study_result_1/comp-result_1/data.txt")
    for run in (1, 2):
        saved(
            json.dumps([trial | {"subject": run}]), f"all/study_result_{run}/comp-result_{run + 1}/data.txt"
        )
    packed = Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")).rename(tmp_path / "a.jrzip")
    for path in (tmp_path / "all", packed):
        read = tp.read_triplets(path)
        assert (said(read), whose(read)) == (["a c b"] * 2, ["1", "2"])


def test_jatos_results_read_once_the_other_marks_are_removed(inputs, saved):
    bare = re.sub(r"\[\w+---|---end\]", "", (inputs / "jatos_wrapped.txt").read_text())
    assert whose(tp.read_triplets(saved(bare, "results.txt"), columns={"source": "id"})) == ["s1"] * 6


def test_key_codes_of_jspsych_6_are_proposed_by_hand(saved):
    text = "trial_type,time_elapsed,target,left,right,key_press\nx,1,a,b,c,74\nx,2,b,a,c,70\n"
    assert preview(saved(text)).flags == "--codes 70=left,74=right"
    assert said(advised(saved(text))) == ["a c b", "b a c"]


def test_a_column_of_codes_is_not_passed_over_for_the_order_of_three_items(saved):
    seen = preview(path := saved("A,B,C,eval,worker\n1,2,7,1,w\n4,3,7,0,w\n2,1,4,1,v\n"))
    assert "choice=eval" in seen.flags and "--codes" in seen.problem
    assert said(advised(path, codes={1: "left", 0: "right"})) == ["1 2 7", "4 7 3", "2 1 4"]


def test_a_rating_after_each_trial_is_no_answer(saved):
    trials = [("a", "b,c"), ("b", "d,a"), ("c", "a,d"), ("d", "c,b")]
    rows = "".join(f'x,1,{anchor},"{options}",0\nx,2,Sure,"yes,no",1\n' for anchor, options in trials)
    read = tp.read_triplets(saved("trial_type,time_elapsed,stimulus,choices,response\n" + rows))
    assert (read.items, len(read)) == (tuple("abcd"), 4)


def test_ids_that_a_spreadsheet_wrote_with_exponents(saved):
    assert said(tp.read_triplets(saved("anchor,winner,loser\n4E+00,12,7\n1.2E+01,4,7\n"))) == [
        "4 12 7",
        "12 4 7",
    ]


@pytest.mark.parametrize(
    "change", [lambda table: table.assign(remarks="seen"), lambda table: table.iloc[:, ::-1]]
)
def test_a_triangle_keeps_its_header_above_a_row_with_no_number(saved, change):
    lower = APART.where(np.tri(8, k=-1, dtype=bool)).reset_index(names="item")
    pd.testing.assert_frame_equal(tp.read_matrix(saved(change(lower))), APART, check_names=False)


@pytest.mark.parametrize(
    ("text", "advice", "first"),
    [
        ("anchor;winner;loser;seconds\na;b;c;1.234\n", "--decimal .", "a b c"),
        ("anchor,winner,loser\na,b,c\nA,c,b\n", "--similar-names merge", "a b c"),
        ("anchor,winner,loser,n\na,b,c,2\n", "--columns count=n", "a b c"),
        ("anchor,winner,loser,timestamp\na,b,c,01/02/2024\n", "--day-first", "a b c"),
        ("anchor,winner,loser,coder\na,b,c,1\na,c,b,2\n", "--columns source=coder", "a b c"),
        ("anchor,winner,loser\na,b,c\na,b,b\n", "--skip-bad-rows", "a b c"),
        ("x,y,z\nash,elm,oak\nelm,oak,ash\n", "first,second,odd", "ash elm oak"),
        ("anchor,winner,loser\né,b,c\n".encode("cp1252"), "--encoding cp1252", "é b c"),
    ],
)
def test_advice_can_be_typed_as_it_is_given(saved, cli, tmp_path, text, advice, first):
    seen = preview(path := saved(text))
    assert advice in " ".join([seen.problem or "", *seen.guesses, *seen.notes])
    options = advice.split() if advice[0] == "-" else ["--columns", advice]
    assert advice not in cli("import", tmp_path / "s.db", path, *options).stderr
    with tp.Study(tmp_path / "s.db") as study:
        assert said(study.triplets())[0] == first


def test_a_header_of_numeric_ids_is_no_point(inputs):
    assert tp.read_points(inputs / "similarities_number_header.csv").shape == (8, 8)


def test_the_right_answer_in_psychopy_is_not_the_one_given(saved):
    text = "trials.thisN,target,left,right,correct_response,slider.response\n0,a,b,c,left,right\n"
    assert said(tp.read_triplets(saved(text))) == ["a c b"]


def test_a_question_that_is_asked_often_is_no_page_of_buttons(saved):
    assert len(tp.read_triplets(saved("anchor,options,choice\n" + "a,b;c,b\n" * 4 + "d,e;f,e\n"))) == 5
