"""Gets a model's reply from an OpenAI-compatible chat endpoint, and tells a reply from a failure.

The `openai` library sends the requests. The retries are done here, because the library's own hold back only
the thread that met a rate limit, read a wait only from the headers, and take any status 200 for a success.
"""

import copy
import json
import math
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from triplet_pald.errors import InputError, OracleError

_ATTEMPTS_WHEN_BUSY = 8
_ATTEMPTS_WHEN_GARBLED = 4
_ATTEMPTS_WHEN_NEVER_REACHED = 3
"""A server that has never answered is more likely mistyped than busy."""
_ATTEMPTS_WHEN_CUT_OFF = 2
"""A reply that ran into the token limit is paid for in full, and the next is likely to do the same."""
_LONGEST_WAIT_SECONDS = 600
_SHORTEST_REAL_KEY = 12
"""A shorter one, such as "x", also occurs by chance within words, so it is hidden only as a whole word."""

_REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_CUT_OFF_REASONS = ("length", "model_length", "max_tokens")
_BROKEN_OFF_REASONS = ("error", "abort", "insufficient_system_resource")
_ABOUT_THE_SCHEMA = re.compile(
    r"response[_ ]format|json[_ ]schema|json_validate_failed|structured output", re.IGNORECASE
)


class ChatReply(NamedTuple):
    """What a model said, without its reasoning, and whether the token limit ended it."""

    text: str
    is_cut_off: bool = False


_REFUSAL = ChatReply("")


class _FailedCallError(Exception):
    """A request that brought no reply. It may be tried `attempts` times in all, after `wait` seconds."""

    def __init__(self, message: str, attempts: int, wait: float | None = None, status: int = 0) -> None:
        super().__init__(message)
        self.attempts = attempts
        self.wait = wait
        self.status = status


