"""Reads the record: every event, with what was shown and what came of it, and whether all of it is as written."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from sayso.agent.digest import digest_of
from sayso.jobs.seals import KeyMissing, Keys, Tampered, identity
from sayso.jobs.store.database import Database, adapter
from sayso.jobs.store.records import Event, Version

COLUMNS = (
    *("time", "run", "number", "event", "agent", "requester", "actor", "call", "tool"),
    *("rule", "verdict", "reason", "digest", "args", "preview", "terms", "output", "details"),
)
_JOINS = """
    LEFT JOIN sayso_versions v ON e.kind IN ('call.asked', 'call.allowed')
        AND v.call_id = e.call_id AND v.number::text = substring(e.data FROM '^."version":(\\d+)')
    LEFT JOIN sayso_calls c ON starts_with(e.data, '{"output"') AND c.id = e.call_id"""
_EXPORT = f"""
    SELECT e.created_at, e.run_id, e.number, e.kind, r.agent, r.requester, e.actor, e.call_id, e.tool,
        e.data, v.body, v.preview, v.terms_text, c.output
    FROM sayso_events e JOIN sayso_runs r ON r.id = e.run_id {_JOINS} WHERE true"""
_FILTERS = {
    "since": "e.created_at >= %(since)s",
    "until": "e.created_at < %(until)s",
    "tool": "e.tool = %(tool)s",
    "person": """(
        %(person)s IN (r.requester, e.actor)
        OR e.call_id IN (SELECT call_id FROM sayso_decisions WHERE person = %(person)s)
    )""",
}
_VERIFY = f"""
    SELECT r.id, r.agent, r.requester, r.channel, r.origin, r.event_count, r.last_seal,
        e.number, e.kind, e.call_id, e.tool, e.actor, e.data, e.created_at, e.seal,
        to_json(v)::text AS version, c.output
    FROM sayso_runs r LEFT JOIN sayso_events e ON r.id = e.run_id {_JOINS} ORDER BY r.id, e.number"""


def export(database: Database, **filters: datetime | str | None) -> Iterator[dict[str, Any]]:
    """A person's record holds their own runs, and every event of each call that they decided on."""
    filters = {name: value for name, value in filters.items() if value is not None}
    statement = " AND ".join([_EXPORT, *(_FILTERS[name] for name in filters)])
    for moment, *names, data, body, preview, terms, output in database.stream(
        f"{statement} ORDER BY e.created_at, e.run_id, e.number", filters
    ):
        details = json.loads(data)
        lifted = [details.pop(name, None) for name in ("rule", "verdict", "reason", "digest")]
        details.pop("output", None)
        shown = (body and json.loads(body)["args"], preview, terms and json.loads(terms))
        yield dict(zip(COLUMNS, (moment.isoformat(), *names, *lifted, *shown, output, details or None), strict=True))


def verify(database: Database, keys: Keys) -> Iterator[tuple[str, str | None]]:
    """Gives each run's id, with what is wrong with its record, if anything."""
    for run_id, rows in groupby(database.stream(_VERIFY), lambda row: row.id):
        try:
            _verify_chain(keys, rows)
        except (Tampered, KeyMissing) as error:
            yield run_id, str(error)
        else:
            yield run_id, None


def _verify_chain(keys: Keys, rows: Iterator[Any]) -> None:
    seal = ""
    for number, row in enumerate(rows, 1):
        if row.number != number:
            raise Tampered(f"event {number} is missing")
        facts = {name: getattr(row, name) for name in ("kind", "call_id", "tool", "actor", "data", "created_at")}
        try:
            keys.verify(Event(run_id=row.id, number=number, seal=row.seal, **facts), seal)
            _verify_references(keys, row)
        except Tampered as error:
            raise Tampered(f"event {number} ({row.kind!r}): {error}") from None
        seal = row.seal
    if (number, seal) != (row.event_count, row.last_seal):
        raise Tampered(f"the chain should have {row.event_count} events, and does not end as it should")


def _verify_references(keys: Keys, row: Any) -> None:
    """Events hold digests of arguments and results, so the rows that the export reads those from are checked too."""
    if row.kind == "run.started" and (row.actor, json.loads(row.data)["agent"]) != (row.requester, row.agent):
        raise Tampered("the run's agent or requester was changed")
    if row.kind in ("call.asked", "call.allowed"):
        version = row.version and adapter(Version).validate_json(row.version)
        if not version or not digest_of(version.body) == version.digest == json.loads(row.data)["digest"]:
            raise Tampered("the arguments that were shown were changed or removed")
        keys.verify(version, *identity(row.id, row))
    if row.data.startswith('{"output"') and digest_of(row.output or "")[:32] != json.loads(row.data)["output"]:
        raise Tampered("the call's result was changed or removed")
