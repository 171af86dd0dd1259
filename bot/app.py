"""Wires the listeners into Bolt."""

import logging
import re
from collections.abc import Iterable

from slack_bolt import Ack, App
from slack_bolt.authorization import AuthorizeResult

from sayso.bot import buttons, commands
from sayso.bot.desk import Desk, Payload
from sayso.bot.home import publish_home
from sayso.bot.messages import on_message
from sayso.jobs.log import describe, log


def build_app(desk: Desk, signing_secret: str | None) -> App:
    """Without a signing secret the app serves Socket Mode only."""
    # Bolt logs whole request bodies, so it is kept silent, and errors are logged below.
    quiet = logging.getLogger("sayso.bolt")
    quiet.setLevel(logging.CRITICAL)
    app = App(
        name="sayso",
        logger=quiet,
        client=desk.client,
        signing_secret=signing_secret or "",
        request_verification_enabled=signing_secret is not None,
        # Bolt's own would call Slack, and stop the process from starting during an outage.
        authorize=lambda: AuthorizeResult(enterprise_id=None, team_id=None, bot_token=desk.client.token),
        # Otherwise Bolt acknowledges first, and an event that could not be stored is lost.
        process_before_response=True,
        ignoring_self_events_enabled=False,
        attaching_function_token_enabled=False,
    )

    @app.action(_one_of(buttons.ACTIONS))
    def click(ack: Ack, body: Payload) -> None:
        buttons.on_click(desk, body)
        ack()

    @app.event("app_mention")
    @app.event("message")
    def message(body: Payload) -> None:
        on_message(desk, body)

    @app.view(_one_of(buttons.FORMS))
    def submit(ack: Ack, body: Payload) -> None:
        ack(buttons.on_submit(desk, body) or "")

    @app.command(commands.COMMAND)
    def command(ack: Ack, body: Payload) -> None:
        ack(commands.on_command(desk, body))

    @app.action(_one_of(commands.ACTIONS))
    def list_click(ack: Ack, body: Payload) -> None:
        commands.on_click(desk, body)
        ack()

    @app.event("app_home_opened")
    def home(event: Payload) -> None:
        if event.get("tab") == "home":
            desk.later(lambda: publish_home(desk, event["user"]))

    @app.error
    def failed(error: Exception) -> None:
        log.error("listener.failed", **describe(error))

    return app


def _one_of(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(f"^({'|'.join(names)})$")
