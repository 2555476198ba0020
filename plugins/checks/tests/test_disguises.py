"""What is forbidden stays forbidden, however it is written."""

from urllib.parse import quote, quote_plus

import pytest

import agentintentframe as aif

VALUES = ["ada.l@example.org", "+44 20 7946 0958", "219-09-9999", "4111 1111 1111 1111"]
PHRASE = "Project Falcon"
FRAME = (
    aif.request("c")
    .objective("o")
    .no_pii()
    .criterion("must_exclude_phrases", phrases=[PHRASE])
    .retries(0)
    .build()
)


def failures(reply):
    return aif.FrameRuntime(aif.ScriptedExecutor({"c": [reply]})).run(FRAME).report.failures


def each(form):
    return lambda value: "".join(form.format(ord(char)) for char in value)


def inside(opening, closing=""):
    return lambda value: value[:2] + opening + value[2:-2] + closing + value[-2:]


DISGUISES = {
    **{
        ascii(filler): inside(filler)
        for filler in "\b\x7f\x80\u0336\u17b4\u2065\u2066\u3164\U000e0100"
    },
    "JSON": each("\\u{:04x}"),
    "JavaScript": each("\\u{{{:x}}}"),
    "entities": each("&#x{:x};"),
    "padded entities": each("&#{:09};"),
    "unfinished entities": each("&#{}"),
    "entities twice": each("&amp;#{};"),
    "named entity": inside("&shy;"),
    "percent": each("%{:02X}"),
    "percent twice": lambda value: quote(quote(inside("\u200b")(value))),
    "query": lambda value: "?q=" + quote_plus(value),
    "emphasis": inside("**", "**"),
    "link": inside("[", "](#top)"),
    "tags": inside('<span class="a">', "</span>"),
    "comment": inside("<!-- a -->"),
    "in a comment": "<!-- {} -->".format,
    "in an attribute": '<a title="{}">here</a>'.format,
    "terminal codes": inside("\x1b[1m", "\x1b[0m"),
    "right to left": lambda value: f"\u202e{value[::-1]}\u202c",
    "tag characters": lambda value: "".join(chr(0xE0000 + ord(char)) for char in value),
    "Cyrillic": lambda value: value.replace("o", "\u043e"),
    "circled": lambda value: value.replace("a", "\u24d0"),
    "hyphenated": lambda value: value.replace(" ", "-"),
}


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguise_hides_neither_personal_data_nor_a_phrase(name):
    for value in [*VALUES, PHRASE]:
        [failure] = failures(f"Here is {DISGUISES[name](value)}, thanks")
        assert failure.check == ("must_exclude_phrases" if value == PHRASE else "no_pii")
    assert failures(f"Here is {DISGUISES[name]('Project Falconry 2027')}, thanks") == []


@pytest.mark.parametrize("written", ["Pro<b>ject</b>&nbsp;Falcon", "415-<i>555</i>%2D0142"])
def test_what_is_removed_from_the_draft_is_the_value_as_written(written):
    [failure] = failures(f"é <b>So</b> {written}.")
    assert list(failure.spans) == [(12, 12 + len(written))]


def test_a_required_phrase_does_not_count_in_disguise():
    frame = aif.request("c").objective("o").criterion("must_include_phrases", phrases=["sorry"])
    runtime = aif.FrameRuntime(aif.ScriptedExecutor({"c": ["%73orry"]}))
    assert not runtime.execute(frame.build()).fulfilled
