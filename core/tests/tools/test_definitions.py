import asyncio
import datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, field_validator

import agentintentframe as aif

EMPTY = {"type": "object", "properties": {}}


def named(name, **options):
    return aif.Tool(name, "A tool.", EMPTY, lambda: "ok", **options)


def run_one(desk, tool, *calls):
    runtime = desk.runtime(
        *(aif.ToolCall(tool.name, args) for args in calls), "Done.", tools=[tool]
    )
    return desk.execute(runtime, desk.ticket(tools=[tool.name]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "two\nlines"}, "not a tool name"),
        ({"handler": "pay"}, "must be a function"),
        ({"read_only": "no"}, "True or False"),
        ({"scope": ["a", "b"]}, "scope one name"),
        ({"scope": ""}, "scope one name"),
        ({"description": None}, "description is text"),
        ({"key": ["order"]}, "'order' is not among its params"),
        ({"params": {"type": "array"}}, '"type" must be "object"'),
        ({"params": {"type": "object", "required": 3}}, "cannot be used"),
        (
            {"params": {"properties": {"context": {}}}, "handler": lambda context: 0},
            "comes from the host",
        ),
    ],
)
def test_a_tool_that_cannot_work_is_refused_when_it_is_made(change, words):
    members = {"name": "t", "description": "A tool.", "params": EMPTY, "handler": lambda: 0}
    with pytest.raises(aif.ConfigError, match=words):
        aif.Tool(**members | change)


def test_a_registry_lists_its_tools_as_mcp_does():
    registry = aif.ToolRegistry([named("kb.search", read_only=True)])
    registry.add(named("pay"))
    assert ([tool.name for tool in registry], len(registry)) == (["kb.search", "pay"], 2)
    assert "pay" in registry
    assert registry.get("absent") is None
    assert registry.mcp_tools()["tools"][0] == {
        "name": "kb.search",
        "description": "A tool.",
        "inputSchema": EMPTY | {"additionalProperties": False},
        "annotations": {"readOnlyHint": True},
    }


def test_changing_a_listing_does_not_change_the_tool():
    registry = aif.ToolRegistry([named("pay")])
    registry.mcp_tools()["tools"][0]["inputSchema"]["properties"]["admin"] = {}
    assert registry.mcp_tools()["tools"][0]["inputSchema"]["properties"] == {}


@pytest.mark.parametrize(
    "names", [("pay", "pay"), ("kb.search", "kb_search"), ("x" * 64 + "a", "x" * 64 + "b")]
)
def test_names_that_a_provider_could_not_tell_apart_collide(names):
    with pytest.raises(aif.ConfigError, match="Rename one"):
        aif.ToolRegistry(map(named, names))


def test_a_bare_function_is_not_a_tool():
    with pytest.raises(aif.ConfigError, match=r"aif\.tool"):
        aif.ToolRegistry([len])


def test_the_decorator_reads_the_signature_and_hides_the_hosts_parameters():
    @aif.tool(scope="refunds:write", key=["order_id"])
    def refund(order_id: str, context, idempotency_key, speed: Literal["now", "later"] = "now"):
        """Refund an order."""

    schema = refund.mcp_schema()["inputSchema"]
    assert (refund.name, refund.description) == ("refund", "Refund an order.")
    assert (refund.scope, refund.key, refund.read_only) == ("refunds:write", ("order_id",), False)
    assert list(schema["properties"]) == ["order_id", "speed"]
    assert (schema["required"], schema["additionalProperties"]) == (["order_id"], False)


def test_a_decorated_function_receives_its_annotated_types(desk):
    class Address(BaseModel):
        city: str

    got = []

    @aif.tool
    async def ship(on: datetime.date, to: Address, json: int = 2):
        got.append((on, to, json))

    assert run_one(desk, ship, {"on": "2027-03-01", "to": {"city": "Oslo"}}).fulfilled
    assert got == [(datetime.date(2027, 3, 1), Address(city="Oslo"), 2)]


def test_a_constraint_holds_whether_it_is_an_annotation_or_a_default(desk):
    got = []

    @aif.tool
    def pay(a: Annotated[int, Field(gt=0)], b: int = Field(le=5), c: int = Field(7, ge=7)):
        got.append((a, b, c))

    wrong = [{"a": 0, "b": 1}, {"a": 1, "b": 6}, {"a": 1}, {"a": 1, "b": 1, "c": 6}]
    outcome = run_one(desk, pay, *wrong, {"a": 1, "b": 5})
    assert desk.verdicts(outcome) == ["deny gate:schema"] * 4 + ["allow"]
    assert got == [(1, 5, 7)]


def test_rules_see_the_default_that_the_handler_will_get(desk):
    @aif.tool
    def refund(order_id: str, amount: float = 500):
        desk.pay(order_id, amount)

    runtime = desk.runtime(desk.call("refund"), "Done.", rules=desk.RULES, refund=refund)
    assert desk.execute(runtime).approvals[0].args == {"order_id": "A1", "amount": 500}
    assert desk.paid == []


