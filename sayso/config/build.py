"""Makes the same agents, tools and rules from `sayso.yml` that Python would."""

from dataclasses import fields
from pathlib import Path

from sayso.agent.definition import Agent
from sayso.agent.errors import SetupError
from sayso.agent.mcp_server import McpServer
from sayso.agent.people import as_tuple
from sayso.agent.rules import Allow, Ask, Forbid, Rule
from sayso.config.reading import Document, Location
from sayso.config.schema import AgentSection, RuleSection
from sayso.importing import import_agents

_RULES: dict[str, type[Rule]] = {"allow": Allow, "ask": Ask, "forbid": Forbid}
_PARTS = ("python", "ask_human", "rules", "tools", "commands", "mcp", "sub_agents")


def agents_from_file(path: Path) -> list[Agent]:
    document = Document(path)
    sections = document.content.agents
    agents = {name: _agent(document, name, section) for name, section in sections.items()}
    for name, section in sections.items():
        for other, sub_agent in section.sub_agents.items():
            here = ("agents", name, "sub_agents", other)
            if other in agents:
                rules = _rules(document, here, sub_agent.rules)
                agents[name].sub_agent(agents[other], rules=rules, **sub_agent.given("rules"))
            else:
                document.fault(here, f"there is no such agent; the file has {', '.join(agents)}")
    if document.faults:
        raise SetupError(document.faults)
    return list(agents.values())


def _agent(document: Document, name: str, section: AgentSection) -> Agent:
    here, agent = ("agents", name), Agent(name)
    if section.python:
        found = {one.name: one for one in import_agents(section.python, document.where((*here, "python")))}
        if name not in found:
            document.fault((*here, "python"), f"it has no agent named {name}, only {', '.join(found)}")
        agent = found.get(name, agent)
    for setting, value in section.given(*_PARTS).items():
        setattr(agent, setting, as_tuple(value) if isinstance(value, list) else value)
    if "rules" in section.model_fields_set:
        agent.rules = _rules(document, here, section.rules)
    for tool, settings in section.tools.items():
        if tool in agent.tools:
            agent.tools[tool].rules = _rules(document, (*here, "tools", tool), settings.rules)
        else:
            document.fault((*here, "tools", tool), f"the Python tools are: {', '.join(agent.tools) or 'none'}")
    for tool, command in section.commands.items():
        parameters = {name: part.json_schema_part() for name, part in command.parameters.items()}
        rules, known = _rules(document, (*here, "commands", tool), command.rules), len(agent.tool_faults)
        agent.command(tool, parameters=parameters, rules=rules, **command.given("parameters", "rules"))
        for fault in agent.tool_faults[known:]:
            document.fault((*here, "commands", tool), fault)
    for server, connection in section.mcp.items():
        agent.mcp(McpServer(server, **connection.given()))
    if section.ask_human:
        agent.ask_human()
    return agent


def _rules(document: Document, owner: Location, sections: list[RuleSection]) -> tuple[Rule, ...]:
    rules = []
    for index, section in enumerate(sections):
        here, kind, given = (*owner, "rules", index), _RULES[section.action], section.given("action")
        if foreign := sorted(given.keys() - {field.name for field in fields(kind)}):
            document.fault((*here, foreign[0]), f"does not go with `action: {section.action}`")
        else:
            rules.append(kind(**given, place=f" ({document.where(here)})"))
    return tuple(rules)
