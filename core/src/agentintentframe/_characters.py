"""Characters that a reader does not see, or takes for others."""

CONTROLS = bytes([*range(9), *range(14, 28), 127])  # those of ASCII that are not white space
BLANKS = "\u115f\u1160\u2800\u3164\uffa0"  # as wide as a space, yet not classed as one
# For a character class: the controls, and what Unicode tells a display to ignore.
INVISIBLE = (
    f"{CONTROLS.decode()}\x80-\x84\x86-\x9f\xad\u034f\u061c\u17b4\u17b5\u180b-\u180f{BLANKS}"
    "\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\ufff0-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Cyrillic, then Greek, letters that are drawn as Latin ones are.
_TWINS = (
    "\u0430\u0441\u0435\u04bb\u0456\u0458\u043e\u0440\u0455\u0445\u0443\u0501"
    "\u0410\u0412\u0421\u0415\u041d\u0406\u0408\u041a\u041c\u041e\u0420\u0405\u0422\u0425"
    "\u03b1\u03b9\u03bd\u03bf\u03c1\u0391\u0392\u0395\u0397\u0399\u039a\u039c\u039d\u039f"
    "\u03a1\u03a4\u03a7\u03a5\u0396"
)
LATIN_TWINS = dict(zip(_TWINS, "acehijopsxydABCEHIJKMOPSTXaivopABEHIKMNOPTXYZ", strict=True))


def with_plain_newlines(text: str) -> str:
    """Return the text with each CRLF or lone CR replaced by a line feed."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
