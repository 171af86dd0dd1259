"""A scripted model behind both of OpenAI's APIs. Like the real ones, it rejects a call that lacks its result."""

import json
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sayso.sandbox.workspace import Json


@dataclass(frozen=True)
class Use:
    """A tool call. Arguments given as text are sent as they are."""

    tool: str
    args: Json | str = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class Move:
    """One turn of the model."""

    text: str = ""
    uses: tuple[Use, ...] = ()
    cut_off: bool = False


@dataclass(frozen=True)
class Conversation:
    request: str
    """The last thing that a person said."""
    results: list[list[str]]
    """For each turn since then, the results of its calls."""
    tools: list[str]
    body: Json


class ModelFailure(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        self.status, self.body = status, {"error": {"message": message, "code": code, "type": "sandbox_error"}}


Script = Callable[[Conversation], Move]


def answer(script: Script, body: Json) -> Json:
    chat = "messages" in body
    request, results, open_calls = "", list[list[str]](), list[str]()
    turn_over = True
    for kind, key, content in _steps(body["messages"] if chat else body["input"]):
        if kind == "call":
            results += [[]] if turn_over else []
            open_calls.append(key)
        elif kind == "result" and key in open_calls:
            open_calls.remove(key)
            results[-1].append(content)
        elif kind == "result" or (open_calls and kind == "user") or len(set(open_calls)) != len(open_calls):
            raise ModelFailure(400, f"The calls and results do not pair up at {key or content[:40]!r}.")
        elif kind == "user":
            request, results = content, []
        turn_over = kind != "call" and not open_calls
    if open_calls:
        raise ModelFailure(400, f"No result was given for the call {open_calls[0]!r}.")
    tools = [tool.get("function", tool)["name"] for tool in body.get("tools", ())]
    move = script(Conversation(request, results, tools, body))
    return _chat(move, body["model"]) if chat else _response(move, body["model"])


def _steps(items: list[Json]) -> Iterator[tuple[str, str, str]]:
    for item in items:
        if item.get("type") == "function_call":
            yield "call", item["call_id"], ""
        elif item.get("type") == "function_call_output":
            yield "result", item["call_id"], item["output"]
        elif item.get("role") == "tool":
            yield "result", item["tool_call_id"], item["content"]
        elif item.get("role") == "user":
            content = item["content"]
            yield "user", "", content if isinstance(content, str) else content[0]["text"]
        yield from (("call", call["id"], "") for call in item.get("tool_calls") or ())


def _function(use: Use) -> tuple[str, Json]:
    arguments = use.args if isinstance(use.args, str) else json.dumps(use.args)
    return f"call_{secrets.token_hex(8)}" if use.id is None else use.id, {"name": use.tool, "arguments": arguments}


def _chat(move: Move, model: str) -> Json:
    calls = [{"id": key, "type": "function", "function": function} for key, function in map(_function, move.uses)]
    message = {"role": "assistant", "content": move.text or None, **({"tool_calls": calls} if calls else {})}
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "length" if move.cut_off else "tool_calls" if calls else "stop",
    }
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    identity = {"id": f"chatcmpl-{secrets.token_hex(8)}", "object": "chat.completion", "created": 1, "model": model}
    return identity | {"choices": [choice], "usage": usage}


def _response(move: Move, model: str) -> Json:
    def item(kind: str, **fields: Any) -> Json:
        return {"type": kind, "id": f"item_{secrets.token_hex(8)}", **fields}

    output = [item("reasoning", summary=[], encrypted_content=secrets.token_hex(16))]
    if move.text:
        content = [{"type": "output_text", "text": move.text, "annotations": []}]
        output.append(item("message", role="assistant", status="completed", content=content))
    output += [item("function_call", call_id=key, **function) for key, function in map(_function, move.uses)]
    ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}} if move.cut_off else {}
    identity = {"id": f"resp_{secrets.token_hex(8)}", "object": "response", "created_at": 1, "model": model}
    return identity | {"status": "completed", "output": output, **ending}
