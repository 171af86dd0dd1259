"""Pages of calls, newest first. Each reads an index from a cursor, so its cost does not grow with the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sayso.jobs.store.database import Database, adapter
from sayso.jobs.store.records import Call, Decision, Version

_NEWEST = "~"
_CONDITIONS = {"run": "run_id = ANY(ARRAY(SELECT id FROM sayso_runs WHERE root = %(run)s) || %(run)s::text)"}


@dataclass(frozen=True)
class Listed:
    call: Call
    version: Version | None
    decisions: list[Decision]
    agent: str
    requester: str
    channel: str | None
    origin: str
    key: str
    revision: int


def audiences(database: Database, *, waiting: bool) -> list[str]:
    """Steps from one distinct value in the index to the next."""
    condition = "status = 'waiting'" if waiting else "audience IS NOT NULL AND status <> 'waiting'"
    statement = f"""
        WITH RECURSIVE found(key) AS (
            SELECT min(audience) FROM sayso_calls WHERE {condition}
            UNION ALL
            SELECT (SELECT min(audience) FROM sayso_calls WHERE {condition} AND audience > key)
            FROM found WHERE key IS NOT NULL
        )
        SELECT key FROM found WHERE key IS NOT NULL"""
    return [row[0] for row in database.read(statement)]


def calls_for(
    database: Database,
    keys: Sequence[str],
    *,
    waiting: bool,
    before: str | None,
    limit: int,
    not_from: str = "",
    status: str | None = None,
) -> list[Listed]:
    """The waiting calls of these audiences, or those that no longer wait."""
    chosen = f"""
        SELECT id FROM unnest(%(keys)s::text[]) AS wanted(key), LATERAL (
            SELECT id FROM sayso_calls
            WHERE audience = key COLLATE "C" AND status {"=" if waiting else "<>"} 'waiting'
            AND id < %(before)s AND requester <> %(not_from)s {"AND status = %(status)s" if status else ""}
            ORDER BY id DESC LIMIT %(limit)s
        ) AS newest ORDER BY id DESC LIMIT %(limit)s"""
    parameters = {"keys": list(keys), "before": before or _NEWEST, "limit": limit, "not_from": not_from}
    return _listed(database, chosen, parameters | {"status": status})


def calls_of(
    database: Database, requester: str, keys: Sequence[str], *, waiting: bool, before: str | None, limit: int
) -> list[Listed]:
    chosen = f"""
        SELECT id FROM sayso_calls WHERE requester = %(requester)s AND status {"=" if waiting else "<>"} 'waiting'
        AND audience = ANY(%(keys)s) AND id < %(before)s ORDER BY id DESC LIMIT %(limit)s"""
    parameters = {"requester": requester, "keys": list(keys), "before": before or _NEWEST, "limit": limit}
    return _listed(database, chosen, parameters) if keys else []


def calls_where(database: Database, *, before: str | None, limit: int, **equal: str | None) -> list[Listed]:
    """Takes columns with the values that they must have; None leaves one out. `run` takes in its sub-agents."""
    equal = {column: value for column, value in equal.items() if value is not None}
    conditions = "".join(" AND " + _CONDITIONS.get(column, f"{column} = %({column})s") for column in equal)
    chosen = f"SELECT id FROM sayso_calls WHERE id < %(before)s{conditions} ORDER BY id DESC LIMIT %(limit)s"
    return _listed(database, chosen, {**equal, "before": before or _NEWEST, "limit": limit})


def newest(limit: int, *pages: list[Listed]) -> list[Listed]:
    rows = {row.call.id: row for page in pages for row in page}
    return [rows[call_id] for call_id in sorted(rows, reverse=True)[:limit]]


def _listed(database: Database, chosen: str, parameters: dict[str, Any]) -> list[Listed]:
    statement = f"""
        SELECT json_build_object(
            'call', c, 'agent', r.agent, 'requester', r.requester, 'channel', r.channel, 'origin', r.origin,
            'key', r.key, 'revision', r.revision,
            'version', (SELECT v FROM sayso_versions v WHERE v.call_id = c.id AND v.number = c.version),
            'decisions', ARRAY(SELECT d FROM sayso_decisions d WHERE d.call_id = c.id ORDER BY d.created_at, d.id)
        )::text
        FROM sayso_calls c JOIN sayso_runs r ON r.id = c.run_id
        WHERE c.id = ANY(ARRAY({chosen})) ORDER BY c.id DESC"""
    return [adapter(Listed).validate_json(row[0]) for row in database.read(statement, parameters)]
