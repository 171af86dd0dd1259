"""A client answers a tool that has no body. From the checkout's root:

sayso dev examples.pauses.client_tool:agent
@sayso locate device=laptop
python -m examples.pauses.client_tool
"""

from sayso import Agent
from sayso.client import Client

agent = Agent("ops", model="gpt-5.5", approvers="@sre")


@agent.client_tool(timeout="10m")
def locate(device: str) -> str:
    """Ask the client where a device is."""


if __name__ == "__main__":
    with Client() as client:
        for call in client.calls("waiting"):
            if call.waits_for == "client" and call.args:
                client.result(call.id, f"The {call.args['device']} is in room 4.")
