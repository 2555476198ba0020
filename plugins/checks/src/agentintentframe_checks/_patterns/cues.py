"""Read the words around a number for what kind of number it is. The nearest cue decides."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from agentintentframe.checking import lazy

from .words import TOKEN, roles_of


class Cue(NamedTuple):
    """`kind` is a role in the vocabulary, or "" if the words say nothing.

    The weakest is "at": the number follows a preposition, or "the number is".
    """

    kind: str
    direct: bool = False  # only linking words stand between the cue and the number
    near: bool = False  # the words between lead up to the number: "call the desk at"
    named: bool = False  # it is called a number: "order no." or "the order is", not just "order"


NO_CUE = Cue("")
PHONE_CUES = frozenset(("phone", "call", "place"))
PERSONAL_CUES = PHONE_CUES | {"ssn", "social", "credit_card"}
LABELS = frozenset(("other", "reference"))

_REACH = 8  # words
_LINKS = frozenset(("link", "number", "owner", "at", "is", "comma"))
_MEANINGFUL = PERSONAL_CUES | LABELS | {"number"}
_PERSONAL_IDS = frozenset(
    ("caller", "card", "tax", "employee", "national", "government", "personal", "patient", "member")
)
# After these a word such as "order" is no longer the number's label.
_ENDS_LABEL = frozenset(("at", "on", "to", "me", "us", "or", "and", "via", "the", "a", "an", ","))
_ONLY_LETTERS = bytes(b if b > 127 or chr(b).isalpha() or b == 35 else 32 for b in range(256))
_SET_OFF = lazy(r" ?[(\[-]")
# Words that lead to a colon or to digits belong to the next value.
_CLAUSE = lazy(r'[^\d\n|.,:;!?")\]]++(?![\d:])')
_FIRST_WORD = lazy(r" ?([^\x00-@\[-`{-\x7f]++)(?!:)")


def cue_before(before: str) -> Cue:
    """Return the cue in the text that ends where a number starts."""
    words = before.rstrip()
    tokens = TOKEN().findall(words)
    # In "Order 123 415-555-0142" the label is spent on the first number.
    spent = before.endswith(" ") and words[-1:].isdigit()
    labelling = not spent and "\n" not in before[len(words) :]
    roles: list[str] = []  # nearest first
    label_reach = _REACH if labelling else 0
    for token in reversed(tokens):
        found = roles_of(token)
        if found == ("stop",):
            if roles:
                break
            label_reach = 0
            continue
        if len(roles) < label_reach and token.lower() in _ENDS_LABEL:
            label_reach = len(roles)
        roles += found[::-1]
        if len(roles) >= _REACH:
            break
    if (words.endswith(":") or roles[:1] == ["is"]) and (subject := _subject(roles)):
        return Cue(subject, near=True)
    cue = _nearest_cue(roles, label_reach)
    if cue.kind == "other" and tokens[-1].lower() == "id" and len(tokens) > 1:
        if tokens[-2].lower() in _PERSONAL_IDS:
            return NO_CUE
        return cue._replace(named=roles[1:2] == ["other"])
    if before.endswith("/") and cue.kind not in LABELS:  # a path
        return NO_CUE if cue.kind == "at" else Cue(cue.kind)
    return cue


def _subject(roles: Sequence[str]) -> str:
    """The kind that is stated in "the phone number for this order is". The roles run backwards."""
    for index, role in enumerate(roles):
        if role in ("phone", "ssn"):
            between = list(dropwhile("number".__eq__, reversed(roles[:index])))
            qualified = between[:1] in (["of"], ["at"]) and not _LINKS.issuperset(between)
            return role if qualified and {"number", "comma"}.isdisjoint(between) else ""
    return ""


def _nearest_cue(roles: Sequence[str], label_reach: int) -> Cue:
    direct = True
    for index, role in enumerate(roles):
        if role in PERSONAL_CUES or (role in LABELS and direct and index < label_reach):
            named = "number" in roles[: index + 4] or (role == "other" and "is" in roles[:index])
            near = direct or _leads_up(roles[:index])
            if role == "social":
                return Cue("ssn", direct, named=named)
            return Cue(role, direct, near, named)
        if role == "number" and _is_someones(roles[:index], roles[index + 1 :]):
            return Cue("call", True, True)
        direct = direct and role in _LINKS
    if "number" in roles[:4]:  # just "the number", or that of something which the vocabulary lacks
        return Cue("at", True) if direct else Cue("reference", named=True)
    return Cue("at", True) if roles[:1] == ["at"] else NO_CUE


def _leads_up(between: Sequence[str]) -> bool:
    last_links = set(takewhile(_LINKS.__contains__, between))
    return bool(last_links & {"at", "is"}) or _LINKS.issuperset(set(between) - {"name"})


def _is_someones(following: Sequence[str], preceding: Sequence[str]) -> bool:
    """Whether "number" is as in "her number", and not "her seat number". Both run backwards."""
    if not _LINKS.issuperset(following):  # "el número de Ana es"
        return following[0] == "is" and following[1:] in (
            ["name"],
            ["name", "link"],
            ["name", "of"],
        )
    ahead = [role for role in preceding if role != "link"]
    if ahead[:1] == ["owner"]:
        return LABELS.isdisjoint(ahead[1:2]) and PERSONAL_CUES.isdisjoint(ahead[1:2])
    return following[-1:] == ["owner"]  # "nomor saya"


def cue_after(after: str, introduced: bool) -> Cue:
    """Return the cue in the text that follows a number: "(SSN)", "is her mobile".

    Words that merely follow say nothing, as in "1250000 mobile users". A verb may come last if
    the number is `introduced` by a preposition, or has a postposition.
    """
    clause = _CLAUSE().match(after)
    if clause is None:
        return NO_CUE
    words = clause[0]
    roles = [role for token in TOKEN().findall(words) for role in roles_of(token)][:_REACH]
    if _MEANINGFUL.isdisjoint(roles):
        return NO_CUE
    if (introduced or roles[0] in ("at", "number")) and {"phone", "call"} & {*roles[:3]}:
        return Cue("call", True, True)
    ends_line = len(roles) == 1 and after[len(words) : len(words) + 1] in "\n"
    if roles[0] != "is" and not ends_line and not _SET_OFF().match(after):
        return NO_CUE
    cue = _nearest_cue(roles[::-1], _REACH)
    if not cue.direct or not (_LINKS | PERSONAL_CUES | LABELS | {"name"}).issuperset(roles):
        return NO_CUE
    return cue._replace(kind={"phone": "call", "other": "reference"}.get(cue.kind, cue.kind))


def starts_with_unit(after: str) -> bool:
    """Whether the text that follows a number opens with a unit or a currency."""
    word = _FIRST_WORD().match(after)
    if word is None:
        return False
    return word[1] in ("ms", "ns", "us", "bytes") or roles_of(word[1])[0] == "unit"


def has_personal_cue(text: str) -> bool:
    """Whether any word in the text could say that a number is personal data."""
    distinct = set(text.encode("utf-8", "surrogatepass").translate(_ONLY_LETTERS).split())
    tokens = TOKEN().findall(b" ".join(distinct).decode("utf-8", "surrogatepass"))
    roles = {role for token in tokens for role in roles_of(token)}
    return bool(roles & PERSONAL_CUES or ("number" in roles and roles & {"owner", "is"}))
