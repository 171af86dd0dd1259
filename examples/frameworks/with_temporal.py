"""A Temporal workflow sleeps until Sayso's webhook signals it: `python -m examples.frameworks.with_temporal ID`."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from examples.frameworks.tool import restart
    from examples.frameworks.webhook import on_decision
    from sayso.gate import Gate, NotRun, Pending


@activity.defn
def try_restart(service: str) -> str | None:
    """Temporal retries an activity. The claim inside is granted once, so the restart is not repeated."""
    try:
        return Gate()(key=lambda *_: activity.info().workflow_id, wait=0)(restart)(service, 3)
    except Pending:
        return None
    except NotRun as outcome:
        return str(outcome)


@workflow.defn
class Repair:
    woken = False

    @workflow.signal
    def decided(self) -> None:
        self.woken = True

    @workflow.run
    async def run(self, service: str) -> str:
        limit = timedelta(seconds=15)
        while (outcome := await workflow.execute_activity(try_restart, service, start_to_close_timeout=limit)) is None:
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self.woken, timeout=600)
            self.woken = False
        return outcome


async def main() -> None:
    temporal = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    parts = {"workflows": [Repair], "activities": [try_restart], "activity_executor": ThreadPoolExecutor(100)}
    async with Worker(temporal, task_queue="repairs", max_cached_workflows=0, **parts):
        join = WorkflowIDConflictPolicy.USE_EXISTING
        repair = await temporal.start_workflow(
            Repair.run, "web", id=sys.argv[1], task_queue="repairs", id_conflict_policy=join
        )
        receiver = asyncio.create_task(on_decision(lambda key: temporal.get_workflow_handle(key).signal("decided")))
        print(f"ENDED {await repair.result()}", flush=True)
        await receiver


if __name__ == "__main__":
    asyncio.run(main())
