"""Files that could be read in two ways. Each is read rightly, or gets a question whose answer reads it."""

import json

import numpy as np
import pytest
import scipy.io

import triplet_pald as tp
from tests.files.samples import said, survey, whose
from triplet_pald.files.preview import preview


def advised(path, **options):
    return tp.read_triplets(path, **preview(path, **options).options)


def with_column(title, cells, separator=";"):
    rows = [["anchor", "winner", "loser", title], *(["a", "b", "c", f'"{cell}"'] for cell in cells)]
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cells", [("1,234", "0,5"), ("1.234", "0.5"), ("1,234", "0,500"), ("+1,234", ",5")])
def test_another_cell_tells_the_decimal_mark(saved, cells, separator):
    assert tp.read_triplets(saved(with_column("seconds", cells, separator))).seconds.tolist() == [1.234, 0.5]


@pytest.mark.parametrize("cell", ["1,234.5", "1.234,5", "1 234,5", "1'234.5"])
def test_thousands_are_parted_in_any_way(saved, cell):
    assert tp.read_triplets(saved(with_column("seconds", [cell]))).seconds.tolist() == [1234.5]


def test_a_comma_between_commas_is_asked_about(saved):
    path = saved(with_column("seconds", ["1,234", "7"], ","))
    with pytest.raises(tp.TripletPaldError, match=r"1,234.*--decimal"):
        tp.read_triplets(path)
    assert [tp.read_triplets(path, decimal=mark).seconds[0] for mark in ".,"] == [1234, 1.234]
    with pytest.raises(tp.TripletPaldError, match="'1,5', which is not a number"):
        tp.read_triplets(saved(with_column("seconds", ["1,5", "7"])), decimal=".")


@pytest.mark.parametrize(
    "cells",
    [
        ("01/02/2024", "13/02/2024"),
        ("2/1/24", "2/13/24"),
        ("Thu 01/02/2024", "Tue 13/02/2024"),
        ("01.02.2024", "03.02.2024"),
        ("2024/02/01 12:00 AM", "13/02/2024"),
    ],
)
def test_a_column_of_dates_has_one_order(saved, cells):
    read = tp.read_triplets(saved(with_column("timestamp", cells)))
    assert read.answered_at[0] == np.datetime64("2024-02-01")


def test_a_few_dates_in_doubt_cost_no_answers(saved):
    path = saved(with_column("timestamp", ["01/01/2024", "01/01/2024", "02/01/2024"]))
    with pytest.warns(UserWarning, match="line 4.*--day-first"):
        assert len(tp.read_triplets(path, skip_bad_rows=True)) == 3
    assert tp.read_triplets(path, day_first=False).answered_at[2] == np.datetime64("2024-02-01")


@pytest.mark.parametrize(
    ("title", "cells", "advice"),
    [
        ("blk", ["training", "test"], "--where blk="),
        ("type", ["catch", "main"], "--where type="),
        ("is_catch", [1, 0], "--where is_catch="),
        ("ID", [1, 1, 2, 2], "--columns source=ID"),
    ],
)
def test_a_column_that_may_part_the_rows_is_told_of(saved, title, cells, advice):
    assert advice in preview(saved(with_column(title, cells))).notes[0]


def test_a_second_column_of_raters_is_told_of(saved):
    path = saved("source,worker_id,anchor,winner,loser\nmturk,ann,a,b,c\nmturk,bob,a,c,b\n")
    assert "--columns source=worker_id" in preview(path).notes[0]
    assert not preview(path, columns={"source": "worker_id"}).notes


def test_a_positive_is_no_winner_beside_a_response(saved):
    path = saved("anchor,positive,negative,response\na,b,c,c\nb,a,c,a\n")
    with pytest.raises(tp.TripletPaldError, match="--columns winner=positive"):
        tp.read_triplets(path)
    assert said(advised(path)) == ["a c b", "b a c"]
    assert said(tp.read_triplets(path, columns={"winner": "positive"})) == ["a b c", "b a c"]


def test_two_columns_of_answers_that_differ_are_asked_about(saved):
    path = saved("target,left,right,answer,response\na,b,c,left,right\nb,a,c,left,left\n")
    with pytest.raises(tp.TripletPaldError, match="'answer', 'response'"):
        tp.read_triplets(path)
    assert said(tp.read_triplets(path, columns={"choice": "response"})) == ["a c b", "b a c"]
    assert said(tp.read_triplets(saved("target,left,right,choice,response\na,b,c,c,1\n"))) == ["a c b"]


def test_a_count_that_numbers_the_rows_is_asked_about(saved):
    with pytest.raises(tp.TripletPaldError, match="--columns count= "):
        tp.read_triplets(path := saved(with_column("count", range(1, 6))))
    assert len(tp.read_triplets(path, columns={"count": None})) == 5


