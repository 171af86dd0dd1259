"""The background of every process: the heartbeat, and finding in Postgres whatever Redis or a crash dropped."""

import threading
from contextlib import suppress
from functools import partial

from sayso.jobs import leases, outbox
from sayso.jobs.handle import NotFound, RunHandle
from sayso.jobs.pool import repeat
from sayso.jobs.queues import JOBS
from sayso.jobs.runtime import Runtime

_JOB_INTERVAL = 1.0
_JOB_GRACE = 0.5
_JOB_BATCH = 500
_MAIL_INTERVAL = 0.3
_MAIL_GRACE = 0.4


def sweep_jobs(runtime: Runtime) -> None:
    for job in JOBS:
        runtime.queues.enqueue(job, runtime.store.due(job, _JOB_GRACE, _JOB_BATCH), unless_queued=True)


def sweep_mail(runtime: Runtime) -> None:
    """Needs no Redis and no worker, so the web process keeps cards true even when it is alone."""
    for task_id in runtime.store.due("deliver", _MAIL_GRACE, runtime.couriers.free):
        if runtime.couriers.reserve():
            runtime.couriers.run(partial(_collect, runtime, task_id.removeprefix("mail_")))


def start_background(runtime: Runtime, stop: threading.Event, *, jobs: bool) -> threading.Event:
    """Returns what stops the heartbeat, which must outlive `stop`, since work that is draining still holds leases."""
    repeat("heartbeat", leases.HEARTBEAT, runtime.leases.renew, drained := threading.Event())
    repeat("mail_sweep", _MAIL_INTERVAL, partial(sweep_mail, runtime), stop)
    if jobs:
        repeat("job_sweep", _JOB_INTERVAL, partial(sweep_jobs, runtime), stop)
    return drained


def _collect(runtime: Runtime, run_id: str) -> None:
    with suppress(NotFound):
        outbox.collect(runtime, RunHandle.open(runtime, run_id))
