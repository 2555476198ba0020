"""One tool call on its way through the gate, and the forms in which it is recorded."""

from dataclasses import dataclass, field
from typing import Any

from .._journal import contents
from .._tools.arguments import NO_ARGUMENTS, Arguments
from .._tools.formats import for_rules
from .._tools.tool import Tool


@dataclass(slots=True, eq=False, repr=False)
class ProposedCall:
    """A call that a model, or code, has asked for.

    Attributes:
        within: The number of the call whose handler made this one, or 0.
        args: What was sent. Once that is found valid, they are the values of `arguments`.
        as_proposed: The call as text, by which a resumed run finds it on record.
        handed_over: If it is allowed, its caller runs it and not the gate.
        deferred: It follows a call that waits for a person, so it may be asked about, but not run.
        guard: What a side effect acts on: its key, or else the whole call and whose it is.
        doubts: The gate's own reasons to ask a person, by rule id.
        failed_effect: The id of an earlier effect on the same thing that reported an error.
    """

    number: int
    attempt: int
    within: int
    name: str
    args: Any
    as_proposed: str
    tool: Tool | None
    on_record: bool
    handed_over: bool = False
    deferred: bool = False
    arguments: Arguments = NO_ARGUMENTS
    guard: str = ""
    doubts: dict[str, str] = field(default_factory=dict)
    failed_effect: str | None = None
    facts: Any = None
    approval_id: str | None = None

    @property
    def signature(self) -> str:
        return self.arguments.signature

    @property
    def rule_args(self) -> dict[str, Any]:
        return for_rules(self.args, self.arguments.formats, given_if_changed(self.arguments))

    def shown(self, kind: type[contents.CallT], **more: Any) -> contents.CallT:
        """The arguments, as a record's content."""
        given = given_if_changed(self.arguments)
        return kind(args=self.args, formats=self.arguments.formats, given=given, **more)

    def intent(self) -> contents.Call:
        return intent_of(contents.Call, self.arguments, self.guard)


def given_if_changed(arguments: Arguments) -> dict[str, Any] | None:
    """What the model sent, if any of it was then filled in or converted."""
    is_same = arguments.values is arguments.given or arguments.values == arguments.given
    return None if is_same else arguments.given


def intent_of(
    kind: type[contents.CallT], arguments: Arguments, guard: str, **more: Any
) -> contents.CallT:
    """A record's content, with all that identifies a side effect."""
    return kind(
        args=arguments.values,
        formats=arguments.formats,
        given=given_if_changed(arguments),
        signature=arguments.signature,
        spelling=None if arguments.spelling == arguments.signature else arguments.spelling,
        guard=guard,
        **more,
    )
