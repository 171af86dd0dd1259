"""What the model is told about each call: the truth, in words it can act on."""

import json
import re

from sayso.agent.encoding import Args, encode, storable
from sayso.jobs.store.records import Call, Decision
from sayso.jobs.store.state import RunState

_DENIAL = "Denied by {by}, so {tool} was not run. Reason: {reason}\nDo not repeat this call."
_SHOWN_OF_A_VALUE = 20_000


def told_to_model(state: RunState, call: Call) -> str:
    version = state.version(call)
    notes = list(_edits(state, call))
    if version and version.grant_id and call.started_at:
        notes.append(f"It ran without asking, under grant {version.grant_id}.")
    outcome = _outcome(call)
    return "\n".join([*notes, f"Result: {outcome}" if notes and call.status == "succeeded" else outcome])


def denial(wording: str | None, call: Call, decision: Decision) -> str:
    """Any wording still says who denied the call, and why."""
    wording = wording or _DENIAL
    wording += "" if "{by}" in wording else "\nDenied by {by}."
    wording += "" if "{reason}" in wording else "\nReason: {reason}"
    values = {"by": named(decision), "tool": call.tool, "reason": decision.text or "none given"}
    return re.sub(r"\{(by|tool|reason)\}", lambda match: values[match[1]], wording)


def named(decision: Decision) -> str:
    return f"{decision.name} ({decision.person})"


def changed_names(before: Args, after: Args) -> list[str]:
    names = {**before, **after}
    return [name for name in names if name not in before or name not in after or _differ(before[name], after[name])]


def difference(before: Args, after: Args, longest: int = _SHOWN_OF_A_VALUE) -> str:
    def shown(args: Args, name: str) -> str:
        return storable(json.dumps(args[name], ensure_ascii=False), longest) if name in args else "nothing"

    names = changed_names(before, after)
    return "; ".join(f"{storable(name)} from {shown(before, name)} to {shown(after, name)}" for name in names)


def _differ(one: object, other: object) -> bool:
    return encode(one) != encode(other)


def _edits(state: RunState, call: Call) -> list[str]:
    """A refused call's stored arguments may be what was tampered with, so they are not read."""
    notes = []
    for number in range(2, call.version + 1 if call.status != "refused" else 0):
        before, after = state.version(call, number - 1), state.version(call, number)
        if before and after and (changes := difference(before.args, after.args)):
            editors = [named(edit) for edit in state.decisions_on(before) if edit.verdict == "edit"]
            author = editors[-1] if after.author and editors else "A change to the tool"
            notes.append(f"{author} edited the arguments: {changes}.")
    return notes


def _outcome(call: Call) -> str:
    output = call.output or ""
    match call.status:
        case "succeeded":
            return output or "Done, with no output."
        case "denied":
            return output
        case "failed":
            return f"The tool failed. {output}"
        case "unknown" | "running":
            cause = output or "It was still running when the run ended."
            return f"The outcome is unknown: it may or may not have taken effect. {cause} Do not assume either."
        case "expired":
            return output or "The call expired before it was decided, so it was not run."
        case "cancelled" if call.parked_at and call.kind in ("client", "agent", "handoff"):
            return f"The call was cancelled. {output}"
        case _:
            return f"The call was {call.status} and not run. {output}"
