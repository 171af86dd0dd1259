"""Loads and saves the state of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from sayso.jobs.store import statements, tables
from sayso.jobs.store.database import Database, adapter, execute
from sayso.jobs.store.records import Call, Job, Run, TranscriptRow
from sayso.jobs.store.state import RunState


@dataclass(frozen=True)
class Saved:
    first_queued: str | None
    """The run whose turn it is once this one ends."""


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._clock_offset = timedelta()

    def now(self) -> datetime:
        """Postgres's time, so that machines whose clocks differ agree on leases and deadlines."""
        return datetime.now(UTC) + self._clock_offset

    def load(self, run_or_call_id: str) -> RunState | None:
        if not (run_or_call_id.isascii() and run_or_call_id.isprintable()):
            return None
        statement = statements.LOAD_RUN_OF_CALL if run_or_call_id.startswith("call_") else statements.LOAD_RUN
        asked_at = datetime.now(UTC)
        if not (rows := self.database.read(statement, {"id": run_or_call_id})):
            return None
        answered_at = datetime.now(UTC)
        state = adapter(RunState).validate_json(rows[0][0])
        self._clock_offset = min(max(self._clock_offset, state.now - answered_at), state.now - asked_at)
        return state

    def save(self, before: RunState | None, after: RunState) -> Saved | None:
        """Commits the difference, or nothing if the run has changed since `before` (or, if new, cannot be added)."""
        statement, parameters = _save_statement(before, after)
        try:
            if not after.appended.statements:
                rows = self.database.write(statement, parameters)
            else:
                with self.database.transaction() as connection:
                    rows = execute(connection, statement, parameters)
                    others = (connection.execute(other).first() for other in after.appended.statements)
                    if not rows or not all(others):
                        connection.rollback()
                        return None
        except sa.exc.IntegrityError as error:
            if "sayso_one_active_run_per_thread" in str(error.orig):
                return None
            raise
        return Saved(rows[0][0]) if rows else None

    def run_with_key(self, key: str) -> Run | None:
        return next(iter(self.database.records(Run, tables.runs.select().where(tables.runs.c.key == key))), None)

    def at_run_limit(self, requester: str) -> bool:
        return bool(self.database.read(f"SELECT {statements.AT_RUN_LIMIT}", {"requester": requester})[0][0])

    def head_of_thread(self, thread: str) -> str | None:
        head: str | None = self.database.read(statements.HEAD_OF_THREAD, {"thread": thread})[0][0]
        return head

    def transcript(self, thread: str, api: str) -> str | None:
        """The thread's items, ready for a request. None if some are in another dialect."""
        statement = """
            SELECT string_agg(items, ',' ORDER BY number), bool_or(api <> %(api)s)
            FROM sayso_transcript WHERE thread = %(thread)s"""
        items, mixed = self.database.read(statement, {"thread": thread, "api": api})[0]
        return None if mixed else items or ""

    def transcript_rows(self, thread: str) -> list[TranscriptRow]:
        table = tables.transcript
        return self.database.records(TranscriptRow, table.select().where(table.c.thread == thread).order_by("number"))

    def latest_like(self, thread: str, likeness: str) -> Call | None:
        """The thread's most recent call with this tool and arguments that a person or the tool had a say in."""
        calls = tables.calls
        alike = calls.select().where(calls.c.thread == thread, calls.c.likeness == likeness, calls.c.version > 0)
        return next(iter(self.database.records(Call, alike.order_by(calls.c.id.desc()).limit(1))), None)

    def due(self, job: Job, overdue_by: float, limit: int) -> list[str]:
        statement = """
            SELECT id FROM sayso_tasks WHERE job = %(job)s AND due_at < now() - make_interval(secs => %(overdue_by)s)
            ORDER BY due_at LIMIT %(limit)s"""
        return [row[0] for row in self.database.read(statement, {"job": job, "overdue_by": overdue_by, "limit": limit})]

    def renew(self, leases: Mapping[str, str], duration: timedelta) -> None:
        """Takes the run of each lease. A locked row is skipped, since whoever holds it is writing that task."""
        statement = """
            UPDATE sayso_tasks SET due_at = now() + %(duration)s WHERE (run_id, id) IN (
                SELECT run_id, id FROM sayso_tasks WHERE run_id = ANY(%(runs)s) AND lease = ANY(%(leases)s)
                FOR UPDATE SKIP LOCKED
            )"""
        self.database.write(statement, {"duration": duration, "runs": list(leases.values()), "leases": list(leases)})


def _save_statement(before: RunState | None, after: RunState) -> tuple[str, dict[str, Any]]:
    run, old = after.run, before or RunState(now=after.now, run=after.run)
    written: dict[sa.Table, list[Any]] = {
        tables.calls: _changed(old.calls, after.calls),
        tables.versions: after.versions[len(old.versions) :],
        tables.decisions: after.decisions[len(old.decisions) :],
        tables.events: after.appended.events,
        tables.transcript: after.appended.transcript,
        tables.outbox: _changed(old.outbox, after.outbox),
        tables.tasks: _changed(old.tasks, after.tasks),
    }
    deleted = {tables.outbox: old.outbox.keys() - after.outbox, tables.tasks: old.tasks.keys() - after.tasks}
    written = {table: rows for table, rows in written.items() if rows}
    deleted = {table: keys for table, keys in deleted.items() if keys}
    parameters: dict[str, Any] = {table.name: to_json(rows).decode() for table, rows in written.items()}
    parameters |= {f"gone_{table.name}": ",".join(keys) for table, keys in deleted.items()}
    parameters |= {"thread": run.thread, "requester": run.requester, "id": run.id, "revision": run.revision}
    parameters["freezes"] = ",".join(freeze.id for freeze in old.freezes)
    run.revision += 1
    patch = {name: value for name, value in vars(run).items() if not before or value != getattr(before.run, name)}
    parameters["run"] = to_json(patch).decode()
    return statements.save(before is None, tuple(written), tuple(deleted)), parameters


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Any]:
    return [row for key, row in after.items() if key not in before or vars(row) != vars(before[key])]
