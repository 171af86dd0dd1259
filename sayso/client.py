"""A typed client for the HTTP API."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from sayso.agent.encoding import encode
from sayso.agent.errors import SaysoError
from sayso.api.models import END_OF_STREAM, Call, ClientTool, Event, Page, PostedEvent, Problem, Run
from sayso.jobs.store.records import CallStatus, RunStatus, Verdict

__all__ = ["ApiError", "Call", "Client", "ClientTool", "Event", "Run", "Unreachable"]
M = TypeVar("M", bound=BaseModel)
_LONG_POLL = 25.0  # Some routers drop a request that is silent for 30 seconds.
_OUTAGE_PATIENCE = 60.0


class ApiError(SaysoError):
    """Sayso refused the request."""

    def __init__(self, status: int, problem: Problem) -> None:
        super().__init__(problem.error)
        self.status, self.fields = status, problem.fields


class Unreachable(SaysoError):
    """Sayso gave no answer, so a request that writes may or may not have been taken."""


class Client:
    """Reads SAYSO_URL and SAYSO_TOKEN unless they are given. Safe to share between threads."""

    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 15) -> None:
        self.url = (url or os.environ.get("SAYSO_URL") or f"http://127.0.0.1:{os.environ.get('PORT') or 3000}").strip()
        token = (token or os.environ.get("SAYSO_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise SaysoError("SAYSO_TOKEN is not set. `sayso token create NAME` makes one, and `sayso dev` offers one.")
        if not self.url.startswith(("http://", "https://")):
            raise SaysoError("SAYSO_URL must start with https:// or http://.")
        self._timeout = timeout
        self._http = httpx2.Client(
            base_url=f"{self.url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=timeout,
            limits=httpx2.Limits(max_connections=None),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def start(
        self,
        text: str,
        *,
        agent: str | None = None,
        channel: str | None = None,
        key: str | None = None,
        follows: str | None = None,
        tools: Sequence[ClientTool] = (),
    ) -> Run:
        """Starts a run, or joins the one that has this key."""
        body = {"input": text, "agent": agent, "channel": channel, "key": key, "follows": follows}
        return self._post(Run, "/runs", body | {"tools": [tool.model_dump() for tool in tools]})

    def run(self, run_id: str, wait: float | None = 0) -> Run:
        """Waits up to so many seconds, or with None for as long as it takes, for the run to end."""
        return self._poll(Run, _path("runs", run_id), wait, lambda run: run.ended_at is not None)

    def runs(self, status: RunStatus | None = None) -> Iterator[Run]:
        return self._pages(Page[Run], "/runs", status=status)

    def cancel(self, run_id: str) -> Run:
        return self._post(Run, _path("runs", run_id, "cancel"), {})

    def events(self, run_id: str, after: int = 0) -> Iterator[Event]:
        """Follows a run to its end, and picks up again after a dropped connection."""
        path, failing_since = _path("runs", run_id, "events"), None
        while True:
            try:
                with self._http.stream("GET", path, headers={"Last-Event-ID": str(after)}, timeout=60) as response:
                    if not response.is_success:
                        response.read()
                        self._raise(response)
                    failing_since = None
                    for line in response.iter_lines():
                        if line.startswith("data: "):
                            yield (event := Event.model_validate_json(line[6:]))
                            after = event.id
                        elif line == END_OF_STREAM:
                            return
            except (httpx2.HTTPError, Unreachable) as error:
                failing_since = self._bear(error, failing_since, math.inf)

    def post_event(
        self, name: str, payload: Any = None, *, run: str | None = None, key: str | None = None
    ) -> list[str]:
        """Returns the calls that were waiting for it."""
        return self._post(PostedEvent, "/events", {"name": name, "payload": payload, "run": run, "key": key}).released

    def call(self, call_id: str, wait: float | None = 0, while_: CallStatus = "waiting") -> Call:
        """Waits up to so many seconds, or with None for as long as it takes, while the call has that status."""
        return self._poll(Call, _path("calls", call_id), wait, lambda call: call.status != while_, **{"while": while_})

    def calls(self, status: CallStatus | None = None, run: str | None = None) -> Iterator[Call]:
        return self._pages(Page[Call], "/calls", status=status, run=run)

    def decide(
        self, call_id: str, decision: Verdict, digest: str, *, reason: str = "", args: Mapping[str, Any] | None = None
    ) -> Call:
        body = {"decision": decision, "digest": digest, "reason": reason, "args": dict(args or {})}
        return self._post(Call, _path("calls", call_id, "decision"), body)

    def ask(
        self,
        key: str,
        tool: str,
        args: Mapping[str, Any],
        *,
        agent: str | None = None,
        channel: str | None = None,
        schema: Mapping[str, Any] | None = None,
        explanation: str = "",
    ) -> Call:
        """Asks for approval of a call that you will run yourself. The same key gives the same call."""
        body = {"key": key, "tool": tool, "args": dict(args), "agent": agent, "channel": channel}
        return self._post(Call, "/calls", body | {"schema": schema, "explanation": explanation})

    def claim(self, call_id: str, tool: str, args: Mapping[str, Any], timeout: float = 600) -> Call:
        """Run the call only if this returns. It is never retried, since it is granted once."""
        return self._post(
            Call, _path("calls", call_id, "claim"), {"tool": tool, "args": dict(args), "timeout": timeout}
        )

    def withdraw(self, call_id: str) -> Call:
        return self._post(Call, _path("calls", call_id, "cancel"), {})

    def result(self, call_id: str, result: Any = None, *, error: str | None = None, unknown: str | None = None) -> Call:
        body = {"result": result} if error is None and unknown is None else {"error": error, "unknown": unknown}
        return self._post(Call, _path("calls", call_id, "result"), body)

    def _post(self, model: type[M], path: str, body: Mapping[str, Any]) -> M:
        try:
            content = encode(body)
        except (TypeError, ValueError) as error:
            raise SaysoError(f"That cannot be sent as JSON ({error}).") from None
        return self._request(model, "POST", path, content=content)

    def _pages(self, page_model: type[Page[M]], path: str, **filters: str | None) -> Iterator[M]:
        query = {name: value for name, value in filters.items() if value}
        while True:
            page = self._request(page_model, "GET", path, params=query)
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next

    def _poll(self, model: type[M], path: str, wait: float | None, is_done: Callable[[M], bool], **query: str) -> M:
        deadline, failing_since = time.monotonic() + (math.inf if wait is None else wait), None
        while True:
            hold = max(0, min(_LONG_POLL, deadline - time.monotonic()))
            try:
                found = self._request(model, "GET", path, params=query | {"wait": hold}, timeout=hold + self._timeout)
            except Unreachable as error:
                failing_since = self._bear(error, failing_since, deadline)
                continue
            if is_done(found) or time.monotonic() >= deadline:
                return found
            failing_since = None

    def _bear(self, error: Exception, since: float | None, deadline: float) -> float:
        """A wait outlasts a restart of Sayso, but not a long outage."""
        since = since or time.monotonic()
        if time.monotonic() >= min(deadline, since + _OUTAGE_PATIENCE):
            raise error if isinstance(error, Unreachable) else self._unreachable(type(error).__name__)
        time.sleep(0.25)
        return since

    def _request(self, model: type[M], method: str, path: str, **options: Any) -> M:
        try:
            response = self._http.request(method, path, **options)
            if not response.is_success:
                self._raise(response)
            return model.model_validate_json(response.content)
        except (httpx2.HTTPError, ValidationError) as error:
            raise self._unreachable(type(error).__name__) from None

    def _raise(self, response: httpx2.Response) -> NoReturn:
        try:
            problem = Problem(**response.json())
        except (ValueError, TypeError):
            raise self._unreachable(f"HTTP {response.status_code}") from None
        raise self._unreachable(problem.error) if response.is_server_error else ApiError(response.status_code, problem)

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable(f"Sayso could not be reached at {self._http.base_url.host} ({cause}).")


def _path(kind: str, identifier: str, *rest: str) -> str:
    return "/".join(["", kind, quote(identifier.strip(), safe=""), *rest])
