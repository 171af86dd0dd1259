"""Hooks on what goes to the model and what comes from it. One that wants approval puts the text on a card."""

from dataclasses import dataclass

from sayso.agent import limits
from sayso.agent.definition import Agent
from sayso.agent.dialects import items_text, user_message
from sayso.agent.encoding import storable
from sayso.agent.errors import CallRefused
from sayso.agent.hooks import HookFailed, Screened, screen_text
from sayso.agent.pauses import PROMPT_REVIEW, REPLY_REVIEW
from sayso.jobs import transitions
from sayso.jobs.admission import Admission, admit_given, enter
from sayso.jobs.results import told_to_model
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import DETACHED, Call
from sayso.jobs.store.state import RunState


@dataclass(frozen=True)
class Words:
    """What may go out now; or else the review that it awaits, or why it is withheld."""

    text: str = ""
    review: Admission | None = None
    advice: str | None = None


def prompt(shift: Shift, agent: Agent) -> str | None:
    """The request as the model may have it. None if it now waits on a card. Raises CallRefused."""
    if approved := _review_in(shift.state):
        return approved.output or ""
    if not agent.prompt_hooks:
        return shift.state.run.input
    shift.hold()
    screened = screen_text(shift.runtime.executor, agent.prompt_hooks, shift.info, shift.state.run.input)
    if not screened.needs_approval:
        return storable(screened.value, limits.INPUT_CHARACTERS)
    admission = _admit(shift, agent, PROMPT_REVIEW, screened)

    def ask(state: RunState) -> None:
        if not state.ended:
            state.run.turn_open = True
            enter(state, shift.runtime.keys, agent, admission)

    shift.finish(ask)
    return None


def reply(shift: Shift, agent: Agent, text: str, *, is_final: bool) -> Words:
    """Words that come with calls would go out on their cards, so they are dropped unless every hook lets them by."""
    if not agent.reply_hooks or not text:
        return Words(text)
    try:
        screened = screen_text(shift.runtime.executor, agent.reply_hooks, shift.info, text)
    except CallRefused as refusal:
        if is_final and isinstance(refusal, HookFailed):
            raise
        return Words(advice=str(refusal) if is_final else None)
    if not screened.needs_approval:
        return Words(storable(screened.value))
    return Words(review=_admit(shift, agent, REPLY_REVIEW, screened) if is_final else None)


def conclude(shift: Shift) -> bool:
    """Acts on a review that has ended, and tells whether that finished the step."""
    found = _review_in(shift.state)
    if found is None or (found.tool == PROMPT_REVIEW and found.status == "succeeded"):
        return False

    def act(state: RunState) -> None:
        if state.ended:
            return
        call = state.calls[found.id]
        if call.status == "succeeded":
            if call.version > 1:
                state.transcribe("user", items_text([user_message(f"[{told_to_model(state, call)}]")]))
            transitions.end_run(state, "finished", call.output or "")
        elif call.tool == PROMPT_REVIEW:
            transitions.end_run(
                state, "cancelled", f"The request was not sent to the model: its review was {call.status}."
            )
        else:
            transitions.tell_withheld(state, told_to_model(state, call))
            call.turn = DETACHED
            if call.status != "denied":
                transitions.end_run(state, "failed", f"My reply was withheld, because its review was {call.status}.")

    shift.finish(act)
    return True


def _review_in(state: RunState) -> Call | None:
    return next((call for call in state.turn_calls() if call.kind == "review"), None)


def _admit(shift: Shift, agent: Agent, name: str, screened: Screened[str]) -> Admission:
    args = {"text": storable(screened.value)}
    return admit_given(shift.runtime, agent, shift.state.run, agent.tools[name], args, screened.needs_approval)
