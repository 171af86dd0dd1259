"""Calls that are cleared to run, and wait for a client, an answer, an event or a sub-agent."""

from datetime import timedelta

from sayso.agent.definition import Agent
from sayso.agent.encoding import Args
from sayso.agent.tool import Tool
from sayso.jobs import transitions
from sayso.jobs.store.records import APPROVERS_DIRECTLY, Call
from sayso.jobs.store.state import RunState


def must_wait(tool: Tool, call: Call, args: Args) -> bool:
    """An event that came before an edit counts only if the call still waits for that name."""
    if tool.event_name:
        return call.payload is None or call.event != tool.event_name(args)
    return tool.body is None


def park(state: RunState, call: Call, agent: Agent, tool: Tool, args: Args) -> None:
    call.status, call.note, call.retry_at, call.kind = "waiting", None, None, tool.kind
    call.parked_at, call.deadline = state.now, state.now + timedelta(seconds=tool.wait)
    if tool.event_name:  # It looks for an early event only once it can be found by a later one.
        call.event, call.payload, call.retry_at = tool.event_name(args), None, state.now
    elif tool.delegate:
        call.follow_up = "start_child"
    elif tool.kind == "question":
        call.card_channel = state.run.channel or APPROVERS_DIRECTLY
        transitions.address(call, agent.approvers)
    state.record("call.waiting", call, waits_for=call.waits_for, event=call.event)
    state.outbox.pop("working", None)
    state.redraw(call)
    if call.card_channel is None and (call.event or (tool.kind == "client" and not state.run.token_id)):
        awaited = f"the event {call.event}" if call.event else "a client's result"
        state.post("notice", f"{call.tool} waits for {awaited}.", call_id=call.id)
