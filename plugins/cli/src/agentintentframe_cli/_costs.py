"""`aif costs`."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from decimal import Decimal
from typing import Any, Literal

import click

import agentintentframe as aif
from agentintentframe.storage import Charge

from ._journal import app_option, journal_option, open_journal
from ._listing import limit_option
from ._observed import WouldBlock
from ._options import given_once, price_pair
from ._output import json_option, note, one_line, print_json, say
from ._selection import RunFilter, filter_options
from ._wording import counted, dollars

Row = dict[str, Any]
_COUNTS = ("model_calls", "input_tokens", "output_tokens")
_MONEY = {
    "cost_usd": "COST",
    "estimated_usd": "OF IT ESTIMATED",
    "written_off_usd": "WRITTEN OFF",
    "repriced_usd": "REPRICED",
}


@click.command()
@click.option(
    "--by",
    "column",
    type=click.Choice(["model", "capability", "identity", "run"]),
    multiple=True,
    callback=lambda *given: given_once(*given) or "model",
    help="What a row is. The default is model.",
)
@click.option(
    "--reprice",
    metavar="INPUT,OUTPUT",
    multiple=True,
    callback=price_pair,
    help="Also show the same tokens at this price, in dollars per million.",
)
@filter_options
@limit_option(50)
@journal_option
@app_option
@json_option
def costs(
    column: Literal["model", "capability", "identity", "run"],
    reprice: tuple[Decimal, Decimal] | None,
    wanted: RunFilter,
    limit: int | None,
    journal_url: str | None,
    app: str | None,
    as_json: bool,
) -> None:
    """Sum what model calls have cost, dearest first. The total covers every row, shown or not."""
    with open_journal(journal_url, app) as journal:
        charges = _Charges(journal, wanted)
        ledger = aif.Ledger(charges.read)
        rows: dict[str, Row] = {k: {column: k} | asdict(v) for k, v in ledger.by(column).items()}
        blocks = WouldBlock(journal)
        for info in replace(wanted, status="observed").runs(journal):
            if wanted.status in (None, "observed"):
                blocks.count(info)
        unpriced, money = charges.unpriced, ["cost_usd", "estimated_usd", "written_off_usd"]
        if reprice is not None:
            money.append("repriced_usd")
            other = ledger.repriced(aif.Price(*reprice)).by(column)
            for name, row in rows.items():
                row["repriced_usd"] = other[name].cost_usd
    ranked = sorted(rows.values(), key=lambda row: (-row["cost_usd"], row[column]))
    total: Row = {key: sum(row[key] for row in ranked) for key in _COUNTS}
    total |= {key: float(sum(Decimal(str(row[key])) for row in ranked)) for key in money}
    total |= {"estimated": any(row["estimated"] for row in ranked), "unpriced_calls": unpriced}
    shown = ranked[:limit]
    if as_json:
        document = {"by": column, "rows": shown, "more": len(ranked) > len(shown), "total": total}
        print_json(document | blocks.members())
        return
    money = [key for key in money if total[key] or key in ("cost_usd", "repriced_usd")]
    _show_table(column, money, [*shown, total | {column: "total"}])
    blocks.show()
    if len(ranked) > len(shown):
        note(f"These are the dearest {len(shown):,} of {len(ranked):,}. For all, add --limit 0.")
    if unpriced:
        note(f"The cost leaves out {counted(unpriced, 'call')} that had no price. See --reprice.")


class _Charges:
    """The chosen runs' charges. `unpriced` counts those read that used tokens and had no price."""

    def __init__(self, journal: aif.Journal, wanted: RunFilter) -> None:
        self._journal = journal
        self._ids = None if wanted == RunFilter() else {i.run_id for i in wanted.runs(journal)}
        self.unpriced = 0

    def read(self) -> Iterator[Charge]:
        for charge in self._journal.charges():
            if self._ids is None or charge.run_id in self._ids:
                call = charge.figures
                if call.get("price_source", "") is None and not call["cost_picos"]:
                    self.unpriced += call["input_tokens"] > 0
                yield charge


def _show_table(column: str, money: list[str], rows: list[Row]) -> None:
    lines = [[column.upper(), "CALLS", "INPUT", "OUTPUT", *(_MONEY[key] for key in money)]]
    for row in rows:
        figures = [f"{row[key]:,}" for key in _COUNTS] + [dollars(row[key]) for key in money]
        lines.append([one_line(row[column]), *figures])
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for name, *figures in lines:
        say("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip())
