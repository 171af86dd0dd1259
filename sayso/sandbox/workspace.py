"""The sandbox's Slack workspace: its people, its channels and what has been said."""

import itertools
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

TEAM = "T0SANDBOX"
BOT_USER = "U0SAYSO"
BOT = "B0SAYSO"


class SlackError(Exception):
    """Becomes `{"ok": false, "error": code}`."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"{code}: {detail}" if detail else code)
        self.code, self.detail = code, detail


@dataclass
class User:
    id: str
    name: str
    role: str = ""
    """What the page says about this person."""
    team: str = TEAM
    guest: bool = False
    bot: bool = False
    deleted: bool = False


@dataclass
class Group:
    id: str
    handle: str
    members: list[str]


@dataclass
class Channel:
    id: str
    name: str
    members: set[str]
    private: bool = False
    shared: bool = False
    archived: bool = False


@dataclass
class Message:
    channel: str
    ts: str
    user: str
    text: str
    thread_ts: str | None = None
    blocks: list[Json] = field(default_factory=list)
    metadata: Json | None = None
    only_for: str | None = None
    """Set on an ephemeral message."""

    @property
    def words(self) -> str:
        return words(self.blocks) if self.blocks else self.text

    @property
    def buttons(self) -> list[str]:
        return list(buttons(self.blocks))


class Workspace:
    def __init__(self, users: list[User], groups: list[Group], channels: list[Channel]) -> None:
        self.users = {user.id: user for user in (*users, User(BOT_USER, "Sayso", bot=True))}
        self.groups = {group.id: group for group in groups}
        self.channels = {channel.id: channel for channel in channels}
        self.messages: dict[tuple[str, str], Message] = {}
        self.threads: dict[tuple[str, str], list[Message]] = defaultdict(list)
        self.statuses: dict[tuple[str, str], str] = {}
        self.modals: dict[str, Json] = {}
        self.homes: dict[str, Json] = {}
        self.triggers: dict[str, tuple[str, float]] = {}
        self.bot_token = f"xoxb-{secrets.token_hex(16)}"
        self.app_token = f"xapp-{secrets.token_hex(16)}"
        self.signing_secret = secrets.token_hex(16)
        self.url = ""
        self.events_url = ""
        self.edition = 0
        self.changed = threading.Condition()
        self._microseconds = itertools.count(1)

    def new_ts(self) -> str:
        return f"{int(time.time())}.{next(self._microseconds) % 1_000_000:06d}"

    def add(self, message: Message) -> Message:
        with self.changed:
            self.messages[message.channel, message.ts] = message
            self.threads[message.channel, message.thread_ts or message.ts].append(message)
            self.touch()
        return message

    def delete(self, message: Message) -> None:
        with self.changed:
            del self.messages[message.channel, message.ts]
            self.threads[message.channel, message.thread_ts or message.ts].remove(message)
            self.touch()

    def touch(self) -> None:
        with self.changed:
            self.edition += 1
            self.changed.notify_all()

    def direct_channel(self, user_id: str) -> Channel:
        channel = Channel(f"D{user_id[1:]}", "Sayso", {user_id, BOT_USER}, private=True)
        with self.changed:
            return self.channels.setdefault(channel.id, channel)

    def wait(self, condition: Callable[[], T | None], timeout: float = 30) -> T:
        """Returns what the condition returns, once that is anything."""
        with self.changed:
            if not (found := self.changed.wait_for(condition, timeout)):
                raise TimeoutError(f"Nothing in the sandbox met the condition within {timeout:g} seconds.")
            return found


def words(part: Any) -> str:
    """Blocks as a person would read them."""
    if isinstance(part, list):
        return "\n".join(filter(None, map(words, part)))
    match part:
        case {"type": "rich_text_section" | "rich_text_preformatted" | "rich_text_quote", "elements": spans}:
            return "".join(map(words, spans))
        case {"type": "user", "user_id": name} | {"type": "usergroup", "usergroup_id": name}:
            return f"@{name}"
        case {"type": "actions"}:
            return "  ".join(f"[{label}]" for label in buttons([part]))
        case {"text": str(content)} | {"url": str(content)} | {"fallback": str(content)}:
            return content
        case {"text": inner} | {"elements": inner} | {"label": inner} | {"blocks": inner}:
            return words(inner)
    return ""


def buttons(blocks: list[Json]) -> dict[str, Json]:
    """The first button with each label."""
    found: dict[str, Json] = {}
    for block in blocks:
        for element in block["elements"] if block["type"] == "actions" else ():
            found.setdefault(element["text"]["text"], element | {"block_id": block.get("block_id", "block")})
    return found
