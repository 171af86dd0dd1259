"""The one function that takes every decision, whichever door it came through."""

from collections.abc import Callable
from functools import partial

from sayso.agent import limits
from sayso.agent.encoding import storable
from sayso.agent.errors import InvalidArguments, SaysoError
from sayso.agent.execute import as_text
from sayso.agent.questions import read_answer
from sayso.jobs import results, settlement, timers, transitions
from sayso.jobs.authority import SETTLEMENTS, Conflict, NotAllowed, authorize, terms_now
from sayso.jobs.clearance import intact_version
from sayso.jobs.edits import edit
from sayso.jobs.handle import RunHandle
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.seals import Tampered
from sayso.jobs.store.records import Call, Verdict
from sayso.jobs.store.state import RunState
from sayso.jobs.voting import Request, Standing, approve, record


def decide(runtime: Runtime, person: Person, request: Request) -> RunState:
    """Raises NotFound, NotAllowed, Conflict, InvalidArguments or LookupFailed, each with words for the person."""
    with runtime.store.database.right_of_way.claim(2):
        handle = RunHandle.open(runtime, request.call_id)
        _consider(handle, person, request, partial(_apply, runtime, person, request))
    return handle.state


def standing(runtime: Runtime, person: Person, request: Request) -> Standing:
    """Makes every check of `decide` and decides nothing, for opening a form."""
    handle = RunHandle.open(runtime, request.call_id)
    found = _check(runtime, handle.state.fork(runtime.store.now()), person, request)
    return found if isinstance(found, Standing) else _consider(handle, person, request, lambda _: None)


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
    if timers.expire_if_due(state, call) or not _takes(call, request.verdict):
        state.redraw(call)
        return Conflict(_already(state, call))
    try:
        version = intact_version(runtime.keys, state, call)
        terms = terms_now(runtime.agents.get(state.run.agent), state, call, version)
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


def _takes(call: Call, verdict: Verdict) -> bool:
    if verdict in SETTLEMENTS:
        return call.status == "unknown"
    return call.waits_for == ("answer" if verdict == "answer" else "approval")


def _apply(runtime: Runtime, person: Person, request: Request, found: Standing) -> None:
    state, call, version = found.state, found.call, found.version
    text = storable(request.text.strip())
    if len(text) > limits.REASON_CHARACTERS:
        raise InvalidArguments({"": f"the text is longer than the limit of {limits.REASON_CHARACTERS:,} characters"})
    if not text and request.verdict in ("respond", "break_glass"):
        raise InvalidArguments({"": f"`{request.verdict}` needs some text"})
    if request.verdict == "edit":
        edit(runtime, person, request, found)
        return
    if request.verdict in ("approve", "break_glass"):
        if not request.has_seen(version):
            raise Conflict("The arguments do not fit on the card. Use Review to read them, and approve there.")
        approve(runtime, person, request, found, text)
        return
    if request.verdict in SETTLEMENTS:
        settlement.require_option(state, call, request.verdict)
    elif request.verdict == "answer":
        text = runtime.executor.safe(as_text(read_answer(version.args, request.changes)))
    decision = record(runtime, person, found, request.verdict, text)
    if request.verdict == "answer":
        transitions.end_call(state, call, "succeeded", f"{results.named(decision)} answered: {text}", person.id)
    elif request.verdict == "run_again":
        call.follow_up = "repeat"
    elif request.verdict in SETTLEMENTS:
        settlement.settle(state, call, request.verdict == "happened", results.named(decision), person.id)
    elif request.verdict == "deny":
        transitions.end_call(state, call, "denied", results.denial(state.run.denial, call, decision), person.id)
    elif request.verdict == "respond":
        response = f"{call.tool} was not run. {results.named(decision)} answered in its place: {text}"
        transitions.end_call(state, call, "denied", response, person.id)
    else:
        transitions.end_call(state, call, "cancelled", f"{results.named(decision)} withdrew the request.", person.id)


def _already(state: RunState, call: Call) -> str:
    if call.status == "expired":
        return call.output or "This call expired before it was decided, so nothing ran."
    version = state.version(call)
    decisions = [made for made in state.decisions_on(version) if made.verdict != "edit"] if version else []
    if not decisions or call.status == "refused":
        return f"This call does not wait for that: it is {call.status}."
    verbs = {"deny": "denied", "respond": "answered", "answer": "answered", "withdraw": "withdrew"}
    verbs |= dict.fromkeys(SETTLEMENTS, "settled")
    if verb := verbs.get(decisions[-1].verdict):
        return f"{results.named(decisions[-1])} already {verb} this call."
    return f"{' and '.join(map(results.named, decisions))} already approved this call. Its status is {call.status}."
