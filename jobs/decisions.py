"""The one function that takes every decision, whichever door it came through."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from sayso.agent import limits
from sayso.agent.definition import Agent
from sayso.agent.encoding import Args, encode, encode_sorted, storable
from sayso.agent.errors import CallRefused, InvalidArguments, SaysoError
from sayso.agent.prepare import check
from sayso.agent.terms import Terms
from sayso.jobs import grants, results, timers, transitions
from sayso.jobs.admission import require_approvers
from sayso.jobs.authority import Conflict, NotAllowed, authorize, require_member, terms_now
from sayso.jobs.clearance import intact_version, votes
from sayso.jobs.grants import GrantRequest
from sayso.jobs.handle import RunHandle
from sayso.jobs.revision import terms_for
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.seals import Tampered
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
    """For an edit, the arguments that were touched."""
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


def decide(runtime: Runtime, person: Person, request: Request) -> RunState:
    """Raises NotFound, NotAllowed, Conflict, InvalidArguments or LookupFailed, each with words for the person."""
    handle = RunHandle.open(runtime, request.call_id)
    _consider(handle, person, request, partial(_apply, runtime, person, request))
    return handle.state


def standing(runtime: Runtime, person: Person, request: Request) -> Standing:
    """Makes every check of `decide` and decides nothing, for opening a form."""
    handle = RunHandle.open(runtime, request.call_id)
    found = _check(runtime, handle.state.fork(runtime.store.now()), person, request)
    return found if isinstance(found, Standing) else _consider(handle, person, request, lambda _: None)


def cancel_run(runtime: Runtime, run_or_call_id: str, actor: str, person: Person | None = None) -> RunState:
    """A person must be the requester or an approver. Without one, the caller has been authorised another way."""
    handle = RunHandle.open(runtime, run_or_call_id)
    run, agent = handle.state.run, runtime.agents.get(handle.state.run.agent)
    if person:
        require_member(person, "stop a run")
        if person.id != run.requester and not (agent and person.among(agent.all_approvers)):
            refusal = NotAllowed("Only the person who asked, or an approver, can stop a run.")
            handle.change(lambda state: state.record("cancel.refused", actor=actor, why=str(refusal)))
            raise refusal

    def cancel(state: RunState) -> None:
        if state.ended:
            raise Conflict(f"That run has already ended: it is {state.run.status}.")
        running = [call.tool for call in state.turn_calls() if call.status == "running"]
        rest = f" {', '.join(running)} had already started, and cannot be called back." if running else ""
        transitions.end_run(state, "cancelled", f"{person.name if person else actor} stopped this run.{rest}", actor)

    handle.change(cancel)
    return handle.state


def _consider(handle: RunHandle, person: Person, request: Request, act: Callable[[Standing], None]) -> Standing:
    """A refusal is committed, with its event, before it is raised."""

    def transition(state: RunState) -> Standing | SaysoError:
        found = _check(handle.runtime, state, person, request)
        if isinstance(found, Standing):
            act(found)
        return found

    found = handle.change(transition)
    if isinstance(found, SaysoError):
        raise found
    return found


def _check(runtime: Runtime, state: RunState, person: Person, request: Request) -> Standing | SaysoError:
    call = state.calls[request.call_id]
    if timers.expire_if_due(state, call) or call.status != "waiting":
        state.redraw(call)
        return Conflict(_already(state, call))
    try:
        version = intact_version(runtime.keys, state, call)
        terms = terms_now(runtime.agents.get(state.run.agent), state, version)
        via = authorize(state, version, terms, person, request.verdict)
    except Tampered as error:
        transitions.refuse_tampered(state, call, str(error))
        return Conflict(f"The call was refused, and nothing ran: {error}.")
    except NotAllowed as error:
        state.record("decision.refused", call, person.id, verdict=request.verdict, why=str(error))
        return error
    if request.verdict != "withdraw" and (request.digest != version.digest or call.preparing):
        state.redraw(call)
        return Conflict("The call has changed since you saw it, so nothing was decided. Look at the card again.")
    return Standing(state, call, version, terms, via)


def _apply(runtime: Runtime, person: Person, request: Request, found: Standing) -> None:
    state, call, version = found.state, found.call, found.version
    text = storable(request.text.strip())
    if len(text) > limits.REASON_CHARACTERS:
        raise InvalidArguments({"": f"the text is longer than the limit of {limits.REASON_CHARACTERS:,} characters"})
    if not text and request.verdict in ("respond", "break_glass"):
        raise InvalidArguments({"": f"`{request.verdict}` needs some text"})
    if request.verdict == "edit":
        _edit(runtime, person, request, found)
        return
    if request.verdict in ("approve", "break_glass"):
        if not request.has_seen(version):
            raise Conflict("The arguments do not fit on the card. Use Review to read them, and approve there.")
        _approve(runtime, person, request, found, text)
        return
    decision = _record(runtime, person, found, request.verdict, text)
    if request.verdict == "deny":
        transitions.end_call(state, call, "denied", results.denial(state.run.denial, call, decision), person.id)
    elif request.verdict == "respond":
        response = f"{call.tool} was not run. {results.named(decision)} answered in its place: {text}"
        transitions.end_call(state, call, "denied", response, person.id)
    else:
        transitions.end_call(state, call, "cancelled", f"{results.named(decision)} withdrew the request.", person.id)


def _record(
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


def _approve(runtime: Runtime, person: Person, request: Request, found: Standing, text: str) -> None:
    """Counts to the quorum that the card shows. If today's is higher, the resume job says so and asks again."""
    state, call, version = found.state, found.call, found.version
    assert version.terms
    quorum = version.terms.quorum
    voters = [vote.person for vote in votes(found.terms, version, state.decisions_on(version))]
    if request.verdict == "approve" and person.id in voters:
        raise Conflict(f"You have already approved this call. It has {len(voters)} of {quorum} approvals.")
    carries = request.verdict == "break_glass" or len(voters) + 1 >= quorum
    decision = _record(runtime, person, found, request.verdict, text, carries)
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


