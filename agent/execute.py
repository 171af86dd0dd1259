"""Runs users' functions, each under a timeout, and turns whatever comes back into safe text."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic_core import to_json

from sayso.agent import limits
from sayso.agent.context import Context
from sayso.agent.durations import spoken
from sayso.agent.encoding import storable
from sayso.agent.secrets import Secrets
from sayso.agent.tool import UserFunction


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed", "unknown"]
    text: str
    """The result or the error, scrubbed of secrets and within the limit."""
    value: Any = None
    error: BaseException | None = None


class Executor:
    """Async functions share one event loop, so that they can share clients."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._lock = threading.Lock()

    def run(
        self,
        function: UserFunction,
        values: Mapping[str, Any],
        context: Context,
        timeout: float,
        on_late: Callable[[Outcome], None] | None = None,
    ) -> Outcome:
        """A thread cannot be stopped, so one that overruns carries on, and its outcome goes to `on_late`."""
        future: Future[Outcome] = Future()

        def call() -> None:
            try:
                value = function(values, context)
                if inspect.isawaitable(value):
                    value, error = asyncio.run_coroutine_threadsafe(_settled(value), self.loop).result()
                    if error:
                        raise error
            except BaseException as error:  # noqa: BLE001 - even sys.exit() in a tool is only that tool's failure
                future.set_result(Outcome("failed", self.safe(f"{type(error).__name__}: {error}"), error=error))
            else:
                future.set_result(Outcome("succeeded", self.safe(_as_text(value)), value))

        threading.Thread(target=call, name="tool", daemon=True).start()
        if wait([future], timeout).done:
            return future.result()
        if on_late:
            future.add_done_callback(lambda done: on_late(done.result()))
        return Outcome("unknown", f"It did not finish within its timeout of {spoken(timeout)}.")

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


async def _settled(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Returns the error, since SystemExit raised inside a task would stop the shared loop."""
    try:
        return await awaitable, None
    except BaseException as error:  # noqa: BLE001
        return None, error


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value, fallback=str).decode()
    except ValueError:  # The tool succeeded, and a result with no JSON form must not say otherwise.
        return repr(value)
