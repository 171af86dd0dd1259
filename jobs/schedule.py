"""Derives what is due from a run's state, so that no transition can forget to schedule its sequel."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sayso.agent.dialects import DIALECTS, items_text
from sayso.agent.terms import Terms
from sayso.jobs.results import told_to_model
from sayso.jobs.store.records import Call, Job, Task, Version
from sayso.jobs.store.state import RunState


def mail_task_id(run_id: str) -> str:
    return f"mail_{run_id}"


def close_turn(state: RunState) -> None:
    """Gives the model every result of its last turn, in the order of its calls."""
    if state.run.turn_open:
        api, proposed = state.run.api, (call for call in state.turn_calls() if call.provider_id)
        results = (DIALECTS[str(api)].result(call.provider_id, told_to_model(state, call)) for call in proposed)
        state.transcribe("results", items_text(results), api)
        state.run.turn_open = False


def earlier_calls(state: RunState, call: Call) -> list[Call]:
    return [other for other in state.turn_calls(call.turn) if other.position < call.position]


def expires_at(version: Version) -> datetime:
    return version.created_at + timedelta(seconds=(version.terms or Terms).expires)


def reminds_at(call: Call, version: Version) -> datetime | None:
    every = version.terms and version.terms.remind
    return version.created_at + timedelta(seconds=every * (call.reminders + 1)) if every else None


def escalates_at(call: Call, version: Version) -> datetime | None:
    after = version.terms and version.terms.escalate_after
    return version.created_at + timedelta(seconds=after) if after and not call.escalated else None


def schedule(state: RunState) -> list[Task]:
    """Brings the run's status and tasks in line with its calls, and returns the tasks that have just become due."""
    if state.run.status in ("running", "waiting"):
        open_calls = [call for call in state.turn_calls() if call.is_open]
        if not open_calls:
            close_turn(state)
        idle = all(call.status == "waiting" or _is_blocked(state, call) for call in open_calls)
        state.run.status = "waiting" if open_calls and idle else "running"
        if not open_calls and state.run.origin == "outside":
            state.end("finished")
    wanted = {task_id: (job, due_at) for task_id, job, due_at in _wanted(state)}
    for task_id in [key for key, task in state.tasks.items() if key not in wanted and task.lease is None]:
        del state.tasks[task_id]
    woken = []
    for task_id, (job, due_at) in wanted.items():
        task = state.tasks.get(task_id)
        if task and (task.lease or (task.due_at < state.now and due_at <= state.now)):
            continue
        task = state.tasks[task_id] = Task(id=task_id, run_id=state.run.id, job=job, due_at=due_at)
        if due_at <= state.now:
            woken.append(task)
    return woken


def _wanted(state: RunState) -> Iterator[tuple[str, Job, datetime]]:
    run = state.run
    if (run.parent_call and not run.reported) if state.ended else not run.turn_open:
        yield run.id, "advance", run.retry_at or state.now
    for call in sorted(state.calls.values(), key=lambda call: (call.turn, call.position)):
        if call.follow_up:
            yield call.id, "resume", call.retry_at or state.now
        elif call.is_open and not _is_blocked(state, call):
            yield call.id, "resume", call.retry_at or _next_timer(state, call) or state.now
    if state.outbox:
        yield mail_task_id(run.id), "deliver", min(letter.due_at for letter in state.outbox.values())


def _next_timer(state: RunState, call: Call) -> datetime | None:
    version = state.version(call)
    if call.deadline:
        return call.deadline
    if state.run.origin == "outside" and call.status == "approved" and version:
        return expires_at(version)
    if call.status != "waiting" or call.preparing or version is None:
        return None
    return min(filter(None, (expires_at(version), reminds_at(call, version), escalates_at(call, version))))


def _is_blocked(state: RunState, call: Call) -> bool:
    """A call that nobody was asked about runs only after those listed before it. Waits of one kind go side by side."""
    if call.status != "approved" or state.asked(call):
        return False
    only_waits = call.read_only or call.payload is None
    earlier = (other for other in earlier_calls(state, call) if other.is_open)
    return any(not (only_waits and other.deadline and other.kind == call.kind) for other in earlier)
