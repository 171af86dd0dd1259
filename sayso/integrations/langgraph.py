"""LangGraph and LangChain: `create_agent(..., middleware=[approvals])` or `ToolNode(..., wrap_tool_call=...)`."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.types import Command, StateSnapshot, interrupt

from sayso.agent.errors import SaysoError
from sayso.client import Call
from sayso.gate import Failed, Gate, NotRun, Pending, edit_note, in_thread

Answer = ToolMessage | Command[Any]


class Approvals(AgentMiddleware):
    """Interrupts the graph while a call of one of these tools waits in Slack, and claims it before it runs."""

    def __init__(self, gate: Gate, tools: Iterable[BaseTool]) -> None:
        self._gate = gate
        self._schemas = {tool.name: convert_to_openai_function(tool)["parameters"] for tool in tools}

    def resume(self, state: StateSnapshot, wait: float | None = 0) -> Command[Any]:
        """What to invoke the paused graph with. Raises Pending while a card waits.

        For an interrupt of HumanInTheLoopMiddleware, this also posts the cards.
        """
        answers: dict[str, Any] = {}
        for pause in state.interrupts:
            match pause.value:
                case {"sayso": str(call_id)}:
                    answers[pause.id] = self._gate.decided(self._gate.client.call(call_id), wait).status
                case {"action_requests": requests}:
                    calls = [self._gate.decided(call, wait) for call in self._ask_for(state, requests)]
                    answers[pause.id] = {"decisions": list(map(_decision, calls))}
        if not answers:
            raise SaysoError("The graph is not paused for an approval.")
        return Command(resume=answers)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Answer]) -> Answer:
        while request.tool_call["name"] in self._schemas:
            call = self._ask_in_node(request)
            try:
                answer = self._gate.perform(call, lambda args: handler(_with(request, args)), describe=_describe)
            except Pending:
                interrupt({"sayso": call.id})
            except NotRun as outcome:
                return _message(request, outcome)
            else:
                return _noted(answer, call)
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Answer]]
    ) -> Answer:
        while request.tool_call["name"] in self._schemas:
            call = await in_thread(partial(self._ask_in_node, request))
            try:
                answer = await self._gate.aperform(call, lambda args: handler(_with(request, args)), describe=_describe)
            except Pending:
                interrupt({"sayso": call.id})
            except NotRun as outcome:
                return _message(request, outcome)
            else:
                return _noted(answer, call)
        return await handler(request)

    def _ask_in_node(self, request: ToolCallRequest) -> Call:
        return self._ask(request.runtime.config, request.state["messages"], request.tool_call)

    def _ask_for(self, state: StateSnapshot, requests: list[dict[str, Any]]) -> list[Call]:
        messages = state.values["messages"]
        proposed, calls = list(_last_turn(messages).tool_calls), []
        for request in requests:
            if request["name"] not in self._schemas:
                raise SaysoError(f"Give {request['name']} to Approvals too, or nothing would claim its calls.")
            match = next(one for one in proposed if (one["name"], one["args"]) == (request["name"], request["args"]))
            proposed.remove(match)
            calls.append(self._ask(state.config, messages, match))
        return calls

    def _ask(self, config: Any, messages: Sequence[Any], proposed: ToolCall) -> Call:
        thread, identity = str(config["configurable"]["thread_id"]), [_last_turn(messages).id, proposed["id"]]
        return self._gate.ask_within(
            thread, identity, proposed["name"], proposed["args"], self._schemas[proposed["name"]]
        )


def _last_turn(messages: Sequence[Any]) -> AIMessage:
    return next(message for message in reversed(messages) if isinstance(message, AIMessage))


def _decision(call: Call) -> dict[str, str]:
    """An edit is passed as an approval, and applied where the call is claimed."""
    return {"type": "approve"} if call.ended_at is None else {"type": "reject", "message": str(NotRun(call))}


def _with(request: ToolCallRequest, args: dict[str, Any]) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": args})


def _describe(answer: Answer) -> object:
    if not isinstance(answer, ToolMessage):
        return "It returned a command to the graph."
    return Failed(answer.text) if answer.status == "error" else str(answer.text)


def _message(request: ToolCallRequest, outcome: NotRun) -> ToolMessage:
    status = "success" if outcome.call.status == "succeeded" else "error"
    return ToolMessage(str(outcome), tool_call_id=request.tool_call["id"], name=outcome.call.tool, status=status)


def _noted(answer: Answer, call: Call) -> Answer:
    if isinstance(answer, ToolMessage) and (note := edit_note(call)):
        answer.content = f"{note}\n{answer.content}" if isinstance(answer.content, str) else [note, *answer.content]
    return answer
