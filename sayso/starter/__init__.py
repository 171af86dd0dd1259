"""The files that `sayso init` writes."""

import json
import secrets
from importlib.resources import files
from string import Template
from typing import Any
from urllib.parse import quote

import yaml

from sayso.agent.errors import SaysoError
from sayso.agent.people import is_user


def manifest(url: str | None = None) -> dict[str, Any]:
    """For Socket Mode, or with the web process's public address, for HTTP."""
    content: dict[str, Any] = yaml.safe_load(_read("manifest.yml"))
    if url:
        if not url.startswith("https://"):
            raise SaysoError("--url must start with https://, since Slack takes nothing else.")
        events, settings = f"{url.rstrip('/').removesuffix('/slack/events')}/slack/events", content["settings"]
        settings["socket_mode_enabled"] = False
        settings["event_subscriptions"]["request_url"] = settings["interactivity"]["request_url"] = events
        content["features"]["slash_commands"][0]["url"] = events
    return content


def creation_link(url: str | None) -> str:
    return (
        f"https://api.slack.com/apps?new_app=1&manifest_json={quote(json.dumps(manifest(url), separators=(',', ':')))}"
    )


def starter_files(url: str | None, me: str | None) -> dict[str, str]:
    if me and not is_user(me):
        raise SaysoError(f"{me!r} is not a Slack user id (U012ABCDE). Your profile's menu has Copy member ID.")
    approvers = f'approvers=["{me}"],\n    self_approval=True,  # Remove this once there is a second approver.'
    settings = [
        "SAYSO_APP=agent:agent",
        f"SAYSO_SECRET_KEY={secrets.token_hex(32)}",
        "# While these are empty, `sayso dev` uses the sandbox, a scripted model, and its own Postgres and Redis.",
        *(f"{name}=" for name in ("SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET" if url else "SLACK_APP_TOKEN")),
        *(f"{name}=" for name in ("OPENAI_API_KEY", "DATABASE_URL", "REDIS_URL")),
    ]
    return {
        "agent.py": Template(_read("agent.txt")).substitute(approvers=approvers if me else 'approvers=["@sre"],'),
        ".env": "\n".join(settings) + "\n",
        ".gitignore": ".env\n",
        "Procfile": _read("Procfile"),
        "manifest.yml": yaml.safe_dump(manifest(url), sort_keys=False) if url else _read("manifest.yml"),
    }


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text()
