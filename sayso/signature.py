"""A gated function's arguments, as a card shows them and as the function gets them back."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from sayso.agent.encoding import Args, same_json
from sayso.agent.errors import SaysoError, SetupError
from sayso.agent.parameters import TypedParameters


class Signature:
    """A function with JSON types can be edited. Any other is shown as well as can be, and runs only unchanged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if inspect.isgeneratorfunction(inner := inspect.unwrap(function)) or inspect.isasyncgenfunction(inner):
            raise SaysoError("A gated function must return its result, not yield it.")
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inner)
        self._function, self._signature = function, inspect.signature(function)
        try:
            self._typed: TypedParameters | None = TypedParameters(function)
        except SetupError:
            self._typed = None
        self.schema = self._typed.schema if self._typed else None

    def shown(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Args:
        plain = _plain(self._bind(args, kwargs))
        return self._typed.finalize(plain) if self._typed else plain

    def invoke(self, args: tuple[Any, ...], kwargs: dict[str, Any], approved: Args) -> Any:
        """A value that still reads as it was approved is passed as it was given, since JSON may not hold all of it."""
        plain = _plain(given := self._bind(args, kwargs))
        kept = {name: given[name] for name in given if name in approved and same_json(plain[name], approved[name])}
        if self._typed:
            return self._function(**self._typed.rebuild(approved) | kept)
        if len(kept) < len(given):
            raise SaysoError("The arguments changed during the wait, so the function was not called.")
        return self._function(*args, **kwargs)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self._signature.bind(*args, **kwargs)
        if not self._typed:
            bound.apply_defaults()
        return bound.arguments


def _plain(arguments: dict[str, Any]) -> Args:
    """An object's own fields may be credentials, so `self`, and whatever has no JSON form, is shown by its type."""

    def named(value: object) -> str:
        return f"<{(value if isinstance(value, type) else type(value)).__name__}>"

    return {
        name: named(value) if name in ("self", "cls") else to_jsonable_python(value, fallback=named)
        for name, value in arguments.items()
    }
