"""The two wire formats, Responses and Chat Completions. Transcripts are kept in them, so that every item replays."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from sayso.agent.encoding import encode
from sayso.agent.errors import ModelError
from sayso.agent.tool import Tool

Item = dict[str, Any]


@dataclass
class Proposal:
    """A tool call as the model sent it. It points into the reply's items, so that a repair reaches the transcript."""

    item: Item
    id_key: str
    function: Item

    @property
    def id(self) -> str:
        return str(self.item.get(self.id_key) or "")

    @property
    def name(self) -> str:
        return str(self.function.get("name") or "")

    @property
    def arguments(self) -> str:
        sent = self.function.get("arguments")
        return sent if isinstance(sent, str) else "" if sent is None else json.dumps(sent)


@dataclass
class Reply:
    items: list[Item]
    text: str = ""
    proposals: list[Proposal] = field(default_factory=list)
    cut_off: bool = False
    output_tokens: int = 0


class Dialect(Protocol):
    path: str

    def tool(self, tool: Tool) -> Item: ...

    def opening(self, instructions: str) -> str:
        """The request's JSON up to where the transcript's items go."""

    def reply(self, response: Item) -> Reply: ...

    def result(self, call_id: str, text: str) -> Item: ...

    def adopt(self, items: Iterable[Item]) -> Iterator[Item]:
        """Translates items of the other dialect, for a thread that outlives a change of API."""


def user_message(text: str) -> Item:
    return {"role": "user", "content": text}


def items_text(items: Iterable[Item]) -> str:
    """Items as they stand inside a JSON array: stored rows join into a request without being parsed."""
    return ",".join(map(encode, items))


def _function(tool: Tool) -> Item:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text") or part.get("refusal") or "") for part in content)
    return str(content or "")


class Responses:
    path = "/responses"

    def tool(self, tool: Tool) -> Item:
        # Left unset, the server rewrites the schema to a strict one, in which nothing is optional.
        return {"type": "function", **_function(tool), "strict": False}

    def opening(self, instructions: str) -> str:
        return f'"instructions":{encode(instructions)},"input":[' if instructions else '"input":['

    def reply(self, response: Item) -> Reply:
        if response.get("status") == "failed":
            raise ModelError(f"The model failed: {(response.get('error') or {}).get('message', 'no reason given')}")
        items = list(response["output"])
        while items and items[-1].get("type") == "reasoning":  # It cannot be replayed without what followed it.
            items.pop()
        return Reply(
            items=items,
            text="\n\n".join(_text_of(item.get("content")) for item in items if item.get("type") == "message"),
            proposals=[Proposal(item, "call_id", item) for item in items if item.get("type") == "function_call"],
            cut_off=response.get("status") == "incomplete" or bool(response.get("incomplete_details")),
            output_tokens=(response.get("usage") or {}).get("output_tokens") or 0,
        )

    def result(self, call_id: str, text: str) -> Item:
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    def adopt(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if item["role"] == "tool":
                yield self.result(item["tool_call_id"], item["content"])
            elif item.get("content"):
                yield {"role": item["role"], "content": _text_of(item["content"])}
            for call in item.get("tool_calls") or ():
                yield {"type": "function_call", "call_id": call["id"], **call["function"]}


class Chat:
    path = "/chat/completions"

    def tool(self, tool: Tool) -> Item:
        return {"type": "function", "function": _function(tool)}

    def opening(self, instructions: str) -> str:
        system = f"{encode({'role': 'system', 'content': instructions})}," if instructions else ""
        return f'"messages":[{system}'

    def reply(self, response: Item) -> Reply:
        choice = response["choices"][0]
        message = {key: value for key, value in choice["message"].items() if value not in (None, [])}
        message = {"role": "assistant", "content": None} | message
        calls = message.get("tool_calls", [])
        text = _text_of(message["content"] or message.get("refusal"))
        if not calls:
            message["content"] = text
        return Reply(
            items=[message] if calls or text else [],
            text=text,
            proposals=[Proposal(call, "id", call.setdefault("function", {})) for call in calls],
            cut_off=choice.get("finish_reason") in ("length", "content_filter"),
            output_tokens=(response.get("usage") or {}).get("completion_tokens") or 0,
        )

    def result(self, call_id: str, text: str) -> Item:
        return {"role": "tool", "tool_call_id": call_id, "content": text}

    def adopt(self, items: Iterable[Item]) -> Iterator[Item]:
        calls = []
        for item in items:
            if item.get("type") == "function_call":
                function = {"name": item["name"], "arguments": item["arguments"]}
                calls.append({"id": item["call_id"], "type": "function", "function": function})
            elif item.get("type") == "function_call_output":
                yield self.result(item["call_id"], item["output"])
            elif "role" in item:
                yield {"role": item["role"], "content": _text_of(item["content"])}
        if calls:
            yield {"role": "assistant", "content": None, "tool_calls": calls}


DIALECTS: dict[str, Dialect] = {"responses": Responses(), "chat": Chat()}
