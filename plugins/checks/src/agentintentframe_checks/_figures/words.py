"""The words for numbers, for their scale and for per cent."""

import re
from collections.abc import Iterator

from agentintentframe.checking import lazy

_ENGLISH_SCALES = {
    "hundred": 2,
    "thousand": 3,
    "lakh": 5,
    "million": 6,
    "crore": 7,
    "billion": 9,
    "trillion": 12,
}
_OTHER_SCALES = {
    3: "tausend tsd mil mille mila duizend tusen tys тыс тысяч тысячи тысяча",
    5: "lakhs",
    6: "mn mio mln millions millionen millón millones milione milioni milhão milhões miljoen "
    "miljoner millioner milionów млн миллион миллиона миллионов",
    7: "crores",
    9: "bn mrd mld milliarde milliarden milliard milliards miliardo miliardi bilhão bilhões "
    "miljard miljarder milliarder млрд миллиард миллиарда миллиардов",
    12: "tn billionen billones",
}
_SCALE_WORDS = _ENGLISH_SCALES | {
    word: power for power, words in _OTHER_SCALES.items() for word in words.split()
}
_SCALE_WORDS["mil millones"] = 9
# Each scale, with its power of ten.
SCALES = _SCALE_WORDS | {"k": 3, "m": 6, "b": 9, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}

_PERCENT = (
    r"[ \xa0\u2009\u202f]?[%\uff05\u066a]|[\s-]?(?:per ?cent(?:age points?|o)?|pct|pp"
    r"|pro[czs]ent(?:punkte?n?)?|pour ?cent|por ci?ento|процент\w{0,2})\b"
)
_SCALE = "|".join(sorted(_SCALE_WORDS, key=len, reverse=True))
_INITIALS = "".join(sorted({word[0] for word in _SCALE_WORDS}))  # a quick way to rule them out
UNIT = (
    rf"(?:[\s-]?(?=[{_INITIALS}])(?P<scale>{_SCALE})\b"
    rf"|(?P<short>[kmb]\b|[千万萬亿億]))?(?P<percent>{_PERCENT})?"
)

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_WORDS = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: value * 10 for value, word in enumerate(_TENS.split(), 2)},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    "twice": 2,
}
_MULTIPLIERS = {"dozen": 12} | {word: 10**power for word, power in _ENGLISH_SCALES.items()}
_NUMBER_WORD = "(?:" + "|".join([*_WORDS, *_MULTIPLIERS]) + r")\b"
_SPELT_OUT = lazy(
    rf"\b(?P<words>{_NUMBER_WORD}(?:(?:[\s-]| and ){_NUMBER_WORD}){{0,12}})"
    rf"(?P<percent>{_PERCENT})?",
    re.I,
)


def spelt_out(text: str) -> Iterator[tuple[int, str]]:
    """Yield each number that is written in English words, with its unit: "%" or nothing."""
    for match in _SPELT_OUT().finditer(text):
        for value in _spelt_values(re.split(r"[\s-]", match["words"].lower())):
            yield value, "%" if match["percent"] else ""


def _spelt_values(words: list[str]) -> Iterator[int]:
    total = group = 0
    room = None  # the largest value that can still join the number being read
    for word in words:
        if word in _MULTIPLIERS:
            room = _MULTIPLIERS[word] - 1
            group = (group or 1) * _MULTIPLIERS[word]
            if room > 100:
                total, group = total + group, 0
        elif word in _WORDS:
            value = _WORDS[word]
            # "A thirty second wait" is 30, not 32.
            if room is not None and (value > room or word == "second"):
                yield total + group
                total = group = 0
            group += value
            room = 9 if value >= 20 else -1
        elif room is not None and room < 99:
            yield total + group
            total, group, room = 0, 0, None
    yield total + group
