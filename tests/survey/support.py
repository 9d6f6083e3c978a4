"""Studies, servers and simulated participants for the survey's tests."""

import http.client
import io
import json
import re
import subprocess
import sys
import wave
import zipfile
from collections import namedtuple

import pytest
from PIL import Image

import triplet_pald as tp
from triplet_pald.answer_kinds import AnswerKind
from triplet_pald.survey.access import Access
from triplet_pald.survey.management import Survey
from triplet_pald.survey.settings import Settings
from triplet_pald.survey.settings_file import write_toml

WORDS = [f"{group} {number}" for group in ("apple", "boat", "cloud") for number in range(5)]
PASSWORD = "correct horse battery"
CLOCK_READERS = [
    f"triplet_pald.{name}" for name in ("survey.flow", "survey.management", "store.survey_participants")
]

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

Reply = namedtuple("Reply", "status body")


def toml_of(**settings):
    return write_toml(Settings(**{"sampling": "random", "practice": 0} | settings))


def make_survey(location, name=None, items=WORDS, **settings):
    survey = Survey(tp.Study(location, name))
    survey.create("open", toml_of(**settings))
    survey.study.add_items(items)
    return survey


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (160, 120), colour).save(file, "PNG")
    return file.getvalue()


def wav(level, seconds=0.3):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes([128, 128 + level]) * int(4000 * seconds))
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    return packed.getvalue()


def texts_of(question):
    """A question's items as shown, with any anchor first."""
    items = question.get("items") or [
        question["anchor"],
        *(question.get("options") or (question["left"], question["right"])),
    ]
    return [item.get("text") or item["url"] for item in items]


def distance(one, other):
    """For one who groups `WORDS` by their first word, and then by their number."""
    (group, number), (other_group, other_number) = one.split(), other.split()
    return 10 * (group != other_group) + abs(int(number) - int(other_number))


def sensible(anchor, left, right):
    return "left" if distance(anchor, left) <= distance(anchor, right) else "right"


def sensible_choice(question):
    """The choice by `distance`, for a question of any kind."""
    shown = texts_of(question)
    if question["kind"] == "closer":
        return sensible(*shown)
    if question["kind"] == "nearest":
        anchor, *options = shown
        ranking = sorted(range(len(options)), key=lambda place: distance(anchor, options[place]))
        return ranking[: question["picks"]]
    extreme = max if question["kind"] == "odd-one-out" else min
    return extreme(range(3), key=lambda place: sum(distance(shown[place], other) for other in shown))


def stored(survey):
    """Each stored answer as its kind, its anchor, its options as shown and the places of its picks."""
    triplets = survey.study.triplets()
    answers, names = triplets.answers(), [*triplets.items, None]
    return [
        (
            AnswerKind(kind).name,
            names[anchor],
            [names[i] for i in options[options >= 0]],
            picks[picks >= 0].tolist(),
        )
        for kind, anchor, options, picks in zip(
            answers.kind, answers.anchor, answers.options, answers.picks, strict=True
        )
    ]


class Person:
    """Takes part through the JSON interface. `post(path, body, headers)` returns a `Reply`."""

    def __init__(self, post, external_id, study="default", **headers):
        self.post, self.external_id, self.api, self.headers = post, external_id, f"/api/{study}", headers
        self.state, self.seen = {}, []

    def call(self, route, **body):
        reply = self.post(f"{self.api}/{route}", body, self.headers)
        if reply.status == 200 or "question" in reply.body:
            self.state = reply.body
        if "token" in reply.body:
            self.headers["Authorization"] = f"Bearer {reply.body['token']}"
        return reply

    def join(self):
        return self.call("participants", external_id=self.external_id, consent=True)

    def answer(self, choice="left", question=None):
        self.seen.append(self.state["question"])
        return self.call("answers", question=question or self.seen[-1]["id"], choice=choice, response_ms=1800)

    def finish(self, choose=lambda question: "left"):
        assert self.state or self.join().status == 200
        while self.state["question"]:
            assert self.answer(choose(self.state["question"])).status == 200
        return self.state["ending"]


class Server:
    """`triplet-pald serve`, in a process of its own."""

    def __init__(self, location, log, *options, port=0):
        self.location, self.log, self.port, self.options = str(location), log, port, options
        self.start()

    def start(self):
        command = [sys.executable, "-m", "triplet_pald", "serve", self.location, "--port", str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *self.options], stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.said = ""
        while "Ctrl-C" not in self.said:
            line = self.process.stdout.readline()
            assert line, self.log.read_text()
            self.said += line
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.said)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def post(self, path, body, headers, connection=None):
        link = connection or self.connect()
        try:
            link.request("POST", path, json.dumps(body), {"Content-Type": "application/json", **headers})
            response = link.getresponse()
            return Reply(response.status, json.loads(response.read()))
        finally:
            if not connection:
                link.close()

    def stop(self):
        self.process.terminate()
        self.said += self.process.communicate(timeout=60)[0]
        return self.process.returncode


def log_in(client, database):
    """Logs a Flask test client in, and returns its CSRF token."""
    Access(database).set_password(PASSWORD)
    reply = client.post(
        "/dashboard/login", data={"password": PASSWORD, "csrf": csrf_in(client, "/dashboard/login")}
    )
    assert reply.status_code == 303
    return csrf_in(client, "/dashboard/")


def csrf_in(client, path):
    return re.search(r'name="csrf" value="(\w+)"', client.get(path).text)[1]
