"""Calls of agents that run elsewhere. They ask, claim the exact call once, and report; no worker runs them."""

from datetime import timedelta
from functools import partial

from sayso.agent.definition import Agent
from sayso.agent.digest import digest_of
from sayso.agent.encoding import Args, encode, encode_sorted, same_json
from sayso.agent.errors import CallRefused, InvalidArguments, SaysoError
from sayso.agent.pauses import from_declaration
from sayso.agent.prepare import check
from sayso.jobs import execution, outcomes, transitions
from sayso.jobs.admission import admit_given, enter
from sayso.jobs.authority import Conflict
from sayso.jobs.clearance import Drifted, Frozen, clear, intact_version
from sayso.jobs.handle import RunHandle
from sayso.jobs.intake import start_run
from sayso.jobs.revision import next_terms
from sayso.jobs.runtime import Runtime
from sayso.jobs.schedule import expires_at
from sayso.jobs.seals import Tampered
from sayso.jobs.store.records import Call, Run, Token, new_id
from sayso.jobs.store.state import RunState
from sayso.jobs.toolbox import tool_of


def ask(
    runtime: Runtime,
    token: Token,
    agent: Agent,
    *,
    channel: str | None,
    key: str,
    name: str,
    args: Args,
    schema: Args | None,
    explanation: str,
) -> Run:
    """Raises InvalidArguments, or Conflict if the key was used for something else."""
    tool = from_declaration(name, encode([schema, "outside"]), "outside")
    tool.parameters.rebuild(args)
    content = digest_of(encode_sorted([agent.name, channel, name, args, schema]))

    def opening(state: RunState) -> None:
        state.run.turn_open = True
        admission = admit_given(runtime, agent, state.run, tool, args, None)
        enter(state, runtime.keys, agent, admission, explanation=explanation)

    run = start_run(
        runtime,
        text=content,
        opening=opening,
        key=f"{token.id}:call:{key}",
        agent=agent.name,
        thread=new_id("thread"),
        memory=f"{agent.name}:{token.id}",
        origin="outside",
        channel=channel,
        requester=token.requester,
        token_id=token.id,
    )
    if run.input != content:
        raise Conflict("This key was used for a call with other content. Use a new key for each call.")
    return run


def claim(handle: RunHandle, call_id: str, name: str, args: Args, timeout: float) -> None:
    """Makes the resume job's own checks. What they find is committed before it is raised, as a Conflict."""
    if refusal := handle.change(partial(_claim, handle.runtime, call_id, name, args, timeout)):
        raise refusal


def lapse(agent: Agent | None, state: RunState, call: Call) -> None:
    call.retry_at, version = None, state.version(call)
    if call.status == "running" and (call.deadline or state.now) <= state.now:
        outcomes.unknown(state, call, agent, "It was claimed, and no result came in time.")
    elif call.status == "approved" and (version is None or expires_at(version) <= state.now):
        transitions.end_call(state, call, "expired", "Nobody claimed it in time, so it was not run.")


def _claim(runtime: Runtime, call_id: str, name: str, args: Args, timeout: float, state: RunState) -> SaysoError | None:
    call, agent = state.calls[call_id], runtime.agents.get(state.run.agent)
    if state.run.origin != "outside":
        raise Conflict("Only an outside call can be claimed.")
    lapse(agent, state, call)
    if call.status != "approved":
        return Conflict(f"The call is {call.status}, not approved.")
    if agent is None or (tool := tool_of(agent, state.run, call)) is None:
        raise Conflict(f"There is no longer an agent named {state.run.agent}.")
    try:
        version = intact_version(runtime.keys, state, call)
        if name != call.tool or not same_json(args, version.args):
            state.record("claim.refused", call)
            return Conflict("That is not the call that was approved. After an edit, claim the edited arguments.")
        try:
            execution.start(state, call, clear(runtime, state, call, agent, tool))
        except Drifted as drift:
            plan = check(agent, tool, version.args, state.run.requester)
            terms = next_terms(runtime, call, version, plan, state.run.requester)
            transitions.add_version(state, runtime.keys, call, plan, terms, why=str(drift))
            if terms:
                transitions.show_card(state, call, terms, agent.channel)
            return Conflict(f"{drift} It asks again.")
    except Tampered as error:
        transitions.refuse_tampered(state, call, str(error))
    except Frozen as error:
        if state.asked(call):
            transitions.hold(state, call, str(error))
            return Conflict(str(error))
        transitions.end_call(state, call, "refused", str(error))
    except (CallRefused, InvalidArguments) as error:
        transitions.end_call(state, call, "refused", runtime.executor.safe(str(error)))
    else:
        call.deadline = state.now + timedelta(seconds=timeout)
        return None
    return Conflict(f"The call was refused. {call.output}")
