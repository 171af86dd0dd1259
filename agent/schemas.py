"""Parameters that are described by a JSON Schema, as those of MCP tools, commands and clients are."""

from itertools import islice
from typing import Any

from sayso.agent import limits
from sayso.agent.encoding import Args, encode_arguments
from sayso.agent.errors import InvalidArguments

ANY_OBJECT: dict[str, Any] = {"type": "object"}


class SchemaParameters:
    def __init__(self, schema: dict[str, Any], *, fill_defaults: bool = True) -> None:
        import jsonschema  # slow to load, and most agents never need it
        from referencing import Registry

        self.schema, self._fill_defaults = schema, fill_defaults
        # The empty registry keeps a `$ref` from being fetched.
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        self._validator = kind(schema, registry=Registry())

    def finalize(self, args: Args) -> Args:
        """Defaults are filled in, so that the card shows them, unless the schema would not accept its own."""
        self.rebuild(args)
        properties = self.schema.get("properties", {}) if self._fill_defaults else {}
        defaults = {name: part["default"] for name, part in properties.items() if _has_default(part)}
        filled = args | {name: value for name, value in defaults.items() if name not in args}
        return filled if len(filled) > len(args) and not self._problems(filled) else args

    def rebuild(self, args: Args) -> dict[str, Any]:
        encode_arguments(args)
        if problems := self._problems(args):
            raise InvalidArguments(problems)
        return args

    def _problems(self, args: Args) -> dict[str, str]:
        problems: dict[str, str] = {}
        try:
            for error in islice(self._validator.iter_errors(args), 20):
                name, *path = [str(step) for step in error.absolute_path] or [""]
                problems.setdefault(name, error.message[-300:] + (f" (at {'.'.join(path)})" if path else ""))
        except Exception as error:  # noqa: BLE001 - a schema can refer to nothing, or to itself without end
            return {"": f"the tool's schema cannot be applied ({type(error).__name__})"}
        return problems


def schema_fault(schema: dict[str, Any]) -> str | None:
    import jsonschema

    try:
        if len(encode_arguments(schema)) > limits.SCHEMA_BYTES:
            return f"it is larger than the limit of {limits.SCHEMA_BYTES:,} bytes"
        jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator).check_schema(schema)
    except jsonschema.SchemaError as error:
        return f"it is not a valid JSON Schema ({error.message[:200]})"
    except (InvalidArguments, TypeError, AttributeError, ValueError, OverflowError) as error:
        return f"it is not a valid JSON Schema ({error})"
    return None


def _has_default(part: Any) -> bool:
    return isinstance(part, dict) and part.get("default") is not None
