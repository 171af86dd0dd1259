"""The worker process, and the one loop that its jobs run."""

import threading
import time
from contextlib import ExitStack, suppress

from sayso.jobs.advance import advance
from sayso.jobs.handle import NotFound, RunHandle
from sayso.jobs.leases import LeaseLost, is_leased
from sayso.jobs.log import log
from sayso.jobs.pool import Pool
from sayso.jobs.queues import ThreadedWorker
from sayso.jobs.resume import resume
from sayso.jobs.runtime import Models, Runtime
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Task
from sayso.jobs.sweep import start_background

_DRAIN = 23.0
_REPLY_SPACING = 0.008


class _Staggered:
    """Spaces out replies that arrive together. A hundred threads awake at once would keep a resume from the GIL."""

    def __init__(self, models: Models) -> None:
        self._models, self.default_api = models, models.default_api
        self._lock, self._next_turn = threading.Lock(), 0.0

    def send(self, path: str, body: bytes) -> object:
        reply = self._models.send(path, body)
        with self._lock:
            wait = max(0, self._next_turn - (now := time.monotonic()))
            self._next_turn = now + wait + _REPLY_SPACING
        if wait:
            time.sleep(wait)
        return reply


class Worker:
    """Resumes have threads of their own, so an approved call never queues behind runs that wait on a model."""

    def __init__(self, runtime: Runtime, models: Models, threads: int) -> None:
        self._runtime, self._models = runtime, _Staggered(models)
        self._pools = {"advance": Pool("advance", threads), "resume": Pool("resume", threads)}
        self._resumes_at_model = Pool("resume", threads // 2)
        self.stop = threading.Event()

    def serve(self) -> None:
        """Returns once `stop` is set and the work in hand is done, or has had its time."""
        heartbeat_stop = start_background(self._runtime, self.stop, jobs=True)
        dispatchers = []
        for job, pool in self._pools.items():
            worker = ThreadedWorker(self._runtime.queues.url, job, self.work, pool)
            dispatchers.append(threading.Thread(target=worker.serve, args=(self.stop,), daemon=True))
            dispatchers[-1].start()
        log.info("worker.ready", agents=list(self._runtime.agents))
        self.stop.wait()
        deadline = time.monotonic() + _DRAIN
        for dispatcher in dispatchers:
            dispatcher.join(2)
        drained = [pool.drain(deadline) for pool in (*self._pools.values(), self._runtime.couriers)]
        heartbeat_stop.set()
        log.info("worker.stopped", drained=all(drained))

    def work(self, task_id: str) -> None:
        """Does a task, and then each one that it leads to. Safe to call twice: Postgres says what is due."""
        with ExitStack() as stack, suppress(LeaseLost, NotFound):
            if task_id.startswith("call_"):  # Its load, and the commit that starts the tool.
                stack.enter_context(self._runtime.store.database.right_of_way.claim(2))
            handle = RunHandle.open(self._runtime, task_id)
            task = handle.state.tasks.get(task_id)
            if task is None or is_leased(task, self._runtime.store.now()):
                return
            lease = self._runtime.leases.open(task.run_id)
            stack.callback(self._runtime.leases.close, lease)
            may_ask_model = task.job == "advance"

            def may_take(following: Task) -> bool:
                nonlocal may_ask_model
                if following.job == "advance" and not may_ask_model and self._resumes_at_model.reserve():
                    stack.callback(self._resumes_at_model.release)
                    may_ask_model = True
                return not self.stop.is_set() and (following.job == "resume" or may_ask_model)

            shift = Shift(handle, self._models, task_id, lease, may_take)
            while not shift.over:
                (advance if shift.task_id == task.run_id else resume)(shift)
