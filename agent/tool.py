"""A tool: a function, its parameters, and what Sayso may assume about it."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, ParamSpec, TypeVar

from docstring_parser import parse

from sayso.agent.context import Context
from sayso.agent.digest import digest_of
from sayso.agent.durations import Duration, seconds
from sayso.agent.encoding import Args, encode_sorted
from sayso.agent.errors import SetupError
from sayso.agent.hooks import ToolHooks
from sayso.agent.parameters import Parameters, TypedParameters, context_parameters
from sayso.agent.people import as_tuple
from sayso.agent.rules import Ask, Rule
from sayso.agent.source import normalized_source, secret_names

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
Kind = Literal["function", "event", "client", "question", "agent", "handoff", "review", "outside"]
"""Where a call's result comes from, once it is cleared to run."""
NAME = r"[A-Za-z0-9_-]{1,64}"


class UserFunction:
    """A user's function that takes, by name, any of a call's arguments and the context."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self._contexts = context_parameters(function)
        parameters = inspect.signature(function).parameters.values()
        self._takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        self.names = [p.name for p in parameters if p.kind is not p.VAR_KEYWORD and p.name not in self._contexts]

    def __call__(self, values: Mapping[str, Any], context: Context) -> Any:
        wanted = values if self._takes_all else {name: values[name] for name in self.names if name in values}
        return self.function(**wanted, **dict.fromkeys(self._contexts, context))


@dataclass(kw_only=True)
class Tool:
    name: str
    description: str
    parameters: Parameters
    body: Callable[[Mapping[str, Any], Context], Any] | None = None
    kind: Kind = "function"
    code: str
    """The `version=`, or else the code itself."""
    read_only: bool = False
    idempotent: bool = False
    timeout: float = 600
    rules: tuple[Rule, ...] = ()
    argument_notes: Mapping[str, str] = field(default_factory=dict)
    secret_names: Iterable[str] = ()
    companions: dict[str, UserFunction] = field(default_factory=dict)
    hooks: ToolHooks = field(default_factory=ToolHooks)
    wait: float = 7 * 86_400
    """How long a call waits for its event, client, answer or sub-agent."""
    event_name: Callable[[Args], str] | None = None
    check_result: Callable[[Any], Any] = lambda result: result
    """Validates a client's result. Raises InvalidArguments."""
    delegate: str | None = None
    refresh: "Callable[[], Tool | None] | None" = None
    """Asks the tool's server what the tool is now. Raises ToolUnreachable."""
    declaration: str | None = None
    """Stored with each call, for processes that cannot look this tool up."""
    editable: bool = True

    @property
    def repeatable(self) -> bool:
        return self.read_only or self.idempotent

    @property
    def asks_by_default(self) -> bool:
        """The other kinds do nothing themselves: a sub-agent's calls, for one, have gates of their own."""
        return not self.read_only and self.kind in ("function", "event", "outside")

    @cached_property
    def fingerprint(self) -> str:
        return digest_of(encode_sorted([self.parameters.schema, self.code]))[:32]

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The parameters with their notes from the docstring, which the fingerprint leaves out."""
        properties = {
            name: {"description": self.argument_notes[name]} | part if name in self.argument_notes else part
            for name, part in self.parameters.schema.get("properties", {}).items()
        }
        return self.parameters.schema | {"properties": properties}

    def faults(self) -> Iterator[str]:
        if not re.fullmatch(NAME, self.name):
            yield "a tool's name takes at most 64 ASCII letters, digits, `_` and `-`"
        if not isinstance(self.read_only, bool) or not isinstance(self.idempotent, bool):
            yield "`read_only` and `idempotent` must be True or False"
        arguments = self.schema["properties"]
        for role, companion in self.companions.items():
            for name in companion.names:
                if name not in arguments:
                    yield f"its {role} function takes `{name}`, which is not one of the tool's arguments"
        for rule in self.rules:
            for name in as_tuple(rule.editable) if isinstance(rule, Ask) else ():
                if name not in arguments:
                    yield f"`editable` holds {name!r}, which is not one of the tool's arguments"


class ToolFunction(Generic[P, R]):
    """What `@agent.tool` returns: the function, still callable, with decorators for its companions."""

    def __init__(self, function: Callable[P, R], companions: dict[str, UserFunction], hooks: ToolHooks) -> None:
        self.__wrapped__ = function
        self.__name__ = getattr(function, "__name__", "")
        self.__doc__ = function.__doc__
        self._companions, self._hooks = companions, hooks

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__wrapped__(*args, **kwargs)

    def preview(self, function: F) -> F:
        """Computes the call's effect, such as a diff or a dry run, for the card. It must change nothing."""
        self._companions["preview"] = UserFunction(function)
        return function

    def state(self, function: F) -> F:
        """Reads what the call is planned against. If that has moved by the time it would run, the card asks again."""
        self._companions["state"] = UserFunction(function)
        return function

    def check(self, function: F) -> F:
        """Settles an unknown outcome: returns True if the call took effect, False if not, None if it cannot tell."""
        self._companions["check"] = UserFunction(function)
        return function

    def before(self, hook: F) -> F:
        """As `Agent.before_tool`, for this tool alone."""
        self._hooks.before.append(hook)
        return hook

    def after(self, hook: F) -> F:
        """As `Agent.after_tool`, for this tool alone."""
        self._hooks.after.append(hook)
        return hook

    def on_error(self, hook: F) -> F:
        """As `Agent.on_tool_error`, for this tool alone."""
        self._hooks.on_error.append(hook)
        return hook


def duration(setting: str, value: Duration) -> float:
    try:
        return seconds(value)
    except ValueError as error:
        raise SetupError([f"`{setting}`: {error}"]) from None


def tool_from_function(
    function: Callable[..., Any], name: str, *, timeout: Duration, version: str | int | None, **options: Any
) -> Tool:
    """Raises SetupError with everything that is wrong with the function."""
    faults: list[str] = []
    try:
        source = normalized_source(function)
    except (OSError, TypeError, SyntaxError):
        source = ""
        if version is None:
            faults.append("its source cannot be read, so give it a `version=`")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        faults.append("it must return its result, not yield it")
    try:
        limit = duration("timeout", timeout)
    except SetupError as error:
        faults += error.faults
    try:
        parameters = TypedParameters(function)
    except SetupError as error:
        faults += error.faults
    if faults:
        raise SetupError(faults)
    docstring = parse(inspect.getdoc(function) or "")
    return Tool(
        name=name,
        description=(docstring.description or "").strip(),
        parameters=parameters,
        body=UserFunction(function),
        code=source if version is None else f"version {version}",
        timeout=limit,
        argument_notes={note.arg_name: note.description for note in docstring.params if note.description},
        secret_names=secret_names(source),
        **options,
    )
