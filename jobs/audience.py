"""Whom a card is for. Calls are indexed by it, so a list asks once per audience who may see them, not once per call."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Audience:
    channel: str
    tool: str
    approvers: tuple[str, ...]

    @property
    def key(self) -> str:
        return "\n".join((self.channel, self.tool, " ".join(sorted(self.approvers))))

    @classmethod
    def parse(cls, key: str) -> "Audience":
        channel, tool, approvers = key.split("\n")
        return cls(channel, tool, tuple(approvers.split()))
