"""Find the requested sections of a reply, in the shapes that models write headings.

A section is a line that holds its name and only decoration besides, or its name as a label before
inline text. It is filled if words follow before the next section does.

Most replies are settled by ``_plainly_filled``, which looks at one spot and can only say yes, or by
``_plainly_absent``. Whatever they pass over goes to the full rules, which must agree with them.
Without these two, a run with a few sections takes about a third longer.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from agentintentframe.checking import lazy

from ._layout import CODE, prose_lines
from ._phrases import fold
from ._plurals import forms_of

_MARKER = (
    r"(?:(?:section|part|step) )?"
    r"(?:\d{1,3}(?:\.\d{1,3})*(?=[\W_])|(?:[a-z]|[ivx]{2,5})(?=[.)\]:]| -))"
    r"|[\u2460-\u2473\u4e00\u4e8c\u4e09\u56db\u4e94\u516d\u4e03\u516b\u4e5d\u5341](?=\W)"
)
_DECORATION = r"(?:[^\w|<`]|[_\u2139])"
_LEAD = lazy(rf"(?P<before>{_DECORATION}*+)(?:(?P<marker>{_MARKER}){_DECORATION}*+)?", re.UNICODE)
_TAIL = lazy(
    r"(?: ?\([^()]{1,60}\))?(?P<close>(?:[^\w|<:,;(\-\u2013\u2014]|[_\u2139])*+)"
    r"(?:(?P<aside>\([^()]{1,60}\))[*_ ]*+)?(?P<joint>:|[-\u2013\u2014]++)?",
    re.UNICODE,
)
_TAG = lazy(r"</?(?:(h[1-6])|b|strong|i|em|u)(?: [\w-]+=[^<>]{0,200})?>", re.UNICODE)
_ANCHOR = lazy(r" ?\{#[\w-]{1,80}\}\s*\Z|(?<=\])\(#[\w-]{1,80}\)|</?(?:a|span)(?: \w+=[^<>]*+)?>")
_DASH_THEN_SENTENCE = lazy(r"[\W\d]{0,12}+[^.:]{1,80}?(?: - | ?[\u2013\u2014] ?)[A-Z\d]")
_SPACED_DASH = lazy(r"(?<=\S) - |(?<=.)[\u2013\u2014]")
_GAP = lazy(r"(?<=\w)[ _-](?=\w)| ", re.UNICODE)
_PLACEHOLDER = lazy(
    r"<(?!\w+:/|[^<>@ ]++@|[\d =])[^<>]*+>|\[[a-z .,/'-]*+\](?!\()|\{[a-z_ ]*+\}"
    r"|\b(?:tbd|tba|todo)\b|&nbsp;|and what there is to say, briefly",  # our own prompt, echoed
    re.UNICODE,
)
_NUMBERING = lazy(r"^\W*+(?:\d{1,2}|[a-z])[.)](?!\w)", re.UNICODE)
_WORD = lazy(r"[^\W_]", re.UNICODE)
_NO_PLACEHOLDER = r"(?![Tt][BbOo][AaDd]|[Aa][Nn][Dd]\s)"
_ORDINARY_BODY = lazy(
    rf"(?:\*\*:|:\*\*|:) {_NO_PLACEHOLDER}[A-Za-z0-9]"
    r"|(?:\*\*:?|:\*\*|:|) *+\r?\n(?:\r?\n)?"
    rf"( *+(?:[-*\u2022] (?:\*\*)?|1\. )?{_NO_PLACEHOLDER}[A-Za-z0-9][A-Za-z0-9, %]{{2}}.*+)"
    r"(?!\n\s*[-=]{2})",
    re.UNICODE,
)
_LONGEST_LEAD = 48
_LONG_LINE = 250
_LONGEST_TITLE = 6  # words
_LABEL = 7  # the level of a heading that has none, below the six of Markdown

# Each common lead, and whether it makes the heading a list item.
_COMMON_LEADS = {
    start + bold: bool(item)
    for level in ("", "# ", "## ", "### ", "#### ")
    for item in ("", "- ", "* ", "1. ", "2. ", "3. ", "4. ", "5. ", "6. ")
    for start in (level + item,)
    for bold in ("", "**")
}


class _Title(NamedTuple):
    """The ways to write a section's name, in plain form."""

    pattern: Callable[[], re.Pattern[str]]
    stems: list[str]  # what each word starts with, in all its forms
    length: int  # at the most


class _Heading(NamedTuple):
    level: int
    indent: int
    marker: str  # "-" for any bullet, else the number or letter, else ""
    bold: bool
    colon: bool
    inline: str


