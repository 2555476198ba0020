"""A reply's lines as a reader sees them: out of its wrapping, and with its code set aside."""

import re

from agentintentframe.checking import lazy, with_plain_newlines

CODE = "(code)"

_FENCE = lazy(r"[ \t>]*+(?:(?:[-*+]|\d{1,3}[.)]) +)?(`{3,}+(?!.*`)|~{3,}+)(.*)", re.UNICODE)
_DOCUMENTS = ("markdown", "md", "gfm", "text", "txt", "plain", "plaintext", "html", "rst")
_HANDING_OVER = lazy(
    r"(?!.*\b(?:example|sample|template|snippet|code|script|file|format)\b)"
    r"(?:.{0,40}[.,!] )?(?:here(?:['\u2019]s| is| are)|below (?:is|are))\b",
    re.IGNORECASE,
)
_PROSE = lazy(r"\s*+(?:[-*+\u2022] |\d|\*\*|#{2,6} |[^\x00-\x7f]|[A-Z][a-z]*+\b)")
_BLOCK_TAG = lazy(
    r"<(?:(li)|/li|/?(?:p|div|[uo]l|section|article|body|html)|br ?/?)(?: [^<>\n]{0,200})?>"
    r"|(?<=</h[1-6]>)|(?=<h[1-6][ >])",
    re.IGNORECASE,
)


def prose_lines(text: str) -> list[str]:
    """The lines of the answer. Each block of code is the one line `CODE`, or blank if it is."""
    lines = with_plain_newlines(text.lstrip("\ufeff")).split("\n")
    if "```" in text or "~~~" in text:
        lines = _without_code(_unwrapped(lines))
    if "<" in text:  # HTML may have a whole document on one line
        lines = [part for line in lines for part in _BLOCK_TAG().sub(_as_break, line).split("\n")]
    return lines


def _as_break(tag: re.Match[str]) -> str:
    return "\n- " if tag[1] else "\n"


def _fence(line: str) -> re.Match[str] | None:
    return _FENCE().match(line) if "```" in line or "~~~" in line else None


def _closes(fence: re.Match[str], opening: str) -> bool:
    return fence[1].startswith(opening) and not fence[2].strip()


def _unwrapped(lines: list[str]) -> list[str]:
    """What is inside, if one fence holds the whole answer. "Here it is:" may come before it."""
    fences = [(row, fence) for row, line in enumerate(lines) if (fence := _fence(line))]
    if len(fences) < 2:
        return lines
    (first, opening), *within, (last, closing) = fences
    before, after = ([x for x in part if x.strip()] for part in (lines[:first], lines[last + 1 :]))
    handed_over = len(before) == 1 and len(after) <= 1 and _HANDING_OVER().match(before[0])
    if ((before or after) and not handed_over) or not _closes(closing, opening[1]):
        return lines
    inside, language = lines[first + 1 : last], opening[2].strip().lower()
    if language not in _DOCUMENTS and (language or not any(map(_PROSE().match, inside))):
        return lines
    # Models put samples inside with fences of the same length. A bare one may end the first block.
    sample = ""
    for _, fence in within:
        if sample:
            sample = "" if _closes(fence, sample) else sample
        elif _closes(fence, opening[1]) and language not in ("markdown", "md"):
            return lines
        else:
            sample = fence[1]
    return lines if sample else inside


def _without_code(lines: list[str]) -> list[str]:
    kept: list[str] = []
    opening = ""
    for line in lines:
        fence = _fence(line)
        if not opening:
            opening = fence[1] if fence else ""
            kept.append("" if fence else line)
        elif fence and _closes(fence, opening):
            opening = ""
        elif line.strip(" \t.\u2026"):
            kept[-1] = CODE
    return kept
