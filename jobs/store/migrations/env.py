"""Alembic's entry point. `migrate` supplies the connection and the transaction."""

from alembic import context

from sayso.jobs.store.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
