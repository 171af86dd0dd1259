"""Slack approvals for AI agents."""

from sayso.agent.context import Context, RunInfo
from sayso.agent.definition import Agent
from sayso.agent.errors import SaysoError
from sayso.agent.rules import Allow, Ask, CallInfo, Forbid

__all__ = ["Agent", "Allow", "Ask", "CallInfo", "Context", "Forbid", "RunInfo", "SaysoError"]
