"""Imports the user's Python agents."""

import importlib
import sys
import traceback
from pathlib import Path
from typing import Any

from sayso.agent.definition import Agent
from sayso.agent.errors import SetupError


def import_agents(path: str, setting: str) -> list[Agent]:
    found = _import_attribute(path, setting)
    agents: list[Any] = list(found) if isinstance(found, list | tuple) else [found]
    if not agents or not all(isinstance(agent, Agent) for agent in agents):
        raise SetupError([f"{setting}: {path} is neither an Agent nor a list of them"])
    return agents


def _import_attribute(path: str, setting: str) -> object:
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
        raise SetupError([f"{setting}: importing {module_name} from {Path.cwd()} failed{where}: {error!r}"]) from None
    if not hasattr(module, attribute):
        raise SetupError([f"{setting}: {module_name} has no attribute `{attribute}`"])
    return getattr(module, attribute)
