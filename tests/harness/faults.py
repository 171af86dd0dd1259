"""Faults that tests plant in a real process before it starts. The product has none of its own."""

import fcntl
import os
import resource
import signal
from datetime import timedelta
from functools import wraps

from sayso.agent.execute import Executor
from sayso.agent.model_client import ModelClient
from sayso.bot.client import SlackClient
from sayso.jobs import leases, sweep
from sayso.jobs.queues import Queues
from sayso.jobs.store.runs import Store
from tests.harness.ledger import flag


def hurry():
    """Shortens leases and sweeps, so that recovery takes a moment."""
    leases.DURATION, leases.HEARTBEAT = timedelta(seconds=1), 0.1
    sweep._JOB_INTERVAL = sweep._JOB_GRACE = sweep._MAIL_INTERVAL = sweep._MAIL_GRACE = 0.05


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


def crash_points():
    """Every process notes each point that it passes in one file, and dies at the one that `crash_at` numbers."""
    hurry()
    _surround(Store, "save", lambda *_: "commit")
    _surround(Queues, "enqueue", lambda _job, ids, unless_queued=False: ids and not unless_queued and "enqueue")
    _surround(SlackClient, "tell", lambda method, **_: method in ("chat.postMessage", "chat.update") and "slack")
    _surround(ModelClient, "send", lambda *_: "model")
    _surround(Executor, "run", lambda *_: "tool")


def _surround(owner, name, point_of):
    original = getattr(owner, name)

    @wraps(original)
    def surrounded(self, *args, **options):
        point = point_of(*args, **options)
        _pass(point and f"before {point}")
        result = original(self, *args, **options)
        _pass(point and f"after {point}")
        return result

    setattr(owner, name, surrounded)


def _pass(point):
    if point:
        with flag("points").open("a+") as points:
            fcntl.flock(points, fcntl.LOCK_EX)
            points.write(f"{point}\n")
            points.seek(0)
            if f"{point} {points.read().splitlines().count(point)}" == flag("crash_at").read_text():
                os.kill(os.getpid(), signal.SIGKILL)
