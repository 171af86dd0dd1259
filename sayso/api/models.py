"""What the API, its client and the command line exchange."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from sayso.jobs.store.records import CallStatus, Verdict


class Decision(BaseModel):
    decision: Verdict
    person: str
    name: str
    reason: str | None
    digest: str
    at: datetime


class Call(BaseModel):
    id: str
    run: str
    agent: str
    requester: str
    status: CallStatus
    tool: str
    args: dict[str, Any] | None = Field(description="The final arguments, after any edit.")
    digest: str | None = Field(description="What a decision must name.")
    version: int
    preview: str | None
    rule: str | None
    approvers: list[str]
    quorum: int
    decisions: list[Decision]
    result: str | None = Field(description="The result, the error, or the reason that the call did not run.")
    note: str | None = Field(description="Why it asks again, or why nothing is happening.")
    created_at: datetime
    expires_at: datetime | None
