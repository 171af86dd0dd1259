"""`sayso dev`: everything on one machine, with a stand-in for whatever is not configured."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sayso.agent.definition import Agent
from sayso.agent.digest import digest_of
from sayso.agent.errors import SaysoError
from sayso.jobs.store.database import Database
from sayso.jobs.store.migrations import migrate
from sayso.loading import load_agents, with_delegates
from sayso.local.process import free_port
from sayso.local.programs import cache_folder
from sayso.local.servers import Postgres, Redis, kept_secret
from sayso.local.services import Service
from sayso.sandbox.cast import cast_for
from sayso.sandbox.scripts import call_what_is_typed, usage
from sayso.sandbox.server import Sandbox
from sayso.settings import require_settings


@dataclass(frozen=True)
class Local:
    sandbox: Sandbox
    services: list[Service]
    environment: Mapping[str, str]


@contextmanager
def running(environment: Mapping[str, str], sandbox: Sandbox, folder: Path) -> Iterator[Local]:
    """Starts what the environment lacks, then the web and worker processes, and stops them all on leaving."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    env = {name: value for name, value in environment.items() if value} | {"SAYSO_LOG_LEVEL": "info"}
    with ExitStack() as stack:
        stack.enter_context(sandbox)
        for name, kind in (("DATABASE_URL", Postgres), ("REDIS_URL", Redis)):
            if name not in env:
                (server := kind(folder)).start()
                stack.callback(server.stop)
                env[name] = server.url
        env.setdefault("SAYSO_SECRET_KEY", kept_secret(folder / "key"))
        if "SLACK_BOT_TOKEN" not in env:
            env |= sandbox.slack_settings(int(env.get("PORT") or free_port()))
            env.pop("SLACK_APP_TOKEN", None)
        if not env.keys() & {"OPENAI_API_KEY", "OPENAI_BASE_URL"}:
            env |= sandbox.model_settings()
        with closing(Database(env["DATABASE_URL"])) as database:
            migrate(database)
        services = [Service(role, env, folder / f"{role}.log") for role in ("web", "worker")]
        for service in services:
            stack.callback(service.stop, 5)
        for service in services:
            service.wait_ready()
        yield Local(sandbox, services, env)


def follow(local: Local) -> None:
    """Prints the processes' logs until Ctrl-C, or until one of them ends."""
    with ExitStack() as stack:
        logs = [stack.enter_context(service.log.open(errors="replace")) for service in local.services]
        for log in logs:
            log.seek(0, os.SEEK_END)
        while all(service.alive for service in local.services):
            time.sleep(0.2)
            sys.stderr.write("".join(log.read() for log in logs))
    raise SaysoError("A process ended by itself. Its last words are above.")


def introduce(local: Local) -> None:
    if local.sandbox.scripted:
        print("The model is scripted. Set OPENAI_API_KEY or OPENAI_BASE_URL to use a real one.")
    where = f"Open the sandbox, a stand-in for Slack: {local.sandbox.url}"
    print(where if local.sandbox.workspace.events_url else "Running on your Slack workspace.")
    print("Ctrl-C stops everything.", flush=True)


def _share_settings(local: Local, agents: list[Agent], path: Path) -> None:
    """Lets another terminal use every command. A token is made only where it ends with the database."""
    env = local.environment
    shared = {name: value for name, value in env.items() if value != os.environ.get(name) and name != "PORT"}
    shared |= {"SAYSO_APP": env["SAYSO_APP"], "SAYSO_URL": f"http://127.0.0.1:{env.get('PORT', 3000)}"}
    in_sandbox = local.sandbox.workspace.events_url and not os.environ.get("DATABASE_URL")
    if in_sandbox:
        clients = [tool.name for agent in agents for tool in agent.tools.values() if tool.kind == "client"]
        rights = [f"--channel={channel}" for channel in local.sandbox.workspace.channels]
        rights += ["--event=*", *(f"--tool={name}" for name in clients)]
        argv = [sys.executable, "-P", "-m", "sayso", "token", "create", "dev", *rights]
        shared["SAYSO_TOKEN"] = subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout.strip()
    path.touch(mode=0o600)
    path.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in shared.items()))
    print(f"For the API and the other commands, in another terminal: . {path}")
    print("After a change to your agent, start this again.")


def run_dev(app: str, port: int) -> None:
    if app:
        os.environ["SAYSO_APP"] = app
    settings = require_settings("sayso_app")
    agents = list(load_agents(settings.sayso_app).values())
    sandbox = Sandbox(cast_for(with_delegates(agents)), call_what_is_typed, port=port, suggestions=usage(agents))
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if settings.slack_bot_token:  # Cards in a real workspace outlive this command, so the database must too.
            (folder := cache_folder() / f"dev-{digest_of(str(Path.cwd()))[:12]}").mkdir(mode=0o700, exist_ok=True)
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-")))
        with running(os.environ, sandbox, folder) as local:
            _share_settings(local, agents, folder / "settings.sh")
            introduce(local)
            follow(local)
