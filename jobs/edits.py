"""An edit: a new version of the call, which may carry its author's approval."""

from dataclasses import replace

from sayso.agent.definition import Agent
from sayso.agent.encoding import encode, same_json
from sayso.agent.errors import CallRefused, InvalidArguments
from sayso.agent.prepare import check
from sayso.agent.tool import Tool
from sayso.jobs import results, transitions
from sayso.jobs.authority import Conflict, NotAllowed, authorize
from sayso.jobs.revision import next_terms
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.toolbox import tool_of
from sayso.jobs.voting import Request, Standing, approve, record


def edited_tool(runtime: Runtime, found: Standing) -> tuple[Agent, Tool]:
    agent = runtime.agents.get(found.state.run.agent)
    if agent is None or (tool := tool_of(agent, found.state.run, found.call)) is None:
        raise Conflict("The tool no longer exists, so the call cannot be edited. You can deny it.")
    return agent, tool


def edit(runtime: Runtime, person: Person, request: Request, found: Standing) -> None:
    state, call, version = found.state, found.call, found.version
    agent, tool = edited_tool(runtime, found)
    submitted = version.args | request.changes
    try:
        plan = check(agent, tool, submitted, state.run.requester)
        terms = next_terms(runtime, call, version, plan, state.run.requester)
        assert terms
    except CallRefused as error:
        raise InvalidArguments({"": runtime.executor.safe(str(error))}) from None
    changed = results.changed_names(version.args, plan.args)
    if locked := [name for name in changed if name in request.changes and not found.terms.may_edit(name)]:
        raise InvalidArguments(dict.fromkeys(locked, "the rule does not let this argument be edited"))
    if not changed:
        raise InvalidArguments({"": "Nothing was changed. To run the call as it is, approve it on the card."})
    by_worker = agent.prepares_in_worker(tool)
    record(runtime, person, found, "edit", encode(submitted) if by_worker else "")
    if by_worker:
        call.preparing, call.note = True, None
        return
    as_submitted = same_json(plan.args, submitted)
    why = None if as_submitted else "Validation changed what was submitted, so it needs a fresh look."
    edited = transitions.add_version(state, runtime.keys, call, plan, terms, author=person.id, why=why)
    transitions.show_card(state, call, terms, agent.channel)
    if as_submitted and request.has_seen(version):
        try:
            via = authorize(state, edited, terms, person, "approve")
        except NotAllowed:
            return
        approve(runtime, person, replace(request, verdict="approve"), Standing(state, call, edited, terms, via), "")
