"""The examples for other frameworks, each against the real package, in processes that end while the card waits."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from sayso import Agent
from sayso.local.process import Child, accepts, free_port
from sayso.local.programs import installed
from tests.harness.cast import OPS
from tests.harness.thread import FINAL_WORDS, use
from tests.harness.waiting import until
from tests.test_api import WEBHOOK_SECRET

pytestmark = pytest.mark.ecosystem
ROOT = Path(__file__).parent.parent
agent = Agent("gate", approvers="@sre", channel=OPS)


def environment(stack, new_database, **more):
    model = {"OPENAI_BASE_URL": stack.env["OPENAI_BASE_URL"], "OPENAI_API_KEY": "none", "PATH": stack.env["PATH"]}
    return (
        model | {"SAYSO_URL": stack.url, "SAYSO_TOKEN": stack.token(), "DATABASE_URL": new_database("template0")} | more
    )


def decide(stack, web, db):
    """Edits one call and denies the other."""
    stack.A.click(web, "Edit")
    assert stack.A.submit({"replicas": 8}) == {}
    stack.B.click(db, "Deny")
    stack.B.submit({"Reason": "backup running"})


@pytest.mark.parametrize(
    ("example", "more"),
    [("langgraph", {}), ("langgraph", {"KEEP_MIDDLEWARE": "1"}), ("openai_agents", {}), ("pydantic_ai", {})],
    ids=["langgraph", "langgraph middleware", "openai agents", "pydantic ai"],
)
def test_pause_exit_decide_and_resume_twice_at_once(launch, new_database, tmp_path, example, more):
    stack = launch(roles=("web",))
    request = stack.plan([use("restart", service="web", replicas=20), use("restart", service="db", replicas=1)])
    argv = [sys.executable, "-m", f"examples.frameworks.with_{example}", tmp_path / "state"]
    options = {"env": environment(stack, new_database, **more), "cwd": ROOT, "text": True, "stdout": subprocess.PIPE}
    assert "waits in Slack" in subprocess.run([*argv, request], check=True, **options).stdout
    until(lambda: len(stack.cards_in(OPS)) == 2)
    decide(stack, *sorted(stack.cards_in(OPS), key=lambda card: "\nweb\n" not in card.words))
    resumes = [subprocess.Popen(argv, **options) for _ in range(2)]
    printed = "".join(process.communicate()[0] for process in resumes)
    assert (re.findall(r"RAN .*", printed), printed.count(FINAL_WORDS)) == (["RAN web 8"], 2)
    for seen in stack.plans[request].seen[1:]:
        assert all(
            words in str(seen.results) for words in ("A edited the arguments", "was restarted", "backup running")
        )
    assert sorted(stack.sql("SELECT status FROM sayso_calls")) == [("denied",), ("succeeded",)]


@pytest.mark.parametrize("example", ["dbos", "temporal"])
def test_the_webhook_wakes_a_durable_workflow_in_a_new_process(launch, new_database, tmp_path, example):
    hook, temporal = free_port(), free_port()
    stack = launch(env={"SAYSO_WEBHOOK_URLS": f"http://127.0.0.1:{hook}/", "SAYSO_WEBHOOK_SECRET": WEBHOOK_SECRET})
    settings = {"WEBHOOK_PORT": str(hook), "TEMPORAL_ADDRESS": f"127.0.0.1:{temporal}"}
    env = environment(stack, new_database, SAYSO_WEBHOOK_SECRET=WEBHOOK_SECRET, **settings)
    with ExitStack() as children:

        def start(argv, port):
            child = Child(argv, tmp_path / f"{port}.log", env=env | {"HOME": str(tmp_path)}, cwd=ROOT)
            children.callback(child.kill)
            child.wait_until(lambda: accepts(port))
            return child

        if example == "temporal":
            start(
                [installed("temporalio-cli") / "temporal", "server", "start-dev", "--headless", "-p", temporal],
                temporal,
            )
        argv = [sys.executable, "-m", f"examples.frameworks.with_{example}", "repair-1"]
        first = start(argv, hook)
        card = until(lambda: stack.cards_in(OPS))[0]
        first.kill()
        second = start(argv, hook)
        stack.A.click(card, "Approve")
        until(lambda: "ENDED web was restarted" in second.log.read_text(), timeout=60)
    assert (second.log.read_text().count("RAN web 3"), len(stack.cards_in(OPS))) == (1, 1)


def test_the_vercel_ai_sdk_over_plain_http(stack, new_database):
    request = stack.plan([use("restart", service="web", replicas=20), use("restart", service="db", replicas=1)])
    folder = ROOT / "examples/typescript"
    options = {"env": environment(stack, new_database), "cwd": folder, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen([folder / "node_modules/.bin/tsx", "agent.ts", request], **options) as process:
        stack.A.click(until(lambda: stack.cards_in(OPS))[0], "Edit")
        stack.A.submit({"replicas": 8})
        stack.B.click(until(lambda: stack.cards_in(OPS)[1:])[0], "Deny")
        stack.B.submit({"Reason": "backup running"})
        assert process.communicate()[0] == f"RAN web 8\n{FINAL_WORDS}\n"
    assert "backup running" in str(stack.plans[request].seen[-1].results)
