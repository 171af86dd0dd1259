"""A faulty definition or setting stops start-up, with every cause in one message."""

from contextlib import closing
from typing import Annotated

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import BaseModel, Field, SecretStr

from sayso import Agent, Ask, Context, Forbid
from sayso.jobs.store import migrations, tables
from sayso.jobs.store.database import Database

agent = Agent("ops", model="scripted", approvers="@sre")
faulty = Agent("ops", model="scripted", channel="#ops", model_options={"tools": [{"type": "web_search"}]})


class Login(BaseModel):
    password: SecretStr


@faulty.tool
def restart(service: str) -> str: ...


@faulty.tool
def connect(login: Login) -> str: ...


@faulty.tool(timeout="soon")
def untyped(service, *more: str) -> str: ...


@faulty.tool(rules=[Forbid(when="args.amount >"), Ask(approvers="U0A", quorum=2), Ask(expires="4 fortnights")])
def refund(amount: int) -> str: ...


@refund.preview
def refund_preview(order: str) -> str: ...


@pytest.mark.parametrize("role", ["web", "worker"])
def test_all_faults_are_reported_together(launch, role):
    stack = launch("faulty", roles=(), env={"SAYSO_SECRET_KEY": "short-key", "REDIS_URL": "", "PORT": "eighty"})
    finished = stack.cli(role)
    assert finished.code == 1
    for cause in [
        "SAYSO_SECRET_KEY: each key needs at least 32 characters",
        "REDIS_URL is not set",
        "PORT: Input should be a valid integer",
        "`approvers` is empty, so nobody could approve restart",
        "`channel` holds '#ops'",
        "tools that the provider runs cannot be gated",
        "tool `connect`: parameter `login` has a secret type",
        "tool `untyped`: parameter `service` has no type annotation",
        "tool `untyped`: parameter `more` must be one that can be passed by name",
        "tool `untyped`: `timeout`: 'soon' is not a duration",
        "tool `refund`: rule 1: `when` is not valid CEL",
        "tool `refund`: rule 2: `approvers` names too few people for a quorum of 2",
        "tool `refund`: rule 3: `expires`",
        "its preview function takes `order`",
    ]:
        assert cause in finished.err
    assert "short-key" not in finished.err


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"SAYSO_APP": "nowhere:agent"}, "importing nowhere from"),
        ({"SAYSO_APP": "json:loads"}, "neither an Agent nor a list"),
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "SLACK_BOT_TOKEN: Slack could not answer auth.test (invalid_auth)"),
        ({"DATABASE_URL": "mysql://host/db"}, "DATABASE_URL: it must start with postgres://"),
    ],
)
def test_a_bad_setting_is_named(launch, env, cause):
    finished = launch(roles=(), env=env).cli("web")
    assert (finished.code, cause in finished.err) == (1, True)


def test_an_empty_database_asks_for_migrate_which_several_machines_may_run_at_once(launch, new_database):
    stack = launch(roles=(), database_url=new_database("template0").replace("postgresql://", "postgres://"))
    assert "run `sayso migrate`" in stack.cli("worker").err
    assert [process.finish().code for process in [stack.spawn("migrate") for _ in range(3)]] == [0, 0, 0]
    stack.start()
    assert stack.ask().finish() == []


@pytest.mark.parametrize("command", ["worker", "web", "migrate"])
def test_a_newer_schema_is_refused(launch, command):
    stack = launch(roles=())
    stack.sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    assert "newer than this release knows" in stack.cli(command).err


def test_the_migrations_give_the_tables_that_the_code_declares(new_database):
    with closing(Database(new_database())) as database, database.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_the_schema_comes_from_the_signature_and_the_docstring():
    own = Agent("own", model="m", approvers="@sre")

    @own.tool
    def scale(schema: str, ctx: Context, replicas: Annotated[int, Field(le=50)] = 2) -> str:
        """Set the replicas.

        Args:
            schema: Which one.
        """
        return schema * replicas

    tool = own.tools["scale"]
    assert (tool.description, tool.schema["required"], scale("a", None)) == ("Set the replicas.", ["schema"], "aa")
    assert tool.schema["properties"] == {
        "schema": {"type": "string", "description": "Which one."},
        "replicas": {"type": "integer", "maximum": 50, "default": 2},
    }


def test_the_fingerprint_follows_the_code_and_not_its_comments_or_layout():
    def plain(n: int) -> int:
        return n + 1

    def commented():
        def plain(n: int) -> int:
            """Adds one."""
            return n + 1  # the next

        return plain

    def changed():
        def plain(n: int) -> int:
            return n + 2

        return plain

    def fingerprint(function, **options):
        (own := Agent("own")).tool(**options)(function)
        return own.tools["plain"].fingerprint

    assert fingerprint(plain) == fingerprint(commented()) != fingerprint(changed())
    assert fingerprint(plain, version=1) == fingerprint(changed(), version=1) != fingerprint(plain, version=2)
