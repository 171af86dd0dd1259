"""Under load: a slow model, Slack's real rate limits, several workers; and storage and start-up."""

import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from statistics import median, quantiles

from benchmarks.compare import peer
from benchmarks.rig import REPLY, instant_model, new_rig, sayso, timed
from tests.harness.cast import APPROVALS
from tests.harness.waiting import until

CLICKS = 100


def p99(values):
    return quantiles(values, n=100, method="inclusive")[-1]


def click_all(contestant, waiting):
    """Gives each click's time to its acknowledgement and to its tool."""
    clicked, acks = {}, []
    for service, card in waiting:
        clicked[service] = time.monotonic()
        acks.append(timed(contestant.approver.click, card, "Approve"))
        time.sleep(0.05)
    until(lambda: clicked.keys() <= contestant.started().keys())
    started = contestant.started()
    return acks, [(started[service] - moment) * 1000 for service, moment in clicked.items()]


def cards(contestant, count):
    return [(service, contestant.card(request)) for service, request in (contestant.ask() for _ in range(count))]


def slow_model(rig):
    slow, in_flight, peak = threading.Event(), [], [0]

    def script(conversation):
        if slow.is_set():
            in_flight.append(None)
            peak[0] = max(peak[0], len(in_flight))
            time.sleep(2)
            in_flight.pop()
        return instant_model(conversation)

    contestant = sayso(rig, script=script)
    _, idle = click_all(contestant, cards(contestant, CLICKS))
    waiting = cards(contestant, CLICKS)
    slow.set()
    mentions = [timed(contestant.ask) for _ in range(500)]
    acks, loaded = click_all(contestant, waiting)
    backlog = contestant.sql("SELECT count(*) FROM sayso_runs WHERE turn = 0").fetchone()[0]
    connections = sum(
        one.raddr.port == rig.postgres.port for one in contestant.process(1).net_connections() if one.raddr
    )
    print(f"Click to tool, p99: idle {p99(idle):.0f} ms, with 500 runs on a 2 s model {p99(loaded):.0f} ms")
    print(f"  {backlog} of them had not had their turn at the last click; slowest ack {max(acks + mentions):.0f} ms")
    print(
        f"  {peak[0]} at the model at once; the worker has {contestant.megabytes[1]} MB and {connections} connections"
    )
    contestant.stop()


def rate_limits(rig):
    contestant, started = sayso(rig, rate_limits=True), time.monotonic()
    asked = [contestant.ask() for _ in range(200)]
    elsewhere = timed(lambda: contestant.card(contestant.ask(channel=APPROVALS)[1]))
    first = [(service, contestant.posted(request, lambda one: one.buttons, 300)) for service, request in asked[:3]]
    _, to_tool = click_all(contestant, first)
    for _, request in asked[3:]:
        contestant.posted(request, lambda one: one.buttons, 300)
    posted = sum(one.text.startswith(("Approval needed", "Done")) for one in contestant.workspace.messages.values())
    print(f"200 cards in one channel: {posted - 1} posted in {time.monotonic() - started:.0f} s")
    print(f"  a card elsewhere took {elsewhere:.0f} ms, and the slowest of 3 approved tools {max(to_tool):.0f} ms")
    contestant.stop()


def storage(rig):
    for contestant in (sayso(rig), peer(rig, "LangGraph", env={"DURABILITY": "async"})):
        thread, sizes = contestant.requester.write("C0OPS", "An incident").ts, []
        for _ in range(2):
            for _ in range(50):
                contestant.cycle(thread)
            tables = contestant.sql("SELECT relname FROM pg_stat_user_tables").fetchall()
            rows = (f"SELECT coalesce(sum(pg_column_size(t)), 0) FROM {table} t" for (table,) in tables)
            sizes.append(sum(contestant.sql(query).fetchone()[0] for query in rows) // 1000)
        print(f"{contestant.name} stores {sizes[0]} KB after 50 approvals in one thread, and {sizes[1]} KB after 100")
        contestant.stop()


def sharing(rig):
    contestant = sayso(rig, roles=("web", "worker", "worker", "worker"))
    for _, request in [contestant.ask() for _ in range(150)]:
        contestant.approver.click(contestant.card(request), "Approve")
        contestant.posted(request, lambda one: one.text.startswith(REPLY))
    shares = Counter(line.split()[2] for line in contestant.ledger.read_text().splitlines())
    print(f"Three workers ran {sorted(shares.values())} of 150 tools")
    contestant.stop()


def start_up(_):
    help_text, agent = (
        [Path(sys.executable).with_name("sayso"), "--help"],
        [sys.executable, "-c", "from sayso import Agent"],
    )
    for label, argv in (("sayso --help", help_text), ("from sayso import Agent", agent)):
        times = [timed(subprocess.run, argv, capture_output=True, check=True) for _ in range(9)]
        print(f"{label}: {median(times):.0f} ms")


if __name__ == "__main__":
    with new_rig() as shared:
        for part in (start_up, slow_model, sharing, storage, rate_limits):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(shared)
