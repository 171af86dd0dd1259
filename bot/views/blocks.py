"""Block Kit's pieces. Whatever a person or a model wrote goes into elements that Slack never parses."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from sayso.agent.people import is_user

Block = dict[str, Any]
Inline = Block | str
Groups = Mapping[str, str]
"""The ids of user groups, by the `@handle` that the rules use."""


def units(content: str) -> int:
    """Slack may count UTF-16 units, which is the larger of the two possible lengths."""
    return len(content) if content.isascii() else len(content.encode("utf-16-le", "surrogatepass")) // 2


def head(content: str, limit: int) -> str:
    return content[:limit].encode("utf-16-le", "surrogatepass")[: limit * 2].decode("utf-16-le", "ignore")


def clip(content: str, limit: int) -> str:
    return content if units(content[: limit + 1]) <= limit else head(content, limit - 1) + "…"


def escape(content: str) -> str:
    return content.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def text(content: str, **style: bool) -> Block:
    return {"type": "text", "text": content, **({"style": style} if style else {})}


def bold(content: str) -> Block:
    return text(content, bold=True)


def code(content: str) -> Block:
    return text(content, code=True)


def link(url: str, label: str) -> Block:
    """Only for addresses that Sayso makes itself."""
    return {"type": "link", "url": url, "text": label}


def mention(name: str, groups: Groups | None = None) -> Block:
    if is_user(name):
        return {"type": "user", "user_id": name}
    group_id = name if name.startswith("S") else (groups or {}).get(name)
    return {"type": "usergroup", "usergroup_id": group_id} if group_id else text(name)


def mentions(names: Iterable[str], groups: Groups | None = None) -> list[Inline]:
    listed: list[Inline] = [part for name in names for part in (", ", mention(name, groups))]
    return listed[1:]


def moment(when: datetime) -> Block:
    fallback = f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return {"type": "date", "timestamp": int(when.timestamp()), "format": "{date_short} {time}", "fallback": fallback}


def line(*parts: Inline, kind: str = "section") -> Block:
    """Leaves out empty text, which Slack rejects."""
    spans = (text(part) if isinstance(part, str) else part for part in parts)
    elements = [span for span in spans if span.get("text") != ""]
    return {"type": f"rich_text_{kind}", "elements": elements or [text(" ")]}


def quote(content: str) -> Block:
    return line(content, kind="quote")


def preformatted(content: str) -> Block:
    return line(content, kind="preformatted")


def rich(*elements: Block) -> Block:
    return {"type": "rich_text", "elements": list(elements)}


def say(*parts: Inline) -> Block:
    return rich(line(*parts))


def plain(content: str, limit: int = 2000) -> Block:
    return {"type": "plain_text", "text": clip(content, limit) or " ", "emoji": False}


def header(content: str) -> Block:
    return {"type": "header", "text": plain(content, 150)}


def small(content: str) -> Block:
    return {"type": "context", "elements": [plain(content)]}


def divider() -> Block:
    return {"type": "divider"}


def button(label: str, action: str, value: str, style: str | None = None) -> Block:
    styled = {"style": style} if style else {}
    return {"type": "button", "text": plain(label, 75), "action_id": action, "value": value, **styled}


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def option(label: str, value: str) -> Block:
    return {"text": plain(label, 75), "value": value}


def field(block_id: str, label: str, element: Block, *, optional: bool = False, hint: str = "") -> Block:
    block = {"type": "input", "block_id": block_id, "label": plain(label), "optional": optional}
    return block | {"element": {"action_id": "value"} | element} | ({"hint": plain(hint)} if hint else {})


def modal(title: str, blocks: list[Block], *, callback: str = "", submit: str = "", **metadata: Any) -> Block:
    view = {
        "type": "modal",
        "title": plain(title, 24),
        "blocks": blocks,
        "close": plain("Cancel" if submit else "Close"),
    }
    if submit:
        view |= {"submit": plain(submit, 24), "callback_id": callback, "private_metadata": json.dumps(metadata)}
    return view


def message(notification: str, blocks: list[Block]) -> Block:
    """The notification line is parsed even beside blocks, so it is escaped and parsing is switched off."""
    return {"text": escape(clip(notification, 300)), "blocks": blocks, "mrkdwn": False, "parse": "none"}
