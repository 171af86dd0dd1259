"""`sayso audit`."""

import csv
import json
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated

import typer

from sayso.agent.durations import seconds
from sayso.agent.errors import SaysoError

app = typer.Typer(help="Export and verify the record.", no_args_is_help=True)
_WHEN = "A date or time in ISO 8601 (UTC unless it says otherwise), or an age such as 7d."


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


@app.command()
def export(
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.JSONL,
    since: Annotated[str | None, typer.Option(help=_WHEN)] = None,
    until: Annotated[str | None, typer.Option(help="The same; this moment itself is left out.")] = None,
    person: Annotated[str | None, typer.Option(help="A Slack user id: what they asked for or decided on.")] = None,
    tool: str | None = None,
) -> None:
    """Print what was shown, who decided under which rule, and what happened: one event a line, oldest first."""
    from sayso.assembly import open_database
    from sayso.jobs import audit

    rows = audit.export(open_database(), since=_moment(since), until=_moment(until), person=person, tool=tool)
    if form is Format.JSONL:
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        writer = csv.writer(sys.stdout)
        writer.writerow(audit.COLUMNS)
        writer.writerows(map(_cell, row.values()) for row in rows)


@app.command()
def verify() -> None:
    """Check every run's chain of events against the key. Exits 1, naming each run whose record was changed."""
    from sayso.assembly import RECORD, assemble
    from sayso.jobs import audit

    runtime = assemble(*RECORD).runtime
    runs = broken = 0
    for run_id, fault in audit.verify(runtime.store.database, runtime.keys):
        runs, broken = runs + 1, broken + bool(fault)
        if fault:
            print(f"{run_id}: {fault}")
    if broken:
        raise SaysoError(f"The records of {broken:,} of {runs:,} runs do not verify.")
    print(f"The records of all {runs:,} runs are intact.")


def _moment(text: str | None) -> datetime | None:
    if text is None:
        return None
    with suppress(ValueError):
        return datetime.now(UTC) - timedelta(seconds=seconds(text))
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise SaysoError(f"{text!r} is not a time. Write 2027-01-31, 2027-01-31T14:00+01:00 or 7d.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula, so such a cell starts with an apostrophe."""
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r", "'")) else text
