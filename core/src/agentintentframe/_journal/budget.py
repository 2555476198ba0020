"""A dollar limit that many runs share."""

from decimal import Decimal

from .._errors import ConfigError
from .._models.prices import require_amount
from .accounts import Accounts


class Budget:
    """A dollar limit that many runs share. It never resets.

    Args:
        name: Runs on one journal that give the same name draw on the same money.
        usd: The most that they may spend in all.
        wait_seconds: How long a call may wait when it would fit but for the money that other calls
            in flight have reserved.

    Raises:
        ConfigError: The name is empty, or `usd` is not a valid amount.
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
