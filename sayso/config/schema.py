"""What `sayso.yml` may hold. Every value is read as text and typed here, so quoting never changes its meaning."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
Scalar = Literal["string", "integer", "number", "boolean"]


def _type_alone(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


Names = Annotated[
    list[str],
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names, json_schema_input_type=list[str] | str),
]
Words = Annotated[list[str], BeforeValidator(lambda words: words, json_schema_input_type=list[str | int | float])]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    def given(self, *leaving_out: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set if name not in leaving_out}


class RuleSection(Section):
    action: Literal["allow", "ask", "forbid"]
    when: str | None = None
    """A CEL expression over `args`, `tool` and `requester`."""
    tools: Names | None = None
    name: str | None = None
    reason: str | None = None
    approvers: Names | None = None
    quorum: int = 1
    self_approval: bool | None = None
    channel: str | None = None
    decisions: Names = ["approve", "edit", "deny"]
    editable: Names | None = None
    expires: str = "7d"
    run_by: str = "1h"
    remind: str | None = None
    escalate_after: str | None = None
    escalate_to: Names | None = None
    grants: str | None = None
    break_glass: Names | None = None


class Parameter(Section):
    type: Scalar = "string"
    many: bool = False
    """A list, each item of which becomes a word of the command."""
    description: str | None = None
    enum: list[Any] | None = None
    default: Any = None
    minimum: int | float | None = None
    maximum: int | float | None = None
    pattern: str | None = None

    @model_validator(mode="after")
    def _typed(self) -> Self:
        one: Any = _TYPES[self.type]
        self.enum = self.enum and TypeAdapter(list[one]).validate_python(self.enum)
        if self.default is not None:
            self.default = TypeAdapter(list[one] if self.many else one).validate_python(self.default)
        return self

    def json_schema_part(self) -> dict[str, Any]:
        item = self.model_dump(exclude_none=True, exclude={"many", "description", "default"})
        outer = self.model_dump(exclude_none=True, include={"description", "default"})
        return ({"type": "array", "items": item} if self.many else item) | outer


class CommandSection(Section):
    argv: Words
    """The program and its arguments, with `{name}` for each parameter. No shell reads it."""
    description: str = ""
    parameters: dict[
        str,
        Annotated[Parameter, BeforeValidator(_type_alone, json_schema_input_type=Parameter | Scalar)],
    ] = {}
    env: dict[str, str] = {}
    """`${NAME}` is a secret from the worker's environment."""
    cwd: str | None = None
    read_only: bool = False
    idempotent: bool = False
    timeout: str = "10m"
    rules: list[RuleSection] = []


class ServerSection(Section):
    command: Words = []
    url: str | None = None
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    tools: Names | None = None
    read_only: Names = []
    prefix: str = ""
    timeout: str = "10m"


class SubAgentSection(Section):
    description: str = ""
    hand_off: bool = False
    timeout: str = "30d"
    rules: list[RuleSection] = []


class PythonToolSection(Section):
    rules: list[RuleSection]
    """These replace the rules in the code."""


class AgentSection(Section):
    python: str | None = None
    """`module:attribute` of the agent, of this name, to start from. What is set here replaces what is set there."""
    model: str = ""
    instructions: str = ""
    approvers: Names = []
    requesters: Names = []
    channel: str | None = None
    channels: Names | None = None
    self_approval: bool = False
    denial: str = ""
    api: Literal["responses", "chat"] | None = None
    model_options: dict[str, Any] = {}
    max_steps: int = 25
    ask_human: bool = False
    rules: list[RuleSection] = []
    tools: dict[str, PythonToolSection] = {}
    commands: dict[str, CommandSection] = {}
    mcp: dict[str, ServerSection] = {}
    sub_agents: dict[str, SubAgentSection] = {}


class File(Section):
    model_config = ConfigDict(title="sayso.yml")

    agents: dict[str, AgentSection] = Field(min_length=1)
