"""Commands for setting Sayso up and looking after it."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from sayso.agent.durations import seconds
from sayso.agent.errors import SaysoError

app = typer.Typer()


@app.command()
def init(
    me: Annotated[str | None, typer.Option(help="Your Slack user id, to be the only approver for now.")] = None,
    url: Annotated[str | None, typer.Option(help="The web process's public address. Socket Mode unless set.")] = None,
) -> None:
    """Write a starter agent, .env, Procfile and Slack manifest here. No file is overwritten."""
    from sayso.starter import creation_link, starter_files

    for name, content in starter_files(url, me and me.strip()).items():
        if (path := Path(name)).exists():
            print(f"kept   {name}{', which should list .env' if name == '.gitignore' else ''}")
        else:
            path.touch(mode=0o600 if name == ".env" else 0o666)
            path.write_text(content)
            print(f"wrote  {name}")
    second = "SLACK_SIGNING_SECRET" if url else "an app-level token with connections:write as SLACK_APP_TOKEN"
    print("\nTry it now, in the sandbox: run `sayso dev`, and say: @sayso scale service=web count=3\n\nFor real Slack:")
    print(f"1. Create the app, and install it:\n   {creation_link(url)}")
    print(f"2. Put SLACK_BOT_TOKEN, {second}, and OPENAI_API_KEY in .env.")
    print("3. Run `sayso dev`, invite @sayso to a channel, and say: @sayso scale web to 3")


@app.command()
def doctor() -> None:
    """Check the settings, Postgres, Redis, a worker, Slack and the model. Exits 1 if anything is wrong."""
    from sayso.doctor import examine

    faults, unset = 0, False
    for finding in examine():
        faults, unset = faults + (finding.fault is not None), unset or " is not set: " in (finding.fault or "")
        print(f"FAIL  {finding.subject}: {finding.fault}" if finding.fault else f"ok    {finding.subject}", flush=True)
    if unset:
        print("A deployment needs all of these settings. `sayso dev` stands in for any but SAYSO_APP.")
    raise typer.Exit(min(faults, 1))


@app.command()
def prune(
    older_than: Annotated[str, typer.Option(help="How long ago a run must have ended, such as 90d.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Delete old runs with their record. A waiting run, its thread and any unknown outcome stay."""
    from rich.console import Console
    from rich.progress import Progress

    from sayso.assembly import open_database
    from sayso.jobs import retention

    try:
        age = timedelta(seconds=seconds(older_than))
    except ValueError as error:
        raise SaysoError(f"--older-than: {error}") from None
    database = open_database()
    total, removed = retention.count(database, before := database.read("SELECT now()")[0][0] - age), 0
    if dry_run:
        print(f"Runs that would be deleted: {total:,}")
        return
    with Progress(console=Console(stderr=True)) as progress:
        bar = progress.add_task("Pruning", total=total)
        for batch in retention.prune(database, before):
            progress.update(bar, completed=(removed := removed + batch))
    print(f"Runs deleted: {removed:,}")
