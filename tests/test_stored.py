"""A database that a released version left opens whole, and every kind of waiting call in it resumes.

`FREEZE=1 pytest tests/test_stored.py` adds the dump for a schema that has none yet.
"""

import os
import subprocess
from pathlib import Path

import psycopg
import pytest

from sayso.client import Client
from sayso.jobs.store.migrations import REVISIONS
from sayso.local.programs import postgres_folder
from sayso.sandbox.model import Move
from tests.fixtures.app import KEY
from tests.harness.cast import B
from tests.harness.thread import shows, use
from tests.harness.waiting import until

FOLDER = Path(__file__).parent / "fixtures"
APP, ENV = "tests.fixtures.app:agents", {"SAYSO_SECRET_KEY": KEY}


def freeze(stack, path):
    token = stack.token("--tool", "locate", "--event", "ci")
    call = Client(stack.url, token).ask("k", "scale", {"replicas": 1}, agent="outside")
    stack.card_of(call.id)
    stack.ask(use("restart", service="plain")).card()
    stack.ask(use("dba", task=stack.plan(use("restart", service="delegated")))).card()
    stack.ask(use("ask_human", question="Why?")).card()
    stack.ask(text="for review").card()
    stack.ask(use("locate")).says("waits for a client")
    stack.ask(use("pay")).finish()
    for tool, words in (("failover", "1 of 2"), ("deploy", "Waiting for an event")):
        stack.A.click(card := stack.ask(use(tool, service=tool)).card(), "Approve")
        shows(card, words)
    until(lambda: not stack.sql("SELECT 1 FROM sayso_outbox"))
    dump = subprocess.check_output(
        [postgres_folder() / "pg_dump", "--inserts", "--no-owner", stack.database_url], text=True
    )
    lines = [
        line
        for line in dump.splitlines()
        if line and not line.startswith(("--", "\\", "SET ", "SELECT pg_catalog.set_config"))
    ]
    path.write_text("\n".join([f"-- A token that opens only this dump: {token}", *lines, ""]))


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_waiting_call_resumes(launch, new_database, revision):
    path = FOLDER / f"{revision}.sql"
    if os.environ.get("FREEZE") and not path.exists():
        freeze(launch(APP, env=ENV), path)
    with psycopg.connect(url := new_database("template0"), autocommit=True) as connection:
        connection.execute(dump := path.read_text())
    stack = launch(APP, roles=(), database_url=url, env=ENV)
    stack.sandbox.script = lambda _: Move("Done.")
    assert stack.cli("migrate").code == 0
    stack.start()
    robot, person = Client(stack.url, dump.partition("\n")[0].split()[-1]), stack.client("--user", B)
    calls = {
        call.id: call for status in ("waiting", "unknown") for call in (*person.calls(status), *robot.calls(status))
    }
    assert {call.waits_for for call in calls.values()} == {"approval", "answer", "client", "event", None}
    for call in calls.values():
        match call.waits_for:
            case "client":
                robot.result(call.id, "room 4")
            case "event":
                robot.post_event("ci")
            case "answer":
                person.decide(call.id, "answer", call.digest, args={"answer": "Because."})
            case _:
                person.decide(call.id, "approve" if call.waits_for else "happened", call.digest)
        if call.agent == "outside":
            robot.result(robot.claim(call.id, call.tool, call.args).id, "scaled")
    until(lambda: stack.sql("SELECT DISTINCT status FROM sayso_runs") == [("finished",)])
    assert stack.sql("SELECT DISTINCT status FROM sayso_calls") == [("succeeded",)]
    assert sorted(entry["args"]["service"] for entry in stack.ledger) == ["delegated", "deploy", "failover", "plain"]
    assert stack.cli("audit", "verify").code == 0
