"""A read-only tool finds that it needs approval. From the checkout's root:

sayso dev examples.pauses.midway:agent
@sayso read_table table=salaries
"""

from sayso import Agent, Context, NeedsApproval

agent = Agent("ops", model="gpt-5.5", approvers="@sre")
TABLES = {"services": {"name": ["web", "db"]}, "salaries": {"amount": [100, 120]}}


@agent.tool(read_only=True)
def read_table(table: str, ctx: Context) -> dict[str, list]:
    """Read a table."""
    if "amount" in TABLES[table] and not ctx.approvers:
        raise NeedsApproval(f"{table} holds pay.")
    return TABLES[table]
