"""Runs over HTTP, and the outside events that they wait for."""

import time
from collections.abc import AsyncIterator
from fnmatch import fnmatchcase
from typing import Annotated, Any

from fastapi import Header, Query, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from sayso.agent import limits
from sayso.agent.definition import Agent
from sayso.agent.digest import digest_of
from sayso.agent.encoding import encode, encode_arguments, storable
from sayso.agent.errors import InvalidArguments, SaysoError
from sayso.agent.schemas import schema_fault
from sayso.api import models
from sayso.api.routing import Authorized, authenticate, router
from sayso.api.views import event_view, run_view
from sayso.jobs import signals
from sayso.jobs.cancel import cancel_run
from sayso.jobs.intake import start_run
from sayso.jobs.store.records import RunStatus, Signal, new_id
from sayso.jobs.store.state import RunState

routes = router()
Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to hold the answer for, until the status moves on.")]
Cursor = Annotated[str | None, Query(pattern=models.ID)]
Limit = Annotated[int, Query(ge=1, le=200)]
_KEEP_ALIVE = 15
_EVENT_BATCH = 500


@routes.post("/runs")
def create_run(
    caller: Authorized, body: models.NewRun, idempotency_key: Annotated[models.Line | None, Header()] = None
) -> models.Run:
    """Start a run."""
    token, key = caller.token, body.key or idempotency_key or new_id("request")
    earlier = caller.run(body.follows) if body.follows else None
    agent, channel = caller.destination(body.agent or (earlier and earlier.agent) or None, body.channel)
    place: dict[str, Any] = {"thread": new_id("thread"), "channel": channel}
    if earlier:
        if (earlier.origin, earlier.root, earlier.agent) != ("api", None, agent.name):
            raise InvalidArguments({"follows": "must be a run of the same agent that was started over HTTP"})
        place = {"thread": earlier.thread, "channel": earlier.channel, "thread_ts": earlier.thread_ts}

    def opening(state: RunState) -> None:
        if state.run.channel and not state.run.thread_ts:
            # A hook may be there to keep the request from being passed on as it is.
            request = "." if agent.prompt_hooks else f": {storable(state.run.input, 500)}"
            state.post("opening", f"{token.name} started a run of {agent.name}{request}")

    run = start_run(
        caller.runtime,
        text=body.input,
        opening=opening,
        key=f"{token.id}:run:{key}",
        agent=agent.name,
        origin="api",
        requester=token.requester,
        token_id=token.id,
        client_tools=_declared(agent, body.tools),
        denial=body.denial and storable(body.denial),
        **place,
    )
    return run_view(run)


@routes.get("/runs")
def list_runs(
    caller: Authorized, status: RunStatus | None = None, cursor: Cursor = None, limit: Limit = 50
) -> models.Page[models.Run]:
    """List the runs that this token started, newest first."""
    runs = caller.runtime.store.runs_of(caller.token.id, status, cursor, limit + 1)
    return models.Page(items=list(map(run_view, runs[:limit])), next=runs[limit - 1].id if runs[limit:] else None)


@routes.get("/runs/{id}")
async def get_run(caller: Authorized, request: Request, id: str, wait: Wait = 0) -> models.Run:
    """Read a run. With `wait`, the answer is held until the run has ended."""
    deadline = time.monotonic() + wait
    while True:
        run = await run_in_threadpool(caller.run, id)
        left = deadline - time.monotonic()
        if run.ended_at or left <= 0 or not await request.app.state.watch.changed(run.id, run.revision, left):
            return run_view(run)


@routes.post("/runs/{id}/cancel")
def cancel(caller: Authorized, id: str) -> models.Run:
    """Stop a run, and its sub-agents. A call that has started cannot be called back."""
    return run_view(cancel_run(caller.runtime, caller.run(id).id, caller.token.requester).run)


@routes.get(
    "/runs/{id}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def follow_run(
    caller: Authorized,
    request: Request,
    id: str,
    last_event_id: Annotated[int, Header(ge=0, le=2**31 - 1)] = 0,
) -> StreamingResponse:
    """Follow a run as server-sent events, from its start or from `Last-Event-ID`. The stream ends with the run."""
    store, run = caller.runtime.store, await run_in_threadpool(caller.run, id)

    async def stream(last: int) -> AsyncIterator[str]:
        current = run
        while True:
            while last < current.event_count and (
                events := await run_in_threadpool(store.events, id, last, _EVENT_BATCH)
            ):
                last = events[-1].number
                yield "".join(
                    f"id: {view.id}\nevent: {view.type}\ndata: {encode(view.model_dump(mode='json'))}\n\n"
                    for view in map(event_view, events)
                )
            if current.ended_at:
                yield f"{models.END_OF_STREAM}\n\n"
                return
            if not await request.app.state.watch.changed(id, current.revision, _KEEP_ALIVE):
                yield ": still here\n\n"
            try:
                current = await run_in_threadpool((await authenticate(request)).run, id)
            except (HTTPException, SaysoError):  # The client reconnects, and is then told why.
                return

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream(last_event_id), headers=headers, media_type="text/event-stream")


@routes.post("/events")
def post_event(caller: Authorized, body: models.NewEvent) -> models.PostedEvent:
    """Post an outside event: to this token's runs, or to any run if the token was made with `--event`."""
    token = caller.token
    encode_arguments({"payload": body.payload})
    any_run = any(fnmatchcase(body.name, pattern) for pattern in token.events)
    signal = Signal(
        id=f"signal_{digest_of(encode([token.id, body.name, body.key]))[:32]}" if body.key else new_id("signal"),
        name=body.name,
        payload=encode(body.payload),
        token_id=token.id,
        any_run=any_run,
        only_run=body.run if any_run or body.run is None else caller.run(body.run).id,
        created_at=caller.runtime.store.now(),
    )
    return models.PostedEvent(released=signals.post(caller.runtime, signal))


def _declared(agent: Agent, tools: list[models.ClientTool]) -> str | None:
    taken = set(agent.tools)
    encode_arguments({"tools": [tool.model_dump() for tool in tools]})
    text = encode([tool.model_dump() for tool in tools])
    if len(text) > limits.SCHEMA_BYTES:
        raise InvalidArguments({"tools": f"they are larger than the limit of {limits.SCHEMA_BYTES:,} bytes"})
    for index, tool in enumerate(tools):
        if tool.name in taken:
            raise InvalidArguments({f"tools.{index}.name": "another tool has this name"})
        taken.add(tool.name)
        for part, schema in (("parameters", tool.parameters), ("result", tool.result or {})):
            if fault := schema_fault(schema):
                raise InvalidArguments({f"tools.{index}.{part}": fault})
    return text if tools else None
