"""Empties a run's outbox. One courier at a time holds it, which keeps posts in order and updates from crossing."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Protocol, TypeVar

from sayso.jobs import leases, transitions
from sayso.jobs.clearance import intact_version
from sayso.jobs.log import describe, log
from sayso.jobs.runtime import Receipt, Runtime
from sayso.jobs.schedule import mail_task_id
from sayso.jobs.seals import KeyMissing, Tampered
from sayso.jobs.store.records import Letter
from sayso.jobs.store.state import RunState

T = TypeVar("T")
_GIVE_UP = timedelta(days=7)
Attempts = list[tuple[Letter, Receipt]]


class Handle(Protocol):
    state: RunState

    def change(self, transition: Callable[[RunState], T]) -> T: ...


def collect(runtime: Runtime, handle: Handle) -> None:
    """Takes an outbox that no job took, or whose courier died, and delivers it."""
    lease = runtime.leases.open(handle.state.run.id)

    def take(state: RunState) -> None:
        if leases.take(state.tasks.get(mail_task_id(state.run.id)), lease, state.now):
            for letter in state.outbox.values():
                letter.uncertain = True

    try:
        handle.change(take)
        carry(runtime, handle, lease)
    except leases.LeaseLost:
        pass
    finally:
        runtime.leases.close(lease)


def carry(runtime: Runtime, handle: Handle, lease: str) -> None:
    try:
        while handle.change(partial(_note_attempts, lease, _attempt_all(runtime, handle))):
            pass
    finally:
        runtime.leases.close(lease)


def _attempt_all(runtime: Runtime, handle: Handle) -> Attempts:
    attempts: Attempts = []
    held_back = None
    for listed in sorted(handle.state.outbox.values(), key=lambda letter: letter.position):
        state = handle.state
        letter = state.outbox.get(listed.id)
        if letter is None or letter.due_at > runtime.store.now():
            continue
        in_order = letter.kind != "card" or not state.calls[letter.id].cards
        if letter.kind == "working" and (state.run.status != "running" or len(state.outbox) > 1):
            receipt = Receipt()
        elif in_order and held_back and held_back[0] == letter.channel:
            receipt = Receipt(retry_in=held_back[1], uncertain=letter.uncertain, parts_sent=letter.parts_sent)
        else:
            receipt = _attempt(runtime, handle, state, letter)
            if in_order and receipt.retry_in is not None and not receipt.problem:
                held_back = (letter.channel, receipt.retry_in)
        attempts.append((letter, receipt))
        if letter.kind == "opening" and receipt.cards:  # The rest goes into its thread, once that is stored.
            break
    return attempts


def _attempt(runtime: Runtime, handle: Handle, state: RunState, letter: Letter) -> Receipt:
    again = Receipt(retry_in=1, uncertain=letter.uncertain)
    try:
        if letter.kind == "card" and state.calls[letter.id].status == "waiting":
            intact_version(runtime.keys, state, state.calls[letter.id])
        return runtime.deliver(state, letter)
    except Tampered as error:
        handle.change(partial(_refuse, letter.id, str(error)))
        return again
    except KeyMissing:
        return again
    except Exception as error:  # noqa: BLE001 - one letter that cannot be drawn must not hold up the others
        log.error("delivery.failed", run=letter.run_id, call=letter.call_id, **describe(error))
        return Receipt(retry_in=60, uncertain=True, parts_sent=letter.parts_sent, problem=type(error).__name__)


def _refuse(call_id: str, cause: str, state: RunState) -> None:
    if (call := state.calls.get(call_id)) and call.status == "waiting":
        transitions.refuse_tampered(state, call, cause)


def _note_attempts(lease: str, attempts: Attempts, state: RunState) -> bool:
    """Stores what was delivered, and tells whether more is due under this lease."""
    task = state.tasks.get(mail_task_id(state.run.id))
    if task is None or task.lease != lease:
        for letter, _ in attempts:  # This courier was slow, and may have drawn an old card over a newer one.
            if letter.kind == "card" and letter.id in state.calls:
                state.redraw(state.calls[letter.id])
        return False
    for letter, receipt in attempts:
        _note(state, letter, receipt)
    if any(letter.due_at <= state.now for letter in state.outbox.values()):
        leases.take(task, lease, state.now)
        return True
    leases.release(task, state.now)
    return False


def _note(state: RunState, sent: Letter, receipt: Receipt) -> None:
    if (letter := state.outbox.get(sent.id)) is None:
        return
    if call := state.calls.get(sent.id):
        if receipt.cards is not None:
            call.cards = receipt.cards
        if receipt.moved_to is not None:
            transitions.move_card(state, call, receipt.moved_to)
        if receipt.problem and not call.cards:
            transitions.report_undelivered(state, call, receipt.problem)
    elif sent.kind == "opening" and receipt.cards:
        state.run.thread_ts = receipt.cards[0].ts
    elif receipt.problem:
        receipt = replace(receipt, retry_in=None) if state.now - letter.created_at > _GIVE_UP else receipt
        if receipt.retry_in is None or not letter.attempts:
            state.record("message.undelivered", problem=receipt.problem)
    if receipt.retry_in is None and letter.edition == sent.edition:
        del state.outbox[letter.id]
        return
    letter.uncertain, letter.parts_sent = receipt.uncertain, receipt.parts_sent
    if receipt.retry_in is not None:
        letter.attempts += 1
        letter.due_at = state.now + timedelta(seconds=receipt.retry_in)
