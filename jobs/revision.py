"""New versions that a worker makes: after drift, and for edits of tools with a preview or a state."""

import json

from sayso.agent import limits
from sayso.agent.definition import Agent
from sayso.agent.encoding import storable
from sayso.agent.errors import CallRefused, InvalidArguments
from sayso.agent.prepare import Plan, check, check_with_hooks, prepare
from sayso.agent.terms import Terms
from sayso.agent.tool import Tool
from sayso.jobs import transitions
from sayso.jobs.admission import require_approvers
from sayso.jobs.clearance import intact_version
from sayso.jobs.runtime import Runtime
from sayso.jobs.seals import Tampered
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Call, Version
from sayso.jobs.store.state import RunState


def ask_again(shift: Shift, agent: Agent, tool: Tool, call: Call, why: str, *, midway: bool = False) -> None:
    """The arguments have been through the hooks already. `midway`: the tool itself stopped to ask."""
    version = intact_version(shift.runtime.keys, shift.state, call)
    try:
        plan = check(agent, tool, version.args, shift.state.run.requester, why if midway else None)
        _revise(shift, agent, tool, call, version, plan, why=storable(why))
    except InvalidArguments as error:
        raise CallRefused(f"{why} Its arguments are no longer valid ({error}).") from None


def prepare_edit(shift: Shift, agent: Agent, tool: Tool, call: Call) -> None:
    """If the edit turns out not to be possible, the card goes back to the version before it, and says why."""
    runtime = shift.runtime
    version = intact_version(runtime.keys, shift.state, call)
    edit = next((edit for edit in reversed(shift.state.decisions_on(version)) if edit.verdict == "edit"), None)
    if edit is None:
        raise Tampered("it is marked as edited, without an edit")
    runtime.keys.verify(edit)
    shift.hold()
    try:
        plan = check_with_hooks(agent, tool, json.loads(edit.text), shift.state.run.requester, runtime.executor)
        why = f"The edit needs a fresh look, now that its effect has been worked out. {plan.why or ''}".strip()
        _revise(shift, agent, tool, call, version, plan, author=edit.person, why=why)
    except (InvalidArguments, CallRefused) as error:
        problem = runtime.executor.safe(f"The edit by {edit.name} was not applied. {error}")

        def go_back(state: RunState, call: Call) -> None:
            call.preparing, call.note = False, problem
            state.record("edit.failed", call, edit.person)
            state.redraw(call)

        shift.finish_call(go_back)


def next_terms(runtime: Runtime, call: Call, earlier: Version, plan: Plan, requester: str) -> Terms | None:
    """A call that once asked never runs without an answer, whatever the rules have become. Raises CallRefused."""
    if call.version >= limits.VERSIONS_PER_CALL:
        raise CallRefused(f"The call has changed {limits.VERSIONS_PER_CALL} times, which is the limit.")
    if terms := plan.ruling.terms or (earlier.terms if earlier.asked else None):
        require_approvers(runtime, terms, requester)
    return terms


def _revise(shift: Shift, agent: Agent, tool: Tool, call: Call, earlier: Version, plan: Plan, **details: str) -> None:
    runtime = shift.runtime
    shift.hold()
    terms = next_terms(runtime, call, earlier, plan, shift.state.run.requester)
    plan = prepare(plan, tool, shift.context(call.id), runtime.executor, for_card=terms is not None)

    def store(state: RunState, call: Call) -> None:
        if call.status == "running" and state.ended:
            transitions.end_call(state, call, "cancelled", "It stopped to ask, and the run had ended.")
            return
        call.read_only, call.kind, call.declaration, call.started_at = tool.read_only, tool.kind, tool.declaration, None
        transitions.add_version(state, runtime.keys, call, plan, terms, **details)
        if terms:
            transitions.show_card(state, call, terms, agent.channel)

    shift.finish_call(store)