def test_leaving_out_an_optional_argument_and_sending_null_are_one_call(desk):
    @aif.tool
    def pay(order_id: str, note: str | None = None):
        desk.pay(order_id, 1)

    run_one(desk, pay, {"order_id": "A1"}, {"order_id": "A1", "note": None})
    assert len(desk.paid) == 1


@pytest.mark.parametrize("function", [lambda untyped: 0, lambda *rest: 0, "refund"])
def test_the_decorator_refuses_what_has_no_schema(function):
    with pytest.raises(aif.ConfigError):
        aif.tool(function)


def test_a_pydantic_class_can_be_the_params(desk):
    class Params(BaseModel):
        count: int

    got = []
    tool = aif.Tool("add", "Add.", Params, lambda count: got.append(count))
    run_one(desk, tool, {"count": "1"}, {"count": 1, "admin": True}, {"count": 2})
    assert got == [2]


def test_a_tool_called_outside_any_run_is_denied(one_desk):
    tool = one_desk.refund_tool()
    with pytest.raises(aif.ToolDenied, match="outside any run"):
        tool(order_id="A1", amount=1)
    with pytest.raises(aif.ToolDenied, match="outside any run"):
        asyncio.run(tool.acall(order_id="A1", amount=1))
    assert one_desk.paid == []


def test_a_tool_called_inside_a_run_passes_its_gate(desk):
    refund, values = desk.refund_tool(), []

    def work(invocation):
        values.extend(refund(order_id="A1", amount=5) for _ in range(2))
        with pytest.raises(aif.ToolDenied, match="already refunded"):
            refund(order_id="A1", amount=6)
        values.append(refund(order_id="B2", amount=500))
        return "Done."

    runtime = desk.runtime(executor=desk.OwnLoop(work), refund=refund, rules=desk.RULES)
    assert desk.approve_and_resume(runtime, desk.execute(runtime)).fulfilled
    assert desk.paid == [("A1", 5), ("B2", 500)]
    assert values == [{"receipt": 1}] * 4 + [{"receipt": 2}]


def test_calling_another_runtimes_tool_does_not_run_its_namesake(desk):
    theirs = desk.refund_tool(lambda **args: "theirs")

    def work(invocation):
        with pytest.raises(aif.ToolDenied, match="different tool"):
            theirs(order_id="A1", amount=5)
        return "Done."

    assert desk.execute(desk.runtime(executor=desk.OwnLoop(work))).fulfilled
    assert desk.paid == []


@pytest.mark.parametrize(
    ("limits", "amount", "fits"),
    [
        ({}, "19.999", True),
        ({}, 19.99, True),
        ({}, "-.", False),
        ({"decimal_places": 2}, "19.990", True),
        ({"decimal_places": 2}, "19.999", False),
        ({"max_digits": 6}, "19.99", True),
        ({"max_digits": 3}, "19.99", False),
        ({"le": 100}, "5000", False),
        ({"max_digits": 6, "decimal_places": 2}, "-19", True),
        ({"max_digits": 6, "decimal_places": 2}, "lots", False),
    ],
)
def test_a_decimal_is_checked_however_pydantic_describes_it(limits, amount, fits):
    class Refund(BaseModel):
        amount: Annotated[Decimal, Field(**limits)]

    seen = []
    tool = aif.Tool("quote", "", Refund, lambda amount: seen.append(amount), read_only=True)
    model = aif.ScriptedModel([aif.ToolCall("quote", {"amount": amount}), '{"amount": "1.5"}'])
    frame = aif.request("quote").objective("Quote.").limits(tools=["quote"])
    frame = aif.RequestFrame.from_json(frame.output("json", schema=Refund).build().to_json())
    assert aif.FrameRuntime(aif.AgentExecutor(model), tools=[tool]).execute(frame).fulfilled
    assert len(seen) == fits


@pytest.mark.parametrize(("order", "fits"), [("A1", True), ("B1", False), ("", False)])
def test_a_call_is_denied_if_a_validator_of_its_class_objects_or_breaks(order, fits):
    class Lookup(BaseModel):
        order: str

        @field_validator("order")
        @classmethod
        def is_ours(cls, order):
            if order[0] != "A":
                raise ValueError("it is another shop's")
            return order

    seen = []
    tool = aif.Tool("find", "", Lookup, lambda order: seen.append(order), read_only=True)
    model = aif.ScriptedModel([aif.ToolCall("find", {"order": order}), "Done."])
    frame = aif.request("find").objective("Find it.").limits(tools=["find"]).build()
    outcome = aif.FrameRuntime(aif.AgentExecutor(model), tools=[tool]).execute(frame)
    assert seen == [order] * fits
    assert [d.rule_ids for d in outcome.decisions] == [[] if fits else ["gate:schema"]]
