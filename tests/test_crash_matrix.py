"""SIGKILL before and after every commit, enqueue, Slack post, model call and tool call, for each kind of pause."""

from collections import Counter
from contextlib import closing, suppress

import pytest

from sayso.bot.views.card import card
from sayso.client import ApiError, Unreachable
from sayso.jobs.store.database import Database
from sayso.jobs.store.runs import Store
from sayso.sandbox.transport import NotAcknowledged
from sayso.sandbox.workspace import buttons
from tests.harness import faults
from tests.harness.cast import LEAD, OPS
from tests.harness.thread import FINAL_WORDS, call_id, use
from tests.harness.waiting import until

APP = "tests.test_pauses:agent"
PAUSES = {
    "approval": lambda _: use("restart", service="web"),
    "client": lambda _: use("locate", device="laptop"),
    "question": lambda _: use("ask_human", question="Go?", choices=["Yes"]),
    "event": lambda stack: use("deploy", commit=stack.plan()),
    "midway": lambda _: use("read_table"),
    "sub-agent": lambda stack: use("dba", task=stack.plan(use("kill_query", pid=1))),
    "review": lambda _: use("restart", service="web"),
}


class World:
    """Restarts whatever died. Slack resends, people click again, and clients try again, as real ones do."""

    def __init__(self, stack):
        self.stack, self.crashes = stack, 0
        stack.flag("crash_at").touch()
        self.client = stack.client("--tool", "locate", "--event", "*", "--channel", OPS)
        stack.flag("points").write_text("")
        stack.start(before=faults.crash_points)

    def play(self, crash_at, story):
        self.stack.flag("crash_at").write_text(crash_at)
        self.stack.flag("points").write_text("")

        def tick():
            for role in ("web", "worker"):
                if not self.stack.running(role):
                    self.crashes += 1
                    self.stack.start(role, before=faults.crash_points)
            with suppress(NotAcknowledged, Unreachable, ApiError):
                return next(story) and not self.stack.sql("SELECT 1 FROM sayso_tasks")
            return False

        try:
            until(tick)
        except TimeoutError:
            tables = {
                name: self.stack.sql(f"SELECT * FROM sayso_{name}")[-2:]
                for name in ("tasks", "outbox", "calls", "runs")
            }
            pytest.fail(f"Stranded after a crash {crash_at}: {tables}")
        return Counter(self.stack.flag("points").read_text().splitlines())


class Mention:
    def __init__(self, world, pause):
        self.world, self.stack, self.acknowledged, self.pressed = world, world.stack, False, set()
        text = "for review" if pause == "review" else ""
        self.thread = self.stack.ask(PAUSES[pause](self.stack), text=text, announce=False)

    def __next__(self):
        if not self.acknowledged:
            self.stack.R.announce(self.thread.message)
            self.acknowledged = True
        for message in self.thread.cards:
            seat = self.stack.sandbox.seat(LEAD) if "→ dba" in message.words else self.stack.A
            for label, button in buttons(message.blocks).items():
                if label in ("Approve", "Yes") and button["value"] not in self.pressed:
                    seat.click(message, button)
                    self.pressed.add(button["value"])
        waiting = "SELECT id, kind, event FROM sayso_calls WHERE status = 'waiting' AND deadline IS NOT NULL"
        for call, kind, event in self.stack.sql(waiting):
            if kind == "client":
                self.world.client.result(call, {"room": 1})
            elif kind == "event":
                self.world.client.post_event(event, key="once")
        return self.thread.status not in ("running", "waiting")

    def check(self):
        writes = [entry for entry in self.thread.entries if entry["tool"] != "read_table"]
        assert len(writes) <= 1
        assert all(entry["approvers"] for entry in writes)
        assert [post.words for post in self.thread.posts].count(FINAL_WORDS) == 1
        (told,) = self.thread.told
        is_unknown = any("unknown" in one.text for one in self.thread.cards)
        assert is_unknown or "not run" not in told
        return self.thread.cards, writes


class Outside:
    def __init__(self, world):
        self.world, self.stack, self.key, self.runs = world, world.stack, world.stack.plan(), 0

    def __next__(self):
        client = self.world.client
        self.call = client.ask(self.key, "scale", {"replicas": 1})
        cards = [one for one in self.stack.cards_in(OPS) if self.call.id in one.words]
        if self.call.status == "waiting" and cards:
            self.stack.A.click(cards[0], "Approve")
        elif self.call.status == "approved":
            client.claim(self.call.id, "scale", self.call.args, timeout=2)
            self.runs += 1
        elif self.call.status == "running" and self.runs:
            client.result(self.call.id, "scaled")
        return self.call.ended_at

    def check(self):
        assert self.runs <= 1
        return [one for one in self.stack.cards_in(OPS) if self.call.id in one.words], [None] * self.runs


def check_cards(store, cards, effects):
    """One card for each call, showing what Postgres holds; and a write said to have succeeded took effect."""
    assert len({call_id(message) for message in cards}) == len(cards)
    for message in cards:
        state = store.load(call_id(message))
        call = state.calls[call_id(message)]
        assert message.blocks == card(state, call, {})["blocks"]
        assert call.status in ("succeeded", "unknown")
        assert effects or call.status == "unknown" or call.read_only


def case(pause, kind):
    return pytest.param(pause, kind, marks=[] if pause == "approval" else [pytest.mark.slow])


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("pause", "side"), [case(one, side) for one in (*PAUSES, "outside") for side in ("before", "after")]
)
def test_after_any_crash_the_tool_ran_at_most_once_the_run_ends_and_the_cards_are_true(launch, pause, side):
    world = World(stack := launch(APP, roles=()))

    def play(crash_at):
        story = Outside(world) if pause == "outside" else Mention(world, pause)
        passed = world.play(crash_at, story)
        check_cards(store, *story.check())
        return passed

    with closing(Database(stack.database_url)) as database:
        store = Store(database)
        points = [f"{point} {n + 1}" for point, count in play("").items() for n in range(count) if side in point]
        for point in points:
            print(point)
            play(point)
    print(f"CRASHES {pause} {side}: {world.crashes} of {len(points)} points")
    # The sweeps add commits that vary from one play to the next, so some of the last points are not reached.
    assert world.crashes >= len(points) / 2 >= 5
    assert stack.cli("audit", "verify").code == 0
