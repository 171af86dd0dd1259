"""A Postgres repair, with a dry run on its card and two approvers. From the checkout's root:

SHOP_DATABASE_URL=postgresql://... sayso dev examples.repair.agent:agent
"""

from typing import Literal

import psycopg

from sayso import Agent, Ask, Context

agent = Agent("dba", model="gpt-5.5", instructions="You repair orders.", approvers="@dba")
Status = Literal["stuck", "paid", "cancelled"]
MOVE = "UPDATE orders SET status = %s WHERE status = %s AND id = ANY(%s) RETURNING id"


@agent.tool(rules=[Ask(quorum=2, expires="4h", name="two-person rule")])
def move_orders(old: Status, new: Status, ctx: Context) -> str:
    """Change the status of every order that has one status to another."""
    with psycopg.connect(ctx.secret("SHOP_DATABASE_URL")) as shop:
        return f"Moved {shop.execute(MOVE, [new, old, ctx.state]).rowcount} orders."


@move_orders.state
def matching(old: Status, ctx: Context) -> list[int]:
    with psycopg.connect(ctx.secret("SHOP_DATABASE_URL")) as shop:
        return [order for (order,) in shop.execute("SELECT id FROM orders WHERE status = %s ORDER BY id", [old])]


@move_orders.preview
def dry_run(old: Status, new: Status, ctx: Context) -> str:
    with psycopg.connect(ctx.secret("SHOP_DATABASE_URL")) as shop, shop.transaction(force_rollback=True):
        return "\n".join(f"order {order}: {old} -> {new}" for (order,) in shop.execute(MOVE, [new, old, ctx.state]))
