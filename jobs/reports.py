"""Results that come from outside: a client tool's, an answer from the program that asked, or a claimed call's."""

from dataclasses import replace
from typing import Any

from sayso.agent.errors import SaysoError
from sayso.agent.execute import Outcome, as_text
from sayso.agent.questions import read_answer
from sayso.jobs import outcomes, timers, transitions
from sayso.jobs.authority import Conflict
from sayso.jobs.clearance import intact_version
from sayso.jobs.handle import RunHandle
from sayso.jobs.store.state import RunState
from sayso.jobs.toolbox import tool_of


def report(handle: RunHandle, call_id: str, actor: str, reported: Outcome) -> None:
    """Takes one result for a call, whose `value` is validated here. Raises Conflict or InvalidArguments."""
    runtime = handle.runtime

    def take(state: RunState) -> SaysoError | None:
        call, agent = state.calls[call_id], runtime.agents.get(state.run.agent)
        timers.expire_if_due(state, call)
        value: Any = reported.value
        if reported.status == "succeeded" and call.waits_for == "answer":
            value = read_answer(intact_version(runtime.keys, state, call).args, value)
        elif reported.status == "succeeded" and call.waits_for == "client":
            if (tool := tool_of(agent, state.run, call)) is None:
                raise Conflict("The tool no longer exists.")
            value = tool.check_result(value)
        outcome = replace(reported, text=runtime.executor.safe(as_text(value)))
        if call.waits_for in ("client", "answer"):
            if outcome.status == "unknown":
                outcomes.unknown(state, call, agent, outcome.text)
            else:
                transitions.end_call(state, call, outcome.status, outcome.text, actor)
        elif state.run.origin == "outside" and call.status == "running":
            outcomes.record(state, call, agent, outcome, actor)
        elif state.run.origin == "outside" and call.status == "unknown":
            outcomes.note_late(state, call, outcome)
            return Conflict("The result came too late, so it is kept as evidence, and a person settles the call.")
        else:
            waiting = f"waiting for its {call.waits_for}" if call.waits_for else call.status
            return Conflict(f"The call takes no result: it is {waiting}.")
        return None

    if refusal := handle.change(take):
        raise refusal
