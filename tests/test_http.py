"""The connections to Slack and the model. These fail if slack_sdk or openai stops using Sayso's own transport."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from sayso.agent.errors import ModelError
from sayso.agent.model_client import ModelClient
from sayso.bot.client import SlackClient, SlackFailure


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.path, self.headers["Authorization"], self.client_address[1]))
        if self.path.endswith("chat.postMessage"):
            self.close_connection = True
            return
        body = json.dumps({"ok": True}).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.seen = []
        listening.start = threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start
        yield listening
        listening.shutdown()


def test_one_connection_is_kept_and_a_dropped_post_is_not_sent_again(server):
    server.start()
    slack = SlackClient("xoxb-1", f"http://127.0.0.1:{server.server_port}/api", 5)
    slack.ask("users.info", user="U1")
    with pytest.raises(SlackFailure) as raised:
        slack.tell("chat.postMessage", channel="C1", text="once")
    assert raised.value.transient
    port = server.seen[0][2]
    assert server.seen == [("/api/users.info", "Bearer xoxb-1", port), ("/api/chat.postMessage", "Bearer xoxb-1", port)]


def test_tls_is_verified(server, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.start()
    url = f"https://localhost:{server.server_port}"
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(SlackFailure, match="SSLError"):
        SlackClient("xoxb-1", url, 5).ask("auth.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with pytest.raises(ModelError, match="could not be reached"):
        ModelClient("sk-1", url.replace("localhost", "127.0.0.1"), 5).models()
    assert SlackClient("xoxb-1", url, 5).ask("auth.test") == {"ok": True}
    assert ModelClient("sk-1", f"{url}/v1", 5).send("/responses", b"{}") == {"ok": True}
    assert [seen[:2] for seen in server.seen] == [("/auth.test", "Bearer xoxb-1"), ("/v1/responses", "Bearer sk-1")]


def test_a_proxy_from_the_environment_is_used(server, monkeypatch):
    server.start()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
    SlackClient("xoxb-1", "http://slack.invalid/api", 5).ask("auth.test")
    assert server.seen[0][0] == "http://slack.invalid/api/auth.test"
