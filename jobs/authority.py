"""Who may make which decision on a call."""

from sayso.agent.definition import Agent
from sayso.agent.errors import SaysoError
from sayso.agent.policy import default_terms, judge
from sayso.agent.rules import CallInfo
from sayso.agent.terms import Terms
from sayso.jobs.runtime import Person
from sayso.jobs.store.records import Call, Verdict, Version
from sayso.jobs.store.state import RunState
from sayso.jobs.toolbox import tool_of

SETTLEMENTS: tuple[Verdict, ...] = ("happened", "did_not", "run_again")
_STANDINGS = {"guest": "Guests", "external": "Members of other organisations", "bot": "Bots"}


class NotAllowed(SaysoError):
    """This person may not do this."""


class Conflict(SaysoError):
    """The call is no longer what the person was looking at."""


def require_member(person: Person, action: str) -> None:
    if person.standing != "member":
        raise NotAllowed(f"{_STANDINGS.get(person.standing, 'Deactivated accounts')} cannot {action}.")


def terms_now(agent: Agent | None, state: RunState, call: Call, version: Version) -> Terms:
    """Today's rule says who decides. Where it would no longer ask, the terms that the card was raised on do."""
    info = CallInfo(call.tool, version.args, state.run.requester)
    today = agent and judge(agent, tool_of(agent, state.run, call), info).terms
    return today or version.terms or (default_terms(agent) if agent else Terms())


def authorize(state: RunState, version: Version, terms: Terms, person: Person, verdict: Verdict) -> tuple[str, ...]:
    """Returns the names in the rule, user ids or groups, by which the person may decide. Raises NotAllowed."""
    require_member(person, "decide")
    is_requester = person.id == state.run.requester
    if verdict == "withdraw":
        if not is_requester:
            raise NotAllowed("Only the person who asked can withdraw a call. An approver can deny it.")
        return ()
    if verdict == "answer":
        if not is_requester and not person.among(terms.approvers):
            raise NotAllowed("This question is for the person who asked, or an approver.")
        return ()
    if verdict == "review" and person.among(terms.break_glass):
        return ()
    if verdict == "break_glass":
        if not (via := person.among(terms.break_glass)):
            raise NotAllowed("You are not among those who may break the glass on this call.")
        return via
    waited = (state.now - version.created_at).total_seconds()
    via = person.among(terms.approvers_after(waited))
    if is_requester and not terms.self_approval and (verdict not in SETTLEMENTS or not via):
        raise NotAllowed("You asked for this, so somebody else has to decide it. You can withdraw it.")
    if not via:
        raise NotAllowed("You are not an approver of this call. The card says who is.")
    if verdict not in (*terms.decisions, *SETTLEMENTS, "review"):
        raise NotAllowed(f"The rule for this call does not offer `{verdict}`.")
    return via
