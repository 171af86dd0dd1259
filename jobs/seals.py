"""HMAC seals, whose key is not in the database: writing to Postgres or Redis forges no approval."""

import base64
import hmac
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Protocol, TypeVar

from sayso.agent.encoding import encode
from sayso.agent.errors import SaysoError
from sayso.jobs.store.records import Decision, Event, Grant, Token, Version

Sealed = TypeVar("Sealed", Version, Decision, Event, Grant, Token)

# What each seal covers, in order. Stored rows depend on these lists, so they never change.
_COVERED: dict[type, tuple[str, ...]] = {
    Version: (
        *("call_id", "number", "digest", "terms_text", "rule", "grant_id"),
        *("state", "preview", "author", "why", "created_at"),
    ),
    Decision: (
        *("id", "call_id", "digest", "verdict", "person", "name", "via"),
        *("requester", "text", "carries", "created_at"),
    ),
    Event: ("run_id", "number", "kind", "call_id", "tool", "actor", "data", "created_at"),
    Grant: (
        *("id", "call_id", "agent", "tool", "fingerprint", "rule_id", "requester", "granter", "via", "args"),
        *("free", "only_run", "max_uses", "expires_at"),
    ),
    Token: (
        *("id", "name", "hash", "owner", "slack_user", "channels", "tools", "events"),
        *("member_name", "groups", "confirmed_at"),
    ),
}


class Tampered(SaysoError):
    """What is stored is not what Sayso wrote."""


class KeyMissing(SaysoError):
    """A seal was made with a key that this process does not have."""


class Keys:
    """The first key seals; all of them verify."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = {hmac.digest(key.encode(), b"key id", "sha256").hex()[:8]: key.encode() for key in keys}
        self._current = next(iter(self._keys))

    def seal(self, row: Sealed, *bound_to: object) -> Sealed:
        return replace(row, seal=self._mac(self._current, row, bound_to))

    def verify(self, row: Sealed, *bound_to: object) -> None:
        key_id, dot, _ = row.seal.partition(".")
        if dot and key_id not in self._keys:
            raise KeyMissing(f"SAYSO_SECRET_KEY lacks the key that sealed this {type(row).__name__.lower()}.")
        if not dot or not hmac.compare_digest(row.seal.encode(), self._mac(key_id, row, bound_to).encode()):
            raise Tampered(f"a stored {type(row).__name__.lower()} does not match its seal")

    def _mac(self, key_id: str, row: Any, bound_to: tuple[object, ...]) -> str:
        values = [getattr(row, name) for name in _COVERED[type(row)]]
        values = [value.timestamp() if isinstance(value, datetime) else value for value in values]
        mac = hmac.digest(self._keys[key_id], encode([type(row).__name__, *values, *bound_to]).encode(), "sha256")
        return f"{key_id}.{base64.urlsafe_b64encode(mac[:24]).decode()}"


class RunFacts(Protocol):
    """A run, or a row that was joined with one."""

    @property
    def agent(self) -> str: ...

    @property
    def requester(self) -> str: ...

    @property
    def channel(self) -> str | None: ...

    @property
    def origin(self) -> str: ...


def identity(run_id: str, run: RunFacts) -> tuple[object, ...]:
    """What a version's seal also covers, so that a call cannot be moved to another agent or requester."""
    return (run_id, run.agent, run.requester, run.channel, run.origin)
