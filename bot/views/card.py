"""The card: the exact call, and then what became of it."""

from collections.abc import Iterator

from sayso.agent.terms import Terms
from sayso.bot.views import arguments
from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import (
    Block,
    Groups,
    Inline,
    actions,
    bold,
    button,
    clip,
    header,
    line,
    mention,
    mentions,
    message,
    moment,
    preformatted,
    quote,
    rich,
    small,
    text,
    units,
)
from sayso.bot.views.question import question_blocks
from sayso.bot.views.subject import asked_by, reference
from sayso.jobs import settlement
from sayso.jobs.results import difference
from sayso.jobs.schedule import expires_at
from sayso.jobs.store.records import Call, Decision, Version
from sayso.jobs.store.state import RunState
from sayso.jobs.transitions import TAMPERED

_PREVIEW = 1_500
_REMARK = 500

HEADLINES = {
    "waiting": "Approval needed",
    "approved": "Approved and queued",
    "running": "Running",
    "succeeded": "Done",
    "failed": "Failed",
    "unknown": "Outcome unknown",
    "denied": "Denied",
    "expired": "Expired",
    "cancelled": "Cancelled",
    "refused": "Refused",
}
_WAITS = {
    "answer": "Question",
    "client": "Waiting for a client",
    "event": "Waiting for an event",
    "agent": "Waiting for a sub-agent",
}
_SETTLE = {"happened": "It happened", "did_not": "It did not", "run_again": "Run again"}
_MARKS = {
    "waiting": "⏳",
    "approved": "⏳",
    "running": "⏳",
    "succeeded": "✅",
    "failed": "❌",
    "unknown": "❓",
    "expired": "⌛",
}


def headline(call: Call) -> str:
    return _WAITS.get(str(call.waits_for)) or HEADLINES[call.status]


def card(state: RunState, call: Call, groups: Groups, *, compact: bool = False) -> Block:
    """`compact` leaves the arguments to Review, for when Slack rejects the whole card."""
    return message(f"{headline(call)}: {visible(call.tool)}", card_blocks(state, call, groups, compact=compact))


def card_blocks(state: RunState, call: Call, groups: Groups, *, compact: bool = False) -> list[Block]:
    version = state.version(call)
    title = header(visible(call.tool))
    if version is None or (call.status == "refused" and (call.output or "").startswith(TAMPERED)):
        return [title, rich(*_outcome(call, [])), small(call.id)]
    if call.kind == "question" and call.parked_at:
        return question_blocks(state, call, version)
    whole = not compact and arguments.fits(version.args)
    decisions = state.decisions_on(version)
    blocks = [title, rich(*arguments.elements(version.args) if whole else _too_long(version, call))]
    if version.preview and not compact:
        cut = units(preview := visible(version.preview)) > _PREVIEW
        remark = text("  (the start of it)", italic=True) if cut else ""
        blocks.append(rich(line(bold("Preview"), remark), preformatted(clip(preview, _PREVIEW))))
    blocks.append(rich(line(*_facts(state, call, version, groups))))
    if call.explanation and call.waits_for == "approval" and not compact:
        claim = text("The model's claim, which nothing has checked:", italic=True)
        blocks.append(rich(line(claim), quote(visible(call.explanation))))
    if news := [
        *_edits(state, call, version),
        *_remarks(call, version, state.version(call, 1)),
        *_outcome(call, decisions),
    ]:
        blocks.append(rich(*news))
    blocks.append(small(f"digest {version.digest[:12]}  ·  version {version.number}  ·  {call.id}"))
    if buttons := list(_buttons(state, call, version, whole)):
        blocks.append(actions(*buttons) | {"block_id": f"{call.id}:{call.status}:{version.number}:{len(decisions)}"})
    return blocks


def other_ways_to_approve(terms: Terms, value: str) -> Iterator[Block]:
    if terms.grants and "approve" in terms.decisions:
        yield button("Allow for a while", "grant", value)
    if terms.break_glass:
        yield button("Break glass", "break_glass", value)


def _too_long(version: Version, call: Call) -> list[Block]:
    advice = " Review shows all of them." if call.waits_for == "approval" else ""
    notice = line(bold("The arguments do not fit on the card."), f"{advice} They begin:")
    return [notice, preformatted(arguments.summary(version.args, 200))]