class ChatClient:
    """One model at one endpoint, shared by all the workers of a run.

    Parameters
    ----------
    model, base_url, api_key, requests_per_minute
        As for `by_language_model`.
    options : mapping
        Request fields that the user asked for. If the server rejects one, that is an error.
    preferences : mapping
        Request fields that are sent for as long as the server accepts them.
    expects_cut_offs : bool
        Whether the token limit is meant to end replies. Otherwise a reply that it ends is a failure.

    Attributes
    ----------
    usage : Counter
        The tokens used, including those of replies that were of no use.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None,
        api_key: str | None,
        requests_per_minute: float | None,
        *,
        options: Mapping[str, Any],
        preferences: Mapping[str, Any],
        expects_cut_offs: bool,
    ) -> None:
        self._model = model
        self._client, self._headers = _connect(base_url, api_key)
        self._options = options
        self._all_preferences = preferences
        self._expects_cut_offs = expects_cut_offs
        self._limiter = _RateLimiter(requests_per_minute)
        self._lock = threading.Lock()
        self.usage: Counter[str] = Counter()
        self.start()

    def with_response_format(self, response_format: Mapping[str, Any]) -> "ChatClient":
        """A client for another kind of reply, which shares this one's endpoint, rate limit and `usage`."""
        other = copy.copy(self)
        other._all_preferences = {**self._all_preferences, "response_format": response_format}
        other._expects_cut_offs = False
        other.start()
        return other

    def start(self) -> None:
        """Begin a run."""
        self._stopped = threading.Event()
        self._preferences = dict(self._all_preferences)
        self._has_replied = False

    def stop(self) -> None:
        """Send no more requests, and wake the workers that wait to send one."""
        self._stopped.set()

    def complete(self, messages: list[dict[str, str]], response_format: Any = None) -> ChatReply:
        """The model's reply, whose text is empty if it refuses. A lasting failure is an error.

        A `response_format` takes the place of the one among the preferences, for as long as that is sent.
        """
        stopped = self._stopped
        failures = 0
        while self._limiter.wait_for_turn(stopped):
            preferences = self._preferences.copy()
            if response_format and "response_format" in preferences:
                preferences["response_format"] = response_format
            try:
                reply = self._request(messages, {**preferences, **self._options})
            except _FailedCallError as failure:
                if rejected := self._rejected_preference(failure, preferences):
                    self._preferences.pop(rejected, None)
                    continue
                failures += 1
                if failures >= failure.attempts:
                    cause = self.without_key(str(failure))
                    raise OracleError(
                        f"{self._model} at {self._client.base_url.host} failed: {cause:.500}"
                    ) from None
                backoff = 0.5 * 2 ** (failures - 1)
                self._limiter.hold(backoff if failure.wait is None else failure.wait)
            else:
                self._has_replied = True
                return reply
        raise OracleError(f"The run ended before {self._model} had answered.")

    def without_key(self, text: str) -> str:
        """A server's words, fit to show. Some servers quote the key that they were sent."""
        key = re.escape(self._client.api_key)
        if len(self._client.api_key) < _SHORTEST_REAL_KEY:
            key = rf"(?<![A-Za-z0-9]){key}(?![A-Za-z0-9])"
        return re.sub(key, "[key]", text)

    def _request(self, messages: list[dict[str, str]], fields: Mapping[str, Any]) -> ChatReply:
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=messages, extra_body=fields, extra_headers=self._headers
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            attempts = _ATTEMPTS_WHEN_BUSY if self._has_replied else _ATTEMPTS_WHEN_NEVER_REACHED
            raise _FailedCallError(f"{error} {error.__cause__ or ''}", attempts) from error

        body = _json_object(response.text)
        self._count_tokens(_object(body.get("usage")))
        choice = _object(body.get("choices"))
        # OpenRouter reports a provider's failure with status 200, in the body or in the choice.
        reported = body.get("error") or choice.get("error")
        if reported or not response.is_success:
            details = _object(reported or body)
            if details.get("code") in _REFUSAL_CODES or "flagged_input" in _object(details.get("metadata")):
                return _REFUSAL
            raise _reported_failure(response, details)
        return self._reply_in(choice, response.text)

    def _count_tokens(self, tokens: Mapping[str, Any]) -> None:
        with self._lock:
            for kind in ("prompt_tokens", "completion_tokens"):
                if isinstance(tokens.get(kind), int):
                    self.usage[kind] += tokens[kind]

    def _reply_in(self, choice: Mapping[str, Any], body: str) -> ChatReply:
        message = _object(choice.get("message"))
        finish_reason = str(choice.get("finish_reason")).lower()
        content = message.get("content")
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        parts = [_object(part) for part in parts]
        if finish_reason.startswith("content_filter") or any(p.get("refusal") for p in (message, *parts)):
            return _REFUSAL

        texts = [part.get("text") for part in parts if part.get("type") in ("text", "output_text")]
        text = "".join(text for text in texts if isinstance(text, str))
        # Servers without a reasoning parser leave the reasoning in the text, sometimes without its first tag.
        reply = text.rpartition("</think>")[2].strip()
        is_cut_off = finish_reason in _CUT_OFF_REASONS
        has_spoken = bool(reply) and "<think>" not in reply
        if is_cut_off and not (has_spoken and self._expects_cut_offs):
            raise _FailedCallError(
                "its reply was cut off by the token limit. Give a larger max_completion_tokens or "
                "max_tokens, or a lower reasoning_effort (--request-option).",
                _ATTEMPTS_WHEN_CUT_OFF,
            )
        if not has_spoken or finish_reason in _BROKEN_OFF_REASONS:
            raise _FailedCallError(f"the response holds no finished reply: {body}", _ATTEMPTS_WHEN_GARBLED)
        return ChatReply(reply, is_cut_off)

    def _rejected_preference(self, failure: _FailedCallError, sent: Mapping[str, Any]) -> str | None:
        """The field among those `sent` that the server will not take, if that is what the failure means.

        OpenAI's reasoning models reject a temperature by name. Servers without structured outputs reject the
        schema in many ways, so it is also suspected when the very first request is called invalid.
        """
        is_invalid = failure.status in (400, 422)
        if "response_format" in sent and failure.status and _ABOUT_THE_SCHEMA.search(str(failure)):
            return "response_format"
        if "temperature" in sent and is_invalid and "temperature" in str(failure).lower():
            return "temperature"
        if "response_format" in sent and is_invalid and not self._has_replied:
            return "response_format"
        return None


def _connect(base_url: str | None, api_key: str | None) -> tuple[Any, dict[str, Any]]:
    """The library's client, and the headers to give with each of its requests."""
    try:
        import openai
    except ImportError as error:
        raise OracleError("Language models need the extra 'llm': pip install \".[llm]\"") from error

    if base_url is None:
        api_key = api_key or os.environ.get("OPENAI_API_KEY")
        if not api_key and not os.environ.get("OPENAI_BASE_URL"):
            raise OracleError(
                "Set OPENAI_API_KEY, or give the address of your own server as base_url (--base-url)."
            )
    elif urlsplit(str(base_url)).scheme not in ("http", "https"):
        raise InputError("base_url (--base-url) is an address such as http://127.0.0.1:8080/v1.")
    # The library insists on a key.
    key = (api_key or "").strip() or "not-needed"
    client = openai.OpenAI(base_url=base_url, api_key=key, max_retries=0)
    if base_url is None:
        return client, {}

    # The library fills its default headers from OPENAI_ORG_ID, OPENAI_PROJECT_ID, OPENAI_CUSTOM_HEADERS and
    # the like. Those are meant for another server, so every default header is left out, whatever its name.
    own = {
        "authorization": f"Bearer {key}",
        "accept": "application/json",
        "content-type": "application/json",
        "user-agent": "triplet-pald",
    }
    return client, {name: own.get(name.lower(), openai.Omit()) for name in [*client.default_headers, *own]}


