"""Signed HTTP requests from Slack. Clicks and messages go straight to their listeners, and the rest through Bolt."""

import codecs
import json
from collections.abc import Mapping
from typing import Any

from slack_bolt import App, BoltRequest, BoltResponse
from slack_sdk.signature import SignatureVerifier

from sayso.bot import buttons
from sayso.bot.desk import Desk
from sayso.bot.messages import on_message
from sayso.jobs.log import describe, log


class Express:
    """Bolt's middleware, and the client that it makes for each request, would lie between a click and its tool."""

    def __init__(self, desk: Desk, bolt: App, signing_secret: str) -> None:
        self._desk, self._bolt, self._verifier = desk, bolt, SignatureVerifier(signing_secret)

    def dispatch(self, body: bytes, headers: Mapping[str, str]) -> BoltResponse | None:
        """None for a plain acknowledgement."""
        timestamp, signature = headers.get("x-slack-request-timestamp", ""), headers.get("x-slack-signature", "")
        try:
            if not self._verifier.is_valid(body, timestamp, signature):
                raise ValueError
        except (ValueError, TypeError, OverflowError):
            return BoltResponse(status=401, body="The request does not have Slack's signature.")
        try:
            match _parsed(body):
                case {"type": "block_actions", "actions": [{"action_id": action}]} as click if (
                    action in buttons.ACTIONS
                ):
                    buttons.on_click(self._desk, click)
                case {"type": "event_callback", "event": {"type": "app_mention" | "message"}} as event:
                    on_message(self._desk, event)
                case _:
                    return self._bolt.dispatch(BoltRequest(body=body.decode(), headers=dict(headers)))
        except Exception as error:  # noqa: BLE001 - Slack sends an event again after a 500
            log.error("listener.failed", **describe(error))
            return BoltResponse(status=500)
        return None


def _parsed(body: bytes) -> Any:
    """A click carries its whole card, and urllib takes a step in Python for each escape in it."""
    try:
        if body.startswith(b"payload=") and b"&" not in body and b"\\" not in body:
            body = codecs.escape_decode(body[8:].replace(b"+", b" ").replace(b"%", b"\\x"))[0]
        return json.loads(body)
    except ValueError:
        return None
