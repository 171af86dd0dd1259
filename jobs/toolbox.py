"""Which tools a run has."""

from collections.abc import Mapping

from sayso.agent.definition import Agent
from sayso.agent.pauses import declared_by_client, from_declaration
from sayso.agent.tool import Tool
from sayso.jobs.store.records import Call, Run


def offered(agent: Agent, run: Run) -> Mapping[str, Tool]:
    """What the model may call. A client's tool never takes the place of the agent's."""
    own = {name: tool for name, tool in agent.tools.items() if tool.kind != "review"}
    return declared_by_client(run.client_tools) | own if run.client_tools else own


def tool_of(agent: Agent | None, run: Run, call: Call) -> Tool | None:
    """An outside call never resolves to a registered tool. Only a process that runs nothing has unconnected servers."""
    if agent is None:
        return None
    if run.origin == "outside":
        return from_declaration(call.tool, call.declaration, "outside") if call.declaration else None
    if call.tool not in agent.tools and call.declaration and agent.unconnected:
        return from_declaration(call.tool, call.declaration, "function", call.read_only)
    return agent.tools.get(call.tool) or offered(agent, run).get(call.tool)
