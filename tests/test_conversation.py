"""Threads, turns with several calls, and models that misbehave."""

import threading

import pytest

from sayso import Agent, Allow, Context
from sayso.sandbox.model import ModelFailure, Move, Use
from tests.harness.ledger import hold_until, note
from tests.harness.thread import FINAL_WORDS, shows, use
from tests.harness.waiting import until


def define(name, **options):
    agent = Agent(
        name, model="scripted", instructions=lambda run: f"Help {run.requester}.", approvers="@sre", **options
    )

    @agent.tool(read_only=True)
    def get_logs(ctx: Context) -> str:
        return note(ctx, "get_logs")

    @agent.tool
    def restart(service: str, ctx: Context) -> str:
        return note(ctx, "restart", service=service)

    @agent.tool(rules=[Allow()])
    async def post_status(text: str, ctx: Context) -> str:
        return note(ctx, "post_status", text=text)

    @agent.tool(read_only=True, timeout="0.2s")
    def slow_read() -> None:
        hold_until("never")

    @agent.tool(read_only=True)
    def broken() -> str:
        raise SystemExit("no disk")

    return agent


agent = [define("chat", max_steps=6), define("responses", api="responses")]
both_apis = pytest.mark.parametrize("api", ["chat", "responses"])
WEB, DB, LOGS = use("restart", service="web"), use("restart", service="db"), use("get_logs")


@both_apis
def test_a_thread_is_remembered_with_every_item_replayed(stack, api):
    first = stack.ask(LOGS, text=f"{api} is 1 < 2?")
    first.finish()
    second = stack.ask(within=first, by=stack.A, text=api)
    second.finish()
    body = second.plan.seen[0].body
    items = body["messages" if api == "chat" else "input"]
    assert body["store"] is False
    assert all(words in str(body) for words in ("is 1 < 2?", "get_logs is done", FINAL_WORDS, "Help U0A."))
    assert sum("encrypted_content" in item for item in items) == (2 if api == "responses" else 0)


def test_it_shows_that_it_is_working(stack):
    release = threading.Event()
    thread = stack.ask(lambda _: release.wait(30) and Move(FINAL_WORDS))
    until(lambda: (thread.channel, thread.ts) in stack.workspace.statuses)
    release.set()
    thread.finish()
    assert (thread.channel, thread.ts) not in stack.workspace.statuses


def test_a_long_answer_arrives_whole_and_in_order(stack):
    lines = [f"Line {number} of the report." for number in range(2_000)]
    thread = stack.ask(Move("\n\n".join([*lines, FINAL_WORDS])))
    thread.finish()
    assert [line for post in thread.posts for line in post.words.splitlines() if line] == [*lines, FINAL_WORDS]


def test_a_free_call_before_a_gated_one_runs_once_and_there_is_one_card(stack):
    thread = stack.ask([LOGS, WEB])
    card = thread.card()
    until(lambda: thread.ran)
    stack.A.click(card, "Approve")
    assert thread.finish() == ["get_logs is done", "restart is done"]
    assert (thread.ran, len(thread.cards)) == ([LOGS, WEB], 1)


@both_apis
def test_each_gated_call_runs_as_it_is_approved_and_the_model_resumes_once(stack, api):
    thread = stack.ask([WEB, DB], text=api)
    stack.A.click(thread.card(1), "Approve")
    shows(thread.card(1), "Done")
    assert (thread.ran, len(thread.plan.seen)) == ([DB], 1)
    stack.A.click(thread.card(0), "Deny")
    stack.A.submit({"Reason": "web is fine"})
    denied, done = thread.finish()
    assert ("web is fine" in denied, done, len(thread.plan.seen)) == (True, "restart is done", 2)


@pytest.mark.parametrize("label", ["Approve", "Deny"])
def test_an_ungated_write_waits_for_the_gated_call_before_it_and_is_skipped_if_that_did_not_succeed(stack, label):
    status = use("post_status", text="done")
    thread = stack.ask([WEB, status, LOGS])
    card = thread.card()
    thread.settle()
    assert (thread.status, thread.ran) == ("waiting", [])
    stack.A.click(card, label)
    if label == "Deny":
        stack.A.submit()
    told = thread.finish()
    assert thread.ran == ([WEB, status, LOGS] if label == "Approve" else [LOGS])
    assert ("skipped because restart" in told[1]) == (label == "Deny")


