"""Every way to pause, each through the loss of every process."""

import json

import pytest
from pydantic import BaseModel

from sayso import Agent, Allow, Ask, Context, NeedsApproval
from sayso.client import ApiError, ClientTool
from sayso.sandbox.model import Move
from sayso.sandbox.workspace import buttons
from tests.harness.cast import LEAD, OPS, A, R, X
from tests.harness.ledger import note
from tests.harness.thread import call_id, shows, use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers="@sre", channel=OPS)
dba = Agent("dba", model="scripted", approvers="@leads")
billing = Agent("billing", model="scripted", approvers="@sre")
agent.ask_human()
agent.sub_agent(dba)
agent.sub_agent(billing, hand_off=True)
dba.sub_agent(dba, timeout="1h")


class Place(BaseModel):
    room: int


@agent.client_tool(rules=[Ask(when="args.device == 'phone'")])
def locate(device: str) -> Place:
    """Ask the client where a device is."""


@agent.tool(wait_for="ci:{commit}")
def deploy(commit: str, ctx: Context) -> str:
    return note(ctx, "deploy", commit=commit, event=ctx.event)


agent.tool(name="clean_up", wait_for="ci:{commit}", rules=[Allow()])(deploy.__wrapped__)


@agent.tool(read_only=True, wait_for=lambda args: args["name"], wait_timeout="3s")
def await_signal(name: str, ctx: Context) -> object:
    return ctx.event


@agent.tool(read_only=True)
async def read_table(ctx: Context) -> str:
    note(ctx, "read_table")
    try:
        if not ctx.approvers:
            raise NeedsApproval("It holds pay.")
    except Exception:  # noqa: BLE001
        return "swallowed"
    return "the rows"


@agent.tool
def restart(service: str, ctx: Context) -> str:
    return note(ctx, "restart", service=service)


@agent.before_model
def review(_run, text):
    if "for review" in text:
        raise NeedsApproval("It says so.")


@agent.tool
def half_done() -> None:
    raise NeedsApproval("Go on?")


def kill_query(pid: int, ctx: Context) -> str:
    return note(ctx, "kill_query", pid=pid)


dba.tool(kill_query)
billing.tool(kill_query)


def parked(client, waits_for, count=1, **filters):
    def find():
        found = [call for call in client.calls("waiting", **filters) if call.waits_for == waits_for]
        return len(found) >= count and found[::-1]

    return until(find)


def refusal(action, *args, **options):
    with pytest.raises(ApiError) as raised:
        action(*args, **options)
    return raised.value.status


def test_a_clients_result_is_validated_and_taken_once(launch):
    stack = launch()
    client, request = stack.client(), stack.plan([use("locate", device="laptop"), use("locate", device="tv")])
    run = client.start(request)
    laptop, television = parked(client, "client", 2, run=run.id)
    stack.deploy()
    assert (laptop.tool, laptop.args, client.run(run.id).status) == ("locate", {"device": "laptop"}, "waiting")
    assert refusal(client.result, laptop.id, {"room": "cellar"}) == 422
    assert refusal(stack.client().result, laptop.id, {"room": 1}) == 403
    assert client.result(laptop.id, {"room": "4"}).status == "succeeded"
    assert refusal(client.result, laptop.id, {"room": 5}) == 409
    client.result(television.id, error="It is switched off.")
    assert client.run(run.id, wait=25).status == "finished"
    assert stack.plans[request].seen[-1].results == [['{"room":4}', "The tool failed. It is switched off."]]


def test_a_client_tool_under_a_rule_is_approved_first_and_a_token_can_serve_it_in_slack_runs(stack):
    client, thread = stack.client("--tool", "locate"), stack.ask(use("locate", device="phone"))
    card = thread.card()
    assert refusal(client.result, call_id(card), {"room": 1}) == 409
    stack.A.click(card, "Approve")
    assert shows(card, "Waiting for a client. Approved by @U0A").buttons == ["Stop run"]
    client.result(parked(client, "client", run=thread.run_id)[0].id, {"room": 1})
    assert thread.finish() == ['{"room":1}']


