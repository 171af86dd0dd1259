"""Backs off after a 429, for the method and channel that Slack limited and no others."""

import threading
import time
from dataclasses import dataclass
from typing import Any

from sayso.bot.client import SlackClient, SlackFailure

_SPACING = 1.0
_LONGEST_QUEUE = 60.0


@dataclass
class _Pause:
    until: float = 0
    next_turn: float = 0


class PacedClient:
    """Sends at once. While limited, it gives each waiting letter a turn of its own, so they do not return together."""

    def __init__(self, client: SlackClient) -> None:
        self._client = client
        self._pauses: dict[tuple[str, str], _Pause] = {}
        self._lock = threading.Lock()

    def tell(self, method: str, **fields: Any) -> dict[str, Any]:
        key = (method, fields["channel"] if method == "chat.postMessage" else "")
        pause = self._pauses.get(key)
        if pause and time.monotonic() < pause.until:
            raise SlackFailure("ratelimited", retry_after=self._turn(key, 0))
        try:
            return self._client.tell(method, **fields)
        except SlackFailure as failure:
            if failure.retry_after is not None:
                failure.retry_after = self._turn(key, failure.retry_after)
            raise

    def _turn(self, key: tuple[str, str], wait: float) -> float:
        with self._lock:
            now = time.monotonic()
            self._pauses = {other: pause for other, pause in self._pauses.items() if pause.next_turn > now}
            pause = self._pauses.setdefault(key, _Pause())
            pause.until = max(pause.until, now + wait)
            turn = max(pause.next_turn, pause.until)
            pause.next_turn = turn + _SPACING if turn < pause.until + _LONGEST_QUEUE else pause.until + _SPACING
            return turn - now
