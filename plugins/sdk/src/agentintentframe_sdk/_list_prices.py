"""List prices from the genai-prices table, which comes with any adapter."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from agentintentframe import Price

_HOUR = 3600
# Some rates change by the date or the hour, and a run that starts now may cross into a dearer one.
_LOOK_AHEAD = [timedelta(minutes=minutes) for minutes in range(0, 120, 15)]
# These search the web on every call, for a fee and with input that the table leaves out.
_ALWAYS_SEARCHING = ("-search-preview", "-search-api")


def listed_price(
    model: str, base_url: str | None = None, *, at: datetime | None = None
) -> Price | None:
    """The published price of `model`, or `None` if it is unknown or not priced by tokens alone.

    A `base_url` that the table knows selects that provider's rates. Behind any other, such as a
    proxy, the name selects its maker's. Each rate is the highest of this clock hour and the next,
    counted from `at` (now by default). `source` names the row that matched.

    Raises `ImportError` if the table, genai-prices, is not installed.
    """
    return _price_in_hour(model, base_url, int((at or datetime.now(UTC)).timestamp() // _HOUR))


@lru_cache(maxsize=256)
def _price_in_hour(model: str, base_url: str | None, hour: int) -> Price | None:
    try:
        import genai_prices
        from genai_prices.data_snapshot import get_snapshot
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "genai_prices":
            raise
        raise ModuleNotFoundError(
            "List prices come from a table that is not installed. Run: pip install genai-prices",
            name=error.name,
        ) from None

    table = get_snapshot()
    try:
        provider = table.find_provider(None, None, base_url)
    except LookupError:
        provider = None
    try:
        provider, row = table.find_provider_model(model, provider, None, None)
    except LookupError:
        return None
    if any(word in model for word in _ALWAYS_SEARCHING):
        return None
    start = datetime.fromtimestamp(hour * _HOUR, UTC)
    cards = [row.get_prices(start + ahead) for ahead in _LOOK_AHEAD]
    if any(c.input_mtok is None or c.output_mtok is None or c.requests_kcount for c in cards):
        return None
    source = f"genai-prices {genai_prices.__version__}: {provider.id}/{row.id}"
    rates = [rate for card in cards for rate in vars(card).values()]
    starts = sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    above = {start: Price(*_dearest(cards, start + 1), source=source) for start in starts}
    return Price(*_dearest(cards, 0), above=above, source=source)


def _dearest(cards: list[Any], tokens_in: int) -> tuple[Decimal, Decimal, Decimal, Decimal]:
    """The rates for input, output, cache reads and cache writes in a call of this size."""

    def highest(name: str, default: str) -> Decimal:
        rates = (getattr(c, default if getattr(c, name) is None else name) for c in cards)
        return max(_at_size(rate, tokens_in) for rate in rates)

    return (
        highest("input_mtok", "input_mtok"),
        highest("output_mtok", "output_mtok"),
        highest("cache_read_mtok", "input_mtok"),
        highest("cache_write_mtok", "input_mtok"),
    )


def _at_size(rate: Any, tokens_in: int) -> Decimal:
    if isinstance(rate, Decimal):
        return rate
    passed = [tier.price for tier in rate.tiers if tokens_in > tier.start]
    return Decimal(passed[-1] if passed else rate.base)
