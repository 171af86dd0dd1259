"""Builds the parts of a process from the settings. Nothing connects to anything before this is called."""

import logging
import os
import sys
import threading
from dataclasses import dataclass

import structlog

from sayso.agent.definition import Agent
from sayso.agent.errors import SetupError
from sayso.agent.execute import Executor
from sayso.agent.secrets import Secrets
from sayso.bot.client import SlackClient
from sayso.bot.delivery import Delivery
from sayso.bot.desk import Desk
from sayso.bot.directory import Directory, SlackUnreachable
from sayso.jobs.log import log
from sayso.jobs.pool import Pool, repeat
from sayso.jobs.queues import Queues
from sayso.jobs.runtime import LookupFailed, Runtime
from sayso.jobs.seals import Keys
from sayso.jobs.store.database import Database, StoreUnavailable
from sayso.jobs.store.migrations import require_current
from sayso.jobs.store.runs import Store
from sayso.jobs.webhooks import INTERVAL, Webhooks, endpoint_name
from sayso.loading import load_agents, with_delegates
from sayso.settings import Settings, read_settings, require_settings

RECORD = ("database_url", "sayso_secret_key")
SERVICE = (*RECORD, "sayso_app", "redis_url", "slack_bot_token")
# A listener has three seconds in all. A courier can wait, and a post that times out has to be looked for.
_LOOKUP_TIMEOUT = 2.5
_DELIVERY_TIMEOUT = 15
_COURIERS = 32


@dataclass(frozen=True)
class Assembly:
    settings: Settings
    desk: Desk

    @property
    def runtime(self) -> Runtime:
        return self.desk.runtime

    def send_webhooks(self, stop: threading.Event) -> None:
        if urls := self.settings.webhook_urls:
            webhooks = Webhooks(self.runtime.store.database, urls, self.settings.sayso_webhook_secret)
            repeat("webhook_sweep", INTERVAL, webhooks.sweep, stop)


def assemble(*needed: str) -> Assembly:
    """Raises one SetupError with everything that is wrong with the settings, the agents and the database."""
    settings, faults = read_settings(*needed)
    configure_logs(settings.sayso_log_level)
    agents: dict[str, Agent] = {}
    try:
        agents = load_agents(settings.sayso_app) if settings.sayso_app and "sayso_app" in needed else {}
    except SetupError as error:
        faults += error.faults
    if settings.database_url:
        try:
            require_current(database := Database(settings.database_url))
        except SetupError as error:
            faults += error.faults
        except StoreUnavailable as error:
            faults.append(f"DATABASE_URL: {error}")
    if faults:
        raise SetupError(faults)
    assembly = Assembly(settings, build_desk(settings, agents, database, delivers="redis_url" in needed))
    if "redis_url" in needed:
        _check_slack(assembly.desk.directory)
    return assembly


def open_database() -> Database:
    require_current(database := Database(require_settings("database_url").database_url))
    return database


def build_desk(settings: Settings, agents: dict[str, Agent], database: Database, *, delivers: bool) -> Desk:
    """A command that ends at once leaves its mail to the processes that stay."""
    listed, agents = agents, {agent.name: agent for agent in with_delegates(agents.values())}
    client = SlackClient(settings.slack_bot_token, settings.slack_api_url, _LOOKUP_TIMEOUT)
    directory = Directory(client)
    named = (name for agent in agents.values() for tool in agent.tools.values() for name in tool.secret_names)
    runtime = Runtime(
        agents=agents,
        listed=listed,
        endpoints=tuple(map(endpoint_name, settings.webhook_urls)),
        store=Store(database),
        keys=Keys(settings.keys),
        queues=Queues(settings.redis_url),
        executor=Executor(Secrets([*settings.secret_values, *(os.environ.get(name, "") for name in named)])),
        deliver=Delivery(
            SlackClient(settings.slack_bot_token, settings.slack_api_url, _DELIVERY_TIMEOUT), directory, agents
        ),
        eligible=directory.eligible,
        couriers=Pool("courier", _COURIERS if delivers else 0),
    )
    return Desk(runtime, client, directory)


def _check_slack(directory: Directory) -> None:
    """A refused token stops start-up. An outage does not, since the outbox will keep."""
    try:
        log.info("slack.connected", team=directory.workspace.team_id)
    except SlackUnreachable as error:
        log.warning("slack.unreachable", error=str(error))
    except LookupFailed as error:
        raise SetupError([f"SLACK_BOT_TOKEN: {error}"]) from None


def configure_logs(level: str) -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
