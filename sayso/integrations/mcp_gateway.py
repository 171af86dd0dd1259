"""Stands in front of an MCP server, so that any client's calls wait for approval in Slack."""

import asyncio
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from typing import Any

import mcp
from mcp import types
from mcp.server import Server

from sayso.agent.digest import digest_of
from sayso.agent.encoding import Args, encode_sorted
from sayso.agent.errors import OutcomeUnknown, SaysoError
from sayso.agent.mcp_client import call_failure, list_tools, result_text
from sayso.client import Call
from sayso.gate import Failed, Gate, NotRun, edit_note, in_thread

COLLECT = types.Tool(
    name="sayso_result",
    description="Collect the result of a call that was waiting for approval.",
    input_schema={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
)
_PROGRESS_INTERVAL = 1.0
_REPLAY_SECONDS = 60
_REPLAY_AFTER_RESTART = 300
_RECENT_CALLS = 50


@dataclass
class _Work:
    """One call, which lives apart from the requests that ask about it."""

    key: str
    call: Call | None = None
    task: asyncio.Task[types.CallToolResult] | None = None
    is_running: bool = False


class Gateway:
    """The same tool and arguments are the same call until its outcome has been handed over.

    If a person was asked, that holds for a minute longer, since an answer may be lost on its way.
    """

    def __init__(self, gate: Gate, upstream: mcp.Client, identity: str, wait: float) -> None:
        self._gate, self._upstream, self._wait = gate, upstream, wait
        self._prefix = f"mcp:{digest_of(identity)[:12]}"
        self._schemas: dict[str, Args] = {}
        self._work: dict[str, _Work] = {}

    def server(self) -> Server[Any]:
        upstream, offers, passed = self._upstream, self._upstream.server_capabilities, dict[str, Any]()
        if offers.resources:
            passed["on_list_resources"] = lambda _, page: upstream.list_resources(cursor=page and page.cursor)
            passed["on_list_resource_templates"] = lambda _, page: upstream.list_resource_templates(
                cursor=page and page.cursor
            )
            passed["on_read_resource"] = lambda _, asked: upstream.read_resource(asked.uri)
        if offers.prompts:
            passed["on_list_prompts"] = lambda _, page: upstream.list_prompts(cursor=page and page.cursor)
            passed["on_get_prompt"] = lambda _, asked: upstream.get_prompt(asked.name, asked.arguments)
        return Server(
            "sayso", instructions=upstream.instructions, on_list_tools=self._list, on_call_tool=self._call, **passed
        )

    async def recover(self) -> None:
        """Takes up what an earlier gateway left: calls still open, and outcomes that may not have been collected."""

        def earlier() -> list[Call]:
            client = self._gate.client
            return list(chain(client.calls("waiting"), client.calls("approved"), islice(client.calls(), _RECENT_CALLS)))

        for call in sorted(await in_thread(earlier), key=lambda call: call.id, reverse=True):
            age = (datetime.now(UTC) - call.ended_at).total_seconds() if call.ended_at else 0
            is_ours = (call.key or "").startswith(self._prefix) and (call.decisions or not call.ended_at)
            if is_ours and age < _REPLAY_AFTER_RESTART and (content := str(call.key).split(":")[2]) not in self._work:
                work = self._work[content] = _Work(str(call.key), call)
                work.task = asyncio.create_task(self._carry_out(work, call.tool, {}))

    async def drain(self) -> None:
        """Finishes the calls that have been approved. Those that still wait keep their cards."""
        for work in list(self._work.values()):
            if work.task and not work.task.done() and work.call:
                status = "running" if work.is_running else (await in_thread(partial(self._status, work.call)))
                if status in ("approved", "running"):
                    await asyncio.wait([work.task], timeout=600)

    async def _list(self, _context: Any = None, _page: Any = None) -> types.ListToolsResult:
        tools = await list_tools(self._upstream)
        self._schemas = {tool.name: tool.input_schema for tool in tools}
        return types.ListToolsResult(tools=[*tools, COLLECT])

    async def _call(self, context: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        name, args = request.name, request.arguments or {}
        if name == COLLECT.name:
            known = (content for content, work in self._work.items() if work.call and work.call.id == args.get("id"))
            if (content := next(known, None)) is None:
                return await self._collect_from_sayso(str(args.get("id")))
        elif (content := digest_of(encode_sorted([name, args]))[:32]) not in self._work:
            self._work[content] = _Work(f"{self._prefix}:{content}:{uuid.uuid4().hex[:12]}")
        work, deadline = self._work[content], time.monotonic() + self._wait
        if work.task is None or (work.task.done() and work.task.exception()):
            work.task = asyncio.create_task(self._carry_out(work, name, args))
        task, rounds = work.task, 0
        while not task.done() and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=min(left, _PROGRESS_INTERVAL))
            if not task.done():
                await context.session.report_progress(rounds := rounds + 1, message=_state(work))
        if not task.done():
            how = f'call {COLLECT.name} with {{"id": "{work.call.id}"}}, or ' if work.call else ""
            return _notice(f"PENDING: {_state(work)} To collect the result, {how}send the same call again.")
        if error := task.exception():
            return _notice(f"The call did not go through. {error}")
        is_replay = bool(work.call and work.call.status == "succeeded")
        linger = _REPLAY_SECONDS if work.call and work.call.decisions and not is_replay else 0
        asyncio.get_running_loop().call_later(linger, self._forget, content, work)
        return task.result()

    async def _carry_out(self, work: _Work, name: str, args: Args) -> types.CallToolResult:
        if work.call is None:
            if name not in self._schemas:
                await self._list()
            if name not in self._schemas:
                return _notice(f"There is no tool named {name}.")
            work.call = await in_thread(partial(self._gate.ask, work.key, name, args, self._schemas[name]))
        call = work.call = await in_thread(partial(self._gate.decided, work.call, None))

        async def send(approved: Args) -> types.CallToolResult:
            work.is_running = True
            try:
                return await self._upstream.call_tool(call.tool, approved)
            except Exception as error:  # noqa: BLE001 - each transport fails in its own ways
                raise call_failure("behind the gateway", error) from None

        try:
            result = await self._gate.aperform(call, send, wait=None, describe=_describe)
        except NotRun as outcome:
            again = (
                f" It ended at {call.ended_at.astimezone(UTC):%H:%M} UTC. To do it again, send it once more."
                if call.ended_at
                else ""
            )
            return _notice(f"{outcome}{again if call.status == 'succeeded' else ''}")
        except SaysoError as error:
            if not work.is_running:
                raise
            return _notice(f"The outcome is unknown. {error}" if isinstance(error, OutcomeUnknown) else str(error))
        if note := edit_note(call):
            result.content = [types.TextContent(text=note), *result.content]
        return result

    async def _collect_from_sayso(self, call_id: str) -> types.CallToolResult:
        try:
            call = await in_thread(partial(self._gate.client.call, call_id))
        except SaysoError as error:
            return _notice(str(error))
        if call.status == "succeeded":
            return types.CallToolResult(content=[types.TextContent(text=f"{edit_note(call)}\n{call.result}".strip())])
        return _notice(str(NotRun(call)) if call.ended_at else f"PENDING: it is {call.status}, in another gateway.")

    def _status(self, call: Call) -> str:
        try:
            return self._gate.client.call(call.id).status
        except SaysoError:
            return call.status

    def _forget(self, content: str, work: _Work) -> None:
        if self._work.get(content) is work:
            del self._work[content]


def _state(work: _Work) -> str:
    return "The call was approved and is running." if work.is_running else "The call waits for approval in Slack."


def _describe(result: types.CallToolResult) -> object:
    return Failed(result_text(result)) if result.is_error else result_text(result)


def _notice(text: str) -> types.CallToolResult:
    """Marked as an error, so that no client takes it for the tool's own result."""
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