def _json_object(text: str) -> Mapping[str, Any]:
    try:
        return _object(json.loads(text))
    except ValueError:
        return {}


def _object(value: Any) -> Mapping[str, Any]:
    """A JSON object, or the first in a list (Gemini sends its errors in one). Anything else is empty."""
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _reported_failure(response: Any, error: Mapping[str, Any]) -> _FailedCallError:
    """The failure that a response reports, with how often and how soon to try again."""
    status, code = response.status_code, error.get("code")
    if response.is_success:
        status = int(str(code)) if re.fullmatch(r"[45][0-9][0-9]", str(code)) else 0
    wait = requested_wait(response.headers, response.text)

    if "insufficient_quota" in (code, error.get("type")) or (wait or 0) > _LONGEST_WAIT_SECONDS:
        attempts = 1
    elif status in (408, 409, 429) or status >= 500:
        attempts = _ATTEMPTS_WHEN_BUSY
    elif not status:
        attempts = _ATTEMPTS_WHEN_GARBLED if wait is None else _ATTEMPTS_WHEN_BUSY
    else:
        attempts = 1
    asks = f" (it asks to wait {wait:,.0f} s)" if wait else ""
    return _FailedCallError(f"status {response.status_code}{asks}: {response.text}", attempts, wait, status)


_SECONDS_IN = {"ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1}
_SECONDS_IN |= {"m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_NUMBER = r"\d+(?:\.\d+)?"
_DURATION = rf"({_NUMBER}) ?({'|'.join(_SECONDS_IN)})s?(?![a-z])"
# OpenAI and Groq write "try again in 1m2.5s", Gemini "retry in 7.2s", and Azure "retry after 20 seconds".
_WAIT_IN_WORDS = re.compile(rf"(?:try again|retry) (?:in|after) ((?:{_DURATION} ?)+)")
# Gemini gives "retryDelay": "7s", and OpenRouter "retry_after_seconds": 7.
_WAIT_IN_A_FIELD = re.compile(rf'"retry[_-]?(?:delay|after|after_seconds)\\?": ?\\?"?({_NUMBER})')
# OpenRouter also quotes the time at which its limit is reset, in milliseconds since 1970.
_RESET_TIME = re.compile(r'"x-ratelimit-reset": ?"?(\d{13})\b')


def requested_wait(headers: Mapping[str, str], body: str) -> float | None:
    """The longest wait, in seconds, that a response asks for in its headers or its body.

    >>> requested_wait({"retry-after": "2"}, ""), requested_wait({}, "Please try again in 1m2.5s.")
    (2.0, 62.5)
    """
    waits = []
    with suppress(KeyError, ValueError):
        waits.append(float(headers["retry-after-ms"]) / 1000)
    # Retry-After holds either seconds or a date (RFC 9110, section 10.2.3).
    with suppress(KeyError, ValueError):
        waits.append(float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        waits.append(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())

    body = body.lower()
    if in_words := _WAIT_IN_WORDS.search(body):
        parts = re.findall(_DURATION, in_words[1])
        waits.append(sum(float(number) * _SECONDS_IN[unit] for number, unit in parts))
    waits += [float(seconds) for seconds in _WAIT_IN_A_FIELD.findall(body)]
    waits += [int(milliseconds) / 1000 - time.time() for milliseconds in _RESET_TIME.findall(body)]
    return max((max(wait, 0.0) for wait in waits if math.isfinite(wait)), default=None)


class _RateLimiter:
    """Spaces the requests of all workers, and holds them all back when one has met the server's limit."""

    def __init__(self, requests_per_minute: float | None) -> None:
        self._interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._lock = threading.Lock()
        self._free_at = 0.0

    def wait_for_turn(self, stopped: threading.Event) -> bool:
        """Wait until a request may be sent. Return False if the run is stopped first."""
        while not stopped.is_set():
            with self._lock:
                delay = self._free_at - time.monotonic()
                if delay <= 0:
                    self._free_at = time.monotonic() + self._interval
                    return True
            # On Windows, Ctrl-C takes effect only between waits.
            stopped.wait(min(delay, 0.5))
        return False

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._free_at = max(self._free_at, time.monotonic() + seconds)
