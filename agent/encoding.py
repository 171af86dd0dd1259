"""JSON and text in the one form that Sayso digests, stores and sends."""

import json
import re
from typing import Any

from sayso.agent import limits
from sayso.agent.errors import InvalidArguments

Args = dict[str, Any]
"""A call's arguments as JSON values."""

# ASCII, so that any Postgres text column holds it. Keys keep their order, which a tool may depend on.
encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
encode_sorted = json.JSONEncoder(separators=(",", ":"), allow_nan=False, sort_keys=True).encode

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str, limit: int | None = None) -> str:
    """Spells out what Postgres and model APIs reject (NUL, lone surrogates), and cuts at the limit, saying so."""
    if limit is not None and len(text) > limit:
        text = f"{text[:limit]}\n[cut: {len(text) - limit:,} more characters]"
    return _UNSTORABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def decode_strictly(text: str) -> Any:
    """Parses JSON, refusing what two readers could understand differently."""
    try:
        return json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError(f"nested more than {limits.ARGUMENT_NESTING} deep") from None


def decode_arguments(text: str) -> Args:
    """Parses arguments as a model sent them. Some servers send nothing at all for a tool without parameters."""
    _check_size(len(text))
    try:
        args = decode_strictly(text.strip() or "{}")
    except ValueError as error:
        raise InvalidArguments({"": f"the arguments are not valid JSON ({error})"}) from None
    if not isinstance(args, dict):
        raise InvalidArguments({"": "the arguments must be a JSON object"})
    return args


def encode_arguments(args: Args) -> bytes:
    """Gives the arguments as UTF-8 JSON, if they are within the limits and every value survives the trip."""
    level: list[Any] = [args]
    for _ in range(limits.ARGUMENT_NESTING):
        children = (child for value in level for child in (value.values() if isinstance(value, dict) else value))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            break
    else:
        raise InvalidArguments({"": f"the arguments are nested more than {limits.ARGUMENT_NESTING} deep"})
    try:
        encoded = json.dumps(args, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise InvalidArguments({"": "the arguments hold half of a surrogate pair"}) from None
    except (ValueError, TypeError) as error:
        raise InvalidArguments({"": f"the arguments are not JSON values ({error})"}) from None
    _check_size(len(encoded))
    return encoded


def same_json(one: Any, other: Any) -> bool:
    """Equal as JSON values in any language: key order does not count, 1.0 is 1, and true is not."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def _check_size(size: int) -> None:
    if size > limits.ARGUMENT_BYTES:
        raise InvalidArguments({"": f"the arguments are larger than the limit of {limits.ARGUMENT_BYTES:,} bytes"})


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise ValueError("a key appears twice")
    return mapping


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
