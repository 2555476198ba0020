"""What the application gives every run of one runtime."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._current import current_gate
from .._journal.account import Account
from .._journal.budget import Budget
from .._journal.journal import Journal
from .._models.prices import Price
from .._steps import Callee, Steps, T, adrive, adrive_off_loop
from .._tools.tool import ToolRegistry

if TYPE_CHECKING:
    from .pace import Pace


@dataclass(slots=True, eq=False, repr=False)
class Services:
    """The parts of a runtime that its gates use."""

    journal: Journal
    prices: Mapping[str, Price]
    budget: Budget | None
    account: Account | None
    tools: ToolRegistry
    facts: Callee | None
    facts_take_context: bool
    approver: Callee | None
    pace: "Pace | None" = None  # shared by the runs of a batch

    def adrive(self, steps: Steps[T]) -> Awaitable[T]:
        """A nested run is stored with a durable parent, whichever journal its runtime has."""
        outer = current_gate.get()
        blocks = self.journal.durable or (outer is not None and outer.services.journal.durable)
        return adrive_off_loop(steps) if blocks else adrive(steps)
