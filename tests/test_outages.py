"""Postgres, Redis, Slack and the model fail, singly and together."""

import os
import pickle
import shutil
import signal
import tempfile
import threading
import zlib
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis

from sayso import Agent, Context
from sayso.jobs.store.database import Database
from sayso.jobs.store.migrations import migrate
from sayso.local.process import Child, accepts, free_port
from sayso.local.servers import Postgres
from sayso.sandbox.model import ModelFailure
from sayso.sandbox.server import Limited
from sayso.sandbox.transport import NotAcknowledged
from sayso.sandbox.workspace import SlackError, buttons
from tests.harness.cast import APPROVALS, OPS, A
from tests.harness.ledger import hold_until, note
from tests.harness.thread import FINAL_WORDS, call_id, use
from tests.harness.waiting import until

agent, newer = (Agent("ops", model="scripted", approvers="@sre", channel=APPROVALS) for _ in range(2))
RESTART = use("restart", service="web")


@agent.tool
def restart(service: str, ctx: Context) -> str:
    note(ctx, "restart", service=service)
    if service == "held":
        hold_until("go")
    return "restarted"


@newer.tool(name="restart")
def restart_harder(service: str, ctx: Context) -> str:
    return note(ctx, "restart harder", service=service)


@newer.tool
def added(ctx: Context) -> str:
    return note(ctx, "added")


@pytest.fixture
def postgres():
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
        (server := Postgres(Path(folder))).start()
        with closing(Database(server.url)) as database:
            migrate(database)
        yield server
        server.stop()


def healthy(_method, _args, call):
    return call()


def approve_and_check(stack, thread):
    stack.A.click(card := thread.card(), "Approve")
    thread.finish()
    assert (thread.ran, card.text, len(thread.cards)) == ([RESTART], "Done: restart", 1)
    assert [post.words for post in thread.posts].count(FINAL_WORDS) == 1


def test_while_postgres_is_down_a_click_is_told_so_and_an_event_is_left_for_slack_to_resend(launch, postgres):
    stack = launch(database_url=postgres.url)
    stack.errors_expected = True
    thread, later = stack.ask(RESTART), stack.ask(announce=False)
    card = thread.card()
    thread.settle()
    postgres.stop()
    stack.A.click(card, "Approve")
    thread.says("not stored", to=A)
    with pytest.raises(NotAcknowledged):
        stack.R.announce(later.message)
    postgres.start()
    stack.R.announce(later.message, retry=1)
    later.finish()
    approve_and_check(stack, thread)


def test_a_result_outlasts_the_loss_of_postgres_redis_and_slack_together(launch, postgres):
    def down(_method, _args, _call):
        raise SlackError("service_unavailable")

    stack = launch(database_url=postgres.url)
    stack.errors_expected = True
    thread = stack.ask(use("restart", service="held"))
    stack.A.click(card := thread.card(), "Approve")
    until(lambda: thread.ran)
    stack.fault = down
    stack.redis.child.kill()
    postgres.stop()
    stack.flag("go").touch()
    until(lambda: "heartbeat.failed" in stack.logs)
    postgres.start()
    stack.redis.start()
    until(lambda: thread.status == "finished")
    stack.fault = healthy
    assert (thread.finish(), card.text, len(thread.ran)) == (["restarted"], "Done: restart", 1)


@pytest.mark.parametrize("trouble", ["429", "500", "lost reply"])
def test_every_message_arrives_once_although_its_first_try_fails(launch, trouble):
    tried = set()

    def fail_once(method, args, call):
        attempt = (method, args.get("text"))
        if method not in ("chat.postMessage", "chat.update") or attempt in tried:
            return call()
        tried.add(attempt)
        if trouble == "lost reply":
            call()
        raise {"429": Limited(1), "500": ModelFailure(500, "oops"), "lost reply": ConnectionResetError()}[trouble]

    stack = launch()
    stack.fault = fail_once
    approve_and_check(stack, stack.ask(RESTART))


def test_a_slack_that_hangs_does_not_delay_an_approved_tool(launch):
    stack, release = launch(), threading.Event()
    thread = stack.ask(RESTART)
    card = thread.card()
    stack.fault = lambda method, _args, call: (method.startswith("chat.") and release.wait(30), call())[1]
    stack.A.click(card, "Approve")
    until(lambda: thread.status == "finished", timeout=10)
    release.set()
    thread.finish()


def test_a_call_whose_card_was_deleted_can_still_be_decided(launch):
    stack = launch()
    thread = stack.ask(RESTART)
    card = thread.card()
    thread.settle()
    stack.workspace.delete(card)
    shown = stack.A.command(OPS, f"/sayso show {call_id(card)}")
    stack.A.click(shown, "Edit")
    stack.A.submit({"service": "db"})
    thread.finish()
    assert thread.ran == [use("restart", service="db")]


def test_in_an_archived_channel_the_card_and_the_reply_go_elsewhere(launch):
    def archive(_):
        stack.workspace.channels[OPS].archived = True
        return RESTART

    stack = launch()
    thread = stack.ask(archive)
    stack.A.click(until(lambda: stack.cards_in(APPROVALS))[0], "Approve")
    direct = stack.direct(stack.R)
    until(
        lambda: any((one.channel, one.words) == (direct, FINAL_WORDS) for one in [*stack.workspace.messages.values()])
    )
    assert thread.ran == [RESTART]