def _facts(state: RunState, call: Call, version: Version, groups: Groups) -> Iterator[Inline]:
    yield from asked_by(state.run)
    terms = version.terms
    if call.waits_for != "approval" or terms is None:
        return
    approvers = terms.approvers + (terms.escalate_to if call.escalated else ())
    yield from (bold("\nApprovers "), *mentions(dict.fromkeys(approvers), groups))
    if terms.rule != Terms.rule:
        yield f"  ({clip(terms.rule, 100)})"
    if terms.quorum > 1:
        voters = _people(state.decisions_on(version), "approve")
        yield from (bold("\nApprovals "), f"{len(voters)} of {terms.quorum}", ": " if voters else "", *mentions(voters))
    yield from (bold("\nExpires "), moment(expires_at(version)))


def _edits(state: RunState, call: Call, version: Version) -> Iterator[Block]:
    first = state.version(call, 1)
    if first and version.number > 1 and (changes := difference(first.args, version.args, 200)):
        authors = dict.fromkeys(other.author for other in state.versions if other.call_id == call.id and other.author)
        yield line(bold("Edited by " if authors else "Changed with the tool"), *mentions(authors))
        yield quote(clip(visible(changes), 2 * _REMARK))


def _remarks(call: Call, version: Version, first: Version | None) -> Iterator[Block]:
    if call.waits_for == "approval" and version.number > 1 and first and first.why:
        yield line("⚠ ", bold("When first asked: "), clip(visible(first.why), 700))
    if call.waits_for == "approval" and version.why:
        yield line("⚠ ", bold("Asking again. " if version.number > 1 else ""), clip(visible(version.why), 700))
    if call.preparing:
        yield line("⏳ ", bold("An edit is being prepared. "), "The card will ask again.")


def _outcome(call: Call, decisions: list[Decision]) -> Iterator[Block]:
    if call.waits_for != "approval":
        last = next((made for made in reversed(decisions) if made.verdict in ("deny", "respond", "withdraw")), None)
        if last and call.status in ("denied", "cancelled"):
            verb = {"deny": "Denied", "respond": "Answered", "withdraw": "Withdrawn"}[last.verdict]
            yield line("🚫 ", bold(f"{verb} by "), mention(last.person), ". The tool did not run.")
            detail = last.text
        else:
            yield line(f"{_MARKS.get(call.status, '🚫')} ", bold(f"{headline(call)}. "), *_by(call, decisions))
            detail = call.output or (call.event if call.waits_for else "") or ""
        if detail.strip():
            yield (preformatted if call.status in ("succeeded", "failed") else quote)(clip(visible(detail), _REMARK))
        for made in decisions:
            if made.verdict == "break_glass":
                yield line("⚠ ", bold("Break-glass reason: "), clip(visible(made.text), _REMARK))
    if call.follow_up == "overrun":
        yield line("⚠ ", "It is still running, so it cannot be run again.")
    if call.note:
        yield line("⚠ ", clip(visible(call.note), _REMARK))


def _by(call: Call, decisions: list[Decision]) -> Iterator[Inline]:
    if call.status in ("expired", "refused", "cancelled") and (not call.parked_at or call.kind == "event"):
        yield "Nothing ran."
    elif approvers := _people(decisions, "approve", "break_glass"):
        yield from ("Approved by ", *mentions(approvers), ".")


def _people(decisions: list[Decision], *verdicts: str) -> list[str]:
    return list(dict.fromkeys(decision.person for decision in decisions if decision.verdict in verdicts))


def _buttons(state: RunState, call: Call, version: Version, whole: bool) -> Iterator[Block]:
    value, terms, is_held = reference(version), version.terms, call.status == "approved" and call.note
    yield from (button(_SETTLE[verdict], verdict, value) for verdict in settlement.options(state, call))
    if call.waits_for != "approval" or terms is None:
        yield from [button("Stop run", "stop", call.id)] if call.waits_for or is_held else []
        return
    if not call.preparing:
        if whole and "approve" in terms.decisions:
            yield button("Approve", "approve", value, "primary")
        if not whole or units(visible(version.preview or "")) > _PREVIEW:
            yield button("Review", "review", value, None if whole else "primary")
        if "edit" in terms.decisions and any(map(terms.may_edit, version.args)):
            yield button("Edit", "edit", value)
        if "deny" in terms.decisions:
            yield button("Deny", "deny", value, "danger")
        if "respond" in terms.decisions:
            yield button("Respond", "respond", value)
        if whole:
            yield from other_ways_to_approve(terms, value)
    yield button("Withdraw", "withdraw", value)
    if not state.ended:
        yield button("Stop run", "stop", call.id)
