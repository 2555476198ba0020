"""All that a prompt may be made from.

The view is the guarantee: limits, routing, tracing and withheld criteria are not in it, so no
prompt builder can leak them. Text from outside is defused here, before any builder sees it.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from .._characters import INVISIBLE, LATIN_TWINS
from .._checks.validator import BoundCriterion, Requirement
from .._frames.frame import RequestFrame


class Artifact(NamedTuple):
    name: str
    text: str


class Correction(NamedTuple):
    check: str
    note: str


@dataclass(slots=True, eq=False, repr=False)
class PromptView:
    """All that a prompt may be made from.

    `draft`, `corrections` and `done` (the effects so far) are empty on the first attempt.
    """

    template: str
    objective: str
    background: str
    inputs: Sequence[tuple[str, str]]
    artifacts: Sequence[Artifact]
    method: Sequence[str]
    output_format: str
    sections: Sequence[str]
    requirements: Sequence[Requirement]
    attempt: int = 1
    draft: str = ""
    corrections: Sequence[Correction] = ()
    done: Sequence[str] = ()


@cache
def _tags() -> re.Pattern[str]:
    """Only what could pass for our own tags: <artifactId> and List<Draft> stay whole."""
    unseen, gap = f"(?-i:[{INVISIBLE}]*+)", rf"(?-i:[\s\\{INVISIBLE}]*+)"

    def spelt(word: str) -> str:
        return unseen.join(f"[{_drawn_like(letter)}]" for letter in word)

    name = "|".join(map(spelt, ("artifact", "draft", "done")))
    closing = rf"{gap}[/\uff0f\u2044\u2215]{gap}(?:{name})(?![\w.:-])"
    named = rf"{gap}{spelt('artifact')}(?![\w.:-])[^<>]{{0,200}}?\bname\b"
    alone = rf"(?<![^\n].)(?:{name}){unseen}>[ \t]*+$"
    return re.compile(rf"[<\uff1c\ufe64](?={closing}|{named}|{alone})", re.I | re.M)


def _drawn_like(letter: str) -> str:
    twins = "".join(twin for twin, latin in LATIN_TWINS.items() if latin.lower() == letter)
    return letter + chr(ord(letter) + 0xFEE0) + twins  # the second is its full-width form


def defused(text: str) -> str:
    """The text, unable to close one of the prompt's delimiters, or to start another block."""
    suspect = "<" in text or "\uff1c" in text or "\ufe64" in text
    return _tags().sub("&lt;", text) if suspect else text


def view_of(
    frame: RequestFrame,
    template: str,
    criteria: Sequence[BoundCriterion],
    artifacts: Mapping[str, str],
) -> PromptView:
    output = frame.output
    return PromptView(
        template,
        frame.objective,
        defused(frame.conversation.background) if frame.conversation else "",
        [(defused(k), defused(_as_text(v))) for k, v in frame.inputs.items()]
        if frame.inputs
        else (),
        [Artifact(_label(ref.name), defused(artifacts[ref.id])) for ref in frame.artifacts],
        frame.method,
        output.format if output else "text",
        output.sections if output else (),
        [criterion.requirement for criterion in criteria if criterion.advertised],
    )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _label(name: str) -> str:
    return name if name.isidentifier() else re.sub(r"[^\w .,:/()-]", "_", name)
