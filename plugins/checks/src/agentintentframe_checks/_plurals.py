"""A word's singular and plural forms, by the regular endings."""

# Each pair is a singular ending and its plural. A form that is no word does no harm.
_ENDINGS = (
    *(("", "s"), ("y", "ies"), ("sis", "ses"), ("ix", "ices"), ("ex", "ices")),
    *((end, end + "es") for end in ("s", "x", "z", "ch", "sh", "o", "or", "al", "ad")),
    *(("rion", "ria"), ("non", "na"), ("um", "a"), ("person", "people"), ("child", "children")),
    # German and Spanish, with the accent apart from its letter as `fold` leaves it.
    *(("ung", "ungen"), ("nis", "nisse"), ("iko", "iken"), ("me", "men"), ("o\u0301n", "ones")),
)
_NO_PLURALS = frozenset({"news", "goods", "means", "its", "has", "was", "yes"})
_SHORTEST = 3  # letters: "as" is no plural of "a"


def forms_of(word: str) -> set[str]:
    """The word, which is in lower case, with what it may be the singular or the plural of."""
    forms = {word}
    if len(word) < _SHORTEST or word in _NO_PLURALS or not word[-1].isalpha():
        return forms
    for singular, plural in _ENDINGS:
        for old, new in ((singular, plural), (plural, singular)):
            if word.endswith(old):
                forms.add(word.removesuffix(old) + new)
    return {form for form in forms if len(form) >= _SHORTEST} - _NO_PLURALS
