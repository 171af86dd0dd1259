"""Rules, quorums, time and drift."""

import json

import pytest

from sayso import Agent, Allow, Ask, CallInfo, Context, Forbid
from sayso.agent.execute import Executor
from sayso.agent.policy import judge
from sayso.agent.prepare import read_state
from sayso.agent.secrets import Secrets
from sayso.sandbox.workspace import buttons, words
from tests.harness.cast import APPROVALS, LEAD, OPS, A, B, R
from tests.harness.ledger import flag, hold_until, note
from tests.harness.thread import call_id, shows, use
from tests.harness.waiting import until


def define(prod_quorum=1, version=1, **options):
    agent = Agent("ops", model="scripted", approvers="@sre", **options)
    refund_rules = [
        Allow(when=lambda call: call.args["amount"] <= 5),
        Forbid(when="args.amount > 50000", reason="Use the finance system."),
        Allow(when="args.amount == 13 && args.missing"),
        Allow(when=lambda call: call.args["amount"] == 14 and 1 / 0),
        Ask(when=lambda call: call.args["amount"] > 1000, quorum=2, expires="4h", name="large refunds"),
    ]

    @agent.tool(rules=refund_rules)
    def refund(amount: int, ctx: Context) -> str:
        note(ctx, "refund", amount=amount)
        if amount == 4:
            raise TimeoutError("the bank is slow")
        return "refunded"

    @agent.tool(
        rules=[
            Ask(when="args.env == 'prod'", quorum=2),
            Ask(when="args.env == 'glass'", quorum=2, break_glass=[R]),
            Ask(when="args.env == 'brief'", expires="4s"),
            Ask(when="args.env == 'hasty'", run_by="1s"),
            Ask(when="args.env == 'nagging'", remind="1s", escalate_after="1.5s", escalate_to="@leads"),
            Ask(when="args.env == 'elsewhere'", channel=APPROVALS, approvers="@leads"),
            Ask(when="args.env == 'narrow'", decisions=["edit", "respond"], editable=["replicas"]),
            Forbid(when="args.env == 'forbidden'", reason="Never there."),
        ]
    )
    def scale(env: str, ctx: Context, replicas: int = 20) -> str:
        return note(ctx, "scale", env=env, replicas=replicas)

    @agent.tool(version=version, rules=[Ask(quorum=prod_quorum)])
    def rollback(service: str, ctx: Context) -> str:
        return note(ctx, "rollback", service=service)

    @rollback.state
    def revision(service: str) -> str:
        return flag(service).read_text() if flag(service).exists() else "r1"

    @rollback.preview
    def diff(service: str, ctx: Context) -> str:
        if service == "slow":
            flag("previewing").touch()
            hold_until("previewed")
        return f"{service}: {ctx.state} -> r0"

    return agent


agent, stricter, changed = define(channel=APPROVALS), define(prod_quorum=2), define(version=2)
reworded = define(denial="Policy says no to {tool}.")
PROD = use("scale", env="prod", replicas=20)


@pytest.mark.parametrize(
    ("amount", "told"),
    [(5, "refunded"), (50_001, "Use the finance system."), (13, "could not be evaluated"), (14, "ZeroDivisionError")],
)
def test_the_first_matching_rule_decides_and_one_that_raises_never_allows(stack, amount, told):
    thread = stack.ask(use("refund", amount=amount))
    assert told in thread.finish()[0]
    assert (thread.cards, len(thread.ran)) == ([], amount == 5)


def test_after_a_failed_write_the_same_call_asks_although_a_rule_allows_it(stack):
    thread = stack.ask(*[use("refund", amount=4)] * 2)
    assert "The same call failed earlier" in thread.card().words
    assert len(thread.ran) == 1


def test_a_quorum_counts_people_and_not_clicks(stack):
    thread = stack.ask(PROD)
    stack.A.click(card := thread.card(), "Approve")
    stack.A.click(shows(card, "1 of 2: @U0A"), "Approve")
    thread.says("already approved", to=A)
    assert not thread.ran
    stack.B.click(card, "Approve")
    thread.finish()
    assert [entry["approvers"] for entry in thread.entries] == [[A, B]]


def test_one_denial_ends_a_call_that_has_votes(stack):
    thread = stack.ask(PROD)
    stack.A.click(card := thread.card(), "Approve")
    stack.B.click(card, "Deny")
    stack.B.submit()
    assert "Denied by B" in thread.finish()[0]
    assert not thread.ran


def test_an_edit_is_put_through_the_rules_again(stack):
    thread = stack.ask(use("scale", env="staging"))
    stack.A.click(card := thread.card(), "Edit")
    assert stack.A.submit({"env": "forbidden"}) == {"env": "Never there."}
    stack.A.submit({"env": "prod"})
    shows(card, "1 of 2: @U0A")
    assert not thread.ran
    stack.B.click(card, "Approve")
    thread.finish()
    assert thread.ran == [PROD]


