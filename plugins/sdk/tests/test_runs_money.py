"""Whole runs over the real SDKs: what they cost, checked against the provider's tally."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentintentframe as aif
from agentintentframe_conformance import Call, Drop, Fault, Reply, Tokens

PRICES = {"m": aif.Price(input=2, output=10, cached=0.5, cache_write=3)}


def test_the_cap_is_on_the_wire_and_usage_is_exact(api, serve, execute, frame):
    provider = serve("It shipped.")
    outcome = execute(api.model(provider.url, "m"), frame(tokens=77), prices=PRICES)
    tally, usage = provider.tally, outcome.usage
    assert (outcome.answer, [call.cap for call in provider.calls]) == ("It shipped.", [77])
    assert (usage.input_tokens, usage.output_tokens) == (tally.input, tally.output)
    assert (usage.cost_usd, usage.estimated) == ((tally.input * 2 + tally.output * 10) / 1e6, False)


def test_a_known_model_costs_its_list_price(api, serve, execute, frame):
    model = api.model(serve(Reply("ok", usage=Tokens(100, 10))).url)
    price = model.list_price()
    expected = float((100 * price.input + 10 * price.output) / 10**6)
    assert execute(model, frame(cost_usd=0.5)).usage.cost_usd == expected > 0


def test_under_a_dollar_limit_no_price_means_no_call_and_zero_is_a_price(
    api, serve, execute, frame
):
    provider = serve("ok")
    model = api.model(provider.url, "m")
    assert execute(model, frame(cost_usd=1)).codes == ["UNPRICED_MODEL"]
    assert provider.requests == []
    free = execute(model, frame(cost_usd=1), prices={"m": aif.Price(0, 0)})
    assert (free.fulfilled, free.usage.cost_usd) == (True, 0)


@pytest.mark.parametrize("usage", ["zero", "absent"])
def test_a_reply_without_usage_is_charged_by_estimate(api, serve, execute, frame, usage):
    provider = serve(Reply("ok", usage=usage))
    outcome = execute(api.model(provider.url, "m"), frame(), prices=PRICES)
    assert (outcome.fulfilled, outcome.usage.estimated) == (True, True)
    assert outcome.usage.cost_usd >= (provider.tally.input * 2 + provider.tally.output * 10) / 1e6


def test_a_refusal_after_a_dropped_reply_carries_every_cost(api, serve, execute, frame, lookup):
    def script(request):
        if request.tool_results:
            return Drop(Reply("lost", usage=Tokens(90, 100)))
        return Reply(calls=[Call(request.tool_names[0], {"id": 7})], usage=Tokens(80, 90))

    provider = serve(script)
    limits = frame(tools=[lookup.name], model_calls=2)
    outcome = execute(api.model(provider.url, "m"), limits, prices=PRICES, tools=[lookup.tool])
    assert (outcome.fulfilled, outcome.usage.estimated, lookup.seen) == (False, True, [7])
    assert provider.tally.output >= 190
    assert outcome.usage.cost_usd >= (provider.tally.input * 2 + provider.tally.output * 10) / 1e6


def test_cached_tokens_cost_the_same_however_the_api_counts_them(api, serve, execute, frame):
    provider = serve(Reply("ok", usage=Tokens(100, 10, cached=60, cache_write=30)))
    usage = execute(api.model(provider.url, "m"), frame(), prices=PRICES).usage
    assert (usage.input_tokens, usage.cost_usd) == (100, (10 * 2 + 60 * 0.5 + 30 * 3 + 100) / 1e6)


def test_with_the_budget_spent_nothing_is_sent(api, serve, frame):
    provider = serve(Reply("ok", usage=Tokens(20, 100)))
    model = api.model(provider.url, "m")
    prices = {"m": aif.Price(input=0, output=1000)}
    runtime = aif.FrameRuntime(
        aif.AgentExecutor(model), prices=prices, budget=aif.Budget("day", usd=0.1)
    )
    assert runtime.execute(frame()).usage.cost_usd == 0.1
    assert runtime.execute(frame()).codes == ["BUDGET_EXHAUSTED"]
    assert asyncio.run(runtime.aexecute(frame())).codes == ["BUDGET_EXHAUSTED"]
    assert len(provider.requests) == 1


def test_the_counter_admits_a_call_that_the_bound_would_not(api, serve, execute):
    provider = serve("ok")
    long = aif.request("a.b").objective("word " * 2000).max_tokens(50)
    limited = long.limits(tokens=10, cost_usd=0.005).build()
    outcome = execute(api.model(provider.url, "m"), limited, prices={"m": aif.Price(1, 1)})
    assert outcome.fulfilled == bool(provider.calls) == (api.wire != "chat")


def test_an_unreachable_provider_costs_nothing(api, closed_port, execute, frame):
    outcome = execute(api.model(closed_port, "m"), frame(), prices=PRICES)
    assert (outcome.codes, outcome.usage.cost_usd) == (["EXECUTOR_ERROR"], 0)


def test_runs_that_share_a_model_each_have_their_own_usage(api, serve, frame):
    provider = serve(lambda request: Reply("ok", usage=Tokens(request.cap, 1), delay=0.05))
    runtime = aif.FrameRuntime(aif.AgentExecutor(api.model(provider.url)))
    caps = list(range(20, 36))
    with ThreadPoolExecutor(16) as pool:
        outcomes = pool.map(lambda cap: runtime.execute(frame(tokens=cap)), caps)
    assert [outcome.usage.input_tokens for outcome in outcomes] == caps


@pytest.mark.parametrize(("status", "charged"), [(429, False), (503, False), (500, True)])
def test_a_failed_try_is_charged_only_if_it_may_be_billed(api, serve, frame, status, charged):
    provider = serve(Fault(status, retry_after=0), Reply("ok", usage=Tokens(10, 1)))
    runtime = aif.FrameRuntime(aif.AgentExecutor(api.model(provider.url, "m")), prices=PRICES)
    usage = runtime.execute(frame()).usage
    assert (usage.cost_usd != 30 / 1e6, usage.estimated) == (charged, charged)


def test_a_request_that_cannot_be_written_costs_nothing(api, serve, frame):
    provider, history = serve("ok"), [{"role": "tool", "content": "It has no id."}]
    runtime = aif.FrameRuntime(aif.AgentExecutor(api.model(provider.url, "m")), prices=PRICES)
    outcome = runtime.execute(frame(), history=history)
    assert (outcome.usage.cost_usd, provider.requests) == (0, [])
    assert "tool_call_id" in outcome.message
