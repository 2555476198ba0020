"""Undo the ways of writing a text so that a search misses what a reader or a program will see.

Nothing moves, so offsets need no mapping. What is not shown becomes `GAP`. An escape becomes the
character that it stands for, followed by `PAD` up to its length.

Undoing can also hide: a comment may hold a name, and "C:\\new" is no line break. So what
`as_rendered` gives is searched as well as the text, never in its place.
"""

import re
from collections.abc import Callable

from agentintentframe.checking import BLANKS, INVISIBLE, LATIN_TWINS, lazy

GAP = "\x00"
PAD = "\x01"
_ASCII = bytes(range(128))
_ESCAPED_CONTROLS = {"n": "\n", "r": "\n", "t": "\t", "f": "\n", "b": "\t", "v": "\n"}
_TWINS = "".join(LATIN_TWINS)
_AS_LATIN = str.maketrans(LATIN_TWINS)

_INVISIBLE = lazy(f"[{INVISIBLE}]")
_BACKSLASH = lazy(
    r"\\++(?:u(?P<pair>[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|(?P<code>u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|u\{[0-9a-fA-F]{1,5}\})"
    r"|(?P<char>[nrtfbv !-/:-@\[-`{-~]))?"
)
_ENTITY = lazy(
    r"&(?:amp;){0,3}(#0{0,20}(?:\d{1,7};|\d{2,3}(?!\d))"  # a browser needs no semicolon
    r"|#[xX]0{0,20}(?i:[\da-f]{1,6};|[\da-f]{2}(?![\da-f]))|[A-Za-z][A-Za-z\d]{1,31};)"
)
_PERCENT = lazy(
    r"%(?:25){0,3}(?i:[0-7][\da-f]|[c-f][\da-f](?:%(?:25){0,3}[89ab][\da-f]){1,3})",
)
_QUERY_VALUE = lazy(r"=[^\s=&+]++(?:\+[^\s=&+]++)++")
_TAG = lazy(
    r"<(?i:(br ?/?)|!--[^<]*?--|/?(?:a|b|i|u|s|em|strong|span|font|mark|small|code|del|ins|wbr)"
    r"(?:[\s/][^<>]*+)?)>"
)
_LINK = lazy(r"\[([^\[\]\n]*+)\]\([^()\s]*+\)")
_QUOTE_MARKS = lazy(r"\n>[ >]*+")
_TERMINAL_CODE = lazy(r"\x1b\x01*+\[[0-9;]*+[A-Za-z]")
_MASK = lazy(f"[{BLANKS}\u202e\U000e0020-\U000e007e]")
_REVERSED = lazy("\u202e[^\u202c\u202e\n]*+")
_MIXED_SCRIPTS = lazy(f"[A-Za-z](?:[{_TWINS}]|(?<=[{_TWINS}].))")


def as_rendered(text: str) -> str:
    """The text with every disguise undone, but for the look-alikes that each search folds."""
    text = without_markup(unescaped(text))
    if text.isascii():
        return text
    if _MASK().search(text):
        text = _MASK().sub(_unmask, _REVERSED().sub(_reverse, text))
    return text.translate(_AS_LATIN) if _MIXED_SCRIPTS().search(text) else text


def unescaped(text: str) -> str:
    """Decode the escapes of JSON, Markdown and HTML, also where they were applied twice."""
    if "\\" in text:
        text = _BACKSLASH().sub(_decode_backslash, text)
    return _ENTITY().sub(_decode_entity, text) if "&" in text else text


def without_markup(text: str) -> str:
    """Decode URLs, and hide the markup that can stand inside a word."""
    # A search for one character is ten times as fast as any other, so it goes first.
    if "+" in text and "=" in text and "?" in text:
        text = _QUERY_VALUE().sub(lambda value: value[0].replace("+", " "), text)
    if "%" in text:
        text = _PERCENT().sub(_decode_percent, text)
    if "<" in text:
        text = _TAG().sub(lambda tag: ("\n" if tag[1] else "").ljust(len(tag[0]), GAP), text)
    if "]" in text and "](" in text:
        text = _LINK().sub(lambda link: (GAP + link[1]).ljust(len(link[0]), GAP), text)
    if ">" in text:
        text = _QUOTE_MARKS().sub(lambda marks: "\n".ljust(len(marks[0]), GAP), text)
    if "\x1b" in text:
        text = _TERMINAL_CODE().sub(lambda code: GAP * len(code[0]), text)
    return text


def is_invisible(char: str) -> bool:
    return _INVISIBLE().match(char) is not None


def visible(text: str) -> str:
    """The text without its fillers."""
    return text.replace(GAP, "").replace(PAD, "")


def non_ascii(data: bytes) -> str:
    """The characters of UTF-8 data that are not ASCII."""
    return data.translate(None, _ASCII).decode("utf-8", "surrogatepass")


def replaced(text: str, chars: set[str], plain: Callable[[str], str]) -> str:
    """The text with each of the characters in its plain form, which must have no plainer one."""
    changes = {char: new for char in chars if (new := plain(char)) != char}
    if len(changes) > 32:
        return text.translate(str.maketrans(changes))
    for char, new in changes.items():  # far faster than translate, for the usual few
        text = text.replace(char, new)
    return text


def _in_place(char: str, escape: str) -> str:
    return char.ljust(len(escape), PAD) if len(char) == 1 else escape


def _decode_backslash(match: re.Match[str]) -> str:
    escape = match[0]
    match match.lastgroup:
        case "pair":
            char = bytes.fromhex(match["pair"][:4] + escape[-4:]).decode("utf-16-be")
        case "code":
            char = chr(int(match["code"][1:].strip("{}"), 16))
        case "char":
            char = _ESCAPED_CONTROLS.get(escape[-1], escape[-1])
        case _:
            return escape
    return _in_place(char, escape)


def _decode_entity(match: re.Match[str]) -> str:
    import html

    return _in_place(html.unescape("&" + match[1]) or GAP, match[0])


def _decode_percent(match: re.Match[str]) -> str:
    data = bytes.fromhex("".join(byte[-2:] for byte in match[0].split("%")))
    return _in_place(data.decode("utf-8", "replace"), match[0])


def _reverse(stretch: re.Match[str]) -> str:
    """After a right-to-left override, a display shows the characters last to first."""
    return GAP + stretch[0][:0:-1]


def _unmask(match: re.Match[str]) -> str:
    """Unicode's tag characters are a copy of ASCII that only programs read."""
    return " " if match[0] in BLANKS else chr(ord(match[0]) - 0xE0000)
