"""The one way in which a run changes: a transition on a copy of its state, committed only if nobody got there first."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sayso.agent.errors import SaysoError
from sayso.jobs import leases, outbox
from sayso.jobs.log import log
from sayso.jobs.runtime import Runtime
from sayso.jobs.schedule import mail_task_id, schedule
from sayso.jobs.store.records import Task, Webhook
from sayso.jobs.store.state import RunState

T = TypeVar("T")
Claim = Callable[[RunState, list[Task]], None]


class NotFound(SaysoError):
    """There is no such run or call."""


class RunHandle:
    """Threads of one process share a handle, so that a job and its courier do not conflict with each other."""

    def __init__(self, runtime: Runtime, state: RunState, subject: str) -> None:
        self.runtime = runtime
        self.state = state
        """The last state read or written. It is replaced, never changed, so it is safe to read at any time."""
        self._subject = subject
        self._lock = threading.Lock()

    @classmethod
    def open(cls, runtime: Runtime, run_or_call_id: str) -> "RunHandle":
        return cls(runtime, _load(runtime, run_or_call_id), run_or_call_id)

    @classmethod
    def create(cls, runtime: Runtime, state: RunState) -> "RunHandle | None":
        handle = cls(runtime, state, state.run.id)
        return handle if handle._commit(None, state, None) else None

    def change(self, transition: Callable[[RunState], T], claim: Claim | None = None) -> T:
        """The transition may be called several times, so it must change nothing but the state it is given.

        `claim` may lease tasks that the change made due, in the same commit; the rest are enqueued.
        """
        with self._lock:
            while True:
                draft = self.state.fork(self.runtime.store.now())
                result = transition(draft)
                if self._commit(self.state, draft, claim):
                    return result
                self.state = _load(self.runtime, self._subject)

    def reload(self) -> None:
        with self._lock:
            self.state = _load(self.runtime, self._subject)

    def _commit(self, before: RunState | None, draft: RunState, claim: Claim | None) -> bool:
        runtime, run = self.runtime, draft.run
        woken = schedule(draft)
        if claim:
            claim(draft, woken)
        for index, event in enumerate(draft.appended.events):
            draft.appended.events[index] = sealed = runtime.keys.seal(event, run.last_seal)
            run.last_seal = sealed.seal
            for endpoint in runtime.endpoints if event.kind.startswith(("run.", "call.", "decision.made")) else ():
                webhook = Webhook(run_id=run.id, number=event.number, endpoint=endpoint, due_at=draft.now)
                draft.appended.webhooks.append(webhook)
        mail_lease = self._lease_mail(before, draft)
        saved = None
        try:
            saved = runtime.store.save(before, draft)
        finally:
            if mail_lease and not saved:
                runtime.leases.close(mail_lease)
                runtime.couriers.release()
        if not saved:
            return False
        self.state = draft
        for job in ("resume", "advance"):
            runtime.queues.enqueue(job, [task.id for task in woken if task.job == job and task.lease is None])
        if saved.first_queued and draft.ended and not (before and before.ended):
            runtime.queues.enqueue("advance", [saved.first_queued])
        if mail_lease:
            runtime.couriers.run(partial(outbox.carry, runtime, self, mail_lease))
        for event in draft.appended.events:
            log.debug(event.kind, run=event.run_id, call=event.call_id, tool=event.tool, actor=event.actor)
        return True

    def _lease_mail(self, before: RunState | None, draft: RunState) -> str | None:
        """Takes the outbox in the commit that fills it, unless a tool is about to run.

        Then the update can wait for the tool's result, or a moment for the sweep, and most calls need one only.
        """
        task = draft.tasks.get(mail_task_id(draft.run.id))
        if task is None or task.lease or task.due_at > draft.now:
            return None
        if all(letter.kind == "working" for letter in draft.outbox.values()):
            return None
        for call in draft.calls.values():
            was = before.calls.get(call.id) if before else None
            if was and call.status != was.status and call.status in ("approved", "running") and draft.asked(call):
                return None
        if not self.runtime.couriers.reserve():
            return None
        lease = self.runtime.leases.open(draft.run.id)
        leases.take(task, lease, draft.now)
        return lease


def _load(runtime: Runtime, run_or_call_id: str) -> RunState:
    if (state := runtime.store.load(run_or_call_id)) is None:
        raise NotFound(f"There is no {'call' if run_or_call_id.startswith('call_') else 'run'} with that id.")
    return state
