"""Settles an unknown outcome: by a person's word, by the tool's own check, or by running it again as a new call."""

import json
from contextlib import suppress
from functools import partial

from sayso.agent.definition import Agent
from sayso.agent.errors import InvalidArguments
from sayso.agent.policy import default_terms
from sayso.agent.tool import Tool
from sayso.jobs import transitions
from sayso.jobs.admission import admit_given, enter
from sayso.jobs.authority import Conflict
from sayso.jobs.clearance import intact_version
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import DETACHED, Call, Verdict
from sayso.jobs.store.state import RunState


def options(state: RunState, call: Call) -> tuple[Verdict, ...]:
    if call.status != "unknown":
        return ()
    if call.follow_up == "overrun":
        return ("happened",)
    repeated = any(made.call_id == call.id and made.verdict == "run_again" for made in state.decisions)
    return (
        ("happened", "did_not") if repeated or state.run.origin == "outside" else ("happened", "did_not", "run_again")
    )


def require_option(state: RunState, call: Call, verdict: Verdict) -> None:
    if verdict not in options(state, call):
        still_runs = call.follow_up == "overrun"
        raise Conflict(
            "It is still running, so that cannot be said yet." if still_runs else "That is no longer offered."
        )


def settle(state: RunState, call: Call, happened: bool, by: str, actor: str | None = None) -> None:
    words = f"Its outcome was unknown. {by} found that it {'happened' if happened else 'did not happen'}."
    transitions.end_call(state, call, "succeeded" if happened else "failed", words, actor)


def thread_ended(state: RunState, call: Call) -> None:
    call.follow_up = "check"
    state.redraw(call)


def check(shift: Shift, agent: Agent | None, tool: Tool | None, call: Call) -> None:
    """Anything but True or False leaves the question to a person."""
    answer = None
    if tool and (function := tool.companions.get("check")):
        version = intact_version(shift.runtime.keys, shift.state, call)
        shift.hold()
        context = shift.context(call.id, state=json.loads(version.state or "null"))
        with suppress(InvalidArguments):
            answer = shift.runtime.executor.run(partial(function, tool.parameters.rebuild(version.args), context)).value

    def conclude(state: RunState, call: Call) -> None:
        call.follow_up = None
        if isinstance(answer, bool):
            settle(state, call, answer, "The tool's check")
        elif agent and call.card_channel is None:
            transitions.show_card(state, call, default_terms(agent), agent.channel)

    shift.finish_call(conclude)


def repeat(shift: Shift, agent: Agent, tool: Tool, call: Call) -> None:
    runtime = shift.runtime
    args = intact_version(runtime.keys, shift.state, call).args
    shift.hold()
    why = "This repeats a call whose outcome is unknown, so it may take effect twice."
    admission = admit_given(runtime, agent, shift.state.run, tool, args, why, shift)

    def raise_card(state: RunState, call: Call) -> None:
        call.follow_up = None
        again = enter(state, runtime.keys, agent, admission)
        again.turn = DETACHED
        call.note = (
            f"It cannot be run again. {again.output}" if again.output else f"It is asked for again as {again.id}."
        )
        state.redraw(call)

    shift.finish_call(raise_card)