def _edit(runtime: Runtime, person: Person, request: Request, found: Standing) -> None:
    state, call, version = found.state, found.call, found.version
    agent = runtime.agents.get(state.run.agent)
    if agent is None or (tool := agent.tools.get(call.tool)) is None:
        raise Conflict("The tool no longer exists, so the call cannot be edited. You can deny it.")
    if call.version >= limits.VERSIONS_PER_CALL:
        raise Conflict(f"The call has changed {limits.VERSIONS_PER_CALL} times, which is the limit.")
    submitted = version.args | request.changes
    try:
        plan = check(agent, tool, submitted, state.run.requester)
        terms = terms_for(plan, version)
        assert terms
        require_approvers(runtime, terms, state.run.requester)
    except CallRefused as error:
        raise InvalidArguments({"": runtime.executor.safe(str(error))}) from None
    changed = results.changed_names(version.args, plan.args)
    if locked := [name for name in changed if name in request.changes and not found.terms.may_edit(name)]:
        raise InvalidArguments(dict.fromkeys(locked, "the rule does not let this argument be edited"))
    if not changed:
        raise InvalidArguments({"": "Nothing was changed. To run the call as it is, approve it on the card."})
    _record(runtime, person, found, "edit", encode(submitted) if tool.prepared_by_worker else "")
    if tool.prepared_by_worker:
        call.preparing, call.note = True, None
        return
    as_submitted = encode_sorted(plan.args) == encode_sorted(submitted) or plan.args == submitted
    why = None if as_submitted else "Validation changed what was submitted, so it needs a fresh look."
    edited = transitions.add_version(state, runtime.keys, call, plan, terms, author=person.id, why=why)
    transitions.show_card(state, call, terms, agent.channel)
    if as_submitted and request.has_seen(version):
        try:
            via = authorize(state, edited, terms, person, "approve")
        except NotAllowed:
            return
        _approve(runtime, person, replace(request, verdict="approve"), Standing(state, call, edited, terms, via), "")


def _already(state: RunState, call: Call) -> str:
    if call.status == "expired":
        return "This call expired before it was decided, so nothing ran."
    version = state.version(call)
    decisions = [made for made in state.decisions_on(version) if made.verdict != "edit"] if version else []
    if not decisions or call.status == "refused":
        return f"This call is no longer waiting: it is {call.status}."
    verbs = {"deny": "denied", "respond": "answered", "withdraw": "withdrew"}
    if verb := verbs.get(decisions[-1].verdict):
        return f"{results.named(decisions[-1])} already {verb} this call."
    return f"{' and '.join(map(results.named, decisions))} already approved this call. Its status is {call.status}."
