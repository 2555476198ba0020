"""The journal suite cannot pass vacuously: each fault is caught by the case meant for it."""

from contextlib import closing

import pytest

import agentintentframe as aif
from agentintentframe.storage import Account
from agentintentframe_conformance import JournalSuite
from agentintentframe_conformance._driver import Driver


class Lagging(aif.MemoryJournal):
    """Shows an event only once the next has been added."""

    def events(self, run_id):
        return super().events(run_id)[:-1]


class Talkative(aif.MemoryJournal):
    def commit(self, log):
        for record in log.records:
            if hasattr(record.content, "args"):
                record.extra = {"args": record.content.args}, {}


class Hospitable(aif.MemoryJournal):
    def open(self, log):
        return super().open(log) or True


class Spendthrift(aif.MemoryJournal):
    """Checks what is spent, and forgets what is held."""

    class Unheld(Account):
        def hold(self, amount, limit):
            self.held = 0
            return super().hold(amount, limit)

    def account(self, budget):
        return self._accounts.setdefault(budget.name, self.Unheld())


class Unlocked(aif.MemoryJournal):
    def lock(self, name, owner):
        return True


class Unblocked(aif.MemoryJournal):
    def blocker(self, guard):
        return None


class Hoarding(aif.MemoryJournal):
    def erase(self, run_id):
        if self.outcome(run_id).status == "pending":
            super().erase(run_id)


class OldestFirst(aif.MemoryJournal):
    def runs(self, **filters):
        return reversed(list(super().runs(**filters)))


class Endless(aif.MemoryJournal):
    def runs(self, *, before=None, **filters):
        return super().runs(**filters)


class Limitless(aif.MemoryJournal):
    def budgets(self):
        return [balance._replace(limit_usd=None) for balance in super().budgets()]


class Boastful(aif.MemoryJournal):
    """Each view is a store of its own."""

    durable = True


FAULTS = {
    Lagging: "test_a_call_is_on_record_before_it_is_made",
    Talkative: "test_its_events_are_the_ones_that_happened_and_hold_no_content",
    Hospitable: "test_callers_with_one_id_at_once_share_one_run",
    Spendthrift: "test_a_budget_is_shared_to_the_cent",
    Unlocked: "test_two_runs_cannot_both_see_that_an_order_is_not_refunded",
    Unblocked: "test_an_unknown_effect_blocks_its_key_until_it_is_resolved",
    Hoarding: "test_erasing_forgets_an_ended_runs_content_and_nothing_else",
    OldestFirst: "test_runs_are_listed_newest_first_and_can_be_filtered",
    Endless: "test_a_listing_goes_on_from_any_run_and_can_keep_to_a_prefix",
    Limitless: "test_spend_is_listed_by_budget_and_by_period",
    Boastful: "test_a_budget_is_shared_to_the_cent",
}


@pytest.mark.parametrize("faulty", FAULTS)
def test_a_faulty_journal_is_caught(faulty, tmp_path):
    class Form(JournalSuite):
        def journal(self):
            return faulty()

    form = Form()
    form._begin(tmp_path)
    with closing(Driver("sync")) as driver, pytest.raises(AssertionError):
        getattr(form, FAULTS[faulty])(driver)
