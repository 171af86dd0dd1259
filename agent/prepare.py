"""From proposed arguments to a call that can be shown, digested and run."""

import json
from dataclasses import dataclass, replace
from functools import partial

from pydantic_core import SchemaSerializer, core_schema, to_jsonable_python

from sayso.agent import limits
from sayso.agent.context import Context
from sayso.agent.definition import Agent
from sayso.agent.encoding import Args, encode_sorted, storable
from sayso.agent.errors import CallRefused
from sayso.agent.execute import Executor
from sayso.agent.hooks import screen_arguments
from sayso.agent.parameters import sort_sets
from sayso.agent.policy import Ruling, default_terms, judge
from sayso.agent.rules import CallInfo
from sayso.agent.tool import Tool

_ANY = SchemaSerializer(core_schema.any_schema())


@dataclass(frozen=True)
class Plan:
    tool: str
    fingerprint: str
    args: Args
    ruling: Ruling
    state: str | None = None
    """As JSON text."""
    preview: str | None = None
    why: str | None = None
    """Why a hook or the tool itself wants an approval."""


def check(agent: Agent, tool: Tool, args: Args, requester: str, needs_approval: str | None = None) -> Plan:
    """Validates the arguments and puts them through the rules. Raises InvalidArguments or CallRefused."""
    final = tool.parameters.finalize(args)
    ruling = judge(agent, tool, CallInfo(tool.name, final, requester))
    if ruling.refusal is not None:
        raise CallRefused(ruling.refusal)
    if needs_approval and ruling.terms is None:
        ruling = replace(ruling, terms=default_terms(agent, tool))
    return Plan(tool.name, tool.fingerprint, final, ruling, why=needs_approval)


def check_with_hooks(agent: Agent, tool: Tool, args: Args, requester: str, executor: Executor) -> Plan:
    """Hooks see valid arguments, and what they return is validated again."""
    if not (hooks := agent.hooks_of(tool).before):
        return check(agent, tool, args, requester)
    screened = screen_arguments(executor, hooks, CallInfo(tool.name, tool.parameters.finalize(args), requester))
    return check(agent, tool, screened.value, requester, screened.needs_approval)


def prepare(plan: Plan, tool: Tool, context: Context, executor: Executor, *, for_card: bool) -> Plan:
    """Adds the state, and then the preview: if the world moves between the two, the state check will notice."""
    state = read_state(tool, plan.args, context, executor)
    preview = None
    if for_card and (function := tool.companions.get("preview")):
        context = replace(context, state=state and json.loads(state))
        outcome = executor.run(partial(function, tool.parameters.rebuild(plan.args), context))
        text = outcome.text if outcome.status == "succeeded" else f"The preview failed. {outcome.text}"
        preview = storable(text, limits.PREVIEW_CHARACTERS)
    return replace(plan, state=state, preview=preview)


def read_state(tool: Tool, args: Args, context: Context, executor: Executor) -> str | None:
    if not (function := tool.companions.get("state")):
        return None
    outcome = executor.run(partial(function, tool.parameters.rebuild(args), context))
    if outcome.status != "succeeded":
        raise CallRefused(f"The tool's state could not be read. {outcome.text}")
    try:
        value = sort_sets(to_jsonable_python(outcome.value), _ANY.to_python(outcome.value))
        return executor.secrets.scrub(encode_sorted(value))
    except ValueError as error:
        raise CallRefused(f"The tool's state has no JSON form ({type(error).__name__}).") from None
