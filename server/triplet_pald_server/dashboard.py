"""What the dashboard shows and gives to download. Nothing is analysed or exported in the server's process."""

import itertools
import math
import time
from typing import Any
from urllib.parse import quote

from flask import Blueprint, Response, abort, render_template, request

from triplet_pald.survey import jobs, pay
from triplet_pald.survey.question_handling import task_name
from triplet_pald.survey.service import HostedStudy
from triplet_pald.triplets import counted_answers
from triplet_pald.wording import counted
from triplet_pald_server import forms, messages
from triplet_pald_server.common import hosted_as, json_reply, service

blueprint = Blueprint("dashboard", __name__, url_prefix="/dashboard")
blueprint.register_blueprint(forms.blueprint)
blueprint.add_app_template_global(messages.take_confirmation)
blueprint.add_app_template_filter(messages.without_commands)
blueprint.add_app_template_filter(counted)
blueprint.add_app_template_filter(task_name)
blueprint.add_app_template_filter(counted_answers)

_PAGE_ROWS = 120
# The report brings its own script. It runs in an origin of its own, and can reach nothing.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; media-src data:; frame-ancestors 'self'"
)


@blueprint.get("/")
def studies() -> str:
    everything = [_progress(hosted) for hosted in service().studies()]
    return render_template("studies.html", studies=everything, only=service().only)


@blueprint.get("/s/<name>")
@blueprint.get("/s/<name>/<any(live):part>")
def overview(name: str, part: str = "overview") -> str:
    hosted = hosted_as(name)
    return render_template(f"{part}.html", latest=hosted.monitor.look(), **_progress(hosted))


@blueprint.get("/s/<name>/report")
def report(name: str, since: float = 0) -> Response:
    """The report beside the overview. It may lack the latest answers, but counts nobody who is excluded."""
    analysis = service().analysis(hosted_as(name), since, with_files=False)
    return Response(
        analysis.report, mimetype="text/html", headers={"Content-Security-Policy": _REPORT_POLICY}
    )


@blueprint.get("/s/<name>/raters")
def raters(name: str) -> str:
    hosted = hosted_as(name)
    latest = hosted.monitor.look()
    judged = latest.analysis.raters if latest.analysis else {}
    people = [source for source in hosted.survey.study.sources if source.kind == "person"]
    rows = [judged.get(source.name, {}) | source._asdict() for source in people]
    rows.sort(key=lambda row: not (row.get("flags") or row["exclusion"]))
    conditions = sorted({source.condition for source in people if source.condition})
    return render_template(
        "raters.html", snapshot=hosted.survey.current(), latest=latest, conditions=conditions, **_paged(rows)
    )


@blueprint.get("/s/<name>/payments")
def payment_list(name: str) -> str:
    survey = hosted_as(name).survey
    rows = pay.participant_rows(survey.study)[::-1]
    due = sum(row["pay"] == "yes" for row in rows)
    prolific = pay.prolific_lists(rows[::-1], request.args.get("bonus", type=float))
    return render_template(
        "payments.html", snapshot=survey.current(), due=due, prolific=prolific, **_paged(rows)
    )


@blueprint.get("/s/<name>/items")
def items(name: str) -> str:
    survey = hosted_as(name).survey
    failures = survey.failed_loads()
    snapshot = survey.current()
    rows = sorted(snapshot.items, key=lambda item: -failures[item.id])
    return render_template("items.html", snapshot=snapshot, failures=failures, **_paged(rows))


@blueprint.get("/s/<name>/data")
def data(name: str) -> str:
    survey = hosted_as(name).survey
    features, imports = survey.study.describe_features(), survey.study.imports
    return render_template("data.html", snapshot=survey.current(), features=features, imports=imports)


@blueprint.get("/s/<name>/downloads/<file>/ready")
def readiness(name: str, file: str) -> Response:
    """Lets the page show progress, and ask for a result only once it will come at once."""
    since = _wanted_since()
    analysis = hosted_as(name).monitor.poll(since, with_files=file in jobs.RESULT_FILES)
    return json_reply({"ready": analysis is not None, "since": since})


@blueprint.get("/s/<name>/downloads/<file>")
def download(name: str, file: str) -> Response:
    hosted = hosted_as(name)
    if file == "report.html":
        response = report(name, _wanted_since())
    elif file in jobs.RESULT_FILES:
        analysis = service().analysis(hosted, _wanted_since(), with_files=True)
        response = Response(analysis.files[file], mimetype=jobs.RESULT_FILES[file])
    else:
        media_type = jobs.DOWNLOADS.get(file) or abort(404)
        pieces = service().download(name, file)
        # Taking the first piece here lets a failure be reported as one, before any header is sent.
        response = Response(itertools.chain([next(pieces, b"")], pieces), mimetype=media_type)
        response.call_on_close(pieces.close)
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(f'{name}-{file}')}"
    return response


def _wanted_since() -> float:
    """When a download was first asked for. It has every answer that was stored by then."""
    return min(time.time(), request.args.get("since", math.inf, float))


def _progress(hosted: HostedStudy) -> dict[str, Any]:
    survey = hosted.survey
    return {"snapshot": survey.current(), "tasks": survey.answers_by_task(), **survey.headcount()._asdict()}


def _paged(rows: list[Any]) -> dict[str, Any]:
    pages = max(1, math.ceil(len(rows) / _PAGE_ROWS))
    page = min(max(request.args.get("page", 1, int), 1), pages)
    return {"rows": rows[(page - 1) * _PAGE_ROWS : page * _PAGE_ROWS], "page": page, "pages": pages}
