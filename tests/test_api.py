"""The HTTP API, its client, its commands and its webhooks."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from standardwebhooks import Webhook

from sayso import Agent, Context
from sayso.client import ApiError, Client
from sayso.sandbox.workspace import SlackError
from tests.harness.cast import APPROVALS, GUEST, OPS, PRIVATE, A, B, R, X
from tests.harness.ledger import note
from tests.harness.thread import FINAL_WORDS, call_id, digest, use
from tests.harness.waiting import until

agent = Agent("ops", model="scripted", approvers="@sre", channel=OPS)
RESTART = use("restart", service="web")
WEBHOOK_SECRET = "whsec_" + "c2VjcmV0" * 4


@agent.tool
def restart(service: str, ctx: Context) -> str:
    return note(ctx, "restart", service=service)


def status_of(action, *args, **options):
    with pytest.raises(ApiError) as raised:
        action(*args, **options)
    return raised.value.status


def first_call(client, run):
    return until(lambda: list(client.calls("waiting", run.id)))[0]


def test_a_run_gets_a_thread_and_a_repeated_alert_joins_it(stack):
    client, request = stack.client(), stack.plan(RESTART)
    with ThreadPoolExecutor() as pool:
        (run_id,) = {run.id for run in pool.map(lambda _: client.start(request, key="alert-1"), range(4))}
    assert stack.client().start(stack.plan(), key="alert-1").id != run_id
    card = stack.card_of(first_call(client, client.run(run_id)).id)
    assert "token:robot" in card.words
    stack.R.click(card, "Approve")
    run = client.run(run_id, wait=25)
    assert (run.status, run.output, run.key, card.thread_ts) == ("finished", FINAL_WORDS, "alert-1", run.thread)
    assert request in stack.workspace.messages[OPS, run.thread].words
    following = client.run(client.start(again := stack.plan(), follows=run_id).id, wait=25)
    assert (following.thread, "restart is done" in str(stack.plans[again].seen)) == (run.thread, True)


def test_without_a_valid_token_nothing_answers(stack):
    revoked, widened = stack.token(), stack.token()
    listed = json.loads(stack.cli("token", "list", "--json").out)
    assert stack.cli("token", "revoke", listed[-2]["id"]).code == 0
    stack.sql("UPDATE sayso_tokens SET slack_user = %s WHERE id = %s", A, listed[-1]["id"])
    assert widened not in str(stack.sql("SELECT * FROM sayso_tokens"))
    for header in ("", "Bearer nope", f"Bearer {revoked}", f"Bearer {widened}", f"Basic {stack.token()}"):
        response = httpx2.post(f"{stack.url}/v1/runs", content="{", headers={"Authorization": header})
        assert response.status_code == 401


def test_a_programs_token_sees_only_its_own_and_never_decides(stack):
    client, other = stack.client("--owner", A), stack.client()
    run = client.start(stack.plan(RESTART))
    call = first_call(client, run)
    assert status_of(client.decide, call.id, "approve", call.digest) == 403
    assert [status_of(other.call, call.id), status_of(other.run, run.id), status_of(other.cancel, run.id)] == [403] * 3
    assert list(other.calls()) == list(other.calls(run=run.id)) == list(other.runs()) == []
    assert status_of(client.result, call.id, "done") == status_of(client.claim, call.id, call.tool, call.args) == 409
    assert status_of(stack.client("--user", A).decide, call.id, "approve", call.digest) == 403
    assert (client.cancel(run.id).status, client.call(call.id).status) == ("cancelled", "cancelled")
    assert status_of(client.cancel, run.id) == 409


def test_a_token_posts_only_where_it_may(stack):
    assert status_of(stack.client().start, "hello", channel=APPROVALS) == 403
    assert status_of(stack.client().start, "hello", agent="nobody") == 422
    assert stack.client("--channel", APPROVALS).start(stack.plan(), channel=APPROVALS).channel == APPROVALS


def test_a_persons_token_decides_as_that_person(stack):
    thread, hidden = stack.ask(RESTART), stack.ask(RESTART, channel=PRIVATE)
    card, approver = thread.card(), stack.client("--user", B)
    waiting = [call.id for call in approver.calls("waiting")]
    assert (call_id(card) in waiting, call_id(hidden.card()) in waiting) == (True, False)
    assert status_of(approver.call, call_id(hidden.card())) == 403
    for user in (X, R):
        assert status_of(stack.client("--user", user).decide, call_id(card), "approve", digest(card)) == 403
    assert status_of(approver.decide, call_id(card), "approve", "0" * 64) == 409
    assert status_of(approver.decide, call_id(card), "edit", digest(card), args={"service": 1}) == 422
    approver.decide(call_id(card), "edit", seen := digest(card), args={"service": "db"})
    thread.finish()
    assert [(entry["args"], entry["approvers"]) for entry in thread.entries] == [({"service": "db"}, [B])]
    assert status_of(approver.decide, call_id(card), "approve", seen) == 409
    assert "Guests cannot" in stack.cli("token", "create", "guest", "--user", GUEST).err


def test_lists_are_paged(stack):
    token = stack.token()
    with Client(stack.url, token) as client:
        runs = [client.start(stack.plan(RESTART)) for _ in range(3)]
        calls = sorted((first_call(client, run).id for run in runs), reverse=True)
    http = {"headers": {"Authorization": f"Bearer {token}"}}
    first = httpx2.get(f"{stack.url}/v1/calls?status=waiting&run=&limit=2", **http).json()
    second = httpx2.get(f"{stack.url}/v1/calls?limit=2&cursor={first['next']}", **http).json()
    assert ([item["id"] for item in first["items"] + second["items"]], second["next"]) == (calls, None)


def test_the_event_stream_resumes_from_the_last_id_and_through_a_restart(launch):
    stack = launch()
    client = stack.client()
    run = client.start(stack.plan(RESTART))
    stream, seen = client.events(run.id), []
    while not seen or seen[-1].type != "call.asked":
        seen.append(next(stream))
    card = stack.card_of(seen[-1].call)
    stack.deploy()
    stack.A.click(card, "Approve")
    seen += stream
    assert [event.id for event in seen] == list(range(1, len(seen) + 1))
    assert [event.type for event in seen][-3:] == ["call.started", "call.succeeded", "run.finished"]
    assert list(client.events(run.id, after=3)) == seen[3:]
    assert list(client.events(run.id, after=len(seen))) == []


def test_a_team_decides_from_the_terminal_while_slack_is_down(launch):
    def down(_method, _args, _call):
        raise SlackError("service_unavailable")

    stack = launch()
    robot, approver = ({"SAYSO_URL": stack.url, "SAYSO_TOKEN": stack.token(*how)} for how in ((), ("--user", A)))
    stack.fault = down
    stack.deploy()
    assert "Add --vouch" in stack.cli("token", "create", "late", "--user", B).err
    latecomer = {"SAYSO_URL": stack.url, "SAYSO_TOKEN": stack.token("--user", B, "--vouch", "@sre")}
    running = stack.spawn("run", request := stack.plan([RESTART, use("restart", service="db")]), env=robot)
    web, db = (row[0] for row in until(lambda: stack.sql("SELECT id FROM sayso_calls ORDER BY position")))
    assert stack.cli("approve", web, env=approver, stdin="n\n").code == 1
    assert "not the call's digest" in stack.cli("approve", web, "--digest", "0" * 12, env=approver).err
    assert "cannot decide" in stack.cli("approve", web, env=robot, stdin="y\n").err
    assert "| web" in stack.cli("approve", web, env=approver, stdin="y\n").out
    stack.cli("deny", db, "--reason", "not the database", env=latecomer)
    finished = running.finish()
    assert (finished.code, finished.out, len(stack.ledger)) == (0, f"{FINAL_WORDS}\n", 1)
    assert "not the database" in stack.plans[request].seen[-1].results[0][1]


def test_webhooks_are_signed_retried_and_recorded(launch):
    received, refused = [], set()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            event = Webhook(WEBHOOK_SECRET).verify(body, dict(self.headers))
            fails = event["type"] == "call.approved" and self.headers["webhook-id"] not in refused
            (refused.add(self.headers["webhook-id"]) if fails else received.append(event))
            self.send_response_only(500 if fails else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/hush"
        stack = launch(env={"SAYSO_WEBHOOK_URLS": url, "SAYSO_WEBHOOK_SECRET": WEBHOOK_SECRET})
        client = stack.client()
        call = first_call(client, client.start(stack.plan(RESTART), key="alert:7"))
        stack.A.click(stack.card_of(call.id), "Approve")
        until(lambda: len(received) == 7 and not stack.sql("SELECT 1 FROM sayso_webhooks WHERE due_at IS NOT NULL"))
        server.shutdown()
    (approved,) = (event["data"] for event in received if event["type"] == "call.approved")
    assert (approved["call"], approved["actor"], approved["key"]) == (call.id, A, "alert:7")
    recorded = stack.cli("webhooks", "--json").out
    (retried,) = (one["attempts"] for one in json.loads(recorded) if one["type"] == "call.approved")
    assert [attempt["answer"] for attempt in retried] == ["HTTP 500", "HTTP 204"]
    assert ('"web"' in json.dumps(received), "hush" in recorded) == (False, False)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"input": ', 400, "not valid JSON"),
        (b'{"input": "a", "input": "b"}', 400, "appears twice"),
        (b"\xff\xfe", 400, "not valid JSON"),
        (b"[" * 100_000, 400, "nested more than"),
        (b'{"input": "a", "agnet": "ops"}', 422, "agnet: Extra inputs"),
        (b'{"input": "\\ud800"}', 422, "input: "),
        (b'{"input": "a", "key": "\\u0000"}', 422, "key: "),
        (b" " * 4_000_001, 413, "larger than the limit"),
    ],
    ids=range(8),
)
def test_bad_input_gets_a_4xx_that_names_the_cause(stack, body, status, cause):
    response = httpx2.post(f"{stack.url}/v1/runs", content=body, headers={"Authorization": f"Bearer {stack.token()}"})
    assert (response.status_code, cause in response.json()["error"]) == (status, True)
