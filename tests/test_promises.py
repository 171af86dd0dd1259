"""Random clicks, edits, expiries, grants, freezes, redeliveries, tampering and crashes, against the promises.

The jobs run in this process, one at a time on real Postgres, so that a failing sequence can be replayed.
"""

import json
import sys
from collections import Counter
from contextlib import closing, suppress
from datetime import timedelta

import pytest
import structlog
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from sayso import Agent, Ask, Context, SaysoError
from sayso.agent.digest import digest_of
from sayso.assembly import build_desk
from sayso.jobs import clearance, controls, decisions, leases, worker
from sayso.jobs.grants import GrantRequest
from sayso.jobs.intake import start_run
from sayso.jobs.seals import Keys
from sayso.jobs.store.database import Database
from sayso.jobs.voting import Request
from sayso.sandbox.model import Move, Use, answer
from sayso.sandbox.server import Sandbox
from sayso.settings import Settings
from tests.harness import cast
from tests.harness.cast import GUEST, OPS, A, B, R, X

AMOUNTS = st.sampled_from([1, 2, 500])
WHICH = st.integers(0, 3)
TABLES = ("runs", "calls", "versions", "tasks", "transcript", "grants", "freezes")


class Crash(BaseException):
    """Unwinds a job without letting it write anything more."""


