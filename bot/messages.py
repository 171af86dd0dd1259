"""Mentions and direct messages, which start runs."""

from sayso.agent.definition import DIRECT_MESSAGES, EVERYONE, Agent
from sayso.agent.errors import SaysoError
from sayso.bot.desk import Desk, Payload
from sayso.bot.directory import SlackUnreachable
from sayso.bot.inbound import as_typed, first_named
from sayso.jobs.authority import NotAllowed, require_member
from sayso.jobs.intake import start_run
from sayso.jobs.runtime import LookupFailed, Person
from sayso.jobs.store.database import StoreUnavailable

_TYPED_BY_A_PERSON = (None, "file_share", "thread_broadcast")
_MOST_NAMES = 10


def on_message(desk: Desk, body: Payload) -> None:
    """Raises if the message could not be stored, which makes Slack send it again."""
    event = body["event"]
    direct = event["type"] == "message"
    if direct and event.get("channel_type") != "im":
        return
    if event.get("bot_id") or not event.get("user") or event.get("subtype") not in _TYPED_BY_A_PERSON:
        return
    try:
        _start(desk, body, direct)
    except (StoreUnavailable, SlackUnreachable):
        raise
    except SaysoError as refusal:
        desk.whisper(event["user"], event["channel"], event.get("thread_ts"), str(refusal))


def may_request(agent: Agent, person: Person) -> bool:
    return EVERYONE in agent.requesters or bool(person.among((*agent.requesters, *agent.all_approvers)))


def _start(desk: Desk, body: Payload, direct: bool) -> None:
    event, agents = body["event"], desk.runtime.listed
    person = desk.directory.person(event["user"])
    if person.standing == "bot":
        return
    require_member(person, "start a run")
    text = _typed_text(desk, event)
    agent = agents[first_named(text, agents) or next(iter(agents))]
    if not may_request(agent, person):
        raise NotAllowed(f"You are not among those who may ask {agent.name} to do things.")
    channel = event["channel"]
    if agent.channels is not None:
        if (DIRECT_MESSAGES if direct else channel) not in agent.channels:
            raise NotAllowed(f"{agent.name} does not work in {'direct messages' if direct else 'this channel'}.")
    elif not direct and (body.get("is_ext_shared_channel") or desk.directory.is_shared(channel)):
        raise NotAllowed(f"This channel is shared with another organisation, and is not listed for {agent.name}.")
    if not text:
        raise NotAllowed("Tell me what you need, in the same message. `/sayso help` lists my commands.")
    thread_ts = event.get("thread_ts") or event["ts"]
    start_run(
        desk.runtime,
        text=text,
        key=f"{channel}:{event['ts']}",  # An edit of the message arrives as a new event, with the same timestamp.
        agent=agent.name,
        thread=f"{agent.name}:{channel}:{thread_ts}",
        origin="dm" if direct else "channel",
        channel=channel,
        thread_ts=thread_ts,
        requester=person.id,
    )


def _typed_text(desk: Desk, event: Payload) -> str:
    names: dict[str, str] = {}

    def name_of(user_id: str) -> str:
        try:
            if user_id not in names and len(names) < _MOST_NAMES:
                names[user_id] = desk.directory.person(user_id).name
        except LookupFailed:
            names[user_id] = user_id
        return names.get(user_id, user_id)

    text = as_typed(event.get("text") or "", desk.directory.workspace.bot_user_id, name_of)
    return (
        f"{text}\n\n(The message has attached files, which you cannot read.)" if text and event.get("files") else text
    )