def test_a_call_moved_past_its_approval_in_the_database_is_not_given_to_a_client(stack):
    client, thread = stack.client("--tool", "locate"), stack.ask(use("locate", device="phone"))
    card = thread.card()
    thread.settle()
    stack.sql("UPDATE sayso_calls SET deadline = now() + interval '1 day' WHERE id = %s", call_id(card))
    assert client.call(call_id(card)).args is None


def test_a_client_declares_tools_for_its_run(launch):
    stack = launch()
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    tools = [ClientTool(name="double", parameters=schema, result={"type": "integer"})]
    client, request = stack.client(), stack.plan(use("double", n="x"), use("double", n=2))
    assert refusal(client.start, request, tools=[ClientTool(name="deploy")]) == 422
    assert refusal(client.start, request, tools=[ClientTool(name="odd", parameters={"type": 5})]) == 422
    run = client.start(request, tools=tools)
    (call,) = parked(client, "client", run=run.id)
    stack.deploy()
    assert refusal(client.result, call.id, "four") == 422
    client.result(call.id, 4)
    client.run(run.id, wait=25)
    (invalid,), (doubled,) = stack.plans[request].seen[-1].results
    assert ("is not of type 'integer'" in invalid, doubled) == (True, "4")


def test_a_question_in_free_text(launch):
    stack = launch()
    thread = stack.ask(use("ask_human", question="Which ticket, <!channel>?"))
    card = thread.card()
    stack.deploy()
    stack.X.click(card, "Answer")
    thread.says("This question is for the person who asked", to=X)
    stack.A.click(card, buttons(card.blocks)["Answer"] | {"action_id": "approve"})
    thread.says("does not wait for that", to=A)
    stack.R.click(card, "Answer")
    stack.R.submit({"answer": "OPS-12"})
    assert thread.finish() == ["R (U0R) answered: OPS-12"]
    assert ("OPS-12" in card.words, card.buttons) == (True, [])


def test_a_question_with_choices(stack):
    thread = stack.ask(use("ask_human", question="Where?", choices=["eu", "us"]))
    stack.R.click(thread.card(), "us")
    assert thread.finish() == ["R (U0R) answered: us"]


def test_a_question_with_a_typed_form(stack):
    form = [{"name": "count", "type": "integer"}, {"name": "drain", "type": "boolean"}]
    form += [{"name": "zone", "choices": ["a", "b"]}, {"name": "remark", "required": False}]
    thread = stack.ask(use("ask_human", question="How?", form=form))
    stack.R.click(thread.card(), "Answer")
    assert "integer" in stack.R.submit({"count": "1.5", "drain": "true", "zone": "b"})["count"]
    stack.R.submit({"count": 3, "drain": "true", "zone": "b"})
    assert json.loads(thread.finish()[0].partition("answered: ")[2]) == {"count": 3, "drain": True, "zone": "b"}


def test_the_program_that_started_a_run_can_answer_its_question(stack):
    client = stack.client()
    run = client.start(stack.plan(use("ask_human", question="Where?", choices=["eu", "us"])))
    (call,) = parked(client, "answer", run=run.id)
    assert refusal(client.result, call.id, "mars") == 422
    assert client.result(call.id, "eu").result == "eu"


def test_an_approved_call_waits_for_its_event_and_gets_the_payload(launch):
    stack = launch()
    thread, ci = stack.ask(use("deploy", commit="abc")), stack.client("--event", "ci:*")
    stack.A.click(card := thread.card(), "Approve")
    shows(card, "Waiting for an event")
    stack.deploy()
    assert stack.client().post_event("ci:abc", "from a token without the right") == []
    assert ci.post_event("ci:other", "for another call") == []
    assert ci.post_event("ci:abc", {"ok": True}) == [call_id(card)]
    thread.finish()
    assert thread.ran == [use("deploy", commit="abc", event={"ok": True})]


def test_an_early_event_is_kept_for_one_call_approves_nothing_and_a_wait_times_out(stack):
    ci = stack.client("--event", "*")
    for _ in range(2):
        ci.post_event("early", [1], key="once")
    ci.post_event("ci:early")
    assert stack.ask(use("deploy", commit="early")).card().text == "Approval needed: deploy"
    thread = stack.ask(*[use("await_signal", name="early")] * 2)
    assert thread.finish() == ["Its event did not come in time, so it was not run."]
    assert thread.plan.seen[-1].results[0] == ["[1]"]


