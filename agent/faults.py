"""Everything that can be wrong with an agent's definition."""

import re
from collections.abc import Iterator

from sayso.agent.definition import DIRECT_MESSAGES, EVERYONE, Agent
from sayso.agent.people import as_tuple, channel_faults, is_user, people_faults
from sayso.agent.rules import Allow, Ask, Forbid, Rule
from sayso.agent.tool import NAME, Tool

_RESERVED_OPTIONS = {"model", "messages", "input", "instructions", "stream", "previous_response_id", "conversation"}
_PROVIDER_TOOLS = {"tools", "web_search_options", "functions"}


def agent_faults(agent: Agent) -> list[str]:
    faults = [*_setting_faults(agent), *agent.tool_faults, *_rule_faults(agent, agent.rules)]
    for server in agent.unconnected:
        faults += (f"MCP server `{server.name}`: {fault}" for fault in server.faults())
    for tool in agent.tools.values():
        faults += (f"tool `{tool.name}`: {fault}" for fault in (*tool.faults(), *_rule_faults(agent, tool.rules)))
    gated = [tool.name for tool in agent.tools.values() if tool.kind == "review" or _asks_by_default(agent, tool)]
    gated += (f"the tools of {server.name}" for server in agent.unconnected)
    if gated and not agent.approvers:
        faults.append(f'`approvers` is empty, so nobody could approve {", ".join(gated)}; set approvers=["@sre"]')
    elif not agent.all_approvers and not agent.requesters:
        faults.append("`approvers` and `requesters` are both empty, so nobody could start a run")
    return [f"agent `{agent.name}`: {fault}" for fault in faults]


def _setting_faults(agent: Agent) -> Iterator[str]:
    if not re.fullmatch(NAME, str(agent.name)):
        yield "its name takes at most 64 ASCII letters, digits, `_` and `-`"
    if not agent.model and (agent.tools or agent.unconnected or agent.instructions):
        yield "`model` is not set"
    for setting in ("model", "instructions", "denial"):
        if not isinstance(getattr(agent, setting), str) and not callable(getattr(agent, setting)):
            yield f"`{setting}` must be text, or a function of the run"
    yield from people_faults("approvers", agent.approvers)
    yield from people_faults("requesters", (name for name in agent.requesters if name != EVERYONE))
    yield from channel_faults("channel", [agent.channel])
    yield from channel_faults("channels", (name for name in agent.channels or () if name != DIRECT_MESSAGES))
    if not isinstance(agent.self_approval, bool):
        yield "`self_approval` must be True or False"
    if agent.api not in (None, "responses", "chat"):
        yield '`api` must be "responses" or "chat"'
    if type(agent.max_steps) is not int or agent.max_steps < 1:
        yield "`max_steps` must be a whole number, 1 or more"
    for option in sorted(agent.model_options.keys() & _PROVIDER_TOOLS):
        yield f"`model_options` holds `{option}`, but tools that the provider runs cannot be gated"
    for option in sorted(agent.model_options.keys() & _RESERVED_OPTIONS):
        yield f"`model_options` holds `{option}`, which Sayso sets itself"


def _rule_faults(agent: Agent, rules: tuple[Rule, ...]) -> Iterator[str]:
    for number, rule in enumerate(rules, 1):
        if not isinstance(rule, Allow | Ask | Forbid):
            yield f"rule {number} is not an Allow(...), Ask(...) or Forbid(...)"
            continue
        faults = list(rule.faults())
        for pattern in as_tuple(rule.tools) if agent.tools and not agent.unconnected else ():
            if not any(map(Rule(tools=pattern).covers, agent.tools)):
                advice = "; for an outside call's name, use `when`, or an agent without tools"
                faults.append(f"`tools` holds {pattern!r}, which matches no tool{advice}")
        if isinstance(rule, Ask) and not faults:
            terms = rule.terms("", agent.approvers, agent.self_approval)
            named = terms.approvers_after(terms.expires)
            if not terms.approvers or (all(map(is_user, named)) and len(named) < rule.quorum):
                faults.append(f"`approvers` names too few people for a quorum of {rule.quorum}")
        yield from (f"rule {number}{rule.place}: {fault}" for fault in faults)


def _asks_by_default(agent: Agent, tool: Tool) -> bool:
    rules = (rule for rule in (*tool.rules, *agent.rules) if isinstance(rule, Rule))
    return tool.asks_by_default and not any(rule.when is None and rule.covers(tool.name) for rule in rules)
