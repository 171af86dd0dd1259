"""The changes that several parts of Sayso make to a run. Each also writes its event and its mail."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sayso.agent.dialects import items_text, user_message
from sayso.agent.digest import body_text, digest_of, likeness
from sayso.agent.encoding import storable
from sayso.agent.people import is_user
from sayso.agent.prepare import Plan
from sayso.agent.terms import Terms
from sayso.jobs.audience import Audience
from sayso.jobs.log import log
from sayso.jobs.schedule import close_turn
from sayso.jobs.seals import Keys, identity
from sayso.jobs.store.records import APPROVERS_DIRECTLY, Call, CallStatus, RunStatus, Version
from sayso.jobs.store.state import RunState

TAMPERED = "Its record was changed outside Sayso"
_UNDELIVERED = "The card could not be delivered"
_LONG_WAIT = timedelta(minutes=5)


def add_version(state: RunState, keys: Keys, call: Call, plan: Plan, terms: Terms | None, **details: Any) -> Version:
    """Earlier votes lapse, since they name another digest."""
    call.version += 1
    body = body_text(call.id, call.version, plan.tool, plan.args, plan.fingerprint, plan.state)
    version = Version(
        call_id=call.id,
        number=call.version,
        body=body,
        digest=digest_of(body),
        terms_text=terms.text if terms else None,
        rule=terms.rule if terms else plan.ruling.rule,
        state=plan.state,
        preview=plan.preview,
        created_at=state.now,
        **details,
    )
    version = keys.seal(version, *identity(state.run.id, state.run))
    state.versions.append(version)
    call.status = "waiting" if version.asked else "approved"
    call.preparing, call.note, call.retry_at, call.reminders, call.escalated = False, None, None, 0, False
    if call.version > 1 and (alike := likeness(plan.tool, plan.args)) != call.likeness:
        call.edited_likeness = alike
    facts = {"version": version.number, "digest": version.digest, "rule": version.rule, "grant": version.grant_id}
    state.record("call.asked" if version.asked else "call.allowed", call, version.author, **facts, why=version.why)
    return version


def show_card(state: RunState, call: Call, terms: Terms, agent_channel: str | None) -> None:
    """A card stays where it is, unless a new version's rule names a channel."""
    run = state.run
    home = agent_channel if run.origin == "dm" or call.is_unreleased_reply else run.channel
    named, home = (None if call.is_unreleased_reply and one == run.channel else one for one in (terms.channel, home))
    if call.card_channel is None:
        move_card(state, call, named or home or APPROVERS_DIRECTLY)
    elif named:
        move_card(state, call, named)
    address(call, terms.approvers)
    state.redraw(call)


def move_card(state: RunState, call: Call, channel: str) -> None:
    if channel == call.card_channel:
        return
    call.card_channel = channel
    if call.audience:
        call.audience = replace(Audience.parse(call.audience), channel=channel).key
    if channel != state.run.channel and call.status == "waiting" and state.run.origin != "outside":
        where = "to the approvers directly" if channel == APPROVERS_DIRECTLY else "to another channel"
        state.post("notice", f"{call.tool} needs approval, so I sent its card {where}.", call_id=call.id)


def address(call: Call, approvers: tuple[str, ...]) -> None:
    call.audience = Audience(call.card_channel or APPROVERS_DIRECTLY, call.tool, approvers).key


def report_undelivered(state: RunState, call: Call, problem: str) -> None:
    if call.status == "waiting" and not (call.note or "").startswith(_UNDELIVERED):
        call.note = f"{_UNDELIVERED} ({problem})."
        state.record("card.undelivered", call, problem=problem)
        log.error("card.undelivered", run=call.run_id, call=call.id, problem=problem)
        advice = "I will keep trying, and approvers can decide it from my Home tab."
        state.post("notice", f"The card for {call.tool} could not be delivered ({problem}). {advice}")


def end_call(state: RunState, call: Call, status: CallStatus, output: str, actor: str | None = None) -> None:
    """An unknown outcome's words are replaced when it is settled, so its event holds them and not their digest."""
    call.follow_up = "stop_child" if call.waits_for == "agent" else None
    call.status, call.output, call.ended_at = status, storable(output), state.now
    call.preparing, call.note, call.retry_at, call.deadline = False, None, None, None
    facts = {"cause": call.output} if status == "unknown" else {"output": digest_of(call.output)[:32]}
    state.record(f"call.{status}", call, actor, **facts)
    state.redraw(call)
    out_of_sight = call.card_channel != state.run.channel or state.now - call.created_at > _LONG_WAIT
    is_news = status not in ("unknown", "cancelled") and call.kind != "review" and is_user(state.run.requester)
    if state.asked(call) and out_of_sight and is_news:
        verb = status if status in ("succeeded", "failed", "expired") else f"was {status}"
        state.post("notice", f"{call.tool} {verb}.", call_id=call.id, mentions=(state.run.requester,))


def refuse_tampered(state: RunState, call: Call, cause: str) -> None:
    log.error("call.tampered", run=call.run_id, call=call.id, cause=cause)
    state.record("call.tampered", call, cause=cause)
    end_call(state, call, "refused", f"{TAMPERED}: {cause}.")
    alarm = f"I refused {call.tool}, and nothing ran: {cause}. Tell whoever runs Sayso that its database was changed."
    state.post("notice", alarm, call_id=call.id)


def postpone(state: RunState, call: Call, seconds: float, note: str | None = None) -> None:
    call.retry_at = state.now + timedelta(seconds=seconds)
    hold(state, call, note)


def hold(state: RunState, call: Call, note: str | None) -> None:
    if note != call.note:
        call.note = note
        state.record("call.held", call, why=note)
        state.redraw(call)


def show_working(state: RunState) -> None:
    if "working" not in state.outbox and state.run.thread_ts:
        state.post("working", letter_id="working")


def end_run(state: RunState, status: RunStatus, output: str, actor: str | None = None) -> None:
    """Every open call gets its result in the same commit. One that is running goes on to record its own."""
    if state.ended:
        return
    if any(call.is_unreleased_reply and call.is_open for call in state.turn_calls()):
        tell_withheld(state, "The run ended during its review.")
    end_unstarted(state, state.calls.values() if status == "cancelled" else state.turn_calls(), actor)
    close_turn(state)
    state.end(status, said := storable(output), actor)
    state.outbox.pop("working", None)
    if not state.run.parent_call:
        state.post("reply" if status == "finished" else "notice", said)


def end_unstarted(state: RunState, calls: Iterable[Call], actor: str | None) -> bool:
    """Tells whether there were any."""
    unstarted = [call for call in calls if call.status in ("waiting", "approved")]
    for call in unstarted:
        if call.started_at:
            end_call(state, call, "unknown", "Its worker died, and the run ended before it was tried again.", actor)
            call.follow_up = "check"
        elif call.waits_for in ("client", "agent"):
            end_call(state, call, "cancelled", "The run ended during the wait. Part of it may have been done.", actor)
        else:
            end_call(state, call, "cancelled", "The run ended first.", actor)
    return bool(unstarted)


def tell_withheld(state: RunState, why: str) -> None:
    state.transcribe("user", items_text([user_message(f"[Sayso withheld your reply, so nobody has read it.] {why}")]))
