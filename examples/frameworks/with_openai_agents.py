"""`python -m examples.frameworks.with_openai_agents FILE REQUEST` pauses; without REQUEST, it resumes."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, RunState, function_tool, set_tracing_disabled

from examples.frameworks.tool import restart
from sayso.gate import Gate, Pending
from sayso.integrations.openai_agents import Approvals

set_tracing_disabled(True)
approvals = Approvals(Gate())
agent = Agent("ops", model="gpt-5.5", tools=[approvals.guard(function_tool(restart))])


async def main(saved: Path, request: str = "") -> None:
    start = request or await RunState.from_string(agent, saved.read_text())
    try:
        while (result := await Runner.run(agent, request or await approvals.resume(start))).interruptions:
            request, start = "", result.to_state()
            saved.write_text(start.to_string())
        print(result.final_output)
    except Pending as pending:
        print(pending)


asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
