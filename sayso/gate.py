"""Slack approval for code that runs outside Sayso: ask, claim the exact call once, run it, report."""

import asyncio
import json
import logging
import math
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from typing import Any, ParamSpec, TypeVar, overload

from sayso.agent import limits
from sayso.agent.digest import digest_of
from sayso.agent.durations import Duration, seconds
from sayso.agent.encoding import Args, encode_sorted, storable
from sayso.agent.errors import OutcomeUnknown, SaysoError
from sayso.agent.execute import as_text
from sayso.client import ApiError, Call, Client, Unreachable
from sayso.signature import Signature

__all__ = ["Gate", "NotRun", "Pending"]
P = ParamSpec("P")
T = TypeVar("T")
_REPORT_PATIENCE = 60


class Pending(SaysoError):
    """The call is not decided yet, or a freeze holds it. Ask again later with the same key."""

    def __init__(self, call: Call) -> None:
        super().__init__(f"{call.tool} waits in Slack as {call.id}, and has not run. {call.note or ''}".strip())
        self.call = call


class NotRun(SaysoError):
    """The call was turned down, or somebody else has already run it. The message is fit for a model."""

    def __init__(self, call: Call) -> None:
        started = f"This call was already started, and was not repeated. Its status is {call.status}."
        was_started = call.status in ("running", "succeeded", "failed", "unknown")
        words = started if was_started else f"The call was {call.status} and not run."
        super().__init__(" ".join(filter(None, [words, edit_note(call), call.result])))
        self.call = call


@dataclass(frozen=True)
class Failed:
    """For frameworks that return a tool's error instead of raising it."""

    error: str


