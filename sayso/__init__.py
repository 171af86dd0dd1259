"""Slack approvals for AI agents."""

from sayso.agent.context import Context, RunInfo
from sayso.agent.definition import Agent
from sayso.agent.errors import NeedsApproval, OutcomeUnknown, Refuse, SaysoError
from sayso.agent.mcp_server import McpServer
from sayso.agent.rules import Allow, Ask, CallInfo, Forbid

__all__ = [
    "Agent",
    "Allow",
    "Ask",
    "CallInfo",
    "Context",
    "Forbid",
    "McpServer",
    "NeedsApproval",
    "OutcomeUnknown",
    "Refuse",
    "RunInfo",
    "SaysoError",
]