TURK = "WorkerId,Input.ref,Input.a,Input.b,"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("left,center,right,response\n" + "a,b,c,b\nc,a,b,c\na,c,b,b\n" * 3, "a c b"),
        ("A,B,X,response\nb,c,a,B\na,c,b,A\n", "a c b"),
        ("a,b,c,c\nb,a,c,a\n", "a c b"),
        ("a,b,c,a\nb,a,c,c\n", "b c a"),
        ("anchor,left,right,rater1,rater2\na,b,c,right,left\n", "a c b"),
        ("anchor,left,right,ann,bob\na,b,c,c,b\n", "a c b"),
        ('stim1,stim2,stim3,chosen_pair\na,b,c,"b,c"\n', "b c a"),
        ("stim1,stim2,stim3,most_similar1,most_similar2\na,b,c,b,c\n", "b c a"),
        ("ref1,a1,b1,ref2,a2,b2,pick1,pick2\na,b,c,b,c,a,right,left\n", "a c b"),
        ("target,item1,item2,item3,response\n" + "+,a,b,c,a\n+,b,c,a,a\n+,c,a,b,a\n" * 2, "b c a"),
        ('trial_type,time_elapsed,stimulus,response\nx,1,"[1,2,3]",1\nx,2,"[2,1,3]",0\n', "1 3 2"),
        (TURK + "Answer.a.on,Answer.b.on\nw,a,b,c,false,true\n", "a c b"),
        (TURK + "Answer.label\nw,a,b,c,Image 2\nw,b,a,c,Image 1\n", "a c b"),
        (TURK + 'Answer.taskAnswers\nw,a,b,c,"[{""q"":{""left"":false,""right"":true}}]"\n', "a c b"),
        ('trial_type,time_elapsed,stimulus,choices,response\nx,1,,"a,b,c",0\n', "b c a"),
    ],
)
def test_the_proposed_options_read_every_row(saved, text, first):
    assert "skip_bad_rows" not in preview(path := saved(text)).options
    assert said(advised(path))[0] == first


def test_true_and_false_beside_triplets_are_not_passed_over(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=[[0, 1, 2], [1, 0, 2]], y=[False, True])
    assert "--codes" in preview(path).problem
    assert said(advised(path, codes={"true": "left", "false": "right"})) == ["0 2 1", "1 0 2"]


def test_triplets_in_the_columns_of_a_matlab_array(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"T": [[1.0, 2, 3, 4], [2, 1, 4, 3], [3, 4, 1, 2]]})
    assert said(advised(path)) == ["1 2 3", "2 1 4", "3 4 1", "4 3 2"]


def test_trials_within_a_raters_object_take_only_the_rater(saved):
    trials = [{"head": "a", "winner": "b", "loser": "c"}]
    people = [{"participant": name, "count": 9, "reference": "x", "trials": trials} for name in "pq"]
    for document, raters in ((people, ["p", "q"]), (people[0], ["p"])):
        read = tp.read_triplets(saved(json.dumps(document), "a.json"))
        assert (said(read), whose(read)) == (["a b c"] * len(raters), raters)


@pytest.mark.parametrize(
    "text",
    [
        "1 2 1\n1 3 4\n2 3 5\n2 1 1\n",
        "item1,item2,r1,r2\n1,2,0,2\n1,3,4,\n2,3,5,5\n",
        "item1,item2,Human (mean),1,2\n1,2,1,0,2\n1,3,4,4,4\n2,3,5,5,5\n",
        "rater,phase,item1,item2,distance\np,practice,1,2,9\np,main,1,2,1\np,main,1,3,4\np,main,2,3,5\n",
        "3\nSample 1\nSample 2 1\nSample 3 4 5\n",
    ],
)
def test_other_lists_of_pairs(saved, text):
    assert tp.read_matrix(saved(text)).to_numpy().tolist() == [[0, 1, 4], [1, 0, 5], [4, 5, 0]]


def test_a_phylip_square_that_lacks_a_value_is_no_triangle(saved):
    with pytest.raises(tp.TripletPaldError, match="missing"):
        tp.read_matrix(saved("3\nash 0 1 4\nelm 1 0\nyew 4 5 0\n"))


@pytest.mark.filterwarnings("ignore:.*were left out")
@pytest.mark.parametrize(
    ("header", "row"),
    [("no,x,y", "{n},{x},7"), ("", "{n},{x},7"), ("x,y,cluster", "{x},7,1"), ("8,2", "item{n},{x},7")],
)
def test_numbers_of_rows_and_classes_are_no_coordinates(saved, header, row):
    text = "\n".join([header, *(row.format(n=n, x=n * n + 0.5) for n in range(1, 9))])
    assert tp.read_points(saved(text)).to_numpy().tolist() == [[n * n + 0.5, 7] for n in range(1, 9)]


