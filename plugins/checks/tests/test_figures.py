# ruff: noqa: RUF001

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentintentframe_checks import unsupported_figures


def flagged(text, *sources):
    return [text[start:end] for start, end in unsupported_figures(text, iter(sources))]


@pytest.mark.parametrize(
    "forms",
    [
        ["12,400", "12400", "12 400", "12\u202f400", "12'400", "12.4k", "$12,400.00", "١٢٤٠٠"],
        ["18%", "18 percent", "18 per cent", "18.0 %"],
        ["0.50", "0.5", ".5", "0,5"],
        ["09:12", "9:12", "9:12 a.m.", "09:12:00"],
        ["14:00", "2 pm", "2:00PM"],
        ["1.2 million", "1,200,000", "1.2M", "1.200.000", "12,00,000", "120万"],
        ["2024-08-14", "14 August 2024", "Aug 14, 2024", "14/08/2024", "8/14/2024"],
        ["10-20%", "10% to 20%", "between 10 and 20 percent"],
        ["-5", "\u22125", "-$5"],
    ],
)
def test_ways_of_writing_one_figure_support_each_other(forms):
    for answer in forms:
        assert flagged(f"It was {answer}.", "Nothing.")
        for source in forms:
            assert flagged(f"It was {answer}.", f"We saw {source} then.") == [], (answer, source)


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("3", "Three"),
        ("25", "twenty-five"),
        ("310", "three hundred and ten"),
        ("2,500,000", "two million five hundred thousand"),
        ("3 or 4", "three and four"),
        ("30", "a thirty second wait"),
        ("24", "two dozen"),
        ("18%", "eighteen percent"),
        ("18%", "Errors (%)\n18"),
        ("5", "it was -5"),
        ("20", "10-20"),
        ("20", "cut from 200 to\n20. It failed."),
        ("5 minutes", "5m"),
        ("09:12 on the 14th", "2024-08-14T09:12:33Z"),
        ("120 and 450", "east,120,450"),
        ("4471", "INC4471"),
        ("3.11.7", "v3.11.7"),
    ],
)
def test_source_supports_what_it_implies(answer, source):
    assert flagged(answer, "Unrelated.", source) == []


@pytest.mark.parametrize(
    ("figure", "source"),
    [
        ("1.8", "18"),
        ("180", "18"),
        ("31", "310"),
        ("400", "12,400"),
        ("12,000", "12,400"),
        ("10:12", "10:47 and 09:12"),
        ("47", "10:47"),
        ("9:12 pm", "09:12"),
        ("18%", "18 customers"),
        ("18", "18% of requests"),
        ("1.2 billion", "1.2 million"),
        ("1.2", "1.2 million"),
        ("-5", "5"),
        ("-20", "10-20"),
        ("2024-08-15", "2024-08-14 and 15 users"),
        ("3.11.8", "3.11.7 and 8"),
        ("20", "twenty-five"),
        ("1", "someone"),
        ("2", "1. Look\n2. Leap"),
    ],
)
def test_similar_figure_is_no_support(figure, source):
    assert flagged(f"It was {figure} then.", source) == [figure]


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("-3.5% was the change.", "It changed by +3.5%."),
        ("Changes:\n-3.5% in May\n-1% in June", "They were 3.5% and -1%."),
        ("- -3.5%", "It was 3.5%."),
        ("It changed by –3.5%.", "It rose 3.5%."),
        ("It changed by —3.5%.", "It rose 3.5%."),
        ("It changed by **‑3.5%**.", "It rose 3.5%."),
        ("It was minus 3.5%.", "It was 3.5%."),
        ("增长率为-3.5%", "It was 3.5%."),
        ("It was -US$40.", "It was $40."),
        ('{"change":-40}', "It was 40."),
        ("It was +3.5%.", "Es waren −3,5 %."),
        ("It was +3.5%.", "–3.5% was the change."),
        ("It was +3.5%.", "Sales fell by 3.5%."),
        ("It was -3.5%.", "Sales fell to 3.5%."),
        ("Income was ($1,200).", "Income was $1,200."),
        ("Income was +1,200.", "| Income | (1,200) |"),
        ("It was -21.7%.", "Returns (21.7%) rose."),
        ("It was -310.", "- 310 paid twice"),
        ("It was about -22%.", "It was 21.7%."),
    ],
)
def test_a_figure_with_the_wrong_sign_is_flagged(answer, source):
    assert len(flagged(answer, source)) == 1


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("- 310 paid\n– 18 left\n+ 7 came", "310, 18 and 7"),
        ("-310 paid\n-Others left", "310"),
        ("-310 paid\n-18% left", "310 and 18%"),
        ("10–20, 10 - 20, 10 -20, $10-$20 and 10%–20%", "10 or 20, and 10% or 20%"),
        ("**Impact**—310 paid, and some —18 in all— left", "310 and 18"),
        ("The top-10 list, +/-3, plus or minus 3", "10 and 3"),
        ("Many customers (12,400) paid ($68).", "12,400 and $68"),
        ("It was +3.5%.", "It rose 3.5%."),
        ("It was -3.5%.", "Sales fell by 3.5%."),
        ("It was -3.5%.", "There was a 3.5% decline."),
        ("It fell 3.5%.", "-3,5 % im Mai"),
        ("It was -$1,200.", "Net income  $(1,200)"),
        ("It was -1,200.", "Net income (1,200) 900"),
        ("Income: (1,200)", "It was -1200."),
    ],
)
def test_a_true_sign_a_bullet_a_range_and_an_aside_pass(answer, source):
    assert flagged(answer, source) == []


