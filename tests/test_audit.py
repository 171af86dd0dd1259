"""The record says what was shown, who decided and what happened, and a change to it is found."""

import csv
import io
import json

import pytest

from sayso import Agent, Ask
from tests.harness.cast import A, B
from tests.harness.thread import shows, use

agent = Agent("ops", model="scripted", approvers="@sre")
FORMULA = '=HYPERLINK("https://evil.example")'


@agent.tool(rules=[Ask(name="scaling")])
def scale(replicas: int) -> str:
    return f"now {replicas}"


@agent.tool
def drain() -> None: ...


def history(stack):
    edited, denied = stack.ask(use("scale", replicas=20)), stack.ask(use("drain"))
    stack.A.click(edited.card(), "Edit")
    stack.A.submit({"replicas": 8})
    stack.B.click(denied.card(), "Deny")
    stack.B.submit({"Reason": FORMULA})
    edited.finish()
    denied.finish()
    return edited, denied


def test_export(launch):
    stack = launch()
    history(stack)

    def exported(*options):
        return [json.loads(line) for line in stack.cli("audit", "export", *options).out.splitlines()]

    rows = exported("--tool", "scale")
    assert [row["args"] for row in rows if row["event"] == "call.asked"] == [{"replicas": 20}, {"replicas": 8}]
    decisions = [(row["actor"], row["verdict"], row["rule"]) for row in rows if row["event"] == "decision.made"]
    assert decisions == [(A, "edit", "scaling"), (A, "approve", "scaling")]
    assert (rows[-1]["event"], rows[-1]["output"]) == ("call.succeeded", "now 8")
    assert {row["tool"] for row in exported("--person", B)} == {"drain"}
    everything = exported("--since", "1h")
    assert exported("--until", "2020-01-01") == []
    assert exported("--since", everything[-1]["time"]) == [
        row for row in everything if row["time"] >= everything[-1]["time"]
    ]
    table = list(csv.DictReader(io.StringIO(stack.cli("audit", "export", "--format", "CSV").out)))
    assert len(table) == len(everything)
    assert [row["reason"] for row in table if row["reason"]] == [f"'{FORMULA}"]
    assert "is not a time" in stack.cli("audit", "export", "--since", "01/02/2027").err


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE sayso_events SET actor = 'U0X' WHERE run_id = %s AND kind = 'decision.made'",
        "DELETE FROM sayso_events WHERE run_id = %s AND number = 3",
        "DELETE FROM sayso_events WHERE run_id = %s AND kind = 'run.finished'",
        "DELETE FROM sayso_events WHERE run_id = %s",
        "UPDATE sayso_calls SET output = 'now 9' WHERE run_id = %s",
        "UPDATE sayso_runs SET requester = 'U0X' WHERE id = %s",
        "UPDATE sayso_versions SET preview = 'harmless' WHERE call_id = (SELECT id FROM sayso_calls WHERE run_id = %s)",
    ],
)
def test_verify_names_the_run_whose_record_was_changed(launch, change):
    stack = launch()
    edited, denied = history(stack)
    assert stack.cli("audit", "verify").out == "The records of all 2 runs are intact.\n"
    stack.sql(change, edited.run_id)
    finished = stack.cli("audit", "verify")
    assert (finished.code, edited.run_id in finished.out, denied.run_id in finished.out) == (1, True, False)


def test_a_rotated_key_still_verifies_and_resumes_and_a_worker_without_it_leaves_the_call(launch):
    stack = launch()
    thread = stack.ask(use("scale", replicas=1))
    card = thread.card()
    old, new = stack.env["SAYSO_SECRET_KEY"], "n" * 32
    stack.env["SAYSO_SECRET_KEY"] = f"{new}, {old}"
    stack.deploy()
    stack.kill("worker")
    stack.start("worker", env={"SAYSO_SECRET_KEY": new})
    stack.A.click(card, "Approve")
    shows(card, "lacks the key")
    assert stack.cli("audit", "verify", env={"SAYSO_SECRET_KEY": new}).code == 1
    stack.start("worker")
    assert thread.finish() == ["now 1"]
    assert stack.cli("audit", "verify").code == 0