def test_an_edit_makes_earlier_votes_lapse(stack):
    thread = stack.ask(PROD)
    stack.A.click(card := thread.card(), "Approve")
    stack.B.click(card, "Edit")
    stack.B.submit({"replicas": 2})
    shows(card, "1 of 2: @U0B")
    assert not thread.ran


def test_an_editor_who_may_not_approve_under_the_new_rule_has_approved_nothing(stack):
    thread = stack.ask(use("scale", env="staging"))
    stack.A.click(card := thread.card(), "Edit")
    stack.A.submit({"env": "elsewhere"})
    moved = until(lambda: [one for one in stack.cards_in(APPROVALS) if call_id(one) == call_id(card)])[0]
    assert not thread.ran
    stack.sandbox.seat(LEAD).click(moved, "Approve")
    thread.finish()
    assert thread.entries[0]["approvers"] == [LEAD]


def test_break_glass_is_for_named_people_takes_a_reason_and_is_announced(stack):
    thread = stack.ask(use("scale", env="glass"))
    stack.R.click(card := thread.card(), "Approve")
    thread.says("somebody else has to decide", to=R)
    stack.A.click(card, "Break glass")
    thread.says("not among those who may break the glass", to=A)
    stack.R.click(card, "Break glass")
    assert "needs some text" in stack.R.submit({"Reason": "  "})["Reason"]
    stack.R.submit({"Reason": "the site is down"})
    thread.finish()
    assert "@S0SRE" in thread.says("Break-glass: R approved scale alone").words
    assert any("the site is down" in one.words for one in stack.workspace.messages.values() if one.channel == APPROVALS)
    assert len(thread.ran) == 1


def test_only_the_offered_decisions_and_arguments(stack):
    thread = stack.ask(use("scale", env="narrow"))
    card = thread.card()
    assert card.buttons == ["Edit", "Respond", "Withdraw", "Stop run"]
    stack.A.click(card, buttons(card.blocks)["Edit"] | {"action_id": "approve"})
    thread.says("does not offer `approve`", to=A)
    stack.A.click(card, "Edit")
    assert [block["label"]["text"] for block in stack.A.modal["blocks"] if "label" in block] == ["replicas"]
    stack.A.click(card, "Respond")
    stack.A.submit({"Response": "It has 20 already."})
    assert thread.finish() == ["scale was not run. A (U0A) answered in its place: It has 20 already."]
    assert not thread.ran


@pytest.mark.parametrize(
    ("change", "said"),
    [("stricter", "the quorum rose from 1 to 2"), ("changed", "The tool changed"), (None, 'from "r1" to "r2"')],
)
def test_drift_after_the_approval_runs_nothing_and_asks_again(launch, change, said):
    stack = launch()
    thread = stack.ask(use("rollback", service="web"))
    card = thread.card()
    assert "Preview\nweb: r1 -> r0" in card.words
    thread.settle()
    stack.kill("worker")
    stack.A.click(card, "Approve")
    if change is None:
        stack.flag("web").write_text("r2")
    stack.deploy(change)
    shows(card, said)
    assert not thread.ran
    stack.A.click(card, "Approve")
    if change == "stricter":
        stack.B.click(card, "Approve")
    thread.finish()
    assert [entry["state"] for entry in thread.entries] == ["r1" if change else "r2"]


def test_an_edit_of_a_tool_with_a_preview_asks_again_with_the_new_effect(stack):
    thread = stack.ask(use("rollback", service="web"))
    stack.A.click(card := thread.card(), "Edit")
    stack.A.submit({"service": "db"})
    stack.A.click(shows(card, "db: r1 -> r0"), "Approve")
    thread.finish()
    assert thread.ran == [use("rollback", service="db")]


def test_edit_opens_while_previews_fill_every_thread_of_the_worker(launch):
    stack = launch(env={"SAYSO_THREADS": "2"})
    card = stack.ask(use("rollback", service="web")).card()
    for _ in range(4):
        stack.ask(use("rollback", service="slow"))
    until(stack.flag("previewing").exists)
    stack.A.click(card, "Edit")  # The sandbox, like Slack, refuses a modal that comes too late.
    assert "service" in words(stack.A.modal)


def test_the_model_hears_of_an_edit_and_its_repeat_is_marked_as_overruled(stack):
    thread = stack.ask(*[use("scale", env="staging")] * 2)
    stack.A.click(thread.card(), "Edit")
    stack.A.submit({"replicas": 8})
    assert "Overruled before: A edited this same call, replicas from 20 to 8" in thread.card(1).words
    assert "A (U0A) edited the arguments: replicas from 20 to 8." in thread.told[0]


def test_a_denied_call_that_is_repeated_raises_no_card_until_a_person_asks_again(stack):
    thread = stack.ask(*[PROD] * 20)
    stack.A.click(thread.card(), "Deny")
    stack.A.submit({"Reason": "backup running"})
    thread.says("kept repeating")
    assert len(thread.cards) == 1
    assert ["backup running" in told for (told,) in thread.plan.seen[-1].results] == [True] * 4
    assert "Approve" in stack.ask(PROD, within=thread).card().buttons


