import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentintentframe_checks._phrases import Wording


def find_phrase(text, phrase):
    found = Wording(text).find(phrase)
    assert Wording(text).has(phrase) == bool(found)
    return found


@pytest.mark.parametrize(
    ("before", "written", "after", "phrase"),
    [
        ("The ", "CAT", ".", "cat"),
        ("a  \n b ", "root\r\n\t cause", "", " root  cause "),
        ("", "root\xa0cause", "", "root cause"),
        ("Maß: ", "Straße", "!", "STRASSE"),
        ("", "ΟΔΟΣ", "", "οδος"),
        ("", "I\u0307STANBUL", "", "istanbul"),
        ("we ", "can\u2019t", "", "can't"),
        ("the ", "customer", "'s card", "customer"),
        ("é ", "cafe\u0301", " é", "café"),
        ("", "café", "", "cafe\u0301"),
        ("", "Viê\u0323t", "", "Việt"),
        ("in ", "C++", ", too", "c++"),
        ("costs ", "$5", ".", "$5"),
        ("(", "e.g.", ")", "e.g."),
        ("use ", "A*", " search", "A*"),
        ("`", "user_id", "`", "user_id"),
        ("这是", "机密", "文件", "机密"),
        ("これは", "API", "です", "api"),
        ("นี่คือ", "ความลับ", "นะ", "ความลับ"),
        ("", "고객", "은", "고객"),
        ("a _", "secret", "_ plan", "secret"),
        ("**", "top** __secret", "__", "top secret"),
        ("", "se**cr**et", "", "secret"),
        ("\ufeff", "se\u200bc\xadret", "\u200d", "secret"),
        ("", "\uff53\uff45\uff43ret", "", "secret"),
        ("", "Acme", "™", "acme"),
        ("\ud800 ", "cat", " \udfff", "cat"),
    ],
)
def test_phrase_is_found_where_it_was_written(before, written, after, phrase):
    text = before + written + after
    assert find_phrase(text, phrase) == [(len(before), len(before + written))]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("category bobcat cat5 cat_id my_cat cat\xadegory **cat**egory", "cat"),
        ("$50 $5.99 $5,000", "$5"),
        ("1.5", "5"),
        ("2*3", "23"),
        ("café cafe\u0301", "cafe"),
        ("C and C+", "C++"),
        ("eggs", "e.g."),
        ("a search", "A*"),
        ("we can't", "can"),
        ("котлета", "кот"),
        ("が", "か"),
        ("각", "가"),
        ("rootcause root. Cause", "root cause"),
        ("any text", ""),
        ("any text", " \u200b"),
    ],
)
def test_part_of_a_word_or_number_is_not_the_phrase(text, phrase):
    assert find_phrase(text, phrase) == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("abAB .\n-", max_size=40))
def test_plain_text_matches_as_a_word_bounded_pattern_does(text):
    expected = [match.span() for match in re.finditer(r"(?i)\ba\s+b\b", text)]
    assert find_phrase(text, "a b") == expected


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters()), st.text("ß*_ \u200bé\ufb01İ"))
def test_span_is_right_whatever_comes_before(noise, more):
    text = f"{noise}{more} Top  **secret** {more}"
    start, end = find_phrase(text, "top secret")[-1]
    assert text[start:end] == "Top  **secret"


@pytest.mark.parametrize("unit", ["a", "a ", " ", "*", "a_", "\u0301\u0316", "\u200b", "\ufdfa"])
def test_a_megabyte_takes_linear_time(unit):
    started = time.process_time()
    text = unit * (1_000_000 // len(unit.encode())) + " aa"
    assert find_phrase(text, "aa") == [(len(text) - 2, len(text))]
    assert time.process_time() - started < 20
