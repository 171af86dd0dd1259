"""Seals a person's decision, and counts approvals."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sayso.agent.definition import Agent
from sayso.agent.encoding import Args, storable
from sayso.agent.errors import InvalidArguments
from sayso.agent.terms import Terms
from sayso.jobs import grants, timers
from sayso.jobs.authority import Conflict, NotAllowed
from sayso.jobs.clearance import votes
from sayso.jobs.grants import GrantRequest
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.store.records import Call, Decision, Verdict, Version, new_id
from sayso.jobs.store.state import RunState


@dataclass(frozen=True, kw_only=True)
class Request:
    call_id: str
    digest: str
    verdict: Verdict
    text: str = ""
    """The reason, or the response."""
    changes: Args = field(default_factory=dict)
    """For an edit, the arguments that were touched. For an answer, its values."""
    grant: GrantRequest | None = None
    has_seen: Callable[[Version], bool] = lambda _: True
    """Whether the person has had all of this version's arguments in front of them."""


@dataclass(frozen=True)
class Standing:
    """A call that this person may decide in this way, as things stand."""

    state: RunState
    call: Call
    version: Version
    terms: Terms
    via: tuple[str, ...]


def record(
    runtime: Runtime, person: Person, found: Standing, verdict: Verdict, text: str, carries: bool = False
) -> Decision:
    state, version = found.state, found.version
    decision = Decision(
        id=new_id("decision"),
        call_id=found.call.id,
        digest=version.digest,
        verdict=verdict,
        person=person.id,
        name=storable(person.name),
        via=found.via,
        requester=state.run.requester,
        text=text,
        carries=carries,
        created_at=state.now,
    )
    state.decisions.append(runtime.keys.seal(decision))
    facts = {"verdict": verdict, "digest": version.digest, "rule": found.terms.rule}
    state.record("decision.made", found.call, person.id, **facts, reason=text if text and verdict != "edit" else None)
    state.redraw(found.call)
    return decision


def approve(runtime: Runtime, person: Person, request: Request, found: Standing, text: str) -> None:
    """Counts to the quorum that the card shows. If today's is higher, the resume job says so and asks again."""
    state, call, version = found.state, found.call, found.version
    assert version.terms
    quorum = version.terms.quorum
    voters = [vote.person for vote in votes(found.terms, version, state.decisions_on(version))]
    if request.verdict == "approve" and person.id in voters:
        raise Conflict(f"You have already approved this call. It has {len(voters)} of {quorum} approvals.")
    carries = request.verdict == "break_glass" or len(voters) + 1 >= quorum
    decision = record(runtime, person, found, request.verdict, text, carries)
    if request.grant:
        _check_grant(request.grant, version, found.terms)
        grants.give(state, runtime.keys, call, version, decision, request.grant)
    if request.verdict == "break_glass":
        _announce_break_glass(runtime.agents.get(state.run.agent), found, decision)
    if carries:
        call.status, call.note = "approved", None
        state.record("call.approved", call, person.id, digest=version.digest)


def _check_grant(request: GrantRequest, version: Version, terms: Terms) -> None:
    if not terms.grants or terms != version.terms:
        raise NotAllowed("The rule for this call does not offer grants.")
    if (request.seconds or 0) > terms.grants or (request.seconds is not None and request.seconds <= 0):
        raise InvalidArguments({"seconds": "the rule does not allow a grant of that length"})
    if not 1 <= request.uses <= grants.MOST_USES:
        raise InvalidArguments({"uses": f"must be from 1 to {grants.MOST_USES:,}"})
    if unknown := set(request.arguments) - version.args.keys():
        raise InvalidArguments({"arguments": f"the call has no argument {min(unknown)}"})


def _announce_break_glass(agent: Agent | None, found: Standing, decision: Decision) -> None:
    state, call = found.state, found.call
    text = f"Break-glass: {decision.name} approved {call.tool} alone, outside its rule. Reason: {decision.text}"
    timers.announce(state, call, text, found.terms.approvers)
    if agent and agent.channel and agent.channel != call.card_channel:
        state.post("notice", text, call_id=call.id, channel=agent.channel, thread_ts=None)
