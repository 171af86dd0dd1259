"""The script that stands in for a model under `sayso dev`: it makes the call that is typed."""

import json
import re
from collections.abc import Iterable
from typing import Any

from sayso.agent.definition import Agent
from sayso.sandbox.model import Conversation, Move, Use

_PAIR = re.compile(r"""(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|“[^”]*”|'[^']*'|\[.*?\](?=\s|$)|\{.*\}|\S+)""", re.DOTALL)
_EXAMPLES = {"integer": "1", "number": "1", "boolean": "true", "array": "[]", "object": "{}"}


def call_what_is_typed(conversation: Conversation) -> Move:
    if conversation.results:
        return report(conversation)
    named = [word for word in re.findall(r"[\w-]+", conversation.request) if word in conversation.tools]
    if not named:
        tools = ", ".join(f"`{tool}`" for tool in conversation.tools)
        return Move(f"I am a scripted model. Name a tool and its arguments, as in `tool name=value`. I have {tools}.")
    return Move(uses=(Use(named[0], {name: _value(text) for name, text in _PAIR.findall(conversation.request)}),))


def report(conversation: Conversation) -> Move:
    quoted = "\n".join(f"    {line}" for result in conversation.results[-1] for line in result.splitlines())
    advice = "\n\nI cannot read prose: write each argument as `name=value`." if "Invalid arguments" in quoted else ""
    return Move(f"**Scripted model.** I was told:\n\n{quoted}{advice}")


def usage(agents: Iterable[Agent]) -> list[str]:
    """A message for each tool, to offer on the page."""
    lines = []
    for position, agent in enumerate(agents):
        for tool in (tool for tool in agent.tools.values() if tool.kind != "review"):
            parts = {name: tool.schema["properties"].get(name, {}) for name in tool.schema.get("required", ())}
            pairs = (f"{name}={_EXAMPLES.get(str(part.get('type')), 'example')}" for name, part in parts.items())
            lines.append(" ".join(["@sayso", *([agent.name] if position else []), tool.name, *pairs]))
    return lines[:8]


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text[1:-1] if text[0] in "'“" else text