def test_the_wording_of_denials_can_be_replaced_and_still_says_who_and_why(launch):
    stack = launch("reworded")
    thread = stack.ask(PROD)
    stack.A.click(thread.card(), "Deny")
    stack.A.submit({"Reason": "{tool}"})
    assert thread.finish() == ["Policy says no to scale.\nDenied by A (U0A).\nReason: {tool}"]


def test_a_late_click_is_refused_even_with_no_sweeper_and_names_no_decider(launch):
    stack = launch()
    thread = stack.ask(use("scale", env="brief"))
    card = thread.card()
    approve = buttons(card.blocks)["Approve"]
    stack.kill("worker")
    stack.outlast_leases()
    until(lambda: stack.sql("SELECT 1 FROM sayso_versions WHERE created_at < now() - interval '4 seconds'"))
    stack.A.click(card, approve)
    thread.says("expired before it was decided", to=A)
    stack.start("worker")
    assert thread.finish() == ["The call expired before it was decided, so it was not run."]
    assert ("Expired" in card.words, "U0A" in card.words) == (True, False)
    assert (thread.events("call.expired"), thread.events("decision.made"), thread.ran) == ([None], [], [])


def test_an_approval_that_was_not_used_in_time_asks_again(launch):
    stack = launch()
    thread = stack.ask(use("scale", env="hasty"))
    card = thread.card()
    thread.settle()
    stack.kill("worker")
    stack.A.click(card, "Approve")
    until(lambda: stack.sql("SELECT 1 FROM sayso_decisions WHERE created_at < now() - interval '1 second'"))
    stack.start("worker")
    shows(card, "did not run within 1 second of its approval")
    assert not thread.ran


def test_reminders_and_escalation(stack):
    thread, lead = stack.ask(use("scale", env="nagging")), stack.sandbox.seat(LEAD)
    assert "@S0SRE" in thread.says("Reminder: scale still waits").words
    assert "@S0LEADS" in thread.says("you may now decide it too").words
    lead.click(thread.card(), "Approve")
    thread.finish()
    assert thread.entries[0]["approvers"] == [LEAD]


def test_a_freeze_holds_approved_calls_refuses_free_writes_and_is_lifted(launch):
    stack = launch()
    thread = stack.ask(use("scale", env="staging"))
    card = thread.card()
    assert "Only an approver" in stack.X.command(OPS, "/sayso freeze").words
    assert "All writes are frozen" in stack.B.command(OPS, "/sayso freeze incident 7").words
    stack.A.click(card, "Approve")
    shows(card, "Writes are frozen: incident 7")
    assert "frozen" in stack.ask(use("refund", amount=1)).finish()[0]
    assert "Only an approver" in stack.X.command(OPS, "/sayso unfreeze").words
    assert not stack.ledger
    stack.B.command(OPS, "/sayso unfreeze")
    thread.finish()
    assert len(thread.ran) == 1


def test_a_freeze_from_the_terminal_stops_only_matching_tools(launch):
    stack = launch()
    assert json.loads(stack.cli("freeze", "REF*", "--reason", "audit", "--json").out)[0]["tools"] == "ref*"
    assert "Writes are frozen: audit" in stack.ask(use("refund", amount=1)).finish()[0]
    thread = stack.ask(use("scale", env="staging"))
    stack.A.click(thread.card(), "Approve")
    thread.finish()
    assert "Check its spelling" in stack.cli("freeze", "refnud").err
    assert stack.cli("unfreeze").code == 0
    assert stack.ask(use("refund", amount=1)).finish() == ["refunded"]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ('{"amount": "2000"}', ["no match  rule 2 of refund: Forbid when args.amount > 50000", "Ask 2 of @sre"]),
        ('{"amount": 1}', ["decides   rule 1 of refund: Allow by the function at", "runs without asking"]),
        ('{"amount": 20}', ["decides   the default: no rule matched"]),
        ('{"amount": "many"}', ["amount: Input should be a valid integer"]),
    ],
)
def test_rules_explain(stack, args, expected):
    finished = stack.cli("rules", "explain", "refund", args)
    assert [line for line in expected if line not in finished.out + finished.err] == []


@pytest.mark.parametrize("reason", [None, ""])
def test_a_forbid_without_a_reason_still_forbids(reason):
    ruling = judge(Agent("ops", rules=[Forbid(reason=reason)]), None, CallInfo("drop", {}, R))
    assert ruling.refusal == "A rule forbids this call."


def test_sets_anywhere_in_a_state_read_the_same_in_every_process():
    tool = (own := Agent("own")).tool(version=1, name="noop")(lambda: None)
    tool.state(lambda: {"hosts": [set("hgfedcba")]})
    assert read_state(own.tools["noop"], {}, None, Executor(Secrets())) == json.dumps(
        {"hosts": [list("abcdefgh")]}
    ).replace(" ", "")
