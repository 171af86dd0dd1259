"""Commands that go through the HTTP API, with SAYSO_URL and SAYSO_TOKEN. They work while Slack is down."""

import json
import sys
from typing import Annotated

import typer

from sayso.agent.errors import SaysoError
from sayso.cli.options import AgentName, CallId, Json

app = typer.Typer()
Digest = Annotated[str, typer.Option(help="The digest of the call as you saw it, or its first 12 characters.")]


@app.command()
def run(
    text: Annotated[str, typer.Argument(help="The request; - reads it from standard input.")],
    agent: AgentName = None,
    channel: Annotated[str | None, typer.Option(help="Where its thread goes; the agent's channel unless set.")] = None,
    key: Annotated[str | None, typer.Option(help="A second request with this key joins the first one's run.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the run's id, and do not wait.")] = False,
    as_json: Json = False,
) -> None:
    """Start a run, follow it, and print its reply. Exits 1 unless it finishes."""
    from sayso.bot.views.arguments import visible
    from sayso.client import Client

    with Client() as client:
        started = client.start(sys.stdin.read() if text == "-" else text, agent=agent, channel=channel, key=key)
        for event in () if detach else client.events(started.id):
            typer.echo(visible("  ".join(filter(None, [event.type, event.tool, event.call or event.run]))), err=True)
        ended = started if detach else client.run(started.id)
    print(json.dumps(ended.model_dump(mode="json")) if as_json else ended.id if detach else visible(ended.output or ""))
    raise typer.Exit(0 if detach or ended.status == "finished" else 1)


@app.command()
def approve(call_id: CallId, digest: Digest = "") -> None:
    """Show a call and approve it, as the person of a token made with --user. With --digest, it does not prompt."""
    from sayso.cli.display import print_call
    from sayso.client import Client

    with Client() as client:
        call = client.call(call_id)
        if call.waits_for != "approval" or call.digest is None:
            raise SaysoError(f"That call does not wait for approval: it is {call.status}.")
        if not digest:
            print_call(call)
            typer.confirm("Approve exactly this?", abort=True)
        elif len(digest.strip()) < 12 or not call.digest.startswith(digest.strip().lower()):
            raise SaysoError("That is not the call's digest, so nothing was decided. The call may have changed.")
        status = client.decide(call.id, "approve", call.digest).status
    print("Your approval is counted, and the call needs more." if status == "waiting" else "Approved.")


@app.command()
def deny(call_id: CallId, reason: Annotated[str, typer.Option(help="The model is told this.")] = "") -> None:
    """Deny a call, as the person of a token made with --user."""
    from sayso.client import Client

    with Client() as client:
        client.decide(call_id, "deny", client.call(call_id).digest or "none", reason=reason)
    print("Denied.")
