"""Commands that other hosts start: the MCP gateway and the Claude Code hook. Both use SAYSO_URL and SAYSO_TOKEN."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sayso.agent.errors import SaysoError
from sayso.cli.options import AgentName

app = typer.Typer()
hooks = typer.Typer(help="Hooks for other agents' hosts.", no_args_is_help=True)
app.add_typer(hooks, name="hook")
Channel = Annotated[str | None, typer.Option(help="Where the cards go; the agent's channel unless set.")]


@app.command(context_settings={"allow_interspersed_args": False})
def mcp(
    command: Annotated[list[str] | None, typer.Argument(help="The stdio server to start, with its arguments.")] = None,
    url: Annotated[str | None, typer.Option(help="A streamable HTTP server, in place of a command.")] = None,
    header: Annotated[list[str] | None, typer.Option(help="For --url: 'Authorization: Bearer ${KEY}'.")] = None,
    port: Annotated[int | None, typer.Option(help="Serve HTTP on loopback, at /mcp, in place of stdio.")] = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds before a call is answered as pending.")] = 4,
    name: Annotated[
        str | None, typer.Option(help="Names this server, for an environment that varies by start.")
    ] = None,
    agent: AgentName = None,
    channel: Channel = None,
) -> None:
    """Stand in front of an MCP server, so that every call of its tools goes through Sayso's rules."""
    from sayso.agent.mcp_server import McpServer
    from sayso.gate import Gate
    from sayso.integrations.mcp_serving import serve

    if bool(command) == bool(url):
        raise SaysoError("Give the server's command, as in `sayso mcp -- uvx mcp-server-git`, or its --url.")
    headers = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in header or ())}
    # The server gets the environment that its client meant for it, but not the token that would let it ask.
    env = {
        key: f"${{{key}}}"
        for key, value in os.environ.items()
        if value and key.isidentifier() and not key.startswith("SAYSO_")
    }
    # A later gateway takes over this one's calls only if it is sure to reach the same server.
    setting = sorted((key, os.environ[key]) for key in env if key not in ("_", "OLDPWD", "SHLVL"))
    identity = repr([command, url, headers, agent, channel, name or (Path.cwd(), setting)])
    serve(Gate(agent, channel), McpServer("upstream", command or (), url, env, headers), identity, wait, port)


@hooks.command("claude-code")
def claude_code(
    deadline: Annotated[
        float, typer.Option(min=1, help="Seconds until it denies. Keep the hook's timeout longer.")
    ] = 540,
    agent: AgentName = None,
    channel: Channel = None,
) -> None:
    """A PreToolUse hook that asks in Slack. As a PostToolUse hook, it reports the result."""
    from sayso.integrations.claude_code import run_hook

    run_hook(agent, channel, deadline)
