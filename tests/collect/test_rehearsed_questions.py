import pytest

import triplet_pald as tp


def test_kinds_of_question_get_the_same_time_and_an_assumed_time_is_called_so(cli, tmp_path):
    kinds = ["--question", "odd-one-out=2.5", "--question", "nearest 2 of 7"]
    study = ["--items", 12, "--groups", 2, "--budget", 160, "--answers-per-participant", 20, "--runs", 1]
    output = cli("rehearse", *study, *kinds, "--out", tmp_path / "kinds.svg").stdout
    odd, nearest = (
        [line.split()[-6:] for line in output.splitlines() if line.strip().startswith(kind)]
        for kind in ("odd-one-out", "nearest")
    )
    assert [row[0] for row in odd] == ["20", "40", "80", "160"]
    assert [row[0] for row in nearest] == ["5", "10", "20", "40"]
    assert [row[1:3] for row in odd] == [row[1:3] for row in nearest]
    assert odd[-1][1:3] == ["6.67", "8"]
    assert "odd-one-out 2.5 s (given), nearest 2 of 7 10 s (assumed)" in output
    assert "not measured on people" in output
    assert "at assumed speeds" in (tmp_path / "kinds.svg").read_text()
    assert "KIND=SECONDS" in cli("rehearse", *study, "--question", "closer=fast", status=2).stderr


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        (["nearest"], "not 'nearest'"),
        (["nearest 8 of 8"], "only a ranking"),
        (["ranked 2 of 12"], "takes 13 items"),
        ({"closer": 0}, "seconds above 0"),
        ({"closer": "3"}, "seconds above 0"),
        ({"closer": 1, "odd-one-out": 1e6}, "comes to 0 answers"),
        ([], "at least one"),
    ],
)
def test_a_bad_kind_or_time_is_explained(questions, message):
    with pytest.raises(tp.TripletPaldError, match=message):
        tp.rehearse(items=12, questions=questions)