def test_a_revoked_token_is_reported_and_loses_nothing(launch):
    def revoke(_):
        stack.workspace.bot_token = "xoxb-another"
        return RESTART

    stack = launch()
    thread = stack.ask(revoke)
    until(lambda: "card.undelivered" in stack.logs)
    assert "could not be delivered (invalid_auth)" in stack.cli("pending").out
    stack.env["SLACK_BOT_TOKEN"] = stack.workspace.bot_token
    stack.deploy()
    approve_and_check(stack, thread)


def test_socket_mode_reconnects(launch):
    stack = launch(socket_mode=True)
    thread = stack.ask(RESTART)
    thread.card()
    (dropped,) = stack.sandbox.transport.sockets
    dropped.socket.shutdown(2)
    until(lambda: [one for one in stack.sandbox.transport.sockets if one is not dropped], timeout=60)
    approve_and_check(stack, thread)


def test_a_model_that_hangs_ends_its_run_and_holds_up_no_approved_call(launch):
    stack, release = launch(env={"SAYSO_MODEL_TIMEOUT": "1s", "SAYSO_THREADS": "2"}), threading.Event()
    thread = stack.ask(RESTART)
    thread.card()
    hung = [stack.ask(lambda _: release.wait(60) and RESTART) for _ in range(2)]
    approve_and_check(stack, thread)
    hung[0].says("did not answer in time")
    release.set()


def test_sigterm_lets_a_running_tool_finish_and_takes_no_new_work(launch):
    stack = launch()
    thread = stack.ask(use("restart", service="held"))
    stack.A.click(thread.card(), "Approve")
    until(lambda: thread.ran)
    (worker,) = stack.running("worker")
    worker.signal(signal.SIGTERM)
    stack.flag("go").touch()
    assert worker.finish().code == 0
    stack.start("worker")
    assert thread.finish() == ["restarted"]


@pytest.mark.slow
def test_sigterm_does_not_wait_for_ever(launch):
    stack = launch()
    thread = stack.ask(use("restart", service="held"))
    stack.A.click(thread.card(), "Approve")
    until(lambda: thread.ran)
    assert '"drained": false' in stack.running("worker")[0].stop().err
    stack.start("worker")
    assert "outcome is unknown" in thread.finish()[0]


@pytest.mark.ecosystem
def test_behind_pgbouncer_in_transaction_mode(launch, new_database):
    direct, port = urlsplit(new_database()), free_port()
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"{direct.username}" "{direct.password}"')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={direct.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {folder}/users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        bouncer = Child([program, *["-u", "nobody"] * (os.geteuid() == 0), folder / "pgbouncer.ini"], folder / "log")
        bouncer.wait_until(lambda: accepts(port))
        stack = launch(
            env={"DATABASE_URL": direct.geturl().replace(str(direct.port) + "/", f"{port}/")},
            database_url=direct.geturl(),
        )
        for thread in [stack.ask(RESTART) for _ in range(8)]:
            approve_and_check(stack, thread)
        assert [stack.cli(*command).code for command in (["migrate"], ["audit", "verify"], ["freeze"])] == [0, 0, 0]
        stack.kill()
        bouncer.kill()


def test_a_job_planted_in_redis_runs_nothing_and_approves_nothing(launch):
    class Bomb:
        def __reduce__(self):
            return (Path.touch, (owned,))

    stack = launch()
    thread, owned = stack.ask(RESTART), stack.flag("owned")
    waiting = call_id(thread.card())
    planted = [
        f'["os.system", null, ["touch {owned}"], {{}}]',
        zlib.compress(pickle.dumps(Bomb())),
        pickle.dumps(Bomb()),
        f'["sayso.jobs.resume.resume", null, ["{waiting}"], {{"approved": true}}]',
        '["sayso.jobs.resume.resume", null, ["\\u0000"], {}]',
    ]
    with redis.Redis.from_url(stack.redis.url) as client:
        for number, data in enumerate(planted):
            client.hset(f"rq:job:planted{number}", mapping={"data": data, "success_callback_name": "os.abort"})
            client.rpush("rq:queue:sayso-resume", f"planted{number}")
        client.rpush("rq:queue:sayso-resume", waiting, b"\xff\x00", f"mail_{thread.run_id}")
        until(lambda: not client.llen("rq:queue:sayso-resume"))
    assert stack.ask().finish() == []
    assert (owned.exists(), thread.ran, thread.status) == (False, [], "waiting")
    approve_and_check(stack, thread)


def test_old_and_new_workers_side_by_side_run_nothing_unseen_and_strand_nothing(launch):
    stack = launch()
    stack.start("worker", env={"SAYSO_APP": f"{__name__}:newer"})
    threads, pressed = [stack.ask(RESTART) for _ in range(6)] + [stack.ask(use("added")) for _ in range(4)], set()

    def approve_whatever_asks():
        for card in (card for thread in threads for card in thread.cards):
            if (button := buttons(card.blocks).get("Approve")) and button["value"] not in pressed:
                pressed.add(button["value"])
                stack.A.click(card, button)
        return all(thread.status == "finished" for thread in threads)

    until(approve_whatever_asks, timeout=90)
    code = {"restart": agent.tools["restart"], "restart harder": newer.tools["restart"], "added": newer.tools["added"]}
    approved = """SELECT body FROM sayso_versions JOIN sayso_decisions USING (call_id, digest)
                  WHERE call_id = %s ORDER BY number DESC"""
    for entry in stack.ledger:
        assert code[entry["tool"]].fingerprint in stack.sql(approved, entry["key"])[0][0]
    assert all(len(thread.ran) == 1 or "no such tool" in thread.told[0] for thread in threads)
