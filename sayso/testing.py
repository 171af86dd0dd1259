"""Test your own agent and its rules: a scripted model, and real Postgres, Redis and jobs, in the test's process."""

import atexit
import secrets
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from typing import Any, Self

import psycopg

from sayso.agent.definition import Agent
from sayso.agent.model_client import ModelClient
from sayso.api.models import Call
from sayso.api.views import call_view
from sayso.assembly import build_desk, configure_logs
from sayso.bot.messages import may_request
from sayso.jobs.authority import NotAllowed
from sayso.jobs.decisions import decide
from sayso.jobs.intake import start_run
from sayso.jobs.store.database import Database
from sayso.jobs.store.lists import calls_where
from sayso.jobs.store.migrations import migrate
from sayso.jobs.store.records import Verdict
from sayso.jobs.voting import Request
from sayso.jobs.worker import Worker
from sayso.loading import connect_servers, load_agents, require_sound, with_delegates
from sayso.local.servers import Postgres, Redis
from sayso.sandbox.cast import CHANNEL, REQUESTER, cast_for
from sayso.sandbox.model import Conversation, Move, Use
from sayso.sandbox.server import Sandbox
from sayso.settings import Settings

__all__ = ["Card", "Trial", "TrialRun", "use"]
_PATIENCE = 60


def use(tool: str, /, **args: Any) -> Use:
    """A call for the scripted model to make."""
    return Use(tool, args)


class Card:
    """A call that waits for approval, as it was when it was shown."""

    def __init__(self, trial: "Trial", call: Call) -> None:
        self._trial, self._call = trial, call
        self.tool, self.args, self.preview, self.note = call.tool, call.args, call.preview, call.note
        self.rule, self.approvers, self.quorum = call.rule, call.approvers, call.quorum

    def approve(self, by: str | None = None) -> None:
        """Each decision is made by the next eligible approver, unless `by` names a user id. Raises SaysoError."""
        self._decide("approve", by)

    def edit(self, by: str | None = None, /, **changes: Any) -> None:
        self._decide("edit", by, changes=changes)

    def deny(self, reason: str = "", by: str | None = None) -> None:
        self._decide("deny", by, text=reason)

    def _decide(self, verdict: Verdict, by: str | None, **more: Any) -> None:
        call, desk = self._call, self._trial.desk
        state = desk.runtime.store.load(call.id)
        voted = [made.person for made in state.decisions if made.digest == call.digest] if state else []
        eligible = [one for one in desk.directory.eligible(call.approvers, None, 100) if one not in voted]
        person = by or min(eligible or voted, key=lambda one: one == call.requester)
        request = Request(call_id=call.id, digest=call.digest or "", verdict=verdict, **more)
        decide(desk.runtime, desk.directory.person(person), request)


class TrialRun:
    def __init__(self, trial: "Trial", run_id: str, told: list[str]) -> None:
        self._trial, self._id, self._told = trial, run_id, told

    def card(self) -> Card:
        """The oldest call that waits for approval, once the run can go no further without it."""
        if card := self._settle():
            return card
        raise AssertionError(f"The run ended with no card. The model was told: {self._told}")

    def finish(self) -> list[str]:
        """Waits for the run to end, and gives all that the model was told of its calls."""
        if card := self._settle():
            raise AssertionError(f"The run still waits for approval of {card.tool} {card.args}.")
        return self._told

    def _settle(self) -> Card | None:
        store, deadline = self._trial.desk.runtime.store, time.monotonic() + _PATIENCE
        busy = "SELECT FROM sayso_tasks WHERE job <> 'deliver' AND (lease IS NOT NULL OR due_at <= now())"
        while time.monotonic() < deadline:
            if not store.database.read(f"SELECT EXISTS ({busy})")[0][0]:
                waiting = calls_where(store.database, before=None, limit=1_000, run=self._id, status="waiting")
                if asking := [row for row in waiting if row.call.waits_for == "approval"]:
                    return Card(self._trial, call_view(asking[-1]))
                if (run := store.run(self._id)) and run.ended_at:
                    assert run.status == "finished", run.output
                    return None
            time.sleep(0.01)
        raise AssertionError(f"The run neither ended nor asked within {_PATIENCE} seconds.")


class Trial:
    """Use it in a `with` block. Every user group has two members besides the requester."""

    def __init__(self, agent: Agent | Path | str) -> None:
        """Takes an agent, or a `sayso.yml` for its first."""
        self._agent = agent if isinstance(agent, Agent) else next(iter(load_agents(str(agent)).values()))
        self._exit = ExitStack()
        self._plans: dict[str, tuple[tuple[Use | list[Use], ...], list[str]]] = {}

    def __enter__(self) -> Self:
        require_sound([self._agent])
        with ExitStack() as stack:
            sandbox = stack.enter_context(
                Sandbox(cast_for(with_delegates([self._agent])), self._play, rate_limits=False)
            )
            (redis := Redis(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-"))))).start()
            stack.callback(redis.child.kill)
            migrate(database := stack.enter_context(closing(Database(_new_database()))))
            slack: dict[str, Any] = {name.lower(): value for name, value in sandbox.slack_settings(0).items()}
            settings = Settings.model_construct(**slack, sayso_secret_key=secrets.token_hex(16), redis_url=redis.url)
            configure_logs("warning")
            self.desk = build_desk(settings, {self._agent.name: self._agent}, database, delivers=True)
            connect_servers([self._agent], self.desk.runtime.executor)
            worker = Worker(self.desk.runtime, ModelClient(None, f"{sandbox.url}/v1", _PATIENCE), threads=4)
            (thread := threading.Thread(target=worker.serve, daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(worker.stop.set)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def script(self, *turns: Use | list[Use]) -> str:
        """Gives a request at which the model makes these calls, turn by turn. Use it as a sub-agent's task."""
        self._plans[request := f"request-{secrets.token_hex(4)}"] = (turns, [])
        return request

    def ask(self, *turns: Use | list[Use], by: str | None = None) -> TrialRun:
        """Starts a run. With `by`, that user id must be allowed to ask."""
        if by and not may_request(self._agent, self.desk.directory.person(by)):
            raise NotAllowed(f"{by} is not among those who may ask {self._agent.name} to do things.")
        request = self.script(*turns)
        place: dict[str, Any] = {
            "origin": "channel",
            "channel": next(iter(self._agent.channels or [CHANNEL])),
            "thread_ts": "1.0",
        }
        run = start_run(
            self.desk.runtime,
            text=request,
            key=request,
            thread=request,
            agent=self._agent.name,
            requester=by or REQUESTER,
            **place,
        )
        return TrialRun(self, run.id, self._plans[request][1])

    def _play(self, conversation: Conversation) -> Move:
        named = sorted((conversation.request.rfind(request), request) for request in self._plans)
        turns, told = self._plans[named[-1][1]] if named[-1][0] >= 0 else ((), [])
        told[:] = [result for turn in conversation.results for result in turn]
        if len(conversation.results) >= len(turns):
            return Move("Done.")
        turn = turns[len(conversation.results)]
        return Move(uses=(turn,) if isinstance(turn, Use) else tuple(turn))


@cache
def _postgres() -> Postgres:
    """One server for all of a process's trials."""
    folder = tempfile.TemporaryDirectory(prefix="sayso-")
    (server := Postgres(Path(folder.name))).start()
    atexit.register(folder.cleanup)
    atexit.register(server.stop)
    return server


def _new_database() -> str:
    with psycopg.connect(_postgres().url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := f'trial_{secrets.token_hex(6)}')}")
    return f"{_postgres().url.rpartition('/')[0]}/{name}"
