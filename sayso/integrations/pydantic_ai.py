"""Pydantic AI: `Agent(..., capabilities=[approvals])`, and `await approvals.resume(requests, messages)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    Tool,
    ToolApproved,
    ToolDenied,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.tools import ToolDefinition

from sayso.agent.errors import SaysoError
from sayso.gate import Gate, NotRun, edit_note, in_thread


@dataclass
class Approvals(AbstractCapability[Any]):
    """Takes the agent's deferred approvals to Slack. The tools given here always ask, and can be edited."""

    gate: Gate
    tools: Sequence[Tool[Any]] = ()

    async def resume(
        self, requests: DeferredToolRequests, messages: Sequence[ModelMessage], wait: float | None = 0
    ) -> DeferredToolResults:
        """Posts the cards if they are not there yet, and gives `deferred_tool_results`. Raises Pending meanwhile."""
        turn = next(message for message in reversed(messages) if isinstance(message, ModelResponse))
        schemas = {tool.name: tool.tool_def.parameters_json_schema for tool in self.tools}
        calls = {}
        for part in requests.approvals:
            identity = [turn.timestamp.timestamp(), part.tool_call_id]
            facts = (part.tool_name, part.args_as_dict(), schemas.get(part.tool_name))
            calls[part.tool_call_id] = await in_thread(
                partial(self.gate.ask_within, turn.conversation_id or "", identity, *facts)
            )
        approvals: dict[str, ToolApproved | ToolDenied] = {}
        for part_id, asked in calls.items():
            call = await in_thread(partial(self.gate.decided, asked, wait))
            approved = ToolApproved(override_args=call.args if edit_note(call) else None)
            approvals[part_id] = approved if call.ended_at is None else ToolDenied(str(NotRun(call)))
        metadata = {part_id: {"sayso": call.id} for part_id, call in calls.items()}
        return requests.build_results(approvals=approvals, metadata=metadata)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        if not ctx.tool_call_approved:
            if any(tool.name == call.tool_name for tool in self.tools):
                raise ApprovalRequired
            return await handler(args)
        if not (call_id := (ctx.tool_call_metadata or {}).get("sayso")):
            raise SaysoError(f"{call.tool_name} was approved without Sayso, so it was not run.")
        asked = await in_thread(partial(self.gate.client.call, call_id))
        if asked.tool != call.tool_name:
            raise SaysoError(f"{call.tool_name} is not the tool that was approved, so it was not run.")
        try:
            value = await self.gate.aperform(asked, lambda _: handler(args), args=call.args_as_dict())
        except NotRun as outcome:
            return str(outcome)
        return [note, value] if (note := edit_note(asked)) else value
