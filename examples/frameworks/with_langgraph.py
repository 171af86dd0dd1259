"""`python -m examples.frameworks.with_langgraph THREAD REQUEST` pauses; without REQUEST, it resumes."""

import os
import sys

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver

from examples.frameworks import tool as tools
from sayso.gate import Gate, Pending
from sayso.integrations.langgraph import Approvals

restart = tool(tools.restart)
approvals = Approvals(Gate(), [restart])
# An agent that has this middleware can keep it. One that does not needs none.
own = [HumanInTheLoopMiddleware({"restart": True})] if os.environ.get("KEEP_MIDDLEWARE") else []

with PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
    saver.setup()
    graph = create_agent(ChatOpenAI(model="gpt-5.5"), [restart], middleware=[*own, approvals], checkpointer=saver)
    config = {"configurable": {"thread_id": sys.argv[1]}}
    state = graph.invoke({"messages": [("user", sys.argv[2])]}, config) if sys.argv[2:] else None
    try:
        while (paused := graph.get_state(config)).interrupts:
            state = graph.invoke(approvals.resume(paused), config)
        print((state or paused.values)["messages"][-1].text)
    except Pending as pending:
        print(pending)
