"""IPv4 addresses and URLs."""

from collections.abc import Iterator

from agentintentframe.checking import lazy

from .._disguises import GAP, PAD, visible

_FILLERS = r"[\x00\x01]*+"
_DOTTED = lazy(r"\d[\d.\x00\x01]*+")
_QUAD = lazy(r"(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|[01]?\d?\d)")
_VERSION_BEFORE = lazy(
    r"(?i)(?:[a-z]|[=~<>!]=|[a-z][@-]|\b(?:v|ver|versions?|release|build|firmware|section|clause"
    r"|chapter|oid|rev|revision)[\s.:=\"'*`_]{0,6}(?:is )?)\Z"
)
_VERSION_AFTER = lazy(r"[A-Za-z]|\+\w|-(?:rc|alpha|beta|dev|SNAPSHOT)")
# A URL may hold brackets, but one that it never opened belongs to the text around it.
_URL = lazy(
    r"(?i)(?:(?:{})|(?<![\w.@/-]){})(?:{body}|[(\[{{]{body}[)\]}}])++".format(
        "|".join(
            _FILLERS.join(f"{scheme}://")
            for scheme in ("https", "http", "ftps", "ftp", "wss", "ws")
        ),
        _FILLERS.join(("w", "w", "w", r"\.")),
        body=r"[^\s<>\"`|()\[\]{}]++",
    )
)
_HOST = lazy(r"(?i)(?:\w+://|www\.)(?:[\w\[]|[^\x00-\x7f])")
_TRAILING = GAP + PAD + ".,;:!?'*_~"


def find_ipv4(folded: str) -> Iterator[tuple[int, int]]:
    for match in _DOTTED().finditer(folded):
        written = match[0].rstrip("." + GAP + PAD)
        if len(written) < 7 or not _QUAD().fullmatch(visible(written)):
            continue
        start = match.start()
        end = start + len(written)
        before = folded[max(0, start - 24) : start].replace(PAD, "")
        if not _VERSION_BEFORE().search(before) and not _VERSION_AFTER().match(folded, end):
            yield start, end


def find_urls(folded: str) -> Iterator[tuple[int, int]]:
    for match in _URL().finditer(folded):
        url = match[0].rstrip(_TRAILING)
        if _HOST().match(visible(url)):
            yield match.start(), match.start() + len(url)
