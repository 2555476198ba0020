"""Arguments are compared as the handler will get them."""

import dataclasses
import enum
import itertools
import os
import subprocess
import sys
from datetime import datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Network, IPv6Address
from pathlib import Path
from typing import Annotated, NotRequired
from uuid import UUID, uuid4

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    StringConstraints,
    with_config,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

import agentintentframe as aif

ID, OTHER_ID = str(UUID(int=0xABCDEF)), str(UUID(int=1))


class Box(BaseModel):
    fragile: bool = True
    note: str | None = None


class Parcel(BaseModel):
    box: Box = Box()
    to: UUID = Field(UUID(ID), alias="recipient")


class Tagged(BaseModel):
    tags: list[str] = Field(default_factory=lambda: ["new"])
    request: UUID = Field(default_factory=uuid4)


@dataclasses.dataclass
class Point:
    x: int = 0


class Renamed(BaseModel):
    total: int = Field(validation_alias=AliasChoices("totalAmount", "sum"))
    body: bytes = Field(b"", validation_alias=AliasChoices("fileBody", "file"))


@pydantic.dataclasses.dataclass(config=ConfigDict(alias_generator=to_camel))
class CamelClass:
    total_amount: int
    file_body: bytes = b""


@with_config(ConfigDict(alias_generator=to_camel))
class CamelDict(TypedDict):
    total_amount: int
    file_body: NotRequired[bytes]


class Colour(enum.Enum):
    RED, BLUE = "red", "blue"


Lowered = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)]

# A type, two spellings of one value, and another value.
BY_SCHEMA = [
    (UUID, ID, ID.upper(), OTHER_ID),
    (UUID | None, ID.upper(), ID, None),
    (datetime, "2030-03-01T09:00:00Z", "2030-03-01T10:00:00.000+01:00", "2030-03-01T10:00:00Z"),
    (time, "09:00:00Z", "10:00:00+01:00", "10:00:00Z"),
    (timedelta, "PT60M", "PT1H", "PT2H"),
    (Decimal, "19.90", 19.9, "19.91"),
    (Decimal, 20, "20.00", 2),
    (Decimal, "0.10000000000000000000001", "0.100000000000000000000010", "0.1"),
    (IPv6Address, "::A", "0:0:0:0:0:0:0:a", "::b"),
    (list[UUID], [ID], [ID.upper()], [ID, ID]),
    (dict[str, Box], {"a": {}}, {"a": {"fragile": True}}, {"b": {}}),
    (list[Box], [{}], [{"fragile": True, "note": None}], [{"note": "x"}]),
    (Parcel, {}, {"box": {}, "recipient": ID.upper()}, {"box": {"fragile": False}}),
    (IPv4Network, "10.0.0.0/24", "10.0.0.0/255.255.255.0", "10.0.0.0/25"),
    (UUID | datetime, "2030-03-01T09:00:00Z", "2030-03-01T10:00:00+01:00", ID),
    (Point, {}, {"x": 0}, {"x": 1}),
]
BY_TYPE_ALONE = [
    (set[str], ["a", "b"], ["b", "a"], ["a"]),
    (frozenset[UUID], [ID, OTHER_ID], [OTHER_ID, ID.upper()], [ID]),
    (Lowered, "Ana ", "ana", "anna"),
    (Path, "a//b/", "a/./b", "a/c"),
    (HttpUrl, "https://EXAMPLE.com", "https://example.com:443/", "https://example.org"),
    (dict[UUID, int], {ID: 1}, {ID.upper(): 1}, {ID: 2}),
    (Tagged, {}, {"tags": ["new"]}, {"tags": []}),
    (Fraction, "1/2", "2/4", "1/3"),
    (dict[datetime, int], {"2030-03-01T09:00:00Z": 1}, {"2030-03-01T10:00:00+01:00": 1}, {}),
    (Colour, "red", "red", "blue"),
    (SecretStr, "one", "one", "two"),
    (bytes, "one", "one", "two"),
]
CASES = [(*case, True) for case in BY_SCHEMA + BY_TYPE_ALONE] + [(*c, False) for c in BY_SCHEMA]


def tool_taking(kind, got, typed=True, **options):
    """Typed, or with the same schema and a handler of plain JSON."""

    def send(value: kind):
        got.append(value)

    made = aif.tool(send, **options) if options else aif.tool(send)
    return made if typed else aif.Tool("send", "", made.params, send, **options)


def run(tool, values, rules=(), **options):
    table = {"send": {"action": "allow", "rules": list(rules)}}
    model = aif.ScriptedModel([*(aif.ToolCall("send", {"value": v}) for v in values), "Done."])
    policy = aif.OrgPolicy(privileged_capabilities=["desk"], tools=table)
    runtime = aif.FrameRuntime(aif.AgentExecutor(model), policy, tools=[tool])
    frame = aif.request("desk").objective("Send.").limits(tools=["send"]).build()
    outcome = runtime.execute(frame, **options)
    assert aif.replay(runtime.journal, outcome.run_id).problems == []
    return outcome


