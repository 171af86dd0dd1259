"""Calls over HTTP: reading them, deciding them, giving their results, and those of outside agents."""

import time
from typing import Annotated

from fastapi import Query, Request
from pydantic import BeforeValidator, Field
from starlette.concurrency import run_in_threadpool

from sayso.agent.encoding import encode_arguments
from sayso.agent.errors import InvalidArguments
from sayso.agent.execute import Outcome
from sayso.agent.schemas import schema_fault
from sayso.api import models
from sayso.api.access import Caller
from sayso.api.routing import Authorized, router
from sayso.api.runs import Cursor, Limit, Wait
from sayso.jobs import decisions, outside, reports, voting
from sayso.jobs.authority import NotAllowed
from sayso.jobs.cancel import cancel_call
from sayso.jobs.handle import NotFound, RunHandle
from sayso.jobs.store import lists
from sayso.jobs.store.records import CallStatus

routes = router()
BlankIsNone = BeforeValidator(lambda value: value or None)


@routes.get("/calls")
def list_calls(
    caller: Authorized,
    status: Annotated[CallStatus | None, BlankIsNone] = None,
    run: Annotated[Annotated[str, Field(pattern=models.ID)] | None, BlankIsNone] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> models.Page[models.Call]:
    """List calls, newest first. `run` takes in the calls of its sub-agents."""
    if run:
        rows = lists.calls_where(caller.runtime.store.database, before=cursor, limit=limit + 1, status=status, run=run)
    else:
        rows = caller.calls(status, cursor, limit + 1)
    items = [caller.view(row) for row in rows[:limit] if caller.sees(row)]
    return models.Page(items=items, next=rows[limit - 1].call.id if rows[limit:] else None)


@routes.get("/calls/{id}")
async def get_call(
    caller: Authorized,
    request: Request,
    id: str,
    wait: Wait = 0,
    held: Annotated[CallStatus, Query(alias="while")] = "waiting",
) -> models.Call:
    """Read a call. With `wait`, the answer is held while the call has the status `while`."""
    deadline = time.monotonic() + wait
    while True:
        row = await run_in_threadpool(caller.call, id)
        left = deadline - time.monotonic()
        is_held = row.call.status == held and left > 0
        if not is_held or not await request.app.state.watch.changed(row.call.run_id, row.revision, left):
            return caller.view(row)


@routes.post("/calls")
def create_call(caller: Authorized, body: models.NewCall) -> models.Call:
    """Ask for approval of a call that you will run yourself."""
    agent, channel = caller.destination(body.agent, body.channel)
    if fault := body.args_schema is not None and schema_fault(body.args_schema):
        raise InvalidArguments({"schema": fault})
    run = outside.ask(
        caller.runtime,
        caller.token,
        agent,
        channel=channel,
        key=body.key,
        name=body.tool,
        args=body.args,
        schema=body.args_schema,
        explanation=caller.runtime.executor.safe(body.explanation),
    )
    return caller.view(lists.calls_where(caller.runtime.store.database, before=None, limit=1, run_id=run.id)[0])


@routes.post("/calls/{id}/claim")
def claim_call(caller: Authorized, id: str, body: models.Claim) -> models.Call:
    """Take the right to run an approved call. It is given once, and only for exactly the approved call."""
    encode_arguments(body.args)
    outside.claim(_own(caller, id), id, body.tool, body.args, body.timeout)
    return caller.view(caller.any_call(id))


@routes.post("/calls/{id}/result")
def post_result(caller: Authorized, id: str, body: models.Result) -> models.Call:
    """Give a client tool's result, the answer to a question, or the outcome of a claimed call."""
    if ("result" in body.model_fields_set) + (body.error is not None) + (body.unknown is not None) != 1:
        raise InvalidArguments({"": "give exactly one of `result`, `error` and `unknown`"})
    if body.error is not None or body.unknown is not None:
        outcome = Outcome("failed" if body.unknown is None else "unknown", "", body.error or body.unknown or "")
    else:
        outcome = Outcome("succeeded", "", body.result)
    if not isinstance(body.result, str):
        encode_arguments({"result": body.result})
    reports.report(_own(caller, id), id, caller.token.requester, outcome)
    return caller.view(caller.any_call(id))


@routes.post("/calls/{id}/decision")
def post_decision(caller: Authorized, id: str, body: models.NewDecision) -> models.Call:
    """Decide a call, as the Slack user of a token that was made with `--user`."""
    person = caller.decider()
    if body.args and body.decision not in ("edit", "answer"):
        raise InvalidArguments({"args": "goes only with `edit` and `answer`"})
    caller.any_call(id)
    request = voting.Request(call_id=id, digest=body.digest, verdict=body.decision, text=body.reason, changes=body.args)
    decisions.decide(caller.runtime, person, request)
    return caller.view(caller.any_call(id))


@routes.post("/calls/{id}/cancel")
def withdraw_call(caller: Authorized, id: str) -> models.Call:
    """Withdraw one of this token's calls that has not started. Its run goes on."""
    cancel_call(_own(caller, id), id, caller.token.requester)
    return caller.view(caller.any_call(id))


def _own(caller: Caller, call_id: str) -> RunHandle:
    if not call_id.startswith("call_"):
        raise NotFound("There is no call with that id.")
    handle = RunHandle.open(caller.runtime, call_id)
    if not caller.owns(handle.state.calls[call_id]):
        raise NotAllowed("That call is not this token's.")
    return handle
