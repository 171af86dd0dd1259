"""Stops a run, with the run that delegated to it and every sub-agent under that."""

from sayso.jobs import transitions
from sayso.jobs.authority import Conflict, NotAllowed, require_member
from sayso.jobs.handle import RunHandle
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.store.state import RunState


def cancel_run(runtime: Runtime, run_or_call_id: str, actor: str, person: Person | None = None) -> RunState:
    """A person must be the requester or an approver. Without one, the caller has been authorised another way."""
    handle = RunHandle.open(runtime, run_or_call_id)
    run, agent = handle.state.run, runtime.agents.get(handle.state.run.agent)
    if person:
        require_member(person, "stop a run")
        if person.id != run.requester and not (agent and person.among(agent.all_approvers)):
            refusal = NotAllowed("Only the person who asked, or an approver, can stop a run.")
            handle.change(lambda state: state.record("cancel.refused", actor=actor, why=str(refusal)))
            raise refusal

    def cancel(state: RunState) -> bool:
        if state.ended:  # A call that is being run again belongs to a run that may be over.
            return transitions.end_unstarted(state, state.calls.values(), actor)
        running = [call.tool for call in state.turn_calls() if call.status == "running"]
        rest = f" {', '.join(running)} had already started, and cannot be called back." if running else ""
        transitions.end_run(state, "cancelled", f"{person.name if person else actor} stopped this run.{rest}", actor)
        return True

    root = RunHandle.open(runtime, run.root) if run.root else handle
    stopped = [one.change(cancel) for one in dict.fromkeys((root, handle))]
    if not any(stopped):
        raise Conflict(f"That run has already ended: it is {root.state.run.status}.")
    for child in runtime.store.unfinished_under(root.state.run.id):
        RunHandle.open(runtime, child).change(cancel)
    return root.state


def cancel_call(handle: RunHandle, call_id: str, actor: str) -> None:
    def cancel(state: RunState) -> None:
        call = state.calls[call_id]
        if call.status not in ("waiting", "approved") or call.started_at:
            raise Conflict(f"The call cannot be withdrawn: it is {call.status}.")
        transitions.end_call(state, call, "cancelled", f"{actor} withdrew it.", actor)

    handle.change(cancel)
