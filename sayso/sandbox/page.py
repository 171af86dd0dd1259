"""What the sandbox's page shows to one person, and what it does when they act."""

from contextlib import suppress
from dataclasses import asdict
from typing import Protocol

from sayso.sandbox.seat import Seat
from sayso.sandbox.transport import NotAcknowledged
from sayso.sandbox.workspace import Json, Workspace

_LONG_POLL = 20


class Stage(Protocol):
    workspace: Workspace
    scripted: bool

    @property
    def suggestions(self) -> object: ...

    def seat(self, user_id: str) -> Seat: ...


def state(stage: Stage, query: dict[str, str]) -> Json:
    """Waits until the workspace differs from the edition that the page has."""
    workspace = stage.workspace
    with suppress(TimeoutError):
        workspace.wait(lambda: str(workspace.edition) != query.get("edition"), _LONG_POLL)
    with workspace.changed:
        people = [user for user in workspace.users.values() if not user.bot]
        me = query["user"] if query.get("user") in workspace.users else people[0].id
        workspace.direct_channel(me)
        channels = {key: channel.name for key, channel in workspace.channels.items() if me in channel.members}
        seen = [one for one in workspace.messages.values() if one.channel in channels and one.only_for in (None, me)]
        return {
            "edition": workspace.edition,
            "me": me,
            "people": [asdict(user) for user in people],
            "names": {user.id: user.name for user in workspace.users.values()}
            | {group.id: group.handle for group in workspace.groups.values()},
            "channels": channels,
            "messages": [asdict(message) for message in seen[-500:]],
            "statuses": {f"{channel}:{ts}": status for (channel, ts), status in workspace.statuses.items()},
            "modal": workspace.modals.get(me),
            "home": workspace.homes.get(me),
            "scripted": stage.scripted,
            "suggestions": stage.suggestions,
        }


def act(stage: Stage, action: Json) -> Json:
    seat = stage.seat(action["user"])
    try:
        match action:
            case {"do": "say", "channel": channel, "text": str(text)} if text.lstrip().startswith("/"):
                if action.get("thread_ts") or text.lower().split()[0] != "/sayso":
                    return {"problem": "The only command is /sayso, and Slack does not allow it in threads."}
                seat.command(channel, text)
            case {"do": "say", "channel": channel, "text": text}:
                seat.say(channel, text, action.get("thread_ts"))
            case {"do": "click", "button": button, "channel": channel, "ts": ts}:
                seat.click(stage.workspace.messages[channel, ts], button)
            case {"do": "click", "button": button, "view": view}:
                seat.click((seat.home if view == "home" else seat.modal) or {}, button)
            case {"do": "submit", "entries": entries}:
                return {"errors": seat.submit(entries)}
            case {"do": "close"}:
                seat.close_modal()
            case {"do": "home"}:
                seat.open_home()
    except NotAcknowledged:
        return {"problem": "The app did not respond within three seconds."}
    return {}
