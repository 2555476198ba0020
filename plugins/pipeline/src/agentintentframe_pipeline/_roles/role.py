"""What each role is asked, as a frame, and the shape that its answer must have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

import agentintentframe as aif

from .._records import Score
from .._settings import Provider, RoleSettings, Settings

NOTHING = "NONE"

INSTRUCTIONS = {
    "reader": "The source is one part of a longer text. Copy out the facts in it that serve the "
    f"goal, with their exact figures. If it has none, reply {NOTHING}.",
    "planner": "List the points that an answer to the goal must cover, each in a few words.",
    "writer": "Use only the source, and copy its figures exactly.",
    "critic": "Say how well the draft meets the goal and covers the points, without repeating "
    "itself.",
    "judge": "Decide whether the draft meets the goal, or must be revised.",
    "verifier": "Say which of the numbered claims the source states. Leave out any claim that it "
    "contradicts or does not mention.",
}

_AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Score = Annotated[Score, Field(strict=True)]


class Plan(BaseModel):
    points: list[str]


class Critique(BaseModel):
    score: _Score
    problems: list[str] = []
    missing: list[str] = []
    coverage: SkipJsonSchema[_Score | None] = None
    repetition: SkipJsonSchema[_Score | None] = None


class Judgement(BaseModel):
    verdict: Annotated[Literal["pass", "revise"], _AnyCase]
    score: _Score
    reason: str = ""


class Support(BaseModel):
    supported: list[Annotated[int, Field(strict=True)]]
    confidence: _Score


class Ruling(BaseModel):
    verdict: Annotated[Literal["pass", "veto"], _AnyCase]
    confidence: _Score
    reason: str = ""


class _Form(NamedTuple):
    intent: aif.IntentType
    answer: type[BaseModel] | None = None
    words: str = ""


_REQUEST, _VERIFY = aif.IntentType.REQUEST, aif.IntentType.VERIFY
_FORMS = {
    "reader": _Form(_REQUEST),
    "planner": _Form(_REQUEST, Plan, '"points" is a list of at most eight texts.'),
    "writer": _Form(_REQUEST),
    "critic": _Form(
        aif.IntentType.CRITIQUE,
        Critique,
        '"score" is a number from 0 (useless) to 1 (flawless), "problems" is a list of texts on '
        'what to fix, and "missing" is a list of the points that the draft leaves out.',
    ),
    "judge": _Form(
        _VERIFY,
        Judgement,
        '"verdict" is "pass" or "revise", "score" is a number from 0 (useless) to 1 (flawless), '
        'and "reason" is a text on what to fix.',
    ),
    "verifier": _Form(
        _VERIFY,
        Support,
        '"supported" is a list of those claims\' numbers, and "confidence" a number from 0 to 1.',
    ),
}
_ADDED_VERIFIER = _Form(
    _VERIFY,
    Ruling,
    '"verdict" is "pass" or "veto", "confidence" is a number from 0 to 1, and "reason" says why.',
)


class RolePrompts(aif.PromptBuilder):
    """The form is given in words: shown a JSON Schema, a small model writes one back."""

    def __init__(self, words: str) -> None:
        self._words = words

    def form(self, view: aif.PromptView) -> str:
        return self._words or super().form(view)


class RoleInput(NamedTuple):
    """What one call of a role is given. `draft_id` binds the role's own run to that draft."""

    source: str
    inputs: Mapping[str, Any]
    draft: str = ""
    draft_id: str = ""

    @property
    def artifacts(self) -> dict[str, str]:
        return {"source": self.source} | ({self.draft_id: self.draft} if self.draft_id else {})


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    settings: RoleSettings
    provider: Provider
    executor: Any

    @property
    def form(self) -> str:
        """How it is told to answer."""
        if (answer := self._form.answer) is None:
            return ""
        keys = ", ".join(
            f'"{key}"' for key in answer.model_fields if f'"{key}"' in self._form.words
        )
        return f"Reply with one short JSON object that has these keys: {keys}. {self._form.words}"

    @property
    def _form(self) -> _Form:
        added_verifier = self.settings.kind == "verifier" != self.name
        return _ADDED_VERIFIER if added_verifier else _FORMS[str(self.settings.kind)]

    def standing_frame(self, pipeline: Settings) -> aif.RequestFrame:
        """What all its calls have in common. No role is granted a tool."""
        own, form = self.settings, self._form
        members: dict[str, Any] = {
            "intent_type": form.intent,
            "capability": capability_of(self.name),
            "objective": str(own.instructions),
            # The cost is repeated so that admission asks for a price. The pipeline's own binds.
            "limits": {"tokens": own.tokens, "cost_usd": pipeline.limits.cost_usd},
            "retries": own.retries,
        }
        if form.answer is not None:
            members["output"] = {"format": "json", "schema": form.answer}
        elif self.name == "reader":
            members["criteria"] = [{"max_tokens": note_tokens(pipeline)}]
        else:
            members["method"] = [own.instructions]
            members["criteria"] = [{"max_tokens": pipeline.answer_tokens}, *pipeline.criteria]
            if pipeline.sections:
                members["output"] = {"sections": pipeline.sections}
                members["criteria"].append("require_sections")
        return aif.RequestFrame.from_dict(members)

    def members_for(self, goal: str, role_input: RoleInput) -> dict[str, Any]:
        """The rest of one call's frame. The goal is the writer's objective, and others' input."""
        artifacts = [{"name": "source", "id": "source"}]
        if role_input.draft_id:
            name = "claims" if self.name == "verifier" else "draft"
            artifacts.append({"name": name, "id": role_input.draft_id})
        inputs = {key: value for key, value in role_input.inputs.items() if value}
        if self.name == "writer":
            return {"artifacts": artifacts, "inputs": inputs, "objective": goal}
        return {"artifacts": artifacts, "inputs": {"goal": goal} | inputs}


def capability_of(role: str) -> str:
    return f"pipeline.{role}"


def draft_id(digest: str) -> str:
    return f"draft-{digest}"


def note_tokens(settings: Settings) -> int:
    """Notes are at most a quarter of their part, so reading them again always shortens them."""
    return min(settings.answer_tokens, settings.part_chars // 16)
