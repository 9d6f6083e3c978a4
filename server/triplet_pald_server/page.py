"""The participant's page and the items' media."""

from flask import Blueprint, Response, abort, make_response, render_template, request

from triplet_pald.store import survey_setup
from triplet_pald_server.common import CONTENT_POLICY, desk_of

blueprint = Blueprint("page", __name__)

# Opened by itself, an SVG is a document. This one runs no script, and belongs to no origin.
_MEDIA_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src 'self'"


@blueprint.get("/s/<name>", strict_slashes=False)
@blueprint.get("/s/<name>/preview/<key>")
def survey(name: str, key: str | None = None) -> Response:
    snapshot = desk_of(name, key).survey.current()
    setup = {
        "api": f"/api/{name}/preview/{key}" if key else f"/api/{name}",
        "preview": bool(key),
        "parameters": snapshot.settings.platform.parameters,
        "needsId": snapshot.settings.platform.name != "none" and not key,
        "wording": snapshot.wording(snapshot.version.id),
    }
    response = make_response(render_template("survey.html", setup=setup, wording=setup["wording"]))
    framers = " ".join(snapshot.settings.allowed_origins) or "'none'"
    response.headers["Content-Security-Policy"] = f"{CONTENT_POLICY}; frame-ancestors {framers}"
    return response


@blueprint.get("/media/<name>/<key>")
def media(name: str, key: str) -> Response:
    survey = desk_of(name).survey
    item = survey.current(check=False).media.get(key) or survey.current().media.get(key)
    if item is None:
        abort(404)
    with survey.database.reading() as connection:
        content = survey_setup.media(connection, item.id)
    response = Response(content, content_type=item.media_type)
    response.headers["Content-Security-Policy"] = _MEDIA_POLICY
    response.headers["Cache-Control"] = "private, max-age=86400, immutable"
    response.headers["Accept-Ranges"] = "bytes"
    response.set_etag(key)
    response.make_conditional(request, accept_ranges=True, complete_length=len(content))
    return response
