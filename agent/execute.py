"""Runs users' functions, each under a timeout, and turns whatever comes back into safe text."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic_core import to_json

from sayso.agent import limits
from sayso.agent.durations import spoken
from sayso.agent.encoding import storable
from sayso.agent.errors import NeedsApproval, OutcomeUnknown, Refuse, SaysoError
from sayso.agent.secrets import Secrets
from sayso.agent.threads import Threads

HELPER_TIMEOUT = 60
"""For previews, states, checks and hooks."""


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed", "unknown"]
    text: str
    """The result or the error, scrubbed of secrets and within the limit."""
    value: Any = None
    error: BaseException | None = None
    late: "Future[Outcome] | None" = None
    """A thread cannot be stopped, so one that overruns its timeout carries on. This is what comes of it."""


class Executor:
    """Async functions share one event loop, so that they can share clients."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._lock, self._threads = threading.Lock(), Threads("tool")

    def run(self, work: Callable[[], Any], timeout: float = HELPER_TIMEOUT) -> Outcome:
        future: Future[Outcome] = Future()
        self._threads.run(lambda: future.set_result(self._outcome(work)))
        try:
            return future.result(timeout)
        except TimeoutError:
            return Outcome("unknown", f"It did not finish within its timeout of {spoken(timeout)}.", late=future)

    def _outcome(self, work: Callable[[], Any]) -> Outcome:
        try:
            value = contextvars.Context().run(work)  # Nothing that one call set is left for the thread's next.
            if inspect.isawaitable(value):
                value, error = asyncio.run_coroutine_threadsafe(_settled(value), self.loop).result()
                if error:
                    raise error
        except BaseException as raised:  # noqa: BLE001 - even sys.exit() in a tool is only that tool's failure
            error = innermost(raised)
            if isinstance(error, OutcomeUnknown):
                return Outcome("unknown", self.safe(str(error)), error=error)
            is_ours = isinstance(error, NeedsApproval | Refuse | SaysoError)
            return Outcome(
                "failed", self.safe(str(error) if is_ours else f"{type(error).__name__}: {error}"), None, error
            )
        return Outcome("succeeded", self.safe(as_text(value)), value)

    def safe(self, text: str) -> str:
        return storable(self.secrets.scrub(text), limits.RESULT_CHARACTERS)

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            return self._loop

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="async-tools", daemon=True).start()
        return loop


def innermost(error: BaseException) -> BaseException:
    """Unwraps what task groups wrapped."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


async def _settled(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Returns the error, since SystemExit raised inside a task would stop the shared loop."""
    try:
        return await awaitable, None
    except BaseException as error:  # noqa: BLE001
        return None, error


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value, fallback=str).decode()
    except ValueError:  # The tool succeeded, and a result with no JSON form must not say otherwise.
        return repr(value)
