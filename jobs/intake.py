"""Starts runs. A request is in Postgres before anybody is told that it was received."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sayso.agent import limits
from sayso.agent.encoding import storable
from sayso.agent.errors import SaysoError
from sayso.jobs import transitions
from sayso.jobs.handle import RunHandle
from sayso.jobs.runtime import Runtime
from sayso.jobs.store.records import Run, new_id
from sayso.jobs.store.state import RunState


class OverLimit(SaysoError):
    """A request that is past one of the stated limits."""


def start_run(
    runtime: Runtime, *, text: str, opening: Callable[[RunState], object] | None = None, **details: Any
) -> Run:
    """Returns the run with this key, new or not. If its thread is busy, it queues. `opening` joins its first commit."""
    if len(text) > limits.INPUT_CHARACTERS:
        raise OverLimit(f"The message is longer than the limit of {limits.INPUT_CHARACTERS:,} characters.")
    store = runtime.store
    run = Run(id=new_id("run"), input=storable(text), status="running", created_at=store.now(), **details)
    while True:
        state = RunState(now=run.created_at, run=replace(run))
        state.record("run.started", actor=run.requester, agent=run.agent, channel=run.channel)
        if opening:
            opening(state)
        if run.status == "queued":
            state.post("notice", "I am still on an earlier request in this thread. Yours is queued, and comes next.")
        else:
            transitions.show_working(state)
        if RunHandle.create(runtime, state):
            return state.run
        if existing := store.run_with_key(run.key):
            return existing
        if store.at_run_limit(run.requester):
            raise OverLimit(
                f"You have {limits.UNFINISHED_RUNS_PER_PERSON:,} unfinished runs, which is the limit. "
                "Have some decided, or cancel them."
            )
        run.status = "queued" if store.head_of_thread(run.thread) else "running"
