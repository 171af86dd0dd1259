"""The OpenAI Agents SDK with `needs_approval`, tracing off, and its state in one row."""

import asyncio
import json

from agents import Agent, OpenAIChatCompletionsModel, Runner, RunState, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from benchmarks.peers.glue import INSTRUCTIONS, conclude, load, post_card, save
from benchmarks.tool import restart

set_tracing_disabled(True)
run = asyncio.new_event_loop().run_until_complete
model = OpenAIChatCompletionsModel("instant", AsyncOpenAI())
agent = Agent("ops", instructions=INSTRUCTIONS, model=model, tools=[function_tool(restart, needs_approval=True)])


def start(channel, thread, text):
    result = run(Runner.run(agent, [*json.loads(load(thread) or "[]"), {"role": "user", "content": text}]))
    save(thread, result.to_state().to_string())
    post_card(channel, thread, result.interruptions[0].name, result.interruptions[0].arguments)


def resume(channel, thread, card):
    state = run(RunState.from_string(agent, load(thread)))
    state.approve(state.get_interruptions()[0])
    result = run(Runner.run(agent, state))
    save(thread, json.dumps(result.to_input_list()))
    conclude(channel, thread, card, result.final_output)
