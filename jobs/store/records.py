"""The rows of the store, one class for each table."""

import json
import secrets
import time
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from sayso.agent.digest import Body
from sayso.agent.encoding import Args
from sayso.agent.pauses import REPLY_REVIEW
from sayso.agent.terms import Terms, parse_terms
from sayso.agent.tool import Kind

RunStatus = Literal["queued", "running", "waiting", "finished", "failed", "cancelled"]
CallStatus = Literal[
    "waiting", "approved", "running", "succeeded", "failed", "unknown", "denied", "expired", "cancelled", "refused"
]
Verdict = Literal[
    "approve",
    "edit",
    "deny",
    "respond",
    "break_glass",
    "withdraw",
    "review",
    "answer",
    "happened",
    "did_not",
    "run_again",
]
"""`review` only ever opens the arguments, and is never stored as a decision."""
Job = Literal["advance", "resume", "deliver"]
Origin = Literal["channel", "dm", "api", "outside", "admin"]
WaitsFor = Literal["approval", "client", "answer", "event", "agent"]
FollowUp = Literal["start_child", "stop_child", "overrun", "check", "repeat"]

UNFINISHED: tuple[RunStatus, ...] = ("queued", "running", "waiting")
OPEN: tuple[CallStatus, ...] = ("waiting", "approved", "running")
DETACHED = -1
"""The turn of a call whose result the model does not wait for."""
_PARKED: dict[Kind, WaitsFor] = {"client": "client", "question": "answer", "event": "event"}
APPROVERS_DIRECTLY = ""
"""In place of a card's channel: each approver gets the card as a direct message."""


def new_id(kind: str) -> str:
    """Ids sort by age, so lists page by them."""
    return f"{kind}_{time.time_ns() // 1000:013x}{secrets.token_hex(6)[:11]}"


def could_be_id(text: str) -> bool:
    """Keeps text that Postgres would reject out of a look-up."""
    return text.isascii() and text.isprintable()


@dataclass(kw_only=True)
class Run:
    id: str
    key: str
    """Names the request, so that a redelivery finds the run instead of starting another."""
    agent: str
    thread: str
    """Names the transcript. One run at a time works in a thread."""
    origin: Origin
    memory: str | None = None
    """Where its calls are remembered, for recognising repeats, if not in its thread."""
    token_id: str | None = None
    client_tools: str | None = None
    root: str | None = None
    """For a sub-agent's run: the run that a person or a program started."""
    parent_call: str | None = None
    via: tuple[str, ...] = ()
    """The agents that delegated to this one, in order."""
    reported: bool = False
    """Its parent call has been given its outcome."""
    channel: str | None = None
    thread_ts: str | None = None
    requester: str
    input: str = ""
    status: RunStatus
    output: str | None = None
    model: str | None = None
    api: str | None = None
    instructions: str | None = None
    denial: str | None = None
    turn: int = 0
    turn_open: bool = False
    """The model's last turn has calls whose results it has not been given."""
    repeats: int = 0
    attempts: int = 0
    bounces: int = 0
    """How often it has met a worker that lacks its agent."""
    retry_at: datetime | None = None
    revision: int = 0
    """Every change to a run, or to any row under it, is conditional on this."""
    event_count: int = 0
    last_seal: str = ""
    created_at: datetime
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Posted:
    channel: str
    ts: str
    thread_ts: str | None = None
    recipient: str | None = None


@dataclass(kw_only=True)
class Call:
    id: str
    run_id: str
    thread: str
    requester: str
    turn: int
    position: int
    provider_id: str
    tool: str
    likeness: str
    edited_likeness: str | None = None
    kind: Kind = "function"
    token_id: str | None = None
    declaration: str | None = None
    read_only: bool = False
    status: CallStatus
    version: int = 0
    """Zero for a call that was refused before it had final arguments."""
    explanation: str = ""
    output: str | None = None
    """The result, the error, or the reason that it did not run."""
    note: str | None = None
    """Why nothing is happening for now."""
    preparing: bool = False
    """An edit waits for a worker to turn it into a version."""
    card_channel: str | None = None
    """None for a call without a card."""
    audience: str | None = None
    """Channel, tool and approvers in one indexed value, so that lists cost the same however many calls wait."""
    cards: tuple[Posted, ...] = ()
    parked_at: datetime | None = None
    deadline: datetime | None = None
    """Set while it waits for something other than approval, or for the result of a claim."""
    event: str | None = None
    payload: str | None = None
    event_at: datetime | None = None
    follow_up: FollowUp | None = None
    """Work that is owed for this call, whatever its status."""
    reminders: int = 0
    escalated: bool = False
    attempts: int = 0
    bounces: int = 0
    """How often it has met a worker that lacks its tool."""
    retry_at: datetime | None = None
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def is_unreleased_reply(self) -> bool:
        """It must not be read where it is meant to go, or by whom it is meant for."""
        return self.kind == "review" and self.tool == REPLY_REVIEW

    @property
    def waits_for(self) -> WaitsFor | None:
        if self.status != "waiting":
            return None
        return "approval" if self.deadline is None else _PARKED.get(self.kind, "agent")


