"""An approval leads to exactly one execution, whatever is stopped, emptied or repeated."""

import threading
from concurrent.futures import ThreadPoolExecutor

import redis

from sayso import Agent, Context
from sayso.sandbox.model import ModelFailure
from sayso.sandbox.workspace import buttons
from tests.harness.cast import OPS, A, R
from tests.harness.ledger import hold_until, note
from tests.harness.thread import shows, use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers=["@sre"])


@agent.tool
def grant(role: str, ctx: Context) -> str:
    return note(ctx, "grant", role=role)


@agent.tool
def refund(order: str, ctx: Context) -> str:
    note(ctx, "refund", order=order)
    hold_until(order)
    return "refunded"


GRANT = use("grant", role="reader")


def test_card_says_queued_while_no_worker_runs_and_done_only_after_the_one_execution(launch):
    stack = launch()
    thread = stack.ask(GRANT)
    card = thread.card()
    thread.settle()
    stack.kill("worker")
    stack.A.click(card, "Approve")
    shows(card, "Approved and queued")
    assert not thread.ran
    assert not card.buttons
    stack.start("worker")
    thread.finish()
    assert "Done. Approved by @U0A" in card.words
    assert thread.ran == [GRANT]


def test_click_while_redis_is_down_runs_once_when_it_is_back(launch):
    stack = launch()
    thread = stack.ask(GRANT)
    card = thread.card()
    stack.redis.child.kill()
    stack.A.click(card, "Approve")
    shows(card, "Approved and queued")
    stack.redis.start()
    thread.finish()
    assert thread.ran == [GRANT]


def test_emptying_redis_after_the_click_loses_nothing(launch):
    stack = launch()
    thread = stack.ask(GRANT)
    card = thread.card()
    thread.settle()
    stack.kill("worker")
    stack.A.click(card, "Approve")
    with redis.Redis.from_url(stack.redis.url) as client:
        assert client.llen("rq:queue:sayso-resume") == 1
        client.flushall()
    stack.start("worker")
    thread.finish()
    assert thread.ran == [GRANT]


def test_click_that_arrives_before_slack_has_answered_the_post(launch):
    stack, release = launch(), threading.Event()

    def answer_late(method, _args, call):
        result = call()
        if method == "chat.postMessage":
            release.wait(30)
        return result

    stack.fault = answer_late
    thread = stack.ask(GRANT)
    stack.A.click(thread.card(), "Approve")
    until(lambda: thread.ran)
    release.set()
    thread.finish()
    assert thread.ran == [GRANT]
    assert [card.text for card in thread.cards] == ["Done: grant"]


def test_stored_call_runs_in_new_processes_with_its_context_and_without_asking_the_model_again(launch):
    stack = launch()
    thread = stack.ask(GRANT)
    card = thread.card()
    stack.deploy()
    stack.A.click(card, "Approve")
    assert thread.finish() == ["grant is done"]
    assert len(thread.plan.seen) == 2
    (entry,) = thread.entries
    assert (entry["requester"], entry["approvers"], entry["channel"], entry["thread"]) == (R, [A], OPS, thread.ts)
    assert entry["pid"] == stack.running("worker")[0].pid


def test_a_wait_holds_no_job_and_no_lease(stack):
    thread = stack.ask(GRANT)
    thread.card()
    thread.settle()
    assert thread.status == "waiting"
    tasks = "SELECT lease, due_at > now() + interval '6 days' FROM sayso_tasks WHERE run_id = %s"
    assert stack.sql(tasks, thread.run_id) == [(None, True)]
    with redis.Redis.from_url(stack.redis.url) as client:
        assert not client.keys("rq:job:*")


def test_saved_result_is_reused_when_the_next_model_call_fails(stack):
    def outage(_):
        raise ModelFailure(500, "The server had an error.")

    thread = stack.ask(GRANT, outage)
    stack.A.click(thread.card(), "Approve")
    thread.says("HTTP 500")
    again = stack.ask(within=thread)
    again.finish()
    assert "grant is done" in str(again.plan.seen[0].body)
    assert thread.ran == [GRANT]


def test_worker_killed_inside_the_tool_leaves_one_effect_and_an_unknown_outcome(launch):
    stack = launch()
    thread = stack.ask(use("refund", order="A1"))
    stack.A.click(card := thread.card(), "Approve")
    until(lambda: thread.ran)
    stack.kill("worker")
    stack.start("worker")
    assert "The outcome is unknown" in thread.finish()[0]
    assert "Outcome unknown" in card.words
    assert thread.ran == [use("refund", order="A1")]


def test_three_deliveries_and_two_clicks_at_once_give_one_run_one_card_one_execution(stack):
    thread = stack.ask(GRANT, announce=False)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda retry: stack.R.announce(thread.message, retry), range(3)))
        card = thread.card()
        approve = buttons(card.blocks)["Approve"]
        list(pool.map(lambda seat: seat.click(card, approve), (stack.A, stack.B)))
    thread.finish()
    stack.R.announce(thread.message, edited={"user": R})
    assert (len(thread.cards), thread.ran, len(thread.plan.seen)) == (1, [GRANT], 2)
    (winner,) = thread.events("decision.made")
    slower = stack.B if winner == A else stack.A
    thread.says(f"({winner}) already approved", to=slower.id)
    assert stack.sql("SELECT count(*) FROM sayso_runs WHERE thread_ts = %s", thread.ts) == [(1,)]


def test_the_whole_cycle_over_socket_mode(launch):
    stack = launch(socket_mode=True)
    thread = stack.ask(GRANT)
    card = thread.card()
    assert "grant" in stack.A.command(OPS, "/sayso pending").words
    stack.A.click(card, "Edit")
    assert stack.A.submit({"role": "writer"}) == {}
    thread.finish()
    assert thread.ran == [use("grant", role="writer")]
