"""The tool calls that later decisions must take into account, across a run and those nested in it.

The gate and a replay fold the same records through this, so they count alike.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from .._policy.tally import Tally
from .._tools.arguments import Arguments
from . import contents, records
from .log import RunLog


class CallHistory:
    """What has been done, for repeats, keys, rejections and the `run.` totals.

    A call counts in the totals from when it is allowed, until it is known not to have happened.

    Attributes:
        latest: The last side effect, unless a user's message has followed it.
        rejected: The signatures of the calls that a person has rejected.
        handed_over: The side effects that an executor is running itself, by id.
    """

    def __init__(self) -> None:
        self.tally = Tally()
        self.latest: contents.Call | None = None
        self.rejected: set[str | None] = set()
        self.handed_over: dict[str, records.EffectStarted] = {}
        self._finished: set[tuple[str, int | None]] = set()
        # The spelling finds an effect whose types give a new value each time.
        self._by_signature: dict[str | None, contents.Call] = {}
        self._by_spelling: dict[str | None, contents.Call] = {}
        self._keys: set[tuple[str, str | None]] = set()
        self._of_format_1: defaultdict[str, list[contents.Call]] = defaultdict(list)
        self._read_so_far: dict[RunLog, int] = {}

    def follow(self, log: RunLog) -> None:
        """Have `catch_up` read this run's records, and those of the runs now nested in it."""
        for member in log.family():
            self._read_so_far.setdefault(member, 0)

    def catch_up(self) -> None:
        """Apply what is new in the runs that are followed, in the order in which it happened."""
        news = [self._news(log) for log, n in self._read_so_far.items() if n < len(log.records)]
        merged = heapq.merge(*news, key=lambda pair: pair[1].at) if news[1:] else chain(*news)
        for log, record in merged:
            self.apply(log, record)
            self._read_so_far[log] += 1

    def _news(self, log: RunLog) -> Iterator[tuple[RunLog, records.Record]]:
        return ((log, record) for record in log.records[self._read_so_far[log] :])

    def apply(self, log: RunLog, record: records.Record) -> None:
        """Take in the next record of `log`."""
        under_way = self.tally.under_way
        match record:
            case records.ToolDecided(action="allow", content=contents.Call() as call):
                if (place := (log.run_id, record.call)) not in self._finished:
                    under_way[place] = record.tool, call.rule_args
            case records.EffectStarted(handed_over=True):
                self.handed_over[record.effect] = record
            case records.EffectStarted() if log.start.format == 1:  # it did not count while it ran
                under_way.pop((log.run_id, record.call), None)
            case records.ToolReturned(content=contents.Call() as call):
                under_way.pop((log.run_id, record.call), None)
                if not (record.error and call.guard):  # an observed side effect that failed
                    self.tally.add(record.tool, call.rule_args)
            case records.EffectSettled():
                self._settled(log, record)
            case records.CallsRecalled(content=contents.Recalled(calls=calls)):
                for call in calls:
                    self._recalled(call)
            case records.ApprovalAnswered(approved=False) if record.approval in log.state.approvals:
                if question := log.state.approvals[record.approval].question.content:
                    self.rejected.add(question.signature)
            case records.RunResumed(parent=None):  # what never finished is decided again
                under_way.clear()
                self.handed_over.clear()

    def identical_to(self, arguments: Arguments) -> contents.Call | None:
        """The side effect that a call with these arguments would repeat."""
        found = self._by_signature.get(arguments.signature)
        return found or self._by_spelling.get(arguments.spelling)

    def has_used_key(self, tool: str, arguments: Arguments) -> bool:
        """Whether the tool has already acted on what these arguments name."""
        return any((tool, key) in self._keys for key in (arguments.key, arguments.key_as_spelt))

    def reread(self, tool: str, read: Callable[[Any], Arguments | None]) -> None:
        """Find by their meaning too the effects that a journal of format 1 knows by spelling."""
        for call in self._of_format_1.pop(tool, ()):
            if (arguments := read(call.args)) is not None:
                self._by_signature.setdefault(arguments.signature, call)
                self._keys.add((tool, arguments.key))

    def _settled(self, log: RunLog, record: records.EffectSettled) -> None:
        self.tally.under_way.pop(place := (log.run_id, record.call), None)
        self.handed_over.pop(record.effect, None)
        if record.happened and (call := record.content) is not None:
            self._finished.add(place)
            self._acted(record.tool, call, record.failed)
            if log.start.format == 1 and call.given is None and not record.failed:
                self._of_format_1[record.tool].append(call)

    def _recalled(self, call: contents.RecalledCall) -> None:
        if call.read_only:
            self.tally.add(call.tool, call.rule_args)
        else:
            self._acted(call.tool, call, call.failed)
            self.latest = None if call.before_message else call

    def _acted(self, tool: str, call: contents.Call, failed: bool) -> None:
        self.latest = call
        self.tally.add(tool, call.rule_args)
        if not failed:
            self._by_signature[call.signature] = call
            self._by_spelling[call.spelling or call.signature] = call
            self._keys.add((tool, call.guard))
