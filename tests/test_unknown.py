"""When nobody knows whether a tool took effect."""

import signal

import pytest

from sayso import Agent, Allow, Ask, Context
from sayso.sandbox.workspace import buttons
from tests.harness import faults
from tests.harness.cast import OPS, A, B, X
from tests.harness.ledger import flag, hold_until, note
from tests.harness.thread import shows, use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers="@sre")


def pay(ctx: Context) -> str:
    note(ctx, "pay")
    hold_until("go")
    return "paid"


agent.tool(rules=[Ask(quorum=2)])(pay)
agent.tool(name="free", rules=[Allow()])(pay)
agent.tool(name="idempotent", idempotent=True, rules=[Allow()])(pay)
agent.tool(name="read", read_only=True)(pay)
agent.tool(name="slow", timeout="0.2s", rules=[Allow()])(pay)
checked = agent.tool(name="checked", rules=[Allow()])(pay)


@checked.check
def is_in_the_bank(ctx: Context) -> bool | None:
    return ctx.idempotency_key in flag("ledger").read_text() if flag("bank_up").exists() else None


def crash_inside(stack, thread):
    until(lambda: thread.ran)
    stack.kill()
    stack.outlast_leases()
    stack.flag("go").touch()
    stack.start()


@pytest.mark.parametrize(("label", "headline"), [("It happened", "Done"), ("It did not", "Failed")])
def test_an_approver_settles_it_even_if_the_call_never_asked(launch, label, headline):
    stack = launch()
    crash_inside(stack, thread := stack.ask(use("free")))
    assert "outcome is unknown" in thread.finish()[0]
    card = thread.card()
    assert card.buttons == ["It happened", "It did not", "Run again"]
    run_again = buttons(card.blocks)["Run again"]
    stack.X.click(card, label)
    thread.says("not an approver", to=X)
    stack.A.click(card, label)
    assert (shows(card, "A (U0A) found that it").text, card.buttons) == (f"{headline}: free", [])
    stack.B.click(card, run_again)
    thread.says("already settled", to=B)
    assert (len(thread.ran), stack.cli("audit", "verify").code) == (1, 0)


def test_run_again_is_a_new_call_under_the_full_rule(launch):
    stack = launch()
    thread = stack.ask(use("pay"))
    for seat in (stack.A, stack.B):
        seat.click(thread.card(), "Approve")
    crash_inside(stack, thread)
    thread.finish()
    run_again = buttons(thread.card().blocks)["Run again"]
    for _ in range(2):
        stack.A.click(thread.card(), run_again)
    thread.says("no longer offered", to=A)
    stack.A.click(again := shows(thread.card(1), "may take effect twice"), "Approve")
    shows(again, "1 of 2")
    assert len(thread.ran) == 1
    stack.B.click(again, "Approve")
    shows(again, "Done")
    assert (len({entry["key"] for entry in thread.entries}), len(thread.cards)) == (2, 2)


@pytest.mark.parametrize("can_tell", [True, False])
def test_a_tools_check_settles_it_if_it_can_tell(launch, can_tell):
    stack = launch()
    if can_tell:
        stack.flag("bank_up").touch()
    crash_inside(stack, thread := stack.ask(use("checked")))
    thread.finish()
    until(lambda: not stack.sql("SELECT 1 FROM sayso_tasks"))
    assert ("The tool's check found that it happened" if can_tell else "Outcome unknown") in thread.card().words


@pytest.mark.parametrize("tool", ["idempotent", "read"])
def test_a_repeatable_tool_is_retried_with_the_same_key(launch, tool):
    stack = launch()
    crash_inside(stack, thread := stack.ask(use(tool)))
    assert thread.finish() == ["paid"]
    first, second = thread.entries
    assert first["key"] == second["key"]


def test_an_overrun_is_unknown_and_is_not_offered_again_while_its_thread_runs(launch):
    stack = launch()
    thread = stack.ask(use("slow"), use("slow"))
    assert "still running, so it is not offered again" in thread.finish()[0]
    assert "outcome is unknown" in thread.plan.seen[-1].results[0][0]
    card = thread.card()
    assert card.buttons == ["It happened"]
    stack.A.click(card, buttons(card.blocks)["It happened"] | {"action_id": "run_again"})
    thread.says("It is still running", to=A)
    stack.flag("go").touch()
    until(lambda: "Run again" in card.buttons)
    assert ("A late report says that it succeeded: paid" in card.words, len(thread.ran)) == (True, 1)


def test_a_worker_that_wakes_after_losing_its_lease_writes_only_evidence(launch):
    stack = launch(roles=("web",))
    frozen = stack.start("worker", before=faults.hurry)
    thread = stack.ask(use("free"))
    until(lambda: thread.ran)
    frozen.signal(signal.SIGSTOP)
    stack.start("worker")
    thread.finish()
    stack.flag("go").touch()
    frozen.signal(signal.SIGCONT)
    assert shows(thread.card(), "A late report says that it succeeded").text == "Outcome unknown: free"
    assert (len(thread.ran), len(thread.plan.seen), thread.events("call.succeeded")) == (1, 2, [])


def test_a_denied_repeat_does_not_hide_the_unknown_outcome_from_the_next(launch):
    stack = launch()
    crash_inside(stack, thread := stack.ask(use("free")))
    thread.finish()
    for _ in range(2):
        again = stack.ask(use("free"), within=thread)
        stack.A.click(shows(again.card(), "had an unknown outcome earlier"), "Deny")
        stack.A.submit()
        again.finish()
    assert len(thread.ran) == 1


def test_a_write_that_still_runs_after_its_run_was_stopped_asks_when_it_is_repeated(launch):
    stack = launch()
    thread = stack.ask(use("free"))
    until(lambda: thread.ran)
    stack.R.command(OPS, f"/sayso cancel {thread.run_id}")
    assert "The same call is still running" in stack.ask(use("free"), within=thread).card().words


def test_a_retry_that_a_freeze_refuses_is_unknown_and_its_held_repeat_can_be_stopped(launch):
    stack = launch()
    thread = stack.ask(use("idempotent"))
    until(lambda: thread.ran)
    stack.A.command(OPS, "/sayso freeze")
    crash_inside(stack, thread)
    thread.finish()
    stack.A.click(thread.card(), "Run again")
    stack.A.click(again := thread.card(1), "Approve")
    stack.A.click(shows(again, "Writes are frozen"), "Stop run")
    assert (shows(again, "Cancelled").buttons, len(thread.ran)) == ([], 1)
