"""A run can be cancelled from another process, whatever its owner is doing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import agentintentframe as aif
from agentintentframe_sql import SqlJournal


def test_the_owner_of_a_run_is_told_to_stop_and_ends_it(journal_url):
    paid, began = [], threading.Event()

    @aif.tool(repeatable=True)
    def pay():
        paid.append(1)
        began.set()
        time.sleep(0.05)

    policy = aif.OrgPolicy(privileged_capabilities=["desk"], max_model_calls=600)
    executor = aif.AgentExecutor(aif.ScriptedModel([aif.ToolCall("pay")]))
    frame = aif.request("desk").objective("Pay.").limits(tools=["pay"]).build()
    with SqlJournal(journal_url, lease_seconds=4) as owner, SqlJournal(journal_url) as other:
        runtime = aif.FrameRuntime(executor, policy, tools=[pay], journal=owner)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(runtime.execute, frame, run_id="t")
            assert began.wait(30)
            outcome = runtime.replace(journal=other).cancel("t", by="operator")
            assert outcome.codes == running.result().codes == ["CANCELLED"]
        assert [effect.status for effect in outcome.effects] == ["done"] * len(paid)
        assert ("operator" in outcome.message, aif.replay(other, "t").problems) == (True, [])
