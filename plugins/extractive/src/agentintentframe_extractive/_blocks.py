"""Read plain text or Markdown, a line at a time, into headings, paragraphs and list items."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from ._front_matter import without_front_matter
from ._terms import UNSPACED

_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[mK]")  # as a log that was saved from a terminal has
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}+")
_RULE = re.compile(r"([-=~^*_+#])(?: ?\1){2,}+")
_TABLE_RULE = re.compile(r"(?=.*\|)[-:|+ =]{3,}+")
_ATX = re.compile(r"(#{1,6}) +(.*)")
_ITEM = re.compile(
    r"(?:[-*+\u2022\u25e6\u2013] |\u30fb|(?P<number>\d{1,3})[.)] |\(?(?:[a-z]|[ivx]{2,4})\) "
    r"|\(\d\d?\) ) *(?:\[[ xX]\] )?"
)
_NUMBERING = re.compile(r"(?:\d{1,2}(?:\.\d{1,2})*[.)]?|[IVX]{1,4}\.) +")
_TIMESTAMP = re.compile(r"[\[*]{0,2}(?:\d{4}-\d\d-\d\d|\d\d?:\d\d)")
_FIELD = re.compile(r"[*_]{0,2}[^\W\da-z][\w /&'()-]{0,40}[*_]{0,2}(?::[*_]{0,2}\s|\uff1a)")
_NOT_PROSE = re.compile(
    r"\.\. |\|[\w-]+\|(?: \||$)|>>>|\$ |\[[^\]]{1,80}\]: |:[\w-]+: |\[?!\[|<!--|\[!\w+\]"
)
_MARKUP = re.compile(
    r"!\[[^\[\]]*+\]\([^()]*+\)|\[([^\[\]]*+)\](?:\([^()]*+\)|\[[^\[\]]*+\])|\*\*"
    r"|`([^`<]{1,80}+)(?:<[^<>]*+>)?`__?"
    r"|</?(?:a|b|i|p|br|em|h\d|li|[uo]l|div|img|span|strong|code|su[bp]|details|summary|picture"
    r"|source|table|t[dhr])\b(?!@)[^<>]*+>"
)
_WRAPPED_UNSPACED = re.compile(f"(?<=[{UNSPACED}\u3001\u3002\uff0c])\n(?=[{UNSPACED}])")
_STOPS = tuple(".!?\u3002\uff01\uff1f\u0964")
COLONS = (":", "\uff1a")
_PLAIN_HEADING = 7  # below the six levels of Markdown
_LONGEST_TITLE = 10  # words
_SHORT_LINE = 45  # a line that ends sooner was not wrapped


class Block(NamedTuple):
    kind: Literal["heading", "paragraph", "item"]
    text: str
    level: int = 0  # a heading's depth, or an item's indent


def is_title(text: str) -> bool:
    """Say whether the text is a few words in Title Case or capitals."""
    words = text.split(maxsplit=_LONGEST_TITLE)
    capitals = all(word[0].isupper() for word in words[:1] + [w for w in words if len(w) > 4])
    return 0 < len(words) <= _LONGEST_TITLE and capitals and words[-1][0].isupper()


def blocks(document: str) -> Iterator[Block]:
    """Yield the document's blocks, unwrapped, and without markup, code or front matter."""
    held: list[str] = []
    kind: Literal["paragraph", "item"] = "paragraph"
    depth = last_number = 0
    for (indent, line), (_, below) in pairwise(chain(_prose_lines(document), [(0, "")])):
        unfinished = bool(held) and len(held[-1]) >= _SHORT_LINE and not held[-1].endswith(_STOPS)
        item = _ITEM.match(line)
        if unfinished and kind == "paragraph" and line.startswith("("):
            item = None  # "two steps: (1) ...", wrapped
        elif item and item["number"]:
            number = int(item["number"])
            if unfinished and number not in (1, last_number + 1):
                item = None  # a wrapped sentence that ends in a number
            else:
                last_number = number
        heading = _heading(line, below, after_text=bool(held), unfinished=unfinished)
        row = line.startswith("|") or _TABLE_RULE.fullmatch(below)
        blank = not line or _RULE.fullmatch(line) or _TABLE_RULE.fullmatch(line)
        if held and (blank or heading or item or row or _starts_anew(line, held, unfinished)):
            yield Block(kind, _clean("\n".join(held)), depth)
            held = []
        if blank:
            continue
        if heading:
            yield heading
        elif row:
            if not _TABLE_RULE.fullmatch(below):
                yield Block("item", _clean(line.strip("| ")))
        else:
            if not held:
                kind, depth = "item" if item or _TIMESTAMP.match(line) else "paragraph", indent
            held.append(line[item.end() :] if item else line)
    if held:
        yield Block(kind, _clean("\n".join(held)), depth)


