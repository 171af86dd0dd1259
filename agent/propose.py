"""Asks the model for its next turn."""

import json
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from sayso.agent.definition import Agent
from sayso.agent.dialects import DIALECTS, Proposal, items_text
from sayso.agent.encoding import Args, decode_arguments, encode, encode_arguments, storable
from sayso.agent.errors import InvalidArguments, ModelError
from sayso.agent.pauses import model_safe
from sayso.agent.tool import Tool

Send = Callable[[str, bytes], Any]
"""Posts a request body to a path of the model's API, and returns the parsed response."""

_TOKEN_CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


@dataclass(frozen=True)
class ProposedCall:
    provider_id: str
    tool: str
    args: Args
    fault: str | None = None


@dataclass(frozen=True)
class Turn:
    items: str
    """For the transcript."""
    text: str
    calls: list[ProposedCall]
    cut_off: bool = False


def propose(
    send: Send, agent: Agent, tools: Iterable[Tool], *, api: str, model: str, instructions: str, transcript: str
) -> Turn:
    dialect = DIALECTS[api]
    fields: dict[str, Any] = {"model": model, "store": False, **agent.model_options}
    if offered := [dialect.tool(tool) for tool in tools]:
        fields["tools"] = offered
    response = send(dialect.path, f"{encode(fields)[:-1]},{dialect.opening(instructions)}{transcript}]}}".encode())
    try:
        reply = dialect.reply(response)
        # Some servers label a truncated call as complete, with valid but partial JSON.
        cut_off = reply.cut_off or any(reply.output_tokens >= fields[cap] for cap in _TOKEN_CAPS if fields.get(cap))
        taken: set[str] = set()
        calls = [_read(proposal, cut_off, taken, transcript) for proposal in reply.proposals]
        return Turn(items_text(reply.items), storable(reply.text).strip(), calls, cut_off)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ModelError(f"The model's server sent a reply that cannot be read ({error!r}).") from None


def translate(items: str, api: str) -> str:
    return items_text(DIALECTS[api].adopt(json.loads(f"[{items}]")))


def _read(proposal: Proposal, cut_off: bool, taken: set[str], transcript: str) -> ProposedCall:
    """Also mends, in the stored item, whatever would make the server reject the transcript from now on."""
    name, call_id = storable(proposal.name, 100), proposal.id
    if not call_id or call_id in taken or call_id != storable(call_id) or encode(call_id) in transcript:
        call_id = proposal.item[proposal.id_key] = f"call_{secrets.token_hex(12)}"
    taken.add(call_id)
    proposal.function["name"] = model_safe(name) or "unnamed"
    fault = None
    try:
        args = decode_arguments(proposal.arguments)
        encode_arguments(args)
    except InvalidArguments as error:
        args, fault = {}, f"Invalid arguments: {error}."
    proposal.function["arguments"] = proposal.arguments if args else "{}"
    if cut_off:
        fault = "Your reply was cut off, so its arguments may be incomplete. Send a shorter call."
    return ProposedCall(call_id, name, args, fault)
