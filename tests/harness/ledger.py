"""The tools' own record of what they did, kept outside Sayso."""

import json
import os
from pathlib import Path

from tests.harness.waiting import until


def note(ctx, tool, **args):
    entry = {"tool": tool, "args": args, "key": ctx.idempotency_key, "thread": ctx.thread, "pid": os.getpid()}
    entry |= {"requester": ctx.requester, "approvers": ctx.approvers, "channel": ctx.channel, "state": ctx.state}
    with flag("ledger").open("a") as ledger:
        ledger.write(json.dumps(entry) + "\n")
    return f"{tool} is done"


def entries(folder):
    path = folder / "ledger"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def flag(name):
    """A file that a test and its tools share."""
    return Path(os.environ["TEST_FOLDER"], name)


def hold_until(name):
    until(flag(name).exists, timeout=120)
