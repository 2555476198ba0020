"""`listed_price`, checked against the table's own calculator. The adapters bring the table."""

import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

import agentintentframe as aif

NOON = datetime(2026, 12, 15, 12, tzinfo=UTC)
DEEPSEEK = "https://api.deepseek.com/v1"


@pytest.mark.parametrize("host", ["https://api.openai.com/v1", "https://api.anthropic.com"])
@pytest.mark.parametrize("tokens_in", [1_000, 200_000, 200_001, 900_000])
def test_every_listed_price_agrees_with_the_tables_calculator(host, tokens_in):
    rows = get_snapshot().find_provider(None, None, host).models
    prices = {row.id: price for row in rows if (price := aif.listed_price(row.id, host, at=NOON))}
    assert len(prices) > 20
    usage = Usage(
        input_tokens=tokens_in, output_tokens=70, cache_read_tokens=300, cache_write_tokens=50
    )
    for name, price in prices.items():
        start = max((start for start in price.above if tokens_in > start), default=None)
        rates = price.above.get(start, price)
        ours = (tokens_in - 350) * rates.input + 70 * rates.output
        ours += 300 * rates.cached + 50 * rates.cache_write
        theirs = calc_price(usage, name, provider_api_url=host, genai_request_timestamp=NOON)
        assert ours / 10**6 == theirs.total_price, name


def test_the_source_names_the_row_that_matched():
    assert aif.listed_price("gpt-4o-mini-2024-07-18").source.endswith("openai/gpt-4o-mini")


@pytest.mark.parametrize(
    ("model", "host"),
    [
        ("no-such-model", None),
        ("whisper-1", None),
        ("text-embedding-3-small", "https://api.openai.com/v1"),
        ("gpt-4o-mini", DEEPSEEK),
        ("gpt-4o-search-preview", None),
        ("gpt-5-search-api", None),
        ("sonar", "https://api.perplexity.ai"),
    ],
)
def test_a_model_that_is_unknown_or_not_priced_by_tokens_alone_has_no_price(model, host):
    assert aif.listed_price(model, host) is None


def test_a_price_follows_the_date():
    before, since = (datetime(2025, 6, day, tzinfo=UTC) for day in (1, 10))
    assert [aif.listed_price("o3", at=at).input for at in (before, since)] == [10, 2]


@pytest.mark.parametrize(("hour", "rate"), [(18, "0.135"), (23, "0.27"), (12, "0.27")])
def test_an_off_peak_price_is_given_only_while_it_will_last(hour, rate):
    at = datetime(2025, 6, 1, hour, 50, tzinfo=UTC)
    assert aif.listed_price("deepseek-chat", DEEPSEEK, at=at).input == Decimal(rate)


def test_a_list_price_without_its_table_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    with pytest.raises(ImportError, match="pip install genai-prices"):
        aif.listed_price("a model that no other test has priced")
