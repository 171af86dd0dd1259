"""Fenced leases. A task belongs to the holder of its lease, for as long as that process's heartbeat renews it."""

import secrets
from datetime import datetime, timedelta

from sayso.jobs.store.records import Task
from sayso.jobs.store.runs import Store

DURATION = timedelta(seconds=10)
HEARTBEAT = 2.0


class LeaseLost(Exception):
    """The task is done, or somebody else's. The job writes nothing more."""


class Leases:
    """The leases that this process holds."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[str, str] = {}

    def open(self, run_id: str) -> str:
        lease = secrets.token_hex(8)
        self._held[lease] = run_id
        return lease

    def close(self, lease: str) -> None:
        self._held.pop(lease, None)

    def renew(self) -> None:
        if held := self._held.copy():
            self._store.renew(held, DURATION)


def is_leased(task: Task, now: datetime) -> bool:
    return task.lease is not None and task.due_at > now


def take(task: Task | None, lease: str, now: datetime) -> bool:
    """Takes or renews the lease on a task, and tells whether its last holder abandoned it."""
    if task is None or (task.lease != lease and is_leased(task, now)):
        raise LeaseLost
    abandoned = task.lease not in (None, lease)
    task.lease, task.due_at = lease, now + DURATION
    return abandoned


def release(task: Task, now: datetime) -> None:
    task.lease, task.due_at = None, now
