"""What time does to a waiting call: reminders, escalation and expiry."""

from sayso.jobs import transitions
from sayso.jobs.schedule import escalates_at, expires_at, reminds_at
from sayso.jobs.store.records import APPROVERS_DIRECTLY, Call
from sayso.jobs.store.state import RunState

_EXPIRED = {
    "approval": "",
    "answer": "Nobody answered in time.",
    "event": "Its event did not come in time, so it was not run.",
    "client": "No client gave a result in time. Whether one acted on the call is not known.",
    "agent": "The other agent did not finish in time, and is being stopped. It may have done part of the task.",
}


def expire_if_due(state: RunState, call: Call) -> bool:
    """Every decision checks this too, so a deadline holds even while no worker runs."""
    version = state.version(call)
    due = call.status == "waiting" and (version is None or (call.deadline or expires_at(version)) <= state.now)
    if due:
        transitions.end_call(state, call, "expired", _EXPIRED[str(call.waits_for)])
    return due


def fire(state: RunState, call: Call) -> None:
    call.retry_at = None
    version = state.version(call)
    if expire_if_due(state, call) or call.waits_for != "approval" or not version or (terms := version.terms) is None:
        return
    waited = (state.now - version.created_at).total_seconds()
    if (due := escalates_at(call, version)) and due <= state.now:
        call.escalated = True
        transitions.address(call, terms.approvers_after(waited))
        state.record("call.escalated", call, to=terms.escalate_to)
        state.redraw(call)
        announce(state, call, f"{call.tool} has waited too long, so you may now decide it too.", terms.escalate_to)
    if terms.remind and (due := reminds_at(call, version)) and due <= state.now:
        call.reminders = max(call.reminders + 1, int(waited // terms.remind))
        state.record("call.reminded", call)
        announce(state, call, f"Reminder: {call.tool} still waits for a decision.", terms.approvers_after(waited))


def announce(state: RunState, call: Call, text: str, mentions: tuple[str, ...]) -> None:
    """Posts beside each copy of the card."""
    places: list[tuple[str | None, str | None]] = [(card.channel, card.thread_ts or card.ts) for card in call.cards]
    for channel, thread_ts in places or [(state.run.channel, state.run.thread_ts)]:
        named = () if call.card_channel == APPROVERS_DIRECTLY else mentions
        state.post("notice", text, call_id=call.id, channel=channel, thread_ts=thread_ts, mentions=named)
