"""Removes old runs, except those that somebody waits on, or that have an unsettled outcome or undelivered mail."""

from collections.abc import Iterator
from datetime import datetime

from sayso.jobs.signals import KEPT
from sayso.jobs.store.database import Database

_BATCH = 500
_PRUNABLE = """
    FROM sayso_runs r WHERE ended_at < %(before)s
    AND NOT EXISTS (SELECT FROM sayso_tasks WHERE run_id = r.id)
    AND NOT EXISTS (SELECT FROM sayso_calls WHERE run_id = r.id AND status = 'unknown')
    AND NOT EXISTS (SELECT FROM sayso_webhooks WHERE run_id = r.id AND due_at IS NOT NULL)
    AND NOT EXISTS (SELECT FROM sayso_runs WHERE thread = r.thread AND status IN ('running', 'waiting'))
    AND NOT EXISTS (SELECT FROM sayso_runs WHERE id = r.root AND ended_at IS NULL)"""
# The revision makes it pass over a run that changes while the statement runs.
_REMOVE = f"""
    WITH chosen AS (SELECT id, revision {_PRUNABLE} AND id > %(after)s ORDER BY id LIMIT {_BATCH}),
    run AS (DELETE FROM sayso_runs WHERE (id, revision) IN (SELECT * FROM chosen) RETURNING id, thread),
    call AS (DELETE FROM sayso_calls WHERE run_id = ANY(ARRAY(SELECT id FROM run)) RETURNING id),
    version AS (DELETE FROM sayso_versions WHERE call_id = ANY(ARRAY(SELECT id FROM call))),
    decision AS (DELETE FROM sayso_decisions WHERE call_id = ANY(ARRAY(SELECT id FROM call))),
    event AS (DELETE FROM sayso_events WHERE run_id = ANY(ARRAY(SELECT id FROM run))),
    webhook AS (DELETE FROM sayso_webhooks WHERE run_id = ANY(ARRAY(SELECT id FROM run))),
    said AS (
        DELETE FROM sayso_transcript
        WHERE thread = ANY(ARRAY(SELECT thread FROM run)) AND run_id IN (SELECT id FROM run)
    )
    SELECT (SELECT max(id) FROM chosen), count(*) FROM run"""


def count(database: Database, before: datetime) -> int:
    return int(database.read(f"SELECT count(*) {_PRUNABLE}", {"before": before})[0][0])


def prune(database: Database, before: datetime) -> Iterator[int]:
    """Gives the number of runs in each batch as it goes. Each batch is one commit, so it is safe to interrupt."""
    after = ""
    while after is not None:
        after, removed = database.write(_REMOVE, {"before": before, "after": after})[0]
        yield removed
    database.write("DELETE FROM sayso_grants WHERE expires_at < %(before)s", {"before": before})
    database.write(
        "DELETE FROM sayso_signals WHERE created_at < least(%(before)s, now() - %(kept)s)",
        {"before": before, "kept": KEPT},
    )