def _prose_lines(document: str) -> Iterator[tuple[int, str]]:
    """Yield each line's indent and text, with a blank line in place of code and directives."""
    closing = ""
    skipping = False
    for match in _LINE.finditer(_COLOUR.sub("", without_front_matter(document))):
        written = match[1].rstrip()
        line = written.lstrip().lstrip("\ufeff")
        indent = len(written) - len(line)
        if closing:
            if line.startswith(closing) or (closing == "-->" and closing in line):
                closing = ""
        elif fence := _FENCE.match(line):
            closing = fence[0]
        elif line.startswith("<!--") and "-->" not in line:
            closing = "-->"
        elif skipping and (indent or not line):
            pass
        elif _NOT_PROSE.match(line):
            skipping = line.startswith(".. ")
        else:
            skipping = line.endswith("::")  # reStructuredText's mark for code
            yield indent, line.lstrip("> ").removesuffix(":" * skipping)
            continue
        yield 0, ""


def _heading(line: str, below: str, after_text: bool, unfinished: bool) -> Block | None:
    if atx := _ATX.match(line):
        return _titled(atx[2], len(atx[1]))
    if not line or len(line) > 100 or unfinished or line[0] == "|" or _TIMESTAMP.match(line):
        return None
    numbered = _NUMBERING.match(line)
    if _ITEM.match(line) and not numbered:
        return None
    if _RULE.fullmatch(below) and not after_text and not line.endswith(_STOPS):
        return _titled(line, {"=": 1, "-": 2}.get(below[0], 3))
    written = line[numbered.end() :] if numbered else line
    title = written.strip("*_=[] ")
    words = title.split()
    if not 0 < len(words) <= _LONGEST_TITLE or any(colon in title[:-1] for colon in COLONS):
        return None
    first = next((char for char in title if char.isalnum()), "a")
    if first.islower() or first.isdigit() or (len(words) == 1 and len(title) > 20):
        return None
    if len(title) > 6 and _WRAPPED_UNSPACED.search(f"{line[-1]}\n{below[:1]}"):
        return None
    if title.endswith(COLONS):
        found = len(words) <= 4
    elif title.endswith((*_STOPS[:2], *_STOPS[3:], ",", ";")):
        found = bool(numbered) and not below and is_title(title)
    elif written.startswith(("**", "__", "==")) and written.endswith(written[:2]):
        found = len(words) <= 7
    elif numbered:
        found = len(words) <= 3 and not after_text and not _NUMBERING.match(below)
    else:
        found = not below[:1].islower() and (not after_text or len(words) <= 3)
        found = found and (len(words) <= 4 or is_title(title))
    return _titled(line, _PLAIN_HEADING) if found else None


def _titled(line: str, level: int) -> Block:
    title = _clean(line).strip("#*_=:\uff1a ")
    if title.startswith("END OF "):
        title = ""
    numbered = _NUMBERING.match(title)
    return Block("heading", title[numbered.end() :] if numbered else title, level)


def _starts_anew(line: str, held: list[str], unfinished: bool) -> bool:
    """Tell a field, a log entry or a note on its own line from the rest of a wrapped paragraph."""
    if _TIMESTAMP.match(line):
        return not unfinished or bool(_TIMESTAMP.match(held[0]))
    if _FIELD.match(line):
        return not unfinished or bool(_FIELD.match(held[0]))
    return line[0].isupper() and len(held[-1]) < _SHORT_LINE // 2 and held[-1][-1:] != ","


def _clean(text: str) -> str:
    if not text.isascii():
        text = _WRAPPED_UNSPACED.sub("", text)
    return re.sub(r"\s{2,}|[^\S ]", " ", _MARKUP.sub(r"\1\2", text)).strip()
