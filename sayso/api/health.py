"""Health, readiness and Prometheus metrics."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import redis
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from starlette.concurrency import run_in_threadpool

from sayso.api.routing import authenticate
from sayso.jobs.runtime import Runtime

routes = APIRouter(include_in_schema=False)
_AGE = "SELECT extract(epoch FROM now() - min(moment)) FROM ({}) AS moments(moment)"
_GAUGES = {
    "waiting_calls": ("Calls that wait.", "SELECT count(*) FROM sayso_calls WHERE status = 'waiting'"),
    "oldest_waiting_call_seconds": (
        "The age of the oldest call that waits.",
        _AGE.format("SELECT created_at FROM sayso_calls WHERE status = 'waiting' ORDER BY id LIMIT 1"),
    ),
    "oldest_approved_call_seconds": (
        "The longest that an approved call has gone without starting.",
        _AGE.format(
            """SELECT greatest(max(d.created_at), c.event_at) FROM sayso_calls c
               JOIN sayso_decisions d ON call_id = c.id WHERE status = 'approved' GROUP BY c.id"""
        ),
    ),
    "undelivered_cards": (
        "Waiting calls whose card has reached nobody.",
        """SELECT count(*) FROM sayso_outbox o JOIN sayso_calls c ON c.id = o.id
           WHERE status = 'waiting' AND cards::text = '[]'""",
    ),
    "unknown_outcomes": ("Calls that nobody has settled.", "SELECT count(*) FROM sayso_calls WHERE status = 'unknown'"),
    "oldest_due_job_seconds": (
        "The longest that a job has been due with no worker on it.",
        _AGE.format("SELECT due_at FROM sayso_tasks WHERE job IN ('advance', 'resume') AND due_at < now()"),
    ),
    "undelivered_webhooks": (
        "Webhooks still to be sent.",
        "SELECT count(*) FROM sayso_webhooks WHERE due_at IS NOT NULL",
    ),
}


@dataclass(frozen=True)
class _Gauges:
    """Read from Postgres, so every web process reports the whole deployment."""

    runtime: Runtime

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, query) in _GAUGES.items():
            yield GaugeMetricFamily(f"sayso_{name}", meaning, float(self.runtime.store.database.read(query)[0][0] or 0))
        workers = 0
        with suppress(redis.RedisError):
            workers = self.runtime.queues.workers()
        yield GaugeMetricFamily("sayso_workers", "Live worker processes; none while Redis is away.", workers)


@routes.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@routes.get("/readyz")
def readiness(request: Request) -> dict[str, str]:
    """Postgres alone counts: without Redis or Slack, what arrives is still stored."""
    request.app.state.desk.runtime.store.database.read("SELECT 1")
    return {"status": "ok"}


@routes.get("/metrics")
async def metrics(request: Request) -> Response:
    gauges = _Gauges((await authenticate(request)).runtime)
    return Response(await run_in_threadpool(generate_latest, gauges), media_type=CONTENT_TYPE_LATEST)
