"""Threads for work that mostly waits."""

import threading
import time
from collections.abc import Callable
from functools import partial

from sayso.agent.threads import Threads
from sayso.jobs.log import describe, log


class Pool:
    """Work is accepted only into a reserved slot, so nothing queues in memory."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self._size = name, size
        self._taken = 0
        self._changed = threading.Condition()
        self._threads = Threads(name)

    @property
    def free(self) -> int:
        return self._size - self._taken

    def reserve(self, wait: float = 0) -> bool:
        with self._changed:
            if found := self._changed.wait_for(lambda: self._taken < self._size, wait):
                self._taken += 1
            return found

    def release(self) -> None:
        with self._changed:
            self._taken -= 1
            self._changed.notify_all()

    def run(self, work: Callable[[], object]) -> None:
        """Uses a reserved slot."""
        self._threads.run(partial(self._serve, work))

    def drain(self, deadline: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._taken == 0, max(0, deadline - time.monotonic()))

    def _serve(self, work: Callable[[], object]) -> None:
        attempt(self._name, work)
        self.release()


def attempt(name: str, work: Callable[[], object]) -> None:
    """Whatever the work left undone is still due in Postgres, so a failure costs only time."""
    try:
        work()
    except Exception as error:  # noqa: BLE001
        log.error(f"{name}.failed", **describe(error))


def repeat(name: str, interval: float, work: Callable[[], object], stop: threading.Event) -> None:
    def loop() -> None:
        attempt(name, work)
        while not stop.wait(interval):
            attempt(name, work)

    threading.Thread(target=loop, name=name, daemon=True).start()
