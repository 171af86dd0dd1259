"""Runs an approved call exactly as it was approved, once."""

import json
import time
from dataclasses import replace
from functools import partial
from typing import Any

from sayso.agent.definition import Agent
from sayso.agent.errors import CallRefused, InvalidArguments, NeedsApproval
from sayso.agent.execute import Outcome
from sayso.agent.hooks import after_tool
from sayso.agent.prepare import read_state
from sayso.agent.rules import CallInfo
from sayso.agent.tool import Tool
from sayso.jobs import grants, leases, outcomes, parking, revision, transitions
from sayso.jobs.clearance import Clearance, Drifted, authentic, clear, state_change
from sayso.jobs.handle import RunHandle
from sayso.jobs.log import describe, log
from sayso.jobs.runtime import Runtime
from sayso.jobs.schedule import earlier_calls
from sayso.jobs.shift import Shift
from sayso.jobs.store.database import StoreUnavailable
from sayso.jobs.store.records import Call
from sayso.jobs.store.state import RunState

_RESULT_PATIENCE = 600


class Superseded(Exception):
    """The call changed while this job was checking it."""


def execute(shift: Shift, agent: Agent, tool: Tool, call: Call) -> None:
    """Raises what `clear` does, except that drift makes the card ask again."""
    runtime, state = shift.runtime, shift.state
    version, _ = authentic(runtime.keys, state, call)
    closed = (other for other in earlier_calls(state, call) if not other.is_open)
    unmet = [other for other in closed if not other.read_only and other.status != "succeeded"]
    if unmet and not version.asked and not tool.read_only:
        why = f"It was skipped because {unmet[0].tool}, listed before it, did not succeed."
        shift.finish_call(lambda state, call: transitions.end_call(state, call, "cancelled", why))
        return
    if tool.refresh:
        shift.hold()
        if (current := tool.refresh()) is None:
            raise CallRefused("Its server no longer has the tool.")
        tool = agent.tools[tool.name] = current
    try:
        if "state" in tool.companions and not call.started_at:
            clear(runtime, state, call, agent, tool)
            shift.hold()
            if (now := read_state(tool, version.args, shift.context(call.id), runtime.executor)) != version.state:
                raise Drifted(state_change(version.state, now))
        if version.content["fingerprint"] == tool.fingerprint and parking.must_wait(tool, call, version.args):
            shift.finish_call(partial(_park, runtime, agent, tool))
            return
        asked_at = time.monotonic()
        clearance, values = shift.keep(partial(_start, runtime, agent, tool, call))
    except InvalidArguments as error:
        raise CallRefused(f"Its arguments no longer read back as they were approved ({error}).") from None
    except Drifted as drift:
        if call.started_at:
            raise CallRefused(str(drift)) from None
        revision.ask_again(shift, agent, tool, call, str(drift))
        return
    if time.monotonic() - asked_at > leases.HEARTBEAT:  # This process stalled, and may have been given up for dead.
        shift.keep(lambda _: None)
    _run(shift, agent, tool, clearance, values)


def start(state: RunState, call: Call, clearance: Clearance) -> None:
    """`running` is committed before the tool is called: after a crash the outcome is unknown, never repeated."""
    if clearance.grant:
        grants.spend(state, call, clearance.grant)
    call.status, call.started_at, call.note, call.retry_at = "running", state.now, None, None
    state.record("call.started", call, digest=clearance.version.digest)
    state.redraw(call)


def _start(runtime: Runtime, agent: Agent, tool: Tool, seen: Call, state: RunState) -> tuple[Clearance, dict[str, Any]]:
    call = state.calls[seen.id]
    if (call.status, call.version) != ("approved", seen.version):
        raise Superseded
    clearance = clear(runtime, state, call, agent, tool)
    values = tool.parameters.rebuild(json.loads(clearance.version.body)["args"])
    start(state, call, clearance)
    return clearance, values


def _park(runtime: Runtime, agent: Agent, tool: Tool, state: RunState, call: Call) -> None:
    clearance = clear(runtime, state, call, agent, tool)
    if clearance.grant and tool.body is None:
        grants.spend(state, call, clearance.grant)
    parking.park(state, call, agent, tool, clearance.version.args)


def _run(shift: Shift, agent: Agent, tool: Tool, clearance: Clearance, values: dict[str, Any]) -> None:
    assert tool.body
    executor, version = shift.runtime.executor, clearance.version
    call = shift.seen = shift.state.calls[version.call_id]
    known = {"state": json.loads(version.state or "null"), "event": json.loads(call.payload or "null")}
    context = shift.context(call.id, approvers=clearance.approvers, **known)
    outcome = executor.run(partial(tool.body, values, context), tool.timeout)
    if isinstance(outcome.error, NeedsApproval):
        try:
            if not tool.repeatable or clearance.approvers:
                raise CallRefused("Only a read-only or idempotent tool can ask, and only if it is not yet approved.")
            revision.ask_again(shift, agent, tool, call, outcome.text or "The tool asks for approval.", midway=True)
            return
        except CallRefused as refusal:
            outcome = replace(outcome, text=executor.safe(f"It stopped to ask: {outcome.text} {refusal}"))
    elif outcome.error:
        log.warning("tool.failed", call=call.id, **describe(outcome.error))
    info = CallInfo(call.tool, version.args, shift.state.run.requester)
    finish = partial(after_tool, executor, agent.hooks_of(tool), info)
    lease = shift.runtime.leases.open(call.run_id) if outcome.late and not tool.read_only else None
    try:
        _store_outcome(shift, agent, call.id, finish(outcome), lease)
    finally:
        if lease and outcome.late:
            outcomes.await_overrun(shift.runtime, call.id, lease, outcome.late, finish)


def _store_outcome(shift: Shift, agent: Agent, call_id: str, outcome: Outcome, hand_to: str | None) -> None:
    """This process alone knows the outcome, so it waits out an outage of Postgres rather than drop it."""
    deadline = time.monotonic() + _RESULT_PATIENCE
    while True:
        try:
            shift.finish(lambda state: outcomes.record(state, state.calls[call_id], agent, outcome), hand_to)
        except leases.LeaseLost:
            late = RunHandle.open(shift.runtime, call_id)
            late.change(lambda state: outcomes.note_late(state, state.calls[call_id], outcome))
            raise
        except StoreUnavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
        else:
            return
