"""Turns what the model proposed into a stored call: refused, allowed, or waiting behind a card."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sayso.agent.context import Context
from sayso.agent.definition import Agent
from sayso.agent.digest import likeness
from sayso.agent.encoding import Args, storable
from sayso.agent.errors import CallRefused, InvalidArguments
from sayso.agent.pauses import REPLY_REVIEW
from sayso.agent.policy import default_terms
from sayso.agent.prepare import Plan, check, check_with_hooks, prepare
from sayso.agent.propose import ProposedCall
from sayso.agent.terms import Terms
from sayso.agent.tool import Tool
from sayso.jobs import grants, transitions
from sayso.jobs.results import difference
from sayso.jobs.runtime import LookupFailed, Runtime
from sayso.jobs.seals import Keys
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Call, CallStatus, Run, new_id
from sayso.jobs.store.state import RunState
from sayso.jobs.toolbox import offered

_EXPLANATION_CHARACTERS = 600
_DOUBTS = {"failed": "failed earlier", "unknown": "had an unknown outcome earlier", "running": "is still running"}


@dataclass(frozen=True, kw_only=True)
class Admission:
    """Either a plan, or the status and words with which the call ends at once."""

    id: str = field(default_factory=lambda: new_id("call"))
    provider_id: str = ""
    """Empty for a call that the model did not propose."""
    name: str
    tool: Tool | None
    plan: Plan | None = None
    terms: Terms | None = None
    grant_id: str | None = None
    why: str | None = None
    ending: tuple[CallStatus, str] | None = None
    is_repeat: bool = False
    is_first: bool = False
    """Nothing has been said in its thread before its request, so it cannot repeat anything."""


def admit(shift: Shift, agent: Agent, proposed: ProposedCall, *, is_first: bool) -> Admission:
    runtime, run = shift.runtime, shift.state.run
    tools = offered(agent, run)
    admission = Admission(
        provider_id=proposed.provider_id, name=proposed.tool, tool=tools.get(proposed.tool), is_first=is_first
    )

    def make_plan() -> Plan:
        if admission.tool is None:
            raise CallRefused(f"There is no such tool. The tools are: {', '.join(tools) or 'none'}.")
        if proposed.fault:
            raise CallRefused(proposed.fault)
        return check_with_hooks(agent, admission.tool, proposed.args, run.requester, runtime.executor)

    return _complete(runtime, agent, run, admission, make_plan, shift.context(admission.id))


def admit_given(
    runtime: Runtime, agent: Agent, run: Run, tool: Tool, args: Args, why: str | None, shift: Shift | None = None
) -> Admission:
    """For a call that comes from a person or a program. With a `why`, it asks whatever the rules allow."""
    admission = Admission(name=tool.name, tool=tool)
    context = shift.context(admission.id) if shift else None
    return _complete(runtime, agent, run, admission, lambda: check(agent, tool, args, run.requester, why), context)


def _complete(
    runtime: Runtime,
    agent: Agent,
    run: Run,
    admission: Admission,
    make_plan: Callable[[], Plan],
    context: Context | None,
) -> Admission:
    """Does the slow part, before the commit: validation, hooks, rules, look-ups, state and preview."""
    try:
        plan, tool = make_plan(), admission.tool
        assert tool
        admission = _weigh(runtime, agent, run, replace(admission, plan=plan, terms=plan.ruling.terms), tool)
        if admission.ending or context is None:
            return admission
        for_card = admission.terms is not None and admission.grant_id is None
        return replace(admission, plan=prepare(plan, tool, context, runtime.executor, for_card=for_card))
    except InvalidArguments as error:
        refusal = f"Invalid arguments: {error}."
    except CallRefused as error:
        refusal = str(error)
    return replace(admission, plan=None, ending=("refused", runtime.executor.safe(refusal)))


def _weigh(runtime: Runtime, agent: Agent, run: Run, admission: Admission, tool: Tool) -> Admission:
    """Applies what the rules cannot know: what became of the same call before, grants, and who could approve."""
    assert admission.plan
    plan, terms, why = admission.plan, admission.terms, admission.plan.why
    if terms is None and tool.read_only:
        return admission
    content = likeness(plan.tool, plan.args)
    alike = [] if admission.is_first else runtime.store.latest_like(run.memory or run.thread, content)
    earlier, started = (alike[0], alike[-1]) if alike else (None, None)
    if started and started.follow_up == "overrun":
        raise CallRefused("The same call overran its timeout and is still running, so it is not offered again.")
    if earlier and admission.provider_id and (ending := _turned_down(runtime, run, earlier)):
        return replace(admission, plan=None, ending=ending, is_repeat=True)
    # One token's outside calls may come from many conversations at once, so there a running twin is no sign.
    is_twin = started is not None and started.status == "running" and run.origin == "outside"
    if started and started.status in _DOUBTS and tool.asks_by_default and not is_twin:
        why, terms = why or f"The same call {_DOUBTS[started.status]}.", terms or default_terms(agent, tool)
    elif earlier and earlier.version > 1 and earlier.likeness == content:
        why = why or _overruled(runtime, earlier)
    if terms is None:
        return admission
    if why is None and (grant := grants.find(runtime, run, plan, terms)):
        return replace(admission, grant_id=grant.id)
    require_approvers(runtime, terms, run.requester)
    return replace(admission, terms=terms, why=why)


def _turned_down(runtime: Runtime, run: Run, earlier: Call) -> tuple[CallStatus, str] | None:
    if earlier.status not in ("denied", "expired", "cancelled") or earlier.parked_at:
        return None
    state = runtime.store.load(earlier.id)
    if state is None or (state.run.root or state.run.id) != (run.root or run.id) or not state.asked(earlier):
        return None
    said = "It expired before it was decided." if earlier.status == "expired" else earlier.output
    text = f"This call was already turned down in this run, so nobody was asked again. {said}"
    return "denied" if earlier.status == "denied" else "refused", text


def require_approvers(runtime: Runtime, terms: Terms, requester: str) -> None:
    """If the look-up fails the card is raised anyway, since each click is checked for itself."""
    try:
        excluded = None if terms.self_approval else requester
        found = len(runtime.eligible(terms.approvers_after(terms.expires), excluded, terms.quorum))
        if found >= terms.quorum or runtime.eligible(terms.break_glass, None, 1):
            return
    except LookupFailed:
        return
    besides = "" if terms.self_approval else " besides the requester"
    raise CallRefused(f"Too few eligible approvers: it needs {terms.quorum}, and there are {found}{besides}.")


def enter(
    state: RunState, keys: Keys, agent: Agent, admission: Admission, position: int = 0, explanation: str = ""
) -> Call:
    run, plan, tool = state.run, admission.plan, admission.tool
    unreleased = tool is not None and tool.kind == "review" and tool.name == REPLY_REVIEW
    call = state.calls[admission.id] = Call(
        id=admission.id,
        run_id=run.id,
        thread=run.memory or run.thread,
        requester="" if unreleased else run.requester,
        token_id=None if unreleased else run.token_id,
        turn=run.turn,
        position=position,
        provider_id=admission.provider_id,
        tool=admission.name,
        likeness=likeness(plan.tool, plan.args) if plan else "",
        kind=tool.kind if tool else "function",
        declaration=tool.declaration if tool else None,
        read_only=bool(tool and tool.read_only),
        status="waiting",
        created_at=state.now,
    )
    if plan:
        details = {"grant_id": admission.grant_id, "why": admission.why}
        if transitions.add_version(state, keys, call, plan, admission.terms, **details).asked and admission.terms:
            call.explanation = storable(explanation, _EXPLANATION_CHARACTERS)
            transitions.show_card(state, call, admission.terms, agent.channel)
    elif admission.ending:
        run.repeats += admission.is_repeat and not any(other.status == "denied" for other in state.turn_calls())
        transitions.end_call(state, call, *admission.ending)
        if admission.ending[1].startswith("Too few eligible approvers"):
            state.post("notice", f"I refused {call.tool}. {admission.ending[1]}")
    return call


def _overruled(runtime: Runtime, earlier: Call) -> str | None:
    state = runtime.store.load(earlier.id)
    first, last = (state.version(earlier, 1), state.version(earlier)) if state else (None, None)
    if state and first and last and (changes := difference(first.args, last.args, 100)):
        editors = [edit.name for edit in state.decisions if edit.call_id == earlier.id and edit.verdict == "edit"]
        return f"Overruled before: {editors[-1]} edited this same call, {changes[:500]}." if editors else None
    return None
