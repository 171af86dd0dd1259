"""The resume job's step: whatever one call needs next."""

from functools import partial

from sayso.agent.definition import Agent
from sayso.agent.errors import CallRefused, ToolUnreachable
from sayso.agent.tool import Tool
from sayso.jobs import delegation, outcomes, outside, revision, settlement, signals, timers, transitions
from sayso.jobs.clearance import Frozen
from sayso.jobs.execution import Superseded, execute
from sayso.jobs.log import log
from sayso.jobs.seals import KeyMissing, Tampered
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Call
from sayso.jobs.store.state import RunState
from sayso.jobs.toolbox import tool_of

_TOOL_RETRIES = 20


def resume(shift: Shift) -> None:
    call = shift.seen = shift.state.calls[shift.task_id]
    agent = shift.runtime.agents.get(shift.state.run.agent)
    try:
        _step(shift, agent, tool_of(agent, shift.state.run, call), call)
    except Superseded:
        shift.handle.reload()
        shift.finish(lambda _: None)
    except Tampered as error:
        shift.finish_call(partial(transitions.refuse_tampered, cause=str(error)))
    except KeyMissing as error:
        log.error("call.key_missing", run=call.run_id, call=call.id)
        shift.finish_call(partial(_come_back, f"It waits: {error}", 60))
    except (Frozen, ToolUnreachable) as error:
        shift.finish_call(partial(_hold, str(error), 2 if isinstance(error, Frozen) else 30))
    except CallRefused as error:
        shift.finish_call(partial(_refuse, shift.runtime.executor.safe(str(error))))


def _step(shift: Shift, agent: Agent | None, tool: Tool | None, call: Call) -> None:
    if call.follow_up == "stop_child":
        delegation.stop_child(shift, call)
    elif call.follow_up == "overrun":  # Its lease is free, so its thread has ended, or its process has.
        shift.finish_call(settlement.thread_ended)
    elif call.follow_up == "check":
        settlement.check(shift, agent, tool, call)
    elif shift.state.run.origin == "outside" and call.status != "waiting":
        shift.finish_call(partial(outside.lapse, agent))
    elif call.status == "running":
        shift.finish_call(lambda state, call: outcomes.abandoned(state, call, agent, tool))
    elif call.waits_for == "event":
        shift.finish_call(partial(signals.take_or_wait, shift.runtime))
    elif call.status != "approved" and not call.preparing and not call.follow_up:
        shift.finish_call(timers.fire)
    elif agent is None or tool is None:
        shift.finish_call(_wait_for_tool)
    elif call.follow_up == "start_child":
        delegation.start_child(shift, tool, call)
    elif call.follow_up == "repeat":
        settlement.repeat(shift, agent, tool, call)
    elif call.preparing:
        revision.prepare_edit(shift, agent, tool, call)
    else:
        execute(shift, agent, tool, call)


def _refuse(why: str, state: RunState, call: Call) -> None:
    """A call that is being tried again may already have taken effect, so it cannot be said not to have run."""
    if call.status == "unknown":
        call.follow_up, call.note, call.retry_at = None, f"It cannot be run again. {why}", None
        state.redraw(call)
    elif call.started_at and not call.read_only:
        outcomes.unknown(state, call, None, f"Its worker died, and it could not be tried again. {why}")
    else:
        transitions.end_call(state, call, "refused", why)


def _hold(why: str, longest: float, state: RunState, call: Call) -> None:
    """An approval waits out a freeze or an outage. A call that nobody approved must not run hours later, unseen."""
    if state.asked(call):
        _come_back(why, longest, state, call)
    else:
        _refuse(why, state, call)


def _come_back(why: str, longest: float, state: RunState, call: Call) -> None:
    """Tries again ever less often."""
    since = max((decision.created_at for decision in state.decisions), default=call.created_at)
    transitions.postpone(state, call, min(longest, 0.1 + (state.now - since).total_seconds() / 10), why)


def _wait_for_tool(state: RunState, call: Call) -> None:
    """During a rolling deploy, another worker may have the tool."""
    call.bounces += 1
    if call.bounces > _TOOL_RETRIES:
        _refuse("The tool no longer exists.", state, call)
    else:
        transitions.postpone(state, call, 0.5)
