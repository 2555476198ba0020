"""The content of each kind of record: what users, models and tools wrote. Erasure removes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

from typing_extensions import TypedDict

from .._checks.assessment import SelfAssessment
from .._checks.validator import ValidationReport
from .._frames.frame import RequestFrame
from .._models.messages import Message, ModelResponse
from .._policy.decision import Identity
from .._policy.policy import OrgPolicy
from .._tools.formats import Formats, for_rules

C = TypeVar("C")


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def _content(cls: type[C]) -> type[C]:
    return dataclass(slots=True, kw_only=True, eq=False, repr=False)(cls)


@_content
class Policy:
    """The policy of a pass."""

    policy: OrgPolicy


@_content
class Request(Policy):
    """What a run was asked, by whom, and the conversation that it goes on from."""

    frame: RequestFrame
    identity: Identity
    context: Mapping[str, Any]
    history: Sequence[Message]


@_content
class Origin:
    """Where in its parent a nested run began, and a digest of its work, to find it again by."""

    place: str
    work: str


@_content
class Artifacts:
    """Each artifact's text, by id."""

    artifacts: Mapping[str, str]


@_content
class Prompt:
    """An attempt's prompt."""

    prompt: str


@_content
class Draft:
    """A draft and its verdicts. If time ran out during the checks, there is only the draft."""

    draft: str
    assessment: SelfAssessment | None = None
    report: ValidationReport | None = None


@_content
class Answer:
    """`data` is the answer's parsed value, and `history` the conversation with the answer last."""

    answer: str
    data: Any
    assessment: SelfAssessment
    history: Sequence[Message]


@_content
class Detail:
    """An exception's text, or the reason that a person gave."""

    error: str | None = None
    reason: str | None = None


class SentRequest(TypedDict, total=False):
    """A model request. It has only the `messages` that it adds to the call that it `extends`."""

    system: str
    tools: list[dict[str, Any]]
    extends: int | None
    messages: list[Message]


@_content
class Exchange:
    """`request` is empty for an answer that never passed the gate."""

    request: SentRequest
    response: ModelResponse | None
    error: str


class EarlierResult(TypedDict):
    text: str
    is_json: bool | None


@_content
class Call:
    """A tool call's arguments and, once it has one, its result.

    `args` are the values that the handler got, and `given` what the model sent, if that differs.
    `signature`, `spelling` and `guard` identify a side effect, as `Arguments` describes. `text` is
    what the model was told, and `earlier` is the result of the call that this one repeats.
    """

    args: Any
    formats: Formats = ()
    given: dict[str, Any] | None = None
    signature: str | None = None
    spelling: str | None = None
    guard: str | None = None
    text: str | None = None
    is_error: bool | None = None
    is_json: bool | None = None
    error: str | None = None
    earlier: EarlierResult | None = None

    @property
    def rule_args(self) -> dict[str, Any]:
        """The arguments as rules compare them."""
        return for_rules(self.args, self.formats, self.given)


CallT = TypeVar("CallT", bound=Call)


@_content
class Question(Call):
    """What a person is shown. For a whole frame, `args` is the frame."""

    facts: Any = field(default=None, metadata={"always": True})
    reasons: Sequence[str] | None = None


@_content
class Proposal(Question):
    """A call under the `name` that the model used. A resumed run finds it again by `proposal`."""

    name: str
    proposal: str


@_content
class RecalledCall(Call):
    """A call from before the run. `before_message` says that a user's message came after it."""

    tool: str
    read_only: bool = False
    failed: bool = False
    before_message: bool = False


@_content
class Recalled:
    """The calls from before the run, in order."""

    calls: Sequence[RecalledCall]
