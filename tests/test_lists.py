"""`/sayso`, Home and the terminal: who sees which calls."""

import json

import pytest

from sayso import Agent, Context
from sayso.sandbox.workspace import BOT_USER, SlackError, words
from tests.harness.cast import APPROVALS, GUEST, OPS, PRIVATE
from tests.harness.ledger import note
from tests.harness.thread import call_id, shows, use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers="@sre", channel=APPROVALS)


@agent.tool
def restart(service: str, ctx: Context) -> str:
    return note(ctx, "restart", service=service)


@agent.tool
def drain(node: str) -> None: ...


def waiting(stack, call, **options):
    thread = stack.ask(call, **options)
    thread.card()
    thread.settle()
    return thread


def home(stack, seat):
    stack.workspace.homes.pop(seat.id, None)
    seat.open_home()
    return until(lambda: seat.home)


def test_pending_pages_through_every_waiting_call_with_a_link_to_each_card(launch):
    stack = launch()
    assert stack.A.command(OPS, "/sayso pending").words == "No calls are waiting."
    threads = [waiting(stack, use("restart", service=f"s{number:02}")) for number in range(13)]
    page = stack.X.command(OPS, "/sayso pending")
    assert (page.words.count("Open the card"), 'restart  service="s12"' in page.words) == (10, True)
    assert f"/archives/{OPS}/p{threads[-1].card().ts.replace('.', '')}" in json.dumps(page.blocks)
    stack.X.click(page, "Next page")
    assert (shows(page, "s00").words.count("Open the card"), page.buttons) == (3, [])


def test_a_private_channels_call_is_shown_to_nobody_outside_it(stack):
    thread = waiting(stack, use("restart", service="classified"), channel=PRIVATE)
    show = f"/sayso show {call_id(thread.card())}"
    for command in ("/sayso pending", "/sayso pending mine", show):
        assert "classified" in stack.A.command(OPS, command).words
        assert "classified" not in stack.B.command(OPS, command).words
    assert "classified" not in words(home(stack, stack.B))
    stack.A.click(thread.card(), "Approve")
    thread.finish()
    assert "classified" in stack.A.command(OPS, "/sayso history").words
    assert "classified" not in stack.B.command(OPS, "/sayso history").words + words(home(stack, stack.B))


def test_filters_in_any_case_and_spacing(launch):
    stack = launch()
    waiting(stack, use("restart", service="here"))
    waiting(stack, use("drain", node="there"), channel=APPROVALS)

    def listed(seat, text):
        answer = seat.command(OPS, f"/sayso {text}").words
        return [value for value in ("here", "there") if f'"{value}"' in answer]

    assert listed(stack.A, "  PENDING   Mine ") == ["here", "there"]
    assert listed(stack.X, "pending mine") == []
    assert listed(stack.X, "pending here") == ["here"]
    assert listed(stack.X, "pending tool DRAIN") == listed(stack.X, "pending dr*") == ["there"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("pendign", "Did you mean `/sayso pending`?"),
        ("pending restrat", "Did you mean `restart`?"),
        ("", "/sayso freeze [TOOL] [REASON]"),
        ("show", "Give the id"),
        ("cancel run_" + "0" * 24, "There is no run with that id"),
    ],
)
def test_a_slip_gets_a_hint(stack, text, answer):
    assert answer in stack.A.command(OPS, f"/sayso {text}").words


def test_guests_see_no_list(stack):
    assert "Guests cannot" in stack.sandbox.seat(GUEST).command(OPS, "/sayso pending").words
    assert words(home(stack, stack.sandbox.seat(GUEST))) == "Sayso is for full members only."


def test_home_is_an_inbox_where_one_can_decide(launch):
    stack = launch()
    thread = waiting(stack, use("restart", service="web"))
    mine = words(home(stack, stack.R))
    assert mine.index("Nothing waits on you") < mine.index("My requests") < mine.index('service="web"')
    stack.A.click(home(stack, stack.A), "Approve")
    thread.finish()
    after = words(home(stack, stack.A))
    assert after.index("Nothing waits on you") < after.index("Recent decisions") < after.index("Done")
    assert len(thread.ran) == 1


def test_cancel_by_command(stack):
    thread = waiting(stack, use("drain", node="n1"))
    assert "stopped" in stack.R.command(OPS, f"/sayso Cancel `{call_id(thread.card()).upper()}`").words
    shows(thread.card(), "Cancelled")


def test_a_card_that_cannot_be_posted_is_marked_undelivered_and_then_goes_to_the_agents_channel(launch):
    def unavailable(method, args, call):
        if method == "chat.postMessage" and args["channel"] == APPROVALS:
            raise SlackError("service_unavailable")
        return call()

    def removed_from_the_channel(_):
        stack.workspace.channels[OPS].members.remove(BOT_USER)
        return use("restart", service="web")

    stack = launch()
    stack.fault = unavailable
    thread = stack.ask(removed_from_the_channel)
    until(lambda: "card undelivered" in stack.A.command(APPROVALS, "/sayso pending").words)
    stack.fault = lambda _method, _args, call: call()
    card = until(lambda: stack.cards_in(APPROVALS))[0]
    until(lambda: "Open the card" in stack.A.command(APPROVALS, "/sayso pending").words)
    stack.A.click(card, "Approve")
    direct = stack.direct(stack.R)
    until(
        lambda: any(one.channel == direct and "succeeded" in one.words for one in [*stack.workspace.messages.values()])
    )
    assert len(thread.ran) == 1


def test_the_terminal_lists_shows_and_cancels_with_only_the_database(launch):
    stack = launch()
    thread = waiting(stack, use("restart", service="[red]web\x1b[2J\nRule  none"))
    bare = {"env": dict.fromkeys(("SAYSO_APP", "REDIS_URL", "SLACK_BOT_TOKEN"), "")}
    (listed,) = json.loads(stack.cli("pending", "--json", **bare).out)
    assert (listed["id"], listed["tool"], listed["approvers"]) == (call_id(thread.card()), "restart", ["@sre"])
    for printed in (stack.cli("pending", **bare).out, stack.cli("show", listed["id"], **bare).out):
        assert "[red]web\\u001b[2J" in printed
        assert "\nRule  none" not in printed
    assert stack.cli("cancel", listed["id"], **bare).code == 0
    thread.says("stopped this run")
    assert json.loads(stack.cli("show", listed["id"], "--json").out)["status"] == "cancelled"
    assert stack.cli("show", "call_nope").code == 1
