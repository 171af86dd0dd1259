"""What Sayso tells a user's functions about the run and the call."""

from dataclasses import dataclass, field
from typing import Any

from sayso.agent.secrets import Secrets


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """Given to model hooks, and to `model=`, `instructions=` and `denial=` when they are functions."""

    id: str
    agent: str
    requester: str
    channel: str | None
    thread: str | None
    input: str


@dataclass(frozen=True, kw_only=True)
class Context:
    """Given to any parameter of a tool that is annotated with it. The model never sees that parameter."""

    requester: str
    """The Slack user id of the person who asked."""
    approvers: tuple[str, ...] = ()
    """The Slack user ids of those who approved this call."""
    channel: str | None
    thread: str | None
    """The timestamp of the Slack thread's first message."""
    run_id: str
    idempotency_key: str
    """The call's id: the same on every attempt at this call, and on no other call."""
    state: Any = None
    """What the tool's `state` function returned, as JSON values, for a conditional write."""
    event: Any = None
    """The payload of the event that the tool waited for."""
    _secrets: Secrets = field(default_factory=Secrets, repr=False, compare=False)

    def secret(self, name: str) -> str:
        """Reads an environment variable, whose value is from then on scrubbed from results and errors."""
        return self._secrets.get(name)
