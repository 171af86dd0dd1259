"""Keeps secret values out of everything that a tool hands back."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterable
from urllib.parse import quote, quote_plus

from sayso.agent.errors import SaysoError

_REFERENCE = re.compile(r"\$\{(\w+)\}")


def expand(text: str, secret: Callable[[str], str]) -> str:
    """Replaces each `${NAME}`."""
    return _REFERENCE.sub(lambda match: secret(match[1]), text)


def referenced(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for name in _REFERENCE.findall(text)]


class Secrets:
    """Hands out secrets from the environment, and remembers them so that `scrub` can remove them."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._spellings: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        for value in known:
            self.remember(value)

    def get(self, name: str) -> str:
        if not (value := os.environ.get(name)):
            raise SaysoError(f"The secret {name} is not set in the worker's environment.")
        self.remember(value)
        return value

    def remember(self, value: str) -> None:
        """Errors quote a value as Python, JSON or a URL would, so those spellings count too."""
        if not (value := value.strip()):
            return
        quoted = (repr(value), json.dumps(value), json.dumps(value, ensure_ascii=False))
        spellings = {value, quote(value), quote(value, safe=""), quote_plus(value), *(text[1:-1] for text in quoted)}
        with self._lock:
            if not spellings <= self._spellings:
                self._spellings |= spellings
                longest_first = sorted(self._spellings, key=len, reverse=True)
                self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def scrub(self, text: str) -> str:
        return self._pattern.sub("[secret]", text) if self._pattern else text
