import secrets
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from sayso.jobs.store.database import Database
from sayso.jobs.store.migrations import migrate
from sayso.local.servers import Postgres
from tests.harness.stack import Stack

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def new_database():
    """Gives the address of a new database on a real server: migrated, unless asked otherwise."""
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
        (server := Postgres(Path(folder))).start()
        root = server.url.rpartition("/")[0]

        def create(template="migrated", name=None):
            name = name or f"test_{secrets.token_hex(6)}"
            with psycopg.connect(server.url, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            return f"{root}/{name}"

        with closing(Database(create("template0", "migrated"))) as database:
            migrate(database)
        yield create
        server.stop()


@pytest.fixture(scope="module")
def stack(request, new_database, tmp_path_factory):
    """Runs the module's `agent`, for tests that disturb nothing."""
    with closing(Stack(new_database(), f"{request.module.__name__}:agent", tmp_path_factory.mktemp("stack"))) as shared:
        shared.start()
        yield shared


@pytest.fixture
def launch(request, new_database, tmp_path_factory):
    """Starts a stack that belongs to one test."""

    def start(app="agent", roles=("web", "worker"), database_url=None, **options):
        app = app if ":" in app or "." in app else f"{request.module.__name__}:{app}"
        own = Stack(database_url or new_database(), app, tmp_path_factory.mktemp("stack"), **options)
        stacks.callback(own.close)
        if roles:
            own.start(*roles)
        return own

    with ExitStack() as stacks:
        yield start
