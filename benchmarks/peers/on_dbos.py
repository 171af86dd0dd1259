"""DBOS, which is its own queue: `recv` and `send` around a small loop, in one process."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS
from openai import OpenAI

from benchmarks.peers import glue
from benchmarks.tool import restart

PARAMETERS = {"type": "object", "properties": {"service": {"type": "string"}, "replicas": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "function": {"name": "restart", "description": restart.__doc__, "parameters": PARAMETERS}}
]
openai = OpenAI()
post_card, conclude, save, run_tool = map(DBOS.step(), (glue.post_card, glue.conclude, glue.save, restart))


@DBOS.step()
def ask_model(history, new):
    messages = [{"role": "system", "content": glue.INSTRUCTIONS}, *history, *new]
    return openai.chat.completions.create(model="instant", messages=messages, tools=TOOLS).choices[0].message.to_dict()


@DBOS.workflow()
def handle(channel, thread, text):
    history, new = json.loads(glue.load(thread) or "[]"), [{"role": "user", "content": text}]
    while (reply := ask_model(history, new)).get("tool_calls"):
        (call,) = reply["tool_calls"]
        args = json.loads(call["function"]["arguments"])
        post_card(channel, thread, "restart", args, DBOS.workflow_id)
        card = DBOS.recv(timeout_seconds=7 * 86_400)
        new += [reply, {"role": "tool", "tool_call_id": call["id"], "content": run_tool(**args)}]
    save(thread, json.dumps([*history, *new, reply]))
    conclude(channel, thread, card, reply["content"])


DBOS(config={"name": "peer", "system_database_url": os.environ["DATABASE_URL"], "log_level": "WARNING"})
DBOS.launch()
# DBOS's blocking calls may not be made on the server's event loop.
threads = ThreadPoolExecutor()
glue.serve_slack(
    lambda *args: threads.submit(DBOS.start_workflow, handle, *args).result(),
    lambda _channel, _thread, card, workflow: threads.submit(DBOS.send, workflow, card).result(),
)
