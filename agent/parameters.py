"""A tool's parameters: their JSON Schema, and the way from proposed arguments to final ones and back."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Protocol, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from sayso.agent.context import Context
from sayso.agent.encoding import Args, encode, encode_arguments
from sayso.agent.errors import InvalidArguments, SetupError


class Parameters(Protocol):
    schema: dict[str, Any]

    def finalize(self, args: Args) -> Args:
        """Validates, and applies conversions and defaults. Raises InvalidArguments."""

    def rebuild(self, args: Args) -> dict[str, Any]:
        """The values to call the tool with. Raises InvalidArguments unless they are exactly these arguments."""


class TypedParameters:
    """Parameters read from a Python function's signature."""

    def __init__(self, function: Callable[..., Any]) -> None:
        hints = type_hints(function)
        contexts = context_parameters(function)
        parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in contexts]
        if faults := [fault for parameter in parameters for fault in _faults(parameter, hints)]:
            raise SetupError(faults)
        # Aliases let a parameter be called `schema`, `json` or anything else that BaseModel already uses.
        self._names = {f"field_{index}": parameter.name for index, parameter in enumerate(parameters)}
        fields: dict[str, Any] = {
            key: _field(parameter, hints[parameter.name])
            for key, parameter in zip(self._names, parameters, strict=True)
        }
        config = ConfigDict(extra="forbid", validate_default=True, ser_json_inf_nan="constants")
        try:
            self._model: type[BaseModel] = create_model("Arguments", __config__=config, **fields)
            self.schema = self._model.model_json_schema()
        except (TypeError, RuntimeError) as error:
            raise SetupError([f"a parameter's type has no JSON form ({str(error).splitlines()[0]})"]) from None
        del self.schema["title"]
        for definition in self.schema["properties"].values():
            definition.pop("title", None)
        if secret := [name for name, part in self.schema["properties"].items() if self._holds_secret(part, set())]:
            advice = 'secrets never pass through the model, so read it with ctx.secret("NAME")'
            raise SetupError(f"parameter `{name}` has a secret type; {advice}" for name in secret)

    def finalize(self, args: Args) -> Args:
        final = self._dump(self._validate(args))
        self.rebuild(final)
        return final

    def rebuild(self, args: Args) -> dict[str, Any]:
        values = self._validate(args)
        again = self._dump(values)
        if moved := [name for name in again if name not in args or encode(again[name]) != encode(args[name])]:
            raise InvalidArguments(dict.fromkeys(moved, "validation changes this value each time it is read"))
        return {name: getattr(values, key) for key, name in self._names.items()}

    def _validate(self, args: Args) -> BaseModel:
        encoded = encode_arguments(args)
        try:
            return self._model.model_validate_json(encoded)
        except ValidationError as error:
            problems: dict[str, str] = {}
            for problem in error.errors(include_url=False, include_input=False)[:20]:
                name, *path = [str(step) for step in problem["loc"]] or [""]
                where = f" (at {'.'.join(path)})" if path else ""
                problems.setdefault(self._names.get(name, name), problem["msg"] + where)
            raise InvalidArguments(problems) from None
        except Exception as error:  # noqa: BLE001 - a user's validator may raise anything
            raise InvalidArguments({"": f"a validator raised {type(error).__name__}"}) from None

    def _dump(self, values: BaseModel) -> Args:
        options: dict[str, Any] = {"by_alias": True, "round_trip": True, "warnings": False}
        try:
            args: Args = sort_sets(values.model_dump(mode="json", **options), values.model_dump(**options))
        except (ValueError, TypeError) as error:
            raise InvalidArguments({"": f"the arguments have no JSON form ({error})"}) from None
        encode_arguments(args)
        return args

    def _holds_secret(self, part: Any, seen: set[str]) -> bool:
        if isinstance(part, list):
            return any(self._holds_secret(child, seen) for child in part)
        if not isinstance(part, dict):
            return False
        if isinstance(reference := part.get("$ref"), str) and reference not in seen:
            return self._holds_secret(self.schema["$defs"][reference.rpartition("/")[2]], seen | {reference})
        return part.get("writeOnly") is True or self._holds_secret(list(part.values()), seen)


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(function, include_extras=True)
    except (NameError, TypeError) as error:
        raise SetupError([f"its annotations cannot be read ({error})"]) from None


def context_parameters(function: Callable[..., Any]) -> list[str]:
    hints = type_hints(function).items()
    return [name for name, hint in hints if name != "return" and Context in (hint, *get_args(hint))]


def _faults(parameter: inspect.Parameter, hints: Mapping[str, Any]) -> Iterator[str]:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        yield f"parameter `{parameter.name}` must be one that can be passed by name"
    elif parameter.name not in hints:
        yield f"parameter `{parameter.name}` has no type annotation"


def _field(parameter: inspect.Parameter, hint: Any) -> Any:
    alias = Field(alias=parameter.name, validation_alias=parameter.name, serialization_alias=parameter.name)
    default = parameter.default
    if isinstance(default, FieldInfo):
        return Annotated[hint, default, alias]
    if default is parameter.empty:
        return Annotated[hint, alias]
    return Annotated[hint | None if default is None else hint, alias], default


def sort_sets(as_json: Any, as_python: Any) -> Any:
    """A set's order differs between processes, and the digested bytes must not."""
    if isinstance(as_python, set | frozenset) and isinstance(as_json, list):
        return sorted(as_json, key=encode)
    if isinstance(as_json, dict) and isinstance(as_python, dict) and len(as_json) == len(as_python):
        return dict(zip(as_json, map(sort_sets, as_json.values(), as_python.values()), strict=True))
    if isinstance(as_json, list) and isinstance(as_python, list | tuple) and len(as_json) == len(as_python):
        return list(map(sort_sets, as_json, as_python))
    return as_json