@dataclass(frozen=True, kw_only=True)
class Version:
    call_id: str
    number: int
    body: str
    """The digested text. The card and the execution both read the arguments from here."""
    digest: str
    terms_text: str | None = None
    """None for a call that runs without asking."""
    rule: str
    grant_id: str | None = None
    state: str | None = None
    preview: str | None = None
    author: str | None = None
    """Who edited the call to give this version."""
    why: str | None = None
    """Why the card asks again, or asks although a rule would allow the call."""
    created_at: datetime
    seal: str = ""

    @cached_property
    def content(self) -> Body:
        body: Body = json.loads(self.body)
        return body

    @property
    def args(self) -> Args:
        return self.content["args"]

    @property
    def terms(self) -> Terms | None:
        return parse_terms(self.terms_text) if self.terms_text else None

    @property
    def asked(self) -> bool:
        return self.terms_text is not None and self.grant_id is None


@dataclass(frozen=True, kw_only=True)
class Decision:
    id: str
    call_id: str
    digest: str
    verdict: Verdict
    person: str
    name: str
    via: tuple[str, ...] = ()
    """Which of the rule's names, user ids or groups, the person matched at the click."""
    requester: str
    text: str = ""
    """The reason, the response, or an edit's arguments as JSON."""
    carries: bool = False
    """This is the decision that made the call approved."""
    created_at: datetime
    seal: str = ""


@dataclass(frozen=True, kw_only=True)
class Event:
    run_id: str
    number: int
    kind: str
    call_id: str | None = None
    tool: str | None = None
    actor: str | None = None
    data: str
    created_at: datetime
    seal: str = ""


@dataclass(frozen=True, kw_only=True)
class TranscriptRow:
    thread: str
    run_id: str
    kind: Literal["user", "model", "results", "trim"]
    skip_to: int | None = None
    """For a trim: the first row that the model still gets, after this row's own items."""
    api: str | None = None
    """None where both dialects read the items alike."""
    items: str


@dataclass(kw_only=True)
class Letter:
    """A row of the outbox. A card's letter has its call's id and no text: the card is drawn when it is sent."""

    id: str
    run_id: str
    position: int
    kind: Literal["card", "reply", "notice", "working", "opening"]
    call_id: str | None = None
    channel: str | None = None
    thread_ts: str | None = None
    text: str = ""
    mentions: tuple[str, ...] = ()
    edition: int = 0
    """Rises when the card changes, so that a delivery under way does not clear a newer update."""
    parts_sent: int = 0
    uncertain: bool = False
    """An earlier post may have landed, so look before posting again."""
    attempts: int = 0
    created_at: datetime
    due_at: datetime


@dataclass(kw_only=True)
class Task:
    """Work that is or will be due. While it is leased, `due_at` is when the lease runs out."""

    id: str
    run_id: str
    job: Job
    due_at: datetime
    lease: str | None = None


@dataclass(frozen=True, kw_only=True)
class Grant:
    id: str
    call_id: str
    agent: str
    tool: str
    fingerprint: str
    rule_id: str
    requester: str
    granter: str
    via: tuple[str, ...]
    args: str
    """The arguments that a call must share, as JSON."""
    free: tuple[str, ...]
    """The only others that it may have."""
    channel: str
    only_run: str | None = None
    max_uses: int
    uses: int = 0
    expires_at: datetime
    revoked_at: datetime | None = None
    seal: str = ""


@dataclass(frozen=True, kw_only=True)
class Freeze:
    id: str
    agent: str
    """An agent's name, or `*`."""
    tools: str
    """A pattern of tool names."""
    person: str
    reason: str
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Signal:
    """An outside event. It reaches every call that is waiting for it, or else the first that comes to."""

    id: str
    name: str
    payload: str
    token_id: str
    any_run: bool
    """Whether it may reach runs that its token did not start."""
    only_run: str | None = None
    taken: bool = False
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Token:
    id: str
    name: str
    hash: str
    owner: str | None = None
    slack_user: str | None = None
    """The person as whom it decides. A program's token has none."""
    channels: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """The client tools whose calls it may answer in any run."""
    events: tuple[str, ...] = ()
    """Patterns of the events that it may post to any run."""
    member_name: str | None = None
    groups: tuple[str, ...] = ()
    confirmed_at: datetime | None = None
    """When its person was last known to be a full member, with that name and in those groups."""
    created_at: datetime
    seal: str = ""

    @property
    def requester(self) -> str:
        return self.slack_user or self.owner or f"token:{self.name}"


@dataclass(frozen=True, kw_only=True)
class Webhook:
    """One event on its way to one endpoint."""

    run_id: str
    number: int
    endpoint: str
    due_at: datetime | None
    """None once it has been delivered or given up."""
    attempts: tuple[dict[str, Any], ...] = ()
