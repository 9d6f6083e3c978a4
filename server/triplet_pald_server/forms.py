"""What a researcher changes in the dashboard.

static/forms.js sends each form and asks for JSON, so that a mistake leaves the page and its chosen file as
they were. Without it, the same routes answer with redirects and pages.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, g, make_response, redirect, render_template, request, url_for

from triplet_pald.disk.atomic_write import scratch_folder
from triplet_pald.errors import InputError
from triplet_pald.items import SimilarNames
from triplet_pald.survey import jobs
from triplet_pald.survey.settings import GRID_KEYS, Platform, Settings, checked
from triplet_pald.wording import listed
from triplet_pald_server import messages
from triplet_pald_server.common import hosted_as, json_reply, service, wants_json

blueprint = Blueprint("forms", __name__)

_SIMILAR_NAMES: dict[str, SimilarNames] = {"merge": "merge", "keep": "keep"}
_PLAIN_READING_OPTIONS = ("answered_by", "sheet", "similar_names", "encoding", "overlap", "decimal")
_STATES = {
    "open": "The study is open.",
    "paused": "The study is paused. Those who have begun can finish.",
    "closed": "The study is closed.",
}


@blueprint.route("/new", methods=["GET", "POST"])
def create() -> Any:
    if service().only:
        abort(403, "This server was started for one study alone, and so cannot add others.")
    if request.method != "POST":
        return render_template("new.html", usual=Settings())
    name = request.form.get("name", "").strip()
    mistakes: list[str] = []
    with _noting(mistakes):
        service().check_new_name(name)
    chosen = Settings()
    with _noting(mistakes):
        chosen = _settings_in_form()
    with _noting(mistakes), _uploaded_items() as file:
        if not mistakes:
            return _done("overview", name, *service().run(jobs.create_study, None, name, file, chosen))
        service().run(jobs.check_items, None, file, chosen)
    return _refused("\n".join(mistakes), "new.html", usual=Settings())


@blueprint.route("/s/<name>/settings", methods=["GET", "POST"])
def settings(name: str) -> Any:
    survey = hosted_as(name).survey
    snapshot = survey.current()
    if request.method != "POST":
        return render_template("settings.html", snapshot=snapshot)
    version = request.form.get("version", snapshot.version.id, int)
    try:
        change = survey.edit(request.form["toml"].replace("\r\n", "\n"), version)
    except InputError as error:
        return _refused(str(error), "settings.html", snapshot=snapshot)
    outcome = f"Applied: {listed(change.changed) if change.changed else 'nothing'} changed."
    if change.kept:
        outcome += f" Kept as set since this page was opened: {listed(change.kept)}."
    return _done("forms.settings", name, outcome)


@blueprint.post("/s/<name>/state/<any(open, paused, closed):state>")
def set_state(name: str, state: Any) -> Response:
    hosted_as(name).survey.set_state(state)
    return _done("overview", name, _STATES[state])


@blueprint.post("/s/<name>/items")
def add_items(name: str) -> Response:
    hosted_as(name)
    with _uploaded_items() as file:
        return _done("items", name, *service().run(jobs.add_items, name, file))


@blueprint.post("/s/<name>/items/<int:row_id>/<any(retire, restore):action>")
def retire(name: str, row_id: int, action: str) -> Response:
    survey = hosted_as(name).survey
    item = next((item for item in survey.current().items if item.id == row_id), None) or abort(404)
    survey.retire([item.name], undo=action == "restore")
    return _done("items", name, f"{'Retired' if action == 'retire' else 'Put back'} “{item.name}”.")


@blueprint.post("/s/<name>/features")
def add_features(name: str) -> Response:
    hosted_as(name)
    model = request.form.get("model", "").strip()
    if bool(model) == bool(request.files.get("file")):
        raise InputError("Either choose a file of vectors, or name an embedding model.")
    if model:
        return _done("data", name, *service().run(jobs.add_features, name, model))
    with _uploaded() as path:
        return _done("data", name, *service().run(jobs.add_features, name, path))


@blueprint.post("/s/<name>/features/remove")
def remove_features(name: str) -> Response:
    hosted_as(name)
    return _done("data", name, *service().run(jobs.remove_features, name))


@blueprint.post("/s/<name>/imports")
def import_answers(name: str) -> Response:
    """The file comes twice, for its preview and to be imported, so the server keeps nothing in between."""
    hosted_as(name)
    options = _reading_options()
    with _uploaded() as path:
        if "confirmed" in request.form:
            return _done("data", name, *service().run(jobs.import_answers, name, path, options))
        seen = service().run(jobs.preview_import, None, path, options)
        preview = render_template("import_preview.html", **seen)
    return json_reply({"preview": _without_upload_folder(preview)})


@blueprint.post("/s/<name>/imports/<int:row_id>/undo")
def undo_import(name: str, row_id: int) -> Response:
    hosted_as(name)
    return _done("data", name, *service().run(jobs.undo_import, name, row_id))


@blueprint.post("/s/<name>/raters/<any(exclude, restore):action>")
def judge(name: str, action: str) -> Response:
    study, source = hosted_as(name).survey.study, request.form["source"]
    if action == "exclude":
        study.exclude(source, request.form["reason"])
        return _done("raters", name, f"{source} is now left out of analyses.")
    study.restore(source)
    return _done("raters", name, f"{source} counts in analyses again.")


@blueprint.post("/s/<name>/raters/compare")
def compare_conditions(name: str) -> Response:
    hosted_as(name)
    conditions = request.form["first"], request.form["second"]
    return _done("raters", name, service().run(jobs.compare_conditions, name, *conditions))


@blueprint.post("/s/<name>/erase")
def erase(name: str) -> Response:
    hosted_as(name)
    if not request.form.get("sure"):
        raise InputError("Tick the box to confirm. Erasing cannot be undone.")
    if unfinished := service().run(jobs.erase, name, request.form["who"]):
        abort(503, "\n".join(unfinished))
    return _done("payment_list", name, "Erased. Backups and earlier downloads still hold their answers.")


def _done(endpoint: str, name: str, *sentences: str) -> Response:
    """Go on to one of the study's pages, which confirms what was done."""
    address = url_for(f"dashboard.{endpoint}", name=name, page=request.args.get("page", type=int))
    reply = json_reply({"location": address}) if wants_json() else make_response(redirect(address, 303))
    return messages.confirm(reply, map(_without_upload_folder, sentences))


