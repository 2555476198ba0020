"""How much of a frame can reach a prompt."""

import json
from collections.abc import Iterator
from typing import Any, TypedDict

from agentintentframe import RequestFrame

# The paths that a prompt's view is made from, besides advertised criteria.
_READABLE = (
    ("objective",),
    ("conversation", "background"),
    ("artifacts", "name"),
    ("inputs",),
    ("method",),
    ("output", "format"),
    ("output", "sections"),
    ("output", "schema"),
)


class PromptShare(TypedDict):
    prompt_bytes: int
    total_bytes: int
    share: float
    prompt_sections: int
    total_sections: int
    prompt_paths: list[str]


def prompt_share(frame: RequestFrame) -> PromptShare:
    """Split a frame, leaf by leaf, into what the prompt builder may read and what it may not.

    Bytes are those of each leaf's JSON value. Sections are top-level members that hold a leaf.
    """
    sizes: dict[tuple[str | int, ...], int] = {
        path: len(json.dumps(value, ensure_ascii=False).encode("utf-8", "surrogatepass"))
        for path, value in _leaves(frame.to_dict(), ())
    }
    readable = [path for path in sizes if _is_readable(frame, path)]
    prompt_bytes, total_bytes = sum(sizes[path] for path in readable), sum(sizes.values())
    return PromptShare(
        prompt_bytes=prompt_bytes,
        total_bytes=total_bytes,
        share=prompt_bytes / total_bytes,
        prompt_sections=len({path[0] for path in readable}),
        total_sections=len({path[0] for path in sizes}),
        prompt_paths=[".".join(map(str, path)) for path in readable],
    )


def _is_readable(frame: RequestFrame, path: tuple[str | int, ...]) -> bool:
    if path[0] == "criteria":
        return path[2] in ("check", "args") and frame.criteria[int(path[1])].advertise_to_model
    names = tuple(step for step in path if isinstance(step, str))
    return any(names[: len(prefix)] == prefix for prefix in _READABLE)


def _leaves(value: Any, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, key))
    elif value is not None:
        yield path, value