class Promises(RuleBasedStateMachine):
    default_api = "chat"

    def __init__(self, sandbox, database):
        super().__init__()
        agent = Agent(
            "ops", model="m", approvers="@sre", rules=[Ask(when="args.amount > 100", quorum=2), Ask(grants="1h")]
        )

        @agent.tool(version=1)
        def pay(amount: int, ctx: Context) -> str:
            self.effects.append((ctx.idempotency_key, amount, set(ctx.approvers), bool(self.freeze)))
            if self.redeliver_meanwhile:
                self.redeliver_meanwhile = False
                self.worker.work(ctx.idempotency_key)
            return "paid"

        self.sql = database.write
        for table in TABLES:
            self.sql(f"DELETE FROM sayso_{table}")
        slack = {name.lower(): value for name, value in sandbox.slack_settings(0).items()}
        self.desk = build_desk(
            Settings(**slack, sayso_secret_key="k" * 32, redis_url=""), {"ops": agent}, database, delivers=False
        )
        self.runtime, self.skew, self.commits_left = self.desk.runtime, timedelta(), None
        store, now, save = self.runtime.store, self.runtime.store.now, self.runtime.store.save
        store.now = lambda: now() + self.skew
        store.save = lambda before, after: self._save(save, before, after)
        self.worker = worker.Worker(self.runtime, self, threads=2)
        self.effects, self.freeze, self.redeliver_meanwhile, self.crashed = [], None, False, False
        self.requests, self.votes, self.granted, self.turned_down, self.told = [], set(), 0, set(), {}

    def send(self, _path, body):
        def script(conversation):
            if conversation.results:
                self.told[conversation.request] = conversation.results[0][0]
                return Move("Done.")
            return Move(uses=(Use("pay", {"amount": int(conversation.request.split()[1])}),))

        return answer(script, json.loads(body))

    @initialize(amount=AMOUNTS)
    def first_request(self, amount):
        self.request(amount)

    @rule(amount=AMOUNTS)
    def request(self, amount):
        self.requests.append(f"{len(self.requests)} {amount}")
        self.redeliver_mention(0)
        self.work()

    @rule(which=WHICH)
    def redeliver_mention(self, which):
        text = self.requests[-1 - which % len(self.requests)]
        start_run(
            self.runtime, text=text, key=text, agent="ops", thread=text, origin="channel", channel=OPS, requester=R
        )

    @rule(which=WHICH, people=st.permutations([A, B, R, X, GUEST]), clicks=st.integers(1, 5), uses=st.integers(0, 2))
    def approve(self, which, people, clicks, uses):
        for person in people[:clicks]:
            grant = GrantRequest(("amount",), uses, 600) if uses and person == B else None
            if self._decide(which, person, "approve", grant=grant) and grant:
                self.granted += uses

    @rule(which=WHICH, person=st.sampled_from([A, B, X]), amount=AMOUNTS)
    def edit(self, which, person, amount):
        self._decide(which, person, "edit", changes={"amount": amount})

    @rule(which=WHICH, person=st.sampled_from([A, X]))
    def deny(self, which, person):
        self.turned_down.add(self._decide(which, person, "deny"))

    @rule(which=WHICH, digest_too=st.booleans())
    def tamper(self, which, digest_too):
        if call := self._call(which):
            body = call.body.replace('"amount":', '"amount":-') if '"amount":-' not in call.body else call.body
            change = "UPDATE sayso_versions SET body = %(body)s, digest = %(digest)s WHERE digest = %(old)s"
            self.sql(
                change, {"body": body, "digest": digest_of(body) if digest_too else call.digest, "old": call.digest}
            )

    @rule()
    def toggle_freeze(self):
        if self.freeze:
            self.freeze = controls.unfreeze(self.runtime, A, self.freeze)
        else:
            self.freeze = controls.freeze(self.runtime, A, "*", "*", "")

    @rule(seconds=st.sampled_from([11, 11, 4_000, 8 * 86_400]))
    def time_passes(self, seconds):
        self.skew += timedelta(seconds=seconds)

    @rule(commits=st.none() | st.integers(0, 3), twice=st.booleans())
    def work(self, commits=None, twice=False):
        self.commits_left, self.redeliver_meanwhile = commits, twice
        due = "SELECT id FROM sayso_tasks WHERE job <> 'deliver' AND due_at <= %(now)s ORDER BY id"
        with suppress(Crash):
            for (task,) in self.sql(due, {"now": self.runtime.store.now()}):
                self.worker.work(task)
        self.commits_left = None

    @invariant()
    def the_promises_hold(self):
        assert max(Counter(call for call, *_ in self.effects).values(), default=0) <= 1, "ran twice"
        granted = 0
        for call, amount, approvers, frozen in self.effects:
            assert amount > 0, "ran what was not shown"
            assert approvers <= {A, B}, "approved by somebody who may not"
            assert len(approvers) >= (2 if amount > 100 else 1), "too few approvals"
            assert not frozen, "ran while frozen"
            assert call not in self.turned_down, "ran after a denial"
            granted += any((call, amount, person) not in self.votes for person in approvers)
        assert granted <= self.granted, "ran with neither approval nor grant"
        assert self.crashed or not self.sql("SELECT 1 FROM sayso_calls WHERE status = 'unknown'"), (
            "unknown, with no crash"
        )

    def finally_everything_ends_and_the_model_heard_the_truth(self):
        self.work()
        if self.freeze:
            self.toggle_freeze()
        for _ in range(4):
            self.time_passes(8 * 86_400)
            self.work()
        self.the_promises_hold()
        ran = {call for call, *_ in self.effects}
        rows = self.sql(
            """SELECT c.id, r.input, r.status FROM sayso_runs r LEFT JOIN sayso_calls c ON run_id = r.id
               WHERE origin <> 'admin'"""
        )
        assert sorted(text for _, text, _ in rows) == sorted(self.requests), "a request was lost or doubled"
        for call, text, status in rows:
            assert status == "finished", f"a run was stranded: {status}"
            assert "unknown" in self.told[text] or self.told[text].endswith("paid") == (call in ran), (
                "the model was misled"
            )

    def teardown(self):
        if self.requests and sys.exc_info()[0] is None:
            self.finally_everything_ends_and_the_model_heard_the_truth()

    def _call(self, which):
        calls = self.sql(
            """SELECT c.id, v.digest, v.body FROM sayso_calls c
               JOIN sayso_versions v ON (call_id, number) = (c.id, version)
               ORDER BY ended_at IS NULL DESC, c.id DESC LIMIT 2"""
        )
        return calls[which // 3 % len(calls)] if calls else None

    def _decide(self, which, person, verdict, **more):
        if call := self._call(which):
            with suppress(SaysoError):
                request = Request(call_id=call.id, digest=call.digest, verdict=verdict, **more)
                decisions.decide(self.runtime, self.desk.directory.person(person), request)
                self.votes.add((call.id, (more.get("changes") or json.loads(call.body)["args"])["amount"], person))
                return call.id
        return None

    def _save(self, save, before, after):
        if self.commits_left is not None:
            self.commits_left -= 1
            if self.commits_left < 0:
                self.crashed = True
                raise Crash
        return save(before, after)


@pytest.fixture
def explore(new_database):
    def run(examples):
        limits = {"max_examples": examples, "stateful_step_count": 20, "suppress_health_check": list(HealthCheck)}
        run_state_machine_as_test(
            lambda: Promises(sandbox, database),
            settings=settings(phases=[Phase.generate], report_multiple_bugs=False, **limits),
        )

    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with Sandbox(cast.workspace(), None, rate_limits=False) as sandbox, closing(Database(new_database())) as database:
        yield run


def test_the_promises_hold(explore):
    explore(60)


def without_digest(patch):
    patch.setattr(clearance, "verify_version", lambda keys, version, _call, identity: keys.verify(version, *identity))


def without_seal(patch):
    patch.setattr(Keys, "verify", lambda *_: None)


def without_lease(patch):
    for module in (leases, worker):
        patch.setattr(module, "is_leased", lambda *_: False)


def without_approver_check(patch):
    patch.setattr(decisions, "authorize", lambda _state, _version, terms, *_: terms.approvers)


@pytest.mark.parametrize(
    ("remove", "caught_as"),
    [
        (without_digest, "ran what was not shown"),
        (without_seal, "ran what was not shown"),
        (without_lease, "unknown, with no crash"),
        (without_approver_check, "approved by somebody who may not|ran with neither"),
    ],
)
def test_removing_a_guard_is_caught(explore, monkeypatch, remove, caught_as):
    remove(monkeypatch)
    with pytest.raises(AssertionError, match=caught_as):
        explore(400)
