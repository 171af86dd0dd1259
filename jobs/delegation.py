"""Sub-agents and hand-offs. The other agent works in a run of its own, in the same Slack thread."""

from contextlib import suppress

from sayso.agent import limits
from sayso.agent.errors import CallRefused
from sayso.agent.tool import Tool
from sayso.jobs import transitions
from sayso.jobs.clearance import intact_version
from sayso.jobs.handle import NotFound, RunHandle
from sayso.jobs.intake import OverLimit, start_run
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Call
from sayso.jobs.store.state import RunState


def start_child(shift: Shift, tool: Tool, call: Call) -> None:
    """The child's key is the call's id, so doing this twice starts one run."""
    run = shift.state.run
    if len(run.via) >= limits.DELEGATION_DEPTH:
        raise CallRefused(f"Sub-agents may be nested {limits.DELEGATION_DEPTH} deep, which is the limit.")
    task = intact_version(shift.runtime.keys, shift.state, call).args["task"]
    shift.hold()
    shared = {name: getattr(run, name) for name in ("origin", "channel", "thread_ts", "requester", "token_id")}
    try:
        start_run(
            shift.runtime,
            text=f"{run.input}\n\n[Handed over to you by {run.agent}.] {task}" if tool.kind == "handoff" else task,
            key=call.id,
            agent=tool.delegate,
            thread=call.id,
            memory=run.memory or run.thread,
            root=run.root or run.id,
            parent_call=call.id,
            via=(*run.via, run.agent),
            **shared,
        )
    except OverLimit as error:
        raise CallRefused(str(error)) from None
    shift.finish_call(_done)


def stop_child(shift: Shift, call: Call) -> None:
    if child := shift.runtime.store.run_with_key(call.id):
        why = "The run that started it has moved on."
        RunHandle.open(shift.runtime, child.id).change(lambda state: transitions.end_run(state, "cancelled", why))
    shift.finish_call(_done)


def report(shift: Shift) -> None:
    """Gives a child's outcome to the call that started it."""
    child = shift.state.run

    def deliver(state: RunState) -> None:
        call = state.calls[str(child.parent_call)]
        if call.waits_for == "agent":
            transitions.end_call(
                state, call, "succeeded" if child.status == "finished" else "failed", child.output or ""
            )
            call.follow_up = None

    def note_reported(state: RunState) -> None:
        state.run.reported = True

    with suppress(NotFound):
        RunHandle.open(shift.runtime, str(child.parent_call)).change(deliver)
    shift.finish(note_reported)


def conclude(shift: Shift) -> bool:
    """After a hand-off the other agent's answer is the reply. Tells whether that ended the run."""
    answers = [call.output for call in shift.state.turn_calls() if (call.kind, call.status) == ("handoff", "succeeded")]
    if answers:
        shift.finish(lambda state: transitions.end_run(state, "finished", "\n\n".join(filter(None, answers))))
    return bool(answers)


def _done(_: RunState, call: Call) -> None:
    call.follow_up = None
