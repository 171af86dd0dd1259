"""The sandbox's one HTTP server: Slack's Web API, the scripted model, and the page."""

import json
import math
import threading
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from sayso.agent.errors import SaysoError
from sayso.sandbox import page
from sayso.sandbox.api import METHODS, SCOPES
from sayso.sandbox.limits import Rates, check_message
from sayso.sandbox.model import ModelFailure, Script, answer
from sayso.sandbox.seat import Seat
from sayso.sandbox.transport import Transport
from sayso.sandbox.workspace import Json, SlackError, Workspace

_FILES = {"/page.js": "text/javascript", "/page.css": "text/css", "/page.html": "text/html"}


class Limited(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Sandbox:
    def __init__(
        self,
        workspace: Workspace,
        script: Script,
        *,
        port: int = 0,
        suggestions: Sequence[str] = (),
        rate_limits: bool = True,
    ) -> None:
        self.workspace, self.script, self.suggestions = workspace, script, suggestions
        self.rates = Rates() if rate_limits else None
        self.scripted = False
        self.scopes = sorted({"app_mentions:read", "commands", *(scope for some in SCOPES.values() for scope in some)})
        self.around: Callable[[str, Json, Callable[[], Json]], Json] = lambda _method, _args, call: call()
        """Wraps each call of the Web API, for watching it or making it fail."""
        try:
            self._server = _Server(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise SaysoError(f"The sandbox cannot listen on port {port} ({error.strerror}).") from None
        self._server.sandbox = self
        self.url = workspace.url = f"http://127.0.0.1:{self._server.server_port}"
        self.transport = Transport(workspace)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.transport.close()

    def seat(self, user_id: str) -> Seat:
        return Seat(self.workspace, self.transport, user_id)

    def slack_settings(self, web_port: int) -> dict[str, str]:
        self.workspace.events_url = f"http://127.0.0.1:{web_port}/slack/events"
        return {
            "HOST": "127.0.0.1",
            "PORT": str(web_port),
            "SLACK_API_URL": f"{self.url}/api/",
            "SLACK_BOT_TOKEN": self.workspace.bot_token,
            "SLACK_SIGNING_SECRET": self.workspace.signing_secret,
        }

    def model_settings(self) -> dict[str, str]:
        self.scripted = True
        return {"OPENAI_BASE_URL": f"{self.url}/v1"}

    def call(self, method: str, args: Json, token: str) -> Json:
        opens_socket = method == "apps.connections.open"
        if token != (self.workspace.app_token if opens_socket else self.workspace.bot_token):
            raise SlackError("invalid_auth")
        if opens_socket:
            return {"url": self.transport.socket_url}
        if method not in METHODS:
            raise SlackError("unknown_method")
        if not set(SCOPES[method]) <= set(self.scopes):
            raise SlackError("missing_scope")
        if self.rates and (wait := self.rates.wait_for(method, args.get("channel", ""))):
            raise Limited(wait)

        def perform() -> Json:
            with self.workspace.changed:
                result = METHODS[method](self.workspace, args)
                self.workspace.touch()
            return result

        return self.around(method, args, perform)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    sandbox: Sandbox

    def handle_error(self, *_: Any) -> None:
        """A caller that hangs up, or is killed, is an everyday event here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: _Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if not self._is_local():
            self._send(403, {"error": "The sandbox answers only its own page."})
        elif url.path == "/state":
            self._send(200, page.state(self.server.sandbox, dict(parse_qsl(url.query))))
        elif url.path == "/v1/models":
            self._send(200, {"object": "list", "data": []})
        else:
            path = url.path if url.path in _FILES else "/page.html"
            content = files("sayso.sandbox").joinpath(path[1:]).read_bytes()
            self._send(200, content, {"Content-Type": f"{_FILES[path]}; charset=utf-8"})

    def do_POST(self) -> None:
        sandbox, raw = self.server.sandbox, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        section, _, rest = self.path.strip("/").partition("/")
        if not self._is_local():
            self._send(403, {"error": "The sandbox answers only its own page."})
            return
        try:
            is_json = "json" in self.headers.get("Content-Type", "")
            body = json.loads(raw) if is_json and raw else dict(parse_qsl(raw.decode()))
            if section == "api":
                result = sandbox.call(rest, body, self.headers.get("Authorization", "").removeprefix("Bearer "))
                self._send(200, {"ok": True, **result}, {"X-OAuth-Scopes": ",".join(sandbox.scopes)})
            elif section == "v1":
                self._send(200, answer(sandbox.script, body))
            elif section == "response":
                self._replace_ephemeral(body, *rest.split("/"))
            else:
                self._send(200, page.act(sandbox, body))
        except SlackError as error:
            self._send(200, {"ok": False, "error": error.code, "response_metadata": {"messages": [error.detail]}})
        except Limited as limited:
            self._send(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": str(math.ceil(limited.seconds))})
        except ModelFailure as failure:
            self._send(failure.status, failure.body, {"Retry-After-Ms": "50"})
        except (LookupError, ValueError, TypeError) as error:
            self._send(400, {"ok": False, "error": f"The sandbox could not read that: {error!r}"})

    def log_message(self, *_: Any) -> None:
        """Silent."""

    def _replace_ephemeral(self, body: Json, channel: str, ts: str) -> None:
        workspace = self.server.sandbox.workspace
        check_message(body["blocks"])
        message = workspace.messages[channel, ts]
        message.text, message.blocks = body["text"], body["blocks"]
        workspace.touch()
        self._send(200, {"ok": True})

    def _is_local(self) -> bool:
        """Whoever drives the page can approve real tools, so no other site may."""
        host = self.headers.get("Host", "")
        is_own_name = host.rpartition(":")[0] in ("127.0.0.1", "localhost")
        return is_own_name and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _send(self, status: int, body: Json | bytes, headers: dict[str, str] | None = None) -> None:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        standard = {"Content-Type": "application/json", "Content-Length": str(len(content)), "X-Frame-Options": "DENY"}
        for name, value in (standard | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
