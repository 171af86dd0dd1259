"""One person at the sandbox: types, clicks and fills in forms, and the bot gets the payloads that Slack would send."""

import re
import secrets
import time
from collections.abc import Mapping
from typing import Any

from sayso.sandbox.api import as_payload, show_modal
from sayso.sandbox.limits import check_message
from sayso.sandbox.transport import Transport
from sayso.sandbox.workspace import BOT_USER, TEAM, Json, Message, Workspace, buttons

_APP = {"api_app_id": "A0SAYSO"}


class Seat:
    def __init__(self, workspace: Workspace, transport: Transport, user_id: str) -> None:
        self._workspace, self._transport, self.id = workspace, transport, user_id

    @property
    def modal(self) -> Json | None:
        return self._workspace.modals.get(self.id)

    @property
    def home(self) -> Json | None:
        return self._workspace.homes.get(self.id)

    def say(self, channel: str, typed: str, thread_ts: str | None = None) -> Message:
        message = self.write(channel, typed, thread_ts)
        self.announce(message)
        return message

    def write(self, channel: str, typed: str, thread_ts: str | None = None) -> Message:
        """Adds a message, encoded as Slack would, and tells the bot nothing yet."""
        return self._workspace.add(Message(channel, self._workspace.new_ts(), self.id, self._encode(typed), thread_ts))

    def announce(self, message: Message, retry: int = 0, **extra: Any) -> None:
        event = as_payload(message) | {"channel": message.channel, "event_ts": message.ts} | extra
        if message.channel.startswith("D"):
            self._event(event | {"channel_type": "im"}, retry)
        elif f"<@{BOT_USER}>" in message.text and BOT_USER in self._workspace.channels[message.channel].members:
            self._event(event | {"type": "app_mention"}, retry)

    def open_home(self) -> None:
        self._event({"type": "app_home_opened", "user": self.id, "tab": "home"}, 0)

    def command(self, channel: str, typed: str) -> Message:
        name, _, text = typed.strip().partition(" ")
        payload = {"command": name.lower(), "text": self._encode(text), "user_id": self.id, "channel_id": channel}
        payload |= _APP | {"team_id": TEAM, "trigger_id": self._trigger(), "is_enterprise_install": "false"}
        answer = self._transport.send("slash_commands", payload)
        check_message(blocks := answer.get("blocks", []))
        ts = self._workspace.new_ts()
        return self._workspace.add(Message(channel, ts, BOT_USER, answer["text"], blocks=blocks, only_for=self.id))

    def click(self, source: Message | Json, button: str | Json) -> None:
        """Takes a message or a view, and a button's label; or the button itself, which may be one that is gone."""
        blocks = source.blocks if isinstance(source, Message) else source["blocks"]
        pressed = buttons(blocks)[button] if isinstance(button, str) else button
        payload = self._interaction("block_actions") | {"actions": [pressed | {"action_ts": f"{time.time():.6f}"}]}
        if isinstance(source, Message):
            place = {"message_ts": source.ts, "channel_id": source.channel, "is_ephemeral": bool(source.only_for)}
            payload |= {"container": {"type": "message", **place}, "channel": {"id": source.channel}}
            payload |= {"response_url": f"{self._workspace.url}/response/{source.channel}/{source.ts}"}
            payload |= {} if source.only_for else {"message": as_payload(source)}
        else:
            payload |= {"container": {"type": "view", "view_id": source["id"]}, "view": source}
        self._transport.send("interactive", payload)

    def submit(self, entries: Mapping[str, Any] | None = None, view: Json | None = None) -> dict[str, str]:
        """Fills in the open form by its labels, and returns any errors by label. Other inputs stay as they were."""
        view, entries = view or self._workspace.modals[self.id], entries or {}
        inputs = {block["label"]["text"]: block for block in view["blocks"] if block["type"] == "input"}
        if unknown := entries.keys() - inputs.keys():
            raise KeyError(f"The form has no input {min(unknown)!r}, only {list(inputs)}.")
        states = {label: _state(block["element"], entries.get(label)) for label, block in inputs.items()}
        empty = [label for label, state in states.items() if not any(list(state.values())[1:])]
        if missing := [label for label in empty if not inputs[label].get("optional")]:
            return dict.fromkeys(missing, "Please complete this required field.")
        values = {block["block_id"]: {block["element"]["action_id"]: states[label]} for label, block in inputs.items()}
        payload = self._interaction("view_submission") | {"view": view | {"state": {"values": values}}}
        answer = self._transport.send("interactive", payload)
        if answer.get("response_action") == "errors":
            labels = {block["block_id"]: label for label, block in inputs.items()}
            return {labels[block_id]: error for block_id, error in answer["errors"].items()}
        with self._workspace.changed:
            if answer.get("response_action") == "update":
                show_modal(self._workspace, self.id, answer["view"], view["id"])
            else:
                self._workspace.modals.pop(self.id, None)
            self._workspace.touch()
        return {}

    def close_modal(self) -> None:
        self._workspace.modals.pop(self.id, None)
        self._workspace.touch()

    def _event(self, event: Json, retry: int) -> None:
        envelope = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{secrets.token_hex(5)}", **_APP}
        self._transport.send("events_api", envelope | {"event": event, "event_time": int(time.time())}, retry)

    def _interaction(self, kind: str) -> Json:
        user = {"id": self.id, "team_id": self._workspace.users[self.id].team}
        return {"type": kind, "user": user, "team": {"id": TEAM}, "trigger_id": self._trigger(), **_APP}

    def _trigger(self) -> str:
        self._workspace.triggers[trigger := secrets.token_hex(8)] = (self.id, time.monotonic())
        return trigger

    def _encode(self, typed: str) -> str:
        tokens = {user.name.lower(): f"<@{user.id}>" for user in self._workspace.users.values()}
        text = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        text = re.sub(r"(?<!\S)https?://\S+", lambda match: f"<{match[0]}>", text)
        return re.sub(r"(?<!\S)@(\w+)", lambda match: tokens.get(match[1].lower(), match[0]), text)


def _state(element: Json, entry: Any) -> Json:
    kind, options = element["type"], {option["text"]["text"]: option for option in element.get("options", ())}
    if kind == "static_select":
        return {"type": kind, "selected_option": element.get("initial_option") if entry is None else options.get(entry)}
    if kind == "checkboxes":
        ticked = element.get("initial_options", []) if entry is None else [options[label] for label in entry]
        return {"type": kind, "selected_options": ticked}
    return {"type": kind, "value": (element.get("initial_value") if entry is None else str(entry)) or None}
