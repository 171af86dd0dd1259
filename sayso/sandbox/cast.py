"""Fills a sandbox with the people, groups and channels that an agent's definition names."""

from collections.abc import Iterable

from sayso.agent.definition import DIRECT_MESSAGES, Agent
from sayso.agent.people import is_user
from sayso.sandbox.workspace import BOT_USER, Channel, Group, User, Workspace

REQUESTER, APPROVER, SECOND_APPROVER, BYSTANDER, GUEST = (
    "U0REQUESTER",
    "U0APPROVER",
    "U0SECOND",
    "U0BYSTANDER",
    "U0GUEST",
)
CHANNEL = "C0OPS"


def cast_for(agents: Iterable[Agent]) -> Workspace:
    """Every group holds the requester and both approvers, so that each rule can be tried."""
    names: list[str] = []
    channels: list[str | None] = []
    for agent in agents:
        names += agent.everyone_named
        channels += (*(agent.channels or [CHANNEL]), agent.channel, *(rule.channel for rule in agent.asks))
    named = list(dict.fromkeys(names))
    team = [REQUESTER, APPROVER, SECOND_APPROVER]
    groups = [
        Group(name if name[0] == "S" else f"S0GROUP{number}", name.removeprefix("@"), team.copy())
        for number, name in enumerate(named)
        if not is_user(name)
    ]
    in_groups = ", ".join(f"@{group.handle}" for group in groups)
    users = [User(name, name, "named by the agent") for name in named if is_user(name) and name not in team]
    labelled = zip(team, ("Requester", "Approver", "Approver2"), strict=True)
    members = [User(user_id, name, f"in {in_groups}" if groups else "a member") for user_id, name in labelled]
    users = [*members, *users] if groups else [*users, *members]
    users += [User(BYSTANDER, "Bystander", "not an approver"), User(GUEST, "Guest", "a guest", guest=True)]
    everyone = {BOT_USER, *(user.id for user in users)}
    listed = [channel for channel in dict.fromkeys(channels) if channel and channel != DIRECT_MESSAGES]
    rooms = [Channel(channel, "ops" if channel == CHANNEL else channel, everyone.copy()) for channel in listed]
    return Workspace(users, groups, rooms)