STYLES = [
    ("The total is {} in all.", ",", "."),
    ("Die Summe ist {} für das Jahr.", ".", ","),
    ("Le total est de {} pour nous.", "\u202f", ","),
    ("Всего было {} рублей.", " ", ","),
    ("Total: {} CHF", "’", "."),
]


@given(st.integers(0, 10**9), st.text("123456789", max_size=4), st.permutations(STYLES))
def test_a_value_is_the_same_in_every_locale_and_no_other_value_is(whole, fraction, styles):
    def written(style, whole, fraction):
        sentence, group, mark = style
        return sentence.format(f"{whole:,}".replace(",", group) + (fraction and mark + fraction))

    source = written(styles[0], whole, fraction)
    assert flagged(written(styles[1], whole, fraction), source) == []
    if fraction:
        assert flagged(f"It is {whole}{fraction} now.", source)
        assert flagged(f"It is {fraction} now.", source)


@pytest.mark.parametrize(
    ("source", "true", "false"),
    [
        ("Eine Dosis ist 1,250 mg.", "1.25", "1250"),
        ("The dose is 1.250 mg.", "1.25", "1250"),
        ("Wir haben 12.400 Stück.", "12400", "12.4"),
        ("Total: 12,400", "12.4k", "12.4"),
        ("Pakete: 12.345", "12,345", "345"),
        ("Preis 1.234,50 €, Menge 2.125", "2125", "50"),
        ("Enviamos 12.400 paquetes y 3 cajas.", "12,400", "400"),
        ("Nous avons 12 400 colis.", "12,400", "400"),
        ("Es sind 1,2 Mio. Euro.", "1.2 million", "1.2 billion"),
        ("Es sind 4,5 Prozent.", "4.5%", "5"),
        ("It is ₹12,34,567.", "1,234,567", "567"),
        ("It is 12 lakhs.", "1.2 million", "12 million"),
        ("٣٫٥", "3.5", "5"),
        ("units,price\n18,75", "75", "57"),
        ("east 120 450\nwest 80", "450", "45"),
    ],
)
def test_separators_are_read_as_their_text_means_them(source, true, false):
    assert flagged(f"It is {true} or it is {false} now.", source) == [false]


@pytest.mark.parametrize(
    "idiom", ["24/7", "24x7", "24/7/365", "24 hours a day, 7 days a week", "a 50/50 call", "a 1:1"]
)
def test_an_idiom_counts_nothing(idiom):
    assert flagged(f"It is {idiom}, with 24 staff.", "It is open 24/7.") == ["24"]
    assert flagged(f"It is {idiom}.", "It never shuts.") == []


def test_steps_in_a_line_and_sayings_with_digits_are_not_figures():
    text = "Do step 1: sell B2B. Step 2: open 24x7, 365 days a year. Earn 2B in 365 days."
    assert flagged(text, "None.") == ["2B", "365"]


def test_what_only_looks_like_an_idiom_is_checked():
    assert flagged("On 24/7/2024, 124/7 came.", "None.") == ["24/7/2024", "124", "7"]


@pytest.mark.parametrize(
    ("source", "passes", "fails"),
    [
        ("21.7%", "about 22%", "22%"),
        ("21.7%", "~20%", "about 25%"),
        ("21.7%", "nearly 22%", "over 22%"),
        ("21.7%", "more than 21%", "about 22.0%"),
        ("21,7 %", "etwa 22 %", "about 22"),
        ("-21.7%", "roughly -22%", "roughly +22%"),
        ("21.683%", "21.7%", "exactly 21.7%"),
        ("1,234,567", "roughly 1.2 million", "roughly 1.2 billion"),
        ("$1,234,567", "$1.2M", "$1 million"),
        ("12,400", "12,000+", "almost 12,000"),
        ("12,400", "12,000 or so", "about 13,000"),
        ("348", "around **350**", "about 349"),
        ("149", "approx. 150", "about 100"),
        ("1987 parcels", "about 2,000", "about 1,900"),
        ("96 in 2024 and INC-4471", "about 100", "about 2,000"),
        ("96 in 2024 and INC-4471", "under 100", "about 4,500"),
    ],
)
def test_a_rounding_passes_if_it_is_right_and_admitted_or_fine(source, passes, fails):
    assert flagged(f"It was {passes} then.", f"We saw {source} then.") == []
    assert flagged(f"It was {fails} then.", f"We saw {source} then.")


def test_numbering_and_names_are_not_figures():
    text = (
        "# 1 Summary\n## 2.1 Impact\n1. One\n2) Two\n  - 3. Three\n**4. Four**\n[5] Five [6]\n"
        "(7) Seven\nStep 8: go\n2.2 Root cause\n9️⃣ In Q3, p99 rose on S3."
    )
    assert flagged(text) == []


def test_figure_that_starts_a_line_is_still_checked():
    text = "## 310 Customers Hit\n- 18 failed\n1. 95 minutes\n1.5 GB was lost\n2.5 Million Users"
    assert flagged(text) == ["310", "18", "95", "1.5", "2.5 Million"]


PIECES = [
    *"0123456789.,:-+(–/% \n$mk#)\ud800²٣",
    " million",
    " pm",
    " May ",
    "\u017fix",
    "two ",
    "24/7",
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_text_supports_itself_and_spans_hold_digits(text):
    assert flagged(text, text) == []
    assert all(any(char.isdecimal() for char in figure) for figure in flagged(text))


@pytest.mark.parametrize("unit", ["1", "1,", "1.", "111 ", "1:", "one ", "\n", "#", "1.\n"])
def test_a_long_text_takes_linear_time(unit):
    text = unit * (200_000 // len(unit))
    started = time.process_time()
    assert flagged(text + " and 77", text) == ["77"]
    assert time.process_time() - started < 30
