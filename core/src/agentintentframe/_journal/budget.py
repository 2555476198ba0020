"""A dollar limit that many runs share."""

from decimal import Decimal

from .._errors import ConfigError
from .._models.prices import require_amount
from .accounts import Accounts


class Budget:
    """Dollars shared, by name, by every run on one journal. It never resets.

    A call that only other calls' holds keep out waits for them, for at most `wait_seconds`.
    """

    def __init__(self, name: str, usd: float | Decimal, *, wait_seconds: float = 60.0) -> None:
        if not isinstance(name, str) or not name:
            raise ConfigError('A budget needs a name: Budget("nightly", usd=400).')
        require_amount("A budget's usd", usd)
        self.name = name
        self.usd = usd
        self.wait_seconds = wait_seconds
        # Runtimes that are handed this object share its account, each on its default journal.
        self._accounts = Accounts()

    def __repr__(self) -> str:
        return f"Budget({self.name!r}, usd={self.usd})"
