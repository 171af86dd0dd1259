"""`python -m examples.frameworks.with_pydantic_ai FILE REQUEST` pauses; without REQUEST, it resumes."""

import asyncio
import sys
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.messages import ModelMessage

from examples.frameworks.tool import restart
from sayso.gate import Gate, Pending
from sayso.integrations.pydantic_ai import Approvals

tools = [Tool(restart, requires_approval=True)]
approvals = Approvals(Gate(), tools)
agent = Agent("openai-chat:gpt-5.5", tools=tools, capabilities=[approvals], output_type=[str, DeferredToolRequests])
Paused = TypeAdapter(tuple[DeferredToolRequests, list[ModelMessage]])


async def main(saved: Path, request: str = "") -> None:
    if request:
        result = await agent.run(request)
        output, messages = result.output, result.all_messages()
    else:
        output, messages = Paused.validate_json(saved.read_bytes())
    try:
        while isinstance(output, DeferredToolRequests):
            result = await agent.run(
                message_history=messages, deferred_tool_results=await approvals.resume(output, messages)
            )
            output, messages = result.output, result.all_messages()
        print(output)
    except Pending as pending:
        saved.write_bytes(Paused.dump_json((output, messages)))
        print(pending)


asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