def test_an_x_that_counts_off_is_a_coordinate(saved):
    assert tp.read_points(saved("x,y,z\n" + "".join(f"{n},0.5,7\n" for n in range(9)))).shape == (9, 3)


def test_points_between_thousands_are_suspected_beside_hundreds(saved):
    with pytest.raises(tp.TripletPaldError, match=r"1\.395.*--decimal"):
        tp.read_triplets(path := saved(with_column("rt", ["1.395", "616"], "\t")))
    assert tp.read_triplets(path, decimal=",").seconds.tolist() == [1.395, 0.616]
    assert tp.read_triplets(saved(with_column("rt", ["1.395", "2"], "\t"))).seconds.tolist() == [1.395, 2]


def test_a_time_in_excels_days_is_exact(saved):
    read = tp.read_triplets(saved(with_column("timestamp", ["45356.3958333333"])))
    assert read.answered_at[0] == np.datetime64("2024-03-05T09:30")


def test_votes_with_a_point_are_proposed_as_votes(saved):
    path = saved("c1,c2,c3,c1_votes,c2_votes,c3_votes\na,b,c,2.0,0.0,NaN\n")
    assert said(advised(path)) == ["b c a", "c b a"] * 2


def test_three_pictures_are_the_items_only_where_most_trials_show_them(saved):
    def trial(stimulus, choices):
        return {"trial_type": "x", "time_elapsed": 1, "stimulus": stimulus, "choices": choices, "response": 0}

    example = trial("<img src='a.png'><img src='b.png'><img src='c.png'>", ["this", "that"])
    assert said(advised(saved(json.dumps([example]), "a.json"))) == ["a.png b.png c.png"]
    run = [example, trial("x.png", ["y.png", "z.png"]), trial("y.png", ["z.png", "x.png"])]
    assert said(tp.read_triplets(saved(json.dumps(run), "b.json"))) == [
        "x.png y.png z.png",
        "y.png z.png x.png",
    ]


@pytest.mark.parametrize("title", ["least_similar", "farther", "loser", "p_left"])
def test_nothing_is_proposed_that_would_turn_the_answers_round(saved, title):
    cell = "0.5" if title == "p_left" else "c"
    seen = preview(saved(f"anchor,left,right,{title}\na,b,c,{cell}\nb,a,c,{cell}\n"))
    assert seen.problem and not seen.flags


def test_sides_are_not_taken_on_trust_beside_a_column_of_positions(saved):
    seen = preview(saved("target,stim1,stim2,stim1_pos,response\na,b,c,right,left\n"))
    assert "stim1 was taken to be on the left" in seen.notes[0]


def test_pairs_are_not_read_against_their_title_or_across_conditions_in_silence(saved):
    pairs = "".join(f"{a},{b},{abs(ord(a) - ord(b))}\n" for a in "abcd" for b in "abcd")
    assert preview(saved("one,two,similarity\n" + pairs)).flags == "--as similarities"
    twice = "".join(f"p,{kind},{row}\n" for kind in ("size", "hue") for row in pairs.split())
    assert "--where condition=" in preview(saved("rater,condition,one,two,distance\n" + twice)).notes[0]


def test_stacked_matrices_are_taken_one_at_a_time(saved):
    rows = ["a,0,1,4", "b,1,0,5", "c,4,5,0"]
    path = saved("subject,item,a,b,c\n" + "".join(f"{rater},{row}\n" for rater in "12" for row in rows))
    assert tp.read_matrix(path, **preview(path).options).loc["c"].tolist() == [4, 5, 0]


def test_a_run_keeps_its_name_whether_or_not_its_practice_is_read(saved):
    rows = 'x,5,practice,a,"b,c",0\nx,9,main,b,"a,c",1\n'
    path = saved("trial_type,time_elapsed,part,stimulus,choices,response\n" + rows)
    with tp.Study() as study:
        assert study.import_answers(path, where={"part": ["practice", "main"]}).added == 2
        assert study.import_answers(path).added == 0
    assert whose(tp.read_triplets(path)) == whose(tp.read_triplets(path, where={"part": "main"}))


def test_a_table_that_gains_raters_and_loses_its_practice_is_asked_about():
    table = survey(40).iloc[:, :5]
    with tp.Study() as study:
        study.import_answers(table.drop(columns="source"))
        with pytest.raises(tp.TripletPaldError, match="--overlap"):
            study.import_answers(table[4:])
