"""Sayso's requests against `emulate`, a stand-in for Slack that was written by others."""

import os

import pytest

from sayso.bot.client import SlackClient
from sayso.local.process import Child, accepts, free_port
from sayso.local.programs import installed
from tests.harness import gallery
from tests.harness.mcp import TESTS


@pytest.mark.ecosystem
def test_every_kind_of_payload_is_accepted_and_reads_back(launch, tmp_path):
    gallery.fill(stack := launch("tests.harness.gallery:agent"))
    argv = [installed("nodejs=24") / "node", TESTS / "node/node_modules/emulate/dist/index.js", "--service", "slack"]
    emulate = Child(
        [*argv, "--port", port := free_port()], tmp_path / "emulate.log", cwd=tmp_path, env={"PATH": os.defpath}
    )
    try:
        emulate.wait_until(lambda: accepts(port))
        slack = SlackClient("xoxb-test", f"http://127.0.0.1:{port}/api/", 10)
        channel, user = slack.ask("conversations.list")["channels"][0]["id"], slack.ask("auth.test")["user_id"]
        root, replayed = slack.tell("chat.postMessage", channel=channel, text="root")["ts"], set()
        for method, sent in stack.slack_calls.copy():
            here = {"channel": channel, "thread_ts": root, "ts": root, "user": user, "user_id": user}
            if method == "views.open":
                here["trigger_id"] = slack.tell("views.generateTriggerId", user_id=user)["trigger_id"]
            if method.startswith(("chat.", "views.")):
                answer = slack.tell(method, **{name: here.get(name, value) for name, value in sent.items()})
                assert (answer.get("message") or answer.get("view") or sent)["blocks"] == sent.get("view", sent)[
                    "blocks"
                ]
                replayed.add(method)
        assert replayed >= {"chat.postMessage", "chat.update", "views.open", "views.publish"}
        replies = slack.ask("conversations.replies", channel=channel, ts=root, include_all_metadata=True)["messages"]
        assert replies[1]["metadata"]["event_payload"]["id"].startswith("call_")
    finally:
        emulate.kill()
