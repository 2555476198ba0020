"""`provider_error`, on exceptions shaped like the SDKs'. The contract tests use the real ones."""

import importlib
import sys
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agentintentframe as aif


def classify(status, words="", headers=None, sent=None, **options):
    error = Exception(words)
    error.request = SimpleNamespace(url=SimpleNamespace(netloc=b"host"), headers=sent or {})
    error.response = SimpleNamespace(status_code=status, headers=headers or {})
    return aif.provider_error(error, "m", **options)


def test_only_a_failure_on_the_providers_side_may_have_been_billed():
    statuses = [400, 401, 402, 403, 404, 408, 409, 413, 422, 429, 500, 501, 502, 503, 504, 529]
    assert [s for s in statuses if classify(s).billed] == [500, 501, 502, 504]
    assert [s for s in statuses if classify(s).transient] == [
        408,
        409,
        429,
        500,
        502,
        503,
        504,
        529,
    ]


@pytest.mark.parametrize(
    ("status", "words", "code", "advice"),
    [
        (400, "Your credit balance is too low", "PROVIDER_RATE_LIMIT", "billing"),
        (400, "maximum context length is 8, max_tokens is 9", "EXECUTOR_ERROR", "Shorten"),
        (400, "exceeds the available context size", "EXECUTOR_ERROR", "Shorten"),
        (400, "max_output_tokens is below the minimum", "EXECUTOR_ERROR", "limits(tokens=)"),
        (400, "{'code': 'content_filter'}", "MODEL_REFUSED", "content filter"),
        (400, "{'code': 'model_not_found'}", "EXECUTOR_ERROR", "'m'"),
        (403, "", "PROVIDER_AUTH", "rights"),
    ],
)
def test_the_reason_gives_the_cause_and_a_remedy(status, words, code, advice):
    error = classify(status, words)
    assert (error.code, error.transient) == (code, False)
    assert advice in error.reason


def test_a_provider_can_say_not_to_retry():
    assert not classify(500, headers={"x-should-retry": "false"}).transient


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "2", "retry-after-ms": "soon"}, 2),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "inf"}, None),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0),
    ],
)
def test_retry_after_is_read(headers, seconds):
    assert classify(429, headers=headers).retry_after == seconds


@pytest.mark.parametrize("usegmt", [True, False])
def test_retry_after_may_be_a_date(usegmt):
    date = formatdate(time.time() + 600, usegmt=usegmt)
    assert 500 < classify(503, headers={"retry-after": date}).retry_after <= 600


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(300, 599), st.text(), st.text())
def test_any_reply_gives_a_usable_wait_and_a_reason_free_of_its_words(status, words, header):
    error = classify(status, f"MARKER {words}", {"retry-after": header})
    assert error.retry_after is None or 0 <= error.retry_after < float("inf")
    assert "marker" not in error.reason.lower()


def test_keys_are_scrubbed_even_where_the_detail_is_cut():
    words = "carried-key given-key sk-proj-ab***yz " + "x" * 1960 + "carried-key"
    sent = {"authorization": "Bearer carried-key"}
    detail = classify(401, words, sent=sent, secrets=["given-key"]).detail
    assert "[key] [key] [key] " in detail
    assert "carr" not in detail


def test_an_unforeseen_exception_is_billed_and_not_retried():
    error = aif.provider_error(KeyError("MARKER"), "m")
    assert (error.billed, error.transient) == (True, False)
    assert "KeyError" in error.reason
    assert "MARKER" not in error.reason


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_missing_adapter_names_its_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, f"agentintentframe_{name}", None)
    monkeypatch.delitem(sys.modules, f"agentintentframe.adapters.{name}", raising=False)
    with pytest.raises(ImportError, match=rf"agentintentframe\[{name}\]"):
        importlib.import_module(f"agentintentframe.adapters.{name}")
