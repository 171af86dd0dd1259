"""Runs the MCP gateway, over stdio or streamable HTTP."""

import asyncio
import os
import signal
import sys

import uvicorn
from mcp.server.stdio import stdio_server

from sayso.agent.errors import SaysoError
from sayso.agent.execute import innermost
from sayso.agent.mcp_client import connect
from sayso.agent.mcp_server import McpServer
from sayso.agent.secrets import Secrets
from sayso.gate import Gate
from sayso.integrations.mcp_gateway import Gateway


def serve(gate: Gate, upstream: McpServer, identity: str, wait: float, port: int | None) -> None:
    if port is None:
        _leave_process_group()
    try:
        asyncio.run(_serve(gate, upstream, identity, wait, port))
    except Exception as error:  # noqa: BLE001 - each transport fails in its own ways
        raise SaysoError(f"The gateway stopped: {innermost(error)}") from None


async def _serve(gate: Gate, upstream: McpServer, identity: str, wait: float, port: int | None) -> None:
    async with connect(upstream, Secrets(), sys.stderr) as client:
        gateway = Gateway(gate, client, identity, wait)
        await gateway.recover()
        server = gateway.server()
        if port is None:
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        else:
            signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again as it returns, before the drain
            config = uvicorn.Config(
                server.streamable_http_app(), port=port, log_level="warning", timeout_graceful_shutdown=2
            )
            await uvicorn.Server(config).serve()
        await gateway.drain()


def _leave_process_group() -> None:
    """A client that disconnects closes the pipes and then kills the group. An approved call must outlive that."""
    if child := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.setsid()
