"""Split a text into words, and give each its role from the vocabulary.

A word that is not there is a "name" if it has a capital, and else a "word". Punctuation is a
"comma" or a "stop".
"""

import re
import unicodedata
from functools import cache, lru_cache

from agentintentframe.checking import lazy

from .vocabulary import VOCABULARY

# The bounds limit what the cache of roles can hold.
TOKEN = lazy(
    r"WhatsApp|WeChat"  # any other capital starts a word, as in "mobileNumber"
    r"|[A-Z\xc0-\xde]{1,64}(?![a-z\xdf-\u024f\u1e00-\u1eff])|[A-Z]?[^\x00-`{-\x7f]{1,64}|[\n?!;,#]"
    r"|\. (?=[A-Z])(?!(?i:n[or]|num|number|sec)\b(?! [a-z]))"  # "Tel. No." is one label
)
UNSPACED = lazy("[\u0e00-\u0eff\u2e80-\ud7af]")  # Korean has spaces, but joins its particles

_PUNCTUATION = {",": "comma", **dict.fromkeys(("\n", "?", "!", ";", ". "), "stop")}
_LONGEST_ENDING = 5
_ONLY_ALONE = ("제", "내")  # "my", and also a syllable of many other words
_COMPOUND = lazy(r"(.{3,}?)s?(?:nummer|numero|szám|nr)\w{0,2}")
_ATTACHED = lazy("^(?:[وب]?ال|لل|[وبבלה])")  # Arabic and Hebrew articles and prepositions


@lru_cache(maxsize=4096)
def roles_of(token: str) -> tuple[str, ...]:
    """The role of each word in a token. A compound or a run of Chinese has several."""
    if token in _PUNCTUATION:
        return (_PUNCTUATION[token],)
    word = _unmarked(token.lower())
    if role := _role(word):
        return (role,)
    if UNSPACED().search(word):
        return tuple(_role(part) or "word" for part in _unspaced_words().split(word) if part)
    if compound := _COMPOUND().fullmatch(word):
        return (_role(compound[1]) or "word", "number")
    return (_role(_ATTACHED().sub("", word)) or ("name" if token[0].isupper() else "word"),)


def _role(word: str) -> str | None:
    known = _known()
    stems = (word[: len(word) - cut] + "*" for cut in range(min(len(word), _LONGEST_ENDING + 1)))
    return next((known[form] for form in (word, *stems) if form in known), None)


@cache
def _known() -> dict[str, str]:
    known = {_unmarked(word): role for role, words in VOCABULARY.items() for word in words.split()}
    # People leave accents out. A short word without them is too often another word.
    bare = {_unmarked(unicodedata.normalize("NFD", word)): known[word] for word in known}
    return {word: role for word, role in bare.items() if len(word) > 4} | known


@cache
def _unspaced_words() -> re.Pattern[str]:
    words = [word for word in _known() if UNSPACED().match(word) and word not in _ONLY_ALONE]
    return re.compile(f"({'|'.join(sorted(words, key=len, reverse=True))})")


def _unmarked(word: str) -> str:
    """Without combining marks, which folding takes out of the text."""
    if word.isascii():
        return word
    return "".join(char for char in word if unicodedata.category(char) != "Mn")
