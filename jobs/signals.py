"""Outside events, and the calls that wait for them."""

from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from sayso.jobs import timers
from sayso.jobs.handle import NotFound, RunHandle
from sayso.jobs.runtime import Runtime
from sayso.jobs.store.records import Call, Signal
from sayso.jobs.store.state import RunState
from sayso.jobs.store.tables import calls, signals

KEPT = timedelta(days=7)


def post(runtime: Runtime, signal: Signal) -> list[str]:
    """Stores the event, unless one with its id is there, and returns the calls that it released."""
    database = runtime.store.database
    database.write(insert(signals).values(asdict(signal)).on_conflict_do_nothing())
    waiting = sa.select(calls.c.id).where(calls.c.event == signal.name, sa.text("status = 'waiting'"))
    released = []
    for (call_id,) in database.read(waiting if signal.any_run else waiting.where(calls.c.token_id == signal.token_id)):
        with suppress(NotFound):
            if RunHandle.open(runtime, call_id).change(partial(_offer, runtime, call_id)):
                released.append(call_id)
    return released


def take_or_wait(runtime: Runtime, state: RunState, call: Call) -> None:
    call.retry_at = None
    if not _offer(runtime, call.id, state):
        timers.expire_if_due(state, call)


def _offer(runtime: Runtime, call_id: str, state: RunState) -> bool:
    call, run, row = state.calls[call_id], state.run, signals.c
    if call.waits_for != "event":
        return False
    is_free = sa.or_(~row.taken, row.created_at >= call.parked_at)
    query = signals.select().where(
        row.name == call.event,
        row.created_at.between((call.parked_at or state.now) - KEPT, call.deadline),
        sa.or_(row.any_run, row.token_id == (run.token_id or "")),
        sa.or_(row.only_run.is_(None), row.only_run.in_([run.id, run.root or run.id])),
        is_free,
    )
    for signal in runtime.store.database.records(Signal, query.order_by(row.created_at).limit(1)):
        take = signals.update().where(row.id == signal.id, is_free).values(taken=True)
        state.appended.statements.append(take.returning(row.id))
        call.status, call.payload, call.event_at = "approved", signal.payload, state.now
        call.deadline = call.retry_at = None
        state.record("call.released", call, event=signal.name, signal=signal.id)
        state.redraw(call)
        return True
    return False
