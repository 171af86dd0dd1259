"""From stored rows to what clients see."""

import json
from typing import Any

from sayso.api import models
from sayso.jobs.clearance import approvals, verify_version
from sayso.jobs.schedule import expires_at
from sayso.jobs.seals import KeyMissing, Keys, Tampered, identity
from sayso.jobs.store.lists import Listed
from sayso.jobs.store.records import Event, Run
from sayso.jobs.transitions import TAMPERED
from sayso.jobs.webhooks import client_key


def run_view(run: Run) -> models.Run:
    shared = {name: getattr(run, name) for name in ("id", "agent", "status", "requester", "channel", "output")}
    return models.Run(
        **shared,
        key=client_key(run.key, run.token_id),
        thread=run.thread_ts,
        input=run.input,
        created_at=run.created_at,
        ended_at=run.ended_at,
    )


def event_view(event: Event) -> models.Event:
    facts: dict[str, Any] = {
        "call": event.call_id,
        "tool": event.tool,
        "actor": event.actor,
        "data": json.loads(event.data),
    }
    return models.Event(id=event.number, type=event.kind, run=event.run_id, at=event.created_at, **facts)


def call_view(row: Listed, keys: Keys | None = None) -> models.Call:
    """With the keys, arguments are given only if they are as Sayso stored them, since a client may act on them."""
    call = row.call
    is_sound = not (call.output or "").startswith(TAMPERED) if call.status == "refused" else _is_sound(row, keys)
    version = row.version if is_sound else None
    terms = version.terms if version and version.asked else None
    return models.Call(
        id=call.id,
        run=call.run_id,
        agent=row.agent,
        key=client_key(row.key, call.token_id) if call.kind == "outside" else None,
        requester=row.requester,
        status=call.status,
        waits_for=call.waits_for,
        event=call.event,
        tool=call.tool,
        args=version.args if version else None,
        digest=version.digest if version else None,
        version=call.version,
        preview=version.preview if version else None,
        rule=version.rule if version else None,
        approvers=list(terms.approvers + (terms.escalate_to if call.escalated else ())) if terms else [],
        quorum=terms.quorum if terms else 0,
        decisions=[
            models.Decision(
                decision=made.verdict,
                person=made.person,
                name=made.name,
                reason=made.text if made.text and made.verdict != "edit" else None,
                digest=made.digest,
                at=made.created_at,
            )
            for made in row.decisions
        ],
        result=call.output,
        note=call.note or (version.why if version else None),
        created_at=call.created_at,
        ended_at=call.ended_at,
        expires_at=call.deadline or expires_at(version) if version and call.status == "waiting" else None,
    )


def _is_sound(row: Listed, keys: Keys | None) -> bool:
    call = row.call
    if keys is None or row.version is None or not call.is_open:
        return True
    try:
        verify_version(keys, row.version, call, identity(call.run_id, row))
        if call.waits_for == "client":
            approvals(keys, call, row.version, row.decisions)
    except (Tampered, KeyMissing):
        return False
    return True