def _without_upload_folder(text: str) -> str:
    """Readers name a file by its path, and the server's folder for an upload means nothing to the user."""
    return text.replace(f"{g.upload_folder}{os.sep}", "") if "upload_folder" in g else text


def _refused(mistake: str, template: str, **context: Any) -> tuple[str, int]:
    if wants_json():
        raise InputError(mistake)
    return render_template(template, mistake=mistake, **context), 400


@contextmanager
def _noting(mistakes: list[str]) -> Iterator[None]:
    """Go on after a mistake, so that all of a form's are reported at once."""
    try:
        yield
    except InputError as error:
        mistakes.append(str(error))


def _settings_in_form() -> Settings:
    given = {key: value.replace("\r\n", "\n") for key, value in request.form.items() if value.strip()}
    platform = {key: given[f"platform.{key}"] for key in Platform.model_fields if f"platform.{key}" in given}
    texts = {key: given[key] for key in ("consent", "prompt") if key in given}
    # The form hides the fields that are not for the chosen kind of question.
    hidden = ("allow_tie",) if given.get("question") == "nearest" else GRID_KEYS
    general = {key: given[key] for key in Settings.model_fields if key in given and key not in hidden}
    return checked(general | {"platform": platform, "texts": texts}, "These settings")


def _reading_options() -> dict[str, Any]:
    """The options of `read_triplets` that the form sets. Texts are written as on the command line."""
    given = {key: value.strip() for key, value in request.form.items() if value.strip()}
    options: dict[str, Any] = {key: given[key] for key in _PLAIN_READING_OPTIONS if key in given}
    options["skip_bad_rows"] = "skip_bad_rows" in given
    options["day_first"] = {"day": True, "month": False}.get(given.get("dates", ""))
    options["codes"] = {
        code: meanings[-1] for code, meanings in _pairs(given.get("codes", "")).items()
    } or None
    options["where"] = _pairs(given.get("where", "")) or None
    typed = given.get("columns", "")
    if typed and "=" not in typed:
        return options | {"columns": [role.strip() for role in typed.split(",")]}
    columns = _pairs(typed)
    for key, role in given.items():
        if key.startswith("role of "):
            columns.setdefault(role, []).append(key.removeprefix("role of "))
    return options | {"columns": {role: "+".join(names) for role, names in columns.items()} or None}


def _pairs(text: str) -> dict[str, list[str]]:
    """The values of each key in "a=b,c=d"."""
    values: dict[str, list[str]] = {}
    for pair in filter(None, text.strip("'").split(",")):
        key, sign, value = pair.partition("=")
        if not sign:
            raise InputError(f"{pair!r} is no pair. Write pairs like a=b, with commas between them.")
        values.setdefault(key.strip(), []).append(value.strip())
    return values


@contextmanager
def _uploaded_items() -> Iterator[jobs.ItemFile]:
    typed = request.form.get("list", "")
    if bool(request.files.get("file")) == bool(typed.strip()):
        raise InputError("Either type the items, one to a line, or choose a file.")
    encoding = None if typed.strip() else request.form.get("encoding", "").strip() or None
    with _uploaded(typed) as path:
        yield jobs.ItemFile(path, _SIMILAR_NAMES.get(request.form.get("similar_names", "")), encoding)


@contextmanager
def _uploaded(typed: str = "") -> Iterator[Path]:
    """The uploaded file, or else the typed text, as a private file. Errors call it by the user's name."""
    upload = request.files.get("file")
    if not upload and not typed:
        raise InputError("Choose a file.")
    with scratch_folder() as folder:
        g.upload_folder = folder
        if upload:
            label = upload.filename or ""
            # An import is listed by its file's name.
            path = folder / (re.sub(r"[^\w.-]", "_", label)[-60:].lstrip(".") or "upload")
            upload.save(path)
        else:
            label = "The list"
            path = folder / "items.txt"
            path.write_text(typed, "utf-8", newline="")
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), label)) from error