def actions(outcome):
    return [decision.action for decision in outcome.decisions]


def deny(when):
    return [{"id": "no", "when": when, "action": "deny"}]


@pytest.mark.parametrize("key", [None, ["value"]])
@pytest.mark.parametrize(("kind", "one", "same", "other", "typed"), CASES)
def test_two_spellings_are_one_call_and_two_values_are_two(kind, one, same, other, typed, key):
    got = []
    outcome = run(tool_taking(kind, got, typed, key=key), [one, same, other])
    assert [d.rule_ids for d in outcome.decisions] == [[], ["gate:repeat"], []]
    assert len(got) == 2


SCALARS = [case for case in CASES if not isinstance(case[1], dict) and case[0] not in (Lowered,)]


@pytest.mark.parametrize("how", ["==", "in", "ref"])
@pytest.mark.parametrize(
    ("kind", "one", "same", "other", "typed"),
    [c for c in SCALARS if c[0] != list[Box] and c[3] is not None],
)
def test_a_rule_holds_however_it_or_the_model_spells_a_value(kind, one, same, other, typed, how):
    for banned, sent in itertools.permutations([one, same]):
        operand = {"==": {"value": banned}, "in": {"value": [banned]}, "ref": {"ref": "context.x"}}
        when = {"field": "args.value", "op": "==" if how == "ref" else how, **operand[how]}
        outcome = run(
            tool_taking(kind, [], typed), [sent, other], deny(when), context={"x": banned}
        )
        assert actions(outcome) == ["deny", "allow"]


@pytest.mark.parametrize("typed", [True, False])
def test_a_rule_sees_a_default_at_any_depth(typed):
    when = {"field": "args.value.box.fragile", "op": "==", "value": True}
    values = [{}, {"box": {}}, {"box": {"fragile": False}}]
    outcome = run(tool_taking(Parcel, [], typed), values, deny(when))
    assert [d.reasons for d in outcome.decisions] == [["no"], ["no"], []]


@pytest.mark.parametrize("typed", [True, False])
def test_a_decimal_sent_as_text_is_compared_and_summed_as_a_number(typed):
    when = {"field": "run.sum.send.value", "op": ">", "value": 100}
    outcome = run(tool_taking(Decimal, [], typed), ["60.00", "40.01", 40], deny(when))
    assert actions(outcome) == ["allow", "deny", "allow"]


def test_text_that_only_looks_like_a_uuid_keeps_its_case():
    got = []
    run(tool_taking(str, got), [ID, ID.upper()])
    assert got == [ID, ID.upper()]


def test_the_handler_gets_what_the_model_sent_converted_once():
    cents, plain, unset = [], [], []
    outcome = run(tool_taking(Annotated[int, AfterValidator(lambda n: n * 100)], cents), [1, 100])
    run(tool_taking(Parcel, plain, typed=False), [{"recipient": ID.upper()}])
    run(tool_taking(Box, unset), [{"note": "x"}])
    assert (cents, [e.args["value"] for e in outcome.effects]) == ([100, 10_000], [100, 10_000])
    assert (plain, unset[0].model_fields_set) == ([{"recipient": ID.upper()}], {"note"})


def test_a_type_that_gives_a_new_value_each_time_does_not_defeat_a_repeat():
    got = []
    run(tool_taking(Annotated[str, AfterValidator(lambda _: uuid4().hex)], got), ["a", "a"])
    assert len(got) == 1


def test_arguments_that_a_validator_rejects_are_denied_before_anyone_is_asked():
    def positive(number):
        if number < 0:
            raise ValueError("it must not be negative")
        return number

    ask = [{"id": "all", "when": {"field": "args.value", "op": "<", "value": 9}, "action": "ask"}]
    [decision] = run(tool_taking(Annotated[int, AfterValidator(positive)], []), [-1], ask).decisions
    assert (decision.rule_ids, "negative" in decision.reasons[0]) == (["gate:schema"], True)


def test_defaults_are_those_of_the_alternative_that_fits():
    def shape(tag, fee):
        members = {"kind": {"const": tag}, "fee": {"default": fee}}
        return {"type": "object", "properties": members, "required": ["kind"]}

    params = {"properties": {"value": {"oneOf": [shape("card", 1), shape("wire", 25)]}}}
    tool = aif.Tool("send", "", params, lambda value: None)
    outcome = run(tool, [{"kind": "wire"}, {"kind": "card"}])
    assert [effect.args["value"]["fee"] for effect in outcome.effects] == [25, 1]


