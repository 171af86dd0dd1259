"""The terms on which a call is asked. They are stored and sealed with each version of it."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from sayso.agent.encoding import encode

DECISIONS = ("approve", "edit", "deny", "respond")


@dataclass(frozen=True, kw_only=True)
class Terms:
    """Times are in seconds. A field added later needs a default, since stored terms will lack it."""

    rule: str = "the default"
    rule_id: str = ""
    """Changes when the rule's condition does, so that a grant satisfies only the rule it was given under."""
    approvers: tuple[str, ...] = ()
    quorum: int = 1
    self_approval: bool = False
    channel: str | None = None
    decisions: tuple[str, ...] = ("approve", "edit", "deny")
    editable: tuple[str, ...] | None = None
    expires: float = 7 * 86_400
    run_by: float = 3_600
    remind: float | None = None
    escalate_after: float | None = None
    escalate_to: tuple[str, ...] = ()
    grants: float | None = None
    break_glass: tuple[str, ...] = ()

    @cached_property
    def text(self) -> str:
        return encode({name: value for name in self.__dataclass_fields__ if (value := getattr(self, name)) is not None})

    def approvers_after(self, waited: float) -> tuple[str, ...]:
        escalated = self.escalate_after is not None and waited >= self.escalate_after
        return tuple(dict.fromkeys(self.approvers + self.escalate_to)) if escalated else self.approvers

    def may_edit(self, argument: str) -> bool:
        return self.editable is None or argument in self.editable


@lru_cache(maxsize=256)
def parse_terms(text: str) -> Terms:
    stored: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in json.loads(text).items()
        if name in Terms.__dataclass_fields__
    }
    return Terms(**stored)
