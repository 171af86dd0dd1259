"""Lets requests wait for a run to change. However many wait, Postgres gets one query at a time, and holds nothing."""

import asyncio
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from sayso.jobs.store.database import StoreUnavailable
from sayso.jobs.store.runs import Store

_INTERVAL = 0.04


class Watch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[asyncio.Event, tuple[str, int]] = {}
        self._poller: asyncio.Task[None] | None = None

    async def changed(self, run_id: str, revision: int, timeout: float) -> bool:
        self._waiting[change := asyncio.Event()] = (run_id, revision)
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(change.wait(), timeout)
            return change.is_set()
        finally:
            del self._waiting[change]

    async def _poll(self) -> None:
        while self._waiting:
            await asyncio.sleep(_INTERVAL)
            asked = self._waiting.copy()
            with suppress(StoreUnavailable):
                current = await run_in_threadpool(self._store.revisions, [run_id for run_id, _ in asked.values()])
                for change, (run_id, revision) in asked.items():
                    if current.get(run_id) != revision:
                        change.set()
