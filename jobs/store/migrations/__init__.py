"""Brings a database to the schema that this release uses, and tells whether it is there."""

from pathlib import Path

from sayso.agent.errors import SetupError
from sayso.jobs.store.database import Database

VERSION_TABLE = "sayso_schema"
_FOLDER = Path(__file__).parent
REVISIONS = sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))
_LOCK = 0x5A_150


def revision(database: Database) -> str | None:
    if database.read(f"SELECT to_regclass('{VERSION_TABLE}')")[0][0] is None:
        return None
    return next((row[0] for row in database.read(f"SELECT version_num FROM {VERSION_TABLE}")), None)


def require_current(database: Database) -> None:
    if _known_revision(database) != REVISIONS[-1]:
        raise SetupError(["the database is not up to date; run `sayso migrate`"])


def migrate(database: Database) -> None:
    """Safe to run from several machines at once."""
    from alembic import command, config  # slow to load, and the web and worker processes never need it

    _known_revision(database)
    with database.transaction() as connection:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(settings, "head")


def _known_revision(database: Database) -> str | None:
    found = revision(database)
    if found is not None and found not in REVISIONS:
        raise SetupError([f"the database's schema ({found}) is newer than this release knows; upgrade Sayso"])
    return found
