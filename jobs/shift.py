"""A job's hold on one task of a run."""

from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar

from sayso.agent.context import Context, RunInfo
from sayso.jobs import leases
from sayso.jobs.handle import RunHandle
from sayso.jobs.runtime import Models
from sayso.jobs.store.records import Call, Run, Task
from sayso.jobs.store.state import RunState

T = TypeVar("T")
_POSITION = attrgetter("status", "version", "preparing", "deadline", "follow_up")


class Shift:
    """Every commit checks the lease first, so a job that lost it writes nothing."""

    def __init__(
        self, handle: RunHandle, models: Models, task_id: str, lease: str, may_take: Callable[[Task], bool]
    ) -> None:
        self.handle = handle
        self.runtime = handle.runtime
        self.models = models
        self.task_id = task_id
        self.lease = lease
        self.holds_lease = False
        self.over = False
        self.took_over = False
        """Whether the task's last holder died with it."""
        self.seen: Call | None = None
        """The task's call as it was when this step began."""
        self._may_take = may_take

    @property
    def state(self) -> RunState:
        return self.handle.state

    def keep(self, transition: Callable[[RunState], T]) -> T:
        """Commits, and holds on to the task."""

        def fenced(state: RunState) -> T:
            self._fence(state)
            return transition(state)

        result = self.handle.change(fenced)
        self.holds_lease = True
        return result

    def hold(self) -> None:
        """Takes the lease before slow work, so that no other job starts the same."""
        if not self.holds_lease:
            self.keep(lambda _: None)

    def finish(self, transition: Callable[[RunState], object], hand_to: str | None = None) -> None:
        """Commits, lets the task go or hands it to another lease, and takes the next one that this made due."""

        def fenced(state: RunState) -> None:
            self._fence(state)
            transition(state)
            leases.release(state.tasks[self.task_id], state.now)
            if hand_to:
                leases.take(state.tasks[self.task_id], hand_to, state.now)

        def claim(state: RunState, woken: list[Task]) -> None:
            if task := next((task for task in woken if task.job != "deliver" and self._may_take(task)), None):
                leases.take(task, self.lease, state.now)

        self.handle.change(fenced, claim)
        following = next((task.id for task in self.state.tasks.values() if task.lease == self.lease), None)
        self.task_id, self.holds_lease, self.over = following or self.task_id, bool(following), not following

    def finish_call(self, transition: Callable[[RunState, Call], object]) -> None:
        """Finishes with a change to the task's call, unless somebody has moved the call on meanwhile."""
        seen = self.seen or self.state.calls[self.task_id]

        def if_unmoved(state: RunState) -> None:
            call = state.calls[seen.id]
            if _POSITION(call) == _POSITION(seen):
                transition(state, call)

        self.finish(if_unmoved)

    @property
    def info(self) -> RunInfo:
        run = self.state.run
        return RunInfo(
            id=run.id,
            agent=run.agent,
            requester=run.requester,
            channel=run.channel,
            thread=run.thread_ts,
            input=run.input,
        )

    def context(self, call_id: str, **details: object) -> Context:
        run: Run = self.state.run
        return Context(
            requester=run.requester,
            channel=run.channel,
            thread=run.thread_ts,
            run_id=run.id,
            idempotency_key=call_id,
            _secrets=self.runtime.executor.secrets,
            **details,  # type: ignore[arg-type]
        )

    def _fence(self, state: RunState) -> None:
        task = state.tasks.get(self.task_id)
        if self.holds_lease and (task is None or task.lease != self.lease):
            raise leases.LeaseLost
        self.took_over = leases.take(task, self.lease, state.now)
