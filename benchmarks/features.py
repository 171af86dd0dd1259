"""Every other feature, through the interface that users call, on a small and a large input."""

import asyncio
import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import mcp

from benchmarks.rig import new_rig, sayso, timed
from sayso import Agent, Allow, Ask, McpServer
from sayso.client import Client
from sayso.gate import Gate
from sayso.sandbox.model import Move, Use
from tests.harness.cast import OPS
from tests.harness.mcp import PODS
from tests.harness.waiting import until

UPSTREAM = [*PODS, "${BENCH_FOLDER}"]
ops = Agent("ops", model="instant", approvers="U0A", channel=OPS)
ops.mcp(McpServer("pods", UPSTREAM, read_only="pods_get"))
CEL = [Allow(when=f"has(args.team) && args.team == 'team{number}'") for number in range(50)]
agents = [
    ops,
    *(
        Agent(name, approvers="U0A", channel=OPS, rules=rules)
        for name, rules in {
            "open": [Allow()],
            "cel1": [CEL[0], Allow()],
            "cel50": [*CEL, Allow()],
            "asks": [Ask()],
        }.items()
    ),
]
keys = map(str, itertools.count())


def script(conversation):
    """The request is the number of MCP calls to make."""
    if conversation.results or conversation.request == "0":
        return Move("Done.")
    return Move(uses=tuple(Use("pods_get", {"name": f"p{n}"}) for n in range(int(conversation.request))))


def row(label, sizes, action, repeats=9):
    """An action that returns a float has timed the part that counts itself."""

    def once(size):
        started, own = time.perf_counter(), action(size)
        return own if isinstance(own, float) else (time.perf_counter() - started) * 1000

    cells = [f"{name}: {median([once(size) for _ in range(repeats + 1)][1:]):.0f}" for name, size in sizes.items()]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def records(size):
    return {"rows": [{"id": n, "name": f"row {n}", "tags": ["a", "b"]} for n in range(size // 45)]}


def through_slack(bench, client):
    def card(args):
        call = client.ask(next(keys), "tool", args, agent="asks", schema={"type": "object"})
        return until(lambda: [one for one in list(bench.workspace.messages.values())[-3:] if call.id in one.words])[0]

    def edit(count):
        posted = card({f"field{n}": f"value {n}" for n in range(count)})
        return timed(lambda: (bench.approver.click(posted, "Edit"), bench.approver.submit({"field0": '"new"'})))

    row("Edit: open and submit", {"3 arguments": 3, "80": 80}, edit)
    row(
        "Review: open",
        {"10 KB": 10_000, "900 KB": 900_000},
        lambda size: timed(bench.approver.click, card(records(size)), "Review"),
        3,
    )


def through_http(bench, client):
    sizes = {"100 B": 100, "900 KB": 900_000}

    def outside(size):
        call = client.ask(next(keys), "tool", args := records(size), agent="open")
        client.result(client.claim(call.id, "tool", args).id, "done")

    def run(calls):
        return client.run(client.start(str(calls)).id, wait=60).id

    row("API: ask, claim and report", sizes, outside, 5)
    for size_name, size in {"100 B": 100, "100 KB": 100_000}.items():
        rules = {"1 rule": "cel1", "50": "cel50"}
        row(
            f"CEL: ask with {size_name}",
            rules,
            lambda agent, size=size: client.ask(next(keys), "tool", records(size), agent=agent),
            5,
        )
    gate = Gate("open", client=client)(lambda text: None)
    row("Python: a gated function that a rule allows", sizes, lambda size: gate("x" * size), 5)
    row("MCP: a run over HTTP, to its end", {"no call": 0, "50 calls": 50}, run, 5)
    row("Event stream: replay", {"2 events": run(0), "152": run(50)}, lambda run_id: list(client.events(run_id)))
    row("API: list", {"1 run's calls": run(1), "50": run(50)}, lambda run_id: list(client.calls(run=run_id)))
    bench.env |= {"SAYSO_URL": bench.url, "SAYSO_TOKEN": bench.token()}

    def hook(size):
        event = {"session_id": "s", "tool_use_id": next(keys), "hook_event_name": "PreToolUse", "tool_name": "Write"}
        bench.cli(
            "hook", "claude-code", "--agent", "open", input=json.dumps(event | {"tool_input": {"text": "x" * size}})
        )

    row("`sayso hook claude-code`, allowed", sizes, hook, 3)


async def through_gateway(bench):
    argv = ["-m", "sayso", "mcp", "--agent", "open", *PODS, bench.env["BENCH_FOLDER"]]
    async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=argv, env=bench.env)) as client:
        loop = asyncio.get_running_loop()

        def call(size):
            request = client.call_tool("pods.get", {"name": "p", "data": "x" * size})
            assert not asyncio.run_coroutine_threadsafe(request, loop).result().is_error

        await asyncio.to_thread(row, "Gateway: a call that a rule allows", {"100 B": 100, "900 KB": 900_000}, call, 5)


def webhooks_and_audit(rig):
    received = []

    class Receiver(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hooks = {
        "SAYSO_WEBHOOK_URLS": f"http://127.0.0.1:{server.server_port}",
        "SAYSO_WEBHOOK_SECRET": "whsec_" + "abcd" * 8,
    }
    bench = start(rig, hooks)
    client = Client(bench.url, bench.token())

    def deliver(calls):
        expected = len(received) + 4 * calls
        for _ in range(calls):
            client.withdraw(client.ask(next(keys), "tool", records(500), agent="open").id)
        until(lambda: len(received) >= expected, 120)

    def audit(*argv):
        (events,) = bench.sql("SELECT count(*) FROM sayso_events").fetchone()
        return f"{events:,} events: {timed(bench.cli, 'audit', *argv, stdout=subprocess.DEVNULL):.0f}"

    deliver(5)
    few = [audit("export"), audit("verify")]
    row("Webhooks: calls asked and withdrawn, until delivered", {"4 events": 1, "2,000": 500}, deliver, 2)
    for label, small in zip(("export", "verify"), few, strict=True):
        print(f"| `sayso audit {label}` | {small} | {audit(label)} |")


def start(rig, env=None):
    folder = rig.stack.enter_context(tempfile.TemporaryDirectory())
    return sayso(rig, "benchmarks.features:agents", script=script, env={"BENCH_FOLDER": folder, **(env or {})})


def main():
    print("| ms, median | Small | Large |\n|---|---|---|")
    with new_rig() as rig:
        bench = start(rig)
        client = Client(bench.url, bench.token())
        through_slack(bench, client)
        through_http(bench, client)
        asyncio.run(through_gateway(bench))
        bench.stop()
        webhooks_and_audit(rig)


if __name__ == "__main__":
    main()
