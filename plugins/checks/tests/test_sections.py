import itertools
import time
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentintentframe_checks import _sections as sections
from agentintentframe_checks._sections import section_gaps

IMPACT, ACTION = NAMES = ["Customer Impact", "Recommended Action"]
STARTS = ["", "# ", "### ", "1. ", "2) ", "1.2 ", "A. ", "(b) ", "IV. ", "[1] ", "- ", "* ", "• "]
STARTS += ["> ", "> ## ", '"', "🔥 ", "## ⚠️ ", "## 1. ", "1️⃣ ", "   - ", "Section 2: ", "\ufeff"]
TITLES = ["{}", "{}:", "**{}**", "**{}:**", "**{}**:", "__{}__", "_{}_:", "***{}***", "{} ✅"]
TITLES += ["**{}** 🔥:", "{}\uff1a", "{} (so far):", "<b>{}</b>"]


@pytest.mark.parametrize("start", STARTS)
def test_every_combination_of_heading_shapes_is_found_and_judged(start):
    cases = itertools.product(TITLES, [str, str.upper, str.lower], ["\n", "\r\n", "\n\n"])
    for title, case, newline in cases:
        first, second = (start + title.format(case(name)) for name in NAMES)
        full = newline.join([first, "Many could not pay.", second, "Refund them."])
        assert section_gaps(full, NAMES) == ([], []), full
        hollow = newline.join([first, second, "Refund them."])
        assert section_gaps(hollow, NAMES) == ([], [IMPACT]), hollow


@pytest.mark.parametrize(
    "text",
    [
        "Customer Impact: many could not pay",
        "Customer Impact:310",
        "1. **Customer Impact**: many could not pay",
        "- **Customer Impact:** many could not pay",
        "**Customer Impact** - many could not pay",
        "**Customer Impact**—many could not pay",
        "**Customer Impact.** Many could not pay.",
        "Customer Impact\n===\nMany could not pay.",
        "Customer Impact\n---------------\n\nMany could not pay.",
        "## Customer Impact ##\nMany could not pay.",
        "<h2>Customer Impact</h2>\n<p>Many could not pay.</p>",
        "## Customer\xa0 Impact\nNone",
        "Customer Impact was high.\n\n## Customer Impact\nMany could not pay.",
        "- Customer Impact\n- Timeline\n\n## Customer Impact\nMany could not pay.",
        "```\ncode\n```\n## Customer Impact\nMany could not pay.",
        "## Customer Impact\n### Europe\nMany could not pay.",
        "## Customer Impact\n**Europe**\nMany could not pay.",
        "**Customer Impact**\n- **Duration**: 95 minutes",
        "- **Customer Impact**:\n  - **Duration**: 95 minutes",
        "1. **Customer Impact**\n1. Many could not pay",
        "1. **Customer Impact**\n310 customers paid twice",
        "1. **Customer Impact**\n12,400 customers could not pay",
        "1. **Customer Impact**\n18% of requests failed",
        "Customer Impact:\nThe effects were:\n- failed payments",
        "Customer Impact:\nDuration: 95 minutes",
        "Customer Impact\nVery High",
        "**Customer Impact**\n**Many could not pay.**",
        "## Customer Impact\n```\n# errors\n```",
        "## Customer Impact\nMany could not pay\n---\n",
        "## Customer Impact\n<https://example.com/report>",
        "## Customer Impact\n42",
        "Customer Impact - Many could not pay",
        "1. Customer Impact \u2013 310 could not pay",
        "## Customer Impact {#impact}\nMany could not pay.",
        "## [Customer Impact](#impact)\nMany could not pay.",
        "## `customer_impact`\nMany could not pay.",
        "## Customer-Impact\nMany could not pay.",
        '<h2 id="a">Customer Impact</h2><ul><li>Many could not pay</li></ul>',
        "<p><strong>Customer Impact:</strong> many could not pay</p>",
        "```markdown\n## Customer Impact\nMany could not pay.\n```",
        "\ufeff~~~\r\n# Customer Impact\r\nMany could not pay.\r\n~~~\r\n",
        "```Markdown\n## Steps\n```sh\nmake\n```\n## Customer Impact\nMany.\n```",
        "````\n## Steps\n```\nmake\n```\n## Customer Impact\nMany.\n````",
        "Sure! Here is the report:\n\n```md\n## Customer Impact\nMany.\n```\n\nAnything else?",
    ],
)
def test_section_with_a_body_passes(text):
    assert section_gaps(text, [IMPACT]) == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Customer impact was high.\nMore.",
        "**Customer Impact** was high.\nMore.",
        "The customer impact: high",
        "A customer impact: high",
        "Customer impact, in short: high",
        "Customer impact - if any - is small",
        "We did not measure the\ncustomer impact\nof the outage.",
        "We did not measure the\nCustomer Impact.\nMore.",
        "## Customer Impact Assessment\nText.",
        "## Customer Impacted\nText.",
        "## No Customer Impact\nText.",
        "## Customer Impact-Free Days\nText.",
        "## Customer Impact & Costs\nText.",
        "1. Establish customer impact\n2. Name a team",
        "Write it so:\n```markdown\n## Customer Impact\nText.\n```\nThen send it.",
        "Here is an example:\n```markdown\n## Customer Impact\nText.\n```",
        "```python\n# Customer Impact\nTotal = 1\n```",
        "```\n# Customer Impact\nmake report\n```",
        "```\n# Customer Impact\nText.\n```\nThen:\n```\nmake\n```",
        "```md\n## Steps\n```sh\n# Customer Impact\nmake\n```\n```",
        "~~~md\n## Customer Impact\nText.",
        "````\n```\n## Customer Impact\nText.\n```\n````",
    ],
)
def test_mention_or_other_title_is_not_the_section(text):
    assert section_gaps(text, [IMPACT]) == ([IMPACT], [])


