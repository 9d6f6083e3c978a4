"""The time of every route of the server, on the two studies of `benchmarks.commands`."""

import re
import tempfile
import time
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import triplet_pald as tp
from benchmarks.common import show, timed
from triplet_pald.survey.management import Survey
from triplet_pald.survey.service import Service
from triplet_pald_server.app import create_app

PASSWORD = "only for this benchmark"
STUDY = "/dashboard/s/default"
PAGES = "/live /report /raters /payments /items /data /settings"
DOWNLOADS = "answers.csv study.zip payments.csv ids.csv report.html results.zip"


def zip_of_images(count: int, prefix: str) -> BytesIO:
    packed, random = BytesIO(), np.random.default_rng(0)
    with zipfile.ZipFile(packed, "w") as bundle:
        for number in range(count):
            with bundle.open(f"{prefix}{number}.jpg", "w") as file:
                Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize(
                    (800, 600)
                ).save(file, "JPEG")
    packed.seek(0)
    return packed


def requests(service: Service, n: int) -> Iterator[tuple[str, float]]:
    client, replies = create_app(service).test_client(), []

    def ask(path: str, label: str = "", **body: Any) -> tuple[str, float]:
        method = "POST" if body else "GET"
        seconds, reply = timed(lambda: client.open(path, method=method, buffered=True, **body))
        assert reply.status_code < 400, (path, reply.text)
        replies.append(reply)
        return f"{method} {label or path.replace(STUDY, '…')}", seconds

    def submit(path: str, label: str = "", **fields: Any) -> tuple[str, float]:
        csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/dashboard/login").text)[1]
        return ask(path, label, data={"csrf": csrf, **fields})

    yield from map(ask, ("/health", "/dashboard/login", "/s/default"))
    yield submit("/dashboard/login", password=PASSWORD)
    yield from map(ask, ("/dashboard/", "/dashboard/new"))
    yield ask(STUDY, STUDY)
    began, monitor = time.perf_counter(), service.find("default").monitor
    while monitor.is_running:
        time.sleep(0.05)
    yield "The first analysis, in the background", time.perf_counter() - began
    yield from (ask(STUDY + page) for page in PAGES.split())
    yield from (ask(f"{STUDY}/downloads/{file}") for file in DOWNLOADS.split())

    yield submit(
        "/dashboard/new",
        "/dashboard/new, with a zip of images",
        name="new",
        sampling="random",
        file=(zip_of_images(n, "a"), "a.zip"),
    )
    yield submit(
        "/dashboard/s/new/items", "…/items, with as many again", file=(zip_of_images(n, "b"), "b.zip")
    )
    yield submit("/dashboard/s/new/state/open", "…/state/open")
    yield ask("/api/new/participants", "/api/…/participants", json={"external_id": "a", "consent": True})
    joined = replies[-1].json
    token, (first, second, *_) = (
        {"Authorization": f"Bearer {joined['token']}"},
        [joined["question"], *joined["upcoming"]],
    )
    yield ask("/api/new/resume", "/api/…/resume", json={"external_id": "a"})
    yield ask(first["anchor"]["url"], "/media/…")
    yield ask(
        "/api/new/answers", "/api/…/answers", json={"question": first["id"], "choice": "left"}, headers=token
    )
    yield ask(
        "/api/new/faults", "/api/…/faults", json={"question": second["id"], "positions": [0]}, headers=token
    )

    yield submit(f"{STUDY}/settings", toml='title = "Another"')
    yield from (submit(f"{STUDY}/items/1/{action}") for action in ("retire", "restore"))
    yield submit(f"{STUDY}/erase", who="simulated 0", sure="on")
    for action in ("exclude", "restore"):
        yield submit(f"{STUDY}/raters/{action}", source="simulated 1", reason="a trial")
    yield submit("/dashboard/logout")


def main() -> None:
    # Every worker imports this module again, and must not be charged for the simulations' libraries.
    from benchmarks.commands import SIZES, prepare

    columns = {}
    for size, (n, answers) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, tp.Study(Path(folder, "study.db")) as study:
            prepare(Path(folder), n, answers)
            study.import_answers(Path(folder, "answers.csv"))
            Survey(study).set_state("open")
            service = Service(study.database)
            service.access.set_password(PASSWORD)
            columns[size] = dict(requests(service, n))
            service.close()
    show("Seconds", pd.DataFrame(columns).rename_axis("route"))


if __name__ == "__main__":
    main()