def test_a_schema_whose_defaults_never_end_is_denied_quickly():
    node = {"$ref": "#/$defs/node", "default": {}}
    params = {
        "properties": {"value": node},
        "$defs": {"node": {"properties": {"a": node, "b": node}}},
    }
    outcome = run(aif.Tool("send", "", params, lambda value: None), [{}])
    assert [d.rule_ids for d in outcome.decisions] == [["gate:schema"]]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.decimals(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_two_decimals_are_one_call_exactly_when_they_are_equal(pair):
    got, texts = [], [format(number, "f") for number in pair]
    padded = texts[0] + ("0" if "." in texts[0] else ".0")
    run(tool_taking(Decimal, got, key=["value"]), [texts[0], padded, texts[1]])
    assert got == list(dict.fromkeys(pair))


@pytest.mark.parametrize("draft", ["04", "06", "07"])
@pytest.mark.parametrize(
    "rest",
    [
        {"properties": {"value": {}}, "anyOf": [{"required": ["value"]}]},
        {"allOf": [{"properties": {"value": {}}}]},
        {"$ref": "#/definitions/all", "definitions": {"all": {"properties": {"value": {}}}}},
    ],
)
def test_an_unlisted_argument_is_denied_under_an_older_draft(draft, rest):
    got = []
    params = {"$schema": f"http://json-schema.org/draft-{draft}/schema#", **rest}
    tool = aif.Tool("send", "", params, lambda **args: got.append(args))
    calls = [aif.ToolCall("send", args) for args in ({"value": 1, "force": True}, {"value": 1})]
    executor = aif.AgentExecutor(aif.ScriptedModel([*calls, "Done."]))
    runtime = aif.FrameRuntime(executor, aif.OrgPolicy(privileged_capabilities=["a"]), tools=[tool])
    runtime.execute(aif.request("a").objective("Send.").limits(tools=["send"]).build())
    assert got == [{"value": 1}]


def test_a_schema_is_the_same_in_every_process_whatever_sets_its_defaults_hold():
    program = """
import agentintentframe as aif, pydantic
WAYS = {"email", "sms", "push", "post", "fax"}
class Inner(pydantic.BaseModel):
    by: frozenset[str] = frozenset(WAYS)
class Outer(pydantic.BaseModel):
    inner: Inner = Inner()
    many: dict[str, list[set[str]]] = {"a": [WAYS]}
def tell(by: set[str] = WAYS, how: Outer = Outer()): ...
print(aif.tool(tell).mcp_schema(), aif.Tool("a", "", Outer, print).mcp_schema())
"""
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(printed) == 1


@pytest.mark.parametrize("kind", [Renamed, CamelClass, CamelDict])
def test_a_member_with_an_alias_goes_by_its_name_in_the_schema(kind):
    when = {"field": "args.value.totalAmount", "op": ">", "value": 100}
    values = [{"totalAmount": 5000}, *({"totalAmount": 5, "fileBody": body} for body in "ab")]
    outcome = run(tool_taking(kind, []), values, deny(when))
    assert [decision.reasons for decision in outcome.decisions] == [["no"], [], []]


@pytest.mark.parametrize(
    ("kind", "op", "banned", "sent", "lawful"),
    [
        (HttpUrl, "matches", "^https://a[.]example$", "https://a.example", "https://b.example"),
        (Path, "matches", "^[.]/secrets", "./secrets/key", "./notes"),
        (UUID, "matches", "ABCDEF$", ID.upper(), OTHER_ID),
        (Decimal, "matches", "^-", "-1.5", "1.5"),
        (Lowered, "==", "Root", "Root", "ana"),
    ],
)
def test_a_rule_that_names_the_models_own_spelling_still_holds(kind, op, banned, sent, lawful):
    rules = deny({"field": "args.value", "op": op, "value": banned})
    assert actions(run(tool_taking(kind, []), [sent, lawful], rules)) == ["deny", "allow"]


def test_a_list_of_what_is_allowed_goes_by_the_converted_value_alone():
    rules = deny(
        {"not": {"field": "args.value", "op": "matches", "value": "^https://a.example/pub/"}}
    )
    values = ["https://a.example/pub/../admin", "https://A.example/pub/x"]
    assert actions(run(tool_taking(HttpUrl, []), values, rules)) == ["deny", "allow"]


@pytest.mark.parametrize(
    ("name", "values"),
    [("duration", ["P1M", "P30D"]), ("time", ["09:00:00.0000001Z", "09:00:00.0000002Z"])],
)
def test_values_that_python_would_round_to_one_are_two(name, values):
    params = {"properties": {"value": {"type": "string", "format": name}}}
    assert actions(run(aif.Tool("send", "", params, lambda value: None), values)) == ["allow"] * 2


def test_a_default_is_made_once_for_a_call_and_is_what_the_record_shows():
    numbers, got = itertools.count(1), []

    class Invoice(BaseModel):
        number: int = Field(default_factory=lambda: next(numbers))
        limit: float = Field(default_factory=lambda: float("inf"))

    outcome = run(tool_taking(Invoice, got), [{}, {}])
    assert (
        [invoice.number for invoice in got] == [outcome.effects[0].args["value"]["number"]] == [1]
    )