def test_an_event_reaches_every_call_that_waits_for_it(stack):
    ci, threads = stack.client("--event", "*"), [stack.ask(use("deploy", commit="both")) for _ in range(2)]
    for thread in threads:
        stack.A.click(thread.card(), "Approve")
        shows(thread.card(), "Waiting for an event")
    ci.post_event("ci:both")
    assert [thread.finish() for thread in threads] == [["deploy is done"]] * 2


def test_a_tool_that_stops_to_ask_is_run_again_from_its_start(launch):
    stack = launch()
    thread = stack.ask(use("read_table"))
    assert "It holds pay." in thread.card().words
    stack.deploy()
    stack.A.click(thread.card(), "Approve")
    assert thread.finish() == ["the rows"]
    first, second = thread.entries
    assert (first["approvers"], second["approvers"], first["key"]) == ([], [A], second["key"])


def test_a_tool_with_side_effects_is_never_run_again_for_asking(stack):
    thread = stack.ask(use("half_done"))
    stack.A.click(thread.card(), "Approve")
    assert "Only a read-only or idempotent tool can ask" in thread.finish()[0]


def test_a_sub_agents_card_is_in_the_first_thread_and_names_both_agents(launch):
    stack = launch()
    task = stack.plan(use("kill_query", pid=42), Move("It is dead."))
    thread = stack.ask(use("dba", task=task))
    card = thread.card()
    assert "Asked by @U0R through ops → dba" in card.words
    stack.deploy()
    stack.A.click(card, "Approve")
    thread.says("not an approver", to=A)
    stack.sandbox.seat(LEAD).click(card, "Approve")
    assert thread.finish() == ["It is dead."]
    assert [(entry["args"], entry["requester"]) for entry in thread.entries] == [({"pid": 42}, R)]
    assert not any("It is dead." in post.words for post in thread.posts)


def test_after_a_hand_off_the_other_agent_has_the_last_word(launch):
    stack = launch()
    thread = stack.ask(use("billing", task=stack.plan(use("kill_query", pid=7), Move("Billing here: done."))))
    assert "ops → billing" in thread.card().words
    stack.deploy()
    stack.A.click(thread.card(), "Approve")
    thread.says("Billing here: done.")
    assert (thread.status, len(thread.plan.seen)) == ("finished", 1)


def test_stopping_a_sub_agent_stops_the_whole_run(stack):
    thread = stack.ask(use("dba", task=stack.plan(use("kill_query", pid=1))))
    stack.R.click(thread.card(), "Stop run")
    shows(thread.card(), "Cancelled")
    assert (thread.status, thread.ran) == ("cancelled", [])


def test_a_denial_holds_for_the_whole_run_however_often_it_delegates(stack):
    task = stack.plan(use("kill_query", pid=2))
    thread, lead = stack.ask(use("dba", task=task), use("dba", task=f"{task}, please")), stack.sandbox.seat(LEAD)
    lead.click(thread.card(), "Deny")
    lead.submit()
    thread.finish()
    assert (len(thread.cards), "already turned down" in stack.plans[task].seen[-1].results[0][0]) == (1, True)


def test_sub_agents_nest_only_so_deep(stack):
    task = stack.plan(lambda _: use("dba", task=task))
    stack.ask(use("dba", task=task)).finish()
    assert any("nested 5 deep" in str(seen.results) for seen in stack.plans[task].seen)


def test_an_ungated_write_whose_event_has_come_still_waits_for_the_gated_call_before_it(stack):
    ci, thread = (
        stack.client("--event", "*"),
        stack.ask([use("deploy", commit="first"), use("clean_up", commit="second")]),
    )
    stack.A.click(thread.card(), "Approve")
    thread.says("clean_up waits for the event")
    ci.post_event("ci:second")
    until(lambda: thread.events("call.released"))
    assert (thread.status, thread.ran) == ("waiting", [])
    ci.post_event("ci:first")
    thread.finish()
    assert [call.args["commit"] for call in thread.ran] == ["first", "second"]
