"""Every state of a card, every form and every list, for checking and for looking at."""

from sayso import Agent, Allow, Ask, Context, OutcomeUnknown
from sayso.sandbox.model import Move
from tests.harness.cast import OPS
from tests.harness.ledger import flag, hold_until
from tests.harness.thread import call_id, shows, use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers="@sre", channel=OPS)
agent.ask_human()
RULES = [
    Ask(when="args.env == 'prod'", quorum=2, break_glass="@sre", decisions=["approve", "edit", "deny", "respond"]),
    Ask(when="args.env == 'brief'", expires="0.5s"),
    Allow(when="args.env == 'lost'"),
    Ask(grants="1h"),
]


@agent.tool(rules=RULES)
def scale(env: str, replicas: int = 20, drain: bool = True) -> str:
    if env == "slow":
        hold_until("never")
    if env in ("lost", "broken"):
        raise OutcomeUnknown("The cluster hung up.") if env == "lost" else PermissionError("no access to the cluster")
    return f"{env} now runs {replicas} replicas."


@agent.tool
def rollback(service: str) -> None: ...


@rollback.state
def release() -> str:
    return "v43" if flag("moved").exists() else "v42"


@rollback.preview
def diff(ctx: Context) -> str:
    return f"-release: {ctx.state}\n+release: v41"


@agent.tool(wait_for="ci:{commit}")
def deploy(commit: str) -> None: ...


@agent.tool(timeout="0.1s", rules=[Allow()])
def migrate() -> None:
    hold_until("never")


@agent.tool
def purge(table: str) -> None: ...


@purge.preview
def rows(table: str) -> str:
    return "12 rows" if table == "logs" else hold_until("never")


@agent.client_tool(rules=[Ask()])
def locate(device: str) -> str: ...


dba = Agent("dba", model="scripted", approvers="@sre")
dba.tool(name="scale")(scale.__wrapped__)
agent.sub_agent(dba, rules=[Ask()])


def fill(stack):
    def card(env, *steps, tool="scale"):
        thread = stack.ask(use(tool, **env) if isinstance(env, dict) else use(tool, env=env))
        for seat, label, *entries in steps:
            seat.click(thread.card(), label)
            if entries:
                seat.submit(*entries)
        return thread.card()

    approve = (stack.A, "Approve")
    stack.ask(Move("Errors rose after **v42**.", (use("scale", env="a\u200bb <!channel>"),))).card()
    shows(card("prod", approve), "1 of 2")
    shows(card("prod", (stack.A, "Break glass", {"Reason": "The site is down."})), "Done")
    shows(card("prod", (stack.A, "Respond", {"Response": "It has 20 already."})), "Answered")
    shows(card("staging", (stack.A, "Edit", {"replicas": 8})), "Done")
    shows(card("staging", (stack.A, "Deny", {"Reason": "A backup is running."})), "Denied")
    shows(card("staging", (stack.R, "Withdraw")), "Withdrawn")
    shows(card("granted", (stack.A, "Allow for a while", {})), "Done")
    for env, words in (("slow", "Running"), ("broken", "Failed")):
        shows(card(env, approve), words)
    for env, words in (("brief", "Expired"), ("lost", "unknown")):
        shows(card(env), words)
    shows(card({"commit": "abc123"}, approve, tool="deploy"), "Waiting for an event")
    card({"question": "Which region?", "choices": ["eu", "us"]}, tool="ask_human")
    shows(card({"question": "Which ticket?"}, (stack.R, "Answer", {"answer": "OPS-12"}), tool="ask_human"), "OPS-12")
    shows(card({}, tool="migrate"), "still running")
    shows(card({"table": "logs"}, (stack.A, "Edit", {"table": "users"}), tool="purge"), "being prepared")
    shows(card({"device": "laptop"}, approve, tool="locate"), "Waiting for a client")
    shows(card({"task": stack.plan(use("scale", env="db"))}, approve, tool="dba"), "Waiting for a sub-agent")
    tampered = card("tampered")
    stack.sql("UPDATE sayso_versions SET preview = 'harmless' WHERE call_id = %s", call_id(tampered))
    stack.A.click(tampered, "Approve")
    shows(tampered, "Refused")
    drifting = card({"service": "checkout"}, tool="rollback")
    stack.flag("moved").touch()
    stack.A.click(drifting, "Approve")
    shows(drifting, "Asking again")
    stack.B.click(card("SELECT 1;\n" * 900), "Review")
    stack.B.command(OPS, "/sayso freeze scale incident 7")
    shows(card("frozen", approve), "Writes are frozen")
    stack.ask(Move("# Plan\n\n1. Drain `web`\n2. See [docs](https://example.com)\n\n|a|b|\n|-|-|\n|1|2|")).says("Plan")
    for command in ("pending", "history", "grants", "help"):
        stack.A.command(OPS, f"/sayso {command}")
    stack.A.open_home()
    until(lambda: stack.A.home)
