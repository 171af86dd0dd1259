"""One Postgres server, and for each contestant a database, a Redis, a sandbox and its own processes."""

import ctypes
import itertools
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg

from sayso.jobs.store.database import Database
from sayso.jobs.store.migrations import migrate
from sayso.local.process import Child, accepts, free_port
from sayso.local.servers import Postgres, Redis
from sayso.sandbox.model import Move, Use
from sayso.sandbox.server import Sandbox
from sayso.sandbox.workspace import BOT_USER
from tests.harness import cast

ROOT = Path(__file__).parent.parent
REPLY = "Restarted."
# After the reply has landed, a worker may still be saving. That counts towards its cycle.
SETTLE = 0.03
_libc = ctypes.CDLL(None)


@dataclass(frozen=True)
class Cycle:
    """In milliseconds."""

    cpu: float
    click_to_tool: float
    postgres_cpu: float
    redis_cpu: float


def cpu_ms(pids):
    """From each process's CPU clock, which is exact where /proc counts in ticks."""
    total, clock = 0.0, ctypes.c_int()
    for pid in pids:
        if _libc.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
            with suppress(OSError):
                total += time.clock_gettime(clock.value)
    return total * 1000


def timed(action, *args, **options):
    started = time.perf_counter()
    action(*args, **options)
    return (time.perf_counter() - started) * 1000


def instant_model(conversation):
    """Proposes one call, then replies at the length of the request."""
    name, _, padding = conversation.request.partition("restart ")[2].partition(" ")
    if conversation.results:
        return Move(f"{REPLY} {padding}")
    return Move(uses=(Use("restart", {"service": name, "replicas": 3}),))


class Rig:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.postgres = Postgres(folder)
        self.postgres.start()
        stack.callback(self.postgres.stop)

    def database(self, name):
        with psycopg.connect(self.postgres.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.postgres.url.rpartition('/')[0]}/{name}"


@contextmanager
def new_rig():
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder, ExitStack() as stack:
        yield Rig(Path(folder), stack)


class Contestant:
    def __init__(self, rig, name, *, script=instant_model, rate_limits=False, env=None):
        self.name, self.rig, self.children = name, rig, []
        self.key = f"bench_{secrets.token_hex(4)}"
        (folder := rig.folder / self.key).mkdir()
        self.folder, self._numbers = folder, itertools.count()
        self.sandbox = rig.stack.enter_context(Sandbox(cast.workspace(), script, rate_limits=rate_limits))
        self.workspace = self.sandbox.workspace
        self.requester, self.approver = self.sandbox.seat(cast.R), self.sandbox.seat(cast.A)
        self.redis = Redis(folder)
        self.redis.start()
        rig.stack.callback(self.redis.stop)
        self.ledger = folder / "ledger"
        self.ledger.touch()
        self.env = {
            "PATH": os.environ["PATH"],
            "BENCH_LEDGER": str(self.ledger),
            "DATABASE_URL": rig.database(self.key),
            "REDIS_URL": self.redis.url,
            "OPENAI_API_KEY": "none",
            **self.sandbox.slack_settings(free_port()),
            **self.sandbox.model_settings(),
            **(env or {}),
        }
        self.url = f"http://127.0.0.1:{self.env['PORT']}"
        self.sql = rig.stack.enter_context(psycopg.connect(self.env["DATABASE_URL"], autocommit=True)).execute

    def spawn(self, *argv, python=sys.executable, env=None):
        log = self.folder / f"{argv[-1]}-{next(self._numbers)}.log"
        child = Child([python, "-m", *argv], log, env=self.env | (env or {}), cwd=ROOT)
        self.rig.stack.callback(child.kill)
        self.children.append(child)
        child.wait_until(lambda: ".ready" in log.read_text())
        if argv[-1] == "web":
            child.wait_until(lambda: accepts(int((self.env | (env or {}))["PORT"])))
        return child

    def posted(self, request, wanted, timeout=60):
        thread = self.workspace.threads[request.channel, request.thread_ts or request.ts]

        def find():
            since = itertools.takewhile(lambda one: one is not request, reversed(thread))
            return next((one for one in since if one.user == BOT_USER and wanted(one)), None)

        return self.workspace.wait(find, timeout)

    def ask(self, thread_ts=None, padding="", channel=cast.OPS):
        service = f"service{next(self._numbers)}"
        return service, self.requester.say(channel, f"@sayso restart {service} {padding}", thread_ts)

    def card(self, request):
        return self.posted(request, lambda one: "Approve" in one.buttons)

    def started(self):
        return {service: float(moment) for service, moment, _ in map(str.split, self.ledger.read_text().splitlines())}

    def cycle(self, thread_ts=None, padding=""):
        """Mention, model, card, click, tool, card update, model, reply."""
        backends = self.sql(
            "SELECT pid FROM pg_stat_activity WHERE datname = %s AND pid <> pg_backend_pid()", [self.key]
        )
        groups = [self.pids, [pid for (pid,) in backends], [self.redis.child.process.pid]]
        before = list(map(cpu_ms, groups))
        service, request = self.ask(thread_ts, padding)
        card = self.card(request)
        time.sleep(SETTLE)
        clicked = time.monotonic()
        self.approver.click(card, "Approve")
        self.posted(request, lambda one: one.text.startswith(REPLY))
        self.workspace.wait(lambda: card.text.startswith("Done"))
        time.sleep(SETTLE)
        own, postgres, redis = (max(0, cpu_ms(pids) - was) for pids, was in zip(groups, before, strict=True))
        return Cycle(own, (self.started()[service] - clicked) * 1000, postgres, redis)

    def token(self, *options):
        return self.cli("token", "create", "bench", *options).strip()

    def cli(self, *argv, **options):
        options = {"stdout": subprocess.PIPE, "text": True} | options
        return subprocess.run(
            [sys.executable, "-m", "sayso", *argv], env=self.env, cwd=ROOT, check=True, **options
        ).stdout

    def process(self, number):
        return psutil.Process(self.pids[number])

    def stop(self):
        for child in self.children:
            child.kill()

    @property
    def pids(self):
        return [child.process.pid for child in self.children if child.alive]

    @property
    def megabytes(self):
        return [round(psutil.Process(pid).memory_info().rss / 1e6) for pid in self.pids]


def sayso(rig, app="benchmarks.app:agent", roles=("web", "worker"), **options):
    contestant = Contestant(rig, "Sayso", **options)
    contestant.env |= {"SAYSO_APP": app, "SAYSO_SECRET_KEY": secrets.token_hex(16)}
    with closing(Database(contestant.env["DATABASE_URL"])) as database:
        migrate(database)
    for role in roles:
        contestant.spawn("sayso", role)
    return contestant
