"""A gated function's arguments, as a card shows them and as the function gets them back."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from sayso.agent.encoding import Args
from sayso.agent.errors import SaysoError, SetupError
from sayso.agent.parameters import TypedParameters


class Signature:
    """A function with JSON types can be edited. Any other is shown as well as can be, and runs only unchanged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._signature = function, inspect.signature(function)
        try:
            self._typed: TypedParameters | None = TypedParameters(function)
        except SetupError:
            self._typed = None
        self.schema = self._typed.schema if self._typed else None

    def shown(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Args:
        bound = self._signature.bind(*args, **kwargs)
        if not self._typed:
            bound.apply_defaults()
        plain: Args = to_jsonable_python(bound.arguments, fallback=repr)
        return self._typed.finalize(plain) if self._typed else plain

    def invoke(self, args: tuple[Any, ...], kwargs: dict[str, Any], approved: Args) -> Any:
        if self._typed:
            return self._function(**self._typed.rebuild(approved))
        if self.shown(args, kwargs) != approved:
            raise SaysoError("The arguments changed during the wait, so the function was not called.")
        return self._function(*args, **kwargs)
