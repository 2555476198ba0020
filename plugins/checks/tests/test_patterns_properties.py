"""What holds for every input: an exact prefilter, true offsets, linear cost and a light import."""

import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentintentframe_checks._patterns import PATTERN_CLASSES, PII_CLASSES, find_patterns
from agentintentframe_checks._patterns.fold import fold
from agentintentframe_checks._patterns.prefilter import may_hold_pii
from agentintentframe_checks._patterns.scan import scan

PIECES = [
    *"0 1 44 415 555 0142 4111 1111 2027-03-09 09:12 -555-0142 219-09- ada .org example".split(),  # noqa: SIM905
    *["phone ", "card ", "http://", "\\u0034", "\\n", "&#52;", "%40", "(at)", "[dot]"],
    *[
        "%34",
        "%2520",
        "&#52",
        "<b>",
        "<br>",
        "](a)",
        "?a=",
        "\r\n",
        "\n> ",
        "\x1b[0m",
        "| Phone |\n",
    ],
    *["一三九", "八", "号码", " @ ", "her number "],
    *"\b,|\u202e\U000e0034\u043e",
    *" -./+()[]*_`@:\n\\\x00\x01\u200b\u2013\u2022\uff14\uff20\uff0b\u00b2\u30fc\u3002\ud800电",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
VALUES = {
    "ada.l@example.org": "email",
    "415-555-0142": "phone",
    "+44 20 7946 0958": "phone",
    "219-09-9999": "ssn",
    "4111 1111 1111 1111": "credit_card",
}
DISGUISES = [
    lambda char: char,
    lambda char: f"\\u{ord(char):04x}",
    lambda char: f"&#{ord(char)};",
    lambda char: "\u3000" if char == " " else chr(ord(char) + 0xFEE0),
    lambda char: chr(0x1D7CE + int(char)) if char.isdigit() else char,
]


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(TEXTS)
def test_the_prefilter_changes_no_result_and_every_hit_lies_in_the_text(text):
    assert len(fold(text)) == len(text)
    assert find_patterns(text, PII_CLASSES) == [
        (kind, start, end) for start, end, kind in scan(text, PII_CLASSES)
    ]
    assert all(
        0 <= start < end <= len(text) for _, start, end in find_patterns(text, PATTERN_CLASSES)
    )


LEDGER = [
    *["53464097", "841-9779", "219099999", "4155550142", "0012 345 678", "415-555-0142", "+", "("],
    *[" | ", " ", ", ", "\n", "Order ", "Phone", "myCell ", "SSN ", "call ", " (work)", "电话"],
    *["her ", "number ", " is ", "13700137000", "на ", " anrufen", "unter "],
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(LEDGER), max_size=10).map("".join))
def test_a_text_dense_with_numbers_is_read_as_a_sparse_one_is(text):
    assert find_patterns(text + "\n", PII_CLASSES) == find_patterns(
        text + "\n" + "and so on " * 300, PII_CLASSES
    )


def test_the_prefilter_knows_every_character_that_folds_to_a_digit_or_a_sign():
    characters = "".join(map(chr, range(128, 0x20000)))
    revealed = [
        char
        for char, plain in zip(characters, fold(characters), strict=True)
        if plain in "0123456789@+"
    ]
    assert len(revealed) > 600
    assert [char for char in revealed if not may_hold_pii(f"\u2022{char}\u2022")] == []


def test_the_prefilter_knows_every_character_that_can_stand_between_two_digits():
    characters = "".join(map(chr, range(0x10000))).replace("\\", " ")
    pairs = zip(characters, fold(characters), strict=True)
    joiners = [char for char, plain in pairs if plain in "\0\1 -./()*_`~"]
    assert len(joiners) > 1000
    assert [char for char in joiners if not may_hold_pii(f"415{char}5550")] == []


def test_an_ordinary_reply_never_reaches_the_rules():
    assert not may_hold_pii(
        "\u2022 On 2027-03-09 14:05 (and 09/03/2027), "
        "18% of 12,400 \u201cusers\u201d paid $48,210.50."
    )


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(sorted(VALUES)), st.sampled_from(["", "Use ", "\\n", "是", "**"]), st.data())
def test_a_disguised_value_is_found_at_its_place_in_the_original(value, before, data):
    filler = data.draw(st.sampled_from(["", "\u200b", "\u2060" * 100]))
    written = filler.join(data.draw(st.sampled_from(DISGUISES))(char) for char in value)
    hits = find_patterns(f"{before}{written}, thanks", PII_CLASSES)
    assert hits == [(VALUES[value], len(before), len(before) + len(written))]


@pytest.mark.parametrize(
    "unit",
    [
        *["1", "@", "a", "+1 ", "漢字", "1 ", "1.", "(1)", "4111 ", "00 1 ", "a@", "a@b.", "\\"],
        *["一", "一二三-", "a @ ", "a @ b.com ", "1234567 is ", "a 12 34\n", "号码1234567"],
        *[
            "1\u200b",
            "\u00b2",
            "www.",
            "http://(",
            "&#",
            "1234567,",
            "1" + " " * 999,
            "+(",
            '"@a.bc',
            *[
                "<a ",
                "<!--",
                "[a](",
                "%25",
                "&amp;",
                "\u202e",
                "?=a+",
                "a 12\n",
                "\n,1234567",
                ",\n",
            ],
        ],
    ],
)
def test_cost_is_linear(unit):
    text = "1234567 " + unit * (200_000 // len(unit)) + "1234567@example.org"
    started = time.process_time()
    find_patterns(text, PATTERN_CLASSES)
    assert time.process_time() - started < 5  # quadratic would take minutes


def test_a_clean_scan_loads_neither_the_rules_nor_the_numbering_plans():
    program = """
import sys
from agentintentframe_checks._patterns import PII_CLASSES, find_patterns
find_patterns("Closed on 2027-03-09.", PII_CLASSES)
assert "agentintentframe_checks._patterns.scan" not in sys.modules
assert find_patterns("415-555-0142", PII_CLASSES)
assert "phonenumbers" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
