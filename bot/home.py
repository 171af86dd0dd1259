"""Home: each person's inbox."""

import json
from collections.abc import Iterator

from sayso.bot.delivery import groups_for
from sayso.bot.desk import Desk
from sayso.bot.inbox import Inbox
from sayso.bot.views.blocks import Block, actions, button, divider, header, say, small
from sayso.bot.views.card import card_blocks
from sayso.bot.views.lists import call_row, freeze_row
from sayso.jobs.clearance import intact_version
from sayso.jobs.controls import active_freezes
from sayso.jobs.runtime import Person
from sayso.jobs.seals import KeyMissing, Tampered

_ROWS = 5
_CANDIDATES = 25
_MOST_CARDS = 7
_CARD_BYTES = 180_000


def publish_home(desk: Desk, user_id: str) -> None:
    person = desk.directory.person(user_id)
    blocks = list(_inbox(desk, person)) if person.standing == "member" else [say("Sayso is for full members only.")]
    desk.client.tell("views.publish", user_id=user_id, view={"type": "home", "blocks": blocks})


def _inbox(desk: Desk, person: Person) -> Iterator[Block]:
    inbox, url = Inbox(desk.runtime, person, desk.directory.can_see), desk.directory.workspace.url
    yield from map(freeze_row, active_freezes(desk.runtime)[:_ROWS])
    yield header("Waiting on me")
    yield from list(_cards(desk, inbox, person)) or [small("Nothing waits on you.")]
    yield from (divider(), header("My requests"))
    mine = inbox.own(limit=_ROWS, status="waiting")
    mine += [row for row in inbox.own(limit=_ROWS) if row.call.status != "waiting"]
    for row in mine:
        yield call_row(row, url, person.id)
        if row.call.is_open:
            yield actions(button("Stop run", "stop", row.call.id))
    if not mine:
        yield small("Mention me in a channel, or send me a message.")
    yield from (divider(), header("Recent decisions"))
    recent = inbox.page(waiting=False, limit=_ROWS, wanted=inbox.decides)
    yield from [call_row(row, url, person.id) for row in recent] or [small("None yet.")]


def _cards(desk: Desk, inbox: Inbox, person: Person) -> Iterator[Block]:
    """Whole cards, since a decision here must rest on as much as one in the channel."""
    agents = desk.runtime.agents.values()
    rules = (rule for agent in agents for rule in agent.asks)
    own_too = any(agent.self_approval for agent in agents) or any(rule.self_approval for rule in rules)
    rows = inbox.page(waiting=True, limit=_CANDIDATES, wanted=inbox.decides, not_from="" if own_too else person.id)
    shown = spent = 0
    for row in rows:
        state = desk.runtime.store.load(row.call.id)
        if state is None or (call := state.calls[row.call.id]).waits_for not in ("approval", "answer"):
            continue
        try:
            version = intact_version(desk.runtime.keys, state, call)
        except (Tampered, KeyMissing):
            continue
        voted = any(made.person == person.id and made.verdict == "approve" for made in state.decisions_on(version))
        if voted or (
            state.run.requester == person.id
            and call.waits_for == "approval"
            and not (version.terms and version.terms.self_approval)
        ):
            continue
        title, *rest = card_blocks(state, call, groups_for(desk.directory, state, call))
        shown, spent = shown + 1, spent + len(json.dumps(rest))
        if shown > _MOST_CARDS or spent > _CARD_BYTES:
            yield small("More are waiting. They appear here as you decide, and `/sayso pending mine` lists them.")
            return
        yield from (divider(), say({"type": "text", "text": title["text"]["text"], "style": {"bold": True}}), *rest)
