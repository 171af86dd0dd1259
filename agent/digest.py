"""The bytes that bind a card, its decisions and the execution to one exact call."""

from hashlib import sha256
from typing import TypedDict

from sayso.agent.encoding import Args, encode, encode_sorted


class Body(TypedDict):
    """What a digest covers. It is stored as text, since JSONB and RFC 8785 both rewrite numbers."""

    call: str
    version: int
    tool: str
    args: Args
    fingerprint: str
    state: str | None


def digest_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def body_text(call_id: str, version: int, tool: str, args: Args, fingerprint: str, state: str | None) -> str:
    state_digest = None if state is None else digest_of(state)
    return encode(
        Body(call=call_id, version=version, tool=tool, args=args, fingerprint=fingerprint, state=state_digest)
    )


def likeness(tool: str, args: Args) -> str:
    """Equal for two calls of one tool with the same arguments, which is how a repeat is recognised."""
    return digest_of(encode_sorted([tool, args]))[:32]
