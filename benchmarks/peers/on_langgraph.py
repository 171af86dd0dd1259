"""LangGraph with HumanInTheLoopMiddleware and PostgresSaver, in its fastest mode unless DURABILITY says otherwise."""

import os

import psycopg
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command
from psycopg.rows import dict_row

from benchmarks.peers.glue import INSTRUCTIONS, conclude, post_card
from benchmarks.tool import restart

connection = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, prepare_threshold=0, row_factory=dict_row)
(saver := PostgresSaver(connection)).setup()
gate = HumanInTheLoopMiddleware({"restart": True})
graph = create_agent(
    ChatOpenAI(model="instant"), [restart], system_prompt=INSTRUCTIONS, middleware=[gate], checkpointer=saver
)


def invoke(thread, value):
    return graph.invoke(value, {"configurable": {"thread_id": thread}}, durability=os.environ.get("DURABILITY", "exit"))


def start(channel, thread, text):
    (request,) = invoke(thread, {"messages": [("user", text)]})["__interrupt__"][0].value["action_requests"]
    post_card(channel, thread, request["name"], request["args"])


def resume(channel, thread, card):
    state = invoke(thread, Command(resume={"decisions": [{"type": "approve"}]}))
    conclude(channel, thread, card, state["messages"][-1].text)
