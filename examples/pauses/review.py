"""A reply that promises money is reviewed before it goes out. From the checkout's root:

sayso dev examples.pauses.review:agent
@sayso policy topic=refunds
"""

from sayso import Agent, NeedsApproval, RunInfo

agent = Agent("support", model="gpt-5.5", approvers="@leads", requesters="everyone")


@agent.tool(read_only=True)
def policy(topic: str) -> str:
    """Look up a policy."""
    return f"On {topic}: we pay back up to $50."


@agent.after_model
def review_promises(run: RunInfo, text: str) -> None:
    if "$" in text:
        raise NeedsApproval("It names a sum of money.")
