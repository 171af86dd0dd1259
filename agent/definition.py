"""The agent that users define."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, ParamSpec, TypeVar, overload

from sayso.agent import pauses
from sayso.agent.commands import command_tool
from sayso.agent.context import RunInfo
from sayso.agent.durations import Duration
from sayso.agent.encoding import Args
from sayso.agent.errors import SetupError
from sayso.agent.hooks import Hook, ToolHooks
from sayso.agent.mcp_server import McpServer
from sayso.agent.people import Names, as_tuple
from sayso.agent.questions import question_tool
from sayso.agent.rules import Ask, Rule
from sayso.agent.tool import F, Tool, ToolFunction, UserFunction, duration, tool_from_function

P = ParamSpec("P")
R = TypeVar("R")
Api = Literal["responses", "chat"]
PerRun = str | Callable[[RunInfo], str]

EVERYONE = "everyone"
DIRECT_MESSAGES = "dm"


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
        self.tool_faults: list[str] = []
        self.unconnected: list[McpServer] = []
        self.delegates: list[Agent] = []
        self.tool_hooks = ToolHooks()
        self.prompt_hooks: list[Hook] = []
        self.reply_hooks: list[Hook] = []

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
        wait_for: str | Callable[[Args], str] | None = None,
        wait_timeout: Duration = "1d",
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
        wait_for: str | Callable[[Args], str] | None = None,
        wait_timeout: Duration = "1d",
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
            wait_for: The name of an outside event to wait for before it runs, such as "ci:{commit}".
            wait_timeout: How long to wait for that event.
        """

        def adapt(tool: Tool, _: object) -> Tool:
            return pauses.after_event(tool, wait_for, duration("wait_timeout", wait_timeout)) if wait_for else tool

        options = {"read_only": read_only, "idempotent": idempotent, "timeout": timeout, "version": version}
        register = self._decorator(name, adapt, rules=tuple(rules), **options)
        return register if function is None else register(function)

    @overload
    def client_tool(self, function: Callable[P, R], /) -> ToolFunction[P, R]: ...

    @overload
    def client_tool(
        self, /, *, name: str | None = None, timeout: Duration = "1d", rules: Iterable[Rule] = ()
    ) -> Callable[[Callable[P, R]], ToolFunction[P, R]]: ...

    def client_tool(
        self,
        function: Callable[P, R] | None = None,
        /,
        *,
        name: str | None = None,
        timeout: Duration = "1d",
        rules: Iterable[Rule] = (),
    ) -> ToolFunction[P, R] | Callable[[Callable[P, R]], ToolFunction[P, R]]:
        """Declares a tool without a body: a client reads the call and posts its result. It asks only if a rule does."""
        register = self._decorator(name, pauses.for_client, rules=tuple(rules), timeout=timeout, version="client")
        return register if function is None else register(function)

    def command(
        self,
        name: str,
        argv: Sequence[str],
        *,
        description: str = "",
        parameters: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        read_only: bool = False,
        idempotent: bool = False,
        timeout: Duration = "10m",
        rules: Iterable[Rule] = (),
    ) -> None:
        """Makes a program a tool. `parameters` has a JSON Schema for each `{name}` in `argv`."""
        options = {"description": description, "read_only": read_only, "idempotent": idempotent, "rules": tuple(rules)}
        self._build(
            name,
            lambda: command_tool(name, argv, parameters or {}, env or {}, cwd, duration("timeout", timeout), **options),
        )

    def mcp(self, server: McpServer) -> None:
        """Adds an MCP server's tools, which each worker lists as it starts. The agent's rules match them by name."""
        self.unconnected.append(server)

    def ask_human(self, *, timeout: Duration = "7d") -> None:
        """Lets the model ask the requester a question: as free text, as choices, or as a typed form."""
        self._build("ask_human", lambda: question_tool(duration("timeout", timeout)))

    def sub_agent(
        self,
        other: "Agent",
        description: str = "",
        *,
        hand_off: bool = False,
        timeout: Duration = "30d",
        rules: Iterable[Rule] = (),
    ) -> None:
        """Makes another agent a tool, named after it. After a hand-off, its answer is the run's reply."""
        self.delegates.append(other)
        kind: Literal["handoff", "agent"] = "handoff" if hand_off else "agent"
        purpose = f"Hand the request over to {other.name}." if hand_off else f"Give a task to {other.name}."
        options = {"name": other.name, "description": f"{purpose} {description}".strip(), "rules": tuple(rules)}
        self._build(
            other.name, lambda: pauses.delegation(other.name, kind, wait=duration("timeout", timeout), **options)
        )

    def before_tool(self, hook: F) -> F:
        """`hook(call)` may return other arguments, before they are digested, or raise Refuse or NeedsApproval."""
        self.tool_hooks.before.append(hook)
        return hook

    def after_tool(self, hook: F) -> F:
        """`hook(call, result)` may return other text for the card and the model."""
        self.tool_hooks.after.append(hook)
        return hook

    def on_tool_error(self, hook: F) -> F:
        """`hook(call, error)` may return other text for the card and the model. The call has still failed."""
        self.tool_hooks.on_error.append(hook)
        return hook

    def before_model(self, hook: F) -> F:
        """`hook(run, text)` sees a request before the model. It may return other text, or raise as `before_tool`."""
        self.tools[pauses.PROMPT_REVIEW] = pauses.review(pauses.PROMPT_REVIEW)
        self.prompt_hooks.append(hook)
        return hook

    def after_model(self, hook: F) -> F:
        """`hook(run, text)` sees the model's words before anybody else, and may do as `before_model`."""
        self.tools[pauses.REPLY_REVIEW] = pauses.review(pauses.REPLY_REVIEW)
        self.reply_hooks.append(hook)
        return hook

    def add(self, tool: Tool) -> None:
        if tool.name in self.tools or tool.name in (pauses.PROMPT_REVIEW, pauses.REPLY_REVIEW):
            self.tool_faults.append(f"the name `{tool.name}` is taken by another tool")
        self.tools[tool.name] = tool

    def prepares_in_worker(self, tool: Tool) -> bool:
        """Whether making a new version of a call runs user code, which the web process never does."""
        return bool(tool.companions.keys() & {"preview", "state"} or self.hooks_of(tool).before)

    def hooks_of(self, tool: Tool) -> ToolHooks:
        return ToolHooks() if tool.kind in ("review", "outside") else tool.hooks + self.tool_hooks

    def _decorator(
        self, name: str | None, adapt: Callable[[Tool, Any], Tool], **options: Any
    ) -> Callable[[Callable[P, R]], ToolFunction[P, R]]:
        def register(function: Callable[P, R]) -> ToolFunction[P, R]:
            tool_name = name or getattr(function, "__name__", repr(function))
            companions: dict[str, UserFunction] = {}
            parts: dict[str, Any] = options | {"companions": companions, "hooks": (hooks := ToolHooks())}
            self._build(tool_name, lambda: adapt(tool_from_function(function, tool_name, **parts), function))
            return ToolFunction(function, companions, hooks)

        return register

    def _build(self, name: str, build: Callable[[], Tool]) -> None:
        try:
            self.add(build())
        except SetupError as error:
            self.tool_faults += (f"tool `{name}`: {fault}" for fault in error.faults)

    @property
    def asks(self) -> list[Ask]:
        rules = (*self.rules, *(rule for tool in self.tools.values() for rule in tool.rules))
        return [rule for rule in rules if isinstance(rule, Ask)]

    @property
    def all_approvers(self) -> tuple[str, ...]:
        """Everyone whom the agent or one of its rules names as an approver."""
        return as_tuple((*self.approvers, *(name for rule in self.asks for name in as_tuple(rule.approvers))))

    @property
    def everyone_named(self) -> tuple[str, ...]:
        others = (name for rule in self.asks for name in (*as_tuple(rule.escalate_to), *as_tuple(rule.break_glass)))
        return as_tuple((*self.all_approvers, *others, *(name for name in self.requesters if name != EVERYONE)))