@pytest.mark.parametrize(
    "body",
    [
        *["", "- <bullet>", "...", "…", "---", "* * *", "-", "1.", "1. <step>", "1. [first step]"],
        *["[insert text]", "TBD", "- [ ]", "<!-- later -->", "```\n```", "\u200b", "{{impact}}"],
    ],
)
@pytest.mark.parametrize("heading", ["## {}\n", "**{}**\n\n", "{}:\n"])
def test_placeholder_is_not_a_body(heading, body):
    text = heading.format(IMPACT) + body + "\n" + heading.format(ACTION) + body
    assert section_gaps(text, NAMES) == ([], NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "Customer Impact: <text>",
        "Customer Impact: and what there is to say, briefly",
        "## Customer Impact\nand what there is to say, briefly",
        "**Customer Impact:** ...",
        "## Customer Impact\n## Timeline\nText.",
        "### Customer Impact\n\n# Timeline\nText.",
        "## Customer Impact\n\nTimeline\n--------\nText.",
        "**Customer Impact**\n## Timeline\nText.",
        "**Customer Impact**\n\n**Next steps**\nText.",
        "**Customer Impact:**\n**Timeline:** text",
        "Customer Impact:\nRoot Cause:\nText.",
        "CUSTOMER IMPACT\n\nTIMELINE\nText.",
        "1. **Customer Impact**\n2. **Timeline**: text",
        "- **Customer Impact**:\n- **Timeline**: text",
        "- Customer Impact\n- Timeline",
    ],
)
def test_section_followed_at_once_by_its_peer_is_empty(text):
    assert section_gaps(text, [IMPACT]) == ([], [IMPACT])


@pytest.mark.parametrize("padding", [1, 3000])
def test_requested_section_ends_the_one_before_in_any_shape(padding):
    text = f"## Customer Impact\nRecommended{' ' * padding}Action: {'refund them. ' * 50}"
    assert section_gaps(text, NAMES) == ([], [IMPACT])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("影响", "一、影响\uff1a很大"),
        ("Причина", "## ПРИЧИНА\n42"),
        ("Résumé", "**Re\u0301sume\u0301** : bon"),
        ("Maßnahmen", "MASSNAHMEN: keine"),
        ("C++ (v2.*)?", "## c++ (v2.*)?\nText."),
        ("Risks & Issues", "## Risks and Issues\nText."),
        ("Q&A", "## Q&amp;A\nText."),
        ("What's Next", "## What\u2019s next?\nText."),
        ("2024 Results", "1. 2024 Results\nText."),
        ("Summary:", "## Summary\nText."),
    ],
)
def test_any_name_can_be_a_section(name, text):
    assert section_gaps(text, [name, "Other"]) == (["Other"], [])


@pytest.mark.parametrize(
    "forms",
    [
        ("Risk", "Risks"),
        ("Summary", "Summaries"),
        ("Analysis", "Analyses"),
        ("Fix", "Fixes"),
        ("Success Criterion", "Success Criteria"),
        ("Lesson Learned", "Lessons Learned"),
        ("Risk & Issue", "Risks and Issues"),
        ("Empfehlung", "Empfehlungen"),
        ("Recomendación", "Recomendaciones"),
    ],
)
def test_a_heading_may_be_singular_or_plural(forms):
    for name, heading in itertools.permutations(forms):
        assert section_gaps(f"## {heading}\nText.", [name]) == ([], [])
        assert section_gaps(f"## Other\n**{heading}**\n", ["Other", name]) == ([], ["Other", name])


def test_a_plural_that_is_another_section_or_another_word_is_kept_apart():
    assert section_gaps("## Risk\nText.", ["Risk", "Risks"]) == (["Risks"], [])
    assert section_gaps("## New\nText.", ["News"]) == (["News"], [])


LINES = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "## ", "### ", "- ", "  - ", "* ", "1. ", "2. "]),
    st.builds(
        str.format,
        st.sampled_from(TITLES[:5]),
        st.sampled_from(
            [*NAMES, IMPACT.lower(), ACTION + "s", "Timeline", "Many paid twice.", "310 did", "TBD"]
        ),
    ),
    st.sampled_from(["", "", " text", " <x>", "\n", "\n---", "\n```", "\r"]),
)


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.lists(LINES, max_size=5).map("\n".join))
def test_shortcut_agrees_with_the_full_rules(text):
    quick = section_gaps(text, NAMES)
    never = mock.Mock(return_value=False)
    with mock.patch.multiple(sections, _plainly_filled=never, _plainly_absent=never):
        assert section_gaps(text, NAMES) == quick


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters()), st.lists(st.text(st.characters(), max_size=4), unique=True))
def test_any_text_and_names_get_a_verdict(text, names):
    missing, empty = section_gaps("\n".join([*names, text, "\ud800"]), names)
    assert set(missing).isdisjoint(empty)
    assert {*missing, *empty} <= set(names)


@pytest.mark.parametrize(
    "unit", ["\n", " ", "*", "`", "<", "[", "1.", "```\n", "\u0301\u0316", IMPACT, f"[{IMPACT}]\n"]
)
def test_a_megabyte_takes_linear_time(unit):
    started = time.process_time()
    missing, _ = section_gaps(f"## {IMPACT}\n" + unit * (1_000_000 // len(unit)), NAMES)
    assert missing == [ACTION]
    assert time.process_time() - started < 20
