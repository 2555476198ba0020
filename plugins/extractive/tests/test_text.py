"""The `cover` input, and the reading of text that other packages may use."""

import pytest

from agentintentframe_extractive.text import extract, key_words, reading_once, sentences, terms

REPORT = """# Pumps

The north pump failed at noon. The south pump took the load for an hour.
A **blocked** valve was the cause. The crew should replace the valve. Lunch was served late.
"""


def test_a_word_to_cover_brings_its_sentence_in(ask, run):
    assert "Lunch" not in run(ask().max_tokens(20), REPORT).answer
    assert "Lunch" in run(ask().max_tokens(20).input(cover="zebra; lunch"), REPORT).answer


def test_words_to_cover_take_no_sections_room(ask, run):
    asked = ask("Cause", "Recommended Action").max_tokens(34).input(cover="south; north; lunch")
    answer = run(asked, REPORT).answer
    assert ("the cause" in answer, "should replace" in answer) == (True, True)


def test_words_to_cover_add_no_sentence_to_the_number_asked_for(ask, run):
    asked = ask(objective="Summarise it in two sentences.").input(cover="lunch; crew; south")
    assert len(run(asked, REPORT).answer.splitlines()) == 2


def test_sentences_come_without_markup_and_with_their_titles():
    third = list(sentences(REPORT))[2]
    assert (third.text, third.titles) == ("A blocked valve was the cause.", ("Pumps",))


def test_a_text_is_remembered_only_while_it_is_read_once():
    with reading_once():
        first = next(sentences(REPORT))
        assert next(sentences(REPORT)) is first
    again = next(sentences(REPORT))
    assert (again == first, again is first) == (True, False)


def test_a_note_of_a_few_words_is_a_sentence():
    assert [sentence.text for sentence in sentences("All pumps down")] == ["All pumps down"]


def test_terms_are_the_stems_of_content_words():
    assert terms("The pumps were failing") == terms("A pump failed") == ["pump", "fail"]


def test_key_words_follow_the_objective():
    assert key_words(REPORT, "Summarise it.", 2) == ["pump", "valve"]
    assert set(key_words(REPORT, "When was lunch served?", 8)) == {"Lunch", "served", "late"}
    assert key_words("भुगतान विफल रहा। भुगतान रुका।", "Summarise it.", 1) == ["भुगतान"]


def test_an_address_gives_no_key_words():
    assert key_words("Ask ann@example.com or https://example.com/help", "Summarise.", 8) == ["Ask"]


def test_an_extract_is_empty_if_the_text_has_nothing_for_it():
    assert extract(REPORT, "Was lunch late?", 50) == "- Lunch was served late."
    assert extract(REPORT, "Is the moon made of cheese?", 50) == ""


def test_a_terminals_colours_are_markup():
    log = "\x1b[1;31mThe pump failed.\x1b[0m It was replaced."
    assert [one.text for one in sentences(log)] == ["The pump failed.", "It was replaced."]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "front_matter",
    [
        "---\nlayout: It uses the zebra template.\ntags:\n- one\n# a comment\n---\n",
        "\ufeff---\nTitle: Pumps\nSummary: |\n  It uses the zebra template.\n\n  More.\n...\n",
        '+++\ntitle = "It uses the zebra template."\n[extra]\ndraft = true\n+++\n',
    ],
)
def test_front_matter_is_no_part_of_the_text(front_matter, newline):
    page = (front_matter + REPORT).replace("\n", newline)
    assert list(sentences(page)) == list(sentences(REPORT))


@pytest.mark.parametrize(
    "page",
    [
        "---\nThe pump failed at noon.\n---\nIt was replaced.",
        "---\n\n# Pumps\n\n- The pump failed at noon.\n\n---\nIt was replaced.",
        "---\nImpact: The pump failed at noon.\n---\nIt was replaced.",
        "---\nnote: see below\n\nThe pump failed at noon.\n---\nIt was replaced.",
        "---\nimpact: The pump failed at noon.\n",
        "---\nimpact: The pump failed at noon.\n---\n",
    ],
)
def test_a_document_that_merely_starts_with_a_rule_loses_nothing(page):
    assert any("The pump failed at noon." in sentence.text for sentence in sentences(page))
