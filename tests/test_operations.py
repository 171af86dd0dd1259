"""init, doctor, health, metrics, prune, `rq info`, and `sayso.testing`."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest
import redis
import yaml
from prometheus_client.parser import text_string_to_metric_families
from rq import Queue
from rq.serializers import JSONSerializer

from sayso import Agent, Allow, OutcomeUnknown, SaysoError
from sayso.sandbox.workspace import BOT_USER, SlackError
from sayso.testing import Trial
from tests.harness.cast import APPROVALS
from tests.harness.thread import use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers="@sre", channel=APPROVALS)
RESTART = use("restart", service="classified")


@agent.tool
def restart(service: str) -> str:
    return f"restarted {service}"


@agent.tool(rules=[Allow()])
def pay() -> None:
    raise OutcomeUnknown("The bank hung up.")


@pytest.mark.parametrize("options", [["--me", "U0R"], ["--url", "https://sayso.example.com/"]])
def test_init_writes_what_works_and_overwrites_nothing(launch, options):
    stack = launch("agent:agent", roles=())
    printed = stack.cli("init", *options).out
    manifest = yaml.safe_load((stack.folder / "manifest.yml").read_text())
    link = next(word for word in printed.split() if word.startswith("https://api.slack.com"))
    assert json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0]) == manifest
    request_url = "https://sayso.example.com/slack/events" if "--url" in options else None
    assert manifest["settings"]["interactivity"].get("request_url") == request_url
    assert manifest["settings"]["socket_mode_enabled"] == (request_url is None)
    settings = (env := stack.folder / ".env").read_text()
    assert (stack.cli("init").out.count("kept "), env.read_text(), env.stat().st_mode & 0o077) == (5, settings, 0)
    env.write_bytes(b"\xef\xbb\xbf" + settings.replace("agent:agent", '"agent:agent" ').replace("\n", "\r\n").encode())
    del stack.env["SAYSO_APP"], stack.env["SAYSO_SECRET_KEY"]
    stack.start()
    thread = stack.ask(use("scale", service="web", count=3))
    (stack.R if "--me" in options else stack.A).click(thread.card(), "Approve")
    assert thread.finish() == ["web now runs 3 replicas."]


def test_doctor_finds_each_fault_and_says_how_to_mend_it(launch, new_database):
    stack = launch(socket_mode=True)
    until(lambda: stack.cli("doctor").code == 0)
    stack.running("worker")[0].stop()
    stack.sandbox.scopes.remove("im:write")
    stack.workspace.channels[APPROVALS].members.remove(BOT_USER)
    stack.workspace.groups["S0SRE"].members.clear()
    broken = {
        "DATABASE_URL": new_database("template0"),
        "OPENAI_BASE_URL": f"{stack.url}/nothing",
        "SLACK_APP_TOKEN": "xapp-no",
    }
    finished = stack.cli("doctor", env=broken)
    advice = [
        "`sayso migrate`",
        "`sayso worker`",
        "Add im:write",
        "connections:write",
        "/invite",
        "add people",
        "OPENAI_BASE_URL",
    ]
    failures = [line for line in finished.out.splitlines() if line.startswith("FAIL")]
    assert (finished.code, [words in line for words, line in zip(advice, failures, strict=True)]) == (1, [True] * 7)


def test_health_metrics_and_logs(launch):
    def refuse(method, _args, call):
        if method == "chat.postMessage":
            raise SlackError("service_unavailable")
        return call()

    def metrics():
        text = httpx2.get(f"{stack.url}/metrics", headers={"Authorization": f"Bearer {token}"}).text
        return {
            family.name.removeprefix("sayso_"): family.samples[0].value
            for family in text_string_to_metric_families(text)
        }

    stack = launch(env={"SAYSO_LOG_LEVEL": "debug"})
    token, card = stack.token(), stack.ask(RESTART).card()
    stack.ask(use("pay")).finish()
    assert [httpx2.get(f"{stack.url}/{path}").status_code for path in ("healthz", "readyz", "metrics")] == [
        200,
        200,
        401,
    ]
    stack.fault = refuse
    stack.ask(RESTART)
    assert until(lambda: (found := metrics())["undelivered_cards"] == 1 and found)["workers"] == 1
    stack.kill("worker")
    stack.A.click(card, "Approve")
    found = metrics()
    assert (found["waiting_calls"], found["unknown_outcomes"]) == (1, 1)
    assert min(found["oldest_waiting_call_seconds"], found["oldest_approved_call_seconds"]) > 0
    lines = [json.loads(line) for line in stack.logs.splitlines()]
    assert all(line["run"] and line["call"] for line in lines if line["event"] == "call.asked")
    assert ("call.asked" in stack.logs, "classified" in stack.logs) == (True, False)


def test_prune_removes_only_what_is_old_and_over(launch):
    stack = launch()
    old, recent, unknown, earlier = stack.ask(RESTART), stack.ask(), stack.ask(use("pay")), stack.ask()
    stack.A.click(old.card(), "Approve")
    for thread in (old, recent, unknown, earlier):
        thread.finish()
    waiting = stack.ask(RESTART, within=earlier)
    card, gone = waiting.card(), old.run_id
    stack.sql("UPDATE sayso_runs SET ended_at = ended_at - interval '100 days' WHERE id <> %s", recent.run_id)
    assert stack.cli("prune", "--older-than", "90d", "--dry-run").out == "Runs that would be deleted: 1\n"
    assert stack.cli("prune", "--older-than", "90 days").out == "Runs deleted: 1\n"
    everything = str(
        [stack.sql(f"SELECT * FROM {table}") for (table,) in stack.sql("SELECT relname FROM pg_stat_user_tables")]
    )
    assert (gone in everything, "restarted" in everything, stack.sql("SELECT * FROM sayso_decisions")) == (
        False,
        False,
        [],
    )
    stack.A.click(card, "Approve")
    waiting.finish()
    assert stack.cli("audit", "verify").out == "The records of all 4 runs are intact.\n"


def test_rq_itself_reads_our_queues_jobs_and_workers(launch):
    stack = launch(roles=("web",))
    thread = stack.ask()
    with redis.Redis.from_url(stack.redis.url) as connection:
        (job,) = Queue("sayso-advance", connection=connection, serializer=JSONSerializer).jobs
    assert (job.func_name, list(job.args)) == ("sayso.jobs.advance.advance", [thread.run_id])
    stack.start("worker")
    thread.finish()
    info = [Path(sys.executable).with_name("rq"), "info", "--url", stack.redis.url]
    until(lambda: "2 workers, 2 queues" in subprocess.run(info, capture_output=True, text=True, check=True).stdout)


def test_a_trial_approves_edits_denies_and_refuses():
    with Trial(agent) as trial:
        run = trial.ask(*(use("restart", service=name) for name in "abc"))
        with pytest.raises(SaysoError, match="not an approver"):
            run.card().approve(by="U0BYSTANDER")
        with pytest.raises(AssertionError, match="still waits"):
            run.finish()
        run.card().approve()
        run.card().edit(service="x")
        run.card().deny("No.")
        approved, edited, denied = run.finish()
        with pytest.raises(AssertionError, match="no card"):
            run.card()
    assert (approved, edited.endswith("restarted x"), "Reason: No." in denied) == ("restarted a", True, True)


def test_doctor_finds_a_misspelt_program_and_argument(launch):
    stack = launch("sayso.yml", roles=())
    command = {"argv": ["kubctl"], "rules": [{"action": "ask", "when": "args.amout > 1"}]}
    (stack.folder / "sayso.yml").write_text(
        json.dumps({"agents": {"ops": {"model": "m", "approvers": "@sre", "commands": {"get": command}}}})
    )
    printed = stack.cli("doctor").out
    assert ("kubctl is not on the PATH" in printed, "reads args.amout" in printed) == (True, True)


def test_another_terminal_can_use_every_command_beside_dev(tmp_path):
    def shell(script):
        return subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, check=True, **options).stdout

    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        "text": True,
    }
    shell("sayso init")
    with subprocess.Popen(["sayso", "dev"], stdout=subprocess.PIPE, **options) as dev:
        try:
            source = dev.stdout.readline().partition(": ")[2]
            shell(f"{source} sayso run --detach --key k 'scale service=web count=3'")
            (call,) = until(lambda: json.loads(shell(f"{source} sayso pending --json")))
            approver = "SAYSO_TOKEN=$(sayso token create me --user U0APPROVER)"
            shell(f"{source} {approver} sayso approve {call['id']} --digest {call['digest']}")
            assert "web now runs 3 replicas" in shell(
                f"{source} sayso run --key k again; sayso doctor; sayso audit verify"
            )
        finally:
            dev.terminate()
