"""A short memory for Slack's answers, since its look-ups are rate limited."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
_MOST_ENTRIES = 10_000


@dataclass
class _Entry(Generic[T]):
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: tuple[T] | None = None
    fetched_at: float = float("-inf")


class Cache(Generic[T]):
    def __init__(self, fetch: Callable[[str], T], life: float, fresh_per_minute: int = 0) -> None:
        self._fetch, self._life = fetch, life
        self._entries: dict[str, _Entry[T]] = {}
        self._fetches = deque([float("-inf")] * fresh_per_minute, maxlen=fresh_per_minute)

    def get(self, key: str, *, fresh: bool = False) -> T:
        """`fresh` asks Slack again while the rate limit has room. Failures are never remembered."""
        asked_at = time.monotonic()
        has_room = bool(self._fetches) and asked_at - self._fetches[0] > 60
        oldest = asked_at if fresh and has_room else asked_at - self._life
        if (entry := self._entries.get(key)) is None:
            if len(self._entries) >= _MOST_ENTRIES:
                self._entries.clear()
            entry = self._entries.setdefault(key, _Entry())
        with entry.lock:
            if entry.value is None or entry.fetched_at < oldest:
                self._fetches.append(started := time.monotonic())
                entry.value, entry.fetched_at = (self._fetch(key),), started
            return entry.value[0]
