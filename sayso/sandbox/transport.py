"""How the sandbox reaches the bot: signed HTTP requests, or envelopes over Socket Mode."""

import json
import secrets
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from urllib.parse import urlencode

import urllib3
from slack_sdk.signature import SignatureVerifier
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from sayso.sandbox.workspace import Json, Workspace

ACK_DEADLINE = 3


class NotAcknowledged(Exception):
    """The bot gave no 200 within Slack's three seconds."""


class Transport:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._http = urllib3.PoolManager(maxsize=200, timeout=ACK_DEADLINE, retries=False)
        self._acks: dict[str, Future[Json]] = {}
        self.sockets: list[ServerConnection] = []
        self._server = serve(self._hold, "127.0.0.1", 0, max_size=None, close_timeout=0.2)
        self.socket_url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/link"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._http.clear()

    def send(self, kind: str, payload: Json, retry: int = 0) -> Json:
        """`kind` is events_api, interactive or slash_commands. Returns the body of the acknowledgement."""
        return self._over_socket(kind, payload, retry) if self.sockets else self._over_http(kind, payload, retry)

    def _over_http(self, kind: str, payload: Json, retry: int) -> Json:
        form = {"payload": json.dumps(payload)} if kind == "interactive" else payload
        body, now = json.dumps(payload) if kind == "events_api" else urlencode(form), str(int(time.time()))
        signature = SignatureVerifier(self._workspace.signing_secret).generate_signature(timestamp=now, body=body)
        headers = {
            "content-type": "application/json" if kind == "events_api" else "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": now,
            "x-slack-signature": str(signature),
            **({"x-slack-retry-num": str(retry), "x-slack-retry-reason": "http_timeout"} if retry else {}),
        }
        try:
            response = self._http.urlopen("POST", self._workspace.events_url, body=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise NotAcknowledged(repr(error)) from None
        if response.status != 200:
            raise NotAcknowledged(f"HTTP {response.status}")
        return dict(response.json()) if response.data else {}

    def _over_socket(self, kind: str, payload: Json, retry: int) -> Json:
        ack = self._acks[envelope_id := secrets.token_hex(8)] = Future()
        envelope = {"envelope_id": envelope_id, "type": kind, "payload": payload, "retry_attempt": retry}
        try:
            self.sockets[-1].send(json.dumps(envelope | {"accepts_response_payload": kind != "events_api"}))
            return ack.result(ACK_DEADLINE)
        except (TimeoutError, ConnectionClosed, IndexError) as error:
            raise NotAcknowledged(repr(error)) from None
        finally:
            del self._acks[envelope_id]

    def _hold(self, socket: ServerConnection) -> None:
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            socket.send(json.dumps({"type": "hello", "num_connections": len(self.sockets)}))
            self._workspace.touch()
            for frame in socket:
                if ack := self._acks.get((answer := json.loads(frame))["envelope_id"]):
                    ack.set_result(answer.get("payload") or {})
        self.sockets.remove(socket)
        self._workspace.touch()
