"""Sayso as a contestant, with its default settings."""

from benchmarks.tool import restart
from sayso import Agent

agent = Agent("ops", model="instant", instructions="You look after services.", approvers="U0A", requesters="everyone")
agent.tool(restart)
