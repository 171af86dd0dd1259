"""`sayso rules`."""

import json
from typing import Annotated

import typer

from sayso.cli.options import AgentName, Json

app = typer.Typer(help="Try the rules without running anything.", no_args_is_help=True)


@app.command()
def explain(
    tool: str,
    args: Annotated[str, typer.Argument(help="The arguments, as a JSON object.")] = "{}",
    agent: AgentName = None,
    requester: Annotated[str, typer.Option(help="The Slack user id of the person who asks.")] = "U0NOBODY",
    as_json: Json = False,
) -> None:
    """Say which rule would decide a call, and why."""
    from sayso.agent.encoding import decode_arguments
    from sayso.agent.execute import Executor
    from sayso.agent.secrets import Secrets
    from sayso.explain import explain_call
    from sayso.loading import connect_servers, load_agents, pick_agent, with_delegates
    from sayso.settings import require_settings

    agents = load_agents(require_settings("sayso_app").sayso_app)
    connect_servers(agents.values(), Executor(Secrets()))
    agents = {one.name: one for one in with_delegates(agents.values())}
    explanation = explain_call(pick_agent(agents, agent, tool), tool, decode_arguments(args), requester)
    print(json.dumps(explanation.as_json()) if as_json else explanation)
