"""The schema. Columns follow the record classes; keys and indexes are stated here.

There are no foreign keys: one statement writes a run with the rows under it, and one removes them.
"""

import types
from dataclasses import fields
from datetime import datetime
from typing import Any, Literal, Union, get_args, get_origin

import sqlalchemy as sa

from sayso.jobs.store import records

metadata = sa.MetaData()

# Byte order makes ids sort alike on every server, and compare quickly.
_TEXT = sa.Text(collation="C")
_TYPES: dict[Any, sa.types.TypeEngine[Any]] = {
    str: _TEXT,
    Literal: _TEXT,
    int: sa.Integer(),
    bool: sa.Boolean(),
    datetime: sa.DateTime(timezone=True),
    tuple: sa.JSON(),
}


def _table(name: str, record: Any, *schema: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(f"sayso_{name}", metadata, *(_column(field.name, field.type) for field in fields(record)), *schema)


def _column(name: str, hint: Any) -> sa.Column[Any]:
    if name == "skip_to":
        return sa.Column(name, sa.BigInteger)
    nullable = get_origin(hint) in (Union, types.UnionType)
    hint = get_args(hint)[0] if nullable else hint
    return sa.Column(name, _TYPES[get_origin(hint) or hint], nullable=nullable)


def _index(name: str, *columns: str, where: str | None = None, **options: Any) -> sa.Index:
    return sa.Index(f"sayso_{name}", *columns, postgresql_where=sa.text(where) if where else None, **options)


runs = _table(
    "runs",
    records.Run,
    sa.PrimaryKeyConstraint("id"),
    _index("one_run_per_request", "key", unique=True),
    _index("one_active_run_per_thread", "thread", unique=True, where="status IN ('running', 'waiting')"),
    _index("queued_runs", "thread", "id", where="status = 'queued'"),
    _index("runs_by_token", "token_id", "id", where="token_id IS NOT NULL"),
    _index("runs_under_root", "root", where="root IS NOT NULL"),
    _index("unfinished_runs", "requester", where="ended_at IS NULL"),
)
calls = _table(
    "calls",
    records.Call,
    sa.PrimaryKeyConstraint("id"),
    _index("calls_of_run", "run_id"),
    _index("like_calls", "thread", "likeness"),
    _index("like_edited_calls", "thread", "edited_likeness", where="edited_likeness IS NOT NULL"),
    _index("calls_by_token", "token_id", "id", where="token_id IS NOT NULL"),
    _index("calls_by_token_and_status", "token_id", "status", "id", where="token_id IS NOT NULL"),
    _index("client_calls", "tool", "status", "id", where="kind = 'client'"),
    _index("calls_by_event", "event", where="status = 'waiting' AND event IS NOT NULL"),
    _index("waiting_calls", "audience", "id", where="status = 'waiting'"),
    _index("open_calls", "status", "id", where="status IN ('waiting', 'approved', 'running', 'unknown')"),
    _index("decided_calls", "audience", "id", where="audience IS NOT NULL AND status <> 'waiting'"),
    _index("calls_by_requester", "requester", "id"),
    _index("waiting_calls_by_requester", "requester", "id", where="status = 'waiting'"),
)
versions = _table("versions", records.Version, sa.PrimaryKeyConstraint("call_id", "number"))
decisions = _table("decisions", records.Decision, sa.PrimaryKeyConstraint("call_id", "id"))
events = _table(
    "events",
    records.Event,
    sa.PrimaryKeyConstraint("run_id", "number"),
    _index("events_by_time", "created_at", postgresql_using="brin"),
)
transcript = _table(
    "transcript",
    records.TranscriptRow,
    sa.Column("number", sa.BigInteger, sa.Identity()),
    sa.PrimaryKeyConstraint("thread", "number"),
    _index("trims", "thread", "skip_to", where="skip_to IS NOT NULL"),
)
outbox = _table("outbox", records.Letter, sa.PrimaryKeyConstraint("run_id", "id"))
tasks = _table(
    "tasks",
    records.Task,
    sa.PrimaryKeyConstraint("run_id", "id"),
    _index("due_tasks", "job", "due_at"),
)
grants = _table(
    "grants",
    records.Grant,
    sa.PrimaryKeyConstraint("id"),
    _index("grants_by_holder", "requester", "tool", "expires_at"),
)
freezes = _table("freezes", records.Freeze, sa.PrimaryKeyConstraint("id"))
signals = _table(
    "signals", records.Signal, sa.PrimaryKeyConstraint("id"), _index("signals_by_name", "name", "created_at")
)
tokens = _table("tokens", records.Token, sa.PrimaryKeyConstraint("id"), _index("tokens_by_hash", "hash", unique=True))
webhooks = _table(
    "webhooks",
    records.Webhook,
    sa.PrimaryKeyConstraint("run_id", "number", "endpoint"),
    _index("due_webhooks", "endpoint", "due_at", where="due_at IS NOT NULL"),
)
