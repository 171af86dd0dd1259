"""`/sayso`, and the buttons in its answers."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass

from sayso.agent.errors import SaysoError
from sayso.agent.rules import Rule
from sayso.bot.delivery import groups_for
from sayso.bot.desk import Desk, Payload, explain
from sayso.bot.inbound import as_typed
from sayso.bot.inbox import Inbox
from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import Block, clip, code, line, message, rich, say
from sayso.bot.views.card import card_blocks
from sayso.bot.views.lists import call_page, call_row, freeze_row, grant_rows
from sayso.jobs import controls
from sayso.jobs.audience import Audience
from sayso.jobs.authority import NotAllowed, require_member
from sayso.jobs.cancel import cancel_run
from sayso.jobs.clearance import intact_version
from sayso.jobs.handle import NotFound
from sayso.jobs.runtime import Person
from sayso.jobs.store.lists import newest
from sayso.jobs.store.records import Grant

COMMAND = "/sayso"
ACTIONS = ("page", "revoke")
_PAGE = 10
_MOST_GRANTS = 20
_HELP = {
    "pending [mine] [here] [TOOL]": "waiting calls: all, those you asked for or can decide, this channel's, a tool's",
    "show ID": "one call's card",
    "history [mine] [here] [TOOL]": "calls that have been decided",
    "cancel ID": "stop the run of this call, or this run",
    "grants": "the grants in force, with a button to revoke each",
    "freeze [TOOL] [REASON]": "stop all writes, or those of matching tools (git_*), even if already approved",
    "unfreeze [TOOL]": "lift every freeze, or that one",
    "help": "this list",
}


@dataclass(frozen=True)
class Command:
    desk: Desk
    person: Person
    channel: str
    words: list[str]
    before: str | None = None

    @property
    def inbox(self) -> Inbox:
        return Inbox(self.desk.runtime, self.person, self.desk.directory.can_see)

    @property
    def own_agents(self) -> list[str]:
        return [name for name, agent in self.desk.runtime.agents.items() if self.person.among(agent.all_approvers)]


def on_command(desk: Desk, body: Payload) -> Payload:
    return _answer(desk, body["user_id"], body["channel_id"], as_typed(body.get("text") or "", "", str))


def on_click(desk: Desk, body: Payload) -> None:
    action, value = body["actions"][0]["action_id"], body["actions"][0]["value"]
    before, _, text = value.partition(" ") if action == "page" else (None, "", f"grants revoke {value}")
    answer = _answer(desk, body["user"]["id"], body["channel"]["id"], text, before)
    desk.later(lambda: desk.client.respond(body["response_url"], answer))


def _answer(desk: Desk, user_id: str, channel: str, text: str, before: str | None = None) -> Payload:
    name, *words = text.split() or ["help"]
    try:
        person = desk.directory.person(user_id, fresh=True)
        require_member(person, "use this command")
        if (handler := _HANDLERS.get(name.lower())) is None:
            raise SaysoError(f"There is no command {clip(name, 40)}.{_hint(name, list(_HANDLERS), '/sayso ')}")
        blocks = handler(Command(desk, person, channel, words, before))
        notification = f"/sayso {name.lower()}"
    except Exception as error:  # noqa: BLE001 - whoever asked is always told
        blocks = [say(notification := clip(visible(explain(error)), 2_000))]
    return message(notification, blocks) | {"response_type": "ephemeral"}


def _hint(word: str, known: list[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word.lower()[:64], known, n=1)
    return f" Did you mean `{prefix}{close[0]}`?" if close else " Try `/sayso help`."


def _calls(command: Command, name: str) -> list[Block]:
    words = [word.lower().removeprefix("tool:").removeprefix("tool=").strip("`") for word in command.words[:10]]
    patterns = [word[:100] for word in words if word not in ("mine", "here", "tool", "")]
    inbox, waiting = command.inbox, name == "pending"

    def wanted(audience: Audience) -> bool:
        here = "here" not in words or audience.channel == command.channel
        return here and Rule(tools=patterns or None).covers(audience.tool.lower())

    def decidable(audience: Audience) -> bool:
        return wanted(audience) and inbox.decides(audience)

    limit, before = _PAGE + 1, command.before
    rows = inbox.page(waiting=waiting, limit=limit, before=before, wanted=decidable if "mine" in words else wanted)
    rows = newest(limit, rows, inbox.own_cards(waiting=waiting, limit=limit, before=before, wanted=wanted))
    tools = [tool.lower() for agent in command.desk.runtime.agents.values() for tool in agent.tools]
    empty = "No calls are waiting." if waiting else "No calls have been decided."
    if not rows and (odd := [word for word in patterns if not any(map(Rule(tools=word).covers, tools))]):
        empty = f"Nothing matches `{visible(odd[0])}`.{_hint(odd[0], ['mine', 'here', *tools])}"
    following = " ".join([rows[_PAGE - 1].call.id, name, *(word[:100] for word in words)]) if rows[_PAGE:] else None
    blocks = [call_row(row, command.desk.directory.workspace.url, command.person.id) for row in rows[:_PAGE]]
    return call_page("Waiting calls" if waiting else "Decided calls", empty, blocks, following)


def _id(command: Command, name: str) -> str:
    if not (found := re.search(r"(call|run)_[0-9a-f]{24}", " ".join(command.words).lower())):
        raise SaysoError(f"Give the id from the foot of a card: `/sayso {name} call_…`.")
    return found[0]


def _show(command: Command) -> list[Block]:
    runtime, wanted = command.desk.runtime, _id(command, "show")
    state = runtime.store.load(wanted)
    call = state and (state.calls.get(wanted) or next(iter(state.turn_calls()), None))
    if not state or not call or not command.inbox.sees_call(call, state.run.channel):
        raise NotFound("There is no such call that you can see.")
    if call.status == "waiting":
        intact_version(runtime.keys, state, call)
    return card_blocks(state, call, groups_for(command.desk.directory, state, call))


def _cancel(command: Command) -> list[Block]:
    cancel_run(command.desk.runtime, _id(command, "cancel"), command.person.id, command.person)
    return [say("The run is stopped.")]


def _grants(command: Command) -> list[Block]:
    runtime, person, inbox = command.desk.runtime, command.person, command.inbox

    def is_party(grant: Grant) -> bool:
        return person.id in (grant.requester, grant.granter)

    done = []
    if command.words and command.words[0].lower() == "revoke":
        if not (named := controls.live_grants(runtime, command.words[-1].lower().strip("`"))):
            raise NotFound("There is no such grant in force. `/sayso grants` lists them.")
        if not is_party(named[0]) and named[0].agent not in command.own_agents:
            raise NotAllowed("Only an approver, or the person whom it covers, can revoke a grant.")
        controls.revoke(runtime, person.id, named[0])
        done = [say(f"Revoked {named[0].id}.")]
    shown = [g for g in controls.live_grants(runtime) if is_party(g) or (g.channel and inbox.sees_channel(g.channel))]
    more = [say(f"And {len(shown) - _MOST_GRANTS} older ones.")] if shown[_MOST_GRANTS:] else []
    return done + (list(grant_rows(shown[:_MOST_GRANTS])) or [say("No grants are in force.")]) + more


def _freeze(command: Command) -> list[Block]:
    """A first word that names no tool starts the reason, so a slip freezes too much and never too little."""
    runtime, words, own = command.desk.runtime, command.words, command.own_agents
    if not own:
        raise NotAllowed("Only an approver can freeze writes.")
    pattern = controls.EVERY
    if words and controls.writers_matching(runtime, words[0].strip("`")):
        pattern, words = words[0].strip("`").lower(), words[1:]
    agents = [controls.EVERY] if len(own) == len(runtime.agents) else own
    made = [controls.freeze(runtime, command.person.id, agent, pattern, " ".join(words)) for agent in agents]
    return [*map(freeze_row, made), say("`/sayso unfreeze` lifts it.")]


def _unfreeze(command: Command) -> list[Block]:
    runtime, own = command.desk.runtime, command.own_agents
    pattern = command.words[0].strip("`").lower() if command.words else None
    active = controls.active_freezes(runtime)
    named = [freeze for freeze in active if pattern in (None, freeze.tools.lower())]
    allowed = [freeze for freeze in named if freeze.agent in own or len(own) == len(runtime.agents)]
    if not own or (named and not allowed):
        raise NotAllowed("Only an approver of every agent that a freeze covers can lift it.")
    for freeze in allowed:
        controls.unfreeze(runtime, command.person.id, freeze)
    lifted = "Unfrozen. Approved calls run now, or ask again if too late." if allowed else "There is no such freeze."
    return [say(lifted), *(freeze_row(freeze) for freeze in active[:20] if freeze not in allowed)]


def _help(_: Command) -> list[Block]:
    parts = (part for usage, meaning in _HELP.items() for part in (code(f"/sayso {usage}"), f"  {meaning}\n"))
    return [rich(line(*parts, "Commands do not work in threads, so every card also has a Stop run button."))]


_HANDLERS: dict[str, Callable[[Command], list[Block]]] = {
    "pending": lambda command: _calls(command, "pending"),
    "show": _show,
    "history": lambda command: _calls(command, "history"),
    "cancel": _cancel,
    "grants": _grants,
    "freeze": _freeze,
    "unfreeze": _unfreeze,
    "help": _help,
}
