"""The web process: Slack over HTTP or Socket Mode, and the API."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

import uvicorn
from fastapi import FastAPI
from slack_bolt import App, BoltRequest
from slack_bolt.adapter.socket_mode import SocketModeHandler
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso.api import people
from sayso.api.app import build_api
from sayso.api.routing import read_body
from sayso.assembly import Assembly
from sayso.bot.app import build_app
from sayso.jobs.log import log
from sayso.jobs.pool import repeat
from sayso.jobs.sweep import start_background

SLACK_PATH = "/slack/events"
_LISTENER_THREADS = 64
_DRAIN = 10


class SlackDoor:
    """Takes Slack's requests ahead of FastAPI's routing and middleware, which a click does not need."""

    def __init__(self, bolt: App, rest: ASGIApp) -> None:
        self._bolt, self._rest = bolt, rest
        self._threads = ThreadPoolExecutor(_LISTENER_THREADS, "listener")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != SLACK_PATH or scope["method"] != "POST":
            await self._rest(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            body = await read_body(request)
        except HTTPException as error:
            await PlainTextResponse(error.detail, error.status_code)(scope, receive, send)
            return
        headers = dict(request.headers)
        response = await asyncio.get_running_loop().run_in_executor(self._threads, self._dispatch, body, headers)
        await response(scope, receive, send)

    def _dispatch(self, body: bytes, headers: dict[str, str]) -> Response:
        if not headers.get("x-slack-request-timestamp", "").isdecimal():
            return PlainTextResponse("The request is not signed.", 401)
        try:
            request = BoltRequest(body=body.decode(), headers=dict(headers))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            return PlainTextResponse("The body is not a Slack payload.", 400)
        answer = self._bolt.dispatch(request)
        return Response(answer.body, answer.status, answer.first_headers_without_set_cookie())


def serve(assembly: Assembly) -> None:
    settings, runtime, stop = assembly.settings, assembly.runtime, threading.Event()
    bolt = build_app(assembly.desk, settings.slack_signing_secret or None)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        start_background(runtime, stop, jobs=False)
        assembly.send_webhooks(stop)
        repeat("token_refresh", people.REFRESH_INTERVAL, partial(people.refresh_all, assembly.desk), stop)
        socket = _connect_socket(bolt, settings.slack_app_token) if settings.slack_app_token else None
        log.info("web.ready", host=settings.host, port=settings.port, socket_mode=socket is not None)
        yield
        stop.set()
        if socket:
            socket.close()  # type: ignore[no-untyped-call]
        for pool in (assembly.desk.errands, runtime.couriers):
            pool.drain(time.monotonic() + _DRAIN / 2)

    api = build_api(assembly.desk, settings.allowed_origins, lifespan)
    app: ASGIApp = SlackDoor(bolt, api) if settings.slack_signing_secret else api
    uvicorn.run(
        app,
        host=settings.host,
        port=settings.port,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN,
    )


def _connect_socket(bolt: App, app_token: str) -> SocketModeHandler:
    """Keeps trying in the background. Once connected, the SDK reconnects by itself."""
    handler = SocketModeHandler(bolt, app_token, concurrency=_LISTENER_THREADS)
    connected = threading.Event()

    def connect() -> None:
        handler.connect()  # type: ignore[no-untyped-call]
        connected.set()

    repeat("socket_mode", 2, connect, connected)
    return handler
