"""Only named approvers decide, and only requesters start runs."""

import httpx2
import pytest

from sayso import Agent, Context
from sayso.sandbox.workspace import SlackError, words
from tests.harness.cast import APPROVALS, GUEST, OTHER_BOT, OUTSIDER, SHARED, A, B, R, X
from tests.harness.ledger import note
from tests.harness.thread import shows, use
from tests.harness.waiting import until

agent = [
    Agent("ops", model="scripted", approvers=["@sre"]),
    Agent("open", model="scripted", approvers=[A, B], requesters="everyone", channel=APPROVALS),
    Agent("lone", model="scripted", approvers=[R], self_approval=True),
    Agent("stuck", model="scripted", approvers=[R]),
    Agent("partner", model="scripted", approvers=[A], requesters=[R], channels=[SHARED]),
]


def restart(service: str, ctx: Context) -> str:
    return note(ctx, "restart", service=service)


for one in agent:
    one.tool(restart)
RESTART = use("restart", service="web")


def test_a_bystander_is_refused_privately_at_every_door_and_each_try_is_recorded(stack):
    thread = stack.ask(use("restart", service="web"))
    long = stack.ask(use("restart", service="w" * 7_000))
    for one, label in ((thread, "Approve"), (thread, "Edit"), (thread, "Deny"), (long, "Review")):
        stack.X.click(one.card(), label)
        assert stack.X.modal is None
    for one, label in ((thread, "Edit"), (thread, "Deny"), (long, "Review")):
        stack.A.click(one.card(), label)
        stack.X.submit({"service": "db"} if label == "Edit" else {}, view=stack.A.modal)
        assert "not an approver" in words(stack.X.modal)
        stack.X.close_modal()
    until(lambda: len([post for post in thread.posts if post.only_for == X]) == 3)
    assert (thread.events("decision.refused"), long.events("decision.refused")) == ([X] * 5, [X] * 2)
    assert (thread.status, long.status, thread.ran, long.ran) == ("waiting", "waiting", [], [])


@pytest.mark.parametrize(
    ("who", "why"),
    [(R, "somebody else has to decide"), (GUEST, "Guests"), (OUTSIDER, "other organisations"), (OTHER_BOT, "Bots")],
)
def test_being_in_the_group_is_not_enough(stack, who, why):
    thread = stack.ask(RESTART)
    stack.sandbox.seat(who).click(thread.card(), "Approve")
    thread.says(why, to=who)
    assert (thread.status, thread.events("decision.refused")) == ("waiting", [who])


def test_groups_are_checked_at_the_click(launch):
    stack = launch()
    thread = stack.ask(RESTART)
    card = thread.card()
    stack.workspace.groups["S0SRE"].members[:] = [X]
    stack.A.click(card, "Approve")
    thread.says("not an approver", to=A)
    stack.X.click(card, "Approve")
    thread.finish()
    assert thread.entries[0]["approvers"] == [X]


def test_a_failed_look_up_lets_nobody_through(launch):
    def refuse(method, _args, call):
        if method == "usergroups.users.list":
            raise SlackError("internal_error")
        return call()

    stack = launch()
    thread = stack.ask(RESTART)
    card = thread.card()
    stack.fault = refuse
    stack.A.click(card, "Approve")
    thread.says("Slack could not answer", to=A)
    assert (thread.status, thread.ran) == ("waiting", [])


def test_a_lone_operator_may_approve_their_own_request_where_the_agent_says_so(stack):
    thread = stack.ask(RESTART, text="lone")
    stack.R.click(thread.card(), "Approve")
    thread.finish()
    assert thread.ran == [RESTART]


def test_with_too_few_eligible_approvers_the_call_is_refused_at_once(stack):
    thread = stack.ask(RESTART, text="stuck")
    assert "Too few eligible approvers" in thread.finish()[0]
    assert (thread.cards, thread.ran) == ([], [])


def test_only_the_requester_withdraws(stack):
    thread = stack.ask(RESTART)
    stack.A.click(card := thread.card(), "Withdraw")
    thread.says("Only the person who asked", to=A)
    stack.R.click(card, "Withdraw")
    assert "R (U0R) withdrew the request" in thread.finish()[0]
    assert "Withdrawn by @U0R" in card.words
    assert not thread.ran


@pytest.mark.parametrize(
    ("who", "name", "why"),
    [(X, "ops", "not among those who may ask"), (GUEST, "open", "Guests"), (OUTSIDER, "open", "other organisations")],
)
def test_others_start_no_run(stack, who, name, why):
    thread = stack.ask(RESTART, by=stack.sandbox.seat(who), text=name)
    until(lambda: any(one.only_for == who and why in one.words for one in list(stack.workspace.messages.values())))
    assert not stack.sql("SELECT 1 FROM sayso_runs WHERE thread_ts = %s", thread.ts)


def test_bots_start_no_run(stack):
    thread = stack.ask(RESTART, by=stack.sandbox.seat(OTHER_BOT), text="open")
    stack.R.announce(thread.message, user=R, bot_id="B0OTHER")
    assert not stack.sql("SELECT 1 FROM sayso_runs WHERE thread_ts = %s", thread.ts)


def test_a_shared_channel_must_be_listed_and_a_list_keeps_the_agent_out_of_other_channels(stack):
    refused = [stack.ask(RESTART, channel=SHARED), stack.ask(RESTART, text="partner")]
    assert not stack.sql("SELECT 1 FROM sayso_runs WHERE thread_ts = ANY(%s)", [thread.ts for thread in refused])
    assert "through partner" in stack.ask(RESTART, channel=SHARED, text="Partner:").card().words


def test_a_card_from_a_direct_message_goes_to_the_agents_channel(stack):
    thread = stack.ask(RESTART, by=stack.X, channel=stack.direct(stack.X), text="open")
    thread.says("sent its card to another channel")
    stack.A.click(until(lambda: stack.cards_in(APPROVALS))[0], "Approve")
    thread.finish()
    thread.says("@U0X restart succeeded")
    assert (thread.cards, thread.ran) == ([], [RESTART])


def test_without_such_a_channel_each_approver_gets_it_and_every_copy_shows_the_outcome(stack):
    thread = stack.ask(RESTART, channel=stack.direct(stack.R))
    thread.says("to the approvers directly")
    copies = [until(lambda seat=seat: stack.cards_in(stack.direct(seat)))[0] for seat in (stack.A, stack.B)]
    stack.B.click(copies[1], "Approve")
    thread.finish()
    shows(copies[0], "Done. Approved by @U0B")
    assert not stack.cards_in(stack.direct(stack.sandbox.seat(GUEST)))


@pytest.mark.parametrize("headers", [{}, {"x-slack-request-timestamp": "1", "x-slack-signature": "v0=00"}])
def test_a_request_without_slacks_signature_is_refused(stack, headers):
    assert httpx2.post(f"{stack.url}/slack/events", json={"type": "event_callback"}, headers=headers).status_code == 401
