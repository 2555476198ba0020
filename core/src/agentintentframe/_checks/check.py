"""What a check is, and how one is found by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from .._documents.validation import explain, nearest
from .._errors import ConfigError, PluginError, UnknownCheckError
from .._plugins.discovery import NotProvided, is_reserved, reserved, resolve, to_install
from .assessment import NO_ASSESSMENT, SelfAssessment

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class CallRecord:
    """A tool call that a run made or tried, as a check sees it.

    `completed` says that the tool ran and gave no error. `result` is what the model was told: the
    tool's result, or else the words of the denial or the error. `args` is empty if they were no
    JSON object.
    """

    tool: str
    args: Mapping[str, Any]
    completed: bool
    result: str


@dataclass(slots=True, eq=False, repr=False)
class CheckContext:
    """What a check may read.

    `data` is the parsed answer, when the output is JSON. `calls` are the run's tool calls so far,
    in order, with those of earlier attempts and of nested runs.
    """

    text: str
    assessment: SelfAssessment = NO_ASSESSMENT
    artifacts: Mapping[str, str] = field(default_factory=dict)
    data: Any = None
    calls: Sequence[CallRecord] = ()
    _derived: dict[Any, Any] = field(default_factory=dict, init=False)

    def once(self, derive: Callable[[str], T], text: str) -> T:
        """Return `derive(text)`, worked out only once for all the criteria of this draft."""
        if (derive, text) not in self._derived:
            self._derived[derive, text] = derive(text)
        return self._derived[derive, text]  # type: ignore[no-any-return]


@dataclass(slots=True)
class CheckOutcome:
    """A check's verdict on one draft.

    `note` tells the model what to fix, and may quote the draft. `hint` replaces it in the prompt
    when the criterion is withheld. `finding` goes into outcomes and events, so it gives figures
    and never quotes the draft. `spans` are cut out of the draft that the model is shown.
    """

    passed: bool
    note: str = ""
    hint: str = ""
    finding: str = ""
    spans: Sequence[tuple[int, int]] = ()


Evaluate = Callable[[dict[str, Any], CheckContext], CheckOutcome]
Describe = Callable[[dict[str, Any]], str]
E = TypeVar("E", bound=Evaluate)


@dataclass(frozen=True, eq=False)
class Check:
    """A named test of an answer. `describe` completes the sentence "The answer ...".

    `params` maps each argument to its type; they are then validated before any spend.
    `needs_assessment` makes built-in executors ask the model to assess itself.
    `needs_calls` says that the verdict rests on `ctx.calls`, which a record may have erased.
    `answer_only` says that it tells what an answer must be, and keeps nothing secret. Any other
    check also judges each text that a governed call would hand out beside its answer.
    `pure` promises that it takes linear time, never blocks, leaves its arguments unchanged, and
    reads only them and `ctx`. It then needs no thread of its own, and a replay expects its verdict.
    `revision` is recorded with each verdict. Raise it when the rules change, so that an old record
    is not held to the new ones.
    `from_output` names the member of a frame's output that it enforces. A criterion with no
    arguments takes the output's "sections"; the check of the "schema" sets `ctx.data`.
    """

    evaluate: Evaluate
    describe: Describe
    params: Mapping[str, Any] | None = None
    needs_assessment: bool = False
    _: KW_ONLY
    needs_calls: bool = False
    answer_only: bool = False
    pure: bool = False
    revision: int | None = None
    from_output: Literal["schema", "sections"] | None = None

    @cached_property
    def _validate(self) -> Callable[[Any], dict[str, Any]]:
        shape = TypedDict("Arguments", self.params)  # type: ignore[misc]
        return TypeAdapter(shape).validator.validate_python

    def parse(self, name: str, args: dict[str, Any]) -> dict[str, Any]:
        """Validate and return the arguments of the criterion `name`. Raises `ConfigError`."""
        if self.params is None:
            return args
        for key in args:
            if key not in self.params:
                raise ConfigError(
                    f"Invalid criterion {name!r}: unknown argument {key!r}. "
                    f"{nearest(key, self.params)}"
                )
        try:
            return self._validate(args) if self.params else args
        except ValidationError as error:
            raise explain(f"criterion {name!r}", error) from None


_registered: dict[str, Check] = {}
_loaded: dict[str, Check] = {}


def register_check(
    name: str,
    describe: Describe | str,
    *,
    params: Mapping[str, Any] | None = None,
    needs_assessment: bool = False,
) -> Callable[[E], E]:
    """Return a decorator that makes a function a check, for this process.

    The function takes the criterion's arguments and a `CheckContext`, and returns a `CheckOutcome`.

    Args:
        name: What criteria call the check.
        describe: Completes the sentence "The answer ...", for the prompt.
        params: Each argument's type. The arguments are then validated before any spend.
        needs_assessment: Whether the model must be asked to rate its own answer.

    Raises:
        ConfigError: The name is built in, or another module has registered it.
    """
    words: Describe = (lambda args: describe) if isinstance(describe, str) else describe

    def register(evaluate: E) -> E:
        if is_reserved("check", name):
            raise ConfigError(f"The check name {name!r} is built in. Choose another.")
        earlier = _registered.get(name)
        if earlier and earlier.evaluate.__module__ != evaluate.__module__:
            raise ConfigError(
                f"The check {name!r} is already registered by {earlier.evaluate.__module__}. "
                "Choose another name."
            )
        _registered[name] = Check(evaluate, words, params, needs_assessment)
        return evaluate

    return register


def loaded_check(name: str) -> Check | None:
    return _registered.get(name) or _loaded.get(name)


def find_check(name: str) -> Check:
    """The check of that name. Raises `ConfigError` if none is registered or installed."""
    found = loaded_check(name)
    if found is None:
        try:
            found = resolve("check", name, tuple(_registered))
        except NotProvided as error:
            raise UnknownCheckError(f"{error} Add your own with aif.register_check.") from None
        if not isinstance(found, Check):
            raise PluginError(f"The plugin's check {name!r} is not an aif.Check.")
        _loaded[name] = found
    return found


@cache
def check_of_output(member: str) -> str:
    """The name of the built-in check that enforces this member of a frame's output."""
    for kind, name in reserved():
        if kind == "check" and find_check(name).from_output == member:
            return name
    raise UnknownCheckError(f"Nothing checks an output's {member}. {to_install('checks')}")
