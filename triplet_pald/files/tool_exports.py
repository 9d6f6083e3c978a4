"""What is known of each tool's export. To add a tool, declare it in `TOOLS`.

Two tools save no table, and `next_records` and `psiz_columns` make one of what they do save.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from triplet_pald.files.table import is_number, simplified


class Tool(NamedTuple):
    """A tool's export. Columns are named here in lower case, without spaces or punctuation.

    Attributes
    ----------
    signs
        Patterns, each of which matches some column of every export.
    names
        Its own names for columns, by role. They are understood in any table.
    patterns
        Patterns for the columns that its users name, or that it numbers, by role.
    prefix
        A pattern for what it puts before the names that its users give.
    codes
        What it writes for a choice between two options.
    has_other_trials
        Whether it writes rows for instructions and the like too.
    """

    signs: Sequence[str] = ()
    names: Mapping[str, str] = {}
    patterns: Mapping[str, str] = {}
    prefix: str = ""
    codes: Mapping[str, str] = {}
    has_other_trials: bool = False


TOOLS = {
    # Up to version 6.2 the answer is in button_pressed, from 0, or in key_press as JavaScript's key code.
    # From 6.3 it is in response.
    "jsPsych": Tool(
        signs=("trialtype", "timeelapsed"),
        names={"choice": "buttonpressed keypress", "reason": "trialcategory", "elapsed": "timeelapsed"},
        codes={"37": "left", "39": "right"},
        has_other_trials=True,
    ),
    # A loop writes NAME.thisN. A keyboard writes NAME.keys and NAME.rt, a slider NAME.response, and a mouse
    # NAME.clicked_ with a property of what was clicked. A lab's correct_response is no answer.
    "PsychoPy": Tool(
        signs=("psychopyversion|.+this(trial)?n",),
        patterns={
            "choice": "(?!.*corr).+(keys|clicked[a-z]+|response)",
            "seconds": ".*(resp|key|slider).*(?<!sta)rt",
        },
        has_other_trials=True,
    ),
    "NEXT": Tool(
        signs=("targetcenter", "targetleft", "targetright"),
        names={
            "reason": "origalglabel alglabel",
            "answered_at": "timestampanswerreceived timestampquerygenerated",
        },
        prefix="target(?=center|left|right|winner)",
    ),
    "Salmon": Tool(
        signs=("head", "puid"),
        names={"reason": "sampler algident", "answered_at": "datetimereceived timereceived"},
    ),
    "tripletTools": Tool(signs=("center", "samplealg"), names={"reason": "samplealg algsample"}),
    "MTurk": Tool(
        signs=("workerid", "input.+", "answer.+"),
        names={"seconds": "worktimeinseconds", "answered_at": "submittime"},
        patterns={"choice": "answer(?!.*(comment|feedback)).+", "source": "workerid"},
        prefix="input|answer",
    ),
    "psiz": Tool(
        signs=("query", "reference1", "agentid"),
        patterns={"options": r"reference\d+", "ranking": r"ranked\d+", "nearest": r"selected\d+"},
    ),
}
JSPSYCH, NEXT = TOOLS["jsPsych"], TOOLS["NEXT"]

JATOS_RESULT = re.compile(r"(.*/)?study_result_\d+/comp[-_]result_\d+/data\.txt")
"""Where a JATOS archive has each component's results. Its plain export has them one after another."""


def tool_of(keys: Sequence[str]) -> Tool:
    """The tool that wrote columns of these names, or a blank one.

    A lab may add one tool's columns to the rows of another, so those whose rows differ are listed first.
    """
    for tool in TOOLS.values():
        if all(any(map(re.compile(sign).fullmatch, keys)) for sign in tool.signs):
            return tool
    return Tool()


def only_answer_in(form: str) -> str:
    """The one answer in a form's JSON, as jsPsych's surveys and MTurk's taskAnswers have it, or all of it.

    >>> only_answer_in('{"Q0": "cat"}'), only_answer_in('[{"a": {"on": false}, "b": {"on": true}}]')
    ('cat', 'b')
    """
    try:
        (fields,) = pd.json_normalize(json.loads(form, parse_int=str)).to_dict("records")
        ((name, value),) = (field for field in fields.items() if field[1])
    except (ValueError, TypeError, RecursionError):
        return form
    return str(name).removesuffix(".on").rpartition(".")[2] if value is True else str(value)


def next_records(people: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """The `participant_responses` of NEXT's JSON, with the columns of its CSV export."""

    def name(shown: dict[str, Any]) -> str | None:
        target, index = shown.get("target", shown), str(shown.get("index", "")).removesuffix(".0")
        names = [str(n) for n in (target.get("target_id"), target.get("alt_description"), index) if n]
        return min(names, key=is_number, default=None)

    def record(person: str, response: dict[str, Any]) -> dict[str, Any]:
        shown = {simplified(target["label"]): target for target in response["target_indices"]}
        won = response.get("target_winner", response.get("index_winner"))
        winners = (name(one) for one in shown.values() if won in (one.get("index"), one.get("target_id")))
        return {
            **{side: name(shown[side]) for side in ("center", "left", "right")},
            "answer": won and next(winners, won),
            # NEXT's JSON puts the experiment's id before the participant's, and its CSV does not.
            "participant_uid": person.removeprefix(f"{response.get('exp_uid')}_"),
            "timestamp": response.get("timestamp_query_generated"),
            **{key: response.get(key) for key in ("alg_label", "response_time", "query_uid")},
        }

    return [record(person, response) for person, responses in people.items() for response in responses]


def psiz_columns(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of the arrays that psiz's RankObservations saves.

    A row of `stimulus_set` is the query, the `n_select` references that were picked, in order, and the other
    references. Short rows end in −1, or in 0 with `mask_zero`. The order on the screen is not saved, so the
    options are listed by their numbers.
    """
    stimuli = np.ma.masked_less(saved["stimulus_set"], int(saved.get("mask_zero", False)))
    references, n_select = stimuli[:, 1:], np.broadcast_to(saved["n_select"], len(stimuli))[:, None]
    picks = np.ma.masked_where(np.arange(references.shape[1]) >= n_select, references)
    groups = np.reshape(saved.get("groups", saved.get("group_id", n_select * 0)), (len(stimuli), -1))
    picked = "ranked" if np.all(saved.get("is_ranked", True)) else "selected"
    return {
        "query": stimuli[:, 0],
        **{f"reference{n}": column for n, column in enumerate(np.ma.sort(references).T, 1)},
        **{f"{picked}{n}": column for n, column in enumerate(picks.T[: n_select.max()], 1)},
        "agent_id": saved.get("agent_id", np.zeros(len(stimuli), int)),
        "rt_ms": saved.get("rt_ms", np.full(len(stimuli), np.nan)),
        **({"condition": list(map("-".join, groups.astype(str)))} if np.ptp(groups, axis=0).any() else {}),
    }
