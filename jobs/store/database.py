"""Connections to Postgres. None is held for longer than one statement or one short transaction."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from pydantic import TypeAdapter

from sayso.agent.errors import SaysoError
from sayso.jobs.store.lane import Lane, Row
from sayso.jobs.store.right_of_way import RightOfWay

T = TypeVar("T")
_POOLED, _IN_LANE = 4, 6
_TIMEOUTS: dict[str, Any] = {"connect_timeout": 2, "tcp_user_timeout": 10_000, "keepalives_idle": 10}


class StoreUnavailable(SaysoError):
    """Postgres could not be reached. A write that raised this may or may not have been committed."""


class Database:
    def __init__(self, url: str) -> None:
        self.engine = sa.create_engine(
            sa.make_url(url).set(drivername="postgresql+psycopg"),
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            pool_size=_POOLED,
            max_overflow=0,
            pool_timeout=10,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args=_TIMEOUTS | {"prepare_threshold": None},
        )
        self.right_of_way = RightOfWay()
        options = self.engine.dialect.create_connect_args(self.engine.url)[1]
        self._lane = Lane(_TIMEOUTS | {name: options[name] for name in options if name != "context"}, _IN_LANE)

    def close(self) -> None:
        self.engine.dispose()
        self._lane.close()

    def quick_write(self, statement: str, parameters: Mapping[str, Any]) -> list[Row]:
        self.right_of_way.before_statement()
        try:
            return self._lane.run(statement, parameters)
        except psycopg.OperationalError as error:
            raise _unavailable(error) from None
        finally:
            self.right_of_way.after_statement()

    def quick_read(self, statement: str, parameters: Mapping[str, Any]) -> list[Any]:
        try:
            return self.quick_write(statement, parameters)
        except StoreUnavailable:
            return self.quick_write(statement, parameters)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            raise _unavailable(error) from None

    @contextmanager
    def transaction(self, isolation: str = "READ COMMITTED") -> Iterator[sa.Connection]:
        with self.connect() as connection, connection.execution_options(isolation_level=isolation).begin():
            yield connection

    def write(self, statement: str | sa.Executable, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        with self.connect() as connection:
            return execute(connection, statement, parameters)

    def read(self, statement: str | sa.Executable, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """Tries twice, since the first use after a restart of Postgres finds a dead connection."""
        try:
            return self.write(statement, parameters)
        except StoreUnavailable:
            return self.write(statement, parameters)

    def stream(self, statement: str, parameters: Mapping[str, Any] | None = None) -> Iterator[Any]:
        """Reads any number of rows in constant memory, all as of one moment."""
        with self.transaction() as connection:
            yield from connection.execution_options(yield_per=200).exec_driver_sql(statement, parameters)

    def records(self, record: type[T], statement: sa.Executable) -> list[T]:
        return as_records(record, self.read(statement))


def execute(
    connection: sa.Connection, statement: str | sa.Executable, parameters: Mapping[str, Any] | None = None
) -> list[Any]:
    if isinstance(statement, str):
        result = connection.exec_driver_sql(statement, parameters)
    else:
        result = connection.execute(statement, parameters)
    return list(result) if result.returns_rows else []


def as_records(record: type[T], rows: Sequence[Any]) -> list[T]:
    return [adapter(record).validate_python(row._asdict()) for row in rows]


def adapter(record: type[T]) -> TypeAdapter[T]:
    return _adapter(record)  # type: ignore[arg-type]


@cache
def _adapter(record: Any) -> TypeAdapter[Any]:
    return TypeAdapter(record)


def _unavailable(error: Exception) -> StoreUnavailable:
    cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    return StoreUnavailable(f"Postgres is not available ({cause}).")
