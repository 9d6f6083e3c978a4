"""What participants reach: the page, the items' media and the JSON interface. None of it uses cookies."""

import hmac
import io
import re
from contextlib import suppress
from typing import Annotated, TypeVar
from wsgiref.types import WSGIEnvironment

from flask import Blueprint, Response, abort, make_response, render_template, request
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr, ValidationError
from pydantic_core import to_json

from triplet_pald.errors import TripletPaldError
from triplet_pald.survey.flow import PageReply, ParticipantFlow, RefusalError
from triplet_pald.survey.service import Service
from triplet_pald_server.common import (
    CONTENT_POLICY,
    MAX_JSON_BYTES,
    NO_STUDY,
    client_network,
    hosted_as,
    json_reply,
    service,
)

page = Blueprint("page", __name__)
api = Blueprint("api", __name__, url_prefix="/api/<name>")

# Opened by itself, an SVG is a document. This one runs no script, and belongs to no origin.
_MEDIA_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src 'self'"
_ANSWERS_PATH = re.compile(r"/api/([\w.-]+)/answers", re.ASCII)
_STATUS = {
    "bad_request": 400,
    "no_id": 400,
    "unknown_token": 401,
    "no_consent": 403,
    "unavailable": 403,
    "full": 403,
    "not_issued": 404,
    "out_of_turn": 409,
    "reworded": 409,
    "withdrawn": 409,
    "crowded": 429,
}


class _Body(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class _Arrival(_Body):
    external_id: Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f]*$")] | None = None
    consent: StrictBool = False
    version: int | None = None
    condition: Annotated[str, Field(max_length=64, pattern=r"^[^\x00-\x1f]*$")] | None = None


class _Answer(_Body):
    question: str = Field(max_length=64)
    choice: StrictStr | StrictInt | list[StrictInt]
    response_ms: float | None = Field(None, ge=0, le=1e12, allow_inf_nan=False)

    def given_to(self, flow: ParticipantFlow, token: str) -> PageReply:
        seconds = None if self.response_ms is None else self.response_ms / 1000
        return flow.answer(token, self.question, self.choice, seconds)


class _Fault(_Body):
    question: str = Field(max_length=64)
    positions: list[Annotated[StrictInt, Field(ge=0)]] = Field(min_length=1)


Body = TypeVar("Body", bound=_Body)


@page.get("/s/<name>", strict_slashes=False)
@page.get("/s/<name>/preview/<key>")
def survey(name: str, key: str | None = None) -> Response:
    snapshot = _flow(name, key).survey.current()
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


@page.get("/media/<name>/<key>")
def media(name: str, key: str) -> Response:
    content, media_type = hosted_as(name).survey.media(key) or abort(404, NO_STUDY)
    response = Response(content, content_type=media_type)
    response.headers["Content-Security-Policy"] = _MEDIA_POLICY
    response.headers["Cache-Control"] = "private, max-age=86400, immutable"
    response.headers["Accept-Ranges"] = "bytes"
    # The stored file has other bytes, so a browser must not join ranges of the two.
    response.set_etag(f"{key}-bare")
    response.make_conditional(request, accept_ranges=True, complete_length=len(content))
    return response


@api.post("/participants")
@api.post("/preview/<key>/participants")
def participants(name: str, key: str | None = None) -> Response:
    flow = _flow(name, key)
    body = _read(_Arrival)
    # Another site must not spend places through its visitors' browsers.
    if request.headers.get("Sec-Fetch-Site") == "cross-site" and not _is_allowed_origin():
        abort(403, "This site is not among the study's allowed_origins.")
    return json_reply(
        flow.join(body.external_id or "", body.consent, client_network(), body.version, body.condition)
    )


@api.post("/resume")
@api.post("/preview/<key>/resume")
def resume(name: str, key: str | None = None) -> Response:
    flow = _flow(name, key)
    return json_reply(flow.resume(_read(_Arrival).external_id or "", client_network()))


@api.post("/answers")
@api.post("/preview/<key>/answers")
def answers(name: str, key: str | None = None) -> Response:
    flow = _flow(name, key)
    token = _token(request.environ)
    return json_reply(_read(_Answer).given_to(flow, token))


def plain_answer(surveys: Service, environ: WSGIEnvironment) -> bytes | None:
    """The reply to an ordinary answer, without Flask, whose routing would take a third of the request's time.

    None leaves the request to Flask. So does any error, which arises there again and is explained: sending
    an answer twice changes nothing.
    """
    route = _ANSWERS_PATH.fullmatch(environ["PATH_INFO"])
    length = environ.get("CONTENT_LENGTH", "")
    if (
        not route
        or environ["REQUEST_METHOD"] != "POST"
        or not length.isdecimal()
        or int(length) > MAX_JSON_BYTES
    ):
        return None
    body = environ["wsgi.input"].read(int(length))
    with suppress(TripletPaldError, ValidationError):
        if hosted := surveys.find(route[1]):
            snapshot = hosted.survey.current(check=False)
            if snapshot.is_public and environ.get("HTTP_ORIGIN") not in snapshot.settings.allowed_origins:
                return to_json(_Answer.model_validate_json(body).given_to(hosted.flow, _token(environ)))
    environ["wsgi.input"] = io.BytesIO(body)
    return None


@api.post("/faults")
@api.post("/preview/<key>/faults")
def faults(name: str, key: str | None = None) -> Response:
    flow = _flow(name, key)
    token = _token(request.environ)
    body = _read(_Fault)
    return json_reply(flow.report_broken(token, body.question, body.positions))


@api.errorhandler(RefusalError)
def _refuse(error: RefusalError) -> Response:
    response = json_reply({"error": error.kind, "message": str(error), **error.details}, _STATUS[error.kind])
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


@api.after_request
def _share_with_allowed_origins(response: Response) -> Response:
    if _is_allowed_origin():
        response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
        response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type"
        response.headers["Access-Control-Max-Age"] = "3600"
    return response


def _flow(name: str, preview_key: str | None) -> ParticipantFlow:
    """A study that was never launched gets the same reply as one that does not exist."""
    hosted = hosted_as(name)
    snapshot = hosted.survey.current(check=False)
    if preview_key is not None:
        if not hmac.compare_digest(preview_key.encode(), snapshot.preview_key.encode()):
            abort(404, NO_STUDY)
        return hosted.preview
    if not snapshot.is_public and not hosted.survey.current().is_public:
        abort(404, NO_STUDY)
    return hosted.flow


def _is_allowed_origin() -> bool:
    origin = request.environ.get("HTTP_ORIGIN")
    if not origin or not request.view_args:
        return False
    hosted = service().find(request.view_args["name"])
    if hosted is None:
        return False
    # A preflight comes before any request that would have read the latest settings.
    is_preflight = request.method == "OPTIONS"
    return origin in hosted.survey.current(check=is_preflight).settings.allowed_origins


def _token(environ: WSGIEnvironment) -> str:
    scheme, _, token = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not token.isprintable():
        raise RefusalError("unknown_token", "Send the participant's token as 'Authorization: Bearer TOKEN'.")
    return str(token.strip())


def _read(kind: type[Body]) -> Body:
    request.max_content_length = MAX_JSON_BYTES
    try:
        return kind.model_validate_json(request.get_data())
    except ValidationError as error:
        mistake = error.errors()[0]
        place = mistake["loc"][0] if mistake["loc"] else "The body"
        raise RefusalError("bad_request", f"{place}: {mistake['msg']}.") from None
