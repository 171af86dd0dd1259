"""A run with the rows under it, as one value. Transitions change a copy, and the store saves the difference."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from sqlalchemy import Executable

from sayso.agent.encoding import encode
from sayso.jobs.store.records import (
    UNFINISHED,
    Call,
    Decision,
    Event,
    Freeze,
    Letter,
    Run,
    RunStatus,
    Task,
    TranscriptRow,
    Version,
    Webhook,
    new_id,
)

T = TypeVar("T")


@dataclass(kw_only=True)
class Appended:
    """What a transition adds that is never read back with the run."""

    events: list[Event] = field(default_factory=list)
    transcript: list[TranscriptRow] = field(default_factory=list)
    webhooks: list[Webhook] = field(default_factory=list)
    statements: list[Executable] = field(default_factory=list)
    """Changes outside the run, for the same commit. Each must touch a row, or nothing is saved."""


@dataclass(kw_only=True)
class RunState:
    """Holds the calls of the current turn, those with work or mail outstanding, and the one that was asked for."""

    now: datetime
    run: Run
    calls: dict[str, Call] = field(default_factory=dict)
    versions: list[Version] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    outbox: dict[str, Letter] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    freezes: list[Freeze] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.appended = Appended()

    def fork(self, now: datetime) -> "RunState":
        return replace(
            self,
            now=now,
            run=_copy(self.run),
            calls={key: _copy(call) for key, call in self.calls.items()},
            versions=self.versions.copy(),
            decisions=self.decisions.copy(),
            outbox={key: _copy(letter) for key, letter in self.outbox.items()},
            tasks={key: _copy(task) for key, task in self.tasks.items()},
        )

    @property
    def ended(self) -> bool:
        return self.run.status not in UNFINISHED

    def turn_calls(self, turn: int | None = None) -> list[Call]:
        turn = self.run.turn if turn is None else turn
        return sorted((call for call in self.calls.values() if call.turn == turn), key=lambda call: call.position)

    def version(self, call: Call, number: int | None = None) -> Version | None:
        key = (call.id, number or call.version)
        return next((version for version in self.versions if (version.call_id, version.number) == key), None)

    def asked(self, call: Call) -> bool:
        version = self.version(call)
        return version is not None and version.asked

    def decisions_on(self, version: Version) -> list[Decision]:
        key = (version.call_id, version.digest)
        return [decision for decision in self.decisions if (decision.call_id, decision.digest) == key]

    def freeze_on(self, call: Call) -> Freeze | None:
        for freeze in () if call.read_only or call.kind in ("agent", "handoff") else self.freezes:
            if freeze.agent in ("*", self.run.agent) and fnmatchcase(call.tool.lower(), freeze.tools.lower()):
                return freeze
        return None

    def record(self, kind: str, call: Call | None = None, actor: str | None = None, **data: Any) -> None:
        """Adds an event. It is sealed into the run's chain when the state is saved."""
        self.run.event_count += 1
        self.appended.events.append(
            Event(
                run_id=self.run.id,
                number=self.run.event_count,
                kind=kind,
                call_id=call.id if call else None,
                tool=call.tool if call else None,
                actor=actor,
                data=encode({name: value for name, value in data.items() if value is not None}),
                created_at=self.now,
            )
        )

    def end(self, status: RunStatus, output: str | None = None, actor: str | None = None) -> None:
        run = self.run
        run.status, run.output, run.ended_at = status, output, self.now
        run.instructions = run.denial = run.retry_at = None
        self.record(f"run.{status}", actor=actor)

    def transcribe(self, kind: Any, items: str, api: str | None = None, skip_to: int | None = None) -> None:
        if items:
            run = self.run
            row = TranscriptRow(thread=run.thread, run_id=run.id, kind=kind, api=api, items=items, skip_to=skip_to)
            self.appended.transcript.append(row)

    def post(self, kind: Any, text: str = "", *, letter_id: str | None = None, **details: Any) -> None:
        """Puts a letter in the outbox, addressed to the run's thread unless the details say otherwise."""
        details = {"channel": self.run.channel, "thread_ts": self.run.thread_ts, **details}
        letter = Letter(
            id=letter_id or new_id("letter"),
            run_id=self.run.id,
            position=1 + max((letter.position for letter in self.outbox.values()), default=0),
            kind=kind,
            text=text,
            created_at=self.now,
            due_at=self.now,
            **details,
        )
        self.outbox[letter.id] = letter

    def redraw(self, call: Call) -> None:
        if letter := self.outbox.get(call.id):
            letter.edition += 1
        elif call.card_channel is not None:
            self.post("card", letter_id=call.id, call_id=call.id)


def _copy(row: T) -> T:
    clone = object.__new__(type(row))  # copy.copy takes five times as long, on every transition
    clone.__dict__.update(row.__dict__)
    return clone
