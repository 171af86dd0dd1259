"""Bolt, a non-forking RQ worker and a card: `python -m benchmarks.peers.glue PEER web|worker`."""

import importlib
import json
import os
import sys
from functools import cache

import psycopg
import redis
import uvicorn
from rq import Queue, SimpleWorker
from slack_bolt import App
from slack_bolt.adapter.asgi import SlackRequestHandler
from slack_sdk import WebClient

INSTRUCTIONS = "You look after services."
slack = WebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_URL"])


def post_card(channel, thread, tool, args, value=""):
    button = {"type": "button", "text": {"type": "plain_text", "text": "Approve"}, "action_id": "approve"}
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": f"{tool} {json.dumps(args)}"}},
        {"type": "actions", "elements": [button | {"value": value or thread}]},
    ]
    slack.chat_postMessage(channel=channel, thread_ts=thread, text=f"Approval needed: {tool}", blocks=blocks)


def conclude(channel, thread, card, reply):
    slack.chat_update(channel=channel, ts=card, text="Done", blocks=[])
    slack.chat_postMessage(channel=channel, thread_ts=thread, text=reply)


@cache
def _database():
    connection = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    connection.execute("CREATE TABLE IF NOT EXISTS saved (thread text PRIMARY KEY, state text)")
    return connection


def load(thread):
    row = _database().execute("SELECT state FROM saved WHERE thread = %s", [thread]).fetchone()
    return row and row[0]


def save(thread, state):
    upsert = "INSERT INTO saved VALUES (%s, %s) ON CONFLICT (thread) DO UPDATE SET state = excluded.state"
    _database().execute(upsert, [thread, state])


def serve_slack(on_mention, on_click):
    app = App(client=slack, signing_secret=os.environ["SLACK_SIGNING_SECRET"], process_before_response=True)

    @app.event("app_mention")
    def mention(event):
        on_mention(event["channel"], event.get("thread_ts") or event["ts"], event["text"])

    @app.action("approve")
    def click(ack, body):
        message = body["message"]
        on_click(body["channel"]["id"], message["thread_ts"], message["ts"], body["actions"][0]["value"])
        ack()

    print("web.ready", flush=True)
    uvicorn.run(
        SlackRequestHandler(app), interface="asgi3", port=int(os.environ["PORT"]), log_level="warning", access_log=False
    )


if __name__ == "__main__":
    module, role = f"benchmarks.peers.{sys.argv[1]}", sys.argv[2]
    queue = Queue(connection=redis.Redis.from_url(os.environ["REDIS_URL"]))
    if role == "web":
        serve_slack(
            lambda *args: queue.enqueue(f"{module}.start", *args, result_ttl=0),
            lambda *args: queue.enqueue(f"{module}.resume", *args[:3], result_ttl=0),
        )
    else:
        importlib.import_module(module)
        print("worker.ready", flush=True)
        SimpleWorker([queue], connection=queue.connection).work(logging_level="WARNING")
