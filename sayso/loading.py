"""Finds the user's agents."""

import importlib
import sys
import traceback
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sayso.agent.definition import Agent
from sayso.agent.errors import SaysoError, SetupError


def load_agents(app: str) -> dict[str, Agent]:
    """Takes `module:attribute`, from the working directory. Raises SetupError with every fault."""
    found = import_attribute(app, "SAYSO_APP")
    agents: list[Any] = list(found) if isinstance(found, list | tuple) else [found]
    if not agents or not all(isinstance(agent, Agent) for agent in agents):
        raise SetupError([f"SAYSO_APP: {app} is neither an Agent nor a list of them"])
    faults = [fault for agent in agents for fault in agent.faults()]
    names = Counter(str(agent.name).lower() for agent in agents)
    if faults := faults + [f"two agents are named `{name}`" for name, count in names.items() if count > 1]:
        raise SetupError(faults)
    return {agent.name: agent for agent in agents}


def pick_agent(agents: Mapping[str, Agent], name: str | None, tool: str = "") -> Agent:
    """Unless one is named: the first that has the tool, or else the first."""
    if name is None:
        return next((agent for agent in agents.values() if tool in agent.tools), next(iter(agents.values())))
    if name not in agents:
        raise SaysoError(f"There is no agent {name!r}. The agents are: {', '.join(agents)}.")
    return agents[name]


def import_attribute(path: str, setting: str) -> object:
    module_name, _, attribute = path.partition(":")
    if not attribute:
        raise SetupError([f"{setting}: write {path!r} as module:attribute, such as agent:agent"])
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except Exception as error:  # noqa: BLE001 - the user's module may raise anything
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "importlib" not in frame.filename]
        where = f" at {frames[-1].filename}:{frames[-1].lineno}" if len(frames) > 1 else ""
        raise SetupError([f"{setting}: importing {module_name} failed{where}: {error!r}"]) from None
    if not hasattr(module, attribute):
        raise SetupError([f"{setting}: {module_name} has no attribute `{attribute}`"])
    return getattr(module, attribute)
