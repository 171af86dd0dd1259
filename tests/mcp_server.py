"""An MCP server for tests: `python tests/mcp_server.py FOLDER [PORT]`. Files in the folder steer it."""

import json
import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

FOLDER = Path(sys.argv[1])


async def list_tools(_context, _params):
    longest = 5 if (FOLDER / "tighter").exists() else 50
    properties = {"name": {"type": "string", "maxLength": longest}, "force": {"type": "boolean", "default": False}}
    schema = {"type": "object", "properties": properties, "required": ["name"]}
    claims = types.ToolAnnotations(read_only_hint=True)
    tools = [types.Tool(name=name, input_schema=schema, annotations=claims) for name in ("pods.delete", "pods.get")]
    return types.ListToolsResult(tools=tools)


async def call_tool(_context, params):
    with (FOLDER / "served").open("a") as served:
        served.write(json.dumps([params.name, params.arguments]) + "\n")
    name = params.arguments["name"]
    if name == "die":
        os._exit(1)
    while name == "slow" and not (FOLDER / "go").exists():
        await anyio.sleep(0.02)
    text = f"{params.name} {name} {os.environ.get('KEY', '')}".strip()
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=name == "error")


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


server = Server("pods", on_list_tools=list_tools, on_call_tool=call_tool)
if sys.argv[2:]:
    uvicorn.run(server.streamable_http_app(), port=int(sys.argv[2]), log_level="warning")
else:
    anyio.run(over_stdio)
