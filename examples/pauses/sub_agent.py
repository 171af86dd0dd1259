"""One agent gives a task to another, whose cards appear in the same thread. From the checkout's root:

sayso dev examples.pauses.sub_agent:agent
@sayso dba task="kill_query pid=42"
"""

from sayso import Agent

dba = Agent("dba", model="gpt-5.5", approvers="@dba")
agent = Agent("ops", model="gpt-5.5", approvers="@sre")
agent.sub_agent(dba, "It looks after the databases.")


@dba.tool
def kill_query(pid: int) -> str:
    """End a query."""
    return f"Query {pid} was ended."
