"""The model asks a person. From the checkout's root:

sayso dev examples.pauses.question:agent
@sayso ask_human question="Which region?" choices=["eu", "us"]
"""

from sayso import Agent

agent = Agent("ops", model="gpt-5.5", approvers="@sre")
agent.ask_human(timeout="4h")
