"""The entry point, and the commands that run Sayso."""

import gc
import json
import signal
import sys
from typing import Annotated

import typer

from sayso.cli import audit, calls, hosts, operations, remote, rules, tokens
from sayso.cli.group import Commands, load_env_file

app = typer.Typer(
    cls=Commands,
    callback=load_env_file,
    help="Slack approvals for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(operations.app)
app.add_typer(calls.app)
app.add_typer(remote.app)
app.add_typer(hosts.app)
app.add_typer(tokens.app, name="token")
app.add_typer(rules.app, name="rules")
app.add_typer(audit.app, name="audit")
Port = Annotated[int, typer.Option(help="The port of the sandbox's page; any free one unless set.", show_default=False)]


@app.command()
def migrate() -> None:
    """Create or upgrade the tables in Postgres."""
    from sayso.jobs.store import migrations
    from sayso.jobs.store.database import Database
    from sayso.settings import require_settings

    migrations.migrate(Database(require_settings("database_url").database_url))
    typer.echo(f"The database is up to date (schema {migrations.REVISIONS[-1]}).")


@app.command()
def web() -> None:
    """Listen to Slack, over HTTP or Socket Mode."""
    from sayso.assembly import SERVICE, assemble
    from sayso.web import serve

    serve(assemble(*SERVICE, "slack_signing_secret"))


@app.command()
def worker() -> None:
    """Run agents and approved tools. Start as many as you like."""
    from sayso.agent.durations import seconds
    from sayso.agent.model_client import ModelClient
    from sayso.assembly import SERVICE, assemble
    from sayso.jobs.worker import Worker
    from sayso.loading import connect_servers

    assembly = assemble(*SERVICE, "openai_api_key")
    connect_servers(assembly.runtime.listed.values(), assembly.runtime.executor)
    settings = assembly.settings
    models = ModelClient(
        settings.openai_api_key, settings.openai_base_url or None, seconds(settings.sayso_model_timeout)
    )
    process = Worker(assembly.runtime, models, settings.sayso_threads)
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: process.stop.set())
    assembly.send_webhooks(process.stop)
    gc.freeze()  # A full collection would otherwise walk every imported module, in the middle of some click.
    sys.setswitchinterval(0.001)  # A resume then waits less for threads that are busy with replies.
    process.serve()


@app.command()
def demo(
    auto: Annotated[bool, typer.Option("--auto", help="Play the story in the terminal, then exit.")] = False,
    port: Port = 0,
) -> None:
    """Try an example ops agent in the sandbox, with no account or key."""
    from sayso.demo.run import run_demo

    run_demo(auto=auto, port=port)


@app.command()
def dev(
    agent: Annotated[
        str, typer.Argument(help="module:attribute, or a sayso.yml; SAYSO_APP unless given.", show_default=False)
    ] = "",
    port: Port = 0,
) -> None:
    """Run your own agent locally: in the sandbox, or on real Slack if its tokens are set."""
    from sayso.local.dev import run_dev

    run_dev(agent, port)


@app.command()
def schema() -> None:
    """Print the JSON Schema of sayso.yml, for editors."""
    from sayso.config.schema import File

    print(json.dumps(File.model_json_schema(), indent=2))
