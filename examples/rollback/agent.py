"""A rollback with a diff on its card and a drift check, on a git repository. From the checkout's root:

REPOSITORY=/path/to/checkout sayso dev examples.rollback.agent:agent
"""

import os
import subprocess

from sayso import Agent, Context

agent = Agent("deploys", model="gpt-5.5", instructions="You roll back bad releases.", approvers="@sre")


def git(*args: str) -> str:
    return subprocess.check_output(["git", "-C", os.environ["REPOSITORY"], *args], text=True).strip()


@agent.tool(read_only=True)
def history() -> str:
    """List the latest commits."""
    return git("log", "--oneline", "-10")


@agent.tool
def rollback(ctx: Context) -> str:
    """Undo the latest commit with a new one."""
    undone = git("commit-tree", f"{ctx.state}~^{{tree}}", "-p", ctx.state, "-m", f"Roll back {ctx.state[:7]}")
    # This fails unless HEAD is still the commit whose diff was approved.
    git("merge", "--ff-only", undone)
    return f"Rolled back {ctx.state[:7]}."


@rollback.state
def head() -> str:
    return git("rev-parse", "HEAD")


@rollback.preview
def diff(ctx: Context) -> str:
    return git("diff", ctx.state, f"{ctx.state}~")
