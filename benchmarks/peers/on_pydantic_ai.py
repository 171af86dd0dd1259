"""Pydantic AI with `requires_approval`, and its messages in one row."""

import asyncio

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter, Tool

from benchmarks.peers.glue import INSTRUCTIONS, conclude, load, post_card, save
from benchmarks.tool import restart

run = asyncio.new_event_loop().run_until_complete
tools = [Tool(restart, requires_approval=True)]
agent = Agent("openai-chat:instant", instructions=INSTRUCTIONS, tools=tools, output_type=[str, DeferredToolRequests])


def history(thread):
    return ModelMessagesTypeAdapter.validate_json(load(thread) or "[]")


def start(channel, thread, text):
    result = run(agent.run(text, message_history=history(thread)))
    save(thread, result.all_messages_json().decode())
    post_card(channel, thread, result.output.approvals[0].tool_name, result.output.approvals[0].args)


def resume(channel, thread, card):
    messages = history(thread)
    approved = DeferredToolResults(approvals={call.tool_call_id: True for call in messages[-1].tool_calls})
    result = run(agent.run(message_history=messages, deferred_tool_results=approved))
    save(thread, result.all_messages_json().decode())
    conclude(channel, thread, card, result.output)
