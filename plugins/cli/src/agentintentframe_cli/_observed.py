"""What enforce mode would have blocked in observed runs, by code and rule."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import agentintentframe as aif

from ._output import one_line, say
from ._wording import counted, dollars


class WouldBlock:
    """A run counts under each of its findings, so the rows' costs may overlap."""

    def __init__(self, journal: aif.Journal) -> None:
        self._journal = journal
        self._observed = self._blocked = 0
        self._totals: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def counting(self, runs: Iterable[aif.RunInfo]) -> Iterator[aif.RunInfo]:
        for info in runs:
            self.count(info)
            yield info

    def count(self, info: aif.RunInfo) -> None:
        if info.status != "observed":
            return
        found = Counter(
            (block.code, rule)
            for block in (
                self._journal.require(info.run_id).state.would_block if info.codes else ()
            )
            for rule in block.rule_ids or [""]
        )
        self._observed += 1
        self._blocked += bool(found)
        for key, times in found.items():
            self._totals[key].update(runs=1, times=times, picos=info.cost_picos)

    def members(self) -> dict[str, Any]:
        """For `--json`. It is empty if no run was observed."""
        rows = [
            {"code": code, "rule": rule or None, "runs": total["runs"], "times": total["times"]}
            | {"cost_usd": total["picos"] / 10**12}
            for (code, rule), total in sorted(self._totals.items(), key=lambda kv: -kv[1]["runs"])
        ]
        report = {"runs": self._observed, "blocked_runs": self._blocked, "would_block": rows}
        return {"observed": report} if self._observed else {}

    def show(self) -> None:
        if not self._observed:
            return
        observed = counted(self._observed, "observed run")
        say(f"\nEnforce mode would have blocked {self._blocked:,} of {observed}.")
        for row in self.members()["observed"]["would_block"]:
            what = " ".join(filter(None, [row["code"], row["rule"]]))
            runs = f"{counted(row['runs'], 'run')}, which cost {dollars(row['cost_usd'])}"
            say(one_line(f"  {what}: {counted(row['times'], 'time')} in {runs}"))
