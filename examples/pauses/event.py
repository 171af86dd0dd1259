"""An approved call waits for CI. From the checkout's root:

sayso dev examples.pauses.event:agent
@sayso deploy commit=abc123
curl $SAYSO_URL/v1/events -H "Authorization: Bearer $SAYSO_TOKEN" -d '{"name": "ci:abc123", "payload": {"ok": true}}'
"""

from sayso import Agent, Context

agent = Agent("ops", model="gpt-5.5", approvers="@sre")


@agent.tool(wait_for="ci:{commit}", wait_timeout="2h")
def deploy(commit: str, ctx: Context) -> str:
    """Deploy a commit once its build is green."""
    return f"Deployed {commit}." if ctx.event["ok"] else "The build failed, so nothing was deployed."
