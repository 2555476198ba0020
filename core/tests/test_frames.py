import json
from pathlib import Path

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import agentintentframe as aif

ROOT = Path(__file__).parents[2]
MINIMAL = {"capability": "c", "objective": "o"}

names = st.text(min_size=1, max_size=12)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(
    start=st.sampled_from([aif.request, aif.verify, aif.critique, aif.inform]),
    name=names,
    inputs=st.dictionaries(names, values, max_size=3),
    argument=values,
    cost=st.floats(0, 1000),
    advertised=st.booleans(),
)
def test_any_frame_survives_json(start, name, inputs, argument, cost, advertised):
    frame = (
        start(name)
        .objective(f"Do {name}")
        .conversation(name, background=name)
        .artifact(name, name)
        .input(**inputs)
        .method(name)
        .output("table", sections=[name])
        .criterion(name, advertise_to_model=advertised, value=argument)
        .classification(name)
        .limits(cost_usd=cost, tools=[name])
        .build()
    )
    again = aif.RequestFrame.from_json(frame.to_json())
    assert again == frame
    assert again.to_json() == frame.to_json()


def test_a_pydantic_schema_travels_as_json_schema(ask):
    class Ticket(BaseModel):
        title: str

    frame = ask().output("json", schema=Ticket).build()
    assert json.loads(frame.to_json())["output"]["schema"] == Ticket.model_json_schema()
    assert aif.RequestFrame.from_json(frame.to_json()) == frame


def test_yaml_shorthand_means_what_the_builder_means():
    built = (
        aif.verify("c")
        .objective("o")
        .trace("t")
        .artifact("log", "a")
        .artifact("log", "7")
        .output("table")
        .max_tokens(300)
        .no_pii()
        .min_confidence(0.5, advertise_to_model=True)
        .criterion("must_include_phrases", phrases=["x"])
        .criterion("mine", a=1)
        .retries(2)
        .build()
    )
    assert built == aif.RequestFrame.from_yaml("""
        version: 1.0
        intent_type: Verify
        capability: c
        objective: o
        trace_id: t
        artifacts: {log: [a, 7]}
        output: table
        criteria:
          - max_tokens: 300
          - no_pii
          - {min_confidence: 0.5, advertise_to_model: true}
          - must_include_phrases: [x]
          - mine: {a: 1}
        limits:
        retries: 2
    """)


def test_true_is_never_taken_for_one(ask):
    assert ask().criterion("mine", a=1).build().criteria[0].args["a"] is not True
    assert ask().criterion("mine", a=True).build().criteria[0].args["a"] is True
    with pytest.raises(aif.ConfigError, match=r"limits\.tokens"):
        ask().limits(tokens=True).build()


def test_members_of_a_later_minor_version_survive():
    later = MINIMAL | {
        "version": "1.7",
        "mood": [1],
        "output": {"tone": "dry"},
        "limits": {"gpus": 1},
    }
    again = json.loads(aif.RequestFrame.from_json(json.dumps(later)).to_json())
    assert (again["mood"], again["output"]["tone"], again["limits"]["gpus"]) == ([1], "dry", 1)


@pytest.mark.parametrize("member", [{"\ud83d": 1}, object()])
def test_a_later_member_that_cannot_be_stored_is_refused_at_load(member):
    with pytest.raises(aif.ConfigError, match="not plain JSON"):
        aif.RequestFrame.from_dict(MINIMAL | {"version": "1.7", "output": {"tone": member}})


@pytest.mark.parametrize(
    ("typo", "words"),
    [
        ({"objectve": "o"}, "objectve: unknown key. Did you mean 'objective'"),
        ({"limits": {"cost": 1}}, "limits.cost: unknown key. Did you mean 'cost_usd'"),
        ({"Criteria": []}, "Did you mean 'criteria'"),
        ({"retrys": 2}, "Did you mean 'retries'"),
        ({"criteria": [{"check": "x", "arg": {}}]}, r"criteria\[0\].arg: unknown key"),
    ],
)
def test_an_unknown_key_is_named_with_the_nearest(typo, words):
    with pytest.raises(aif.ConfigError, match=words):
        aif.RequestFrame.from_dict(MINIMAL | typo)


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (lambda b: b.objective("  "), "objective"),
        (lambda b: b.limits(tokens=0), "limits.tokens"),
        (lambda b: b.limits(cost_usd=float("nan")), "limits.cost_usd"),
        (lambda b: b.limits(cost_usd=-1), "limits.cost_usd"),
        (lambda b: b.limits(tools="email.send"), "limits.tools"),
        (lambda b: b.retries(-1), "retry_attempts"),
        (lambda b: b.input(x=float("inf")), "inputs.x"),
        (lambda b: b.input(x=object()), "inputs.x"),
        (lambda b: b.output("json", schema={"type": "nonsense"}), "output.schema"),
    ],
)
def test_a_bad_value_is_named_at_build(ask, change, place):
    with pytest.raises(aif.ConfigError, match=place):
        change(ask()).build()


def test_a_built_frame_is_apart_from_its_builder_and_its_inputs(ask):
    rows = [1]
    builder = ask().input(rows=rows)
    first = builder.build()
    rows.append(2)
    second = builder.method("more").build()
    assert (first.inputs, first.method) == ({"rows": [1]}, ())
    assert first.trace_id != second.trace_id


def test_the_published_schema_is_current_and_takes_both_forms():
    published = json.loads((ROOT / "docs/frame.schema.json").read_text())
    assert published == aif.RequestFrame.json_schema(), "run: nox -s docs"
    validator = jsonschema_rs.validator_for(published)
    example = ROOT / "examples/incident/frame.yaml"
    validator.validate(aif.load_document(example, dict))
    validator.validate(aif.RequestFrame.load(example).to_dict())
    assert not validator.is_valid(MINIMAL | {"limits": {"tokens": "many"}})


def test_frames_that_share_a_criterion_cannot_change_one_another():
    def built(**args):
        return aif.request("a").objective("b").criterion("mine", **args).build()

    phrases = ["one"]
    first = built(phrases=phrases)
    phrases.append("two")
    with pytest.raises(TypeError, match="cannot be changed"):
        first.criteria[0].args["phrases"].append("three")
    assert built(phrases=["one"]).criteria == first.criteria
    assert aif.RequestFrame.from_json(first.to_json()) == first == first.model_copy(deep=True)
    written = [built(values=[value]).to_json() for value in (1, True, 1.0)]
    assert [text.partition('"values": ')[2][:4] for text in written] == ["[1]}", "[tru", "[1.0"]
