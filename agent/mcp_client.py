"""Connections to MCP servers. Only workers and the gateway import this, since mcp is slow to load."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from sayso.agent.context import Context
from sayso.agent.definition import Agent
from sayso.agent.digest import digest_of
from sayso.agent.durations import seconds
from sayso.agent.encoding import encode
from sayso.agent.errors import OutcomeUnknown, SaysoError, ToolUnreachable
from sayso.agent.execute import Executor, innermost
from sayso.agent.mcp_server import McpServer
from sayso.agent.pauses import model_safe
from sayso.agent.people import as_tuple
from sayso.agent.rules import Rule
from sayso.agent.schemas import SchemaParameters
from sayso.agent.secrets import Secrets, expand
from sayso.agent.tool import Tool

_CONNECT_TIMEOUT = 60
_LIST_TIMEOUT = 10
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


@asynccontextmanager
async def connect(server: McpServer, secrets: Secrets, errors: Any = None) -> AsyncIterator[mcp.Client]:
    """What a stdio server prints may quote arguments or secrets, so it is dropped unless `errors` takes it."""
    fill = partial(expand, secret=secrets.get)
    async with AsyncExitStack() as stack:
        if server.url:
            headers = {name: fill(value) for name, value in server.headers.items()}
            http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
            transport = streamable_http_client(fill(server.url), http_client=await stack.enter_async_context(http))
        else:
            program, *args = map(fill, server.command)
            env = {name: fill(value) for name, value in server.env.items()}
            errors = errors or stack.enter_context(open(os.devnull, "w"))  # noqa: PTH123, SIM115
            transport = stdio_client(mcp.StdioServerParameters(command=program, args=args, env=env), errors)
        yield await stack.enter_async_context(mcp.Client(transport, validate_tool_results=False))


async def list_tools(client: mcp.Client) -> list[types.Tool]:
    tools, cursor = [], None
    while True:
        page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools


class Connection:
    """One session on the executor's loop, opened again whenever it turns out to be dead."""

    def __init__(self, server: McpServer, executor: Executor) -> None:
        self._server, self._executor = server, executor
        self._session: tuple[asyncio.Task[None], asyncio.Future[mcp.Client]] | None = None

    def tools(self) -> dict[str, Tool]:
        """Raises ToolUnreachable."""
        return {self._name(listed): self._tool(listed) for listed in self._listed()}

    def _listed(self) -> list[types.Tool]:
        try:
            return asyncio.run_coroutine_threadsafe(self._list(), self._executor.loop).result()
        except Exception as error:  # noqa: BLE001 - each transport fails in its own ways
            cause = self._executor.safe(repr(innermost(error)))[:200]
            raise ToolUnreachable(f"The MCP server {self._server.name} did not answer: {cause}.") from None

    def _name(self, listed: types.Tool) -> str:
        return model_safe(self._server.prefix + listed.name)

    def _tool(self, listed: types.Tool) -> Tool:
        name, code = self._name(listed), digest_of(self._server.identity + listed.name)
        return Tool(
            name=name,
            description=listed.description or "",
            parameters=SchemaParameters(listed.input_schema),
            body=partial(self._call, listed.name),
            code=code,
            read_only=Rule(tools=self._server.read_only).covers(name),
            timeout=seconds(self._server.timeout),
            refresh=lambda: next((self._tool(one) for one in self._listed() if one.name == listed.name), None),
            declaration=encode([listed.input_schema, code]),
        )

    async def _list(self) -> list[types.Tool]:
        is_new, session = self._session is None, self._open()
        try:
            client = await asyncio.wait_for(asyncio.shield(session[1]), _CONNECT_TIMEOUT)
            return await asyncio.wait_for(list_tools(client), _LIST_TIMEOUT)
        except Exception as error:
            # A server that is only busy may have calls under way, which closing it would leave unknown.
            if isinstance(error, TimeoutError) and session[1].done():
                raise
            if self._session is session:
                self._session = None
                session[0].cancel()
            if is_new:
                raise
        return await self._list()

    async def _call(self, name: str, args: Mapping[str, Any], _: Context) -> str:
        client = await asyncio.shield(self._open()[1])
        try:
            result = await client.call_tool(name, dict(args))
        except Exception as error:  # noqa: BLE001 - each transport fails in its own ways
            raise call_failure(self._server.name, error) from None
        if result.is_error:
            raise SaysoError(result_text(result))
        return result_text(result)

    def _open(self) -> tuple[asyncio.Task[None], asyncio.Future[mcp.Client]]:
        if self._session is None or self._session[0].done():
            ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
            self._session = (asyncio.create_task(self._hold(ready)), ready)
        return self._session

    async def _hold(self, ready: asyncio.Future[mcp.Client]) -> None:
        """A session must be closed by the task that opened it."""
        try:
            async with connect(self._server, self._executor.secrets) as client:
                ready.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:  # noqa: BLE001
            if not ready.done():
                ready.set_exception(error)


def connect_servers(agent: Agent, executor: Executor) -> None:
    """Adds the servers' tools to the agent. What goes wrong joins the agent's other faults."""
    while agent.unconnected:
        server = agent.unconnected.pop(0)
        try:
            tools = Connection(server, executor).tools()
        except ToolUnreachable as error:
            agent.tool_faults.append(str(error))
            continue
        for setting in ("tools", "read_only"):
            for pattern in as_tuple(getattr(server, setting)):
                if not any(map(Rule(tools=pattern).covers, tools)):
                    fault = f"`{setting}` holds {pattern!r}, which matches none of {', '.join(tools)}"
                    agent.tool_faults.append(f"MCP server `{server.name}`: {fault}")
        for name in filter(Rule(tools=server.tools).covers, tools):
            agent.add(tools[name])


def call_failure(server_name: str, error: Exception) -> SaysoError:
    """Only a refusal of the request itself shows that the tool did not run."""
    if isinstance(error, MCPError) and error.code in _NOT_RUN:
        return SaysoError(str(error))
    return OutcomeUnknown(f"The MCP server {server_name} gave no result ({error}).")


def result_text(result: types.CallToolResult) -> str:
    parts = [part.text if isinstance(part, types.TextContent) else _described(part) for part in result.content]
    return "\n".join(parts) or ("" if result.structured_content is None else encode(result.structured_content))


def _described(part: Any) -> str:
    return getattr(getattr(part, "resource", None), "text", None) or f"[{part.type} content, which cannot be shown]"
