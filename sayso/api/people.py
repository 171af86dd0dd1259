"""The person behind a token. While Slack is down, what it said of them within the last day stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from sayso.agent.people import is_user
from sayso.bot.desk import Desk
from sayso.bot.directory import SlackUnreachable
from sayso.jobs import tokens
from sayso.jobs.runtime import LookupFailed, Person, Standing
from sayso.jobs.store.records import Token

REFRESH_INTERVAL = 900
_MEMORY = timedelta(days=1)


@dataclass(frozen=True)
class Remembered:
    id: str
    name: str
    groups: tuple[str, ...]
    standing: Standing = "member"

    def among(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name == self.id or name in self.groups)


def look_up(desk: Desk, user_id: str, *, fresh: bool = False) -> tuple[Person, tuple[str, ...]]:
    """The person, and which of the agents' groups they are in."""
    names = (name for agent in desk.runtime.agents.values() for name in agent.everyone_named)
    person = desk.directory.person(user_id, fresh=fresh)
    return person, person.among(name for name in dict.fromkeys(names) if not is_user(name))


def person_of(desk: Desk, token: Token, *, fresh: bool) -> Person:
    assert token.slack_user
    try:
        person, groups = look_up(desk, token.slack_user, fresh=fresh)
    except SlackUnreachable:
        if token.member_name and token.confirmed_at and desk.runtime.store.now() - token.confirmed_at < _MEMORY:
            return Remembered(token.slack_user, token.member_name, token.groups)
        raise LookupFailed("Slack is down, and has not confirmed this token's person within the last day.") from None
    name = person.name if person.standing == "member" else None
    age = desk.runtime.store.now() - (token.confirmed_at or token.created_at)
    if (name, groups) != (token.member_name, token.groups) or age.total_seconds() > REFRESH_INTERVAL / 2:
        tokens.remember(desk.runtime, token, name, groups)
    return person


def refresh_all(desk: Desk) -> None:
    for token in tokens.listed(desk.runtime.store.database):
        if token.slack_user and tokens.is_authentic(desk.runtime, token):
            person_of(desk, token, fresh=False)
