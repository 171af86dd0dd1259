"""Tools whose calls wait for something other than an approval: a client, an event, a sub-agent, a review."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from string import Formatter
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sayso.agent.encoding import Args, encode, storable
from sayso.agent.errors import CallRefused, InvalidArguments, SetupError
from sayso.agent.parameters import TypedParameters, type_hints
from sayso.agent.schemas import ANY_OBJECT, SchemaParameters
from sayso.agent.tool import Kind, Tool, UserFunction

PROMPT_REVIEW, REPLY_REVIEW = "send_prompt", "send_reply"
EVENT_NAME_CHARACTERS = 300


def for_client(tool: Tool, function: Callable[..., Any]) -> Tool:
    """The function's return annotation says what a client may answer."""
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(type_hints(function).get("return", Any))
    except TypeError:
        raise SetupError(["its return type has no JSON form"]) from None

    def check_result(result: Any) -> Any:
        try:
            return adapter.dump_python(adapter.validate_json(encode(result)), mode="json", by_alias=True)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InvalidArguments({".".join(["result", *map(str, problem["loc"])]): problem["msg"]}) from None

    return replace(tool, kind="client", body=None, check_result=check_result, wait=tool.timeout)


def after_event(tool: Tool, wait_for: str | Callable[[Args], str], wait: float) -> Tool:
    try:
        fields = (
            [name for _, name, _, _ in Formatter().parse(wait_for) if name is not None]
            if isinstance(wait_for, str)
            else []
        )
    except ValueError as error:
        raise SetupError([f"`wait_for` cannot be read ({error})"]) from None
    if unknown := [name for name in fields if name not in tool.schema["properties"]]:
        raise SetupError([f"`wait_for` names {{{unknown[0]}}}, which is not one of the tool's arguments"])

    def event_name(args: Args) -> str:
        try:
            name = storable(wait_for.format_map(args) if isinstance(wait_for, str) else wait_for(args))
        except Exception as error:  # noqa: BLE001 - a user's function may raise anything
            raise CallRefused(f"The name of its event could not be made ({type(error).__name__}).") from None
        if not 0 < len(name) <= EVENT_NAME_CHARACTERS:
            raise CallRefused(f"The name of its event must have 1 to {EVENT_NAME_CHARACTERS} characters.")
        return name

    return replace(tool, kind="event", event_name=event_name, wait=wait)


def delegation(agent_name: str, kind: Kind, **options: Any) -> Tool:
    def delegate(task: str) -> None: ...

    notes = {"task": "Everything that the other agent needs to know. It does not see this conversation."}
    return Tool(
        parameters=TypedParameters(delegate),
        kind=kind,
        code=f"{kind} {agent_name}",
        delegate=agent_name,
        argument_notes=notes,
        **options,
    )


def review(name: str) -> Tool:
    """Puts a prompt or a reply on a card. The model is never offered it."""

    def let_through(text: str) -> str:
        return text

    parameters, body = TypedParameters(let_through), UserFunction(let_through)
    return Tool(name=name, description="", parameters=parameters, body=body, kind="review", code=name, read_only=True)


@lru_cache(maxsize=64)
def declared_by_client(declarations: str) -> dict[str, Tool]:
    """The tools that a client named when it started a run."""
    return {
        one["name"]: Tool(
            name=one["name"],
            description=one["description"],
            parameters=SchemaParameters(one["parameters"]),
            kind="client",
            code="client",
            check_result=_result_check(one["result"]),
            wait=one["timeout"],
        )
        for one in json.loads(declarations)
    }


@lru_cache(maxsize=256)
def from_declaration(name: str, declaration: str, kind: Kind, read_only: bool = False) -> Tool:
    """A tool that runs elsewhere. It can be shown, judged and edited here, and has no body."""
    schema, code = json.loads(declaration)
    return Tool(
        name=name,
        description="",
        parameters=SchemaParameters(schema or ANY_OBJECT, fill_defaults=kind != "outside"),
        kind=kind,
        code=code,
        read_only=read_only,
        declaration=declaration,
        editable=schema is not None,
    )


def model_safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def _result_check(schema: dict[str, Any] | None) -> Callable[[Any], Any]:
    if schema is None:
        return lambda result: result
    wrapped = {"properties": {"result": schema | {"$id": "urn:sayso:result"}}}
    return lambda result: SchemaParameters(wrapped).rebuild({"result": result})["result"]
