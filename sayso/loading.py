"""Finds the user's agents."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from sayso.agent.definition import Agent
from sayso.agent.errors import SaysoError, SetupError
from sayso.agent.execute import Executor
from sayso.agent.faults import agent_faults
from sayso.importing import import_agents


def load_agents(app: str) -> dict[str, Agent]:
    """Takes `module:attribute`, from the working directory, or a YAML file. Raises SetupError with every fault."""
    if app.lower().endswith((".yml", ".yaml")):
        from sayso.config.build import agents_from_file  # Python apps need not wait for YAML's models

        agents = agents_from_file(Path(app))
    else:
        agents = import_agents(app, "SAYSO_APP")
    require_sound(agents)
    return {agent.name: agent for agent in agents}


def with_delegates(agents: Iterable[Agent]) -> list[Agent]:
    found = list(agents)
    for agent in found:
        found += (other for other in dict.fromkeys(agent.delegates) if other not in found)
    return found


def require_sound(listed: Iterable[Agent]) -> None:
    agents = with_delegates(listed)
    faults = [fault for agent in agents for fault in agent_faults(agent)]
    names = Counter(str(agent.name).lower() for agent in agents)
    if faults := faults + [f"two agents are named `{name}`" for name, count in names.items() if count > 1]:
        raise SetupError(faults)


def connect_servers(listed: Iterable[Agent], executor: Executor) -> None:
    """Lists the tools of every MCP server, after which the rules' patterns can be checked. Raises SetupError."""
    if waiting := [agent for agent in with_delegates(listed) if agent.unconnected]:
        from sayso.agent import mcp_client  # slow to load

        for agent in waiting:
            mcp_client.connect_servers(agent, executor)
        require_sound(listed)


def pick_agent(agents: Mapping[str, Agent], name: str | None, tool: str = "") -> Agent:
    """Unless one is named: the first that has the tool, or else the first."""
    if name is None:
        return next((agent for agent in agents.values() if tool in agent.tools), next(iter(agents.values())))
    if name not in agents:
        raise SaysoError(f"There is no agent {name!r}. The agents are: {', '.join(agents)}.")
    return agents[name]
