"""Agents that run elsewhere: ask, claim, report; the decorator; the Claude Code hook."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Any

import pytest
from pydantic import SecretStr

from sayso import Agent, Allow, Ask, Context, Forbid
from sayso.client import ApiError, Client, Unreachable
from sayso.gate import Gate, NotRun, Pending
from sayso.local.process import free_port
from tests.harness.cast import OPS
from tests.harness.ledger import note
from tests.harness.thread import shows
from tests.harness.waiting import until

RULES = [Allow(when="tool == 'Read'"), Forbid(when="tool == 'Nuke'", reason="Never.")]
agent = Agent("ops", model="scripted", approvers="@sre", channel=OPS, rules=RULES)
stricter = Agent("ops", approvers="@sre", channel=OPS, rules=[Ask(quorum=2)])
SCHEMA = {"type": "object", "properties": {"replicas": {"type": "integer", "maximum": 50}}}


@agent.tool(read_only=True)
def status(ctx: Context) -> str:
    return note(ctx, "status")


def conflict(action, *args, **options):
    with pytest.raises(ApiError) as raised:
        action(*args, **options)
    assert raised.value.status == 409
    return str(raised.value)


def approved(stack, client, key="k", args=None):
    call = client.ask(key, "scale", args or {"replicas": 1})
    stack.A.click(stack.card_of(call.id), "Approve")
    return call


def next_card(stack, client):
    return stack.card_of(until(lambda: list(client.calls("waiting")))[0].id)


def test_a_call_is_claimed_once_and_only_as_approved(stack):
    client = stack.client()
    call = client.ask("k", "scale", args := {"replicas": 1, "zone": "a"})
    assert client.ask("k", "scale", {"zone": "a", "replicas": 1}).id == call.id
    assert "other content" in conflict(client.ask, "k", "scale", {"replicas": 2})
    assert "waiting, not approved" in conflict(client.claim, call.id, "scale", args)
    card = stack.card_of(call.id)
    assert "Edit" not in card.buttons

    def claim(_):
        try:
            return client.claim(call.id, "scale", args | {"replicas": 1.0}).status
        except ApiError as error:
            return error.status

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.call, call.id, 25)
        stack.A.click(card, "Approve")
        assert waiting.result().status == "approved"
        for tool, other in (("scale", args | {"replicas": True}), ("scale", {"replicas": 1}), ("drop", args)):
            assert "not the call that was approved" in conflict(client.claim, call.id, tool, other)
        assert sorted(pool.map(claim, range(6)), key=str) == [409] * 5 + ["running"]
    assert client.result(call.id, {"ok": 1}).status == "succeeded"
    conflict(client.result, call.id, "again")
    shows(card, "Done. Approved by @U0A")


def test_the_agents_rules_apply_and_a_registered_tool_is_never_run(stack):
    client = stack.client()
    calls = [client.ask(name, name, {}) for name in ("Read", "Nuke", "status", "<!channel> odd name")]
    assert [call.status for call in calls] == ["approved", "refused", "waiting", "waiting"]
    stack.A.click(stack.card_of(calls[2].id), "Approve")
    shows(stack.card_of(calls[2].id), "Approved")
    stack.sql("UPDATE sayso_tasks SET due_at = now() - interval '1 minute' WHERE id = %s", calls[2].id)
    until(lambda: stack.sql("SELECT 1 FROM sayso_tasks WHERE id = %s AND due_at > now()", calls[2].id))
    assert (client.call(calls[2].id).status, stack.ledger) == ("approved", [])


def test_with_a_schema_an_edit_is_typed_and_the_edited_call_is_what_is_claimed(stack):
    client = stack.client()
    call = client.ask("k", "scale", {"replicas": 20}, schema=SCHEMA)
    stack.A.click(stack.card_of(call.id), "Edit")
    assert "maximum of 50" in stack.A.submit({"replicas": 60})["replicas"]
    stack.A.submit({"replicas": 8})
    conflict(client.claim, call.id, "scale", {"replicas": 20})
    assert client.claim(call.id, "scale", client.call(call.id).args).args == {"replicas": 8}


def test_a_claim_makes_the_resume_jobs_checks(launch):
    stack = launch(roles=("web",))
    client = stack.client()
    tampered, frozen = approved(stack, client, "a"), approved(stack, client, "b")
    stack.sql("UPDATE sayso_versions SET body = replace(body, ':1}', ':0}') WHERE call_id = %s", tampered.id)
    assert "do not match their digest" in conflict(client.claim, tampered.id, "scale", {"replicas": 0})
    stack.B.command(OPS, "/sayso freeze")
    assert "frozen" in conflict(client.claim, frozen.id, "scale", {"replicas": 1})
    stack.B.command(OPS, "/sayso unfreeze")
    stack.deploy("stricter")
    assert "the quorum rose" in conflict(client.claim, frozen.id, "scale", {"replicas": 1})
    assert [client.call(call.id).status for call in (tampered, frozen)] == ["refused", "waiting"]


def test_a_claim_with_no_result_in_time_is_unknown(stack):
    client = stack.client()
    call = approved(stack, client)
    client.claim(call.id, "scale", call.args, timeout=0.1)
    assert shows(stack.card_of(call.id), "Outcome unknown").buttons == ["It happened", "It did not"]
    assert "kept as evidence" in conflict(client.result, call.id, "scaled")
    shows(stack.card_of(call.id), "A late report says that it succeeded: scaled")


def test_the_decorator_runs_the_edited_arguments_as_typed_values(stack):
    client = stack.client()

    @Gate(client=client)
    def expire(day: date, keep: int = 1) -> str:
        return f"{day:%d %B}, {keep}"

    with ThreadPoolExecutor() as pool:
        result = pool.submit(expire, date(2027, 1, 2))
        stack.A.click(card := next_card(stack, client), "Edit")
        stack.A.submit({"keep": 3})
        assert result.result() == "02 January, 3"
    shows(card, "02 January, 3")


def test_the_decorator_on_an_async_function_without_types(stack):
    client, ran = stack.client(), []

    @Gate(client=client)
    async def drop(*tables):
        ran.append(tables)
        raise OSError("disk")

    with ThreadPoolExecutor() as pool:
        result = pool.submit(asyncio.run, drop("users"))
        stack.A.click(next_card(stack, client), "Deny")
        stack.A.submit({"Reason": "not users"})
        with pytest.raises(NotRun, match="not users"):
            result.result()
        result = pool.submit(asyncio.run, drop("temp"))
        stack.A.click(card := next_card(stack, client), "Approve")
        with pytest.raises(OSError, match="disk"):
            result.result()
    assert (ran, "OSError: disk" in shows(card, "Failed").words) == ([("temp",)], True)


def test_with_a_key_the_caller_may_leave_and_come_back_and_the_function_runs_once(stack):
    client, ran = stack.client(), []

    @Gate(client=client)(key=lambda order: order, wait=0)
    def refund(order: str) -> None:
        ran.append(order)

    with pytest.raises(Pending):
        refund("A1")
    stack.A.click(next_card(stack, client), "Approve")
    refund("A1")
    with pytest.raises(NotRun, match="already started"):
        refund("A1")
    with pytest.raises(Unreachable):
        Gate(client=Client(f"http://127.0.0.1:{free_port()}", "token"))(lambda: ran.append("unasked"))()
    assert ran == ["A1"]


def test_the_decorator_passes_on_what_json_cannot_hold_and_shows_no_secret_of_self(stack):
    gate = Gate(client=(client := stack.client()))

    @dataclass
    class Bank:
        api_key: str

        @gate
        def Read(self, account):  # noqa: N802
            return self.api_key

    @gate
    def Read(row: dict[str, Any]) -> object:  # noqa: N802
        return row

    row = {"day": date(2027, 1, 2), "password": SecretStr("hunter2")}
    assert (Read(row), Bank("sk_live").Read(1)) == (row, "sk_live")
    shown = [call.args for call in client.calls()]
    assert shown == [{"self": "<Bank>", "account": 1}, {"row": {"day": "2027-01-02", "password": "**********"}}]


class Hook:
    def __init__(self, stack):
        self.stack, self.env = stack, {"SAYSO_URL": stack.url, "SAYSO_TOKEN": stack.token()}
        self.client = Client(stack.url, self.env["SAYSO_TOKEN"])

    def start(self, *options, name="PreToolUse", stdin=None, **more):
        event = {"session_id": "s", "tool_use_id": "t", "cwd": "/app", "hook_event_name": name, "tool_name": "Bash"}
        stdin = stdin or json.dumps(event | {"tool_input": {"command": "rm -rf build"}} | more)
        return self.stack.spawn("hook", "claude-code", *options, env=self.env, stdin=stdin)

    def answer(self, process):
        finished = process.finish()
        assert finished.code == 0
        return json.loads(finished.out)["hookSpecificOutput"]


def test_the_hook_allows_the_edited_input_and_reports_the_result(stack):
    hook = Hook(stack)
    process = hook.start()
    stack.A.click(card := next_card(stack, hook.client), "Edit")
    stack.A.submit({"command": "rm -r build/tmp"})
    answer = hook.answer(process)
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("allow", {"command": "rm -r build/tmp"})
    assert hook.start(name="PostToolUse", tool_response={"stdout": "removed"}).finish().code == 0
    shows(card, "removed")


def test_the_hook_denies_at_its_deadline_and_on_any_error(stack):
    hook = Hook(stack)
    answers = [hook.answer(hook.start("--deadline", "6")), hook.answer(hook.start(stdin="not json"))]
    assert list(hook.client.calls("waiting")) == []
    answers.append(hook.answer(hook.start(tool_name="Nuke", tool_use_id="u")))
    for broken in ({"SAYSO_URL": f"http://127.0.0.1:{free_port()}"}, {"SAYSO_TOKEN": ""}):
        hook.env |= broken
        answers.append(hook.answer(hook.start()))
    assert [answer["permissionDecision"] for answer in answers] == ["deny"] * 5
    assert "Never." in answers[2]["permissionDecisionReason"]
