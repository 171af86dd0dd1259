"""From stored rows to what clients see."""

from sayso.api import models
from sayso.jobs.schedule import expires_at
from sayso.jobs.store.lists import Listed
from sayso.jobs.transitions import TAMPERED


def call_view(row: Listed) -> models.Call:
    call = row.call
    version = None if call.status == "refused" and (call.output or "").startswith(TAMPERED) else row.version
    terms = version.terms if version and version.asked else None
    return models.Call(
        id=call.id,
        run=call.run_id,
        agent=row.agent,
        requester=call.requester,
        status=call.status,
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
        expires_at=expires_at(version) if version and call.status == "waiting" else None,
    )
