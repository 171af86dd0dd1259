"""The agent that users define."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, ParamSpec, TypeVar, overload

from sayso.agent.context import RunInfo
from sayso.agent.durations import Duration
from sayso.agent.errors import SetupError
from sayso.agent.people import Names, as_tuple, channel_faults, is_user, people_faults
from sayso.agent.rules import Allow, Ask, Forbid, Rule
from sayso.agent.tool import Tool, ToolFunction, UserFunction, tool_from_function

P = ParamSpec("P")
R = TypeVar("R")
Api = Literal["responses", "chat"]
PerRun = str | Callable[[RunInfo], str]

EVERYONE = "everyone"
DIRECT_MESSAGES = "dm"
_RESERVED_OPTIONS = {"model", "messages", "input", "instructions", "stream", "previous_response_id", "conversation"}
_PROVIDER_TOOLS = {"tools", "web_search_options", "functions"}


class Agent:
    """A model, its tools, and the people who decide. Faults are gathered, and reported together at start-up.

    Args:
        name: What cards call the agent, and how a message picks it from several.
        model: The model's name, or a function of the run that returns it.
        instructions: The system prompt, or a function of the run that returns it.
        approvers: User ids and user groups who decide, unless a rule names others.
        requesters: Who may start runs besides the approvers: a list, or "everyone" for all full members.
        channel: Where cards go when a run starts in a DM, or when its own channel is out of reach.
        channels: The only channels to work in, with "dm" for direct messages. Shared channels must be listed.
        self_approval: Lets an approver approve their own request.
        rules: Tried after each tool's own rules.
        denial: Replaces the words that tell the model of a denial; may use {tool}, {by} and {reason}.
        api: "responses" or "chat". Unless set: Responses on OpenAI itself, Chat Completions anywhere else.
        model_options: More fields for each request to the model, such as a reasoning effort.
        max_steps: How many times one run may call the model.
    """

    def __init__(
        self,
        name: str,
        *,
        model: PerRun = "",
        instructions: PerRun = "",
        approvers: Names = (),
        requesters: Names = (),
        channel: str | None = None,
        channels: Names | None = None,
        self_approval: bool = False,
        rules: Iterable[Rule] = (),
        denial: PerRun = "",
        api: Api | None = None,
        model_options: Mapping[str, Any] | None = None,
        max_steps: int = 25,
    ) -> None:
        self.name = name
        self.model = model
        self.instructions = instructions
        self.approvers = as_tuple(approvers)
        self.requesters = as_tuple(requesters)
        self.channel = channel
        self.channels = None if channels is None else as_tuple(channels)
        self.self_approval = self_approval
        self.rules = tuple(rules)
        self.denial = denial
        self.api = api
        self.model_options = dict(model_options or {})
        self.max_steps = max_steps
        self.tools: dict[str, Tool] = {}
        self._tool_faults: list[str] = []

    @overload
    def tool(self, function: Callable[P, R], /) -> ToolFunction[P, R]: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        idempotent: bool = False,
        timeout: Duration = "10m",
        version: str | int | None = None,
        rules: Iterable[Rule] = (),
    ) -> Callable[[Callable[P, R]], ToolFunction[P, R]]: ...

    def tool(
        self,
        function: Callable[P, R] | None = None,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        idempotent: bool = False,
        timeout: Duration = "10m",
        version: str | int | None = None,
        rules: Iterable[Rule] = (),
    ) -> ToolFunction[P, R] | Callable[[Callable[P, R]], ToolFunction[P, R]]:
        """Makes a typed function, sync or async, a tool. It asks unless it is `read_only` or a rule allows it.

        Args:
            function: The function, when the decorator is used without options.
            name: The tool's name; the function's unless set.
            read_only: It changes nothing, so it runs free and may be repeated after a crash.
            idempotent: Running it twice with one `ctx.idempotency_key` is harmless, so it is retried after a crash.
            timeout: How long it may run before its outcome counts as unknown.
            version: Stands for its code: waiting calls ask again when this changes, not when the code does.
            rules: The first that matches decides.
        """

        def register(function: Callable[P, R]) -> ToolFunction[P, R]:
            tool_name = name or getattr(function, "__name__", repr(function))
            companions: dict[str, UserFunction] = {}
            options = {"read_only": read_only, "idempotent": idempotent, "rules": tuple(rules)}
            try:
                self.add(
                    tool_from_function(
                        function, tool_name, timeout=timeout, version=version, companions=companions, **options
                    )
                )
            except SetupError as error:
                self._tool_faults += (f"tool `{tool_name}`: {fault}" for fault in error.faults)
            return ToolFunction(function, companions)

        return register if function is None else register(function)

    def add(self, tool: Tool) -> None:
        if tool.name in self.tools:
            self._tool_faults.append(f"two tools are named `{tool.name}`")
        self.tools[tool.name] = tool

    @property
    def asks(self) -> list[Ask]:
        rules = (*self.rules, *(rule for tool in self.tools.values() for rule in tool.rules))
        return [rule for rule in rules if isinstance(rule, Ask)]

    @property
    def all_approvers(self) -> tuple[str, ...]:
        """Everyone whom the agent or one of its rules names as an approver."""
        return as_tuple((*self.approvers, *(name for rule in self.asks for name in as_tuple(rule.approvers))))

    def faults(self) -> list[str]:
        faults = [*self._setting_faults(), *self._tool_faults, *self._rule_faults(self.rules)]
        for tool in self.tools.values():
            faults += (f"tool `{tool.name}`: {fault}" for fault in (*tool.faults(), *self._rule_faults(tool.rules)))
        if not self.approvers and (gated := [tool.name for tool in self.tools.values() if self._asks_by_default(tool)]):
            faults.append(f'`approvers` is empty, so nobody could approve {", ".join(gated)}; set approvers=["@sre"]')
        elif not self.all_approvers and not self.requesters:
            faults.append("`approvers` and `requesters` are both empty, so nobody could start a run")
        return [f"agent `{self.name}`: {fault}" for fault in faults]

    def _setting_faults(self) -> Iterator[str]:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", str(self.name)):
            yield "its name takes at most 64 ASCII letters, digits, `_` and `-`"
        if not self.model and (self.tools or self.instructions):
            yield "`model` is not set"
        for setting in ("model", "instructions", "denial"):
            if not isinstance(getattr(self, setting), str) and not callable(getattr(self, setting)):
                yield f"`{setting}` must be text, or a function of the run"
        yield from people_faults("approvers", self.approvers)
        yield from people_faults("requesters", (name for name in self.requesters if name != EVERYONE))
        yield from channel_faults("channel", [self.channel])
        yield from channel_faults("channels", (name for name in self.channels or () if name != DIRECT_MESSAGES))
        if not isinstance(self.self_approval, bool):
            yield "`self_approval` must be True or False"
        if self.api not in (None, "responses", "chat"):
            yield '`api` must be "responses" or "chat"'
        if type(self.max_steps) is not int or self.max_steps < 1:
            yield "`max_steps` must be a whole number, 1 or more"
        for option in sorted(self.model_options.keys() & _PROVIDER_TOOLS):
            yield f"`model_options` holds `{option}`, but tools that the provider runs cannot be gated"
        for option in sorted(self.model_options.keys() & _RESERVED_OPTIONS):
            yield f"`model_options` holds `{option}`, which Sayso sets itself"

    def _rule_faults(self, rules: tuple[Rule, ...]) -> Iterator[str]:
        for number, rule in enumerate(rules, 1):
            if not isinstance(rule, Allow | Ask | Forbid):
                yield f"rule {number} is not an Allow(...), Ask(...) or Forbid(...)"
                continue
            faults = list(rule.faults())
            for pattern in as_tuple(rule.tools) if self.tools else ():
                if not any(map(Rule(tools=pattern).covers, self.tools)):
                    faults.append(f"`tools` holds {pattern!r}, which matches no tool")
            if isinstance(rule, Ask) and not faults:
                terms = rule.terms("", self.approvers, self.self_approval)
                named = terms.approvers_after(terms.expires)
                if not terms.approvers or (all(map(is_user, named)) and len(named) < rule.quorum):
                    faults.append(f"`approvers` names too few people for a quorum of {rule.quorum}")
            yield from (f"rule {number}: {fault}" for fault in faults)

    def _asks_by_default(self, tool: Tool) -> bool:
        rules = (rule for rule in (*tool.rules, *self.rules) if isinstance(rule, Rule))
        return not tool.read_only and not any(rule.when is None and rule.covers(tool.name) for rule in rules)
