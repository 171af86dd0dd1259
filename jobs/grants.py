"""Grants: an approver's leave for one requester to repeat a kind of call, for a while and a number of times."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from sayso.agent.digest import digest_of
from sayso.agent.encoding import Args, encode, encode_sorted
from sayso.agent.prepare import Plan
from sayso.agent.terms import Terms
from sayso.jobs.log import log
from sayso.jobs.runtime import Runtime
from sayso.jobs.seals import KeyMissing, Keys, Tampered
from sayso.jobs.store.records import Call, Decision, Grant, Run, Version, new_id
from sayso.jobs.store.state import RunState
from sayso.jobs.store.tables import grants

MOST_USES = 1_000


@dataclass(frozen=True)
class GrantRequest:
    arguments: tuple[str, ...]
    """The arguments that must keep the values they have in the approved call. The others may be anything."""
    uses: int
    seconds: float | None
    """None for the rest of this run."""


def give(state: RunState, keys: Keys, call: Call, version: Version, decision: Decision, request: GrantRequest) -> None:
    assert version.terms and version.terms.grants
    grant = Grant(
        id=new_id("grant"),
        call_id=call.id,
        agent=state.run.agent,
        tool=call.tool,
        fingerprint=version.content["fingerprint"],
        rule_id=_rule_id(version.terms),
        requester=state.run.requester,
        granter=decision.person,
        via=decision.via,
        args=encode({name: version.args[name] for name in request.arguments}),
        free=tuple(name for name in version.args if name not in request.arguments),
        channel=call.card_channel or "",
        only_run=state.run.id if request.seconds is None else None,
        max_uses=request.uses,
        expires_at=state.now + timedelta(seconds=request.seconds or version.terms.grants),
    )
    state.appended.statements.append(grants.insert().values(asdict(keys.seal(grant))).returning(grants.c.id))
    facts = {
        "grant": grant.id,
        "arguments": request.arguments,
        "uses": grant.max_uses,
        "run_only": bool(grant.only_run),
    }
    state.record("grant.given", call, decision.person, **facts, until=grant.expires_at.isoformat())


def find(runtime: Runtime, run: Run, plan: Plan, terms: Terms) -> Grant | None:
    if not terms.grants:
        return None
    now = runtime.store.now()
    held = grants.select().where(grants.c.requester == run.requester, grants.c.tool == plan.tool, *live(now))
    candidates = runtime.store.database.records(Grant, held.order_by(grants.c.id))
    return next((g for g in candidates if _covers(runtime.keys, g, run, plan.fingerprint, plan.args, terms)), None)


def still_good(runtime: Runtime, grant_id: str, state: RunState, version: Version, terms: Terms) -> Grant | None:
    found = runtime.store.database.records(Grant, grants.select().where(grants.c.id == grant_id, *live(state.now)))
    fingerprint = version.content["fingerprint"]
    return next((g for g in found if _covers(runtime.keys, g, state.run, fingerprint, version.args, terms)), None)


def spend(state: RunState, call: Call, grant: Grant) -> None:
    """Part of the commit that starts the call, so two calls cannot share a last use."""
    use = grants.update().where(grants.c.id == grant.id, grants.c.uses == grant.uses, *live(state.now))
    state.appended.statements.append(use.values(uses=grant.uses + 1).returning(grants.c.id))
    state.record("grant.used", call, grant=grant.id, granter=grant.granter, use=grant.uses + 1)
    use_count = f"use {grant.uses + 1} of {grant.max_uses}"
    state.post("notice", f"Running {call.tool} without asking, under {grant.id} ({use_count}).", call_id=call.id)


def live(now: datetime) -> tuple:  # type: ignore[type-arg]
    return (grants.c.expires_at > now, grants.c.revoked_at.is_(None), grants.c.uses < grants.c.max_uses)


def _rule_id(terms: Terms) -> str:
    return digest_of(terms.text)[:32]


def _covers(keys: Keys, grant: Grant, run: Run, fingerprint: str, args: Args, terms: Terms) -> bool:
    try:
        keys.verify(grant)
    except (Tampered, KeyMissing):
        log.error("grant.not_authentic", grant=grant.id)
        return False
    bound: Args = json.loads(grant.args)
    return (
        (grant.agent, grant.requester) == (run.agent, run.requester)
        and (grant.fingerprint, grant.rule_id) == (fingerprint, _rule_id(terms))
        and args.keys() <= {*bound, *grant.free}
        and grant.only_run in (None, run.id)
        and encode_sorted({name: args[name] for name in bound if name in args}) == encode_sorted(bound)
    )
