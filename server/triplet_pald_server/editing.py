"""The dashboard's forms: creating a study, and changing one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for

from triplet_pald.errors import InputError
from triplet_pald.settings.model import Platform, Settings
from triplet_pald.settings.toml import checked, write_toml
from triplet_pald.store.studies import study_ids
from triplet_pald.survey import jobs
from triplet_pald_server.common import hosted_as, service

blueprint = Blueprint("editing", __name__, url_prefix="/dashboard")


@blueprint.route("/new", methods=["GET", "POST"])
def create() -> Any:
    if service().only:
        abort(403, "This server was started for one study. Start it without --name to add others.")
    mistake = None
    if request.method == "POST":
        name = request.form.get("name", "").strip()
        try:
            if name in study_ids(service().database):
                raise InputError(f"There is a study named {name!r} already.")
            toml = write_toml(_settings_in_form())
            with _uploaded_items() as path:
                list(service().errand(jobs.create_study, None, name, path, toml))
            return _back_to("dashboard.overview", name)
        except InputError as error:
            mistake = str(error)
    return render_template("new.html", usual=Settings(), mistake=mistake), 400 if mistake else 200


@blueprint.route("/s/<name>/settings", methods=["GET", "POST"])
def settings(name: str) -> Any:
    survey, mistake = hosted_as(name).survey, None
    if request.method == "POST":
        try:
            survey.configure(request.form["toml"].replace("\r\n", "\n"))
            return _back_to("editing.settings", name)
        except InputError as error:
            mistake = str(error)
    return render_template(
        "settings.html", snapshot=survey.current(), mistake=mistake
    ), 400 if mistake else 200


@blueprint.post("/s/<name>/state/<any(open, paused, closed):state>")
def set_state(name: str, state: Any) -> Any:
    hosted_as(name).survey.set_state(state)
    return _back_to("dashboard.overview", name)


@blueprint.post("/s/<name>/items")
def add_items(name: str) -> Any:
    hosted_as(name)
    with _uploaded_items() as path:
        list(service().errand(jobs.add_items, name, path))
    return _back_to("dashboard.items", name)


@blueprint.post("/s/<name>/items/<int:row_id>/<any(retire, restore):action>")
def retire(name: str, row_id: int, action: str) -> Any:
    survey = hosted_as(name).survey
    survey.retire(
        [item.name for item in survey.current().items if item.id == row_id], undo=action == "restore"
    )
    return _back_to("dashboard.items", name)


@blueprint.post("/s/<name>/raters/<any(exclude, restore):action>")
def judge(name: str, action: str) -> Any:
    hosted = hosted_as(name)
    if action == "exclude":
        hosted.survey.study.exclude(request.form["source"], request.form["reason"])
    else:
        hosted.survey.study.restore(request.form["source"])
    hosted.monitor.renew(at_once=True)
    return _back_to("dashboard.raters", name)


@blueprint.post("/s/<name>/erase")
def erase(name: str) -> Any:
    hosted = hosted_as(name)
    if not request.form.get("sure"):
        raise InputError("Tick the box to confirm. Erasing cannot be undone.")
    list(service().errand(jobs.erase, name, request.form["who"]))
    hosted.monitor.renew(at_once=True)
    return _back_to("dashboard.payment_list", name)


def _back_to(endpoint: str, name: str) -> Any:
    return redirect(url_for(endpoint, name=name, page=request.args.get("page", type=int)), 303)


def _settings_in_form() -> Settings:
    given = {key: value.replace("\r\n", "\n") for key, value in request.form.items() if value.strip()}
    platform = {key: given[f"platform.{key}"] for key in Platform.model_fields if f"platform.{key}" in given}
    texts = {key: given[key] for key in ("consent", "prompt") if key in given}
    general = {key: value for key, value in given.items() if key in Settings.model_fields}
    return checked(general | {"platform": platform, "texts": texts}, "The form")


@contextmanager
def _uploaded_items() -> Iterator[Path]:
    """The uploaded file or the typed list, under a name of our own that keeps only its ending."""
    upload, typed = request.files.get("file"), request.form.get("list", "")
    if bool(upload) == bool(typed.strip()):
        raise InputError("Either type the items, one to a line, or choose a file.")
    with tempfile.TemporaryDirectory() as folder:
        endings = Path(upload.filename or "").suffixes[-2:] if upload else [".txt"]
        path = Path(folder, "items" + "".join(e for e in endings if e[1:].isalnum() and len(e) < 10))
        if upload:
            upload.save(path)
        else:
            path.write_text(typed, "utf-8", newline="")
        try:
            yield path
        except InputError as error:
            raise InputError(
                str(error).replace(str(path), upload.filename or "" if upload else "The list")
            ) from error
