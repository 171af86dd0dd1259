"""Commands for an operator who has the database's address: look at calls, stop runs, freeze writes."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from sayso.agent.errors import SaysoError
from sayso.cli.options import CallId, Json, operator

app = typer.Typer()
Pattern = Annotated[str | None, typer.Argument(help="A tool's name, or a pattern such as 'git_*'; all unless given.")]


@app.command()
def pending(
    tool: Annotated[str | None, typer.Option(help="Only this tool's calls.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 50,
    before: Annotated[str | None, typer.Option(metavar="ID", help="Only calls older than this one.")] = None,
    as_json: Json = False,
) -> None:
    """List the waiting calls, newest first."""
    from sayso.api.views import call_view
    from sayso.assembly import open_database
    from sayso.bot.views.arguments import summary
    from sayso.cli.display import print_table
    from sayso.jobs.store.lists import calls_where

    found = calls_where(open_database(), before=before, limit=limit + 1, status="waiting", tool=tool)
    calls = [call_view(row) for row in found[:limit]]
    if as_json:
        print(json.dumps([call.model_dump(mode="json") for call in calls]))
    else:
        rows = ((c.id, c.tool, summary(c.args or {}, 60), c.requester, c.created_at, c.note) for c in calls)
        print_table(("Id", "Tool", "Arguments", "Asked by", "Since", "Note"), rows, "No calls are waiting.")
    if found[limit:]:
        typer.echo(f"There are more: add --before {calls[-1].id}", err=True)


@app.command()
def show(call_id: CallId, as_json: Json = False) -> None:
    """Show one call, with all of its arguments and decisions."""
    from sayso.api.views import call_view
    from sayso.assembly import open_database
    from sayso.cli.display import print_call
    from sayso.jobs.store.lists import calls_where

    if not (found := calls_where(open_database(), before=None, limit=1, id=call_id.strip().lower())):
        raise SaysoError("There is no call with that id. `sayso pending` lists those that wait.")
    if as_json:
        print(json.dumps(call_view(found[0]).model_dump(mode="json")))
    else:
        print_call(call_view(found[0]))


@app.command()
def cancel(run_or_call_id: CallId, as_json: Json = False) -> None:
    """Stop a run, given its id or that of one of its calls."""
    from sayso.assembly import RECORD, assemble
    from sayso.jobs.cancel import cancel_run

    run = cancel_run(assemble(*RECORD).runtime, run_or_call_id.strip().lower(), operator()).run
    print(json.dumps({"id": run.id, "status": run.status}) if as_json else f"{run.id} is stopped.")


@app.command()
def freeze(
    tools: Pattern = None,
    reason: Annotated[str, typer.Option(help="Shown on cards, and told to the model.")] = "",
    listing: Annotated[bool, typer.Option("--list", help="Only list the freezes in force.")] = False,
    as_json: Json = False,
) -> None:
    """Stop writes until `unfreeze`, including calls that are already approved."""
    from sayso.assembly import RECORD, assemble
    from sayso.cli.display import print_table
    from sayso.jobs import controls

    runtime = assemble(*RECORD, *(["sayso_app"] if tools else [])).runtime
    if not listing:
        controls.freeze(runtime, operator(), controls.EVERY, (tools or controls.EVERY).lower(), reason)
    active = controls.active_freezes(runtime)
    if as_json:
        print(json.dumps([asdict(one) for one in active], default=str))
    else:
        rows = ((one.tools, one.agent, one.person, one.created_at, one.reason) for one in active)
        print_table(("Frozen tools", "Agent", "By", "Since", "Reason"), rows, "Nothing is frozen.")
    if tools and not listing and not controls.writers_matching(runtime, tools):
        raise SaysoError(
            f"The freeze is set, but {tools!r} matches no tool that is known to write. Check its spelling."
        )


@app.command()
def unfreeze(tools: Pattern = None) -> None:
    """Lift every freeze, or the one with this pattern."""
    from sayso.assembly import RECORD, assemble
    from sayso.jobs import controls

    runtime = assemble(*RECORD).runtime
    named = [one for one in controls.active_freezes(runtime) if tools is None or one.tools == tools.lower()]
    if not named:
        raise SaysoError("There is no such freeze. `sayso freeze --list` shows those in force.")
    for one in named:
        controls.unfreeze(runtime, operator(), one)
        print(f"Lifted the freeze on {one.tools}.")


@app.command()
def webhooks(
    run: Annotated[str | None, typer.Option(help="Only this run's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 50,
    as_json: Json = False,
) -> None:
    """List webhooks with every attempt to deliver them, newest first."""
    from sayso.assembly import open_database
    from sayso.cli.display import print_table
    from sayso.jobs.webhooks import attempts

    found = attempts(open_database(), run, limit)
    if as_json:
        print(json.dumps(found))
    else:
        rows = (
            (
                one["run"],
                one["type"],
                one["endpoint"],
                ", ".join(a["answer"] for a in one["attempts"]),
                one["next_attempt"],
            )
            for one in found
        )
        print_table(("Run", "Event", "Endpoint", "Attempts", "Next"), rows, "There are no webhooks.")