def section_gaps(text: str, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the names that have no section in the text, and those whose section is empty."""
    missing: list[str] = []
    empty: list[str] = []
    keys, last_words, longest = _keys(tuple(names))
    fenced = ("`" in text and "```" in text) or ("~" in text and "~~~" in text)
    reply = None
    for name, key in keys:
        if _plainly_filled(text, name, key, last_words, longest, fenced):
            continue
        if reply is None and _plainly_absent(text, key):
            missing.append(name)
            continue
        reply = reply or _Reply(text, [key for _, key in keys])
        filled = reply.filled(key)
        if not filled:
            (missing if filled is None else empty).append(name)
    return missing, empty


@lru_cache(maxsize=256)
def _keys(names: tuple[str, ...]) -> tuple[list[tuple[str, _Title]], list[str], int]:
    """Each name with its title, the last stem of each, and the length of the longest."""
    plain = [_plain(name).lstrip("#").strip(" *:") for name in names]
    titles = [_title(key, plain) for key in plain]
    return (
        list(zip(names, titles, strict=True)),
        [title.stems[-1] for title in titles],
        max((title.length for title in titles), default=0),
    )


def _title(key: str, keys: list[str]) -> _Title:
    """Each word may be singular or plural, unless that is all that tells two sections apart."""
    words = [sorted(forms_of(word), key=len, reverse=True) for word in _GAP().split(key)]
    source = "[ _-]".join(f"(?:{'|'.join(map(re.escape, forms))})" for forms in words)
    pattern, stems = lazy(source), list(map(commonprefix, words))
    rivals = (other for other in keys if other != key and other.startswith(stems[0]))
    if not key or any(pattern().fullmatch(other) for other in rivals):
        return _Title(lazy(re.escape(key)), [key], len(key))
    return _Title(pattern, stems, sum(len(forms[0]) + 1 for forms in words))


def _plainly_filled(
    text: str, name: str, key: _Title, last_words: list[str], longest: int, fenced: bool
) -> bool:
    at = text.find(name)
    if at < 0 and text.isascii():
        at = text.lower().find(name.lower())
    if at < 0 or not key.length or (fenced and ("```" in text[:at] or "~~~" in text[:at])):
        return False
    lead = text[text.rfind("\n", 0, at) + 1 : at]
    listed = _COMMON_LEADS.get(lead)
    body = _ORDINARY_BODY().match(text, at + len(name))
    if listed is None or body is None or (not lead and text[at].islower()):
        return False
    line = body[1]
    if line is None:
        return True
    if lead[:1] == "#" and len(line) > _LONG_LINE:
        # All that matters then is whether the line starts another section.
        start = _plain(line[:_LONG_LINE])
        line = start if len(start) > 2 * _LONGEST_LEAD + longest else line
    line = line.lower() if line.isascii() else fold(line)
    for word in last_words:
        if word in line:
            return False
    if lead[:1] == "#":
        return True
    if line[0] in " -*\u2022":
        return not listed or line[0] == " " or lead[0].isdigit()
    return not listed and ":" not in line and line.rstrip().endswith(".")


def _plainly_absent(text: str, key: _Title) -> bool:
    if not text.isascii() or "<" in text or "\\" in text or "&" in text:  # see `_plain`
        return False
    lower = text.lower()
    return not all(part in lower for stem in key.stems for part in stem.split())


def _plain(line: str) -> str:
    line = line.lower() if line.isascii() else fold(line).replace("i\u0307", "i")
    if "<" in line or "#" in line:
        line = _ANCHOR().sub("", line)
    if "`" in line and line.lstrip().startswith(("#", "**")):
        line = line.replace("`", "")
    if "<" in line:
        line = _TAG().sub(_as_markdown, line)
    if "\\" in line:
        line = line.replace("\\", "")
    if "&" in line:
        line = line.replace("&amp;", "&").replace("&nbsp;", " ").replace("&", " and ")
    return " ".join(line.split())


def _as_markdown(tag: re.Match[str]) -> str:
    if not tag[1]:
        return "**"
    return "" if "/" in tag[0] else "#" * int(tag[1][1]) + " "


def _has_words(plain: str) -> bool:
    return _WORD().search(_PLACEHOLDER().sub("", plain)) is not None


class _Reply:
    """The lines of a reply outside code, as written and in plain form."""

    def __init__(self, text: str, keys: list[_Title]) -> None:
        self.keys = keys
        self.lines = prose_lines(text)
        self.plain = [_plain(line) if line else "" for line in self.lines]

    def filled(self, key: _Title) -> bool | None:
        """Say whether any section of this name has a body; None if there is no such section."""
        filled = None
        for row, line in enumerate(self.plain):
            if key.stems[0] in line and (heading := self._named(row, key)):
                if _has_words(heading.inline) or self._has_body(row, heading):
                    return True
                filled = False
        return filled

    def _named(self, row: int, key: _Title) -> _Heading | None:
        """Read the line as the heading of this name, if it is one."""
        line, at, reach = self.plain[row], 0, _LONGEST_LEAD + key.length
        if not key.length or self.lines[row] == CODE:
            return None
        while found := key.pattern().search(line, at, reach):
            if heading := self._heading(row, *found.span()):
                return heading
            at = found.start() + 1
        return None

    def _heading(self, row: int, start: int, end: int) -> _Heading | None:
        """Read the line as a heading whose title is ``start:end`` of its plain form."""
        line = self.plain[row]
        lead = _LEAD().fullmatch(line, 0, start)
        tail = _TAIL().match(line, end)
        if lead is None or tail is None:
            return None
        before = lead["before"].lstrip("> \"'")
        bullet = before[:2] in ("- ", "* ", "+ ") or before[:1] in ("\u2022", "\u2013", "\u25e6")
        bold = any(mark in lead[0].replace("* ", "") for mark in "*_")
        level = self._level(row)
        joint, inline = tail["joint"] or "", line[tail.end() :]
        closed = bold and any(mark in tail["close"] for mark in "*_")
        stopped = "." in tail["close"]
        if joint == ":":
            if inline.startswith(("//", ":")):
                return None
        elif joint and inline:
            spaced = inline[0] == " " or joint != "-"
            labels = closed or (level == _LABEL and self._dash_starts_sentence(row))
            if not spaced or not (labels or level < _LABEL):
                return None
            inline = inline if labels else ""
        elif inline and not (closed and stopped):
            return None
        unmarked = level == _LABEL and not (bold or joint or lead["marker"])
        if unmarked and (stopped or (not lead[0] and self._continues_sentence(row))):
            return None
        written = self.lines[row].lstrip(">").expandtabs(4)
        indent = len(written) - len(written.lstrip())
        marker = lead["marker"] or ("-" if bullet else "")
        return _Heading(level, indent, marker, bold, joint == ":", inline)

    def _dash_starts_sentence(self, row: int) -> bool:
        """Tell "Risks - None are known" from "Risks - if any - are small"."""
        line = self.lines[row].lstrip()
        return bool(_DASH_THEN_SENTENCE().match(line)) and len(_SPACED_DASH().findall(line)) == 1

    def _level(self, row: int) -> int:
        line = self.plain[row].lstrip("> \"'*")
        hashes = len(line) - len(line.lstrip("#"))
        if 0 < hashes < _LABEL and not line[hashes : hashes + 1].isdigit():
            return hashes
        under = self.plain[row + 1] if row + 1 < len(self.plain) else ""
        # Three dashes under a section's only line are a rule, whatever Markdown makes of them.
        if under == "---" and row and self.plain[row - 1].strip("=-"):
            return _LABEL
        if len(under) > 1 and line[:2] != "- " and not line.endswith("."):
            return 1 if not under.strip("=") else 2 if not under.strip("-") else _LABEL
        return _LABEL

    def _continues_sentence(self, row: int) -> bool:
        """Say whether the line is only a piece of a hard-wrapped sentence."""
        above = self.plain[row - 1] if row else ""
        unfinished = above[:1].isalpha() and (above[-1].isalpha() or above[-1] == ",")
        return unfinished and above.count(" ") > 1 and self.lines[row].lstrip()[:1].islower()

    def _has_body(self, start: int, heading: _Heading) -> bool:
        for row in range(start + 1, len(self.plain)):
            line = self.plain[row]
            if not line:
                continue
            for key in self.keys:
                if other := self._named(row, key):
                    # A labelled bullet belongs to the section above, whatever its label.
                    nested = heading.marker != "-" or other.indent > heading.indent
                    return other.marker == "-" and nested and _has_words(other.inline)
            if _has_words(_NUMBERING().sub("", line)):
                return not self._ends(heading, row)
        return False

    def _ends(self, heading: _Heading, row: int) -> bool:
        """Say whether the line starts something of the heading's own level or a higher one."""
        line = self.plain[row]
        level = self._level(row)
        if level < _LABEL or heading.level < _LABEL:
            return level <= heading.level
        lead = _LEAD().match(line)
        title_at = lead.end() if lead else 0
        title = line[title_at:].partition(":")[0].partition("**")[0].partition("__")[0]
        other = self._heading(row, title_at, title_at + len(title))
        if other is None or other.indent > heading.indent:
            return False
        if heading.marker not in ("", "-") and _kind(other.marker) == _kind(heading.marker):
            # A list that starts again is the section's own.
            return other.marker not in ("1", "a", "i") and _is_numbered(line, other.marker)
        if heading.marker == other.marker == "-" and not (heading.bold or heading.colon):
            return True
        if len(title.split()) > _LONGEST_TITLE or title.endswith((".", "!")):
            return False
        alone = not _has_words(other.inline)
        if heading.marker == "-" and other.marker != "-":
            return other.bold and alone
        if (other.marker, other.bold, other.colon) != (heading.marker, heading.bold, heading.colon):
            return False
        if heading.bold or heading.marker:
            return True
        # Without bold, only capitals tell a title from a lead-in such as "The effects were:".
        words = self.lines[row].split()
        titled = words[0][0].isupper() and all(word[0].isupper() for word in words if word[3:])
        heads_text = not self.plain[row - 1] and any(self.plain[row + 1 : row + 2])
        return alone and titled and (heading.colon or heads_text)


def _kind(marker: str) -> tuple[bool, bool, int]:
    return marker[-1:].isdigit(), marker[-1:].isalpha(), marker.count(".")


def _is_numbered(line: str, marker: str) -> bool:
    """Tell "2. Timeline" from "2 customers left" and "2,400 did not"."""
    after = line.partition(marker)[2][:1]
    return after in ".)]:\u20e3\u3001" or "." in marker