def test_a_message_during_a_wait_is_queued_and_decides_nothing(stack):
    first = stack.ask(WEB)
    card = first.card()
    second = stack.ask(LOGS, within=first, by=stack.A, text="yes, approve")
    second.says("queued")
    assert (first.status, second.status, first.ran) == ("waiting", "queued", [])
    stack.B.click(card, "Approve")
    until(lambda: second.status == "finished")
    assert first.ran == [WEB, LOGS]
    assert [entry["requester"] for entry in first.entries] == ["U0R", "U0A"]


def test_a_queued_message_lapses_with_a_word_after_an_hour(stack):
    first = stack.ask(WEB)
    first.card()
    second = stack.ask(within=first)
    second.says("queued")
    second.settle()
    stack.sql("UPDATE sayso_runs SET created_at = now() - interval '61 minutes' WHERE id = %s", second.run_id)
    until(lambda: stack.sql("UPDATE sayso_tasks SET due_at = now() WHERE id = %s RETURNING id", second.run_id))
    second.says("lapsed after an hour")
    assert (first.status, second.plan.seen) == ("waiting", [])


@both_apis
@pytest.mark.parametrize(
    ("move", "complaint"),
    [
        (Use("restart", '{"service": "we'), "not valid JSON"),
        (Move(uses=(WEB,), cut_off=True), "cut off"),
        (Use("restart", '{"service": "a", "service": "b"}'), "appears twice"),
        (Use("restart", "[1]"), "must be a JSON object"),
        (Use("restart", '{"service": "\\ud800"}'), "surrogate"),
        (use("restart", service=5), "service: Input should be a valid string"),
        (use("restart", service="web", force=True), "force: Extra inputs"),
        (use("rm -rf"), "no such tool"),
    ],
)
def test_a_faulty_call_raises_no_card_and_the_model_is_told_why(stack, api, move, complaint):
    thread = stack.ask(move, text=api)
    assert complaint in thread.finish()[0]
    assert (thread.cards, thread.ran) == ([], [])


@both_apis
@pytest.mark.parametrize("provider_id", ["", "Bash_0"])
def test_empty_or_repeated_call_ids_mix_nothing_up(stack, api, provider_id):
    web, db = (Use("restart", {"service": service}, provider_id) for service in ("web", "db"))
    thread = stack.ask(Use("get_logs", "", provider_id), [web, db], text=api)
    stack.A.click(thread.card(1), "Approve")
    stack.R.click(thread.card(0), "Withdraw")
    withdrawn, done = thread.finish()
    assert ("withdrew" in withdrawn, done, thread.ran) == (True, "restart is done", [LOGS, DB])


@pytest.mark.parametrize(("status", "said"), [(503, "HTTP 503"), (401, "Check OPENAI_API_KEY")])
def test_a_model_outage_ends_in_a_clear_message(stack, status, said):
    def outage(_):
        raise ModelFailure(status, "Trouble with sk-abc")

    thread = stack.ask(outage)
    thread.says(said)
    assert thread.status == "failed"


def test_the_step_limit_ends_in_a_clear_message_and_the_thread_goes_on(stack):
    thread = stack.ask(*[LOGS] * 9)
    thread.says("limit of 6 steps")
    assert len(thread.ran) == 6
    assert stack.ask(within=thread).finish() == []


def test_a_tools_timeout_is_told_to_the_thread_and_the_model(stack):
    thread = stack.ask(use("slow_read"))
    assert "did not finish within its timeout" in thread.finish()[0]
    thread.says("slow_read timed out")


def test_a_tool_that_exits_fails_alone(stack):
    assert stack.ask(use("broken")).finish() == ["The tool failed. SystemExit: no disk"]


def test_stopping_a_run_gives_every_open_call_its_result(stack):
    thread = stack.ask([WEB, DB])
    stack.X.click(thread.card(1), "Stop run")
    thread.says("Only the person who asked, or an approver", to="U0X")
    stack.R.click(thread.card(1), "Stop run")
    thread.says("R stopped this run")
    thread.settle()
    assert [card.text for card in thread.cards] == ["Cancelled: restart"] * 2
    later = stack.ask(within=thread)
    later.finish()
    assert str(later.plan.seen[0].body).count("cancelled and not run") == 2
