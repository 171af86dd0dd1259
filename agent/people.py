"""How people and channels are named in an agent's definition."""

import re
from collections.abc import Iterable, Iterator

Names = Iterable[str] | str
"""User ids, user group ids and `@handles`; one alone needs no list."""

_USER = re.compile(r"[UW][A-Z0-9_]+")
_GROUP = re.compile(r"S[A-Z0-9_]+|@[^\s@<>]+")
_CHANNEL = re.compile(r"[CG][A-Z0-9_]+")


def as_tuple(names: Names | None) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else names or ()
    return tuple(dict.fromkeys(str(name).strip() for name in listed))


def is_user(name: str) -> bool:
    return _USER.fullmatch(name) is not None


def people_faults(setting: str, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if not is_user(name) and not _GROUP.fullmatch(name):
            yield f"`{setting}` holds {name!r}, which is neither a user id (U012ABCDE) nor a user group (@sre)"


def channel_faults(setting: str, channels: Iterable[str | None]) -> Iterator[str]:
    for channel in channels:
        if channel is not None and not _CHANNEL.fullmatch(channel):
            yield f"`{setting}` holds {channel!r}; use the channel's id (C012ABCDE), shown in its details in Slack"
