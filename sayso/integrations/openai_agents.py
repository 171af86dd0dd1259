"""The OpenAI Agents SDK: `Agent(tools=[approvals.guard(tool)])`, and `await approvals.resume(state)`."""

import copy
import json
from functools import partial
from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState
from agents.tool_context import ToolContext

from sayso.agent.encoding import decode_arguments
from sayso.agent.errors import InvalidArguments
from sayso.client import ApiError, Call
from sayso.gate import Failed, Gate, NotRun, edit_note, in_thread

_SDK_ERROR = "An error occurred while running the tool"


class Approvals:
    """`scope` names the conversation. Set it if your model's server repeats call ids from one to the next."""

    def __init__(self, gate: Gate, scope: str = "agents") -> None:
        self._gate, self._scope = gate, scope
        self._schemas: dict[str, dict[str, Any]] = {}

    def guard(self, tool: FunctionTool) -> FunctionTool:
        """The same tool, which pauses the run while its call waits in Slack, and claims the call before it runs."""
        self._schemas[tool.name] = tool.params_json_schema

        async def needs_approval(_: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
            try:
                return (await self._ask(tool.name, call_id, args)).status == "waiting"
            except ApiError as error:
                if error.status != 422:
                    raise
                return False  # `invoke` meets the same error, and tells the model.

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            try:
                call = await self._ask(tool.name, context.tool_call_id, decode_arguments(arguments))
            except (ApiError, InvalidArguments) as error:
                return f"The call was not run: {error}"
            try:
                run = lambda args: tool.on_invoke_tool(context, json.dumps(args))  # noqa: E731
                value = await self._gate.aperform(call, run, describe=_describe)
            except NotRun as outcome:
                return str(outcome)
            return f"{note}\n{value}" if (note := edit_note(call)) else value

        guarded = copy.copy(tool)
        guarded.needs_approval, guarded.on_invoke_tool = needs_approval, invoke
        return guarded

    async def resume(self, state: RunState[Any, Any], wait: float | None = 0) -> RunState[Any, Any]:
        """Puts Slack's decisions into the state, for `Runner.run`. Raises Pending while a card waits."""
        for item in state.get_interruptions():
            if item.name in self._schemas:
                call = await self._ask(item.name, str(item.call_id), decode_arguments(item.arguments or ""))
                call = await in_thread(partial(self._gate.decided, call, wait))
                if call.ended_at is None:
                    state.approve(item)
                else:
                    state.reject(item, rejection_message=str(NotRun(call)))
        return state

    async def _ask(self, name: str, call_id: str, args: dict[str, Any]) -> Call:
        return await in_thread(partial(self._gate.ask_within, self._scope, call_id, name, args, self._schemas[name]))


def _describe(value: Any) -> object:
    return Failed(value) if isinstance(value, str) and value.startswith(_SDK_ERROR) else value
