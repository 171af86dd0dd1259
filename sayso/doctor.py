"""Checks everything that Sayso needs, and says how to mend what is wrong."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import redis

from sayso.agent.commands import CommandParameters
from sayso.agent.definition import DIRECT_MESSAGES, Agent
from sayso.agent.errors import ModelError, SetupError
from sayso.agent.execute import Executor
from sayso.agent.model_client import ModelClient
from sayso.agent.secrets import Secrets
from sayso.agent.tool import Tool
from sayso.assembly import SERVICE
from sayso.bot.client import SlackClient, SlackFailure
from sayso.bot.directory import Directory
from sayso.jobs.queues import Queues
from sayso.jobs.runtime import LookupFailed
from sayso.jobs.store.database import Database, StoreUnavailable
from sayso.jobs.store.migrations import require_current
from sayso.loading import connect_servers, load_agents, with_delegates
from sayso.settings import Settings, read_settings
from sayso.starter import manifest

_TIMEOUT = 10


@dataclass(frozen=True)
class Finding:
    subject: str
    fault: str | None = None


def examine() -> Iterator[Finding]:
    settings, faults = read_settings(*SERVICE, "slack_signing_secret", "openai_api_key")
    yield from [Finding("Settings", fault) for fault in faults] or [Finding("Settings")]
    agents: list[Agent] = []
    try:
        if settings.sayso_app:
            agents = with_delegates(load_agents(settings.sayso_app).values())
            connect_servers(agents, Executor(Secrets(settings.secret_values)))
            slips = [
                Finding(f"Tool {tool.name}", slip)
                for agent in agents
                for tool in agent.tools.values()
                for slip in _slips(tool)
            ]
            yield from slips or [Finding("Agents and their MCP servers")]
    except SetupError as error:
        yield from (Finding("Agents", fault) for fault in error.faults)
    if settings.database_url:
        yield Finding("Postgres and its migrations", _database_fault(settings.database_url))
    if settings.redis_url:
        yield from _queues(settings.redis_url)
    if settings.slack_bot_token:
        yield from _slack(settings, agents)
    if settings.openai_api_key or settings.openai_base_url:
        yield Finding("The model", _model_fault(settings, agents))


def _slips(tool: Tool) -> Iterator[str]:
    """What starts up well, and then fails at every call."""
    program = tool.parameters.program if isinstance(tool.parameters, CommandParameters) else "/"
    if "/" not in program and not shutil.which(program):
        yield f"{program} is not on the PATH. Install it, or correct `argv`."
    for rule in tool.rules:
        for name in re.findall(r"\bargs\.(\w+)\b(?!\()", rule.when) if isinstance(rule.when, str) else ():
            if name not in tool.schema["properties"]:
                yield f"A rule reads args.{name}, which the tool does not have. Correct its spelling."


def _database_fault(url: str) -> str | None:
    try:
        require_current(Database(url))
    except SetupError as error:
        return error.faults[0]
    except StoreUnavailable as error:
        return f"{error} Start it, or correct DATABASE_URL."
    return None


def _queues(url: str) -> Iterator[Finding]:
    try:
        workers = Queues(url).workers()
    except redis.RedisError as error:
        yield Finding("Redis", f"{error} Start it, or correct REDIS_URL.")
    else:
        yield Finding("Redis")
        yield Finding("A live worker", None if workers else "There is none. Start `sayso worker` with this REDIS_URL.")


def _slack(settings: Settings, agents: list[Agent]) -> Iterator[Finding]:
    client = SlackClient(settings.slack_bot_token, settings.slack_api_url, _TIMEOUT)
    try:
        missing = set(manifest()["oauth_config"]["scopes"]["bot"]) - client.scopes()
    except SlackFailure as failure:
        advice = "Check the network and SLACK_API_URL." if failure.transient else "Copy it from the app's OAuth page."
        yield Finding("SLACK_BOT_TOKEN", f"Slack answered {failure.code}. {advice}")
        return
    yield Finding("SLACK_BOT_TOKEN")
    yield Finding("Scopes", f"Add {', '.join(sorted(missing))}, then reinstall the app." if missing else None)
    if settings.slack_app_token:
        try:
            client.ask("apps.connections.open", token=settings.slack_app_token)
            yield Finding("SLACK_APP_TOKEN")
        except SlackFailure as failure:
            yield Finding("SLACK_APP_TOKEN", f"Slack answered {failure.code}. Make one with connections:write.")
    named = (
        one for agent in agents for one in (agent.channel, *(agent.channels or ()), *(r.channel for r in agent.asks))
    )
    for channel in dict.fromkeys(one for one in named if one and one != DIRECT_MESSAGES):
        yield Finding(f"Channel {channel}", _channel_fault(client, channel))
    directory = Directory(client)
    for name in dict.fromkeys(name for agent in agents for name in agent.everyone_named):
        yield Finding(name, _people_fault(directory, [name]))


def _channel_fault(client: SlackClient, channel: str) -> str | None:
    invite = "Check the id, and type `/invite @sayso` there."
    try:
        info = client.ask("conversations.info", channel=channel)["channel"]
    except SlackFailure as failure:
        return f"Slack answered {failure.code}. {invite}"
    if info.get("is_archived"):
        return "It is archived. Name another."
    return None if info.get("is_member") else f"The bot is not in it. {invite}"


def _people_fault(directory: Directory, names: Iterable[str]) -> str | None:
    try:
        found = directory.eligible(names, None, 1)
    except LookupFailed as error:
        return f"{error} User groups need a paid plan; user ids work on any."
    return None if found else "It names no full member of the workspace. Correct it, or add people to the group."


def _model_fault(settings: Settings, agents: list[Agent]) -> str | None:
    """A local server may answer to any name, so names are held against OpenAI's own list only."""
    try:
        known = ModelClient(settings.openai_api_key, settings.openai_base_url or None, _TIMEOUT).models()
    except ModelError as error:
        return f"{error} See OPENAI_API_KEY and OPENAI_BASE_URL."
    wanted = {agent.model for agent in agents if isinstance(agent.model, str) and agent.model}
    if (unknown := wanted - known) and not settings.openai_base_url:
        return f"This key cannot use {', '.join(sorted(unknown))}. Change the agent's `model`."
    return None
