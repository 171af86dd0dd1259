"""Records what became of a call that was started, including when nobody knows."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from sayso.agent.definition import Agent
from sayso.agent.execute import Outcome
from sayso.agent.policy import default_terms
from sayso.agent.tool import Tool
from sayso.jobs import leases, transitions
from sayso.jobs.handle import RunHandle
from sayso.jobs.log import log
from sayso.jobs.pool import attempt
from sayso.jobs.runtime import Runtime
from sayso.jobs.store.records import Call
from sayso.jobs.store.state import RunState

_MOST_RETRIES = 3
_EVIDENCE_CHARACTERS = 2_000


def record(state: RunState, call: Call, agent: Agent | None, outcome: Outcome, actor: str | None = None) -> None:
    if call.status != "running":
        return
    if outcome.status != "unknown":
        transitions.end_call(state, call, outcome.status, outcome.text, actor)
    elif call.read_only:
        transitions.end_call(state, call, "failed", outcome.text)
        state.post("notice", f"{call.tool} {'timed out' if outcome.late else 'failed'}. {outcome.text}")
    else:
        unknown(state, call, agent, outcome.text)
        call.follow_up = "overrun" if outcome.late else call.follow_up


def abandoned(state: RunState, call: Call, agent: Agent | None, tool: Tool | None) -> None:
    """The lease on a running call ran out: its worker died, or lost Postgres."""
    call.attempts += 1
    if tool and tool.repeatable and call.attempts <= _MOST_RETRIES and not state.ended:
        call.status = "approved"
        state.record("call.retried", call)
    elif call.read_only:
        transitions.end_call(state, call, "failed", "Its worker died while it ran.")
    else:
        unknown(state, call, agent, "Its worker died while it ran.")


def unknown(state: RunState, call: Call, agent: Agent | None, cause: str) -> None:
    """The model hears at once. People settle it apart, on a card, which even a call that never asked now gets."""
    log.error("call.unknown", run=call.run_id, call=call.id, tool=call.tool)
    transitions.end_call(state, call, "unknown", cause)
    call.follow_up = None if state.run.origin == "outside" else "check"
    if agent and call.card_channel is None:
        transitions.show_card(state, call, default_terms(agent), agent.channel)
    warning = f"The outcome of {call.tool} is unknown, and it will not be repeated. {cause} Check whether it happened."
    state.post("notice", warning, call_id=call.id, mentions=(state.run.requester,))


def note_late(state: RunState, call: Call, outcome: Outcome) -> None:
    """A result from after the timeout or the loss of the lease is kept as evidence, and changes no status."""
    text = outcome.text[:_EVIDENCE_CHARACTERS]
    if (call.status, call.output) != (outcome.status, outcome.text):
        state.record("call.late_result", call, status=outcome.status, result=text)
    if call.status == "unknown" and outcome.status != "unknown":
        call.note = f"A late report says that it {outcome.status}: {text}"
        state.redraw(call)


def await_overrun(
    runtime: Runtime, call_id: str, lease: str, late: Future[Outcome], hooks: Callable[[Outcome], Outcome]
) -> None:
    """The lease on the call's task tells every process that its thread still runs."""

    def note(outcome: Outcome, state: RunState) -> None:
        note_late(state, state.calls[call_id], outcome)
        if (task := state.tasks.get(call_id)) and task.lease == lease:
            leases.release(task, state.now)

    def ended(_: object) -> None:
        attempt("overrun", lambda: RunHandle.open(runtime, call_id).change(partial(note, hooks(late.result()))))
        runtime.leases.close(lease)

    late.add_done_callback(ended)
