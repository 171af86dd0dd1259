"""The checks between an approval and the tool: the digest first, then seals, tool, rules and time."""

import json
from dataclasses import dataclass
from datetime import timedelta

from sayso.agent.definition import Agent
from sayso.agent.digest import digest_of
from sayso.agent.durations import spoken
from sayso.agent.errors import CallRefused, SaysoError
from sayso.agent.policy import judge
from sayso.agent.rules import CallInfo
from sayso.agent.terms import Terms
from sayso.agent.tool import Tool
from sayso.jobs import grants
from sayso.jobs.runtime import Runtime
from sayso.jobs.seals import Keys, Tampered, identity
from sayso.jobs.store.records import Call, Decision, Grant, Version
from sayso.jobs.store.state import RunState


class Drifted(SaysoError):
    """Something that the approval rested on has changed, so the card asks again. The message says what."""


class Frozen(SaysoError):
    """Writes are stopped until somebody lifts the freeze."""


@dataclass(frozen=True)
class Clearance:
    version: Version
    approvers: tuple[str, ...]
    grant: Grant | None = None


def intact_version(keys: Keys, state: RunState, call: Call) -> Version:
    """The call's current version, if it is what Sayso stored. Raises Tampered or KeyMissing."""
    version = state.version(call)
    if version is None:
        raise Tampered("its arguments are missing")
    verify_version(keys, version, call, identity(state.run.id, state.run))
    if state.version(call, call.version + 1):
        raise Tampered("it is not the call that was shown")
    return version


def verify_version(keys: Keys, version: Version, call: Call, run_identity: tuple[object, ...]) -> None:
    if digest_of(version.body) != version.digest:
        raise Tampered("its stored arguments do not match their digest")
    keys.verify(version, *run_identity)
    if version.content["tool"] != call.tool:
        raise Tampered("it is not the call that was shown")


def votes(terms: Terms, version: Version, decisions: list[Decision]) -> list[Decision]:
    """The approvals that count under these terms, one for each person."""
    counted = {}
    for decision in decisions:
        approvers = terms.approvers_after((decision.created_at - version.created_at).total_seconds())
        named = not {decision.person, *decision.via}.isdisjoint(approvers)
        if decision.verdict == "approve" and named and (terms.self_approval or decision.person != decision.requester):
            counted[decision.person] = decision
    return list(counted.values())


def satisfied(terms: Terms, version: Version, decisions: list[Decision]) -> bool:
    breakers = (decision for decision in decisions if decision.verdict == "break_glass")
    broken = any(not {decision.person, *decision.via}.isdisjoint(terms.break_glass) for decision in breakers)
    return broken or len(votes(terms, version, decisions)) >= terms.quorum


def authentic(keys: Keys, state: RunState, call: Call) -> tuple[Version, list[Decision]]:
    """The version of an approved call, and its approvals. Raises Tampered or KeyMissing."""
    version = intact_version(keys, state, call)
    return version, approvals(keys, call, version, state.decisions)


def approvals(keys: Keys, call: Call, version: Version, made: list[Decision]) -> list[Decision]:
    decisions = [decision for decision in made if (decision.call_id, decision.digest) == (call.id, version.digest)]
    for decision in decisions:
        keys.verify(decision)
    if call.ended_at or any(decision.verdict in ("deny", "respond", "withdraw") for decision in decisions):
        raise Tampered("it had already ended")
    if version.asked and not any(decision.carries for decision in decisions):
        raise Tampered("it is marked as approved, without the approvals")
    return [decision for decision in decisions if decision.verdict in ("approve", "break_glass")]


def clear(runtime: Runtime, state: RunState, call: Call, agent: Agent, tool: Tool) -> Clearance:
    """Raises Tampered, KeyMissing, CallRefused, Drifted or Frozen, unless the call may run now."""
    version, carried = authentic(runtime.keys, state, call)
    if call.started_at and not tool.repeatable:
        raise Tampered("it had already been started")
    if version.content["fingerprint"] != tool.fingerprint or call.read_only != tool.read_only:
        raise Drifted("The tool changed while the call waited.")
    ruling = judge(agent, tool, CallInfo(call.tool, version.args, state.run.requester))
    if ruling.refusal is not None:
        raise CallRefused(ruling.refusal)
    grant = None
    if ruling.terms and version.grant_id and not call.started_at:
        grant = grants.still_good(runtime, version.grant_id, state, version, ruling.terms)
        if grant is None:
            raise Drifted("The grant that covered this call is used up, revoked or over.")
    elif ruling.terms and not version.grant_id and not satisfied(ruling.terms, version, carried):
        raise Drifted(_rule_change(version.terms, ruling.terms))
    if freeze := state.freeze_on(call):
        raise Frozen(f"Writes are frozen{f': {freeze.reason}' if freeze.reason else '.'}")
    if carried and version.terms and not call.started_at:
        run_by = min(terms.run_by for terms in (version.terms, ruling.terms) if terms)
        moments = [decision.created_at for decision in carried] + (
            [call.event_at] if tool.event_name and call.event_at else []
        )
        if state.now > max(moments) + timedelta(seconds=run_by):
            raise Drifted(f"It did not run within {spoken(run_by)} of its approval.")
    approvers = [grant.granter] if grant else [decision.person for decision in carried]
    return Clearance(version, tuple(dict.fromkeys(approvers)), grant)


def state_change(before: str | None, after: str | None) -> str:
    def shown(text: str | None) -> str:
        return json.dumps(json.loads(text or "null"), ensure_ascii=False)[:300]

    return f"The state changed while the call waited, from {shown(before)} to {shown(after)}."


def _rule_change(before: Terms | None, after: Terms) -> str:
    if before is None:
        return "The rules changed: this call now needs approval."
    if after.quorum > before.quorum:
        return f"The rules changed: the quorum rose from {before.quorum} to {after.quorum}."
    return "The rules changed: those who approved may no longer approve this call."
