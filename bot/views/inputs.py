"""Typed inputs from a JSON Schema, and the values that people put in them."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from sayso.agent.digest import digest_of
from sayso.agent.encoding import Args, decode_strictly, encode
from sayso.agent.errors import InvalidArguments
from sayso.bot.views.arguments import as_json, visible
from sayso.bot.views.blocks import Block, field, option, units

Kind = Literal["text", "integer", "number", "choice", "json"]
MOST_INPUTS = 90
_LONGEST = 3_000
_EXACT_IN_A_BROWSER = 2**53


class _Absent:
    """An argument that the call does not have."""


ABSENT = _Absent()


@dataclass(frozen=True)
class Input:
    name: str
    kind: Kind
    value: Any
    nullable: bool
    required: bool
    choices: tuple[Any, ...]
    description: str

    @property
    def block_id(self) -> str:
        return f"{self.kind}_{digest_of(encode(self.name))[:12]}"

    @property
    def initial(self) -> str:
        if self.value is ABSENT or (self.value is None and self.kind != "choice"):
            return ""
        if self.kind == "choice":
            return str([encode(choice) for choice in self.choices].index(encode(self.value)))
        if self.kind == "json":
            indented = as_json(self.value, 2)
            return indented if units(indented) <= _LONGEST else as_json(self.value)
        return str(self.value)

    @property
    def fits(self) -> bool:
        """A longer value is left as it is, since an input would cut it."""
        return units(self.initial) <= _LONGEST

    def block(self) -> Block:
        initial, element = self.initial, dict[str, Any]()
        if self.kind == "choice":
            labels = [
                visible(choice) if isinstance(choice, str) and choice else as_json(choice) for choice in self.choices
            ]
            element = {"type": "static_select", "options": [option(text, str(n)) for n, text in enumerate(labels)]}
            element |= {"initial_option": element["options"][int(initial)]} if initial else {}
        else:
            if self.kind in ("integer", "number"):
                element = {"type": "number_input", "is_decimal_allowed": self.kind == "number"}
            else:
                multiline = self.kind == "json" or "\n" in initial or len(initial) > 80
                element = {"type": "plain_text_input", "multiline": multiline}
            element |= {"initial_value": initial} if initial else {}
        hint = " ".join(filter(None, [visible(self.description), "Write it as JSON." if self.kind == "json" else ""]))
        may_be_empty = self.nullable or not self.required or (self.kind == "text" and self.value is not ABSENT)
        return field(self.block_id, visible(self.name), element, optional=may_be_empty, hint=hint)

    def parse(self, typed: str) -> Any:
        if not typed.strip():
            if self.nullable or self.kind == "text":
                return None if self.nullable else ""
            raise ValueError("needs a value")
        if self.kind == "choice":
            return self.choices[int(typed)]
        if self.kind == "text":
            return typed if "\r" in self.initial else typed.replace("\r\n", "\n")
        if self.kind != "json":
            try:
                return int(typed) if re.fullmatch(r"\s*[-+]?\d+\s*", typed) else float(typed)
            except ValueError:
                raise ValueError("is not a number") from None
        try:
            return decode_strictly(typed)
        except ValueError as error:
            curled = ' It has curly quotes, where JSON needs straight ones (").' if re.search("[“”]", typed) else ""
            raise ValueError(f"is not valid JSON ({error}).{curled}") from None


def inputs_for(schema: dict[str, Any], args: Args) -> list[Input]:
    properties = schema.get("properties") or {}
    required = schema.get("required") or ()
    return [
        _input(name, properties.get(name), schema, args.get(name, ABSENT), name in required or name in args)
        for name in {**args, **properties}
    ]


def read_changes(inputs: list[Input], values: dict[str, Any]) -> Args:
    """Only what was touched: Slack may trim or re-encode a value that nobody changed."""
    changes, problems = {}, {}
    for one in inputs:
        if one.block_id in values and _plain(typed := entered(values, one.block_id)) != _plain(one.initial):
            try:
                changes[one.name] = one.parse(typed)
            except (ValueError, IndexError) as error:
                problems[one.name] = f"This {error}"
    if problems:
        raise InvalidArguments(problems)
    return changes


def entered(values: dict[str, Any], block_id: str) -> str:
    state = next(iter(values.get(block_id, {}).values()), None) or {}
    return str((state.get("selected_option") or state).get("value") or "")


def _plain(typed: str) -> str:
    return typed.replace("\r\n", "\n").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _input(name: str, part: Any, schema: dict[str, Any], value: Any, required: bool) -> Input:
    part = _resolve(part, schema)
    variants = [_resolve(variant, schema) for variant in part.get("anyOf") or part.get("oneOf") or [part]]
    variants = [variant | {"type": kind} for variant in variants for kind in _types(variant)]
    real = [variant for variant in variants if variant["type"] != "null"]
    nullable = len(real) < len(variants)
    only = real[0] if len(real) == 1 else {}
    choices = [True, False] if only.get("type") == "boolean" else only.get("enum") or []
    choices = [*choices, None] if choices and nullable and None not in choices else choices
    empty = value is ABSENT or value is None
    kind: Kind = "json"
    if 0 < len(choices) <= 100 and (value is ABSENT or encode(value) in map(encode, choices)):
        kind = "choice"
    elif only.get("type") == "string" and (empty or (isinstance(value, str) and visible(value) == value)):
        kind = "text"
    elif only.get("type") in ("integer", "number") and (empty or _is_plain_number(value)):
        kind = only["type"]
    elif any(variant["type"] == "string" for variant in real) and _is_decimal(real, value):
        kind = "text"
    return Input(name, kind, value, nullable, required, tuple(choices), str(part.get("description") or ""))


def _is_plain_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _EXACT_IN_A_BROWSER and "e" not in str(value)


def _is_decimal(variants: list[dict[str, Any]], value: Any) -> bool:
    """A Decimal is a number or a string to its schema, and always a string once validated."""
    kinds = {variant["type"] for variant in variants}
    return kinds == {"number", "string"} and isinstance(value, str) and bool(re.fullmatch(r"[-+.\dEe]+", value))


def _types(part: dict[str, Any]) -> list[Any]:
    kind = part.get("type")
    return kind if isinstance(kind, list) else [kind]


def _resolve(part: Any, schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(part, dict):
        return {}
    target = schema.get("$defs", {}).get(str(part.get("$ref", "")).removeprefix("#/$defs/"))
    return target | part if isinstance(target, dict) else part
