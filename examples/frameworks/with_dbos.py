"""A DBOS workflow sleeps until Sayso's webhook wakes it: `python -m examples.frameworks.with_dbos ID`."""

import asyncio
import os
import sys

from dbos import DBOS, SetWorkflowID

from examples.frameworks.tool import restart
from examples.frameworks.webhook import on_decision
from sayso.gate import Gate, NotRun, Pending

gated_restart = Gate()(key=lambda *_: DBOS.workflow_id, wait=0)(restart)


@DBOS.step()
def try_restart(service: str) -> str | None:
    """DBOS repeats a step after a crash. The claim inside is granted once, so the restart is not repeated."""
    try:
        return gated_restart(service, 3)
    except Pending:
        return None
    except NotRun as outcome:
        return str(outcome)


@DBOS.workflow()
def repair(service: str) -> None:
    while (outcome := try_restart(service)) is None:
        DBOS.recv(timeout_seconds=600)
    print(f"ENDED {outcome}", flush=True)


DBOS(config={"name": "repairs", "system_database_url": os.environ["DATABASE_URL"]})
DBOS.launch()
with SetWorkflowID(sys.argv[1]):
    DBOS.start_workflow(repair, "web")
asyncio.run(on_decision(lambda key: DBOS.send_async(key, "decided")))
