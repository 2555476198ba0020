"""From an SDK's exception to an `ExecutorError`.

Providers quote prompts and keys in their errors. So a `reason` is built only from our own words,
the model's name, the host and the status; the provider's words go to `detail`, less any key.
"""

import math
import re
import time
from collections.abc import Iterable, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from agentintentframe import ExecutorError

_DETAIL_CHARS = 2000
_SHORTEST_KEY = 8  # anything shorter is a placeholder, and replacing it would garble the text
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_KEY_SHAPE = re.compile(r"\bsk-[\w*.-]{6,}")

# Transport errors go by name, since the SDKs use two HTTP libraries between them.
_NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}
_NEVER_SENT = {"LocalProtocolError", "UnsupportedProtocol", "UnicodeEncodeError"}

_NO_QUOTA = re.compile(r"insufficient_quota|exceeded your current quota|credit balance|usage limit")
_FILTERED = re.compile(r"content_filter|content_policy_violation|content filtering policy")
_TOO_LONG = re.compile(r"context[ _](length|window|size|limit)|prompt is too long")
_BAD_CAP = re.compile(r"\bmax_(completion_|output_)?tokens\b")
_NO_MODEL = re.compile(r"model_not_found|invalid model|unknown model")


def provider_error(error: Exception, model: str, *, secrets: Iterable[str] = ()) -> ExecutorError:
    """Classify an exception from the OpenAI or Anthropic SDK by its status, headers and cause.

    `model` is the name that the message gives. Returns an `ExecutorError`, which says whether the
    call may be tried again and may have been billed. Its `detail` has the provider's words, less
    the request's key and any `secrets`. Raise it outside the `except` block, so that it has no link
    to `error`. An exception of any other shape gives an error that names only its type.
    """
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    request, response = _part(error, "request"), _part(error, "response")
    host = "the provider" if request is None else f"the provider at {request.url.netloc.decode()}"
    if response is None:
        words = " <- ".join(f"{type(cause).__name__}: {cause}" for cause in causes)
        failure = _from_transport({type(cause).__name__ for cause in causes}, error, host)
    elif response.status_code < 300:
        words = str(getattr(error, "body", None) or error)
        failure = ExecutorError(
            f"The reply from {host} is not a model's answer in this API's format. "
            "Check the base URL, and any proxy on the way."
        )
    else:
        # The body has the provider's error code, which some SDKs leave out of the message.
        words = str(getattr(error, "body", None) or error)
        failure = _from_status(response.status_code, response.headers, words, model, host)
    failure.detail = _scrubbed(words, request, secrets)
    return failure


def _scrubbed(words: str, request: Any, secrets: Iterable[str]) -> str:
    """A provider's words, bounded, without `secrets` or the key in the request's headers."""
    carried = [] if request is None else [request.headers.get(name, "") for name in _KEY_HEADERS]
    for secret in (*secrets, *(value.strip().rpartition(" ")[2] for value in carried)):
        if len(secret) >= _SHORTEST_KEY:
            words = words.replace(secret, "[key]")
    return _KEY_SHAPE.sub("[key]", words)[:_DETAIL_CHARS]


def _part(error: Exception, name: str) -> Any:
    try:
        part = getattr(error, name)
    except (AttributeError, RuntimeError):  # httpx raises the latter for a request never set
        return None
    return part if hasattr(part, "url" if name == "request" else "status_code") else None


def _from_transport(kinds: set[str], error: Exception, host: str) -> ExecutorError:
    if kinds & _NEVER_CONNECTED:
        reason = f"Could not connect to {host}. Check the base URL, the network and certificates."
        return ExecutorError(reason, transient=True, billed=False)
    if unsent := kinds & _NEVER_SENT:
        reason = (
            f"The request could not be written ({min(unsent)}). "
            "Check the base URL and the key, and that the input is valid Unicode."
        )
        return ExecutorError(reason, billed=False)
    if any("Timeout" in kind for kind in kinds):
        reason = f"No reply came from {host} in time. Allow more time, or ask for less output."
        return ExecutorError(reason, code="PROVIDER_TIMEOUT", transient=True)
    if kinds & {"APIConnectionError", "RemoteProtocolError", "ReadError", "WriteError"}:
        reason = f"The connection to {host} broke before the reply was whole. Try again."
        return ExecutorError(reason, transient=True)
    return ExecutorError(f"The SDK raised {type(error).__name__}. Check how its client is set up.")


def _from_status(
    status: int, headers: Mapping[str, str], words: str, model: str, host: str
) -> ExecutorError:
    wait = _retry_after(headers)
    code, transient, advice = _diagnose(status, words.lower(), model, wait)
    transient = transient and headers.get("x-should-retry") != "false"
    return ExecutorError(
        f"HTTP {status} from {host}: {advice}",
        code=code,
        transient=transient,
        retry_after=wait if transient else None,
        billed=status >= 500 and status not in (503, 529),
    )


def _diagnose(status: int, words: str, model: str, wait: float | None) -> tuple[str, bool, str]:
    """The code, whether trying again can help, and the cause with its remedy."""
    if status == 401:
        return "PROVIDER_AUTH", False, "the API key was rejected. Check the key."
    if status == 403:
        return "PROVIDER_AUTH", False, f"access to {model!r} was denied. Check the key's rights."
    if status == 402 or (status in (400, 429) and not wait and _NO_QUOTA.search(words)):
        return "PROVIDER_RATE_LIMIT", False, "the quota or credit is used up. Check the billing."
    if status == 429:
        return "PROVIDER_RATE_LIMIT", True, "the rate limit was hit. Slow down, or raise the limit."
    if status in (408, 504):
        return "PROVIDER_TIMEOUT", True, "it timed out. Try again, or ask for less output."
    if status in (503, 529):
        return "EXECUTOR_ERROR", True, "it is overloaded or unavailable. Try again later."
    if status == 409 or (status >= 500 and status not in (501, 505)):
        return "EXECUTOR_ERROR", True, "it failed on its side. Try again later."
    if _FILTERED.search(words):
        return "MODEL_REFUSED", False, "its content filter blocked the call. Change the input."
    if status == 404 or _NO_MODEL.search(words):
        advice = f"the model {model!r} or the endpoint is unknown. Check the name and the base URL."
    elif status == 413 or _TOO_LONG.search(words):
        advice = f"the request is too long for the context of {model!r}. Shorten the input."
    elif _BAD_CAP.search(words):
        advice = f"{model!r} does not accept this output cap. Change limits(tokens=)."
    else:
        advice = "the request was rejected. Check the model's settings and the tools' schemas."
    return "EXECUTOR_ERROR", False, advice


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the provider asks for: in milliseconds, in seconds or as an HTTP date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
