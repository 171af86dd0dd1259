"""Connections for the few statements of every transition, which go to libpq directly with their plans kept.

SQLAlchemy's and psycopg's layers cost more than these statements do. Everything else goes through them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from queue import Empty, LifoQueue
from typing import Any

import psycopg
from psycopg import errors, pq

Row = list[bytes | None]
# One plan serves all values, and stays good as the tables grow from the size at which it was made.
_KEEP_PLANS = (
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off"
)
_WAIT_FOR_CONNECTION = 10


@dataclass
class _Link:
    connection: psycopg.Connection[Any]
    is_direct: bool
    prepared: dict[bytes, bytes] = field(default_factory=dict)


class Lane:
    def __init__(self, options: Mapping[str, Any], size: int) -> None:
        self._options, self._era = options, object()
        self._free: LifoQueue[tuple[object, _Link] | None] = LifoQueue()
        for _ in range(size):
            self._free.put(None)

    def run(self, statement: str, parameters: Mapping[str, str | bytes | float]) -> list[Row]:
        """Takes `%(name)s` parameters, and gives values in Postgres's text form. Raises psycopg's errors."""
        text, names = _numbered(statement)
        values = [value if isinstance(value := parameters[name], bytes) else str(value).encode() for name in names]
        try:
            slot = self._free.get(timeout=_WAIT_FOR_CONNECTION)
        except Empty:
            raise psycopg.OperationalError("every connection is busy") from None
        try:
            if slot and slot[0] is not self._era:
                slot[1].connection.close()
                slot = None
            slot = slot or (self._era, self._connect())
            result = _execute(slot[1], text, values)
        except psycopg.OperationalError:
            self._era = object()  # After a restart of Postgres the other connections are dead too.
            raise
        finally:
            self._free.put(slot)
        columns = range(result.nfields)
        return [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]

    def close(self) -> None:
        self._era = object()
        for slot in filter(None, self._free.queue):
            slot[1].connection.close()

    def _connect(self) -> _Link:
        """Behind PgBouncer, which reports a process id of its own, nothing may be kept in the session."""
        connection = psycopg.connect(**self._options, autocommit=True, client_encoding="utf8")
        is_direct = connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,)
        if is_direct:
            connection.execute(_KEEP_PLANS)
        return _Link(connection, is_direct)


def _execute(link: _Link, text: bytes, values: list[bytes]) -> pq.abc.PGresult:
    libpq = link.connection.pgconn
    if not link.is_direct:
        return _checked(libpq.exec_params(text, values))
    if text not in link.prepared:
        _checked(libpq.prepare(name := b"sayso_%d" % len(link.prepared), text))
        link.prepared[text] = name
    return _checked(libpq.exec_prepared(link.prepared[text], values))


def _checked(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status != pq.ExecStatus.FATAL_ERROR:
        return result
    state = result.error_field(pq.DiagnosticField.SQLSTATE)
    words = (result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or b"the connection was lost").decode(
        errors="replace"
    )
    raise errors.lookup(state.decode())(words) if state else psycopg.OperationalError(words)


@lru_cache(maxsize=1024)
def _numbered(statement: str) -> tuple[bytes, tuple[str, ...]]:
    names = tuple(dict.fromkeys(re.findall(r"%\((\w+)\)s", statement)))
    return (statement % {name: f"${number}" for number, name in enumerate(names, 1)}).encode(), names
