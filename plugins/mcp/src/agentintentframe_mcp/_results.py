"""A tool's result in MCP's form, and as the text that a model reads."""

from __future__ import annotations

import json
from typing import Any, Literal

Status = Literal["done", "repeat", "denied", "failed", "pending", "unknown", "withheld", "stopped"]

META_KEY = "agentintentframe/call"
NOTHING_HAPPENED: tuple[Status, ...] = ("denied", "failed", "pending")


class RemoteResult(str):
    """The text of a server's result. `parts` is what it sent, for a gateway to pass on whole."""

    parts: dict[str, Any]

    @classmethod
    def of(cls, result: dict[str, Any]) -> RemoteResult:
        blocks, structured = result.get("content", []), result.get("structuredContent")
        lines = [_text_of(block) for block in blocks]
        # A server should repeat structured content as text, but need not.
        if structured is not None and not any(block["type"] == "text" for block in blocks):
            lines.append(json.dumps(structured, ensure_ascii=False))
        text = cls("\n".join(lines))
        text.parts = {key: result[key] for key in ("content", "structuredContent") if key in result}
        return text


def _text_of(block: dict[str, Any]) -> str:
    inner = block.get("resource", block)
    if "text" in inner:
        return str(inner["text"])
    about = " ".join(str(inner[key]) for key in ("mimeType", "uri") if key in inner)
    return f"[{block['type']}: {about}]"


def reply(status: Status, text: str, **ids: str) -> dict[str, Any]:
    """A `tools/call` result. `_meta` tells a program what the text tells a model."""
    return {
        "content": [{"type": "text", "text": text}],
        "isError": status not in ("done", "repeat"),
        "_meta": {META_KEY: {"status": status, **ids}},
    }


def status_of(result: dict[str, Any]) -> object:
    """What a gateway said of its call. Any other server says nothing."""
    said = result.get("_meta", {}).get(META_KEY)
    if not isinstance(said, dict) or (said.get("status") == "failed" and "effect_id" in said):
        return None  # the gateway knows no more than that the tool reported an error
    return said.get("status")
