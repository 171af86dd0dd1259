"""A grant spares prompts for one requester, tool, rule and set of arguments, for a time and a count."""

import re

import pytest

from sayso import Agent, Ask, Context
from tests.harness.cast import OPS, A
from tests.harness.ledger import note
from tests.harness.thread import use
from tests.harness.waiting import until


def define(version=1, longest="1h"):
    agent = Agent("ops", model="scripted", approvers="@sre")
    rules = [Ask(when="args.pod == 'primary'"), Ask(when="args.pod == 'brief'", grants="1s"), Ask(grants=longest)]

    @agent.tool(rules=rules, version=version)
    def restart_pod(namespace: str, pod: str, ctx: Context) -> str:
        return note(ctx, "restart_pod", namespace=namespace, pod=pod)

    return agent


agent, new_tool, new_rule = define(), define(version=2), define(longest="2h")
outside = Agent("gate", approvers="@sre", rules=[Ask(grants="1h")])


def restart(pod="p", namespace="web"):
    return use("restart_pod", namespace=namespace, pod=pod)


def grant(stack, *moves, length="30 minutes", uses=5):
    thread = stack.ask(*moves or [restart()])
    stack.A.click(thread.card(), "Allow for a while")
    assert stack.A.submit({"Only with these arguments": ['namespace="web"'], "For": length, "Uses": uses}) == {}
    thread.finish()
    return thread


def test_five_run_and_cite_the_grant_and_anything_outside_it_asks(launch):
    stack = launch()
    grant(stack)
    for outside in (stack.ask(restart(namespace="db")), stack.ask(restart(), by=stack.B)):
        assert "Approve" in outside.card().buttons
    assert "Allow for a while" not in stack.ask(restart("primary")).card().buttons
    threads = [stack.ask(restart(f"p{number}")) for number in range(8)]
    until(lambda: all(thread.cards or thread.status == "finished" for thread in threads))
    granted = [thread for thread in threads if not thread.cards]
    assert (len(granted), len(stack.ledger)) == (5, 6)
    for thread in granted:
        assert "under grant grant_" in thread.finish()[0]
        assert (thread.entries[0]["approvers"], len(thread.events("grant.used"))) == ([A], 1)


def test_a_grant_ends_with_its_time(launch):
    stack = launch()
    grant(stack, restart("brief"), length="1 second")
    until(lambda: stack.sql("SELECT 1 FROM sayso_grants WHERE expires_at < now()"))
    assert "Approve" in stack.ask(restart("brief")).card().buttons


def test_a_grant_for_the_rest_of_a_run(launch):
    stack = launch()
    thread = grant(stack, restart("a"), restart("b"), length="The rest of this run")
    assert (len(thread.ran), len(thread.cards)) == (2, 1)
    assert "Approve" in stack.ask(restart("c"), within=thread).card().buttons


@pytest.mark.parametrize("deployed", ["new_tool", "new_rule"])
def test_a_grant_does_not_outlive_its_tool_or_rule(launch, deployed):
    stack = launch()
    grant(stack)
    stack.deploy(deployed)
    assert "Approve" in stack.ask(restart()).card().buttons


def test_a_grant_that_was_widened_in_the_database_is_void(launch):
    stack = launch()
    grant(stack)
    stack.sql("UPDATE sayso_grants SET args = '{}'")
    assert "Approve" in stack.ask(restart(namespace="db")).card().buttons


def test_grants_are_listed_and_revoked(launch):
    stack = launch()
    grant(stack)
    listing = stack.A.command(OPS, "/sayso grants")
    assert "0 of 5 used" in listing.words
    grant_id = re.search(r"grant_\w+", listing.words)[0]
    assert "Only an approver" in stack.X.command(OPS, f"/sayso grants revoke {grant_id}").words
    stack.A.click(listing, "Revoke")
    until(lambda: "No grants are in force" in listing.words)
    assert "Approve" in stack.ask(restart()).card().buttons


def test_a_grant_covers_no_argument_that_its_granter_did_not_see(launch):
    stack = launch("outside")
    client = stack.client("--channel", OPS)
    stack.A.click(stack.card_of(client.ask("1", "rm", {"path": "/tmp/x"}).id), "Allow for a while")
    stack.A.submit()
    assert client.ask("2", "rm", {"path": "/tmp/x"}).status == "approved"
    assert client.ask("3", "rm", {"path": "/tmp/x", "recursive": True}).status == "waiting"
