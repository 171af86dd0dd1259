"""Who is who in the workspace, and who can see which channel."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sayso.agent.people import is_user
from sayso.bot.cache import Cache
from sayso.bot.client import SlackClient, SlackFailure
from sayso.jobs.runtime import LookupFailed, Standing

_ABSENT = {"user_not_found", "user_not_visible", "no_such_subteam", "channel_not_found"}


class SlackUnreachable(LookupFailed):
    """Slack gave no answer, as opposed to a refusal."""


@dataclass(frozen=True)
class Workspace:
    url: str
    team_id: str
    enterprise_id: str | None
    bot_id: str | None
    bot_user_id: str


@dataclass(frozen=True)
class SlackPerson:
    """Lives for one request, in which each group is looked up once."""

    id: str
    name: str
    standing: Standing
    directory: "Directory"
    fresh: bool
    _groups: dict[str, bool] = field(default_factory=dict)

    def among(self, names: Iterable[str]) -> tuple[str, ...]:
        names = tuple(names)
        if self.id in names:
            return (self.id,)
        for group in names:
            if not is_user(group) and group not in self._groups:
                self._groups[group] = self.id in self.directory.group(group, fresh=self.fresh)
        return tuple(name for name in names if self._groups.get(name))


class Directory:
    """Every look-up raises LookupFailed rather than guess."""

    def __init__(self, client: SlackClient) -> None:
        self._client = client
        self._workspace = Cache(self._fetch_workspace, life=86_400)
        self._users = Cache(lambda user: self._ask("users.info", user=user).get("user"), life=30)
        self._handles = Cache(self._fetch_handles, life=60)
        self._groups = Cache(self._fetch_group, life=15, fresh_per_minute=12)
        self._channels = Cache(self._fetch_channel, life=30, fresh_per_minute=25)
        self._members = Cache(self._fetch_members, life=15, fresh_per_minute=50)

    @property
    def workspace(self) -> Workspace:
        return self._workspace.get("")

    def person(self, user_id: str, *, fresh: bool = False) -> SlackPerson:
        user = self._users.get(user_id)
        name = user and (user.get("profile", {}).get("display_name") or user.get("real_name") or user.get("name"))
        return SlackPerson(user_id, name or user_id, self._standing(user), self, fresh)

    def group_id(self, name: str) -> str | None:
        return self._handles.get("").get(name[1:].lower()) if name.startswith("@") else name

    def group(self, name: str, *, fresh: bool = False) -> tuple[str, ...]:
        return self._groups.get(group_id, fresh=fresh) if (group_id := self.group_id(name)) else ()

    def eligible(self, names: Iterable[str], excluded: str | None, enough: int) -> list[str]:
        found: list[str] = []
        for user_id in self._everyone_in(names):
            if user_id != excluded and user_id not in found and self.person(user_id).standing == "member":
                found.append(user_id)
                if len(found) == enough:
                    break
        return found

    def is_shared(self, channel: str) -> bool:
        if (info := self._channels.get(channel)) is None:
            raise LookupFailed("I cannot see this channel, so I cannot tell who reads it.")
        return bool(info.get("is_ext_shared") or info.get("is_pending_ext_shared"))

    def can_see(self, user_id: str, channel: str) -> bool:
        """For a full member. A channel that the bot cannot see counts as private and closed."""
        info = None if channel.startswith("D") else self._channels.get(channel, fresh=True)
        if info is None:
            return False
        private = info.get("is_private", True) or info.get("is_im") or info.get("is_mpim")
        return not private or user_id in self._members.get(channel, fresh=True)

    def _everyone_in(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            yield from (name,) if is_user(name) else self.group(name)

    def _standing(self, user: dict[str, Any] | None) -> Standing:
        if user is None:
            return "external"
        if user.get("deleted"):
            return "deactivated"
        if user.get("is_bot") or user.get("is_app_user") or user["id"] == "USLACKBOT":
            return "bot"
        # `is_stranger` is unset for outsiders who share a channel, so the teams are compared.
        home = self.workspace
        in_grid = home.enterprise_id and (user.get("enterprise_user") or {}).get("enterprise_id") == home.enterprise_id
        if user.get("is_stranger") or not (user.get("team_id") == home.team_id or in_grid):
            return "external"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"

    def _ask(self, method: str, **params: Any) -> dict[str, Any]:
        try:
            return self._client.ask(method, **params)
        except SlackFailure as failure:
            if failure.code in _ABSENT:
                return {}
            kind = SlackUnreachable if failure.transient or failure.retry_after is not None else LookupFailed
            raise kind(f"Slack could not answer {method} ({failure.code}), so nothing was done.") from None

    def _fetch_workspace(self, _: str) -> Workspace:
        auth = self._ask("auth.test")
        url = auth.get("url") or "https://slack.com/"
        return Workspace(url, auth["team_id"], auth.get("enterprise_id"), auth.get("bot_id"), auth["user_id"])

    def _fetch_handles(self, _: str) -> dict[str, str]:
        groups = self._ask("usergroups.list").get("usergroups", ())
        return {group["handle"].lower(): group["id"] for group in groups if not group.get("date_delete")}

    def _fetch_group(self, group_id: str) -> tuple[str, ...]:
        return tuple(self._ask("usergroups.users.list", usergroup=group_id).get("users", ()))

    def _fetch_channel(self, channel: str) -> dict[str, Any] | None:
        return self._ask("conversations.info", channel=channel).get("channel")

    def _fetch_members(self, channel: str) -> frozenset[str]:
        members: set[str] = set()
        cursor = None
        while True:
            page = self._ask("conversations.members", channel=channel, limit=1000, cursor=cursor)
            members.update(page.get("members", ()))
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return frozenset(members)
