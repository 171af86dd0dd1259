"""The web process: Slack over HTTP or Socket Mode, and the API."""

import asyncio
import gc
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import uvicorn
from fastapi import FastAPI
from slack_bolt import App, BoltResponse
from slack_bolt.adapter.socket_mode import SocketModeHandler
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso.api import people
from sayso.api.app import build_api
from sayso.api.routing import read_body
from sayso.assembly import Assembly
from sayso.bot.app import build_app
from sayso.bot.express import Express
from sayso.jobs.log import log
from sayso.jobs.pool import Pool, repeat
from sayso.jobs.sweep import start_background

SLACK_PATH = "/slack/events"
_LISTENER_THREADS = 64
_DRAIN = 10
_ACKNOWLEDGED = Response()


class SlackDoor:
    """Takes Slack's requests ahead of FastAPI's routing and middleware, which a click does not need."""

    def __init__(self, express: Express, rest: ASGIApp) -> None:
        self._express, self._rest = express, rest
        self._listeners = Pool("listener", _LISTENER_THREADS)
        self._room = asyncio.Semaphore(_LISTENER_THREADS // 2)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != SLACK_PATH or scope["method"] != "POST":
            await self._rest(scope, receive, send)
            return
        try:
            answer = await self._dispatch(await read_body(Request(scope, receive)), scope["headers"])
        except HTTPException as error:
            answer = BoltResponse(status=error.status_code, body=error.detail)
        if answer is None:
            await _ACKNOWLEDGED(scope, receive, send)
        else:
            await Response(answer.body, answer.status, answer.first_headers_without_set_cookie())(scope, receive, send)

    async def _dispatch(self, body: bytes, raw_headers: list[tuple[bytes, bytes]]) -> BoltResponse | None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in raw_headers}
        loop = asyncio.get_running_loop()
        answered: asyncio.Future[BoltResponse | None] = loop.create_future()
        async with self._room:
            if not self._listeners.reserve():
                return BoltResponse(status=503)
            self._listeners.run(
                lambda: loop.call_soon_threadsafe(answered.set_result, self._express.dispatch(body, headers))
            )
            return await answered


def serve(assembly: Assembly) -> None:
    settings, runtime, stop = assembly.settings, assembly.runtime, threading.Event()
    bolt = build_app(assembly.desk, settings.slack_signing_secret or None)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        start_background(runtime, stop, jobs=False)
        assembly.send_webhooks(stop)
        repeat("token_refresh", people.REFRESH_INTERVAL, partial(people.refresh_all, assembly.desk), stop)
        socket = _connect_socket(bolt, settings.slack_app_token) if settings.slack_app_token else None
        gc.freeze()
        log.info("web.ready", host=settings.host, port=settings.port, socket_mode=socket is not None)
        yield
        stop.set()
        if socket:
            socket.close()  # type: ignore[no-untyped-call]
        for pool in (assembly.desk.errands, runtime.couriers):
            pool.drain(time.monotonic() + _DRAIN / 2)

    api = build_api(assembly.desk, settings.allowed_origins, lifespan)
    app: ASGIApp = api
    if settings.slack_signing_secret:
        app = SlackDoor(Express(assembly.desk, bolt, settings.slack_signing_secret), api)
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
    """Keeps trying in the background. Once connected, the SDK reconnects after four missed pings."""
    handler = SocketModeHandler(bolt, app_token, concurrency=_LISTENER_THREADS, ping_interval=2)
    connected = threading.Event()

    def connect() -> None:
        handler.connect()  # type: ignore[no-untyped-call]
        connected.set()

    repeat("socket_mode", 2, connect, connected)
    return handler