class Gate:
    """As a decorator, makes any function wait for approval. If Sayso cannot be reached, the function does not run.

    Args:
        agent: The Sayso agent whose rules and approvers apply; the first listed unless set.
        channel: Where the cards go; the agent's channel unless set.
        client: Made from SAYSO_URL and SAYSO_TOKEN unless given.
        timeout: How long a call may run before its outcome counts as unknown.
    """

    def __init__(
        self,
        agent: str | None = None,
        channel: str | None = None,
        *,
        client: Client | None = None,
        timeout: Duration = "10m",
    ) -> None:
        self._agent, self._channel, self._client, self._timeout = agent, channel, client, seconds(timeout)

    @cached_property
    def client(self) -> Client:
        return self._client or Client()

    @overload
    def __call__(self, function: Callable[P, T], /) -> Callable[P, T]: ...

    @overload
    def __call__(
        self, /, *, key: Callable[..., str] | None = None, wait: float | None = None
    ) -> Callable[[Callable[P, T]], Callable[P, T]]: ...

    def __call__(
        self, function: Any = None, /, *, key: Callable[..., str] | None = None, wait: float | None = None
    ) -> Any:
        """Raises NotRun, or Pending after `wait` seconds.

        `key` takes the function's arguments and names the call, so that another process can carry it on. Without it
        every call asks anew, and one that is given up is withdrawn.
        """
        if function is None:
            return partial(self, key=key, wait=wait)
        signature = Signature(function)

        def ask(*args: Any, **kwargs: Any) -> Call:
            name = key(*args, **kwargs) if key else uuid.uuid4().hex
            return self.ask(name, function.__name__, signature.shown(args, kwargs), signature.schema)

        def give_up(call: Call) -> None:
            if key is None:
                with suppress(SaysoError):
                    self.client.withdraw(call.id)

        @wraps(function)
        def gated(*args: Any, **kwargs: Any) -> Any:
            call = ask(*args, **kwargs)
            try:
                return self.perform(call, partial(signature.invoke, args, kwargs), wait=wait)
            except (Pending, KeyboardInterrupt):
                give_up(call)
                raise

        @wraps(function)
        async def gated_async(*args: Any, **kwargs: Any) -> Any:
            call = await in_thread(partial(ask, *args, **kwargs))
            try:
                return await self.aperform(call, partial(signature.invoke, args, kwargs), wait=wait)
            except (Pending, asyncio.CancelledError):
                await in_thread(partial(give_up, call))
                raise

        return gated_async if signature.is_async else gated

    def ask(self, key: str, tool: str, args: Args, schema: Args | None = None, explanation: str = "") -> Call:
        """Posts the card, or finds the call that this key already names."""
        place = {"agent": self._agent, "channel": self._channel}
        return self.client.ask(key, tool, args, schema=schema, explanation=explanation, **place)

    def ask_within(self, scope: str, identity: object, tool: str, args: Args, schema: Args | None) -> Call:
        """For frameworks, whose call ids may repeat: the key is the scope, a colon, and a digest of everything else."""
        content = digest_of(encode_sorted([identity, tool, args, schema]))[:32]
        return self.ask(f"{scope[:200]}:{content}", tool, args, schema)

    def decided(self, call: Call, wait: float | None = 0) -> Call:
        """Raises Pending if it still waits after so many seconds."""
        if call.status == "waiting" and (wait == 0 or (call := self.client.call(call.id, wait)).status == "waiting"):
            raise Pending(call)
        return call

    def claim(
        self, call: Call, wait: float | None = 0, args: Args | None = None, abandoned: threading.Event | None = None
    ) -> Call:
        """Returns only if this caller, and no other, may now run the call with its `args`. Raises Pending or NotRun."""
        deadline = time.monotonic() + (math.inf if wait is None else wait)
        while (call := self.decided(call, max(0, deadline - time.monotonic()))).status == "approved":
            if abandoned and abandoned.is_set():
                raise Pending(call)
            try:
                return self.client.claim(call.id, call.tool, (call.args or {}) if args is None else args, self._timeout)
            except ApiError as error:
                if error.status != 409 or ((call := self.client.call(call.id)).status == "approved" and not call.note):
                    raise
            if call.status == "approved":
                if time.monotonic() >= deadline:
                    raise Pending(call)
                time.sleep(1)
        raise NotRun(self.client.call(call.id, self._timeout, "running") if call.status == "running" else call)

    def perform(
        self,
        call: Call,
        work: Callable[[Args], T],
        *,
        wait: float | None = 0,
        describe: Callable[[T], Any] | None = None,
    ) -> T:
        """Claims the call, runs `work` with the approved arguments, and reports what came of it."""
        call = self.claim(call, wait)
        try:
            value = work(call.args or {})
        except BaseException as error:
            self.report(call, error)
            raise
        self.report(call, describe(value) if describe else value)
        return value

    async def aperform(
        self,
        call: Call,
        work: Callable[[Args], Awaitable[T]],
        *,
        wait: float | None = 0,
        describe: Callable[[T], Any] | None = None,
        args: Args | None = None,
    ) -> T:
        """As `perform`. With `args`, the claim is refused unless they are the approved ones."""
        abandoned = threading.Event()
        try:
            call = await in_thread(partial(self.claim, call, wait, args, abandoned))
        finally:
            abandoned.set()
        try:
            value = await work(call.args or {})
        except BaseException as error:
            await in_thread(partial(self.report, call, error))
            raise
        await in_thread(partial(self.report, call, describe(value) if describe else value))
        return value

    def report(self, call: Call, outcome: object) -> None:
        """Never raises, since the work is done. If the report cannot be made, the call becomes unknown."""
        words = f"{type(outcome).__name__}: {outcome}" if isinstance(outcome, BaseException) else None
        if isinstance(outcome, Failed) or (isinstance(outcome, Exception) and not isinstance(outcome, OutcomeUnknown)):
            field, words = "error", outcome.error if isinstance(outcome, Failed) else words
        else:
            field = "unknown" if words else "result"
        text = storable(as_text(outcome) if words is None else words, limits.RESULT_CHARACTERS)
        deadline = time.monotonic() + _REPORT_PATIENCE
        while True:
            try:
                self.client.result(call.id, **{field: text})
                return
            except SaysoError as error:
                if not isinstance(error, Unreachable) or time.monotonic() > deadline:
                    logging.getLogger("sayso").warning("The result of %s was not taken: %s", call.id, error)
                    return
                time.sleep(0.5)


def edit_note(call: Call) -> str:
    """What a model must be told if the call that ran is not the one that it made."""
    editors = [made.name for made in call.decisions if made.decision == "edit"]
    return f"{editors[-1]} edited the arguments to {json.dumps(call.args, ensure_ascii=False)}." if editors else ""


async def in_thread(work: Callable[[], T]) -> T:
    """A wait may last for days, so it takes no slot of the loop's executor and does not keep the process alive."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
