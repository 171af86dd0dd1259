"""A deployment of Sayso for one test or one module."""

import itertools
import os
import re
import secrets
from contextlib import ExitStack

import psycopg
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

from sayso.client import Client
from sayso.local.process import accepts, free_port
from sayso.local.servers import Redis
from sayso.sandbox.server import Sandbox
from tests.harness import cast, ledger
from tests.harness.processes import Process
from tests.harness.thread import Plan, Thread, is_card
from tests.harness.waiting import until

_UNEXPECTED = re.compile(r'"event": "(listener|advance|resume|courier|errand|delivery|api|webhook)\.failed"|Traceback')


def check_with_the_sdk(sent):
    """slack_sdk's models were written by others, so every payload of every test is put through them."""
    if view := sent.get("view"):
        View(**view).to_dict()
    for block in (view or sent).get("blocks", ()):
        assert Block.parse(block).to_dict()["type"] == block["type"]


class Stack:
    def __init__(self, database_url, app, folder, *, rate_limits=False, socket_mode=False, env=None):
        self.folder, self.processes, self.plans, self.slack_calls = folder, [], {}, []
        self.fault = lambda _method, _args, call: call()
        self.errors_expected = False
        self._numbers, self._exit = itertools.count(), ExitStack()
        self.workspace = cast.workspace()
        self.sandbox = self._exit.enter_context(Sandbox(self.workspace, self._script, rate_limits=rate_limits))
        self.sandbox.around = self._around
        self.R, self.A, self.B, self.X = map(self.sandbox.seat, (cast.R, cast.A, cast.B, cast.X))
        self.redis = Redis(folder)
        self.redis.start()
        self._exit.callback(lambda: self.redis.child.kill())
        self.database_url, self._connection = database_url, None
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TEST_FOLDER": str(folder),
            "SAYSO_APP": app,
            "SAYSO_SECRET_KEY": secrets.token_hex(16),
            "DATABASE_URL": database_url,
            "REDIS_URL": self.redis.url,
            **self.sandbox.slack_settings(free_port()),
            **self.sandbox.model_settings(),
            **(env or {}),
        }
        if socket_mode:
            del self.env["SLACK_SIGNING_SECRET"]
            self.env["SLACK_APP_TOKEN"] = self.workspace.app_token
        self.url = f"http://127.0.0.1:{self.env['PORT']}"

    def close(self):
        for process in self.processes:
            process.kill()
        if self._connection:
            self._connection.close()
        self._exit.close()
        print(self.logs[-6000:])
        for _, sent in self.slack_calls:
            check_with_the_sdk(sent)
        assert self.errors_expected or not _UNEXPECTED.search(self.logs)

    def spawn(self, *argv, env=None, **options):
        stem = self.folder / f"{argv[0]}-{next(self._numbers)}"
        self.processes.append(process := Process(list(argv), self.env | (env or {}), stem, **options))
        return process

    def cli(self, *argv, **options):
        return self.spawn(*argv, **options).finish()

    def start(self, *roles, **options):
        started = [self.spawn(role, **options) for role in roles or ("web", "worker")]
        for process in started:
            process.wait_ready()
        if self.running("web"):
            self.wait_for_web()
        return started[-1]

    def wait_for_web(self):
        until(lambda: accepts(int(self.env["PORT"])))
        until(lambda: "SLACK_APP_TOKEN" not in self.env or self.sandbox.transport.sockets)

    def running(self, *roles):
        return [one for one in self.processes if one.argv[0] in (roles or ("web", "worker")) and one.alive]

    def kill(self, *roles):
        for process in self.running(*roles):
            process.kill()

    def deploy(self, attribute=None):
        """Replaces every process, with another agent of the test's module if one is named."""
        until(lambda: not self.sql("SELECT 1 FROM sayso_tasks WHERE lease IS NOT NULL"))
        self.kill()
        if attribute:
            self.env["SAYSO_APP"] = f"{self.env['SAYSO_APP'].partition(':')[0]}:{attribute}"
        self.start()

    def outlast_leases(self):
        """Skips the ten seconds for which a dead process's leases would still hold."""
        self.sql("UPDATE sayso_tasks SET due_at = now() - interval '1 second' WHERE lease IS NOT NULL")

    def plan(self, *moves):
        """Gives the words that make the model play these moves."""
        self.plans[words := f"request-{next(self._numbers)}"] = Plan(moves)
        return words

    def ask(self, *moves, by=None, channel=cast.OPS, within=None, text="", announce=True):
        seat, words = by or self.R, self.plan(*moves)
        typed = " ".join(filter(None, ["" if channel.startswith("D") else "@sayso", text, words]))
        message = seat.write(within.channel if within else channel, typed, within.ts if within else None)
        if announce:
            seat.announce(message)
        return Thread(self, message, self.plans[words])

    def token(self, *options):
        made = self.cli("token", "create", "robot", *options)
        assert made.code == 0, made.err
        return made.out.strip()

    def client(self, *options):
        return self._exit.enter_context(Client(self.url, self.token(*options)))

    def cards_in(self, channel):
        return [one for one in list(self.workspace.messages.values()) if one.channel == channel and is_card(one)]

    def card_of(self, call_id):
        everything = self.workspace.messages
        return until(lambda: [one for one in list(everything.values()) if is_card(one) and call_id in one.words])[0]

    def direct(self, seat):
        return self.workspace.direct_channel(seat.id).id

    def flag(self, name):
        return self.folder / name

    @property
    def ledger(self):
        return ledger.entries(self.folder)

    @property
    def logs(self):
        return "".join(process.log.read_text() for process in self.processes)

    def sql(self, statement, *parameters):
        if self._connection is None:
            self._connection = psycopg.connect(self.database_url, autocommit=True)
        try:
            cursor = self._connection.execute(statement, parameters or None)
        except psycopg.OperationalError:  # The test restarted Postgres.
            self._connection = None
            return self.sql(statement, *parameters)
        return cursor.fetchall() if cursor.description else []

    def _script(self, conversation):
        items = conversation.body.get("messages") or conversation.body["input"]
        said = " ".join(item["content"] for item in items if item.get("role") == "user")
        return self.plans[re.findall(r"request-\d+", said)[-1]](conversation)

    def _around(self, method, args, call):
        self.slack_calls.append((method, args))
        return self.fault(method, args, call)
