"""Slack's published limits on Block Kit and on request rates."""

import json
import threading
import time
from collections.abc import Iterator
from typing import Any

from sayso.sandbox.workspace import Json, SlackError, words

_MESSAGE_CHARACTERS = 13_000
_VIEW_BYTES = 250_000
_MOST_BLOCKS = {"message": 50, "modal": 100, "home": 100}
_LONGEST: dict[str, dict[str, int]] = {
    "header": {"text": 150},
    "section": {"text": 3_000, "fields": 10},
    "context": {"elements": 10},
    "actions": {"elements": 25},
    "button": {"text": 75, "value": 2_000, "action_id": 255},
    "input": {"label": 2_000, "hint": 2_000},
    "plain_text": {"text": 3_000},
    "mrkdwn": {"text": 3_000},
    "plain_text_input": {"initial_value": 3_000},
    "static_select": {"options": 100},
    "checkboxes": {"options": 10},
    "option": {"text": 75, "value": 150},
    "modal": {"title": 24, "submit": 24, "close": 24, "private_metadata": 3_000, "callback_id": 255},
}
_UNLIMITED = {
    *("home", "divider", "number_input", "rich_text", "rich_text_section", "rich_text_list", "rich_text_quote"),
    *("rich_text_preformatted", "text", "link", "user", "usergroup", "date"),
}
_NEVER_EMPTY = ("text", "elements", "options", "initial_value", "initial_options")
_PER_MINUTE = {
    **dict.fromkeys(("usergroups.list", "usergroups.users.list"), 20),
    **dict.fromkeys(("chat.update", "conversations.info", "conversations.history", "conversations.replies"), 50),
    **dict.fromkeys(("chat.postEphemeral", "users.info", "conversations.members"), 100),
    **dict.fromkeys(("views.open", "views.update", "views.publish"), 100),
}
_POST_BURST = 5


def check_message(blocks: list[Json]) -> None:
    _check_surface("message", blocks, blocks, "invalid_blocks")
    if _length(words(blocks)) > _MESSAGE_CHARACTERS:
        raise SlackError("msg_blocks_too_long")


def check_view(view: Json) -> None:
    _check_surface(view["type"], view, view["blocks"], "invalid_arguments")
    if any(block["type"] == "input" for block in view["blocks"]) and "submit" not in view:
        raise SlackError("invalid_arguments", "a view with an input needs a submit button")
    if len(json.dumps(view)) > _VIEW_BYTES:
        raise SlackError("view_too_large")


class Rates:
    """One bucket for each method, and for posts one for each channel."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}
        self._lock = threading.Lock()

    def wait_for(self, method: str, channel: str) -> float:
        """Takes a turn and returns zero, or returns the seconds until there is one."""
        posting = method == "chat.postMessage"
        size, per_second = (_POST_BURST, 1.0) if posting else (limit := _PER_MINUTE.get(method, 600), limit / 60)
        key = (method, channel if posting else "")
        with self._lock:
            now = time.monotonic()
            turns, then = self._buckets.get(key, (size, now))
            turns = min(size, turns + (now - then) * per_second)
            self._buckets[key] = (turns - (turns >= 1), now)
            return 0 if turns >= 1 else (1 - turns) / per_second


def _check_surface(surface: str, whole: Any, blocks: list[Json], code: str) -> None:
    faults = list(_faults(whole))
    if len(blocks) > _MOST_BLOCKS[surface]:
        faults.append(f"more than {_MOST_BLOCKS[surface]} blocks")
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    if len(ids) != len(set(ids)) or any(len(block_id) > 255 for block_id in ids):
        faults.append("a block_id is repeated or too long")
    if faults:
        raise SlackError(code, faults[0])


def _faults(part: Any) -> Iterator[str]:
    if isinstance(part, list):
        yield from (fault for child in part for fault in _faults(child))
    elif isinstance(part, dict):
        kind = part.get("type", "option")
        if kind not in _LONGEST and kind not in _UNLIMITED:
            yield f"unknown type {kind}"
        yield from (f"{kind}.{name} is empty" for name in _NEVER_EMPTY if name in part and not part[name])
        for name, limit in _LONGEST.get(kind, {}).items():
            if _length(part.get(name, "")) > limit:
                yield f"{kind}.{name} is longer than {limit}"
        if kind == "actions" and len({one["action_id"] for one in part["elements"]}) != len(part["elements"]):
            yield "an action_id is repeated"
        yield from _faults([child for name, child in part.items() if name != "style"])


def _length(value: Any) -> int:
    value = value["text"] if isinstance(value, dict) else value
    return len(value.encode("utf-16-le", "surrogatepass")) // 2 if isinstance(value, str) else len(value)
