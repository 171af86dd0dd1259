"""The SQL that loads a run's state in one round trip, and saves a change to it in another."""

from functools import cache

from sqlalchemy import Table

from sayso.agent import limits
from sayso.jobs.store import tables

_LOAD = """
WITH run AS (SELECT * FROM sayso_runs WHERE id = {run_id}),
task AS (SELECT t.* FROM sayso_tasks t WHERE run_id = (SELECT id FROM run)),
letter AS (SELECT l.* FROM sayso_outbox l WHERE run_id = (SELECT id FROM run)),
call AS (
    SELECT c.* FROM sayso_calls c WHERE run_id = (SELECT id FROM run) AND (
        turn = (SELECT turn FROM run) OR id = %(id)s
        OR id = ANY(ARRAY(SELECT id FROM task UNION ALL SELECT call_id FROM letter))
    )
)
SELECT json_build_object(
    'now', clock_timestamp(),
    'run', run,
    'calls', (SELECT coalesce(json_object_agg(id, call), '{{}}') FROM call),
    'tasks', (SELECT coalesce(json_object_agg(id, task), '{{}}') FROM task),
    'outbox', (SELECT coalesce(json_object_agg(id, letter), '{{}}') FROM letter),
    'versions', ARRAY(SELECT v FROM sayso_versions v WHERE call_id = ANY(ARRAY(SELECT id FROM call))),
    'decisions', ARRAY(
        SELECT d FROM sayso_decisions d WHERE call_id = ANY(ARRAY(SELECT id FROM call)) ORDER BY created_at, id
    ),
    'freezes', ARRAY(SELECT f FROM sayso_freezes f ORDER BY id)
)::text FROM run
"""
LOAD_RUN = _LOAD.format(run_id="%(id)s")
LOAD_RUN_OF_CALL = _LOAD.format(run_id="(SELECT run_id FROM sayso_calls WHERE id = %(id)s)")

_ACTIVE = "SELECT id FROM sayso_runs WHERE thread = %(thread)s AND status IN ('running', 'waiting')"
_FIRST_QUEUED = "SELECT id FROM sayso_runs WHERE thread = %(thread)s AND status = 'queued' ORDER BY id LIMIT 1"
HEAD_OF_THREAD = f"SELECT coalesce(({_ACTIVE}), ({_FIRST_QUEUED}))"

# Counting stops at the limit, so its cost does too.
AT_RUN_LIMIT = f"""EXISTS (
    SELECT FROM sayso_runs WHERE requester = %(requester)s AND ended_at IS NULL
    OFFSET {limits.UNFINISHED_RUNS_PER_PERSON - 1}
)"""

_MUTABLE = (tables.calls, tables.outbox, tables.tasks)


@cache
def save(new: bool, written: tuple[Table, ...], deleted: tuple[Table, ...]) -> str:
    """One statement, whose every part depends on the run's row being written. It returns a row only if so."""
    parts = [f"run AS ({_insert_run() if new else _update_run()} RETURNING id)"]
    parts += (f"write_{table.name} AS ({_write(table)})" for table in written)
    parts += (f"delete_{table.name} AS ({_delete(table)})" for table in deleted)
    return f"WITH {', '.join(parts)} SELECT ({_FIRST_QUEUED}) FROM run"


def _columns(table: Table, prefix: str = "", *, keys: bool = True) -> str:
    wanted = (column for column in table.columns if not column.identity and (keys or not column.primary_key))
    return ", ".join(f'{prefix}"{column.name}"' for column in wanted)


def _insert_run() -> str:
    columns = _columns(tables.runs)
    return f"""
        INSERT INTO sayso_runs ({columns})
        SELECT {columns} FROM json_populate_record(NULL::sayso_runs, %(run)s::json)
        WHERE (status = 'queued' OR NOT EXISTS ({_FIRST_QUEUED})) AND (origin = 'admin' OR NOT {AT_RUN_LIMIT})
        ON CONFLICT DO NOTHING"""


def _update_run() -> str:
    """The freezes are part of the condition, so that no call starts after a freeze is committed."""
    columns = _columns(tables.runs, keys=False)
    return f"""
        UPDATE sayso_runs SET ({columns}) = (SELECT {columns} FROM json_populate_record(sayso_runs, %(run)s::json))
        WHERE id = %(id)s::text AND revision = %(revision)s
        AND array_to_string(ARRAY(SELECT id FROM sayso_freezes ORDER BY id), ',') = %(freezes)s"""


def _write(table: Table) -> str:
    insert = f"""
        INSERT INTO {table.name} ({_columns(table)})
        SELECT {_columns(table)} FROM json_populate_recordset(NULL::{table.name}, %({table.name})s::json)
        WHERE EXISTS (SELECT FROM run)"""
    if table not in _MUTABLE:
        return insert
    key = ", ".join(column.name for column in table.primary_key)
    changed, incoming = _columns(table, keys=False), _columns(table, "excluded.", keys=False)
    return f"{insert} ON CONFLICT ({key}) DO UPDATE SET ({changed}) = ({incoming})"


def _delete(table: Table) -> str:
    gone = f"string_to_array(%(gone_{table.name})s, ',')"
    return f"DELETE FROM {table.name} WHERE run_id = (SELECT id FROM run) AND id = ANY({gone})"
