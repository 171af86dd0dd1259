"""What every listener works with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sayso.agent.errors import SaysoError
from sayso.bot.client import SlackClient, SlackFailure
from sayso.bot.directory import Directory
from sayso.bot.views import forms
from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import clip, message, say
from sayso.jobs.log import describe, log
from sayso.jobs.pool import Pool
from sayso.jobs.runtime import Runtime
from sayso.jobs.store.database import StoreUnavailable
from sayso.jobs.store.records import new_id

Payload = dict[str, Any]


@dataclass(frozen=True)
class Desk:
    runtime: Runtime
    client: SlackClient
    directory: Directory
    errands: Pool = field(default_factory=lambda: Pool("errand", 32))

    def later(self, errand: Callable[[], object]) -> None:
        """Runs beside the acknowledgement, which Slack wants within three seconds."""
        if self.errands.reserve(wait=1):
            self.errands.run(errand)

    def whisper(self, user: str, channel: str | None, thread_ts: str | None, words: str) -> None:
        """Tells one person, in the channel if they are in it and otherwise directly."""
        said = message(words, [say(clip(visible(words), 2_000))])

        def send() -> None:
            try:
                self.client.tell("chat.postEphemeral", channel=channel, user=user, thread_ts=thread_ts, **said)
            except SlackFailure as failure:
                if failure.transient:
                    raise
                self.client.tell("chat.postMessage", channel=user, unfurl_links=False, unfurl_media=False, **said)

        self.later(send)

    def answer_click(self, body: Payload, words: str) -> None:
        """Answers privately, wherever the click came from."""
        if channel := (body.get("channel") or {}).get("id") or body.get("container", {}).get("channel_id"):
            self.whisper(body["user"]["id"], channel, (body.get("message") or {}).get("thread_ts"), words)
        else:
            self.later(lambda: self.show(body, forms.notice(words)))

    def show(self, body: Payload, view: Payload) -> None:
        """Opens a modal, or replaces the one that the click came from."""
        if (body.get("view") or {}).get("type") == "modal":
            self.client.tell("views.update", view_id=body["view"]["id"], view=view)
        else:
            self.client.tell("views.open", trigger_id=body["trigger_id"], view=view)


def explain(error: Exception) -> str:
    """Words for the person whose click or command failed."""
    if isinstance(error, StoreUnavailable):
        log.error("store.unavailable", error=str(error))
        return "I cannot reach my database, so take it that this was not stored. It is safe to try again."
    if isinstance(error, SaysoError):
        return str(error)
    if isinstance(error, SlackFailure):
        return f"Slack refused my request ({error.code}). Please try again."
    log.error("listener.failed", incident=(incident := new_id("error")), **describe(error))
    return f"Something went wrong on my side. The logs have it as {incident}."
