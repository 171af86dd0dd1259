"""Loads and saves the state of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
import sqlalchemy as sa
from pydantic_core import to_json

from sayso.jobs.store import statements, tables
from sayso.jobs.store.database import Database, adapter, execute
from sayso.jobs.store.records import Call, Event, Job, Run, could_be_id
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
        if not could_be_id(run_or_call_id):
            return None
        statement = statements.LOAD_RUN_OF_CALL if run_or_call_id.startswith("call_") else statements.LOAD_RUN
        asked_at = datetime.now(UTC)
        if not (rows := self.database.quick_read(statement, {"id": run_or_call_id})):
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
                rows = self.database.quick_write(statement, parameters)
            else:
                with self.database.transaction() as connection:
                    texts = {
                        name: value.decode() if isinstance(value, bytes) else value
                        for name, value in parameters.items()
                    }
                    rows = execute(connection, statement, texts)
                    others = (connection.execute(other).first() for other in after.appended.statements)
                    if not rows or not all(others):
                        connection.rollback()
                        return None
        except (sa.exc.IntegrityError, psycopg.IntegrityError) as error:
            if "sayso_one_active_run_per_thread" in str(error):
                return None
            raise
        if not rows:
            return None
        return Saved(queued.decode() if isinstance(queued := rows[0][0], bytes) else queued)

    def run_with_key(self, key: str) -> Run | None:
        return next(iter(self._runs("key = %(key)s", key=key)), None)

    def run(self, run_id: str) -> Run | None:
        return next(iter(self._runs("id = %(id)s", id=run_id)), None) if could_be_id(run_id) else None

    def runs_of(self, token_id: str, status: str | None, before: str | None, limit: int) -> list[Run]:
        chosen = "token_id = %(token)s AND id < %(before)s AND origin = 'api' AND root IS NULL"
        chosen += " AND status = %(status)s" if status else ""
        parameters = {"token": token_id, "before": before or "~", "status": status, "limit": limit}
        return self._runs(f"{chosen} ORDER BY id DESC LIMIT %(limit)s", **parameters)

    def events(self, run_id: str, after: int, limit: int) -> list[Event]:
        table = tables.events
        query = table.select().where(table.c.run_id == run_id, table.c.number > after)
        return self.database.records(Event, query.order_by(table.c.number).limit(limit))

    def revisions(self, run_ids: list[str]) -> dict[str, int]:
        return dict(self.database.read("SELECT id, revision FROM sayso_runs WHERE id = ANY(%(ids)s)", {"ids": run_ids}))

    def at_run_limit(self, requester: str) -> bool:
        return bool(self.database.read(f"SELECT {statements.AT_RUN_LIMIT}", {"requester": requester})[0][0])

    def head_of_thread(self, thread: str) -> str | None:
        head: str | None = self.database.read(statements.HEAD_OF_THREAD, {"thread": thread})[0][0]
        return head

    def unfinished_under(self, root: str) -> list[str]:
        statement = "SELECT id FROM sayso_runs WHERE root = %(root)s AND ended_at IS NULL ORDER BY id"
        return [row[0] for row in self.database.read(statement, {"root": root})]

    def latest_like(self, thread: str, likeness: str) -> list[Call]:
        """Of the thread's calls with this tool and arguments: the newest, then the newest that was started."""
        statement = """
            WITH alike AS MATERIALIZED (
                SELECT id, started_at, status FROM sayso_calls
                WHERE thread = %(thread)s AND likeness = %(likeness)s AND version > 0
                UNION ALL
                SELECT id, started_at, status FROM sayso_calls
                WHERE thread = %(thread)s AND edited_likeness = %(likeness)s
            )
            SELECT to_json(c)::text FROM sayso_calls c WHERE id = ANY((
                SELECT ARRAY[max(id), max(id) FILTER (WHERE started_at IS NOT NULL OR status = 'unknown')] FROM alike
            )::text[]) ORDER BY id DESC"""
        rows = self.database.quick_read(statement, {"thread": thread, "likeness": likeness})
        return [adapter(Call).validate_json(row[0]) for row in rows]

    def due(self, job: Job, overdue_by: float, limit: int) -> list[str]:
        statement = """
            SELECT id FROM sayso_tasks WHERE job = %(job)s AND due_at < now() - make_interval(secs => %(overdue_by)s)
            ORDER BY due_at LIMIT %(limit)s"""
        rows = self.database.quick_read(statement, {"job": job, "overdue_by": overdue_by, "limit": limit})
        return [row[0].decode() for row in rows]

    def renew(self, leases: Mapping[str, str], duration: timedelta) -> None:
        """Takes the run of each lease. A locked row is skipped, since whoever holds it is writing that task."""
        statement = """
            UPDATE sayso_tasks SET due_at = now() + %(duration)s WHERE (run_id, id) IN (
                SELECT run_id, id FROM sayso_tasks WHERE run_id = ANY(%(runs)s) AND lease = ANY(%(leases)s)
                FOR UPDATE SKIP LOCKED
            )"""
        self.database.write(statement, {"duration": duration, "runs": list(leases.values()), "leases": list(leases)})

    def _runs(self, condition: str, **parameters: Any) -> list[Run]:
        rows = self.database.read(f"SELECT to_json(r)::text FROM sayso_runs r WHERE {condition}", parameters)
        return [adapter(Run).validate_json(row[0]) for row in rows]


def _save_statement(before: RunState | None, after: RunState) -> tuple[str, dict[str, Any]]:
    run, old = after.run, before or RunState(now=after.now, run=after.run)
    written: dict[sa.Table, list[Any]] = {
        tables.calls: _changed(old.calls, after.calls),
        tables.versions: after.versions[len(old.versions) :],
        tables.decisions: after.decisions[len(old.decisions) :],
        tables.events: after.appended.events,
        tables.transcript: after.appended.transcript,
        tables.webhooks: after.appended.webhooks,
        tables.outbox: _changed(old.outbox, after.outbox),
        tables.tasks: _changed(old.tasks, after.tasks),
    }
    deleted = {tables.outbox: old.outbox.keys() - after.outbox, tables.tasks: old.tasks.keys() - after.tasks}
    written = {table: rows for table, rows in written.items() if rows}
    deleted = {table: keys for table, keys in deleted.items() if keys}
    parameters: dict[str, Any] = {
        table.name: to_json([_present(row) for row in rows]) for table, rows in written.items()
    }
    parameters |= {f"gone_{table.name}": ",".join(keys) for table, keys in deleted.items()}
    parameters |= {"thread": run.thread, "requester": run.requester, "id": run.id, "revision": run.revision}
    parameters["freezes"] = ",".join(freeze.id for freeze in old.freezes)
    run.revision += 1
    patch = {name: value for name, value in vars(run).items() if not before or value != getattr(before.run, name)}
    parameters["run"] = to_json(patch)
    return statements.save(before is None, tuple(written), tuple(deleted)), parameters


def _present(row: Any) -> dict[str, Any]:
    """What is left out is stored as null."""
    return {name: value for name, value in vars(row).items() if value is not None and name != "content"}


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Any]:
    return [row for key, row in after.items() if key not in before or vars(row) != vars(before[key])]
