"""Threads that are used again. Unlike the standard executor's, they do not keep a stopping process alive."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Threads:
    def __init__(self, name: str) -> None:
        self._name = name
        self._idle: list[SimpleQueue[Callable[[], object]]] = []

    def run(self, work: Callable[[], object]) -> None:
        """Starts at once, on the thread that ran last if it is free, since its caches are warm."""
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name=self._name, daemon=True).start()
        inbox.put(work)

    def _serve(self, inbox: SimpleQueue[Callable[[], object]]) -> None:
        while True:
            inbox.get()()
            self._idle.append(inbox)
