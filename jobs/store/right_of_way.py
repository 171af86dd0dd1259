"""Lets a decision or a resume go first: other threads pause at their next statement, and so free the GIL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_PAUSE = 0.05


class RightOfWay:
    def __init__(self) -> None:
        self._statements_left: dict[int, int] = {}
        self._clear = threading.Condition()

    @contextmanager
    def claim(self, statements: int) -> Iterator[None]:
        """It ends by itself after so many statements, so that it is never held through a tool."""
        self._statements_left[threading.get_ident()] = statements
        try:
            yield
        finally:
            self._give_up()

    def before_statement(self) -> None:
        if self._statements_left and threading.get_ident() not in self._statements_left:
            with self._clear:
                self._clear.wait_for(lambda: not self._statements_left, _LONGEST_PAUSE)

    def after_statement(self) -> None:
        if (left := self._statements_left.get(threading.get_ident())) == 1:
            self._give_up()
        elif left:
            self._statements_left[threading.get_ident()] = left - 1

    def _give_up(self) -> None:
        if self._statements_left.pop(threading.get_ident(), None) and not self._statements_left:
            with self._clear:
                self._clear.notify_all()
