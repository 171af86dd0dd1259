"""The resume job's step: whatever one call needs next, which above all is to run exactly as approved, once."""

import json
import time
from functools import partial

from sayso.agent.definition import Agent
from sayso.agent.errors import CallRefused, InvalidArguments
from sayso.agent.execute import Outcome
from sayso.agent.prepare import read_state
from sayso.agent.tool import Tool
from sayso.jobs import grants, outcomes, revision, timers, transitions
from sayso.jobs.clearance import Clearance, Drifted, Frozen, authentic, clear, state_change
from sayso.jobs.leases import LeaseLost
from sayso.jobs.log import describe, log
from sayso.jobs.schedule import earlier_calls
from sayso.jobs.seals import KeyMissing, Tampered
from sayso.jobs.shift import Shift
from sayso.jobs.store.database import StoreUnavailable
from sayso.jobs.store.records import Call
from sayso.jobs.store.state import RunState

_TOOL_RETRIES = 5
_RESULT_PATIENCE = 600


class _Superseded(Exception):
    """The call changed while this job was checking it."""


def resume(shift: Shift) -> None:
    call = shift.seen = shift.state.calls[shift.task_id]
    agent = shift.runtime.agents.get(shift.state.run.agent)
    tool = agent.tools.get(call.tool) if agent else None
    try:
        if call.status == "running":
            shift.finish_call(lambda state, call: outcomes.abandoned(state, call, agent, tool))
        elif call.status != "approved" and not call.preparing:
            shift.finish_call(timers.fire)
        elif agent is None or tool is None:
            shift.finish_call(_wait_for_tool)
        elif call.preparing:
            revision.prepare_edit(shift, agent, tool, call)
        else:
            _run_or_ask_again(shift, agent, tool, call)
    except _Superseded:
        shift.handle.reload()
        shift.finish(lambda _: None)
    except Tampered as error:
        shift.finish_call(partial(transitions.refuse_tampered, cause=str(error)))
    except KeyMissing as error:
        log.error("call.key_missing", run=call.run_id, call=call.id)
        shift.finish_call(partial(_wait_for_key, str(error)))
    except Frozen as error:
        shift.finish_call(partial(_hold_frozen, str(error)))
    except CallRefused as error:
        shift.finish_call(partial(_refuse, shift.runtime.executor.safe(str(error))))


def _run_or_ask_again(shift: Shift, agent: Agent, tool: Tool, call: Call) -> None:
    runtime, state = shift.runtime, shift.state
    version, _ = authentic(runtime.keys, state, call)
    unmet = [other for other in earlier_calls(state, call) if not other.read_only and other.status != "succeeded"]
    if unmet and not version.asked and not tool.read_only:
        why = f"It was skipped because {unmet[0].tool}, listed before it, did not succeed."
        shift.finish_call(lambda state, call: transitions.end_call(state, call, "cancelled", why))
        return
    try:
        if "state" in tool.companions and not call.started_at:
            clear(runtime, state, call, agent, tool)
            shift.hold()
            if (current := read_state(tool, version.args, shift.context(call.id), runtime.executor)) != version.state:
                raise Drifted(state_change(version.state, current))
        clearance, values = shift.keep(partial(_start, shift, agent, tool, call))
    except InvalidArguments as error:
        raise CallRefused(f"Its arguments no longer read back as they were approved ({error}).") from None
    except Drifted as drift:
        if call.started_at:
            raise CallRefused(str(drift)) from None
        revision.ask_again(shift, agent, tool, call, str(drift))
        return
    context = shift.context(call.id, approvers=clearance.approvers, state=json.loads(version.state or "null"))
    on_late = partial(outcomes.record_late, runtime, call.id)
    _store_outcome(shift, agent, call.id, runtime.executor.run(tool.body, values, context, tool.timeout, on_late))


def _start(shift: Shift, agent: Agent, tool: Tool, seen: Call, state: RunState) -> tuple[Clearance, dict[str, object]]:
    """`running` is committed before the tool is called: after a crash the outcome is unknown, never repeated."""
    call = state.calls[seen.id]
    if (call.status, call.version) != ("approved", seen.version):
        raise _Superseded
    clearance = clear(shift.runtime, state, call, agent, tool)
    values = tool.parameters.rebuild(clearance.version.args)
    if clearance.grant:
        grants.spend(state, call, clearance.grant)
    call.status, call.started_at, call.note, call.retry_at = "running", state.now, None, None
    state.record("call.started", call, digest=clearance.version.digest)
    state.redraw(call)
    return clearance, values


def _store_outcome(shift: Shift, agent: Agent, call_id: str, outcome: Outcome) -> None:
    """This process alone knows the outcome, so it waits out an outage of Postgres rather than drop it."""
    if outcome.error:
        log.warning("tool.failed", call=call_id, **describe(outcome.error))
    deadline = time.monotonic() + _RESULT_PATIENCE
    while True:
        try:
            shift.finish(lambda state: outcomes.record(state, state.calls[call_id], agent, outcome))
        except LeaseLost:
            outcomes.record_late(shift.runtime, call_id, outcome)
            raise
        except StoreUnavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
        else:
            return


def _refuse(why: str, state: RunState, call: Call) -> None:
    """A call that is being tried again may already have taken effect, so it cannot be said not to have run."""
    if call.started_at and not call.read_only:
        outcomes.unknown(state, call, None, f"Its worker died, and it could not be tried again. {why}")
    else:
        transitions.end_call(state, call, "refused", why)


def _hold_frozen(why: str, state: RunState, call: Call) -> None:
    """An approval waits out the freeze. A call that nobody approved is refused, so it cannot run hours later unseen."""
    if state.asked(call):
        transitions.postpone(state, call, 2, why)
    else:
        _refuse(why, state, call)


def _wait_for_key(why: str, state: RunState, call: Call) -> None:
    """Comes back ever less often, until it meets a worker that has the key."""
    since = max((decision.created_at for decision in state.decisions), default=call.created_at)
    transitions.postpone(state, call, min(60, (state.now - since).total_seconds() / 10), f"It waits: {why}")


def _wait_for_tool(state: RunState, call: Call) -> None:
    """During a rolling deploy, another worker may have the tool."""
    call.attempts += 1
    if call.attempts > _TOOL_RETRIES:
        _refuse("The tool no longer exists.", state, call)
    else:
        transitions.postpone(state, call, 0.5)
