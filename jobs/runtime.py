"""What jobs need from the rest of Sayso, handed down by whoever assembles it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from sayso.agent.definition import Agent
from sayso.agent.errors import SaysoError
from sayso.agent.execute import Executor
from sayso.jobs.leases import Leases
from sayso.jobs.pool import Pool
from sayso.jobs.queues import Queues
from sayso.jobs.seals import Keys
from sayso.jobs.store.records import Letter, Posted
from sayso.jobs.store.runs import Store
from sayso.jobs.store.state import RunState
from sayso.jobs.transcripts import Transcripts

Standing = Literal["member", "guest", "external", "bot", "deactivated"]


class LookupFailed(SaysoError):
    """Who somebody is could not be established, so they are allowed nothing."""


class Person(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def standing(self) -> Standing: ...

    def among(self, names: Iterable[str]) -> tuple[str, ...]:
        """Those of these user ids and groups that name this person. Raises LookupFailed."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What became of an attempt to deliver a letter."""

    retry_in: float | None = None
    """None if the letter is done with."""
    uncertain: bool = False
    parts_sent: int = 0
    cards: tuple[Posted, ...] | None = None
    moved_to: str | None = None
    """Where a card went because its own channel was out of reach."""
    problem: str | None = None
    """Why it reached nobody, where trying again will not help until somebody acts."""


class Models(Protocol):
    @property
    def default_api(self) -> str: ...

    def send(self, path: str, body: bytes) -> object: ...


@dataclass(kw_only=True)
class Runtime:
    agents: Mapping[str, Agent]
    listed: Mapping[str, Agent]
    """Those that can be asked directly. The others work only as sub-agents."""
    store: Store
    keys: Keys
    queues: Queues
    executor: Executor
    deliver: Callable[[RunState, Letter], Receipt]
    eligible: Callable[[Iterable[str], str | None, int], list[str]]
    """Up to so many full members among these names, leaving one person out. Raises LookupFailed."""
    couriers: Pool
    endpoints: tuple[str, ...] = ()
    """Names of the webhook addresses."""

    def __post_init__(self) -> None:
        self.leases = Leases(self.store)
        self.transcripts = Transcripts(self.store.database)
