"""Approvals through two web and three worker processes, with duplicate clicks, kills and Redis flushes.

`python -m benchmarks.soak [APPROVALS]`. What ran is counted from the tool's own ledger.
"""

import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import redis

from benchmarks.rig import REPLY, new_rig, sayso
from sayso.local.process import free_port
from sayso.sandbox.transport import NotAcknowledged
from sayso.sandbox.workspace import buttons
from tests.harness import cast

IN_FLIGHT = 120
PATIENCE = 120


class Soak:
    """One web and one worker process are never killed, so that their memory can be followed."""

    def __init__(self, rig):
        self.sayso, self.random, self.done = sayso(rig, roles=()), random.Random(1), threading.Event()
        ports = [free_port(), free_port()]
        self.urls = [f"http://127.0.0.1:{port}/slack/events" for port in ports]
        self.roles = [("web", ports[0]), ("worker", 0), ("web", ports[1]), ("worker", 0), ("worker", 0)]
        self.children = [self.spawn(*role) for role in self.roles]
        self.faults, self.memory = Counter(), []

    def spawn(self, role, port):
        return self.sayso.spawn("sayso", role, env={"PORT": str(port)})

    def disturb(self):
        order, victims = random.Random(2), []
        while not self.done.wait(order.uniform(0.5, 2)):
            victims = victims or order.sample(["redis", 2, 3, 4], 4)
            if (victim := victims.pop()) == "redis":
                redis.Redis.from_url(self.sayso.redis.url).flushall()
                self.faults["flushes"] += 1
            else:
                self.children[victim].kill()
                self.children[victim] = self.spawn(*self.roles[victim])
                self.faults["kills"] += 1
            self.memory.append(
                [psutil.Process(child.process.pid).memory_info().rss // 10**6 for child in self.children[:2]]
            )

    def acknowledged(self, action):
        """Slack sends again, or the person clicks again, until some web process has answered."""
        while True:
            self.sayso.workspace.events_url = self.random.choice(self.urls)
            with suppress(NotAcknowledged):
                return action()

    def post(self, request, wanted):
        thread, deadline = self.sayso.workspace.threads[request.channel, request.ts], time.monotonic() + PATIENCE
        while not (found := [one for one in thread[1:] if wanted(one)]) and time.monotonic() < deadline:
            time.sleep(0.1)
        return found[0] if found else None

    def one(self, number):
        """Every eleventh call gets only a bystander's approval, and is then withdrawn."""
        requester, service, approved = self.sayso.requester, f"service{number}", number % 11 != 10
        request = requester.write(cast.OPS, f"@sayso restart {service}")
        self.acknowledged(lambda: requester.announce(request))
        if (card := self.post(request, lambda one: "Approve" in one.buttons)) is None:
            return service, approved, "lost"
        pressable, seat = buttons(card.blocks), self.sayso.approver if approved else self.sayso.sandbox.seat(cast.X)
        for _ in range(2):
            self.acknowledged(lambda: seat.click(card, pressable["Approve"]))
        if not approved:
            self.acknowledged(lambda: requester.click(card, pressable["Withdraw"]))
        replied = self.post(request, lambda one: one.text.startswith(REPLY))
        ended = self.post(request, lambda one: one is card and one.text.startswith(("Done", "Outcome", "Cancelled")))
        return service, approved, card.text.partition(":")[0] if replied and ended else "lost"


def soak(approvals):
    with new_rig() as rig, ThreadPoolExecutor(IN_FLIGHT + 1) as pool:
        trial, started = Soak(rig), time.monotonic()
        disturbing = pool.submit(trial.disturb)
        try:
            outcomes = list(pool.map(trial.one, range(approvals * 11 // 10)))
        finally:
            trial.done.set()
        disturbing.result()
        ran = Counter(line.split()[0] for line in trial.sayso.ledger.read_text().splitlines())
    return {
        "approvals": sum(approved for _, approved, _ in outcomes),
        "repeated": sum(count > 1 for count in ran.values()),
        "unapproved": sum(service in ran for service, approved, _ in outcomes if not approved),
        "lost": sum(
            end == "lost" or (approved and end != "Outcome unknown" and service not in ran)
            for service, approved, end in outcomes
        ),
        "unknown": sum(end == "Outcome unknown" for *_, end in outcomes),
        **trial.faults,
        "seconds": round(time.monotonic() - started),
        "web and worker MB, by quarter": [trial.memory[(len(trial.memory) - 1) * n // 4] for n in (1, 2, 3, 4)],
    }


if __name__ == "__main__":
    counts = soak(int(sys.argv[1]) if sys.argv[1:] else 10_000)
    print(*(f"{name}: {value}" for name, value in counts.items()), sep="\n")
    sys.exit(any(counts[name] for name in ("repeated", "unapproved", "lost")))
