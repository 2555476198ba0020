"""Email addresses, read outwards from each at-sign."""

from collections.abc import Iterator, Sequence

from agentintentframe.checking import lazy

from .._disguises import GAP, PAD, visible
from .words import TOKEN, UNSPACED, roles_of

_HIDDEN = GAP + PAD + "*`~"
_WITHOUT_HIDDEN = str.maketrans("", "", _HIDDEN)
# Folded text has no non-ASCII punctuation, so all that is not ASCII is a letter.
_LETTER = r"[^\x00-/:-@\[-`{-\x7f]"
_LOCAL_BACKWARDS = lazy(rf'"[^"\n]{{1,64}}"|(?:{_LETTER}|[\x00\x01*`~._%+\'-])++')
_DOMAIN = lazy(rf"(?:{_LETTER}|[\x00\x01*`~_.-])++")
_NOT_IN_A_DOMAIN = lazy(f"[{_HIDDEN}_]")
_ADDRESS_LITERAL = lazy(r"\[(?:\d{1,3}(?:\.\d{1,3}){3}|IPv6:[0-9a-fA-F:]{2,39})\]")
_LAST_LABEL = lazy(r"xn--[a-z0-9-]+|[A-Za-z]{2,24}(?![A-Za-z0-9])|[^\x00-\x7f]{2,}")
_VERSION = lazy(r"v?\d+\.(?:\d+|x)\b")
_LOGIN_BEFORE = lazy(r"(?:://[^\s/@,]*:?|\b(?:ssh|sftp|mosh)(?: -\w(?: [^\s@]+)?)* )\Z")
_REMOTE_PATH = lazy(r":(?:[/~]|[\w.-]+(?:/|\.git\b))")

_COMMON = frozenset(("com", "org", "net", "edu", "gov", "mil", "int", "info", "biz", "io"))
_FILE_TYPES = frozenset(
    """png jpg jpeg gif svg webp avif ico bmp tiff pdf css js mjs ts tsx jsx json yaml yml toml txt
    html xml csv log gz tgz whl service socket timer""".split()  # noqa: SIM905
)
_CODE_OBJECTS = frozenset(("self", "this", "cls", "np", "jnp", "torch", "tf"))
_CODE_ATTRIBUTES = frozenset(("weight", "weights", "values", "data", "real", "imag", "grad", "mt"))


def find_emails(folded: str) -> Iterator[tuple[int, int]]:
    floor = 0
    at = folded.find("@")
    while at >= 0:
        left = at - (at > floor and folded[at - 1] == " ")
        right = at + 1 + folded.startswith(" ", at + 1)
        end = _domain_end(folded, right)
        start = _local_start(folded, floor, left) if end else None
        floor = at + 1
        if (
            end
            and start is not None
            and not _is_code(folded, start, left, right, end)
            and (right - left == 1 or _is_spaced_address(folded, start, left, right, end))
        ):
            yield start, end
            floor = end
        at = folded.find("@", floor)


def _local_start(folded: str, floor: int, at: int) -> int | None:
    match = _LOCAL_BACKWARDS().match(folded[floor:at][::-1])
    if not match:
        return None
    local = match[0][::-1]
    if local.startswith('"'):
        # In `"a", "@b.c"` the quotes belong to two different strings.
        return at - len(local) if local[1].isalnum() and local[-2].isalnum() else None
    if not local.isascii() and local.rstrip(_HIDDEN)[-1:].isascii():
        # Chinese, Japanese, Korean and Thai text runs up to an address with no space.
        cut = max((i + 1 for i, char in enumerate(local) if UNSPACED().match(char)), default=0)
        local = local[cut:]
    local = local.rpartition("..")[2] or local
    local = local.lstrip(_HIDDEN + "._%+'-")
    return at - len(local) if local else None


def _domain_end(folded: str, start: int) -> int | None:
    match = _DOMAIN().match(folded, start)
    if not match:
        literal = _ADDRESS_LITERAL().match(folded, start)
        return literal.end() if literal else None
    written = match[0].partition("..")[0]
    if "." not in written:
        return None
    shown = _NOT_IN_A_DOMAIN().sub("", written)
    places: Sequence[int] = range(start, start + len(written))
    if shown != written:
        places = [at for at in places if folded[at] not in _HIDDEN + "_"]
    labels = shown.split(".")
    length, offset = 0, len(labels[0]) + 1
    for label in labels[1:] if labels[0] else ():
        if last := _LAST_LABEL().match(label):
            length = offset + last.end()
            if UNSPACED().match(label, last.end()):
                break
        offset += len(label) + 1
    return places[length - 1] + 1 if length else None


def _is_spaced_address(folded: str, start: int, left: int, right: int, end: int) -> bool:
    """Whether "ada @ example.org" is meant, and not "find us @ example.org" or "x @ layer.wq"."""
    local, domain = folded[start:left], folded[right:end]
    last = domain.rpartition(".")[2]
    if not (last in _COMMON or len(last) == 2) or not domain.islower():
        return False
    if domain.startswith("www.") or folded.startswith(("/", "("), end):
        return False
    if roles_of(local[-64:])[-1] not in ("word", "name") and "mail" not in domain:
        return False
    before = folded[max(0, start - 40) : start].rpartition("\n")[2].rstrip()
    roles = [role for token in TOKEN().findall(before) for role in roles_of(token)]
    if "mail" in domain or {"mail", "call"} & {*roles[-4:]}:
        return True
    introduced = before.endswith(":") or roles[-1:] in (["at"], ["is"], ["link"], ["place"])
    if last not in _COMMON:
        return introduced and "." in local
    return "." in local or (folded[right - 1] == " " and (introduced or not before))


def _is_code(folded: str, start: int, left: int, right: int, end: int) -> bool:
    """Whether it is a login, a file name, a package version or a matrix product."""
    local = visible(folded[start:left])
    domain = folded[right:end].translate(_WITHOUT_HIDDEN).lower()
    first, last = domain.partition(".")[0], domain.rpartition(".")[2]
    if local == "git" or _REMOTE_PATH().match(folded, end):
        return True
    if _LOGIN_BEFORE().search(visible(folded[max(0, start - 80) : start])):
        return True
    if last in _COMMON or domain.startswith("["):
        return False
    return (
        last in _FILE_TYPES
        or last in _CODE_ATTRIBUTES
        or first in _CODE_OBJECTS
        or "_" in domain
        or _VERSION().match(domain) is not None
        or (len(last) > 2 and (folded.startswith(("(", "["), end) or len(first) == 1))
    )
