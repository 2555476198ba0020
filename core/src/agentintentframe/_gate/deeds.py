"""What a run, with all that is nested in it, has done through the tool door."""

import heapq
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from .._journal.log import Data, RunLog
from .._journal.summary import Approval, Summary
from .._policy.tally import Tally
from .._tools.arguments import NO_ARGUMENTS, Arguments
from .._tools.formats import for_rules
from .._tools.tool import Tool


@dataclass(slots=True, eq=False, repr=False)
class Proposal:
    """One tool call on its way through the door.

    Once its arguments are found valid it has `arguments`, and `args` are their values. `guard`
    names what it acts on: its key, or else the whole call and whose it is. `doubts` are the gate's
    own reasons to ask a person, by rule id. `within` is the call whose handler made this one, or 0.
    A `deferred` call follows one that waits for a person: it may be asked about, not run.
    """

    number: int
    attempt: int
    within: int
    name: str
    args: Any
    as_proposed: str
    tool: Tool | None
    on_record: bool
    deferred: bool = False
    arguments: Arguments = NO_ARGUMENTS
    guard: str = ""
    doubts: dict[str, str] = field(default_factory=dict)
    failed_effect: str | None = None
    facts: Any = None
    approval: Approval | None = None

    @property
    def signature(self) -> str:
        return self.arguments.signature

    @property
    def rule_args(self) -> dict[str, Any]:
        return rule_args_in(self.shown())

    def shown(self) -> Data:
        """The arguments, for an event's content."""
        return {"args": self.args} | conversions_of(self.arguments)

    def intent(self) -> Data:
        return intent_of(self.arguments, self.guard)


def conversions_of(arguments: Arguments) -> Data:
    """What the record needs besides the values, if any of them was filled in or converted."""
    content: Data = {"formats": arguments.formats} if arguments.formats else {}
    if arguments.values is not arguments.given and arguments.values != arguments.given:
        content["given"] = arguments.given
    return content


def intent_of(arguments: Arguments, guard: str) -> Data:
    content = {"args": arguments.values, "signature": arguments.signature, "guard": guard}
    if arguments.spelling != arguments.signature:
        content["spelling"] = arguments.spelling
    return content | conversions_of(arguments)


def rule_args_in(content: Data) -> dict[str, Any]:
    """A recorded call's arguments, as rules compare them."""
    return for_rules(content["args"], content.get("formats", ()), content.get("given"))


class Deeds:
    def __init__(self, log: RunLog | None) -> None:
        """`log` is the outermost run's, if it is being resumed."""
        self.turn = threading.Lock()  # side-effecting calls go one at a time
        self.tally = Tally()
        self.latest: Data | None = None  # the last effect, unless a user's message has followed it
        self.refused: set[str] = set()  # signatures that a person rejected
        self.unknown: set[str] = set()
        self.awaited: list[str] = []
        self.approvals: dict[str, Approval] = {}
        # Effects as recorded. The spelling finds one whose types give a new value each time.
        self._by_signature: dict[str, Data] = {}
        self._by_spelling: dict[str, Data] = {}
        self._by_key: dict[tuple[str, str | None], Data] = {}
        self._as_spelt: defaultdict[str, list[Data]] = defaultdict(list)  # of format 1, by tool
        if log is not None:
            self._restore(log)

    def done(self, data: Data, content: Data) -> None:
        self.latest = content
        self.tally.add(data["tool"], rule_args_in(content))
        if not data.get("failed"):
            self._by_signature[content["signature"]] = content
            self._by_spelling[content.get("spelling") or content["signature"]] = content
            self._by_key[data["tool"], content["guard"]] = content

    def recalled(self, content: Data) -> None:
        """Take in a `calls_recalled` event."""
        for call in content["calls"]:
            if call.get("read_only"):
                self.tally.add(call["tool"], rule_args_in(call))
            else:
                self.done(call, call)
                self.latest = None if call.get("before_message") else call

    def reread(self, tool: str, read: Callable[[Any], Arguments | None]) -> None:
        """Find by their meaning too the effects that a journal of format 1 knows by spelling."""
        for content in self._as_spelt.pop(tool, ()):
            if (arguments := read(content["args"])) is not None:
                self._by_signature.setdefault(arguments.signature, content)
                self._by_key.setdefault((tool, arguments.key), content)

    def identical_to(self, call: Proposal) -> Data | None:
        found = self._by_signature.get(call.signature)
        return found or self._by_spelling.get(call.arguments.spelling)

    def has_used_key_of(self, call: Proposal) -> bool:
        keys = call.arguments.key, call.arguments.key_as_spelt
        return any((call.name, key) in self._by_key for key in keys)

    def _restore(self, log: RunLog) -> None:
        self.approvals = Summary(log).approvals
        rejected = {a.id for a in self.approvals.values() if a.state == "rejected"}
        family = heapq.merge(*(member.entries for member in log.family()), key=itemgetter(0))
        for _, kind, data, content in family:
            if content is None:
                continue
            if kind == "effect_settled" and data["happened"]:
                self.done(data, content)
                if log.entries[0][2]["format"] == 1 and "given" not in content:
                    self._as_spelt[data["tool"]] += [] if data.get("failed") else [content]
            elif kind == "calls_recalled":
                self.recalled(content)
            elif kind == "tool_result":
                self.tally.add(data["tool"], rule_args_in(content))
            elif kind == "approval_requested" and data["approval"] in rejected:
                self.refused.add(content.get("signature", ""))
