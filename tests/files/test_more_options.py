"""Files of answers that have more than two options. Each row is one answer, with its options as shown."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

import triplet_pald as tp
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.files.preview import preview


def given(triplets):
    """Each answer as "kind anchor: options > picks"."""
    answers, names = triplets.answers(), np.array([*triplets.items, ""])
    return [
        f"{AnswerKind(kind).label} {names[anchor]}: {''.join(names[options])} > {''.join(names[picks])}"
        for kind, anchor, options, picks in zip(
            answers.kind, answers.anchor, answers.options, answers.picked_items, strict=True
        )
    ]


PSYCHOPY = "trials.thisN,stim1,stim2,stim3,stim4,mouse.clicked_name\n,,,,,[]\n"
JSPSYCH = "trial_type,time_elapsed,stimulus,choices,response\n"
FILES = {
    "item1,item2,item3,item4,odd\nd,a,c,b,c\n": ["odd-one-out : dacb > c"],
    "item1,item2,item3,item4,odd\nd,a,c,b,c\nb,a,c,,a\n": ["odd-one-out : dacb > c", "odd-one-out : bac > a"],
    "w1,w2,w3,w4,response\nd,a,c,b,4\nb,a,c,d,1\n": ["odd-one-out : dacb > b", "odd-one-out : bacd > b"],
    "a,b,odd\nz,y,x\n": ["odd-one-out : xyz > x"],
    "c1,c2,c3,c4,c1_votes,c2_votes,c3_votes,c4_votes\nz,y,x,w,1,0,0,1\n": [
        "odd-one-out : zyxw > z",
        "odd-one-out : zyxw > w",
    ],
    "a,b,c,most_central\nz,x,y,x\n": ["most-central : zxy > x"],
    'options,odd\n"[""d"",""a"",""c""]",a\n': ["odd-one-out : dac > a"],
    "target,option1,option2,option3,choice\nx,c,a,b,a\n": ["nearest x: cab > a"],
    "query,options,nearest\nx,d;c;a;b,b;c\nx,a;b;c,c\n": ["nearest x: dcab > bc", "nearest x: abc > c"],
    "query,options,ranking\nx,c|a|b,b|c|a\nx,b|a,a|b\n": ["ranked x: cab > bca", "closer x: ba > a"],
    "ref,s1,s2,s3,pick1,pick2\nx,c,a,b,b,c\nc,a,b,x,x,\n": ["ranked x: cab > bc", "ranked c: abx > x"],
    "ref,stim1,stim2,stim3,clicks\nx,c,a,b,\"['stim3', 'stim1']\"\n": ["ranked x: cab > bc"],
    'ref,stim1,stim2,stim3,order\nx,c,a,b,"[2, 0, 1]"\n': ["ranked x: cab > bca"],
    'ref,stim1,stim2,stim3,response\nx,c,a,b,"[""b"",""a""]"\n': ["ranked x: cab > ba"],
    "ref,opt1,opt2,opt3,choice1,choice2\nx,c,a,b,3,1\nx,a,b,c,2,3\n": [
        "ranked x: cab > bc",
        "ranked x: abc > bc",
    ],
    PSYCHOPY + "0,d,a,c,b,['stim2']\n": ["odd-one-out : dacb > a"],
    JSPSYCH + 'x,1,Go on?,"Yes,No",0\nx,2,x,"c,a,b",2\nx,3,a,"x,c,b",0\nx,4,b,"c,a,x",1\n': [
        "nearest x: cab > b",
        "nearest a: xcb > x",
        "nearest b: cax > a",
    ],
}


@pytest.mark.parametrize("text", FILES)
def test_a_row_is_one_answer_in_a_study_and_its_export(saved, tmp_path, text):
    seen = preview(path := saved(text))
    assert seen.problem is None
    with tp.Study() as study:
        assert study.import_answers(path, **seen.options).added == len(FILES[text])
        study.export(tmp_path / "out.csv")
        assert given(study.triplets()) == given(tp.read_triplets(tmp_path / "out.csv")) == FILES[text]
        again = study.import_answers(tmp_path / "out.csv")
    assert (again.added, again.accounts[0].counts["choices"]) == (0, len(FILES[text]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b,c,d,odd,rater\nw,x,y,z,y,p1\n", "p1: of w, x, y and z, y is the odd one out"),
        ("a,b,c,central\nx,y,z,y\n", "of x, y and z, y is the most central"),
        ("ref,options,ranking\nw,x;y;z,z;x\n", "of x, y and z, the nearest to w are z, then x"),
        ("ref,options,nearest\nw,x;y;z,z;x\n", "of x, y and z, the nearest to w are z and x"),
    ],
)
def test_inspect_tells_each_kind_in_words(saved, text, words):
    assert preview(saved(text)).examples == [words]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("x,a,b,c,a;a", "picks an option twice"),
        ("x,a,a,c,c;a", "shows an option twice"),
        ("x,a,b,c,a;yew", "'yew', not one of the options"),
        ("x,a,,c,a;c", "opt2 is empty"),
        ("x,a,b,c,['a'", "damaged list"),
    ],
)
def test_an_impossible_ranking_is_named_by_its_line(saved, row, fault):
    with pytest.raises(tp.TripletPaldError, match=f"line 4: .*{fault}"):
        tp.read_triplets(saved("ref,opt1,opt2,opt3,ranking\n" + "x,a,b,c,b;c\n" * 2 + row))


def test_numbers_in_a_ranking_are_not_taken_for_places_unasked(saved):
    with pytest.raises(tp.TripletPaldError, match="lists the options by their places"):
        tp.read_triplets(saved("ref,opt1,opt2,opt3,ranking\nx,a,b,c,2;3;1\n"))


def psiz_file(path, **arrays):
    """As RankObservations.save writes one."""
    arrays = {
        "n_select": [2, 1, 1],
        "is_ranked": [True] * 3,
        "agent_id": [7, 7, 9],
        "weight": np.ones(3),
        "rt_ms": [1500.0, 80.0, -1.0],
    } | arrays
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array)
    return path


STIMULI = np.array([[1, 5, 2, 4, 3], [2, 4, 1, 3, 0], [3, 2, 1, 0, 0]])


@pytest.mark.parametrize(
    "arrays",
    [
        {
            "class_name": "RankObservations",
            "stimulus_set": STIMULI,
            "mask_zero": True,
            "groups": [[0], [0], [1]],
        },
        {"trial_type": "Observations", "stimulus_set": np.where(STIMULI, STIMULI, -1), "group_id": [0, 0, 1]},
    ],
)
def test_observations_of_psiz(tmp_path, arrays):
    read = tp.read_triplets(psiz_file(tmp_path / "obs.hdf5", **arrays))
    assert given(read) == ["ranked 1: 2345 > 52", "ranked 2: 134 > 4", "closer 3: 12 > 2"]
    assert [(source.name, source.condition) for source in read.sources] == [("7", "0"), ("9", "1")]
    np.testing.assert_array_equal(read.answers().seconds, [1.5, 0.08, np.nan])


def test_item_zero_of_psiz_is_an_item_unless_it_is_the_mask(tmp_path):
    np.savez(tmp_path / "obs.npz", stimulus_set=[[1, 2, 0, 3]], n_select=[2], mask_zero=False)
    assert given(tp.read_triplets(tmp_path / "obs.npz")) == ["ranked 1: 023 > 20"]


def test_the_arrays_of_psiz_in_a_matlab_file(tmp_path):
    scipy.io.savemat(tmp_path / "obs.mat", {"stimulus_set": STIMULI, "n_select": 1, "mask_zero": True})
    assert given(tp.read_triplets(tmp_path / "obs.mat"))[:2] == ["ranked 1: 2345 > 5", "ranked 2: 134 > 4"]


def test_questions_of_psiz_that_nobody_answered_are_refused(tmp_path):
    with pytest.raises(tp.TripletPaldError, match="no ranked answers"):
        tp.read_triplets(psiz_file(tmp_path / "d.hdf5", class_name="RankDocket", stimulus_set=STIMULI))


def test_hdf5_does_not_lead_to_another_file(tmp_path):
    other = psiz_file(tmp_path / "other.hdf5", stimulus_set=STIMULI)
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["points"] = h5py.ExternalLink(other, "stimulus_set")
    with pytest.raises(tp.TripletPaldError, match="holds no table"):
        tp.read_points(tmp_path / "link.h5")


def test_lists_in_a_frame_and_in_parquet(tmp_path):
    frame = pd.DataFrame({"anchor": ["x"], "options": [list("cab")], "ranking": [list("bc")]})
    frame.to_parquet(tmp_path / "a.parquet")
    assert given(tp.read_triplets(frame)) == given(tp.read_triplets(tmp_path / "a.parquet"))
    assert given(tp.read_triplets(frame)) == ["ranked x: cab > bc"]
