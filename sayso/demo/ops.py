"""The example agent. Its tools really change a small system: a folder with one JSON file for each service."""

import difflib
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from sayso import Agent, Allow, Ask, Context, Forbid

Service = Literal["checkout", "search", "billing"]
SERVICES: dict[str, dict[str, Any]] = {
    "checkout": {"release": "v42", "earlier": ["v40", "v41"], "replicas": 4, "restarts": 0, "backups": 3},
    "search": {"release": "v7", "earlier": ["v6"], "replicas": 2, "restarts": 0, "backups": 3},
    "billing": {"release": "v19", "earlier": ["v18"], "replicas": 3, "restarts": 0, "backups": 5},
}
_BAD_RELEASE = "v42"

agent = Agent(
    "ops",
    model=os.environ.get("OPENAI_MODEL", "gpt-5.5"),
    instructions="You look after three services. Check a service's status before you change it. Be brief.",
    approvers=["@sre"],
    requesters="everyone",
)


def file_of(service: str) -> Path:
    return Path(os.environ["SAYSO_DEMO_SYSTEM"], f"{service}.json")


def read(service: str) -> dict[str, Any]:
    return dict(json.loads(file_of(service).read_text()))


def write(service: str, settings: dict[str, Any]) -> None:
    file_of(service).write_text(json.dumps(settings))


def rolled_back(settings: dict[str, Any]) -> dict[str, Any]:
    if not settings["earlier"]:
        raise ValueError("there is no earlier release")
    return settings | {"release": settings["earlier"][-1], "earlier": settings["earlier"][:-1]}


@agent.tool(read_only=True)
def status(service: Service) -> str:
    """Show a service's release, replicas and error rate."""
    settings = read(service)
    errors = "31%" if settings["release"] == _BAD_RELEASE else "0.1%"
    return f"{service} runs {settings['release']} on {settings['replicas']} replicas, with {errors} errors."


@agent.tool
def rollback(service: Service, ctx: Context) -> str:
    """Put a service back on its previous release."""
    write(service, settings := rolled_back(read(service)))
    return f"{service} went from {ctx.state} back to {settings['release']}."


@rollback.preview
def rollback_diff(service: Service) -> str:
    before = read(service)
    old, new = ([f"{key}: {one[key]}" for key in ("release", "replicas")] for one in (before, rolled_back(before)))
    return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[3:])


@rollback.state
def live_release(service: Service) -> str:
    return str(read(service)["release"])


@agent.tool(rules=[Forbid(when="args.replicas == 0", reason="A service is never scaled to zero.")])
def scale(service: Service, replicas: Annotated[int, Field(ge=0, le=50)], drain: bool = True) -> str:
    """Set how many replicas a service runs.

    Args:
        service: The service to scale.
        replicas: How many replicas to run, up to 50.
        drain: Let open requests finish first.
    """
    write(service, read(service) | {"replicas": replicas})
    return f"{service} now runs {replicas} replicas."


@agent.tool(rules=[Allow(when="args.service == 'search'"), Ask(grants="1h", name="restarts")])
def restart(service: Service) -> str:
    """Restart a service."""
    settings = read(service)
    write(service, settings | {"restarts": settings["restarts"] + 1})
    return f"{service} was restarted."


@agent.tool(rules=[Ask(quorum=2, expires="4h", break_glass=["@sre"], name="two-person rule")])
def delete_backups(service: Service, keep: Annotated[int, Field(ge=0)] = 1) -> str:
    """Delete all but the newest backups of a service."""
    settings = read(service)
    write(service, settings | {"backups": min(keep, settings["backups"])})
    return f"Deleted {max(0, settings['backups'] - keep)} backups of {service}."
