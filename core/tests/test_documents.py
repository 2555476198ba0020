import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import agentintentframe as aif
from agentintentframe._documents.reading import parse_yaml

CLEAN = "capability: c\ntrace_id: t\nobjective: |\n  Résumé\n  of it\nmethod:\n  - one\n"
LOADERS = [aif.RequestFrame.load, aif.OrgPolicy.load, aif.load_prices]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "variant",
    [
        *["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), "\n\n---\n" + CLEAN + "\n---\n"],
        *[CLEAN.encode("utf-16"), ("\ufeff" + CLEAN).encode("utf-16-be")],
    ],
)
def test_a_file_as_people_save_it_means_the_same(saved, variant):
    assert aif.RequestFrame.load(saved(variant)) == aif.RequestFrame.from_yaml(CLEAN)


def test_json_may_have_a_bom_tabs_and_a_capital_suffix(saved):
    frame = aif.RequestFrame.from_yaml(CLEAN)
    text = "\ufeff" + json.dumps(frame.to_dict(), indent="\t")
    assert aif.RequestFrame.load(saved(text, "F.JSON")) == frame


def test_yaml_scalars_are_what_they_look_like():
    inputs = "{country: NO, at: 09:30, zip: 01234, day: 2027-01-01, big: 1e3, on: true, 404: ~}"
    assert aif.RequestFrame.from_yaml(f"{CLEAN}inputs: {inputs}").inputs == {
        "country": "NO",
        "at": "09:30",
        "zip": "01234",
        "day": "2027-01-01",
        "big": 1000.0,
        "on": True,
        "404": None,
    }


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD_FILES = {
    "empty": ("", "file.yaml", "is empty"),
    "a list": ("- a", "file.yaml", "is a list"),
    "tabs": ("a:\n\tb: 1", "file.yaml", "Line 2 is not valid YAML"),
    "two documents": ("a: 1\n---\nb: 2", "file.yaml", "Line 3: a second document"),
    "repeated key": ("a: 1\na: 2", "file.yaml", "Line 2: the key 'a' appears twice"),
    "repeated JSON key": ('{"a": 1, "a": 2}', "file.json", "'a' appears twice"),
    "trailing comma": ('{"a": 1,}', "file.json", "not valid JSON(?=.*line 1).*comma"),
    "JSON comment": ('// a\n{"a": 1}', "file.json", "JSON has no comments"),
    "curly JSON": ("{\u201ca\u201d: 1}", "file.json", "straight double quotes"),
    "Latin-1": (CLEAN.encode("latin-1"), "file.yaml", "Save it as UTF-8"),
    "binary": (b"\x00\x01\x02", "file.yaml", "not valid YAML"),
    "Python object": ("a: !!python/object/apply:os.getpid []", "file.yaml", "is not read"),
    "alias bomb": (BOMB, "file.yaml", "more than 500,000 values"),
    "cycle": ("a: &a {b: {<<: *a}}", "file.yaml", "whole of its anchor"),
    "curly quotes": ("a: 1\nbanned_tools: [\u201cshell\u201d]", "file.yaml", "Line 2: .* curly"),
    "long number": ("a: " + "1" * 5000, "file.yaml", "too many digits"),
    "long JSON number": ("1" * 5000, "file.json", "too many digits"),
    "deep YAML": ("[" * 100_000, "file.yaml", "levels deep"),
    "deep JSON": ("[" * 100_000, "file.json", "levels deep"),
    "just too deep": ("[" * 65 + "]" * 65, "file.json", "levels deep"),
    "too large": (b" " * (16 * 2**20 + 1), "file.yaml", "larger than 16 MiB"),
}


@pytest.mark.parametrize("load", LOADERS)
@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_gets_its_path_and_its_cause(saved, load, case):
    content, name, words = BAD_FILES[case]
    with pytest.raises(aif.ConfigError, match=f"{name}: .*{words}"):
        load(saved(content, name))


@pytest.mark.parametrize("load", LOADERS)
def test_a_missing_file_is_named(tmp_path, load):
    with pytest.raises(aif.ConfigError, match=r"gone\.yaml: No such file"):
        load(tmp_path / "gone.yaml")


PIECES = [*"{}[]:,-?&*!|>'\"#\n\t ", "!!int ", "!!set ", "!!bool ", "<<", "a", "1", "\ud800", "\0"]
PIECES += ["criteria: ", "limits: ", "output: ", "artifacts: ", "version: ", "check: "]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_escapes_as_another_kind_of_error(text):
    with pytest.raises(aif.ConfigError):
        aif.RequestFrame.from_yaml(text)


@pytest.mark.parametrize("quotes", ["\u2018\u2019", "\u201c\u201d"])
def test_prose_may_start_with_one_quotation_and_end_with_another(saved, quotes):
    prose = "{0}Refund{1} means {0}money back{1}".format(*quotes)
    assert aif.load_document(saved(f"a: {prose}"), dict) == {"a": prose}


def test_anchors_merge_as_yaml_says(saved):
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: !!str 3, <<: [*a, *b], '<<': 4}"
    assert aif.load_document(saved(text), dict)["c"] == {"x": "3", "y": 1, "z": 2, "<<": 4}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text("a1 -:#'\n~é"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a1:"), inner, max_size=3),
)


@given(VALUES)
def test_json_read_as_yaml_is_the_same_data(value):
    assert parse_yaml(json.dumps(value)) == value


def test_a_policy_file_and_its_keywords_agree(saved):
    text = (
        "max_cost_usd: 0.5\nbanned_tools: [shell]\nrequired_criteria: [no_pii]\nreview_required_at:"
    )
    expected = aif.OrgPolicy(max_cost_usd=0.5, banned_tools={"shell"}, required_criteria=["no_pii"])
    assert aif.OrgPolicy.load(saved(text)) == expected


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"max_cost": 1}, "Did you mean 'max_cost_usd'"),
        ({"max_tokens_ceiling": "lots"}, "max_tokens_ceiling"),
        ({"banned_tools": "shell"}, "banned_tools: this should be a list"),
        ({"version": "1.1"}, "Upgrade"),
        ({"max_model_calls": 10**5000}, "max_model_calls"),
        ({"tools\x1b[2J": {}}, r"'tools\\x1b\[2J': unknown key"),
        ({404: 1}, "404: unknown key"),
    ],
)
def test_a_policy_that_might_ignore_a_restriction_does_not_load(members, words):
    with pytest.raises(aif.ConfigError, match=words):
        aif.OrgPolicy.from_dict(members)


@pytest.mark.parametrize("odd", ["\ud83d", "\u200b", "\x1b"])
def test_a_fault_in_a_rule_spells_out_what_cannot_be_printed(odd):
    def rules(**when):
        return [{"id": "r", "action": "deny", "when": {"op": "missing"} | when}]

    for members in (
        {"acceptance": rules(**{f"field{odd}": "facts.a"})},
        {"acceptance": rules(field=f"args.{odd}")},
        {"acceptance": rules(field="facts.a", op="matches", value=f"[{odd}")},
        {"tools": {"t": {"action": "allow", "rules": rules(field=f"run.calls.{odd}")}}},
    ):
        with pytest.raises(aif.ConfigError) as caught:
            aif.OrgPolicy.from_dict(members)
        assert str(caught.value).isprintable()
