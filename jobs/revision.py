"""New versions that a worker makes: after drift, and for edits of tools with a preview or a state."""

import json

from sayso.agent import limits
from sayso.agent.definition import Agent
from sayso.agent.encoding import Args, storable
from sayso.agent.errors import CallRefused, InvalidArguments
from sayso.agent.prepare import Plan, check, prepare
from sayso.agent.terms import Terms
from sayso.agent.tool import Tool
from sayso.jobs import transitions
from sayso.jobs.admission import require_approvers
from sayso.jobs.clearance import intact_version
from sayso.jobs.seals import Tampered
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Call, Version
from sayso.jobs.store.state import RunState


def terms_for(plan: Plan, earlier: Version) -> Terms | None:
    """A call that once asked never runs without an answer, whatever the rules have become."""
    return plan.ruling.terms or (earlier.terms if earlier.asked else None)


def ask_again(shift: Shift, agent: Agent, tool: Tool, call: Call, why: str) -> None:
    version = intact_version(shift.runtime.keys, shift.state, call)
    try:
        _revise(shift, agent, tool, call, version, version.args, why=storable(why))
    except InvalidArguments as error:
        raise CallRefused(f"{why} Its arguments are no longer valid ({error}).") from None


def prepare_edit(shift: Shift, agent: Agent, tool: Tool, call: Call) -> None:
    """If the edit turns out not to be possible, the card goes back to the version before it, and says why."""
    version = intact_version(shift.runtime.keys, shift.state, call)
    edit = next((edit for edit in reversed(shift.state.decisions_on(version)) if edit.verdict == "edit"), None)
    if edit is None:
        raise Tampered("it is marked as edited, without an edit")
    shift.runtime.keys.verify(edit)
    try:
        why = "The edit needs a fresh look, now that its effect has been worked out."
        _revise(shift, agent, tool, call, version, json.loads(edit.text), author=edit.person, why=why)
    except (InvalidArguments, CallRefused) as error:
        problem = shift.runtime.executor.safe(f"The edit by {edit.name} was not applied. {error}")

        def go_back(state: RunState, call: Call) -> None:
            call.preparing, call.note = False, problem
            state.record("edit.failed", call, edit.person)
            state.redraw(call)

        shift.finish_call(go_back)


def _revise(shift: Shift, agent: Agent, tool: Tool, call: Call, earlier: Version, args: Args, **details: str) -> None:
    runtime, run = shift.runtime, shift.state.run
    if call.version >= limits.VERSIONS_PER_CALL:
        raise CallRefused(f"It has changed {limits.VERSIONS_PER_CALL} times, which is the limit.")
    shift.hold()
    plan = check(agent, tool, args, run.requester)
    if terms := terms_for(plan, earlier):
        require_approvers(runtime, terms, run.requester)
    plan = prepare(plan, tool, shift.context(call.id), runtime.executor, for_card=terms is not None)

    def store(state: RunState, call: Call) -> None:
        call.read_only = tool.read_only
        transitions.add_version(state, runtime.keys, call, plan, terms, **details)
        if terms:
            transitions.show_card(state, call, terms, agent.channel)

    shift.finish_call(store)
