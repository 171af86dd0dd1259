"""What the API, its client and the command line exchange."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from sayso.agent import limits
from sayso.agent.tool import NAME
from sayso.jobs.store.records import CallStatus, RunStatus, Verdict, WaitsFor

T = TypeVar("T")
END_OF_STREAM = ": the run has ended"
ID = r"^(run|call)_[0-9a-f]{24}$"
Line = Annotated[str, Field(min_length=1, max_length=300, pattern=r"^[^\x00-\x1f]+$")]
Channel = Annotated[str, Field(pattern=r"^[CG][A-Z0-9_]{1,40}$", description="A channel's id.")]
Seconds = Annotated[float, Field(gt=0, le=365 * 86_400)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class ClientTool(Body):
    name: str = Field(pattern=f"^{NAME}$")
    description: str = ""
    parameters: dict[str, Any] = {"type": "object"}
    """A JSON Schema for the arguments."""
    result: dict[str, Any] | None = None
    """A JSON Schema for the result."""
    timeout: Seconds = 86_400


class NewRun(Body):
    agent: Line | None = None
    """The first listed unless set."""
    input: str = Field(min_length=1, max_length=limits.INPUT_CHARACTERS)
    channel: Channel | None = None
    key: Line | None = None
    """The same token and key give the same run. The `Idempotency-Key` header does as well."""
    follows: str | None = Field(None, pattern=ID)
    """An earlier run, whose conversation this one continues."""
    tools: list[ClientTool] = Field([], max_length=limits.CLIENT_TOOLS)
    denial: str | None = Field(None, max_length=limits.REASON_CHARACTERS)
    """Replaces the words that tell the model of a denial, for this run."""


class NewCall(Body):
    model_config = ConfigDict(serialize_by_alias=True)

    agent: Line | None = None
    channel: Channel | None = None
    key: Line
    """The same token and key give the same call."""
    tool: Line
    args: dict[str, Any] = {}
    args_schema: dict[str, Any] | None = Field(None, alias="schema")
    """A JSON Schema for the arguments. Without one, Edit is not offered."""
    explanation: str = ""
    """Shown on the card as the model's claim."""


class Claim(Body):
    tool: Line
    args: dict[str, Any] = {}
    timeout: Seconds = 600
    """With no result in this time, the outcome is unknown."""


class Result(Body):
    """Give exactly one of these."""

    result: Any = None
    error: str | None = None
    unknown: str | None = None
    """Why you cannot tell whether it took effect."""


class NewDecision(Body):
    decision: Literal[
        "approve", "edit", "deny", "respond", "break_glass", "withdraw", "answer", "happened", "did_not", "run_again"
    ]
    digest: Line
    reason: str = ""
    """For `respond`, the response."""
    args: dict[str, Any] = {}
    """For `edit`, the arguments to change. For `answer`, the values: `answer`, or a form's fields."""


class NewEvent(Body):
    name: Line
    payload: Any = None
    run: str | None = Field(None, pattern=ID)
    """Only for this run's calls."""
    key: Line | None = None
    """The same token and key post one event."""


class PostedEvent(BaseModel):
    released: list[str] = Field(description="The calls that were waiting for it. If none was, it is kept for a week.")


class Problem(BaseModel):
    error: str
    fields: dict[str, str] = {}


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it as `cursor` for the next page.")


class Run(BaseModel):
    id: str
    key: str | None
    agent: str
    status: RunStatus
    requester: str
    channel: str | None
    thread: str | None
    input: str
    output: str | None
    created_at: datetime
    ended_at: datetime | None


class Event(BaseModel):
    id: int
    type: str
    run: str
    call: str | None
    tool: str | None
    actor: str | None
    data: dict[str, Any]
    at: datetime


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
    key: str | None
    status: CallStatus
    waits_for: WaitsFor | None
    event: str | None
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
    ended_at: datetime | None
