"""Controls over many calls at once: freezes, and taking grants back. Each act is on the record, as a run of its own."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Executable

from sayso.agent import limits
from sayso.agent.encoding import storable
from sayso.agent.rules import Rule
from sayso.jobs.authority import Conflict
from sayso.jobs.grants import live
from sayso.jobs.handle import RunHandle
from sayso.jobs.runtime import Runtime
from sayso.jobs.store.records import Freeze, Grant, Run, new_id
from sayso.jobs.store.state import RunState
from sayso.jobs.store.tables import freezes, grants

EVERY = "*"


def freeze(runtime: Runtime, actor: str, agent: str, tools: str, reason: str) -> Freeze:
    """Stops the writes of matching tools, including calls that are already approved."""
    reason = storable(reason, limits.REASON_CHARACTERS)
    made = Freeze(
        id=new_id("freeze"), agent=agent, tools=tools, person=actor, reason=reason, created_at=runtime.store.now()
    )
    insert = freezes.insert().values(asdict(made)).returning(freezes.c.id)
    on_record(runtime, actor, agent, "freeze.set", insert, freeze=made.id, tools=tools, reason=reason)
    return made


def unfreeze(runtime: Runtime, actor: str, lifted: Freeze) -> None:
    delete = freezes.delete().where(freezes.c.id == lifted.id).returning(freezes.c.id)
    on_record(runtime, actor, lifted.agent, "freeze.lifted", delete, freeze=lifted.id, tools=lifted.tools)


def active_freezes(runtime: Runtime) -> list[Freeze]:
    return runtime.store.database.records(Freeze, freezes.select().order_by(freezes.c.id))


def writers_matching(runtime: Runtime, pattern: str) -> list[str]:
    """A freeze of a misspelt name would stop nothing, so callers show what it covers."""
    names = {tool.name for agent in runtime.agents.values() for tool in agent.tools.values() if not tool.read_only}
    return sorted(name for name in names if Rule(tools=pattern.lower()).covers(name.lower()))


def live_grants(runtime: Runtime, grant_id: str | None = None) -> list[Grant]:
    query = grants.select().where(*live(runtime.store.now())).order_by(grants.c.id.desc()).limit(500)
    return runtime.store.database.records(Grant, query.where(grants.c.id == grant_id) if grant_id else query)


def revoke(runtime: Runtime, actor: str, grant: Grant) -> None:
    update = grants.update().where(grants.c.id == grant.id, grants.c.revoked_at.is_(None))
    statement = update.values(revoked_at=runtime.store.now()).returning(grants.c.id)
    on_record(runtime, actor, grant.agent, "grant.revoked", statement, grant=grant.id)


def on_record(runtime: Runtime, actor: str, agent: str, kind: str, statement: Executable, **facts: Any) -> None:
    run_id, now = new_id("run"), runtime.store.now()
    run = Run(
        id=run_id,
        key=run_id,
        agent=agent,
        thread=run_id,
        origin="admin",
        requester=actor,
        status="finished",
        created_at=now,
        ended_at=now,
    )
    state = RunState(now=now, run=run)
    state.record(kind, actor=actor, **facts)
    state.appended.statements.append(statement)
    if RunHandle.create(runtime, state) is None:
        raise Conflict("Somebody else has just done that.")
