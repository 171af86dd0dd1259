"""What every request goes through: the token first, then a strict reading of the body, and errors in one shape."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from sayso.agent import limits
from sayso.agent.encoding import decode_strictly
from sayso.agent.errors import InvalidArguments, SaysoError
from sayso.api.access import Caller
from sayso.api.models import Problem
from sayso.jobs import tokens
from sayso.jobs.authority import Conflict, NotAllowed
from sayso.jobs.handle import NotFound
from sayso.jobs.intake import OverLimit
from sayso.jobs.log import describe, log
from sayso.jobs.seals import Tampered

_STATUSES = {InvalidArguments: 422, NotAllowed: 403, NotFound: 404, Conflict: 409, Tampered: 409, OverLimit: 429}
_MEANINGS = {
    400: "The body is not JSON.",
    401: "There is no valid token.",
    403: "The token lacks the right.",
    404: "There is no such run or call.",
    409: "The call is not in the needed state, or does not match.",
    413: "The body is too large.",
    422: "A value is not valid.",
    429: "The requester has too many unfinished runs.",
    503: "Postgres or Slack could not be reached.",
}


class _Bearer(HTTPBearer):
    """Declares the scheme, and hands over the caller that the route has already found."""

    async def __call__(self, request: HTTPConnection) -> Any:
        return request.state.caller


Authorized = Annotated[Caller, Depends(_Bearer(scheme_name="token"))]


class _JsonRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await read_body(self)
        return self._body

    async def json(self) -> Any:
        try:
            return decode_strictly((await self.body()).decode("utf-8-sig"))
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON ({error}).") from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                request.state.caller = await authenticate(request)
                # Every body is JSON, whatever a client such as curl calls it.
                headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
                request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
                return await handler(_JsonRequest(request.scope, request.receive))
            except Exception as error:  # noqa: BLE001
                return await problem(request, error)

        return handle


def router() -> APIRouter:
    responses: Any = {status: {"model": Problem, "description": text} for status, text in _MEANINGS.items()}
    return APIRouter(
        prefix="/v1", route_class=_Route, responses=responses, generate_unique_id_function=lambda r: r.name
    )


async def authenticate(request: Request) -> Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    desk = request.app.state.desk
    token = await run_in_threadpool(tokens.authenticate, desk.runtime, secret.strip()) if secret else None
    if token is None or scheme.lower() != "bearer":
        advice = "Send a valid token as `Authorization: Bearer …`; `sayso token create NAME` makes one."
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
    return Caller(desk, token)


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.REQUEST_BYTES:
            raise HTTPException(413, f"The body is larger than the limit of {limits.REQUEST_BYTES:,} bytes.")
    return bytes(body)


async def problem(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:20]
        error = InvalidArguments({".".join(map(str, one["loc"][1:] or one["loc"]))[:200]: one["msg"] for one in faults})
    headers = None
    if isinstance(error, HTTPException):
        status, words, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, SaysoError):
        status, words = _STATUSES.get(type(error), 503), str(error)
    else:
        log.error("api.failed", **describe(error))
        status, words = 500, "Something went wrong in Sayso. Its log has the place."
    fields = error.problems if isinstance(error, InvalidArguments) else {}
    return Response(json.dumps({"error": words, "fields": fields}), status, headers, "application/json")
